"""The one loop. It counts the steps, and stops a run that is invalid, finished or overflowing."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core import rounding
from reflin._core.design import Design, Samples
from reflin._core.method import Method
from reflin._core.numerics import only_if
from reflin._core.state import State, Status, Trace, first_of


def advance(
    method: Method,
    Y: Samples[Design],
    prepared: Any,
    state: State,
    steps: Array | int,
    length: int | None = None,
    trace: bool = False,
) -> State:
    """Take up to `steps` steps. A loop of fixed `length` can keep a trace and be differentiated."""
    limit, trace = state.steps + steps, trace and not Y.classes

    def running(state: State) -> Array:
        return (state.status == Status.RUNNING) & (state.steps < limit)

    def step(state: State) -> State:
        stepped = method._step(state, Y, prepared)
        return _unless_overflowed(stepped, state.a)._replace(steps=state.steps + 1)

    def answered(state: State) -> State:
        answer = _unless_overflowed(state._replace(a=method._answer(state, Y, prepared)), state.a)
        invalid = (state.status == Status.INVALID_INPUT) | rounding.has_no_digits(Y, state._loss)
        status = first_of((invalid, Status.INVALID_INPUT), otherwise=answer.status)
        return answer._replace(a=jnp.where(invalid, jnp.nan, answer.a), status=status)

    if method._direct and not trace:  # with no loop, there is far less to compile
        return answered(jax.tree.map(partial(jnp.where, running(state)), step(state), state))
    if length is None:
        return answered(lax.while_loop(running, step, state))

    def recorded(state: State) -> tuple[State, Trace | None]:
        if not trace:
            return state, None
        now = answered(state)
        return state, Trace(now.weights, now.bias, method._criterion(now, Y), Y.errors(now.a))

    @jax.checkpoint
    def iterate(carry: tuple[State, Trace | None], _: None) -> tuple[tuple, Trace | None]:
        carry = only_if(running(carry[0]), lambda: recorded(step(carry[0])), carry)
        return carry, carry[1]

    blank = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), jax.eval_shape(recorded, state)[1])
    (state, _), rows = lax.scan(iterate, (state, blank), length=length)
    return answered(state)._replace(trace=rows)


def passes(method: Method, *_: Any) -> float:
    """Over the data, for the compiler's sake. Fisher neither iterates nor refines."""
    return 1 if method._pooled else math.inf


def end(state: State) -> State:
    """A run that is still going has met its cap. In NumPy or in JAX."""
    capped = state.status + (state.status == int(Status.RUNNING)) * int(Status.MAX_STEPS)
    return state._replace(status=capped.astype(state.status.dtype))


def _unless_overflowed(state: State, earlier: Array) -> State:
    finite = jnp.isfinite(state.a).all()
    status = first_of((~finite, Status.DIVERGED), otherwise=state.status)
    return state._replace(a=jnp.where(finite, state.a, earlier), status=status)
