"""Why a set is not separable: a point that lies in the convex hulls of both classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from reflin.plot import _style
from reflin.plot._grids import tiles


def hulls(
    X: ArrayLike,
    labels: ArrayLike,
    witness: Any,
    *,
    shape: tuple[int, int] | None = None,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The blend of one class that equals a blend of the other.

    `witness` holds one weight >= 0 for each sample, at any scale. Two features are drawn with
    their hulls, images (784 features, or `shape`) side by side, and others feature by feature.
    """
    X, labels = _style.samples(X, labels)
    shares = np.asarray(witness, dtype=object)  # exact weights can be too large for a float
    classes = np.unique(labels)
    if len(classes) != 2 or shares.shape != labels.shape:
        raise ValueError("hulls needs two classes, and a witness with one weight for each sample")
    supports = [(labels == label) & (shares > 0) for label in classes]
    if (shares < 0).any() or not all(support.any() for support in supports):
        raise ValueError("a witness has no negative weight, and a positive one in each class")
    blends = np.array(
        [(shares[s] / shares[s].sum()).astype(float) @ X[s].astype(float) for s in supports]
    )
    if (np.abs(blends[0] - blends[1]) > 1e-6 * np.abs(X[shares > 0].astype(float)).max()).any():
        raise ValueError("this is no witness: its blends of the two classes differ")
    names = [
        f"blend of {support.sum():,} from class {_style.literal(label)}"
        for support, label in zip(supports, classes, strict=True)
    ]
    shape = _style.image_shape(X.shape[1], shape)
    ax = _style.axes(ax)
    if shape is not None:
        tiles(ax, blends.reshape(2, *shape), names, cmap="gray")
        return ax
    if X.shape[1] == 2:
        X = X.astype(float)
        _style.scatter_classes(ax, X, labels, classes)
        for index, support in enumerate(supports):
            colour, outline = _style.colour(index), _outline(X[labels == classes[index]])
            ax.fill(*outline.T, facecolor=(colour, 0.15), edgecolor=colour)
            for sample in X[support]:
                ax.plot(*np.array([sample, blends[0]]).T, color=colour, linestyle=":")
        ax.plot(*blends[0], "*", color="black", markersize=14, zorder=4, label="in both hulls")
        _style.name_axes(ax, feature_names)
    else:
        positions = np.arange(1, X.shape[1] + 1)
        ax.plot(positions, blends[0], "o", color=_style.colour(0), mfc="none", ms=9, label=names[0])
        ax.plot(positions, blends[1], "+", color=_style.colour(1), ms=9, label=names[1])
        ax.set_ylabel("value")
        _style.name_features(ax, np.abs(blends[0]), feature_names)
    _style.legend(ax)
    return ax


def _outline(points: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull, QhullError

    try:
        return points[ConvexHull(points - points[0]).vertices]
    except QhullError:  # the hull is a point or a segment
        return np.unique(points, axis=0)[[0, -1]]
