"""The perceptron's twin under any convention, in whole numbers.

A step's size is held to 96 binary places and a sample to 40, so a dyadic rate gives the exact path,
and any other one a path that is closer to it than the target's arithmetic can be.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import ldexp
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from .._case import Case
from ._exactly import SAMPLE, STEP, whole

WEIGHT, SCORE = STEP + SAMPLE, STEP + 2 * SAMPLE  # binary places
MOST_PASSES, MOST_VISITS = 250, 40_000
NEAR_TIE = 1e-5  # of a score's terms: float32 could decide such a score either way

ORDERS = {
    "cyclic": "the rows in order",
    "restart": "back to the first row after each correction",
    "backwards": "the rows from last to first",
    "worst": "the worst mistake first",
    "batch": "all mistakes at once",
    "batch/n": "all mistakes at once, divided by the number of samples",
    "batch/M": "all mistakes at once, divided by their number",
}
TIES = {
    "mistake": "a score of 0 is a mistake",
    "positive": "a score of 0 counts as the positive class",
    "negative": "a score of 0 counts as the negative class",
    "first": "a score of 0 counts as the first label seen",
    "second": "a score of 0 counts as the second label seen",
    "half": "a score of 0 gets half a correction",
    "right": "a score of 0 is no mistake",
}
DECAYS = {"": "fixed", "correction": "over k at the k-th correction", "pass": "over k in pass k"}
UNITS = ("passes", "corrections", "visits")

# What a mutant changes: for each row, the vector that is scored and the vector that is added.
Form = Callable[[Case], tuple[np.ndarray, np.ndarray]]


class Path(NamedTuple):
    a: np.ndarray  # the start, then the weights after each correction
    effort: np.ndarray  # the passes, corrections and visits that led to each
    ended: bool
    sure: int  # how many of them precede the first decision that rounding could have changed
    nearest: float  # the least amount by which a sample was right


@dataclass(frozen=True)
class Rule:
    order: str = "cyclic"  # one of ORDERS, or "shuffle"
    tie: str = "mistake"
    decay: str = ""
    rate: float = 1.0
    bias_step: float | str = 1.0  # as a multiple of the rate, or "R²"
    margin: float = 0.0
    step: str = "fixed"  # or "relax" to the margin, go "past" it by the rate, or "absolute"
    until: str = "clean"  # or "separated": stop once Ya > 0; or "mistakes": correct no others

    def path(
        self,
        case: Case,
        start: Any,
        passes: int = MOST_PASSES,
        seed: int = 0,
        form: Form | None = None,
    ) -> Path:
        Y, moves, lengths = _rows(case, self.bias_step, form)
        t, n, batch = case.t.tolist(), len(Y), self.order.startswith("batch")
        spared = {"positive": 1, "negative": -1, "first": t[0], "second": -t[0]}.get(self.tie)
        margin = int(ldexp(self.margin, SCORE))
        bar = 0 if self.until == "mistakes" else margin
        a = whole(start, WEIGHT) or [0] * len(Y[0])
        points, efforts, visits, largest = [a], [(0, 0, 0)], 0, max(map(abs, a))
        rows = list(range(n))[:: -1 if self.order == "backwards" else 1]
        shuffle = random.Random(seed).shuffle if self.order == "shuffle" else None
        sure, nearest, ended = None, 1 << 2 * SCORE, False
        for step in range(1, passes + 1):
            if ended := self.until == "separated" and all(sum(map(mul, a, y)) > 0 for y in Y):
                break
            if shuffle:
                shuffle(rows)
            if self.order == "worst":
                rows.sort(key=lambda i: (sum(map(mul, a, Y[i])), i))
            wrong, before = [], len(points)
            for i in rows:
                visits += 1
                score = sum(map(mul, a, Y[i]))
                excess = score - bar
                decisive = score if self.step == "relax" else excess
                if sure is None and abs(decisive) < (reach := largest * lengths[i]) >> 13:
                    # Weights that have cancelled keep the rounding of their former size.
                    doubt = NEAR_TIE * (
                        sum(map(abs, map(mul, a, Y[i]))) + reach * (64 + len(points)) / 2048
                    )
                    if abs(decisive) <= doubt and (decisive or not self._is_exact(case)):
                        sure = len(points)
                if excess > 0 and (score or bar >= 0):
                    nearest = min(nearest, excess)
                    continue
                if not excess and (self.tie == "right" or t[i] == spared):
                    continue
                size = self._size(margin - score, Y[i], moves[i], step, len(points))
                if batch:
                    wrong.append([size * m for m in moves[i]])
                elif self.step != "relax" or margin - score > 1 << SCORE - 40:
                    a = [v + size * m for v, m in zip(a, moves[i], strict=True)]
                    points.append(a)
                    efforts.append((step, len(points) - 1, visits))
                    largest = max(largest, *map(abs, a))
                    if self.order in ("restart", "worst"):
                        break
            if wrong:
                divisor = {"batch": 1, "batch/n": n, "batch/M": len(wrong)}[self.order]
                a = [v + sum(column) // divisor for v, *column in zip(a, *wrong, strict=True)]
                points.append(a)
                efforts.append((step, len(points) - 1, visits))
                largest = max(largest, *map(abs, a))
            if (ended := len(points) == before) or visits > MOST_VISITS or largest >> 3 * WEIGHT:
                break
        vectors = np.ldexp(np.array(points, float), -WEIGHT)
        return Path(vectors, np.array(efforts), ended, sure or len(points) + 1, nearest / 2**SCORE)

    def _is_exact(self, case: Case) -> bool:
        """Whether a tie is one for the target too. Only probes show how it breaks them."""
        plain = self.step == "fixed" and not self.decay and "/" not in self.order
        numbers = [v for v in (self.rate, self.bias_step) if not isinstance(v, str)]
        return plain and not case.fresh and not any(v * 1024 % 1 for v in numbers)

    def _size(self, shortfall: int, y: list[int], move: list[int], step: int, k: int) -> int:
        rate = int(ldexp(self.rate, STEP))
        if self.step == "fixed":
            halved = self.tie == "half" and not shortfall
            return rate // {"": 1, "correction": k, "pass": step}[self.decay] >> halved
        if self.step == "shortfall":  # a mutant's, whose form holds its own divisor
            return rate * shortfall >> SCORE
        reach = shortfall // (sum(map(mul, y, move)) or 1 << 2 * SAMPLE)
        if self.step == "absolute":
            return (reach >> STEP) + 1 << STEP
        return reach + rate if self.step == "past" else rate * reach >> STEP


def bias_factor(case: Case, bias_step: float | str) -> float:
    return float((case.X**2).sum(axis=1).max()) if isinstance(bias_step, str) else bias_step


@lru_cache(512)
def _rows(case: Case, bias_step: float | str, form: Form | None) -> tuple[Any, Any, list[int]]:
    factors = np.append(np.ones(case.X.shape[1]), bias_factor(case, bias_step))
    scored, added = form(case) if form else (case.Y, case.Y * factors)
    Y = [whole(row, SAMPLE) for row in scored]
    return Y, [whole(row, SAMPLE) for row in added], [sum(map(abs, y)) for y in Y]
