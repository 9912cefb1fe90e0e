"""All that least squares and Fisher need to know of any number of rows."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from reflin._core.scatter import Means
from reflin._linalg.lapack import triangle


class Summary(NamedTuple):
    means: Means
    root: Any  # rows with rootᵀ·root = S_w
    tolerance: Any  # the relative size of the rounding in a column of the root

    def merge(self, other: Self) -> "Summary":
        """The summary of both sets of rows. QR keeps its root to d rows, and squares nothing."""
        means = jax.tree.map(lambda *both: jnp.stack(both), self.means, other.means)
        roots = jnp.concatenate([self.root, other.root])
        both = joined(Summary(means, roots, jnp.maximum(self.tolerance, other.tolerance)))
        return both._replace(root=triangle(both.root))


def joined(parts: Summary) -> Summary:
    """The summary of several sets of rows, from theirs along a first axis."""
    counts, origins, offsets = parts.means
    total, (K, d) = counts.sum(axis=0), origins.shape[1:]
    shared = origins[jnp.argmax(counts > 0, axis=0), jnp.arange(K)]
    moves = jnp.where(counts[..., None] > 0, (origins - shared[None]) + offsets, 0)
    shares = counts / jnp.where(total > 0, total, 1)[None]
    mean = jnp.sum(shares[..., None] * moves, axis=0)
    # The scatter of several groups is their own, plus that of their means.
    between = jnp.sqrt(counts)[..., None] * (moves - mean[None])
    root = jnp.concatenate([parts.root.reshape(-1, d), between.reshape(-1, d)])
    return Summary(Means(total, shared, mean), root, parts.tolerance.max())
