"""The small inputs on which conventions are identified, which are all that release 1.0 exported.

They come in few shapes, because a compiled target pays for each one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from .._case import LARGE, WIDE, Case, Draw, Role, case, on_grid

STRETCH = 1024  # of the long copies of a square input
TICK = 2.0**8  # what each correction adds to the second weight of a "counter" case


def _fitted_to(dimension: int | None, cases: Iterable[Case]) -> list[Case]:
    if dimension is None:
        return list(cases)
    return [_padded(c, dimension) for c in cases if c.X.shape[1] <= dimension]


def _padded(narrow: Case, dimension: int) -> Case:
    return replace(narrow, X=np.pad(narrow.X, [(0, 0), (0, dimension - narrow.X.shape[1])]))


def perceptron_probes(dimension: int | None) -> list[Case]:
    found = list(_perceptron_cases())
    if dimension == 1:
        found += [replace(c, X=c.X[:, :1]) for c in found if c.role == "probe" and c.X.size == 6]
    return _fitted_to(dimension, found)


def ho_kashyap_probes(dimension: int | None) -> list[Case]:
    return _fitted_to(dimension, _ho_kashyap_cases(dimension))


def _perceptron_cases() -> Iterator[Case]:
    yield case("pair", "plain", [2.25, -1.625], "+-")
    yield case("pair-reversed", "plain", [1.375, -2.125], "-+")
    yield case("obtuse", "plain", [[2.5, 0.375], [1.125, -2.75]], "+-")
    yield case("obtuse-reversed", "plain", [[-1.75, 1.125], [-0.375, 2.875]], "-+")
    yield case("fractions", "plain", [[0.75, 0.375], [-0.625, -0.875]], "+-")
    yield case("zero-one", "plain", [0, 1], "-+")
    yield case("one-zero", "plain", [1, 0], "-+")
    yield case("zero-first", "plain", [0, -1], "+-", recent=True)
    yield case("two-four", "plain", [2, 4], "-+")
    for low, high in ((2, 3), (3, 5), (3, 4), (4, 7), (-3, -2), (-5, -3)):
        yield case(f"from-{low}-to-{high}".replace("--", "-minus-"), "plain", [low, high], "-+")
    yield case("off-centre", "plain", [0.375, 2.625], "-+")
    yield case("off-centre-reversed", "plain", [-0.625, -2.875], "+-")
    yield case("close", "plain", [1.328125, 2.296875], "+-")
    yield case("acute", "plain", [[2.375, 0.625], [1.875, 1.75]], "-+")
    yield case("three", "plain", [[3, 3], [4, 3], [1, 1]], "++-")
    yield case("three-ties", "plain", [[1, 0], [0, 1], [-1, 1]], "-+-")
    # Each row in turn is one that the corrections for the other two leave wrong.
    essential = np.array([[2.5, 0.375], [-2.25, -0.625], [-1.625, 2.75]])
    for k in range(3):
        yield case(f"row-{k}", "plain", np.roll(essential, k, 0), np.roll([1, -1, 1], k))
        yield case(f"row-{k}-flipped", "plain", np.roll(essential, k, 0), np.roll([-1, 1, -1], k))
    independent = [[2.375, 0.625, 1.125], [1.875, 1.75, 0.375], [0.625, 2.125, 1.625]]
    yield case("independent", "plain", independent, "+-+")
    for seed, (gap, offset) in enumerate([(1, 0), (0.3, 0), (1, 1), (0.4, -1.5), (0.2, -1)]):
        yield case(f"cloud-{seed}", "plain", *Draw(seed).separable(8, 2, gap, offset))
    for seed in range(10, 18):
        yield case(f"narrow-{seed}", "plain", *Draw(seed).separable(8, 2, 0.15, seed % 3 / 2))
    X, t = Draw(0).separable(8, 2, 1, 0)
    yield case("cloud-0-backwards", "plain", X[::-1], t[::-1])
    X, t = Draw(3).separable(8, 2, 0.4, -1.5)
    yield case("cloud-3-again", "plain", X, t)
    yield case("cloud-3-backwards", "plain", X[::-1], t[::-1])
    X, t = Draw(1).separable(8, 2, 0.3, 0)
    yield case("tens", "plain", np.round(32 * X), t)
    X, t = Draw(7).separable(37, 5, 0.3, 0.5)
    yield case("long", "plain", X, t)
    yield case("long-backwards", "plain", X[::-1], t[::-1])
    crowd = np.array([[2.0, -0.25, 0.5, 0, 0]]) * t[:, None] + on_grid(X / 32)
    crowd[-1] = t[-1] * np.array([-1, 0, 0, 0, 3])
    yield case("last-row-last-feature", "plain", crowd, t)
    yield case("slow", "slow", [5.171875, 5.640625], "-+")
    yield from _long_samples()
    yield case("contradiction", "inseparable", [[1, 2], [1, 2]], "+-")
    yield case("between", "inseparable", [[0, 1], [1, 2], [3, 4]], "+-+")


def _long_samples() -> Iterator[Case]:
    """Long samples, whose weights show single corrections."""
    # The normalised samples nearly agree, so a correction for any one of them settles all three.
    agreeing = np.array([[1, 0.375, 0], [1.125, -0.4375, 0], [0.875, 0.125, 0]])
    for d, length in ((2, LARGE), (3, LARGE), (2, LARGE / 4)):
        for sign, t in ((1, np.array([1, 1, -1])), (-1, np.array([1, -1, -1]))):
            X = sign * length * t[:, None] * agreeing[:, :d]
            name = f"agreeing-{d}d-{'long' if length == LARGE else 'short'}-{(t > 0).sum()}"
            yield case(name, "probe", X, t)
    # These need one correction each, in either order.
    yield case("opposed", "opposed", LARGE * np.array([[1, 0], [0.125, -1]]), "+-")
    yield case("opposed-flipped", "opposed", LARGE * np.array([[1, 0], [0.125, -1]]), "-+")
    # These take thousands of corrections, and the second weight counts them.
    for k, ratio in enumerate((0.6181, 0.7321, 0.8661)):
        X = np.array([[LARGE, TICK], [round(ratio * LARGE), -TICK]])
        yield case(f"counter-{k}", "counter", X, "+-")
    yield case("counter-8-rows", "counter", np.tile(X, (4, 1)), "+-" * 4)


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


def _ho_kashyap_cases(dimension: int | None) -> Iterator[Case]:
    def add(name: str, role: Role, X: Any, t: Any, recent: bool = False) -> Iterator[Case]:
        """At a fixed dimension each further feature gets a sample that is fitted exactly."""
        made = case(name, role, X, t)
        missing = (dimension or 0) - made.X.shape[1]
        if missing > 0:
            rows = np.eye(missing + made.X.shape[1])[-missing:]
            X = np.vstack([_padded(made, rows.shape[1]).X, rows])
            made = case(name, role, X, [*made.t, *[1] * missing])
        yield replace(made, recent=recent)

    yield from add("one-two", "square", [1, 2], "-+")
    yield from add("pair", "square", [0.75, -1.5], "-+")
    yield from add("line", "plain", [1, 2, 4, 5], "--++")
    yield from add("line-scaled", "scaled", [8, 16, 32, 40], "--++")
    for seed in range(3):
        yield from add(f"cloud-{seed}", "plain", *Draw(seed).separable(8, 2 + seed // 2, 1, 1))
    yield from add("cloud-2-again", "again", *Draw(2).separable(8, 3, 1, 1))
    # Least squares alone gets a sample of each of these wrong.
    yield from add("outlier-near", "quick", [0, 1, 2, 5.5], "--++")
    yield from add("outlier", "quick", [0, 1, 2, 9], "--++")
    yield from add("outlier-flipped", "quick", [-9, 1, 0, 2], "---+")
    yield from add("outlier-far", "quick", [0, 1, 1.5, 6], "++--")
    plane = [[0, 0], [0, 2], [1, 1], [-1, 3], [2, 0], [2.5, 2], [3, 3], [14, 1]]
    yield from add("outlier-plane", "quick", plane, "----++++")
    yield from add("zero-one-thirty", "slow", [0, 1, 30], "-++")
    yield from add("outlier-20", "slow", [0, 1, 2, 20], "--++")
    yield from add("outlier-60", "slow", [0, 1, 2, 60], "--++")
    # No start of its own is near a solution under both labellings, or small beside the long rows.
    corners = np.array([[-2, -1], [1, 2], [0, 0.25]])[: 2 + (dimension != 1), : dimension or 2]
    for t, length in product(("+--", "-++"), (1, STRETCH)):
        role: Role = "square" if length == 1 else "steep"
        yield from add(f"corners{t}{length}", role, length * corners, t[: len(corners)], True)
    yield from add("gauge", "gauge", [0, 0, 0, 1, 4], "---++", True)
    for far in (140, 500):
        yield from add(f"thin-{far}", "thin", [0, 0, 0, 1, far], "---++", True)
    yield from add("xor", "inseparable", [[0, 0], [1, 1], [0, 1], [1, 0]], "--++")
    yield from add("between", "inseparable", [0, 1, 2], "-+-")
    # At the first step e <= 0 with zeros, so a test for every e_i < 0 does not fire. These are
    # inputs on which the usual solvers seldom round all the zeros to below 0.
    for k, (X, t) in enumerate(
        [
            ([[0, 0], [2, 0], [0, 1], [1, 0]], "+++-"),
            ([[0, 0], [4, 0], [0, -2], [2, 0]], "+++-"),
            ([[0, 0], [4, 0], [0, 2], [2, 0]], "+++-"),
            ([[-1, 0], [1, 0], [-2, -1], [0, 0]], "+++-"),
            ([[0, 0], [0, 0], [1, 0], [0, 4]], "+-+-"),
            ([[0, 0], [0, 0], [4, 0], [-1, -1]], "+-+-"),
            ([[0, 0], [0, 0], [4, 0], [0, -2]], "+-+-"),
            ([[2, 0], [6, 0], [4, 0], [4, 0], [4, -1], [4, -1], [4, 1], [4, 1]], "++--++--"),
        ]
    ):
        yield from add(f"zero-error-{k}", "zeros", X, t)
