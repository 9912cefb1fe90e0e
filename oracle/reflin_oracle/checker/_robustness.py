"""Ill-conditioned inputs. A correct textbook version fails some, so they never alter a verdict."""

import numpy as np

from ..vectors._hard import hard_cases
from ._answers import Answer, Wiring
from ._case import Case, augmented, case
from ._judge import Judgement
from ._report import Robustness
from ._session import Session
from ._spec import Spec


def hard_inputs(spec: Spec, wiring: Wiring) -> list[Case]:
    found = ((name, hard_cases()[name]) for name in spec.hard if not wiring.classes)
    made = [case(n, "hard", h["X"], h["y"], dtype=h.get("dtype", "float64")) for n, h in found]
    return [c for c in made if wiring.dimension in (None, c.X.shape[1])]


def robustness(session: Session, judged: Judgement) -> tuple[Robustness, ...]:
    results = []
    for asked, answer in session.ask(hard_inputs(judged.spec, judged.wiring)):
        if answer.fault != "missing":
            hard = hard_cases()[asked.id]
            problem = _problem(judged, asked, judged.read(asked, answer), hard["expected"])
            results.append(Robustness(asked.id, hard["why"], problem is None, problem or ""))
    return tuple(results)


def _problem(judged: Judgement, case: Case, answer: Answer, expected: dict) -> str | None:
    if "verdict" in judged.spec.checks:
        if answer.fault == "refused":
            return "calls separable data not separable" if expected["separable"] else None
        return answer.detail if answer.fault else None
    if answer.fault:
        return answer.detail
    if answer.a is None:
        fits = answer.predictions is not None and answer.predictions[: len(case.t)] == case.t
        return None if np.all(fits) else "its predictions miss a sample"
    if "separable" in expected:
        return None if judged.raw.precision.separates(case, answer.a) else "does not separate it"
    # Conventions move and scale the scores, and singular data leaves the weights free.
    right = np.array(expected.get("fisher_direction") or expected["mse_weights"][:-1])
    centred = augmented(case.X - case.X.mean(axis=0))[:, :-1]
    scores = [centred @ w for w in (answer.a[:-1], right)]
    got, wanted = (z / (np.abs(z).max() or 1) for z in scores)
    error = min(np.abs(got - wanted).max(), np.abs(got + wanted).max())
    return None if error < 1e-2 else f"the scores are off by {error:.0%} of their range"
