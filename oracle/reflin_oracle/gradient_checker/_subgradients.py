"""Whether an answer is the gradient, or at a kink one of the subgradients."""

import numpy as np

from ._truth import Truth


def allows(truth: Truth, got: np.ndarray) -> bool:
    if any((abs(got - side) <= truth.tolerance).all() for side in (truth.expected, *truth.others)):
        return True
    miss, (low, high) = got - truth.expected, truth.leeway()
    if not ((low - truth.tolerance <= miss) & (miss <= high + truth.tolerance)).all():
        return False
    # The linear program works in floats itself, which takes some room.
    room = truth.tolerance + 2**-26 * (abs(low) + abs(high))
    return _least_miss(truth, miss / room, room, (low != 0) | (high != 0)) <= 1


def _least_miss(truth: Truth, miss: np.ndarray, room: np.ndarray, free: np.ndarray) -> float:
    """Blend each kink's rows so as to minimise the largest miss, measured in `room`."""
    from scipy import optimize, sparse

    pieces = [(places, row / room[places]) for places, rows in truth.kinks for row in rows]
    places, values = (np.concatenate(part) for part in zip(*pieces, strict=True))
    columns = np.repeat(np.arange(len(pieces)), [len(row) for _, row in pieces])
    A = sparse.csr_array((values, (places, columns)), (len(miss), len(pieces)))[free]
    blends = sparse.block_diag([sparse.csr_array([[1] * len(rows)]) for _, rows in truth.kinks])
    best = optimize.linprog(
        np.r_[np.zeros(len(pieces)), 1],
        A_ub=sparse.hstack([sparse.vstack([A, -A]), -np.ones((2 * free.sum(), 1))]),
        b_ub=np.r_[miss[free], -miss[free]],
        A_eq=sparse.hstack([blends, np.zeros((len(truth.kinks), 1))]),
        b_eq=np.ones(len(truth.kinks)),
    )
    return best.fun if best.success else np.inf
