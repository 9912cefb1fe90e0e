"""The perceptron in sample space."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from reflin import criteria
from reflin._linalg.gram import Gram, gram
from reflin._methods.base import Method, Number, is_positive, method
from reflin._samples import Samples
from reflin._state import State, Status, first_of
from reflin._sweep import dual_sweep


@method
class DualPerceptron(Method):
    """Sample j is a mistake when t_j·Σ_i η n_i t_i (G_ij + 1) ≤ 0, and then n_j ← n_j + 1.

    G is the Gram matrix XXᵀ, and a = Σ η n_i y_i. The corrections are exactly `Perceptron`'s, and
    come faster when there are fewer samples than features. The n_i are the result's `counts`.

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

    def _prepare(self, data: Samples) -> Gram:
        if len(data.t) > self.max_samples:
            raise ValueError(
                f"the dual form holds an n×n Gram matrix, so its limit is {self.max_samples:,} "
                f"samples, and there are {len(data.t):,}. Use the primal form, Perceptron, which "
                "makes the same corrections"
            )
        return gram(data)

    def _init(self, state: State, data: Samples, G: Gram) -> State:
        counts = jnp.zeros(len(data.t), int) if state.counts is None else state.counts
        # What the counts do not account for: a start, or nothing.
        total = data.combination(counts.astype(data.t.dtype))
        rest = jnp.where(state.a == self.rate * total, 0, state.a - self.rate * total)
        margins = data.margins(total) + data.margins(rest) / self.rate
        return state._replace(counts=counts, _carried=(rest, margins))

    def _step(self, state: State, data: Samples, G: Gram) -> State:
        # The margins, in units of η, gain t_j·t_i·(G_ij + 1) whenever n_i grows.
        rest, margins = state._carried
        rho, margins = dual_sweep(Partial(_one_if_mistaken), data, margins, G)

        mistakes = (rho != 0).astype(int)
        status = first_of((jnp.isnan(rho).any(), Status.DIVERGED), (~rho.any(), Status.CONVERGED))
        return state._replace(
            counts=state.counts + mistakes,
            updates=state.updates + mistakes.sum(),
            status=status,
            _carried=(rest, margins),
        )

    def _answer(self, state: State, data: Samples) -> Array:
        rest, _ = state._carried
        return rest + self.rate * data.combination(state.counts.astype(rest.dtype))

    def _criterion(self, state: State, data: Samples) -> Array:
        return data.sum(lambda block: criteria.perceptron(state.a, block.Y))


def _one_if_mistaken(margin: Array, _: Array) -> Array:
    return (margin <= 0).astype(margin.dtype)
