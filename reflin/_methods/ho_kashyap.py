"""Least squares that also learns its targets."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from reflin._linalg.centred import centre
from reflin._linalg.factor import for_many_solves
from reflin._linalg.regression import Regression, regression_on
from reflin._linalg.witness import proves_overlap
from reflin._methods.base import Method, Number, is_not_negative, method
from reflin._numerics import dot, epsilon
from reflin._samples import Samples
from reflin._state import State, Status, first_of


class Targets(NamedTuple):
    b: Array  # for the next step
    squared_error: Array  # ‖e‖² of the last


@method
class HoKashyap(Method):
    """From b = 1, each step is a = Y⁺b; e = Ya − b; b ← b + c(e + |e|).

    Converged when Ya > 0. Not separable when e ≤ 0 and e ≠ 0, provided that rounding cannot be
    the cause; if it can, the run has stalled.

    Args:
        rate: c, in (0, 1].
        tolerance: if given, convergence also waits for ‖e‖ ≤ tolerance.
    """

    name: ClassVar[str] = "ho-kashyap"

    rate: Number = 0.5
    tolerance: Number = None

    def _requirements(self) -> dict[str, Any]:
        return {
            "rate must be in (0, 1]": (self.rate > 0) & (self.rate <= 1),
            "tolerance must not be negative": is_not_negative(self.tolerance),
        }

    def _prepare(self, data: Samples) -> Regression:
        A = centre(data)
        regression = regression_on(A, A.means, ridge=None)
        return regression._replace(factor=for_many_solves(regression.factor))

    def _init(self, state: State, data: Samples, regression: Regression) -> State:
        fresh = Targets(jnp.maximum(1, data.margins(state.a)), jnp.zeros_like(self.rate))
        return state._replace(
            rank=regression.rank,
            condition=regression.factor.condition,
            _carried=state._carried or fresh,
        )

    def _step(self, state: State, data: Samples, regression: Regression) -> State:
        b = state._carried.b
        a, scores = regression.solve(data, data.t * b)
        Ya = data.t * scores
        e = jnp.where(data.present, Ya - b, 0)
        targets = Targets(b + self.rate * (e + jnp.abs(e)), dot(e, e))

        # Rounding comes from the solve, and from the size of the data before it was centred.
        offset = dot(jnp.abs(a[:-1]), jnp.abs(regression.intercept.mean))
        noise = 16 * regression.factor.error * b.max() + 4 * epsilon(a) * offset
        converged = data.all(Ya > noise)
        if self.tolerance is not None:
            converged &= targets.squared_error <= self.tolerance**2
        stuck = ~converged & jnp.all(e <= noise)
        status = first_of(
            (converged, Status.CONVERGED),
            (proves_overlap(data, regression.factor, e, noise, stuck), Status.NOT_SEPARABLE),
            (stuck, Status.STALLED),
        )
        return state._replace(a=a, status=status, _carried=targets)

    def _criterion(self, state: State, data: Samples) -> Array:
        return state._carried.squared_error
