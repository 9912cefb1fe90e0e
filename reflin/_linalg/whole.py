"""The scatter of whole numbers, which is exact, and so can stand in for a second pass over them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import dot, epsilon, power_of_two_above, root
from reflin._linalg.factor import condition_of
from reflin._linalg.lapack import cholesky

MAX_ROWS, MAX_SIDE = 2**26, 2**11  # within these, each half of an entry has at most 23 bits
MAX_CONDITION = 20
BITS = 19  # of each part of N, so that 2¹¹ products with such halves add up in 53


class WholeScatter(NamedTuple):
    """Sums of (x_i − the integer nearest its class's mean), which leave nothing large to cancel."""

    products: Array  # (d, d)
    sums: Array  # (K, d)
    counts: Array  # (K,)
    unit: Array  # what 1 is in the data

    @property
    def matrix(self) -> Array:
        return (self.products - dot(self.sums.T, self._means)) * self.unit**2

    def joined(self, other: "WholeScatter") -> "WholeScatter":
        """With the other's classes added."""
        sums, counts = (jnp.concatenate(pair) for pair in zip(self[1:3], other[1:3], strict=True))
        return WholeScatter(self.products + other.products, sums, counts, self.unit)

    def residuals(
        self, N: Array, scale: Array, noise: Array, explained: Callable[[Array], Array]
    ) -> tuple[Array, Array, Array]:
        """Rows with the scatter of AN, less what explained(AᵀAN) gives; that; and if to trust them.

        A root of a scatter matrix is accurate only if the columns are well apart. So a first
        product shows how to make them so, and a second is taken of those columns.
        """

        def attempt(N: Array, _: None) -> tuple[Array, tuple[Array, ...]]:
            squares, overlap = self.of_residuals(N / scale[:, None])
            part = explained(overlap / scale[:, None])
            squares -= dot(part.T, part)
            apart, back = _elimination(squares, noise)
            return dot(N, apart), (squares, part, back)

        _, ((_, squares), (part, _), (back, _)) = lax.scan(attempt, N, length=2)
        real = jnp.diag(squares) > noise**2
        lengths = jnp.where(real, root(jnp.diag(squares)), 1)
        cosines = squares / jnp.outer(lengths, lengths)
        R = cholesky(jnp.where(real[None] & real[:, None], cosines, jnp.eye(len(real))))
        sound = condition_of(R, jnp.ones_like(lengths)) <= MAX_CONDITION
        return dot(R * jnp.where(real, lengths, 0)[None], back), part, sound

    def of_residuals(self, N: Array) -> tuple[Array, Array]:
        """NᵀSN and SN. However much cancels in them, they are as good as if made from the rows."""
        # Each class's indicator is one more column, whose weight takes away the class's mean.
        H = jnp.block([[self.products, self.sums.T], [self.sums, jnp.diag(self.counts)]])
        weights = jnp.concatenate([N, -dot(self._means, N)])
        weights, product = _exact_product(H, weights)
        return dot(weights.T, product) * self.unit**2, product[: len(N)] * self.unit**2

    @property
    def _means(self) -> Array:
        return self.sums / jnp.maximum(self.counts, 1)[:, None]


def _elimination(squares: Array, noise: Array) -> tuple[Array, Array]:
    """T and T⁻¹, such that the columns with this scatter, times T, are nearly orthogonal."""
    floor = jnp.maximum(noise**2, epsilon(noise) ** 0.75 * jnp.diag(squares))
    identity = jnp.eye(len(noise))

    def eliminate(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        G, T, back = carry
        # The column that stands highest above its noise adds the least of it to the others.
        real = jnp.diag(G) > floor
        pivot = jnp.argmax(jnp.where(real, jnp.diag(G) / noise**2, 0))
        row = jnp.where(real[pivot], G[pivot] / G[pivot, pivot], identity[pivot])
        others, G = row - identity[pivot], G - jnp.outer(G[pivot], row)
        return G.at[pivot].set(0), T - jnp.outer(T[:, pivot], others), back.at[pivot].add(others)

    return lax.fori_loop(0, len(noise), eliminate, (squares, identity, identity))[1:]


def _exact_product(H: Array, N: Array) -> tuple[Array, Array]:
    """N to 57 bits, and H times that. Both are cut into parts so short that no product rounds."""
    lengths = power_of_two_above(jnp.sqrt(jnp.diag(H)))[:, None]
    H, N = H / lengths / lengths.T, N * lengths
    sizes = power_of_two_above(jnp.abs(N).max(axis=0))[None]
    first, second, third = (_rounded(N / sizes, BITS * count) for count in (1, 2, 3))
    parts, high = jnp.concatenate([first, second - first, third - second], axis=1), _rounded(H, 22)
    (a, b, c), (d, e, f) = (jnp.split(dot(half, parts), 3, axis=1) for half in (high, H - high))
    product = functools.reduce(jnp.add, (a, b, d, c, e, f))  # the largest cancel first
    return third * sizes / lengths, product * sizes * lengths


def _rounded(x: Array, bits: int) -> Array:
    return jnp.round(x * 2.0**bits) / 2.0**bits
