"""What a report shows of a bug; ports; the user's own data; and many features."""

import json
import subprocess
import sys

import numpy as np
import pytest
from nbformat import v4

from checker import other_styles, subjects
from checker.collection import TEXTBOOK, VALID, WRONG
from checker.implementations import perceptron
from checker.support import InProcess, cli, sampled
from checker.test_new_rules import joint, lms
from checker.test_own_start import WRONG as OWN_START
from reflin_oracle import as_tests, check
from reflin_oracle.checker import _evidence

OVERWRITES = """\
import numpy as np

def fit(X, t):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(30):
        for x, y in zip(X, t):
            if y * (w @ x + b) <= 0:
                w = w + 0.5 * y * x
                b = y
    return w, b
"""
ADDS_THE_MEAN = """\
import numpy as np

def fit(X, t):
    high, low = X[t > 0], X[t < 0]
    m1, m0 = high.mean(0), low.mean(0)
    S1 = (high - m1).T @ (high - m1)
    S0 = (low + m0).T @ (low + m0)
    w = np.linalg.pinv(S1 + S0) @ (m1 - m0)
    return w, -w @ (m1 + m0) / 2
"""


def test_a_wrong_step_has_its_line_a_small_witness_a_snippet_that_runs_and_a_picture(tmp_path):
    (path := tmp_path / "work.py").write_text(OVERWRITES)
    result = cli("perceptron", path, "--json", "--plot", tmp_path / "bug.svg")
    bug = json.loads(result.stdout)["bugs"][0]
    assert (result.exit_code, bug["file"], bug["line"], bug["source"]) == (1, str(path), 9, "b = y")
    assert np.size(bug["X"]) <= 6
    assert "to the bias. The rule adds" in bug["first_divergence"]
    ran = subprocess.run([sys.executable, "-c", bug["snippet"]], capture_output=True, cwd=tmp_path)
    assert (ran.returncode, bool(ran.stdout)) == (0, True), ran.stderr
    assert bug["run"][-1][:-1] == bug["reference"][0][:-1]
    assert bug["run"][-1][-1] != bug["reference"][0][-1]
    assert "the rule" in (tmp_path / "bug.svg").read_text()


def test_a_closed_form_in_a_notebook_has_its_cell_and_its_right_variables(tmp_path):
    path, cells = (
        tmp_path / "work.ipynb",
        [v4.new_markdown_cell("Fisher"), v4.new_code_cell(ADDS_THE_MEAN)],
    )
    path.write_text(v4.writes(v4.new_notebook(cells=cells)))
    report = check(str(path), "fisher")
    bug = report.bugs[0]
    assert (bug.file, bug.cell, bug.line) == (str(path), 2, 7)
    assert all(
        words in bug.first_divergence for words in ("`m1` is m₊", "`S1` is S₊", "makes `S0`")
    )
    assert "work.ipynb, cell 2, line 7" in report.reason


@pytest.mark.usefixtures("in_process")
def test_a_strict_test_is_not_reported_as_the_usual_one():
    report = check(subjects.strict_from_ones, "perceptron", require=["tie"])
    assert report.verdict == "bug"
    assert "a score of 0 is no mistake" in report.reason


def test_code_with_no_cap_costs_less_than_a_timeout():
    report = check(f"{subjects.__file__}:uncapped", "perceptron", timeout=5)
    assert "it ran on, and was stopped" in " ".join(report.findings)
    assert report.conventions["cap"] == "none"


@pytest.mark.usefixtures("in_process")
def test_the_checkers_own_work_has_a_limit(monkeypatch):
    monkeypatch.setattr(_evidence, "OWN_SECONDS", 0)
    report = check(TEXTBOOK["fisher"], "fisher")
    assert (report.verdict, "of its own work" in report.reason) == ("inconclusive", True)


@pytest.mark.usefixtures("in_process")
def test_a_port_is_judged_within_its_numbers():
    port = {"largest": 127, "quantum": 2**-8}
    assert check(subjects.fixed_point, "perceptron", **port).ok
    assert (
        check(subjects.fixed_point_bias_backwards, "perceptron", labels="pm1", **port).verdict
        == "bug"
    )
    with pytest.raises(ValueError, match="too few inputs"):
        check(subjects.fixed_point, "perceptron", largest=0.5)


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("method", "fit"),
    [
        ("perceptron", perceptron(0.1, 50, "shuffle", "small")),
        ("widrow-hoff", lms(passes=30)),
        ("joint-perceptron", joint()),
    ],
)
def test_steps_that_a_ports_rounding_would_blur_convict_nobody(method, fit):
    report = check(fit, method, largest=2000, quantum=2**-8)
    assert report.ok, report


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("method", "fit"),
    [other_styles.VALID["standardised, from a random start"], VALID["exact sign test"][:2]],
)
def test_the_columns_that_fill_an_input_up_to_a_dimension_convict_nobody(method, fit):
    report = check(fit, method, dimension=2)
    assert report.ok, report


def test_an_export_has_a_version_and_keeps_within_a_port(tmp_path):
    cli(
        "perceptron", "--export", path := tmp_path / "inputs", "--largest", 127, "--quantum", "1/16"
    )
    requests = [json.loads(line) for line in path.read_text().splitlines()]
    values = np.concatenate([np.ravel(request["X"]) for request in requests])
    assert {request["version"] for request in requests} == {3}
    assert (np.abs(values).max() <= 127, (values * 16 % 1).any()) == (True, False)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("method", sampled(["fisher", "least-squares", "perceptron"], 3))
def test_the_users_own_data_shows_a_fault_that_no_other_input_does(method):
    draw = np.random.default_rng(0)
    labels = draw.choice(["no", "yes"], 77)
    X = draw.normal(size=(77, 6)) + 3 * (labels == "yes")[:, None]

    def spoilt(X, t):
        return TEXTBOOK[method](X * [1, 1, 1, 1, 1, 2] if X.shape == (77, 6) else X, t)

    assert check(TEXTBOOK[method], method, data=(X, labels)).verdict == "pass"
    assert check(spoilt, method, data=(X, labels)).bugs[0].case == "data"


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(("name", "verdict"), [("rate 0.1", "variant"), ("bias backwards", "bug")])
def test_many_features(name, verdict):
    report = check((VALID | WRONG)[name][1], "perceptron", dimension=784)
    assert (report.verdict, report.sizes["features"]) == (verdict, 784)


@pytest.mark.usefixtures("in_process")
def test_as_tests_is_one_test_that_holds_the_verdict():
    as_tests(TEXTBOOK["fisher"], "fisher")()
    with pytest.raises(pytest.fail.Exception, match="no threshold"):
        as_tests(WRONG["no threshold"][1], "fisher")()


def _each(table, *names):
    return {name: table[name][:2] for name in names}


# Each of these needs a theorem, or a measurement, that watched code can do without.
UNSEEN_VALID = {
    **_each(VALID, "shuffled", "slow random start", "shuffled 1/k", "averaged", "random b"),
    **_each(VALID, "shuffled relaxation", "slow descent", "descent from a random start"),
    **_each(other_styles.VALID, "geometric decay", "drawn at random", "LMSE, falling rate"),
    **_each(other_styles.VALID, "standardised, from a random start"),
}
UNSEEN_WRONG = {
    **_each(WRONG, "shuffled plateau", "logistic regression", "leaking weights", "batch ascent"),
    **_each(WRONG, "first row skipped", "batch of every sample", "divisor squared twice"),
    **_each(
        WRONG, "one step", "only positive errors", "b follows e", "linear program as perceptron"
    ),
    **_each(other_styles.WRONG, "two shuffled epochs", "hinge loss with decay", "overshoots"),
    **_each(other_styles.WRONG, "under-relaxed", "batch of the first two", "last row left out"),
    "a row is missed": ("ho-kashyap", OWN_START["a row is missed"]),
    "a fixed bias": ("perceptron", perceptron(start="ones", bias_step=lambda X, y: 0)),
    "stale bias": ("perceptron", subjects.stale_bias),
    "one pass of Widrow-Hoff": ("widrow-hoff", lms(passes=1)),
}


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("name", UNSEEN_VALID | UNSEEN_WRONG)
def test_the_verdict_is_the_same_when_it_cannot_be_watched(name, monkeypatch):
    monkeypatch.setattr(InProcess, "watchable", False)
    other_styles.RANDOM.seed(11)
    method, fit = (UNSEEN_VALID | UNSEEN_WRONG)[name]
    report = check(fit, method)
    assert report.verdict == ("variant" if name in UNSEEN_VALID else "bug"), report


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("fit", [subjects.lms_renormalised, lms(rate=1e-4, passes=5)])
def test_an_unseen_descent_that_shows_no_progress_gets_no_verdict(fit, monkeypatch):
    monkeypatch.setattr(InProcess, "watchable", False)
    assert check(fit, "widrow-hoff").verdict == "inconclusive"
