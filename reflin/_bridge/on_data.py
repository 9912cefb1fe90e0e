"""reflin, in the form in which the theorems call an implementation on data."""

import functools
import warnings
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from scipy.sparse import csr_array

import reflin
from reflin._core.numerics import x64
from reflin._designs import choice
from reflin._methods import METHODS
from reflin._runtime.compile import compiled
from reflin_oracle.proofs._claims import Outcome, exact

OF_THE_RUN = {"max_steps", "start", "sample_weight", "bias", "multiclass", "backend", "classes"}
SHARDS = 3
SMALL_BLOCKS: Any = {"max_rows": 24, "panel_columns": 16, "small_work": 0}


def fit(method: str, X: Any, t: Any, *, place: str = "", **options: Any) -> Outcome:
    """The oracle's `Fit`."""
    run = {key: options.pop(key) for key in options.keys() & OF_THE_RUN}
    run["trace"] = options.pop("trace", not METHODS[method]._direct)
    if place == "shards":
        run["devices"] = jax.devices()[:SHARDS]
    how = {key: options.pop(key) for key in options.keys() & {"pause", "stream", "sparse", "jit"}}
    X, probe = np.array(X, float), np.array(options.pop("probe", X[:32]), float)
    tuning = choice.ACCELERATOR if place == "accelerator" else choice.CPU
    with (
        mock.patch.object(choice, "CPU", tuning._replace(**SMALL_BLOCKS) if place else tuning),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", ".*compilation cache")  # another process may be writing
        way: Any = _in_callers_jit if "jit" in how else _by_fit
        models, uses = way(METHODS[method](**options), X, np.array(t), probe, run, **how)
    model, traces = models[-1], [x.trace for x in models if x.trace]
    weights = model.coefficients if model.weights is None else model.weights
    statuses = (reflin.Status(status).name.lower() for status in np.ravel(model.status))
    return Outcome(
        a=exact(np.concatenate([weights, np.expand_dims(model.bias, -1)], axis=-1)),
        path=exact([a for x in traces for a in np.c_[x.weights, x.bias]]),
        criteria=[J for x in traces for J in x.criterion.tolist()],
        status=", ".join(statuses).replace("running", "max_steps"),  # as an update leaves it
        steps=int(np.sum(model.steps)),
        updates=int(np.sum(model.updates)),
        warnings=" ".join(str(x.message) for x in caught),
        uses=uses,
        model=model,
    )


def _by_fit(
    rule: Any, X: Any, t: Any, probe: Any, run: Any, pause: int = 0, **form: bool
) -> tuple[list[Any], dict[str, Any]]:
    models, X = [], csr_array(X) if form.get("sparse") else X
    if pause:
        models.append(reflin.fit(rule, X, t, **run | {"max_steps": pause}))
        run |= {"start": models[0], "max_steps": run["max_steps"] - pause}
    if form.get("stream"):
        order = np.argsort(-t, kind="stable")  # so that a class arrives late
        model = reflin.fit_stream(rule, [(X[rows], t[rows]) for rows in np.array_split(order, 3)])
    else:
        model = reflin.fit(rule, X, t, **run)
    summary = {"summary": reflin.summary(model)} if model._projection else {}
    has_answer = reflin.Status.DIVERGED not in np.ravel(model.status)
    return [*models, model], _uses(rule, model, probe) | summary if has_answer else {}


def _in_callers_jit(rule: Any, X: Any, t: Any, probe: Any, run: Any, jit: str) -> Any:
    with x64():
        if devices := run.pop("devices", None):  # explicit axes, so that `jit` shows the sharding
            mesh = jax.make_mesh((len(devices),), ("rows",), (AxisType.Explicit,), devices=devices)
            X, t = jax.device_put((X, t), NamedSharding(mesh, PartitionSpec("rows")))
        fixed = jit, tuple(sorted(run.items())), choice.CPU  # all that the program depends on
        return jax.device_get(_program(rule, X, t, probe, fixed=fixed))


@functools.partial(compiled, static_argnames="fixed")
def _program(rule: Any, X: Any, t: Any, probe: Any, fixed: Any) -> tuple[list[Any], dict[str, Any]]:
    def solved(X: Any) -> tuple[Any, dict[str, Any]]:
        if fixed[0] == "update":
            return (state := reflin.update(rule, None, X, t)), _uses(rule, state, probe)
        state = reflin.solve(rule, X, t, **dict(fixed[1]))
        return state, _uses(rule, state, X if fixed[0] == "jvp" else probe)

    def with_slopes(X: Any) -> tuple[list[Any], dict[str, Any]]:
        (state, uses), (moved, turned) = jax.jvp(solved, [X], [probe])
        return [state], uses | {"slopes": (moved.a, turned.get("projection"))}

    if fixed[0] == "jvp":
        return jax.tree.map(lambda x: x[1], jax.vmap(with_slopes)(jax.numpy.stack([2 * X, X])))
    state, uses = solved(X)
    return [state], uses


def _uses(rule: Any, model: Any, X: Any) -> dict[str, Any]:
    uses = {"scores": reflin.decision_function(model, X), "classes": reflin.predict(model, X)}
    if model._projection:
        uses["projection"] = reflin.project(model, X)
    return uses | ({"posterior": reflin.posterior(model, X)} if rule._variant == "bayes" else {})


def criterion(name: str, *arrays: Any) -> tuple[Any, Any]:
    """The oracle's `Criterion`."""

    @jax.jit
    def both(first: Any, *rest: Any) -> tuple[Any, Any]:
        value, back = jax.vjp(lambda x: getattr(reflin.criteria, name)(x, *rest), first)
        return value, *back(jax.numpy.ones_like(value))

    with x64():
        value, gradient = jax.device_get(both(*(np.array(x, dtype=float) for x in arrays)))
    return exact(value), exact(gradient)
