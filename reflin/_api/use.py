"""Using a fitted model, in NumPy's float64."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from reflin._api.frames import as_in_training
from reflin._api.inputs import as_matrix, check_finite, is_sparse
from reflin._api.kernels import SUPPORT_ROWS, expansion
from reflin._api.model import Model
from reflin._core.kernel import Support
from reflin._core.state import Projection, State, Status
from reflin._designs.choice import in_quickest_type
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
    if _support(model)[0]:
        raise ValueError("a kernel's boundary is curved, so its scores are not distances")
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
    return np.exp(log_posterior(model, X))


def log_posterior(model: Model, X: Any) -> np.ndarray:
    method = getattr(model, "method", None)
    if not isinstance(method, Fisher) or method.threshold != "bayes":
        raise ValueError('posterior needs a model fitted with Fisher(threshold="bayes")')
    scale, scores = _projection(model, "posterior").odds_scale, decision_function(model, X)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    return log_softmax(scores, scale)


def log_softmax(scores: np.ndarray, scale: Any) -> np.ndarray:
    """Of scale·scores, along the last axis. The scale may be infinite."""
    best = scores.max(axis=-1, keepdims=True)
    with np.errstate(over="ignore", invalid="ignore"):
        logs = np.where(scores < best, (scores - best) * scale, 0)
    return logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))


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


def _support(model: Model | State) -> tuple[Support | None, np.ndarray]:
    """A kernel's vectors and their coefficients; or None and the weights."""
    if isinstance(model, State):
        return model._support, np.asarray(model.weights)
    if kernel := model.method._kernel:
        return Support(kernel, model.support_vectors), model.coefficients
    return None, model.weights


def _scores(model: Model | State, X: Any) -> Iterator[np.ndarray]:
    support, weights = _support(model)
    if support is None:
        return (x + np.asarray(model.bias) for x in _products(model, X, weights.T))
    X = _matched(model, X, support.vectors.shape[1])
    X = X if is_sparse(X) else in_quickest_type(X)
    entries = max(SUPPORT_ROWS, X.shape[1])
    return _in_blocks(model, X, expansion(support, weights, X), entries)


def _products(model: Any, X: Any, matrix: np.ndarray, centre: Any = None) -> Iterator[np.ndarray]:
    """(X − centre) @ matrix."""
    X = _matched(model, X, len(matrix))

    def product(x: Any) -> np.ndarray:
        if centre is None:
            return x @ matrix
        return x @ matrix - centre @ matrix if is_sparse(x) else (x - centre) @ matrix

    return _in_blocks(model, X, product, matrix[0].size if is_sparse(X) else max(matrix.shape))


def _matched(model: Any, X: Any, d: int) -> Any:
    """X with the model's features, in its order."""
    X = as_matrix(as_in_training(X, model, d))
    if X.shape[1] != d:
        raise ValueError(f"the model has {d} features, but X has {X.shape[1]}")
    check_finite(X)
    return X


def _in_blocks(model: Any, X: Any, function: Callable, entries: int) -> Iterator[np.ndarray]:
    """function(rows), in blocks that stay small though each row needs this many entries."""
    n, size = X.shape[0], max(1, BLOCK_ENTRIES // entries)
    for first in range(0, n, size):
        with np.errstate(over="ignore", invalid="ignore"):
            scores = function(X[first : first + size] if size < n else X)
        if not np.isfinite(scores).all():
            _check_status(model)
            raise ValueError("the scores overflow float64")
        yield scores
