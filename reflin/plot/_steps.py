"""A run, step by step."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reflin.plot import _style


def criterion(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The method's criterion after each step of a model fitted with `trace=True`."""
    return _by_step(model, "criterion", "criterion", label, ax)


def errors(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The training errors after each step. Calls on one `ax` compare runs, named by `label`."""
    return _by_step(model, "errors", "training errors", label, ax)


def _by_step(model: Any, field: str, title: str, label: str | None, ax: Axes | None) -> Axes:
    if model.trace is None:
        raise ValueError("the model has no trace; fit it with trace=True")
    ax = _style.axes(ax)
    prefix = [] if label is None else [_style.literal(label)]
    if hasattr(model.trace, field):
        runs = [(model.trace, prefix)]
    else:
        names = _style.discriminant_names(model)
        runs = [(trace, [*prefix, name]) for trace, name in zip(model.trace, names, strict=True)]
    for trace, name in runs:
        values, index = np.asarray(getattr(trace, field), dtype=float), len(ax.lines)
        ax.plot(
            np.arange(1, len(values) + 1),
            values,
            color=_style.colour(index),
            linestyle=_style.DASHES[index % len(_style.DASHES)],
            marker=_style.marker(index) if len(values) <= 30 else "",
            markersize=4,
            label=": ".join(name),
        )
    drawn = np.concatenate([line.get_ydata() for line in ax.lines])
    drawn = drawn[np.isfinite(drawn)]
    spans_decades = drawn.size and drawn.min() > 0 and drawn.max() / 30 > drawn.min()
    ax.set(xlabel="step", ylabel=title, yscale="log" if spans_decades else "linear")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if field == "errors" and not spans_decades:
        ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    _style.legend(ax)
    return ax
