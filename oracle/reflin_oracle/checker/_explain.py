"""Shrink, then name: turns a failure into a bug that its author can reproduce."""

import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from ..targets import OVERRUNS
from ._answers import Answer, show
from ._case import INSEPARABLE, Case
from ._judge import Failure, Judgement
from ._precision import Precision
from ._report import Bug
from ._session import Session
from ._shrink import shrink
from ._spec import Mutant

VISIBLE_STEPS = 30
LARGEST_RUN = 3000  # numbers in an input on which an iterative twin is still quick
SYMPTOMS = (None, "stops before it separates")


def bugs(session: Session, judged: Judgement, implementation: Any) -> tuple[Bug, ...]:
    """One for each check that failed, those with a name first."""
    failures = list(judged.failures.values())
    vague = [
        f for f in failures if f.outcome.check in judged.spec.checks and f.outcome.name in SYMPTOMS
    ]
    # A wrong rule explains a run that ends too soon, with a name or without one.
    if vague and ((name := _mutant_like(judged)) or "rule" in judged.failures):
        failures = [
            f._replace(outcome=f.outcome._replace(name=name)) if f in vague else f for f in failures
        ]
    failures.sort(key=lambda f: (f.outcome.name is None, f.outcome.name in SYMPTOMS, f.case.size))
    return tuple(_explain(session, judged, failure, implementation) for failure in failures)


def _mutant_like(judged: Judgement) -> str | None:
    """The wrong method that gives nearly all its answers, some of which the twin does not."""
    if judged.wiring.classes or judged.in_counts:
        return None
    pairs = judged.raw.weights("plain", "quick", fresh=False)
    pairs = [(case, a) for case, a in pairs if len(case.t) <= 12][:28]
    precision = judged.raw.precision
    # Answers on the right path show an early stop, unless a mutant ends at just those places.
    on_path = judged.version.confirmed == "replay" and judged.failures.keys() == {"separates"}

    def gives(vectors: Any, a: np.ndarray) -> bool:
        rights = np.atleast_2d(vectors)
        got = a[: rights.shape[1]] * ~np.isnan(rights)
        rights = np.nan_to_num(rights)
        factors = np.maximum((rights * got).sum(axis=1) / (rights * rights).sum(axis=1), 0)
        misses = np.abs(got - np.nan_to_num(factors)[:, None] * rights).max(axis=1)
        return bool(
            (
                misses <= 2 * (precision.absolute + precision.relative * np.abs(got).max(axis=1))
            ).any()
        )

    def support(mutant: Mutant, sign: int) -> int:
        hits = misses = 0
        for case, a in pairs:
            if (vectors := mutant(case)) is None:
                continue
            if on_path and np.isnan(vectors).any() and len(case.t) == 2:
                return 0
            if gives(vectors, sign * a):
                whole = gives(np.nan_to_num(vectors), sign * a)
                right = judged.spec.expected(case)[: np.shape(vectors)[-1] - (not whole)]
                hits += not gives(right, sign * a)
            elif (misses := misses + 1) > len(pairs) // 12:
                return 0
        return hits

    with np.errstate(all="ignore"):
        for sign in (1, -1)[: 1 + bool(judged.sign)]:
            mutants = judged.spec.mutants(judged.version)
            scores = {name: support(mutant, sign) for name, mutant in mutants.items()}
            if max(scores.values()) >= 3:
                return max(scores, key=lambda name: scores[name]) or None
    return None


def _shrunk(session: Session, judged: Judgement, failure: Failure) -> tuple[Failure, Answer]:
    first = judged.evidence.answers[failure.case]
    found, overran = {failure.case: (failure, first)}, list[Case]()

    def fails(case: Case) -> bool:
        with np.errstate(all="ignore"):
            if overran or not judged.spec.admits(case):
                return False
            answer = judged.read(case, session.answer(case, judged.wiring))
            overran.extend([case] * (answer.fault in OVERRUNS))
            for outcome in judged.outcomes(case, answer) if answer.fault == first.fault else ():
                if outcome.problem and outcome.check == failure.outcome.check:
                    found[case] = Failure(case, outcome._replace(name=failure.outcome.name)), answer
        return case in found

    shrinks = (
        failure.alone and session.target.live and failure.case.role not in ("shifted", "scaled")
    )
    return found[shrink(failure.case, fails) if shrinks else failure.case]


def _explain(session: Session, judged: Judgement, failure: Failure, implementation: Any) -> Bug:
    (case, outcome, _), answer = _shrunk(session, judged, failure)
    got = str(judged.turned(case, answer))
    if answer.predictions is not None:
        got += f"; it predicts {answer.predictions[: len(case.t)].astype(int).tolist()}"

    divergence, precision = None, judged.evidence.precision
    if not (
        case.classes
        or judged.in_counts
        or answer.fault
        or case.X.size > LARGEST_RUN
        or answer.trace is None
    ):
        divergence = _first_divergence(answer.trace, judged.spec.twin(case), precision)
    return Bug(
        outcome.check,
        outcome.name,
        outcome.problem or "",
        case.id,
        case.X.tolist(),
        case.t.tolist(),
        got,
        _expected(judged, case),
        divergence,
        _snippet(session, implementation, session.request(case, judged.wiring)),
    )


def _expected(judged: Judgement, case: Case) -> str:
    if words := judged.version.expects(case):
        return words
    if case.role in (*INSEPARABLE, "endless"):
        return '"not separable"' if judged.spec.needs_ones else "a stop at a cap: not separable"
    if judged.spec.usual_answers or (case.classes and case.X.size <= LARGEST_RUN):
        return f"{show(judged.spec.expected(case))} under reflin's conventions"
    if not case.classes and (run := judged.spec.twin(case)).status == "converged":
        return f"{show(np.array(run.a, float))} under reflin's conventions"
    return "weights: the data is separable, and a run that reaches its cap is undecided"


def _first_divergence(trace: np.ndarray, run: Any, precision: Precision) -> str | None:
    """A trace may hold the weights after each step or after each correction, and the start."""
    trace = trace if trace[0].any() or len(trace) == 1 else trace[1:]
    found = []
    for unit, records in (("step", run.history), ("correction", run.corrections)):
        rights = [np.array(record.a, float) for record in records]
        for k, right in enumerate(rights):
            if k == len(trace):
                if not precision.same(trace[-1], rights[-1]):
                    found.append((k, f"it stops before {unit} {k + 1}, which gives {show(right)}"))
                break
            if not precision.same(trace[k], right):
                found.append((k, f"{unit} {k + 1} gives {show(trace[k])}, not {show(right)}"))
                break
        else:
            if rights and len(trace) <= len(rights):
                return None
    return max(found, key=lambda item: item[0])[1] if found else None


def _snippet(session: Session, implementation: Any, request: dict[str, Any]) -> str:
    if isinstance(implementation, Path):
        return f"# Answer this request again:\n{json.dumps(request)}"
    if isinstance(implementation, list | tuple):
        return f"echo {shlex.quote(json.dumps(request))} | {shlex.join(map(str, implementation))}"
    return session.target.snippet(request)
