"""The one model of rounding: how much the target's arithmetic and printing can account for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ._case import Case

SINGLE = 2.0**-23  # float32's precision, the coarsest that a target has unless it says so


@dataclass(frozen=True)
class Precision:
    """How far a weight may lie from the true one: `absolute`, plus `relative` of the largest."""

    absolute: float = 0.0
    relative: float = 1e-4  # allows for float32 arithmetic, and for six printed digits
    quantum: float = 0.0  # to which a port rounds every value that it keeps

    @staticmethod
    def of(
        vectors: Iterable[np.ndarray], decimals: int | None, digits: int | None, quantum: float = 0
    ) -> "Precision":
        """As declared, or else the fewest decimals or digits that write every number seen."""
        values = [float(v) for a in vectors for v in a.flat[:40]][:600]

        def fewest(counts: range, kind: str) -> int | None:
            for count in counts:
                if np.allclose([float(f"{v:.{count}{kind}}") for v in values], values, 2e-7, 0):
                    return count
            return None

        if decimals is None and digits is None:
            decimals, digits = fewest(range(2, 6), "f"), fewest(range(3, 6), "g")
        return Precision(
            quantum + (0.0 if decimals is None else 0.51 * 10.0**-decimals),
            max(Precision.relative, 0.0 if digits is None else 5.1 * 10.0**-digits),
            quantum,
        )

    def slack(self, a: np.ndarray) -> float:
        return self.absolute + self.relative * float(np.abs(a).max())

    def same(self, got: np.ndarray, right: np.ndarray) -> bool:
        return bool(np.abs(got - right).max() <= self.slack(right) + 1e-12)

    def along(self, got: np.ndarray, right: np.ndarray) -> float | None:
        """The positive factor that takes `right` to `got`, if there is one."""
        if not right.any() or not (factor := float(got @ right / (right @ right))) > 0:
            return None
        return factor if np.abs(got - factor * right).max() <= 2 * self.slack(got) else None

    def separates(self, case: Case, a: np.ndarray) -> bool:
        """A score of 0 may count for either class, since valid versions break ties either way."""
        return not self.misses(case, a) and bool((case.Y @ a > 0).any())

    def misses(self, case: Case, a: np.ndarray) -> bool:
        """Whether a sample lies on the wrong side by more than rounding explains."""
        return bool((case.Y @ a < -self.score_slack(a, case.Y)).any())

    def score_slack(self, a: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How much of the score of each row (x, 1) the weights' rounding could account for."""
        return np.abs(rows) @ (self.absolute + self.relative * np.abs(a))

    def step_slack(self, before: np.ndarray, after: np.ndarray, biases: int) -> np.ndarray:
        """For each weight, how far the difference of two states may be from what was added."""
        kept, absolute = 1e-12, 2 * self.quantum
        # A trace that was kept in float32, or printed, shows it in its digits.
        some = filter(None, after[[0, -2, -1]].tolist())
        if any(v in (float(np.float32(v)), float(f"{v:.9g}")) for v in some):
            kept = max(1e-5, self.relative * (self.relative > Precision.relative))
            absolute = 2 * self.absolute
        sizes, change = np.maximum(np.abs(before), np.abs(after)), np.abs(after - before)
        change[:-biases] = change[:-biases].max(initial=0)  # a bias has a scale of its own
        return absolute + kept * sizes + self.relative * change + 1e-300

    def drift(self, states: np.ndarray) -> np.ndarray:
        """For each state of a run, how far each weight may have drifted by rounding every sum."""
        made = np.arange(len(states))[:, None]
        peaks = np.maximum.accumulate(np.abs(states))
        return 8 * SINGLE * (4 + np.sqrt(made + states.shape[1])) * peaks + self.quantum * made / 2


def shortest(value: float, slack: float) -> float:
    """The number of fewest digits that a measured one could be."""
    return next((r for r in roundings(value, range(1, 17)) if abs(r - value) <= slack), value)


def roundings(value: float, digits: Iterable[int] = (1, 2, 6)) -> Iterator[float]:
    return iter(dict.fromkeys(float(f"{value:.{k}g}") for k in digits))
