"""Fisher's direction is the best, and for Gaussians with one covariance it is Bayes's."""

import math
from collections.abc import Iterator
from fractions import Fraction
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .. import textbook
from .._exact import ONE, determinant, log, pseudo_inverse
from ._claims import FLAT, REGULAR, TOLERANCE, UNEVEN, Claim, Fit, close, exact, scatter
from ._claims import is_positive_semidefinite as is_semidefinite

SIZES = (20_000, 200_000)
TEST_SIZE = 1_000_000
CHANCE = 1e-4  # with which each tail bound may fail


def optimality(fit: Fit) -> Iterator[Claim]:
    def is_best(X: Any, a: Any, slack: Any = TOLERANCE) -> bool:
        """No v has J_F(v) > J exactly when J·S_w − S_b is positive semidefinite."""
        w, (S_w, (low, high)) = np.array(a[:-1]), scatter(X, UNEVEN)
        J = (w @ (high - low)) ** 2 / (w @ S_w @ w or 1)
        return is_semidefinite(J * (1 + slack) * S_w - np.outer(high - low, high - low))

    holds = is_best(REGULAR, textbook.fisher(REGULAR, UNEVEN).a, 0)
    yield Claim("exact", "3 points against 5: no direction at all beats the twin's", holds)
    yield Claim("rounded", "nor the fitted one", is_best(REGULAR, fit("fisher", REGULAR, UNEVEN).a))
    holds = not is_best(FLAT, fit("fisher", FLAT, UNEVEN, pseudo_inverse=True).a)
    yield Claim("counterexample", "with S_w singular, the plain pseudo-inverse is beaten", holds)


def equals_bayes(fit: Fit) -> Iterator[Claim]:
    equal, unequal = _Population(1), _Population(3)
    text = "3 dimensions, priors 1:3: the densities' log odds are the twin's rule, term by term"
    yield Claim("exact", text, equal.is_the_twins_rule())
    a = fit("fisher", equal.X, equal.t, threshold="bayes", ddof=0).a
    holds = close(len(equal.X) * a, equal.bayes)
    yield Claim("rounded", "so is the rule fitted to data with exactly those moments", holds)
    text = "with unequal covariances a quadratic term remains"
    yield Claim("counterexample", text, not unequal.is_the_twins_rule())

    rng, least = np.random.default_rng(0), equal.error(equal.bayes)
    for n in SIZES:
        a, (furthest, most) = equal.fit_to_sample(fit, rng, n), equal.bounds(n)
        distance, excess = equal.distance(a), equal.error(a) - least
        text = (
            f"{n:,} samples: the rule is {distance:.3f} from Bayes (bound {furthest:.3f}), "
            f"and its error {excess:.1e} higher (bound {most:.1e})"
        )
        yield Claim("sampled", text, distance <= furthest and excess <= most)

    # Hoeffding, for the mean of differences that lie from −1 to 1.
    noise = math.sqrt(2 * math.log(1 / CHANCE) / TEST_SIZE)
    for basis, population in ("counterexample", unequal), ("sampled", equal):
        fitted, bayes = population.test_errors(population.fit_to_sample(fit, rng, n), rng)
        text = (
            f"{'equal' if population is equal else 'unequal'} covariances, {TEST_SIZE:,} new "
            f"samples: {fitted:.2%} wrong against Bayes's {bayes:.2%} ({most + noise:.2%} allowed)"
        )
        yield Claim(basis, text, (fitted - bayes <= most + noise) == (population is equal))
    text = f"the formula gives Bayes's error as {least:.2%} (within {noise / 2:.2%})"
    yield Claim("sampled", text, abs(least - bayes) <= noise / 2)


class _Gaussian(NamedTuple):
    prior: Fraction
    mean: Any
    covariance: Any

    def exponent(self) -> Any:
        """−½(x − m)ᵀΣ⁻¹(x − m), as a quadratic form in (x, 1)."""
        shift = np.c_[np.eye(len(self.mean), dtype=int), -self.mean]
        return -shift.T @ np.array(pseudo_inverse(self.covariance.tolist())) @ shift / 2

    def squared_height(self) -> Fraction:
        """The square of what multiplies exp(exponent) in prior × density, without its (2π)^−d."""
        return self.prior**2 / determinant(self.covariance)

    def sample(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.multivariate_normal(self.mean.astype(float), self.covariance.astype(float), n)


class _Population:
    """Two Gaussians, and a small data set with exactly their priors, means and covariances.

    The positive class is `spread` times as wide. The Bayes rule comes from the densities alone:
    with z = (x, 1), ln P(+|x)/P(−|x) = zᵀ·odds·z + ½·ln(squared_ratio).
    """

    def __init__(self, spread: int) -> None:
        axes = exact([[3, 0, 0], [3, 3, 0], [0, -3, 6]])
        offsets, low, high = np.r_[axes, -axes], exact([1, -2, 0]), exact([4, 0, 1])
        self.X = np.r_[np.tile(low + offsets, (3, 1)), high + spread * offsets]
        self.t, covariance = [-1] * 18 + [1] * 6, offsets.T @ offsets / 6
        self.negative = _Gaussian(ONE * 3 / 4, low, covariance)
        self.positive = _Gaussian(ONE / 4, high, spread**2 * covariance)
        self.odds = self.positive.exponent() - self.negative.exponent()
        self.squared_ratio = self.positive.squared_height() / self.negative.squared_height()
        self.constant = log(self.squared_ratio) / 2
        self.bayes = np.append(2 * self.odds[-1, :-1], self.odds[-1, -1] + self.constant)

    def is_the_twins_rule(self) -> bool:
        # With ddof = 0 the covariance is S_w/n, so the log odds are n times the discriminant.
        n, ratio = len(self.X), Fraction(self.t.count(1), self.t.count(-1))
        midpoint = textbook.fisher(self.X, self.t)
        bayes = textbook.fisher(self.X, self.t, threshold="bayes", ddof=0)
        return (
            not self.odds[:-1, :-1].any()
            and all(self.bayes[:-1] / n == bayes.weights)
            and self.odds[-1, -1] == n * midpoint.bias
            and self.squared_ratio == ratio**2
            and n * (bayes.bias - midpoint.bias) == log(ratio)
        )

    def sample(self, rng: np.random.Generator, n: int, positives: int) -> tuple[Any, Any]:
        X = np.r_[self.negative.sample(rng, n - positives), self.positive.sample(rng, positives)]
        return X, np.repeat([-1, 1], [n - positives, positives])

    def fit_to_sample(self, fit: Fit, rng: np.random.Generator, n: int) -> Any:
        """The fitted rule on the scale of log odds. Class sizes are fixed by the priors."""
        X, t = self.sample(rng, n, int(n * self.positive.prior))
        return (n - 2) * fit("fisher", X, t, threshold="bayes").a

    def test_errors(self, a: Any, rng: np.random.Generator) -> list[float]:
        """The shares of new samples that `a` and the Bayes rule get wrong."""
        X, t = self.sample(rng, TEST_SIZE, rng.binomial(TEST_SIZE, float(self.positive.prior)))
        Z = np.c_[X, np.ones(len(X))]
        bayes = np.sum(Z @ self.odds.astype(float) * Z, axis=1) + float(self.constant)
        return [float(np.mean(t * scores < 0)) for scores in (Z @ a.astype(float), bayes)]

    def spread(self, a: Any) -> float:
        """The standard deviation of a linear score within a class."""
        return math.sqrt(a[:-1] @ self.negative.covariance @ a[:-1])

    def distance(self, a: Any) -> float:
        """From the Bayes rule: the standard deviation of the difference, and its value midway."""
        miss, centre = a - self.bayes, (self.negative.mean + self.positive.mean) / 2
        return math.hypot(self.spread(miss), miss @ np.append(centre, 1))

    def error(self, a: Any) -> float:
        """The true error of a linear rule: its score is Gaussian within each class."""
        cdf, sides = NormalDist(0, self.spread(a)).cdf, {1: self.negative, -1: self.positive}
        return sum(x.prior * cdf(sign * a @ np.append(x.mean, 1)) for sign, x in sides.items())

    def bounds(self, n: int) -> tuple[float, float]:
        """On the distance and the excess of error, with probability 1 − 4·CHANCE or more.

        docs/proofs.md derives them.
        """
        delta, priors = self.spread(self.bayes), (self.negative.prior, self.positive.prior)
        tail = math.sqrt(len(self.X[0])) + math.sqrt(2 * math.log(1 / CHANCE))
        means = sum(tail / math.sqrt(n * prior) for prior in priors)
        covariance = (1 + tail / math.sqrt(n - 2)) ** 2 - 1
        direction = (means + covariance * delta) / (1 - covariance)
        offset = (delta + direction) * means / 2
        tilt = direction / delta
        noise = direction**2 + (offset + tilt * abs(math.log(priors[1] / priors[0]))) ** 2
        excess = noise / ((1 - tilt) ** 2 * 4 * delta * math.sqrt(2 * math.pi))
        return math.hypot(direction, offset), excess
