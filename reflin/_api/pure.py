"""`solve`, `init`, `step` and `update`: pure functions, for use under `jit`, `vmap` and `grad`.

The computation follows the type of X, and bad values give a status, not an error.
"""

import dataclasses
import functools
import numbers
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from reflin._api import inputs, narrowing, programs
from reflin._api.states import by_class, one_run, starting_state, without_absent_classes
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import as_array, as_features, differentiated_as, only_if, working_dtype
from reflin._core.state import Origin, State
from reflin._designs.choice import design
from reflin._designs.sharded import spread

IN_64_BITS = 'use fit, or jax.config.update("jax_enable_x64", True)'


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
    multiclass: str = "ovr",
    bias: bool = True,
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
            A class that no row has never wins.
        multiclass: one against the rest ("ovr"), or the perceptron's "joint" rule.
        bias: False holds w0 at 0.
        backend: "dense" is the plain reference.
    """
    origin = _origin(method, classes, multiclass, bias, max_steps)
    method, Y = _as_samples(method, X, t, sample_weight, origin, backend)
    state = starting_state(method, Y, start, origin)
    steps = min(max_steps, np.iinfo(state.steps.dtype).max // 2)
    length = None if method._direct and not trace else max_steps
    run = functools.partial(programs.solve, steps=steps, length=length, trace=trace)
    if not (trace or method._direct):
        run = differentiated_as(run, functools.partial(programs.solve, steps=steps))  # type: ignore[assignment]
    return _result(run(method, Y, state), method, Y)


def init(
    method: Method,
    X: ArrayLike,
    t: ArrayLike,
    *,
    start: ArrayLike | State | None = None,
    sample_weight: ArrayLike | None = None,
    classes: int | None = None,
    multiclass: str = "ovr",
    bias: bool = True,
    backend: str = "tuned",
) -> State:
    """The state before the first `step`. It holds the work that is done once, such as a factor."""
    origin = _origin(method, classes, multiclass, bias)
    method, Y = _as_samples(method, X, t, sample_weight, origin, backend)
    return _result(programs.init(method, Y, starting_state(method, Y, start, origin)), method, Y)


def step(
    method: Method,
    state: State,
    X: ArrayLike,
    t: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    classes: int | None = None,
    multiclass: str | None = None,
    bias: bool | None = None,
    backend: str = "tuned",
) -> State:
    """One pass over the data. A run that has ended stays as it is.

    With other data or options than the last call had, it first does `init(..., start=state)`.
    `classes`, `multiclass` and `bias` are the state's by default.
    """
    if state._prepared is None:
        raise ValueError("step needs a state from init or step; init(..., start=result) makes one")
    origin = _origin_after(state, method, classes, multiclass, bias)
    method, Y = _as_samples(method, X, t, sample_weight, origin, backend)
    start = starting_state(method, Y, state, origin)

    def afresh() -> State:
        return programs.init(method, Y, start, is_batch=not method._pooled)

    begun = one_run(state)._replace(_support=None)
    changed = programs.differs(method, Y, state._fingerprints)
    if not isinstance(changed, jax.core.Tracer):
        begun = afresh() if changed else begun
    elif _layout(jax.eval_shape(afresh)) == _layout(begun):
        begun = only_if(changed, afresh, begun)
    else:
        begun = afresh()
    return _unless_empty(Y, _result(programs.step(method, Y, begun), method, Y), state)


def update(
    method: Method,
    state: State | None,
    X: ArrayLike,
    t: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    classes: int | None = None,
    multiclass: str | None = None,
    bias: bool | None = None,
    backend: str = "tuned",
) -> State:
    """One pass over a batch of new rows, for the perceptrons and the descent.

    The weights, the counters and any average go on from `state`, or from zero if that is None.
    The batch need not hold every class. The status is the batch's own, but a failure stays.
    `classes`, `multiclass` and `bias` are the state's by default.
    """
    origin = _origin_after(state, method, classes, multiclass, bias)
    method._limits.require(update=True)
    method, Y = _as_samples(method, X, t, sample_weight, origin, backend)
    start = starting_state(method, Y, state, origin)
    last = by_class(programs.update(method, Y, start))
    # What `init` prepared no longer applies, but `scan` needs the structure to stay.
    last = last._replace(_prepared=state and state._prepared)
    return _unless_empty(Y, last, state or by_class(start))


def shard(
    X: Any, t: Any, *, sample_weight: Any = None, devices: Sequence[Any] | None = None
) -> tuple[Array, Array, Array]:
    """X, t and sample_weight for `solve`, their rows spread over the devices (by default, all).

    JAX gives every device as many rows, so the shortfall is made up with rows of weight 0.
    Under `jax.distributed` each process passes its own rows, however many it has.
    """
    X, t = np.asarray(X), np.asarray(t)
    weight = np.ones(len(X), bool) if sample_weight is None else np.asarray(sample_weight)
    inputs.check_shapes(X, t=t, sample_weight=weight)
    narrowing.check_columns(X, weight, working_dtype(X.dtype), IN_64_BITS)
    return spread(as_features(X), t, weight, devices or jax.devices())


def _origin(method: Method, classes: Any, multiclass: Any, bias: Any, max_steps: Any = 1) -> Origin:
    if classes is not None and not (
        isinstance(classes, numbers.Integral) and 2 <= int(classes) <= inputs.MAX_CLASSES
    ):
        raise ValueError(
            f"classes must be a whole number from 2 to {inputs.MAX_CLASSES:,}, static under jit, "
            f"not {classes!r}"
        )
    inputs.check_settings(method, multiclass, bias, max_steps, among=("ovr", "joint"))
    method._limits.require(against_the_rest=classes not in (None, 2))
    joint = multiclass == "joint" and classes not in (None, 2)
    return Origin(
        method.name, method._variant, int(classes) if classes else None, joint, bool(bias)
    )


def _origin_after(
    state: State | None, method: Method, classes: Any, multiclass: Any, bias: Any
) -> Origin:
    earlier = state._origin if state else Origin()
    origin = _origin(
        method,
        earlier.classes if classes is None else classes,
        multiclass or ("joint" if earlier.joint else "ovr"),
        earlier.bias if bias is None else bias,
    )
    if state and origin.classes != earlier.classes:
        raise ValueError(f"the state was made with classes={earlier.classes}, not {classes}")
    if state and origin.joint != earlier.joint:
        raise ValueError(f"the state was not made with multiclass={multiclass!r}")
    return origin


def _as_samples(
    method: Method, X: Any, t: Any, weight: Any, origin: Origin, backend: str = "tuned"
) -> tuple[Method, Samples]:
    if inputs.is_sparse(X):
        raise ValueError("X is sparse, which JAX cannot trace; use fit")
    classes = origin.classes
    method = inputs.in_class_order(method, range(classes) if classes else (-1, 1))
    X = as_array(X)
    dtype = working_dtype(X.dtype)
    unweighted = weight is None or bool(method._limits.weights) or as_array(weight).dtype == bool
    t, weight = as_array(t, dtype), None if weight is None else as_array(weight, dtype)
    inputs.check_shapes(X, t=t, sample_weight=t if weight is None else weight)
    inputs.check_model_size(classes or 2, X.shape[1])
    if isinstance(X, np.ndarray):
        narrowing.check_columns(X, weight, dtype, IN_64_BITS)
    if classes == 2:  # one discriminant, as in `fit`
        t, classes = 2 * t - 1, None
    X = design(as_features(X), dtype, backend, one=int(origin.bias))
    return method._cast(dtype), Samples(X, t, weight, classes, unweighted)


def _result(state: State, method: Method, Y: Samples) -> State:
    state = by_class(state)._replace(
        _support=programs.support(method, Y) if method._kernel else None
    )
    if method._direct:  # an iteration must keep the weights that it would go on from
        return state._replace(a=without_absent_classes(state.a, state._absent))
    return state


def _unless_empty(Y: Samples, new: State, old: State) -> State:
    """A batch whose rows are all absent changes nothing."""
    if Y.weight is None:
        return new
    empty = (Y.weight == 0).all()
    if not isinstance(empty, jax.core.Tracer):
        if not empty:
            return new
        if old._fingerprints is not None:
            return old
    both = {x.name: (getattr(old, x.name), getattr(new, x.name)) for x in dataclasses.fields(new)}
    del both["_origin"]
    alike = {name: pair for name, pair in both.items() if _layout(pair[0]) == _layout(pair[1])}
    where = functools.partial(jnp.where, empty)
    return new._replace(**{name: jax.tree.map(where, *pair) for name, pair in alike.items()})


def _layout(tree: Any) -> tuple:
    leaves, structure = jax.tree.flatten(tree)
    return structure, [(leaf.shape, leaf.dtype) for leaf in leaves]
