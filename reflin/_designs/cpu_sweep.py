"""The ordered pass on a CPU, as one native function. Its corrections are `Design.sweep`'s.

For the fixed increment a score is the sum of its terms in order, as in a plain loop,
so that even on decimals a tie falls as it does in scikit-learn. That sum is slow. A quick estimate
comes first, and serves whenever the rule gives the same ρ at both ends of its error.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Rule, Samples
from reflin._core.numerics import dot
from reflin._designs.compile import MAX_KERNEL_COLUMNS, one_kernel, one_visit
from reflin._designs.in_place import rows
from reflin._designs.pixel_kernels import sum_in_lanes

MAX_UNESTIMATED_COLUMNS = 32


def sweep(rule: Rule, Y: Samples, a: Array, order: Any, bias: bool = True) -> tuple[Array, Array]:
    return one_kernel(functools.partial(_row_by_row, bias), Y.X.shape[1])(rule, Y, a, order)


def _row_by_row(bias: bool, rule: Rule, Y: Samples, a: Array, order: Any) -> tuple[Array, Array]:
    d = Y.X.shape[1]
    narrow = jnp.float32 if Y.X.X.dtype == jnp.uint8 else a.dtype

    def visit(k: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        w, rough_w, w0, made, amounts = carry
        i = k if order is None else rows(order, k, 1)[0]
        t, weight, *own = (rows(column, i, 1)[0] for column in (Y.t, Y.weight, *rule.columns))

        def x() -> Array:  # read again rather than kept, so that it is never stored widened
            return rows(Y.X.X, i, 1)[0]

        def amount(margin: Array) -> Array:
            return rule.amount(margin, weight, made, own)

        def correct() -> tuple[Array, ...]:
            moved = w + rho * t * x().astype(w.dtype)
            recorded = lax.dynamic_update_index_in_dim(amounts, rho, k, 0)
            return moved, moved.astype(narrow), w0 + bias * rho * t, made + 1, recorded

        if d > MAX_KERNEL_COLUMNS:
            rho = amount(t * (dot(x().astype(w.dtype), w) + w0))
        elif d <= MAX_UNESTIMATED_COLUMNS:
            rho = amount(_in_order(x, w, w0, t))
        elif rule.increment is None:
            rho = amount(t * (sum_in_lanes(x(), w) + w0))
        else:
            score, error = _estimate(x(), rough_w, w0)
            low, high = amount(t * score - error), amount(t * score + error)
            rho = lax.cond(low == high, lambda: low, lambda: amount(_in_order(x, w, w0, t)))
        return lax.cond(rho != 0, correct, lambda: carry)

    start = a[:-1], a[:-1].astype(narrow), a[-1], jnp.zeros((), int), jnp.zeros_like(Y.t)
    w, _, w0, _, amounts = lax.fori_loop(0, len(Y.t), one_visit(visit, d), start)
    return jnp.append(w, w0), amounts


def _in_order(x: Callable[[], Array], w: Array, w0: Array, t: Array) -> Array:
    """The margin. Each term is rounded and then signed, so no fused multiply-add can skip that."""
    terms = x().astype(w.dtype) * w

    def add(j: Any, total: Array) -> Array:
        return total + t * rows(terms, j, 1)[0]

    return lax.fori_loop(0, len(w), add, jnp.zeros_like(w0)) + t * w0


def _estimate(x: Array, w: Array, w0: Array) -> tuple[Array, Array]:
    """The score, in the type of w, and how far the sum in order may lie from it."""
    info = jnp.finfo(w.dtype)
    score, size = (sum_in_lanes(x, w, term).astype(w0.dtype) for term in (lambda p: p, jnp.abs))
    # `tiny` is for a weight that vanished in the narrow type, times a pixel.
    error = (len(w) + 2) * (float(info.eps) * (size + jnp.abs(w0)) + 256 * float(info.tiny))
    return score + w0, error
