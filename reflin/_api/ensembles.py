"""For the weights that ensembles pass: none for a whole class, or shares in place of counts."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from reflin._core.method import Method
from reflin._methods import Fisher


def priors_by_label(method: Any, classes: np.ndarray) -> Any:
    """Priors in the order of all the classes must keep their meaning when one has no weight."""
    priors: Any = getattr(method, "priors", None)
    if hasattr(priors, "items") or np.shape(priors) != classes.shape:
        return method
    return dataclasses.replace(method, priors=dict(zip(classes.tolist(), priors, strict=True)))


def too_light(method: Method, K: int) -> float:
    """The total up to which weights cannot be counts of rows, and are shares, as in boosting."""
    if not isinstance(method, Fisher):
        return 0
    divides = method.threshold in ("bayes", "gaussian") and method.pool == "scatter"
    counts = method.threshold == "gaussian" or isinstance(method.shrinkage, str)
    return max(divides * (K if method.ddof is None else method.ddof), counts * 1.000001)


def for_all_classes(model: Any, present: np.ndarray, multiclass: str, d: int) -> np.ndarray:
    """The rows (w, w0) of the discriminants. A class that is not present never wins."""
    own = np.column_stack([np.atleast_2d(model.weights), model.bias]) if model else np.zeros(d + 1)
    fitted: Any
    otherwise: Any
    if len(present) == 2 or multiclass == "ovo":
        pairs = np.array(list(itertools.combinations(present, 2)))
        fitted, otherwise = pairs.all(axis=1), np.where(pairs[:, 1], np.inf, -np.inf)
    else:
        fitted, otherwise = present, -np.inf
        if present.sum() == 2:  # for Fisher, it is the difference that gives the odds
            own = np.vstack([-own, own]) / (2 if isinstance(model.method, Fisher) else 1)
    a = np.zeros((len(fitted), d + 1))
    a[:, -1] = otherwise
    a[fitted] = own
    return a
