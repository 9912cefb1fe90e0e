"""Ledoit and Wolf's estimate of how far to shrink a correlation matrix R towards I."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from reflin._core.numerics import dot, epsilon, root
from reflin._runtime.compile import compiled


@compiled
def intensity(A: Any) -> Array:
    """γ = min(1, Σ_i ‖z_i·z_iᵀ − R‖²/n² / ‖R − I‖²), for the standardised rows z_i of a `Centred`.

    Constant columns take no part.
    """
    (n, d), squares = A.X.shape, column_squares(A)
    inverse = jnp.where(squares > 0, 1 / root(jnp.where(squares > 0, squares, 1)), 0)

    def update(totals: tuple[Array, Array], block: Any, groups: Array, weight: Array) -> tuple:
        Z = A.rows(block, groups, weight) * inverse[None]
        fourth = jnp.sum(jnp.sum(Z**2, axis=1) ** 2 / jnp.where(weight > 0, weight, 1))
        return totals[0] + fourth, totals[1] + (dot(Z, Z.T) if n < d else dot(Z.T, Z))

    zeros = jnp.zeros((), squares.dtype), jnp.zeros((min(n, d),) * 2, squares.dtype)
    if n < d:  # ZZᵀ has the norm of R = ZᵀZ
        fourth, R = update(zeros, A.X, A.groups, A.weight)
    else:
        fourth, R = (x.sum(axis=0) for x in A.X.fold(update, zeros, A.groups, A.weight, rows=1024))
    size, noise = jnp.sum(R**2), 64 * epsilon(R)
    error, distance = fourth - size / A.units.total_weight, size - jnp.sum(squares > 0)
    real = (error > noise * fourth) & (distance > noise * size)
    return jnp.where(real, jnp.minimum(1, error / jnp.where(real, distance, 1)), 0)


def column_squares(A: Any) -> Array:
    zeros = jnp.zeros_like(A.units.scale)
    return A.fold(lambda total, rows: total + jnp.sum(rows**2, axis=0), zeros).sum(axis=0)
