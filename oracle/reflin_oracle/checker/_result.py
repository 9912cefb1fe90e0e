"""`check_result`: a verdict on one finished run, from its data and its weights. No code is run."""

from dataclasses import replace
from typing import Any

import numpy as np

from ._answers import MAX_CLASSES, Answer, Wiring, read_reply, whole_number
from ._case import Case, augmented
from ._check import validate
from ._evidence import Evidence, OutOfTimeError
from ._explain import bug, expected
from ._ports import dense, own_case
from ._precision import Precision
from ._report import CHECKS, Check, Report
from ._spec import Spec, Version, spec_for
from ._views import against_the_rest

TELLS_NOTHING = (
    "These weights are neither confirmed nor refuted: they have too few digits, or the data is so "
    "nearly singular that right programs differ on it."
)


@np.errstate(all="ignore")
def check_result(
    method: str,
    X: Any,
    labels: Any,
    weights: Any,
    bias: Any = None,
    trace: Any = None,
    test: tuple[Any, Any] | None = None,
    *,
    positive: Any = None,
    decimals: int | None = None,
    digits: int | None = None,
) -> Report:
    """Judges the weights that some program found on (X, labels). The report is true if valid.

    weights, bias: w and w0; or for K classes a row and a number for each, in sorted order. For
        "kernel-perceptron", the weights are a count for each sample.
    trace: the weights and then the bias, at the start and after each step or correction.
    test: (X, labels) on which to count the errors that these weights make.
    positive: of two labels, the one that a positive score means. By default it is the later.
    decimals, digits: the decimal places or significant digits to which the weights were rounded.

    >>> check_result("perceptron", [[3, 3], [4, 3], [1, 1]], [1, 1, -1], [1, 1], -3).verdict
    'pass'
    """
    spec, classes = spec_for(method), np.unique(np.asarray(labels)).tolist()
    validate(decimals, digits, {})
    if positive is not None:
        if positive not in classes or len(classes) != 2:
            raise ValueError(f"positive must be one of two labels, and these are {classes[:10]}")
        classes.sort(key=lambda label: bool(label == positive))
    K = len(classes) if len(classes) > 2 or "classes" in spec.wiring else None
    whole_number(len(classes), "the number of classes", 2, MAX_CLASSES)
    case = own_case(X, _codes(labels, classes, "data"), K)
    wiring = replace(spec.wired(Wiring()), classes=K)
    reply = {"weights": weights, "bias": bias, "trace": None if trace is None else list(trace)}
    answer = read_reply(reply, case, wiring)
    if answer.fault in ("shape", "refused"):
        raise ValueError(f"the result does not fit the data: {answer.detail}")
    report = Report(method, "bug", "Some weights are NaN or infinite.", ())
    if answer.fault:
        return report
    answer, is_turned = _oriented(
        case, replace(answer, a=None) if answer.counts is not None else answer
    )
    report = replace(report, errors=_errors(case, answer, test, classes))
    try:
        version = _version(spec, Evidence({case: answer}, _precision(answer, decimals, digits)), K)
        if is_turned:
            version.note("sign", f"a positive score means the class {classes[0]!r}")
        if not (answer.has_bias or spec.has_threshold or answer.a is None):
            version.note("bias", "none: the boundary meets the origin")
        return _verdict(report, spec, version, case, answer)
    except OutOfTimeError as error:
        return replace(report, verdict="inconclusive", reason=str(error))


def _codes(labels: Any, classes: list[Any], name: str) -> np.ndarray:
    given, places = np.asarray(labels).ravel().tolist(), {x: k for k, x in enumerate(classes)}
    if unknown := set(given) - places.keys():
        raise ValueError(f"the {name} has the label {unknown.pop()!r}, which the data lacks")
    return np.array([places[label] for label in given])


def _precision(answer: Answer, decimals: int | None, digits: int | None) -> Precision:
    """Whole numbers are taken as exact: a perceptron's often are."""
    numbers = [a for a in (answer.a, answer.trace) if a is not None]
    if decimals is None and digits is None and not any((a % 1).any() for a in numbers):
        return Precision()
    return Precision.of([a[a != 0] for a in numbers], decimals, digits)


def _oriented(case: Case, answer: Answer) -> tuple[Answer, bool]:
    """Either class may be the positive one."""
    if case.classes or answer.a is None:
        return answer, False
    is_turned = bool(answer.a[:-1] @ (case.groups[1].mean(0) - case.groups[0].mean(0)) < 0)
    is_turned &= bool(((case.Y @ answer.a) < 0).mean() >= 0.5) or not answer.has_bias
    return answer.negated() if is_turned else answer, is_turned


def _errors(case: Case, answer: Answer, test: Any, classes: list[Any]) -> dict[str, dict[str, int]]:
    """A score of 0 predicts the positive class, and the first of equal scores wins."""
    if answer.a is None:
        return {}
    sets = {"training": (case.X, case.t if case.classes else (case.t > 0) * 1)}
    if test is not None:
        X, codes = dense(test[0], "test data"), _codes(test[1], classes, "test data")
        if X.shape != (len(codes), case.X.shape[1]):
            raise ValueError(f"the test data needs {case.X.shape[1]} numbers for each label")
        sets["test"] = X, codes
    found = {}
    for name, (X, codes) in sets.items():
        scores = augmented(X) @ answer.a.T
        predicted = scores.argmax(axis=1) if case.classes else scores >= 0
        found[name] = {"errors": int((predicted != codes).sum()), "samples": len(codes)}
    return found


def _version(spec: Spec, evidence: Evidence, K: int | None) -> Version:
    if K and spec.has_threshold and spec.identify_classes:
        return spec.identify_classes(evidence) or Version(evidence)
    if K and "classes" not in spec.wiring:
        return against_the_rest(evidence, spec.result)
    return spec.result(evidence)


def _verdict(report: Report, spec: Spec, version: Version, case: Case, answer: Answer) -> Report:
    outcomes = [*version.outcomes(case, answer), *(outcome for _, outcome in version.flaws)]
    checks = {o.check: Check(o.check, "passed", 1, CHECKS[o.check]) for o in outcomes}
    failed = [outcome for outcome in outcomes if outcome.problem]
    checks |= {o.check: Check(o.check, "failed", 1, o.problem or "") for o in failed}
    rows, features = case.X.shape
    report = replace(report, checks=tuple(checks.values()), confirmed=version.confirmed)
    report = replace(report, sizes={"inputs": 1, "rows": rows, "features": features})
    if failed:
        first = failed[0]._replace(name=failed[0].name or version.diagnosis())
        found = bug(case, first, version.locate(case, first), answer, expected(spec, version, case))
        return replace(report, reason=found.headline, bugs=(found,))
    if doubt := version.doubt or TELLS_NOTHING * (
        not (outcomes or spec.may_refuse or spec.may_diverge)
    ):
        return replace(report, verdict="inconclusive", reason=doubt, confirmed=None)
    is_usual = all(convention.usual for convention in version.conventions.values())
    return replace(
        report,
        verdict="pass" if is_usual else "variant",
        reason="These are reflin's own weights."
        if is_usual
        else "They are valid, with the conventions below.",
        conventions={topic: c.words for topic, c in version.conventions.items()},
        warnings=tuple(version.warnings),
        unchecked=(*version.unchecked, "One result says nothing of the program on other data."),
    )
