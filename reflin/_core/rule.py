"""A single-sample rule. It is written on a and y, and a back end needs only its ρ: a ← a + ρ·y."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial


@dataclasses.dataclass(frozen=True)
class Sample:
    """ρ·y, for the sample that is being visited."""

    rho: Any = 1
    __array_ufunc__ = None  # so that NumPy's numbers defer to `__rmul__`

    def __rmul__(self, factor: Any) -> "Sample":
        return Sample(factor * self.rho)


@dataclasses.dataclass(frozen=True)
class Weights:
    """a + ρ·y. Of a, a rule may know only the margin aᵀy."""

    margin: Array
    rho: Any = 0

    def __matmul__(self, y: Sample) -> Array:
        return self.margin

    def __add__(self, step: Sample) -> "Weights":
        return Weights(self.margin, step.rho)


def where(condition: Array, a: Weights, otherwise: Weights) -> Weights:
    return Weights(a.margin, jnp.where(condition, a.rho, otherwise.rho))


class Rule(NamedTuple):
    """What a back end runs for each row of a pass. A ρ of 0 leaves `a` alone."""

    # ρ(aᵀy_i, corrections so far in this pass, *columns[i]). A `jax.tree_util.Partial`.
    rho: Callable[..., Array]
    increment: Array | None = None  # the ρ of every correction, if they all have the same
    columns: tuple[Array, ...] = ()

    def amount(self, margin: Array, weight: Array, made: Array, own: Sequence[Array]) -> Array:
        # A score that overflowed has no trustworthy sign. NaN carries that to the driver.
        rho = jnp.where(jnp.isfinite(margin), self.rho(margin, made, *own), jnp.nan)
        return jnp.where(weight > 0, rho, 0)


def rule_of(visit: Callable[..., Weights], *options: Any, **fields: Any) -> Rule:
    """The rule for which visit(*options, a, y, *columns[i]) is `a` after the visit."""
    return Rule(Partial(_rho, Partial(visit, *options)), **fields)


def _rho(visit: Callable[..., Weights], margin: Array, _made: Array, *own: Array) -> Array:
    return visit(Weights(margin), Sample(), *own).rho
