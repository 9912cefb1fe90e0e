"""The methods that minimise J_s = Σ s_i(a·y_i − b_i)², where s_i counts the copies of row i."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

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
    matrix,
    multiply,
    normalised_samples,
    pseudo_inverse,
    rank,
    scale,
    signs,
    solve,
    subtract,
    vector,
    with_diagonal,
)
from ._perceptrons import visiting_orders
from ._run import (
    Correction,
    Run,
    Step,
    not_negative,
    one_of,
    positive,
    sample_weights,
    starting_point,
)


def least_squares(
    X: Any,
    t: Any,
    *,
    targets: Any = None,
    ridge: Number | None = None,
    penalise_bias: bool | None = None,
    sample_weight: Any = None,
    bias: bool = True,
) -> Run:
    """a = (YᵀSY)⁺YᵀSb, which is Y⁺b when there are no weights.

    A ridge adds ridge·‖w‖² to J_s. `penalise_bias` says whether the bias counts in that norm, and
    in the one that is least among equal fits. By default it counts only when there is no ridge.
    """
    Y, s = _weighted_samples(X, t, sample_weight, bias)
    b, ridge = _targets(targets, t, s), not_negative(ridge or 0, "ridge")
    centred = bias and not (not ridge if penalise_bias is None else penalise_bias)
    penalties = (*[ridge] * (len(Y[0]) - 1), ridge * (bias and not centred))
    rows = Y
    if centred:
        mean = (*scale(1 / sum(s, ZERO), combine(s, matrix(X))), ZERO)
        rows = tuple(subtract(y, scale(y[-1], mean)) for y in Y)
    a, normal = minimiser(rows, b, s, penalties)
    if centred:
        a = (*a[:-1], a[-1] - dot(a, mean))
    return Run(a, "converged", (Step(a, b, subtract(apply(Y, a), b)),), rank=rank(normal))


def minimiser(Y: Matrix, b: Vector, s: Vector, penalties: Vector) -> tuple[Vector, Matrix]:
    """The shortest a that minimises J_s + Σ penalty_j·a_j², and the normal equations' matrix."""
    normal = with_diagonal(gram(Y, s), penalties)
    return solve(normal, [combine(multiply(s, b), Y)])[0], normal


def least_squares_descent(
    X: Any,
    t: Any,
    *,
    rate: Number | None = None,
    decay: bool = False,
    targets: Any = None,
    tolerance: Number | None = None,
    order: str = "batch",
    seed: int | None = None,
    orders: Iterable[Sequence[int]] | None = None,
    max_steps: int = 1000,
    start: Any = None,
    sample_weight: Any = None,
    bias: bool = True,
) -> Run:
    """a ← a − ρ·g with g = YᵀS(Ya − b), until |g| ≤ tolerance·|Y|ᵀSb in every entry.

    The default ρ is 1/trace(YᵀSY), which is at most 1/λ_max. The default tolerance is about 4e-11.
    With a fixed rate, a step that finds J_s higher than the last one did has diverged.

    Any other `order` is Widrow-Hoff's: a ← a + ρ·s_i(b_i − a·y_i)·y_i for each row in turn, with
    ρ = 1/max s_i‖y_i‖² by default. It has diverged at 2²⁰ times the least J_s so far plus bᵀSb.
    """
    Y, s = _weighted_samples(X, t, sample_weight, bias)
    b = _targets(targets, t, s)
    one_of(order, "order", "batch", "cyclic", "shuffle")
    visits = visiting_orders(len(Y), order, seed, orders)
    lengths = multiply(s, tuple(dot(y, y) for y in Y))
    size = sum(lengths, ZERO) if order == "batch" else max(lengths)
    rate = 1 / (size or ONE) if rate is None else positive(rate, "rate")
    share = not_negative(2 ** (-52 * 2 / 3) if tolerance is None else tolerance, "tolerance")
    small = scale(share, combine(multiply(s, b), [tuple(map(abs, y)) for y in Y]))
    a = starting_point(start, len(Y[0]), bias)
    e = subtract(apply(Y, a), b)
    least = _squared_norm(e, s)
    history: list[Step] = []
    made: list[Correction] = []
    for k in range(1, max_steps + 1):
        g = combine(multiply(s, e), Y)
        if all(abs(g_j) <= limit for g_j, limit in zip(g, small, strict=True)):
            return Run(a, "converged", (*history, Step(a, b, e)), tuple(made))
        J = _squared_norm(e, s)
        allowed = least if order == "batch" else 2**20 * (least + _squared_norm(b, s))
        if not decay and allowed < J:
            return Run(a, "diverged", (*history, Step(a, b, e)), tuple(made))
        if order == "batch":
            a = subtract(a, scale(rate / k if decay else rate, g))
        else:
            for i in filter(s.__getitem__, next(visits)):
                rho = rate / (len(made) + 1) if decay else rate
                a = add(a, scale(rho * s[i] * (b[i] - dot(a, Y[i])), Y[i]))
                made.append(Correction(k, (i,), a))
        least, e = min(least, J), subtract(apply(Y, a), b)
        history.append(Step(a, b, e))
    return Run(a, "max_steps", tuple(history), tuple(made))


def ho_kashyap(
    X: Any,
    t: Any,
    *,
    rate: Number = 0.5,
    targets: Any = None,
    tolerance: Number | None = None,
    max_steps: int = 1000,
    start: Any = None,
    sample_weight: Any = None,
    bias: bool = True,
) -> Run:
    """a = Y⁺b; e = Ya − b; test; b ← b + c(e + |e|). `rate` is c, and `targets` the first b."""
    Y, s = _weighted_samples(X, t, sample_weight, bias)
    c = positive(rate, "rate", at_most=1)
    small = None if tolerance is None else not_negative(tolerance, "tolerance") ** 2
    present = [i for i, weight in enumerate(s) if weight]
    normal = gram(Y, s)
    inverse = pseudo_inverse(normal)
    a = starting_point(start, len(Y[0]), bias)
    b = tuple(map(max, _targets(targets, t, s), apply(Y, a)))
    history, status = [], "max_steps"
    steps = rising(lambda b: apply(inverse, combine(multiply(s, b), Y)), partial(apply, Y), b, c)
    for a, b, e in itertools.islice(steps, max_steps):
        scores = add(b, e)
        history.append(Step(a, b, e))
        if all(scores[i] > 0 for i in present) and (small is None or _squared_norm(e, s) <= small):
            status = "converged"
            break
        if all(e[i] <= 0 for i in present) and any(e[i] for i in present):
            status = "not_separable"
            break
    return Run(a, status, tuple(history), rank=rank(normal))


def rising(
    fit: Callable[[Any], Any],
    margins: Callable[[Any], Any],
    b: Any,
    c: Any,
    rise: Callable[[Any], Any] = lambda e: e + abs(e),
) -> Iterator[tuple[Any, Any, Any]]:
    """Ho-Kashyap's a, b and e at each step, without end. fit(b) is Y⁺b, and margins(a) is Ya."""
    while True:
        a = fit(b)
        e = subtract(margins(a), b)
        yield a, b, e
        b = tuple(b_i + c * rise(e_i) for b_i, e_i in zip(b, e, strict=True))


def _weighted_samples(X: Any, t: Any, sample_weight: Any, bias: bool) -> tuple[Matrix, Vector]:
    Y = normalised_samples(X, t, bias)
    return Y, sample_weights(sample_weight, signs(t, len(Y)))


def _squared_norm(e: Vector, s: Vector) -> Number:
    return dot(multiply(s, e), e)


def _targets(targets: Any, t: Any, s: Vector) -> Vector:
    if targets is None:
        return (ONE,) * len(s)
    if isinstance(targets, str):
        one_of(targets, "targets", "balanced")
        t = signs(t, len(s))
        size = {k: sum((s[i] for i in range(len(t)) if t[i] == k), ZERO) for k in set(t)}
        return tuple(sum(s) / size[k] for k in t)
    b = vector(targets, "targets", size=len(s))
    if min(b) <= 0:
        raise ValueError("targets must all be above 0")
    return b
