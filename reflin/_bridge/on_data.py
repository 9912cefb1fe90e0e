"""reflin, in the form in which the theorems call an implementation on data."""

import warnings
from typing import Any

import jax
import numpy as np
from scipy.sparse import csr_array

import reflin
from reflin._core.numerics import x64
from reflin._methods import METHODS
from reflin_oracle._exact import Vector, vector
from reflin_oracle.proofs._claims import Outcome

OF_THE_RUN = {"max_steps", "start", "sample_weight", "bias", "multiclass", "backend"}


def fit(
    method: str,
    X: Any,
    t: Any,
    *,
    trace: bool | None = None,
    pause: int | None = None,
    stream: bool = False,
    online: bool = False,
    classes: int | None = None,
    sparse: bool = False,
    probe: Any = None,
    **options: Any,
) -> Outcome:
    run: Any = {key: options.pop(key) for key in options.keys() & OF_THE_RUN}
    run["trace"] = not METHODS[method]._direct if trace is None else trace
    rule, X, t, models = METHODS[method](**options), np.array(X, dtype=float), np.array(t), []
    if online or classes:
        with x64():
            state = (
                reflin.update(rule, None, X, t)
                if online
                else reflin.solve(rule, X, t, classes=classes)
            )
        state = jax.device_get(state)
        a, status = vector(np.ravel(state.a)), reflin.Status(np.max(state.status)).name.lower()
        projected = reflin.project(state, X) if method == "fisher" else None
        updates = int(np.sum(state.updates))
        return Outcome(a, status, updates, (), None, 1, None, (), False, projected, None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if pause:
            models.append(reflin.fit(rule, X, t, **run | {"max_steps": pause}))
            run |= {"start": models[0], "max_steps": run["max_steps"] - pause}
        batches = [(X[::2], t[::2]), (X[1::2], t[1::2])]
        rows = csr_array(X) if sparse else X
        model = reflin.fit_stream(rule, batches) if stream else reflin.fit(rule, rows, t, **run)
    weights = model.coefficients if model.weights is None else model.weights
    traces = [x.trace for x in [*models, model] if x.trace is not None]
    return Outcome(
        a=vector(np.column_stack([np.atleast_2d(weights), model.bias]).ravel()),
        status=reflin.Status(np.max(model.status)).name.lower(),
        updates=int(np.sum(model.updates)),
        path=tuple(vector(a) for x in traces for a in np.c_[x.weights, x.bias]),
        counts=None if model.counts is None else tuple(model.counts.tolist()),
        steps=int(np.max(model.steps)),
        rank=None if model.rank is None else int(np.max(model.rank)),
        criteria=tuple(float(J) for x in traces for J in x.criterion),
        warned=any(x.category is reflin.ConditioningWarning for x in caught),
        projected=reflin.project(model, X) if method == "fisher" else None,
        posterior=reflin.posterior(model, X) if options.get("threshold") == "bayes" else None,
        remarks=" ".join(str(x.message) for x in caught),
        summary=reflin.summary(model) if method == "fisher" else None,
        cuts=model.cuts,
        targets=model.targets,
        scores=None if probe is None else reflin.decision_function(model, probe),
        predicted=None if probe is None else reflin.predict(model, probe),
    )


def criterion(name: str, *arrays: Any) -> tuple[Vector, Vector]:
    """A function of `reflin.criteria`, in the form in which the theorems call it."""

    @jax.jit
    def both(first: Any, *rest: Any) -> tuple[Any, Any]:
        value, back = jax.vjp(lambda x: getattr(reflin.criteria, name)(x, *rest), first)
        return value, *back(jax.numpy.ones_like(value))

    with x64():
        value, gradient = both(*(np.array(x, dtype=float) for x in arrays))
    return vector(np.ravel(value)), vector(np.ravel(gradient))
