"""Xw and cᵀX for many uint8 rows on the CPU, widened as they are read and never stored."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from reflin._compile import one_kernel
from reflin._in_place import rows
from reflin._numerics import differentiated_as, dot

MIN_ENTRIES = 2**21
ROWS_AT_ONCE = 4
PARTS = 2  # independent loops, which the runtime gives to different cores


def suit(X: Any) -> bool:
    n, d = X.shape
    return X.dtype == jnp.uint8 and n * d >= MIN_ENTRIES and n > 1000 and d <= 1024


def products(X: Any, w: Array) -> Array:
    def part(first: int, count: int, X: Any, w: Array) -> Array:
        def visit(i: Array, values: Array) -> Array:
            start = jnp.minimum(i * ROWS_AT_ONCE, count - ROWS_AT_ONCE)
            block = rows(X, first + start, ROWS_AT_ONCE).astype(w.dtype)
            return lax.dynamic_update_slice_in_dim(values, dot(block, w), start, 0)

        return lax.fori_loop(0, -(-count // ROWS_AT_ONCE), visit, jnp.zeros(count, w.dtype))

    return jnp.concatenate(_in_parts(part, X, w))


def weighted_sum(X: Any, c: Array) -> Array:
    def part(first: int, count: int, X: Any, c: Array) -> Array:
        def add(i: Array, total: Array) -> Array:
            return total + rows(c, i, 1) * rows(X, i, 1)[0].astype(c.dtype)

        return lax.fori_loop(first, first + count, add, jnp.zeros(X.shape[1], c.dtype))

    return jnp.stack(_in_parts(part, X, c)).sum(axis=0)


def _in_parts(part: Callable[..., Array], X: Any, v: Array) -> list[Array]:
    n, d = X.shape
    results = []
    for k in range(PARTS):
        loop = functools.partial(part, n * k // PARTS, n * (k + 1) // PARTS - n * k // PARTS)
        results.append(differentiated_as(loop, one_kernel(loop, d))(X, v))
    return results
