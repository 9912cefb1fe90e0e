"""Where a run starts, and how one run stands for several classes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import as_array
from reflin._core.state import Projection, State, Status
from reflin._methods import METHODS

REPORTS = ("status", "steps", "updates", "counts", "targets", "rank", "condition", "trace", "_loss")


def origin(method: Method, Y: Samples) -> tuple:
    return method.name, len(Y.t), Y.t.dtype.name + ("" if Y.X.bias else ", no bias")


def starting_state(method: Method, Y: Samples, start: Any, classes: int | None = None) -> State:
    """Zero, a given (w, w0), or an earlier state with whatever of it still applies."""
    d, earlier = int(Y.X.features), start if isinstance(start, State) else None
    length = Y.X.shape[1] + 1
    if earlier and earlier._support and not method._kernel:
        raise ValueError("start was solved with a kernel, so it has coefficients and no weights")
    if method._kernel:  # its weights are the rows' coefficients
        d, length = len(Y.t), len(Y.t) + 1
    a = as_array(np.zeros(d + 1) if start is None else earlier.a if earlier else start, Y.t.dtype)
    if a.shape not in ((d + 1,), (classes or Y.classes, d + 1)):
        raise ValueError(f"start needs {d} weights and then the bias, but has shape {a.shape}")
    if Y.classes:
        a = a.reshape(-1, d + 1) + np.zeros((Y.classes, d + 1), a.dtype)
    elif a.ndim == 2:
        a = a[1]
    a = _resized(a, d, length)
    zero: Any = np.zeros(() if method._joint else a.shape[:-1], jnp.result_type(int))
    status = np.full(zero.shape, Status.RUNNING, np.int32)
    state = State(a, status, zero, zero, _origin=origin(method, Y), _classes=classes)  # type: ignore[arg-type]
    if earlier is None or (earlier._origin[0], earlier._classes) != (method.name, classes):
        return state
    earlier = one_run(earlier)
    state = state._replace(
        steps=as_array(earlier.steps, zero.dtype), updates=as_array(earlier.updates, zero.dtype)
    )
    if earlier._origin != state._origin:
        return state
    return state._replace(counts=earlier.counts, _carried=earlier._carried)


def with_padding(carried: Any, like: Any, Y: Samples) -> Any:
    """What an earlier run carried, perhaps on another back end, with vectors as long as ours."""
    structures = set(map(jax.tree.structure, (carried, like)))
    if isinstance(like, Projection) or len(structures) > 1:
        return carried  # the method makes these anew
    d = int(Y.X.features)
    return jax.tree.map(lambda x, y: _resized(x, d, y.shape[-1]) if y.ndim else x, carried, like)


def _resized(a: Any, d: int, length: int) -> Any:
    """The d weights, zeros, and the bias."""
    if a.shape[-1] == length:
        return a
    zeros = np.zeros((*a.shape[:-1], length - 1 - d), a.dtype)
    return np.concatenate([a[..., :d], zeros, a[..., -1:]], axis=-1)


def without_padding(state: State, Y: Samples) -> State:
    """A result in NumPy, less the weights of the columns that only filled X up."""
    d, trace, carried = int(Y.X.features), state.trace, state._carried
    if d == Y.X.shape[1]:
        return state
    if isinstance(carried, Projection):
        moments = carried.moments and carried.moments._replace(means=carried.moments.means[:, :d])
        centre, directions = carried.centre[:d], carried.directions[:d, :d]
        carried = carried._replace(centre=centre, directions=directions, moments=moments)
    return state._replace(
        a=_resized(state.a, d, d + 1),
        trace=trace and trace._replace(weights=trace.weights[..., :d]),
        _carried=carried,
    )


def by_class(state: State) -> State:
    """With an entry for each class in every field, though one run may have served them all.

    That is a joint method's run, or that of two classes, whose first has the second's negative.
    """
    K = state._classes
    if K is None or state.status.ndim:
        return state
    if K == 2:
        state = state._replace(a=jnp.stack([-state.a, state.a]))
    state = _reports(state, lambda x: jnp.broadcast_to(x, (K, *x.shape)))
    if state.trace is None:
        return state
    weights, bias = (x.at[0].multiply(-1) for x in state.trace[:2])
    return state._replace(trace=state.trace._replace(weights=weights, bias=bias))


def one_run(state: State) -> State:
    """The inverse of `by_class`."""
    if state._classes is None or (state._classes > 2 and not METHODS[state._origin[0]]._joint):
        return state
    return _reports(state, lambda x: x[-1])._replace(
        a=state.a[1] if state._classes == 2 else state.a
    )


def _reports(state: State, change: Callable[[Any], Any]) -> State:
    return state._replace(**{name: jax.tree.map(change, getattr(state, name)) for name in REPORTS})
