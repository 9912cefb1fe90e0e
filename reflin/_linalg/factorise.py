"""Two routes to the factor of AᵀA, and the choice of the quickest that is accurate.

The accurate route is Gram-Schmidt on the rows. The quick route takes the scatter matrix, which
squares the condition number, for all but the few most doubtful columns. Both judge rank column by
column, so the units of a feature never decide whether it counts.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from reflin._core.numerics import dot, epsilon, root
from reflin._linalg.centred import Centred
from reflin._linalg.factor import Factor, condition_of, factor_of, from_rows, gram_schmidt
from reflin._linalg.lapack import cholesky, solve_triangular, triangle
from reflin._runtime.compile import branch, compiled

SMALL_WORK = 2**24  # below this many operations the accurate route costs nothing
MAX_SIDE = 10_000  # the factor is square, with the smaller of n and d as its side
FEW_DOUBTFUL, MANY_DOUBTFUL = 8, 48
DOUBTFUL_PIVOT = 0.05
RESIDUAL_ROWS = 240
MAX_UNCOMPRESSED_ROWS = 128
ONE_THREAD_ENTRIES = 8192  # past this OpenBLAS splits each step of a QR, and stalls on busy cores
MAX_SIZE_RATIO = 2**10  # of a dependent column to the columns that it depends on


_from_rows = compiled(from_rows)


def accurately(A: Centred) -> Factor:
    _check_size(A)
    return _from_rows(_compressed(A), A.units)


def quickly(A: Centred, small_work: int) -> Factor:
    """The quick route, unless the work is small or the result is not to be trusted."""
    rows, d = _check_size(A)
    if rows <= d or rows * d * d <= small_work or d <= FEW_DOUBTFUL:
        return accurately(A)
    S, pivots, doubtful = _scatter_and_pivots(A)
    few = not isinstance(doubtful, jax.core.Tracer) and int(doubtful) <= FEW_DOUBTFUL
    factor, trusted = _from_scatter(
        A, S, pivots, k=FEW_DOUBTFUL if few else min(MANY_DOUBTFUL, d - 1)
    )
    return branch(trusted, lambda: factor, lambda: accurately(A))


def check_side(n: int, d: int, with_ridge: bool = False) -> None:
    """A ridge adds d rows, unless the n × n form serves."""
    if min(n + d * with_ridge, d) > MAX_SIDE:
        raise ValueError(
            f"{n:,} rows of {d:,} features are too many to factorise: the limit is {MAX_SIDE:,} "
            "features or rows, whichever are fewer, and with a ridge or shrinkage on sharded rows "
            f'or backend="dense", {MAX_SIDE:,} features. LeastSquaresDescent has no limit'
        )


def _check_size(A: Centred) -> tuple[int, int]:
    (n, d), with_ridge = A.X.shape, A.ridge_root is not None
    check_side(n, d, with_ridge)
    return n + d * with_ridge, d


@compiled
def _compressed(A: Centred) -> Array:
    """A itself if it is short or wide; otherwise triangles with its scatter, by QR."""
    n, d = A.X.shape
    if n <= d or A.X.is_small:
        M = A.rows(A.X, A.groups, A.weight)
        # LAPACK is far quicker than Gram-Schmidt, but loses light rows beside very heavy ones.
        M = triangle(M) if A.unweighted and n > max(MAX_UNCOMPRESSED_ROWS, d) else M
    else:
        M = A.fold(_absorb, jnp.zeros((d, d), A.weight.dtype), rows=A.X.block_of(max(8 * d, 1024)))
    M = M.reshape(-1, d)
    return M if A.ridge_root is None else jnp.concatenate([M, jnp.diag(A.ridge_diagonal)])


@compiled
def _scatter_and_pivots(A: Centred) -> tuple[Array, Array, Array]:
    """AᵀA; the share of each column that no larger ones explain; and how many shares are small."""
    scale = A.units.scale
    S = sum(A.known) / scale[None] / scale[:, None] if A.known else A.X.products(A)
    S = S if A.ridge_root is None else S + jnp.diag(A.ridge_diagonal**2)
    norms = root(jnp.diag(S))
    order, sizes = jnp.argsort(-norms * scale), jnp.where(norms > 0, norms, 1)
    # With a slight shift Cholesky gets past a dependent column, and marks it by a tiny pivot.
    shifted = S / jnp.outer(sizes, sizes) + epsilon(S) ** 0.75 * jnp.eye(len(S), dtype=S.dtype)
    pivots = jnp.diag(cholesky(shifted[order][:, order]))[jnp.argsort(order)]
    pivots = jnp.where(norms > 0, pivots, 2)
    return S, pivots, jnp.sum(pivots < DOUBTFUL_PIVOT)


@functools.partial(compiled, static_argnames="k")
def _from_scatter(A: Centred, S: Array, pivots: Array, k: int) -> tuple[Factor, Array]:
    """The quick route, with k doubtful columns; and whether it may be trusted."""
    norms, (scale, tolerance, _) = root(jnp.diag(S)), A.units
    doubtful, sure = jnp.split(jnp.argsort(pivots).astype(jnp.int32), [k])
    varies = norms[sure] > 0
    R = cholesky(S[sure][:, sure] + jnp.diag((~varies).astype(S.dtype)))
    P = solve_triangular(R, S[sure][:, doubtful], transposed=True)

    # What is left of the doubtful columns comes from the rows, and so does a correction to P.
    N = jnp.concatenate([jnp.eye(k, dtype=S.dtype), -solve_triangular(R, P)])
    N = N[jnp.argsort(jnp.concatenate([doubtful, sure]))]
    left, overlap = _residuals(A, N)
    correction = solve_triangular(R, overlap[sure], transposed=True)
    P, noise = P + correction, tolerance * _lengths(N * norms[:, None]) + 2 * _lengths(correction)
    taken, alive, R_left, rest = gram_schmidt(left, noise, scale[doubtful])

    is_taken = jnp.any(alive[:, None] & (taken[:, None] == jnp.arange(k)[None]), axis=0)
    factor = factor_of(
        A.units,
        norms,
        basis=jnp.concatenate([sure, doubtful[taken]]),
        alive=jnp.concatenate([varies, alive]),
        R=jnp.block([[R, jnp.where(alive[None], P[:, taken], 0)], [jnp.zeros_like(P.T), R_left]]),
        rest=jnp.concatenate([jnp.where(is_taken[None], 0, P), rest]),
        columns=doubtful,
    )
    limit, sizes = epsilon(S) ** (-1 / 6), norms * scale
    too_small = sizes[factor.basis][:, None] * MAX_SIZE_RATIO < sizes[doubtful][None]
    trusted = (condition_of(R, jnp.where(varies, norms[sure], 1)) <= limit) & ~jnp.any(
        too_small & (factor.B[:, doubtful] != 0)
    )
    return factor._replace(needs_refining=factor.condition > limit), trusted


def _residuals(A: Centred, N: Array) -> tuple[Array, Array]:
    """A few rows with the scatter of AN, and AᵀAN."""

    def update(totals: tuple[Array, Array], rows: Array) -> tuple[Array, Array]:
        E = dot(rows, N)
        R = functools.reduce(_absorb, jnp.array_split(E, pieces), totals[0])
        return R, totals[1] + dot(E.T, rows)

    k = N.shape[1]
    pieces = -(-RESIDUAL_ROWS // (ONE_THREAD_ENTRIES // k - k)) if A.X.tuning.cpu else 1
    zeros = jnp.zeros((k, k), N.dtype), jnp.zeros_like(N.T)
    triangles, overlaps = A.fold(update, zeros, rows=A.X.block_of(RESIDUAL_ROWS))
    left, overlap = triangles.reshape(-1, k), overlaps.sum(axis=0).T
    if A.ridge_root is None:
        return left, overlap
    ridge = A.ridge_diagonal[:, None]
    return jnp.concatenate([left, ridge * N]), overlap + ridge**2 * N


def _absorb(R: Array, rows: Array) -> Array:
    return triangle(jnp.concatenate([R, rows]))


def _lengths(columns: Array) -> Array:
    return jnp.linalg.norm(columns, axis=0)
