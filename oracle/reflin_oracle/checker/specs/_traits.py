"""What single answers measure of a perceptron, whatever its order: its start and its steps.

Where the distinct rows are independent, a − a₀ = Σ c_i·y_i fixes how much of each was added.
"""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .._answers import Answer
from .._case import LARGE, Case
from .._evidence import Evidence
from .._precision import shortest
from ..inputs.separable import still
from ._paths import RADIUS


class Start(NamedTuple):
    words: str
    of: Callable[[Case, Answer | None], np.ndarray | None]  # None where it does not show


def _constant(w: float, w0: float) -> Start:
    words = f"every weight {w:g}, the bias {w0:g}" if w or w0 else "zeros"
    return Start(words, lambda case, _: np.append(np.full(case.X.shape[1], w), w0))


ZEROS = _constant(0.0, 0.0)
FROM_THE_DATA = (
    Start("the first sample", lambda c, _: c.Y[0]),
    Start("the first sample, without its class", lambda c, _: np.append(c.X[0], 0)),
    Start("the first sample and a bias of 1, without its class", lambda c, _: np.append(c.X[0], 1)),
    Start(
        "the difference of the means",
        lambda c, _: np.append(c.groups[1].mean(0) - c.groups[0].mean(0), 0),
    ),
    Start("every count 1", lambda c, _: c.Y.sum(axis=0)),
    Start("every count 1, the bias 0", lambda c, _: np.append(c.Y.sum(axis=0)[:-1], 0)),
)


class Counts(NamedTuple):
    rows: np.ndarray  # the distinct rows of Y
    c: np.ndarray
    slack: np.ndarray
    spanned: bool

    @property
    def net(self) -> float:
        """How far a bias moves that keeps step with the weights."""
        return float(self.c @ self.rows[:, -1])


@lru_cache(512)
def _independent(case: Case, with_bias: bool) -> tuple[np.ndarray, np.ndarray] | None:
    rows = case.Y[np.sort(np.unique(case.Y, axis=0, return_index=True)[1])]
    F = rows if with_bias else rows[:, :-1]
    if len(F) > F.shape[1] or not np.linalg.cond(F) < 1e5:  # beyond which float32 shows nothing
        return None
    return rows, np.linalg.pinv(F)


def counts(case: Case, added: np.ndarray, error: float, with_bias: bool = False) -> Counts | None:
    """`error` is how far each entry of `added` may be off."""
    if (basis := _independent(case, with_bias)) is None:
        return None
    rows, inverse = basis
    F, added = rows[:, : len(inverse)], added[: len(inverse)]
    c, slack = added @ inverse, error * np.abs(inverse).sum(axis=0)
    return Counts(rows, c, slack, bool((np.abs(added - c @ F) <= error + slack @ np.abs(F)).all()))


class Traits:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.precision = evidence, evidence.precision
        self.pairs = [(c, a) for c, a in evidence.weights() if c.role != "inseparable"]
        lengths = np.array([(a @ a, a[:-1] @ a[:-1]) for _, a in self.pairs if a.any()])
        self.is_unit = len(lengths) > 9 and bool(np.isclose(lengths, 1, 0.04).all(axis=0).any())
        generated = [(c, a) for c, a in self.pairs if c.role != "own"]
        # A feature that is always 0 keeps its weight from the start.
        self.unused = np.concatenate([[], *(a[:-1][~c.X.any(axis=0)] for c, a in generated)])
        self.stills = cache(self._stills)

    def _stills(self, d: int) -> list[np.ndarray]:
        """The two answers, the one with the smaller first weight first."""
        found = [a for case, a in self.evidence.weights("still") if case.X.shape == (2, d)]
        if not found and self.evidence.ask and self.evidence.having("still"):
            found = [a for case in still(d) if (a := self.evidence.ask(case).a) is not None]
        return sorted(found, key=lambda a: abs(a[0])) if len(found) == 2 else []

    @cached_property
    def has_no_start(self) -> bool:
        """Whether its weights show no start that the data does not give."""
        widths = [case.X.shape[1] for case in self.evidence.having("still")]
        pair = self.stills(max(widths)) if widths else []
        is_odd = bool(pair) and self.precision.same(pair[0][:1], -pair[1][:1])
        return is_odd and not self.unused.any()

    def starts(self) -> Iterator[Start]:
        if any(answer.start is not None for answer in self.evidence.answers.values()):
            yield Start("not zeros, and given in its answers", self._told)
        values = {float(f"{v:.6g}") for v in self.unused} or {0.0, 1.0}
        for w in sorted(values) if len(values) == 1 or not len(self.unused) else ():
            yield from (_constant(w, w0) for w0 in dict.fromkeys([w, 0.0, 1.0, -1.0]))
        if not self.has_no_start:
            yield from (self._unmoved(which) for which in (0, 1))
        if not self.unused.any() and self.evidence.having("probe"):
            yield from FROM_THE_DATA

    def _told(self, case: Case, answer: Answer | None) -> np.ndarray | None:
        told = (answer or self.evidence.answers[case]).start
        return told if told is not None and len(told) == case.X.shape[1] + 1 else None

    def _unmoved(self, which: int) -> Start:
        def of(case: Case, _: Answer | None) -> np.ndarray | None:
            return found[which] if (found := self.stills(case.X.shape[1])) else None

        return Start("not zeros, and read from its answers", of)

    def counted(self, start: Start, *roles: str) -> Iterator[tuple[Case, Counts, float]]:
        """With how far the bias has moved."""
        for case, a in self.evidence.weights(*roles):
            if (origin := start.of(case, None)) is not None:
                error = self.precision.slack(np.append(a[:-1], origin[:-1]))
                if k := counts(case, a - origin, error):
                    yield case, k, float(a[-1] - origin[-1])

    def rates(self, start: Start) -> list[float]:
        """What one correction adds, on the first input whose rows need one each."""
        for role in ("opposed", "blocks", "plain"):
            for _, k, _ in self.counted(start, role):
                if (clear := k.c > 4 * k.slack).any() and k.spanned:
                    c, slack = k.c[clear], k.slack[clear].max()
                    return list(dict.fromkeys(shortest(v, slack) for v in (c.max(), c.min())))
        return [1.0]

    def bias_steps(self, start: Start) -> list[float | str]:
        if not self.evidence.has_bias():
            return [0.0]
        for case, k, moved in self.counted(start, "still", "blocks", "tug", "plain"):
            if abs(k.net) > 100 * k.slack.sum() and (step := moved / k.net) > 0 and case.is_long:
                measured = RADIUS if step > LARGE else shortest(step, 2e-4 * step)
                return list(dict.fromkeys([1.0, measured]))
        return [1.0]
