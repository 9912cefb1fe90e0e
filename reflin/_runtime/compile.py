"""How the library is compiled. Everything experimental is here, and no result depends on it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

from reflin._core.numerics import dot, only_if, platform

# Beyond this XLA splits an operation over threads or hands it to a library, and then it cannot be
# part of one kernel. Rows so long hide the cost of dispatch anyway.
MAX_KERNEL_COLUMNS = 2048
BRIEF_ENTRIES = 2**15  # one pass over so few takes less time than optimising it would
MAX_PROGRAMS = 96  # each holds a few megabytes, and up to some hundred of Linux's 65,530 maps

Options = tuple[tuple[str, Any], ...]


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


def compiled(
    function: Callable[..., Any], repeats: Callable[..., bool] = lambda *_: False, **options: Any
) -> Callable[..., Any]:
    """`jax.jit`, with the CPU compiler tuned when the call is not inside another transformation.

    repeats(*arguments) says whether the function may go over its data many times.
    """

    @functools.wraps(function)
    def call(*arguments: Any, **static: Any) -> Any:
        leaves, structure = jax.tree.flatten((arguments, static))
        # Only an outermost `jit` may have options. Inside one, even a new array is traced.
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in [*leaves, jax.device_put(0)])
        device = device_of(*leaves)
        on_cpu = not traced and device.platform == "cpu"
        tuning = _cpu_options(leaves, repeats(*arguments)) if on_cpu else ()
        kinds = tuple((np.shape(leaf), getattr(leaf, "dtype", None)) for leaf in leaves)
        fixed = tuple(static[name] for name in static if name in options.get("static_argnames", ()))
        program = _program(function, tuple(options.items()), tuning, (structure, kinds, fixed))
        if traced or device.platform == platform():
            return program(*arguments, **static)
        with jax.default_device(device):  # ε and the choice of kernel follow it
            return program(*arguments, **static)

    return call


@functools.lru_cache(MAX_PROGRAMS)
def _program(function: Callable, options: Options, tuning: Options, _kinds: Any) -> Callable:
    """JAX keeps compiled code as long as its function lives, so each program has its own."""

    @functools.wraps(function)
    def own(*arguments: Any, **static: Any) -> Any:
        return function(*arguments, **static)

    return jax.jit(own, **dict(options), compiler_options=dict(tuning) or None)


def _cpu_options(leaves: list[Any], repeats: bool) -> Options:
    brief = not repeats and max(map(np.size, leaves), default=0) <= BRIEF_ENTRIES
    pixels = any(getattr(leaf, "dtype", None) is np.dtype("uint8") for leaf in leaves)
    wanted = {
        # Higher levels take twice as long to compile, and run no faster.
        "xla_backend_optimization_level": 0 if brief else 1,
        "xla_llvm_disable_expensive_passes": True,
        "xla_cpu_use_fusion_emitters": False,
        "xla_cpu_parallel_codegen_split_count": 1 if brief else 2,
        # Loops over pixels wait for arithmetic, not memory, so they gain from the widest vectors.
        "xla_cpu_prefer_vector_width": 512 if pixels else 256,
    }
    return _known(tuple(wanted.items()))


@functools.cache
def _known(options: Options) -> Options:
    """Those that this XLA has."""
    try:
        with jax.default_device("cpu"):
            jax.jit(lambda x: x).lower(0).compile(dict(options))
    except jax.errors.JaxRuntimeError:
        return sum((_known((option,)) for option in options), ()) if len(options) > 1 else ()
    return options


@functools.cache
def cpu_multiplies_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()


def one_kernel(loop: Callable[..., Any], columns: int) -> Callable[..., Any]:
    """A loop over rows as one native function: XLA's CPU runtime would dispatch it op by op."""
    if columns > MAX_KERNEL_COLUMNS:
        return loop

    @jax.jit
    def kernel(*arguments: Any) -> Any:
        # JAX 0.10 aborts on a kernel that ignores an argument, so return a taste of each.
        return loop(*arguments), [leaf[(0,) * leaf.ndim] for leaf in jax.tree.leaves(arguments)]

    return jax.custom_batching.sequential_vmap(lambda *given: _as_native(kernel(*given)[0]))


def one_visit(visit: Callable[..., Any], columns: int) -> Callable[..., Any]:
    """The body of a loop in `one_kernel`, as a function of its own.

    JAX 0.12 would give up the kernel on seeing that the body reads two large arrays independently.
    """
    if columns > MAX_KERNEL_COLUMNS:
        return visit
    return lambda *arguments: _as_native(jax.jit(visit)(*arguments))


def _as_native(result_of_jit: Any) -> Any:
    return set_xla_metadata(result_of_jit, xla_cpu_small_call="true", inlineable="false")


def block_dot(A: Array, B: Array) -> Array:
    """`dot` of a block and a vector. A CPU keeps float64 unasked, and asking slows JAX 0.12."""
    if A.dtype != np.float64 or max(A.size, B.size) <= BRIEF_ENTRIES:
        return dot(A, B)
    unasked = functools.partial(jax.numpy.matmul, precision="default")
    return lax.platform_dependent(A, B, cpu=unasked, default=dot)


def branch(condition: Array, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """A choice in which `if_true` is cheap. Outside `jit` the other may not even be compiled."""
    if isinstance(condition, jax.core.Tracer):
        return only_if(~condition, if_false, if_true())
    return if_true() if condition else if_false()
