"""Minimum squared error, solved outright."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._core.design import Samples
from reflin._core.method import Method, Number, is_not_negative, is_positive, method
from reflin._core.scatter import Inverse
from reflin._core.state import State, Status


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
        ridge: adds ridge·‖a‖² to J_s, the bias included.
    """

    name: ClassVar[str] = "least-squares"

    targets: Any = None
    ridge: Number = None

    @property
    def _needs_rows(self) -> str | None:
        given = self.targets is not None and not isinstance(self.targets, str)
        return 'a stream takes the default or "balanced" targets, not numbers' if given else None

    def _requirements(self) -> dict[str, Any]:
        return super()._requirements() | {"ridge must not be negative": is_not_negative(self.ridge)}

    def _prepare(self, Y: Samples) -> Inverse:
        return Y.X.inverse(Y, self.ridge)

    def _init(self, state: State, Y: Samples, inverse: Inverse) -> State:
        loss = None if self.ridge is None else inverse.condition
        return state._replace(rank=inverse.rank, condition=inverse.condition, _loss=loss)

    def _step(self, state: State, Y: Samples, inverse: Inverse) -> State:
        a, _, loss = Y.solve(inverse, self._b(Y))
        return state._replace(a=a, status=jnp.int32(Status.CONVERGED), _loss=loss)
