"""A ridge in the n × n form: w = Zᵀ(ZZᵀ + λI)⁻¹z."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from reflin._core.numerics import dot, epsilon, only_if, root
from reflin._linalg.lapack import cholesky, solve_triangular, triangle


class RowSpace(NamedTuple):
    Z: Array
    ridge: Array
    H: Array  # HHᵀ = (ZZᵀ + λI)⁻¹, on the mixtures of rows that are not 0. It has no derivative
    rank: Array
    condition: Array

    def shortest(self, z: Array) -> tuple[Array, Array]:
        """The w that minimises ‖Zw − z‖² + λ‖w‖², and the share of z that it misses."""

        def times(c: Array) -> Array:
            return dot(self.Z, dot(c, self.Z)) + self.ridge * c

        def over(_: Any, z: Array) -> Array:
            return dot(self.H, dot(z, self.H))

        c = lax.custom_linear_solve(times, z, over, symmetric=True)
        w = dot(c, self.Z)
        # ZZᵀ has the square of Z's condition number, and one refinement undoes that.
        Z, z, missed, first = lax.stop_gradient((self.Z, z, self.ridge * c, w))
        w += dot(over(None, z - missed - dot(Z, first)), Z)
        return w, root(dot(missed, missed) / jnp.where(z.any(), dot(z, z), 1))


def row_space(Z: Array, ridge: Any, idle: Array, tolerance: Array) -> RowSpace:
    """`idle` projects onto mixtures of rows that are known to be 0. No z has a part along them."""
    rows, fixed, idle, tolerance = lax.stop_gradient((Z, ridge, idle, tolerance))
    G, identity, known = dot(rows, rows.T), jnp.eye(len(Z), dtype=Z.dtype), jnp.trace(idle)
    typical = jnp.trace(G) / len(Z) + fixed
    H = solve_triangular(cholesky(G + fixed * identity + typical * idle), identity)

    def by_singular_values() -> tuple[Array, Array]:
        """Squares nothing, and leaves out the rows that depend on others."""
        _, sizes, V = sequential_vmap(lambda R: tuple(jnp.linalg.svd(R)))(triangle(rows.T))
        real = sizes > tolerance * sizes[0]
        return V.T * jnp.where(real, lax.rsqrt(sizes**2 + fixed), 0)[None], real.sum()

    rank = len(Z) - jnp.round(known).astype(int)
    doubtful = ~(typical * jnp.sum(H**2) <= epsilon(Z) ** -0.5)
    H, rank = only_if(doubtful, by_singular_values, (H, rank))
    condition = jnp.maximum(1, root(typical * jnp.sum(H**2)))
    return RowSpace(Z, jnp.asarray(ridge, Z.dtype), H, rank, condition)
