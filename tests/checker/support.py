"""What the checker's tests share."""

import json

import pytest
from click.testing import CliRunner

from reflin._cli import main
from reflin_oracle.targets import _python, _worker
from reflin_oracle.targets._python import Python


class InProcess(Python):
    def __init__(self, implementation, **_):
        super().__init__(implementation, "", None, 10, 4096)

    def _start(self):
        self._program = _worker.Program(self._setup, self._code)
        self.entries = _python.as_entries(self._program.entries()["entries"])

    def exchange(self, line):
        return self._program.answer(json.loads(line))


def sampled(names, every):
    """One in `every` runs by default, and the rest with `-m slow`."""
    return [
        pytest.param(x, marks=[pytest.mark.slow] * bool(k % every)) for k, x in enumerate(names)
    ]


def cli(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)
