"""On which devices `fit` works."""

from collections.abc import Sequence
from typing import Any

import jax

from reflin._api.inputs import is_sparse
from reflin._core.method import Method
from reflin._core.numerics import platform
from reflin._designs.choice import SMALL_ENTRIES
from reflin._designs.sweeps import gpu
from reflin._runtime.compile import device_of

# An estimate of how many entries a CPU reads while a GPU launches the work for one row.
ENTRIES_PER_LAUNCH = 2**13


def asked(devices: Sequence[Any] | None, X: Any) -> list[Any]:
    """By default where X lies; or for sparse rows, which are read one entry at a time, the CPU."""
    return list(devices or (is_sparse(X) and cpu()) or [device_of(X)])


def quickest(method: Method, devices: list[Any], entries: int, joint: bool) -> list[Any]:
    """The CPU, if a GPU would have to visit rows of so many entries one launch at a time."""
    by_rows = method._sequential and not method._kernel and devices[0].platform == "gpu"
    if by_rows and entries < ENTRIES_PER_LAUNCH and (joint or not gpu.has_kernel(devices[0])):
        return cpu() or devices
    return devices


def is_there_already(X: Any, devices: list[Any]) -> bool:
    """Whether X is a large array on the one accelerator that is to fit it."""
    if not isinstance(X, jax.Array) or platform(X) == "cpu" or [*X.devices()] != devices:
        return False
    return X.ndim == 2 and X.size > SMALL_ENTRIES and X.dtype.kind in "biuf"


def cpu() -> list[Any]:
    """The CPU alone, unless JAX_PLATFORMS leaves it out."""
    try:
        return jax.local_devices(backend="cpu")[:1]
    except RuntimeError:
        return []


def described(devices: Sequence[Any]) -> str:
    kind = devices[0].device_kind
    return kind if len(devices) == 1 else f"{len(devices)} x {kind}"
