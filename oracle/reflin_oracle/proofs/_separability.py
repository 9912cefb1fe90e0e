"""Floating point proposes a proof; exact arithmetic repairs it, or finds one itself."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .._exact import Vector, scale, vector
from ._certificate import Certificate, objection
from ._nearest_point import Budget, LimitReached, Point, exact_points, guesses
from ._samples import Samples
from ._verifier import dot, separates

CLOSE_ENOUGH = Fraction(999, 1000)  # of the best squared margin


def separability(X: Any, t: Any, *, time_limit: float = 120) -> Certificate:
    """Decide whether some plane has each class of t = ±1 strictly on its own side, with a proof.

    The result's `separable` is True, False, or None when a limit on size or on time (in seconds)
    was reached first. Every float counts at its exact value.

    >>> separability([[0, 0], [1, 1], [0, 1], [1, 0]], [1, 1, -1, -1]).witness
    ((0, 1), (1, 1), (2, 1), (3, 1))
    """
    data = Samples(X, t)
    try:
        proof = _search(data, Budget(data, time_limit))
    except LimitReached as limit:
        proof = {"separable": None, "reason": str(limit)}
    certificate = Certificate(samples=data.n, features=data.d, data_sha256=data.sha256, **proof)
    if certificate.separable is not None and (fault := objection(certificate, data)):
        raise AssertionError(f"reflin_oracle found a false certificate, which is a bug: {fault}")
    return certificate


def _search(data: Samples, budget: Budget) -> dict[str, Any]:
    support: list[int] = []
    frame = _Frame(data)
    for guess in guesses(frame.Y, budget):
        support = guess.support
        a = frame.separator(guess.a)
        if a and separates(a, data.rows()):
            return {"separable": True, "separator": _simplest(a, data)}
    for point in exact_points(data, support, budget):
        if point.lowest_score > 0:
            return {"separable": True, "separator": _simplest(point.a, data)}
    return {"separable": False, "witness": tuple(sorted(point.weights.items()))}


def widest_separator(
    data: Samples, separator: Sequence[int], time_limit: float
) -> tuple[Vector, Fraction]:
    """A v whose least v·y is 1, and a ceiling on every squared margin, which v's comes close to.

    No unit vector scores more on every sample than it does on a blend of them, so the length of
    any point of the hull is such a ceiling.
    """
    first, best = next(data.rows()), list(separator)
    lowest, ceiling = min(dot(best, y) for y in data.rows()), Fraction(dot(first, first))
    with contextlib.suppress(LimitReached):  # the best so far is as rigorous, only less tight
        for point in _ever_nearer(data, Budget(data, time_limit)):
            score = max(point.lowest_score, 0)
            if score**2 * dot(best, best) > lowest**2 * dot(point.a, point.a):
                best, lowest = point.a, score
            ceiling = min(ceiling, point.squared_norm)
            if lowest**2 >= CLOSE_ENOUGH * ceiling * dot(best, best):
                break
    return scale(Fraction(data.denominator, lowest), vector(best)), ceiling / data.denominator**2


def _ever_nearer(data: Samples, budget: Budget) -> Iterator[Point]:
    """The last guess, taken at its exact value, and then the exact search from there."""
    Y = np.c_[data.floats(), np.ones(data.n)]
    Y *= data.t[:, None] / abs(Y).max()
    guess = [None, *guesses(Y, budget)][-1]
    if guess and np.isfinite(guess.a).all():
        a, weights = lowest_terms(vector(guess.a)), lowest_terms(vector(guess.weights))
        p = [dot(weights, column) for column in zip(*data.rows(guess.support), strict=True)]
        lowest = min(dot(a, y) for y in data.rows())
        yield Point({}, Fraction(dot(p, p), sum(weights) ** 2), a, lowest)
    yield from exact_points(data, guess.support if guess else [], budget)


def _simplest(a: list[int], data: Samples) -> tuple[int, ...]:
    """With few features someone may check the proof by hand, so try rounder numbers."""
    largest = max(map(abs, a))
    for top in (*range(1, 21), *(10**k for k in range(2, 7))) if data.d <= 20 else ():
        rounded = [round(Fraction(value * top, largest)) for value in a]
        if top < largest and separates(rounded, data.rows()):
            return tuple(lowest_terms(rounded))
    return tuple(lowest_terms(a))


class _Frame:
    """Centred, scaled coordinates: separability is the same there, and rounding is milder."""

    def __init__(self, data: Samples) -> None:
        self.Y = np.ones((data.n, data.d + 1))
        Z = self.Y[:, :-1]
        Z[:] = data.floats()
        size = _normalise(Z)  # first, so that centring cannot overflow
        centre = Z.mean(axis=0).clip(Z.min(axis=0), Z.max(axis=0))  # a constant column becomes 0
        Z -= centre
        spread = _normalise(Z)
        self.Y *= data.t[:, None]
        self.centres = [Fraction(c) * Fraction(2) ** k for c, k in zip(centre, size, strict=True)]
        self.scales = [Fraction(2) ** -(j + k) for j, k in zip(size, spread, strict=True)]

    def separator(self, a: np.ndarray) -> list[int] | None:
        """Short integers in the data's own coordinates, if `a` seems to separate."""
        if not (self.Y @ a).min() > 0:
            return None
        for bits in 4, 8, 12, 16, 24, 32, 52:
            rounded = np.rint(a / abs(a).max() * 2.0**bits)
            scores = self.Y @ rounded
            if scores.min() > 0.01:
                break
        else:
            return None
        w = [int(value) * unit for value, unit in zip(rounded[:-1], self.scales, strict=True)]
        bias = int(rounded[-1]) - sum(w_j * c for w_j, c in zip(w, self.centres, strict=True))
        return lowest_terms([*w, Fraction(round(256 * bias), 256)])  # moves a score by 0.002


def lowest_terms(values: Any) -> list[int]:
    """The shortest integers that are a positive multiple of these rationals."""
    denominator = math.lcm(*(value.denominator for value in values))
    integers = [int(value * denominator) for value in values]
    common = math.gcd(*integers) or 1
    return [value // common for value in integers]


def _normalise(Z: np.ndarray) -> list[int]:
    """Divide each column by the power of two that brings it within ±1; return the exponents."""
    exponents = np.frexp(np.maximum(Z.max(axis=0), -Z.min(axis=0)))[1]
    np.ldexp(Z, -exponents, out=Z)
    return exponents.tolist()
