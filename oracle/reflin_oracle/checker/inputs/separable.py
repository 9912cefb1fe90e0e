"""Generated inputs for the perceptrons."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._case import LARGE, Case, Draw, case, fresh, on_grid, shapes
from . import fitted, released

LONG_SHAPES = ((8, 2), (9, 2), (9, 3), (10, 4), (12, 5), (14, 8), (20, 3), (33, 17), (65, 9))


def inputs(dimension: int | None) -> Iterator[Case]:
    probes = [*released("perceptron"), case("zero-first", "plain", [0, -1], "+-", recent=True)]
    # The second row needs three corrections, and so three passes.
    for name, signs in (("brief", "+-"), ("brief-flipped", "-+")):
        probes.append(
            case(name, "brief", LARGE * np.array([[2.125, 1.5], [1, 0]]), signs, recent=True)
        )
    if dimension == 1:
        probes += [replace(c, X=c.X[:, :1]) for c in probes if c.role == "probe" and c.X.size == 6]
    yield from (probes := fitted(probes, dimension))
    for k, (n, d, draw) in enumerate(shapes(dimension)):
        gap, offset = max(1.0, np.sqrt(d) / 2), (2.5, -1.5, 0, 1.5, -2, 1)[k]
        yield fresh("cloud", "plain", *draw.separable(n, d, gap, offset, 0.9 if n == 300 else 0.5))
        if d > 1:
            t = draw.labels(max(d // 2, 1), max(d // 6, 1))
            yield fresh("blocks", "blocks", *_blocks(draw, n, d, t))
    if dimension is None:
        yield from released("perceptron, large")
    if dimension != 1:
        for sign, word in ((1, "up"), (-1, "down")):
            yield _agreeing(word, sign, dimension or 9)
        for copies, d, sign in ((3, 2, 1), (32, 2, 1), (32, 2, -1), (64, 9, -1)):
            yield _tug(copies, dimension or d, sign)
        yield _padded_counter([c for c in probes if c.role == "counter"][2])
    widths = sorted({dimension} if dimension else {1, 2, 3, 4, 5, 9, 16, 17, 33})
    for d in widths:
        yield from still(d)
    yield from still(widths[-1], 2)


def still(d: int, copies: int = 1) -> Iterator[Case]:
    """A start separates one of these as it stands, unless its first weight is 0."""
    X = np.tile(np.outer([LARGE, -LARGE], np.eye(d)[0]), (copies, 1)) + 0.0
    for name, t in (("up", "+-"), ("down", "-+")):
        yield case(f"still-{name}-{len(X)}x{d}", "still", X, t * copies, fresh=True)


def right_angles(dimension: int | None) -> Iterator[Case]:
    """With rows of Y at right angles, no correction touches another row's margin."""
    for n, d, draw in shapes(dimension, ((2, 2), (6, 9), (65, 9), (129, 17), (257, 33))):
        m = min(max(2 * d // 3, 2), n, 24)
        squares = np.array([4, 8, *(140 + 70 * draw.uniform(m - 2, 1).ravel())])
        t = draw.labels(m - max(m // 3, 1), max(m // 3, 1))
        if d > 1:
            axes, rows = draw.orthonormal(m, d), draw.copies(n, m)
            for name, lengths in (("square", squares), ("square-longer", 64 * squares)):
                signed = t * np.sqrt(lengths)
                gram = np.diag(lengths) - 1 - 1e-5 * np.outer(signed, signed)  # slightly obtuse
                X = on_grid(np.linalg.cholesky(gram) @ axes, 2**22)
                yield fresh(name, "square", X[rows], t[rows])


def _padded_counter(counter: Case) -> Case:
    """One row's copies take no corrections from it, but use up a cap on visits."""
    rows = [0] * 31 + [1]
    X, t = counter.X[rows], counter.t[rows]
    return Case("counter-32-rows", "counter", X, t, fresh=True)


def _blocks(draw: Draw, n: int, d: int, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies of long samples at slightly more than right angles: each needs one correction."""
    axes = draw.orthonormal(len(t), d)
    Y = (axes - axes.sum(axis=0) / (16 * n)) * (1 + draw.uniform(len(t), 1) / 4)
    rows = draw.copies(n, len(t))
    return on_grid(LARGE * t[:, None] * Y, 1 / 16)[rows], t[rows]


def _agreeing(word: str, sign: int, d: int) -> Case:
    """Any one correction settles all these rows, so the weights show which was the first."""
    draw = Draw(d)
    Y = np.column_stack([np.ones(40), draw.uniform(40, d - 1) / (2 * np.sqrt(d))])
    t = draw.labels(20, 20)
    return fresh(f"agreeing-{word}", "probe", on_grid(sign * LARGE * t[:, None] * Y, 1 / 16), t)


def _tug(copies: int, d: int, sign: int) -> Case:
    """Many short samples against one long one, so that the bias travels far beyond any start."""
    along, across = Draw(d).orthonormal(2, d)
    X = LARGE / 8 * np.array([along + across / 247, 0.97 * copies * along - across / 263])
    rows = [0] * copies + [1]
    name = "tug-positive" if sign > 0 else "tug-negative"
    return fresh(name, "tug", on_grid(X, 1 / 16)[rows], sign * np.array([1, -1])[rows])


def corners(
    draw: Draw, n: int, d: int, classes: int, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Classes round points in convex position, so that each is separable from the rest."""
    t = draw.shuffled([k % (classes + 1) % classes for k in range(n)])
    if d >= classes:
        centres = draw.orthonormal(classes, d) * 1.5
    else:
        angles = 2 * np.pi * (np.arange(classes) + 0.3) / classes
        circle = np.column_stack([np.cos(angles), np.sin(angles)]) * max(classes / 3, 1) ** 2
        centres = circle[:, :d] @ draw.orthonormal(min(d, 2), d)
    return on_grid(reach * centres[t] + draw.uniform(n, d) + 0.25), t


def inputs_of_classes(dimension: int | None, classes: int) -> Iterator[Case]:
    if dimension == 1 and classes > 2:
        raise ValueError("on one feature, no hyperplane separates a middle class from the rest")
    for seed in range(10):
        n, d = 3 * classes + 2, dimension or (2, classes + 2)[seed % 2]
        X, t = corners(Draw(seed), n, d, classes, 3 + seed % 3)
        yield Case(f"corners-{seed}", "plain", X, t, classes=classes)
    for k in range(0 if dimension else classes):
        # The first and the last row lie among another class, but for a feature of their own.
        X, t = corners(Draw(k), 3 * classes + 2, classes, classes, 4)
        among = np.append(X[t != k][0], [0, 0])
        X = np.vstack([among, np.pad(X, [(0, 0), (0, 2)]), among])
        X[0, -2] = X[-1, -1] = 8
        yield Case(f"ends-{k}", "plain", X, np.array([k, *t, k]), classes=classes)
    for n, d, draw in shapes(dimension, ((65, 9), (129, 17), (257, 33))):
        yield fresh("corners", "plain", *corners(draw, n, d, classes, 2 + np.sqrt(d)), classes)
    for n, d, draw in shapes(dimension, ((classes + 1, classes + 4), (65, 17), (257, 33))):
        if (distinct := min(max(2 * d // 3, classes), n)) <= d:
            t = np.arange(distinct) % classes
            X, rows = (
                on_grid(LARGE * draw.orthonormal(distinct, d), 1 / 16),
                draw.copies(n, distinct),
            )
            yield Case(f"blocks-{n}x{d}", "blocks", X[rows], t[rows], fresh=n > 64, classes=classes)


def inputs_of_joint_rule(dimension: int | None, classes: int) -> Iterator[Case]:
    if dimension != 1:
        yield from inputs_of_classes(dimension, classes)
    sizes = [(2 * classes + k, 1 + k % 3) for k in range(6)] + [(65, 9), (129, 17)]
    for k, (n, d, draw) in enumerate(shapes(dimension, sizes)):
        # Bands in a row: no hyperplane parts a middle one from the rest.
        t = draw.shuffled(np.arange(n) % classes)
        along = 3 * (t - (classes - 1) / 2)
        X = on_grid(np.outer(along, draw.orthonormal(1, d)[0]) + draw.uniform(n, d) / 2 / d**0.5)
        yield replace(fresh("bands", "plain", X, t, classes), fresh=k >= 6)
    for n, d, draw in shapes(dimension, () if dimension == 1 else LONG_SHAPES):
        X, t = corners(draw, max(n, 2 * classes + 2), d, classes, 5)
        yield fresh("long", "plain", LARGE * X, t, classes)


def _curved(draw: Draw, n: int, d: int, kind: int) -> tuple[np.ndarray, np.ndarray]:
    """Classes on the two sides of a ring or a saddle, with a gap."""
    t = draw.labels(n // 2, n - n // 2)
    if kind % 2 or d == 1:
        directions = np.vstack([draw.orthonormal(1, d) for _ in t])
        return on_grid(directions * (1 + 0.6 * t[:, None] + draw.uniform(n, 1) / 4), 16), t
    X = draw.uniform(n, d) / d**0.5
    X[:, :2] += 0.6 * np.sign(X[:, :2])
    X[:, 0] = np.abs(X[:, 0]) * np.sign(X[:, 1]) * t
    return on_grid(X, 16), t


def inputs_of_kernels(dimension: int | None) -> Iterator[Case]:
    for seed in range(18):
        X, t = _curved(Draw(seed), 6 + seed, dimension or 1 + (seed + 1) % 3, seed // 3)
        yield case(f"curved-{seed}", "plain", X, t)
    if dimension in (None, 2):
        yield case("xor", "plain", [[0, 0], [0, 1], [1, 0], [1, 1]], "-++-")
    for k, (n, d, draw) in enumerate(
        shapes(dimension, ((33, 2), (65, 3), (64, 9), (129, 4), (257, 2)))
    ):
        yield fresh("curved", "plain", *_curved(draw, n, d, k))
    # A narrow kernel needs only one correction of each sample, unless the samples crowd.
    X, t = _curved(Draw(5), 11, dimension or 1, 1)
    for times in (2, 4, 8, 16):
        yield case(f"crowded-{times}", "plain", X / times, t, fresh=True, recent=True)
    X = np.outer([0, 2**-10, 2**-9, 1], np.ones(dimension or 1))  # the last sets a γ from the data
    yield case("crowd", "slow", X, "+-++", fresh=True, recent=True)
