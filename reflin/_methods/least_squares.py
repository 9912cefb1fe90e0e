"""Minimum squared error, solved outright or by descent."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._compile import compiled
from reflin._linalg.centred import centre
from reflin._linalg.regression import Regression, regression_on
from reflin._methods.base import Method, Number, is_not_negative, is_positive, method
from reflin._numerics import dot, epsilon, root
from reflin._samples import Samples
from reflin._state import State, Status, first_of


class SquaredErrorFamily(Method):
    _takes_weights: ClassVar[bool] = True

    targets: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.targets, str) and self.targets != "balanced":
            raise ValueError(f'targets must be "balanced" or numbers, not {self.targets!r}')

    def _requirements(self) -> dict[str, Any]:
        given = self.targets is not None and not isinstance(self.targets, str)
        return {"targets must be positive": is_positive(self.targets).all() if given else True}

    def _b(self, t: Array, weight: Array) -> Array:
        if self.targets is None:
            return jnp.ones_like(t)
        if isinstance(self.targets, str):
            positives, negatives = jnp.where(t > 0, weight, 0), jnp.where(t > 0, 0, weight)
            return weight.sum() / jnp.where(t > 0, positives.sum(), negatives.sum())
        if self.targets.shape not in ((), t.shape):
            raise ValueError(f"targets has shape {self.targets.shape}, but X has {len(t)} rows")
        return jnp.broadcast_to(self.targets, t.shape)

    def _criterion(self, state: State, data: Samples) -> Array:
        b = self._b(data.t, data.weight) * root(data.weight)
        return data.sum(lambda block, b: criteria.squared_error(state.a, block.Y, b), b)


@method
class LeastSquares(SquaredErrorFamily):
    """a = Y⁺b: of all that minimise J_s, the one of smallest norm, the bias counted in the norm.

    Args:
        targets: b > 0. Ones by default; "balanced" is n/n₊ and n/n₋; or one number for each row.
        ridge: adds ridge·‖a‖² to J_s, the bias included.
    """

    name: ClassVar[str] = "least-squares"

    targets: Any = None
    ridge: Number = None

    def _requirements(self) -> dict[str, Any]:
        return super()._requirements() | {"ridge must not be negative": is_not_negative(self.ridge)}

    def _prepare(self, data: Samples) -> Regression:
        A = centre(data)
        return regression_on(A, A.means, self.ridge)

    def _init(self, state: State, data: Samples, regression: Regression) -> State:
        return state._replace(rank=regression.rank, condition=regression.factor.condition)

    def _step(self, state: State, data: Samples, regression: Regression) -> State:
        a, _ = regression.solve(data, data.t * self._b(data.t, data.weight))
        return state._replace(a=a, status=jnp.int32(Status.CONVERGED))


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

    def _prepare(self, data: Samples) -> Array:
        return _safe_rate(data) if self.rate is None else self.rate

    def _init(self, state: State, data: Samples, rate: Array) -> State:
        b = self._b(data.t, data.weight) * root(data.weight)
        tolerance = epsilon(b) ** (2 / 3) if self.tolerance is None else self.tolerance
        small = tolerance * data.sum(lambda block, b: dot(b, jnp.abs(block.Y)), b)
        return state._replace(_carried=(b, small, jnp.full_like(rate, jnp.inf)))

    def _step(self, state: State, data: Samples, rate: Array) -> State:
        b, small, earlier_J = state._carried
        if self.decay:
            rate /= (state.steps + 1).astype(rate.dtype)

        J_and_gradient = jax.value_and_grad(criteria.squared_error)
        J, gradient = data.sum(lambda block, b: J_and_gradient(state.a, block.Y, b), b)
        converged = jnp.all(jnp.abs(gradient) / 2 <= small)
        # A stable rate lowers J_s at every step. A decaying one may yet become stable.
        rising = (J - earlier_J > epsilon(b) ** 0.5 * (earlier_J + dot(b, b))) & (not self.decay)
        a = jnp.where(converged | rising, state.a, state.a - rate / 2 * gradient)

        status = first_of((converged, Status.CONVERGED), (rising, Status.DIVERGED))
        return state._replace(a=a, status=status, _carried=(b, small, J))


@compiled
def _safe_rate(data: Samples) -> Array:
    trace = data.sum(lambda block: jnp.sum(block.Y**2))
    return jnp.where(jnp.isfinite(trace), 1 / trace, jnp.nan)
