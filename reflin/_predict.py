"""Using a fitted model, in NumPy's float64."""

import itertools
from typing import Any

import numpy as np

from reflin._inputs import as_matrix, check_finite, column_names
from reflin._methods import Fisher
from reflin._model import Model, Projection

BLOCK_ENTRIES = 2**18


def decision_function(model: Model, X: Any) -> np.ndarray:
    """g(x) = wᵀx + w0: shape (n,) for two classes, otherwise a column for each discriminant."""
    return _product(model, X, model.weights.T) + model.bias


def predict(model: Model, X: Any) -> np.ndarray:
    """The class of each row. Of two, a score of 0 is positive; of more, the first wins a tie."""
    scores = class_scores(model, X)
    return model.classes[(scores >= 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def signed_distance(model: Model, X: Any) -> np.ndarray:
    """g(x)/‖w‖: the distance to the boundary, positive on the positive side."""
    lengths = np.hypot.reduce(model.weights, axis=-1, initial=0)
    if not np.all(lengths):
        raise ValueError("the weights are all zero, so there is no boundary")
    return decision_function(model, X) / lengths


def project(model: Model, X: Any) -> np.ndarray:
    """Fisher's projection, a column for each of the K − 1 directions (at most d).

    For two classes it is wᵀx. For more it is centred, and the classes have unit variance in it.
    """
    projection = _projection(model, "project")
    return _product(model, X, projection.directions, projection.centre)


def posterior(model: Model, X: Any) -> np.ndarray:
    """P(class | x) for Gaussian classes with one covariance: a column for each class."""
    if not isinstance(model.method, Fisher) or model.method.threshold != "bayes":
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
    scores = decision_function(model, X)
    if model.multiclass != "ovo":
        return scores
    votes = np.zeros((len(scores), len(model.classes)))
    for pair, (negative, positive) in enumerate(itertools.combinations(range(votes.shape[1]), 2)):
        votes[:, positive] += scores[:, pair] >= 0
        votes[:, negative] += scores[:, pair] < 0
    return votes


def _projection(model: Model, wanted: str) -> Projection:
    if model._projection is None:
        raise ValueError(
            f'{wanted} needs a model fitted with Fisher, and not with multiclass="ovo"'
        )
    return model._projection


def _product(model: Model, X: Any, matrix: np.ndarray, centre: Any = None) -> np.ndarray:
    names, X = column_names(X), as_matrix(X)
    if names and model.feature_names and names != model.feature_names:
        if missing := [name for name in model.feature_names if name not in names]:
            raise ValueError(f"X lacks the model's features {missing}")
        X = X[:, [names.index(name) for name in model.feature_names]]
    if X.shape[1] != len(matrix):
        raise ValueError(f"the model has {len(matrix)} features, but X has {X.shape[1]}")
    check_finite(X)
    blocks = np.array_split(X, -(-X.size // BLOCK_ENTRIES))
    with np.errstate(over="ignore", invalid="ignore"):
        product = np.concatenate([(x if centre is None else x - centre) @ matrix for x in blocks])
    if not np.isfinite(product).all():
        raise ValueError("the scores overflow float64")
    return product
