"""Exact arithmetic on whole inputs. Only the result is rounded, to be set beside an answer."""

from functools import cached_property, lru_cache
from typing import Any

import flint
import numpy as np

from .._case import Case, augmented

SAMPLE, STEP = 40, 96  # binary places


def whole(values: Any, places: int) -> list[int]:
    return [int(v) for v in np.ldexp(np.asarray(values, float), places).tolist()]


def exact(values: Any) -> Any:
    """A number as a rational, or a table of numbers as a matrix of them."""
    if np.ndim(values) == 0:
        return flint.fmpq(*float(values).as_integer_ratio())
    return flint.fmpq_mat([[exact_float(v) for v in row] for row in np.asarray(values).tolist()])


def exact_float(value: float) -> Any:
    return flint.fmpq(*value.as_integer_ratio())


def rounded(matrix: Any) -> np.ndarray:
    entries = [int(v.p) / int(v.q) for v in matrix.entries()]
    return np.array(entries).reshape(matrix.nrows(), matrix.ncols())


def solve(S: Any, right: Any) -> Any:
    """The shortest solution, for a symmetric S."""
    try:
        return S.solve(right)
    except ZeroDivisionError:
        reduced, rank = S.rref()
        if not rank:
            return right * 0
        basis = flint.fmpq_mat(reduced.tolist()[:rank])
        return basis.transpose() * (basis * S * basis.transpose()).solve(basis * right)


class Moments:
    """Of each class in the order of the labels, the negative one first."""

    def __init__(self, case: Case) -> None:
        self.n = np.array([len(group) for group in case.groups])
        self.d = case.X.shape[1]
        self._rows = [exact(augmented(group)) for group in case.groups]

    @cached_property
    def grams(self) -> list[Any]:
        """[X 1]ᵀ[X 1]."""
        return [A.transpose() * A for A in self._rows]

    @cached_property
    def sums(self) -> list[Any]:
        """[X 1]ᵀ1."""
        return [flint.fmpq_mat([row[-1:] for row in gram.tolist()]) for gram in self.grams]

    @cached_property
    def means(self) -> list[Any]:
        pairs = zip(self.sums, self.n.tolist(), strict=True)
        return [flint.fmpq_mat(total.tolist()[:-1]) / n for total, n in pairs]

    @cached_property
    def scatters(self) -> list[Any]:
        raw = (flint.fmpq_mat([row[:-1] for row in gram.tolist()[:-1]]) for gram in self.grams)
        triples = zip(raw, self.means, self.n.tolist(), strict=True)
        return [S - n * m * m.transpose() for S, m, n in triples]

    @cached_property
    def m(self) -> np.ndarray:
        return np.hstack([rounded(mean) for mean in self.means]).T

    @cached_property
    def S(self) -> np.ndarray:
        return np.array([rounded(scatter) for scatter in self.scatters])

    @property
    def S_w(self) -> np.ndarray:
        return self.S.sum(axis=0)

    @property
    def delta(self) -> np.ndarray:
        return self.m[1] - self.m[0]


moments = lru_cache(1024)(Moments)


def weighed(matrices: list[Any], weights: Any) -> Any:
    terms = [exact(weight) * matrix for matrix, weight in zip(matrices, weights, strict=True)]
    return sum(terms[1:], terms[0])
