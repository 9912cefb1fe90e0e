"""How the errors depend on a choice: of a threshold, or of an option's value."""

import numbers
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reflin.plot import _style

MAX_MARKED = 60


def cuts(model: Any, *, ax: Axes | None = None) -> Axes:
    """The training accuracy at each cut that Fisher(threshold="grid") tried, and its choice."""
    if not hasattr(model.cuts, "at"):
        raise ValueError(
            'the model tried no cuts: that takes Fisher(threshold="grid"), two classes, and no '
            "direction in which they differ without varying"
        )
    ax = _curve(ax, model.cuts.at, model.cuts.accuracy, -float(model.bias), "threshold")
    ax.set(xlabel="cut on w·x", ylabel="training accuracy")
    ax.locator_params(axis="x", nbins=5)
    return ax


def validation(result: Any, *, ax: Axes | None = None) -> Axes:
    """The held-out errors for each value in the grid of a `cross_validate`, and the best."""
    if not result.grid:
        raise ValueError("there is no path to draw; pass cross_validate a grid")
    ((name, values),) = result.grid.items()
    numeric = all(isinstance(x, numbers.Real) for x in values)
    x = np.array(values, float) if numeric else np.arange(len(values))
    ax = _curve(ax, x, result.errors, x[result._best], "best")
    if not numeric:
        ax.set_xticks(x, [_style.literal(value) for value in values])
    elif len(positive := x[x > 0]) and positive.max() > 30 * positive.min():
        if len(positive) == len(x):
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=positive.min())
    ax.set(xlabel=name, ylabel="held-out errors")
    ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    return ax


def _curve(ax: Axes | None, x: np.ndarray, y: np.ndarray, chosen: float, name: str) -> Axes:
    ax, order, marker = _style.axes(ax), np.argsort(x), "o" if len(x) <= MAX_MARKED else ""
    ax.plot(x[order], y[order], color=_style.colour(0), marker=marker, markersize=4)
    ax.axvline(chosen, color="black", linestyle="--", label=name)
    _style.legend(ax)
    return ax
