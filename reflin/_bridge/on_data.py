"""reflin, in the form in which the theorems call an implementation on data."""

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
from reflin._core.numerics import x64
from reflin._designs import choice
from reflin._linalg import factorise
from reflin._methods import METHODS
from reflin._runtime.compile import compiled
from reflin_oracle import gradients
from reflin_oracle._exact import normalised_samples
from reflin_oracle.proofs._claims import SEPARABLE, Claim, Fit, Outcome, T, close, exact, refuses

OF_THE_RUN = {"max_steps", "start", "sample_weight", "bias", "multiclass", "backend", "classes"}
SHARDS = 3
NO_FALLBACK = mock.Mock(side_effect=ArithmeticError("the scatter matrix was not trusted"))
SMALL_BLOCKS: Any = {"max_rows": 24, "panel_columns": 16, "small_work": 0}


def fit(method: str, X: Any, t: Any, *, place: str = "", **options: Any) -> Outcome:
    """The oracle's `Fit`."""
    run = {key: options.pop(key) for key in options.keys() & OF_THE_RUN}
    run["trace"], quick = options.pop("trace", not METHODS[method]._direct), options.pop("quick", 0)
    if place == "shards":
        run["devices"] = jax.devices()[:SHARDS]
    how = {key: options.pop(key) for key in options.keys() & {"pause", "stream", "sparse", "jit"}}
    X, probe = np.array(X, float), np.array(options.pop("probe", X[:32]), float)
    tuning = choice.ACCELERATOR if place == "accelerator" else choice.CPU
    with (
        mock.patch.object(choice, "CPU", tuning._replace(**SMALL_BLOCKS) if place else tuning),
        mock.patch.object(factorise, "accurately", NO_FALLBACK if quick else factorise.accurately),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", ".*compilation cache")  # another process may be writing
        way: Any = _in_callers_jit if "jit" in how else _by_fit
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


def criteria(_: Fit) -> Iterator[Claim]:
    def criterion(name: str, first: Any, *rest: Any) -> tuple[Any, Any]:
        """Its value, and the gradient of its sum in the first array."""
        with x64():
            first, *others = (np.array(x, float) for x in (first, *rest))
            value, back = jax.vjp(lambda x: getattr(reflin.criteria, name)(x, *others), first)
            return exact(value), exact(back(np.ones_like(value))[0])

    Y, a, w = exact(normalised_samples(SEPARABLE, T)), exact([1, -2, -1]), exact([3, -1])
    m, b = Y @ a, exact([1, 2, 0.5, 3, 1, 4, 2, 0.25])
    holds = np.array_equal(criterion("normalised_samples", SEPARABLE, T)[0], Y)
    yield Claim("exact", "8 points: the rows of Y", holds)

    J, found = criterion("perceptron", a, Y)
    holds = (J, tuple(found)) == (-m[m < 0].sum(), gradients.perceptron(a, Y))
    yield Claim("exact", f"J_p and its gradient, with {sum(m == 0)} on the boundary", holds)
    text = "without the samples on the boundary, the formula gives another subgradient"
    yield Claim("counterexample", text, tuple(found) != gradients.perceptron(a, Y[m != 0]))

    holds = refuses("shape", criterion, "squared_error", a, Y, b[:, None])
    for targets in b, 1:
        (J, found), e = criterion("squared_error", a, Y, targets), m - targets
        holds &= (J, tuple(found)) == (e @ e, gradients.squared_error(a, Y, m - e))
    yield Claim("exact", "J_s and its gradient, for one target or one in each row", holds)

    S_b, S_w = [[4, 6], [6, 9]], [[5, -1], [-1, 3]]
    J, found = criterion("fisher", w, S_b, S_w)
    holds = close(J, w @ S_b @ w / (w @ S_w @ w)) and close(found, gradients.fisher(w, S_b, S_w))
    yield Claim("rounded", "J_F and its gradient, in two dimensions", holds)
