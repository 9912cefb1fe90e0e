"""Samples with a model's decision: in their own plane, or along its direction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import reflin
from reflin.plot import _style

MAX_PATH_LINES = 30
MAX_PROJECTED_POINTS = 3000  # with more, the last classes drawn would hide the first
REGION_PIXELS = 300


def boundary(
    model: Any,
    X: ArrayLike,
    labels: ArrayLike,
    *,
    path: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Samples of two features, and where the model's decision changes.

    With two classes, earlier boundaries show in grey, the later the darker. They come from
    `path`, whose rows are (w1, w2, bias), or else from the model's trace.
    """
    X, labels = _style.samples(X, labels)
    curved = model.weights is None
    if X.shape[1] != 2 or np.shape(model.support_vectors if curved else model.weights)[-1] != 2:
        raise ValueError("a boundary can be drawn for two features only; try plot.projection")
    _check_classes(model, labels)
    ax = _style.axes(ax)
    _style.scatter_classes(ax, X.astype(float), labels, model.classes)
    if curved:
        ring = {"s": 120, "facecolors": "none", "edgecolors": "0.4", "linewidths": 0.6}
        ax.scatter(*model.support_vectors.T, label="support vector", **ring)  # type: ignore[arg-type]
    if len(model.classes) > 2 or curved:
        _frame(ax, X, [])
        _regions(ax, model)
    else:
        final = np.array([*model.weights, model.bias], dtype=float)
        earlier = _path(model, path)
        earlier = earlier[np.isfinite(earlier).all(axis=1) & (earlier != final).any(axis=1)]
        _frame(ax, X, [final, *earlier] if len(earlier) <= MAX_PATH_LINES else [final])
        _earlier_boundaries(ax, earlier)
        _sides(ax, final)
    _style.name_axes(ax, model.feature_names)
    _style.legend(ax)
    return ax


def projection(model: Any, X: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The classes along w, with the threshold.

    For Fisher with more than two classes: up to 3,000 samples in its first two directions.
    """
    X, labels = _style.samples(X, labels)
    _check_classes(model, labels)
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
    if model.weights is None:
        ax.set(xlabel="score g(x)")
    if len(model.classes) == 2:
        ax.axvline(-float(model.bias), color="black", linestyle="--", label="threshold")
    _style.legend(ax)
    return ax


def _check_classes(model: Any, labels: np.ndarray) -> None:
    if strangers := set(labels.tolist()) - set(model.classes):
        raise ValueError(f"the label {strangers.pop()!r} is not one of the model's classes")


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
    ax.set(xlabel="projection w·x", ylabel="samples")
    ax.locator_params(axis="y", integer=True)
    ax.locator_params(axis="x", nbins=5)


def _path(model: Any, path: ArrayLike | None) -> np.ndarray:
    if path is None:
        trace = model.trace
        return np.empty((0, 3)) if trace is None else np.column_stack([trace.weights, trace.bias])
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


def _corners(ax: Axes) -> np.ndarray:
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def _clip(ax: Axes, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of the view where w·x + bias >= 0, and the points where the boundary leaves it."""
    corners = _corners(ax)
    scores = corners @ a[:2] + a[2]
    polygon, crossings = [], []
    for i, j in ((0, 1), (1, 2), (2, 3), (3, 0)):
        if scores[i] >= 0:
            polygon.append(corners[i])
        if (scores[i] >= 0) != (scores[j] >= 0):
            share = scores[i] / (scores[i] - scores[j])
            crossings.append(corners[i] + share * (corners[j] - corners[i]))
            polygon.append(crossings[-1])
    return np.reshape(polygon, (-1, 2)), np.reshape(crossings, (-1, 2))


def _sides(ax: Axes, a: np.ndarray) -> None:
    if not np.isfinite(a).all():
        return
    positive, line = _clip(ax, a)
    if a.any():
        ax.fill(*_clip(ax, -a)[0].T, color=_style.colour(0), alpha=0.08, linewidth=0)
    ax.fill(*positive.T, color=_style.colour(1), alpha=0.08, linewidth=0)
    ax.plot(*line.T, color="black", linewidth=2, label="boundary")


def _earlier_boundaries(ax: Axes, path: np.ndarray) -> None:
    shown = np.linspace(0, len(path) - 1, min(len(path), MAX_PATH_LINES)).round().astype(int)
    for rank, index in enumerate(shown, start=1):
        grey = str(0.85 - 0.45 * rank / len(shown))
        label = "earlier" if rank == len(shown) else ""
        ax.plot(*_clip(ax, path[index])[1].T, color=grey, linewidth=0.8, label=label)


def _regions(ax: Axes, model: Any) -> None:
    xs, ys = np.meshgrid(
        np.linspace(*ax.get_xlim(), REGION_PIXELS), np.linspace(*ax.get_ylim(), REGION_PIXELS)
    )
    predicted = reflin.predict(model, np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
    for index, label in enumerate(model.classes):
        inside = (predicted == label).astype(float)
        if inside.any():
            ax.contourf(xs, ys, inside, [0.5, 1.5], colors=[_style.colour(index)], alpha=0.1)
        if inside.any() and not inside.all():
            ax.contour(xs, ys, inside, [0.5], colors="black", linewidths=1)
