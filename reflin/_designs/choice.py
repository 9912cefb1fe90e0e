"""Which back end serves, from the type and size of X and from where it lies."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from reflin._core.design import Samples
from reflin._core.kernel import Kernel
from reflin._core.numerics import platform
from reflin._designs.blocks import ACCELERATOR, CPU, Blocks, Tuning
from reflin._designs.dense import Dense
from reflin._designs.kernel import kernelised
from reflin._designs.kesler import Kesler
from reflin._designs.pixels import Fractions, ManyPixels, Pixels, are_fractions
from reflin._designs.sharded import Sharded, ShardedPixels, on_mesh, row_sharding

BACKENDS = ("tuned", "dense")
SMALL_ENTRIES = 2**15  # data so small takes far longer to compile for than to fit
MAX_KERNEL_PIXELS = 1024  # in a row


def design(
    X: Any, dtype: Any, backend: str = "tuned", fractions: bool = False, one: int = 1
) -> Dense:
    if backend not in BACKENDS:
        raise ValueError(f"backend must be one of {BACKENDS}, not {backend!r}")
    if backend == "dense":
        return Dense(X, dtype, one=one)
    (n, d), tuning = X.shape, tuning_for(X)
    tuning = tuning._replace(partitioned=True) if on_mesh(X) else tuning
    pixels = X.dtype == np.uint8 and dtype == np.float64
    if sharding := row_sharding(X):
        return (ShardedPixels if pixels else Sharded)(X, dtype, tuning, sharding=sharding, one=one)
    many = n > tuning.kernel_rows and n * d >= tuning.kernel_entries
    if pixels and many and tuning.kernels and d <= MAX_KERNEL_PIXELS:
        return ManyPixels(X, dtype, tuning, one=one)
    return (Pixels if pixels else Fractions if fractions else Blocks)(X, dtype, tuning, one=one)


def in_rules_space(Y: Samples, kernel: Kernel | None, joint: bool) -> Samples:
    """The task on the design whose vectors the rule moves: a kernel's, the joint rule's, or Y's."""
    if joint and Y.classes:
        X = Kesler(Y.X, Y.t.astype(np.int32), Y.classes)
        return Samples(X, jnp.ones_like(Y.t), Y.weight)
    return Y.replace(X=kernelised(Y.X, kernel, Y.weight)) if kernel else Y


def has_exact_scatter(X: Any) -> bool:
    """Whether the host's X is pixels over 255, and large enough on a CPU for that to count."""
    n, d = X.shape
    large = n > d and n * d > SMALL_ENTRIES and n * d * d > CPU.small_work
    return large and platform() == "cpu" and are_fractions(X)


def tuning_for(X: Any) -> Tuning:
    where = platform(X)
    return CPU if where == "cpu" else ACCELERATOR._replace(gpu=where == "gpu")


def padded_rows(n: int, d: int) -> int:
    """Small sets are filled up with absent rows to a few sizes, which share compiled code."""
    return max(32, 2 ** (n - 1).bit_length()) if n * d <= SMALL_ENTRIES else n


def padded_columns(d: int) -> int:
    """Likewise with columns of zeros."""
    return max(16, 2 ** (d - 1).bit_length())


def in_quickest_type(X: np.ndarray) -> np.ndarray:
    """The same numbers: as float64 if few, so that one program serves; as uint8 if pixels."""
    if X.size <= SMALL_ENTRIES:
        return X.astype(np.float64)
    if X.dtype == np.uint8:
        return X
    pixels, size = np.empty(X.shape, np.uint8), max(1, SMALL_ENTRIES // X.shape[1])
    for first in range(0, len(X), size):
        rows = slice(first, first + size)
        with np.errstate(invalid="ignore"):
            pixels[rows] = X[rows]
        if not np.array_equal(pixels[rows], X[rows]):
            return X
    return pixels
