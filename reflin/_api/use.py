"""Using a fitted model, in NumPy's float64."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from reflin._api.frames import as_in_training
from reflin._api.inputs import as_matrix, check_finite
from reflin._api.model import Model
from reflin._core.state import Projection, State, Status
from reflin._methods import Fisher

BLOCK_ENTRIES = 2**18
FAILURES = (Status.INVALID_INPUT, Status.DIVERGED, Status.NO_DIRECTION)


def decision_function(model: Model | State, X: Any) -> np.ndarray:
    """g(x) = wᵀx + w0: shape (n,) for two classes, otherwise a column for each discriminant."""
    return np.concatenate(list(_scores(model, X)))


def predict(model: Model | State, X: Any) -> np.ndarray:
    """The class of each row. Of two, a score of 0 is positive; of more, the first wins a tie.

    A `State` gives ±1, or 0 to K − 1 if it was solved with `classes`.
    """
    classes = _classes_of_state(model) if isinstance(model, State) else model.classes
    blocks = (_compared(model, scores) for scores in _scores(model, X))
    winners = [x >= 0 if x.ndim == 1 else x.argmax(axis=1) for x in blocks]
    return classes[np.concatenate(winners).astype(int)]


def signed_distance(model: Model, X: Any) -> np.ndarray:
    """g(x)/‖w‖: the distance to the boundary, positive on the positive side."""
    scores = decision_function(model, X)
    lengths = np.hypot.reduce(model.weights, axis=-1, initial=0)
    if not np.all(lengths):
        raise ValueError("the weights are all zero, so there is no boundary")
    return scores / lengths


def project(model: Model, X: Any) -> np.ndarray:
    """Fisher's projection, a column for each of the K − 1 directions (at most d).

    For two classes it is wᵀx. For more it is centred, and the classes have unit variance in it.
    """
    projection = _projection(model, "project")
    return np.concatenate(list(_products(model, X, projection.directions, projection.centre)))


def posterior(model: Model, X: Any) -> np.ndarray:
    """P(class | x) for Gaussian classes with one covariance: a column for each class."""
    method = getattr(model, "method", None)
    if not isinstance(method, Fisher) or method.threshold != "bayes":
        raise ValueError('posterior needs a model fitted with Fisher(threshold="bayes")')
    scale, scores = _projection(model, "posterior").odds_scale, decision_function(model, X)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    deficits = scores - scores.max(axis=1, keepdims=True)
    with np.errstate(over="ignore"):
        odds = np.exp(np.multiply(deficits, scale, out=deficits, where=deficits < 0))
    return odds / odds.sum(axis=1, keepdims=True)


def class_scores(model: Model, X: Any) -> np.ndarray:
    """What `predict` compares: the scores, or under one against one each class's votes."""
    return np.concatenate([_compared(model, scores) for scores in _scores(model, X)])


def _compared(model: Model | State, scores: np.ndarray) -> np.ndarray:
    if isinstance(model, State):  # two classes are told by the second's score, as in a model
        return scores[:, 1] if model._classes == 2 else scores
    if model.multiclass != "ovo":
        return scores
    votes = np.zeros((len(scores), len(model.classes)))
    for pair, (negative, positive) in enumerate(itertools.combinations(range(votes.shape[1]), 2)):
        votes[:, positive] += scores[:, pair] >= 0
        votes[:, negative] += scores[:, pair] < 0
    return votes


def _projection(model: Model, wanted: str) -> Projection:
    if isinstance(model, State) or model._projection is None:
        raise ValueError(
            f'{wanted} needs a model fitted with Fisher, and not with multiclass="ovo"'
        )
    return model._projection


def _classes_of_state(state: State) -> np.ndarray:
    _check_status(state)
    if state.a.ndim != (2 if state._classes else 1):
        raise ValueError("predict takes the state of one run, not of a batch")
    return np.arange(state._classes) if state._classes else np.array([-1, 1])


def _check_status(model: Model | State) -> None:
    if failed := [status.name for status in FAILURES if np.any(np.equal(model.status, status))]:
        raise ValueError(f"there is no answer to score with: the run ended as {failed[0]}")


def _scores(model: Model | State, X: Any) -> Iterator[np.ndarray]:
    return (x + np.asarray(model.bias) for x in _products(model, X, np.asarray(model.weights).T))


def _products(model: Any, X: Any, matrix: np.ndarray, centre: Any = None) -> Iterator[np.ndarray]:
    """(X − centre) @ matrix, in blocks that stay small however many classes there are."""
    X = as_matrix(as_in_training(X, model, len(matrix)))
    if X.shape[1] != len(matrix):
        raise ValueError(f"the model has {len(matrix)} features, but X has {X.shape[1]}")
    check_finite(X)
    entries = len(X) * max(matrix.shape)
    for x in np.array_split(X, min(len(X), -(-entries // BLOCK_ENTRIES))):
        with np.errstate(over="ignore", invalid="ignore"):
            product = (x if centre is None else x - centre) @ matrix
        if not np.isfinite(product).all():
            _check_status(model)
            raise ValueError("the scores overflow float64")
        yield product
