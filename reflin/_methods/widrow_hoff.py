"""The descent one sample at a time: a ← a + ρ(b_i − aᵀy_i)·y_i."""

import jax.numpy as jnp
from jax import Array

from reflin._core.design import Design, Samples
from reflin._core.rule import Sample, Weights, rule_of
from reflin._core.state import State
from reflin._methods.schedules import decayed


def visit(a: Weights, y: Sample, rate: Array, b: Array) -> Weights:
    return a + rate * (b - a @ y) * y


def one_pass(
    state: State, Y: Samples[Design], b: Array, rate: Array, decay: bool, order: Array | None
) -> State:
    """A row's weight multiplies its step. With `decay`, the run's k-th visit uses ρ/k."""
    rates = rate * Y.weight
    if decay:
        rows = jnp.arange(len(b)) if order is None else order
        visits = jnp.cumsum(Y.present[rows])[jnp.argsort(rows)]
        rates = decayed(rates, state.updates + jnp.maximum(visits - 1, 0))
    a, _ = Y.sweep(rule_of(visit, columns=(rates, b)), state.a, order)
    return state._replace(a=a, updates=state.updates + jnp.sum(Y.present))
