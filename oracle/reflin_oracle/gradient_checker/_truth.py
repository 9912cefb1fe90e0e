"""What is right at a point: exact results, the room for rounding, and the freedom at kinks.

The results are laid end to end in one vector, in the order of `loss.results`.
"""

from typing import Any, NamedTuple

import numpy as np

from ._loss import VALUE, Arguments, Loss
from ._points import Point
from ._precision import Precision
from ._terms import Scores, exact, rounded, terms

Results = dict[str, Any]


class Kink(NamedTuple):
    """A sample on a kink may add any blend of the rows to the results at these places."""

    places: np.ndarray
    rows: np.ndarray


class Truth(NamedTuple):
    expected: np.ndarray
    others: list[np.ndarray]  # exactly on a kink, the other usual answers
    tolerance: np.ndarray
    kinks: list[Kink]
    reach: float  # the largest number that a right function may meet on the way

    def leeway(self) -> np.ndarray:
        """The least and the most that the kinks may add to each number."""
        ends = np.zeros((2, len(self.expected)))
        for places, rows in self.kinks:
            ends[:, places] += rows.min(axis=0), rows.max(axis=0)
        return ends


def truth(loss: Loss, point: Point, precision: Precision) -> Truth | None:
    """None where the loss has no gradient, or its numbers are beyond the format's range."""
    arguments = point.arguments
    n = len(arguments.get("X", arguments.get("Y", ()))) if loss.reduction == "mean" else 1
    factor, squares = float(loss.scale) / n, penalty(loss, arguments)
    # What a term may lose to underflow, whether the factor is applied before it or after.
    underflow = precision.tiny / min(1, abs(factor), abs(factor * point.cotangent) or 1)
    try:
        of_data = _fisher if loss.criterion == "fisher" else _linear
        data = of_data(loss, arguments, precision, underflow)
    except ArithmeticError:
        return None
    l2 = float(loss.l2) * squares
    reach = max(data.reach * max(1, abs(factor)), abs(l2).max(), abs(squares).max())
    reach *= max(1, abs(point.cotangent))
    if not reach < precision.largest:
        return None
    pull = np.full(len(l2), point.cotangent)
    pull[: bool(loss.autodiff)] = 1  # the value
    tolerance = abs(factor) * data.tolerance + (5 * precision.unit) * abs(l2)
    tolerance += precision.unit * abs(factor * data.expected)
    if loss.autodiff:
        tolerance[0] += precision.of_sum(
            abs(l2[0]), l2[0], np.count_nonzero(arguments[loss.weights])
        )
    return Truth(
        pull * (factor * data.expected + l2),
        [pull * (factor * other + l2) for other in data.others],
        abs(pull) * tolerance + precision.tiny * (4 + abs(squares)),
        [Kink(places, point.cotangent * factor * rows) for places, rows in data.kinks],
        reach,
    )


def penalty(loss: Loss, arguments: Arguments) -> np.ndarray:
    """The results for ‖w‖²."""
    counted = {loss.weights: arguments[loss.weights].copy()}
    if loss.weights == "a" and not loss.penalise_bias:
        counted["a"][-1] = 0
    if loss.has_bias and loss.penalise_bias:
        counted["b"] = arguments["b"]
    value = sum((x * x).sum() for x in counted.values())
    return _laid_out(loss, arguments, {VALUE: value} | {k: 2 * x for k, x in counted.items()})


def _laid_out(loss: Loss, arguments: Arguments, results: Results) -> np.ndarray:
    shapes = loss.shapes(arguments).items()
    return np.concatenate([rounded(results.get(k, np.zeros(s))).ravel() for k, s in shapes])


def _product(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """AB exactly, for floats A that may be mostly zeros and exact numbers B."""
    rows, columns = np.nonzero(A)
    total = exact(np.zeros((len(A), B.shape[1])))
    np.add.at(total, rows, exact(A[rows, columns])[:, None] * B[columns])
    return total


def _linear(loss: Loss, arguments: Arguments, precision: Precision, underflow: float) -> Truth:
    samples = "X" if "X" in arguments else "Y"
    X, W = arguments[samples], arguments[loss.weights]
    W = W.T if loss.transposed else np.atleast_2d(W)
    d = X.shape[1]
    Z, A = (
        (np.c_[X, np.ones(len(X))], np.c_[W, np.ravel(arguments["b"])]) if loss.has_bias else (X, W)
    )
    used = Z != 0

    def results(value: Any, in_A: Any, in_X: Any, in_scores: np.ndarray) -> np.ndarray:
        in_b = in_A[:, -1] if loss.has_bias else in_scores
        in_W = in_A[:, :d].T if loss.transposed else in_A[:, :d]
        parts = {VALUE: value, loss.weights: in_W, "b": in_b, samples: in_X}
        return _laid_out(loss, arguments, parts)

    S, size = _product(Z, exact(A.T)), abs(Z) @ abs(A.T)
    errors = precision.of_sum(size, rounded(S), used.sum(axis=1, keepdims=True))
    errors += precision.tiny * (abs(Z).sum(axis=1, keepdims=True) + used @ (1 + abs(A.T)))
    values, slopes, others, value_errors, slope_errors, corners = terms(
        loss, arguments, Scores(S, errors, precision)
    )
    reach = [size.max(), abs(Z).max(), abs(A).max()]
    through_norm, through_norm_error = 0, 0
    if loss.criterion == "relaxation":  # it has no kinks
        norms = (exact(Z) ** 2).sum(axis=1, keepdims=True)
        N = rounded(norms)
        reach += [(N**2).max(), (N**-2).max(), size.max() ** 2]
        values, slopes = values / norms[:, 0], slopes / norms
        doubt = precision.of_sum(1, 1, used.sum(axis=1, keepdims=True))
        slope_errors = slope_errors / N + doubt * abs(rounded(slopes))
        value_errors = (value_errors + errors[:, 0] ** 2) / N[:, 0] + doubt[:, 0] * rounded(values)
        if samples in loss.results:
            through_norm = -2 * values[:, None] / norms * exact(X)
            through_norm_error = (
                2 * (value_errors[:, None] + 2 * doubt * rounded(values)[:, None]) / N * abs(X)
            )

    def exactly(D: np.ndarray) -> np.ndarray:
        in_X = D @ exact(W) + through_norm if samples in loss.results else None
        return results(values.sum(), _product(Z.T, D).T, in_X, -D)

    D, V = rounded(slopes), rounded(values)
    steepest = abs(D)
    kinks, index = [], np.arange(len(X))[:, None]
    sample_of = results(-1, np.full(A.shape, -1), index + 0 * X, index)
    for i, rows in corners.items():
        steepest[i] = abs(rows).max(axis=0)
        changes = [results(0, np.outer(c, Z[i]), c @ W, -c) for c in rows - D[i]]
        kinks.append(Kink(np.flatnonzero((sample_of < 0) | (sample_of == i)), np.array(changes)))

    slope_errors = slope_errors + underflow * (1 + steepest)
    value_errors = value_errors + underflow * (1 + abs(V))
    counts = (steepest.T > 0) @ (1.0 * used)
    sizes = steepest.T @ abs(Z), steepest @ abs(W)
    tolerance = results(
        value_errors.sum() + precision.of_sum(abs(V).sum(), V.sum(), len(V) * len(W)),
        slope_errors.T @ abs(Z) + precision.of_sum(sizes[0], D.T @ Z, counts) + underflow * counts,
        slope_errors @ abs(W) + precision.of_sum(sizes[1], D @ W, len(W)) + through_norm_error,
        slope_errors + 2 * precision.unit * steepest,
    )
    reach += [steepest.max(), results(abs(V).sum(), *sizes, steepest).max()]
    return Truth(exactly(slopes), [exactly(D) for D in others], tolerance, kinks, max(reach))


def _fisher(loss: Loss, arguments: Arguments, precision: Precision, underflow: float) -> Truth:
    w, S_b, S_w = (arguments[name] for name in ("w", "S_b", "S_w"))
    v = exact(w)
    # Twice the symmetric part: a user's S may be a little uneven from rounding.
    between, within = (
        (_product(S, v[:, None]) + _product(S.T, v[:, None]))[:, 0] for S in (S_b, S_w)
    )
    spread = v @ within / 2
    J = v @ between / 2 / spread
    exactly = {VALUE: J, "w": (between - J * within) / spread}
    if {"S_b", "S_w"} & set(loss.results):
        exactly |= {"S_b": np.outer(v, v / spread), "S_w": np.outer(v, -J * v / spread)}

    def error_of_form(S: np.ndarray) -> tuple[np.ndarray, float]:
        """The errors of Sw and of wᵀSw."""
        inner = precision.of_sum(abs(S) @ abs(w), S @ w, (S != 0) @ (1 * (w != 0)))
        inner += precision.tiny * (abs(w).sum() + len(w))
        outer = precision.of_sum(abs(w) @ abs(S @ w), w @ S @ w, np.count_nonzero(w))
        return inner, abs(w) @ inner + outer

    (in_b, of_top), (in_w, of_spread) = error_of_form(S_b), error_of_form(S_w)
    s, j, square = abs(float(spread)), abs(float(J)), abs(np.outer(w, w))
    doubt = of_spread / s + 3 * precision.unit
    of_J = of_top / s + j * doubt
    sizes = abs(S_b @ w) + j * abs(S_w @ w)
    tolerance = {
        VALUE: of_J,
        "w": 2 * (in_b + j * in_w + of_J * abs(S_w @ w) + doubt * sizes) / s,
        "S_b": square * doubt / s,
        "S_w": square * (of_J + j * doubt) / s,
    }
    expected = _laid_out(loss, arguments, exactly)
    reach = max(s**2, s**-2, j * s * max(1, s**-2), abs(S_b).max(), abs(S_w).max(), *abs(expected))
    room = _laid_out(loss, arguments, tolerance) + 4 * underflow * (1 + abs(w).max()) * (1 + 1 / s)
    return Truth(expected, [], room, [], 4 * reach)
