"""The share of generated mutants that are caught, and of valid versions that are accepted."""

import re
from pathlib import Path

import pytest

from checker import generated
from checker.support import sampled
from reflin_oracle import check

pytestmark = [
    pytest.mark.usefixtures("in_process"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning:checker"),
]

HERE = Path(__file__).parent
LINES = (HERE / "survivors.txt").read_text("utf-8").splitlines()
# By mutant: "valid" if its behaviour is that of a valid version, and otherwise "missed".
SURVIVORS = {x.split(" | ")[1]: x.split(" | ")[0] for x in LINES if " | " in x and x[0] != "#"}


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(generated.valid(), 9))
def test_no_valid_combination_is_called_a_bug(name):
    method, fit = generated.valid()[name]
    report = check(fit, method)
    assert report.ok, report


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(generated.mutants(), 23))
def test_a_mutant_is_a_bug_unless_it_is_listed(name):
    method, fit = generated.mutants()[name]
    report = check(fit, method)
    assert (report.verdict == "bug") == (name not in SURVIVORS), report


def test_the_manual_states_the_shares():
    assert SURVIVORS.keys() <= generated.mutants().keys()
    labels = list(SURVIVORS.values())
    wrong = len(generated.mutants()) - labels.count("valid")
    caught = wrong - labels.count("missed")
    assert wrong >= 300
    assert caught / wrong >= 0.98
    manual = re.sub(r"\s+", " ", (HERE.parents[1] / "docs" / "checking.md").read_text("utf-8"))
    assert f"{caught} of {wrong} ({caught / wrong:.1%})" in manual
    assert f"0 of {len(generated.valid())}" in manual
