"""reflin, in the form in which the theorems call an implementation on data."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from scipy.sparse import csr_array

import reflin
from reflin._api.rows import Rows
from reflin._core.numerics import x64
from reflin._designs import choice
from reflin._linalg import factorise
from reflin._methods import METHODS
from reflin._runtime.compile import compiled
from reflin_oracle.proofs._claims import Outcome, exact

OF_THE_RUN = {"max_steps", "start", "sample_weight", "bias", "multiclass", "backend", "classes"}
OF_THE_CALL, SHARDS = {"pause", "stream", "sparse", "jit", "along"}, 3
NO_FALLBACK = mock.Mock(side_effect=ArithmeticError("the scatter matrix was not trusted"))
SMALL: Any = {"max_rows": 24, "panel_columns": 16, "small_work": 0}
SMALL |= {"kernel_rows": 0, "kernel_entries": 0}


@contextlib.contextmanager
def placed(place: str) -> Iterator[None]:
    """Small data is then treated as large data would be there."""
    tuning = (choice.ACCELERATOR if place == "accelerator" else choice.CPU)._replace(**SMALL)
    with mock.patch.object(choice, "CPU", tuning), mock.patch.object(Rows, "is_tiny", False):
        yield


def fit(method: str, X: Any, t: Any, *, place: str = "", **options: Any) -> Outcome:
    """The oracle's `Fit`."""
    run = {key: options.pop(key) for key in options.keys() & OF_THE_RUN}
    run["trace"], quick = options.pop("trace", not METHODS[method]._direct), options.pop("quick", 0)
    if place == "shards":
        run["devices"] = jax.devices()[:SHARDS]
    how = {key: options.pop(key) for key in options.keys() & OF_THE_CALL}
    X, probe = np.array(X, float), np.array(options.pop("probe", X[:32]), float)
    with (
        placed(place) if place else contextlib.nullcontext(),
        mock.patch.object(factorise, "accurately", NO_FALLBACK if quick else factorise.accurately),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", ".*compilation cache")  # another process may be writing
        way: Any = _in_jit if "jit" in how else _by_fit
        models, uses = way(METHODS[method](**options), X, np.array(t), probe, run, **how)
    model, traces = models[-1], [x.trace for x in models if hasattr(x.trace, "bias")]
    if "seed" in options:  # a pass's order depends on the seed, the step and the rows alone
        key = jax.random.key(np.max(options["seed"]))  # n, or its raw key (0, n)
        keys = (jax.random.fold_in(key, step) for step in range(model.steps))
        uses["orders"] = [jax.random.permutation(x, len(X)).tolist() for x in keys]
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


def _in_jit(rule: Any, X: Any, t: Any, probe: Any, run: Any, jit: str, along: Any = ()) -> Any:
    with x64():
        if devices := run.pop("devices", None):  # explicit axes, so that `jit` shows the sharding
            mesh = jax.make_mesh((len(devices),), ("rows",), (AxisType.Explicit,), devices=devices)
            X, t = jax.device_put((X, t), NamedSharding(mesh, PartitionSpec("rows")))
        fixed = jit, tuple(sorted(run.items())), choice.CPU  # all that the program depends on
        return jax.device_get(_program(rule, X, t, probe, dict(along), fixed=fixed))


@functools.partial(compiled, static_argnames="fixed")
def _program(rule: Any, X: Any, t: Any, probe: Any, along: Any, fixed: Any) -> Any:
    def solved(h: Any) -> tuple[Any, Any]:
        moved = {name: vars(rule).get(name, X) + h * slope for name, slope in along.items()}
        rows, own = moved.pop("X", X), dataclasses.replace(rule, **moved)
        if fixed[0] == "update":
            return None, reflin.update(own, None, rows, t)
        return (state := reflin.solve(own, rows, t, **dict(fixed[1]))).a, state

    def with_slopes(h: Any) -> Any:
        _, slopes, state = jax.jvp(solved, [h], [1.0], has_aux=True)
        return [state], _uses(rule, state, probe) | {"slopes": slopes}

    if fixed[0] == "vmap":
        return jax.tree.map(lambda x: x[1], jax.vmap(with_slopes)(np.array([1.0, 0])))
    return with_slopes(0.0)


def _uses(rule: Any, model: Any, X: Any) -> dict[str, Any]:
    uses = {"scores": reflin.decision_function(model, X), "classes": reflin.predict(model, X)}
    if model._projection:
        uses["projection"] = reflin.project(model, X)
    return uses | ({"posterior": reflin.posterior(model, X)} if rule._variant == "bayes" else {})
