"""Pictures made of cells: weights as images, and the confusion matrix."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from reflin.plot import _style

MAX_BARS = 2000
SPREAD_ROWS = 5000  # enough to measure how much each pixel varies
SATURATION = 3  # colours end at this multiple of the upper quartile


def weights(
    model: Any, X: Any = None, *, shape: tuple[int, int] | None = None, ax: Axes | None = None
) -> Axes:
    """The weights: as images if there are 784 or `shape` is given, or else feature by feature.

    A pixel that is almost never lit can take a huge weight, which hides the others. So, given the
    samples `X`, an image shows each weight times its pixel's mean distance from its mean.
    """
    if model.weights is None:
        raise ValueError("a kernel has no weights to draw; try plot.boundary")
    rows = np.atleast_2d(np.asarray(model.weights, dtype=float))
    shape = _style.image_shape(rows.shape[1], shape)
    names = _style.discriminant_names(model) if len(rows) > 1 else [""]
    ax = _style.axes(ax)
    if shape is None:
        _bars(ax, rows, names)
        _style.name_features(ax, np.abs(rows).max(axis=0), model.feature_names)
        return ax
    if X is not None:
        some = X[:: math.ceil(np.shape(X)[0] / SPREAD_ROWS)]
        some = some.toarray() if hasattr(some, "toarray") else np.asarray(some)
        rows = rows * np.abs(some - some.mean(axis=0)).mean(axis=0)
    sizes = np.abs(rows[np.isfinite(rows) & (rows != 0)])
    limit = min(SATURATION * np.percentile(sizes, 75), sizes.max()) if sizes.size else 1.0
    image = tiles(ax, rows.reshape(-1, *shape), names, cmap="RdBu_r", vmin=-limit, vmax=limit)
    label = "weight" if X is None else "weight × spread"
    towards = "" if len(rows) > 1 else f" (red favours {_style.literal(model.classes[1])})"
    ax.figure.colorbar(image, ax=ax, label=label + towards, extend="both", shrink=0.8)
    return ax


def _bars(ax: Axes, rows: np.ndarray, names: list[str]) -> None:
    width = 0.8 / len(rows)
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        positions = np.arange(1, len(row) + 1) - 0.4 + width * (index + 0.5)
        if rows.size > MAX_BARS:  # each bar is an object of its own, and thinner than a pixel
            ax.plot(positions, row, color=_style.colour(index), linewidth=0.5, label=name)
            continue
        bars = ax.bar(positions, row, width, color=_style.colour(index), label="")
        bars[0].set_label(name)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set_ylabel("weight")
    _style.legend(ax)


def tiles(ax: Axes, images: np.ndarray, names: Sequence[str], **colours: Any) -> Any:
    """Images side by side on one scale of colour, each under its name."""
    count, height, width = images.shape
    if count == 1:
        ax.set(xlabel="pixel column", ylabel="pixel row")
        return ax.imshow(images[0], interpolation="nearest", **colours)
    across = math.ceil(math.sqrt(count))
    caption, gap = max(1, height * across // 12), max(1, width // 14)
    sheet = np.full(
        (math.ceil(count / across) * (height + caption), across * (width + gap)), np.nan
    )
    for index, (image, name) in enumerate(zip(images, names, strict=True)):
        top = index // across * (height + caption) + caption
        left = index % across * (width + gap)
        sheet[top : top + height, left : left + width] = image
        size = "medium" if count <= 16 else "xx-small"
        ax.text(left + (width - 1) / 2, top - 0.5, name, ha="center", va="bottom", size=size)
    ax.set_axis_off()
    return ax.imshow(sheet, interpolation="nearest", **colours)


def confusion(labels: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """How often each true class (a row) was predicted as each class (a column)."""
    labels, predicted = np.asarray(labels), np.asarray(predicted)
    if labels.ndim != 1 or labels.size == 0 or labels.shape != predicted.shape:
        raise ValueError(
            f"labels and predictions must both be (n,), not {labels.shape} and {predicted.shape}"
        )
    classes, indices = np.unique(np.concatenate([labels, predicted]), return_inverse=True)
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, tuple(indices.reshape(2, -1)), 1)
    ax = _style.axes(ax)
    image = ax.imshow(counts, cmap="Blues", vmin=0)
    ax.set(xlabel="predicted class", ylabel="true class")
    ticks = range(0, len(classes), math.ceil(len(classes) / _style.MAX_TICKS))
    names = [_style.literal(classes[tick]) for tick in ticks]
    ax.set_xticks(ticks, names, **(_style.SLANTED if max(map(len, names)) > 3 else {}))
    ax.set_yticks(ticks, names)
    if len(classes) > 12:
        ax.figure.colorbar(image, ax=ax, label="samples")
        return ax
    size = "medium" if len(classes) <= 5 else "x-small"
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if count > counts.max() / 2 else "black"
        ax.text(column, row, str(count), ha="center", va="center", color=ink, size=size)
    return ax
