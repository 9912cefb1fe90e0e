from collections import Counter

import pytest

from method_mutants import all_mutants, is_equivalent, trial


def test_each_mutant_is_valid_python_that_differs_from_its_file():
    mutants = all_mutants()
    assert len(mutants) > 300
    for mutant in mutants[:60]:
        compile(mutant.source, mutant.name, "exec")
        assert mutant.source != mutant.file.read_text("utf-8")


@pytest.mark.slow
def test_prove_fails_for_95_percent_of_the_mutants_that_change_behaviour():
    results = list(trial(all_mutants()[:48]))
    changing = [(name, failure) for name, failure in results if not is_equivalent(name)]
    missed = [name for name, failure in changing if failure is None]
    print(Counter(failure for _, failure in changing), missed)
    assert len(changing) >= 40
    assert len(missed) <= 0.05 * len(changing), missed
    # Either such a label is wrong, or the proofs fail for right code.
    assert [name for name, failure in results if failure and is_equivalent(name)] == []
