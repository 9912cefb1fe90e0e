"""One more batch of rows for least squares or Fisher. A batch need not have every class."""

from typing import Any

import jax
import numpy as np

from reflin._api.model import Model
from reflin._api.rows import Rows
from reflin._api.summaries import fit_summary, merge, summary_of
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.scatter import Means
from reflin._designs.choice import in_quickest_type, padded_columns, padded_rows
from reflin._linalg.summary import Summary
from reflin._runtime.threads import one_blas_thread

MAX_PADDED = 128
Plain = tuple[Any, ...]  # a summary's five arrays, so that a pickle names no class of ours


def with_batch(earlier: Plain | None, data: Rows) -> Plain:
    """The summary of the earlier rows and these."""
    (n, d), data = data.X.shape, data.replace(X=in_quickest_type(data.X))
    width = padded_columns(d) if d <= MAX_PADDED else d
    with x64(), one_blas_thread(d):
        Y = data.placed(data.codes.astype(float), np.arange(n), padded_rows(n, d), data.devices)
        means, root, tolerance = jax.device_get(summary_of(Y.replace(classes=data.classes)))
        # Only a small batch comes padded, and all must be as wide.
        origins, offsets, root = (
            np.pad(x[:, :d], ((0, 0), (0, width - d))) for x in (*means[1:], root)
        )
        total = Summary(Means(means.counts, origins, offsets), root, tolerance)
        if earlier is not None:
            total = jax.device_get(merge(Summary(Means(*earlier[:3]), *earlier[3:]), total))
    # Each origin is a training row, which a stored estimator must not give away.
    counts, origins, offsets = total.means
    means = origins + offsets
    return counts, means, (origins - means) + offsets, total.root, total.tolerance


def fit_so_far(method: Method, total: Plain, scale: float, classes: np.ndarray, d: int) -> Model:
    """On those of the classes that have been seen, with every weight times `scale`."""
    counts, origins, offsets, root, tolerance = total
    seen = counts > 0
    means = Means(scale * counts[seen], origins[seen], offsets[seen])
    with x64():
        return fit_summary(
            method, Summary(means, np.sqrt(scale) * root, tolerance), classes[seen], d
        )
