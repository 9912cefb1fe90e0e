"""A `Summary` as a design, so that the direct methods fit it as they would its rows."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from reflin._core.design import Samples
from reflin._core.numerics import power_of_two_above, root
from reflin._designs.blocks import Blocks, Tuning
from reflin._linalg.centred import Centred
from reflin._linalg.factor import Units
from reflin._linalg.summary import Summary
from reflin._runtime.compile import compiled


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Summarised(Blocks):
    """Its samples are the K class means, weighted by their counts.

    The rows of the root follow. They are absent as samples, and present in every scatter.
    """

    summary: Any = None  # without its root
    is_wide = False

    def scatter(self, Y: Samples) -> Centred:
        return _centred(self, self._in_root.astype(self.dtype))

    def total_scatter(self, Y: Samples) -> Centred:
        return _centred(self, self.row_weights(Y))

    def row_weights(self, Y: Samples) -> Array:
        return Y.weight + self._in_root

    @property
    def _in_root(self) -> np.ndarray:
        return np.arange(self.shape[0]) >= len(self.summary.means.counts)


def summarised(summary: Summary, tuning: Tuning) -> Summarised:
    return Summarised(_rows(summary), summary.root.dtype, tuning, None, summary._replace(root=None))


@compiled
def _rows(summary: Summary) -> Array:
    return jnp.concatenate([summary.means.from_overall, summary.root])


@compiled
def _centred(X: Summarised, weight: Array) -> Centred:
    means, _, tolerance = X.summary
    scale = power_of_two_above(jnp.abs(X.x * root(weight)[:, None]).max(axis=0))
    groups = jnp.zeros(len(weight), jnp.int32)
    return Centred(X, weight, groups, means, None, Units(scale, tolerance, means.counts.sum()))
