"""Compressed sparse rows. Time and memory go with the filled entries, and nothing is made dense."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from reflin._core.design import Samples, static
from reflin._core.numerics import as_array, platform
from reflin._core.rule import Rule
from reflin._designs.augmented import Augmented
from reflin._linalg import unfactorised
from reflin._runtime import in_place
from reflin._runtime.compile import compiled, one_kernel, one_visit

UNROLLED = 8  # entries to a turn of the inner loop
SMALL_ENTRIES = 2**18


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Sparse(Augmented):
    """X is the filled entries. Row i has those from starts[i] up to starts[i + 1]."""

    columns: Array
    starts: Array
    d: int = static()
    skipped: tuple[int, int] = static((0, 0))  # at the front of values and of columns

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.d

    def entrywise(self, function: Callable[[Array], Array]) -> "Sparse":
        return dataclasses.replace(self, X=function(self.X))

    def times(self, w: Array) -> Array:
        return one_kernel(_times, 1)(self, w)

    def weighted_sum(self, c: Array) -> Array:
        return one_kernel(_weighted_sum, 1)(self, c)

    def spread_about(self, mean: Array, weight: Array) -> Array:
        """Σ weight_i·(x_i − mean)², column by column."""
        squares, filled = one_kernel(_of_filled_entries, 1)(self, mean, weight).reshape(-1, 2).T
        return squares + jnp.maximum(weight.sum() - filled, 0) * mean**2

    def add(self, a: Array, i: Array, c: Array) -> Array:
        return self.plus_row(_increased(a, self.d, self.one * c), i, c)

    def lengths_squared(self) -> Array:
        return _lengths_squared(self)

    def sweep(self, rule: Rule, Y: Samples, a: Array, order: Array | None) -> tuple[Array, Array]:
        rows = jnp.arange(len(Y.t)) if order is None else order
        return self.natively(_sweep, a.size)(self, rule, Y.t, Y.weight, a, rows)

    def natively(self, loop: Callable, entries: int, make: Callable = one_kernel) -> Callable:
        return make(loop, 1) if platform() == "cpu" else loop

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        return self.scores(a), self.entrywise(jnp.abs).scores(jnp.abs(a))

    def combined_sizes(self, c: Array) -> Array:
        return self.entrywise(jnp.abs).combine(c)

    def scatter(self, Y: Samples) -> Any:
        return unfactorised.centre(self, Y.weight, Y.labels, Y.classes or 2)

    def inverse(
        self, Y: Samples, ridge: Any, with_bias: Any = True, reused: bool = False
    ) -> unfactorised.Ridge:
        return unfactorised.ridge(self, Y.weight, ridge, as_array(with_bias, bool))

    def nearest(self, Y: Samples, inverse: Any, targets: Array) -> tuple[Array, Array, Array]:
        a, loss = inverse.solve(targets)
        return a, self.scores(a), loss

    def row_times(self, w: Array, i: Array) -> Array:
        """The sum of the rounded terms in order, so that ties fall as in a plain loop."""

        def visit(total: Array, column: Array, value: Array) -> Array:
            term = value * _at(w, column)
            return total + jnp.where(term == term, term, jnp.nan)  # bars a fused multiply-add

        return self._along_row(visit, jnp.zeros(w.shape[1:], self.dtype), i, True)

    def plus_row(self, w: Array, i: Array, c: Array) -> Array:
        return self._along_row(
            lambda w, j, value: _increased(w, j, c * value), w, i, jnp.any(c != 0)
        )

    def _along_row(self, visit: Callable, initial: Array, i: Array, wanted: Any) -> Array:
        """visit(result, column, value) for each entry in order."""
        first = _at(self.starts, i)
        end = jnp.where(wanted, _at(self.starts, i + 1), first)

        def visits(count: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            k, result = carry
            values, columns = (
                in_place.rows(entries, k + skipped, count)
                for entries, skipped in zip((self.X, self.columns), self.skipped, strict=True)
            )
            for j in range(count):
                result = visit(result, columns[j], values[j])
            return k + count, result

        def in_turns_of(count: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            return lax.while_loop(lambda c: c[0] + count <= end, lambda c: visits(count, c), carry)

        return in_turns_of(1, in_turns_of(UNROLLED, (first, initial)))[1]


def compressed(X: Any, dtype: Any, shares_code: bool, one: int) -> Sparse:
    """SciPy's CSR on the default device. Few sizes serve all that are small or `shares_code`."""
    values = X.data.astype(dtype, copy=False)
    columns, starts = (x.view(f"u{x.itemsize}") for x in (X.indices, X.indptr))
    if shares_code or len(values) <= SMALL_ENTRIES:
        spare = max(1024, 2 ** (len(values) - 1).bit_length()) - len(values)
        values, columns = np.pad(values, (0, spare)), np.pad(columns, (0, spare))
        values, columns, starts = jax.device_put((values, columns, starts))
        return Sparse(values, dtype, columns, starts, X.shape[1], one=one)
    (values, first), (columns, second) = in_place.shared(values), in_place.shared(columns)
    starts = jax.device_put(starts)
    return Sparse(values, dtype, columns, starts, X.shape[1], (first, second), one=one)


def _at(values: Array, k: Any) -> Array:
    return lax.dynamic_index_in_dim(values, k, keepdims=False, allow_negative_indices=False)


def _set(values: Array, k: Any, value: Array) -> Array:
    return lax.dynamic_update_index_in_dim(values, value, k, 0, allow_negative_indices=False)


def _increased(values: Array, k: Any, change: Array) -> Array:
    return _set(values, k, _at(values, k) + change)


def _each_row(n: int, visit: Callable[[Array, Any], Any], initial: Any) -> Any:
    return lax.fori_loop(0, n, one_visit(visit, 1), initial)


def _sweep(X: Sparse, rule: Rule, t: Array, weight: Array, a: Array, rows: Array) -> tuple:
    """`Design.sweep`, with w and w0 kept apart, or XLA would copy w at each visit."""

    def visit(carry: tuple, i: Array) -> tuple[tuple, Array]:
        w, w0, made = carry
        own = [column[i] for column in rule.columns]
        rho = rule.amount(t[i] * (X.row_times(w, i) + w0), weight[i], made, own)
        return (X.plus_row(w, i, rho * t[i]), w0 + X.one * rho * t[i], made + (rho != 0)), rho

    start = a[:-1], a[-1], jnp.zeros((), int)
    (w, w0, _), amounts = lax.scan(X.natively(visit, a.size, one_visit), start, rows)
    return jnp.append(w, w0), amounts


def _times(X: Sparse, w: Array) -> Array:
    n = X.shape[0]
    return _each_row(n, lambda i, s: _set(s, i, X.row_times(w, i)), jnp.zeros(n, X.dtype))


def _weighted_sum(X: Sparse, c: Array) -> Array:
    zeros = jnp.zeros(X.d, X.dtype)
    return _each_row(len(c), lambda i, total: X.plus_row(total, i, _at(c, i)), zeros)


def _of_filled_entries(X: Sparse, mean: Array, weight: Array) -> Array:
    """For each column in turn: Σ weight_i·(x_ij − mean_j)², then Σ weight_i, where x_ij ≠ 0."""

    def of_row(i: Array, totals: Array) -> Array:
        def visit(totals: Array, j: Array, value: Array) -> Array:
            own = jnp.where(value != 0, _at(weight, i), 0)
            totals = _increased(totals, 2 * j, own * (value - _at(mean, j)) ** 2)
            return _increased(totals, 2 * j + 1, own)

        return X._along_row(visit, totals, i, _at(weight, i) != 0)

    return _each_row(len(weight), of_row, jnp.zeros(2 * X.d, X.dtype))


@compiled
def _lengths_squared(X: Sparse) -> Array:
    return X.entrywise(jnp.square).times(jnp.ones(X.d, X.dtype))
