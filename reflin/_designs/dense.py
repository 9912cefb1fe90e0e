"""The reference back end: X as one array of floats, and each operation as it is written.

Everything reads the rows through `fold` and `map`, which here take them all at once.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from reflin._core.design import Samples
from reflin._core.numerics import as_array, dot, platform, raised_to_rows, root
from reflin._core.scatter import Means
from reflin._designs.augmented import Augmented
from reflin._designs.gram import Gram, row_products
from reflin._linalg import factorise, witness
from reflin._linalg.centred import Centred, centre, of_each_row, uncentred
from reflin._linalg.factor import Factor
from reflin._linalg.regression import Intercept, Regression, intercept
from reflin._runtime.compile import block_dot, compiled

MIN_INVERTED_SIDE = 128
MAX_GRAM_ROWS = 2048  # unless the rows are longer than that, and X is the larger


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Dense(Augmented):
    @property
    def x(self) -> Array:
        return jnp.asarray(self.X, self.dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def is_small(self) -> bool:
        return self.shape[0] * self.shape[1] ** 2 <= factorise.SMALL_WORK

    def block_of(self, rows: int) -> int:
        """The size of block for work that suits a CPU with this many rows."""
        return rows

    def rows_at(self, places: Array) -> "Dense":
        return self.holding(jnp.asarray(self.X)[places])

    def holding(self, rows: Any) -> "Dense":
        return Dense(rows, self.dtype, one=self.one)

    def fold(self, update: Callable, initial: Any, *columns: Any, rows: int | None = None) -> Any:
        """Apply update(value, block, *its part of each column): one value for each device.

        A row may come again, with 0 in every column. `rows` is the size of block that suits.
        """
        return jax.tree.map(lambda leaf: leaf[None], update(initial, self, *columns))

    def map(self, function: Callable, *columns: Any) -> Any:
        """Numbers for each row, from function(block, *its part of each column)."""
        return function(self, *columns)

    def sum(self, term: Callable, *columns: Any) -> Any:
        """Σ term(block, *its part of each column)."""
        return term(self, *columns)

    def times(self, w: Array) -> Array:
        return self.map(lambda block: block_dot(block.x, w))

    def weighted_sum(self, c: Array) -> Array:
        return self.sum(lambda block, c: block_dot(c, block.x), c)

    def row_times(self, w: Array, i: Array) -> Array:
        return dot(self.rows_at(i[None]).x[0], w)

    def plus_row(self, w: Array, i: Array, c: Array) -> Array:
        return w + jnp.outer(self.rows_at(i[None]).x[0], c).reshape(w.shape)

    def lengths_squared(self) -> Array:
        return _lengths_squared(self)

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        w, w0 = a[:-1], a[-1]
        scores, sizes = self.map(
            lambda block: (block_dot(block.x, w), block_dot(jnp.abs(block.x), jnp.abs(w)))
        )
        return scores + w0, sizes + jnp.abs(w0)

    def combined_sizes(self, c: Array) -> Array:
        sizes = self.sum(lambda block, c: block_dot(c, jnp.abs(block.x)), c)
        return jnp.append(sizes, self.one * c.sum())

    def gram(self) -> Array | None:
        # On a GPU the pass over a Gram matrix would wait for the host at each correction.
        pays = self.shape[0] <= max(MAX_GRAM_ROWS, self.shape[1]) and platform() != "gpu"
        return _gram(self) if pays and self.one else None

    def dual(self, gram: Array) -> Gram:
        return Gram(self, gram)

    def scatter(self, Y: Samples) -> Centred:
        factorise.check_side(*self.shape)
        return centre(self, Y.weight, Y.t, Y.classes or 2, Y.unweighted)

    def total_scatter(self, Y: Samples) -> Centred:
        """About the overall mean: all in the first of two groups, to share Fisher's programs."""
        factorise.check_side(*self.shape)
        A = centre(self, Y.weight, np.zeros(len(Y.t), Y.t.dtype), 2, Y.unweighted)
        return A if self.one else uncentred(A)

    def sums_about(
        self, origins: Array, groups: Array, weight: Array, unweighted: bool
    ) -> tuple[Array, Array]:
        """Each group's Σ weight_i·(x_i − its origin), and each column's largest such difference."""

        def update(
            totals: tuple[Array, Array], block: Dense, groups: Array, weight: Array
        ) -> tuple:
            shifted = jnp.where(weight[:, None] > 0, block.x - of_each_row(origins, groups), 0)
            members = jnp.where(groups[None] == jnp.arange(len(origins))[:, None], weight[None], 0)
            return totals[0] + dot(members, shifted), raised_to_rows(totals[1], abs(shifted))

        zeros = jnp.zeros_like(origins), jnp.zeros_like(origins[0])
        rows = 1024 if len(origins) > self.shape[1] else None  # `members` is the larger
        sums, ranges = self.fold(update, zeros, groups, weight, rows=rows)
        return sums.sum(axis=0), ranges.max(axis=0)

    def centred_scores(self, A: Centred, w: Array) -> Array:
        return self.map(lambda *block: block_dot(A.deviations(*block), w), A.groups)

    def centred_sum(self, A: Centred, c: Array) -> Array:
        return self.sum(
            lambda block, groups, c: block_dot(c, A.deviations(block, groups)), A.groups, c
        )

    def factor(self, A: Centred) -> Factor:
        return factorise.accurately(A)

    def inverse(
        self, Y: Samples, ridge: Array | None, with_bias: Any = True, reused: bool = False
    ) -> Any:
        A = self.total_scatter(Y)
        factor = (A if ridge is None else A.with_ridge(root(ridge))).factor()
        if self.one:
            lift = _intercept(factor, A.means, ridge, as_array(with_bias, bool))
        else:
            zeros = self.zeros()
            lift = Intercept(zeros[1:], zeros, zeros[0], zeros[0])
        if reused and len(factor.R) >= MIN_INVERTED_SIDE:
            factor = _for_many_solves(factor)
        return Regression(factor, A.centres, ridge, lift, self.one)

    def nearest(self, Y: Samples, inverse: Regression, targets: Array) -> tuple[Array, Array, Any]:
        units, groups = inverse.factor.units, jnp.zeros(len(Y.t), jnp.int32)
        mean = inverse.centre and Means(*(values[:1] for values in inverse.centre))
        A = Centred(self, self.row_weights(Y), groups, mean, mean, units)
        level = self.one * Y.total(targets) / units.total_weight
        return inverse.solve(A, level, jnp.where(Y.present, targets - level, 0))

    def row_weights(self, Y: Samples) -> Array:
        return Y.weight

    def proves_overlap(self, Y: Samples, inverse: Regression, e: Array, noise: Array) -> Array:
        return witness.proves_overlap(Y, inverse.factor, e, noise)


_intercept = compiled(intercept)
_for_many_solves = compiled(Factor.for_many_solves)


@compiled
def _lengths_squared(X: Dense) -> Array:
    return X.map(lambda block: jnp.sum(block.x**2, axis=1))


@compiled
def _gram(X: Dense) -> Array:
    return row_products(X.x, X.x) + 1
