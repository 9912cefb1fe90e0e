"""Ill-conditioned inputs. A correct textbook version fails some, so they never alter a verdict."""

from functools import cache

import numpy as np

from ..vectors._hard import hard_cases
from ._answers import Answer
from ._cases import Case, augmented, case
from ._evidence import Evidence
from ._report import Robustness

KINDS = ("offset_1e8", "scales_1e12", "zero_column", "duplicate_column", "class_constant_feature")
NAMES = {
    "fisher": [f"fisher_{kind}" for kind in (*KINDS, "near_collinear", "huge_2p70")],
    "least-squares": [
        *(f"mse_{kind}" for kind in KINDS if kind != "duplicate_column"),
        *("mse_scaled_duplicate_column", "mse_near_collinear", "mse_tiny_2m80"),
    ],
    "least-squares-descent": ["mse_gd_raw_pixels"],
    "ho-kashyap": ["hk_offset_1e4", "hk_offset_1e8", "hk_same_point_in_cloud", "hk_tiny_margin"],
}
FOR_PERCEPTRONS = ["perceptron_f32_score_rounding", "perceptron_dual_uint8"]


@cache
def robustness_cases(method: str, dimension: int | None) -> tuple[Case, ...]:
    found = []
    for name in NAMES.get(method, FOR_PERCEPTRONS):
        hard = hard_cases()[name]
        made = case(name, "hard", hard["X"], hard["y"])
        if dimension in (None, made.X.shape[1]):
            found.append(Case(name, "hard", made.X, made.t, hard.get("dtype", "float64")))
    return tuple(found)


def robustness(evidence: Evidence, case: Case, answer: Answer) -> Robustness:
    hard = hard_cases()[case.id]
    problem = _problem(evidence, case, answer, hard["expected"])
    return Robustness(case.id, hard["why"], problem is None, problem or "")


def _problem(evidence: Evidence, case: Case, answer: Answer, expected: dict) -> str | None:
    if evidence.method == "ho-kashyap":
        if answer.fault == "refused":
            return "calls separable data not separable" if expected["separable"] else None
        return answer.detail if answer.fault else None
    if answer.fault:
        return answer.detail
    if answer.a is None:
        fits = answer.predictions is not None and answer.predictions[: len(case.t)] == case.t
        return None if np.all(fits) else "its predictions miss a sample"
    if "separable" in expected:
        return None if evidence.separates(case, answer.a) else "does not separate it"
    # Conventions move and scale the scores, and singular data leaves the weights free.
    right = np.array(expected.get("fisher_direction") or expected["mse_weights"][:-1])
    centred = augmented(case.X - case.X.mean(axis=0))[:, :-1]
    scores = [centred @ w for w in (answer.a[:-1], right)]
    got, wanted = (z / (np.abs(z).max() or 1) for z in scores)
    error = min(np.abs(got - wanted).max(), np.abs(got + wanted).max())
    return None if error < 1e-2 else f"the scores are off by {error:.0%} of their range"
