"""A rank-revealing factor of the scatter S, and what it solves.

It holds a basis among the columns of A, a triangular R with RᵀR the scatter of that basis, and the
coefficients that give every other column from it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve, solve_triangular

from reflin._compile import compiled
from reflin._linalg.centred import Units
from reflin._numerics import dot, epsilon, generic_vector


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
    def root(self) -> Array:
        """A small matrix with the same scatter as the data."""
        return dot(self.R * self._basis_scale[None], self.B)

    def solve(self, v: Array) -> Array:
        """S⁺v, for v in the range of S."""
        if self.inverse is None:
            return self._solve(self._on_basis(v))
        return dot(self.inverse[1], dot(self.inverse[0], self._on_basis(v)))

    def split(self, v: Array) -> tuple[Array, Array]:
        """S⁺v and the part of v in the null space of S, which is exactly 0 if only rounding."""
        known, (scale, tolerance, total_weight) = self._on_basis(v), self.units
        unexplained = v - dot(known, self.B)
        whitened = solve_triangular(self.R, known / self._basis_scale, trans="T")
        reach = jnp.linalg.norm(lax.stop_gradient(whitened)) + lax.rsqrt(total_weight)
        sizes = jnp.abs(v) + reach * self.norms * scale
        noise = tolerance * (sizes + dot(self._on_basis(sizes), jnp.abs(self.B)))
        unexplained = jnp.where(jnp.abs(unexplained) > noise, unexplained, 0)
        in_range = self._spread(dot(self.B, unexplained))
        return self._solve(known + in_range), unexplained - dot(in_range, self.B)

    @property
    def _basis_scale(self) -> Array:
        return self.units.scale[self.basis]

    def _on_basis(self, v: Array) -> Array:
        return jnp.where(self.alive, v[self.basis], 0)

    def _spread(self, v: Array) -> Array:
        return cho_solve((self.overlap, False), v)

    def _solve(self, v: Array) -> Array:
        on_basis = cho_solve((self.R, False), v / self._basis_scale) / self._basis_scale
        return dot(self._spread(on_basis), self.B)


def for_many_solves(factor: Factor) -> Factor:
    """Two products are several times quicker than four triangular solves, once they are large."""
    return factor._replace(inverse=_inverse(factor)) if len(factor.R) >= 128 else factor


@compiled
def _inverse(factor: Factor) -> tuple[Array, Array]:
    half = solve_triangular(factor.R, jnp.eye(len(factor.R), dtype=factor.R.dtype))
    half /= factor._basis_scale[:, None]
    return half.T, dot(factor.B.T, factor._spread(half))


def factor_of(
    units: Units, norms: Array, basis: Array, alive: Array, R: Array, rest: Array, columns: Array
) -> Factor:
    """The factor, given that A[:, basis] = QR, and A[:, columns] = Q·rest where it is dependent."""
    m, d = len(basis), len(norms)
    lengths = jnp.where(alive, norms[basis], 1)
    C = solve_triangular(R, rest)
    # A duplicate's coefficient should be exactly 1, or an offset of 1e8 magnifies the difference.
    grid = 2.0 ** (jnp.finfo(C.dtype).nmant // 3)
    rounding = lax.stop_gradient(jnp.round(C * grid) / grid - C)
    slack = units.tolerance * norms[columns][None] / lengths[:, None]
    C += jnp.where(jnp.abs(rounding) <= slack, rounding, 0)
    C = C * units.scale[columns][None] / units.scale[basis][:, None]

    own = alive[:, None] & (basis[:, None] == jnp.arange(d)[None])
    B = own.astype(C.dtype).at[:, columns].add(C)
    overlap = jnp.linalg.cholesky(jnp.eye(m, dtype=C.dtype) + dot(C, C.T), upper=True)
    condition = condition_of(R, lengths)
    rank, needs_refining = alive.sum(), jnp.bool_(True)
    return Factor(basis, alive, R, B, overlap, units, norms, rank, condition, needs_refining)


def condition_of(R: Array, lengths: Array) -> Array:
    """1/σ_min of R with its columns divided by their lengths, by inverse iteration."""
    R = lax.stop_gradient(R / lengths[None])

    def iterate(_: Array, v: Array) -> Array:
        return cho_solve((R, False), v / jnp.linalg.norm(v))

    return jnp.sqrt(jnp.linalg.norm(lax.fori_loop(0, 4, iterate, generic_vector(R[0]))))
