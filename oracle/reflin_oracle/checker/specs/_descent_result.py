"""One finished run of a descent: at the minimum, held to its steps, or replayed."""

import numpy as np

from .._case import Case
from .._evidence import Evidence
from .._spec import Version
from .._steps import Stepping
from . import least_squares
from ._direct import length, normal_matrix, printing
from ._pulls import DIVERGED, GROWS, STEPS, UNSEEN
from .least_squares import Minimum


def result(evidence: Evidence) -> Version:
    ((case, a),) = evidence.weights()
    minimum, version = least_squares.result(evidence), Stepping(evidence, [case], STEPS)
    if minimum.is_near(case, a):
        return minimum
    left = minimum.error(case, a)[0]
    version.note("stop", f"ends {max(1 - left, 0):.0%} of the way to the minimum")
    if version.judges_its_trace():
        return version
    if found := _fixed_rate(case, a, minimum):
        version.confirmed = "replay"
        version.note("rate", found)
    elif not left < DIVERGED:
        version.flaws.append((case, GROWS._replace(problem="They fit far worse than zeros do.")))
    else:
        version.doubt = f"These weights are not at the minimum, and may be on the way. {UNSEEN}"
    return version


def _fixed_rate(case: Case, a: np.ndarray, minimum: Minimum) -> str | None:
    """After k steps from zero, an eigenvalue λ's part has (1 − ρλ)^k of its way left to go."""
    values, vectors = np.linalg.eigh(G := normal_matrix(case))
    got, wanted = (x @ vectors * np.sqrt(np.abs(values)) for x in (a, minimum.right(case, a)))
    left, k = 1 - got / wanted, np.arange(1, 10_001)[:, None]
    j = np.nan_to_num(np.abs(wanted) * left * (1 - left)).argmax()
    rates = (1 - left[j] ** (1 / k)) / values[j]
    misses = np.linalg.norm(got - wanted * (1 - (1 - rates * values) ** k), axis=1)
    best = int(np.nan_to_num(misses, nan=np.inf).argmin())
    if len(a) > 2 and misses[best] <= 1e-5 * length(G, a) + printing(minimum.precision, G, a):
        return f"{rates[best, 0]:.3g} on the summed gradient, for about {best + 1} steps"
    return None
