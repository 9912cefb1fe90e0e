"""The data less its class means, in columns of like size: the matrix A, never built whole."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from reflin._numerics import dot, epsilon, power_of_two_above, root
from reflin._samples import Samples


class Means(NamedTuple):
    """Each mean is a sample of its class plus an offset, and the two are never added.

    So a shift of 1e8 costs no digits, and a column that is constant centres to exactly 0.
    """

    counts: Array  # (K,)
    origins: Array  # (K, d)
    offsets: Array  # (K, d)

    @property
    def overall(self) -> Array:
        return self.origins[0] + self.offsets[0] + dot(self.shares, self.relative_to(0))

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()

    @property
    def about_overall(self) -> Array:
        differences = self.relative_to(0)
        return differences - dot(self.shares, differences)[None]

    def relative_to(self, k: int) -> Array:
        return (self.origins - self.origins[k][None]) + (self.offsets - self.offsets[k][None])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Centred:
    """Row i of A is √weight_i·(x_i − its mean)/scale. A ridge λ adds the rows √λ·I/scale."""

    data: Samples
    groups: Array  # (n,) the class of each row
    means: Means
    scale: Array  # (d,) powers of two
    tolerance: Array  # the relative size of the rounding in a column of A
    ridge_root: Array | None = None

    @property
    def ridge_diagonal(self) -> Array:
        return (0 if self.ridge_root is None else self.ridge_root) / self.scale

    def deviations(self, block: Samples, groups: Array) -> Array:
        _, origins, offsets = self.means
        centred = (block.x - _of_each_row(origins, groups)) - _of_each_row(offsets, groups)
        return centred / self.scale[None]

    def rows(self, block: Samples, groups: Array) -> Array:
        return self.deviations(block, groups) * root(block.weight)[:, None]

    def sum(self, term: Callable[[Array], Any]) -> Any:
        """Σ term(block of A), without the ridge's rows."""
        return self.data.sum(lambda block, groups: term(self.rows(block, groups)), self.groups)

    def scores(self, w: Array) -> Array:
        """(x_i − its mean)ᵀw for every row."""
        scaled = w * self.scale
        return self.data.map(lambda *block: dot(self.deviations(*block), scaled), self.groups)

    def correlations(self, values: Array) -> Array:
        """Σ weight_i·values_i·(x_i − its mean)."""

        def term(block: Samples, groups: Array, amounts: Array) -> Array:
            return dot(amounts, self.deviations(block, groups))

        return self.scale * self.data.sum(term, self.groups, values * self.data.weight)

    def with_ridge(self, ridge_root: Array) -> Self:
        scale = jnp.maximum(
            self.scale, jnp.where(ridge_root > 0, power_of_two_above(ridge_root), 0)
        )
        return dataclasses.replace(self, scale=scale, ridge_root=ridge_root)

    def reweighted(self, factors: Array) -> Self:
        """The same means, with the scatter of each class multiplied by its factor."""
        weight = self.data.weight * factors[self.groups]
        data = dataclasses.replace(self.data, weight=weight, weighted=True)
        return dataclasses.replace(self, data=data)


def centre(data: Samples, groups: Array | None = None, n_groups: int = 1) -> Centred:
    """Centre each row on the mean of its group; by default all rows are one group."""
    groups = jnp.zeros(len(data.t), jnp.int32) if groups is None else groups

    def membership(block: Samples, groups: Array) -> Array:
        return jnp.where(groups[None] == jnp.arange(n_groups)[:, None], block.weight[None], 0)

    members = membership(data, groups)
    origins = data.X[jnp.argmax(members, axis=1)].astype(data.t.dtype)

    def update(totals: tuple[Array, Array], block: Samples, groups: Array) -> tuple[Array, Array]:
        shifted = jnp.where(block.present[:, None], block.x - _of_each_row(origins, groups), 0)
        sums = totals[0] + dot(membership(block, groups), shifted)
        return sums, jnp.maximum(totals[1], jnp.abs(shifted).max(axis=0))

    sums, ranges = data.fold(update, (jnp.zeros_like(origins), jnp.zeros_like(origins[0])), groups)
    counts = members.sum(axis=1)
    offsets = sums.sum(axis=0) / jnp.where(counts > 0, counts, 1)[:, None]
    scale = power_of_two_above(ranges.max(axis=0))
    tolerance = epsilon(scale) * (8 + jnp.sqrt(data.present.sum().astype(scale.dtype)))
    return Centred(data, groups, Means(counts, origins, offsets), scale, tolerance)


def already_centred(rows: Array, count: Array, tolerance: Array) -> Centred:
    """A matrix that stands in for `count` centred rows: it has their scatter."""
    ones, zero = jnp.ones_like(rows[:, 0]), jnp.zeros_like(rows[:1])
    scale = power_of_two_above(jnp.abs(rows).max(axis=0))
    groups = jnp.zeros(len(rows), jnp.int32)
    means = Means(count[None], zero, zero)
    return Centred(Samples(rows, ones, ones), groups, means, scale, tolerance)


def _of_each_row(values: Array, groups: Array) -> Array:
    return values if len(values) == 1 else values.at[groups].get(mode="promise_in_bounds")
