"""What single answers measure of a perceptron, whatever its order: its start and its steps.

Where the distinct rows are independent, a − a₀ = Σ c_i·y_i fixes how much of each was added.
"""

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from .._answers import Answer
from .._case import LARGE, Case
from .._evidence import Evidence
from .._precision import Precision, shortest
from ..inputs.separable import still
from ._paths import RADIUS, Start, constant

PRINTED = 1e-6  # the last place of a weight that is written with six decimals


def _means_apart(case: Case, _: Answer) -> np.ndarray:
    return np.append(case.groups[1].mean(axis=0) - case.groups[0].mean(axis=0), 0)


FROM_THE_DATA = (
    Start("the first sample", lambda c, _: c.Y[0]),
    Start("the first sample, without its class", lambda c, _: np.append(c.X[0], 0)),
    Start("the first sample and a bias of 1, without its class", lambda c, _: np.append(c.X[0], 1)),
    Start("the difference of the means", _means_apart),
    Start("every count 1", lambda c, _: c.Y.sum(axis=0)),
    Start("every count 1, the bias 0", lambda c, _: np.append(c.Y.sum(axis=0)[:-1], 0)),
)


class Counts(NamedTuple):
    rows: np.ndarray  # the distinct rows of Y
    c: np.ndarray
    slack: np.ndarray
    spanned: bool
    bias: float  # how far that has moved

    @property
    def net(self) -> float:
        """How far a bias moves that keeps step with the weights."""
        return float(self.c @ self.rows[:, -1])

    @property
    def is_positive(self) -> bool:
        return self.spanned and bool((self.c >= -self.slack).all())

    def is_whole(self, unit: float, share: float) -> bool:
        """If `unit` is known to within this share of itself."""
        off = np.abs(self.c - unit * np.round(self.c / unit))
        return bool((off <= self.slack + share * np.abs(self.c)).all())


@lru_cache(512)
def _basis(case: Case, bias_step: float) -> tuple[np.ndarray, ...] | None:
    rows = np.array(list({row.tobytes(): row for row in case.Y + 0.0}.values()))
    F = rows * np.append(np.ones(case.X.shape[1]), bias_step) if bias_step else rows[:, :-1]
    units = np.where(F.any(axis=0), np.abs(F).max(axis=0), np.abs(F).max() or 1)
    if len(F) > F.shape[1] or not np.linalg.cond(F / units) < 1e4:  # float32 would show nothing
        return None
    return rows, F / units, np.linalg.pinv(F / units), units


def counts(
    case: Case, added: np.ndarray, precision: Precision, error: float = 0, bias_step: float = 0
) -> Counts | None:
    """`error` is how far each entry of `added` may be off, beyond its rounding."""
    if (basis := _basis(case, bias_step)) is None:
        return None
    rows, F, inverse, units = basis
    scaled = added[: len(units)] / units
    errors = (error + precision.absolute + PRINTED) / units + precision.relative * max(abs(scaled))
    c, slack = scaled @ inverse, errors @ np.abs(inverse)
    spanned = (np.abs(scaled - c @ F) <= errors + slack @ np.abs(F)).all()
    return Counts(rows, c, slack, bool(spanned), added[-1])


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
        if not found and self.evidence.having("still"):
            found = [a for case in still(d) if (a := self.evidence.ask(case).a) is not None]
        return sorted(found, key=lambda a: abs(a[0])) if len(found) == 2 else []

    @cached_property
    def has_no_start(self) -> bool:
        """Whether its weights show no start that the data does not give."""
        widths = [case.X.shape[1] for case in self.evidence.having("still")]
        pair = self.stills(max(widths)) if widths else []
        is_odd = bool(pair) and self.precision.same(pair[0][:1], -pair[1][:1])
        return is_odd and not self.unused.any()

    @cached_property
    def has_a_hidden_start(self) -> bool:
        """From zero one correction settles a still input: it moves the bias, and copies add none.

        A start that the data gives breaks that, and so does a sum of the weights over all visits.
        """
        widest = [a for _, a in self.evidence.weights("still")[-4:]]  # two rows, and then four
        if not (widest and self.has_no_start and abs(widest[0][0]) > 1):
            return False
        once, twice = widest[0], widest[-1]
        is_unmoved = self.evidence.has_bias() and not once[-1] and abs(once[0]) >= LARGE
        return bool(is_unmoved or not np.isclose(abs(once[0]), abs(twice[0]), 1e-3))

    def starts(self) -> Iterator[Start]:
        def told(case: Case, answer: Answer) -> np.ndarray | None:
            return x if (x := answer.start) is not None and len(x) == case.Y.shape[1] else None

        def unmoved(which: int, case: Case, _: Answer) -> np.ndarray | None:
            return pair[which] if (pair := self.stills(case.X.shape[1])) else None

        if any(answer.start is not None for answer in self.evidence.answers.values()):
            yield Start("not zeros, and given in its answers", told, is_read=True)
        values = {float(f"{v:.6g}") for v in self.unused} or {0.0, 1.0}
        for w in sorted(values) if len(values) == 1 or not len(self.unused) else ():
            yield from (constant(w, w0) for w0 in dict.fromkeys([w, 0.0, 1.0, -1.0]))
        if not self.has_no_start:
            words = "not zeros, and read from its answers"
            yield from (Start(words, partial(unmoved, k), is_read=True) for k in (0, 1))
        if not self.unused.any() and self.evidence.having("probe"):
            yield from FROM_THE_DATA

    def counted(self, start: Start, *roles: str) -> Iterator[tuple[Case, Counts]]:
        for role in roles:
            for case, a in self.evidence.weights(role):
                if (origin := start.of(case, self.evidence.answers[case])) is not None:
                    error = self.precision.relative * np.abs(origin[:-1]).max()
                    if (k := counts(case, a - origin, self.precision, error)) and k.spanned:
                        yield case, k

    def rates(self, start: Start) -> list[float]:
        """What one correction adds, on the first input whose rows need one each."""
        for _, k in self.counted(start, "opposed", "blocks", "plain") if not self.is_unit else ():
            if (clear := k.c > 4 * k.slack).any():
                c, slack = k.c[clear], k.slack[clear].max()
                return list(dict.fromkeys(shortest(v, slack) for v in (c.max(), c.min())))
        return [1.0]

    def bias_steps(self, start: Start) -> list[tuple[float, str]]:
        for case, k in self.counted(start, "still", "blocks", "tug", "plain"):
            if abs(k.net) > 100 * k.slack.sum() and (step := k.bias / k.net) > 0 and case.is_long:
                measured = (1.0, RADIUS) if step > LARGE else (shortest(step, 2e-4 * step), "")
                return list(dict.fromkeys([(1.0, ""), measured]))
        return [(float(self.evidence.has_bias()), "")]
