"""A rank-revealing factor of the scatter S, and what it solves.

It holds a basis among the columns of A, a triangular R with RᵀR the scatter of that basis, and the
coefficients that give every other column from it. A is the centred data, in `Units`.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import dot, epsilon, generic_vector, precision, root
from reflin._linalg.lapack import cholesky, solve_factored, solve_triangular


class Units(NamedTuple):
    scale: Array  # (d,) powers of two, which divide without rounding
    tolerance: Array  # the relative size of the rounding in a column of A
    total_weight: Array


class Factor(NamedTuple):
    basis: Array  # (m,) columns of A, where m = min(n, d)
    alive: Array  # (m,) which of those places are in use
    R: Array  # (m, m), the identity in the other places
    B: Array  # (m, d): in the original units, centred X = centred X[:, basis] @ B
    overlap: Array  # (m, m) Cholesky factor of BBᵀ
    units: Units
    norms: Array  # (d,) of the columns of A
    rank: Array
    condition: Array  # 1/σ_min of the basis, with columns of norm 1
    needs_refining: Array  # solving with RᵀR squares the condition number; refining undoes that
    inverse: tuple[Array, Array] | None = None  # S⁺ in two halves, for solving many times

    @property
    def error(self) -> Array:
        """The relative error of fitted values."""
        return epsilon(self.R) * self.condition ** jnp.where(self.needs_refining, 1, 2)

    @property
    def lengths(self) -> Array:
        """Of the centred columns, in the original units."""
        return self.norms * self.units.scale

    @property
    def root(self) -> Array:
        """A small matrix with the same scatter as the data."""
        return dot(self.R * self._basis_scale[None], self.B)

    def solve(self, v: Array) -> Array:
        """S⁺v, for v in the range of S."""
        known, scale = self._on_basis(v), self._basis_scale
        if self.inverse is None:
            return dot(self._spread(solve_factored(self.R, known / scale) / scale), self.B)
        return dot(self.inverse[1], dot(self.inverse[0], known))

    def split(self, v: Array) -> tuple[Array, Array]:
        """S⁺v and the part of v in the null space of S, which is exactly 0 if only rounding."""
        null = self.null_part(self.unexplained(v)[0])
        return self.solve(v - null), null

    def null_part(self, v: Array) -> Array:
        """The projection of v onto the null space of S."""
        unexplained = v - dot(self._on_basis(v), self.B)
        return unexplained - dot(self._spread(dot(self.B, unexplained)), self.B)

    def unexplained(self, v: Array) -> tuple[Array, Array]:
        """What of v its entries on the basis do not account for, and the rounding in that."""
        known, (_, tolerance, total_weight) = self._on_basis(v), self.units
        unexplained = v - dot(known, self.B)
        whitened = solve_triangular(self.R, known / self._basis_scale, transposed=True)
        reach = jnp.linalg.norm(lax.stop_gradient(whitened)) + lax.rsqrt(total_weight)
        sizes = jnp.abs(v) + reach * self.lengths
        noise = tolerance * (sizes + dot(self._on_basis(sizes), jnp.abs(self.B)))
        return jnp.where(jnp.abs(unexplained) > noise, unexplained, 0), noise

    def null_vector(self, z: Array) -> Array:
        """The w in the null space with wᵀv = zᵀ·unexplained(v)."""
        return z.at[self.basis].add(-dot(self.B, z))

    def loss(self, w: Array, size: Array) -> Array:
        """About the error of w = S⁺v over ε, if v/lengths is a sum of this size.

        Dependent columns under a small ridge have small weights, and errors that are not small.
        Weights may also be small for a large ridge or a poor fit, which is no loss.
        """
        largest = jnp.abs(w * jnp.broadcast_to(self.lengths, w.shape)).max()
        size *= jnp.sqrt(self.units.tolerance / epsilon(w))  # long sums round more
        ratio = jnp.where(largest > 0, jnp.minimum(size / largest, self.condition), 0)
        return lax.stop_gradient(self.condition**2 * ratio)

    def for_many_solves(self) -> "Factor":
        """Once they are large, two products are several times quicker than four substitutions."""
        half = solve_triangular(self.R, jnp.eye(len(self.R), dtype=self.R.dtype))
        half /= self._basis_scale[:, None]
        return self._replace(inverse=(half.T, dot(self.B.T, self._spread(half))))

    @property
    def _basis_scale(self) -> Array:
        return self.units.scale[self.basis]

    def _on_basis(self, v: Array) -> Array:
        return jnp.where(self.alive, v[self.basis], 0)

    def _spread(self, v: Array) -> Array:
        return solve_factored(self.overlap, v)


def from_rows(M: Array, units: Units) -> Factor:
    """The factor of MᵀM."""
    norms = root(jnp.sum(M**2, axis=0))
    basis, alive, R, rest = gram_schmidt(M, units.tolerance * norms, units.scale)
    return factor_of(units, norms, basis, alive, R, rest, jnp.arange(len(norms)))


def gram_schmidt(M: Array, noise: Array, scale: Array) -> tuple[Array, Array, Array, Array]:
    """Take the largest remaining column and subtract it from the others, until only noise is left.

    Returns the columns taken, which places are in use, their triangle R, and the other columns in
    the same coordinates. Taking large columns first keeps the others' coefficients small.
    """
    d = M.shape[1]

    def eliminate(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple]:
        M, noise = carry
        left = root(jnp.sum(M**2, axis=0))
        independent = left > noise
        pivot = jnp.argmax(jnp.where(independent, left * scale, -1)).astype(jnp.int32)
        length = jnp.where(independent[pivot], left[pivot], 1)
        q = jnp.where(independent[pivot], M[:, pivot] / length, 0)
        others = independent & (jnp.arange(d) != pivot)
        row = jnp.where(others, dot(q, M), jnp.where(independent, length, 0))
        M = jnp.where(others[None], M - jnp.outer(q, row), 0)
        # A column inherits the rounding of each column that is subtracted from it.
        noise = jnp.hypot(noise, row / length * noise[pivot])
        return (M, noise), (pivot, independent[pivot], row)

    _, (basis, alive, rows) = lax.scan(eliminate, (M, noise), length=min(M.shape))
    R = jnp.where(alive[None], rows[:, basis], jnp.eye(len(basis), dtype=M.dtype))
    taken = jnp.any(alive[:, None] & (basis[:, None] == jnp.arange(d)[None]), axis=0)
    return basis, alive, R, jnp.where(taken[None], 0, rows)


def factor_of(
    units: Units, norms: Array, basis: Array, alive: Array, R: Array, rest: Array, columns: Array
) -> Factor:
    """The factor, given that A[:, basis] = QR, and A[:, columns] = Q·rest where it is dependent."""
    m, d = len(basis), len(norms)
    lengths = jnp.where(alive, norms[basis], 1)
    C = solve_triangular(R, rest)
    # A duplicate's coefficient should be exactly 1, or an offset of 1e8 magnifies the difference.
    grid = 2.0 ** (precision(C.dtype).bits // 3)
    rounding = jnp.round(C * grid) / grid - C
    slack = units.tolerance * norms[columns][None] / lengths[:, None]
    C += jnp.where(jnp.abs(rounding) <= slack, rounding, 0)
    C = C * units.scale[columns][None] / units.scale[basis][:, None]

    own = alive[:, None] & (basis[:, None] == jnp.arange(d)[None])
    B = own.astype(C.dtype).at[:, columns].add(C)
    overlap = cholesky(jnp.eye(m, dtype=C.dtype) + dot(C, C.T))
    condition = condition_of(R, lengths)
    rank, needs_refining = alive.sum(), jnp.bool_(True)
    return Factor(basis, alive, R, B, overlap, units, norms, rank, condition, needs_refining)


def condition_of(R: Array, lengths: Array) -> Array:
    """1/σ_min of R with its columns divided by their lengths, by inverse iteration."""
    R = R / lengths[None]

    def iterate(_: Array, v: Array) -> Array:
        return solve_factored(R, v / jnp.linalg.norm(v))

    return jnp.sqrt(jnp.linalg.norm(lax.fori_loop(0, 4, iterate, generic_vector(R[0]))))
