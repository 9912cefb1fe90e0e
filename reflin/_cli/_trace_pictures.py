"""The pictures of `reflin trace`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import reflin
from reflin._cli._figures import Panel
from reflin._cli._output import plain
from reflin._cli.certify import TwoClasses

if TYPE_CHECKING:
    from reflin_oracle.textbook import Run


def panels(name: str, run: "Run", problem: TwoClasses, start: list[float]) -> list[Panel]:
    from reflin import plot
    from reflin._methods import METHODS
    from reflin_oracle._exact import dot, normalised_samples

    Y = normalised_samples(problem.X, problem.t)
    margins = [[dot(step.a, y) for y in Y] for step in run.history]
    criterion = [
        dot(step.e, step.e) if step.e else -sum(m for m in row if m <= 0)
        for step, row in zip(run.history, margins, strict=True)
    ]
    # A score of 0 predicts the positive class.
    errors = [
        sum(m < 0 or (m == 0 and y[-1] < 0) for m, y in zip(row, Y, strict=True)) for row in margins
    ]
    a, classes = np.array(plain(run.a), float), (problem.negative, problem.positive)
    names = problem.table and problem.table.feature_names
    trace = reflin.Trace(None, None, plain(criterion), errors)
    model = _model(run, classes, names, METHODS[name](), weights=a[:-1], bias=a[-1], trace=trace)
    samples = problem.X.astype(float), np.where(problem.t > 0, *classes[::-1])
    drawn: list[Panel] = [("Weights", partial(plot.weights, model))]
    if problem.X.shape[1] == 2:
        path = plain([start, *(entry.a for entry in run.corrections or run.history)])
        drawn = [("Boundary", partial(plot.boundary, model, *samples, path=path))]
    if model.method._direct:
        axis = ("Along Fisher's axis", partial(plot.projection, model, *samples))
        return [*drawn, axis] if name == "fisher" and len(a) != 3 else drawn
    steps = [("Criterion", partial(plot.criterion, model)), ("Errors", partial(plot.errors, model))]
    return [*drawn, *steps]


def boundary(
    runs: Sequence["Run"], X: Any, labels: Any, classes: Any, options: dict[str, Any], names: Any
) -> list[Panel]:
    """Where the predictions of a kernel or of the joint rule change."""
    from reflin import DualPerceptron, Perceptron, plot
    from reflin_oracle._exact import matrix
    from reflin_oracle.textbook._kernels import default_gamma

    if X.shape[1] != 2:
        raise ValueError("--plot draws a kernel or the joint rule for two features only")
    a = np.array([run.a for run in runs], float)
    found: dict[str, Any] = {"method": Perceptron(), "weights": a[:, :-1], "bias": a[:, -1]}
    if len(runs) == 1:
        used = np.flatnonzero(runs[0].counts or ())
        options = {"gamma": float(default_gamma(matrix(X), options["kernel"])), **options}
        found = {"method": DualPerceptron(**options), "weights": None, "bias": 0.0}
        found |= {"support_vectors": X[used], "coefficients": a[0, used]}
    model = _model(runs[0], classes, names, **found)
    return [("Boundary", partial(plot.boundary, model, X, labels))]


def _model(run: "Run", classes: Any, names: Any, method: Any, **answer: Any) -> Any:
    return reflin.Model(
        method=method,
        classes=np.array(classes),
        multiclass="joint" if len(classes) > 2 else None,
        status=reflin.Status[run.status.upper()],
        steps=run.steps,
        updates=run.updates,
        feature_names=names,
        **answer,
    )
