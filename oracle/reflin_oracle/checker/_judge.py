"""Identify, then confirm: from the answers of one run to what holds and what fails."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..targets import OVERRUNS
from ._answers import Answer, Wiring
from ._case import INSEPARABLE, OPTIONAL, Case
from ._evidence import Evidence
from ._partial import Partial, identify_partial, judge_predictions, weights_give
from ._spec import Outcome, Spec, Version
from ._units import in_own_units, scaling_in_predict
from ._views import against_the_rest

# An error of these kinds is an accident, and never a way of saying "not separable".
ACCIDENTS = ("IndexError", "KeyError", "NameError", "UnboundLocalError", "TypeError", "Attribute")
NO_CAP = "It has no cap, or a very high one: on data that is not separable it runs on."
LOWER = "the class with the lower label"
SIGNS: dict[str, Callable[[Case], bool]] = {  # on which inputs the weights are turned round
    LOWER: lambda case: True,
    "the class of the first sample": lambda case: case.t[0] < 0,
    "the class that the first sample is not in": lambda case: case.t[0] > 0,
}


class Failure(NamedTuple):
    case: Case
    outcome: Outcome
    alone: bool = True  # shows in this answer by itself, and so can be shrunk


class Judgement:
    def __init__(self, spec: Spec, wiring: Wiring, evidence: Evidence) -> None:
        self.spec, self.wiring, self.raw = spec, wiring, evidence
        self.in_counts = spec.wiring.get("returns") == "counts"  # from which no weights follow
        self.scaling = None if self.in_counts else scaling_in_predict(evidence)
        self.sign = None if wiring.classes or self.in_counts else _orientation(evidence)
        self.evidence = evidence.mapped(self.read)
        self.failures: dict[str, Failure] = {}  # the smallest for each check
        self.passed: Counter[str] = Counter()
        self.informative: list[Case] = []
        self.version = self._identify()
        self._confirm()

    @cached_property
    def _refusal(self) -> str | None:
        """The error that it raises on all data that is not separable, if that is how it says so."""
        answers = [self.raw.answers[case] for case in self.raw.having("inseparable")]
        kinds = {_kind(answer.detail) if answer.fault == "error" else None for answer in answers}
        kind = kinds.pop() if len(kinds) == 1 and self.raw.weights() else None
        return None if kind is None or kind.startswith(ACCIDENTS) else kind

    def read(self, case: Case, answer: Answer) -> Answer:
        if answer.fault == "error" and _kind(answer.detail) == self._refusal:
            return replace(answer, fault="refused")
        if self.scaling and answer.a is not None:
            answer = replace(answer, a=in_own_units(self.scaling, case, answer.a))
        return self.turned(case, answer)

    def turned(self, case: Case, answer: Answer) -> Answer:
        if self.in_counts:
            return replace(answer, a=None)
        return answer.negated() if self.sign and SIGNS[self.sign](case) else answer

    def _identify(self) -> Version:
        spec, evidence = self.spec, self.evidence
        usable = [answer for answer in evidence.answers.values() if not answer.fault]
        axes = any(answer.projection is not None for answer in usable)
        if self.in_counts:
            return spec.identify(evidence)
        classes, cuts = self.wiring.classes, spec.has_threshold
        only_refuses = (spec.needs_ones or spec.may_diverge) and all(
            answer.a is not None for answer in usable
        )
        if classes and (evidence.weights() or (cuts and axes)):
            joint = spec.identify_classes and spec.identify_classes(evidence)
            version = joint or against_the_rest(evidence, spec.identify)
        elif not evidence.weights("plain") and (classes or not only_refuses):
            return identify_partial(spec, evidence, "predictions only")
        elif not cuts and self._hides_its_bias():
            return identify_partial(spec, evidence, "a direction only")
        else:
            version = spec.identify(evidence)
        if self.scaling:
            version.note("scaling", f"{self.scaling}, when it trains and when it predicts")
        if self.sign:
            version.note("sign", f"a positive score means {self.sign}")
        if self.wiring.ones_added:
            version.note("bias", "none, so it was checked with a column of ones added")
        elif not cuts and not evidence.has_bias():
            version.note("bias", "none: the boundary meets the origin")
        learns = any(a.any() for _, a in evidence.weights())  # or a bias of 0 shows nothing
        if learns and "bias" in version.conventions and not cuts:
            version.warnings.append("It has no bias, so it fails on data that lies off the origin.")
        if any(evidence.answers[case].fault in OVERRUNS for case in evidence.having("inseparable")):
            version.note("cap", "none", kind="none")
            version.warnings.append(NO_CAP)
        return version

    def _hides_its_bias(self) -> bool:
        """As declared, or because its predictions show a threshold that did not come back."""
        for case, a in self.evidence.weights("plain"):
            answer, precision = self.evidence.answers[case], self.evidence.precision
            labels = None if answer.has_bias else answer.predictions
            if labels is not None and not weights_give(case, a, labels, precision, 0):
                return True
        return self.wiring.returns == "direction"

    def outcomes(self, case: Case, answer: Answer) -> Iterator[Outcome]:
        """Of an answer that `read` has been through."""
        if answer.fault in (*OVERRUNS, "missing"):
            return
        yield Outcome("terminates")
        gave_up = answer.fault == "refused" and self.spec.may_refuse
        if answer.fault and not gave_up:
            # On data that is not separable a perceptron may end at 0/0, but Ho-Kashyap may not.
            is_fair = case.role not in OPTIONAL
            if answer.fault == "nan" and case.role in ("inseparable", "endless"):
                is_fair = self.spec.needs_ones
            has_spread = np.ptp(case.X, axis=0).all()  # by which valid code may divide
            if is_fair and has_spread and not self.version.excuses(case):
                yield Outcome("answers", *self._word_fault(answer))
            return
        yield Outcome("answers")
        if gave_up or not answer.is_empty:
            yield from self.version.outcomes(case, answer)
        if answer.a is None and answer.projection is not None:
            yield from Partial(self.evidence, self.spec, self.spec.expected).judge(case, answer)
        yield from judge_predictions(self.version, case, answer, self.spec.has_threshold)

    def _word_fault(self, answer: Answer) -> tuple[str, str | None]:
        failed = [c for c, a in self.evidence.answers.items() if a.fault and c.role not in OPTIONAL]
        failed = [case for case in failed if case.role not in INSEPARABLE]
        single = [c for c in self.evidence.having("plain", "apart") if c.X.shape[1] == 1]
        narrow = all(c.X.shape[1] == 1 for c in failed) and set(failed) >= set(single)
        name = "fails on a single feature" if narrow else None
        if answer.fault == "error":
            return f"It raises {answer.detail}", name or "crashes with an exception"
        if answer.fault == "crash":
            return f"It {answer.detail}.", name or "crashes"
        return "It gives no usable weights on an easy input.", name

    def _confirm(self) -> None:
        for case, answer in self.evidence.answers.items():
            # One witness is enough, and a wrong answer is the dearest to judge.
            if "steps" in self.failures or (case.fresh and self.failures.keys() & self.spec.checks):
                continue
            outcomes = list(self.outcomes(case, answer))
            for outcome in outcomes:
                self._keep(Failure(case, outcome))
            self.passed.update(checks := {outcome.check for outcome in outcomes})
            if checks - {"answers", "terminates"}:
                self.informative.append(case)
        for case, outcome in self.version.flaws:
            self._keep(Failure(case, outcome, alone=False))

    def _keep(self, failure: Failure) -> None:
        known = self.failures.get(failure.outcome.check)
        if failure.outcome.problem and (
            not known or (failure.outcome.name and not known.outcome.name)
        ):
            self.failures[failure.outcome.check] = failure

    def overran(self) -> list[Case]:
        """The inputs on which it should have ended, and did not."""
        endless = "inseparable", *(["zeros"] * ("cap" in self.version.conventions))
        slow = (c for c, answer in self.evidence.answers.items() if answer.fault in OVERRUNS)
        return [case for case in slow if case.role not in (*OPTIONAL, *endless)]


def _kind(detail: str) -> str:
    """An error without its message, which may hold numbers: its type and its place."""
    return detail.partition(":")[0] + detail[detail.rfind(" (") :] * detail.endswith(")")


def _orientation(evidence: Evidence) -> str | None:
    """Either class may be the positive one."""
    pairs = evidence.weights("plain", "apart", "square", fresh=False)
    moves = {c: a[:-1] @ (c.groups[1].mean(0) - c.groups[0].mean(0)) for c, a in pairs}
    long = [a[:-1] @ c.Y[0, :-1] < 0 for c, a in evidence.weights("probe")]
    for words, turns in SIGNS.items():
        agree = [(move < 0) == turns(case) for case, move in moves.items()]
        votes = long if long and words == LOWER else agree
        if sum(votes) > 0.8 * len(votes) and (words == LOWER or len(agree) > 20):
            return words
    return None
