"""Runs a check: asks the target, weighs the answers, and rules out a miswired adapter."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from ._answers import Answer, Wiring, read_reply, whole_number
from ._cases import METHODS, PERCEPTRONS, Case, cases_for
from ._evidence import Evidence
from ._explain import explain, snippet
from ._report import Check, Report
from ._robustness import robustness, robustness_cases
from ._targets import Target, open_target
from ._weigh import CHECKS, OPTIONAL, checks_for, weigh

HANGS_BORNE = 2
LAST = ("slow", "counter", "inseparable", "zeros")  # the roles most likely to hang, in order
FAULTS = {
    "error": "raised an error",
    "crash": "crashed",
    "hang": "hung",
    "nan": "gave NaN or infinity",
    "shape": "gave the wrong shape",
    "missing": "was not answered",
}


def check(
    implementation: Any,
    method: str,
    *,
    labels: str | None = None,
    bias: str = "last",
    layout: str = "rows",
    returns: str = "weights",
    dimension: int | None = None,
    decimals: int | None = None,
    digits: int | None = None,
    timeout: float = 10.0,
) -> Report:
    """Judges an implementation of `method` by its behaviour on small inputs.

    implementation: a function `fn(X, t) -> (w, w0)`, which may return None for "not separable";
        an estimator with `fit`, or its class; "file.py:name" or "module:name" for either; a list,
        which is a command and its arguments; or a `Path`, which is a file of answers.
    labels: what it takes for the negative and the positive class: "pm1", "01" or "12".
    bias: where the bias stands in what it returns: "last", "first" or "none".
    layout: how it takes X: samples in "rows" or "columns", "augmented" or "normalised".
    returns: "weights", only a "direction", or only "predictions".
    dimension: the number of features, if it takes only one.
    decimals, digits: the decimal places or significant digits of its output.
    timeout: the seconds it may spend on one input.

    >>> check(lambda X, t: ([0.0] * X.shape[1], 0.0), "perceptron").verdict
    'bug'
    """
    require_method(method)
    wiring = Wiring(labels or "pm1", bias, layout, returns, dimension)
    for name, value, low in (("decimals", decimals, 0), ("digits", digits, 1)):
        if value is not None:
            whole_number(value, name, low, 17)
    if not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
    with closing(open_target(implementation)) as target:
        session = Session(implementation, target, method, decimals, digits, timeout)
        if target.estimator and labels is None:
            return session.report(replace(wiring, labels="01"), adapts=True)
        return session.report(wiring, adapts=False)


def require_method(method: str) -> None:
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")


def requests(method: str, wiring: Wiring) -> list[dict[str, Any]]:
    """Every input of a check, for a target that is run elsewhere."""
    require_method(method)
    cases = (*cases_for(method, wiring.dimension), *robustness_cases(method, wiring.dimension))
    return [wiring.request(method, c, points=wiring.returns == "predictions") for c in cases]


@dataclass
class Session:
    implementation: Any
    target: Target
    method: str
    decimals: int | None
    digits: int | None
    timeout: float

    def report(self, wiring: Wiring, *, adapts: bool) -> Report:
        """An estimator has no fixed coding or bias position, so with `adapts` either is found."""
        evidence = self._run(wiring)
        if evidence.failures and (valid := self._without_bias(wiring, evidence)):
            return valid
        if evidence.failures or self._unusable(evidence):
            for other in self._rewirings(wiring, evidence):
                trial = self._run(other)
                if trial.failures or self._unusable(trial):
                    continue
                if "path" in trial.conventions and _gets_easy_inputs_right(evidence):
                    continue  # a loose fit under other wiring is no proof that this one is wrong
                if adapts and (other.layout, other.dimension) == (wiring.layout, wiring.dimension):
                    return self._conclude(trial, other)
                changed = other.declared().items() - wiring.declared().items()
                words = ", ".join(f"{k}={v!r}" for k, v in changed) or "the default wiring"
                reason = f"The adapter is miswired: it is valid with {words}. Declare that."
                return self._inconclusive(evidence, reason)
        return self._conclude(evidence, wiring)

    def _without_bias(self, wiring: Wiring, evidence: Evidence) -> Report | None:
        """With no bias, Ho-Kashyap rightly refuses other data, so give it a column of ones."""
        unbiased = evidence.weights("plain", "square") and evidence.has_no_bias("plain", "square")
        if (
            self.method == "ho-kashyap"
            and unbiased
            and self.target.live
            and wiring.layout == "rows"
        ):
            wiring = replace(wiring, layout="augmented", bias="last")
            if not (trial := self._run(wiring)).failures:
                trial.note("bias", "none, so it was checked with a column of ones added")
                return self._conclude(trial, wiring)
        return None

    def _request(self, case: Case, wiring: Wiring) -> dict[str, Any]:
        points = self.target.in_python or wiring.returns == "predictions"
        request = wiring.request(self.method, case, points=points)
        if self.target.in_python and wiring.layout == "normalised":
            request["normalised"] = True
        return request

    def _ask(self, cases: Sequence[Case], wiring: Wiring, hangs: int) -> dict[str, Answer]:
        """Goes on after a hang, but not with inputs like the one that hung, nor after too many."""
        answers: dict[str, Answer] = {}
        while cases and hangs:
            replies = self.target.ask([self._request(c, wiring) for c in cases], self.timeout)
            answers |= {
                c.id: read_reply(replies[c.id], c, wiring) for c in cases if c.id in replies
            }
            hung = {c.role for c in cases if answers.get(c.id, Answer()).fault == "hang"}
            hangs -= not hung & set(OPTIONAL)
            if "inseparable" in hung:
                hung.add("zeros")
            cases = [c for c in cases if c.id not in answers and c.role not in hung - {"plain"}]
        return answers

    def _run(self, wiring: Wiring) -> Evidence:
        cases = cases_for(self.method, wiring.dimension)
        ordered = sorted(cases, key=lambda c: LAST.index(c.role) if c.role in LAST else -1)
        answers = self._ask(ordered, wiring, HANGS_BORNE)
        return weigh(self.method, cases, answers, wiring, self.decimals, self.digits)

    def _rewirings(self, wiring: Wiring, evidence: Evidence) -> Iterator[Wiring]:
        """Other wirings, under which the target at least gets an easy input right."""
        others = [replace(wiring, bias="first" if wiring.bias == "last" else "last")]
        if any(answer.fault == "hang" for answer in evidence.answers.values()):
            return
        if set(evidence.passed) - {"answers", "terminates"} and all(
            failure.check == "answers" for failure in evidence.failures
        ):
            others = []  # what it did answer is right, so only the dimension is in doubt
        elif self.target.live:
            others += [replace(wiring, labels=name) for name in ("pm1", "01", "12")]
            others += [replace(other, bias=others[0].bias) for other in others[1:3]]
            others += [replace(wiring, layout=name) for name in ("columns", "rows")]
        if self.target.live:
            widths = {c.X.shape[1] for c, _ in evidence.weights("plain", "apart")}
            if len(widths) == 1 and wiring.dimension is None:
                others.append(replace(wiring, dimension=widths.pop()))
        for other in dict.fromkeys(others):
            if other != wiring and self._looks_right(other, evidence):
                yield other

    def _looks_right(self, wiring: Wiring, before: Evidence) -> bool:
        cases = _easiest(cases_for(self.method, wiring.dimension))
        hurried = replace(self, timeout=min(self.timeout, 3.0)) if self.target.live else self
        answers = hurried._ask(cases, wiring, 1)
        if len(answers) < len(cases) or any(answer.fault for answer in answers.values()):
            return False
        trial = replace(before, cases=tuple(cases), answers=answers)
        if self.method in PERCEPTRONS and not _gets_easy_inputs_right(trial):
            return False
        unchanged = all(repr(answers[c.id]) == repr(before.answers.get(c.id)) for c in cases)
        return bool(wiring.dimension) or not unchanged

    def _unusable(self, evidence: Evidence) -> str | None:
        """Why no verdict can be given, if none can."""
        faults = Counter(answer.fault for answer in evidence.answers.values())
        required = [c for c in evidence.cases if c.role not in OPTIONAL]
        missing = [
            c.id for c in required if evidence.answers.get(c.id, Answer()).fault == "missing"
        ]
        if missing:
            return f"The file lacks {len(missing)} answers, the first being {missing[0]!r}."
        if self.method == "ho-kashyap" and faults["refused"]:
            return None
        if not (faults[None] or faults["nan"] or faults["hang"]):
            first = next(iter(evidence.answers.values()))
            return f"The adapter may be miswired: no input got a usable answer ({first})."
        return None

    def _inconclusive(self, evidence: Evidence, reason: str) -> Report:
        names = checks_for(self.method)
        checks = tuple(Check(name, "skipped", 0, "no verdict was reached") for name in names)
        findings = self._findings(evidence)
        return Report(self.method, "inconclusive", reason, checks, findings=findings)

    def _conclude(self, evidence: Evidence, wiring: Wiring) -> Report:
        if reason := self._unusable(evidence):
            return self._inconclusive(evidence, reason)
        checks = tuple(_outcome(name, evidence) for name in checks_for(self.method))
        findings = self._findings(evidence)
        if evidence.failures:
            bugs = self._bugs(evidence, wiring)
            reason = f"{bugs[0].name[0].upper()}{bugs[0].name[1:]}." if bugs[0].name else None
            return Report(self.method, "bug", reason or bugs[0].message, checks, {}, bugs, findings)
        for name, value in wiring.declared().items():
            if name != "returns":
                evidence.note(name, str(value), usual=name == "labels" and self.target.estimator)
        verdict, reason = "pass", "It follows reflin's own conventions."
        if evidence.differs:
            verdict, reason = "variant", "It is valid, with the conventions below."
        cases = robustness_cases(self.method, wiring.dimension)
        answers = self._ask(cases, wiring, 1)
        sign = "sign" in evidence.conventions
        hard = tuple(
            robustness(evidence, case, answer.negated() if sign else answer)
            for case in cases
            if (answer := answers.get(case.id)) and answer.fault != "missing"
        )
        return Report(
            self.method, verdict, reason, checks, evidence.conventions, (), findings, hard
        )

    def _bugs(self, evidence: Evidence, wiring: Wiring) -> tuple[Any, ...]:
        """One for each check that failed, those with a name first."""

        def after_steps(case: Case, steps: int) -> Answer:
            request = self._request(case, wiring) | {"max_steps": steps}
            return read_reply(self.target.ask([request], self.timeout)[case.id], case, wiring)

        failures = sorted(evidence.failures, key=lambda f: (f.name is None, f.case.size))
        bugs: dict[str, Any] = {}
        for failure in failures:
            if failure.check not in bugs:
                request = wiring.request(
                    self.method, failure.case, points=wiring.returns == "predictions"
                )
                answer = evidence.answers[failure.case.id]
                bugs[failure.check] = explain(
                    failure,
                    evidence,
                    answer.negated() if "sign" in evidence.conventions else answer,
                    snippet(self.implementation, request, estimator=self.target.estimator),
                    after_steps if self.target.takes_steps else None,
                )
        return tuple(bugs.values())

    def _findings(self, evidence: Evidence) -> tuple[str, ...]:
        findings = []
        for fault, words in FAULTS.items():
            if ids := [name for name, answer in evidence.answers.items() if answer.fault == fault]:
                detail = evidence.answers[ids[0]].detail
                count = f"{len(ids)} of {len(evidence.cases)} inputs"
                findings.append(f"It {words} on {count}, first on {ids[0]!r}: {detail}")
        if unasked := len(evidence.cases) - len(evidence.answers):
            findings.append(f"{unasked} inputs were skipped after it hung.")
        if self.target.noise:
            findings.append(f"It prints stray text, which was ignored: {self.target.noise!r}")
        return tuple(findings)


def _easiest(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.role == "plain"][:4]


def _gets_easy_inputs_right(evidence: Evidence) -> bool:
    """With either class as the positive one. Without weights, it need only answer."""
    answers = [(case, evidence.answers.get(case.id)) for case in _easiest(evidence.cases)]
    if any(answer is None or answer.fault for _, answer in answers):
        return False
    pairs = [(case, answer.a) for case, answer in answers if answer and answer.a is not None]
    return any(all(evidence.separates(c, sign * a) for c, a in pairs) for sign in (1, -1))


def _outcome(name: str, evidence: Evidence) -> Check:
    cases = evidence.passed.get(name, 0)
    if failures := [failure for failure in evidence.failures if failure.check == name]:
        return Check(name, "failed", cases, failures[0].name or failures[0].message)
    if cases:
        return Check(name, "passed", cases, f"{CHECKS[name]} ({cases} inputs)")
    if name == "predictions":
        reason = "it needs both weights and predictions"
    else:
        reason = "an earlier check failed" if evidence.failures else "too little comes back"
    return Check(name, "skipped", 0, evidence.skipped.get(name, reason))
