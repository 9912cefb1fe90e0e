"""What `check` and `check-gradient` share: targets on the command line, and exit codes."""

import ast
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from reflin._cli import EXIT_UNDECIDED, EXIT_WRONG
from reflin._cli._output import console, print_json

EXIT_CODES = {"pass": 0, "variant": 0, "bug": EXIT_WRONG, "inconclusive": EXIT_UNDECIDED}


def implementation(target: Sequence[str], program: str | None = None) -> str | list[str]:
    """A name of source code, or a command."""
    from reflin_oracle.targets import is_source

    if program:
        return shlex.split(program)
    if len(target) > 1:
        return list(target)
    (name,) = target
    names_a_member = ":" in name and name.rpartition(":")[2].replace(".", "_").isidentifier()
    if names_a_member or is_source(name):
        return name
    return [name] if Path(name).exists() else shlex.split(name)


def read_arguments(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    arguments = {}
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not (equals and name):
            raise click.BadParameter(f"write NAME=VALUE, not {name + equals + text!r}")
        try:
            arguments[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            arguments[name] = text
    return arguments


@contextmanager
def errors_as_json(as_json: bool) -> Iterator[None]:
    """A program that asked for JSON gets it when the target cannot be loaded too."""
    try:
        yield
    except (ValueError, OSError, ImportError) as error:
        if as_json:
            print_json({"verdict": "inconclusive", "reason": str(error), "error": str(error)})
        raise


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[int, int], None]]:
    from rich.progress import Progress

    terminal = console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
