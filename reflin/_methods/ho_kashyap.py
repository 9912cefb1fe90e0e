"""Least squares that also learns its targets."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from reflin._core import rounding
from reflin._core.design import Samples
from reflin._core.method import Number, is_not_negative, method
from reflin._core.scatter import Inverse
from reflin._core.state import State, Status, first_of
from reflin._methods.least_squares import SquaredErrorFamily


class Targets(NamedTuple):
    b: Array  # for the next step
    squared_error: Array  # ‖e‖² of the last


@method
class HoKashyap(SquaredErrorFamily):
    """From b = 1, each step is a = Y⁺b; e = Ya − b; b ← b + c(e + |e|).

    Converged when Ya > 0. Not separable when e ≤ 0 and e ≠ 0, provided that rounding cannot be
    the cause; if it can, the run has stalled.

    Args:
        rate: c, in (0, 1].
        targets: the first b, as for `LeastSquares`. The result's `targets` is the last b.
        tolerance: if given, convergence also waits for ‖e‖ ≤ tolerance.
    """

    name: ClassVar[str] = "ho-kashyap"
    _takes_weights: ClassVar[bool] = False

    rate: Number = 0.5
    targets: Any = None
    tolerance: Number = None

    def _requirements(self) -> dict[str, Any]:
        return super()._requirements() | {
            "rate must be in (0, 1]": (self.rate > 0) & (self.rate <= 1),
            "tolerance must not be negative": is_not_negative(self.tolerance),
        }

    def _prepare(self, Y: Samples) -> Inverse:
        return Y.X.inverse(Y, ridge=None, reused=True)

    def _init(self, state: State, Y: Samples, inverse: Inverse) -> State:
        fresh = Targets(jnp.maximum(self._b(Y), Y.margins(state.a)), jnp.zeros_like(self.rate))
        carried = state._carried or fresh
        state = state._replace(targets=carried.b, _carried=carried)
        return state._replace(rank=inverse.rank, condition=inverse.condition)

    def _step(self, state: State, Y: Samples, inverse: Inverse) -> State:
        b = jnp.where(Y.present, state._carried.b, 1)
        a, Ya, _ = Y.solve(inverse, b)
        e = jnp.where(Y.present, Ya - b, 0)
        targets = Targets(b + self.rate * (e + jnp.abs(e)), Y.total(e**2))

        noise = inverse.noise(a, b)
        converged = Y.all(Ya > noise)
        if self.tolerance is not None:
            converged &= targets.squared_error <= self.tolerance**2
        stuck = ~converged & jnp.all(e <= noise)
        status = first_of(
            (converged, Status.CONVERGED),
            (rounding.is_witness(Y, inverse, e, noise, stuck), Status.NOT_SEPARABLE),
            (stuck, Status.STALLED),
        )
        return state._replace(
            a=a, status=status, targets=jnp.where(Y.present, b, 0), _carried=targets
        )

    def _criterion(self, state: State, Y: Samples) -> Array:
        return state._carried.squared_error
