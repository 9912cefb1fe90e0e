"""`check`: from a target to a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..targets import DEFAULT_MEMORY, OVERRUNS, require_limits
from . import _strict
from ._answers import Wiring, whole_number
from ._case import OPTIONAL, Case
from ._evidence import OutOfTimeError
from ._explain import bugs
from ._judge import Judgement
from ._ports import Port, own_case
from ._report import CHECKS, Check, Report
from ._robustness import hard_inputs, robustness
from ._session import Progress, Session
from ._spec import Spec, spec_for
from ._wiring import Bound, reach

EXPORT_VERSION = 3  # the exports of the first two releases carry none
FAULTS = {
    "error": "raised an error",
    "crash": "crashed",
    "hang": "hung",
    "memory": "ran out of memory",
    "nan": "gave NaN or infinity",
    "shape": "gave the wrong shape",
}
ADVICE = {
    "hang": "If it is only slow, raise the timeout. Otherwise look for a loop that cannot end.",
    "memory": "If it needs more, raise the option `memory`.",
}
SMALL_ONLY = "The file answers only the small inputs, so this verdict rests on those. Export again."


@np.errstate(all="ignore")
def check(
    implementation: Any,
    method: str,
    *,
    labels: str | None = None,
    bias: str = "last",
    layout: str = "rows",
    returns: str = "weights",
    dimension: int | None = None,
    classes: int | None = None,
    decimals: int | None = None,
    digits: int | None = None,
    largest: float | None = None,
    quantum: float | None = None,
    data: tuple[Any, Any] | None = None,
    require: Sequence[str] = (),
    like: Any = None,
    call: str | None = None,
    set: Mapping[str, str] | None = None,
    read: str | None = None,
    python: Any = None,
    arguments: Mapping[str, Any] | None = None,
    timeout: float = 10.0,
    memory: float = DEFAULT_MEMORY,
    _progress: Progress | None = None,
) -> Report:
    """Judges an implementation of `method` by its behaviour. The report is true if it is valid.

    implementation: a function `fn(X, t) -> (w, w0)`, which may return None for "not separable";
        an estimator with `fit`, or its class; the name of a file of Python, Octave, R or
        JavaScript, or "file:name" or "module:name"; a list, which is a command and its arguments;
        or a `Path`, which is a file of answers.
    labels: what it takes for the negative and the positive class: "pm1", "01" or "12".
    bias: where the bias stands in what it returns: "last", "first" or "none"; or "threshold".
    layout: how it takes X: samples in "rows" or "columns"; "augmented", "normalised", an array
        for each of the "classes", or rows that are "labelled".
    returns: "weights", only a "direction", only "predictions", or the dual's "counts" and bias.
    dimension: the number of features, if it takes only one.
    classes: K, if it takes the labels 0 to K − 1 and returns K discriminants.
    decimals, digits: the decimal places or significant digits of its output.
    largest, quantum: for a port with small numbers, the largest that it holds and their step.
    data: your own (X, labels), on which it is judged as well.
    require: the topics, such as "bias" or "cap", on which it must follow reflin's convention.
    like: another target, whose conventions it must follow.
    call, set, read: the binding, which says how data goes in and where the answer is.
    python: the interpreter of the environment in which it runs.
    arguments: values for its further parameters, by name.
    timeout, memory: the seconds that it may spend on one input, and the megabytes it may hold.

    >>> check(lambda X, t: ([0.0] * X.shape[1], 0.0), "perceptron").verdict
    'bug'
    """
    spec = spec_for(method)
    wiring = Wiring(labels or "pm1", bias, layout, returns, dimension, classes)
    wiring = spec.wired(wiring)
    topics = _strict.topics(spec, require)
    limits: dict[str, Any] = {"timeout": timeout, "memory": memory, "arguments": arguments}
    limits["python"] = python
    validate(decimals, digits, limits)
    port, own = Port(largest, quantum), [] if data is None else [own_case(*data, wiring.classes)]
    if like is not None and not isinstance(like, Judgement):
        like = solution(like, spec, wiring, **limits)
    stored = [case for case in port.inputs(spec, wiring) if case.role == "plain"][:4]
    way: dict[str, Any] = {"call": call, "set": set, "read": read, "stored": stored, **limits}
    names = ["answers", "terminates", *spec.checks, "predictions"]
    names += ["required"] * bool(topics or like)
    skipped = tuple(Check(name, "skipped", 0, "no verdict was reached") for name in names)

    def judged_as(bound: Bound) -> Report:
        report = Report(method, "inconclusive", bound.problem, skipped)
        report = replace(report, entry=bound.entry, binding=bound.binding, adapter=bound.command)
        if bound.problem:
            return report
        if own and (width := bound.wiring.dimension) not in (None, own[0].X.shape[1]):
            raise ValueError(f"it takes {width} features, and the data has {own[0].X.shape[1]}")
        session = Session(bound.target, spec, bound.wiring, "required" in names, _progress)
        cases = [*port.inputs(spec, bound.wiring), *own]
        evidence = session.evidence(cases, decimals, digits, quantum or 0)
        try:
            judged = Judgement(spec, bound.wiring, evidence)
            report = replace(report, findings=_findings(session, judged, cases))
            if not (doubt := _no_verdict(judged)) and not judged.failures:
                doubt = _strict.hold(judged, topics, like)
            if doubt:
                return replace(report, reason=doubt)
            for topic, words in bound.conventions.items():
                judged.version.note(topic, words)
            verdict = _verdict(report, session, judged, implementation)
            if verdict.bugs and bound.caveat:
                return replace(report, reason=f"{bound.caveat} {verdict.reason}")
            report = replace(verdict, adapter="")
        except OutOfTimeError as error:
            return replace(report, reason=str(error))
        hard = robustness(session, judged) if report and port == Port() else ()
        return replace(report, robustness=hard)

    with reach(implementation, spec, wiring, labels=labels, **way) as bound:
        report = judged_as(bound)
    if report.ok or not bound.may_take_signs:
        return report
    with reach(implementation, spec, wiring, labels="pm1", **way) as bound:
        return judged_as(bound) or report


def validate(decimals: int | None, digits: int | None, limits: Mapping[str, Any]) -> None:
    for name, value, low in (("decimals", decimals, 0), ("digits", digits, 1)):
        if value is not None:
            whole_number(value, name, low, 17)
    require_limits(**{name: limits[name] for name in ("timeout", "memory") if name in limits})


@np.errstate(all="ignore")
def solution(like: Any, spec: Spec, wiring: Wiring, **limits: Any) -> Judgement:
    """The judgement of a target that others are to be like."""
    with reach(like, spec, spec.wired(wiring), labels=None, adapts=True, **limits) as bound:
        if not (problem := bound.problem):
            session = Session(bound.target, spec, bound.wiring)
            evidence = session.evidence(Port().inputs(spec, bound.wiring), None, None)
            judged = Judgement(spec, bound.wiring, evidence)
            failed = next((failure.outcome.problem for failure in judged.failures.values()), None)
            problem = _no_verdict(judged) or failed or ""
    if problem:
        raise ValueError(f"the target given as `like` is not valid itself: {problem}")
    return judged


def requests(
    method: str,
    wiring: Wiring,
    largest: float | None = None,
    quantum: float | None = None,
    data: tuple[Any, Any] | None = None,
) -> list[dict[str, Any]]:
    """Every input of a check, for a target that is run elsewhere."""
    spec = spec_for(method)
    wiring = spec.wired(wiring)
    cases = Port(largest, quantum).inputs(spec, wiring)
    cases += [] if largest or quantum else hard_inputs(spec, wiring)
    cases += [] if data is None else [own_case(*data, wiring.classes)]
    points = wiring.returns == "predictions"
    return [wiring.request(method, c, points=points) | {"version": EXPORT_VERSION} for c in cases]


def _no_verdict(judged: Judgement) -> str:
    answers = judged.evidence.answers
    required = [case for case in answers if case.role not in OPTIONAL]
    if _is_small_only(judged):
        required = [case for case in required if not case.fresh]
    if missing := [case.id for case in required if answers[case].fault == "missing"]:
        return f"The file lacks {len(missing)} answers, the first being {missing[0]!r}."
    if judged.failures:
        return ""
    for case in judged.overran():
        size, answer = " × ".join(map(str, case.X.shape)), answers[case]
        where = f"On {case.id!r} ({size}), where the run should end"
        return f"{where}: {answer.detail}. {ADVICE[answer.fault or '']}"
    if judged.version.doubt:
        return judged.version.doubt
    if len(judged.informative) < max(len(required) / 4, 3):
        count = f"{len(judged.informative)} of {len(answers)}"
        return (
            f"Only {count} answers could tell right from wrong. Give it more digits or more steps."
        )
    return ""


def _is_small_only(judged: Judgement) -> bool:
    fresh = [answer for case, answer in judged.evidence.answers.items() if case.fresh]
    return bool(fresh) and all(answer.fault == "missing" for answer in fresh)


def _verdict(report: Report, session: Session, judged: Judgement, implementation: Any) -> Report:
    version, wiring, names = judged.version, judged.wiring, [c.name for c in report.checks]
    shapes = [case.X.shape for case in judged.informative] or [(0, 0)]
    rows, features = map(max, zip(*shapes, strict=True))
    unchecked = [*version.unchecked, *[SMALL_ONLY] * _is_small_only(judged)]
    for case in judged.evidence.having("own"):
        if case not in judged.informative:
            unchecked.append(f"Its answer on your data told nothing: {judged.raw.answers[case]}")
    if not wiring.classes and session.target.estimator:
        unchecked.append("Only two classes were tried. For more, declare `classes`.")
    report = replace(
        report,
        confirmed=version.confirmed,
        sizes={"inputs": len(judged.informative), "rows": rows, "features": features},
        unchecked=tuple(unchecked),
        warnings=tuple(version.warnings),
    )
    if judged.failures:
        found = bugs(session, judged, implementation)
        reason = found[0].headline
        report = replace(report, confirmed="steps") if found[0].check == "steps" else report
        checks = tuple(_outcome(name, judged, found) for name in names)
        return replace(report, verdict="bug", reason=reason, checks=checks, bugs=found)
    verdict, reason = "pass", "It follows reflin's own conventions."
    if not all(convention.usual for convention in version.conventions.values()):
        verdict, reason = "variant", "It is valid, with the conventions below."
    if "bias" in version.conventions:
        reason = "It is valid, but has no bias. Its conventions are below."
    return replace(
        report,
        verdict=verdict,
        reason=f"{reason} {SMALL_ONLY}" if _is_small_only(judged) else reason,
        checks=tuple(_outcome(name, judged, ()) for name in names),
        conventions={topic: c.words for topic, c in version.conventions.items()},
    )


def _outcome(name: str, judged: Judgement, found: Sequence[Any]) -> Check:
    cases = judged.passed[name]
    for bug in found:
        if bug.check == name:
            return Check(name, "failed", cases, bug.name or bug.message)
    if cases:
        return Check(name, "passed", cases, f"{CHECKS[name]} ({cases} inputs)")
    reason = {
        "predictions": "it gives no predictions to compare with its weights",
        "steps": "its steps were not seen, or replay made that needless",
        "replay": "it follows no known rule step for step",
    }.get(name, "an earlier check failed" if found else "too little comes back")
    return Check(name, "skipped", 0, reason)


def _findings(session: Session, judged: Judgement, asked: Sequence[Case]) -> tuple[str, ...]:
    answers, total, findings = judged.raw.answers, len(asked), []
    for fault, words in FAULTS.items():
        if cases := [case for case, answer in answers.items() if answer.fault == fault]:
            first = f"first on {cases[0].id!r}: {answers[cases[0]].detail}"
            findings.append(f"It {words} on {len(cases)} of {total} inputs, {first}")
    if (unasked := total - len(answers)) and any(x.fault in OVERRUNS for x in answers.values()):
        findings.append(f"{unasked} inputs were skipped after it overran.")
    if session.target.noise:
        findings.append(f"It prints stray text, which was ignored: {session.target.noise!r}")
    return tuple(findings)
