"""Wrong rules, as changes to the twins, so that a bug can be given its usual name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Rows = Callable[[np.ndarray], np.ndarray]  # made of Y, whose last column is t


def _same(Y: np.ndarray) -> np.ndarray:
    return Y


def _bias(column: Callable[[np.ndarray], Any]) -> Rows:
    return lambda Y: np.column_stack([Y[:, :-1], column(Y) * np.ones(len(Y))])


class Misprint(NamedTuple):
    """The default changes nothing."""

    scored: Rows = _same  # a sample's score is a times its row of this
    added: Rows = _same  # and its correction adds a multiple of its row of this
    visited: slice = slice(None)
    returned: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda Y, a: a
    conventions: Mapping[str, Any] = {}


def _returns_bias(factor: int) -> Misprint:
    return Misprint(returned=lambda Y, a: _bias(lambda a: factor * a[:, -1])(a))


def _dual(margins: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Misprint:
    """Its state is a count for each sample. `margins` takes t·tᵀ and the signed Gram matrix."""
    return Misprint(
        lambda Y: margins(np.outer(Y[:, -1], Y[:, -1]), Y[:, :-1] @ Y[:, :-1].T),
        lambda Y: np.eye(len(Y)),
        returned=lambda Y, counts: counts @ Y,
    )


def _divided_by(divisor: Rows) -> Misprint:
    def added(Y: np.ndarray) -> np.ndarray:
        return Y / np.where(divisor(Y), divisor(Y), 1)[:, None]

    return Misprint(added=added, conventions={"step": "shortfall"})


ANY_PERCEPTRON = {
    "the last sample is never visited": Misprint(visited=slice(-1)),
    "the first sample is never visited": Misprint(visited=slice(1, None)),
    "the bias is trained but not returned": _returns_bias(0),
    "the bias comes back with the wrong sign": _returns_bias(-1),
    "the bias moves the wrong way": Misprint(added=_bias(lambda Y: -Y[:, -1])),
    "the bias step ignores the class": Misprint(added=_bias(lambda Y: 1)),
    "the correction ignores the class": Misprint(added=lambda Y: Y * Y[:, -1:]),
    "the weights' correction ignores the class": Misprint(
        added=lambda Y: np.column_stack([Y[:, :-1] * Y[:, -1:], Y[:, -1]])
    ),
    "the score leaves out the bias": Misprint(scored=_bias(lambda Y: 0)),
}
FIXED_STEP = ANY_PERCEPTRON | {
    "the bias is updated once per feature": Misprint(
        added=_bias(lambda Y: Y[:, -1] * (Y.shape[1] - 1))
    ),
    # Its weights point the wrong way, so the checker has turned them round.
    "the correction has the wrong sign": Misprint(added=np.negative, returned=lambda Y, a: -a),
    "every sample is corrected, right or wrong": Misprint(conventions={"margin": 1e30}),
    "the margin's sign is reversed": Misprint(conventions={"margin": -1}),
    "a variable step under this name": Misprint(
        conventions={"step": "relax", "margin": 1, "rate": 1, "until": "separated"}
    ),
}
SINGLE = FIXED_STEP | {
    "the batch rule under a single-sample name": Misprint(conventions={"order": "batch"})
}
BATCH = FIXED_STEP | {
    "the single-sample rule under the batch name": Misprint(conventions={"order": "cyclic"})
}
DUAL = SINGLE | {
    "the Gram matrix is held as uint8": _dual(lambda s, G: s * (np.trunc(s * G) % 256 + 1)),
    "the bias is summed with the current sample's class": _dual(lambda s, G: G + 1),
}
VARIABLE_STEP = ANY_PERCEPTRON | {
    "a fixed increment under the variable step's name": Misprint(
        conventions={"step": "fixed", "margin": 0, "until": "clean"}
    ),
    "with no margin and a factor of at most 1, a correction only reaches the boundary": Misprint(
        conventions={"margin": 0}
    ),
    "the step is divided by the sample's length, not by its square": _divided_by(
        lambda Y: np.linalg.norm(Y, axis=1)
    ),
    "the step's divisor leaves out the bias's 1": _divided_by(lambda Y: (Y[:, :-1] ** 2).sum(1)),
    "the step is not divided by the sample's squared length": _divided_by(lambda Y: Y[:, -1] ** 2),
    "a factor above 2 overshoots": Misprint(conventions={"rate": 3}),
}

# What Ho-Kashyap adds to b in place of e + |e|.
RISES: dict[str, Callable[[Any], Any]] = {
    "it stays at least squares, as if b never rose": lambda e: 0 * e,
    "b is stepped the wrong way": lambda e: -e - abs(e),
    "b follows the negative errors": lambda e: e - abs(e),
    "b rises for the negative errors": lambda e: abs(e) - e,
    "b rises by |e|, not by e + |e|": abs,
}
