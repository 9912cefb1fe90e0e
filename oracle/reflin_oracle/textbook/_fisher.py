"""Fisher's discriminant, for two classes and for more."""

import itertools
import math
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
    multiply,
    number,
    rank,
    scale,
    signs,
    solve,
    subtract,
    trace,
    vector,
    zeros,
)
from ._run import Run, Step, not_negative, one_of, sample_weights


class _Default(str):
    """A choice that the caller did not make."""


MIDPOINT = _Default("midpoint")


class Moments(NamedTuple):
    size: Fraction
    mean: Vector
    scatter: Matrix


def fisher(
    X: Any,
    t: Any,
    *,
    threshold: str = MIDPOINT,
    priors: Any = None,
    ddof: Number | None = None,
    grid: int = 10,
    pool: str = "scatter",
    shrinkage: Number | str | None = None,
    pseudo_inverse: bool = False,
    sample_weight: Any = None,
) -> Run:
    """w = S_w⁺Δ, or the part of Δ in the null space of S_w, along which J_F is infinite.

    `priors` are (negative, positive), and select `bayes` unless a threshold is named. Logarithms
    and roots, which `bayes` and `gaussian` take, are good to 60 digits; all else is exact.
    """
    threshold = _threshold(threshold, priors, "grid", "best", "gaussian")
    X = matrix(X, "X")
    t = signs(t, len(X))
    s = sample_weights(sample_weight, t)
    classes = class_moments(X, t, s)
    S_w = shrunk_scatter(X, t, s, pool, shrinkage)
    delta = subtract(classes[1].mean, classes[0].mean)
    (w,) = solve(S_w, [delta])
    null_part = subtract(delta, apply(S_w, w))
    if any(null_part) and not pseudo_inverse:
        w, threshold = null_part, "midpoint"
    if not any(w):
        return _result(zeros(len(w) + 1), "no_direction", S_w)

    low, high = dot(w, classes[0].mean), dot(w, classes[1].mean)
    cut = (low + high) / 2
    if threshold in ("bayes", "gaussian"):
        P = _priors(priors, classes)
        cut -= log(P[1] / P[0]) / _divisor(classes, pool, ddof)
        root = crossing(classes, w, P, ddof) if threshold == "gaussian" else None
        cut = cut if root is None else root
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
    threshold: str = MIDPOINT,
    priors: Any = None,
    ddof: Number | None = None,
    pool: str = "scatter",
    shrinkage: Number | str | None = None,
    sample_weight: Any = None,
) -> tuple[Run, ...]:
    """One discriminant for each class, in sorted order, from the scatter of them all.

    With c the overall mean, w_k = S_w⁺(m_k − c) and w0_k = −w_k·(m_k + c)/2, to which `bayes` adds
    ln P_k/(n − ddof).
    """
    threshold = _threshold(threshold, priors)
    X = matrix(X, "X")
    labels = tuple(np.asarray(labels).tolist())
    if len(labels) != len(X) or len(set(labels)) < 2:
        raise ValueError("labels needs one entry for each row of X, and two classes or more")
    s = sample_weights(sample_weight, labels)
    classes = class_moments(X, labels, s)
    S_w = shrunk_scatter(X, labels, s, pool, shrinkage)
    centre = scale(1 / sum(s, ZERO), combine(s, X))
    directions = solve(S_w, [subtract(group.mean, centre) for group in classes])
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
    by_covariance = pool == "covariance"
    shares = [1 / (k.size - 1) if by_covariance and k.size > 1 else ONE for k in classes]
    S_w = pooled(classes, shares)
    return mix(1 - gamma, S_w, gamma * trace(S_w) / len(S_w), identity(len(S_w)))


def pooled(classes: list[Moments], shares: Sequence[Fraction]) -> Matrix:
    """Σ share_k·S_k."""
    d = len(classes[0].mean)
    S_w = (zeros(d),) * d
    for group, share in zip(classes, shares, strict=True):
        S_w = mix(1, S_w, share, group.scatter)
    return S_w


def shrunk_scatter(
    X: Matrix, labels: Sequence[Any], s: Vector, pool: str, shrinkage: Number | str | None
) -> Matrix:
    classes = class_moments(X, labels, s)
    if not isinstance(shrinkage, str):
        return within_scatter(classes, pool, shrinkage)
    one_of(shrinkage, "shrinkage", "auto")
    means = dict(zip(sorted(set(labels)), (group.mean for group in classes), strict=True))
    gamma = _ledoit_wolf([subtract(x, means[own]) for x, own in zip(X, labels, strict=True)], s)
    S_w = within_scatter(classes, pool)
    return mix(1 - gamma, S_w, gamma, tuple(map(multiply, S_w, identity(len(S_w)))))


def _ledoit_wolf(E: list[Vector], s: Vector) -> Fraction:
    """γ = min(1, Σ_i ‖z_i·z_iᵀ − R‖²/n² / ‖R − I‖²), where R is the mean of the z_i·z_iᵀ.

    z_i is row i of E, in those columns that vary, each divided by its standard deviation.
    """
    n = sum(s, ZERO)
    C = gram(E, scale(1 / n, s))
    pairs = list(itertools.product([j for j in range(len(C)) if C[j][j]], repeat=2))
    distance = sum(C[j][k] ** 2 / (C[j][j] * C[k][k]) for j, k in pairs if j != k)
    errors = [sum((e[j] * e[k] - C[j][k]) ** 2 / (C[j][j] * C[k][k]) for j, k in pairs) for e in E]
    return min(ONE, dot(s, vector(errors)) / n**2 / distance) if distance else ZERO


def crossing(classes: list[Moments], w: Vector, P: Vector, ddof: Number | None) -> Fraction | None:
    """The root at which ln(P₊·N(z; m₊, v₊)) − ln(P₋·N(z; m₋, v₋)) = A·z² + B·z + C rises."""
    sizes = [group.size - (1 if ddof is None else number(ddof) / 2) for group in classes]
    scatters = [dot(w, apply(group.scatter, w)) for group in classes]
    if min(*sizes, *scatters) <= 0:
        return None
    m0, m1 = (dot(w, group.mean) for group in classes)
    v0, v1 = scatters[0] / sizes[0], scatters[1] / sizes[1]
    A, B = (1 / v0 - 1 / v1) / 2, m1 / v1 - m0 / v0
    C = (m0**2 / v0 - m1**2 / v1) / 2 + log(P[1] / P[0]) + log(v0 / v1) / 2
    if not A:
        return -C / B
    D = B**2 - 4 * A * C
    if D <= 0:
        return None
    root = Fraction(math.isqrt(D.numerator * D.denominator * 10**120), D.denominator * 10**60)
    return (root - B) / (2 * A)


def _threshold(threshold: str, priors: Any, *more: str) -> str:
    one_of(threshold, "threshold", "midpoint", "bayes", *more)
    return "bayes" if threshold is MIDPOINT and priors is not None else threshold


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
