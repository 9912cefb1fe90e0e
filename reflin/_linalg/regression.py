"""The least-squares solution of smallest norm, the bias counted in the norm."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import differentiated_near, dot, epsilon, only_if, root
from reflin._core.scatter import Means
from reflin._linalg.centred import Centred
from reflin._linalg.factor import Factor

REFINEMENTS = 2

Solution = tuple[Array, Array, Array | None]  # (w, w0), its scores, and a ridge's `_loss`


class Intercept(NamedTuple):
    """The centred fit leaves the mean score open. This is the change of least norm that lifts it.

    The bias takes part of the lift. So does w, along directions that move every score alike.
    """

    mean: Array
    lift: Array  # the change in (w, w0) for each unit
    unmet: Array  # the share of the lift that a ridge holds back
    counts: Array  # whether the norm counts the bias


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

    def solve(self, A: Centred, level: Array, deviations: Array) -> Solution:
        """`Factorisable.nearest`, for targets given as their mean and their deviations from it."""
        return differentiated_near(Regression._solve, _newton_step)(self, A, level, deviations)

    def _solve(self, A: Centred, level: Array, deviations: Array) -> Solution:
        def refine(_: Array, w: Array) -> Array:
            return w + self.factor.solve(
                A.correlations(deviations - A.scores(w)) - self._penalty * w
            )

        w = self.factor.solve(A.correlations(deviations))
        w = only_if(self.factor.needs_refining, lambda: lax.fori_loop(0, REFINEMENTS, refine, w), w)
        a, scores, loss = self._with_bias(w, level), A.scores(w), None
        if self.ridge is not None:
            misfit = root(dot(A.weight, (deviations - scores) ** 2) / A.weight.sum())
            unrefined = root(dot(A.weight, A.scores(a[:-1] - w) ** 2))  # the intercept's share
            loss = self.factor.loss(a[:-1], misfit * root(A.weight.max()) + unrefined)
        return a, scores + level, loss

    @property
    def _penalty(self) -> Array | int:
        return 0 if self.ridge is None else self.ridge

    def _with_bias(self, w: Array, level: Array) -> Array:
        mean, lift, unmet, _ = self.intercept
        gap = level - dot(mean, w)
        a = jnp.pad(w, (0, 1)) + gap * lift
        # The weight of a column with a large offset may cancel, so lift again by what that lost.
        return a + (level - dot(mean, a[:-1]) - a[-1] - gap * unmet) * lift


def _newton_step(
    result: Solution, at: tuple, moved: Regression, rows: Centred, level: Array, deviations: Array
) -> Solution:
    """The solution for nearby rows, targets and ridge, by the factor and the centre that it had."""
    (a, _, loss), (inverse, A, old_level, _) = result, at
    factor, mean, n = inverse.factor, inverse.intercept.mean, inverse.factor.units.total_weight
    w, counted = a[:-1], inverse.intercept.counts * a[-1]
    mean_score = old_level - inverse._penalty * counted / n
    shortest = w - counted * mean  # the gradient of half the norm, about the centre
    moved_A = dataclasses.replace(A, X=rows.X, weight=rows.weight)

    residuals = deviations + (level - mean_score) - moved_A.scores(w)
    step = factor.solve(moved_A.correlations(residuals) - moved._penalty * shortest)
    rise = (dot(rows.weight, residuals) - moved._penalty * counted) / n
    # The shortest solution is a mixture of the rows, so it follows them into the null space.
    step += factor.null_part(moved_A.correlations(A.scores(factor.solve(shortest)) + counted / n))
    change = inverse._with_bias(step, rise)
    return a + change, moved_A.scores(w + step) + mean_score + inverse.one * rise, loss


def intercept(factor: Factor, means: Means, ridge: Array | None, with_bias: Array) -> Intercept:
    # Every sample has the mean's part in the null space, and a sample has not been rounded.
    sample, along, share = means.origins[0], means.overall, jnp.ones_like(factor.condition)
    if ridge is None:
        along = tilt = factor.split(sample)[1]
    else:
        share /= 1 + ridge / factor.units.total_weight
        solved, null_parts = jax.vmap(factor.split)(jnp.stack([sample, along]))
        tilt = null_parts[0] + ridge * share * solved[1]
    # Against overflow. XLA would turn two divisions into one, by a product that overflows.
    unit = 1 / jnp.maximum(1, lax.stop_gradient(jnp.abs(tilt).max()))
    effect = unit + dot(tilt * unit, along)
    lift, unmet = jnp.append(tilt, share) * unit / effect, (1 - share) * unit / effect
    all_by_bias = jnp.zeros_like(lift).at[-1].set(1)
    lift = jnp.where(with_bias, lift, all_by_bias)
    return Intercept(means.overall, lift, with_bias * unmet, with_bias)
