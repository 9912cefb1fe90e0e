"""The kernel perceptron. Its counts are replayed under each of the usual kernels."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ... import textbook
from ...textbook._rule import Conventions, Sample
from .._answers import Answer
from .._case import Case
from .._evidence import Evidence
from .._law import Law, Options
from .._replay import LEAST_CAP, Doubts, Path, Replay
from .._spec import Outcome, Spec, Version
from .._steps import Stepping, Steps
from .._traces import Step, per_sample
from ..inputs import separable
from ._paths import NEVER_UPDATES, TIES, follow, least_margin, peak

MOST_PASSES = 200
GAMMAS = (1, 0.5, None, 0.1, 0.01, 0.05, 0.2, 0.3, 3, 5, 10)  # of a Gaussian, as people set it
SIGMAS = (0.1, 0.2, 0.25, 0.3, 0.5, 1, 1.5, 2, 3, 5, 10)
UNKNOWN = (
    "Its counts follow none of the usual kernels, so either it has another or its rule is wrong. "
    "Try it with (x·z + 1)², or with exp(−‖x − z‖²)."
)
NO_COUNTS = "It must return a count or a coefficient for each sample."
# Each gives the factors of the kernel's values in the margins, from the classes.
Signs = Callable[[np.ndarray], np.ndarray]
MISPRINTS: dict[str, Signs] = {
    "the sum leaves out the classes: each term is n_i·t_i·k(x_i, x)": lambda t: np.outer(t, t),
    "the sum takes the current sample's class: each term takes its own sample's": lambda t: t,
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
    widths = dict.fromkeys([*GAMMAS, *(k / sigma**2 for k in (0.5, 1) for sigma in SIGMAS)])
    for bias in (False, True):
        for gamma, coef0, degree in product((1, None, 0.5, 0.1, 2), (1, 0, 2), (2, 3, 4, 5, 1)):
            yield Kernel(degree, gamma, coef0, bias)
        yield from (Kernel(0, gamma, 0, bias) for gamma in widths)


class Counting(Law):
    """Each step raises one sample's count, by a rate that never grows."""

    noun = "the coefficients"

    def options(self, case: Case, step: Step) -> Options | None:
        n = len(case.t)
        scales = np.full((n, 1), 1 if step.before.any() else np.nan)  # a tie may get half
        return Options(np.eye(n, n + 1) * case.t[:, None], range(n), scales, case.t != 0)


class Model(NamedTuple):
    kernel: Kernel
    rule: Conventions
    signs: Signs = lambda t: t[:, None]

    def path(self, case: Case, answer: Answer, doubts: Doubts) -> Path | None:
        if answer.counts is None:
            return None
        n, counts = len(case.t), answer.counts / self.rule.rate
        Y = np.column_stack([self.signs(case.t) * self.kernel.matrix(case.X), np.zeros(n)])
        samples = list(map(Sample, Y, np.eye(n, n + 1) * case.t[:, None], case.t.tolist()))
        # A pass corrects a sample once at most, and one that is not the last corrects some sample.
        passes = int(min(counts.sum(), 4 * counts.max() + 4, MOST_PASSES)) + LEAST_CAP[0]
        is_exact = bool(self.kernel.degree) and self.kernel.gamma == 1 and self.rule.rate == 1
        way = self.rule, passes, Doubts(knows_ties=is_exact), least_margin(Y)
        path = follow(lambda a, i: samples[i], np.abs(Y), np.zeros(n + 1), *way)
        # Counts only grow, so a path that has passed the answer will never meet it.
        has_passed = (np.abs(path.a[: path.sure, :-1]) / self.rule.rate > counts + 0.5).any()
        is_met = len(path.nearest(np.asarray(answer.numbers(case)), doubts.precision))
        return (
            path._replace(ended=True, sure=len(path.a) + 1) if has_passed and not is_met else path
        )


def _replays(
    evidence: Evidence, cases: list[Case], among: Iterable[Kernel], *signs: Signs
) -> Iterator[Replay]:
    """Under which the twin gives the counts. The rate is the least of them."""
    values = np.concatenate([[], *(np.asarray(evidence.answers[case].counts) for case in cases)])
    rate = float(f"{values[values > 0].min(initial=np.inf):.6g}")
    is_whole = values.any() and np.allclose(values / rate, np.round(values / rate), 1e-3)
    for kernel, tie in product(among, ("mistake", "positive", "negative")) if is_whole else ():
        replay = Replay(evidence, Model(kernel, Conventions(rate, tie=tie), *signs))
        if replay.follows(cases):
            yield replay


def _describe(version: Version, model: Model) -> None:
    version.confirmed = "replay"
    version.note("kernel", str(model.kernel), usual=not model.kernel.bias)
    version.note("tie", TIES[model.rule.tie, False], usual=model.rule.tie == "mistake")
    version.note("rate", f"{model.rule.rate:g}", usual=model.rule.rate == 1)
    version.unchecked.append("Only its counts were judged, and not its predictions.")


class Counted(Stepping):
    def __init__(self, evidence: Evidence) -> None:
        answered = {c: x.counts for c, x in evidence.answers.items() if x.counts is not None}
        probes = [case for case in answered if not case.fresh]
        super().__init__(
            evidence, probes[-6:], Steps(Counting, per_sample(lambda case, x: x * case.t))
        )
        for replay in _replays(evidence, probes, kernels()):
            fits = all(replay.is_on(c) is not False for c in answered if c.role != "own")
            # With any other γ, one that is merely close could fit the probes.
            is_sure = replay.model.kernel.degree and replay.model.kernel.gamma == 1
            self.replay = replay if fits else self.replay or (replay if is_sure else None)
            if fits:
                break
        if self.replay:
            _describe(self, self.replay.model)
            return
        self.doubt = UNKNOWN if answered else NO_COUNTS
        values = {f"{count:.6g}" for counts in answered.values() for count in counts if count}
        usual = [kernel for kernel in kernels() if not kernel.bias]
        wrong = (k for k, x in MISPRINTS.items() if any(_replays(evidence, probes, usual, x)))
        if answered and not values:
            self.flaws.append((probes[0], Outcome("replay", "Every count stays 0.", NEVER_UPDATES)))
        elif len(values) == 1 and any(case.role == "slow" for case in answered):
            name = "a mistake sets the count to 1, and does not add 1, or it makes one pass"
            self.flaws.append((probes[0], Outcome("replay", "No count is ever above 1.", name)))
        elif found := next(wrong, None):
            problem = "Its counts are those of a wrong rule."
            self.flaws.append((probes[0], Outcome("replay", problem, found)))

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        return (self.replay or self.stepper).outcomes(case, answer)

    def expects(self, case: Case) -> str:
        if not self.replay:
            return ""
        degree, gamma, coef0, bias = kernel = self.replay.model.kernel
        if bias or len(case.t) > 70:
            return f"the counts of the rule with {kernel}"
        options: Any = {"kernel": "poly", "degree": degree} if degree else {"kernel": "rbf"}
        options |= {"gamma": gamma or 1 / case.X.shape[1], "coef0": coef0, "max_steps": 50}
        run = textbook.dual_perceptron(case.X, case.t, **options)
        return f"counts {list(run.counts or ())} after {run.steps} passes, with {kernel}"


def result(evidence: Evidence) -> Version:
    cases, version = evidence.having(), Version(evidence)
    if replay := next(_replays(evidence, cases, kernels() if len(cases[0].t) <= 200 else ()), None):
        _describe(version, replay.model)
    else:
        version.doubt = UNKNOWN
    return version


def _two_classes_only(dimension: int | None, classes: int) -> Iterator[Case]:
    raise ValueError("kernel-perceptron is checked on two classes, so declare none")


SPECS = [
    Spec(
        "kernel-perceptron",
        twin=lambda c: textbook.dual_perceptron(
            c.X, c.t, kernel="poly", degree=2, gamma=1, max_steps=50
        ),
        checks=("separates", "steps", "replay"),
        topics=("kernel", "rate", "tie"),
        inputs=separable.inputs_of_kernels,
        inputs_of_classes=_two_classes_only,
        admits=lambda case: False,  # on other inputs its kernel may not separate the classes
        identify=Counted,
        result=result,
        peak=peak,
        hard=(),
        hints=("kernel.*perceptron", "dual", "perceptron"),
        wiring={"returns": "counts"},
    )
]
