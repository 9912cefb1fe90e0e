"""The right results at a point, and whether an answer is among them."""

from typing import Any, NamedTuple

import numpy as np


class Kink(NamedTuple):
    """A sample on a kink may change its slopes, and so the results at these places."""

    places: np.ndarray
    rows: np.ndarray  # what each slope adds to those results
    low: np.ndarray  # the bounds on each slope's change and, last, on the sum of the changes
    high: np.ndarray


class Truth(NamedTuple):
    expected: np.ndarray
    others: list[np.ndarray]  # exactly on a kink, the other usual answers
    tolerance: np.ndarray
    kinks: list[Kink]
    reach: float  # the largest number that a right function may meet on the way

    def leeway(self) -> np.ndarray:
        """The least and the most that the kinks may add to each number."""
        ends = np.zeros((2, len(self.expected)))
        for places, rows, low, high in self.kinks:
            both = rows * low[:-1, None], rows * high[:-1, None]
            ends[:, places] += np.minimum(*both).sum(axis=0), np.maximum(*both).sum(axis=0)
        return ends

    @property
    def room(self) -> np.ndarray:
        return self.tolerance + abs(self.leeway()).max(axis=0)

    def allows(self, got: np.ndarray) -> bool:
        """Whether this is the gradient, or at a kink one of the subgradients."""
        if any((abs(got - side) <= self.tolerance).all() for side in (self.expected, *self.others)):
            return True
        miss, (low, high) = got - self.expected, self.leeway()
        if not ((low - self.tolerance <= miss) & (miss <= high + self.tolerance)).all():
            return False
        # The linear program works in floats itself, which takes some room.
        room = self.tolerance + 2**-26 * (abs(low) + abs(high))
        return _least_miss(self.kinks, miss / room, room, (low != 0) | (high != 0)) <= 1

    def times(self, factor: Any) -> "Truth":
        """`factor` is a number, or one for each result."""
        each = np.broadcast_to(factor, self.expected.shape)
        return Truth(
            each * self.expected,
            [each * other for other in self.others],
            abs(each) * self.tolerance,
            [kink._replace(rows=each[kink.places] * kink.rows) for kink in self.kinks],
            self.reach * max(1, abs(each).max()),
        )

    def plus(self, other: "Truth") -> "Truth":
        sums = [
            x + y for x in (self.expected, *self.others) for y in (other.expected, *other.others)
        ]
        tolerance, kinks = self.tolerance + other.tolerance, self.kinks + other.kinks
        return Truth(sums[0], sums[1:], tolerance, kinks, max(self.reach, other.reach))


def _least_miss(kinks: list[Kink], miss: np.ndarray, room: np.ndarray, free: np.ndarray) -> float:
    """Choose slopes within the kinks' bounds that minimise the largest miss, measured in `room`.

    Each unknown is a slope's share of the way from its lower bound to its upper.
    """
    from scipy import optimize, sparse

    miss, pieces, sums, limits = miss.copy(), [], [], []
    for places, rows, low, high in kinks:
        widths = (high - low)[:-1]
        miss[places] -= low[:-1] @ rows / room[places]
        pieces += [(places, row) for row in widths[:, None] * rows / room[places]]
        sums.append(sparse.csr_array(np.array([widths, -widths]) / widths.max()))
        limits += [x / widths.max() for x in (high[-1] - low[:-1].sum(), low[:-1].sum() - low[-1])]
    places, values = (np.concatenate(part) for part in zip(*pieces, strict=True))
    columns = np.repeat(np.arange(len(pieces)), [len(row) for _, row in pieces])
    A = sparse.csr_array((values, (places, columns)), (len(miss), len(pieces)))[free]
    largest_miss = np.r_[-np.ones(2 * free.sum()), np.zeros(len(limits))][:, None]
    best = optimize.linprog(
        np.r_[np.zeros(len(pieces)), 1],
        A_ub=sparse.hstack([sparse.vstack([A, -A, sparse.block_diag(sums)]), largest_miss]),
        b_ub=np.r_[miss[free], -miss[free], limits],
        bounds=[(0, 1)] * len(pieces) + [(0, None)],
    )
    return best.fun if best.success else np.inf
