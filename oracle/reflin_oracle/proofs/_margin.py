"""A separator whose margin is provably close to the best."""

import contextlib
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ._nearest_point import Budget, Guess, LimitReached, exact_points, guesses
from ._samples import Samples
from ._separability import lowest_terms
from ._verifier import dot

CLOSE_ENOUGH = Fraction(999, 1000)  # of the best squared margin


class Margin:
    """The best squared margin lies from `least`, which `separator` has, up to `most`.

    No unit vector scores more on every sample than it does on a blend of them, so the length of
    any point of the hull is an upper bound.
    """

    def __init__(self, data: Samples, separator: Sequence[int], time_limit: float) -> None:
        self.data, self.unit = data, data.denominator**2
        self.separator, self.least = list(separator), Fraction(0)
        first = next(data.rows())
        self.most = Fraction(dot(first, first), self.unit)
        self._offer(self.separator, min(dot(separator, y) for y in data.rows()))
        with contextlib.suppress(LimitReached):  # the best so far is as rigorous, only less tight
            self._improve(Budget(data, time_limit))

    def _improve(self, budget: Budget) -> None:
        guess = self._guess(budget)
        if guess and np.isfinite(guess.a).all():
            a = lowest_terms([Fraction(value) for value in guess.a])
            self._offer(a, min(dot(a, y) for y in self.data.rows()))
            weights = lowest_terms([Fraction(value) for value in guess.weights])
            p = [
                dot(weights, column) for column in zip(*self.data.rows(guess.support), strict=True)
            ]
            self.most = min(self.most, Fraction(dot(p, p), sum(weights) ** 2 * self.unit))
        if self.least >= CLOSE_ENOUGH * self.most:
            return
        for point in exact_points(self.data, guess.support if guess else [], budget):
            self._offer(point.a, point.lowest_score)
            self.most = min(self.most, point.squared_norm / self.unit)
            if self.least >= CLOSE_ENOUGH * self.most:
                return

    def _guess(self, budget: Budget) -> Guess | None:
        Y = np.c_[self.data.floats(), np.ones(self.data.n)]
        Y *= self.data.t[:, None] / abs(Y).max()
        return [None, *guesses(Y, budget)][-1]

    def _offer(self, a: list[int], lowest_score: int) -> None:
        if lowest_score > 0:
            squared = Fraction(lowest_score**2, dot(a, a) * self.unit)
            if squared > self.least:
                self.separator, self.least, self.lowest_score = a, squared, lowest_score
