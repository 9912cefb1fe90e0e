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
    """Choose slopes within the kinks' bounds that minimise the largest miss, measured in `room`.

    Each unknown is a slope's share of the way from its lower bound to its upper.
    """
    from scipy import optimize, sparse

    miss, pieces, sums, limits = miss.copy(), [], [], []
    for places, rows, low, high in truth.kinks:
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
