"""Many flags that reach a command as one argument."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def bundle(argument: str, build: Callable[..., Any], options: dict[str, dict[str, Any]]) -> Any:
    """A decorator that adds `options`, and passes what `build` makes of them as `argument`."""
    names = {flag: flag.split("/")[0].lstrip("-").replace("-", "_") for flag in options}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(*args: Any, **given: Any) -> Any:
            values = {name: given.pop(name) for name in names.values()}
            chosen = {name: value for name, value in values.items() if value is not None}
            return command(*args, **given, **{argument: build(**chosen)})

        decorated: Command = bundled
        for flag, attributes in reversed(options.items()):
            decorated = click.option(flag, names[flag], **attributes)(decorated)
        return decorated

    return decorate


def option(help: str, **attributes: Any) -> dict[str, Any]:
    return {"help": help, **attributes}


def switch(help: str) -> dict[str, Any]:
    return option(help, is_flag=True, default=None)


def comma_separated(
    ctx: click.Context, param: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    import csv

    rows = csv.reader((value.replace("\n", " ") for value in values), skipinitialspace=True)
    return tuple(name for row in rows for name in row)
