"""Rows spread over devices, by JAX's own sharding. Each device reads its own."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from reflin._core.design import Samples, static
from reflin._designs.blocks import Blocks
from reflin._designs.pixels import Pixels


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Sharded(Blocks):
    sharding: Any = static(None)

    is_small = is_wide = False  # no device is to gather the rows

    def _on_each_device(self, function: Callable[[Blocks, Any], Any], columns: Any) -> Any:
        mesh, rows = self.sharding.mesh, self.sharding.spec
        spread = jax.shard_map(function, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
        return spread(Blocks(self.X, self.dtype, self.tuning, one=self.one), columns)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ShardedPixels(Sharded, Pixels):
    pass


def spread(
    X: np.ndarray, t: np.ndarray, weight: np.ndarray, devices: Sequence[Any]
) -> tuple[Array, Array, Array]:
    """JAX gives every device as many rows, so the shortfall is made up with rows of weight 0."""
    mesh = Mesh(np.array(devices), ("rows",))
    local = mesh.local_devices
    size = -(-len(X) // len(local))
    if mesh.is_multi_process:
        size = int(multihost_utils.process_allgather(np.int32(size)).max())

    def placed(values: np.ndarray, filler: int) -> Array:
        pieces = []
        for k, device in enumerate(local):
            piece = values[k * size : (k + 1) * size].copy()  # JAX may share it
            if len(piece) < size:
                missing = np.full((size - len(piece), *values.shape[1:]), filler, values.dtype)
                piece = np.concatenate([piece, missing])
            pieces.append(jax.device_put(piece, device))
        shape, rows = (size * mesh.size, *values.shape[1:]), PartitionSpec("rows")
        return jax.make_array_from_single_device_arrays(shape, NamedSharding(mesh, rows), pieces)

    return placed(X, 0), placed(t, 1), placed(weight, 0)


def row_sharding(X: Any) -> NamedSharding | None:
    """How the rows of X are spread, if they are."""
    sharding = on_mesh(X)
    if sharding is None or not any(sharding.spec[:1]):
        return None
    return sharding.update(spec=PartitionSpec(sharding.spec[0]))


def on_mesh(X: Any) -> NamedSharding | None:
    """Under `jit` it names only the explicit axes, and the compiler may use the others too."""
    traced = isinstance(X, jax.core.Tracer)
    sharding = jax.typeof(X).sharding if traced else getattr(X, "sharding", None)
    return sharding if isinstance(sharding, NamedSharding) and sharding.mesh.size else None


def on_any_mesh(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let function(method, Y, ...) also take rows on a mesh with explicit axes.

    There JAX asks for the sharding of every intermediate value, so leave those to the compiler.
    """

    @functools.wraps(function)
    def wrapper(method: Any, Y: Samples, *rest: Any, **fixed: Any) -> Any:
        rows = getattr(Y.X, "sharding", None)
        if rows is None or not rows.mesh.explicit_axes:
            return function(method, Y, *rest, **fixed)

        def automatic(method: Any, Y: Samples, *rest: Any) -> Any:
            sharding = NamedSharding(jax.sharding.get_abstract_mesh(), rows.spec)
            X = dataclasses.replace(Y.X, sharding=sharding)
            return function(method, Y.replace(X=X), *rest, **fixed)

        with jax.sharding.use_abstract_mesh(rows.mesh.abstract_mesh):
            replicated = PartitionSpec()
            return jax.sharding.auto_axes(automatic, out_sharding=replicated)(method, Y, *rest)

    return wrapper
