"""32 bits that tell whether `step` has been given what `init` was. Integer sums are exact."""

import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from reflin._core.design import Samples
from reflin._core.numerics import precision


def fingerprint(method: Any, Y: Samples) -> Array:
    method, Y = lax.stop_gradient((method, Y))
    rows = Y.X.map(lambda block: _digest(block.X))
    options = [x for x in jax.tree.leaves(method) if jnp.issubdtype(x.dtype, jnp.floating)]
    choices = jnp.uint32(zlib.crc32(str(jax.tree.structure(method)).encode()))
    parts = rows, Y.t, Y.weight, choices, *options
    return _digest(jnp.stack([_digest(jnp.ravel(part)) for part in parts]))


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
