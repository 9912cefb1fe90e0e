"""The data of a cross-validation, and what it finds for each row."""

from typing import Any

import numpy as np

from reflin._api.rows import Rows
from reflin._api.use import class_scores
from reflin._methods import Fisher, LeastSquares

ROUNDING = 1e-10  # what is smaller, against the terms that made it, is 0


class HeldOut:
    """For each value of an option and each row, the answer of a fit that never saw that row."""

    def __init__(self, values: int, data: Rows) -> None:
        shape = values, len(data.codes)
        self.scores = np.zeros((*shape, data.classes))  # of two classes, the first scores 0
        self.odds_scale = np.ones(shape)  # for Fisher's posterior
        self.winners = np.full(shape, -1)  # −1 where only a new fit can tell

    def take(self, i: Any, rows: Any, model: Any, X: Any) -> None:
        """From a model whose classes are places. A class that it never saw scores −∞."""
        scores = class_scores(model, X[rows])
        scores = scores if scores.ndim > 1 else np.outer(scores, [0, 1])
        self.scores[i, rows] = -np.inf
        self.scores[i][np.ix_(rows, model.classes)] = scores
        self.odds_scale[i, rows] = getattr(model._projection, "odds_scale", 1)
        self.winners[i, rows] = model.classes[_winners(scores)]

    def settle(self, at: Any, size: Any, unsure: Any = False) -> None:
        """Name the winners there, unless the best two are level to rounding, or no numbers."""
        scores = self.scores[at]
        ranked = np.sort(scores, axis=-1) if scores.shape[-1] > 2 else scores
        gap = np.abs(ranked[..., -1] - ranked[..., -2])
        is_clear = (gap > 10 * ROUNDING * size) & np.isfinite(gap)
        self.winners[at] = np.where(unsure | ~is_clear, -1, _winners(scores))


def _winners(scores: np.ndarray) -> np.ndarray:
    return (scores[..., 1] >= 0).astype(int) if scores.shape[-1] == 2 else scores.argmax(axis=-1)


def against_rest(parts: np.ndarray, counts: np.ndarray, method: LeastSquares) -> np.ndarray:
    """The targets of each class against the rest, or whatever is linear in them, from the same
    for each class's own part. Classes lie along the last axis."""
    rest, n = parts.sum(axis=-1, keepdims=True) - parts, counts.sum(axis=-1, keepdims=True)
    balanced = isinstance(method.targets, str)
    signed = n / counts * parts - n / (n - counts) * rest if balanced else parts - rest
    return signed * [0, 1] if signed.shape[-1] == 2 else signed


def with_priors(method: Fisher, scores: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, Any]:
    """Scores cut at the midpoint, moved to the method's threshold; and the odds scale."""
    K = scores.shape[-1]
    divisor = counts.sum(axis=-1) - (K if method.ddof is None else method.ddof)
    if method.threshold == "bayes":
        priors = counts if method.priors is None else np.asarray(method.priors, float)
        logs = np.log(priors / priors.sum(axis=-1, keepdims=True))
        scores = scores + logs / np.where(divisor > 0, divisor, np.nan)[..., None]
    return scores - scores[..., :1] if K == 2 else scores, divisor


def squared_error(method: LeastSquares, scores: np.ndarray, data: Rows) -> Any:
    """J_s of the held-out scores, over those that are numbers."""
    members = data.codes[:, None] == np.arange(data.classes)[None]
    T = against_rest(members * sizes_of_targets(method), data.weight @ members, method)
    return np.sum(np.where(np.isfinite(scores), scores - T, 0) ** 2, axis=-1) @ data.weight


def sizes_of_targets(method: LeastSquares) -> Any:
    return np.asarray(method.targets, float)[..., None] if method._has_own_targets else 1.0
