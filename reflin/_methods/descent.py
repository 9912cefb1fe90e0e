"""Minimum squared error, by descent."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._core.design import Samples, Vector
from reflin._core.method import Number, is_not_negative, is_positive, method
from reflin._core.state import State, Status, first_of
from reflin._methods.least_squares import SquaredErrorFamily
from reflin._methods.schedules import decayed


class Descent(NamedTuple):
    rate: Array
    small: Vector  # the gradient that counts as none
    J: Array  # at the last step


@method
class LeastSquaresDescent(SquaredErrorFamily):
    """a ← a − (ρ/2)·∇J_s(a), which is a − ρ·Yᵀ(Ya − b), until the gradient is small.

    Args:
        rate: ρ, stable below 2/λ_max(YᵀY). The default, 1/trace(YᵀY), always is.
        decay: the k-th step uses ρ/k.
        targets: as for `LeastSquares`.
        tolerance: converged when each entry of Yᵀ(Ya − b) is within this share of that entry of
            |Y|ᵀb. The default is 4e-11 in float64 and 2e-5 in float32.
    """

    name: ClassVar[str] = "least-squares-descent"

    rate: Number = None
    decay: bool = False
    targets: Any = None
    tolerance: Number = None

    def _requirements(self) -> dict[str, Any]:
        return super()._requirements() | {
            "rate must be positive": self.rate is None or is_positive(self.rate),
            "tolerance must not be negative": is_not_negative(self.tolerance),
        }

    def _prepare(self, Y: Samples) -> Array | None:
        return Y.X.squares() if self.rate is None else None

    def _init(self, state: State, Y: Samples, squares: Array) -> State:
        rate = self.rate
        if rate is None:
            trace = Y.total(squares)
            rate = jnp.where(jnp.isfinite(trace), 1 / trace, jnp.nan)
        tolerance = Y.X.epsilon ** (2 / 3) if self.tolerance is None else self.tolerance
        small = tolerance * Y.X.combined_sizes(Y.weight * self._b(Y))
        return state._replace(_carried=Descent(rate, small, jnp.full_like(rate, jnp.inf)))

    def _step(self, state: State, Y: Samples, squares: Array) -> State:
        last, b = state._carried, self._b(Y)
        rate = decayed(last.rate, state.steps) if self.decay else last.rate
        Ya, gradient = Y.gradient(criteria._squared_error_terms, state.a, b)
        J = Y.total(criteria._squared_error_terms(Ya, b))

        converged = jnp.all(jnp.abs(gradient) / 2 <= last.small)
        # A stable rate lowers J_s at every step. A decaying one may yet become stable.
        rising = (Y.X.epsilon**0.5 * (last.J + Y.total(b**2)) < J - last.J) & (not self.decay)
        a = jnp.where(converged | rising, state.a, state.a - rate / 2 * gradient)

        status = first_of((converged, Status.CONVERGED), (rising, Status.DIVERGED))
        return state._replace(a=a, status=status, _carried=last._replace(J=J))
