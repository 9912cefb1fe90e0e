"""The data less its class means, in columns of like size: the matrix A, never built whole."""

import functools
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from reflin._compile import compiled
from reflin._in_place import rows_at
from reflin._numerics import dot, epsilon, power_of_two_above, root
from reflin._samples import Samples


class Means(NamedTuple):
    """Each mean is a sample of its class plus an offset, and the two are kept apart.

    So a shift of 1e8 costs no digits, and a column that is constant centres to exactly 0.
    """

    counts: Any  # (K,)
    origins: Any  # (K, d)
    offsets: Any  # (K, d)

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()

    @property
    def from_first(self) -> Array:
        """m_k − m_0."""
        return (self.origins - self.origins[:1]) + (self.offsets - self.offsets[:1])

    @property
    def overall(self) -> Array:
        return self.origins[0] + (self.offsets[0] + dot(self.shares, self.from_first))

    @property
    def from_overall(self) -> Array:
        return self.from_first - dot(self.shares, self.from_first)[None]


class Units(NamedTuple):
    scale: Array  # (d,) powers of two, which divide without rounding
    tolerance: Array  # the relative size of the rounding in a column of A
    total_weight: Array


class Centred(NamedTuple):
    """Row i of A is √weight_i·(x_i − its mean)/scale. A ridge λ adds the rows √λ·I/scale."""

    data: Samples
    groups: Array  # (n,) the class of each row
    means: Means
    units: Units
    ridge_root: Array | None = None

    @property
    def ridge_diagonal(self) -> Array:
        return (0 if self.ridge_root is None else self.ridge_root) / self.units.scale

    def deviations(self, block: Samples, groups: Array) -> Array:
        _, origins, offsets = self.means
        return (block.x - _of_each_row(origins, groups)) - _of_each_row(offsets, groups)

    def rows(self, block: Samples, groups: Array) -> Array:
        scaled = self.deviations(block, groups) * (1 / self.units.scale)[None]
        return scaled * root(block.weight)[:, None]

    def scores(self, w: Array) -> Array:
        """(x_i − its mean)ᵀw for every row."""
        if self.data.has_pixel_kernels:  # pixels are too small for centring late to cost digits
            return self.data.products(w) - dot(self._plain_means, w)[self.groups]
        return self.data.map(lambda *block: dot(self.deviations(*block), w), self.groups)

    def correlations(self, values: Array) -> Array:
        """Σ weight_i·values_i·(x_i − its mean)."""
        amounts = values * self.data.weight
        if self.data.has_pixel_kernels and len(self.means.counts) == 1:
            return self.data.weighted_sum(amounts) - amounts.sum() * self._plain_means[0]

        def term(block: Samples, groups: Array, amounts: Array) -> Array:
            return dot(amounts, self.deviations(block, groups))

        return self.data.sum(term, self.groups, amounts)

    @property
    def _plain_means(self) -> Array:
        return self.means.origins + self.means.offsets

    def with_ridge(self, ridge_root: Array) -> Self:
        floor = jnp.where(ridge_root > 0, power_of_two_above(ridge_root), 0)
        units = self.units._replace(scale=jnp.maximum(self.units.scale, floor))
        return self._replace(units=units, ridge_root=ridge_root)

    def reweighted(self, factors: Array) -> Self:
        """The same means, with the scatter of each class multiplied by its factor."""
        weight = self.data.weight * factors[self.groups]
        return self._replace(data=self.data.replace(weight=weight, whole_pixels=False))


def centre(data: Samples, groups: Any = None, n_groups: int = 2) -> Centred:
    """Centre each row on the mean of its group.

    By default every row is in the first of two groups, so that Fisher's compiled code serves too.
    """
    groups = np.zeros(len(data.t), bool) if groups is None else groups
    return Centred(data, *_moments(data, groups, n_groups))


def already_centred(rows: Array, total_weight: Array, tolerance: Array) -> Centred:
    """A matrix that stands in for many centred rows: it has their scatter."""
    ones, zero = jnp.ones_like(rows[:, 0]), jnp.zeros_like(rows[:1])
    units = Units(power_of_two_above(jnp.abs(rows).max(axis=0)), tolerance, total_weight)
    means = Means(total_weight[None], zero, zero)
    return Centred(Samples(rows, ones, ones), jnp.zeros(len(rows), jnp.int32), means, units)


@functools.partial(compiled, static_argnums=2)
def _moments(data: Samples, groups: Array, n_groups: int) -> tuple[Array, Means, Units]:
    groups = groups.astype(jnp.int32)

    def membership(block: Samples, groups: Array) -> Array:
        return jnp.where(groups[None] == jnp.arange(n_groups)[:, None], block.weight[None], 0)

    members = membership(data, groups)
    origins = rows_at(data.X, jnp.argmax(members, axis=1)).astype(data.t.dtype)

    def update(totals: tuple[Array, Array], block: Samples, groups: Array) -> tuple[Array, Array]:
        shifted = jnp.where(block.present[:, None], block.x - _of_each_row(origins, groups), 0)
        sums = totals[0] + dot(membership(block, groups), shifted)
        return sums, jnp.maximum(totals[1], jnp.abs(shifted).max(axis=0))

    counts = members.sum(axis=1)
    if data.whole_pixels and data.has_pixel_kernels and n_groups <= 2:
        sums = jnp.stack([data.weighted_sum(row) for row in members]) - counts[:, None] * origins
        sums, ranges = sums[None], jnp.full_like(origins, 255)
    else:
        zeros = jnp.zeros_like(origins), jnp.zeros_like(origins[0])
        sums, ranges = data.fold(update, zeros, groups)
    offsets = sums.sum(axis=0) / jnp.where(counts > 0, counts, 1)[:, None]
    # Sums over sparse columns repeat one rounding, so they err by more than √n·ε: at worst nε/2.
    n = data.present.sum().astype(counts.dtype)
    tolerance = epsilon(counts) * (8 + jnp.minimum(n / 2, 8 * jnp.sqrt(n)))
    units = Units(power_of_two_above(ranges.max(axis=0)), tolerance, counts.sum())
    return groups, Means(counts, origins, offsets), units


def _of_each_row(values: Array, groups: Array) -> Array:
    if len(values) == 2:
        return jnp.where(groups[:, None] == 0, values[:1], values[1:])
    return values if len(values) == 1 else jnp.take(values, groups, axis=0, mode="clip")
