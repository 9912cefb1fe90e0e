"""Using a model or a state, in NumPy's float64. Under a transformation, `traced` serves."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from reflin._api import traced
from reflin._api.frames import as_in_training
from reflin._api.inputs import as_matrix, check_finite, is_sparse
from reflin._api.kernels import SUPPORT_ROWS, expansion
from reflin._api.model import Model
from reflin._api.states import without_absent_classes
from reflin._core.kernel import Support
from reflin._core.state import Projection, State, Status

BLOCK_ENTRIES = 2**18


def decision_function(model: Model | State, X: Any) -> np.ndarray:
    """g(x) = wᵀx + w0: shape (n,) for two classes, otherwise a column for each discriminant."""
    if traced.applies(model, X):
        return traced.decision_function(model, X)
    return np.concatenate(list(_scores(model, X)))


def predict(model: Model | State, X: Any) -> np.ndarray:
    """The class of each row. Of two, a score of 0 is positive; of more, the first wins a tie.

    A `State` gives ±1, or 0 to K − 1 if it was solved with `classes`.
    """
    if traced.applies(model, X):
        return traced.predict(model, X)
    _check_status(model, traced.FAILURES if isinstance(model, State) else (Status.DIVERGED,))
    classes = _classes_of_state(model) if isinstance(model, State) else model.classes
    blocks = (_compared(model, scores) for scores in _scores(model, X))
    winners = [x >= 0 if x.ndim == 1 else x.argmax(axis=1) for x in blocks]
    return classes[np.concatenate(winners).astype(int)]


def signed_distance(model: Model | State, X: Any) -> np.ndarray:
    """g(x)/‖w‖: the distance to the boundary, positive on the positive side."""
    if model._support if isinstance(model, State) else model.method._kernel:
        raise ValueError("a kernel's boundary is curved, so its scores are not distances")
    scores = decision_function(model, X)
    if traced.applies(model, X):
        return scores / traced.lengths(model)
    lengths = np.hypot.reduce(model.weights, axis=-1, initial=0)
    lengths = np.where(traced.are_constant(model), 1, lengths)
    if not np.all(lengths):
        raise ValueError("the weights are all zero, so there is no boundary")
    return scores / lengths


def project(model: Model | State, X: Any) -> np.ndarray:
    """Fisher's projection, a column for each of the K − 1 directions (at most d).

    For two classes it is wᵀx. For more it is centred, and the classes have unit variance in it.
    """
    projection = _projection(model, "project")
    if traced.applies(model, X):
        return traced.project(model, X)
    centre, directions = (np.asarray(x, float) for x in projection[:2])
    return np.concatenate(list(_products(model, X, directions, centre)))


def posterior(model: Model | State, X: Any) -> Any:
    """P(class | x) for Gaussian classes with one covariance: a column for each class."""
    logs = log_posterior(model, X)
    return logs.__array_namespace__().exp(logs)


def log_posterior(model: Model | State, X: Any) -> Any:
    if (model._origin.variant if isinstance(model, State) else model.method._variant) != "bayes":
        raise ValueError('posterior needs a model or a state from Fisher(threshold="bayes")')
    scale, scores = _projection(model, "posterior").odds_scale, decision_function(model, X)
    xp, scores = scores.__array_namespace__(), _unless_doubled(model, scores)
    if scores.ndim == 1:
        scores = xp.column_stack([xp.zeros_like(scores), scores])
    return log_softmax(scores, xp.asarray(scale))


def log_softmax(scores: Any, scale: Any) -> Any:
    """Of scale·scores, along the last axis, in NumPy or in JAX. The scale may be infinite."""
    xp = scores.__array_namespace__()
    behind, certain = scores - scores.max(axis=-1, keepdims=True), xp.isinf(scale)
    with np.errstate(over="ignore", invalid="ignore"):
        logs = behind * xp.where(certain, 0, scale)
    logs = xp.where(certain & (behind < 0), -xp.inf, logs)
    return logs - xp.log(xp.exp(logs).sum(axis=-1, keepdims=True))


def class_scores(model: Model, X: Any) -> np.ndarray:
    """What `predict` compares: the scores, or under one against one each class's votes."""
    return np.concatenate([_compared(model, scores) for scores in _scores(model, X)])


def _unless_doubled(model: Model | State, scores: Any) -> Any:
    """Two classes are told by the second's score, in a state as in a model."""
    return scores[:, 1] if isinstance(model, State) and model._origin.classes == 2 else scores


def _compared(model: Model | State, scores: np.ndarray) -> np.ndarray:
    if isinstance(model, State) or model.multiclass != "ovo":
        return _unless_doubled(model, scores)
    votes = np.zeros((len(scores), len(model.classes)))
    for pair, (negative, positive) in enumerate(itertools.combinations(range(votes.shape[1]), 2)):
        votes[:, positive] += scores[:, pair] >= 0
        votes[:, negative] += scores[:, pair] < 0
    return votes


def _projection(model: Model | State, wanted: str) -> Projection:
    if isinstance(model, State) and not traced.applies(model, None):
        _check_status(model, traced.FAILURES)
    if model._projection is None:
        raise ValueError(
            f'{wanted} needs a model fitted with Fisher, and not with multiclass="ovo"'
        )
    return model._projection


def _classes_of_state(state: State) -> np.ndarray:
    K = state._origin.classes
    if state.a.ndim != (2 if K else 1):
        raise ValueError("predict takes the state of one run; for a batch of them, use jax.vmap")
    return np.arange(K) if K else np.array([-1, 1])


def _check_status(model: Model | State, failures: tuple[Status, ...]) -> None:
    if failed := [status.name for status in failures if np.any(np.equal(model.status, status))]:
        raise ValueError(f"there is no answer to score with: the run ended as {failed[0]}")


def _scores(model: Model | State, X: Any) -> Iterator[np.ndarray]:
    weights: Any
    standard, weights = None, model.weights
    if isinstance(model, State):
        a = without_absent_classes(np.asarray(model.a), np.asarray(model._absent)[()])
        support, weights, bias = model._support, a[..., :-1], a[..., -1]
    elif kernel := model.method._kernel:
        standard, weights, bias = model._standard, model.coefficients, model.bias
        vectors = model.support_vectors
        support = Support(kernel, standard.applied(vectors) if standard else vectors)
    else:
        support, bias = None, model.bias
    if support is None:
        return (x + bias for x in _products(model, X, weights.T.astype(float, copy=False)))
    X, scores = _matched(model, X, support.vectors.shape[1]), expansion(support, weights)

    def of_block(x: Any) -> np.ndarray:
        return scores(standard.applied(x) if standard else x)

    return (x + bias for x in _in_blocks(model, X, of_block, max(SUPPORT_ROWS, X.shape[1])))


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
    X = as_matrix(
        as_in_training(
            X, getattr(model, "feature_names", None), getattr(model, "_reading", None), d
        )
    )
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
            _check_status(model, traced.FAILURES)
            raise ValueError("the scores overflow float64")
        yield scores
