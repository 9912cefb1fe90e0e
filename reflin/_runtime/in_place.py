"""A large NumPy matrix handed to JAX on the CPU without a copy.

JAX shares a buffer only if it starts on a 64-byte boundary, and NumPy's start a few bytes past
one. So share from the boundary before, which is on the same page, and skip those bytes.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from reflin._runtime.compile import device_of

ALIGNMENT = 64
MIN_BYTES = 2**24  # a copy of less is not worth a second way to index


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class InPlace:
    flat: Array
    shape: tuple[int, int] = dataclasses.field(metadata={"static": True})

    @property
    def dtype(self) -> np.dtype:
        return self.flat.dtype


def put(X: Any) -> Any:
    """X on the default device."""
    if isinstance(X, Array):
        return X
    flat, skipped = shared(X) if X.nbytes >= MIN_BYTES else (jax.device_put(X), 0)
    return InPlace(flat, X.shape) if skipped else flat


def shared(X: np.ndarray) -> tuple[Array, int]:
    """X on the default device and 0; or X flattened after some entries to skip, and how many."""
    past = X.ctypes.data % ALIGNMENT
    if not (device_of().platform == "cpu" and past and X.flags.c_contiguous and X.flags.aligned):
        return jax.device_put(X), 0
    skipped, strided = past // X.itemsize, np.lib.stride_tricks.as_strided
    boundary = strided(X, (skipped + 1,), (-X.itemsize,))[skipped:]
    return jax.device_put(strided(boundary, (skipped + X.size,), (X.itemsize,))), skipped


def rows(X: Any, start: Any, size: int) -> Array:
    """X[start : start + size], of an array or of one shared in place."""
    if not isinstance(X, InPlace):
        return lax.dynamic_slice_in_dim(X, start, size, allow_negative_indices=False)
    n, d = X.shape
    first = len(X.flat) - n * d + start * np.int64(d)
    return lax.dynamic_slice_in_dim(X.flat, first, size * d, allow_negative_indices=False).reshape(
        size, d
    )


def rows_at(X: Any, places: Array) -> Array:
    """X[places]."""
    if not isinstance(X, InPlace):
        return X[places]
    return jax.vmap(lambda place: rows(X, place, 1)[0])(places)
