"""Generated inputs for least squares, its descent and Fisher."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._case import WIDE, Case, Draw, case, fresh, on_grid, orthonormal, shapes
from . import released

# No round rate times one of these numbers of rows is near 2, where a descent barely converges.
DESCENT_SHAPES = ((71, 1), (71, 9), (139, 17), (277, 4), (277, 33))


def _cloud(seed: int, positives: int, negatives: int, d: int, distance: float) -> tuple[Any, Any]:
    """Two classes, correlated and of unlike shapes, away from the origin."""
    draw = Draw(seed)
    t = draw.labels(positives, negatives)
    X = draw.uniform(len(t), d)
    X[t > 0] *= 1.1 + 0.5 * (-1) ** np.arange(d)
    X += 0.7 * np.roll(X, 1, axis=1) * (d > 1)
    X -= np.array([X[t == label].mean(axis=0) for label in t])
    apart = draw.uniform(1, d)[0] / 2 + np.eye(d)[0] * (-1) ** seed
    return on_grid(
        (X + np.outer(t, apart) * distance / 2 + 0.9 + np.arange(d) % WIDE / 4) / 2, 256
    ), t


def cloud_probes(dimension: int | None) -> Iterator[Case]:
    one, two, three = (dimension,) * 3 if dimension else (1, 2, 3)
    n = 2 * three if three > WIDE else max(12, 4 * three)
    half, third, quarter = n // 2, n // 3, n // 4
    if one == 1:
        yield case("line", "apart", [1, 2, 4, 5], "--++")
        yield case("line-reversed", "apart", [-3, -2.5, -1, -0.5], "++--")
    X, t = _cloud(0, half, half, two, 6)
    yield case("apart", "apart", X, t)
    yield case("apart-flipped", "apart", X, -t)
    yield case("apart-backwards", "apart", X[::-1], t[::-1])
    if two == 2:
        yield case("small", "plain", [[1, 1], [2, 1.5], [1.5, 0], [2.5, 1.25]], "++--")
    for seed, d in enumerate((two, two, three, three), 1):
        yield case(f"balanced-{seed}", "plain", *_cloud(seed, half, half, d, 0.9 + seed / 4))
    sizes = enumerate([(third, two), (n - quarter, two), (n - third, three)], 5)
    first, *others = (
        case(f"unbalanced-{seed}", "plain", *_cloud(seed, k, n - k, d, 1.75))
        for seed, (k, d) in sizes
    )
    yield from (first, *others, first.moved("again", "again", first.X))
    yield first.moved("shifted", "shifted", first.X + 2 - np.arange(two) % 2 * 5)
    yield first.moved("scaled", "scaled", first.X / 4)
    X, t = _cloud(8, half, half, two, 3)
    yield case("mirrored", "mirrored", np.vstack([X[t > 0], 1.5 - X[t > 0]]), -np.sort(t))
    if three <= WIDE:
        X, t = _cloud(3, half, half, three, 1.65)
        yield case("repeated", "repeated", np.tile(X, (40, 1)), np.tile(t, 40))


def square_probes(d: int) -> Iterator[Case]:
    """With d + 1 samples least squares meets its targets exactly, so the scores reveal them."""
    corners = np.vstack([np.zeros(d), np.eye(d)])
    t = np.where(np.arange(d + 1) % 2, 1, -1)
    yield case("square", "square", corners + 0.25, t)
    yield case("square-flipped", "square", 1.5 * corners[::-1] - 0.5, -t)


def descent_probes(dimension: int | None) -> Iterator[Case]:
    """YᵀY has its eigenvalues between 0.4n and 1.2n, so that any usual rate converges."""
    for seed, (d, extra) in enumerate([(1, 0), (2, 0), (2, 1), (3, -1), (2, -1)]):
        d = dimension or d
        n = max(8, 2 * d + 2)
        X, t = _cloud(seed, n // 2 + extra, n // 2 - extra, d, 3)
        U, _, Vt = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
        spread = np.sqrt(n * np.linspace(0.5, 1.05, d + 1)[:d] ** (1 - seed % 2 / 2))
        X = on_grid(U * spread @ Vt + 0.25 * (-1) ** seed / np.sqrt(d))
        yield (made := case(f"centred-{seed}", "plain", X, t))
        if seed == 2:
            yield case("centred-2-backwards", "backwards", X[::-1], t[::-1], original=made)
            yield case("centred-2-flipped", "flipped", X, -t, original=made)


def _labels(draw: Draw, n: int, share: float) -> np.ndarray:
    return draw.labels(int(n * share), n - int(n * share))


def _clouds(dimension: int | None) -> Iterator[Case]:
    for k, (n, d, draw) in enumerate(shapes(dimension)):
        t = _labels(draw, n, (0.4, 0.7, 0.5, 0.3, 0.9, 0.55)[k])
        yield fresh("cloud", "plain", draw.clouds(t, d, 1.5), t)
    for n, d, draw in shapes(dimension, ((65, 9), (257, 33))):
        t = _labels(draw, n, 0.5 if d == 9 else 0.35)
        yield fresh("far", "apart", draw.clouds(t, d, 4 * np.sqrt(d)) + 4, t)
    for n, d, draw in shapes(dimension, ((65, 9),)) if (dimension or 0) <= WIDE else ():
        t = _labels(draw, n, 0.6)
        X = draw.clouds(t, d, 1.5)
        yield fresh("offset", "strained", X + 64, t)
        yield fresh("small", "strained", X / 64, t)
        yield fresh("large", "strained", X * 1024, t)
        yield fresh("scales", "strained", X * 2.0 ** (np.arange(d) % 9 - 4), t)
        yield fresh("collinear", "strained", X / 64 + X[:, :1] * (np.arange(d) % 3 == 0), t)


def inputs_of_classes(dimension: int | None, classes: int) -> Iterator[Case]:
    small = [(6 * classes + k, d) for k, d in enumerate((1, 2, 2, 3, classes + 1, classes + 2))]
    large = [(max(n, 8 * classes), d) for n, d in ((65, 9), (129, 17), (257, 33), (66, 8))]
    for k, (n, d, draw) in enumerate(shapes(dimension, small + large)):
        extra = (draw.uniform(n - 3 * classes, 1).ravel() + 1) / 2
        uneven = (extra ** (2 if k % 2 else 0.5) * classes).astype(int)
        t = draw.shuffled([*uneven, *np.arange(3 * classes) % classes])
        made = fresh("classes", "plain", draw.clouds(t, d, 1.5 + k % 3), t, classes)
        strained = replace(made, role="strained", X=(made.X + 16) * 2.0 ** (np.arange(d) % 5 - 2))
        yield strained if d == 8 and not dimension else replace(made, fresh=k >= len(small))


def of_least_squares(dimension: int | None) -> Iterator[Case]:
    yield from (*cloud_probes(dimension), *square_probes(dimension or 2), *_clouds(dimension))


def of_fisher(dimension: int | None) -> Iterator[Case]:
    yield from cloud_probes(dimension)
    for made in _clouds(dimension):
        yield made
        if made.role == "plain" and made.X.shape in ((65, 9), (257, 33)):
            yield made.moved("shifted", "shifted", made.X + 4)
    for n, d, draw in shapes(dimension, ((66, 9), (258, 33))):
        X = draw.clouds(np.ones(n // 2), d, 1)
        yield fresh("mirrored", "mirrored", np.vstack([X, -0.5 - X]), np.repeat([1, -1], n // 2))
    # A narrow class inside a wide one, where a rule that fits a Gaussian to each has a choice.
    for seed, d in enumerate(dict.fromkeys([dimension or 1, dimension or 2])):
        t, draw = Draw(seed).labels(*[(max(20, 3 * d), 45), (45, max(20, 3 * d))][seed]), Draw(d)
        X = draw.uniform(len(t), d) * np.where(t * (-1) ** seed > 0, 0.5, 2)[:, None]
        X -= np.array([X[t == label].mean(axis=0) - label / 16 for label in t])
        yield (nested := fresh("nested", "plain", on_grid(X, 256), t))
        yield nested.moved("up", "shifted", nested.X + 8)
        yield nested.moved("down", "shifted", nested.X - 8)


def _white(draw: Draw, t: np.ndarray, d: int, share: float) -> np.ndarray:
    """Centred, uncorrelated columns of variance 1, which explain this share of the labels."""
    basis = orthonormal(np.vstack([np.ones(len(t)), t, draw.uniform(d, len(t))]))
    first = np.sqrt(share) * basis[1] + np.sqrt(1 - share) * basis[2]
    return np.sqrt(len(t)) * np.vstack([first, basis[3:]]).T @ draw.orthonormal(d, d)


def _ends(n: int, d: int) -> Iterator[Case]:
    """Only the first row moves the first weight, and only the last row the last."""
    X, t = np.zeros((n, d)), np.array([-1, *[1] * (n - 2), -1])
    X[0, 0] = X[-1, -1] = 1
    yield (made := case(f"ends-{n}", "ends", X, t, fresh=True, recent=True))
    yield replace(made, id=f"ends-{n}-flipped", t=-t, original=made)


def of_descent(dimension: int | None) -> Iterator[Case]:
    yield from (probes := list(descent_probes(dimension)))
    yield replace(probes[2].moved("again", "again", probes[2].X), recent=True)
    d = dimension or 2
    for n in (8, 9):
        yield from _ends(n, d)
    n, draw = max(8, 2 * d + 2), Draw(d)
    t = draw.labels(n // 2, n // 2)
    # Labels that a plane fits exactly leave no noise to a descent that takes one sample at a time.
    X = _white(draw, t, d, 1)
    yield fresh("exact", "exact", on_grid(X, 2**12), t)
    yield fresh("exact-narrow", "exact", on_grid(X * 0.625, 2**12), t)
    yield fresh(
        "exact-off-centre", "exact", on_grid(X + 0.75 * X[t.argmax()] / np.sqrt(d), 2**12), t
    )
    yield fresh("steep", "steep", on_grid(32 * X), t)
    t = draw.labels(n // 2 + 1, n // 2 - 1)
    yield fresh("off-centre", "plain", on_grid(_white(draw, t, d, 0.6) + 0.75 / np.sqrt(d)), t)
    whites = []
    for k, (n, d, draw) in enumerate(shapes(dimension, DESCENT_SHAPES)):
        t = draw.labels(*[(n // 3, n - n // 3), (n - n // 4, n // 4)][k % 2])
        X = on_grid(_white(draw, t, d, 0.5) / np.sqrt(d), 2**12)
        whites.append(fresh("white", "plain", X, t))
    # Batches of many rows are the whole of a small input, so only a tall one shows their noise.
    tall = max(whites, key=lambda made: len(made.t))
    backwards = tall.moved("backwards", "backwards", tall.X[::-1])
    yield from (*whites, replace(backwards, t=tall.t[::-1], recent=True))
    if not dimension:
        yield from (stored := released("descent, large"))
        widest = max(stored, key=lambda made: made.size)  # again, where the bias has more to do
        X = on_grid(widest.X + 1 / 32, 2**12)
        yield replace(fresh("white-off-centre", "plain", X, widest.t), recent=True)


def of_descent_classes(dimension: int | None, classes: int) -> Iterator[Case]:
    small = [(2 * classes + 2 + k, d) for k, d in enumerate((1, 2, 2, 3))]
    for k, (n, d, draw) in enumerate(
        shapes(dimension, (*small, *DESCENT_SHAPES[1:3], DESCENT_SHAPES[-1]))
    ):
        t = draw.shuffled(np.arange(n) % (classes + 1) % classes)
        X = draw.uniform(n, d) + 2 * draw.uniform(classes, d)[t]
        X = np.sqrt(n / d) * orthonormal((X - X.mean(axis=0)).T).T
        made = fresh("white", "plain", on_grid(X + 0.25 / d * (k < 4), 2**12), t, classes)
        yield replace(made, fresh=k >= len(small))
