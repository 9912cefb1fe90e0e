"""`bias=False`: any design, with 0 in place of its column of ones."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Design, Rule, Samples
from reflin._core.numerics import power_of_two_above, root
from reflin._core.scatter import Means
from reflin._designs import cpu_sweep, wide, witness
from reflin._designs.blocks import Blocks
from reflin._designs.centred import Centred
from reflin._designs.compile import compiled
from reflin._designs.in_turn import is_tuned_for_cpu, sweep_in_turn
from reflin._designs.sparse import Sparse
from reflin._linalg.regression import Intercept, Regression


class Homogeneous(Regression):
    """With nothing subtracted from the rows, and no lift."""

    @property
    def rank(self) -> Array:
        return self.factor.rank

    def with_free_bias(self) -> "Homogeneous":
        return self

    def freed(self, a: Array, level: Array) -> Array:
        return a


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ThroughOrigin(Design):
    """Its vectors are (w, 0)."""

    X: Any
    bias = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def features(self) -> Any:
        return self.X.features

    @property
    def epsilon(self) -> float:  # type: ignore[override]
        return self.X.epsilon

    def zeros(self) -> Array:
        return self.X.zeros()

    def scores(self, a: Array) -> Array:
        return self.X.scores(a)

    def combine(self, c: Array) -> Array:
        return _unbiased(self.X.combine(c))

    def score(self, a: Array, i: Array) -> Array:
        return self.X.score(a, i)

    def add(self, a: Array, i: Array, c: Array) -> Array:
        return _unbiased(self.X.add(a, i, c))

    def squares(self) -> Array:
        return self.X.lengths_squared()

    def sweep(self, rule: Rule, Y: Samples, a: Array, order: Array | None) -> tuple[Array, Array]:
        if is_tuned_for_cpu(self.X) and isinstance(self.X, Blocks):
            return cpu_sweep.sweep(rule, Y.replace(X=self.X), a, order, bias=False)
        return sweep_in_turn(self.X, rule, Y, a, order, bias=False)

    def scores_and_sizes(self, a: Array) -> tuple[Array, Array]:
        return self.X.scores_and_sizes(a)

    def combined_sizes(self, c: Array) -> Array:
        return _unbiased(self.X.combined_sizes(c))

    def scatter(self, Y: Samples) -> Any:
        raise ValueError("bias=False has no meaning for Fisher, whose threshold is its bias")

    def inverse(self, Y: Samples, ridge: Array | None, reused: bool = False) -> Any:
        if isinstance(self.X, Sparse):
            return self.X.inverse_through_origin(Y, ridge)
        A = _uncentred(self.X.total_scatter(Y))
        if ridge is not None and wide.is_wide(self.X) and (found := wide.ridge(A, ridge, False)):
            return found
        factor = self.X.factor(A if ridge is None else A.with_ridge(root(ridge)))
        zeros = self.zeros()
        return Homogeneous(factor, A.centres, ridge, Intercept(zeros[1:], zeros, zeros[0]))

    def nearest(self, Y: Samples, inverse: Any, targets: Array) -> tuple[Array, Array, Any]:
        if not isinstance(inverse, Homogeneous):
            return self.X.nearest(Y, inverse, targets)
        groups, zero = jnp.zeros(len(Y.t), jnp.int32), inverse.centre
        A = Centred(self.X, Y.weight, groups, zero, zero, inverse.factor.units)
        return inverse.solve(A, jnp.zeros_like(targets[0]), jnp.where(Y.present, targets, 0))

    def proves_overlap(self, Y: Samples, inverse: Any, e: Array, noise: Array) -> Array:
        return witness.proves_overlap(Y.replace(X=self.X), inverse.factor, e, noise, bias=False)


def _unbiased(a: Array) -> Array:
    return lax.dynamic_update_index_in_dim(a, jnp.zeros((), a.dtype), len(a) - 1, 0)


@compiled
def _without_means(A: Centred) -> tuple[Means, Array]:
    zeros = jnp.zeros_like(A.means.origins)
    _, ranges = A.X.sums_about(zeros, A.groups, A.weight, False)
    return Means(A.means.counts, zeros, zeros), power_of_two_above(ranges)


def _uncentred(A: Centred) -> Centred:
    """The exact scatter of pixels is one about their true means, so it must not be chosen."""
    zero, scale = _without_means(A)
    return Centred(A.X, A.weight, A.groups, zero, zero, A.units._replace(scale=scale))
