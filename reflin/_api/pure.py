"""The pure door: `solve`, `init`, `step` and `update`, for use under `jit`, `vmap` and `grad`.

The computation follows the type of X, and bad values give a status, not an error.
"""

import dataclasses
import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from reflin._api import inputs
from reflin._api.states import by_class, one_run, origin, starting_state
from reflin._core import driver
from reflin._core.conditions import conditions, hold, of_options
from reflin._core.design import Samples
from reflin._core.kernel import Support
from reflin._core.method import Method
from reflin._core.numerics import as_array, as_features, differentiated_as, only_if, working_dtype
from reflin._core.state import State, Status, first_of
from reflin._designs.choice import design
from reflin._designs.compile import compiled
from reflin._designs.fingerprint import fingerprint
from reflin._designs.kernel import kernelised
from reflin._designs.sharded import on_any_mesh, spread


class Prepared(NamedTuple):
    work: Any
    fingerprint: Array  # of the method and the data that the work is for


def solve(
    method: Method,
    X: ArrayLike,
    t: ArrayLike,
    *,
    max_steps: int = 1000,
    trace: bool = False,
    start: ArrayLike | State | None = None,
    sample_weight: ArrayLike | None = None,
    classes: int | None = None,
    backend: str = "tuned",
) -> State:
    """Run a method until it ends, or for `max_steps` more steps.

    Args:
        X: (n, d) samples. Their rows may be sharded over devices.
        t: (n,) classes, +1 or −1; or with `classes`, 0 to K − 1.
        max_steps: a Python integer, so static under `jit`.
        trace: keep `max_steps` rows of weights, criterion and errors. Rows past the end repeat.
        start: a vector (w, w0), or an earlier result to continue.
        sample_weight: how many times each row counts. Least squares, its descent and Fisher take
            any weights; the other methods take 0 and 1. A row of weight 0 may hold anything.
        classes: K, a Python integer. Each field of the result then has an entry for each class.
        backend: "dense" is the plain reference.
    """
    inputs.check_max_steps(max_steps)
    method, Y = _as_samples(method, X, t, sample_weight, classes, backend)
    state = starting_state(method, Y, start, classes)
    steps = min(max_steps, np.iinfo(state.steps.dtype).max // 2)
    length = 1 if method._direct and not trace else max_steps
    by_scan = functools.partial(_solve, steps=steps, length=length, trace=trace)
    run = by_scan if trace else differentiated_as(by_scan, functools.partial(_solve, steps=steps))
    return _result(run(method, Y, state), method, Y)


def init(
    method: Method,
    X: ArrayLike,
    t: ArrayLike,
    *,
    start: ArrayLike | State | None = None,
    sample_weight: ArrayLike | None = None,
    classes: int | None = None,
    backend: str = "tuned",
) -> State:
    """The state before the first `step`. It holds the work that is done once, such as a factor."""
    method, Y = _as_samples(method, X, t, sample_weight, classes, backend)
    return _result(_init(method, Y, starting_state(method, Y, start, classes)), method, Y)


def step(
    method: Method,
    state: State,
    X: ArrayLike,
    t: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    classes: int | None = None,
    backend: str = "tuned",
) -> State:
    """One pass over the data. A run that has ended stays as it is.

    With other data or options than the last call had, it first does `init(..., start=state)`.
    `classes` is the state's by default.
    """
    if state._prepared is None:
        raise ValueError("step needs a state from init or step; init(..., start=result) makes one")
    if classes not in (None, state._classes):
        raise ValueError(f"the state was made with classes={state._classes}, not {classes}")
    method, Y = _as_samples(method, X, t, sample_weight, state._classes, backend)
    start = starting_state(method, Y, state, state._classes)
    if state._prepared.work is None and state._origin[::2] == origin(method, Y)[::2]:
        # Nothing depends on the number of rows, so a loop over batches keeps one structure.
        start = start._replace(_carried=state._carried, _origin=state._origin)

    def afresh() -> State:
        fresh = _init(method, Y, start, all_classes=method._joint)  # a batch may lack some
        if method._kernel:  # its coefficients mean nothing with other rows or another kernel
            return fresh._replace(status=jnp.full_like(fresh.status, Status.INVALID_INPUT))
        return fresh

    state = one_run(state)._replace(_support=None)
    changed = _differs(method, Y, state._prepared.fingerprint)
    if not isinstance(changed, jax.core.Tracer):
        state = afresh() if changed else state
    elif _layout(jax.eval_shape(afresh)) == _layout(state):
        state = only_if(changed, afresh, state)
    else:
        state = afresh()
    return _result(_step(method, Y, state), method, Y)


def update(
    method: Method,
    state: State | None,
    X: ArrayLike,
    t: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    classes: int | None = None,
    backend: str = "tuned",
) -> State:
    """One pass over a batch of new rows, for the perceptrons and the descent.

    The weights, the counters and any average go on from `state`, or from zero if that is None.
    The batch need not hold every class. The status is the batch's own, but a failure stays.
    `classes` is the state's by default.
    """
    inputs.check_method(method)
    if not method._online:
        raise ValueError(f"{method!r} needs all its rows at once, so it cannot be updated")
    if state is not None and classes not in (None, state._classes):
        raise ValueError(f"the state was made with classes={state._classes}, not {classes}")
    classes = classes if state is None else state._classes
    method, Y = _as_samples(method, X, t, sample_weight, classes, backend)
    start = starting_state(method, Y, state, classes)._replace(counts=None)
    if state is None or state._origin[::2] != origin(method, Y)[::2]:
        return by_class(_update(method, Y, start))
    start = start._replace(status=one_run(state).status, _carried=state._carried)
    last = by_class(_update(method, Y, start))
    # The structure stays as it came, for `scan`; but what `init` prepared no longer applies.
    stale = state._prepared and state._prepared._replace(fingerprint=np.uint32(0))
    return last._replace(_prepared=stale, _origin=(state if last.counts is None else last)._origin)


def shard(
    X: Any, t: Any, *, sample_weight: Any = None, devices: Sequence[Any] | None = None
) -> tuple[Array, Array, Array]:
    """X, t and sample_weight for `solve`, their rows spread over the devices (by default, all).

    JAX gives every device as many rows, so the shortfall is made up with rows of weight 0.
    Under `jax.distributed` each process passes its own rows, however many it has.
    """
    X, t = as_features(np.asarray(X)), np.asarray(t)
    weight = np.ones(len(X), bool) if sample_weight is None else np.asarray(sample_weight)
    inputs.check_shapes(X, t=t, sample_weight=weight)
    return spread(X, t, weight, devices or jax.devices())


@functools.partial(compiled, repeats=driver.repeats, static_argnames=("length", "trace"))
@on_any_mesh
def _solve(
    method: Method, Y: Samples, state: State, steps: Any, length: Any = None, trace: bool = False
) -> State:
    method, Y, valid = _checked(method, Y)
    prepared = method._prepare(Y)

    def run(Y: Samples, state: State) -> State:
        state = _begin(method, Y, prepared, state, valid)
        return driver.end(driver.advance(method, Y, prepared, state, steps, length, trace))

    return _each_task(run, method, Y, state)


@functools.partial(compiled, static_argnames="all_classes")
@on_any_mesh
def _init(method: Method, Y: Samples, state: State, all_classes: bool = True) -> State:
    method, Y, valid = _checked(method, Y, all_classes)
    prepared = method._prepare(Y)
    state = _each_task(lambda Y, state: _begin(method, Y, prepared, state, valid), method, Y, state)
    return state._replace(_prepared=Prepared(prepared, fingerprint(method, Y)))


@compiled
@on_any_mesh
def _differs(method: Method, Y: Samples, earlier: Array) -> Array:
    return fingerprint(*_checked(method, Y)[:2]) != earlier


@functools.partial(compiled, repeats=driver.repeats)
@on_any_mesh
def _step(method: Method, Y: Samples, state: State) -> State:
    (method, Y, _), prepared = _checked(method, Y), state._prepared

    def run(Y: Samples, state: State) -> State:
        return driver.advance(method, Y, prepared.work, state, 1, length=1)

    return _each_task(run, method, Y, state._replace(_prepared=None))._replace(_prepared=prepared)


@functools.partial(compiled, repeats=driver.repeats)
@on_any_mesh
def _update(method: Method, Y: Samples, state: State) -> State:
    method, Y, valid = _checked(method, Y, all_classes=False)
    prepared = method._prepare(Y)

    def run(Y: Samples, state: State) -> State:
        begun = _begin(method, Y, prepared, state, valid)
        status = first_of(
            (state.status == Status.DIVERGED, Status.DIVERGED), otherwise=begun.status
        )
        return driver.advance(method, Y, prepared, begun._replace(status=status), 1, length=1)

    return _each_task(run, method, Y, state)


def _result(state: State, method: Method, Y: Samples) -> State:
    return by_class(state)._replace(_support=_support(method, Y) if method._kernel else None)


@compiled
@on_any_mesh
def _support(method: Method, Y: Samples) -> Support:
    X = _checked(method, Y)[1].X
    return Support(X.kernel, X.X.X)


def _each_task(run: Callable[..., State], method: Method, Y: Samples, state: State) -> State:
    if not Y.classes or method._joint:
        return run(Y, state)
    # In turn, so that nothing is n × K; but a single-sample rule cannot fill an accelerator.
    size = Y.X.runs_at_once if method._sequential and Y.X.runs_at_once > 1 else None
    tasks = jnp.arange(Y.classes), state
    return lax.map(lambda x: run(Y.against_rest(x[0]), x[1]), tasks, batch_size=size)


def _begin(method: Method, Y: Samples, prepared: Any, state: State, valid: Array) -> State:
    valid &= hold(conditions(start=state.a))
    state = method._init(state, Y, prepared)
    return state._replace(status=first_of((~valid, Status.INVALID_INPUT)))


def _checked(method: Method, Y: Samples, all_classes: bool = True) -> tuple[Method, Samples, Array]:
    """With whatever the absent rows held wiped out; and whether the rest is valid."""
    if Y.weight is None:
        Y = Y.replace(weight=jnp.ones_like(Y.t))
    else:
        here = Y.weight != 0
        X = Y.X.X if Y.X.X.dtype == np.uint8 else jnp.where(here[:, None], Y.X.X, 0)
        t, weight = jnp.where(here, Y.t, 1), jnp.where(here, Y.weight, 0)
        Y = Y.replace(X=dataclasses.replace(Y.X, X=X), t=t, weight=weight)
    method = inputs.fitted_to(method, Y.weight, Y.classes or 2)
    floats = jnp.issubdtype(Y.X.X.dtype, jnp.floating)
    in_range = Y.t == jnp.clip(jnp.round(Y.t), 0, (Y.classes or 2) - 1)
    table = of_options(method) | conditions(
        method,
        weight=Y.weight,
        finite=Y.X.map(lambda block: jnp.isfinite(block.X).all(axis=1)) if floats else None,
        labelled=in_range if Y.classes else jnp.abs(Y.t) == 1,
        class_weights=Y.class_weights if all_classes else Y.weight.sum(),
    )
    if method._kernel:
        Y = Y.replace(X=kernelised(Y.X, method._kernel, Y.weight))
    return method, Y, hold(table)


def _as_samples(
    method: Method, X: Any, t: Any, weight: Any, classes: Any = None, backend: str = "tuned"
) -> tuple[Method, Samples]:
    inputs.check_method(method)
    if classes is not None and not (
        isinstance(classes, numbers.Integral) and 2 <= int(classes) <= inputs.MAX_CLASSES
    ):
        raise ValueError(
            f"classes must be a whole number from 2 to {inputs.MAX_CLASSES:,}, static under jit, "
            f"not {classes!r}"
        )
    if inputs.is_sparse(X):
        raise ValueError("X is sparse, which JAX cannot trace; use fit")
    method = inputs.in_class_order(method, range(classes) if classes else (-1, 1))
    X = as_features(X)
    dtype = working_dtype(X.dtype)
    unweighted = weight is None or not method._takes_weights or as_array(weight).dtype == bool
    t, weight = as_array(t, dtype), None if weight is None else as_array(weight, dtype)
    inputs.check_shapes(X, t=t, sample_weight=t if weight is None else weight)
    if classes == 2:  # one discriminant, as in `fit`
        t, classes = 2 * t - 1, None
    Y = Samples(design(X, dtype, backend), t, weight, classes and int(classes), unweighted)
    return method._cast(dtype), Y


def _layout(state: State) -> tuple:
    leaves, structure = jax.tree.flatten(state)
    return structure, [(leaf.shape, leaf.dtype) for leaf in leaves]
