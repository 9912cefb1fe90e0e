"""The training set, and the only two ways to read all of it: `fold` and `map`.

Both go block by block, so pixels stay uint8 and Y is never built whole. On sharded rows each
device reads its own, which is all that the methods need in order to run on many devices.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import NamedSharding

from reflin import _in_place, _pixels, criteria
from reflin._numerics import dot, root

CPU_BLOCK_ENTRIES = 2**16  # stays in cache
ACCELERATOR_BLOCK_ENTRIES = 2**24  # keeps a GPU busy


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Samples:
    X: Any  # in the caller's type; an array, or one shared in place
    t: Array  # ±1, in the float type of the computation
    weight: Array  # a row of weight 0 is absent
    # X is uint8 and each weight is 0 or 1, so sums of products can be exact.
    whole_pixels: bool = dataclasses.field(default=False, metadata={"static": True})
    sharding: NamedSharding | None = dataclasses.field(default=None, metadata={"static": True})

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def present(self) -> Array:
        return self.weight > 0

    @property
    def x(self) -> Array:
        """X widened to floats. For blocks only, like `Y`."""
        return _in_place.rows(self.X, 0, len(self.t)).astype(self.t.dtype)

    @property
    def Y(self) -> Array:
        """The normalised samples, each times the root of its weight."""
        return criteria.normalised_samples(self.x, self.t * root(self.weight))

    def scores(self, a: Array) -> Array:
        """g(x_i) for every row."""
        return self.products(a[:-1]) + a[-1]

    def margins(self, a: Array) -> Array:
        """Ya."""
        return self.t * self.scores(a)

    def combination(self, amounts: Array) -> Array:
        """Σ amounts_i·y_i."""
        signed = amounts * self.t
        return jnp.append(self.weighted_sum(signed), signed.sum())

    def products(self, w: Array) -> Array:
        """Xw."""
        if self.has_pixel_kernels:
            return _pixels.products(self.X, w)
        return self.map(lambda block: dot(block.x, w))

    def weighted_sum(self, c: Array) -> Array:
        """cᵀX."""
        if self.has_pixel_kernels:
            return _pixels.weighted_sum(self.X, c)
        return self.sum(lambda block, c: dot(c, block.x), c)

    @property
    def has_pixel_kernels(self) -> bool:
        on_one_cpu = self.sharding is None and jax.default_backend() == "cpu"
        return on_one_cpu and self.t.dtype == jnp.float64 and _pixels.suit(self.X)

    def count(self, holds: Array) -> Array:
        return jnp.sum(holds & self.present)

    def all(self, holds: Array) -> Array:
        return jnp.all(holds | ~self.present)

    def errors(self, a: Array) -> Array:
        """How many rows are predicted wrongly. A score of 0 predicts the positive class."""
        return self.count((self.scores(a) >= 0) != (self.t > 0))

    def sum(self, term: Callable[..., Any], *columns: Array) -> Any:
        """Σ term(block, *the block's part of each column)."""
        block, parts = jax.eval_shape(lambda: _rows((self.replace(sharding=None), columns), 0, 1))
        shapes = jax.eval_shape(term, block, *parts)
        totals = self.fold(
            lambda total, *block: jax.tree.map(jnp.add, total, term(*block)),
            jax.tree.map(lambda like: jnp.zeros(like.shape, like.dtype), shapes),
            *columns,
        )
        return jax.tree.map(lambda total: total.sum(0), totals)

    def fold(
        self, update: Callable[..., Any], initial: Any, *columns: Array, rows: int | None = None
    ) -> Any:
        """Apply update(value, block, *columns) block by block: one value for each device."""

        def on_device(data: Samples, columns: tuple[Array, ...]) -> Any:
            n, size = len(data.t), data._block_size(rows)

            def visit(i: Array, value: Any) -> Any:
                # The last block overlaps the one before, so the rows seen already count as absent.
                start = jnp.minimum(i * size, n - size)
                fresh = start + jnp.arange(size) >= i * size
                block, parts = _rows((data, columns), start, size)
                block = block.replace(weight=jnp.where(fresh, block.weight, 0))
                return update(value, block, *(_only(fresh, part) for part in parts))

            value = lax.fori_loop(0, -(-n // size), visit, initial)
            return jax.tree.map(lambda leaf: leaf[None], value)

        return self._on_each_device(on_device, columns)

    def map(self, function: Callable[..., Array], *columns: Array) -> Array:
        """One number for each row, from function(block, *columns)."""

        def on_device(data: Samples, columns: tuple[Array, ...]) -> Array:
            n, size = len(data.t), data._block_size(None)

            def visit(i: Array, values: Array) -> Array:
                start = jnp.minimum(i * size, n - size)
                block, parts = _rows((data, columns), start, size)
                return lax.dynamic_update_slice_in_dim(values, function(block, *parts), start, 0)

            return lax.fori_loop(0, -(-n // size), visit, jnp.zeros_like(data.t))

        return self._on_each_device(on_device, columns)

    def _block_size(self, rows: int | None) -> int:
        on_cpu = jax.default_backend() == "cpu"
        entries = CPU_BLOCK_ENTRIES if on_cpu else ACCELERATOR_BLOCK_ENTRIES
        return min(len(self.t), rows or max(8, entries // self.X.shape[1] // 8 * 8))

    def _on_each_device(self, function: Callable[[Self, Any], Any], columns: Any) -> Any:
        if self.sharding is None:
            return function(self, columns)
        mesh, rows = self.sharding.mesh, self.sharding.spec
        spread = jax.shard_map(function, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
        return spread(self.replace(sharding=None), columns)


def _rows(tree: Any, start: Any, size: int) -> Any:
    return jax.tree.map(
        lambda leaf: _in_place.rows(leaf, start, size),
        tree,
        is_leaf=lambda node: isinstance(node, _in_place.InPlace),
    )


def _only(keep: Array, values: Array) -> Array:
    return jnp.where(jnp.expand_dims(keep, range(1, values.ndim)), values, 0)
