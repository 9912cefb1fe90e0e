"""One more batch of rows for a fit that has seen others. A batch need not have every class."""

from typing import Any

import jax
import numpy as np

from reflin._api import inputs, tasks
from reflin._api.model import Model, model_of
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._api.summaries import fit_summary, merge, summary_of
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.scatter import Means
from reflin._designs.choice import padded_columns, padded_rows
from reflin._designs.compile import device_of
from reflin._linalg.summary import Summary

MAX_PADDED = 128


def with_batch(total: Summary | None, X: Any, codes: np.ndarray, weight: np.ndarray, K: int) -> Any:
    """The summary of the earlier rows and these."""
    (n, d), data = X.shape, Rows(X.astype(float), codes, weight, [device_of()])
    width = padded_columns(d) if d <= MAX_PADDED else d
    with x64():
        Y = data.placed(codes.astype(float), np.arange(n), padded_rows(n, d), data.devices)
        means, root, tolerance = jax.device_get(summary_of(Y.replace(classes=K)))
        # Only a small batch comes padded, and all must be as wide.
        origins, offsets, root = (
            np.pad(x[:, :d], ((0, 0), (0, width - d))) for x in (*means[1:], root)
        )
        part = Summary(Means(means.counts, origins, offsets), root, tolerance)
        return part if total is None else jax.device_get(merge(total, part))


def fit_so_far(method: Method, total: Summary, classes: np.ndarray, d: int) -> Model:
    """On those of the classes that have been seen."""
    seen = total.means.counts > 0
    means = Means(*(values[seen] for values in total.means))
    with x64():
        return fit_summary(method, total._replace(means=means), classes[seen], d)


def one_pass(method: Method, data: Rows, classes: np.ndarray, earlier: Model | None) -> Model:
    """Each class against the rest, from where the earlier model stopped."""
    starts: Any = [None] * tasks.discriminants(len(classes), "ovr")
    if earlier and earlier._states:
        # As in `update`: what an online method carries, such as an average, suits any rows.
        origin = method.name, data.size(method, len(data.codes)), "float64"
        same = earlier.method.name == method.name
        starts = [x._replace(_origin=origin) if same else x for x in earlier._states]
    with x64():
        numeric = inputs.fitted_to(method._cast(np.float64), data.weight, len(classes))
        states = tasks.one_against_rest(numeric, data, starts, Runner())
    return model_of(method, classes, "ovr", states, earlier.feature_names if earlier else None)
