"""The one loop. It counts the steps, and stops a run that is invalid, finished or overflowing."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._methods import Method
from reflin._samples import Samples
from reflin._state import State, Status, Trace, first_of


def begin(method: Method, data: Samples, prepared: object, state: State) -> State:
    """The state before the first step, for input that has not been checked."""
    state = method._init(state, data, prepared)
    valid = _is_valid(method, data) & jnp.isfinite(state.a).all()
    return state._replace(status=first_of((~valid, Status.INVALID_INPUT)))


def advance(method: Method, data: Samples, prepared: object, state: State, steps: Array) -> State:
    """Take up to `steps` steps."""
    limit = state.steps + steps
    state = lax.while_loop(
        lambda state: (state.status == Status.RUNNING) & (state.steps < limit),
        lambda state: _step(method, data, prepared, state),
        state,
    )
    return _answered(method, data, state)


def advance_by_scan(
    method: Method,
    data: Samples,
    prepared: object,
    state: State,
    steps: Array,
    length: int,
    trace: bool,
) -> State:
    """`advance` in a loop of fixed length, which can keep a trace and be differentiated."""
    limit = state.steps + steps

    def record(state: State) -> Trace | None:
        if not trace:
            return None
        state = _answered(method, data, state)
        return Trace(
            state.weights, state.bias, method._criterion(state, data), data.errors(state.a)
        )

    def take_step(state: State, _: Trace | None) -> tuple[State, Trace | None]:
        state = _step(method, data, prepared, state)
        return state, record(state)

    @jax.checkpoint
    def iterate(carry: tuple[State, Trace | None], _: None) -> tuple[tuple, Trace | None]:
        running = (carry[0].status == Status.RUNNING) & (carry[0].steps < limit)
        carry = lax.cond(running, take_step, lambda *carry: carry, *carry)
        return carry, carry[1]

    blank = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), jax.eval_shape(record, state))
    (state, _), rows = lax.scan(iterate, (state, blank), length=length)
    return _answered(method, data, state)._replace(trace=rows)


def end(state: State) -> State:
    running = state.status == Status.RUNNING
    return state._replace(status=first_of((running, Status.MAX_STEPS), otherwise=state.status))


def _step(method: Method, data: Samples, prepared: object, state: State) -> State:
    stepped = method._step(state, data, prepared)
    finite = jnp.isfinite(stepped.a).all()
    return stepped._replace(
        a=jnp.where(finite, stepped.a, state.a),
        status=first_of((~finite, Status.DIVERGED), otherwise=stepped.status),
        steps=state.steps + 1,
    )


def _answered(method: Method, data: Samples, state: State) -> State:
    invalid = state.status == Status.INVALID_INPUT
    a = method._answer(state, data)
    overflowed = ~invalid & ~jnp.isfinite(a).all()
    return state._replace(
        a=jnp.select([invalid, overflowed], [jnp.full_like(a, jnp.nan), state.a], a),
        status=first_of((overflowed, Status.DIVERGED), otherwise=state.status),
    )


def _is_valid(method: Method, data: Samples) -> Array:
    t, weight = data.t, data.weight
    allowed = (weight >= 0) & (weight < jnp.inf) if method._takes_weights else weight == weight**2
    valid = (
        jnp.all(allowed & (jnp.abs(t) == 1) & jnp.isfinite(weight))
        & (data.count(t > 0) > 0)
        & (data.count(t < 0) > 0)
    )
    if jnp.issubdtype(data.X.dtype, jnp.floating):
        valid &= data.sum(lambda block: jnp.sum(~jnp.isfinite(block.X))) == 0
    for requirement in method._requirements().values():
        valid &= requirement
    return valid
