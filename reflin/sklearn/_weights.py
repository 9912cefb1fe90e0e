"""The estimator's weights: shares in place of counts, of a class, or none for a whole class."""

import dataclasses
import itertools
import numbers
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from reflin._api import inputs
from reflin._methods.fisher import Unchosen


def priors_by_label(method: Any, classes: np.ndarray) -> Any:
    """Priors in the order of all the classes must keep their meaning when one has no weight."""
    priors: Any = getattr(method, "priors", None)
    if hasattr(priors, "items") or np.shape(priors) != classes.shape:
        return method
    return dataclasses.replace(method, priors=dict(zip(classes.tolist(), priors, strict=True)))


class Tally(NamedTuple):
    """Whole sample weights count rows. Of any others, and of class weights, only ratios matter."""

    rows: int = 0
    given: float = 0  # the sum of the sample weights
    weighted: float = 0  # and with the class weights
    whole: bool = True

    @property
    def scale(self) -> float:
        return (self.given if self.whole else self.rows) / self.weighted if self.weighted else 1


def weighed(estimator: Any, X: Any, given: Any, classes: Any, codes: Any, earlier: Any) -> tuple:
    """Each row's weight before it is scaled, and the tally. A batch adds to an `earlier` one."""
    method = estimator._method
    given = np.full(len(codes), given) if isinstance(given, numbers.Real) else given
    given = inputs.as_weights(given, X, method)
    if (class_weight := estimator.class_weight) is not None:
        _check_class_weight(method, is_balanced=class_weight == "balanced")
    if class_weight != "balanced":
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
    elif earlier is None:
        totals = np.bincount(codes, given)
        factors = totals.sum() / np.maximum(np.count_nonzero(totals) * totals, totals == 0)
    else:
        raise ValueError('class_weight="balanced" needs all the rows, so give partial_fit a dict')
    rows, total, weighted, whole = Tally(*earlier or ())
    weight = inputs.as_weights(given * factors[codes], X, method)
    sums = rows + int(np.count_nonzero(given)), total + given.sum(), weighted + weight.sum()
    return weight, Tally(*sums, whole and bool(np.all(given == given.round())))


def under_class_weights(method: Any) -> Any:
    """A class's weight does not move Fisher's midpoint, so the default gives way to "bayes"."""
    is_unchosen = isinstance(getattr(method, "threshold", None), Unchosen)
    return dataclasses.replace(method, threshold="bayes") if is_unchosen else method


def _check_class_weight(method: Any, is_balanced: bool) -> None:
    if method._limits.weights:
        raise ValueError(f"{method.name} takes no weights, and so no class_weight")
    if getattr(method, "priors", None) is not None:
        raise ValueError("priors fix where Fisher cuts, so give either them or a class_weight")
    if getattr(method, "threshold", None) == "midpoint" and not is_balanced:
        raise ValueError('class_weight does not move threshold="midpoint"; use "bayes"')
    if isinstance(getattr(method, "targets", None), str) and not is_balanced:
        raise ValueError('targets="balanced" would undo the class_weight, so give only one')


def for_all_classes(model: Any, present: np.ndarray, multiclass: str, d: int) -> np.ndarray:
    """The rows (w, w0) of the discriminants. A class that is not present never wins."""
    own = np.column_stack([np.atleast_2d(model.weights), model.bias]) if model else np.zeros(d + 1)
    if len(present) == 2 or multiclass == "ovo":
        pairs = np.array(list(itertools.combinations(present, 2)))
        fitted, later_wins = pairs.all(axis=1), pairs[:, 1]
    else:
        fitted, later_wins = present, np.zeros_like(present)
        if present.sum() == 2:  # for Fisher, it is the difference that gives the odds
            own = np.vstack([-own, own]) / (2 if model.method._pooled else 1)
    a = np.column_stack([np.zeros((fitted.size, d)), np.where(later_wins, np.inf, -np.inf)])
    a[fitted] = own
    return a
