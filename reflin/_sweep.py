"""The ordered pass of the single-sample rules: a ← a + ρ_i·y_i, one sample after another.

A rule is rule(aᵀy_i, corrections made in this pass, *its own numbers for row i) → ρ_i, which is 0
to leave `a` alone. Wrap it in `jax.tree_util.Partial`, so that its options stay differentiable.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from reflin._compile import one_kernel
from reflin._in_place import rows, rows_at
from reflin._linalg.gram import Gram
from reflin._numerics import differentiated_as, dot
from reflin._samples import Samples

Rule = Callable[..., Array]
BLOCK_ROWS = 512


def sweep(
    rule: Rule,
    data: Samples,
    a: Array,
    *columns: Array,
    order: Array | None = None,
    fixed_rho: Array | None = None,
) -> tuple[Array, Array]:
    """`a` after one pass, and the ρ of each visit. Give `fixed_rho` if every ρ is that or 0."""

    def on_this_device(fixed_rho: Array | None, *arguments: Any) -> tuple[Array, Array]:
        on_cpu = functools.partial(_on_cpu, fixed_rho)
        return lax.platform_dependent(*arguments, cpu=on_cpu, default=block_by_block)

    tuned = differentiated_as(lambda _, *arguments: row_by_row(*arguments), on_this_device)
    return tuned(fixed_rho, rule, data, a, columns, order)


def row_by_row(
    rule: Rule, data: Samples, a: Array, columns: tuple[Array, ...], order: Array | None
) -> tuple[Array, Array]:
    """The pass as the textbook has it. It computes in the type of `a`, which may be integer."""

    def visit(k: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        w, w0, made, amounts = carry
        i = k if order is None else rows(order, k, 1)[0]
        t, weight, *own = (rows(column, i, 1)[0] for column in (data.t, data.weight, *columns))

        def x() -> Array:  # read again rather than kept, so that it is never stored widened
            return rows(data.X, i, 1)[0].astype(w.dtype)

        def correct() -> tuple[Array, ...]:
            change = (rho * t).astype(w.dtype)
            recorded = lax.dynamic_update_index_in_dim(amounts, rho, k, 0)
            return w + change * x(), w0 + change, made + 1, recorded

        rho = _amount(rule, t * (dot(x(), w) + w0).astype(t.dtype), weight, made, own)
        return lax.cond(rho != 0, correct, lambda: carry)

    start = a[:-1], a[-1], jnp.zeros((), int), jnp.zeros_like(data.t)
    w, w0, _, amounts = lax.fori_loop(0, len(data.t), visit, start)
    return jnp.append(w, w0), amounts


def _on_cpu(
    fixed_rho: Array | None, rule: Rule, data: Samples, a: Array, *rest: Any
) -> tuple[Array, Array]:
    n, d = data.X.shape

    def in_type(dtype: Any) -> tuple[Array, Array]:
        loop = row_by_row if data.sharding else one_kernel(row_by_row, d)
        end, amounts = loop(rule, data, a.astype(dtype), *rest)
        return end.astype(a.dtype), amounts

    if fixed_rho is None or not data.whole_pixels or a.dtype != jnp.float64:
        return in_type(a.dtype)
    # Whole numbers multiply and add faster as integers, and with the same bits while they fit.
    numbers = jnp.append(a, fixed_rho)
    largest = jnp.abs(a).max() + 255 * n * fixed_rho
    whole = jnp.all(numbers == jnp.round(numbers)) & (largest * 255 * (d + 1) < 2.0**53)
    return lax.cond(whole, lambda: in_type(jnp.int64), lambda: in_type(a.dtype))


def block_by_block(
    rule: Rule, data: Samples, a: Array, columns: tuple[Array, ...], order: Array | None
) -> tuple[Array, Array]:
    """The same corrections in few, large operations: score a block, then settle it by its Gram."""
    n = len(data.t)
    size = min(n, BLOCK_ROWS)
    order = jnp.arange(n) if order is None else order
    blocks = jnp.pad(order, (0, -n % size), constant_values=n).reshape(-1, size)

    def visit(carry: tuple[Array, Array], places: Array) -> tuple[tuple[Array, Array], Array]:
        a, made = carry
        weight = data.weight.at[places].get(mode="fill", fill_value=0)
        block = Samples(rows_at(data.X, places), data.t[places], weight)
        parts = tuple(column[places] for column in columns)
        Y = block.Y
        products = dot(Y, Y.T)
        rho, _ = _jump(rule, dot(Y, a), block.weight, made, parts, lambda i: products[i])
        return (a + dot(rho, Y), made + jnp.sum(rho != 0)), rho

    (a, _), amounts = lax.scan(visit, (a, jnp.zeros((), int)), blocks)
    return a, amounts.ravel()[:n]


def dual_sweep(rule: Rule, data: Samples, margins: Array, gram: Gram) -> tuple[Array, Array]:
    """The ρ of one pass in order and the margins after it, from the Gram matrix. No derivatives."""
    rule, data, margins, gram = lax.stop_gradient((rule, data, margins, gram))
    t, made = data.t, jnp.zeros((), int)
    return _jump(rule, margins, data.weight, made, (), lambda i: t[i] * t * (gram.row(i) + 1))


def _jump(
    rule: Rule,
    margins: Array,
    weight: Array,
    made: Array,
    columns: tuple[Array, ...],
    products_with: Callable[[Array], Array],
) -> tuple[Array, Array]:
    """Go from one correction straight to the next, keeping every margin up to date."""
    places = jnp.arange(len(margins))

    def next_after(i: Array, margins: Array, made: Array) -> tuple[Array, Array]:
        rho = _amount(rule, margins, weight, made, columns)
        i = jnp.min(jnp.where((rho != 0) & (places > i), places, len(places)))
        return i, rho[i]

    def correct(carry: tuple) -> tuple:
        i, rho, margins, made, amounts = carry
        margins += rho * products_with(i)
        return *next_after(i, margins, made + 1), margins, made + 1, amounts.at[i].set(rho)

    start = *next_after(places[0] - 1, margins, made), margins, made, jnp.zeros_like(margins)
    _, _, margins, _, amounts = lax.while_loop(lambda carry: carry[0] < len(places), correct, start)
    return amounts, margins


def _amount(
    rule: Rule, margin: Array, weight: Array, made: Array, columns: Sequence[Array]
) -> Array:
    # A score that overflowed has no trustworthy sign. NaN carries that to the driver.
    rho = jnp.where(jnp.isfinite(margin), rule(margin, made, *columns), jnp.nan)
    return jnp.where(weight > 0, rho, 0)
