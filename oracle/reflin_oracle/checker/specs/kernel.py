"""The kernel perceptron. Its counts are replayed under each of the usual kernels."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ... import textbook
from ...textbook._misprints import Misprint
from ...textbook._rule import Conventions
from .._answers import Answer
from .._case import Case
from .._evidence import Evidence
from .._spec import Fault, Outcome, Spec, Version, holds
from .._steps import Form, Law, Stepper, Trace, Wrong
from ..inputs import separable
from ._paths import Doubts, Model, peak
from ._replay import LEAST_CAP, TIES

MOST_PASSES = 200
UNKNOWN = (
    "Its counts follow none of the usual kernels, so either it has another or its rule is wrong. "
    "Try it with (x·z + 1)², or with exp(−‖x − z‖²)."
)
NO_COUNTS = "It must return a count or a coefficient for each sample."
# Each makes the rows that are scored, of the kernel's values and the classes.
Signs = Callable[[np.ndarray, np.ndarray], np.ndarray]
MISPRINTS: dict[str, Signs] = {
    "the sum leaves out the classes: each term is n_i·t_i·k(x_i, x)": lambda K, t: t[:, None] * K,
    "the sum takes the current sample's class: each term takes its own sample's": lambda K, t: K,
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


def _form(signed: bool) -> Form:
    def form(case: Case, counts: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
        fits = counts.size == len(case.t) and bias is None
        return np.append(counts.ravel() * case.t ** (not signed), 0.0) if fits else None

    return form


class Counting(Law):
    """Each step raises one sample's count, by a rate that never grows."""

    def first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        rate = np.inf
        for k, step in enumerate(trace.steps):
            rises = step.change[:-1] * case.t
            i = int(np.abs(rises).argmax())
            if np.count_nonzero(rises) > 1:
                return Wrong(k, i, "It changed several counts at once, where a mistake raises one.")
            at_tie = not step.before.any()  # which may get half a correction
            if not 0 < rises[i] <= rate * (1 + 1e-3):
                words = f"It added {rises[i]:.6g} to count {i + 1}. The rate is fixed, or falls."
                return Wrong(k, i, words)
            rate = min(rate, rises[i] * (1 + at_tie))
        return None


class Watching(Version):
    @cached_property
    def stepper(self) -> Stepper:
        small = [case for case in self.evidence.answers if not case.fresh][-8:]
        return Stepper(self.evidence, small, Counting, (_form(False), _form(True)))

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        return self.stepper.first_fault(case) or self.stepper.ending(
            case, outcome.check != "separates"
        )


class Counted(Watching):
    confirmed = "replay"

    def __init__(
        self, evidence: Evidence, unit: float, kernel: Kernel, tie: str, signs: Signs | None = None
    ):
        super().__init__(evidence)
        self.unit, self.kernel, self.tie = unit, kernel, tie
        self.signs = signs or (lambda K, t: np.outer(t, t) * K)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if answer.counts is None:
            return
        counts, scored = answer.counts / self.unit, self.signs(self.kernel.matrix(case.X), case.t)
        model = Model(
            Conventions(tie=self.tie), misprint=Misprint(lambda Y: scored, lambda Y: np.eye(len(Y)))
        )
        # A pass corrects a sample once at most, and one that is not the last corrects some sample.
        passes = int(min(counts.sum(), 4 * counts.max() + 4, MOST_PASSES)) + 1
        doubts = Doubts(knows_ties=bool(self.kernel.degree and self.kernel.gamma == 1))
        path = model.path(case, np.zeros(len(counts)), passes, doubts)
        near = path.nearest(counts, self.precision)
        (beyond,) = np.nonzero((path.a > counts + 0.5).any(axis=1))
        if len(near) or beyond.min(initial=len(path.a) + (not path.ended)) < path.sure:
            problem = f"Its counts leave the path that it follows elsewhere, with {self.kernel}."
            yield holds("replay", len(near), problem, "leaves its own rule on some inputs")
        if len(near):
            early = (
                near[-1] + 1 < min(len(path.a), path.sure)
                and path.effort[near[-1] + 1, 0] < LEAST_CAP[0]
            )
            problem = f"It stops within {LEAST_CAP[0] - 1} passes, while it still makes mistakes."
            yield holds("separates", not early, problem, "stops before it separates")

    def follows(self, *, fresh: bool) -> bool:
        """Whether it gives the counts, on enough inputs to tell."""
        hits, answers = 0, [x for x in self.evidence.answers.items() if x[0].fresh == fresh]
        answers.sort(key=lambda pair: pair[0].role == "own")
        for outcome in (o for pair in answers for o in self.outcomes(*pair) if o.check == "replay"):
            if outcome.problem:
                return False
            hits += 1
        return fresh or hits > len(answers) / 2

    @cached_property
    def described(self) -> "Counted":
        self.note("kernel", str(self.kernel), usual=not self.kernel.bias)
        self.note("tie", TIES[self.tie, False], usual=self.tie == "mistake")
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


def identify(evidence: Evidence) -> Version:
    answered = [(c, a.counts) for c, a in evidence.answers.items() if a.counts is not None]
    values = np.concatenate([[], *(counts for _, counts in answered)])
    unit = float(f"{values[values > 0].min():.6g}") if values.any() else 1.0
    unknown = Watching(evidence)
    if answered and not values.any():
        name = "never updates: from a zero start a score of 0 is a mistake"
        unknown.flaws.append((answered[0][0], Outcome("replay", "Every count stays 0.", name)))
        return unknown
    is_whole = np.allclose(values / unit, np.round(values / unit), 1e-3)
    ties = ("mistake", "positive", "negative")
    versions = (Counted(evidence, unit, kernel, tie) for kernel in kernels() for tie in ties)
    refuted = None
    for version in versions if answered and is_whole else ():
        if version.follows(fresh=False):
            if version.follows(fresh=True):
                return version.described
            # With any other γ, one that is merely close could fit the probes.
            refuted = refuted or (
                version if version.kernel.degree and version.kernel.gamma == 1 else None
            )
    if refuted:
        return refuted.described
    steps = (
        (case, unknown.stepper.outcome("replay", case, unknown.stepper.traces(case)))
        for case, _ in answered[:20]
    )
    unknown.flaws += [(case, outcome) for case, outcome in steps if outcome.problem][:1]
    usual = [kernel for kernel in kernels() if not kernel.bias] * (is_whole and bool(answered))
    for (name, signs), kernel, tie in product(MISPRINTS.items(), usual, ties):
        if not unknown.flaws and Counted(evidence, unit, kernel, tie, signs).follows(fresh=False):
            unknown.flaws.append(
                (answered[0][0], Outcome("replay", "Its counts are those of a wrong rule.", name))
            )
    if answered and np.isin(values / unit, (0, 1)).all() and len(answered) > 9:
        name = "a mistake sets the count to 1, and does not add 1, or it makes one pass"
        unknown.flaws.append((answered[0][0], Outcome("replay", "No count is ever above 1.", name)))
    unknown.doubt = UNKNOWN if answered else NO_COUNTS
    return unknown


def result(evidence: Evidence) -> Version:
    ((case, answer),) = evidence.answers.items()
    assert answer.counts is not None
    unit = float(answer.counts[answer.counts > 0].min(initial=np.inf))
    for kernel in kernels() if len(case.t) <= MOST_PASSES and answer.counts.any() else ():
        version = Counted(evidence, unit, kernel, "mistake")
        if (outcomes := version.outcomes(case, answer)) and not outcomes[0].problem:
            found = Version(evidence)
            found.adopt(version.described)
            return found
    unknown = Version(evidence)
    unknown.doubt = UNKNOWN
    return unknown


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
        inputs=separable.inputs_of_kernels,
        inputs_of_classes=_two_classes_only,
        admits=lambda case: False,  # on other inputs its kernel may not separate the classes
        identify=identify,
        result=result,
        peak=peak,
        hard=(),
        hints=("kernel.*perceptron", "dual", "perceptron"),
        wiring={"returns": "counts"},
    )
]
