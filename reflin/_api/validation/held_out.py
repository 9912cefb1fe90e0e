"""The data of a cross-validation, and what it finds for each row."""

from typing import Any, NamedTuple

import numpy as np

from reflin._api.rows import Rows
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._methods import Fisher, LeastSquares

ROUNDING = 1e-10  # what is smaller, against the terms that made it, is 0


class HeldOut(NamedTuple):
    """For each value of an option and each row, the answer of a fit that never saw that row."""

    scores: np.ndarray  # (values, n, K). Of two classes, the first scores 0
    odds_scale: np.ndarray  # (values, n), for Fisher's posterior
    pending: np.ndarray  # (values, n): which of them only a new fit can settle


def blank(values: int, data: Rows) -> HeldOut:
    shape = values, len(data.codes)
    return HeldOut(np.zeros((*shape, data.classes)), np.ones(shape), np.ones(shape, bool))


def winners(scores: np.ndarray) -> np.ndarray:
    return (scores[..., 1] >= 0).astype(int) if scores.shape[-1] == 2 else scores.argmax(axis=-1)


def are_tied(scores: np.ndarray, size: Any) -> np.ndarray:
    """Whether the best two are level to rounding, or any is not a number."""
    ranked = np.sort(scores, axis=-1) if scores.shape[-1] > 2 else scores
    gap = np.abs(ranked[..., -1] - ranked[..., -2])
    return ~((gap > 10 * ROUNDING * size) & np.isfinite(gap))


def samples(method: Method, data: Rows, rows: np.ndarray, size: int) -> Samples:
    """These rows as `fit` would place them, so that its compiled programs serve."""
    K = data.classes
    t = data.codes.astype(float) if K > 2 else 2.0 * data.codes - 1
    Y = data.placed(t, rows, data.size(method, size), data.devices)
    return Y.replace(classes=K if K > 2 else None)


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
