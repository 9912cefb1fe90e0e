"""Products of the data with itself: the scatter AᵀA and the dual's Gram matrix XXᵀ."""

import itertools

import jax.numpy as jnp
from jax import Array, lax

from reflin._compile import compiled
from reflin._linalg.centred import Centred
from reflin._numerics import dot
from reflin._samples import Samples

# Pixels less 128 have products up to 2¹⁴, so 2¹⁰ of them add up exactly in float32.
PIXEL_SHIFT = 128
BLOCK_ROWS = 1024
PANEL_COLUMNS = 200


def scatter(A: Centred) -> Array:
    """AᵀA, without the ridge's rows."""
    data = A.data
    if data.whole_pixels and data.t.dtype == jnp.float64:
        return _pixel_scatter(A) / jnp.outer(A.units.scale, A.units.scale)
    return _symmetric_product(data, A.rows, A.groups)


def _pixel_scatter(A: Centred) -> Array:
    """The scatter from exact integer sums, at the speed of float32."""

    def shifted(block: Samples, _: Array) -> Array:
        return jnp.where(block.present[:, None], block.X.astype(jnp.float32) - PIXEL_SHIFT, 0)

    products = _symmetric_product(A.data, shifted, A.groups)
    counts = A.means.counts[:, None]
    means = A.means.origins - PIXEL_SHIFT + A.means.offsets
    # Moving to the integer nearest each mean is exact, and leaves nothing large to cancel.
    sums, nearest = jnp.round(counts * means), jnp.round(means)
    rest = sums - counts * nearest
    about_nearest = products - dot(sums.T, nearest) - dot(nearest.T, rest)
    return about_nearest - dot(rest.T, rest / jnp.maximum(counts, 1))


def _symmetric_product(data: Samples, rows_of, groups: Array) -> Array:  # type: ignore[no-untyped-def]
    """BᵀB for the matrix B given block by block. Only the panels on one side are computed."""
    d, dtype = data.X.shape[1], data.t.dtype
    n_panels = min(8, -(-d // PANEL_COLUMNS))
    panels = list(itertools.pairwise(d * k // n_panels for k in range(n_panels + 1)))

    def update(totals: list[Array], block: Samples, groups: Array) -> list[Array]:
        B = rows_of(block, groups)
        return [
            total + dot(B[:, low:high].T, B[:, low:]).astype(dtype)
            for total, (low, high) in zip(totals, panels, strict=True)
        ]

    zeros = [jnp.zeros((high - low, d - low), dtype) for low, high in panels]
    totals = data.fold(update, zeros, groups, rows=BLOCK_ROWS)
    upper = jnp.concatenate(
        [jnp.pad(total.sum(0), ((0, 0), (d - total.shape[2], 0))) for total in totals]
    )
    return jnp.triu(upper) + jnp.triu(upper, 1).T


@compiled
def gram(data: Samples) -> Array:
    """XXᵀ."""
    return lax.dot_general(data.x, data.x, (((1,), (1,)), ((), ())), precision="highest")
