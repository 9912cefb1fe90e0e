"""A sample of the generated programs. `generated.py` measures the whole, on any seed."""

import pytest

from checker import generated
from checker.support import sampled
from reflin_oracle import check

pytestmark = pytest.mark.usefixtures("in_process")

# Those that are caught, but not at their line.
OTHERS = dict.fromkeys((5, 8, 16), "no line")


@pytest.mark.parametrize("k", sampled(range(27), 14))
def test_no_valid_program_is_called_a_bug(k, tmp_path):
    program = generated.valid("sample", 3)[k]
    report = check(program.load(tmp_path / "program.py"), program.method)
    assert report.ok, report


@pytest.fixture(scope="module")
def mutants():
    return generated.mutants("sample", 3)


@pytest.mark.parametrize("k", sampled(range(27), 4))
def test_a_mutant_is_a_bug_at_its_line(k, mutants, tmp_path):
    program = mutants[k]
    report = check(program.load(tmp_path / "program.py"), program.method)
    assert generated.outcome(program, report) == OTHERS.get(k, "right line"), (program, report)
