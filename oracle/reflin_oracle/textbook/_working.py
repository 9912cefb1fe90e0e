"""The named intermediates of the closed forms, in the order in which a textbook works them."""

from fractions import Fraction
from typing import Any

from .._exact import (
    ONE,
    apply,
    combine,
    dot,
    gram,
    matrix,
    normalised_samples,
    pseudo_inverse,
    signs,
    subtract,
    transpose,
)
from ._fisher import class_moments, shrunk_scatter
from ._run import Run


def fisher_working(
    X: Any, t: Any, run: Run, pool: str = "scatter", shrinkage: Any = None
) -> dict[str, Any]:
    """J_F is None where w has no spread within the classes, so that it is not finite."""
    rows = matrix(X, "X")
    labels, s = signs(t, len(rows)), (ONE,) * len(rows)
    negative, positive = class_moments(rows, labels, s)
    S_w, w = shrunk_scatter(rows, labels, s, pool, shrinkage), run.weights
    delta = subtract(positive.mean, negative.mean)
    spread = dot(w, apply(S_w, w))
    J_F: Fraction | None = dot(w, delta) ** 2 / spread if spread else None
    return {
        "m₊": positive.mean,
        "m₋": negative.mean,
        "Δ": delta,
        "S₊": positive.scatter,
        "S₋": negative.scatter,
        "S_w": S_w,
        "S_w⁻¹" if run.rank == len(w) else "S_w⁺": pseudo_inverse(S_w),
        "w": w,
        "J_F": J_F,
        "cut": -run.bias,
    }


def least_squares_working(X: Any, t: Any, run: Run, bias: bool = True) -> dict[str, Any]:
    """For Ho-Kashyap too, whose b is then the last one."""
    Y, b = normalised_samples(X, t, bias), run.history[-1].b or ()
    normal = gram(Y, (ONE,) * len(Y))
    inverse = pseudo_inverse(normal)
    return {
        "Y": Y,
        "YᵀY": normal,
        "(YᵀY)⁺": inverse,
        "Y⁺": transpose([apply(inverse, y) for y in Y]),
        "Yᵀb": combine(b, Y),
        "a": run.a,
    }
