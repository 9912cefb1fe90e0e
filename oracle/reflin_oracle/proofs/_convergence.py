"""How many corrections a perceptron can make on separable data.

One argument serves every variant. Scale a separator v so that v·y ≥ 1, and let P be the sum of
the step sizes so far. Then v·a ≥ v·a0 + P, while ‖a‖² ≤ ‖a0‖² + growth·P + extra. The first grows
like P and the second lets ‖a‖ grow only like √P, so Cauchy-Schwarz puts a ceiling on P.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import flint

from .._exact import ONE, ZERO, Number, Vector, dot, multiply, scale, show, vector, zeros
from ..textbook._joint import labelled_rows, sample
from ..textbook._run import not_negative, one_of, positive, starting_point
from . import _verifier
from ._certificate import Certificate, objection
from ._samples import Samples
from ._separability import separability, widest_separator

MAX_ENTRIES = 10**6  # in Kesler's samples
_SUM_OF_INVERSE_SQUARES = Fraction(1645, 1000)  # just above π²/6
_OPTIONS = {
    "perceptron": ("margin", "decay"),
    "dual-perceptron": (),
    "batch-perceptron": ("decay",),
    "variable-step-perceptron": ("margin",),
}


@dataclass(frozen=True, repr=False)
class Bound:
    """At most `corrections` samples are corrected, in any order.

    It is an int, or `math.inf` where a decaying rate gives a bound too long to write out. The
    separator used has the margin √`squared_margin`, and none has more than √`best_squared_margin`.
    """

    squared_radius: Fraction
    best_squared_margin: Fraction
    _v: Vector
    _start: Vector
    _step: Fraction  # that every `_group` corrections add to P; over k the k-th time under decay
    _growth: Fraction
    _extra: Fraction = ZERO
    _group: int = 1
    _decay: bool = False
    _variable: bool = False

    @property
    def squared_margin(self) -> Fraction:
        return 1 / dot(self._v, self._v)

    @cached_property
    def corrections(self) -> int | float:
        groups = self._ceiling() / self._step
        if not self._decay:
            return self._group * math.floor(groups)
        if groups > 9000:
            return math.inf
        # 1 + 1/2 + … + 1/k > ln k + 1/2
        exponent = flint.arb(flint.fmpq(math.ceil(1000 * groups) - 500, 1000))
        mantissa, power = exponent.exp().upper().man_exp()
        return self._group * math.floor(int(mantissa) * Fraction(2) ** int(power))

    def violation(
        self, path: Iterable[Any], updates: Iterable[int] | None = None, *, tolerance: Number = 1e-9
    ) -> str | None:
        """The first way in which a run breaks the bound or the proof's two invariants, or None.

        `path` holds the weights (w, w0) after each correction. If it has fewer, such as one for
        each pass or batch, `updates` gives the count of samples corrected so far at each.
        `tolerance` is a relative allowance for the run's rounding; 0 suits an exact run.
        """
        v, slack = self._v, not_negative(tolerance, "tolerance")
        points = [vector(a, "the weights", size=len(v)) for a in path]
        counts = range(1, len(points) + 1) if updates is None else [int(k) for k in updates]
        if len(counts) != len(points) or list(counts) != sorted(map(abs, counts)):
            raise ValueError("updates must be a running total, with one entry for each of the path")
        P, done = ZERO, 0
        for k, a in zip(counts, points, strict=True):
            if k > self.corrections:
                return f"{k:,} corrections are more than the bound allows"
            new, done = range(done + 1, k // self._group + 1), k // self._group
            P += self._step * (sum(ONE / j for j in new) if self._decay else new.stop - new.start)
            gain = dot(v, a) - dot(v, self._start) + slack * sum(map(abs, multiply(v, a)))
            subject = f"after {k:,} corrections the weights"
            if gain < P:
                return f"{subject} have gained too little on the separator"
            if dot(a, a) > (1 + slack) * self._longest(gain if self._variable else P):
                return f"{subject} are too long"
        return None

    def _longest(self, P: Fraction) -> Fraction:
        return dot(self._start, self._start) + self._growth * P + self._extra

    def _ceiling(self) -> Fraction:
        """The larger root in P of (v·a0 + P)² = ‖v‖²·longest(P), rounded up."""
        head, V = dot(self._v, self._start), dot(self._v, self._v)
        half = V * self._growth / 2 - head
        return half + _root(half**2 + V * self._longest(ZERO) - head**2)

    def __repr__(self) -> str:
        if isinstance(self.corrections, float):
            count = f"{self._group}·exp({show(self._ceiling() / self._step)})"
        else:
            count = f"{self.corrections:,}" if self.corrections < 10**15 else show(self.corrections)
        squares = self.squared_radius, self.squared_margin, self.best_squared_margin
        radius, least, most = (show(_root(x)) for x in squares)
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

    v, best = widest_separator(data, certificate.separator, time_limit)
    lengths, unit = [_verifier.dot(y, y) for y in data.rows()], data.denominator**2
    R2, trace = Fraction(max(lengths), unit), Fraction(sum(lengths), unit)
    if variable:
        # A pass that begins with a mistake has to move that score by m, which takes this much.
        step, growth, extra = m * min(eta, ONE) / R2, 2 * m, ZERO
    elif decay:
        longest_correction = data.n * trace if batch else R2
        step, growth, extra = eta, 2 * m, eta**2 * longest_correction * _SUM_OF_INVERSE_SQUARES
    else:
        # For a batch M, ‖Σ y‖² ≤ |M|·Σ‖y‖².
        step, growth, extra = eta, eta * (trace if batch else R2) + 2 * m, ZERO
    group = data.n if variable or (batch and decay) else 1
    return Bound(R2, best, v, a0, step, growth, extra, group, decay, variable)


def joint_bound(
    X: Any, labels: Any, *, rate: Number = 1, margin: Number = 0, time_limit: float = 120
) -> Bound:
    """A rigorous bound on the joint rule's corrections from zero, in any order.

    With no margin it is 2R²/γ²: R is the longest (x, 1), and γ is the least lead of a class over
    another, under discriminants whose squares sum to 1. A path holds the K of them end to end.
    """
    eta, m = positive(rate, "rate"), not_negative(margin, "margin")
    rows, codes, K = labelled_rows(X, labels)
    if len(rows) * (K - 1) * K * len(rows[0]) > MAX_ENTRIES:
        raise ValueError(f"Kesler's samples would pass the limit of {MAX_ENTRIES:,} entries")
    pairs = zip(rows, codes, strict=True)
    Z = [sample(x, k, rival, K) for x, k in pairs for rival in range(K) if rival != k]
    # With their mirror images as the other class, a separator's bias can only lower its margin.
    mirrored, t = [*Z, *(scale(-1, z) for z in Z)], [1] * len(Z) + [-1] * len(Z)
    certificate = separability(mirrored, t, time_limit=time_limit)
    if not certificate.separator:
        raise ValueError("no K discriminants classify the data, so the joint rule never stops")
    (*w, _), best = widest_separator(Samples(mirrored, t), certificate.separator, time_limit)
    v, R2 = scale(1 / min(dot(w, z) for z in Z), w), max(dot(z, z) for z in Z)
    return Bound(R2, best, v, zeros(len(v)), eta, eta * R2 + 2 * m)


def _root(x: Fraction) -> Fraction:
    """√x if that is rational, and otherwise a hair more."""
    square = x.numerator * x.denominator << 128
    root = math.isqrt(square)
    return Fraction(root + (root * root < square), x.denominator << 64)
