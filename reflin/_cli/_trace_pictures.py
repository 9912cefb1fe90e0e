"""The pictures of `reflin trace`."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import reflin
from reflin._bridge.trace import Exercise
from reflin._cli._figures import Panel
from reflin._cli._output import plain
from reflin_oracle._exact import dot, matrix, normalised_samples
from reflin_oracle.textbook import Run
from reflin_oracle.textbook._kernels import default_gamma


def model_of(exercise: Exercise, runs: Sequence[Run], classes: Any, names: Any) -> Any:
    """The exact runs as the model that `reflin.plot` draws."""
    method, run, a = exercise.method, runs[0], np.array(plain([x.a for x in runs]), float)
    answer: dict[str, Any] = {"weights": a[:, :-1], "bias": a[:, -1]}
    if method._kernel:
        used, X = np.flatnonzero(run.counts or ()), exercise.X
        gamma = method.gamma or float(default_gamma(matrix(X), method.kernel))
        method = dataclasses.replace(method, gamma=gamma)
        answer |= {"weights": None, "support_vectors": X[used], "coefficients": a[0, used]}
    elif len(runs) == 1:
        answer = {"weights": a[0, :-1], "bias": a[0, -1], "trace": _trace(exercise, run)}
    return reflin.Model(
        method=method,
        classes=np.array(classes),
        multiclass="joint" if len(runs) > 1 else None,
        status=reflin.Status[run.status.upper()],
        steps=run.steps,
        updates=run.updates,
        feature_names=names,
        **answer,
    )


def panels(model: Any, X: Any, labels: Any, run: Run, start: Any) -> list[Panel]:
    from reflin import plot

    if not model.trace:
        if X.shape[1] != 2:
            raise ValueError("--plot draws a kernel or the joint rule for two features only")
        return [("Boundary", partial(plot.boundary, model, X, labels))]
    drawn: list[Panel] = [("Weights", partial(plot.weights, model))]
    if X.shape[1] == 2:
        path = plain([start, *(entry.a for entry in run.corrections or run.history)])
        drawn = [("Boundary", partial(plot.boundary, model, X, labels, path=path))]
    elif model.method.name == "fisher":
        drawn.append(("Along Fisher's axis", partial(plot.projection, model, X, labels)))
    steps = [("Criterion", partial(plot.criterion, model)), ("Errors", partial(plot.errors, model))]
    return drawn if model.method._direct else [*drawn, *steps]


def _trace(exercise: Exercise, run: Run) -> Any:
    Y, criterion, errors = normalised_samples(exercise.X, exercise.t), [], []
    for a, _, e in run.history:
        margins = [dot(a, y) for y in Y]
        criterion.append(dot(e, e) if e else -sum(m for m in margins if m <= 0))
        # A score of 0 predicts the positive class.
        errors.append(sum(m <= 0 if y[-1] < 0 else m < 0 for m, y in zip(margins, Y, strict=True)))
    return reflin.Trace(None, None, plain(criterion), errors)
