"""Options that several commands share.

`file_options` hands a command one `layout`, and `method_options` one `settings`.
"""

import functools
import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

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
DIRECT_METHODS = ("least-squares", "fisher")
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


def _names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    import csv

    rows = csv.reader((value.replace("\n", " ") for value in values), skipinitialspace=True)
    return tuple(name for row in rows for name in row)


def _numbers(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        values = tuple(float(part) for part in text.split(","))
    except ValueError:
        values = (math.nan,)
    if not all(map(math.isfinite, values)):
        raise click.BadParameter(f"{text!r} is not a list of numbers such as 1,-0.5")
    return values


def _amounts(word: str) -> Callable[..., Any]:
    """A callback for a number, a list of them, or this word."""

    def read(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
        values = text if text == word else _numbers(ctx, param, text)
        return values[0] if isinstance(values, tuple) and len(values) == 1 else values

    return read


def _priors(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None or "=" not in text:
        return _numbers(ctx, param, text)
    labels, _, shares = zip(*(x.rpartition("=") for x in _names(ctx, param, (text,))), strict=True)
    if len(set(labels)) < len(labels):
        raise click.BadParameter("it names a class twice")
    return dict(zip(labels, _numbers(ctx, param, ",".join(shares)), strict=True))


def _line_ranges(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    ranges = []
    for part in _names(ctx, param, values):
        match = re.fullmatch(r"([1-9]\d{0,15})(?:-(\d{1,16}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise click.BadParameter(f"{part!r} is not a line from 1, or a range such as 1-3")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(ranges)


def _delimiter(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    text = {"tab": "\t", r"\t": "\t", "space": " "}.get(text or "", text)
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab or space")
    return text


def _bundle(argument: str, build: Callable[..., Any], options: dict[str, dict[str, Any]]) -> Any:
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


def _option(help: str, **attributes: Any) -> dict[str, Any]:
    return {"help": help, **attributes}


def _switch(help: str) -> dict[str, Any]:
    return _option(help, is_flag=True, default=None)


def _choice(help: str, *choices: str) -> dict[str, Any]:
    return _option(help, type=click.Choice(choices))


def _layout(**chosen: Any) -> Any:
    from reflin._io.layout import Layout

    return Layout(**chosen)


file_options = _bundle(
    "layout",
    _layout,
    {
        "--label": _option(
            "The column of labels: a name, or a position from 1.  [default: the last]",
            metavar="COLUMN",
        ),
        "--drop": _option(
            "Leave out these columns.", metavar="COLUMN,...", multiple=True, callback=_names
        ),
        "--classes": _option(
            "Keep only these classes.", metavar="LABEL,...", multiple=True, callback=_names
        ),
        "--merge-labels/--no-merge-labels": _switch("Whether Setosa and setosa are one class."),
        "--header/--no-header": _switch("Whether the first row names the columns."),
        "--delimiter": _option(
            "What separates cells: a character, tab or space.", callback=_delimiter
        ),
        "--decimal-comma": _switch("Read 1,5 as one and a half."),
        "--encoding": _option("The encoding of a text file.  [default: utf-8]"),
        "--ignore-lines": _option(
            "Leave out lines by number, such as 1-3,154.",
            metavar="LINES",
            multiple=True,
            callback=_line_ranges,
        ),
        "--label-file": _option("The labels, if they have a file of their own.", type=INPUT_FILE),
        "--drop-missing": _switch("Leave out the rows that lack a value or a label."),
        "--one-hot": _switch("Encode each column of text as a feature for each level."),
        "--sheet": _option("The sheet of a workbook.  [default: the first]", metavar="NAME"),
    },
)


@dataclass(frozen=True)
class Settings:
    """The method options that the user gave. The others keep each method's own defaults."""

    options: dict[str, Any]
    start_weights: tuple[float, ...] | None = None
    start_bias: float | None = None
    start_seed: int | None = None

    def options_for(self, methods: Mapping[str, Command]) -> dict[str, dict[str, Any]]:
        """By name, the options that each class or function takes. A stray one is refused."""
        takes = {name: inspect.signature(method).parameters for name, method in methods.items()}
        for option in self.options:
            if not any(option in parameters for parameters in takes.values()):
                flag = "--" + option.replace("_", "-")
                raise ValueError(f"{flag} is not an option of {' or '.join(methods)}")
        return {
            name: {option: value for option, value in self.options.items() if option in parameters}
            for name, parameters in takes.items()
        }

    @property
    def has_start(self) -> bool:
        return (self.start_weights, self.start_bias, self.start_seed) != (None, None, None)

    def start(self, feature_count: int) -> Any:
        """The vector (w, w0) to start from, a generator to draw it from, or None."""
        if self.start_seed is not None:
            import numpy as np

            if (self.start_weights, self.start_bias) != (None, None):
                raise ValueError("--start-seed draws the start, so give no other")
            return np.random.default_rng(self.start_seed)
        if not self.has_start:
            return None
        weights = list(self.start_weights or [0.0])
        if len(weights) not in (1, feature_count):
            raise ValueError(
                f"--start-weights needs one number, or one for each of {feature_count} features, "
                f"not {len(weights)}"
            )
        return [*weights * (feature_count // len(weights)), self.start_bias or 0.0]


def _settings(**options: Any) -> Settings:
    start = {name: options.pop(name) for name in list(options) if name.startswith("start_")}
    return Settings(options, **start)


class _Targets(click.Choice):
    """A word, or a number for each row."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return value if value in self.choices else _numbers(ctx, param, value)


method_options = _bundle(
    "settings",
    _settings,
    {
        "--start-weights": _option(
            "The first weights: one number for all, or one each.",
            metavar="W,...",
            callback=_numbers,
        ),
        "--start-bias": _option("The first bias.", type=float),
        "--start-seed": _option("Draw a random start from this seed.", type=click.IntRange(0)),
        "--rate": _option("The step size of an iterative method.", type=float),
        "--decay": _switch("Divide the rate by k at the k-th correction or step."),
        "--margin": _option("Perceptrons: correct scores up to this.", type=float),
        "--strict": _switch("Perceptron: a score on the margin is no mistake."),
        "--order": _choice(
            "Perceptron: the order of the rows. The descent in an order is Widrow-Hoff.",
            "cyclic",
            "shuffle",
            "restart",
        ),
        "--seed": _option("The seed of --order shuffle.", type=int),
        "--keep": _choice(
            "Perceptrons: which weights to return.", "last", "best", "pocket", "average"
        ),
        "--kernel": _choice("Dual perceptron: the kernel.", "linear", "poly", "rbf"),
        "--degree": _option("Dual perceptron: p in (gamma x.z + coef0)^p.", type=int),
        "--gamma": _option("Dual perceptron: the scale of the kernel.", type=float),
        "--coef0": _option("Dual perceptron: the constant in the poly kernel.", type=float),
        "--ridge": _option(
            "Least squares: the penalty on the squared norm; loo, to choose it; a list, with --cv.",
            metavar="AMOUNT",
            callback=_amounts("loo"),
        ),
        "--penalise-bias/--no-penalise-bias": _switch("Whether the ridge covers the bias too."),
        "--targets": _option(
            "Least squares and Ho-Kashyap: b for each row, or weigh the classes equally.",
            type=_Targets(["balanced"]),
            metavar="balanced|B,...",
        ),
        "--tolerance": _option("Descent and Ho-Kashyap: when to stop.", type=float),
        "--threshold": _choice(
            "Fisher: where to cut.", "midpoint", "bayes", "gaussian", "grid", "best"
        ),
        "--priors": _option(
            "Fisher: as ash=0.9,elm=0.1, or in class order with the negative class first.",
            metavar="P,...",
            callback=_priors,
        ),
        "--ddof": _option("Fisher: the covariance divides by n - ddof.", type=int),
        "--grid": _option("Fisher: how many cuts --threshold grid tries.", type=int),
        "--pool": _choice("Fisher: what to sum over the classes.", "scatter", "covariance"),
        "--shrinkage": _option(
            "Fisher: shrink the scatter, by 0 to 1; auto; a list, with --cv.",
            metavar="AMOUNT",
            callback=_amounts("auto"),
        ),
        "--pseudo-inverse": _switch("Fisher: ignore the null space of the scatter."),
    },
)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)
no_bias_option = click.option(
    "--no-bias", is_flag=True, help="Hold the bias at 0, so that the boundary meets the origin."
)
positive_option = click.option(
    "--positive", metavar="LABEL", help="The positive class of two.  [default: the later]"
)
data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with MNIST as IDX or CSV files.",
)
