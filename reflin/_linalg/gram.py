"""Products of the data with itself: the scatter AᵀA and the dual's Gram matrix XXᵀ."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from reflin._compile import compiled, cpu_multiplies_bfloat16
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
    return _symmetric_product(data, A.rows, A.groups, data.t.dtype)


def _pixel_scatter(A: Centred) -> Array:
    """The scatter from exact integer sums, at the speed of float32."""

    def shifted(block: Samples, _: Array) -> Array:
        pixels = jnp.where(block.present[:, None], block.X, PIXEL_SHIFT)
        return (pixels ^ PIXEL_SHIFT).view(jnp.int8)  # less 128, in one byte

    products = _symmetric_product(A.data, shifted, A.groups, _pixel_float())
    counts = A.means.counts[:, None]
    means = A.means.origins - PIXEL_SHIFT + A.means.offsets
    # Moving to the integer nearest each mean is exact, and leaves nothing large to cancel.
    sums, nearest = jnp.round(counts * means), jnp.round(means)
    rest = sums - counts * nearest
    about_nearest = products - dot(sums.T, nearest) - dot(nearest.T, rest)
    return about_nearest - dot(rest.T, rest / jnp.maximum(counts, 1))


def _symmetric_product(
    data: Samples, rows_of: Callable[..., Array], groups: Array, narrow: DTypeLike
) -> Array:
    """BᵀB for the matrix B given block by block. Only the panels on one side are computed."""
    d, dtype = data.X.shape[1], data.t.dtype
    n_panels = min(8, -(-d // PANEL_COLUMNS))
    panels = list(itertools.pairwise([*(d * k // n_panels // 16 * 16 for k in range(n_panels)), d]))

    def update(totals: list[Array], block: Samples, groups: Array) -> list[Array]:
        columns = lax.optimization_barrier(rows_of(block, groups)).T.astype(narrow)
        return [
            total + _row_products(columns[low:high], columns[low:]).astype(dtype)
            for total, (low, high) in zip(totals, panels, strict=True)
        ]

    zeros = [jnp.zeros((high - low, d - low), dtype) for low, high in panels]
    totals = data.fold(update, zeros, groups, rows=BLOCK_ROWS)
    upper = jnp.concatenate(
        [jnp.pad(total.sum(0), ((0, 0), (d - total.shape[2], 0))) for total in totals]
    )
    return jnp.triu(upper) + jnp.triu(upper, 1).T


class Gram(NamedTuple):
    """XXᵀ, as products[i, j] + shifts[i] + shifts[j]. For pixels this halves it, and is exact."""

    products: Array
    shifts: Array

    def row(self, i: Array) -> Array:
        return self.products[i].astype(self.shifts.dtype) + self.shifts[i] + self.shifts


@compiled
def gram(data: Samples) -> Gram:
    d = data.X.shape[1]
    if not data.whole_pixels or d > BLOCK_ROWS or data.t.dtype != jnp.float64:
        return Gram(_row_products(data.x, data.x), jnp.zeros_like(data.t))
    shifted = (data.x - PIXEL_SHIFT).astype(_pixel_float())
    shifts = PIXEL_SHIFT * (data.x.sum(axis=1) - d * PIXEL_SHIFT / 2)
    return Gram(_row_products(shifted, shifted), shifts)


def _pixel_float() -> DTypeLike:
    """Both hold a shifted pixel exactly. bfloat16 is quicker only where it is not emulated."""
    return jnp.bfloat16 if cpu_multiplies_bfloat16() else jnp.float32


def _row_products(A: Array, B: Array) -> Array:
    """ABᵀ, summed in float32 at least."""
    dtype = jnp.promote_types(A.dtype, jnp.float32)
    return jnp.einsum("ik,jk->ij", A, B, precision="highest", preferred_element_type=dtype)
