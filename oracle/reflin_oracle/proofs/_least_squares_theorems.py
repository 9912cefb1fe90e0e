"""Least squares, Ho-Kashyap, the descent, and the gradients that the rules follow.

Of the factorisation, only the normal equations are assumed: its error is orthogonal to the
scores of every discriminant.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import z3

from ._claims import UNEVEN, Claim, Fit, close, exact
from ._general.lemma import Lemma
from ._general.rules import Rules, Step, arbitrary_sample, ends, if_present, one_if
from ._general.symbols import COORDINATE, Symbols, Term


def _is_the_fit(step: Step) -> dict[str, Term]:
    return {"the answer is the factorisation's fit": z3.And(step.kept == 0, step.scale == 1)}


def equals_fisher(rules: Rules) -> Iterator[Lemma]:
    s = Symbols()
    sample, _ = arbitrary_sample(s, weighted=True)
    step = rules.step(s, "least-squares", sample, targets="balanced")
    positive = s.flag("positive_i")
    shares = [sample.weight * one_if(side) for side in (positive, ~positive)]
    n, (plus, minus) = s.sum(sample.weight), map(s.sum, shares)
    yield s.lemma(
        "rule: balanced targets",
        {"both classes are present": z3.And(plus > 0, minus > 0)},
        {
            "g(x) is fitted to n/n+ for a positive sample, and -n/n- for a negative": step.handed
            == z3.If(positive, n / plus, -n / minus)
        }
        | _is_the_fit(step),
    )

    w_x, u_x, w0, u0, high, low = s.numbers("wx_i ux_i w0 u0 high low")
    error = sample.weight * (w_x + w0 - z3.If(positive, high, low)) * (u_x + u0)

    def by_class(high: Term, low: Term, u0: Term, cross: Term, *sums: Term) -> Term:
        """Σ error, from Σ w·x u·x and each class's size, Σ w·x and Σ u·x."""
        classes = zip((high, low), (sums[:3], sums[3:]), strict=True)
        return cross + z3.Sum([u0 * W + (w0 - b) * (U + u0 * N) for b, (N, W, U) in classes])

    terms = [share * factor for share in shares for factor in (1, w_x, u_x)]
    expands = s.of_sums(
        lambda total, *sums: total == by_class(high, low, u0, *sums),
        *(error, sample.weight * w_x * u_x, *terms),
    )
    yield s.lemma(
        "normal equations: for any (u, u0), E(u, u0) = sum of (g(x) - target) (u.x + u0)",
        {},
        {"E depends only on the classes' sizes and means, and on u'S_w w": expands},
    )

    plus, minus = s.positive("positives"), s.positive("negatives")
    n, (w_plus, w_minus, u_plus, u_minus, within) = plus + minus, s.numbers("w1 w2 u1 u2 uSw")
    cross = within + plus * w_plus * u_plus + minus * w_minus * u_minus

    def E(u: int, u0: int) -> Term:
        sums = plus, plus * w_plus, u * plus * u_plus, minus, minus * w_minus, u * minus * u_minus
        return by_class(n / plus, -n / minus, u0, u * cross, *sums)

    kappa = n - plus * minus / n * (w_plus - w_minus)
    yield s.lemma(
        "direction, with D the difference of the means and c = n - (n+ n- / n) w.D",
        {"E(0, 1) = 0": E(0, 1) == 0, "E(u, 0) = 0": E(1, 0) == 0},
        {
            "w0 = -w.(overall mean)": n * w0 == -(plus * w_plus + minus * w_minus),
            "u'S_w w = c u.D for every u, so S_w w = c D": within == kappa * (u_plus - u_minus),
        },
    )
    (delta,) = s.vectors("delta")
    yield s.lemma(
        "sign, for an invertible S_w",
        {"w = c S_w^-1 D": w_plus - w_minus == kappa * delta.square},
        {"c > 0": kappa > 0},
    )


def ho_kashyap(rules: Rules) -> Iterator[Lemma]:
    s = Symbols()
    sample, y = arbitrary_sample(s)
    c, b, present = s.number("rate"), sample.carried, s.flag("present_i")
    a, fit, refit, v = s.vectors("a fit refit v")
    step = rules.step(s, "ho-kashyap", sample, rate=c)
    e, raised = fit @ y - b, step.carried
    yield s.lemma(
        "rule: a step fits Ya to b, and raises b by the error e = Ya - b",
        {},
        {
            "b begins at 1, or at start.y if that is more": step.first
            == z3.If(a @ y > 1, a @ y, 1),
            "the targets are b": if_present(s, step.handed * sample.t == b),
            "b' = b + rate (e + |e|)": if_present(s, raised == b + c * (e + z3.Abs(e))),
            "it reports |e|^2": step.criterion == s.sum(sample.weight * e * e),
        }
        | _is_the_fit(step),
    )
    yield s.lemma("b never falls", {"rate > 0": c > 0}, {"b' >= b": if_present(s, raised >= b)})

    next_e = refit @ y - raised
    terms = (sample.weight * x for x in (e * e, next_e * next_e, next_e * ((fit - refit) @ y)))
    falls = s.of_sums(lambda before, after, cross: after + 2 * cross <= before, *terms)
    yield s.lemma(
        "|e| never rises, since the normal equations of a' make e'.Y(a - a') = 0",
        {"rate > 0": c > 0, "rate <= 1": c <= 1},
        {"|e'|^2 + 2 e'.Y(a - a') <= |e|^2, for any a'": falls},
    )

    nowhere_above, somewhere_below = s.all(if_present(s, e <= 0)), s.any(z3.And(present, e < 0))
    verdict = ends(
        step,
        converged=s.all(if_present(s, fit @ y > 0)),
        not_separable=z3.And(nowhere_above, somewhere_below),
        stalled=nowhere_above,
    )
    yield s.lemma(
        "verdict, at any step of a run",
        {},
        {"converged just when Ya > 0; otherwise refused just when e <= 0 and e != 0": verdict},
    )
    witness = -sample.weight * e
    yield s.lemma(
        "a refusal is a witness: the normal equations make -e.Yv = 0, so no v is a separator",
        {"it refuses": step.status["not_separable"], "v.y >= 1": if_present(s, v @ y >= 1)},
        {
            "-e >= 0, and some entry is > 0": z3.And(witness >= 0, somewhere_below),
            "-e.Yv >= sum of -e": s.of_sums(lambda u, w: u >= w, witness * (v @ y), witness),
        },
    )


def descent(rules: Rules) -> Iterator[Lemma]:
    s = Symbols()
    sample, y = arbitrary_sample(s, weighted=True)
    (rate, b, largest), (a, z, g, Yz, Yg) = s.numbers("rate b_i L"), s.vectors("a z g Yz Yg")
    trace = s.sum(sample.weight * y.square)

    def descends(step: Step, rate: Term, b: Term) -> Term:
        rho = step.scale * step.handed * sample.t
        return z3.And(step.kept == 1, rho == -rate * sample.weight * (a @ y - b))

    step = rules.step(s, "least-squares-descent", sample, rate=rate, targets=b)
    yield s.lemma(
        "rule: a step follows g = Y'(Ya - b)",
        {"the run goes on": step.status["running"]},
        {"a' = a - rate g": descends(step, rate, b)},
    )
    # g = YᵀYz, so moving a Y across gives these two.
    adjoint = z3.And(Yz.square == z @ g, Yz @ Yg == g.square)
    yield s.lemma(
        "contraction of z = a - a*, for a solution a* and L the largest eigenvalue of Y'Y",
        {
            "g = Y'Yz": adjoint,
            "g != 0": g.square > 0,
            "|Yg|^2 <= L |g|^2": Yg.square <= largest * g.square,
            "rate > 0": rate > 0,
            "rate L < 2": rate * largest < 2,
        },
        {"|z - rate g| < |z|": (z - g * rate).square < z.square},
    )
    step = rules.step(s, "least-squares-descent", sample)
    yield s.lemma(
        "the default rate and targets, with T = sum of |y|^2",
        {"the run goes on": z3.And(step.status["running"], trace > 0)},
        {"a' = a - Y'(Ya - 1) / T": descends(step, 1 / trace, 1)},
    )
    terms = sample.weight * (g @ y) * (g @ y), sample.weight * y.square
    yield s.lemma(
        "the default rate is stable, since L <= T",
        {},
        {"|Yg|^2 <= T |g|^2 for every g": s.of_sums(lambda Yg, T: Yg <= T * g.square, *terms)},
    )


def gradients(rules: Rules) -> Iterator[Lemma]:
    s = Symbols()
    a, Y, b = s.numbers("a_j Y_i_j b_i")
    margin = s.sum(Y * a, COORDINATE)
    J, (in_a, _) = rules.criterion(s, "perceptron", a, Y)
    J_p = s.sum(z3.If(margin <= 0, -margin, 0))
    yield s.lemma(
        "J_p, at the kinks too",
        {},
        {
            "J_p = sum of -a.y over the samples with a.y <= 0": J_p == J,
            "its gradient is the sum of -y over them": in_a == s.sum(z3.If(margin <= 0, -Y, 0)),
        },
    )
    J, (in_a, _, in_b) = rules.criterion(s, "squared_error", a, Y, b)
    yield s.lemma(
        "J_s",
        {},
        {
            "J_s = sum of (a.y - b)^2": s.sum((margin - b) * (margin - b)) == J,
            "its gradient in a is the sum of 2 (a.y - b) y": in_a == s.sum(2 * (margin - b) * Y),
            "its gradient in b is -2 (Ya - b)": in_b == -2 * (margin - b),
        },
    )


def equals_fisher_on_data(fit: Fit) -> Iterator[Claim]:
    X, t = [[4, 0], [8, 2], [1, 2], [0, 0], [0, 4], [1, 1], [1, 5], [2, 2]], UNEVEN

    def agrees(**options: Any) -> bool:
        a, w = fit("least-squares", X, t, **options).a, fit("fisher", X, t).a[:-1]
        multiple = a[:-1] @ w / (w @ w)
        return multiple > 0 and close(a, multiple * np.append(w, -w @ exact(X).mean(axis=0)))

    yield Claim("rounded", "3 points against 5", agrees(targets="balanced"))
    yield Claim("counterexample", "with b = 1 the cut leaves the overall mean", not agrees())


def approximates_bayes_on_data(fit: Fit) -> Iterator[Claim]:
    # Four points (x, 1), and in twentieths the chances p of (x, +) and q of (x, −).
    Z = exact([[0, 0, 1], [2, 0, 1], [0, 1, 1], [3, 2, 1]])
    p, q = [1, 2, 1, 4], [5, 2, 4, 1]
    chance, bayes = exact(np.add(p, q)) / 20, exact(np.subtract(p, q)) / np.add(p, q)
    # Data with exactly these frequencies is the limit of a sample as it grows.
    samples, signs = np.repeat(np.r_[Z, Z][:, :-1], p + q, axis=0), [1] * sum(p) + [-1] * sum(q)

    Q, linear = Z.T * chance @ Z, chance * bayes @ Z  # E[(g − bayes)²] is least where Qa = linear
    holds = close(Q @ fit("least-squares", samples, signs).a, linear)
    yield Claim("rounded", "4 points: the fit has the least mean squared distance to Bayes", holds)
    holds = not close(Q @ fit("least-squares", samples, signs, targets="balanced").a, linear)
    yield Claim("counterexample", "with balanced targets it does not", holds)
