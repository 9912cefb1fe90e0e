"""The --plot option: check it before any work, then lay out panels and write the file whole."""

import importlib
import io
import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from reflin._cli._options import OUTPUT_FILE
from reflin._cli._output import note
from reflin._io.atomic import write_bytes

FORMATS = (".png", ".svg", ".pdf")
PANEL_INCHES = (5.2, 3.6)

Panel = tuple[str, Callable[..., Any]]  # a title, and a function that draws on `ax`


def _check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        if path.suffix.lower() not in FORMATS:
            raise click.BadParameter(f"the name must end in one of {', '.join(FORMATS)}")
        importlib.import_module("reflin.plot")  # says what to install if matplotlib is missing
    return path


plot_option = click.option(
    "--plot",
    "plot_file",
    type=OUTPUT_FILE,
    callback=_check,
    help="Draw the result into a .png, .svg or .pdf file.",
)


def save_panels(path: Path, panels: Sequence[Panel]) -> None:
    from matplotlib.figure import Figure

    across = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    down = math.ceil(len(panels) / across)
    figure = Figure((PANEL_INCHES[0] * across, PANEL_INCHES[1] * down), layout="constrained")
    for index, (title, draw) in enumerate(panels, start=1):
        draw(ax=figure.add_subplot(down, across, index)).set_title(title)
    content = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(content, format=path.suffix[1:].lower(), dpi=100)
    if caught:  # such as one for each letter that the font lacks
        note(f"Warning ({path}): {caught[0].message}")
    write_bytes(path, content.getvalue())


def model_panels(model: Any, train: tuple[Any, Any], test: tuple[Any, Any] | None) -> list[Panel]:
    """Every picture that suits one model."""
    from reflin import plot, predict
    from reflin._cli._training import has_diverged

    panels: list[Panel] = []
    if not model.method._direct:
        panels.append(("Criterion", partial(plot.criterion, model)))
        panels.append(("Errors", partial(plot.errors, model)))
    if has_diverged(model):
        return panels
    if train[0].shape[1] == 2:
        panels.append(("Boundary", partial(plot.boundary, model, *train)))
    elif model.weights is not None:
        panels.append(("Weights", partial(plot.weights, model, train[0])))
    if len(model.classes) == 2 or (model.method.name == "fisher" and model.multiclass != "ovo"):
        panels.append(("Training samples, projected", partial(plot.projection, model, *train)))
    if model.cuts and not model.multiclass:
        panels.append(("Cuts", partial(plot.cuts, model)))
    X, labels = test or train
    title = "Test samples" if test else "Training samples"
    panels.append((title, partial(plot.confusion, labels, predict(model, X))))
    return panels


def comparison_panels(models: Sequence[Any], X: Any = None) -> list[Panel]:
    """The weights of several models, and with two classes their errors by step on one panel."""
    from reflin import plot

    traced = [model for model in models if len(model.classes) == 2 and model.steps > 1]

    def draw_errors(ax: Any) -> Any:
        for model in traced:
            plot.errors(model, label=model.method.name, ax=ax)
        ax.legend(fontsize="x-small")  # inside, or its width would squeeze the whole column
        return ax

    linear = [model for model in models if model.weights is not None]
    panels: list[Panel] = [(one.method.name, partial(plot.weights, one, X)) for one in linear]
    return [*panels, ("Errors", draw_errors)] if traced else panels
