"""Small floating-point and differentiation tools that every layer uses."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike, DTypeLike


class Precision(NamedTuple):
    """What a device really keeps of a float type."""

    bits: int  # after the leading one
    range: np.finfo  # of the IEEE type that has the same exponents

    @property
    def epsilon(self) -> float:
        return 2.0**-self.bits


# A TPU's float64 is a pair of float32. That holds 48 bits, and arithmetic may lose a few.
PAIR_OF_FLOAT32 = Precision(44, np.finfo(np.float32))


def x64(enabled: bool = True) -> AbstractContextManager:
    """64-bit mode, for one thread and one `with`. JAX 0.7 has it under another name."""
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    return home.enable_x64(enabled)


def platform(X: Any = None) -> str:
    """Such as "gpu": where X is committed, or else the default, on which `jit` keys."""
    committed = isinstance(X, Array) and not isinstance(X, jax.core.Tracer) and X.committed
    default = jax.default_device.value or jax.default_backend()
    where = next(iter(X.devices())) if committed else default
    return getattr(where, "platform", where)


def precision(dtype: DTypeLike) -> Precision:
    """Use this in place of `finfo`, which knows nothing of devices."""
    info = np.finfo(np.dtype(dtype))
    paired = info.bits == 64 and platform() == "tpu"
    return PAIR_OF_FLOAT32 if paired else Precision(info.nmant, info)


def dot(A: Array, B: Array) -> Array:
    """Every product goes through here: GPUs and TPUs round float32 products unless told not to."""
    return jnp.matmul(A, B, precision="highest")


def working_dtype(dtype: DTypeLike) -> np.dtype:
    """The float type in which to compute on data of this type."""
    if not jnp.issubdtype(dtype, jnp.floating):
        return jnp.result_type(float)
    return jax.dtypes.canonicalize_dtype(np.float64 if np.dtype(dtype).itemsize > 4 else np.float32)


def detached(value: Any) -> Any:
    """JAX reads a NumPy array after the call has returned, when its owner may be refilling it."""
    return value.copy() if isinstance(value, np.ndarray) else value


def as_floats(*values: ArrayLike) -> list[Array]:
    """The values in one float type: the widest among them, since integer products wrap."""
    arrays = [jnp.asarray(detached(value)) for value in values]
    floats = [x.dtype for x in arrays if jnp.issubdtype(x.dtype, jnp.floating) and not x.weak_type]
    dtype = working_dtype(max(floats, key=lambda dtype: dtype.itemsize, default=int))
    return [x.astype(dtype) for x in arrays]


def as_array(value: Any, dtype: DTypeLike | None = None) -> Any:
    """An array that `jit` accepts. A value that is not JAX's is copied, and nothing is compiled."""
    from_jax = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
    return jnp.asarray(value, dtype) if from_jax else np.array(value, dtype)


def as_features(X: Any) -> Any:
    """Outside 64-bit mode JAX would wrap wide integers, so those become floats."""
    narrowed = jax.dtypes.canonicalize_dtype(X.dtype) != X.dtype
    return X.astype(working_dtype(X.dtype)) if narrowed and X.dtype.kind in "iu" else X


def epsilon(like: Array) -> float:
    return precision(like.dtype).epsilon


def power_of_two_above(x: Array) -> Array:
    """A scale that divides without rounding; 1 where x is 0."""
    info = precision(x.dtype).range
    plain = lax.stop_gradient(x).astype(info.dtype)  # a pair of floats has no bits to mask
    nearest = lax.reduce_precision(plain, info.nexp, mantissa_bits=0).astype(x.dtype)
    return jnp.where(x > 0, jnp.minimum(2 * nearest, 2.0 ** (info.maxexp - 2)), 1)


def generic_vector(like: Array) -> Array:
    """A fixed vector with no pattern that data would share."""
    return jnp.asarray(np.cos(np.arange(len(like)) ** 2.0) + 1.5, like.dtype)


def root(x: Array) -> Array:
    """√x, with a finite derivative at 0."""
    return jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1)), 0)


def raised_to_rows(floor: Array, rows: Array) -> Array:
    """Each column's largest, or its floor. XLA reduces a few long rows slowly."""
    return functools.reduce(jnp.maximum, rows if len(rows) <= 8 else [rows.max(axis=0)], floor)


def per_class(function: Callable[[Array], Any], classes: int) -> Any:
    """function(k) for each class. Many go in turn, so that no n × K array is made."""
    labels = jnp.arange(classes)
    return jax.vmap(function)(labels) if classes <= 16 else lax.map(function, labels)


def only_if(condition: Array, compute: Callable[[], Any], otherwise: Any) -> Any:
    """compute() if the condition holds. Use this in place of `lax.cond`.

    Under `vmap` a `cond` runs both branches always, and its derivative cannot be transposed.
    """

    def select() -> Any:
        return jax.tree.map(functools.partial(jnp.where, condition), compute(), otherwise)

    return lax.cond(_anywhere_in_batch(condition), select, lambda: otherwise)


@jax.custom_batching.custom_vmap
def _anywhere_in_batch(condition: Array) -> Array:
    return condition


@_anywhere_in_batch.def_vmap
def _over_batch(_size: int, _batched: Any, conditions: Array) -> tuple[Array, bool]:
    return _anywhere_in_batch(conditions.any(axis=0)), False


@jax.custom_batching.custom_vmap
def _true_for_each(_arrays: list[Array]) -> Array:
    return jnp.bool_(True)


@_true_for_each.def_vmap
def _over_each(size: int, _batched: Any, arrays: list[Array]) -> tuple[Array, bool]:
    return jnp.full(size, _true_for_each(arrays)), True


def _evenly_batched(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under `vmap` JAX needs a function and its derivative to batch the same results: so, all."""

    def call(*arguments: Any) -> Any:
        results = function(*arguments)
        traced = [x for x in jax.tree.leaves(arguments) if isinstance(x, jax.core.Tracer)]
        if not traced:
            return results
        each = _true_for_each(lax.stop_gradient(traced))
        return jax.tree.map(lambda x: jnp.where(each, x, x), results)

    return call


def differentiated_as(plain: Callable[..., Any], tuned: Callable[..., Any]) -> Callable[..., Any]:
    """`tuned`, with the derivatives of `plain`, which computes the same thing.

    Reverse mode cannot pass through `while_loop`, so each loop that ends early has a `scan` twin.
    """
    return _with_jvp(tuned, lambda *arguments: _jvp(_evenly_batched(plain), *arguments))


def differentiated_near(solver: Callable[..., Any], step: Callable[..., Any]) -> Callable[..., Any]:
    """`solver`, with the derivatives of a Newton step from its result: implicit differentiation.

    step(result, arguments, *moved) takes the result for the arguments to that for nearby ones.
    """

    def rule(primals: tuple, tangents: tuple) -> tuple[Any, Any]:
        result = function(*primals)  # not `solver`, so that higher derivatives come here too
        return result, _jvp(functools.partial(step, result, primals), primals, tangents)[1]

    def call(*arguments: Any) -> Any:
        traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(arguments))
        return (function if traced else solver)(*arguments)

    function = _with_jvp(solver, rule)
    return call


def _with_jvp(function: Callable[..., Any], rule: Callable[..., Any]) -> Callable[..., Any]:
    custom = jax.custom_jvp(_evenly_batched(function))
    custom.defjvp(rule, symbolic_zeros=True)
    return custom


def _jvp(function: Callable[..., Any], primals: tuple, tangents: tuple) -> tuple[Any, Any]:
    """`jax.jvp`, in only those arguments that move."""
    values, structure = jax.tree.flatten(primals)
    moving = {
        i: x for i, x in enumerate(jax.tree.leaves(tangents)) if not isinstance(x, SymbolicZero)
    }

    def of_moving(moved: dict[int, Array]) -> Any:
        return function(*jax.tree.unflatten(structure, (dict(enumerate(values)) | moved).values()))

    return jax.jvp(of_moving, ({i: values[i] for i in moving},), (moving,))
