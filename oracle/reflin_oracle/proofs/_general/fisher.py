"""Fisher's rule for an invertible S_w. The inner product of u and v is here uᵀS_w⁻¹v."""

from collections.abc import Iterator
from typing import Any

import z3

from .lemma import Lemma
from .rules import Rules
from .symbols import Symbols, Term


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
    yield Lemma(
        s,
        "rule: the weights are S_w^-1 D, with D the difference of the means",
        fit.distinct,
        {
            "w.x = D' S_w^-1 x for every x": fit.w_x == delta @ x,
            "converged": fit.answer.status["converged"],
        },
    )
    zero = z3.And([x == 0 for x in (*fit.answer.products, fit.answer.bias)])
    yield Lemma(
        s,
        "no direction",
        {"the means are equal": delta.square == 0},
        {"it says so, and a = 0": z3.And(fit.answer.status["no_direction"], zero)},
    )
    # Any direction u is S_w⁻¹x for some x. And wᵀS_w w is wᵀΔ, since S_w w = Δ.
    J_u, J_w = (delta @ x) * (delta @ x) / x.square, fit.w_delta * fit.w_delta / fit.w_delta
    yield Lemma(
        s,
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
    yield Lemma(
        s,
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
    return Lemma(
        s,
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
