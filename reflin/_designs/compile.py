"""How the library is compiled. Everything experimental is here, and no result depends on it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

from reflin._core.numerics import only_if

# Beyond this XLA splits an operation over threads or hands it to a library, and then it cannot be
# part of one kernel. Rows so long hide the cost of dispatch anyway.
MAX_KERNEL_COLUMNS = 2048
FIRST_UNTRIED_JAX = (0, 13)


def device_of(*arrays: Any) -> Any:
    """Where JAX will compute on these: where one is committed, or else on its default device."""
    for array in arrays:
        if (
            isinstance(array, jax.Array)
            and not isinstance(array, jax.core.Tracer)
            and array.committed
        ):
            return min(array.devices(), key=lambda device: device.id)
    default = jax.default_device.value
    return jax.local_devices(backend=default)[0] if isinstance(default, str | None) else default


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit`, with the CPU compiler tuned when the call is not inside another transformation."""

    @functools.cache
    def jitted(tuned: bool, pixels: bool) -> Callable[..., Any]:
        return jax.jit(
            function, **options, compiler_options=_cpu_options(pixels) if tuned else None
        )

    @functools.wraps(function)
    def call(*arguments: Any, **static: Any) -> Any:
        leaves = jax.tree.leaves((arguments, static))
        # Only an outermost `jit` may have options. Inside one, even a new array is traced.
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in [*leaves, lax.iota("int32", 1)])
        if traced or device_of(*leaves).platform != "cpu" or _is_untried():
            return jitted(False, False)(*arguments, **static)
        pixels = any(getattr(leaf, "dtype", None) is np.dtype("uint8") for leaf in leaves)
        return jitted(True, pixels)(*arguments, **static)

    return call


def _is_untried() -> bool:
    return jax.__version_info__ >= FIRST_UNTRIED_JAX


def _cpu_options(pixels: bool) -> dict[str, Any]:
    # Loops over pixels wait for arithmetic, not memory, so they gain from the widest vectors.
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512 if pixels else 256}
    if jax.__version_info__ < (0, 11):  # compiles in half the time, and runs as fast
        options |= {
            "xla_cpu_use_fusion_emitters": False,
            "xla_backend_optimization_level": 1,
            "xla_llvm_disable_expensive_passes": True,
        }
    return options


@functools.cache
def cpu_multiplies_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()


def one_kernel(loop: Callable[..., Any], columns: int) -> Callable[..., Any]:
    """A loop over rows as one native function: XLA's CPU runtime would dispatch it op by op."""
    if columns > MAX_KERNEL_COLUMNS or _is_untried():
        return loop

    @jax.jit
    def kernel(*arguments: Any) -> Any:
        # JAX 0.10 aborts on a kernel that ignores an argument, so return a taste of each.
        return loop(*arguments), [leaf[(0,) * leaf.ndim] for leaf in jax.tree.leaves(arguments)]

    def call(*arguments: Any) -> Any:
        return set_xla_metadata(
            kernel(*arguments)[0], xla_cpu_small_call="true", inlineable="false"
        )

    return jax.custom_batching.sequential_vmap(call)


def branch(condition: Array, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """A choice in which `if_true` is cheap. Outside `jit` the other may not even be compiled."""
    if isinstance(condition, jax.core.Tracer):
        return only_if(~condition, if_false, if_true())
    return if_true() if condition else if_false()
