"""Least squares and Fisher from a `Summary` in place of rows: for streams, folds and batches."""

import dataclasses
from typing import Any

import jax
import numpy as np

from reflin._api import inputs, placement, tasks
from reflin._api.model import Model, model_of
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._designs.choice import tuning_for
from reflin._designs.summarised import summarised
from reflin._linalg.summary import Summary
from reflin._runtime.compile import compiled, device_of

merge = compiled(Summary.merge)


def summary_of(Y: Samples) -> Summary:
    return Y.X.scatter(Y).summary()


def samples_of(summary: Summary, d: int) -> Samples:
    """The class means as samples, with the root. Any columns past the first d are padding."""
    K, spare = len(summary.means.counts), len(summary.root)
    X = summarised(summary, tuning_for(None))
    X = dataclasses.replace(X, width=np.int64(d)) if d < X.shape[1] else X
    codes, weight = (np.pad(x, (0, spare)) for x in (np.arange(float(K)), summary.means.counts))
    return Samples(X, codes, weight, K)  # type: ignore[arg-type]


def fit_summary(method: Method, summary: Summary, classes: np.ndarray, d: int) -> Model:
    """The summary has these classes, in this order."""
    Y, method = samples_of(summary, d), inputs.in_class_order(method, classes)._detached()
    codes, weight = np.asarray(Y.t, int), np.asarray(Y.weight)
    devices = [device_of()]
    states = tasks.one_against_rest(
        inputs.fitted_to(method._cast(np.float64), weight, len(classes)),
        _Summarised(Y.X, codes, len(classes), weight, devices),
        [None] * tasks.discriminants(len(classes), "ovr"),
        Runner(),
    )
    model = model_of(method, classes, "ovr", states, np.dtype(float))
    return dataclasses.replace(model, _device=placement.described(devices))


class _Summarised(Rows):
    """X is a design already."""

    def placed(self, t: np.ndarray, rows: np.ndarray, size: int, devices: list[Any]) -> Samples:
        return Samples(self.X, *jax.device_put((t, self.weight)))
