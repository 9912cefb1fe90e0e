"""Sample space: a vector is a coefficient for each row, and scores come from the Gram matrix."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Design, Samples
from reflin._core.rule import Rule
from reflin._designs.sweeps.blockwise import jump


class Expansion(NamedTuple):
    """rest + unit·Σ coefficients_i·(x_i, 1)."""

    rest: Array  # what the coefficients do not account for: a start, or nothing
    unit: Array
    coefficients: Array
    scores: Array  # in that unit. They are kept up to date, so that a pass reads only its mistakes


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Gram(Design):
    X: Any
    G: Array  # (x_i, 1)ᵀ(x_j, 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def epsilon(self) -> float:  # type: ignore[override]
        return self.X.epsilon

    def expand(self, a: Array, unit: Array, coefficients: Array) -> Expansion:
        total = self.X.combine(coefficients)
        rest = a - unit * total
        rest -= lax.stop_gradient(jnp.where(a == unit * total, rest, 0))  # a fused product's dust
        scores = self.X.scores(total) + self.X.scores(rest) / unit
        return Expansion(rest, unit, coefficients, lax.stop_gradient(scores))

    def primal(self, a: Expansion) -> Array:
        """(w, w0)."""
        return a.rest + a.unit * self.X.combine(a.coefficients)

    def scores(self, a: Expansion) -> Array:
        return a.scores

    def score(self, a: Expansion, i: Array) -> Array:
        return a.scores[i]

    def add(self, a: Expansion, i: Array, c: Array) -> Expansion:
        scores = a.scores + lax.stop_gradient(c * self.G[i])
        return a._replace(coefficients=a.coefficients.at[i].add(c), scores=scores)

    def scores_and_sizes(self, a: Expansion) -> tuple[Array, Array]:
        return self.X.scores_and_sizes(self.primal(a))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class JumpingGram(Gram):
    """A pass in order goes from one correction straight to the next. Its ρ has no derivative."""

    def sweep(self, rule: Rule, Y: Samples, a: Expansion, order: Any) -> tuple[Expansion, Array]:
        if order is not None:
            return super().sweep(rule, Y, a, order)
        rule, t, weight, scores, G = lax.stop_gradient((rule, Y.t, Y.weight, a.scores, self.G))
        rho, scores = jump(rule, scores, t, weight, jnp.zeros((), int), lambda i: G[i])
        return a._replace(coefficients=a.coefficients + rho * t, scores=scores), rho


def row_products(A: Array, B: Array) -> Array:
    """ABᵀ, summed in float32 at least."""
    dtype = jnp.int32 if A.dtype == jnp.int8 else jnp.promote_types(A.dtype, jnp.float32)
    return jnp.einsum("ik,jk->ij", A, B, precision="highest", preferred_element_type=dtype)
