import json

import pytest
from click.testing import CliRunner

from reflin._cli import main


@pytest.fixture(autouse=True)
def _own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


class Reflin:
    """Runs a command line in this process."""

    def run(self, line, *arguments, exit_code=0):
        result = CliRunner().invoke(
            main, [*line.split(), *map(str, arguments)], catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return result

    def json(self, line, *arguments):
        return json.loads(self.run(line, *arguments, "--json").stdout, parse_constant=pytest.fail)

    def error(self, line, *arguments):
        result = self.run(line, *arguments, exit_code=2)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def cli():
    return Reflin()
