"""Minimum squared error, by descent."""

from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from reflin import criteria
from reflin._core.design import Rule, Samples, Vector
from reflin._core.method import Number, is_not_negative, is_positive, method
from reflin._core.numerics import only_if
from reflin._core.state import State, Status, first_of
from reflin._methods.least_squares import SquaredErrorFamily
from reflin._methods.schedules import decayed, shuffled

BLOWN_UP = 2.0**20  # times its least so far, is a J_s that no stable single-sample rate reaches


class Descent(NamedTuple):
    rate: Array
    small: Vector  # the gradient that counts as none
    J: Array  # at the last step; for Widrow-Hoff, the least so far


@method
class LeastSquaresDescent(SquaredErrorFamily):
    """a ← a − (ρ/2)·∇J_s(a), which is a − ρ·Yᵀ(Ya − b), until the gradient is small.

    With an `order` it is Widrow-Hoff's rule, a ← a + ρ(b_i − aᵀy_i)·y_i, one sample at a time.

    Args:
        rate: ρ, stable below 2/λ_max(YᵀY). The default, 1/trace(YᵀY), always is. Widrow-Hoff
            is stable below 2/max‖y_i‖², and its default is half of that.
        decay: the k-th step, or Widrow-Hoff's k-th visit to a sample, uses ρ/k.
        order: the whole "batch" at once, or the rows in "cyclic" order or after a "shuffle".
        seed: an integer or a JAX key, for "shuffle".
        targets: as for `LeastSquares`.
        tolerance: converged when each entry of Yᵀ(Ya − b) is within this share of that entry of
            |Y|ᵀb. The default is 4e-11 in float64 and 2e-5 in float32.
    """

    name: ClassVar[str] = "least-squares-descent"

    rate: Number = None
    decay: bool = False
    targets: Any = None
    tolerance: Number = None
    order: Literal["batch", "cyclic", "shuffle"] = "batch"
    seed: Any = None

    @property
    def _sequential(self) -> bool:  # type: ignore[override]
        return self.order != "batch"

    @property
    def _online(self) -> bool:
        return True

    @property
    def _ignores_extra_rows(self) -> bool:
        return self.order != "shuffle"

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
            size = (Y.weight * squares).max() if self._sequential else Y.total(squares)
            rate = jnp.where(jnp.isfinite(size), 1 / size, jnp.nan)
        tolerance = Y.X.epsilon ** (2 / 3) if self.tolerance is None else self.tolerance
        small = tolerance * Y.X.combined_sizes(Y.weight * self._b(Y))
        return state._replace(_carried=Descent(rate, small, jnp.full_like(rate, jnp.inf)))

    def _step(self, state: State, Y: Samples, squares: Array) -> State:
        last, b = state._carried, self._b(Y)
        rate = decayed(last.rate, state.steps) if self.decay else last.rate
        Ya, gradient = Y.gradient(criteria._squared_error_terms, state.a, b)
        J = Y.total(criteria._squared_error_terms(Ya, b))

        converged = jnp.all(jnp.abs(gradient) / 2 <= last.small)
        if self._sequential:
            rising = (BLOWN_UP * (last.J + Y.total(b**2)) < J) & (not self.decay)
            state = only_if(~(converged | rising), lambda: self._widrow_hoff(state, Y, b), state)
            status = first_of((converged, Status.CONVERGED), (rising, Status.DIVERGED))
            return state._replace(status=status, _carried=last._replace(J=jnp.minimum(J, last.J)))
        # A stable rate lowers J_s at every step. A decaying one may yet become stable.
        rising = (Y.X.epsilon**0.5 * (last.J + Y.total(b**2)) < J - last.J) & (not self.decay)
        a = jnp.where(converged | rising, state.a, state.a - rate / 2 * gradient)

        status = first_of((converged, Status.CONVERGED), (rising, Status.DIVERGED))
        return state._replace(a=a, status=status, _carried=last._replace(J=J))

    def _widrow_hoff(self, state: State, Y: Samples, b: Array) -> State:
        """One pass. A row's weight multiplies its step."""
        order = shuffled(self.seed, state.steps, len(b)) if self.order == "shuffle" else None
        rates = state._carried.rate * Y.weight
        if self.decay:
            rows = jnp.arange(len(b)) if order is None else order
            visits = jnp.cumsum(Y.present[rows])[jnp.argsort(rows)]
            rates = decayed(rates, state.updates + jnp.maximum(visits - 1, 0))
        a, _ = Y.sweep(Rule(Partial(_towards_target), columns=(rates, b)), state.a, order)
        return state._replace(a=a, updates=state.updates + jnp.sum(Y.present))


def _towards_target(margin: Array, _made: Array, rate: Array, b: Array) -> Array:
    return rate * (b - margin)
