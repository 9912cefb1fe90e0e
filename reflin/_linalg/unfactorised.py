"""The ridge and shrunk Fisher on sparse rows, by conjugate gradients.

Centring would fill the matrix, so the means are subtracted from each product instead. Nothing is
factorised, and so neither a rank nor a condition number is found: the ridge must settle them.
"""

import dataclasses
import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core.method import NO_FACTOR
from reflin._core.numerics import dot, epsilon, per_class
from reflin._core.scatter import Means
from reflin._linalg.classes import Factored, are_equal
from reflin._linalg.conjugate import conjugate_gradients
from reflin._runtime.compile import compiled


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Implicit:
    """The protocols `Scatter` and `Classes`, for S = S_w + ridge·I + pull·m₀m₀ᵀ."""

    X: Any
    weight: Array
    groups: Array
    means: Means
    spreads: Array  # (K, d): each class's share of the diagonal of S_w
    ridge: Any = None
    pull: Any = 0.0

    @property
    def centres(self) -> Array:
        return self.means.offsets  # the origins are 0

    def reweighted(self, factors: Array) -> Self:
        weight, spreads = self.weight * factors[self.groups], self.spreads * factors[:, None]
        return dataclasses.replace(self, weight=weight, spreads=spreads)

    def shrunk(self, gamma: Array) -> Self:
        kept = self.reweighted(jnp.full_like(self.means.counts, 1 - gamma))
        return dataclasses.replace(kept, ridge=gamma * self.spreads.sum(axis=0).mean())

    def factorised(self) -> Self:
        if self.ridge == 0:
            raise ValueError(NO_FACTOR.format("Fisher needs a feature that varies within a class"))
        return self

    def projections(self, w: Array) -> tuple[Array, Array]:
        sizes = self.X.entrywise(jnp.abs).times(jnp.abs(w)) + dot(abs(self.centres[0]), abs(w))
        noise = 64 * epsilon(w) * jnp.where(self.weight > 0, sizes, 0).max()
        return self.X.times(w) - dot(self.centres[0], w), noise

    def along(self, w: Array) -> Array:
        return dot(self.weight, (self.X.times(w) - dot(self.centres, w)[self.groups]) ** 2)

    @property
    def rank(self) -> Array:
        return jnp.asarray(self.X.shape[1])

    @property
    def condition(self) -> Array:
        return jnp.full((), jnp.nan, self.weight.dtype)

    @property
    def means_are_equal(self) -> Array:
        return are_equal(self.means, jnp.sqrt(self.spreads.sum(axis=0)))

    def split(self, M: Array) -> tuple[Array, Array]:
        return lax.map(self.solve, M), jnp.zeros_like(M)

    def null_space_first(self, a: Array, M: Array, N: Array, rows: Array) -> tuple[Array, ...]:
        return a, jnp.bool_(False), jnp.zeros_like(rows)

    def loss(self, W: Array, M: Array) -> Array:
        """In roundings, the share of M that S·W still misses."""
        missed = lax.map(self._times, W) - M
        size, miss = (jnp.linalg.norm(x / jnp.sqrt(self._diagonal)[None]) for x in (M, missed))
        return jnp.where(size > 0, miss / size, 0) / epsilon(W)

    directions = Factored.directions

    def solve(self, v: Array) -> Array:
        # Scaling the columns helps tall data. On wide data it would spread out the many
        # eigenvalues that equal the ridge.
        n, d = self.X.shape
        return conjugate_gradients(self._times, v, self._diagonal, n >= d, min(n, d))

    @property
    def _diagonal(self) -> Array:
        return self.spreads.sum(axis=0) + self.ridge

    def _times(self, w: Array) -> Array:
        levels = dot(self.centres, w)
        c = self.weight * (self.X.times(w) - levels[self.groups])
        total = self.X.weighted_sum(c)
        sums = per_class(lambda k: jnp.where(self.groups == k, c, 0).sum(), len(levels))
        return total - dot(sums.at[0].add(-self.pull * levels[0]), self.centres) + self.ridge * w


class Ridge(NamedTuple):
    """The protocol `Inverse`. The bias is eliminated: it is share·(mean target − wᵀmean)."""

    S: Implicit
    share: Array

    @property
    def rank(self) -> Array:
        return self.S.rank + (self.share > 0)

    @property
    def condition(self) -> Array:
        return self.S.condition

    def solve(self, targets: Array) -> tuple[Array, Array]:
        """(w, w0), and the `_loss`."""
        S, mean = self.S, self.S.centres[0]
        level = jnp.where(self.share > 0, dot(S.weight, targets) / S.weight.sum(), 0)
        c = S.weight * (targets - level)
        v = S.X.weighted_sum(c) + (S.pull * level - c.sum()) * mean
        w = S.solve(v)
        return jnp.append(w, self.share * (level - dot(mean, w))), S.loss(w[None], v[None])


@compiled
def ridge(X: Any, weight: Array, ridge: Array, with_bias: Array) -> Ridge:
    S = centre(X, weight, jnp.zeros(len(weight), int), 1)
    if not X.one:  # nothing is subtracted from the rows
        spreads = S.spreads + weight.sum() * S.centres**2
        S = dataclasses.replace(S, means=S.means._replace(offsets=S.means.origins), spreads=spreads)
    share = X.one / (1 + with_bias * ridge / weight.sum())
    return Ridge(dataclasses.replace(S, ridge=ridge, pull=with_bias * ridge * share), share)


def centre(X: Any, weight: Array, groups: Array, classes: int) -> Implicit:
    return Implicit(X, weight, *_moments(X, weight, groups, classes=classes))


@functools.partial(compiled, static_argnames="classes")
def _moments(X: Any, weight: Array, groups: Array, classes: int) -> tuple[Array, Means, Array]:
    groups = jnp.where(weight > 0, groups, 0).astype(jnp.int32)

    def of_class(k: Array) -> tuple[Array, Array, Array]:
        members = jnp.where(groups == k, weight, 0)
        mean = X.weighted_sum(members) / members.sum()
        return members.sum(), mean, X.spread_about(mean, members)

    counts, means, spreads = lax.map(of_class, jnp.arange(classes))
    return groups, Means(counts, jnp.zeros_like(means), means), spreads
