"""How a factor changes with its rows, to first order. This is its derivative, by any route.

The routes themselves are never differentiated: a QR has no derivative on dependent columns.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from reflin._core.numerics import dot
from reflin._linalg.factor import Factor
from reflin._linalg.lapack import solve_triangular

BLOCK_ROWS = 1024


def factor(old: Factor, _at: tuple, A: Any) -> Factor:
    """That of a `Centred` with nearly the rows that gave the old one, and so the same basis."""
    ratios = old.units.scale[old.basis][:, None] / old.units.scale[None]

    def update(totals: tuple[Array, Array], rows: Array) -> tuple[Array, Array]:
        chosen = jnp.where(old.alive[None], rows[:, old.basis], 0)
        Q, unexplained = _under(old.R, chosen.T), rows - dot(chosen, old.B * ratios)
        return totals[0] + dot(Q, Q.T), totals[1] + dot(Q, unexplained)

    zeros = jnp.zeros_like(old.R), jnp.zeros_like(old.B)
    totals = jax.tree.map(lambda x: x.sum(0), A.fold(update, zeros, A.X.block_of(BLOCK_ROWS)))
    if A.ridge_root is not None:
        totals = update(totals, jnp.diag(A.ridge_diagonal))
    change = solve_triangular(old.R, totals[1]) / ratios
    half = dot(_under(old.overlap, old.B), _under(old.overlap, change).T)
    return old._replace(
        R=_moved_root(old.R, totals[0] - jnp.diag(old.alive)),
        B=old.B + change,
        overlap=_moved_root(old.overlap, half + half.T),
        units=A.units,
    )


def _under(R: Array, V: Array) -> Array:
    return solve_triangular(R, V, transposed=True)


def _moved_root(R: Array, E: Array) -> Array:
    """The triangular root of Rᵀ(I + E)R, for a small symmetric E."""
    return R + dot(jnp.triu(E) - jnp.diag(jnp.diag(E)) / 2, R)
