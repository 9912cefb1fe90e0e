"""The point p of the samples' convex hull that is nearest the origin.

It settles everything. If p = 0, its weights are a witness. Otherwise p is the separator with the
best margin, ‖p‖. It blends at most d + 2 samples, its support, so both searches here work on a
small subset of the rows and bring in those that the current answer gets wrong.
"""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import flint
import numpy as np

from ._samples import Samples
from ._verifier import dot

MAX_VALUES = 50_000_000
MAX_SUPPORT = 2000
# One exact solve cannot be interrupted. It takes about k³·w² operations for k rows of w words.
MAX_SOLVE_OPERATIONS = 10**10


class LimitReached(Exception):
    pass


class Budget:
    def __init__(self, data: Samples, seconds: float) -> None:
        if not seconds > 0:
            raise ValueError(f"the time limit must be above 0 seconds, not {seconds}")
        if data.n * data.d > MAX_VALUES:
            raise LimitReached(f"the limit is {MAX_VALUES:,} values")
        if min(data.n, data.d) > MAX_SUPPORT:
            raise LimitReached(f"samples or features must number at most {MAX_SUPPORT:,}")
        self.seconds, self.deadline = seconds, time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self.deadline:
            raise LimitReached(f"the time limit of {self.seconds:g} s passed")


class Guess(NamedTuple):
    support: list[int]
    weights: np.ndarray
    a: np.ndarray


def guesses(Y: np.ndarray, budget: Budget) -> Iterator[Guess]:
    """Ever nearer points, in floating point, until rounding hides any further progress."""
    from scipy.linalg import lstsq
    from scipy.optimize import nnls

    n, width = Y.shape
    batch = max(200, width)
    subset = np.unique(np.linspace(0, n - 1, min(n, batch)).astype(int))
    target = np.r_[np.zeros(width), 1.0]
    distance = np.inf
    while True:
        budget.check()
        # The minimiser of ‖Yᵀλ‖² + (Σλ − 1)² over λ ≥ 0 is a multiple of p's weights.
        system = np.c_[Y[subset], np.ones(len(subset))].T
        used = system.any(axis=1)
        try:
            weights, residual = nnls(system[used], target[used], maxiter=30 * len(subset))
        except RuntimeError:
            return
        # Rows whose weight is only rounding noise would lead the exact repair far astray.
        real = weights > 1e-12 * weights.max()
        support, weights = subset[real], weights[real]
        # p itself is a small difference of large terms; its direction is better found from Ya = 1.
        a = lstsq(Y[support], np.ones(len(support)), lapack_driver="gelsy")[0]
        yield Guess(support.tolist(), weights, a)
        scores = Y @ a
        if residual < 1e-14 or residual >= distance or scores.min() > 1 - 1e-6:
            return
        distance = residual
        subset = np.union1d(support, np.argsort(scores)[:batch])


class Point(NamedTuple):
    """A point of the hull, Σ weight·row/Σ weight, and the direction a that it suggests."""

    weights: dict[int, int]
    squared_norm: Fraction
    a: list[int]
    lowest_score: int


def exact_points(data: Samples, guess: Sequence[int], budget: Budget) -> Iterator[Point]:
    """Wolfe's method in exact arithmetic, from a guess at the support. The last point is p.

    Each round moves strictly nearer the origin, to the nearest point of a new support, so it ends.
    """
    hull = _Hull(data, guess or [0], budget)
    weights = hull.settle()
    while True:
        p = hull.blend(weights)
        size, total = dot(p, p), sum(weights.values())
        if size == 0:
            yield Point(weights, Fraction(0), p, 0)
            return
        scores = hull.scores(p)
        entering = min(scores, key=scores.__getitem__)
        # While the subset still offers much progress, a scan of all the rows would be wasted.
        if 1000 * scores[entering] * total >= 999 * size or hull.first_success(scores[entering]):
            a = _shorten(p, scores[entering], hull.rows.values())
            everywhere = hull.scan(a)
            yield Point(weights, Fraction(size, total**2), a, min(everywhere))
            hull.take(sorted(range(data.n), key=everywhere.__getitem__)[: data.d + 20])
            scores = hull.scores(p)
            entering = min(scores, key=scores.__getitem__)
            if scores[entering] * total >= size:
                everywhere = hull.scan(p)
                entering = min(range(data.n), key=everywhere.__getitem__)
                if everywhere[entering] * total >= size:
                    yield Point(weights, Fraction(size, total**2), p, everywhere[entering])
                    return
                hull.take([entering])
        weights = hull.descend(weights, entering)


class _Hull:
    """The subset of rows that the exact search has met."""

    def __init__(self, data: Samples, rows: Sequence[int], budget: Budget) -> None:
        self.data, self.budget = data, budget
        self.rows: dict[int, list[int]] = {}
        self.separated = False
        self.take(rows)

    def take(self, indices: Sequence[int]) -> None:
        self.rows.update(zip(indices, self.data.rows(indices), strict=True))
        self.matrix = flint.fmpz_mat(list(self.rows.values()))
        self.separated = False

    def first_success(self, lowest_score: int) -> bool:
        first = lowest_score > 0 and not self.separated
        self.separated |= first
        return first

    def blend(self, weights: dict[int, int]) -> list[int]:
        row = flint.fmpz_mat([[weights.get(i, 0) for i in self.rows]])
        return [int(value) for value in (row * self.matrix).entries()]

    def scores(self, a: list[int]) -> dict[int, int]:
        column = self.matrix * flint.fmpz_mat(len(a), 1, a)
        return dict(zip(self.rows, map(int, column.entries()), strict=True))

    def scan(self, a: list[int]) -> list[int]:
        scores = []
        for y in self.data.rows():
            self.budget.check()
            scores.append(dot(a, y))
        return scores

    def settle(self) -> dict[int, int]:
        """Repair a guess: drop rows until the nearest point of the rest lies in their hull."""
        support = _independent(self.rows)
        while min((weights := self.affine_minimiser(support)).values()) < 0:
            support = [i for i in support if weights[i] > 0]
        return {i: weight for i, weight in weights.items() if weight}

    def descend(self, weights: dict[int, int], entering: int) -> dict[int, int]:
        """Add a row, and walk towards the new affine minimiser, dropping rows that reach 0."""
        total = sum(weights.values())
        here = {i: flint.fmpq(weights.get(i, 0), total) for i in [*weights, entering]}
        while min((weights := self.affine_minimiser(list(here))).values()) < 0:
            total = sum(weights.values())
            there = {i: flint.fmpq(weight, total) for i, weight in weights.items()}
            reach = min(here[i] / (here[i] - there[i]) for i in here if there[i] < 0)
            moved = {i: here[i] + reach * (there[i] - here[i]) for i in here}
            here = {i: weight for i, weight in moved.items() if weight > 0}
        return {i: weight for i, weight in weights.items() if weight}

    def affine_minimiser(self, support: list[int]) -> dict[int, int]:
        """Weights of any sign, with a positive sum, whose blend is nearest the origin."""
        self.budget.check()
        rows = [[*self.rows[i], 1] for i in support]
        words = 1 + max(max(map(abs, row)) for row in rows).bit_length() // 32
        if len(rows) ** 3 * words**2 > MAX_SOLVE_OPERATIONS:
            raise LimitReached(f"an exact solve on {len(rows):,} such samples is too large")
        A = flint.fmpz_mat(rows)
        solution: Any = (A * A.transpose()).solve(flint.fmpz_mat([[1]] * len(rows)))
        weights = [int(value) for value in solution.numer_denom()[0].entries()]
        common = math.gcd(*weights)
        return {i: weight // common for i, weight in zip(support, weights, strict=True)}


def _independent(rows: dict[int, list[int]]) -> list[int]:
    """Rows that are affinely independent modulo a prime, and so in the rationals too."""
    columns: Any = flint.fmpz_mat([[*row, 1] for row in rows.values()]).transpose()
    reduced, rank = flint.nmod_mat(columns, 2**61 - 1).rref()
    indices, kept = list(rows), list[int]()
    for j, index in enumerate(indices):
        if len(kept) < rank and reduced[len(kept), j] != 0:
            kept.append(index)
    return kept


def _shorten(a: list[int], lowest_score: int, rows: Iterable[list[int]]) -> list[int]:
    """Drop the low bits of a that move no score by more than a millionth of the lowest."""
    largest_row_sum = max(sum(map(abs, row)) for row in rows)
    spare = lowest_score.bit_length() - largest_row_sum.bit_length() - 21
    return [value >> spare for value in a] if spare > 0 else a
