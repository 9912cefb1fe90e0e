"""Minimum squared error, by descent."""

from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._core.design import Design, Samples, Vector
from reflin._core.method import Limits, Number, is_not_negative, is_positive, method
from reflin._core.numerics import only_if
from reflin._core.state import State, Status, first_of
from reflin._methods import widrow_hoff
from reflin._methods.least_squares import SquaredErrorFamily
from reflin._methods.schedules import decayed, shuffled

BLOWN_UP = 2.0**20  # times its least so far, is a J_s that no stable single-sample rate reaches


class Pace(NamedTuple):
    rate: Array
    small: Vector  # the gradient that counts as none


@method
class LeastSquaresDescent(SquaredErrorFamily):
    """a ← a − (ρ/2)·∇J_s(a), which is a − ρ·Yᵀ(Ya − b), until the gradient is small.

    With an `order` it is Widrow-Hoff's rule, a ← a + ρ(b_i − aᵀy_i)·y_i, one sample at a time.

    Args:
        rate: ρ, stable below 2/λ_max(YᵀY). The default, 1/trace(YᵀY), always is. Widrow-Hoff
            is stable below 2/max‖y_i‖², and its default is half of that.
        decay: the k-th step, or Widrow-Hoff's k-th visit to a sample, uses ρ/k.
        order: the whole "batch" at once, or the rows in "cyclic" order or after a "shuffle".
        seed: for "shuffle", a whole number or a JAX key.
        targets: b > 0. Ones by default; "balanced" by class; or one number for each row.
        tolerance: converged when each entry of Yᵀ(Ya − b) is within this share of that entry of
            |Y|ᵀb. The default is 4e-11 in float64 and 2e-5 in float32.
    """

    name: ClassVar[str] = "least-squares-descent"

    rate: Number = None
    decay: bool = False
    targets: Number | Literal["balanced"] = None
    tolerance: Number = None
    order: Literal["batch", "cyclic", "shuffle"] = "batch"
    seed: Any = None

    @property
    def _sequential(self) -> bool:  # type: ignore[override]
        return self.order != "batch"

    @property
    def _limits(self) -> Limits:
        return super()._limits._replace(weights=None, update=None)

    @property
    def _ignores_extra_rows(self) -> bool:
        return self.order != "shuffle"

    def _requirements(self) -> dict[str, Any]:
        return super()._requirements() | {
            "rate must be positive": self.rate is None or is_positive(self.rate),
            "tolerance must not be negative": is_not_negative(self.tolerance),
        }

    def _prepare(self, Y: Samples[Design]) -> Array | None:
        return Y.X.squares() if self.rate is None else None

    def _init(self, state: State, Y: Samples[Design], squares: Array) -> State:
        rate = self.rate
        if rate is None:
            size = (Y.weight * squares).max() if self._sequential else Y.total(squares)
            rate = jnp.where(jnp.isfinite(size), 1 / size, jnp.nan)
        tolerance = Y.X.epsilon ** (2 / 3) if self.tolerance is None else self.tolerance
        small = tolerance * Y.X.combined_sizes(Y.weight * self._b(Y))
        J = jnp.full_like(rate, jnp.inf) if state._J is None else state._J
        return state._replace(_working=Pace(rate, small), _J=J)

    def _step(self, state: State, Y: Samples[Design], squares: Array) -> State:
        (rate, small), a, b = state._working, state.a, self._b(Y)
        Ya, gradient = Y.gradient(criteria._squared_error_terms, a, b)
        J = Y.total(criteria._squared_error_terms(Ya, b))

        converged = jnp.all(jnp.abs(gradient) / 2 <= small)
        rising = self._is_rising(Y, state._J, J, b) & (not self.decay)  # it may yet become stable
        status = first_of((converged, Status.CONVERGED), (rising, Status.DIVERGED))
        ended = converged | rising
        if self._sequential:
            order = shuffled(self.seed, state.steps, len(b)) if self.order == "shuffle" else None
            state = only_if(
                ~ended, lambda: widrow_hoff.one_pass(state, Y, b, rate, self.decay, order), state
            )
            return state._replace(status=status, _J=jnp.minimum(J, state._J))
        rate = decayed(rate, state.steps) if self.decay else rate
        a = jnp.where(ended, a, a - rate / 2 * gradient)
        return state._replace(a=a, status=status, _J=J)

    def _is_rising(self, Y: Samples[Design], earlier: Array, J: Array, b: Array) -> Array:
        """A stable rate lowers J_s at every step; Widrow-Hoff's stays near its least so far."""
        size = earlier + Y.total(b**2)
        return BLOWN_UP * size < J if self._sequential else Y.X.epsilon**0.5 * size < J - earlier
