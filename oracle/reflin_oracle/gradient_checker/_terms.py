"""Each sample's term of the loss, and its exact slopes in that sample's scores."""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from ._loss import Arguments, Loss
from ._precision import FORMATS, Precision


class Terms(NamedTuple):
    """Arrays have a row for each sample. Slopes have a column for each score."""

    values: np.ndarray
    slopes: np.ndarray  # on a kink, the textbook's: the sample counts in full
    other_slopes: list[np.ndarray]  # under the other usual ways to break a tie
    value_errors: np.ndarray
    slope_errors: np.ndarray
    # For a sample that rounding cannot tell from a kink, any blend of these rows is right.
    corners: dict[int, np.ndarray]


class Scores(NamedTuple):
    exact: np.ndarray
    errors: np.ndarray
    precision: Precision

    @property
    def kink_window(self) -> np.ndarray:
        """Never under float32's: a side chosen in float32 leaves no trace in the answer."""
        return self.errors * max(1, FORMATS["float32"].unit / self.precision.unit)


def exact(x: np.ndarray | float) -> np.ndarray:
    values, places = np.unique(x, return_inverse=True)
    distinct = [fmpq(*value.as_integer_ratio()) for value in values.tolist()]
    return np.array(distinct, dtype=object)[places.ravel()].reshape(np.shape(x))


def rounded(x: np.ndarray) -> np.ndarray:
    return np.array(x, dtype=float)


def terms(loss: Loss, arguments: Arguments, scores: Scores) -> Terms:
    y = arguments.get("y", np.ones(len(scores.exact)))
    positive = y[:, None] == (np.arange(loss.classes) if loss.classes else 1)
    if loss.has_targets:
        return _squared_error(scores, arguments["b"][:, None])
    if loss.criterion == "squared-error":
        return _squared_error(scores, loss.threshold * np.where(positive, 1, loss.negative_target))
    if loss.classes:
        return _joint_perceptron(scores, y, loss.threshold)
    return _of_margin(loss, scores, np.where(positive, 1, -1))


def _squared_error(scores: Scores, targets: np.ndarray) -> Terms:
    residuals = scores.exact - exact(targets)
    errors = scores.errors + 2 * scores.precision.unit * abs(targets)
    value_errors = (errors * (2 * abs(rounded(residuals)) + errors)).sum(axis=1)
    values, slopes = (residuals * residuals).sum(axis=1), 2 * residuals
    return Terms(values, slopes, [], value_errors, 2 * errors, {})


def _of_margin(loss: Loss, scores: Scores, t: np.ndarray) -> Terms:
    phi, margins, unit = loss.phi, (t * scores.exact)[:, 0], scores.precision.unit
    values, left, right, curvature = np.array([phi.at(m) for m in margins], dtype=object).T
    m, errors, curvature = rounded(margins), scores.errors[:, 0], rounded(curvature)
    low, high, jumps = rounded(left), rounded(left), np.zeros(len(m))
    for joint in phi.joints:
        near = abs(m - joint.margin) <= scores.kink_window[:, 0]
        curvature[near] = np.maximum(curvature[near], joint.curvature)
        jumps[near] += joint.jump
        if abs(joint.left - joint.right) > 2**-48 * joint.curvature * abs(joint.margin):
            low[near] = np.minimum(low[near], min(joint.left, joint.right))
            high[near] = np.maximum(high[near], max(joint.left, joint.right))
    steepest = np.maximum(np.maximum(abs(low), abs(high)), phi.usual_slope)
    value_errors = steepest * errors + 2 * unit * phi.usual_value + jumps
    slope_errors = curvature * errors + 2 * unit * steepest
    corners = {int(i): t[i] * np.c_[[low[i], high[i]]] for i in np.flatnonzero(low < high)}
    others = [t * right[:, None], t * (left + right)[:, None] / 2] if (left != right).any() else []
    return Terms(values, t * left[:, None], others, value_errors, slope_errors[:, None], corners)


def _joint_perceptron(scores: Scores, y: np.ndarray, margin: float) -> Terms:
    """max(0, margin + the best other score − the true class's): a largest of K linear pieces."""
    rows, pick = np.arange(len(y)), np.eye(scores.exact.shape[1], dtype=int)
    pieces = scores.exact - scores.exact[rows, y][:, None] + exact(margin * (1 - pick[y]))
    values = pieces.max(axis=1)
    best = (pieces == values[:, None]).astype(int)
    # Of tied pieces the textbook takes the first other class. Or the true one wins, or the first.
    ways = (-1, 1, 0) if best.sum() > len(y) else (-1,)
    slopes, *others = (
        exact(pick[(best * (2 + s * pick[y])).argmax(axis=1)] - pick[y]) for s in ways
    )
    unit = scores.precision.unit
    window = 2 * scores.kink_window.max(axis=1) + 2 * unit * abs(margin)
    near = rounded(values[:, None] - pieces) <= window[:, None]
    corners = {int(i): pick[near[i]] - pick[y[i]] for i in np.flatnonzero(near.sum(axis=1) > 1)}
    value_errors = 2 * scores.errors.max(axis=1) + 2 * unit * abs(margin)
    slope_errors = 2 * unit * (near | (pick[y] > 0))
    return Terms(values, slopes, others, value_errors, slope_errors, corners)
