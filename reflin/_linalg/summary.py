"""All that least squares and Fisher need to know of any number of rows."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp

from reflin._core.scatter import Means
from reflin._linalg.lapack import triangle


class Summary(NamedTuple):
    means: Means
    root: Any  # at most d rows, with rootᵀ·root = S_w
    tolerance: Any  # the relative size of the rounding in a column of the root

    def merge(self, other: Self) -> "Summary":
        """The summary of both sets of rows. Roots merge by QR, so nothing is squared."""
        old, new = self.means, other.means
        counts = old.counts + new.counts
        share = (new.counts / jnp.where(counts > 0, counts, 1))[:, None]
        origins = jnp.where(old.counts[:, None] > 0, old.origins, new.origins)
        moves = (new.origins - origins) + (new.offsets - old.offsets)
        # The scatter of two groups is their own two, plus that of their means.
        between = jnp.sqrt(old.counts[:, None] * share) * moves
        return Summary(
            Means(counts, origins, old.offsets + share * moves),
            triangle(jnp.concatenate([self.root, other.root, between])),
            jnp.maximum(self.tolerance, other.tolerance),
        )
