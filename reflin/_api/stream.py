"""Least squares and Fisher from a stream of chunks, in memory that does not grow with the rows.

Each block's `Summary` is merged into those before, and the method then fits the summary.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

from reflin._api import frames, inputs
from reflin._api.model import Model
from reflin._api.summaries import fit_summary, merge, summary_of
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.scatter import Means
from reflin._designs.choice import design
from reflin._linalg.factorise import MAX_SIDE
from reflin._linalg.summary import Summary
from reflin._runtime.threads import one_blas_thread

BLOCK_BYTES = 2**25
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # X, labels and weights


def fit_stream(method: Method, chunks: Iterable[tuple], *, positive: Any = None) -> Model:
    """What `fit` gives on all the chunks together, reading each once.

    Args:
        method: `LeastSquares` with default or balanced targets, or `Fisher` with pooled scatter
            and the midpoint or Bayes threshold. The other options need the rows a second time.
        chunks: pairs (X, labels) or triples (X, labels, sample_weight), of any lengths.
        positive: of two classes, the positive one.
    """
    inputs.check_method(method)
    method._limits.require(stream=True)
    columns = _Columns()
    with x64(), one_blas_thread():
        inputs.check_options_early(method)
        labels, summary = _summarise(_blocks(_checked(chunks, method, columns)))
        classes, codes = inputs.classes_of(labels, summary.means.counts, positive)
        means = Means(*(values[np.argsort(codes)] for values in summary.means))
        model = fit_summary(method, summary._replace(means=means), classes, columns.count)
    names = columns.feature_names
    names = names if names and len(set(names)) == len(names) else None
    return dataclasses.replace(model, feature_names=names, _reading=columns.reading)


@dataclasses.dataclass
class _Columns:
    """Those of the first chunk, which the others must have too."""

    count: int = 0
    feature_names: tuple[str, ...] | None = None
    reading: frames.Reading | None = None

    def read(self, chunk: Any) -> np.ndarray:
        names, X = frames.column_names(chunk), inputs.as_matrix(chunk)
        reading = frames.reading_of(chunk, names)
        if not self.count:
            self.count, self.feature_names, self.reading = X.shape[1], names, reading
        seconds = {x.seconds if x else False for x in (reading, self.reading)}
        if (self.count, self.feature_names) != (X.shape[1], names) or len(seconds) > 1:
            raise ValueError("its columns are not those of the first chunk")
        return X


def _summarise(blocks: Iterator[Rows]) -> tuple[np.ndarray, Summary]:
    """The labels in order of arrival, and the summary with its classes in that order."""
    places: dict[Any, int] = {}
    total = None
    for X, labels, weight in blocks:
        classes, codes = inputs.distinct(labels)
        own = [places.setdefault(label, len(places)) for label in classes.tolist()]
        inputs.distinct(np.array(list(places)))  # refuses too many classes early
        t: Any = np.array(own, float)[codes]
        Y = Samples(design(X, t.dtype), t, weight, len(places), inputs.is_mask(weight))  # type: ignore[arg-type]
        summary = summary_of(Y)
        if total is not None:
            late = np.zeros((len(places) - len(total.means.counts), X.shape[1]))
            grown = Means(
                *map(np.concatenate, zip(total.means, (late[:, 0], late, late), strict=True))
            )
            summary = merge(total._replace(means=grown), summary)
        total = jax.device_get(summary)
    if total is None:
        raise ValueError("the stream holds no rows")
    return np.array(list(places)), total


def _checked(chunks: Iterable[tuple], method: Method, columns: _Columns) -> Iterator[Rows]:
    textual = None
    for number, (X, labels, *weight) in enumerate(chunks):
        if inputs.is_sparse(X):
            raise ValueError(f"chunk {number} is sparse, and a stream holds a dense d×d matrix")
        if len(X) == len(labels) == 0:
            continue
        try:
            X = columns.read(X)
            if X.shape[1] > MAX_SIDE:
                raise ValueError(
                    f"a stream holds a d×d matrix, so its limit is {MAX_SIDE:,} features, and "
                    f"there are {X.shape[1]:,}"
                )
            weights = inputs.as_weights(weight[0] if weight else None, X, method)
            inputs.check_finite(X, weights)
            labels = inputs.as_labels(labels, X, weights)
            if not weights.all():
                X, labels, weights = (values[weights > 0] for values in (X, labels, weights))
            if not len(X):
                continue
            textual = isinstance(labels[0], str) if textual is None else textual
            if textual != isinstance(labels[0], str):
                raise ValueError("its labels and the first chunk's are not both text")
        except ValueError as error:
            raise ValueError(f"chunk {number}: {error}") from None
        yield X, labels, weights


def _blocks(chunks: Iterator[Rows]) -> Iterator[Rows]:
    """The same rows in blocks of one size, so that one program serves. The last may be shorter."""
    pieces: list[tuple[np.ndarray, ...]] = []
    size = room = 0
    for rows in chunks:
        size = size or max(rows[0].shape[1], min(2**16, BLOCK_BYTES // rows[0][0].nbytes))
        while len(rows[0]):
            room = room or size
            pieces.append(tuple(values[:room].copy() for values in rows))  # callers reuse buffers
            rows, room = (
                (rows[0][room:], rows[1][room:], rows[2][room:]),
                max(0, room - len(rows[0])),
            )
            if not room:
                yield _joined(pieces)
    if pieces:
        yield _joined(pieces)


def _joined(pieces: list[tuple[np.ndarray, ...]]) -> Rows:
    X, labels, weight = (np.concatenate(values) for values in zip(*pieces, strict=True))
    pieces.clear()
    return X, labels, weight
