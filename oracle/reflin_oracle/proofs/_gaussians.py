"""The Bayes rule for two Gaussians, from their densities alone. Nothing here knows of Fisher."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._exact import Matrix, Vector, determinant, log, pseudo_inverse

# Keyed by the indices of a monomial's factors: () is the constant, (0,) is x0 and (0, 1) is x0·x1.
Polynomial = dict[tuple[int, ...], Fraction]


class Gaussian(NamedTuple):
    prior: Fraction
    mean: Vector
    covariance: Matrix

    def exponent(self) -> Polynomial:
        """−½ Σ_ij (x_i − m_i)·Σ⁻¹_ij·(x_j − m_j), multiplied out."""
        terms: Polynomial = defaultdict(Fraction)
        for i, row in enumerate(pseudo_inverse(self.covariance)):
            for j, entry in enumerate(row):
                for left, p in ((i,), 1), ((), -self.mean[i]):
                    for right, q in ((j,), 1), ((), -self.mean[j]):
                        terms[tuple(sorted(left + right))] -= entry * p * q / 2
        return terms

    def squared_height(self) -> Fraction:
        """The square of what multiplies exp(exponent) in prior × density, without its (2π)^−d."""
        return self.prior**2 / determinant(self.covariance)

    def sample(self, rng: np.random.Generator, n: int) -> np.ndarray:
        root = np.linalg.cholesky(np.array(self.covariance, dtype=float))
        return np.array(self.mean, dtype=float) + rng.standard_normal((n, len(root))) @ root.T


class LogOdds(NamedTuple):
    """ln P(+|x)/P(−|x) = polynomial(x) + ½·ln(squared_ratio). The logarithm stays a symbol."""

    polynomial: Polynomial
    squared_ratio: Fraction

    def __call__(self, X: np.ndarray) -> np.ndarray:
        terms = (float(c) * X[:, list(key)].prod(axis=1) for key, c in self.polynomial.items())
        return sum(terms, np.full(len(X), float(log(self.squared_ratio)) / 2))


def log_odds(negative: Gaussian, positive: Gaussian) -> LogOdds:
    top, bottom = positive.exponent(), negative.exponent()
    difference = {key: top[key] - bottom[key] for key in top if top[key] != bottom[key]}
    return LogOdds(difference, positive.squared_height() / negative.squared_height())


def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2
