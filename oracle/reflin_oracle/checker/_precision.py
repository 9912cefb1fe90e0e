"""How much of a difference the target's arithmetic and printing can account for."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ._case import Case, augmented


@dataclass(frozen=True)
class Precision:
    """How far a weight may lie from the true one: `absolute`, plus `relative` of the largest."""

    absolute: float = 0.0
    relative: float = 1e-4  # allows for float32 arithmetic, and for six printed digits

    @staticmethod
    def of(vectors: Iterable[np.ndarray], decimals: int | None, digits: int | None) -> "Precision":
        """As declared, or else the fewest decimals or digits that write every number seen."""
        values = [float(v) for a in vectors for v in a.flat][:600]

        def fewest(counts: range, kind: str) -> int | None:
            for count in counts:
                if np.allclose([float(f"{v:.{count}{kind}}") for v in values], values, 2e-7, 0):
                    return count
            return None

        if decimals is None and digits is None:
            decimals, digits = fewest(range(2, 6), "f"), fewest(range(3, 6), "g")
        return Precision(
            0.0 if decimals is None else 0.51 * 10.0**-decimals,
            max(Precision.relative, 0.0 if digits is None else 5.1 * 10.0**-digits),
        )

    def slack(self, a: np.ndarray) -> float:
        return self.absolute + self.relative * float(np.abs(a).max())

    def same(self, got: np.ndarray, right: np.ndarray) -> bool:
        return bool(np.abs(got - right).max() <= self.slack(right) + 1e-12)

    def along(self, got: np.ndarray, right: np.ndarray) -> float | None:
        """The positive factor that takes `right` to `got`, if there is one."""
        if not right.any() or (factor := float(got @ right / (right @ right))) <= 0:
            return None
        return factor if np.abs(got - factor * right).max() <= 2 * self.slack(got) else None

    def separates(self, case: Case, a: np.ndarray) -> bool:
        """A score of 0 may count for either class, since valid versions break ties either way."""
        margins = case.Y @ a
        return bool((margins >= -self.score_slack(a, case.X)).all() and (margins > 0).any())

    def score_slack(self, a: np.ndarray, X: np.ndarray) -> np.ndarray:
        """How much of each sample's score the rounding of the weights could account for."""
        sizes = np.abs(augmented(X))
        return self.absolute * sizes.sum(axis=1) + self.relative * (sizes @ np.abs(a))
