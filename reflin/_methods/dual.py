"""The perceptron in sample space."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from reflin import criteria
from reflin._core import rounding
from reflin._core.design import Samples
from reflin._core.method import Method, Number, is_positive, method
from reflin._core.state import State, Status, first_of
from reflin._methods.perceptron import Perceptron


@method
class DualPerceptron(Method):
    """Sample j is a mistake when t_j·Σ_i η n_i t_i (G_ij + 1) ≤ 0, and then n_j ← n_j + 1.

    G is the Gram matrix XXᵀ, and a = Σ η n_i y_i. The corrections are `Perceptron`'s unless
    rounding decides a tie, and come faster when there are fewer samples than features. The n_i
    are the result's `counts`.

    Args:
        rate: η.
    """

    name: ClassVar[str] = "dual-perceptron"
    max_samples: ClassVar[int] = 16_384  # G then takes 2 GiB
    _sequential: ClassVar[bool] = True

    rate: Number = 1.0

    @property
    def _ignores_extra_rows(self) -> bool:
        return False

    def _requirements(self) -> dict[str, Any]:
        return {"rate must be positive": is_positive(self.rate)}

    def _prepare(self, Y: Samples) -> Any:
        if len(Y.t) > self.max_samples:
            raise ValueError(
                f"the dual form holds an n×n Gram matrix, so its limit is {self.max_samples:,} "
                f"samples, and there are {len(Y.t):,}. Use the primal form, Perceptron, which "
                "follows the same rule"
            )
        return Y.X.gram()

    def _init(self, state: State, Y: Samples, G: Any) -> State:
        counts = jnp.zeros(len(Y.t), int) if state.counts is None else state.counts
        expansion = Y.X.dual(G).expand(state.a, self.rate, counts * Y.t)
        return state._replace(counts=counts, _carried=expansion)

    def _step(self, state: State, Y: Samples, G: Any) -> State:
        # The primal's own rule, on vectors that count the samples in units of η.
        rule = Perceptron(rate=jnp.ones_like(self.rate))._rule()
        expansion, rho = rounding.sweep(Y.replace(X=Y.X.dual(G)), rule, state._carried)

        status = first_of((jnp.isnan(rho).any(), Status.DIVERGED), (~rho.any(), Status.CONVERGED))
        return state._replace(
            counts=state.counts + (rho != 0),
            updates=state.updates + jnp.sum(rho != 0),
            status=status,
            _carried=expansion,
        )

    def _answer(self, state: State, Y: Samples, G: Any) -> Array:
        return Y.X.dual(G).primal(state._carried)

    def _criterion(self, state: State, Y: Samples) -> Array:
        return Y.total(criteria._perceptron_terms(Y.margins(state.a)))
