"""Reads the a₀ from which a Ho-Kashyap starts, as in Duda, Hart and Stork's listing.

Its first step raises b₀ to b₀ + 2η(Ya₀ − b₀)⁺, and from that b it is the usual rule. On an input
with one more row than features the scores are that b, and long samples make a₀ show in them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._case import Case, case
from .._evidence import Evidence

LONG, SHORT = 4096, 4  # a₀ is read from long samples, and must then predict short ones


@cache
def _opposed(d: int, length: int) -> tuple[Case, Case]:
    """No plane through the origin separates these, so a₀ itself is never the answer."""
    X, t = length * (1 + np.eye(d + 1, d)), np.array([1] * d + [-1])
    name = f"start-{d}-{length}"
    return case(name, "measure", X, t), case(f"{name}-flipped", "measure", X, -t)


class Start(NamedTuple):
    a: np.ndarray
    b: float

    def raised(self, case: Case, rate: float) -> tuple[float, ...]:
        return tuple(self.b + 2 * rate * np.maximum(case.Y @ self.a - self.b, 0))


class OwnStart:
    def __init__(self, evidence: Evidence) -> None:
        self._ask = evidence.ask
        self.read = cache(self._read)

    def _scores(self, d: int, length: int) -> np.ndarray:
        """Under the labels and under their opposites. NaN where no weights came back."""
        found = [(c, self._ask(c).a if self._ask else None) for c in _opposed(d, length)]
        return np.array([np.full(d + 1, np.nan) if a is None else c.Y @ a for c, a in found])

    def shows(self, d: int, usual: float) -> bool:
        """Whether some scores grow with the samples, while others keep their usual size."""
        scores = self._scores(d, LONG)
        return bool(0 < scores.min() < 2 * usual and scores.max() > 20 * usual)

    def _read(self, d: int, rate: float) -> Start | None:
        """a₀ and b₀, if they are the same on every call and b₀ is the same for every sample."""
        (one, other), short = self._scores(d, LONG), self._scores(d, SHORT)
        b, rise = short.min(), one - other
        if not (np.abs(rise) > b).all():
            return None
        Ya = rise / (2 * rate) + np.sign(rise) * b
        start = Start(np.linalg.solve(_opposed(d, LONG)[0].Y, Ya), b)
        predicted = [start.raised(case, rate) for case in _opposed(d, SHORT)]
        return start if b > 0 and np.allclose(short, predicted, 1e-4, 0) else None

    def first_b(self, case: Case, rate: float) -> tuple[float, ...] | None:
        """None too if a₀ separates the input, since the target may then return a₀."""
        start = self.read(case.X.shape[1], rate)
        return start.raised(case, rate) if start and (case.Y @ start.a).min() < -1e-3 else None
