"""One rank-revealing factorisation of the scatter S, by the quickest route that is accurate.

Both routes find a basis among the columns of A, a triangular R with RᵀR its scatter, and the
coefficients that give every other column from it. Rank is judged column by column, so the units
of a feature never decide whether it counts.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve, solve_triangular

from reflin._linalg import gram
from reflin._linalg.centred import Centred
from reflin._numerics import dot, epsilon, root

SMALL_WORK = 2**24  # below this many operations the accurate route costs nothing
MAX_SIDE = 10_000  # the factor is square, with the smaller of n and d as its side
MAX_DEPENDENT = 64  # columns that the quick route can express in the others


class Factor(NamedTuple):
    basis: Array  # (m,) columns of A, where m = min(n, d)
    alive: Array  # (m,) which of those places are in use
    R: Array  # (m, m), the identity in the other places
    B: Array  # (m, d): in the original units, centred X = centred X[:, basis] @ B
    overlap: Array  # (m, m) Cholesky factor of BBᵀ
    scale: Array  # (d,)
    norms: Array  # (d,) of the columns of A
    condition: Array  # 1/σ_min of the basis, with columns of norm 1
    quick: Array
    tolerance: Array
    total_weight: Array

    @property
    def rank(self) -> Array:
        return self.alive.sum()

    @property
    def error(self) -> Array:
        """The relative error of fitted values."""
        return epsilon(self.R) * jnp.where(self.quick, self.condition**2, self.condition)

    @property
    def root(self) -> Array:
        """A small matrix with the same scatter as the data."""
        return dot(self.R * self.scale[self.basis][None], self.B)

    def solve(self, v: Array) -> Array:
        """S⁺v, for v in the range of S."""
        return self._solve(self._on_basis(v))

    def split(self, v: Array) -> tuple[Array, Array]:
        """S⁺v and the part of v in the null space of S, which is exactly 0 if only rounding."""
        known, scale = self._on_basis(v), self.scale[self.basis]
        unexplained = v - dot(known, self.B)
        whitened = solve_triangular(self.R, known / scale, trans="T")
        reach = jnp.linalg.norm(lax.stop_gradient(whitened)) + lax.rsqrt(self.total_weight)
        sizes = jnp.abs(v) + reach * self.norms * self.scale
        noise = self.tolerance * (sizes + dot(self._on_basis(sizes), jnp.abs(self.B)))
        unexplained = jnp.where(jnp.abs(unexplained) > noise, unexplained, 0)
        in_range = self._spread(dot(self.B, unexplained))
        return self._solve(known + in_range), unexplained - dot(in_range, self.B)

    def _on_basis(self, v: Array) -> Array:
        return jnp.where(self.alive, v[self.basis], 0)

    def _spread(self, v: Array) -> Array:
        return cho_solve((self.overlap, True), v)

    def _solve(self, v: Array) -> Array:
        scale = self.scale[self.basis]
        on_basis = cho_solve((self.R, False), v / scale) / scale
        return dot(self._spread(on_basis), self.B)


def factorise(A: Centred, scatter: Array | None = None) -> Factor:
    """Factorise AᵀA. `scatter` is that matrix in the original units, if the caller has it."""
    n, d = A.data.X.shape
    rows = n if A.ridge_root is None else n + d
    if min(rows, d) > MAX_SIDE:
        raise ValueError(
            f"{n:,} rows of {d:,} features are too many to factorise: the limit is {MAX_SIDE:,} "
            "features, or as many rows if there is no ridge or shrinkage. LeastSquaresDescent has "
            "no limit"
        )
    if rows <= d or rows * d * d <= SMALL_WORK:
        return _accurate(A)
    S = gram.scatter(A) if scatter is None else scatter / A.scale[None] / A.scale[:, None]
    factor, accurate = _quick(A, S + jnp.diag(A.ridge_diagonal**2))
    return lax.cond(accurate, lambda: factor, lambda: _accurate(A))


def _quick(A: Centred, S: Array) -> tuple[Factor, Array]:
    """Cholesky's route, which squares the condition number; and whether it may be trusted."""
    d, eps = len(S), epsilon(S)
    norms = root(jnp.diag(S))
    order = jnp.argsort(-norms * A.scale).astype(jnp.int32)
    sizes = jnp.where(norms > 0, norms, 1)[order]
    S = S[order][:, order] / jnp.outer(sizes, sizes)
    identity = jnp.eye(d, dtype=S.dtype)
    # With a slight shift Cholesky gets past a dependent column, and marks it by a tiny pivot.
    pivots = jnp.diag(jnp.linalg.cholesky(lax.stop_gradient(S) + 64 * eps * identity))
    alive = pivots > eps**0.2
    R = jnp.linalg.cholesky(jnp.where(alive[:, None] & alive[None], S, identity)).T

    dependent = ~alive & (norms[order] > 0)
    (places,) = jnp.nonzero(dependent, size=min(d, MAX_DEPENDENT), fill_value=d)
    earlier = alive[:, None] & (jnp.arange(d)[:, None] < places[None]) & (places[None] < d)
    projections = jnp.where(earlier, solve_triangular(R, S[:, places] * earlier, trans="T"), 0)
    C = solve_triangular(R, projections) * sizes[places][None] / sizes[:, None]
    columns = order.at[places].get(mode="fill", fill_value=d)
    factor = _assemble(A, order, alive, R * jnp.where(alive, sizes, 1)[None], C, columns, norms)

    # The scatter cannot tell a dependent column from a nearly dependent one, but the data can.
    mix = jnp.where(norms > 0, _generic(norms) / jnp.where(norms > 0, norms, 1), 1) / A.scale
    mix = mix.at[order].multiply((~alive).astype(S.dtype))
    null = lax.stop_gradient(mix.at[order].add(-dot(factor.B, mix)))
    left = A.sum(lambda block: jnp.sum(dot(block, null * A.scale) ** 2))
    left += jnp.sum((A.ridge_diagonal * null * A.scale) ** 2)
    allowed = A.tolerance * factor.condition * jnp.linalg.norm(null * A.scale * norms)
    accurate = (
        jnp.isfinite(pivots).all()
        & (dependent.sum() <= MAX_DEPENDENT)
        & (factor.condition**2 <= eps ** (-1 / 3))
        & (jnp.sqrt(left) <= allowed)
    )
    return factor._replace(quick=jnp.bool_(True)), accurate


def _accurate(A: Centred) -> Factor:
    """Gram-Schmidt on the rows themselves, taking the largest remaining column first."""
    M = _compressed(A)
    if A.ridge_root is not None:
        M = jnp.concatenate([M, jnp.diag(A.ridge_diagonal)])
    d = M.shape[1]
    norms = root(jnp.sum(M**2, axis=0))

    def eliminate(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple]:
        M, noise = carry
        left = root(jnp.sum(M**2, axis=0))
        independent = left > noise
        pivot = jnp.argmax(jnp.where(independent, left * A.scale, -1)).astype(jnp.int32)
        length = jnp.where(independent[pivot], left[pivot], 1)
        q = jnp.where(independent[pivot], M[:, pivot] / length, 0)
        row = jnp.where(independent, dot(q, M), 0).at[pivot].set(length)
        remains = independent & (jnp.arange(d) != pivot)
        M = jnp.where(remains[None], M - jnp.outer(q, row), 0)
        # A column inherits the rounding of each column that is subtracted from it.
        noise = jnp.hypot(noise, lax.stop_gradient(row / length) * noise[pivot])
        return (M, noise), (pivot, independent[pivot], row)

    start = M, lax.stop_gradient(A.tolerance * norms)
    _, (basis, alive, rows) = lax.scan(eliminate, start, length=min(M.shape))
    rows = jnp.where(alive[:, None], rows, 0)
    R = jnp.where(alive[None], rows[:, basis], jnp.eye(len(basis), dtype=M.dtype))
    in_basis = jnp.zeros(d, bool).at[basis].max(alive)
    C = solve_triangular(R, jnp.where(in_basis[None], 0, rows))
    return _assemble(A, basis, alive, R, C, jnp.arange(d), norms)


def _compressed(A: Centred) -> Array:
    """A itself if it is small or wide; otherwise a triangle with its scatter, by QR in blocks."""
    n, d = A.data.X.shape
    if n <= d or (n * d * d <= SMALL_WORK and A.data.sharding is None):
        return A.rows(A.data, A.groups)

    def absorb(R: Array, *block: Array) -> Array:
        return jnp.linalg.qr(jnp.concatenate([R, A.rows(*block)]), mode="r")  # type: ignore[arg-type]

    empty = jnp.zeros((d, d), A.scale.dtype)
    triangles = A.data.fold(absorb, empty, A.groups, rows=max(8 * d, 1024))
    return triangles.reshape(-1, d)


def _assemble(
    A: Centred, basis: Array, alive: Array, R: Array, C: Array, columns: Array, norms: Array
) -> Factor:
    """The factor, given A[:, columns] = A[:, basis] @ C for the dependent columns."""
    m, d = len(basis), len(norms)
    # A duplicate's coefficient should be exactly 1, or an offset of 1e8 magnifies the difference.
    grid = 2.0 ** (jnp.finfo(C.dtype).nmant // 3)
    rounding = lax.stop_gradient(jnp.round(C * grid) / grid - C)
    slack = A.tolerance * norms[columns][None] / jnp.where(alive, norms[basis], jnp.inf)[:, None]
    C += jnp.where(jnp.abs(rounding) <= slack, rounding, 0)
    C = C * A.scale[columns][None] / A.scale[basis][:, None]

    B = jnp.zeros((m, d), C.dtype).at[:, columns].set(C, mode="drop")
    B = B.at[jnp.arange(m), basis].add(alive.astype(C.dtype))
    overlap = jnp.linalg.cholesky(jnp.eye(m, dtype=C.dtype) + dot(C, C.T))
    condition = _condition(lax.stop_gradient(R / jnp.where(alive, norms[basis], 1)[None]))
    count = A.means.counts.sum()
    quick = jnp.bool_(False)
    return Factor(basis, alive, R, B, overlap, A.scale, norms, condition, quick, A.tolerance, count)


def _condition(R: Array) -> Array:
    """1/σ_min of R, by inverse iteration."""

    def iterate(_: Array, v: Array) -> Array:
        return cho_solve((R, False), v / jnp.linalg.norm(v))

    return jnp.sqrt(jnp.linalg.norm(lax.fori_loop(0, 4, iterate, _generic(R[0]))))


def _generic(like: Array) -> Array:
    """A fixed vector with no pattern that data would share."""
    return jnp.cos(jnp.arange(len(like), dtype=like.dtype) ** 2) + 1.5
