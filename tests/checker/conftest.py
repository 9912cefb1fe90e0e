import pytest

from reflin_oracle.checker import _check, _worker
from reflin_oracle.checker._targets import Target


class InProcess(Target):
    in_python = True

    def __init__(self, implementation):
        self.implementation = implementation
        self.estimator = _worker.is_estimator(implementation)

    def ask(self, requests, timeout):
        return {r["id"]: _worker.answer(self.implementation, r) for r in requests}


@pytest.fixture
def in_process(monkeypatch):
    """Runs well-behaved targets without a child process."""
    monkeypatch.setattr(_check, "open_target", InProcess)
