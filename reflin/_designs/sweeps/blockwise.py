"""The ordered pass in blocks, each of which is settled through its own Gram matrix."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from reflin._core.design import Samples
from reflin._core.rule import Rule

BLOCK_ROWS = 512


class Block(NamedTuple):
    scores: Array  # g(x_i), before any of its corrections
    t: Array
    weight: Array
    made: Array  # corrections so far in this pass
    products: Array  # (x_i, 1)ᵀ(x_j, 1). It has no signs, so all the classes share it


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


def settle(rule: Rule, block: Block) -> Array:
    """The ρ of each row of a block, from the rows' products with each other."""
    return jump(rule, *block[:4], lambda i: block.products[i, :])[0]


def jump(
    rule: Rule, scores: Array, t: Array, weight: Array, made: Array, products_with: Callable
) -> tuple[Array, Array]:
    """Go from one correction straight to the next, keeping every score up to date.

    It also runs as a GPU's kernel, which has no indexing, so an entry is picked by a sum.
    """
    size = np.int32(len(t))
    places = lax.iota(np.int32, len(t))

    def next_after(i: Array, scores: Array, made: Array) -> tuple[Array, Array]:
        rho = rule.amount(t * scores, weight, made, rule.columns).astype(t.dtype)
        i = jnp.min(jnp.where((rho != 0) & (places > i), places, size))
        return i, jnp.where(places == i, rho, 0)

    def correct(carry: tuple) -> tuple:
        i, rho, scores, made, amounts = carry
        scores += jnp.sum(rho * t) * products_with(i)
        return *next_after(i, scores, made + 1), scores, made + 1, amounts + rho

    start = *next_after(jnp.int32(-1), scores, made), scores, made, jnp.zeros_like(scores)
    _, _, scores, _, amounts = lax.while_loop(lambda carry: carry[0] < size, correct, start)
    return amounts, scores
