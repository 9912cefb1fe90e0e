"""How the library is compiled. Everything experimental is here, and no result depends on it."""

import functools
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name
from jax.experimental.xla_metadata import set_xla_metadata

from reflin._core.numerics import dot, only_if, platform
from reflin._runtime import stored

# Beyond this XLA splits an operation over threads or hands it to a library, and then it cannot be
# part of one kernel. Rows so long hide the cost of dispatch anyway.
MAX_KERNEL_COLUMNS = 2048
BRIEF_ENTRIES = 2**15  # one pass over so few takes less time than optimising it would
MAX_PROGRAMS = 96  # each holds a few megabytes, and up to some hundred of Linux's 65,530 maps

Options = tuple[tuple[str, Any], ...]


def device_of(*arrays: Any) -> Any:
    """Where JAX will compute on these: where one is committed, or else on its default device."""
    for array in arrays:
        if not isinstance(array, jax.core.Tracer) and getattr(array, "committed", False):
            return min(array.devices(), key=lambda device: device.id)
    default = jax.default_device.value
    return jax.local_devices(backend=default)[0] if isinstance(default, str | None) else default


def compiled(
    function: Callable[..., Any],
    passes: Callable[..., float] = lambda *_: 1,
    static_argnames: str | tuple[str, ...] = (),
) -> Callable[..., Any]:
    """`jax.jit`, with the CPU compiler tuned when the call is not inside another transformation.

    passes(*arguments) says how many times the function may go over its data.
    """

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        static = tuple((name, named.pop(name)) for name in list(named) if name in names)
        leaves, structure = jax.tree.flatten((arguments, named))
        kinds = tuple((getattr(x, "shape", ()), getattr(x, "dtype", None)) for x in leaves)
        device = device_of(*leaves)
        # Only an outermost `jit` may have options. Inside one, even a constant is traced.
        if any(isinstance(x, jax.core.Tracer) for x in [*leaves, checkpoint_name(0.0, "probe")]):
            return _program(function, static, (), (structure, kinds))(*arguments, **named)
        tuning = _cpu_options(kinds, passes(*arguments)) if device.platform == "cpu" else ()
        program = _program(function, static, tuning, (structure, kinds))
        # ε and the choice of kernel follow the default device.
        with nullcontext() if device.platform == platform() else jax.default_device(device):
            program = stored.executable(program, (static, tuning), device, arguments, named)
            return program(*arguments, **named)

    names = (static_argnames,) if isinstance(static_argnames, str) else static_argnames
    return call


@functools.lru_cache(MAX_PROGRAMS)
def _program(function: Callable, static: Options, tuning: Options, _kinds: Any) -> Callable:
    """JAX keeps compiled code as long as its function lives, so each program has its own."""

    @functools.wraps(function)
    def own(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **named, **dict(static))

    return jax.jit(own, compiler_options=dict(tuning) or None)


@functools.lru_cache(MAX_PROGRAMS)
def _cpu_options(kinds: tuple, passes: float) -> Options:
    brief = passes * max([1, *(math.prod(shape) for shape, _ in kinds)]) <= BRIEF_ENTRIES
    pixels = any(dtype is np.dtype("uint8") for _, dtype in kinds)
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


def cpu_multiplies_bfloat16() -> bool:
    return "avx512_bf16" in stored.cpu_features()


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
