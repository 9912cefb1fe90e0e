"""The loop that every perceptron shares, under any of the conventions that people follow."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._exact import Number, add, dot, scale


@dataclass(frozen=True)
class Conventions:
    """The defaults are reflin's."""

    rate: Number = 1
    margin: Number = 0
    order: str = "cyclic"  # "restart", "backwards", "worst"; "batch", "batch/n" or "batch/M"
    tie: str = "mistake"  # who is right on the margin: "positive", "negative", "right"; or "half"
    decay: str = ""  # the rate is divided by the number of the "correction", or of the "pass"
    step: str = "fixed"  # or "relax" to the margin; "shortfall" is a misprint with no divisor
    until: str = "clean"  # or stop once "separated"; or correct only "mistakes"

    def corrects(self, score: Any, side: int) -> bool:
        bar = 0 if self.until == "mistakes" else self.margin
        if score != bar:  # a negative margin is a misprint, which still leaves a = 0
            return bool(score < bar or (bar < 0 and score == 0))
        return self.tie not in ("right", "positive" if side > 0 else "negative")

    def size(self, score: Any, square: Callable[[], Any], step: int, correction: int) -> Any:
        """The multiple of a sample that its correction adds."""
        if self.step == "fixed":
            divisor = {"": 1, "correction": correction, "pass": step}[self.decay]
            return self.rate / (divisor * (2 if self.tie == "half" and score == self.margin else 1))
        return self.rate * (self.margin - score) / (square() if self.step == "relax" else 1)


class Sample(NamedTuple):
    y: Any  # its score is a·y
    move: Any  # a correction adds a multiple of this, which is y in the plain rule
    side: int = 1  # its class, for a rule that gives a tie to one class


class Visit(NamedTuple):
    step: int  # the pass, counted from 1
    rows: Sequence[int]  # one, or all of them in a batch
    scores: Sequence[Any]
    corrected: Sequence[int]
    a: Any  # afterwards


class Arithmetic(NamedTuple):
    dot: Callable[[Any, Any], Any]
    moved: Callable[[Any, Any, Any], Any]


EXACT = Arithmetic(dot, lambda a, size, y: add(a, scale(size, y)))
# For runs that are too long for fractions. On whole numbers, such as pixels, it is exact too.
FLOATS = Arithmetic(np.ndarray.dot, lambda a, size, y: a + size * y)


def walk(
    sample: Callable[[Any, int], Sample],
    n: int,
    a: Any,
    rule: Conventions,
    orders: Iterable[Sequence[int]] | None = None,
    arithmetic: Arithmetic = EXACT,
) -> Iterator[Visit]:
    """Each visit, up to the end of the first pass that corrects nothing.

    sample(a, i) is sample i, which under the joint rule depends on a. `orders` gives each pass's.
    """
    dot, moved = arithmetic
    made = 0

    def score(i: int) -> Any:
        return dot(a, sample(a, i).y)

    def is_separated() -> bool:
        return rule.until == "separated" and all(score(i) > 0 for i in range(n))

    in_turn = range(n)[:: -1 if rule.order == "backwards" else 1]
    for step, rows in enumerate(orders or itertools.repeat(in_turn), start=1):
        before, finished = made, is_separated()
        if rule.order == "worst":
            rows = sorted(rows, key=score)
        for batch in [rows] if rule.order.startswith("batch") else ([i] for i in rows):
            scores, wrong = [], {}
            for i in batch:
                s = sample(a, i)
                scores.append(g := dot(a, s.y))
                if not finished and rule.corrects(g, s.side) and (rule.step == "fixed" or any(s.y)):
                    wrong[i] = s, g
            made += bool(wrong)
            for s, g in wrong.values():
                size = rule.size(g, lambda s=s: dot(s.y, s.move) or 1, step, made)  # type: ignore[misc]
                share = {"batch/n": n, "batch/M": len(wrong)}.get(rule.order, 1)
                a = moved(a, size / share, s.move)
            yield Visit(step, batch, scores, list(wrong), a)
            if wrong and rule.order in ("restart", "worst"):
                break
        if made == before:
            return
