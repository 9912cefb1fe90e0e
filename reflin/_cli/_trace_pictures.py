"""The pictures of `reflin trace`."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from reflin._cli import _options
from reflin._cli._figures import Panel
from reflin._cli._trace_rules import floats
from reflin._cli.certify import TwoClasses

if TYPE_CHECKING:
    from reflin_oracle.textbook import Run


def panels(name: str, run: "Run", problem: TwoClasses, start: list[float]) -> list[Panel]:
    import numpy as np

    from reflin import plot
    from reflin_oracle._exact import dot, normalised_samples

    a = np.array(floats(run.a), dtype=float)
    model = SimpleNamespace(  # as much of a fitted model as the pictures read
        weights=a[:-1],
        bias=a[-1],
        classes=(problem.negative, problem.positive),
        feature_names=problem.table and problem.table.feature_names,
        trace=None,
    )
    drawn: list[Panel] = [("Weights", partial(plot.weights, model))]
    if problem.X.shape[1] == 2:
        labels = np.where(problem.t > 0, problem.positive, problem.negative)
        path = floats([start, *(entry.a for entry in run.corrections or run.history)])
        drawn = [("Boundary", partial(plot.boundary, model, problem.X, labels, path=path))]
    if name in _options.DIRECT_METHODS:
        return drawn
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
    model.trace = SimpleNamespace(criterion=floats(criterion), errors=errors)
    steps = [("Criterion", partial(plot.criterion, model)), ("Errors", partial(plot.errors, model))]
    return [*drawn, *steps]


def boundary(
    runs: Sequence["Run"], X: Any, labels: Any, classes: Any, options: dict[str, Any], names: Any
) -> list[Panel]:
    """Where the predictions of the finished run change."""
    import numpy as np

    import reflin
    from reflin import plot
    from reflin_oracle._exact import matrix
    from reflin_oracle.textbook._kernels import default_gamma

    if X.shape[1] != 2:
        raise ValueError("--plot draws a kernel or the joint rule for two features only")
    a = np.array([run.a for run in runs], float)
    found: dict[str, Any] = {"method": reflin.Perceptron(), "weights": a[:, :-1], "bias": a[:, -1]}
    if len(runs) == 1:
        used = np.flatnonzero(runs[0].counts or ())
        gamma = float(default_gamma(matrix(X), options["kernel"]))
        options = {"gamma": gamma, **options}
        found = {"method": reflin.DualPerceptron(**options), "bias": 0.0}
        found |= {"weights": None, "support_vectors": X[used], "coefficients": a[0, used]}
    model = reflin.Model(
        classes=np.array(classes),
        multiclass="joint" if len(runs) > 1 else None,
        status=reflin.Status[runs[0].status.upper()],
        steps=runs[0].steps,
        updates=runs[0].updates,
        feature_names=names,
        **found,
    )
    return [("Boundary", partial(plot.boundary, model, X, labels))]
