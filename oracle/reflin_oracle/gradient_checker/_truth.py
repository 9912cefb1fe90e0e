"""What is right at a point: exact results, the room for rounding, and the freedom at kinks.

The results are laid end to end in one vector, in the order of `loss.results`.
"""

import math
from typing import Any

import numpy as np
from flint import fmpq

from ._autodiff import VALUE
from ._local import examine
from ._loss import Arguments, Loss
from ._points import Point
from ._precision import Precision
from ._subgradients import Kink, Truth
from ._terms import formula

Results = dict[str, Any]


def truth(loss: Loss, point: Point, precision: Precision) -> Truth | None:
    """None where the loss has no gradient, or its numbers are beyond the format's range."""
    arguments = point.arguments
    try:
        divisor, doubt = _divisor(loss, arguments, precision)
        factor = float(loss.scale) / divisor
        # What a term may lose to underflow, whether the factor is applied before it or after.
        underflow = precision.tiny / min(1, abs(factor), abs(factor * point.cotangent) or 1)
        of_data = _fisher if loss.criterion == "fisher" else _linear
        data = of_data(loss, arguments, precision, underflow).times(factor)
        data = data._replace(tolerance=data.tolerance + doubt * abs(data.expected))
        total = data.plus(_l2(loss, arguments, precision))
        if loss.penalty:
            total = total.plus(penalty(loss, arguments, precision))
    except ArithmeticError:
        return None
    total = total.times(np.where(loss.owners(arguments) == VALUE, 1, point.cotangent))
    underflown = precision.tiny * (4 + abs(norm(loss, arguments, 2)))
    total = total._replace(tolerance=total.tolerance + underflown)
    return total if total.reach < precision.largest else None


def _divisor(loss: Loss, arguments: Arguments, precision: Precision) -> tuple[float, float]:
    """What the sum of the terms is divided by, and the relative error of doing so."""
    n, unit = len(arguments[loss.samples]), precision.unit
    if loss.reduction != "weighted-mean":
        return n if loss.reduction == "mean" else 1, unit
    quarters = 4 * arguments["weight"]
    adds_exactly = not (quarters % 1).any() and quarters.sum() * unit <= 1
    doubt = 2 * unit if adds_exactly else precision.of_sum(1, 1, n)
    if doubt > 1 / 4:
        raise ArithmeticError("the format cannot add so many weights")
    return float(quarters.sum()) / 4, doubt


def _penalised(loss: Loss, arguments: Arguments) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that a penalty sees, and their places among the results, or −1."""
    names = loss.parameters if loss.penalise_bias else [loss.weights]
    owners, w = loss.owners(arguments), np.concatenate([arguments[k].ravel() for k in names])
    places = [
        np.flatnonzero(owners == k) if k in loss.results else np.full(arguments[k].size, -1)
        for k in names
    ]
    count = 0 if loss.on_scores else len(w) - (loss.weights == "a" and not loss.penalise_bias)
    return w[:count], np.concatenate(places)[:count]


def _of_penalty(loss: Loss, arguments: Arguments, value: float, slopes: np.ndarray) -> np.ndarray:
    results = np.r_[np.where(loss.owners(arguments) == VALUE, value, 0.0), 0]
    results[_penalised(loss, arguments)[1]] = slopes
    return results[:-1]


def norm(loss: Loss, arguments: Arguments, p: int) -> np.ndarray:
    """The results for Σ|w|ᵖ."""
    w, _ = _penalised(loss, arguments)
    return _of_penalty(loss, arguments, (abs(w) ** p).sum(), p * np.sign(w) * abs(w) ** (p - 1))


def _l2(loss: Loss, arguments: Arguments, precision: Precision) -> Truth:
    squares = norm(loss, arguments, 2)
    l2 = float(loss.l2) * squares
    tolerance = 5 * precision.unit * abs(l2)
    if VALUE in loss.results:
        count = np.count_nonzero(arguments[loss.weights])
        tolerance[0] += precision.of_sum(abs(l2[0]), l2[0], count)
    return Truth(l2, [], tolerance, [], max(abs(l2).max(), abs(squares).max()))


def penalty(loss: Loss, arguments: Arguments, precision: Precision) -> Truth:
    """Of the user's own function of w and n."""
    (w, places), n = _penalised(loss, arguments), len(arguments[loss.samples])
    f = loss.penalty if callable(loss.penalty) else formula(str(loss.penalty), "w", "n")
    side = 1 / (np.arange(len(w)) + np.pi)
    local = examine(lambda w: f(w, n), w[None], precision.unit * abs(w[None]), precision, side)
    value, slopes, other, value_error, slope_errors, low, high, _ = (part[0] for part in local)
    count, steepest = np.count_nonzero(w), (abs(slopes) + (high - low)[:-1]).max()
    value_error += precision.of_sum(2 * abs(value), value, count) + precision.tiny * abs(w).sum()
    slope_errors = slope_errors + precision.of_sum(2 * steepest, 0, count)
    sides = [slopes, other, (slopes + other) / 2] if (slopes != other).any() else [slopes]
    expected, *others = (_of_penalty(loss, arguments, value, x) for x in sides)
    free = np.flatnonzero((low < high)[:-1] & (places >= 0))
    kinks = [Kink(places[[j]], np.ones((1, 1)), low[[j, j]], high[[j, j]]) for j in free]
    tolerance = _of_penalty(loss, arguments, value_error, slope_errors)
    return Truth(expected, others, tolerance, kinks, max(abs(value), steepest, abs(w).sum()))


def exact(x: np.ndarray) -> np.ndarray:
    values, places = np.unique(x, return_inverse=True)
    distinct = [fmpq(*value.as_integer_ratio()) for value in values.tolist()]
    return np.array(distinct, dtype=object)[places.ravel()].reshape(np.shape(x))


def _laid_out(loss: Loss, arguments: Arguments, results: Results) -> np.ndarray:
    shapes = loss.shapes(arguments).items()
    return np.concatenate([np.ravel(results.get(k, np.zeros(s))) for k, s in shapes]).astype(float)


def _product(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """AB exactly, for floats A that may be mostly zeros and exact numbers B."""
    rows, columns = np.nonzero(A)
    total = exact(np.zeros((len(A), B.shape[1])))
    np.add.at(total, rows, exact(A[rows, columns])[:, None] * B[columns])
    return total


def _linear(loss: Loss, arguments: Arguments, precision: Precision, underflow: float) -> Truth:
    samples, X = loss.samples, arguments[loss.samples]
    X = X.reshape(len(X), -1)
    # Scores are samples whose weights are the identity.
    W = np.eye(X.shape[1]) if loss.on_scores else arguments[loss.weights]
    W = W.T if loss.transposed else np.atleast_2d(W)
    Z = np.c_[X, np.ones(len(X))] if loss.has_bias else X
    A = np.c_[W, np.ravel(arguments["b"])] if loss.has_bias else W
    d, used = X.shape[1], Z != 0

    def results(value: Any, in_A: Any, in_X: Any, in_scores: np.ndarray) -> np.ndarray:
        in_b = in_A[:, -1] if loss.has_bias else in_scores
        in_W = in_A[:, :d].T if loss.transposed else in_A[:, :d]
        parts = {VALUE: value, loss.weights: in_W, "b": in_b, samples: in_X}
        return _laid_out(loss, arguments, parts)

    S, size = _product(Z, exact(A.T)), abs(Z) @ abs(A.T)
    errors = precision.of_sum(size, S.astype(float), used.sum(axis=1, keepdims=True))
    errors += precision.tiny * (abs(Z).sum(axis=1, keepdims=True) + used @ (1 + abs(A.T)))
    if loss.has_targets:
        S = S - exact(arguments["b"])[:, None]
        errors += 2 * precision.unit * abs(arguments["b"])[:, None]
    local = loss.term.at(S, loss.classes_of(arguments), errors, precision)

    # Each term is multiplied by its sample's weight, which has this relative error.
    weight, doubt = arguments.get("weight", np.ones(len(X)))[:, None], 0.0
    reach = [size.max(), abs(Z).max(), abs(A).max()]
    if "weight" in arguments:
        doubt = 2 * precision.unit
        reach += [abs(local.values).max(), abs(local.slopes).max(), weight.sum()]
    N = (Z * Z).sum(axis=1, keepdims=True)
    if relaxed := loss.criterion == "relaxation":
        if not N.all():
            raise ZeroDivisionError
        reach += [(N**2).max(), (N**-2).max(), size.max() ** 2]
        weight, doubt = weight / N, doubt + precision.of_sum(1, 1, used.sum(axis=1, keepdims=True))
    V, D, other = weight * local.values[:, None], weight * local.slopes, weight * local.other_slopes
    low, high = weight * local.low, weight * local.high
    steepest = np.maximum(abs(D + low[:, :-1]), abs(D + high[:, :-1]))
    value_errors = weight * local.value_errors[:, None] + doubt * abs(V)
    slope_errors = weight * local.slope_errors + doubt * steepest
    through_norm = -2 * V / N * X if relaxed else 0
    through_norm_error = 2 * (value_errors + 2 * doubt * V) / N * abs(X) if relaxed else 0

    def exactly(slopes: np.ndarray) -> np.ndarray:
        E = exact(slopes)
        in_A = A if loss.on_scores else _product(Z.T, E).T
        in_X = _product(W.T, E.T).T.astype(float) + through_norm if samples in loss.results else 0
        return results(math.fsum(V[:, 0]), in_A, in_X, -slopes)

    kinks, index, E = [], np.arange(len(X))[:, None], np.eye(len(W))
    sample_of = results(-1, np.full(A.shape, -1), index + 0 * X, index)
    for i in np.flatnonzero((low < high).any(axis=1)):
        free = low[i, :-1] < high[i, :-1]
        rows = np.array([results(0, np.outer(e, Z[i]), e @ W, -e) for e in E[free]])
        places, bounded = np.flatnonzero((sample_of < 0) | (sample_of == i)), np.r_[free, True]
        kinks.append(Kink(places, rows, low[i, bounded], high[i, bounded]))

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
    others = [exactly(other), exactly((D + other) / 2)] if (other != D).any() else []
    return Truth(exactly(D), others, tolerance, kinks, max(reach))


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
