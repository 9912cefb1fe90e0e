"""S⁻¹v from products with S alone."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import dot, epsilon

MAX_ITERATIONS = 20_000


def conjugate_gradients(
    times: Callable[[Array], Array], v: Array, diagonal: Array, scaled: bool, rank: int
) -> Array:
    """For a positive definite S with this diagonal and about `rank` different eigenvalues.

    The residual is measured in each column's own unit, so that a large column hides no other.
    """
    unit = jnp.where(v.any(), jnp.abs(v).max(), 1)  # so that no square overflows
    v, limit = v / unit, min(100 + 20 * rank, MAX_ITERATIONS)
    small = epsilon(v) ** (4 / 3) * dot(v, v / diagonal)

    def unfinished(carry: tuple) -> Array:
        k, _, r, *_ = carry
        return (k < limit) & (dot(r, r / diagonal) > small)

    def iterate(carry: tuple) -> tuple:
        k, w, r, p, earlier = carry
        z = r / diagonal if scaled else r
        size = dot(r, z)
        p = z + size / earlier * p
        Sp = times(p)
        step = size / dot(p, Sp)
        return k + 1, w + step * p, r - step * Sp, p, size

    zeros = jnp.zeros_like(v)
    w = lax.while_loop(unfinished, iterate, (0, zeros, v, zeros, jnp.ones_like(unit)))[1]
    return jnp.where(jnp.isfinite(diagonal).all(), unit * w, jnp.nan)
