"""Flags that several commands share. It loads no JAX, so the methods are only named here."""

import csv
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

METHOD_NAMES = (
    "perceptron",
    "batch-perceptron",
    "variable-step-perceptron",
    "dual-perceptron",
    "least-squares",
    "least-squares-descent",
    "ho-kashyap",
    "fisher",
)
METHOD = click.Choice(METHOD_NAMES)
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
STEPS = click.IntRange(1, 2**31 - 1)


class OutputFile(click.Path):
    """Fails on a missing folder at once, instead of after the work."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        if not Path(value).parent.is_dir():
            self.fail(f"the folder {Path(value).parent} does not exist", param, ctx)
        return path


OUTPUT_FILE = OutputFile(dir_okay=False, writable=True, path_type=Path)


def check_not_an_input(output: Path | None, *inputs: Path | None) -> None:
    if output and output.is_file() and any(path and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is an input of this command, and would be overwritten")


def bundle(argument: str, build: Callable[..., Any], flags: dict[str, dict[str, Any]]) -> Any:
    """Adds the flags to a command, which gets what `build` makes of them as one `argument`."""
    names = {flag: flag.split("/")[0].lstrip("-").replace("-", "_") for flag in flags}

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def bundled(**given: Any) -> Any:
            chosen = {name: x for name in names.values() if (x := given.pop(name)) is not None}
            return command(**given, **{argument: build(**chosen)})

        for flag, attributes in reversed(flags.items()):
            click.option(flag, names[flag], **attributes)(bundled)
        return bundled

    return decorate


def switch(help: str) -> dict[str, Any]:
    return {"help": help, "is_flag": True, "default": None}


def comma_separated(ctx: Any, param: Any, values: tuple[str, ...]) -> tuple[str, ...]:
    rows = csv.reader((value.replace("\n", " ") for value in values), skipinitialspace=True)
    return tuple(name for row in rows for name in row)


def steps_option(default: int) -> Any:
    help = f"Stop an iteration after this many passes over the data.  [default: {default}]"
    return click.option("--steps", "max_steps", type=STEPS, default=default, metavar="N", help=help)


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)
no_bias_option = click.option(
    "--no-bias",
    "bias",
    is_flag=True,
    callback=lambda ctx, param, is_given: not is_given,
    help="Hold the bias at 0, so that the boundary meets the origin.",
)
positive_option = click.option(
    "--positive", metavar="LABEL", help="The positive class.  [default: the last in sorted order]"
)
data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with MNIST as IDX or CSV files.",
)
