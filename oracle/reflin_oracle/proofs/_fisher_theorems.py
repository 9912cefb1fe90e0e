"""Fisher's direction is the best, and for Gaussians with one covariance it is Bayes's.

In the lemmas S_w is invertible, and the inner product of u and v is uᵀS_w⁻¹v.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np
import z3

from ._claims import Claim, Fit
from ._general.lemma import Lemma
from ._general.rules import Rules
from ._general.symbols import Symbols, Term

SIZES = (20_000, 200_000)
CHANCE = 1e-4  # with which each tail bound may fail

# Two Gaussians, the negative first, and their log odds.
PRIORS, MEANS = np.array([0.75, 0.25]), np.array([[1, -2, 0], [4, 0, 1]])
COVARIANCE, MIDDLE = np.array([[6, 3, 0], [3, 6, -6], [0, -6, 12]]), MEANS.mean(axis=0)
PRIOR_ODDS, _W = math.log(PRIORS[1] / PRIORS[0]), np.linalg.solve(COVARIANCE, MEANS[1] - MEANS[0])
BAYES = np.append(_W, PRIOR_ODDS - _W @ MIDDLE)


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


def equals_bayes_on_data(fit: Fit) -> Iterator[Claim]:
    random = np.random.default_rng(0)
    for n in SIZES:
        t = np.repeat([-1, 1], (n * PRIORS).astype(int))
        X = MEANS[1 * (t > 0)] + random.multivariate_normal([0, 0, 0], COVARIANCE, n)
        a = (n - 2) * fit("fisher", X, t, threshold="bayes").a.astype(float)  # as log odds
        # From the Bayes rule: the standard deviation of the difference, and its value midway.
        distance = math.hypot(_spread(a - BAYES), (a - BAYES) @ np.append(MIDDLE, 1))
        excess, (furthest, most) = _error(a) - _error(BAYES), _bounds(n)
        text = (
            f"{n:,} samples: the rule is {distance:.3f} from Bayes (bound {furthest:.3f}), "
            f"and its error {excess:.1e} higher (bound {most:.1e})"
        )
        yield Claim("sampled", text, distance <= furthest and excess <= most)


def _spread(a: Any) -> float:
    """The standard deviation of a linear score within a class."""
    return math.sqrt(a[:-1] @ COVARIANCE @ a[:-1])


def _error(a: Any) -> float:
    """The true error of a linear rule: its score is Gaussian within each class."""
    cdf, (low, high) = NormalDist(0, _spread(a)).cdf, MEANS @ a[:-1] + a[-1]
    return PRIORS @ [cdf(low), cdf(-high)]


def _bounds(n: int) -> tuple[float, float]:
    """On the distance and the excess of error, with probability 1 − 4·CHANCE or more.

    docs/proofs.md derives them.
    """
    delta, tail = _spread(BAYES), math.sqrt(len(MIDDLE)) + math.sqrt(2 * math.log(1 / CHANCE))
    means = sum(tail / np.sqrt(n * PRIORS))
    covariance = (1 + tail / math.sqrt(n - 2)) ** 2 - 1
    direction = (means + covariance * delta) / (1 - covariance)
    offset = (delta + direction) * means / 2
    tilt = direction / delta
    noise = direction**2 + (offset + tilt * abs(PRIOR_ODDS)) ** 2
    excess = noise / ((1 - tilt) ** 2 * 4 * delta * math.sqrt(2 * math.pi))
    return math.hypot(direction, offset), excess
