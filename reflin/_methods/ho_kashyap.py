"""Least squares that also learns its targets."""

from typing import Any, ClassVar, Literal

import jax.numpy as jnp
from jax import Array

from reflin._core import rounding
from reflin._core.design import Design, Samples
from reflin._core.method import NO_FACTOR, Limits, Number, is_not_negative, method
from reflin._core.scatter import ExactFit
from reflin._core.state import State, Status, first_of
from reflin._methods.least_squares import SquaredErrorFamily


@method
class HoKashyap(SquaredErrorFamily):
    """From b = 1, each step is a = Y⁺b; e = Ya − b; b ← b + c(e + |e|).

    Converged when Ya > 0. Not separable when e ≤ 0 and e ≠ 0, provided that rounding cannot be
    the cause; if it can, the run has stalled. The result's `targets` is the last b.

    Args:
        rate: c, in (0, 1], which sets how far the targets rise.
        targets: the first b. Ones by default; "balanced" by class; or one number for each row.
        tolerance: if given, convergence also waits for ‖e‖ ≤ tolerance.
    """

    name: ClassVar[str] = "ho-kashyap"

    rate: Number = 0.5
    targets: Number | Literal["balanced"] = None
    tolerance: Number = None

    def _requirements(self) -> dict[str, Any]:
        return super()._requirements() | {
            "rate must be in (0, 1]": (self.rate > 0) & (self.rate <= 1),
            "tolerance must not be negative": is_not_negative(self.tolerance),
        }

    @property
    def _limits(self) -> Limits:
        return super()._limits._replace(sparse=NO_FACTOR.format("HoKashyap cannot run"))

    def _prepare(self, Y: Samples[Design]) -> ExactFit:
        return Y.factorisable.inverse(Y, ridge=None, reused=True)

    def _init(self, state: State, Y: Samples[Design], inverse: ExactFit) -> State:
        first = jnp.maximum(self._b(Y), Y.margins(state.a))
        if state._b is None:
            state = state._replace(targets=first, _b=first)
        else:  # a target of 0 is one that the earlier run did not have
            state = state._replace(_b=jnp.where(state._b > 0, state._b, first))
        state = state._replace(_J=jnp.zeros_like(self.rate))
        return state._replace(rank=inverse.rank, condition=inverse.condition)

    def _step(self, state: State, Y: Samples[Design], inverse: ExactFit) -> State:
        b = jnp.where(Y.present, state._b, 0)
        a, Ya, _ = Y.solve(inverse, b)
        e = jnp.where(Y.present, Ya - b, 0)
        next_b, J = b + self.rate * (e + jnp.abs(e)), Y.total(e**2)

        noise = inverse.noise(a, b)
        converged = Y.all(Ya > noise)
        if self.tolerance is not None:
            converged &= self.tolerance**2 >= J
        stuck = ~converged & jnp.all(e <= noise)
        status = first_of(
            (converged, Status.CONVERGED),
            (rounding.is_witness(Y, inverse, e, noise, stuck), Status.NOT_SEPARABLE),
            (stuck, Status.STALLED),
        )
        return state._replace(a=a, status=status, targets=b, _b=next_b, _J=J)

    def _criterion(self, state: State, Y: Samples[Design]) -> Array:
        return state._J
