"""The `reflin` command. Each subcommand is the `command` of the module that bears its name."""

import importlib
import re
from typing import Any

import click

from reflin._cli._help import Command
from reflin._cli._options import METHOD_NAMES
from reflin._cli._output import printable

COMMANDS = {
    "Train a method": {
        "mnist": "Train the methods on MNIST, and compare their errors and times.",
        "fit": "Train a method on your data file, or compare several.",
        "predict": "Apply a saved model to a data file.",
        "trace": "Print a method's working step by step, in exact arithmetic.",
    },
    "Check your own code": {
        "check": "Run your implementation of a method, and say whether it is right.",
        "check-result": "Judge the weights that your program found, without running it.",
        "check-gradient": "Compare your gradient with the exact one.",
        "vectors": "Write inputs with exact answers, for tests in any language.",
    },
    "Get a proof": {
        "certify": "Prove that two classes are linearly separable, or that they are not.",
        "verify": "Check a proof that certify saved.",
        "prove": "Prove the textbook theorems about reflin's own code.",
        "selftest": "Test and time reflin on your CPU, GPU or TPU.",
    },
}
EXAMPLES = """
reflin mnist
reflin fit iris.csv --method fisher
reflin check perceptron my_perceptron.py
reflin fit --help
"""

EXIT_WRONG = 1  # a bug, a rejected certificate or a failed theorem
EXIT_BAD_INPUT = 2
EXIT_UNDECIDED = 3


class BadInput(click.ClickException):
    exit_code = EXIT_BAD_INPUT


class Commands(Command, click.Group):
    """Imports a subcommand only when it is called, so that `check` and `--help` load no JAX."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, summaries in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl(list(summaries.items()))
        with formatter.section("The methods"):
            for name in METHOD_NAMES:
                formatter.write_text(name)
        super().format_options(ctx, formatter)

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


@click.group(cls=Commands, epilog=EXAMPLES)
@click.version_option(package_name="reflin")
def main() -> None:
    """Train the classic linear discriminants, and check your own in exact arithmetic."""
