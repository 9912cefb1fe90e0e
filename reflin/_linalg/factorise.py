"""Two routes to the factor of AᵀA, and the choice of the quickest that is accurate.

Both judge rank column by column, so the units of a feature never decide whether it counts. Both
put large columns into the basis first, which keeps the other columns' coefficients small.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from reflin._compile import branch, compiled
from reflin._linalg import gram
from reflin._linalg.centred import Centred, Units
from reflin._linalg.factor import Factor, factor_of
from reflin._numerics import dot, epsilon, generic_vector, root

SMALL_WORK = 2**24  # below this many operations the accurate route costs nothing
MAX_SIDE = 10_000  # the factor is square, with the smaller of n and d as its side
MAX_DEPENDENT = 64  # columns that the quick route can express in the others


def factorise(A: Centred, scatter: Array | None = None) -> Factor:
    """`scatter` is that of the data in its original units, if the caller has it already."""
    n, d = A.data.X.shape
    rows = n if A.ridge_root is None else n + d
    if min(rows, d) > MAX_SIDE:
        raise ValueError(
            f"{n:,} rows of {d:,} features are too many to factorise: the limit is {MAX_SIDE:,} "
            "features, or as many rows if there is no ridge or shrinkage. LeastSquaresDescent has "
            "no limit"
        )

    def accurate() -> Factor:
        return _by_gram_schmidt(_compressed(A), A.units)

    if rows <= d or rows * d * d <= SMALL_WORK:
        return accurate()
    factor, null = _by_cholesky(_scatter(A, scatter), A.units)
    return branch(_may_be_trusted(A, factor, null), lambda: factor, accurate)


@compiled
def _scatter(A: Centred, known: Array | None) -> Array:
    scale = A.units.scale
    S = gram.scatter(A) if known is None else known / scale[None] / scale[:, None]
    return S if A.ridge_root is None else S + jnp.diag(A.ridge_diagonal**2)


@compiled
def _by_cholesky(S: Array, units: Units) -> tuple[Factor, Array]:
    """The quick route; and a mixture of the directions that it takes to be null."""
    d, eps = len(S), epsilon(S)
    norms = root(jnp.diag(S))
    order = jnp.argsort(-norms * units.scale).astype(jnp.int32)
    sizes = jnp.where(norms > 0, norms, 1)[order]
    S = S[order][:, order] / jnp.outer(sizes, sizes)
    identity = jnp.eye(d, dtype=S.dtype)
    # With a slight shift Cholesky gets past a dependent column, and marks it by a tiny pivot.
    alive = jnp.diag(_cholesky(lax.stop_gradient(S) + 64 * eps * identity)) > eps**0.2
    R = _cholesky(jnp.where(alive[:, None] & alive[None], S, identity))

    dependent = ~alive & (norms[order] != 0)
    (places,) = jnp.nonzero(dependent, size=min(d, MAX_DEPENDENT), fill_value=d)
    earlier = alive[:, None] & (jnp.arange(d)[:, None] < places[None]) & (places[None] < d)
    projections = jnp.where(earlier, solve_triangular(R, S[:, places] * earlier, trans="T"), 0)
    C = solve_triangular(R, projections) * sizes[places][None] / sizes[:, None]
    columns = order.at[places].get(mode="fill", fill_value=d)
    factor = factor_of(units, norms, order, alive, R * jnp.where(alive, sizes, 1)[None], C, columns)

    dropped = jnp.where(alive, 0, generic_vector(norms) / sizes)
    mix = jnp.zeros_like(norms).at[order].set(dropped) / units.scale
    null = lax.stop_gradient(mix.at[order].add(-dot(factor.B, mix)))
    return factor._replace(quick=jnp.bool_(True)), null


def _cholesky(S: Array) -> Array:
    return jnp.linalg.cholesky(S, upper=True, symmetrize_input=False)


@compiled
def _may_be_trusted(A: Centred, factor: Factor, null: Array) -> Array:
    """The scatter cannot tell a dependent column from a nearly dependent one, but the data can."""
    scaled = null * A.units.scale
    left = lax.cond(
        null.any(),
        lambda: dot(A.data.weight, A.scores(null) ** 2) + jnp.sum((A.ridge_diagonal * scaled) ** 2),
        lambda: jnp.zeros_like(null[0]),
    )
    allowed = A.units.tolerance * factor.condition * jnp.linalg.norm(scaled * factor.norms)
    return (factor.condition**2 <= epsilon(null) ** (-1 / 3)) & (jnp.sqrt(left) <= allowed)


@compiled
def _compressed(A: Centred) -> Array:
    """A itself if it is small or wide; otherwise triangles with its scatter, by QR in blocks."""
    n, d = A.data.X.shape

    def absorb(R: Array, *block: Any) -> Any:
        return jnp.linalg.qr(jnp.concatenate([R, A.rows(*block)]), mode="r")

    if n <= d or (n * d * d <= SMALL_WORK and A.data.sharding is None):
        M = A.rows(A.data, A.groups)
    else:
        empty = jnp.zeros((d, d), A.data.t.dtype)
        M = A.data.fold(absorb, empty, A.groups, rows=max(8 * d, 1024)).reshape(-1, d)
    return M if A.ridge_root is None else jnp.concatenate([M, jnp.diag(A.ridge_diagonal)])


@compiled
def _by_gram_schmidt(M: Array, units: Units) -> Factor:
    """The accurate route: take the largest remaining column, and subtract it from the others."""
    d = M.shape[1]
    norms = root(jnp.sum(M**2, axis=0))

    def eliminate(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple]:
        M, noise = carry
        left = root(jnp.sum(M**2, axis=0))
        independent = left > noise
        pivot = jnp.argmax(jnp.where(independent, left * units.scale, -1)).astype(jnp.int32)
        length = jnp.where(independent[pivot], left[pivot], 1)
        q = jnp.where(independent[pivot], M[:, pivot] / length, 0)
        others = independent & (jnp.arange(d) != pivot)
        row = jnp.where(others, dot(q, M), jnp.where(independent, length, 0))
        M = jnp.where(others[None], M - jnp.outer(q, row), 0)
        # A column inherits the rounding of each column that is subtracted from it.
        noise = jnp.hypot(noise, lax.stop_gradient(row / length) * noise[pivot])
        return (M, noise), (pivot, independent[pivot], row)

    start = M, lax.stop_gradient(units.tolerance * norms)
    _, (basis, alive, rows) = lax.scan(eliminate, start, length=min(M.shape))
    R = jnp.where(alive[None], rows[:, basis], jnp.eye(len(basis), dtype=M.dtype))
    in_basis = jnp.zeros(d, bool).at[basis].max(alive)
    C = solve_triangular(R, jnp.where(in_basis[None], 0, rows))
    return factor_of(units, norms, basis, alive, R, C, jnp.arange(d))
