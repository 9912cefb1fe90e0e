"""The ordered pass on a CPU, as one native function. Its corrections are `Design.sweep`'s.

For the fixed increment a score is the sum of its terms in order, as in a plain loop,
so that even on decimals a tie falls as it does in scikit-learn. That sum is slow, so quick bounds
come first. The lower one clears most rows, and the upper one settles nearly all the others.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Samples
from reflin._core.numerics import dot
from reflin._core.rule import Rule
from reflin._designs.pixel_kernels import sum_in_lanes
from reflin._runtime.compile import MAX_KERNEL_COLUMNS, one_kernel, one_visit
from reflin._runtime.in_place import rows

MAX_UNESTIMATED_COLUMNS = 32


def sweep(rule: Rule, Y: Samples, a: Array, order: Any) -> tuple[Array, Array]:
    return one_kernel(_row_by_row, Y.X.shape[1])(rule, Y, a, order)


def _row_by_row(rule: Rule, Y: Samples, a: Array, order: Any) -> tuple[Array, Array]:
    d = Y.X.shape[1]

    def narrowed(w: Array) -> Array | None:  # only pixels gain more than this copy costs
        return w.astype(jnp.float32) if Y.X.X.dtype == jnp.uint8 else None

    def visit(k: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        w, narrow_w, w0, made, amounts = carry
        rough_w = w if narrow_w is None else narrow_w
        i = k if order is None else rows(order, k, 1)[0]
        t, weight, *own = (rows(column, i, 1)[0] for column in (Y.t, Y.weight, *rule.columns))

        def x() -> Array:  # read again rather than kept, so that it is never stored widened
            return rows(Y.X.X, i, 1)[0]

        def amount(margin: Array) -> Array:
            return rule.amount(margin, weight, made, own)

        def in_order() -> Array:
            return _in_order(x().astype(w.dtype) * w, Y.X.features, t) + t * w0

        def correct() -> tuple[Any, ...]:
            moved = w + rho * t * x().astype(w.dtype)
            recorded = lax.dynamic_update_index_in_dim(amounts, rho, k, 0)
            return moved, narrowed(moved), w0 + Y.X.one * rho * t, made + 1, recorded

        def unless_cleared() -> Array:
            high = amount(_bound(x(), rough_w, w0, t, side=1))
            return lax.cond(low == high, lambda: low, lambda: amount(in_order()))

        if d > MAX_KERNEL_COLUMNS:
            rho = amount(t * (dot(x().astype(w.dtype), w) + w0))
        elif d <= MAX_UNESTIMATED_COLUMNS:
            rho = amount(in_order())
        elif rule.increment is None:
            rho = amount(t * (sum_in_lanes(x(), w) + w0))
        else:
            low = amount(_bound(x(), rough_w, w0, t, side=-1))
            rho = lax.cond(low == 0, lambda: low, unless_cleared)
        return lax.cond(rho != 0, correct, lambda: carry)

    start = a[:-1], narrowed(a[:-1]), a[-1], jnp.zeros((), int), jnp.zeros_like(Y.t)
    w, _, w0, _, amounts = lax.fori_loop(0, len(Y.t), one_visit(visit, d), start)
    return jnp.append(w, w0), amounts


def _in_order(terms: Array, count: Any, t: Array) -> Array:
    """t·Σ terms. Each is rounded and then signed, so no fused multiply-add can skip that."""

    def add(j: Any, total: Array) -> Array:
        return total + t * rows(terms, j, 1)[0]

    return lax.fori_loop(0, count, add, jnp.zeros_like(t))


def _bound(x: Array, w: Array, w0: Array, t: Array, side: int) -> Array:
    """Below (side -1) or above (1) the margin in order. It is summed in the type of w."""
    info = jnp.finfo(w.dtype)
    slack = side * (len(w) + 4) * float(info.eps)
    lean = (t * slack).astype(w.dtype)
    score = sum_in_lanes(x, w, lambda p: p + lean * jnp.abs(p)).astype(w0.dtype)
    vanished = len(w) * 256 * float(info.tiny)  # weights too small for their type, times pixels
    return t * (score + w0) + slack * jnp.abs(w0) + side * vanished
