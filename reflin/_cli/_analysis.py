"""What `reflin fit` adds for --cv and --summary, and for the cuts of --threshold grid."""

import dataclasses
import warnings
from functools import partial
from typing import Any

import click

import reflin
from reflin._cli import _output
from reflin._cli._figures import Panel
from reflin._cli._options import Settings
from reflin._cli._runtime import compile_cache, progress_bar

AMOUNTS = {"least-squares": "ridge", "fisher": "shrinkage"}
MAX_PRINTED_CUTS = 100


def _folds(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text not in (None, "loo") and not str(text).isdecimal():
        raise click.BadParameter(f"{text!r} is neither a number of folds nor loo")
    return text if text in (None, "loo") else int(str(text))


cv_option = click.option(
    "--cv",
    "folds",
    metavar="FOLDS",
    is_flag=False,
    flag_value="5",
    callback=_folds,
    help="Cross-validate, in this many folds (5), or with loo leaving out each row in turn.",
)
summary_option = click.option(
    "--summary", is_flag=True, help="Fisher: add the means, the loadings and Wilks's test."
)


def without_grids(settings: Settings, folds: Any) -> tuple[Settings, dict[str, tuple]]:
    """A list of ridges or shrinkages is a grid, and its first value stands for it meanwhile."""
    amounts = {name: settings.options.get(name) for name in AMOUNTS.values()}
    grids = {name: values for name, values in amounts.items() if isinstance(values, tuple)}
    if grids and folds is None:
        raise ValueError(f"to choose among several values of --{min(grids)}, add --cv")
    options = settings.options | {name: values[0] for name, values in grids.items()}
    return dataclasses.replace(settings, options=options), grids


def validate(method: Any, X: Any, labels: Any, **options: Any) -> Any:
    with (
        warnings.catch_warnings(record=True) as caught,
        progress_bar("--cv") as progress,
        compile_cache(),
    ):
        result = reflin.cross_validate(method, X, labels, progress=progress, **options)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _output.note(f"Warning (--cv): {message}")
    return result


def as_json(model: Any, cv: Any) -> dict[str, Any]:
    report: dict[str, Any] = {}
    if (amount := _amount(model)) is not None:
        report[AMOUNTS[model.method.name]] = amount
    if model.cuts and model.multiclass:
        report["cuts"] = [cuts and cuts._asdict() for cuts in model.cuts]
    elif model.cuts:
        report["cuts"] = model.cuts._asdict()
    if cv:
        confusion = cv.confusion[cv._best] if cv.grid else cv.confusion
        errors, folds = int(confusion.sum() - confusion.trace()), int(cv.folds.max()) + 1
        report["cv"] = {"folds": folds, "errors": errors, "confusion": confusion}
        report["cv"] |= {"grid": cv.grid, "path": cv.errors} if cv.grid else {}
    return report


def summary_json(model: Any) -> dict[str, Any]:
    found = reflin.summary(model)
    return vars(found) | {"wilks": found.wilks and found.wilks._asdict()}


def _amount(model: Any) -> Any:
    """The ridge or the shrinkage that was used."""
    moments = getattr(model._projection, "moments", None)
    return moments.shrinkage if moments else getattr(model.method, "ridge", None)


def print_choices(model: Any, settings: Settings, cv: Any) -> None:
    """What the fit chose, and from what."""
    if model.cuts and not model.multiclass and len(model.cuts.at) <= MAX_PRINTED_CUTS:
        rows = [[f"{at:.8g}", f"{share:.2%}"] for at, share in zip(*model.cuts, strict=True)]
        _output.say()
        _output.print_table(["cut", "training accuracy"], rows, text_columns=0)
    name, grid = AMOUNTS.get(model.method.name, ""), cv and cv.grid
    if grid:
        rows = [[f"{x:g}", f"{errors:,}"] for x, errors in zip(grid[name], cv.errors, strict=True)]
        _output.say()
        _output.print_table([name, "held-out errors"], rows, text_columns=0)
    if grid or isinstance(settings.options.get(name), str):
        amount = getattr(model.method, name) if grid else _amount(model)
        if amount is not None:  # each pair has its own automatic shrinkage
            _output.say()
            _output.say(f"{name.title()}: {amount:g}")


def panels(result: Any, X: Any, labels: Any, **options: Any) -> list[Panel]:
    """Without a grid, least squares and Fisher draw a path of their own, if it needs no refits."""
    import numpy as np

    from reflin import plot

    method, path = result.best, result
    predictions = result.predictions[result._best] if result.grid else result.predictions
    drawn: list[Panel] = [("Held-out samples", partial(plot.confusion, labels, predictions))]
    is_plain = options["multiclass"] == "ovr" and options["bias"] and not options["standardise"]
    if not result.grid and is_plain and not method._limits.stream and isinstance(X, np.ndarray):
        name, values = AMOUNTS[method.name], np.geomspace(1e-6, 1, 25)
        if name == "ridge":
            values *= 10 * len(X) * (sum(x.var(dtype=float) for x in X.T) or 1)
        path = validate(method, X, labels, grid={name: values}, **options)
    return [*drawn, ("Cross-validation", partial(plot.validation, path))] if path.grid else drawn


def print_summary(model: Any) -> None:
    found = reflin.summary(model)
    for table in found._tables():
        _output.say()
        _output.say(table.title)
        _output.print_table(table.header, table.rows)
    for note in found.notes:
        _output.say()
        _output.say(note)
