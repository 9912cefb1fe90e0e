"""uint8 rows in float64: their sums are exact in narrower, quicker types."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from reflin._core.design import Design
from reflin._core.numerics import dot, per_class
from reflin._designs import pixel_kernels
from reflin._designs.blocks import Blocks
from reflin._linalg.centred import Centred
from reflin._runtime import in_place
from reflin._runtime.compile import compiled, cpu_multiplies_bfloat16

# Pixels less 128 have products up to 2¹⁴, so 2¹⁰ of them add up exactly in float32.
SHIFT = 128


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Pixels(Blocks):
    levels: ClassVar[int] = 1  # X times this is the pixels

    def products(self, A: Centred) -> Array:
        """The scatter from exact integer sums, at the speed of float32."""
        if not A.unweighted:
            return super().products(A)

        def shifted(block: Any, _: Array, weight: Array) -> Array:
            pixels = block.X if self.levels == 1 else jnp.round(block.X * self.levels)
            pixels = jnp.where(weight[:, None] > 0, pixels.astype(jnp.uint8), SHIFT)
            return (pixels ^ SHIFT).view(jnp.int8)  # less 128, in one byte

        products = self._symmetric_product(A, shifted, self._narrow)
        counts = A.means.counts[:, None]
        means = A.means.origins * self.levels - SHIFT + A.means.offsets * self.levels
        sums, nearest = jnp.round(counts * means), jnp.round(means)
        rest = sums - counts * nearest
        # About the integer nearest each mean, which is exact and leaves nothing large to cancel.
        about_nearest = products - dot(sums.T, nearest) - dot(nearest.T, rest)
        unit = self.levels * A.units.scale
        return (about_nearest - dot(rest.T, rest / jnp.maximum(counts, 1))) / jnp.outer(unit, unit)

    def among(self, block: Any) -> Array:
        """In bytes, which an accelerator's matrix units multiply exactly."""
        d, shifted = self.shape[1], (block.X ^ SHIFT).view(jnp.int8)
        if d * SHIFT**2 >= 2**31:
            return super().among(block)
        products = jnp.matmul(
            shifted, shifted.T, precision="highest", preferred_element_type="int32"
        )
        shifts = SHIFT * (block.x.sum(axis=1) - d * SHIFT / 2)
        return products.astype(self.dtype) + shifts[:, None] + shifts[None] + self.one

    @property
    def _narrow(self) -> DTypeLike:
        """Each holds a shifted pixel. Matrix units take int8; some CPUs multiply bfloat16."""
        if not self.tuning.cpu:
            return jnp.int8
        return jnp.bfloat16 if cpu_multiplies_bfloat16() else jnp.float32


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Fractions(Pixels):
    """Pixels over 255 in float64, as most people hold images. Only the scatter reads them so."""

    levels: ClassVar[int] = 255
    among = Blocks.among


def are_fractions(X: Any) -> bool:
    """Whether X is pixels over 255, to one rounding. A glance spares most data the reading."""
    if not isinstance(X, np.ndarray) or X.dtype != np.float64 or _misses(X[:: len(X) // 8 + 1]):
        return False
    return not _all_misses(Blocks(in_place.put(X), X.dtype))


def _misses(x: Any) -> Any:
    pixels = (x.clip(0, 1) * 255).round()
    return (abs(x - pixels / 255) > pixels * (2.0**-52 / 255)).sum()


@compiled
def _all_misses(X: Blocks) -> Array:
    return X.sum(lambda block: _misses(block.x))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ManyPixels(Pixels):
    """Enough of them, on one CPU, to repay a kernel for each product.

    Pixels are too small for centring after the product to cost digits.
    """

    def times(self, w: Array) -> Array:
        return pixel_kernels.products(self.X, w)

    def weighted_sum(self, c: Array) -> Array:
        return pixel_kernels.weighted_sum(self.X, c)

    def scores_and_back(self, a: Array, slopes: Any, *columns: Array) -> tuple[Array, Array]:
        return Design.scores_and_back(self, a, slopes, *columns)

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        return self.scores(a), self.scores(jnp.abs(a))

    def centred_scores(self, A: Centred, w: Array) -> Array:
        return self.times(w) - dot(A.means.origins + A.means.offsets, w)[A.groups]

    def centred_sum(self, A: Centred, c: Array) -> Array:
        means = A.means.origins + A.means.offsets
        totals = per_class(lambda k: jnp.where(A.groups == k, c, 0).sum(), len(means))
        return self.weighted_sum(c) - dot(totals, means)

    def sums_about(
        self, origins: Array, groups: Array, weight: Array, unweighted: bool
    ) -> tuple[Array, Array]:
        if len(origins) > 2 or not unweighted:
            return super().sums_about(origins, groups, weight, unweighted)
        members = [jnp.where(groups == k, weight, 0) for k in range(len(origins))]
        sums = [self.weighted_sum(c) - c.sum() * origins[k] for k, c in enumerate(members)]
        return jnp.stack(sums), jnp.full_like(origins[0], 255)
