"""Fisher's direction is the best, and for Gaussians with one covariance it is Bayes's."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .. import textbook
from .._exact import ONE, ZERO, Vector, add, apply, dot, log, matrix, mix, outer, scale, subtract
from .._exact import vector as exact_vector
from ..textbook._fisher import class_moments, within_scatter
from ._claims import TOLERANCE, Claim, Fit, close, is_positive_semidefinite
from ._gaussians import Gaussian, log_odds, normal_cdf

T = [1, 1, 1, -1, -1, -1, -1, -1]
REGULAR = [[4, 0], [8, 2], [1, 2], [0, 0], [0, 4], [1, 1], [1, 5], [2, 2]]
SINGULAR = [[1, 0], [1, 2], [1, 5], [0, 1], [0, 2], [0, 4], [0, 0], [0, 1]]

SIZES = (20_000, 200_000)
TEST_SIZE = 1_000_000
CHANCE = 1e-4  # with which each tail bound may fail


def optimality(fit: Fit) -> Iterator[Claim]:
    def is_best(X: Any, w: Vector, slack: Fraction) -> bool:
        """No v has J_F(v) > J exactly when J·S_w − S_b is positive semidefinite."""
        classes = class_moments(matrix(X), T, (ONE,) * len(T))
        S_w, delta = within_scatter(classes), subtract(classes[1].mean, classes[0].mean)
        J = dot(w, delta) ** 2 / (dot(w, apply(S_w, w)) or 1)
        return is_positive_semidefinite(mix(J * (1 + slack), S_w, -1, outer(delta, delta)))

    holds = is_best(REGULAR, textbook.fisher(REGULAR, T).weights, ZERO)
    yield Claim("exact", "3 points against 5: no direction at all beats the twin's", holds)
    holds = is_best(REGULAR, fit("fisher", REGULAR, T).a[:-1], TOLERANCE)
    yield Claim("rounded", "nor the fitted one", holds)
    holds = not is_best(SINGULAR, fit("fisher", SINGULAR, T, pseudo_inverse=True).a[:-1], TOLERANCE)
    yield Claim("counterexample", "with S_w singular, the plain pseudo-inverse is beaten", holds)


def equals_bayes(fit: Fit) -> Iterator[Claim]:
    equal, unequal = _Population.with_spread(1), _Population.with_spread(3)
    text = "3 dimensions, priors 1:3: the densities' log odds are the twin's rule, term by term"
    yield Claim("exact", text, equal.is_the_twins_rule())
    a = fit("fisher", equal.X, equal.t, threshold="bayes", ddof=0).a
    holds = close(scale(len(equal.X), a), equal.linear_rule())
    yield Claim("rounded", "so is the rule fitted to data with exactly those moments", holds)
    text = "with unequal covariances a quadratic term remains"
    yield Claim("counterexample", text, not unequal.is_the_twins_rule())

    rng = np.random.default_rng(0)
    for n in SIZES:
        a = equal.fit_to_sample(fit, rng, n)
        distance, bounds = equal.distance(a), equal.bounds(n)
        excess = equal.error(a) - equal.error(equal.linear_rule())
        text = (
            f"{n:,} samples: the rule is {distance:.3f} from Bayes (bound {bounds.distance:.3f}), "
            f"and its error {excess:.1e} higher (bound {bounds.excess:.1e})"
        )
        yield Claim("sampled", text, distance <= bounds.distance and excess <= bounds.excess)

    for basis, population in ("sampled", equal), ("counterexample", unequal):
        a = population.fit_to_sample(fit, rng, SIZES[-1])
        fitted, bayes = population.test_errors(a, rng)
        # Hoeffding, for the mean of differences that lie from −1 to 1.
        noise = math.sqrt(2 * math.log(1 / CHANCE) / TEST_SIZE)
        allowed = equal.bounds(SIZES[-1]).excess + noise
        text = (
            f"{'equal' if population is equal else 'unequal'} covariances, {TEST_SIZE:,} new "
            f"samples: {fitted:.2%} wrong against Bayes's {bayes:.2%} ({allowed:.2%} more allowed)"
        )
        yield Claim(basis, text, (fitted - bayes <= allowed) == (population is equal))
        if population is equal:
            formula = equal.error(equal.linear_rule())
            text = f"the formula gives Bayes's error as {formula:.2%} (within {noise / 2:.2%})"
            yield Claim("sampled", text, abs(formula - bayes) <= noise / 2)


class _Bounds(NamedTuple):
    distance: float
    excess: float


class _Population(NamedTuple):
    """Two Gaussians, and a small data set with exactly their priors, means and covariances."""

    negative: Gaussian
    positive: Gaussian
    X: list[Vector]
    t: list[int]

    @staticmethod
    def with_spread(spread: int) -> "_Population":
        """The positive class is `spread` times as wide as the negative."""
        axes = matrix([[3, 0, 0], [3, 3, 0], [0, -3, 6]])  # six points, ± each, have covariance:
        covariance = matrix([[6, 3, 0], [3, 6, -6], [0, -6, 12]])
        offsets = [scale(sign, axis) for axis in axes for sign in (1, -1)]
        low, high = exact_vector([1, -2, 0]), exact_vector([4, 0, 1])
        X = [add(low, x) for x in offsets] * 3 + [add(high, scale(spread, x)) for x in offsets]
        wider = tuple(scale(spread**2, row) for row in covariance)
        negative, positive = Gaussian(ONE * 3 / 4, low, covariance), Gaussian(ONE / 4, high, wider)
        return _Population(negative, positive, X, [-1] * 18 + [1] * 6)

    def is_the_twins_rule(self) -> bool:
        odds, n = log_odds(self.negative, self.positive), len(self.X)
        # With ddof = 0 the covariance is S_w/n, so the log odds are n times the discriminant.
        midpoint = textbook.fisher(self.X, self.t)
        bayes = textbook.fisher(self.X, self.t, threshold="bayes", ddof=0)
        terms = {(): n * midpoint.bias} | {(j,): n * w for j, w in enumerate(bayes.weights)}
        ratio = Fraction(self.t.count(1), self.t.count(-1))
        return (
            odds.polynomial == {key: c for key, c in terms.items() if c}
            and odds.squared_ratio == ratio**2
            and n * (bayes.bias - midpoint.bias) == log(ratio)
        )

    def linear_rule(self) -> Vector:
        odds = log_odds(self.negative, self.positive)
        w = [odds.polynomial.get((j,), ZERO) for j in range(len(self.X[0]))]
        return (*w, odds.polynomial.get((), ZERO) + log(odds.squared_ratio) / 2)

    def fit_to_sample(self, fit: Fit, rng: np.random.Generator, n: int) -> Vector:
        """The fitted rule on the scale of log odds. Class sizes are fixed by the priors."""
        sizes = [int(n * group.prior) for group in (self.negative, self.positive)]
        X = np.r_[self.negative.sample(rng, sizes[0]), self.positive.sample(rng, sizes[1])]
        return scale(n - 2, fit("fisher", X, np.repeat([-1, 1], sizes), threshold="bayes").a)

    def spread_along(self, w: Vector) -> float:
        return math.sqrt(dot(w, apply(self.negative.covariance, w)))

    def distance(self, a: Vector) -> float:
        """From the Bayes rule: the standard deviation of the difference, and its value midway."""
        miss = subtract(a, self.linear_rule())
        centre = scale(ONE / 2, add(self.negative.mean, self.positive.mean))
        return math.hypot(self.spread_along(miss[:-1]), dot(miss, (*centre, ONE)))

    def error(self, a: Vector) -> float:
        """The true error of a linear rule: its score is Gaussian within each class."""
        spread = self.spread_along(a[:-1]) or math.inf
        return sum(
            float(group.prior) * normal_cdf(sign * float(dot(a, (*group.mean, ONE))) / spread)
            for sign, group in ((1, self.negative), (-1, self.positive))
        )

    def test_errors(self, a: Vector, rng: np.random.Generator) -> tuple[float, float]:
        """The shares of new samples that `a` and the Bayes rule get wrong."""
        positives = rng.binomial(TEST_SIZE, float(self.positive.prior))
        X = np.r_[
            self.positive.sample(rng, positives), self.negative.sample(rng, TEST_SIZE - positives)
        ]
        truth = np.arange(TEST_SIZE) < positives
        fitted = X @ np.array(a[:-1], dtype=float) + float(a[-1])
        bayes = log_odds(self.negative, self.positive)(X)
        return np.mean((fitted >= 0) != truth), np.mean((bayes >= 0) != truth)

    def bounds(self, n: int) -> _Bounds:
        """Both hold with probability 1 − 4·CHANCE or more. docs/proofs.md derives them."""
        delta = self.spread_along(self.linear_rule()[:-1])
        priors = self.negative.prior, self.positive.prior
        tail = math.sqrt(len(self.X[0])) + math.sqrt(2 * math.log(1 / CHANCE))
        means = sum(tail / math.sqrt(n * prior) for prior in priors)
        covariance = (1 + tail / math.sqrt(n - 2)) ** 2 - 1
        direction = (means + covariance * delta) / (1 - covariance)
        offset = (delta + direction) * means / 2
        tilt = direction / delta
        noise = direction**2 + (offset + tilt * abs(math.log(priors[1] / priors[0]))) ** 2
        excess = noise / ((1 - tilt) ** 2 * 4 * delta * math.sqrt(2 * math.pi))
        return _Bounds(math.hypot(direction, offset), excess)
