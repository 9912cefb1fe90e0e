"""What Fisher solves with: the class means and the factor of S_w."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import dot, epsilon, only_if, root
from reflin._core.scatter import Means
from reflin._linalg.factor import Factor
from reflin._linalg.lapack import eigh


class Factored(NamedTuple):
    """The protocol `Classes`, which says what each of these is."""

    means: Means
    factor: Factor
    shrinkage: Array | None = None

    @property
    def rank(self) -> Array:
        return self.factor.rank

    @property
    def condition(self) -> Array:
        return self.factor.condition

    @property
    def means_are_equal(self) -> Array:
        return are_equal(self.means, self.factor.lengths)

    def split(self, M: Array) -> tuple[Array, Array]:
        return jax.vmap(self.factor.split)(M)

    def loss(self, W: Array, M: Array) -> Array:
        lengths = jnp.where(self.factor.lengths > 0, self.factor.lengths, jnp.inf)
        return self.factor.loss(W, jnp.abs(M / lengths[None]).max())

    def directions(self, W: Array, M: Array, divisor: Array, priors: Array) -> Array:
        # They lie in the span of the w_k, so a K×K problem finds them.
        W, M = (root(priors)[:, None] * (x - dot(priors, x)[None]) for x in (W, M))
        ratios, mixes = eigh(jnp.nan_to_num(dot(W, M.T)))
        kept = min(len(M) - 1, M.shape[1])
        ratios, mixes = ratios[::-1][:kept], mixes[:, ::-1][:, :kept]
        real = ratios > len(M) * epsilon(ratios) * ratios[0]
        lengths = real * root(jnp.where(divisor > 0, divisor, 1) / jnp.where(real, ratios, 1))
        return dot(W.T, mixes) * lengths[None]

    def null_space_first(self, a: Array, M: Array, N: Array, rows: Array) -> tuple[Array, ...]:
        """As a ridge vanishes, the nearest null part wins, and `a` only settles ties.

        `rows` is S_w over the classes' covariance, or less.
        """
        unchanged = a, jnp.bool_(False), jnp.zeros_like(rows)
        if len(M) == 2:  # they cannot tie
            return jnp.where(N.any(), _halfway(N, M), a), N.any(), unchanged[2]
        return only_if(N.any(), lambda: self._overruled(a, M, N, rows), unchanged)

    def _overruled(self, a: Array, M: Array, N: Array, rows: Array) -> tuple[Array, ...]:
        """One linear score must hold both tiers, so the null space gets the lead that it needs.

        Outside it, a row of class j favours another class by at most half of eᵀS_w⁺e, where e is
        x − m_j, and by the priors. For a training row eᵀS_w⁺e is at most n/rows.
        """
        reach = epsilon(a) ** (-1 / 3)  # as a variance: some 570 standard deviations in float64
        priors = a[:, -1] + jnp.sum(a[:, :-1] * M, axis=1) / 2
        lead = (self.means.counts.sum() + reach) / rows + 2 * jnp.ptp(priors)

        E, noise = jax.vmap(self.factor.unexplained)(M)
        first = lax.map(lambda e: _first_equal(E, noise, *e), (E, noise))
        tied, M = first[:, None] == first[None], M[first]
        # Distances too unequal for one float to hold are taken in each column's own unit.
        plain, spread = _with_unit_lead(_in_units(N[first], jnp.abs(N).max()), M, tied)
        even = jax.vmap(self.factor.null_vector)(_in_units(E[first], jnp.abs(E).max(axis=0)))
        even, even_spread = _with_unit_lead(even, M, tied)
        null = lead * jnp.where((spread > reach) & (even_spread < spread), even, plain)

        certain = tied.sum() == len(tied)
        a = jnp.where(certain, null, null + a)
        sizes = jnp.abs(self.means.origins + self.means.offsets).max(axis=0)
        loss = jnp.maximum(
            dot(jnp.abs(a[:, :-1]), sizes).max() / lead, jnp.minimum(spread, even_spread)
        )
        return a, certain, lax.stop_gradient(loss)


def are_equal(means: Means, lengths: Array) -> Array:
    """But for the rounding of sums over centred columns of these lengths."""
    sizes = jnp.abs(means.offsets).max(axis=0) + lengths / jnp.sqrt(means.counts.sum())
    return jnp.all(jnp.abs(means.from_first) <= 4 * epsilon(sizes) * sizes[None])


def _halfway(W: Array, M: Array) -> Array:
    return jnp.column_stack([W, -jnp.sum(W * M, axis=1) / 2])


def _first_equal(E: Array, noise: Array, own: Array, own_noise: Array) -> Array:
    return jnp.argmax(jnp.all(jnp.abs(E - own[None]) <= noise + own_noise[None], axis=1))


def _in_units(parts: Array, size: Array) -> Array:
    """The weights that measure distances between these parts in units of this size."""
    size = jnp.broadcast_to(jnp.where(size > 0, size, 1), parts.shape)
    return parts / size / size


def _with_unit_lead(W: Array, M: Array, tied: Array) -> tuple[Array, Array]:
    """Scores by which each mean beats the others by at least 1; and how large they become."""
    products = dot(W, M.T)
    own = jnp.diag(products)
    leads = (own[:, None] + own[None]) / 2 - products
    least = jnp.maximum(jnp.where(tied, jnp.inf, leads).min(), epsilon(own) * own.max())
    least = jnp.where((least > 0) & (least < jnp.inf), least, 1)
    return _halfway(W, M) / least, own.max() / least
