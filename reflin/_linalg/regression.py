"""The least-squares solution of smallest norm, the bias counted in the norm."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import dot, epsilon, only_if, root
from reflin._core.scatter import Means
from reflin._linalg.factor import Factor

REFINEMENTS = 2


class Rows(Protocol):
    """The centred rows, or any with their scatter."""

    @property
    def weight(self) -> Array: ...

    def scores(self, w: Array) -> Array: ...

    def correlations(self, values: Array) -> Array: ...


class Intercept(NamedTuple):
    """The centred fit leaves the mean score open. This is the change of least norm that lifts it.

    The bias takes part of the lift. So does w, along directions that move every score alike.
    """

    mean: Array
    lift: Array  # the change in (w, w0) for each unit
    unmet: Array  # the share of the lift that a ridge holds back


class Regression(NamedTuple):
    """The protocol `Inverse`: what Y⁺ needs that depends on neither the classes nor the targets."""

    factor: Factor
    centre: Means | None  # what was subtracted from the rows
    ridge: Array | None
    intercept: Intercept
    one: int = 1  # in the design's last column

    @property
    def rank(self) -> Array:
        return self.factor.rank + self.one

    @property
    def condition(self) -> Array:
        return self.factor.condition

    def noise(self, a: Array, b: Array) -> Array:
        # Rounding comes from the solve, and from the size of the data before it was centred.
        offset = dot(jnp.abs(a[:-1]), jnp.abs(self.intercept.mean))
        return 16 * self.factor.error * b.max() + 4 * epsilon(a) * offset

    def solve(self, A: Rows, level: Array, deviations: Array) -> tuple[Array, Array, Array | None]:
        """`Design.nearest`, for targets given as their mean and their deviations from it."""
        w = self._slopes(A, deviations)
        a, scores, loss = self._with_bias(w, level), A.scores(w), None
        if self.ridge is not None:
            misfit = root(dot(A.weight, (deviations - scores) ** 2) / A.weight.sum())
            unrefined = root(dot(A.weight, A.scores(a[:-1] - w) ** 2))  # the intercept's share
            loss = self.factor.loss(a[:-1], misfit * root(A.weight.max()) + unrefined)
        return a, scores + level, loss

    def _slopes(self, A: Rows, deviations: Array) -> Array:
        ridge = 0 if self.ridge is None else self.ridge

        def refine(_: Array, w: Array) -> Array:
            return w + self.factor.solve(A.correlations(deviations - A.scores(w)) - ridge * w)

        w = self.factor.solve(A.correlations(deviations))
        return only_if(
            self.factor.needs_refining, lambda: lax.fori_loop(0, REFINEMENTS, refine, w), w
        )

    def _with_bias(self, w: Array, level: Array) -> Array:
        mean, lift, unmet = self.intercept
        gap = level - dot(mean, w)
        a = jnp.pad(w, (0, 1)) + gap * lift
        # The weight of a column with a large offset may cancel, so lift again by what that lost.
        return a + (level - dot(mean, a[:-1]) - a[-1] - gap * unmet) * lift


def intercept(factor: Factor, means: Means, ridge: Array | None, with_bias: Array) -> Intercept:
    # Every sample has the mean's part in the null space, and a sample has not been rounded.
    _, tilt = factor.split(means.origins[0])
    along, share = tilt, jnp.ones_like(tilt[0])
    if ridge is not None:
        along, share = means.overall, 1 / (1 + ridge / factor.units.total_weight)
        tilt += ridge * share * factor.split(along)[0]
    size = jnp.maximum(1, lax.stop_gradient(jnp.abs(tilt).max()))  # against overflow
    effect = 1 / size + dot(tilt / size, along)
    lift, unmet = jnp.append(tilt, share) / size / effect, (1 - share) / size / effect
    all_by_bias = jnp.zeros_like(lift).at[-1].set(1)
    return Intercept(means.overall, jnp.where(with_bias, lift, all_by_bias), with_bias * unmet)
