"""Minimum squared error, solved outright."""

from typing import Any, ClassVar, Literal

import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._core.design import Samples
from reflin._core.method import Method, Number, is_not_negative, is_positive, method
from reflin._core.scatter import Inverse
from reflin._core.state import FreeBias, State, Status


class SquaredErrorFamily(Method):
    _takes_weights: ClassVar[bool] = True
    _per_row: ClassVar[tuple[str, ...]] = ("targets",)

    targets: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.targets, str) and self.targets != "balanced":
            raise ValueError(f'targets must be "balanced" or numbers, not {self.targets!r}')

    def _requirements(self) -> dict[str, Any]:
        given = self.targets is not None and not isinstance(self.targets, str)
        return {"targets must be positive": is_positive(self.targets).all() if given else True}

    def _b(self, Y: Samples) -> Array:
        if isinstance(self.targets, str):
            negatives, positives = Y.class_weights
            return Y.weight.sum() / jnp.where(Y.t > 0, positives, negatives)
        return jnp.full_like(Y.t, 1 if self.targets is None else self.targets)

    def _criterion(self, state: State, Y: Samples) -> Array:
        return Y.total(criteria._squared_error_terms(Y.margins(state.a), self._b(Y)))


@method
class LeastSquares(SquaredErrorFamily):
    """a = Y⁺b: of all that minimise J_s, the one of smallest norm, the bias counted in the norm.

    Args:
        targets: b > 0. Ones by default; "balanced" is n/n₊ and n/n₋; or one number for each row.
        ridge: adds ridge·‖a‖² to J_s. With "loo", `fit` chooses it by leave-one-out.
        penalise_bias: with False, ‖w‖ stands for ‖a‖, so the origin of X does not matter.
    """

    name: ClassVar[str] = "least-squares"
    _direct: ClassVar[bool] = True

    targets: Any = None
    ridge: Number | Literal["loo"] = None
    penalise_bias: bool = True

    @property
    def _needs_rows(self) -> str | None:
        if isinstance(self.ridge, str):
            return 'ridge="loo" needs the rows a second time, so a stream takes a number'
        given = self.targets is not None and not isinstance(self.targets, str)
        return 'a stream takes the default or "balanced" targets, not numbers' if given else None

    def _requirements(self) -> dict[str, Any]:
        valid = isinstance(self.ridge, str) or is_not_negative(self.ridge)
        return super()._requirements() | {"ridge must not be negative": valid}

    def _prepare(self, Y: Samples) -> Inverse:
        if isinstance(self.ridge, str):
            raise ValueError('only fit can choose ridge="loo"; pass on its model.method')
        inverse = Y.X.inverse(Y, self.ridge)
        return inverse if self.penalise_bias else inverse.with_free_bias()

    def _init(self, state: State, Y: Samples, inverse: Inverse) -> State:
        loss = None if self.ridge is None else inverse.condition
        state = state._replace(rank=inverse.rank, condition=inverse.condition, _loss=loss)
        return state._replace(_carried=FreeBias(state.a) if self._shrinks_bias else None)

    def _step(self, state: State, Y: Samples, inverse: Inverse) -> State:
        b = self._b(Y)
        a, _, loss = Y.solve(inverse, b)
        if self._shrinks_bias:
            level = Y.total(Y.t * b) / Y.weight.sum()
            state = state._replace(_carried=FreeBias(inverse.freed(a, level)))
        return state._replace(a=a, status=jnp.int32(Status.CONVERGED), _loss=loss)

    @property
    def _shrinks_bias(self) -> bool:
        return self.penalise_bias and self.ridge is not None
