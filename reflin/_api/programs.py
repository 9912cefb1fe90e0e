"""What the pure functions compile. Each takes a method, the caller's rows and a state."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from reflin._api import inputs
from reflin._api.states import never, resumed
from reflin._core import driver
from reflin._core.conditions import conditions, hold, of_options
from reflin._core.design import Samples
from reflin._core.kernel import Support
from reflin._core.method import Method
from reflin._core.state import State, Status, first_of
from reflin._designs.choice import SMALL_ENTRIES, in_rules_space
from reflin._designs.fingerprint import fingerprints
from reflin._designs.sharded import on_any_mesh
from reflin._runtime.compile import compiled


@functools.partial(compiled, passes=driver.passes, static_argnames=("length", "trace"))
@on_any_mesh
def solve(
    method: Method, Y: Samples, state: State, steps: Any, length: Any = None, trace: bool = False
) -> State:
    method, Y = _wiped(method, Y)
    state = state if method._direct else _resumed(method, state, fingerprints(method, Y))
    Y, prepared, state = _begun(method, Y, state)

    def run(Y: Samples, state: State) -> State:
        state = method._init(state, Y, prepared)
        return driver.end(driver.advance(method, Y, prepared, state, steps, length, trace))

    return _each_task(run, method, Y, state)


@functools.partial(compiled, static_argnames="is_batch")
@on_any_mesh
def init(method: Method, Y: Samples, state: State, is_batch: bool = False) -> State:
    method, Y = _wiped(method, Y)
    state = _resumed(method, state, fingerprints(method, Y))
    Y, prepared, state = _begun(method, Y, state, is_batch)
    state = _each_task(lambda Y, state: method._init(state, Y, prepared), method, Y, state)
    return state._replace(_prepared=(prepared,))


@compiled
@on_any_mesh
def differs(method: Method, Y: Samples, earlier: Array) -> Array:
    return jnp.any(fingerprints(*_wiped(method, Y)) != earlier)


@functools.partial(compiled, passes=driver.passes)
@on_any_mesh
def step(method: Method, Y: Samples, state: State) -> State:
    (method, Y), (prepared,) = _wiped(method, Y), state._prepared
    Y = in_rules_space(Y, method._kernel, state._origin.joint)

    def run(Y: Samples, state: State) -> State:
        return driver.advance(method, Y, prepared, state, 1, length=1)

    return _each_task(run, method, Y, state)


@functools.partial(compiled, passes=driver.passes)
@on_any_mesh
def update(method: Method, Y: Samples, state: State) -> State:
    method, Y = _wiped(method, Y)
    status = first_of((state.status == Status.DIVERGED, Status.DIVERGED))
    state = resumed(state, same_rows=False, same_run=False)
    state = state._replace(status=status, _fingerprints=jnp.zeros(2, jnp.uint32))
    Y, prepared, state = _begun(method, Y, state, is_batch=True)

    def run(Y: Samples, state: State) -> State:
        return driver.advance(method, Y, prepared, method._init(state, Y, prepared), 1, length=1)

    return _each_task(run, method, Y, state)


@compiled
@on_any_mesh
def support(method: Method, Y: Samples) -> Support:
    method, Y = _wiped(method, Y)
    return Support(in_rules_space(Y, method._kernel, False).X.kernel, Y.X.X)


def _wiped(method: Method, Y: Samples) -> tuple[Method, Samples]:
    """Without whatever the absent rows held."""
    if Y.weight is None:
        Y = Y.replace(weight=jnp.ones_like(Y.t))
    else:
        here = Y.weight != 0
        X = Y.X.X if Y.X.X.dtype == np.uint8 else jnp.where(here[:, None], Y.X.X, 0)
        t, weight = jnp.where(here, Y.t, 1), jnp.where(here, Y.weight, 0)
        Y = Y.replace(X=dataclasses.replace(Y.X, X=X), t=t, weight=weight)
    return inputs.fitted_to(method, Y.weight, Y.classes or 2), Y


def _resumed(method: Method, state: State, now: Array) -> State:
    """A kernel's vector has a coefficient for each row, so it is invalid on any others."""
    if state._fingerprints is None:
        return state._replace(_fingerprints=now)
    same = state._fingerprints == now
    state = resumed(state, same[0], same.all())
    is_invalid = bool(method._kernel) & ~same[0]
    status = first_of((is_invalid, Status.INVALID_INPUT), otherwise=state.status)
    return state._replace(status=status, _fingerprints=now)


def _begun(
    method: Method, Y: Samples, state: State, is_batch: bool = False
) -> tuple[Samples, Any, State]:
    """The task, the work that is done once, and the state with a verdict on the input."""
    origin, sizes = state._origin, Y.class_weights
    a = jnp.where(jnp.abs(state.a[..., -1:]) == -never(state.a.dtype), 0, state.a)
    floats = jnp.issubdtype(Y.X.X.dtype, jnp.floating)
    in_range = Y.t == jnp.clip(jnp.round(Y.t), 0, (Y.classes or 2) - 1)
    table = of_options(method) | conditions(
        method,
        weight=Y.weight,
        finite=Y.X.map(lambda block: jnp.isfinite(block.X).all(axis=1)) if floats else None,
        labelled=in_range if Y.classes else jnp.abs(Y.t) == 1,
        class_weights=sizes.sum() if is_batch or origin.classes else sizes,
        start=a.reshape(Y.classes or 1, -1),
        bias=origin.bias,
    )
    status = first_of((~hold(table), Status.INVALID_INPUT), otherwise=state.status)
    unseen = state._absent
    if unseen is None:  # a start that has weights for a class counts as having seen it
        unseen = method._direct | ~a.reshape(Y.classes or 1, -1).any(axis=1)
    absent = (sizes == 0) & unseen
    state = state._replace(a=a, status=status, _absent=absent if origin.classes else None)
    Y = in_rules_space(Y, method._kernel, origin.joint)
    return Y, method._prepare(Y), state


def _each_task(run: Callable[..., State], method: Method, Y: Samples, state: State) -> State:
    shared = {name: getattr(state, name) for name in ("_absent", "_fingerprints", "_prepared")}
    state = state._replace(**dict.fromkeys(shared))
    if not Y.classes or method._pooled:
        return run(Y, state)._replace(**shared)
    tasks = jnp.arange(Y.classes), state

    def of_class(task: tuple[Array, State]) -> State:
        return run(Y.against_rest(task[0]), task[1])

    if method._direct and len(Y.t) * Y.classes <= SMALL_ENTRIES:
        return jax.vmap(of_class)(tasks)._replace(**shared)
    # In turn, so that nothing is n × K; but a single-sample rule cannot fill an accelerator.
    size = Y.X.runs_at_once if method._sequential and Y.X.runs_at_once > 1 else None
    states = lax.map(of_class, tasks, batch_size=size)
    return states._replace(**shared)
