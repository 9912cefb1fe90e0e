"""Fisher's discriminant, for two classes and for more."""

import itertools
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._exact import (
    ONE,
    ZERO,
    Matrix,
    Number,
    Vector,
    add,
    apply,
    combine,
    dot,
    gram,
    identity,
    log,
    matrix,
    mix,
    number,
    pseudo_inverse,
    rank,
    scale,
    signs,
    subtract,
    trace,
    vector,
    zeros,
)
from ._run import Run, Step, not_negative, one_of, sample_weights


class Moments(NamedTuple):
    size: Fraction
    mean: Vector
    scatter: Matrix


def fisher(
    X: Any,
    t: Any,
    *,
    threshold: str = "midpoint",
    priors: Any = None,
    ddof: Number | None = None,
    grid: int = 10,
    pool: str = "scatter",
    shrinkage: Number | None = None,
    pseudo_inverse: bool = False,
    sample_weight: Any = None,
) -> Run:
    """w = S_w⁺Δ, or the part of Δ in the null space of S_w, along which J_F is infinite.

    `priors` are (negative, positive). The logarithm in the `bayes` threshold is good to 60 digits;
    all else is exact.
    """
    one_of(threshold, "threshold", "midpoint", "bayes", "grid", "best")
    X = matrix(X, "X")
    t = signs(t, len(X))
    s = sample_weights(sample_weight, t)
    classes = class_moments(X, t, s)
    S_w = within_scatter(classes, pool, shrinkage)
    delta = subtract(classes[1].mean, classes[0].mean)
    (w,) = _solve(S_w, [delta])
    null_part = subtract(delta, apply(S_w, w))
    if any(null_part) and not pseudo_inverse:
        w, threshold = null_part, "midpoint"
    if not any(w):
        return _result(zeros(len(w) + 1), "no_direction", S_w)

    low, high = dot(w, classes[0].mean), dot(w, classes[1].mean)
    cut = (low + high) / 2
    if threshold == "bayes":
        P = _priors(priors, classes)
        cut -= log(P[1] / P[0]) / _divisor(classes, pool, ddof)
    elif threshold == "grid":
        if grid < 1:
            raise ValueError(f"grid must be at least 1, not {grid}")
        cuts = [low + (high - low) * i / grid for i in range(grid)]
        cut = _first_best(cuts, apply(X, w), t, s)
    elif threshold == "best":
        z = sorted({dot(w, x) for x, weight in zip(X, s, strict=True) if weight})
        between = [(left + right) / 2 for left, right in itertools.pairwise(z)]
        cuts = [z[0] - (high - low), *between, z[-1] + (high - low)]
        cut = _first_best(cuts, apply(X, w), t, s)
    return _result((*w, -cut), "converged", S_w)


def fisher_multiclass(
    X: Any,
    labels: Any,
    *,
    threshold: str = "midpoint",
    priors: Any = None,
    ddof: Number | None = None,
    pool: str = "scatter",
    shrinkage: Number | None = None,
    sample_weight: Any = None,
) -> tuple[Run, ...]:
    """One discriminant for each class, in sorted order, from the scatter of them all.

    With c the overall mean, w_k = S_w⁺(m_k − c) and w0_k = −w_k·(m_k + c)/2, to which `bayes` adds
    ln P_k/(n − ddof).
    """
    one_of(threshold, "threshold", "midpoint", "bayes")
    X = matrix(X, "X")
    labels = tuple(np.asarray(labels).tolist())
    if len(labels) != len(X) or len(set(labels)) < 2:
        raise ValueError("labels needs one entry for each row of X, and two classes or more")
    s = sample_weights(sample_weight, labels)
    classes = class_moments(X, labels, s)
    S_w = within_scatter(classes, pool, shrinkage)
    centre = scale(1 / sum(s, ZERO), combine(s, X))
    directions = _solve(S_w, [subtract(group.mean, centre) for group in classes])
    status = "converged" if any(map(any, directions)) else "no_direction"
    runs = []
    for w, group, prior in zip(directions, classes, _priors(priors, classes), strict=True):
        bias = -dot(w, add(group.mean, centre)) / 2
        if threshold == "bayes":
            bias += log(prior) / _divisor(classes, pool, ddof)
        runs.append(_result((*w, bias), status, S_w))
    return tuple(runs)


def class_moments(X: Matrix, labels: Sequence[Any], s: Vector) -> list[Moments]:
    """The size, mean and scatter matrix of each class, in sorted order."""
    classes = []
    for label in sorted(set(labels)):
        rows = [x for x, own in zip(X, labels, strict=True) if own == label]
        weights = tuple(s_i for s_i, own in zip(s, labels, strict=True) if own == label)
        size = sum(weights, ZERO)
        mean = scale(1 / size, combine(weights, rows))
        classes.append(Moments(size, mean, gram([subtract(x, mean) for x in rows], weights)))
    return classes


def within_scatter(
    classes: list[Moments], pool: str = "scatter", shrinkage: Number | None = None
) -> Matrix:
    one_of(pool, "pool", "scatter", "covariance")
    gamma = not_negative(shrinkage or 0, "shrinkage")
    if gamma > 1:
        raise ValueError(f"shrinkage must be at most 1, not {shrinkage}")
    d = len(classes[0].mean)
    S_w = (zeros(d),) * d
    for group in classes:
        divisor = group.size - 1 if pool == "covariance" and group.size > 1 else ONE
        S_w = mix(1, S_w, 1 / divisor, group.scatter)
    return mix(1 - gamma, S_w, gamma * trace(S_w) / d, identity(d))


def _solve(S_w: Matrix, right_sides: list[Vector]) -> list[Vector]:
    inverse = pseudo_inverse(S_w)
    return [apply(inverse, v) for v in right_sides]


def _priors(priors: Any, classes: list[Moments]) -> Vector:
    shares = [group.size for group in classes] if priors is None else priors
    P = vector(shares, "priors", size=len(classes))
    if min(P) <= 0:
        raise ValueError("priors must all be above 0")
    return scale(1 / sum(P, ZERO), P)


def _divisor(classes: list[Moments], pool: str, ddof: Number | None) -> Fraction:
    """What turns S_w into an estimate of the shared covariance."""
    if pool == "covariance":
        return Fraction(len(classes))
    n = sum((group.size for group in classes), ZERO)
    divisor = n - (len(classes) if ddof is None else number(ddof, "ddof"))
    if divisor <= 0:
        raise ValueError("the bayes threshold needs more samples than ddof")
    return divisor


def _first_best(cuts: list[Fraction], z: Vector, t: Sequence[int], s: Vector) -> Fraction:
    def accuracy(cut: Fraction) -> Fraction:
        return sum((s[i] for i in range(len(z)) if (z[i] >= cut) == (t[i] > 0)), ZERO)

    return max(cuts, key=accuracy)


def _result(a: Vector, status: str, S_w: Matrix) -> Run:
    return Run(a, status, (Step(a),), rank=rank(S_w))
