"""The estimator's weights: shares in place of counts, of a class, or none for a whole class."""

import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np

from reflin._core.method import Method
from reflin._methods import Fisher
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

    def plus(self, given: np.ndarray, weighted: np.ndarray) -> "Tally":
        return Tally(
            self.rows + int(np.count_nonzero(given)),
            self.given + float(given.sum()),
            self.weighted + float(weighted.sum()),
            self.whole and bool(np.all(given == given.round())),
        )

    @property
    def scale(self) -> float:
        return (self.given if self.whole else self.rows) / self.weighted if self.weighted else 1


def under_class_weights(method: Any) -> Any:
    """A class's weight does not move Fisher's midpoint, so the default gives way to "bayes"."""
    if isinstance(method, Fisher) and isinstance(method.threshold, Unchosen):
        return dataclasses.replace(method, threshold="bayes")
    return method


def check_class_weight(method: Method, class_weight: Any) -> None:
    if method._limits.weights:
        raise ValueError(f"{method.name} takes no weights, and so no class_weight")
    if isinstance(method, Fisher) and method.priors is not None:
        raise ValueError("priors fix where Fisher cuts, so give either them or a class_weight")
    if getattr(method, "threshold", None) == "midpoint" and not isinstance(class_weight, str):
        raise ValueError('class_weight does not move threshold="midpoint"; use "bayes"')
    if isinstance(getattr(method, "targets", None), str) and not isinstance(class_weight, str):
        raise ValueError('targets="balanced" would undo the class_weight, so give only one')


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
