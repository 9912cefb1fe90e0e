"""Fisher's direction is the best, and for Gaussians with one covariance it is Bayes's.

In the lemmas S_w is invertible, and the inner product of u and v is uᵀS_w⁻¹v.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import z3

from .._exact import ONE, determinant, log, pseudo_inverse
from ._claims import FLAT, REGULAR, TOLERANCE, UNEVEN, Claim, Fit, close, exact, scatter
from ._general.lemma import Lemma
from ._general.rules import Rules
from ._general.symbols import Symbols, Term

SIZES = (20_000, 200_000)
CHANCE = 1e-4  # with which each tail bound may fail


class _Fit:
    def __init__(self, s: Symbols, rules: Rules, **options: Any) -> None:
        vectors = s.vectors("low delta x other another")
        self.low, self.delta, self.x = vectors[:3]
        self.counts = [s.positive("negatives"), s.positive("positives")]
        products = [[u @ v for v in vectors] for u in vectors]
        self.answer = rules.fisher(s, products, self.counts, **options)
        _, self.w_delta, self.w_x = self.answer.products[:3]
        self.score = self.w_x + self.answer.bias
        self.distinct = {"the means differ": self.delta.square > 0}


def optimality(rules: Rules) -> Iterator[Lemma]:
    s = Symbols()
    fit = _Fit(s, rules)
    delta, x = fit.delta, fit.x
    yield s.lemma(
        "rule: the weights are S_w^-1 D, with D the difference of the means",
        fit.distinct,
        {
            "w.x = D' S_w^-1 x for every x": fit.w_x == delta @ x,
            "converged": fit.answer.status["converged"],
        },
    )
    zero = z3.And([x == 0 for x in (*fit.answer.products, fit.answer.bias)])
    yield s.lemma(
        "no direction",
        {"the means are equal": delta.square == 0},
        {"it says so, and a = 0": z3.And(fit.answer.status["no_direction"], zero)},
    )
    # Any direction u is S_w⁻¹x for some x. And wᵀS_w w is wᵀΔ, since S_w w = Δ.
    J_u, J_w = (delta @ x) * (delta @ x) / x.square, fit.w_delta * fit.w_delta / fit.w_delta
    yield s.lemma(
        "maximum: J_F(u) = (u.D)^2 / u'S_w u",
        fit.distinct | {"u != 0": x.square > 0},
        {"J_F(u) <= J_F(w)": J_u <= J_w},
    )


def equals_bayes(rules: Rules) -> Iterator[Lemma]:
    s = Symbols()
    ddof, given = s.number("ddof"), [s.positive("prior0"), s.positive("prior1")]
    fit = _Fit(s, rules, threshold="bayes")
    title = "the bayes threshold by default, with ddof = 2 and the classes' shares as priors"
    yield _is_log_odds(s, title, fit, fit.counts, 2, {})
    fit = _Fit(s, rules, threshold="bayes", priors=given, ddof=ddof)
    yield _is_log_odds(s, "the bayes threshold with any priors and ddof", fit, given, ddof, {})
    yield s.lemma(
        "no covariance",
        fit.distinct | {"n <= ddof": z3.Sum(fit.counts) <= ddof},
        {"the input is called invalid": fit.answer.status["invalid_input"]},
    )
    equal = {"the priors are equal": given[0] == given[1]}
    yield _is_log_odds(s, "the midpoint, which is the default", _Fit(s, rules), given, 2, equal)


def _is_log_odds(
    s: Symbols, title: str, fit: _Fit, priors: list[Term], ddof: Term, premises: dict[str, Term]
) -> Lemma:
    divisor, (d, own0, own1) = z3.Sum(fit.counts) - ddof, s.numbers("d divisor0 divisor1")

    def log_density(k: int, own: Term) -> Term:
        """Of prior times Gaussian with the covariance S_w/own, less what both classes share."""
        distance = (fit.x - fit.low - fit.delta * k).square
        return s.ln(priors[k] / z3.Sum(priors)) + d / 2 * s.ln(own) - own * distance / 2

    odds = log_density(1, own1) - log_density(0, own0)
    pooled = {
        "one class is Gaussian with the covariance S_w / (n - ddof)": own0 == divisor,
        "the other has the same covariance": own1 == own0,
    }
    freedom = {} if premises else {"n > ddof": divisor > 0}  # the midpoint never divides by it
    return s.lemma(
        title,
        fit.distinct | freedom | pooled | premises,
        {
            "(n - ddof) g(x) = ln P(+|x) - ln P(-|x) for every x": z3.And(
                divisor * fit.score == odds,
                fit.answer.odds_scale == divisor,
                fit.answer.status["converged"],
            )
        },
    )


def optimality_on_data(fit: Fit) -> Iterator[Claim]:
    def is_best(X: Any, **options: Any) -> bool:
        """No v has J_F(v) > J exactly when J·S_w − S_b is positive semidefinite."""
        w, (S_w, (low, high)) = fit("fisher", X, UNEVEN, **options).a[:-1], scatter(X, UNEVEN)
        J = (w @ (high - low)) ** 2 / (w @ S_w @ w or 1)
        (p, q), (_, r) = J * (1 + TOLERANCE) * S_w - np.outer(high - low, high - low)
        return min(p, r, p * r - q * q) >= 0

    yield Claim("rounded", "3 points against 5: no direction beats the fitted", is_best(REGULAR))
    holds = not is_best(FLAT, pseudo_inverse=True)
    yield Claim("counterexample", "with S_w singular, the plain pseudo-inverse is beaten", holds)


def equals_bayes_on_data(fit: Fit) -> Iterator[Claim]:
    equal, unequal = _Population(1), _Population(3)
    text = "3 dimensions, priors 1:3, exactly those moments: the rule is the densities' log odds"
    yield Claim("rounded", text, equal.is_fitted(fit))
    yield Claim("counterexample", "with unequal covariances it is not", not unequal.is_fitted(fit))

    rng, least = np.random.default_rng(0), equal.error(equal.bayes)
    for n in SIZES:
        a, (furthest, most) = equal.fit_to_sample(fit, rng, n), equal.bounds(n)
        distance, excess = equal.distance(a), equal.error(a) - least
        text = (
            f"{n:,} samples: the rule is {distance:.3f} from Bayes (bound {furthest:.3f}), "
            f"and its error {excess:.1e} higher (bound {most:.1e})"
        )
        yield Claim("sampled", text, distance <= furthest and excess <= most)


class _Gaussian(NamedTuple):
    prior: Fraction
    mean: Any
    covariance: Any

    def log_density(self) -> Any:
        """ln(prior × density) + (d/2)·ln 2π, as a quadratic form in (x, 1)."""
        shift = np.c_[np.eye(len(self.mean), dtype=int), -self.mean]
        form = -shift.T @ np.array(pseudo_inverse(self.covariance.tolist())) @ shift / 2
        form[-1, -1] += log(self.prior**2 / determinant(self.covariance)) / 2
        return form


class _Population:
    """Two Gaussians, and a small data set with exactly their priors, means and covariances.

    The positive class is `spread` times as wide. The Bayes rule comes from the densities alone:
    with z = (x, 1), ln P(+|x)/P(−|x) = zᵀ·odds·z.
    """

    def __init__(self, spread: int) -> None:
        axes = exact([[3, 0, 0], [3, 3, 0], [0, -3, 6]])
        offsets, low, high = np.r_[axes, -axes], exact([1, -2, 0]), exact([4, 0, 1])
        self.X = np.r_[np.tile(low + offsets, (3, 1)), high + spread * offsets]
        self.t, covariance = [-1] * 18 + [1] * 6, offsets.T @ offsets / 6
        self.negative = _Gaussian(ONE * 3 / 4, low, covariance)
        self.positive = _Gaussian(ONE / 4, high, spread**2 * covariance)
        self.odds = self.positive.log_density() - self.negative.log_density()
        self.bayes = np.append(2 * self.odds[-1, :-1], self.odds[-1, -1])

    def is_fitted(self, fit: Fit) -> bool:
        # With ddof = 0 the covariance is S_w/n, so the log odds are n times the discriminant.
        a = fit("fisher", self.X, self.t, threshold="bayes", ddof=0).a
        return not self.odds[:-1, :-1].any() and close(len(self.X) * a, self.bayes)

    def fit_to_sample(self, fit: Fit, rng: np.random.Generator, n: int) -> Any:
        """The fitted rule on the scale of log odds. Class sizes are fixed by the priors."""
        low, high = (
            rng.multivariate_normal(mean.astype(float), covariance.astype(float), int(n * prior))
            for prior, mean, covariance in (self.negative, self.positive)
        )
        t = np.repeat([-1, 1], [len(low), len(high)])
        return (n - 2) * fit("fisher", np.r_[low, high], t, threshold="bayes").a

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
