"""--python: code that runs in the user's own interpreter."""

import sys

import pytest
from click.testing import CliRunner

from checker.files import NUMPY, OLD_PYTHON, RIGHT, bound, needs_old_python, solves, written
from checker.submissions import notebook, python
from reflin._cli import main
from reflin_oracle import check


def test_python_may_live_in_a_folder_with_an_equals_sign(tmp_path, monkeypatch):
    (home := tmp_path / "lr=0.1").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(home / "bin" / "python"))
    assert solves(written(tmp_path, "a.py", NUMPY + RIGHT))


@needs_old_python
def test_the_users_own_python_needs_only_numpy(tmp_path):
    one = "np.float(np.__version__ < '1.22' and not find_spec('flint'))"
    text = f"{NUMPY}from importlib.util import find_spec\n" + RIGHT.replace("@", f"* {one} @")
    path = written(tmp_path, "a.ipynb", notebook(text))
    assert solves(path, python=OLD_PYTHON)
    assert "--python PATH" in bound(path).problem


@pytest.mark.slow
@needs_old_python
def test_a_bug_in_the_users_own_python_has_its_line(tmp_path):
    path = written(tmp_path, "a.py", python("def fit(X, y):", sign="-"))
    assert check(path, "perceptron", python=OLD_PYTHON).bugs[0].line == 8


LOSS = "def loss(a, Y, b):\n    return ((Y @ a - b) ** 2).sum()"


@pytest.mark.slow
@needs_old_python
def test_a_loss_is_differentiated_in_the_users_own_python(tmp_path):
    pytest.importorskip("torch")

    def outcome(text, python):
        flags = [written(tmp_path, "a.py", text), "--autodiff", "torch", "--python", python]
        result = CliRunner().invoke(main, ["check-gradient", "squared-error", *flags])
        return result.exit_code, result.output

    assert outcome(LOSS, sys.executable)[0] == 0
    assert outcome(LOSS.replace("- b", "+ b"), sys.executable)[0] == 1
    code, output = outcome(LOSS, OLD_PYTHON)
    assert (code > 1, "No module named 'torch'" in output) == (True, True), output
