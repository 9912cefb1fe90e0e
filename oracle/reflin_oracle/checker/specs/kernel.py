"""The kernel perceptron. Its counts are replayed under each of the usual kernels."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ... import textbook
from .._answers import Answer
from .._case import Case, Draw, case, fresh, on_grid, shapes
from .._evidence import Evidence
from .._spec import Outcome, Spec, Version, holds
from ._rule import TIES

LEAST_CAP = 5
UNSURE = 1e-5  # of a score's terms: nearer 0 than this, the target's rounding may decide
UNKNOWN = (
    "Its counts follow none of the usual kernels, so either it has another or its rule is wrong. "
    "Try it with (x·z + 1)², or with exp(−‖x − z‖²)."
)
NO_COUNTS = "It must return a count or a coefficient for each sample."
FAULTS = {
    "unsigned": "the sum leaves out the classes: each term is n_i·t_i·k(x_i, x)",
    "own class": "the sum takes the current sample's class: each term takes its own sample's",
    "set": "a mistake sets the count to 1, and does not add 1",
    "stale": "a pass scores every sample before it corrects any",
    "last row": "the last sample is left out",
    "first row": "the first sample is left out",
}


class Kernel(NamedTuple):
    degree: int  # 0 for the Gaussian
    gamma: float | None  # None for 1/d
    coef0: float = 0.0
    bias: bool = False  # a separate one, which adds 1

    def matrix(self, X: np.ndarray) -> np.ndarray:
        gamma, products = self.gamma or 1 / X.shape[1], X @ X.T
        if self.degree:
            return (gamma * products + self.coef0) ** self.degree + self.bias
        squares = np.diag(products)
        return np.exp(-gamma * (squares[:, None] + squares - 2 * products)) + self.bias

    def __str__(self) -> str:
        gamma = "1/d" if self.gamma is None else f"{self.gamma:.4g}"
        poly = f"({gamma}·x·z + {self.coef0:g})^{self.degree}"
        return (poly if self.degree else f"exp(−{gamma}·‖x − z‖²)") + " + 1" * self.bias


def kernels() -> Iterator[Kernel]:
    sigmas = (0.1, 0.2, 0.25, 0.3, 0.5, 1, 1.5, 2, 3, 5, 10)
    widths = dict.fromkeys(
        [1, 0.5, None, 0.1, 0.01, 5, 10, *(k / s**2 for k in (0.5, 1) for s in sigmas)]
    )
    for bias in (False, True):
        for gamma, coef0, degree in product((1, None, 0.5, 0.1, 2), (1, 0, 2), (2, 3, 4, 5, 1)):
            yield Kernel(degree, gamma, coef0, bias)
        yield from (Kernel(0, gamma, 0, bias) for gamma in widths)


class Counted(Version):
    confirmed = "replay"

    def __init__(self, evidence: Evidence, unit: float, kernel: Kernel, tie: str, fault: str = ""):
        super().__init__(evidence)
        self.unit, self.kernel, self.tie, self.fault = unit, kernel, tie, fault

    def passes(self, case: Case, counts: np.ndarray) -> tuple[int, bool] | None:
        """After how many passes it has these counts, and whether it is done; or −1 for never.

        None if rounding could decide a visit on the way.
        """
        K, t, made, fault = self.kernel.matrix(case.X), case.t, np.zeros(len(case.t)), self.fault
        rows = range(fault == "first row", len(t) - (fault == "last row"))
        matched = 0
        for done in range(int(counts.sum()) + 2):
            if np.array_equal(made, counts):
                matched = matched or done
            before = made.copy()
            for j in rows:
                signs = {"unsigned": 1, "own class": t[j]}.get(fault, t)
                terms = (before if fault == "stale" else made) * signs * K[j]
                margin = t[j] * terms.sum()
                exact = self.kernel.degree and self.kernel.gamma == 1 and not margin
                if terms.any() and abs(margin) < UNSURE * np.abs(terms).sum() and not exact:
                    return None
                if margin < 0 or (margin == 0 and _loses_tie(self.tie, t[j])):
                    made[j] = 1 if fault == "set" else made[j] + 1
                    if made[j] > counts[j]:
                        return matched or -1, False
            if np.array_equal(made, before):
                break
        return (done, True) if np.array_equal(made, counts) else (-1, False)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if answer.counts is None:
            return
        counts = answer.counts / self.unit
        whole = np.abs(counts - np.round(counts)).max() <= 1e-3 * counts.max()
        if ending := (self.passes(case, np.round(counts)) if whole else (-1, False)):
            passes, done = ending
            problem = f"Its counts leave the path that it follows elsewhere, with {self.kernel}."
            yield holds("replay", passes >= 0, problem, "leaves its own rule on some inputs")
            problem = f"It stops after {passes} of its passes, while it still makes mistakes."
            early = not done and 0 <= passes < LEAST_CAP
            yield holds("separates", not early, problem, "stops before it separates")

    def follows(self, *, fresh: bool) -> bool:
        """Whether it gives the counts, on enough inputs to tell."""
        hits, answers = 0, [x for x in self.evidence.answers.items() if x[0].fresh == fresh]
        for outcome in (o for pair in answers for o in self.outcomes(*pair) if o.check == "replay"):
            if outcome.problem:
                return False
            hits += 1
        return fresh or hits > len(answers) / 2

    @cached_property
    def described(self) -> "Counted":
        self.note("kernel", str(self.kernel), usual=not self.kernel.bias)
        self.note("tie", TIES[self.tie], usual=self.tie == "mistake")
        self.note("rate", f"{self.unit:g}", usual=self.unit == 1)
        self.unchecked.append("Only its counts were judged, and not its predictions.")
        return self

    def expects(self, case: Case) -> str:
        degree, gamma, coef0, bias = self.kernel
        if bias or len(case.t) > 70:
            return f"the counts of the rule with {self.kernel}"
        options: Any = {"kernel": "poly", "degree": degree} if degree else {"kernel": "rbf"}
        gamma = gamma or 1 / case.X.shape[1]
        run = textbook.dual_perceptron(
            case.X, case.t, gamma=gamma, coef0=coef0, max_steps=50, **options
        )
        return f"counts {list(run.counts or ())} after {run.steps} passes, with {self.kernel}"


def _loses_tie(tie: str, t: int) -> bool:
    return tie == "mistake" or (tie == "positive" and t < 0) or (tie == "negative" and t > 0)


def identify(evidence: Evidence) -> Version:
    answered = [(c, a.counts) for c, a in evidence.answers.items() if a.counts is not None]
    values = np.concatenate([[], *(counts for _, counts in answered)])
    unit = float(f"{values[values > 0].min():.6g}") if values.any() else 1.0
    unknown = Counted(evidence, unit, Kernel(2, 1, 1), "mistake")
    if answered and not values.any():
        name = "never updates: from a zero start a score of 0 is a mistake"
        return _named(unknown, answered[0][0], "Every count stays 0.", name)
    ties = ("mistake", "positive", "negative")
    versions = (Counted(evidence, unit, kernel, tie) for kernel in kernels() for tie in ties)
    refuted = None
    for version in versions if answered else ():
        if version.follows(fresh=False):
            if version.follows(fresh=True):
                return version.described
            # With any other γ, one that is merely close could fit the probes.
            refuted = refuted or (
                version if version.kernel.degree and version.kernel.gamma == 1 else None
            )
    if refuted:
        return refuted.described
    for (fault, name), kernel, tie in product(FAULTS.items(), kernels(), ties) if answered else ():
        if Counted(evidence, unit, kernel, tie, fault).follows(fresh=False):
            right = Counted(evidence, unit, kernel, tie)
            wrong = (
                c
                for c, _ in answered
                if any(o.problem for o in right.outcomes(c, evidence.answers[c]))
            )
            if witness := next(wrong, None):
                return _named(right, witness, "Its counts are those of a wrong rule.", name)
    return Undecided(evidence, UNKNOWN if answered else NO_COUNTS)


class Undecided(Version):
    def __init__(self, evidence: Evidence, doubt: str = "") -> None:
        super().__init__(evidence)
        self.doubt = doubt

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        return ()


def _named(right: Counted, witness: Case, problem: str, name: str) -> Version:
    version = Undecided(right.evidence)
    version.flaws = [(witness, Outcome("replay", problem, name))]
    version.expects = right.expects  # type: ignore[method-assign]
    return version


def _curved(draw: Draw, n: int, d: int, kind: int) -> tuple[np.ndarray, np.ndarray]:
    """Classes on the two sides of a ring or a saddle, with a gap."""
    t = draw.labels(n // 2, n - n // 2)
    if kind % 2 or d == 1:
        directions = np.vstack([draw.orthonormal(1, d) for _ in t])
        return on_grid(directions * (1 + 0.6 * t[:, None] + draw.uniform(n, 1) / 4), 16), t
    X = draw.uniform(n, d) / d**0.5
    X[:, :2] += 0.6 * np.sign(X[:, :2])
    X[:, 0] = np.abs(X[:, 0]) * np.sign(X[:, 1]) * t
    return on_grid(X, 16), t


def inputs(dimension: int | None) -> Iterator[Case]:
    for seed in range(18):
        X, t = _curved(Draw(seed), 6 + seed, dimension or 1 + (seed + 1) % 3, seed // 3)
        yield case(f"curved-{seed}", "plain", X, t)
    if dimension in (None, 2):
        yield case("xor", "plain", [[0, 0], [0, 1], [1, 0], [1, 1]], "-++-")
    for k, (n, d, draw) in enumerate(
        shapes(dimension, ((33, 2), (65, 3), (64, 9), (129, 4), (257, 2)))
    ):
        yield fresh("curved", "plain", *_curved(draw, n, d, k))


def _two_classes_only(dimension: int | None, classes: int) -> Iterator[Case]:
    raise ValueError("kernel-perceptron is checked on two classes, so declare none")


SPECS = [
    Spec(
        "kernel-perceptron",
        twin=lambda c: textbook.dual_perceptron(
            c.X, c.t, kernel="poly", degree=2, gamma=1, max_steps=50
        ),
        checks=("separates", "replay"),
        topics=("kernel", "rate", "tie"),
        inputs=inputs,
        inputs_of_classes=_two_classes_only,
        admits=lambda case: False,  # on other inputs its kernel may not separate the classes
        identify=identify,
        mutants=lambda version: {},
        hard=(),
        hints=("kernel.*perceptron", "dual", "perceptron"),
        wiring={"returns": "counts"},
    )
]
