"""Programs on disk, and how the checker binds them."""

import os
import shutil
import sys

import numpy as np
import pytest

from reflin_oracle import textbook
from reflin_oracle.checker._answers import Wiring, read_reply
from reflin_oracle.checker._case import Case
from reflin_oracle.checker._spec import spec_for
from reflin_oracle.checker._wiring import reach

NEEDS = {".m": "octave", ".R": "Rscript", ".js": "node"}
OLD_PYTHON = os.environ.get("REFLIN_TEST_PYTHON")
needs_old_python = pytest.mark.skipif(
    not OLD_PYTHON, reason="REFLIN_TEST_PYTHON names no interpreter with NumPy 1.21"
)

RIGHT = """def least_squares(X, t):
    A = np.c_[X, np.ones(len(X))]
    return np.linalg.pinv(A) @ t
"""
WRONG, NUMPY = RIGHT.replace("np.linalg.pinv(A)", "A.T"), "import numpy as np\n"


def written(folder, name, text):
    if not shutil.which(program := NEEDS.get((path := folder / name).suffix, sys.executable)):
        pytest.skip(f"{program} is not installed")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return str(path)


def bound(path, method="least-squares", **way):
    with reach(str(path), spec_for(method), Wiring(), **way) as found:
        return found


CASE = Case(
    "a", "plain", np.array([[0, 1], [2, 5], [3, 1], [1, 1], [4, 4.0]]), np.array([1, 1, -1, -1, 1])
)


def solves(path, **way):
    """Whether the binding that is settled on gives the twin's least squares."""
    with reach(str(path), spec_for("least-squares"), Wiring(), **way) as found:
        assert not found.problem, found.problem
        (reply,) = found.target.ask([found.wiring.request("least-squares", CASE, points=True)])
    exact = np.array(textbook.least_squares(CASE.X, CASE.t).a, float)
    return np.allclose(read_reply(reply, CASE, found.wiring).a, exact)
