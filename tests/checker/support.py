"""What the checker's tests share."""

import json

import pytest
from click.testing import CliRunner

from reflin._cli import main
from reflin_oracle.targets import _worker
from reflin_oracle.targets._python import Python


class InProcess(Python):
    def __init__(self, implementation, arguments=None, **_):
        self._implementation, self._setup = implementation, {"arguments": arguments or {}}
        vars(self).update(_worker.traits(implementation, arguments or {}))

    def ask(self, requests):
        for request in requests:
            reply = _worker.answer(self._implementation, request, self._setup["arguments"])
            yield reply | {"id": request["id"]}

    def close(self):
        pass


def sampled(names, every):
    """One in `every` runs by default, and the rest with `-m slow`."""
    return [
        pytest.param(x, marks=[pytest.mark.slow] * bool(k % every)) for k, x in enumerate(names)
    ]


def cli(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)
