"""`check`: from a target to a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..targets import DEFAULT_MEMORY, require_limits
from . import _strict
from ._answers import Wiring, whole_number
from ._case import OPTIONAL
from ._explain import bugs
from ._judge import JOINT, Judgement
from ._report import CHECKS, Check, Report
from ._robustness import hard_inputs, robustness
from ._session import Progress, Session
from ._spec import Spec, cases_for, spec_for
from ._wiring import Bound, reach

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
    require: Sequence[str] = (),
    like: Any = None,
    arguments: Mapping[str, Any] | None = None,
    call: str | None = None,
    set: Mapping[str, Any] | None = None,
    read: str | None = None,
    python: str | None = None,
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
    require: the topics, such as "bias" or "cap", on which it must follow reflin's convention.
    like: another target, whose conventions it must follow.
    arguments: values for its further parameters, by name.
    call, set, read: its binding, in its own language: the statements that run it, new values for
        the file's own assignments, and the expressions for the weights and the bias.
    python: the interpreter in which to run a file of Python, if not this one.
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
    if like is not None and not isinstance(like, Judgement):
        like = solution(like, spec, wiring, **limits)
    way = {"labels": labels, "call": call, "set": set, "read": read} | limits
    stored = [c for c in cases_for(method, dimension, wiring.classes) if c.role == "plain"][:4]
    with reach(implementation, spec, wiring, stored=stored, **way) as bound:
        reached = {"entry": bound.entry, "binding": bound.binding, "adapter": bound.command}
        if bound.problem:
            names = checks_for(method, strict=bool(topics or like))
            skipped = tuple(Check(name, "skipped", 0, "no verdict was reached") for name in names)
            return replace(Report(method, "inconclusive", bound.problem, skipped), **reached)
        session = Session(bound.target, spec, decimals, digits, _progress)
        judged = session.judge(bound.wiring)
        if not (reason := _no_verdict(session, judged)) and not judged.failures:
            reason = _strict.hold(judged, topics, like)
        report = _report(session, judged, reason, implementation, bound, bool(topics or like))
        return replace(report, **reached)


def validate(decimals: int | None, digits: int | None, limits: Mapping[str, Any]) -> None:
    for name, value, low in (("decimals", decimals, 0), ("digits", digits, 1)):
        if value is not None:
            whole_number(value, name, low, 17)
    require_limits(**{name: limits[name] for name in ("timeout", "memory") if name in limits})


def solution(like: Any, spec: Spec, wiring: Wiring, **limits: Any) -> Judgement:
    """The judgement of a target that others are to be like."""
    with reach(like, spec, spec.wired(wiring), adapts=True, **limits) as bound:
        if bound.problem:
            raise ValueError(f"the target given as `like` is not valid itself: {bound.problem}")
        session = Session(bound.target, spec)
        judged = session.judge(bound.wiring)
        failed = next((failure.outcome.problem for failure in judged.failures.values()), None)
        if problem := _no_verdict(session, judged) or failed:
            raise ValueError(f"the target given as `like` is not valid itself: {problem}")
    return judged


def requests(method: str, wiring: Wiring) -> list[dict[str, Any]]:
    """Every input of a check, for a target that is run elsewhere."""
    spec = spec_for(method)
    wiring = spec.wired(wiring)
    cases = (*cases_for(method, wiring.dimension, wiring.classes), *hard_inputs(spec, wiring))
    return [wiring.request(method, c, points=wiring.returns == "predictions") for c in cases]


def checks_for(method: str, *, strict: bool) -> tuple[str, ...]:
    return (
        "answers",
        "terminates",
        *spec_for(method).checks,
        "predictions",
        *["required"] * strict,
    )


def _no_verdict(session: Session, judged: Judgement) -> str:
    answers = judged.evidence.answers
    required = [case for case in answers if case.role not in OPTIONAL]
    if _is_small_only(judged):
        required = [case for case in required if not case.fresh]
    if missing := [case.id for case in required if answers[case].fault == "missing"]:
        return f"The file lacks {len(missing)} answers, the first being {missing[0]!r}."
    iterates = judged.spec.usual_answers and "stop" in judged.spec.topics
    diverged = sum(answers[case].fault == "nan" for case in required)
    if iterates and (judged.wiring.dimension or 0) > 8 and diverged > len(required) / 2:
        return "It diverges, as a fixed rate may on this many features. Try a smaller rate."
    if judged.failures and judged.version.doubt != JOINT:
        return ""
    if judged.version.doubt:
        return judged.version.doubt
    for case in judged.overran():
        size, answer = " × ".join(map(str, case.X.shape)), answers[case]
        where = f"On {case.id!r} ({size}), where the run should end"
        return f"{where}: {answer.detail}. {ADVICE[answer.fault or '']}"
    if len(judged.informative) < max(len(required) / 4, 3):
        count = f"{len(judged.informative)} of {len(answers)}"
        return (
            f"Only {count} answers could tell right from wrong. Give it more digits or more steps."
        )
    return ""


def _is_small_only(judged: Judgement) -> bool:
    fresh = [answer for case, answer in judged.evidence.answers.items() if case.fresh]
    return bool(fresh) and all(answer.fault == "missing" for answer in fresh)


def _report(
    session: Session, judged: Judgement, doubt: str, implementation: Any, bound: Bound, strict: bool
) -> Report:
    spec, version, wiring = judged.spec, judged.version, judged.wiring
    names = checks_for(spec.method, strict=strict)
    skipped = tuple(Check(name, "skipped", 0, "no verdict was reached") for name in names)
    report = Report(spec.method, "inconclusive", doubt, skipped)
    report = replace(report, findings=_findings(session, judged))
    if doubt:
        return report
    shapes = [case.X.shape for case in judged.informative] or [(0, 0)]
    rows, features = map(max, zip(*shapes, strict=True))
    unchecked = [*version.unchecked, *[SMALL_ONLY] * _is_small_only(judged)]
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
        checks = tuple(_outcome(name, judged, found) for name in names)
        return replace(report, verdict="bug", reason=reason, checks=checks, bugs=found)
    for topic, words in bound.conventions.items():
        version.note(topic, words)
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
        robustness=robustness(session, judged),
    )


def _outcome(name: str, judged: Judgement, found: Sequence[Any]) -> Check:
    cases = judged.passed[name]
    for bug in found:
        if bug.check == name:
            return Check(name, "failed", cases, bug.name or bug.message)
    if cases:
        return Check(name, "passed", cases, f"{CHECKS[name]} ({cases} inputs)")
    reason = {
        "predictions": "it needs both weights and predictions",
        "replay": "it follows no known rule step for step",
    }.get(name, "an earlier check failed" if found else "too little comes back")
    return Check(name, "skipped", 0, reason)


def _findings(session: Session, judged: Judgement) -> tuple[str, ...]:
    answers, total, findings = judged.raw.answers, len(session.cases(judged.wiring)), []
    for fault, words in FAULTS.items():
        if cases := [case for case, answer in answers.items() if answer.fault == fault]:
            first = f"first on {cases[0].id!r}: {answers[cases[0]].detail}"
            findings.append(f"It {words} on {len(cases)} of {total} inputs, {first}")
    if unasked := total - len(answers):
        findings.append(f"{unasked} inputs were skipped after it overran.")
    if session.target.noise:
        findings.append(f"It prints stray text, which was ignored: {session.target.noise!r}")
    return tuple(findings)
