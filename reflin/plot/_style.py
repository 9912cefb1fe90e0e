"""What the pictures share: colours, axes, legends and the escaping of users' text."""

import math
import re
from collections.abc import Sequence
from colorsys import hsv_to_rgb
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

# Okabe and Ito's palette for colour-blind readers, and two more. Shapes and dashes vary too.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#000000", "#F0E442", "#999999", "#882255"),
)
MARKERS = "o^sDvP*X<>"
DASHES = ("-", "--", ":", "-.")
MAX_NAME_LENGTH = 24
MAX_LEGEND_ENTRIES = 14
MAX_TICKS, MAX_NAMES = 20, 36
SLANTED: Any = {"rotation": 45, "ha": "right"}
UNLABELLED = r"|_child\d+|_nolegend_"  # matplotlib would also hide a class named _a


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def colour(index: int) -> str:
    """Past the palette, hues a golden angle apart, so that none comes again."""
    if index < len(COLOURS):
        return COLOURS[index]
    return to_hex(
        hsv_to_rgb((0.75 + 0.381966 * (index - len(COLOURS))) % 1, 0.7, 0.8 - index % 3 / 10)
    )


def marker(index: int) -> str:
    """Each time the shapes come round they move on by one, so the eleventh is not the first."""
    return MARKERS[(index + index // len(MARKERS)) % len(MARKERS)]


def literal(text: object) -> str:
    """A name that matplotlib shows as it is, and not as mathematics."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    if len(shown) > MAX_NAME_LENGTH:
        shown = shown[: MAX_NAME_LENGTH - 1] + "…"
    return shown.replace("$", r"\$")


def legend(ax: Axes) -> None:
    """Beside the axes, where it hides no data."""
    artists = [*ax.collections, *ax.patches, *ax.lines]
    labelled = [a for a in artists if not re.fullmatch(UNLABELLED, str(a.get_label() or ""))]
    if 0 < len(labelled) <= MAX_LEGEND_ENTRIES:
        names = [str(artist.get_label()) for artist in labelled]
        box = ax.legend(labelled, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for handle in box.legend_handles:
            if isinstance(handle, PathCollection):  # crowded samples are too faint for a key
                handle.set(sizes=[30], alpha=1)


def samples(X: Any, labels: ArrayLike, classes: Any = None) -> tuple[Any, np.ndarray]:
    """Sparse samples stay so, unless they have the few features that are drawn as they are."""
    if hasattr(X, "toarray") and np.shape(X)[1] <= MAX_TICKS:
        X = X.toarray()
    X, labels = X if hasattr(X, "toarray") else np.asarray(X), np.asarray(labels)
    if X.ndim != 2 or 0 in X.shape or labels.shape != X.shape[:1]:
        raise ValueError(f"X must be (n, d) and labels (n,), not {X.shape} and {labels.shape}")
    if classes is not None and (strangers := set(labels.tolist()) - set(classes)):
        raise ValueError(f"the label {strangers.pop()!r} is not one of the model's classes")
    return X, labels


def scatter_classes(ax: Axes, points: np.ndarray, labels: np.ndarray, classes: Any) -> None:
    is_crowded = len(points) > 1000
    for index, label in enumerate(classes):
        ax.scatter(
            points[labels == label, 0],
            points[labels == label, 1],
            s=8 if is_crowded else 30,
            alpha=0.5 if is_crowded else 0.9,
            linewidths=0,
            color=colour(index),
            marker=marker(index),
            label=literal(label),
            rasterized=is_crowded,
            zorder=3,
        )


def name_axes(ax: Axes, feature_names: Sequence[str] | None) -> None:
    first, second = map(literal, feature_names or ("feature 1", "feature 2"))
    ax.set(xlabel=first, ylabel=second)


def name_features(ax: Axes, sizes: np.ndarray, feature_names: Sequence[str] | None) -> None:
    """Label an x axis on which features stand at 1, 2, ... Where names crowd, the largest win."""
    ax.set_xlabel("feature")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if feature_names:
        named = np.empty(0, int)
        for index in np.argsort(-sizes)[: MAX_NAMES**2]:
            if (np.abs(named - index) >= len(sizes) / MAX_NAMES).all():
                named = np.append(named, index)
        style = {"rotation": 90, "size": 7} if len(sizes) > 10 else SLANTED
        ax.set_xticks(named + 1, [literal(feature_names[index]) for index in named], **style)


def image_shape(count: int, shape: tuple[int, int] | None) -> tuple[int, int] | None:
    """The given shape, or MNIST's if the count of features fits it."""
    if shape is not None and math.prod(shape) != count:
        raise ValueError(f"{count} features do not fill an image of shape {shape}")
    return shape or ((28, 28) if count == 784 else None)


def discriminant_names(model: Any) -> list[str]:
    """For a model of more than two classes."""
    classes = [literal(label) for label in model.classes]
    if model.multiclass != "ovo":
        return classes
    return [f"{b} v {a}" for i, a in enumerate(classes) for b in classes[i + 1 :]]
