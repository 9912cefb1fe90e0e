"""What of a file is run for a binding, and what a failure there says."""

import pytest

from checker.files import NUMPY, RIGHT, WRONG, bound, solves, written
from checker.submissions import notebook
from checker.support import cli, sampled

CHOICE = RIGHT.replace("@ t\n", "@ t if SETTINGS['solve'] else A.T @ t\n")
SETTINGS = f"{NUMPY}SETTINGS = {{'solve': False}}\n{CHOICE}"
LOADED = {
    "item.py": f"{SETTINGS}SETTINGS['solve'] = True",
    "method.py": f"{SETTINGS}for key in ['solve']:\n    SETTINGS.update({{key: True}})",
    "function.py": f"{SETTINGS}def prepare(s):\n    s['solve'] = True\nprepare(SETTINGS)",
    "state.py": f"{NUMPY}calls = []\n"
    + RIGHT.replace("@ t", "@ t + len(calls) + (calls.append(1) or 0)"),
    "draws.py": f"import matplotlib.pyplot as plt\n{NUMPY}"
    + RIGHT.replace("A =", "_, ax = plt.subplots(); ax.bar(X[99]); plt.plot(\nX[99]); A ="),
    "axes.py": f"{NUMPY}axes = []\naxes.append(1)\n" + RIGHT.replace("@ t", "@ t * len(axes)"),
    "script.ipynb": notebook(
        NUMPY, RIGHT, f"%%script false\n{WRONG}", f"%%writefile a.py\n{WRONG}"
    ),
    "shell.ipynb": notebook(f"! echo ready\n{NUMPY}", f"%%time\n{RIGHT}"),
    "indented.ipynb": notebook(f" {NUMPY}", RIGHT),
    "power.R": "suppressPackageStartupMessages(library(MASS))\npower <- 0\npower <- power + 1\n"
    "least_squares <- function(X, t)\n  as.vector(ginv(cbind(X^power, 1)) %*% t)\n",
    "arguments.m": "function a = fit(X, t)\n  arguments\n    X (:,:) double\n    t (:,1) double\n"
    "  end\n  a = pinv([X, ones(size(X, 1), 1)]) * t;\nend\n",
    "global.m": "clear all\nglobal ONE\nONE = 1;\nfunction a = fit(X, t)\n  global ONE\n"
    "  a = pinv([X, ONE * ones(size(X, 1), 1)]) * t;\nend\nONE = fit(absent, 1);",
}


@pytest.mark.parametrize("name", sampled(LOADED, 3))
def test_the_loader_runs_what_the_call_depends_on_and_nothing_dead(tmp_path, name):
    assert solves(written(tmp_path, name, LOADED[name]))


FAILS = {
    "a.py": f"{SETTINGS}SETTINGS['solve'] = absent()",
    "a.R": "k <- 0\nfit <- function(X, t) qr.solve(cbind(X^k, 1), t)\n\n\n\nk <- absent()",
    "a.m": "global k\nk = 0;\nfunction a = fit(X, t)\nglobal k; a = [X .^ k, t .^ 2] \\ t;\nend"
    "\nk = absent();",
    "a.js": "let k = 0;\nconst fit = (X, t) => [...X[0], k];\n\n\n\nk = absent();",
}


@pytest.mark.parametrize("name", sampled(FAILS, 4))
def test_a_statement_that_fails_is_the_error_and_not_skipped(tmp_path, name):
    problem = bound(written(tmp_path, name, FAILS[name])).problem
    assert ("absent" in problem, f"({name}, line 6)" in problem) == (True, True), problem


def test_an_error_in_a_notebook_has_its_cell(tmp_path):
    text = notebook(NUMPY, "\n" + RIGHT.replace("np.ones", "absent"))
    assert "(a.ipynb, cell 2, line 3)" in bound(written(tmp_path, "a.ipynb", text)).problem


def test_a_bound_name_hides_the_files_own_in_the_call_but_not_in_the_reading(tmp_path):
    text = f"{NUMPY}X = d = 1\n" + RIGHT.replace("return", "y = d *")
    assert solves(written(tmp_path, "a.py", text), call="least_squares(X, t)", read="y")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--set", "absent=X"], "no assignment to absent"),
        (["--call", "least_squares(X, t"], "SyntaxError"),
        (["--call", "least_squares(X, t)", "--read", "absent"], "'absent' is not defined"),
        (["--set", "A@2=X"], "no assignment to A@2"),
        (["--python", "absent"], "there is no Python at absent"),
    ],
)
def test_a_wrong_binding_is_no_bug_and_has_no_line_of_the_users(tmp_path, flags, words):
    result = cli("least-squares", written(tmp_path, "a.py", NUMPY + RIGHT), *flags)
    assert (result.exit_code > 1, words in result.output) == (True, True), result.output
    assert ", line" not in result.output
