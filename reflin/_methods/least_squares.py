"""Minimum squared error, solved outright."""

from typing import Any, ClassVar, Literal

import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._core.design import Design, Samples
from reflin._core.method import (
    NO_FACTOR,
    Limits,
    Method,
    Number,
    is_nonzero,
    is_not_negative,
    is_positive,
    method,
)
from reflin._core.scatter import Inverse
from reflin._core.state import State, Status


class SquaredErrorFamily(Method):
    _per_row: ClassVar[tuple[str, ...]] = ("targets",)

    targets: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.targets, str) and self.targets != "balanced":
            raise ValueError(f'targets must be "balanced" or numbers, not {self.targets!r}')

    @property
    def _has_own_targets(self) -> bool:
        return self.targets is not None and not isinstance(self.targets, str)

    def _requirements(self) -> dict[str, Any]:
        positive = not self._has_own_targets or is_positive(self.targets).all()
        return {"targets must be positive": positive}

    def _b(self, Y: Samples[Design]) -> Array:
        if isinstance(self.targets, str):
            negatives, positives = Y.class_weights
            own = jnp.where(Y.t > 0, positives, negatives)
            return Y.weight.sum() / jnp.where(own > 0, own, 1)
        return jnp.full_like(Y.t, 1 if self.targets is None else self.targets)

    def _criterion(self, state: State, Y: Samples[Design]) -> Array:
        return Y.total(criteria._squared_error_terms(Y.margins(state.a), self._b(Y)))


@method
class LeastSquares(SquaredErrorFamily):
    """a = Y⁺b: of all that minimise J_s, the one of smallest norm, the bias counted in the norm.

    Args:
        targets: b > 0. Ones by default; "balanced" is n/n₊ and n/n₋; or one number for each row.
        ridge: adds ridge·‖w‖² to J_s. It spares the bias, so the origin of X does not matter. With
            "loo", `fit` chooses it by leave-one-out.
        penalise_bias: whether the ridge and the smallest norm take ‖a‖, and not only ‖w‖. By
            default they do so only if there is no ridge.
    """

    name: ClassVar[str] = "least-squares"
    _direct: ClassVar[bool] = True

    targets: Number | Literal["balanced"] = None
    ridge: Number | Literal["loo"] = None
    penalise_bias: bool | None = None

    def _prepare(self, Y: Samples[Design]) -> Inverse:
        if isinstance(self.ridge, str):
            raise ValueError('only fit can choose ridge="loo"; pass on its model.method')
        return Y.factorisable.inverse(Y, self.ridge, self._counts_bias(self.ridge))

    def _init(self, state: State, Y: Samples[Design], inverse: Inverse) -> State:
        loss = None if self.ridge is None else jnp.zeros_like(inverse.condition)
        return state._replace(rank=inverse.rank, condition=inverse.condition, _loss=loss)

    def _step(self, state: State, Y: Samples[Design], inverse: Inverse) -> State:
        a, _, loss = Y.solve(inverse, self._b(Y))
        return state._replace(a=a, status=jnp.int32(Status.CONVERGED), _loss=loss)

    def _counts_bias(self, ridge: Number) -> Any:
        if self.penalise_bias is None:
            return ridge is None or ridge == 0
        return self.penalise_bias

    def _requirements(self) -> dict[str, Any]:
        valid = isinstance(self.ridge, str) or is_not_negative(self.ridge)
        return super()._requirements() | {"ridge must not be negative": valid}

    @property
    def _limits(self) -> Limits:
        sparse = stream = None
        if self._has_own_targets:
            stream = 'a stream takes the default or "balanced" targets, not numbers'
        if isinstance(self.ridge, str):
            stream = 'ridge="loo" needs the rows a second time, so a stream takes a number'
            sparse = 'ridge="loo" factorises X, so on sparse data pass cross_validate a grid'
        elif not is_nonzero(self.ridge):
            sparse = NO_FACTOR.format("LeastSquares needs a ridge above 0")
        return super()._limits._replace(weights=None, sparse=sparse, stream=stream)
