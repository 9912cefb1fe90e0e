"""Options that several commands share. `method_options` hands a command one `settings`."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from reflin._cli._bundles import INPUT_FILE as INPUT_FILE
from reflin._cli._bundles import Command, bundle, comma_separated, option, switch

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
    pairs = comma_separated(ctx, param, (text,))
    labels, _, shares = zip(*(pair.rpartition("=") for pair in pairs), strict=True)
    if len(set(labels)) < len(labels):
        raise click.BadParameter("it names a class twice")
    return dict(zip(labels, _numbers(ctx, param, ",".join(shares)), strict=True))


def _choice(help: str, *choices: str) -> dict[str, Any]:
    return option(help, type=click.Choice(choices))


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
        for name in self.options:
            if not any(name in parameters for parameters in takes.values()):
                flag = "--" + name.replace("_", "-")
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


method_options = bundle(
    "settings",
    _settings,
    {
        "--start-weights": option(
            "The first weights: one number for all, or one each.",
            metavar="W,...",
            callback=_numbers,
        ),
        "--start-bias": option("The first bias.", type=float),
        "--start-seed": option("Draw a random start from this seed.", type=click.IntRange(0)),
        "--rate": option("The step size of an iterative method.", type=float),
        "--decay": switch("Divide the rate by k at the k-th correction or step."),
        "--margin": option("Perceptrons: correct scores up to this.", type=float),
        "--strict": switch("Perceptron: a score on the margin is no mistake."),
        "--order": _choice(
            "Perceptron: the order of the rows. The descent in an order is Widrow-Hoff.",
            "cyclic",
            "shuffle",
            "restart",
        ),
        "--seed": option("The seed of --order shuffle.", type=int),
        "--keep": _choice(
            "Perceptrons: which weights to return.", "last", "best", "pocket", "average"
        ),
        "--kernel": _choice("Dual perceptron: the kernel.", "linear", "poly", "rbf"),
        "--degree": option("Dual perceptron: p in (gamma x.z + coef0)^p.", type=int),
        "--gamma": option("Dual perceptron: the scale of the kernel.", type=float),
        "--coef0": option("Dual perceptron: the constant in the poly kernel.", type=float),
        "--ridge": option(
            "Least squares: the penalty on the squared norm; loo, to choose it; a list, with --cv.",
            metavar="AMOUNT",
            callback=_amounts("loo"),
        ),
        "--penalise-bias/--no-penalise-bias": switch("Whether the ridge covers the bias too."),
        "--targets": option(
            "Least squares and Ho-Kashyap: b for each row, or weigh the classes equally.",
            type=_Targets(["balanced"]),
            metavar="balanced|B,...",
        ),
        "--tolerance": option("Descent and Ho-Kashyap: when to stop.", type=float),
        "--threshold": _choice(
            "Fisher: where to cut.", "midpoint", "bayes", "gaussian", "grid", "best"
        ),
        "--priors": option(
            "Fisher: as ash=0.9,elm=0.1, or in class order with the negative class first.",
            metavar="P,...",
            callback=_priors,
        ),
        "--ddof": option("Fisher: the covariance divides by n - ddof.", type=int),
        "--grid": option("Fisher: how many cuts --threshold grid tries.", type=int),
        "--pool": _choice("Fisher: what to sum over the classes.", "scatter", "covariance"),
        "--shrinkage": option(
            "Fisher: shrink the scatter, by 0 to 1; auto; a list, with --cv.",
            metavar="AMOUNT",
            callback=_amounts("auto"),
        ),
        "--pseudo-inverse": switch("Fisher: ignore the null space of the scatter."),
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
