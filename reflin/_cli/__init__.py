"""The `reflin` command. Each subcommand is the `command` of the module that bears its name."""

import importlib
import re
from typing import Any

import click

from reflin._cli._output import printable

COMMANDS = (
    "mnist",
    "fit",
    "predict",
    "check",
    "check-result",
    "check-gradient",
    "vectors",
    "certify",
    "verify",
    "prove",
    "trace",
    "selftest",
)

EXIT_WRONG = 1  # a bug, a rejected certificate or a failed theorem
EXIT_BAD_INPUT = 2
EXIT_UNDECIDED = 3


class BadInput(click.ClickException):
    exit_code = EXIT_BAD_INPUT


class Commands(click.Group):
    """Imports a subcommand only when it is called, so that `check` never loads JAX."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except (ValueError, OSError, ImportError) as error:
            raise BadInput("\n".join(map(printable, str(error).split("\n")))) from error
        except (MemoryError, RuntimeError) as error:
            is_xlas = re.search("(?i)out of memory|RESOURCE_EXHAUSTED|start new thread", str(error))
            if not (isinstance(error, MemoryError) or is_xlas):
                raise
        raise BadInput("there is not enough memory for this data")  # outside, once it is freed


@click.group(cls=Commands)
@click.version_option(package_name="reflin")
def main() -> None:
    """The classic linear discriminants, and an exact oracle to check them and yours."""
