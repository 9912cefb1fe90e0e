"""The rows read block by block, so that they keep their type and nothing as large is built."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from reflin._core.design import Design, Samples, static
from reflin._core.numerics import differentiated_as, dot
from reflin._core.rule import Rule
from reflin._designs.dense import Dense
from reflin._designs.gram import JumpingGram, row_products
from reflin._designs.sweeps import blockwise, cpu, gpu
from reflin._linalg import factorise, wide
from reflin._linalg.centred import Centred
from reflin._linalg.factor import Factor
from reflin._runtime import in_place
from reflin._runtime.compile import one_kernel

SCATTER_ROWS = 1024
MAX_RUNS_AT_ONCE = 16
INT8_ROWS = 2**16  # whose products add up exactly in int32


class Tuning(NamedTuple):
    """Sizes that change no result beyond rounding. Small ones bring every path to small inputs."""

    cpu: bool
    block_entries: int
    max_rows: int = 2**30  # in a block of any kind
    panel_columns: int = 200
    small_work: int = factorise.SMALL_WORK
    kernel_rows: int = 1000  # pixels get their own kernels above this many rows and entries
    kernel_entries: int = 2**21
    gpu: bool = False
    partitioned: bool = False  # the compiler may spread the rows, which a CPU's kernel cannot take

    @property
    def kernels(self) -> bool:
        return self.cpu and not self.partitioned


CPU = Tuning(cpu=True, block_entries=2**16)  # stays in cache
ACCELERATOR = Tuning(cpu=False, block_entries=2**24)  # keeps it busy


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Blocks(Dense):
    """X is an array, or one shared in place."""

    tuning: Tuning = static(CPU)
    scatters: tuple[Any, ...] | None = None  # of each class, if other tasks share them
    width: Any = dataclasses.field(default=None, kw_only=True)  # if the later columns are padding

    @property
    def features(self) -> Any:
        return self.shape[1] if self.width is None else self.width

    @property
    def x(self) -> Array:
        return in_place.rows(self.X, 0, self.shape[0]).astype(self.dtype)

    @property
    def is_small(self) -> bool:
        return self.shape[0] * self.shape[1] ** 2 <= self.tuning.small_work

    @property
    def is_wide(self) -> bool:
        """Whether a ridge is better solved in the n × n form."""
        n, d = self.shape
        return n < d and d**3 > self.tuning.small_work

    @property
    def runs_at_once(self) -> int:
        return 1 if self.tuning.cpu else MAX_RUNS_AT_ONCE

    def rows_at(self, places: Array) -> Dense:
        return self.holding(in_place.rows_at(self.X, places))

    def block_of(self, rows: int) -> int:
        # On an accelerator each product or QR waits for the one before, so few and large is best.
        return rows if self.tuning.cpu else max(rows, self.block_size())

    def block_size(self, rows: int | None = None) -> int:
        n, d = self.shape
        return min(n, self.tuning.max_rows, rows or max(8, self.tuning.block_entries // d // 8 * 8))

    def fold(self, update: Callable, initial: Any, *columns: Any, rows: int | None = None) -> Any:
        def visit(value: Any, _start: Array, fresh: Array, block: Dense, *parts: Array) -> Any:
            return update(value, block, *(_only(fresh, part) for part in parts))

        return self._loop(visit, lambda _: initial, columns, rows)

    def map(self, function: Callable, *columns: Any) -> Any:
        return self._map_and_sum(lambda _, *block: (function(*block), None), columns)[0]

    def sum(self, term: Callable, *columns: Any) -> Any:
        def of_block(fresh: Array, block: Dense, *parts: Array) -> tuple[None, Any]:
            return None, term(block, *(_only(fresh, part) for part in parts))

        return self._map_and_sum(of_block, columns)[1]

    def scores_and_back(self, a: Array, slopes: Callable, *columns: Array) -> tuple[Array, Array]:
        def of_block(fresh: Array, block: Dense, *parts: Array) -> tuple[Array, Array]:
            scores = block.scores(a)
            return scores, block.combine(_only(fresh, slopes(scores, *parts)))

        return self._map_and_sum(of_block, columns)

    def sweep(self, rule: Rule, Y: Samples, a: Array, order: Array | None) -> tuple[Array, Array]:
        def tuned(rule: Rule, Y: Samples, *rest: Any) -> tuple[Array, Array]:
            if not self.tuning.cpu:
                return blockwise.block_by_block(rule, Y, *rest)
            on_cpu = cpu.sweep if self.tuning.kernels else _plain_sweep
            # Under `jit` only the compiler knows for sure where the rows lie.
            return lax.platform_dependent(
                rule, Y, *rest, cpu=on_cpu, default=blockwise.block_by_block
            )

        return differentiated_as(_plain_sweep, tuned)(rule, Y, a, order)

    def natively(self, loop: Callable, entries: int, make: Callable = one_kernel) -> Callable:
        return make(loop, entries) if self.tuning.kernels else loop

    def among(self, block: Dense) -> Array:
        """(x_i, 1)ᵀ(x_j, 1) for the rows of a block."""
        return dot(block.x, block.x.T) + self.one

    def settle(self, rule: Rule, *block: Array) -> Array:
        """The ρ of each row of a block, given the fields of a `Block`. No derivative."""
        rule, block = lax.stop_gradient((rule, block))
        return (gpu.settle if self.tuning.gpu else blockwise.settle)(rule, blockwise.Block(*block))

    def dual(self, gram: Array) -> JumpingGram:
        return JumpingGram(self, gram)

    def scatter(self, Y: Samples) -> Centred:
        A = dataclasses.replace(Dense.scatter(self._alone, Y), known=self.scatters)
        return wide.WideScatter(**vars(A)) if self.is_wide else A

    def inverse(
        self, Y: Samples, ridge: Array | None, with_bias: Any = True, reused: bool = False
    ) -> Any:
        narrow = ridge is None or not self.is_wide
        found = None if narrow else wide.ridge(self.total_scatter(Y), ridge, with_bias)
        return found or super().inverse(Y, ridge, with_bias, reused)

    def nearest(self, Y: Samples, inverse: Any, targets: Array) -> tuple[Array, Array, Any]:
        if not isinstance(inverse, wide.Ridge):
            return super().nearest(Y, inverse, targets)
        a, loss = inverse.solve(targets)
        return a, self.scores(a), loss

    def factor(self, A: Centred) -> Factor:
        return factorise.quickly(A, self.tuning.small_work)

    def products(self, A: Centred) -> Array:
        """AᵀA, without the ridge's rows."""
        return self._symmetric_product(A, A.rows, self.dtype)

    @property
    def _alone(self) -> "Blocks":
        return dataclasses.replace(self, scatters=None)

    def _symmetric_product(self, A: Centred, rows_of: Callable, narrow: DTypeLike) -> Array:
        """BᵀB for the matrix B given block by block. Only the panels on one side are computed."""
        d = self.shape[1]
        count = min(8, -(-d // self.tuning.panel_columns))
        panels = list(
            itertools.pairwise(sorted({d * k // count // 16 * 16 for k in range(count)} | {d}))
        )

        def update(totals: list[Array], *block: Any) -> list[Array]:
            columns = lax.optimization_barrier(rows_of(*block)).T.astype(narrow)
            return [
                total + row_products(columns[low:high], columns[low:]).astype(self.dtype)
                for total, (low, high) in zip(totals, panels, strict=True)
            ]

        zeros = [jnp.zeros((high - low, d - low), self.dtype) for low, high in panels]
        exact = jnp.dtype(narrow) != self.dtype  # and then only over so many rows
        rows = self.block_of(SCATTER_ROWS)
        totals = self.fold(
            update, zeros, A.groups, A.weight, rows=min(rows, INT8_ROWS) if exact else rows
        )
        upper = jnp.concatenate(
            [jnp.pad(total.sum(0), ((0, 0), (d - total.shape[2], 0))) for total in totals]
        )
        return jnp.triu(upper) + jnp.triu(upper, 1).T

    def _on_each_device(self, function: Callable[["Blocks", Any], Any], columns: Any) -> Any:
        return function(self, columns)

    def _loop(self, visit: Callable, initial: Callable, columns: tuple, rows: Any = None) -> Any:
        """visit(value, first row, which rows are new, block, *parts), from initial(n)."""

        def on_device(X: Blocks, columns: tuple[Array, ...]) -> Any:
            n, size = X.shape[0], X.block_size(rows)

            def of_block(i: Array, value: Any) -> Any:
                start = jnp.minimum(i * size, n - size)  # the last block overlaps the one before
                fresh = start + jnp.arange(size) >= i * size
                block, *parts = (in_place.rows(x, start, size) for x in (X.X, *columns))
                return visit(value, start, fresh, X.holding(block), *parts)

            if size == n:  # far less to compile
                whole = X.holding(in_place.rows(X.X, 0, n))
                value = visit(initial(n), 0, jnp.ones(n, bool), whole, *columns)
            else:
                value = lax.fori_loop(0, -(-n // size), of_block, initial(n))
            return jax.tree.map(lambda leaf: leaf[None], value)

        return self._on_each_device(on_device, columns)

    def _map_and_sum(self, function: Callable, columns: tuple) -> tuple[Any, Any]:
        """function(which rows are new, block, *parts) gives numbers for each row, and terms."""
        like = jax.ShapeDtypeStruct
        row = self.holding(like((1, self.shape[1]), self.X.dtype))
        parts = (like((1,), column.dtype) for column in columns)
        each, terms = jax.eval_shape(function, like((1,), bool), row, *parts)

        def blank(n: int) -> tuple[Any, Any]:
            values = jax.tree.map(lambda x: jnp.zeros(n, x.dtype), each)
            return values, jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), terms)

        def visit(so_far: tuple[Any, Any], start: Array, *block: Any) -> tuple[Any, Any]:
            def write(whole: Array, part: Array) -> Array:
                return lax.dynamic_update_slice_in_dim(whole, part, start, 0)

            each, terms = function(*block)
            return jax.tree.map(write, so_far[0], each), jax.tree.map(jnp.add, so_far[1], terms)

        values, totals = self._loop(visit, blank, columns)
        return jax.tree.map(jnp.ravel, values), jax.tree.map(lambda x: x.sum(0), totals)


def _only(keep: Array, values: Array) -> Array:
    return jnp.where(keep, values, jnp.zeros_like(values))


def _plain_sweep(rule: Rule, Y: Samples, *rest: Any) -> tuple[Array, Array]:
    return Design.sweep(Y.X, rule, Y, *rest)
