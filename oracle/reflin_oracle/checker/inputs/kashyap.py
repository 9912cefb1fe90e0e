"""Generated inputs for Ho-Kashyap."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from .._case import Case, Draw, Role, case, fresh, on_grid, shapes
from . import fitted, padded, released, separable

STRETCH = 1024  # of the long copies of a square input


def _probes(dimension: int | None) -> Iterator[Case]:
    yield from released("ho-kashyap")
    # No start of its own is near a solution under both labellings, or small beside the long rows.
    corners = np.array([[-2, -1], [1, 2], [0, 0.25]])[: 2 + (dimension != 1), : dimension or 2]
    for t, length in product(("+--", "-++"), (1, STRETCH)):
        role: Role = "square" if length == 1 else "steep"
        yield case(f"corners{t}{length}", role, length * corners, t[: len(corners)], recent=True)
    yield case("gauge", "gauge", [0, 0, 0, 1, 4], "---++", recent=True)
    for far in (140, 500):
        yield case(f"thin-{far}", "thin", [0, 0, 0, 1, far], "---++", recent=True)


def _widened(narrow: Case, dimension: int) -> Case:
    """Each further feature gets a sample that is fitted exactly."""
    rows = np.eye(dimension)[narrow.X.shape[1] :]
    X, t = np.vstack([padded(narrow, dimension).X, rows]), np.array([*narrow.t, *[1] * len(rows)])
    return replace(narrow, X=X, t=t)


def inputs(dimension: int | None) -> Iterator[Case]:
    yield from fitted(list(_probes(dimension)), dimension, _widened)
    for k, (n, d, draw) in enumerate(shapes(dimension)):
        X, t = _with_outliers(draw, n, d, 0.8 if n == 300 else 0.5)
        yield (made := fresh("outliers", "quick", X, t))
        if k in (1, 5):  # whatever b is, a = Y⁺b, so the scores do not depend on the coordinates
            mixed = (X + np.roll(X, 1, axis=1) / 2) * 2.0 ** (np.arange(d) % 5 - 2) + 8
            yield made.moved("mixed", "scaled", mixed)
    for n, d, draw in shapes(dimension, ((65, 9), (129, 17), (257, 33))):
        X, t = _simplex(draw, d)
        rows = draw.copies(n, d + 1)
        yield fresh("copies", "copies", X[rows], t[rows])
    for n, d, draw in shapes(dimension, ((8, 2), (65, 9), (257, 33))):
        X, t = draw.separable(n, d, 1, 0.5)
        X[-1], t[-1] = X[0], -t[0]
        yield fresh("contradiction", "endless", X, t)
    # With one more row than features Ya = b, so the starting b shows.
    for n in [dimension + 1] if dimension else [4, 8, 65]:
        yield fresh("simplex", "square", *_simplex(Draw(n), n - 1))


def _simplex(draw: Draw, d: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.vstack([4 * np.eye(d), -np.ones(d)]) + draw.uniform(d + 1, d) / np.sqrt(d)
    return on_grid(X), draw.labels(d // 2 + 1, d - d // 2)


def _with_outliers(draw: Draw, n: int, d: int, share: float) -> tuple[np.ndarray, np.ndarray]:
    """A few samples lie so far on their own side that least squares gets others wrong."""
    normal, t = draw.orthonormal(1, d)[0], draw.labels(int(n * share), n - int(n * share))
    heights = t * (1 + draw.uniform(n, 1)[:, 0] / 8)
    far = np.flatnonzero(t > 0)[np.linspace(0, (t > 0).sum() - 1, n // 16).astype(int)]
    heights[far] *= 10
    X = 2 * draw.uniform(n, d)
    return on_grid(X + np.outer(heights + 0.5 - X @ normal, normal)), t


def inputs_of_classes(dimension: int | None, classes: int) -> Iterator[Case]:
    found = separable.inputs_of_classes(dimension, classes)
    yield from (c for c in found if c.role == "plain")
    d = dimension or classes
    if d + 1 >= classes:
        yield Case(
            "simplex",
            "square",
            _simplex(Draw(d), d)[0],
            np.arange(d + 1) % classes,
            classes=classes,
        )
    for k, d in enumerate([dimension or classes + 1] * 3):
        X, t = separable.corners(Draw(k), 8 * max(classes, d), d, classes, 4)
        X[:2] *= 6  # far on their own side, which least squares resents
        yield Case(f"outliers-{k}", "quick", X, t, classes=classes)
