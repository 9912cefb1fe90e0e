"""Least squares and Fisher from batches of rows, each merged into a summary of those before."""

from typing import Any

import jax
import numpy as np

from reflin._api.model import Model
from reflin._api.rows import Rows
from reflin._api.summaries import fit_summary, merge, summary_of
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.scatter import Means
from reflin._designs.choice import has_exact_scatter, in_quickest_type, padded_columns, padded_rows
from reflin._linalg.summary import Summary
from reflin._runtime.compile import device_of
from reflin._runtime.threads import one_blas_thread

MAX_PADDED = 128
Plain = tuple[Any, ...]  # a summary's five arrays, so that a pickle names no class of ours


def with_batch(earlier: Plain | None, X: Any, codes: Any, weight: Any, classes: int) -> Plain:
    """The summary of the earlier rows and these. Either may lack some of the classes."""
    (n, d), X = X.shape, in_quickest_type(X)
    data = Rows(X, codes, classes, weight, [device_of()], fractions=has_exact_scatter(X))
    spare = padded_columns(d) - d if d <= MAX_PADDED else 0  # only a small batch comes padded
    with x64(), one_blas_thread(d):
        Y = data.placed(codes.astype(float), np.arange(n), padded_rows(n, d), data.devices)
        means, root, tolerance = jax.device_get(summary_of(Y.replace(classes=classes)))
        origins, offsets, root = (
            np.pad(x[:, :d], [(0, 0), (0, spare)]) for x in (*means[1:], root)
        )
        total = Summary(Means(means.counts, origins, offsets), root, tolerance)
        if earlier is not None:
            grown = (np.insert(x, [len(x)] * (classes - len(x)), 0, axis=0) for x in earlier[:3])
            total = jax.device_get(merge(Summary(Means(*grown), *earlier[3:]), total))
    # Each origin is a training row, which a stored estimator must not give away.
    counts, origins, offsets = total.means
    means = origins + offsets
    return counts, means, (origins - means) + offsets, total.root, total.tolerance


def fit_so_far(method: Method, total: Plain, scale: float, classes: np.ndarray, d: int) -> Model:
    """On those of the classes that have been seen, with every weight times `scale`."""
    (counts, origins, offsets, root, tolerance), seen = total, total[0] > 0
    means = Means(scale * counts[seen], origins[seen], offsets[seen])
    with x64():
        return fit_summary(method, Summary(means, scale**0.5 * root, tolerance), classes[seen], d)
