"""The perceptrons with a fixed increment: single-sample, batch and dual."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from ... import textbook
from .._answers import Answer
from .._case import Case
from .._evidence import Evidence
from .._spec import Mutant, Outcome, Spec, Version
from . import _separable
from ._corrections import FixedStep
from ._perceptron_mutants import DUAL_MUTANTS, MUTANTS, bound_to
from ._replay import NamedStart, Replay, search
from ._rule import DECAYS, ORDERS, TIES, Rule
from ._traits import DATA_STARTS, MOVED, Traits, is_long

TOPICS: tuple[str, ...] = (
    "bias",
    "bias step",
    "cap",
    "decay",
    "margin",
    "order",
    "rate",
    "scaling",
    "start",
)
TOPICS += ("stop", "tie")
HARD = ("perceptron_f32_score_rounding", "perceptron_dual_uint8")
MARGINS = (1, 0.5, 0.1, 2, 0.01, 0.2, 0.25, 0.3, 1.5, 3, 5, 10)
SCALINGS: dict[str, Callable[[np.ndarray], tuple[Any, Any]]] = {
    "standardises the features": lambda X: (X.mean(axis=0), X.std(axis=0)),
    "standardises the features (over n − 1)": lambda X: (X.mean(axis=0), X.std(axis=0, ddof=1)),
    "centres the features": lambda X: (X.mean(axis=0), 1.0),
    "maps each feature onto 0 to 1": lambda X: (X.min(axis=0), np.ptp(X, axis=0)),
    "divides each feature by its largest size": lambda X: (0.0, np.abs(X).max(axis=0)),
    "divides the data by its largest size": lambda X: (0.0, np.abs(X).max()),
}


def rules(traits: Traits, orders: list[str], start: NamedStart) -> Iterator[Rule]:
    """In order of likelihood, with the rate and the bias step read from the answers."""
    if start[0] in DATA_STARTS:
        traits = Traits(traits.evidence, DATA_STARTS[start[0]], traits.scaled)
    n = min((len(c.t) for c, _ in traits.counted if c.role in ("opposed", "blocks")), default=2)
    rates = [step * k for k in (1, 2, n) for step in traits.steps[-1:] + traits.steps[:1]]
    rates = list(dict.fromkeys(_shortest(rate, traits) for rate in rates))
    long, plausible = traits.evidence.weights("opposed", "probe", fresh=False), []
    for decay, order, tie, rate in product([""] if traits.scaled else DECAYS, orders, TIES, rates):
        rule = Rule(order, tie, decay, rate, traits.bias_step)
        if Replay(traits, rule, start).could_give(long):
            plausible.append(rule)
            yield rule
    # No margin shows on long samples.
    for margin, rule, tie in product(MARGINS, plausible, ("mistake", "right")):
        if rule.tie == "mistake":
            yield replace(rule, margin=margin, tie=tie)


def _shortest(rate: float, traits: Traits) -> float:
    """The number of fewest digits that the measured rate could be."""
    slack = 1e-6 * rate + 2e-6 * traits.noise
    return next(r for k in range(1, 18) if abs((r := float(f"{rate:.{k}g}")) - rate) <= slack)


def as_given(evidence: Evidence, batch: bool, scaled: bool = False) -> Version:
    traits = Traits(evidence, scaled=scaled)
    otherwise = cache(lambda: FixedStep(traits, batch))
    orders = [order for order in ORDERS if order.startswith("batch") == batch]
    if replay := search(traits, partial(rules, traits, orders)):
        return replay.settle(Rule(orders[0]), otherwise)
    if not (scaled or batch or traits.unused.any()) and not otherwise().fits(fresh=False):
        for words, start in DATA_STARTS.items():
            version = FixedStep(Traits(evidence, start), batch)
            if version.steady and version.fits(fresh=False):
                version.note("start", words)
                return version
    return otherwise()


class Scaled(Version):
    """It runs a rule on rescaled features, and maps the weights back."""

    def __init__(self, evidence: Evidence, words: str, batch: bool) -> None:
        super().__init__(evidence)
        self._scaling = SCALINGS[words]
        self._seen = {c: seen for c, a in evidence.answers.items() if (seen := self._view(c, a))}
        self.inner = as_given(Evidence(dict(self._seen.values()), self.precision), batch, True)
        self.adopt(self.inner)
        self.conventions.pop("precision", None)
        self.note("scaling", f"{words}, then maps the weights back")

    def _view(self, case: Case, answer: Answer) -> tuple[Case, Answer] | None:
        shift, spread = self._scaling(case.X)
        spread = np.where(case.X.any(axis=0), spread, 1.0) if answer.a is not None else spread
        if not np.all(spread) or (self.precision.absolute and is_long(case)):
            return None
        if (a := answer.a) is not None:
            answer = Answer(np.append(a[:-1] * spread, a[-1] + (a[:-1] * shift).sum()))
        # Rounding decides its ties, as on any input that is not a probe.
        return replace(case, X=(case.X - shift) / spread), answer

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        seen = self._seen.get(case) or self._view(case, answer)
        return self.inner.outcomes(*seen) if seen else ()


def never_moves(evidence: Evidence, name: str) -> Version | None:
    pairs = evidence.weights("plain")
    if not pairs or any(a[:-1].any() for _, a in pairs):
        return None
    version = FixedStep(Traits(evidence), False)
    idle = not any(a.any() for _, a in pairs)
    outcome = Outcome("separates", "Every weight stays 0.", name if idle else None)
    version.flaws = [(pairs[0][0], outcome)]
    return version


def identify(evidence: Evidence, batch: bool) -> Version:
    name = "never updates: from a zero start a score of 0 is a mistake"
    if stuck := never_moves(evidence, name):
        return stuck
    version = as_given(evidence, batch)
    # Scaling shows on long samples: as small weights, or as a bias that carries their mean.
    long = [np.abs(a) for c, a in evidence.weights("opposed", "blocks", fresh=False)]
    if all(a[:-1].max() < 1e-3 or a[-1] > MOVED * a[:-1].max() for a in long) and any(
        map(any, long)
    ):
        for words in SCALINGS if not version.fits(fresh=False) else ():
            scaled = Scaled(evidence, words, batch)
            inner = scaled.inner
            tight = not isinstance(inner, FixedStep) or inner.steady or inner.traits.spread
            if (
                tight
                and scaled.fits(fresh=False)
                and (scaled.fits(fresh=True) or inner.confirmed == "replay")
            ):
                return scaled
    return version


def spec(method: str, twin: Callable[..., Any], mutants: dict[str, Any], **changes: Any) -> Spec:
    def bound(version: Version) -> dict[str, Mutant]:
        return bound_to(version, mutants, batch=method == "batch-perceptron")

    made = Spec(
        method,
        twin=lambda case: twin(case.X, case.t, max_steps=200),
        checks=("separates", "rule", "replay"),
        topics=TOPICS,
        inputs=_separable.inputs,
        inputs_of_classes=_separable.inputs_of_classes,
        admits=_separable.is_quickly_separated,
        identify=partial(identify, batch=method == "batch-perceptron"),
        mutants=bound,
        hard=HARD,
        hints=(method.partition("-")[0], "perceptron", "(^|_)pla"),
        is_easy=_separable.is_easy,
    )
    return replace(made, **changes)


SPECS = [
    spec("perceptron", textbook.perceptron, MUTANTS),
    spec("batch-perceptron", textbook.batch_perceptron, MUTANTS),
    spec("dual-perceptron", textbook.perceptron, MUTANTS | DUAL_MUTANTS, has_counts=True),
]
