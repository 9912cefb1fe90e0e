"""Samples with a model's decision: in their own plane, or along its direction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import reflin
from reflin.plot import _style

MAX_PATH_LINES = 30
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
    if X.shape[1] != 2 or np.shape(model.weights)[-1] != 2:
        raise ValueError("a boundary can be drawn for two features only; try plot.projection")
    ax = _style.axes(ax)
    _style.scatter_classes(ax, X.astype(float), labels, model.classes)
    ax.margins(0.2)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # the lines must not widen the view
    if len(model.classes) > 2:
        _regions(ax, model)
    else:
        if path is None and model.trace is not None:
            path = np.column_stack([model.trace.weights, model.trace.bias])
        final = np.array([*model.weights, model.bias], dtype=float)
        if path is not None:
            _earlier_boundaries(ax, np.asarray(path, dtype=float), final)
        _sides(ax, final)
    _style.name_axes(ax, model.feature_names)
    _style.legend(ax)
    return ax


def projection(model: Any, X: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The classes along w, with the threshold.

    For Fisher with more than two classes: the samples in its first two directions.
    """
    X, labels = _style.samples(X, labels)
    if len(model.classes) > 2:
        points = np.asarray(reflin.project(model, X))
    else:
        points = (np.asarray(reflin.decision_function(model, X)) - model.bias)[:, None]
    ax = _style.axes(ax)
    if points.shape[1] > 1:
        _style.scatter_classes(ax, points[:, :2], labels, model.classes)
        ax.set(xlabel="first Fisher direction", ylabel="second Fisher direction")
    else:
        _histograms(ax, points[:, 0], labels, model.classes)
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
    ax.set(xlabel="projection w·x", ylabel="samples")
    ax.locator_params(axis="y", integer=True)
    ax.locator_params(axis="x", nbins=5)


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


def _earlier_boundaries(ax: Axes, path: np.ndarray, final: np.ndarray) -> None:
    if path.ndim != 2 or path.shape[1] != 3:
        raise ValueError(f"path must have rows (w1, w2, bias), not the shape {path.shape}")
    path = path[np.isfinite(path).all(axis=1) & (path != final).any(axis=1)]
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
