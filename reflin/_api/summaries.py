"""Least squares and Fisher from a `Summary` in place of rows: for streams, folds and batches."""

import dataclasses
from typing import Any

import jax
import numpy as np

from reflin._api.host import fit_rows
from reflin._api.model import Model
from reflin._api.rows import Rows
from reflin._api.run import Runner
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.scatter import Means
from reflin._designs.choice import in_quickest_type, padded_columns, tuning_for
from reflin._designs.summarised import summarised
from reflin._linalg.summary import Summary
from reflin._runtime.compile import compiled, device_of
from reflin._runtime.threads import one_blas_thread

MAX_PADDED = 128
Plain = tuple[Any, ...]  # a summary's five arrays, so that a pickle names no class of ours

_merge = compiled(Summary.merge)


def summary_of(Y: Samples) -> Summary:
    return jax.device_get(Y.X.scatter(Y).summary())


def rows_of(summary: Summary, d: int) -> Rows:
    """The class means as samples, with the root. Any columns past the first d are padding."""
    K, spare = len(summary.means.counts), len(summary.root)
    with x64():
        X = summarised(summary, tuning_for(None))
    X = dataclasses.replace(X, width=np.int64(d)) if d < X.shape[1] else X
    codes, weight = (np.pad(x, (0, spare)) for x in (np.arange(K), summary.means.counts))
    return Rows(X, codes, K, weight, [device_of()], pads=False)


def with_batch(
    method: Method, earlier: Plain | None, X: Any, codes: Any, weight: Any, classes: int
) -> Plain:
    """The summary of the earlier rows and these. Either may lack some of the classes."""
    d, data = X.shape[1], Rows(in_quickest_type(X), codes, classes, weight, [device_of()])
    spare = padded_columns(d) - d if d <= MAX_PADDED else 0  # only a small batch comes padded
    with x64(), one_blas_thread(d):
        means, root, tolerance = summary_of(data.suited(method).placed())
        origins, offsets, root = (
            np.pad(x[:, :d], [(0, 0), (0, spare)]) for x in (*means[1:], root)
        )
        total = Summary(Means(means.counts, origins, offsets), root, tolerance)
        if earlier is not None:
            grown = (np.insert(x, [len(x)] * (classes - len(x)), 0, axis=0) for x in earlier[:3])
            total = jax.device_get(_merge(Summary(Means(*grown), *earlier[3:]), total))
    # Each origin is a training row, which a stored estimator must not give away.
    counts, origins, offsets = total.means
    means = origins + offsets
    return counts, means, (origins - means) + offsets, total.root, total.tolerance


def fit_so_far(method: Method, total: Plain, scale: float, classes: np.ndarray, d: int) -> Model:
    """On those of the classes that have been seen, with every weight times `scale`."""
    (counts, origins, offsets, root, tolerance), seen = total, total[0] > 0
    means = Means(scale * counts[seen], origins[seen], offsets[seen])
    data = rows_of(Summary(means, scale**0.5 * root, tolerance), d)
    return fit_rows(method, data, classes[seen], Runner())
