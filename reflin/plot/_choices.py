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
    ax = _style.axes(ax)
    marker = "o" if len(model.cuts.at) <= MAX_MARKED else ""
    ax.plot(*model.cuts, color=_style.colour(0), marker=marker, markersize=4)
    ax.axvline(-float(model.bias), color="black", linestyle="--", label="threshold")
    ax.set(xlabel="cut on w·x", ylabel="training accuracy")
    ax.locator_params(axis="x", nbins=5)
    _style.legend(ax)
    return ax


def validation(result: Any, *, ax: Axes | None = None) -> Axes:
    """The held-out errors for each value in the grid of a `cross_validate`, and the best."""
    if not result.grid:
        raise ValueError("there is no path to draw; pass cross_validate a grid")
    ((name, values),) = result.grid.items()
    ax, numeric = _style.axes(ax), all(isinstance(x, numbers.Real) for x in values)
    x = np.array(values, float) if numeric else np.arange(len(values))
    order = np.argsort(x)
    marker = "o" if len(x) <= MAX_MARKED else ""
    ax.plot(x[order], result.errors[order], color=_style.colour(0), marker=marker, markersize=4)
    ax.axvline(x[result._best], color="black", linestyle="--", label="best")
    if not numeric:
        ax.set_xticks(x, [_style.literal(value) for value in values])
    elif len(positive := x[x > 0]) and positive.max() > 30 * positive.min():
        if len(positive) == len(x):
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=positive.min())
    ax.set(xlabel=name, ylabel="held-out errors")
    ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    _style.legend(ax)
    return ax
