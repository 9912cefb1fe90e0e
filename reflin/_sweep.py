"""The ordered pass of the single-sample rules: a ← a + ρ_i·y_i, one sample after another.

A rule is rule(aᵀy_i, corrections made in this pass, *its own numbers for row i) → ρ_i, which is 0
to leave `a` alone. Wrap it in `jax.tree_util.Partial`, so that its options stay differentiable.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._numerics import differentiated_as, dot
from reflin._samples import Samples

Rule = Callable[..., Array]
BLOCK_ROWS = 512


def sweep(
    rule: Rule, data: Samples, a: Array, *columns: Array, order: Array | None = None
) -> tuple[Array, Array]:
    """`a` after one pass, and the ρ of each visit."""
    return differentiated_as(row_by_row, _on_this_device)(rule, data, a, columns, order)


def _on_this_device(*arguments: object) -> tuple[Array, Array]:
    return lax.platform_dependent(*arguments, cpu=row_by_row, default=block_by_block)


def row_by_row(
    rule: Rule, data: Samples, a: Array, columns: tuple[Array, ...], order: Array | None
) -> tuple[Array, Array]:
    def visit(carry: tuple[Array, Array, Array], i: Array) -> tuple[tuple, Array]:
        w, w0, made = carry
        x, t = data.X[i].astype(w.dtype), data.t[i]
        score = t * (jnp.sum(x * w) + w0)
        rho = _amount(rule, score, data.weight[i], made, [column[i] for column in columns])
        return (w + rho * t * x, w0 + rho * t, made + (rho != 0)), rho

    order = jnp.arange(len(data.t)) if order is None else order
    (w, w0, _), amounts = lax.scan(visit, (a[:-1], a[-1], jnp.zeros((), int)), order)
    return jnp.append(w, w0), amounts


def block_by_block(
    rule: Rule, data: Samples, a: Array, columns: tuple[Array, ...], order: Array | None
) -> tuple[Array, Array]:
    """The same corrections in few, large operations: score a block, then settle it by its Gram."""
    n = len(data.t)
    size = min(n, BLOCK_ROWS)
    order = jnp.arange(n) if order is None else order
    blocks = jnp.pad(order, (0, -n % size), constant_values=n).reshape(-1, size)

    def visit(carry: tuple[Array, Array], rows: Array) -> tuple[tuple[Array, Array], Array]:
        a, made = carry
        block, parts = jax.tree.map(
            lambda leaf: leaf.at[rows].get(mode="fill", fill_value=0), (data, columns)
        )
        Y = block.Y
        products = dot(Y, Y.T)
        rho = _jump(rule, dot(Y, a), block.weight, made, parts, lambda i: products[i])
        return (a + dot(rho, Y), made + jnp.sum(rho != 0)), rho

    (a, _), amounts = lax.scan(visit, (a, jnp.zeros((), int)), blocks)
    return a, amounts.ravel()[:n]


def dual_sweep(rule: Rule, data: Samples, margins: Array, gram: Array) -> Array:
    """The ρ of one pass in order, from the margins and the Gram matrix alone. No derivatives."""
    rule, data, margins, gram = lax.stop_gradient((rule, data, margins, gram))
    t, made = data.t, jnp.zeros((), int)
    return _jump(rule, margins, data.weight, made, (), lambda i: t[i] * t * (gram[i] + 1))


def _jump(
    rule: Rule,
    margins: Array,
    weight: Array,
    made: Array,
    columns: tuple[Array, ...],
    products_with: Callable[[Array], Array],
) -> Array:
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
    return lax.while_loop(lambda carry: carry[0] < len(places), correct, start)[-1]


def _amount(
    rule: Rule, margin: Array, weight: Array, made: Array, columns: Sequence[Array]
) -> Array:
    # A score that overflowed has no trustworthy sign. NaN carries that to the driver.
    rho = jnp.where(jnp.isfinite(margin), rule(margin, made, *columns), jnp.nan)
    return jnp.where(weight > 0, rho, 0)
