import pytest

from checker.support import InProcess
from reflin_oracle.checker import _explain, _wiring


@pytest.fixture
def in_process(monkeypatch):
    """Runs well-behaved targets without a child process, and leaves a failing input as it is."""
    monkeypatch.setattr(_wiring, "open_target", InProcess)
    monkeypatch.setattr(_explain, "shrink", lambda case, fails, fixed_width: case)
