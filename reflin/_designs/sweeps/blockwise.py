"""The ordered pass in blocks, each of which is settled through its own Gram matrix."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Samples
from reflin._core.rule import Rule
from reflin._designs.sweeps import gpu

BLOCK_ROWS = 512


def block_by_block(rule: Rule, Y: Samples, a: Array, order: Array | None) -> tuple[Array, Array]:
    """For an accelerator, in few, large operations: score a block, then settle it by its Gram."""
    n = len(Y.t)
    size = Y.X.block_size(BLOCK_ROWS)
    order = jnp.arange(n) if order is None else order
    blocks = jnp.pad(order, (0, -n % size), constant_values=n).reshape(-1, size)

    def visit(carry: tuple[Array, Array], places: Array) -> tuple[tuple[Array, Array], Array]:
        a, made = carry
        weight = Y.weight.at[places].get(mode="fill", fill_value=0)
        own = rule._replace(columns=tuple(column[places] for column in rule.columns))
        t, block = Y.t[places], Y.X.rows_at(places)
        rho = Y.X.settle(own, block.scores(a), t, weight, made, Y.X.among(block))
        return (a + block.combine(rho * t), made + jnp.sum(rho != 0)), rho

    (a, _), amounts = lax.scan(visit, (a, jnp.zeros((), int)), blocks)
    return a, amounts.ravel()[:n]


def settle(rule: Rule, block: gpu.Block, on_gpu: bool) -> Array:
    """The ρ of each row of a block, from the rows' products with each other. No derivative."""
    rule, block = lax.stop_gradient((rule, block))
    if on_gpu:
        return gpu.settle(rule, block)
    scores, t, weight, made, products = block
    return jump(rule, t * scores, weight, made, lambda i: t[i] * t * products[i])[0]


def jump(
    rule: Rule,
    margins: Array,
    weight: Array,
    made: Array,
    products_with: Callable[[Array], Array],
) -> tuple[Array, Array]:
    """Go from one correction straight to the next, keeping every margin up to date."""
    places = jnp.arange(len(margins))

    def next_after(i: Array, margins: Array, made: Array) -> tuple[Array, Array]:
        rho = rule.amount(margins, weight, made, rule.columns)
        i = jnp.min(jnp.where((rho != 0) & (places > i), places, len(places)))
        return i, rho[i]

    def correct(carry: tuple) -> tuple:
        i, rho, margins, made, amounts = carry
        margins += rho * products_with(i)
        return *next_after(i, margins, made + 1), margins, made + 1, amounts.at[i].set(rho)

    start = *next_after(places[0] - 1, margins, made), margins, made, jnp.zeros_like(margins)
    _, _, margins, _, amounts = lax.while_loop(lambda carry: carry[0] < len(places), correct, start)
    return amounts, margins
