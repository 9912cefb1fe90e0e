"""Where a run starts, what survives of an earlier one, and how one stands for several classes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import as_array, precision
from reflin._core.state import Origin, State, Status
from reflin._methods import METHODS

REPORTS = ("status", "steps", "updates", "counts", "targets", "rank", "condition", "trace", "_loss")
PER_ROW = ("counts", "targets", "_b")


def at_rest(a: Any, runs: tuple[int, ...] = ()) -> State:
    """Before the first step, in NumPy so that nothing is compiled."""
    zero: Any = np.zeros(runs, jnp.result_type(int))
    return State(a, np.full(runs, int(Status.RUNNING), np.int32), zero, zero)  # type: ignore[arg-type]


def inherited(fresh: State, earlier: State, method: Method) -> State:
    """A run of the same method goes on with the counters; and with the same `keep`, the path."""
    if earlier._origin.method != method.name:
        return fresh
    names = ("status", "steps", "updates", "_J", "_fingerprints", *PER_ROW)
    path = earlier._path if earlier._origin.variant == method._variant else None
    return fresh._replace(_path=path, **{name: getattr(earlier, name) for name in names})


def resumed(state: State, same_rows: Any, same_run: Any) -> State:
    """Counts and targets serve only the same rows; J and an ending, only the same options too."""
    xp = jnp if isinstance(state.status, jax.Array) else np
    has_ended = same_run & (state.status != int(Status.MAX_STEPS))
    per_row = {name: getattr(state, name) for name in PER_ROW}
    return state._replace(
        status=xp.where(has_ended, state.status, int(Status.RUNNING)),
        _J=jax.tree.map(lambda J: xp.where(same_run, J, np.inf), state._J),
        **jax.tree.map(lambda values: xp.where(same_rows, values, 0), per_row),
    )


def starting_state(method: Method, Y: Samples, start: Any, origin: Origin) -> State:
    """Zero, a given (w, w0), or an earlier state with whatever of it may still apply."""
    earlier = start if isinstance(start, State) else None
    if earlier and bool(earlier._support) != bool(method._kernel):
        raise ValueError("a kernel has coefficients and no weights, so both runs must have one")
    n, d = Y.X.shape[0], Y.X.shape[0 if method._kernel else 1]
    a = as_array(np.zeros(d + 1) if start is None else earlier.a if earlier else start, Y.t.dtype)
    if a.shape not in ((d + 1,), (origin.classes, d + 1)):
        raise ValueError(f"start needs {d} weights and then the bias, but has shape {a.shape}")
    if Y.classes:
        a = a.reshape(-1, d + 1) + np.zeros((Y.classes, d + 1), a.dtype)
    elif a.ndim == 2:
        a = a[1]
    runs = () if method._pooled or origin.joint else a.shape[:-1]
    state = at_rest(a.ravel() if origin.joint else a, runs)._replace(_origin=origin)
    if earlier is None or method._direct or earlier._origin.classes != origin.classes:
        return state
    state = state._replace(_absent=earlier._absent)
    if earlier._origin.joint != origin.joint:
        return state

    def like(old: Any) -> Any:
        return as_array(old, Y.t.dtype if old.dtype.kind == "f" else state.steps.dtype)

    def of_rows(values: Any) -> Any:
        missing = [(0, 0)] * (values.ndim - 1) + [(0, max(0, n - values.shape[-1]))]
        return like(values) if values.shape[-1] == n else jnp.pad(like(values)[..., :n], missing)

    earlier = one_run(earlier)
    numbers = {name: getattr(earlier, name) for name in ("steps", "updates", "_path", "_J")}
    per_row = {name: getattr(earlier, name) for name in PER_ROW}
    earlier = earlier._replace(**jax.tree.map(like, numbers), **jax.tree.map(of_rows, per_row))
    return inherited(state, earlier, method)


def by_class(state: State) -> State:
    """With an entry for each class in every field, though one run may have served them all.

    That is a pooled or joint run, or that of two classes, whose first has the second's negative.
    """
    K, joint = state._origin.classes, state._origin.joint
    if K is None or state.status.ndim:
        return state

    def of_classes(a: Any) -> Any:
        return a.reshape(*a.shape[:-1], K, -1) if joint else jnp.stack([-a, a], axis=-2)

    trace = state.trace
    state = _reports(state, lambda x: jnp.broadcast_to(x, (K, *x.shape)))
    if trace and state.trace:
        path = jnp.moveaxis(of_classes(jnp.column_stack(trace[:2])), 1, 0)
        state = state._replace(
            trace=state.trace._replace(weights=path[..., :-1], bias=path[..., -1])
        )
    return state._replace(a=state.a if state.a.ndim == 2 else of_classes(state.a))


def one_run(state: State) -> State:
    """The inverse of `by_class`."""
    name, _, K, joint, _ = state._origin
    if K is None or not (K == 2 or joint or METHODS.get(name, Method)._pooled):
        return state
    a = state.a.ravel() if joint else state.a[1] if K == 2 else state.a
    return _reports(state, lambda x: x[-1])._replace(a=a)


def _reports(state: State, change: Callable[[Any], Any]) -> State:
    return state._replace(**{name: jax.tree.map(change, getattr(state, name)) for name in REPORTS})


def never(dtype: Any) -> float:
    """The score of an absent class. Its square is finite, so it spoils no loss or gradient."""
    return -(2.0 ** (precision(dtype).range.maxexp // 2 - 8))


def without_absent_classes(a: Any, absent: Any) -> Any:
    """The K discriminants, with one that never wins for each class that no row had."""
    if absent is None:
        return a
    xp = np if isinstance(a, np.ndarray) else jnp
    lowest = (np.arange(a.shape[-1]) == a.shape[-1] - 1).astype(a.dtype) * never(a.dtype)
    two = a.shape[-2] == 2  # each is the other's negative
    a = xp.where(absent[..., ::-1, None], -lowest, a) if two else a
    return xp.where(absent[..., None], lowest, a)
