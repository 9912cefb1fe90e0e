"""Widrow-Hoff: the descent, one sample at a time. Rows in order at a fixed rate are replayed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from .._answers import Answer
from .._case import Case, augmented
from .._evidence import Evidence
from .._spec import Outcome, Version, holds
from . import descent
from .least_squares import NOT_MINIMUM

RATES = [m * 10.0**-e for e in range(1, 5) for m in (1, 5, 2, 3, 2.5)] + [
    2.0**-e for e in range(2, 9)
]
PASSES = [*range(1, 21), 25, 30, 40, 50, 100, 150, 200, 250, 300, 500, 1000, 2000, 5000, 10_000]


def one_pass(case: Case, rate: float | None) -> np.ndarray:
    """The matrix that takes (a, 1) through one pass. No rate means reflin's, 1/max‖y‖²."""
    rate = rate or 1 / (case.Y**2).sum(axis=1).max()
    M = np.eye(case.Y.shape[1] + 1)
    for y in case.Y:
        M[:-1] += rate * np.outer(y, M[-1] - y @ M[:-1])
    return M


class Replayed(Version):
    confirmed = "replay"

    def __init__(self, evidence: Evidence, rate: float | None, passes: int) -> None:
        super().__init__(evidence)
        self.rate, self.passes = rate, passes
        self.note("order", "the rows in turn", usual=True)
        self.note("rate", f"{rate:g}" if rate else "1/max‖y‖²", usual=not rate)

    def _end(self, case: Case) -> np.ndarray:
        return np.linalg.matrix_power(one_pass(case, self.rate), self.passes)[:-1, -1]

    def excuses(self, case: Case) -> bool:
        """Its rate is unstable here."""
        return (self.rate or 0) * (augmented(case.X) ** 2).sum(axis=1).max() > 2

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if answer.a is not None and not self.excuses(case):
            yield holds("minimum", self.precision.same(answer.a, self._end(case)), NOT_MINIMUM)


def replays(evidence: Evidence) -> Iterator[Replayed]:
    for (case, a), rate in product(evidence.weights("plain", fresh=False)[:1], (None, *RATES)):
        M = one_pass(case, rate)
        for passes in PASSES:
            if evidence.precision.same(a, np.linalg.matrix_power(M, passes)[:-1, -1]):
                yield Replayed(evidence, rate, passes)


def identify(evidence: Evidence) -> Version:
    version = descent.identify(evidence)
    forwards, backwards = (evidence.named(f"centred-2{end}") for end in ("", "-backwards"))
    for replayed in replays(evidence):
        if replayed.fits(fresh=False) and replayed.fits(fresh=True):
            replayed.flaws = _stops_short(version)
            return replayed
    if forwards and backwards and version.confirmed != "replay" and not evidence.precision.absolute:
        is_batch = np.abs(forwards[1] - backwards[1]).max() < 1e-9 * np.abs(forwards[1]).max()
        if is_batch and evidence.precision.relative <= 1e-4 and version.fits(fresh=False):
            problem = "The order of the rows changes nothing, so it takes them all at once."
            version.flaws.append(
                (backwards[0], Outcome("minimum", problem, "it is the batch descent"))
            )
    return version


def _stops_short(version: Version) -> list[tuple[Case, Outcome]]:
    """A right rule with too small a rate or cap is still no fit."""
    answers = version.evidence.answers
    found = ((c, o) for c in answers if not c.fresh for o in version.outcomes(c, answers[c]))
    return [(c, o) for c, o in found if o.name == "stops far from the minimum"][:1]


SPECS = [
    replace(
        descent.SPECS[0],
        method="widrow-hoff",
        topics=(*descent.SPECS[0].topics, "order", "rate"),
        identify=identify,
        hints=("widrow", "lms", "adaline", "sgd", "descent"),
    )
]
