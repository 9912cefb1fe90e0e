"""Rational numbers, vectors and matrices. A float stands for its exact binary value."""

import decimal
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import flint
import numpy as np

Vector = tuple[Fraction, ...]
Matrix = tuple[Vector, ...]
Number = Fraction | float

ZERO, ONE = Fraction(0), Fraction(1)


def number(value: Any, name: str = "a value") -> Fraction:
    if isinstance(value, np.generic) or getattr(value, "shape", None) == ():
        value = value.item()
    try:
        return Fraction(*value.as_integer_ratio())
    except (AttributeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be a finite real number, not {value!r}") from None


def vector(values: Any, name: str = "a vector", *, size: int | None = None) -> Vector:
    array = np.asarray(values, dtype=object)  # object keeps big integers beside floats exact
    if array.ndim != 1 or size not in (None, len(array)):
        count = "" if size is None else f"{size} "
        raise ValueError(f"{name} must be a vector of {count}numbers, but has shape {array.shape}")
    return tuple(number(value, f"{name}[{i}]") for i, value in enumerate(array))


def matrix(values: Any, name: str = "a matrix") -> Matrix:
    array = np.asarray(values, dtype=object)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must be a table with rows and columns, not shape {array.shape}")
    return tuple(vector(row, f"{name}[{i}]") for i, row in enumerate(array))


def signs(t: Any, size: int) -> tuple[int, ...]:
    values = vector(t, "t", size=size)
    if not set(values) <= {1, -1}:
        raise ValueError("t must hold +1 and -1 only")
    if len(set(values)) < 2:
        raise ValueError("only one class is present: t needs both +1 and -1")
    return tuple(int(value) for value in values)


def normalised_samples(X: Any, t: Any, bias: bool = True) -> Matrix:
    """The rows y_i = t_i·(x_i, 1); with no bias, t_i·(x_i, 0)."""
    rows, last = matrix(X, "X"), ONE if bias else ZERO
    return tuple(scale(s, (*x, last)) for x, s in zip(rows, signs(t, len(rows)), strict=True))


def zeros(size: int) -> Vector:
    return (ZERO,) * size


def dot(u: Sequence[Fraction], v: Sequence[Fraction]) -> Fraction:
    # One fraction is reduced at the end, which is several times quicker than one for each term.
    top, bottom = 0, 1
    for x, y in zip(u, v, strict=True):
        p, q = x.numerator * y.numerator, x.denominator * y.denominator
        if q == bottom:
            top += p
        else:
            common = math.gcd(bottom, q)
            top, bottom = top * (q // common) + p * (bottom // common), bottom * (q // common)
    return Fraction(top, bottom)


def scale(factor: Fraction | int, v: Iterable[Fraction]) -> Vector:
    return tuple(factor * x for x in v)


def add(u: Vector, v: Vector) -> Vector:
    return tuple(x + y for x, y in zip(u, v, strict=True))


def subtract(u: Vector, v: Vector) -> Vector:
    return tuple(x - y for x, y in zip(u, v, strict=True))


def multiply(u: Vector, v: Vector) -> Vector:
    return tuple(x * y for x, y in zip(u, v, strict=True))


def transpose(A: Sequence[Vector]) -> Matrix:
    return tuple(zip(*A, strict=True))


def apply(A: Sequence[Vector], v: Sequence[Fraction]) -> Vector:
    """Av."""
    return tuple(dot(row, v) for row in A)


def combine(coefficients: Sequence[Fraction], rows: Sequence[Vector]) -> Vector:
    """Σ c_i·row_i, that is, Aᵀc."""
    return apply(transpose(rows), coefficients)


def gram(rows: Sequence[Vector], weights: Vector) -> Matrix:
    """Σ s_i·row_i·row_iᵀ, that is, AᵀSA."""
    A = _to_flint(rows)
    counted = A if set(weights) == {1} else _to_flint(list(map(scale, weights, rows)))
    return _from_flint(A.transpose() * counted)


def outer(u: Vector, v: Vector) -> Matrix:
    return tuple(scale(x, v) for x in u)


def mix(p: Fraction | int, A: Matrix, q: Fraction | int, B: Matrix) -> Matrix:
    """pA + qB."""
    return tuple(add(scale(p, u), scale(q, v)) for u, v in zip(A, B, strict=True))


def identity(size: int) -> Matrix:
    return tuple(tuple(Fraction(i == j) for j in range(size)) for i in range(size))


def with_diagonal(A: Matrix, added: Vector) -> Matrix:
    return tuple((*row[:j], row[j] + added[j], *row[j + 1 :]) for j, row in enumerate(A))


def trace(A: Matrix) -> Fraction:
    return sum((row[i] for i, row in enumerate(A)), ZERO)


def rank(A: Matrix) -> int:
    return _to_flint(A).rank()


def pseudo_inverse(A: Matrix) -> Matrix:
    """A⁺ = Fᵀ(CᵀAFᵀ)⁻¹Cᵀ, where the rows of F span A's rows and the columns of C its columns."""
    whole = _to_flint(A)
    reduced, r = whole.rref()
    if r == 0:
        return transpose(A)
    if r == len(A) == len(A[0]):
        return _from_flint(whole.inv())
    F = flint.fmpq_mat(reduced.tolist()[:r]).transpose()
    C = flint.fmpq_mat(whole.transpose().rref()[0].tolist()[:r])
    return _from_flint(F * (C * whole * F).solve(C))


def solve(A: Matrix, right_sides: Sequence[Vector]) -> list[Vector]:
    """A⁺v for each v, where A is square."""
    try:
        solutions = _to_flint(A).solve(_to_flint(right_sides).transpose())
    except ZeroDivisionError:
        inverse = pseudo_inverse(A)
        return [apply(inverse, v) for v in right_sides]
    return list(_from_flint(solutions.transpose()))


def log(x: Fraction) -> Fraction:
    """ln x to 60 significant digits: the one number here that cannot be exact."""
    context = decimal.Context(prec=60, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
    return Fraction(context.ln(context.divide(x.numerator, x.denominator)))


def show(x: Fraction | int, digits: int = 6) -> str:
    """A short decimal for a number of any size; `float` would overflow or round it to 0."""
    if x == 0 or Fraction(1, 10**300) < abs(Fraction(x)) < 10**300:
        return f"{float(x):.{digits}g}"
    with flint.ctx.workprec(128):
        value = flint.arb(flint.fmpq(x.numerator, x.denominator))
        return value.str(digits, radius=False)


def _to_flint(A: Sequence[Vector]) -> Any:
    return flint.fmpq_mat([[flint.fmpq(x.numerator, x.denominator) for x in row] for row in A])


def _from_flint(A: Any) -> Matrix:
    return tuple(tuple(Fraction(int(x.p), int(x.q)) for x in row) for row in A.tolist())
