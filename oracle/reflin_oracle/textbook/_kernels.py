"""The kernels of the dual perceptron."""

import decimal
from fractions import Fraction
from typing import Any

from .._exact import ONE, Matrix, Number, combine, dot, matrix, subtract
from ._run import not_negative, one_of, positive

MAX_DEGREE = 100


def kernel_matrix(
    X: Any, kernel: str, degree: int = 3, gamma: Number | None = None, coef0: Number = 1
) -> Matrix:
    """(γ·xᵀz + c)^p, or exp(−γ‖x − z‖²), for each two rows."""
    one_of(kernel, "kernel", "poly", "rbf")
    if degree not in range(1, MAX_DEGREE + 1):
        raise ValueError(f"degree must be a whole number from 1 to {MAX_DEGREE}, not {degree!r}")
    rows, c = matrix(X, "X"), not_negative(coef0, "coef0")
    g = default_gamma(rows, kernel) if gamma is None else positive(gamma, "gamma")
    if kernel == "poly":
        return tuple(tuple((g * dot(x, z) + c) ** int(degree) for z in rows) for x in rows)
    return tuple(tuple(_exp(-g * _squared_distance(x, z)) for z in rows) for x in rows)


def default_gamma(rows: Matrix, kernel: str) -> Fraction:
    """1 over the largest square in X, or for "rbf" over the features' total variance."""
    if kernel == "poly":
        return 1 / (max(value**2 for x in rows for value in x) or ONE)
    mean = combine([ONE / len(rows)] * len(rows), rows)
    return ONE / (sum(_squared_distance(x, mean) for x in rows) * ONE / len(rows) or ONE)


def _squared_distance(x: Any, z: Any) -> Fraction:
    return dot(subtract(x, z), subtract(x, z))


def _exp(x: Fraction) -> Fraction:
    """To 60 significant digits, and 0 below about 1e-400, where floats have long given up."""
    context = decimal.Context(prec=60, Emin=-340)
    return Fraction(context.exp(context.divide(x.numerator, x.denominator)))
