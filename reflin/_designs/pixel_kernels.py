"""Xw and cᵀX for many uint8 rows on the CPU, widened as they are read and never stored."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import differentiated_as
from reflin._runtime.compile import one_kernel
from reflin._runtime.in_place import rows


def products(X: Any, w: Array) -> Array:
    def loop(X: Any, w: Array) -> Array:
        def visit(i: Array, values: Array) -> Array:
            value = sum_in_lanes(rows(X, i, 1)[0], w)
            return lax.dynamic_update_index_in_dim(values, value, i, 0)

        return lax.fori_loop(0, X.shape[0], visit, jnp.zeros(X.shape[0], w.dtype))

    return _run(loop, X, w)


def weighted_sum(X: Any, c: Array) -> Array:
    def loop(X: Any, c: Array) -> Array:
        def add(i: Array, total: Array) -> Array:
            return total + rows(c, i, 1) * rows(X, i, 1)[0].astype(c.dtype)

        return lax.fori_loop(0, X.shape[0], add, jnp.zeros(X.shape[1], c.dtype))

    return _run(loop, X, c)


def sum_in_lanes(x: Array, w: Array, term: Callable[[Array], Array] = lambda p: p) -> Array:
    """Σ term(x_j·w_j). In a kernel XLA may add floats one by one, but adds slices as vectors."""
    lanes = 16 * -(-len(w) // 128)
    starts = range(0, len(w) + 1, lanes)
    *full, rest = (term(x[i : i + lanes].astype(w.dtype) * w[i : i + lanes]) for i in starts)
    wide = sum(full, jnp.zeros(lanes, w.dtype))
    return functools.reduce(jnp.add, jnp.split(wide, lanes // 16)).sum() + rest.sum()


def _run(loop: Callable[[Any, Array], Array], X: Any, v: Array) -> Array:
    return differentiated_as(loop, one_kernel(loop, X.shape[1]))(X, v)
