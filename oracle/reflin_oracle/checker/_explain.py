"""Turns a failure into a bug that its author can reproduce."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ._answers import Answer, Precision, show
from ._cases import Case
from ._evidence import Evidence, Failure
from ._report import Bug

VISIBLE_STEPS = 30
TWIN_STEPS = {"least-squares-descent": 20, "ho-kashyap": 100}  # their fractions grow at each step


def textbook_run(method: str, case: Case) -> Any:
    from .. import textbook

    twin = getattr(textbook, method.replace("-", "_"))
    options = {"max_steps": TWIN_STEPS[method]} if method in TWIN_STEPS else {}
    return twin(case.X.tolist(), case.t.tolist(), **options)


def explain(
    failure: Failure,
    evidence: Evidence,
    answer: Answer,
    snippet: str,
    after_steps: Callable[[Case, int], Answer] | None,
) -> Bug:
    case, method = failure.case, evidence.method
    run = textbook_run(method, case)
    got = str(answer)
    if answer.predictions is not None:
        got += f"; it predicts {answer.predictions[: len(case.t)].tolist()}"
    divergence = None
    if answer.trace is not None:
        divergence = _first_divergence(answer.trace, run, evidence.precision)
    elif after_steps and not answer.fault:
        divergence = _diverges_by_asking(case, run, after_steps, evidence.precision)
    return Bug(
        failure.check,
        failure.name,
        failure.message,
        case.id,
        case.X.tolist(),
        case.t.tolist(),
        got,
        _expected(method, case, run),
        divergence,
        snippet,
    )


def _expected(method: str, case: Case, run: Any) -> str:
    if case.role in ("inseparable", "zeros"):
        return '"not separable"' if method == "ho-kashyap" else "a stop at a cap: not separable"
    if method == "least-squares-descent":
        run = textbook_run("least-squares", case)
    if run.status != "converged":
        return "weights: the data is separable, and a run that reaches its cap is undecided"
    return f"{show(np.array(run.a, float))} under reflin's conventions"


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


def _diverges_by_asking(
    case: Case, run: Any, after_steps: Callable[[Case, int], Answer], precision: Precision
) -> str | None:
    for k, step in enumerate(run.history[:VISIBLE_STEPS], 1):
        answer, right = after_steps(case, k), np.array(step.a, float)
        if answer.a is None or not precision.same(answer.a, right):
            return f"step {k} gives {answer}, not {show(right)}"
    return None


def snippet(implementation: Any, request: dict[str, Any], *, estimator: bool) -> str:
    if isinstance(implementation, Path):
        return f"# Answer this request again:\n{json.dumps(request)}"
    if isinstance(implementation, list | tuple):
        return f"echo {shlex.quote(json.dumps(request))} | {shlex.join(map(str, implementation))}"
    lines = ["import numpy as np"]
    if isinstance(implementation, str):
        source, _, name = implementation.rpartition(":")
        first = name.partition(".")[0]
        if source.endswith(".py"):
            lines += ["import runpy", f"{first} = runpy.run_path({source!r})[{first!r}]"]
        else:
            lines.append(f"from {source} import {first}")
    else:
        name = getattr(implementation, "__name__", "")
        name = name if name.isidentifier() else "implementation"
    lines += [f"X = np.array({request['X']})", f"t = np.array({request['t']})"]
    if estimator:
        lines.append(f"model = {name}() if isinstance({name}, type) else {name}")
        return "\n".join([*lines, "model.fit(X, t)", "print(vars(model))"])
    return "\n".join([*lines, f"print({name}(X, t))"])
