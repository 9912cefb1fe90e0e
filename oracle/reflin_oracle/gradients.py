"""The gradients of the three criteria, derived by hand and evaluated exactly.

Each takes the arguments of its criterion and returns a tuple of fractions.
"""

from typing import Any

from . import _exact
from ._exact import Vector

__all__ = ["fisher", "perceptron", "squared_error", "squared_error_in_b"]


def perceptron(a: Any, Y: Any) -> Vector:
    """−Σ y_i over the samples with a·y_i ≤ 0. At a kink this is one subgradient among many."""
    Y = _exact.matrix(Y, "Y")
    a = _exact.vector(a, "a", size=len(Y[0]))
    return _exact.combine([-_exact.ONE * (score <= 0) for score in _exact.apply(Y, a)], Y)


def squared_error(a: Any, Y: Any, b: Any) -> Vector:
    """In a: 2Yᵀ(Ya − b)."""
    Y = _exact.matrix(Y, "Y")
    return _exact.scale(2, _exact.combine(_residual(a, Y, b), Y))


def squared_error_in_b(a: Any, Y: Any, b: Any) -> Vector:
    """In b: −2(Ya − b)."""
    return _exact.scale(-2, _residual(a, _exact.matrix(Y, "Y"), b))


def fisher(w: Any, S_b: Any, S_w: Any) -> Vector:
    """2(S_b·w − J_F·S_w·w)/wᵀS_w·w, for symmetric S_b and S_w."""
    w = _exact.vector(w, "w")
    between = _exact.apply(_symmetric(S_b, "S_b", len(w)), w)
    within = _exact.apply(_symmetric(S_w, "S_w", len(w)), w)
    spread = _exact.dot(w, within)
    if spread == 0:
        raise ValueError("J_F has no gradient where wᵀS_w·w is 0")
    J = _exact.dot(w, between) / spread
    return _exact.scale(2 / spread, _exact.subtract(between, _exact.scale(J, within)))


def _residual(a: Any, Y: _exact.Matrix, b: Any) -> Vector:
    scores = _exact.apply(Y, _exact.vector(a, "a", size=len(Y[0])))
    return _exact.subtract(scores, _exact.vector(b, "b", size=len(Y)))


def _symmetric(S: Any, name: str, size: int) -> _exact.Matrix:
    """(S + Sᵀ)/2, which has the same quadratic form; rounding may have left S a little uneven."""
    S = _exact.matrix(S, name)
    if not len(S) == len(S[0]) == size:
        raise ValueError(f"{name} must be {size} by {size}, to match w")
    return _exact.mix(_exact.ONE / 2, S, _exact.ONE / 2, _exact.transpose(S))
