"""Samples with a model's decision: in their own plane, or along its direction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import reflin
from reflin.plot import _style

MAX_PATH_LINES = 30
MAX_PROJECTED_POINTS = 3000  # with more, the last classes drawn would hide the first
MAX_DROPPED_POINTS = 60
REGION_PIXELS = 300
NUMBER_BOX = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "0.7"}
AXIS_STYLE: Any = {"color": _style.colour(2), "linestyle": "--", "label": "Fisher's axis"}


def boundary(
    model: Any,
    X: ArrayLike,
    labels: ArrayLike,
    *,
    path: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Samples of two features, and where the model's decision changes.

    With two classes, earlier boundaries are grey and numbered: by their row of `path`, which holds
    (w1, w2, bias) from the start, 0, or else by their step in the trace. Fisher shows its axis.
    """
    X, labels = _style.samples(X, labels, model.classes)
    curved = model.weights is None
    if X.shape[1] != 2 or np.shape(model.support_vectors if curved else model.weights)[-1] != 2:
        raise ValueError("a boundary can be drawn for two features only; try plot.projection")
    ax = _style.axes(ax)
    _style.scatter_classes(ax, X.astype(float), labels, model.classes)
    if curved:
        ring = {"s": 120, "facecolors": "none", "edgecolors": "0.4", "linewidths": 0.6}
        ax.scatter(*model.support_vectors.T, label="support vector", **ring)  # type: ignore[arg-type]
    if len(model.classes) > 2 or curved:
        _frame(ax, X, [])
        _regions(ax, model, outlined=True)
    else:
        final = np.array([*model.weights, model.bias], dtype=float)
        path = _path(model, path)
        is_line = np.isfinite(path).all(axis=1) & path[:, :2].any(axis=1)
        numbers = np.flatnonzero(is_line & (path != final).any(axis=1))
        _frame(ax, X, [final, *path[numbers]] if len(numbers) <= MAX_PATH_LINES else [final])
        _earlier_boundaries(ax, path[numbers], numbers)
        if model.status != reflin.Status.DIVERGED:
            _regions(ax, model, outlined=False)
        ax.plot(*_line(ax, final).T, color="black", linewidth=2, label="boundary")
        if model.method.name == "fisher" and final[:2].any():
            _axis(ax, X.astype(float), final[:2])
    _style.name_axes(ax, model.feature_names)
    _style.legend(ax)
    return ax


def projection(model: Any, X: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The classes along w, with the threshold.

    For Fisher with more than two classes: up to 3,000 samples in its first two directions.
    """
    X, labels = _style.samples(X, labels, model.classes)
    if len(model.classes) > 2:
        points = np.asarray(reflin.project(model, X))
    else:
        points = (np.asarray(reflin.decision_function(model, X)) - model.bias)[:, None]
    ax = _style.axes(ax)
    if points.shape[1] > 1:
        shown = np.random.default_rng(0).permutation(len(labels))[:MAX_PROJECTED_POINTS]
        _style.scatter_classes(ax, points[shown, :2], labels[shown], model.classes)
        ax.set(xlabel="first Fisher direction", ylabel="second Fisher direction")
    else:
        _histograms(ax, points[:, 0], labels, model.classes)
        ax.set(xlabel="score g(x)" if model.weights is None else "projection w·x", ylabel="samples")
    if len(model.classes) == 2:
        ax.axvline(-float(model.bias), color="black", linestyle="--", label="threshold")
    _style.legend(ax)
    return ax


def _histograms(ax: Axes, values: np.ndarray, labels: np.ndarray, classes: Any) -> None:
    count = int(np.clip(2 * np.sqrt(len(values)), 10, 80))
    low, high = values.min(), values.max()
    slack = 0 if high - low > 1e-9 * abs(high) else max(1e-6 * abs(high), 0.5)
    edges = np.linspace(low - slack, high + slack, count + 1)
    for index, label in enumerate(classes):
        ax.stairs(
            np.histogram(values[labels == label], edges)[0],
            edges,
            fill=True,
            facecolor=(_style.colour(index), 0.4),
            edgecolor=_style.colour(index),
            linewidth=1,
            hatch="///" * (index % 2),
            label=_style.literal(label),
        )
    ax.locator_params(axis="y", integer=True)
    ax.locator_params(axis="x", nbins=5)


def _path(model: Any, path: ArrayLike | None) -> np.ndarray:
    if path is None:
        steps = np.c_[model.trace.weights, model.trace.bias].tolist() if model.trace else []
        path = [[np.nan] * 3, *steps]  # a trace does not hold the start
    path = np.asarray(path, dtype=float)
    if path.ndim != 2 or path.shape[1] != 3:
        raise ValueError(f"path must have rows (w1, w2, bias), not the shape {path.shape}")
    return path


def _frame(ax: Axes, X: np.ndarray, lines: list[np.ndarray]) -> None:
    """Fix the view on the samples, widened to take in the lines that pass near them."""
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    centre, span = (low + high) / 2, high - low
    for a in lines:
        normal = a[:2] * span
        with np.errstate(all="ignore"):
            nearest = -(a[:2] @ centre + a[2]) * normal / (normal @ normal)  # in spans
        if np.abs(nearest).max() <= 1.25:
            ax.update_datalim([centre + nearest * span])
    ax.margins(0.15)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())


def _line(ax: Axes, a: np.ndarray) -> np.ndarray:
    """The two points at which w·x + bias = 0 leaves the view, or none if it misses."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)])
    scores = corners @ a[:2] + a[2]
    i = np.flatnonzero((scores[:-1] >= 0) != (scores[1:] >= 0))  # the edges that it crosses
    share = scores[i] / (scores[i] - scores[i + 1])
    return corners[i] + share[:, None] * (corners[i + 1] - corners[i])


def _earlier_boundaries(ax: Axes, path: np.ndarray, numbers: np.ndarray) -> None:
    shown = np.linspace(0, len(path) - 1, min(len(path), MAX_PATH_LINES)).round().astype(int)
    for rank, index in enumerate(shown, start=1):
        grey, ends = str(0.8 - 0.4 * rank / len(shown)), _line(ax, path[index])
        ax.plot(*ends.T, color=grey, linewidth=0.8, label="earlier" * (rank == len(shown)))
        if len(ends):
            along = 0.1 + 0.8 * (0.618 * rank % 1)  # so that lines that coincide show both numbers
            x, y = ends[0] + along * (ends[1] - ends[0])
            ax.text(x, y, str(numbers[index]), ha="center", va="center", size=8, bbox=NUMBER_BOX)


def _axis(ax: Axes, X: np.ndarray, w: np.ndarray) -> None:
    """The line along w through the mean, and each sample's way to its projection on it."""
    centre = X.mean(axis=0)
    feet = centre + np.outer((X - centre) @ w, w) / (w @ w)
    ax.axline(tuple(centre), tuple(feet[np.abs(X @ w - centre @ w).argmax()]), **AXIS_STYLE)
    if len(X) <= MAX_DROPPED_POINTS:
        ax.plot(*np.stack([X.T, feet.T], axis=1), color="0.4", linestyle=":", linewidth=0.8)
    if 1 / 3 < ax.get_data_ratio() < 3:  # only then does a right angle look like one
        ax.set_aspect("equal")


def _regions(ax: Axes, model: Any, outlined: bool) -> None:
    low, high = ax.viewLim.get_points()
    xs, ys = np.meshgrid(*np.linspace(low, high, REGION_PIXELS).T)
    predicted = reflin.predict(model, np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
    for index, label in enumerate(model.classes):
        inside = (predicted == label).astype(float)
        if inside.any():
            ax.contourf(xs, ys, inside, [0.5, 1.5], colors=[_style.colour(index)], alpha=0.1)
        if outlined and inside.any() and not inside.all():
            ax.contour(xs, ys, inside, [0.5], colors="black", linewidths=1)
