"""Rows spread over devices, by JAX's own sharding."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from reflin._inputs import check_shapes
from reflin._numerics import as_features
from reflin._samples import Samples


def shard(
    X: Any, t: Any, *, sample_weight: Any = None, devices: Sequence[Any] | None = None
) -> tuple[Array, Array, Array]:
    """X, t and sample_weight for `solve`, their rows spread over the devices (by default, all).

    JAX gives every device as many rows, so the shortfall is made up with rows of weight 0.
    Under `jax.distributed` each process passes its own rows, however many it has.
    """
    X, t = as_features(np.asarray(X)), np.asarray(t)
    weight = np.ones(len(X), bool) if sample_weight is None else np.asarray(sample_weight)
    check_shapes(X, t=t, sample_weight=weight)
    mesh = Mesh(np.array(devices or jax.devices()), ("rows",))
    local = mesh.local_devices
    size = -(-len(X) // len(local))
    if mesh.is_multi_process:
        size = int(multihost_utils.process_allgather(np.int32(size)).max())

    def spread(values: np.ndarray, filler: int) -> Array:
        pieces = []
        for k, device in enumerate(local):
            piece = values[k * size : (k + 1) * size]
            if len(piece) < size:
                missing = np.full((size - len(piece), *values.shape[1:]), filler, values.dtype)
                piece = np.concatenate([piece, missing])
            pieces.append(jax.device_put(piece, device))
        shape, rows = (size * mesh.size, *values.shape[1:]), PartitionSpec("rows")
        return jax.make_array_from_single_device_arrays(shape, NamedSharding(mesh, rows), pieces)

    return spread(X, 0), spread(t, 1), spread(weight, 0)


def with_row_sharding(data: Samples) -> Samples:
    """Note how the rows of X are spread, if they are."""
    traced = isinstance(data.X, jax.core.Tracer)
    sharding = jax.typeof(data.X).sharding if traced else getattr(data.X, "sharding", None)
    if not isinstance(sharding, NamedSharding) or not any(sharding.spec[:1]):
        return data
    return data.replace(sharding=sharding.update(spec=PartitionSpec(sharding.spec[0])))


def on_any_mesh(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let function(method, data, ...) also take rows on a mesh with explicit axes.

    There JAX asks for the sharding of every intermediate value, so leave those to the compiler.
    """

    @functools.wraps(function)
    def wrapper(method: Any, data: Samples, *rest: Any, **static: Any) -> Any:
        rows = data.sharding
        if rows is None or not rows.mesh.explicit_axes:
            return function(method, data, *rest, **static)

        def automatic(method: Any, data: Samples, *rest: Any) -> Any:
            sharding = NamedSharding(jax.sharding.get_abstract_mesh(), rows.spec)
            return function(method, data.replace(sharding=sharding), *rest, **static)

        with jax.sharding.use_abstract_mesh(rows.mesh.abstract_mesh):
            replicated = PartitionSpec()
            return jax.sharding.auto_axes(automatic, out_sharding=replicated)(method, data, *rest)

    return wrapper
