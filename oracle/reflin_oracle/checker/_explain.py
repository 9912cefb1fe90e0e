"""Turns a failure into a bug that its author can find and reproduce."""

import json
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..targets import OVERRUNS
from ._answers import Answer, show
from ._case import INSEPARABLE, Case
from ._judge import Failure, Judgement
from ._replay import STOPS_EARLY
from ._report import Bug, error_place
from ._session import Session
from ._shrink import shrink
from ._spec import Fault, Outcome, Spec, Version

LARGEST_RUN = 3000  # numbers in an input on which an exact twin is still quick
SYMPTOMS = (None, STOPS_EARLY)  # in place of which the name of a wrong rule says more


def bugs(session: Session, judged: Judgement, implementation: Any) -> tuple[Bug, ...]:
    """One for each check that failed. The first has the most to say, on the smallest input."""
    failures = sorted(judged.failures.values(), key=_rank)
    return tuple(_explained(session, judged, f, implementation, f is failures[0]) for f in failures)


def _rank(failure: Failure) -> tuple[Any, ...]:
    """A wrong value comes before an exception, which it may well have caused."""
    check, name = failure.outcome.check, failure.outcome.name
    return check != "steps", check == "answers", name in SYMPTOMS, failure.case.size


def _explained(
    session: Session, judged: Judgement, failure: Failure, implementation: Any, is_first: bool
) -> Bug:
    spec, version = judged.spec, judged.version
    case, outcome, answer = failure.case, failure.outcome, judged.evidence.answers[failure.case]
    if is_first:
        case, outcome, answer = _shrunk(session, judged, failure)
    fault = None
    if is_first and (outcome.check in spec.checks or answer.fault == "nan"):
        name = version.diagnosis() if outcome.name in SYMPTOMS else None
        outcome, fault = outcome._replace(name=name or outcome.name), version.locate(case, outcome)
    snippet = _snippet(session, implementation, session.request(case))
    right = expected(spec, version, case)
    made = bug(case, outcome, fault, judged.turned(case, answer), right, snippet)
    is_drawn = not (made.reference or case.classes or judged.in_counts or case.X.size > LARGEST_RUN)
    return replace(made, reference=_rows(spec.expected(case))) if is_first and is_drawn else made


def bug(
    case: Case,
    outcome: Outcome,
    fault: Fault | None,
    answer: Answer,
    expected: str,
    snippet: str = "",
) -> Bug:
    fault, got = fault or Fault(""), str(answer)
    if answer.predictions is not None:
        got += f"; it predicts {answer.predictions[: len(case.t)].astype(int).tolist()}"
    file, cell, line = error_place(answer.detail * (outcome.check in ("answers", "predictions")))
    if fault.place:
        file, _, number = fault.place.file.partition(", cell ")
        cell, line = int(number) if number else None, fault.place.line
    return Bug(
        check=outcome.check,
        name=outcome.name,
        message=outcome.problem or "",
        case=case.id,
        X=case.X.tolist() if snippet else [],
        t=case.t.tolist() if snippet else [],
        got=got,
        expected=expected,
        first_divergence=fault.words or None,
        snippet=snippet,
        file=file,
        cell=cell,
        line=line,
        source=fault.source or None,
        run=_rows(answer.a if fault.run is None or fault.right is None else fault.run),
        reference=_rows(fault.right),
    )


def _rows(a: np.ndarray | None) -> list[list[float]]:
    return [] if a is None or not np.isfinite(a).all() else np.atleast_2d(a).tolist()


def _shrunk(session: Session, judged: Judgement, failure: Failure) -> tuple[Case, Outcome, Answer]:
    first = judged.evidence.answers[failure.case]
    found, overran = {failure.case: (failure.case, failure.outcome, first)}, list[Case]()

    def fails(case: Case) -> bool:
        if overran or not judged.spec.admits(case):
            return False
        answer = judged.read(case, session.answer(case))
        overran.extend([case] * (answer.fault in OVERRUNS))
        for outcome in judged.outcomes(case, answer) if answer.fault == first.fault else ():
            if outcome.problem and outcome.check == failure.outcome.check:
                found[case] = case, outcome._replace(name=failure.outcome.name), answer
        return case in found

    if not (failure.alone and session.target.live and not failure.case.original):
        return found[failure.case]
    return found[shrink(failure.case, fails, fixed_width=bool(judged.wiring.dimension))]


def expected(spec: Spec, version: Version, case: Case) -> str:
    if words := version.expects(case):
        return words
    if case.role in (*INSEPARABLE, "endless"):
        return '"not separable"' if spec.needs_ones else "a stop at a cap: not separable"
    if case.X.size > LARGEST_RUN * (1 if spec.may_refuse else 4):
        return "what reflin fit gives on this input"
    if case.classes or not spec.may_refuse or spec.twin(case).status == "converged":
        return f"{show(spec.expected(case))} under reflin's conventions"
    return "weights: the data is separable, and a run that reaches its cap is undecided"


def _snippet(session: Session, implementation: Any, request: dict[str, Any]) -> str:
    if isinstance(implementation, Path):
        return f"# Answer this request again:\n{json.dumps(request)}"
    if isinstance(implementation, list | tuple):
        return f"echo {shlex.quote(json.dumps(request))} | {shlex.join(map(str, implementation))}"
    return session.target.snippet(request)
