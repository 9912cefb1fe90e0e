"""The data less its class means, in columns of like size: the matrix A."""

import dataclasses
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from reflin._core.design import static
from reflin._core.numerics import (
    differentiated_as,
    differentiated_near,
    dot,
    epsilon,
    per_class,
    power_of_two_above,
    root,
)
from reflin._core.scatter import Means
from reflin._linalg import ledoit_wolf, nearby
from reflin._linalg.classes import Factored
from reflin._linalg.factor import Factor, Units
from reflin._linalg.summary import Summary
from reflin._runtime.compile import block_dot, compiled


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Centred:
    """The protocol `Scatter`. A is a root of S_w, and is never built whole unless the design is.

    Row i of A is √weight_i·(x_i − its centre)/scale. A ridge λ adds the rows √λ·I/scale.
    """

    X: Any
    weight: Array
    groups: Any  # (n,) the class of each row
    means: Any
    centres: Means | None  # the means, unless the rows are centred already
    units: Units
    ridge_root: Array | None = None
    known: tuple[Array, ...] | None = None  # each class's scatter, if that was worked out before
    unweighted: bool = static(False)
    shrinkage: Array | None = None  # towards the diagonal, and then each column has its own λ

    @property
    def ridge_diagonal(self) -> Array:
        size = (0 if self.ridge_root is None else self.ridge_root) / self.units.scale
        return jnp.where(jnp.arange(len(size)) < self.X.features, size, 0)

    def deviations(self, block: Any, groups: Array) -> Array:
        if self.centres is None:
            return block.x
        _, origins, offsets = self.centres
        return (block.x - of_each_row(origins, groups)) - of_each_row(offsets, groups)

    def rows(self, block: Any, groups: Array, weight: Array) -> Array:
        scaled = self.deviations(block, groups) * (1 / self.units.scale)[None]
        return scaled * root(weight)[:, None]

    def fold(self, update: Any, initial: Any, rows: int | None = None) -> Any:
        """Apply update(value, some rows of A) until all are read: one value for each device."""

        def of_block(value: Any, *block: Any) -> Any:
            return update(value, self.rows(*block))

        return self.X.fold(of_block, initial, self.groups, self.weight, rows=rows)

    def scores(self, w: Array) -> Array:
        """(x_i − its centre)ᵀw for every row."""
        return self.X.centred_scores(self, w)

    def correlations(self, values: Array) -> Array:
        """Σ weight_i·values_i·(x_i − its centre)."""
        return self.X.centred_sum(self, values * self.weight)

    def with_ridge(self, ridge_root: Array) -> Self:
        return dataclasses.replace(
            self, units=_above(self.units, ridge_root), ridge_root=ridge_root
        )

    def reweighted(self, factors: Array) -> Self:
        weight, known = _reweighted(self.weight, self.groups, self.known, factors)
        return dataclasses.replace(self, weight=weight, known=known, unweighted=False)

    def shrunk(self, gamma: Array, diagonal: bool = False) -> Self:
        kept = self.reweighted(jnp.full_like(self.means.counts, 1 - gamma))
        if diagonal:
            kept = kept.with_ridge(root(gamma) * _lengths(self))
            return dataclasses.replace(kept, shrinkage=gamma)
        norm, units = _typical_norm(self)
        return dataclasses.replace(kept, units=units).with_ridge(root(gamma) * norm)

    def automatic_shrinkage(self) -> Array:
        return ledoit_wolf.intensity(self)

    def factor(self) -> Factor:
        return differentiated_near(lambda A: A.X.factor(A), nearby.factor)(self)

    def factorised(self) -> Factored:
        return Factored(self.means, self.factor(), self.shrinkage)

    def summary(self) -> Summary:
        return Summary(self.means, *_root(self.factor()))

    def projections(self, w: Array) -> tuple[Array, Array]:
        origin, offset = self.means.origins[:1], self.means.offsets[:1]

        def of_block(block: Any) -> tuple[Array, Array]:
            sizes = jnp.abs(block.x - origin) + jnp.abs(offset)
            return block_dot(block.x - origin - offset, w), block_dot(sizes, jnp.abs(w))

        values, sizes = self.X.map(of_block)
        return values, 64 * epsilon(w) * jnp.where(self.weight > 0, sizes, 0).max()

    def along(self, w: Array) -> Array:
        return dot(self.weight, self.scores(w) ** 2)


def centre(X: Any, weight: Array, groups: Any, classes: int, unweighted: bool) -> Centred:
    """Centre each row on the mean of its group. Group −1 is group 0."""
    groups, means, units = _moments(X, weight, groups, classes=classes, unweighted=unweighted)
    return Centred(X, weight, groups, means, means, units, unweighted=unweighted)


def uncentred(A: Centred) -> Centred:
    """About the origin. Not `unweighted`, since the exact scatter is about the true means."""
    zero, scale = _without_means(A)
    return Centred(A.X, A.weight, A.groups, zero, zero, A.units._replace(scale=scale))


@compiled
def _without_means(A: Centred) -> tuple[Means, Array]:
    zeros = jnp.zeros_like(A.means.origins)
    _, ranges = A.X.sums_about(zeros, A.groups, A.weight, False)
    return Means(A.means.counts, zeros, zeros), power_of_two_above(ranges)


def of_each_row(values: Array, groups: Array) -> Array:
    if len(values) == 2:
        return jnp.where(groups[:, None] == 0, values[:1], values[1:])
    return values if len(values) == 1 else jnp.take(values, groups, axis=0, mode="clip")


@functools.partial(compiled, static_argnames=("classes", "unweighted"))
def _moments(
    X: Any, weight: Array, groups: Array, classes: int, unweighted: bool
) -> tuple[Array, Means, Units]:
    groups = jnp.where((weight > 0) & (groups > 0), groups, 0).astype(jnp.int32)

    def count_and_heaviest(k: Array) -> tuple[Array, Array]:
        members = jnp.where(groups == k, weight, 0)
        return members.sum(), jnp.argmax(members)

    counts, heaviest = per_class(count_and_heaviest, classes)
    origins = X.rows_at(heaviest).x
    sums, ranges = X.sums_about(origins, groups, weight, unweighted)
    offsets = sums / jnp.where(counts > 0, counts, 1)[:, None]
    # Sums over sparse columns repeat one rounding, so they err by more than √n·ε: at worst nε/2.
    n = jnp.sum(weight > 0).astype(counts.dtype)
    tolerance = epsilon(counts) * (8 + jnp.minimum(n / 2, 8 * jnp.sqrt(n)))
    units = Units(power_of_two_above(ranges), tolerance, counts.sum())
    return groups, Means(counts, origins, offsets), units


@compiled
def _root(factor: Factor) -> tuple[Array, Array]:
    return factor.root, 2 * factor.units.tolerance


@compiled
def _above(units: Units, ridge_root: Array) -> Units:
    floor = jnp.where(ridge_root > 0, power_of_two_above(ridge_root), 0)
    return units._replace(scale=jnp.maximum(units.scale, floor))


@compiled
def _reweighted(weight: Array, groups: Array, known: Any, factors: Array) -> tuple[Array, Any]:
    known = known and tuple(S * factors[k] for k, S in enumerate(known))
    return weight * factors[groups], known


@compiled
def _lengths(A: Centred) -> Array:
    """Of the columns, in the original units."""
    return A.units.scale * root(ledoit_wolf.column_squares(A))


@compiled
def _typical_norm(A: Centred) -> tuple[Array, Units]:
    """√(trace(S_w)/d), with no large square; and units in which a constant column can hold it."""
    scale, squares = A.units.scale, ledoit_wolf.column_squares(A)
    unit = jnp.where(squares.any(), jnp.where(squares > 0, scale, 0).max(), 1)
    units = A.units._replace(scale=jnp.where(squares > 0, scale, unit))
    # A constant column's sum is 0 in any units, but its second derivative is not. So only a
    # derivative reads the rows again.
    again = differentiated_as(lambda A, _: ledoit_wolf.column_squares(A), lambda _, known: known)
    squares = again(dataclasses.replace(A, units=units), squares)
    return unit * root(jnp.sum(squares * (units.scale / unit) ** 2) / A.X.features), units
