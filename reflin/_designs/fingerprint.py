"""32 bits each that tell whether a run goes on with the same rows and options. Sums are exact."""

import zlib
from collections.abc import Callable
from itertools import starmap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from reflin._core.design import Samples
from reflin._core.numerics import precision


def fingerprints(method: Any, Y: Samples) -> Array:
    """Of the rows, to which absent ones add nothing; and of the options. Neither is ever 0."""
    method, Y = lax.stop_gradient((method, Y))

    def of_rows(*columns: Array) -> Array:
        digests = _digest(jnp.stack([_digest(x[:, None]) for x in columns], axis=1))
        return _mix(digests + _mix(lax.iota(jnp.uint32, len(digests))))

    def where_present(digests: Array) -> Array:
        return jnp.where(Y.present, digests, 0).sum(dtype=jnp.uint32)

    def of_option(path: Any, x: Array) -> Array:
        x = jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x
        by_row = x.ndim and path[0].name in method._per_row
        return where_present(of_rows(x)) if by_row else _digest(jnp.ravel(x))

    rows = where_present(of_rows(Y.X.map(lambda block: _digest(block.x)), Y.t, Y.weight))
    if method._kernel:  # it decides what the rows are
        rows = _of_tree(method._kernel, rows, lambda _, x: _digest(x[None]))
    return jnp.maximum(jnp.stack([rows, _of_tree(method, jnp.uint32(Y.X.one), of_option)]), 1)


def _of_tree(tree: Any, first: Array, of_leaf: Callable[[Any, Array], Array]) -> Array:
    choices = jnp.uint32(zlib.crc32(str(jax.tree.structure(tree)).encode()))
    return _digest(jnp.stack([first, choices, *starmap(of_leaf, jax.tree.leaves_with_path(tree))]))


def _digest(values: Array) -> Array:
    """Of the bits along the last axis, and of their order."""
    if values.dtype.itemsize < 4:
        values = values.astype(jnp.float32)
    elif values.dtype == np.float64 and precision(values.dtype).range.bits == 32:
        high = values.astype(jnp.float32)  # a TPU's pair of floats has no bits as a whole
        values = jnp.concatenate([high, (values - high).astype(jnp.float32)], axis=-1)
    words = lax.bitcast_convert_type(values, jnp.uint32).reshape(*values.shape[:-1], -1)
    places = lax.broadcasted_iota(jnp.uint32, words.shape, words.ndim - 1)
    return _mix(words ^ _mix(places + 1)).sum(axis=-1, dtype=jnp.uint32)


def _mix(x: Array) -> Array:
    """MurmurHash3's finaliser: each bit of x flips half of the result's."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
