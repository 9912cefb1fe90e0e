"""How many corrections a perceptron can make on separable data.

One argument serves every variant. Scale a separator v so that v·y ≥ 1, and let P be the sum of
the step sizes so far. Then v·a ≥ v·a0 + P, while ‖a‖² ≤ ‖a0‖² + growth·P + extra. The first grows
like P and the second lets ‖a‖ grow only like √P, so Cauchy-Schwarz puts a ceiling on P.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import flint

from .._exact import ONE, ZERO, Number, Vector, dot, show, vector
from ..textbook._run import not_negative, one_of, positive, starting_point
from . import _verifier
from ._certificate import Certificate, objection
from ._margin import Margin
from ._samples import Samples

_SUM_OF_INVERSE_SQUARES = Fraction(1645, 1000)  # just above π²/6
_OPTIONS = {
    "perceptron": ("margin", "decay"),
    "dual-perceptron": (),
    "batch-perceptron": ("decay",),
    "variable-step-perceptron": ("margin",),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Bound:
    """At most `corrections` samples are corrected, in any order.

    It is an int, or `math.inf` where a decaying rate gives a bound too long to write out. The
    separator used has the margin √`squared_margin`, and none has more than √`best_squared_margin`.
    """

    corrections: int | float
    squared_radius: Fraction
    squared_margin: Fraction
    best_squared_margin: Fraction
    _proof: "_Proof"

    def violation(
        self, path: Iterable[Any], updates: Iterable[int] | None = None, *, tolerance: Number = 1e-9
    ) -> str | None:
        """The first way in which a run breaks the bound or the proof's two invariants, or None.

        `path` holds the weights (w, w0) after each correction. If it has fewer, such as one for
        each pass or batch, `updates` gives the count of samples corrected so far at each.
        `tolerance` is a relative allowance for the run's rounding; 0 suits an exact run.
        """
        proof, slack = self._proof, not_negative(tolerance, "tolerance")
        points = [vector(a, "the weights", size=len(proof.v)) for a in path]
        counts = range(1, len(points) + 1) if updates is None else [int(k) for k in updates]
        if len(counts) != len(points) or list(counts) != sorted(map(abs, counts)):
            raise ValueError("updates must be a running total, with one entry for each of the path")
        for k, a, P in zip(counts, points, proof.least_totals(counts), strict=True):
            if k > self.corrections:
                return f"{k:,} corrections are more than the bound allows"
            gain = dot(proof.v, a) - dot(proof.v, proof.start)
            rounding = slack * sum(abs(v_j * a_j) for v_j, a_j in zip(proof.v, a, strict=True))
            if gain + rounding < P:
                return (
                    f"after {k:,} corrections the weights have gained too little on the separator"
                )
            if dot(a, a) > (1 + slack) * proof.longest(gain + rounding if proof.variable else P):
                return f"after {k:,} corrections the weights are too long"
        return None

    def __repr__(self) -> str:
        if isinstance(self.corrections, float):
            count = f"{self._proof.group}·exp({show(self._proof.ceiling() / self._proof.step)})"
        else:
            count = f"{self.corrections:,}" if self.corrections < 10**15 else show(self.corrections)
        radius, least, most = (
            show(_root(x))
            for x in (self.squared_radius, self.squared_margin, self.best_squared_margin)
        )
        return (
            f"At most {count.removeprefix('1·')} corrections: R = {radius} and γ = {least} "
            f"(no margin exceeds {most})."
        )


def convergence_bound(
    certificate: Certificate,
    X: Any,
    t: Any,
    method: str = "perceptron",
    *,
    rate: Number = 1,
    margin: Number | None = None,
    decay: bool = False,
    start: Any = None,
    time_limit: float = 120,
) -> Bound:
    """A rigorous bound on a perceptron's corrections, from a certificate of separability.

    The certificate's separator is first improved until its squared margin is within 0.1% of the
    best, or until `time_limit` seconds have passed. The options are the method's own.
    """
    one_of(method, "method", *_OPTIONS)
    for name, given in ("margin", margin is not None), ("decay", decay):
        if given and name not in _OPTIONS[method]:
            raise ValueError(f"{method} has no option {name}")
    variable, batch = method == "variable-step-perceptron", method == "batch-perceptron"
    eta = positive(rate, "rate", at_most=2 if variable else None)
    m = not_negative(int(variable) if margin is None else margin, "margin")
    if variable and m == 0:
        raise ValueError("with margin 0 the variable step can stall or go on for ever: no bound")
    data = Samples(X, t)
    a0 = starting_point(start, data.d + 1)
    if fault := objection(certificate, data):
        raise ValueError(f"the certificate is rejected: {fault}")
    if not certificate.separator or not certificate.separable:
        raise ValueError("the data is not separable, so a perceptron never stops correcting")

    best = Margin(data, certificate.separator, time_limit)
    lengths = [_verifier.dot(y, y) for y in data.rows()]
    R2, trace = Fraction(max(lengths), best.unit), Fraction(sum(lengths), best.unit)
    if variable:
        # A pass that begins with a mistake has to move that score by m, which takes this much.
        step, growth, extra = m * min(eta, ONE) / R2, 2 * m, ZERO
    elif decay:
        longest_correction = data.n * trace if batch else R2
        step, growth, extra = eta, 2 * m, eta**2 * longest_correction * _SUM_OF_INVERSE_SQUARES
    else:
        # For a batch M, ‖Σ y‖² ≤ |M|·Σ‖y‖².
        step, growth, extra = eta, eta * (trace if batch else R2) + 2 * m, ZERO
    v = tuple(Fraction(x * data.denominator, best.lowest_score) for x in best.separator)
    group = data.n if variable or (batch and decay) else 1
    proof = _Proof(v, a0, step, growth, extra, group, decay, variable)
    return Bound(
        corrections=proof.most_corrections(),
        squared_radius=R2,
        squared_margin=best.least,
        best_squared_margin=best.most,
        _proof=proof,
    )


@dataclass(frozen=True)
class _Proof:
    """Every `group` corrections add at least `step` to P, or step/k the k-th time under decay."""

    v: Vector
    start: Vector
    step: Fraction
    growth: Fraction
    extra: Fraction
    group: int
    decay: bool
    variable: bool

    def longest(self, P: Fraction) -> Fraction:
        return dot(self.start, self.start) + self.growth * P + self.extra

    def ceiling(self) -> Fraction:
        """The larger root in P of (v·a0 + P)² = ‖v‖²·longest(P), rounded up."""
        head, V = dot(self.v, self.start), dot(self.v, self.v)
        half = V * self.growth / 2 - head
        return half + _root(half**2 + V * self.longest(ZERO) - head**2)

    def most_corrections(self) -> int | float:
        groups = self.ceiling() / self.step
        if not self.decay:
            return self.group * math.floor(groups)
        if groups > 9000:
            return math.inf
        # 1 + 1/2 + … + 1/k > ln k + 1/2
        exponent = flint.arb(flint.fmpq(math.ceil(1000 * groups) - 500, 1000))
        mantissa, power = exponent.exp().upper().man_exp()
        return self.group * math.floor(int(mantissa) * Fraction(2) ** int(power))

    def least_totals(self, counts: Iterable[int]) -> Iterator[Fraction]:
        done, harmonic = 0, ZERO
        for count in counts:
            groups = count // self.group
            while self.decay and done < groups:
                done += 1
                harmonic += Fraction(1, done)
            yield self.step * (harmonic if self.decay else groups)


def _root(x: Fraction) -> Fraction:
    """√x if that is rational, and otherwise a hair more."""
    square = x.numerator * x.denominator << 128
    root = math.isqrt(square)
    return Fraction(root + (root * root < square), x.denominator << 64)
