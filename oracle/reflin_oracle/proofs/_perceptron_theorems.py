"""Novikoff's argument for each perceptron, the dual form, and the easy half of Gordan's theorem.

With P the sum of the step sizes, v·a grows like P and |a|² no faster, so P has a ceiling.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import z3

from .._exact import normalised_samples
from ._agreement import twins
from ._certificate import verify
from ._claims import SEPARABLE, XOR, Claim, Fit, T, close
from ._convergence import convergence_bound
from ._general.lemma import Lemma
from ._general.rules import Rules, Step, arbitrary_sample, ends, if_present, one_if
from ._general.symbols import Symbols, Term, Vector
from ._separability import separability

JOINT_CLASSES = (3, 4, 5)  # a trace has a fixed number of classes

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "single sample": ("perceptron", {}),
    "margin 40": ("perceptron", {"margin": 40}),
    "start (-60, 9, 5)": ("perceptron", {"start": [-60, 9, 5]}),
    "decaying rate": ("perceptron", {"decay": True}),
    "batch": ("batch-perceptron", {}),
    "variable step of 1/8": ("variable-step-perceptron", {"rate": 0.125}),
}


class _Run:
    """A shipped rule at an arbitrary point of an arbitrary run, with the premises on offer."""

    def __init__(self, rules: Rules, method: str, *options: str) -> None:
        self.s = s = Symbols()
        self.a, self.p, self.v, self.start = s.vectors("a p v start")
        self.rate, self.margin, self.R2 = s.numbers("rate margin R2")
        self.k = s.count("k")
        self.sample, self.y = arbitrary_sample(s)
        self.present = s.flag("present_i")
        self.options = {name: s.number(name) for name in options}
        self.step = rules.step(s, method, self.sample, **self.options)
        self.rho = self.rho_of(self.step)
        self.positive_rate = {"rate > 0": self.rate > 0}
        self.separator = {"v.y >= 1": if_present(s, self.v @ self.y >= 1)}
        self.radius = {"|y|^2 <= R^2": if_present(s, self.y.square <= self.R2)}

    def rho_of(self, step: Step) -> Term:
        return z3.simplify(step.scale * step.handed * self.sample.t)

    def invariants(self, a: Vector, P: Term, B: Term, *words: str) -> dict[str, Term]:
        """`words` are how a, P and B are written."""
        a_, P_, B_ = words
        return {
            f"v.{a_} >= v.start + {P_}": self.v @ a >= self.v @ self.start + P,
            f"|{a_}|^2 <= |start|^2 + {B_} {P_}": a.square <= self.start.square + B * P,
        }

    def adds_corrections(self, *, in_turn: bool) -> dict[str, Term]:
        step = self.step
        adds = z3.And(step.kept == 1, step.resumes, step.scale == 1 if in_turn else True)
        count = self.s.sum(one_if(self.rho != 0))
        return {
            "the first step begins at the start": step.first == 1,
            "the next step begins at a + sum of rho y": adds,
            "updates grows by the number of samples with rho != 0": step.updates == count,
        }

    def corrects(self, title: str, words: str, mistake: Term, *, in_turn: bool) -> Lemma:
        rho, clean = z3.If(mistake, self.rate, 0), ~self.s.any(mistake)
        return self.s.lemma(
            title,
            self.positive_rate,
            {f"rho is the rate if {words}, and otherwise 0": self.rho == rho}
            | self.adds_corrections(in_turn=in_turn)
            | {"converged just when no sample is a mistake": ends(self.step, converged=clean)},
        )


def convergence(rules: Rules) -> Iterator[Lemma]:
    yield from _single_sample(_Run(rules, "perceptron", "rate", "margin"))
    yield from _batch(_Run(rules, "batch-perceptron", "rate"))
    yield from _variable_step(_Run(rules, "variable-step-perceptron", "rate", "margin"))
    yield from _without_bias(rules)
    yield from _joint(rules)


def _without_bias(rules: Rules) -> Iterator[Lemma]:
    """The lemmas above hold for any vectors y, so it is enough that the rows are such."""
    for bias, row in (True, "(x, 1)"), (False, "(x, 0)"):
        s = Symbols()
        (w, x, z), (w0, c) = s.vectors("w x z"), s.numbers("w0 c")
        score, moved, square = rules.correction(s, [x @ x, x @ z], [w @ x, w @ z, w0], c, bias=bias)
        yield s.lemma(
            f"bias={bias}: scores and corrections are those of the rows {row}",
            {},
            {
                "adding c times a row moves each score by c times their product": score
                == w @ z + w0 + c * (x @ z + int(bias)),
                "and w0 by c times the last entry": moved == w0 + c * int(bias),
                "a row's square is its product with itself": square == x @ x + int(bias),
            },
        )


def _joint(rules: Rules) -> Iterator[Lemma]:
    """Each visit is the single-sample rule's on one of Kesler's samples, so its bound holds."""
    for K in JOINT_CLASSES:
        s = Symbols()
        scores, facts = s.numbers(" ".join(f"g{j}" for j in range(K))), []
        for k in range(K):
            visit = rules.joint(s, scores, k)
            facts.append(z3.Or(*(_is_against(r, k, scores, *visit) for r in range(K) if r != k)))
        title = f"joint rule, {K} classes: each visit is to one of Kesler's samples"
        words = "y has x for the class and -x for its first best rival, and a.y is the lead"
        yield s.lemma(title, {}, {words: z3.And(*facts)})


def _is_against(r: int, k: int, scores: list[Term], lead: Term, signs: list[Term]) -> Term:
    others = [(j, score) for j, score in enumerate(scores) if j not in (k, r)]
    best = [scores[r] > score if j < r else scores[r] >= score for j, score in others]
    sample = [sign == (j == k) - (j == r) for j, sign in enumerate(signs)]
    return z3.And(*best, *sample, lead == scores[k] - scores[r])


def _single_sample(r: _Run) -> Iterator[Lemma]:
    p, y, rate, k, rho = r.p, r.y, r.rate, r.k, r.rho
    B, mistake = rate * r.R2 + 2 * r.margin, z3.And(r.present, p @ y <= r.margin)
    yield r.corrects(
        "single sample, rule: a pass corrects each mistake in turn",
        "p.y <= margin",
        mistake,
        in_turn=True,
    )
    now = r.invariants(p, k * rate, B, "p", "k rate", "B")
    later = r.invariants(p + y * rho, (k + one_if(rho != 0)) * rate, B, "p'", "k' rate", "B")
    yield r.s.lemma(
        "single sample, step: a visit takes p and k to p' and k', with B = rate R^2 + 2 margin",
        r.positive_rate | r.separator | r.radius | now,
        later,
    )
    P, B = r.s.numbers("P B")
    yield r.s.lemma(
        "bound, for each rule's P and B",
        {"B > 0": B > 0} | r.invariants(p, P, B, "p", "P", "B"),
        {"P <= |start - B v|^2 / B": (r.start - r.v * B).square / B >= P},
    )
    plain = {"start = 0": r.start.square == 0, "margin = 0": r.margin == 0, "R > 0": r.R2 > 0}
    yield r.s.lemma(
        "single sample, Novikoff's bound, where the data's margin is gamma = 1/|v|",
        r.positive_rate | plain | now,
        {"k <= (R/gamma)^2": k <= r.R2 * r.v.square},
    )


def _batch(r: _Run) -> Iterator[Lemma]:
    s, a, y, rate, k, rho = r.s, r.a, r.y, r.rate, r.k, r.rho
    mistake = z3.And(r.present, a @ y <= 0)
    yield r.corrects(
        "batch, rule: a step corrects all the mistakes at once", "a.y <= 0", mistake, in_turn=False
    )

    def aims(g: Vector, j: Term) -> dict[str, Term]:
        return {"v.g >= j rate": r.v @ g >= j * rate, "a.g <= 0": a @ g <= 0}

    def is_short(g: Vector, j: Term, T: Term) -> dict[str, Term]:
        return {"|g|^2 <= j T rate^2": g.square <= j * T * rate * rate}

    terms = y * rho, one_if(mistake), r.sample.weight * y.square
    (g,), j, T = s.vectors("g"), s.count("j"), s.positive("T")
    aimed = s.of_sums(lambda g, j: z3.And(*aims(g, j).values()), *terms[:2])
    yield r.s.lemma(
        "batch, direction of g = sum of rho y over the j mistakes",
        r.positive_rate | r.separator,
        {" and ".join(aims(g, j)): aimed},
    )
    short = s.of_sums(lambda g, j, T: z3.And(j >= 0, T >= 0, *is_short(g, j, T).values()), *terms)
    yield r.s.lemma(
        "batch, length of g, with T = sum of |y|^2", {}, dict.fromkeys(is_short(g, j, T), short)
    )
    now = r.invariants(a, k * rate, rate * T, "a", "k rate", "B")
    yield r.s.lemma(
        "batch, step: a' = a + g and k' = k + j, with B = rate T",
        aims(g, j) | is_short(g, j, T) | now,
        r.invariants(a * r.step.kept + g, (k + j) * rate, rate * T, "a'", "k' rate", "B"),
    )


def _variable_step(r: _Run) -> Iterator[Lemma]:
    s, a, p, y, rate, margin, rho, R2 = r.s, r.a, r.p, r.y, r.rate, r.margin, r.rho, r.R2
    separated = s.all(if_present(s, a @ y > 0))
    falls_short = z3.And(r.present, ~separated, p @ y < margin, y.square > 0)
    yield r.s.lemma(
        "variable step, rule: a pass moves each score towards the margin, until Ya > 0",
        {},
        {
            "unless Ya > 0, rho is rate (margin - p.y) / |y|^2 where p.y < margin and y != 0": rho
            == z3.If(falls_short, rate * (margin - p @ y) / y.square, 0)
        }
        | r.adds_corrections(in_turn=True)
        | {
            "converged just when Ya > 0, and otherwise stalled if every rho is 0": ends(
                r.step, converged=separated, stalled=~s.any(rho != 0)
            )
        },
    )
    (z,), (P, Q) = s.vectors("z"), s.numbers("P Q")
    now = r.invariants(p, P, 2 * margin, "p", "P", "2 margin")
    yield r.s.lemma(
        "variable step, step: a visit takes p to p', and P, the sum of the rho, to P'",
        r.positive_rate | {"rate <= 2": rate <= 2} | r.separator | now,
        r.invariants(p + y * rho, P + rho, 2 * margin, "p'", "P'", "2 margin"),
    )
    yield r.s.lemma(
        "variable step, drift of a sample z with a.z <= 0, where Q sums this pass's rho so far",
        r.positive_rate
        | r.radius
        | {"|z|^2 <= R^2": z.square <= R2, "p.z <= R^2 Q": p @ z <= R2 * Q},
        {"rho >= 0": rho >= 0, "p'.z <= R^2 (Q + rho)": (p + y * rho) @ z <= R2 * (Q + rho)},
    )
    least = z3.If(rate < 1, rate, 1) * margin / R2
    wrong = {"a.y <= 0": z3.And(r.present, a @ y <= 0), "p.y <= R^2 Q": p @ y <= R2 * Q}
    yield r.s.lemma(
        "variable step, progress by the time that the pass has visited such a sample",
        r.positive_rate | r.radius | wrong | {"Q >= 0": Q >= 0, "y != 0": y.square > 0},
        {"Q + rho >= min(rate, 1) margin / R^2": Q + rho >= least},
    )


def primal_equals_dual(rules: Rules) -> Iterator[Lemma]:
    yield _same_visits(rules, "linear", "")
    yield _same_visits(rules, "poly", "with any kernel as the inner product, ")


def _same_visits(rules: Rules, kernel: str, title: str) -> Lemma:
    r = _Run(rules, "perceptron", "rate")
    primal, premises = r.step, r.positive_rate if kernel == "linear" else {}
    dual = rules.step(r.s, "dual-perceptron", r.sample, kernel=kernel, **r.options)
    added = r.rate * (dual.carried - r.sample.carried)
    same = [dual.status[name] == primal.status[name] for name in primal.status]
    return r.s.lemma(
        f"{title}from the same weights, both make the same visit",
        premises,
        {
            "both begin at the start": dual.first == primal.first,
            "they add the same rho y": z3.And(
                r.rho_of(dual) == r.rho, dual.kept == primal.kept, dual.scale == primal.scale
            ),
            "the sample's count grows by rho / rate": added == r.rho,
            "status and updates are the same": z3.And(*same, dual.updates == primal.updates),
        },
    )


def alternative(rules: Rules) -> Iterator[Lemma]:
    s = Symbols()
    (v, y), weight = s.vectors("v y_i"), s.number("lambda_i")
    yield s.lemma(
        "never both: with a separator v, weights lambda that are not all 0 cannot cancel",
        {"v.y >= 1": v @ y >= 1, "lambda >= 0": weight >= 0},
        {
            "v.(sum of lambda y) >= sum of lambda": s.of_sums(
                lambda g, total: v @ g >= total, y * weight, weight
            )
        },
    )


def alternative_on_data(fit: Fit) -> Iterator[Claim]:
    def separated(X: Any) -> bool:
        return min(normalised_samples(X, T) @ fit("perceptron", X, T).a) > 0

    proof = separability(SEPARABLE, T)
    holds = proof.separable is True and verify(proof, SEPARABLE, T) and separated(SEPARABLE)
    yield Claim("exact", "8 points have a separator, and the perceptron finds one", holds)

    proof = separability(XOR, T)
    holds = proof.separable is False and verify(proof, XOR, T) and not separated(XOR)
    holds = holds and fit("ho-kashyap", XOR, T).status == "not_separable"
    yield Claim("exact", "8 points in a cross have a witness, and Ho-Kashyap says so", holds)


def convergence_on_data(fit: Fit) -> Iterator[Claim]:
    certificate = separability(SEPARABLE, T)
    for title, (method, options) in VARIANTS.items():
        bound = convergence_bound(certificate, SEPARABLE, T, method, **options)
        run = fit(method, SEPARABLE, T, **options)
        # A run shows only the end of each pass. The twin, which must end alike, shows the rest.
        (twin,) = twins(method, SEPARABLE, T, **options)
        totals = itertools.accumulate(len(correction.rows) for correction in twin.corrections)
        fault = bound.violation([x.a for x in twin.corrections], totals, tolerance=0)
        holds = run.status == "converged" and run.updates == twin.updates and close(run.a, twin.a)
        text = f"8 points, {title}: {run.updates} corrections of at most {bound.corrections:,.6g}"
        yield Claim("rounded", text, holds and not fault)
