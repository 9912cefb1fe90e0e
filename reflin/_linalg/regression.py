"""The least-squares solution of smallest norm, the bias counted in the norm."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from reflin._compile import compiled
from reflin._linalg.centred import Centred, Means
from reflin._linalg.factor import Factor
from reflin._linalg.factorise import factorise
from reflin._numerics import dot, root
from reflin._samples import Samples

REFINEMENTS = 2


class Intercept(NamedTuple):
    """The centred fit leaves the mean score open. This is the change of least norm that lifts it.

    The bias takes part of the lift. So does w, along directions that move every score alike.
    """

    mean: Array
    lift: Array  # the change in (w, w0) for each unit
    unmet: Array  # the share of the lift that a ridge holds back


class Regression(NamedTuple):
    """What Y⁺ needs that depends on neither the classes nor the targets. It holds no data."""

    factor: Factor
    means: Means
    ridge: Array | None
    intercept: Intercept

    @property
    def rank(self) -> Array:
        return self.factor.rank + 1

    def solve(self, data: Samples, targets: Array) -> tuple[Array, Array]:
        """The `a` whose scores come nearest to the targets; and, if no ridge, those scores."""
        level = dot(data.weight, targets) / self.factor.units.total_weight
        only_mean = Means(*(values[:1] for values in self.means))
        A = Centred(data, jnp.zeros(len(data.t), jnp.int32), only_mean, self.factor.units)
        w = self.slopes(A, targets - level)
        return self.with_bias(w, level), A.scores(w) + level

    def slopes(self, A: Centred, deviations: Array) -> Array:
        ridge = 0 if self.ridge is None else self.ridge

        def refine(_: Array, w: Array) -> Array:
            return w + self.factor.solve(A.correlations(deviations - A.scores(w)) - ridge * w)

        w = self.factor.solve(A.correlations(deviations))
        return lax.cond(
            self.factor.needs_refining, lambda: lax.fori_loop(0, REFINEMENTS, refine, w), lambda: w
        )

    def with_bias(self, w: Array, level: Array) -> Array:
        mean, lift, unmet = self.intercept
        gap = level - dot(mean, w)
        a = jnp.pad(w, (0, 1)) + gap * lift
        # The weight of a column with a large offset may cancel, so lift again by what that lost.
        return a + (level - dot(mean, a[:-1]) - a[-1] - gap * unmet) * lift


def regression_on(A: Centred, means: Means, ridge: Array | None) -> Regression:
    factor = factorise(A if ridge is None else A.with_ridge(root(ridge)))
    return Regression(factor, A.means, ridge, _intercept(factor, means, ridge))


@compiled
def _intercept(factor: Factor, means: Means, ridge: Array | None) -> Intercept:
    # Every sample has the mean's part in the null space, and a sample has not been rounded.
    _, tilt = factor.split(means.origins[0])
    along, share = tilt, jnp.ones_like(tilt[0])
    if ridge is not None:
        along, share = means.overall, 1 / (1 + ridge / factor.units.total_weight)
        tilt += ridge * share * factor.split(along)[0]
    size = jnp.maximum(1, lax.stop_gradient(jnp.abs(tilt).max()))  # against overflow
    effect = 1 / size + dot(tilt / size, along)
    lift, unmet = jnp.append(tilt, share) / size / effect, (1 - share) / size / effect
    return Intercept(means.overall, lift, unmet)
