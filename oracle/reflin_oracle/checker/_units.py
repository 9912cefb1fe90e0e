"""The units into which a program may put the features before it trains."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._case import Case
from ._evidence import Evidence
from ._partial import weights_give

Scaling = Callable[[np.ndarray], tuple[Any, Any]]  # gives a shift and a spread
STANDARD = "standardises the features"
SHIFTING: dict[str, Scaling] = {
    STANDARD: lambda X: (X.mean(axis=0), X.std(axis=0)),
    "standardises the features (over n − 1)": lambda X: (X.mean(axis=0), X.std(axis=0, ddof=1)),
    "centres the features": lambda X: (X.mean(axis=0), 1.0),
    "maps each feature onto 0 to 1": lambda X: (X.min(axis=0), np.ptp(X, axis=0)),
}
SCALINGS: dict[str, Scaling] = SHIFTING | {
    "divides each feature by its largest size": lambda X: (0.0, np.abs(X).max(axis=0)),
    "divides the data by its largest size": lambda X: (0.0, np.abs(X).max()),
    "divides the data by its longest row": lambda X: (0.0, np.linalg.norm(X, axis=1).max()),
    "divides each feature by its deviation": lambda X: (0.0, X.std(axis=0)),
    "maps each feature onto −1 to 1": lambda X: ((X.max(0) + X.min(0)) / 2, np.ptp(X, axis=0) / 2),
}


def measures(scaling: str, case: Case) -> tuple[Any, Any]:
    shift, spread = SCALINGS[scaling](case.X)
    return shift, np.where(case.X.any(axis=0), spread, 1.0)


def in_scaled_units(scaling: str, case: Case, a: np.ndarray) -> np.ndarray:
    (shift, spread), w = measures(scaling, case), a[..., :-1]
    return np.concatenate([w * spread, a[..., -1:] + (w * shift).sum(-1, keepdims=True)], axis=-1)


def in_own_units(scaling: str, case: Case, a: np.ndarray) -> np.ndarray:
    shift, spread = measures(scaling, case)
    w = a[..., :-1] / np.where(spread, spread, 1)
    return np.concatenate([w, a[..., -1:] - (w * shift).sum(-1, keepdims=True)], axis=-1)


def scaling_in_predict(evidence: Evidence) -> str | None:
    """A model may keep its weights in scaled units, and scale each sample that it predicts."""
    asked = ((c, a, evidence.answers[c].predictions) for c, a in evidence.weights("plain"))
    said = [(case, a, labels) for case, a, labels in asked if labels is not None]

    def predicts(scaling: str | None, cut: float) -> bool:
        own = ((c, in_own_units(scaling, c, a) if scaling else a, x) for c, a, x in said)
        return all(weights_give(*each, evidence.precision, cut) for each in own)

    ways = ((scaling, cut) for scaling in (None, *SCALINGS) for cut in (0, 0.5))
    return next((scaling for scaling, cut in ways if predicts(scaling, cut)), None)
