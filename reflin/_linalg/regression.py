"""The least-squares solution of smallest norm, the bias counted in the norm."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from reflin._linalg.centred import Centred, Means
from reflin._linalg.factor import Factor, factorise
from reflin._numerics import dot, root
from reflin._samples import Samples

REFINEMENTS = 2


class Regression(NamedTuple):
    """What Y⁺ needs that depends on neither the classes nor the targets. It holds no data."""

    factor: Factor
    means: Means
    ridge_root: Array | None
    mean: Array  # of the data
    tilt: Array  # the cheapest way for w to take over some of the bias
    leverage: Array  # of that tilt on the mean score

    @classmethod
    def of(cls, A: Centred, mean: Array, ridge: Array | None) -> Self:
        A = A if ridge is None else A.with_ridge(root(ridge))
        factor = factorise(A)
        solved, tilt = factor.split(mean)
        if ridge is not None:
            tilt += solved * ridge * factor.total_weight / (factor.total_weight + ridge)
        size = jnp.maximum(1, lax.stop_gradient(jnp.abs(tilt).max()))
        along = tilt if ridge is None else mean  # the same product, but with nothing to cancel
        leverage = jnp.stack([1 / size, 1 / size + dot(tilt / size, along)])
        return cls(factor, A.means, A.ridge_root, mean, tilt / size, leverage)

    @property
    def rank(self) -> Array:
        return self.factor.rank + 1

    def solve(self, data: Samples, targets: Array) -> tuple[Array, Array]:
        """The `a` whose scores come nearest to the targets; and those scores, ridge aside."""
        level = dot(data.weight, targets) / self.factor.total_weight
        A = self.centred(data)
        w = self.slopes(A, targets - level)
        return self.with_bias(w, level), A.scores(w) + level

    def centred(self, data: Samples) -> Centred:
        groups = jnp.zeros(len(data.t), jnp.int32)
        return Centred(data, groups, self.means, self.factor.scale, self.factor.tolerance)

    def slopes(self, A: Centred, deviations: Array) -> Array:
        ridge = 0 if self.ridge_root is None else self.ridge_root**2

        def refine(_: Array, w: Array) -> Array:
            return w + self.factor.solve(A.correlations(deviations - A.scores(w)) - ridge * w)

        w = self.factor.solve(A.correlations(deviations))
        # Solving with RᵀR squares the condition number; refining on the residual undoes that.
        return lax.cond(
            self.factor.quick, lambda: w, lambda: lax.fori_loop(0, REFINEMENTS, refine, w)
        )

    def with_bias(self, w: Array, level: Array) -> Array:
        """Reach the mean target at the least cost in norm, by the bias and along the tilt."""
        amount = (level - dot(self.mean, w)) / self.leverage[1]
        bias = amount * self.leverage[0]
        if self.ridge_root is not None:
            bias *= self.factor.total_weight / (self.factor.total_weight + self.ridge_root**2)
        return jnp.append(w + amount * self.tilt, bias)
