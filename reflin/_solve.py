"""The pure door: `solve`, `init` and `step`, for use under `jit`, `vmap` and `grad`.

Classes are ±1, the computation follows the type of X, and bad values give a status, not an error.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from reflin import _driver
from reflin._compile import compiled
from reflin._inputs import check_max_steps, check_method, check_shapes
from reflin._methods import Method
from reflin._numerics import as_array, as_features, differentiated_as, working_dtype
from reflin._samples import Samples
from reflin._shard import on_any_mesh, with_row_sharding
from reflin._state import State, Status


def solve(
    method: Method,
    X: ArrayLike,
    t: ArrayLike,
    *,
    max_steps: int = 1000,
    trace: bool = False,
    start: ArrayLike | State | None = None,
    sample_weight: ArrayLike | None = None,
) -> State:
    """Run a method until it ends, or for `max_steps` more steps.

    Args:
        X: (n, d) samples. Their rows may be sharded over devices.
        t: (n,) classes, +1 or −1.
        max_steps: a Python integer, so static under `jit`.
        trace: keep `max_steps` rows of weights, criterion and errors. Rows past the end repeat.
        start: a vector (w, w0), or an earlier result to continue.
        sample_weight: how many times each row counts. Least squares, its descent and Fisher take
            any weights; the other methods take 0 and 1.
    """
    check_max_steps(max_steps)
    method, data = _as_samples(method, X, t, sample_weight)
    state = starting_state(method, data, start)
    by_scan = functools.partial(_solve_by_scan, length=max_steps, trace=trace)
    if trace:
        return by_scan(method, data, state)
    steps = min(max_steps, np.iinfo(state.steps.dtype).max // 2)
    return differentiated_as(by_scan, lambda *run: _solve(*run, steps))(method, data, state)


def init(
    method: Method,
    X: ArrayLike,
    t: ArrayLike,
    *,
    start: ArrayLike | State | None = None,
    sample_weight: ArrayLike | None = None,
) -> State:
    """The state before the first `step`. It holds the work that is done once, such as a factor."""
    method, data = _as_samples(method, X, t, sample_weight)
    return _init(method, data, starting_state(method, data, start))


def step(
    method: Method,
    state: State,
    X: ArrayLike,
    t: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> State:
    """One pass over the data that `init` was given. A run that has ended stays as it is."""
    if state._prepared is None:
        raise ValueError("step needs a state from init or step; init(..., start=result) makes one")
    return _step(*_as_samples(method, X, t, sample_weight), state)


@compiled
@on_any_mesh
def _solve(method: Method, data: Samples, state: State, steps: Array) -> State:
    prepared = method._prepare(data)
    state = _driver.begin(method, data, prepared, state)
    return _driver.end(_driver.advance(method, data, prepared, state, steps))


@functools.partial(compiled, static_argnames=("length", "trace"))
@on_any_mesh
def _solve_by_scan(method: Method, data: Samples, state: State, length: int, trace: bool) -> State:
    prepared = method._prepare(data)
    state = _driver.begin(method, data, prepared, state)
    steps = jnp.asarray(length)
    return _driver.end(_driver.advance_by_scan(method, data, prepared, state, steps, length, trace))


@compiled
@on_any_mesh
def _init(method: Method, data: Samples, state: State) -> State:
    prepared = method._prepare(data)
    return _driver.begin(method, data, prepared, state)._replace(_prepared=(prepared,))


@compiled
@on_any_mesh
def _step(method: Method, data: Samples, state: State) -> State:
    (prepared,), state = state._prepared, state._replace(_prepared=None)
    state = _driver.advance_by_scan(method, data, prepared, state, jnp.asarray(1), 1, trace=False)
    return state._replace(_prepared=(prepared,))


def _as_samples(method: Method, X: Any, t: Any, weight: Any) -> tuple[Method, Samples]:
    check_method(method)
    X = as_features(X)
    dtype = working_dtype(X.dtype)
    whole = weight is None or not method._takes_weights or as_array(weight).dtype == bool
    t = as_array(t, dtype)
    weight = np.ones(t.shape, dtype) if weight is None else as_array(weight, dtype)
    check_shapes(X, t=t, sample_weight=weight)
    return method._cast(dtype), with_row_sharding(
        Samples(X, t, weight, whole and X.dtype == np.uint8)
    )


def starting_state(method: Method, data: Samples, start: Any) -> State:
    """Zero, a given (w, w0), or an earlier state with whatever of it still applies."""
    (n, d), dtype = data.X.shape, data.t.dtype
    earlier = start if isinstance(start, State) else None
    a = as_array(np.zeros(d + 1) if start is None else earlier.a if earlier else start, dtype)
    if a.shape != (d + 1,):
        raise ValueError(f"start needs {d} weights and then the bias, but has shape {a.shape}")
    zero, origin = np.zeros((), jnp.result_type(int)), (method.name, n, dtype.name)
    state = State(a, np.int32(Status.RUNNING), zero, zero, _origin=origin)  # type: ignore[arg-type]
    if earlier is None or earlier._origin[0] != method.name:
        return state
    state = state._replace(
        steps=as_array(earlier.steps, zero.dtype), updates=as_array(earlier.updates, zero.dtype)
    )
    if earlier._origin != origin:
        return state
    return state._replace(counts=earlier.counts, _carried=earlier._carried)
