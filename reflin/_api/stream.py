"""Least squares and Fisher from a stream of chunks, in memory that does not grow with the rows."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from reflin._api import frames, inputs, summaries
from reflin._api.model import Model
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._linalg.factorise import MAX_SIDE
from reflin._runtime.threads import one_blas_thread

BLOCK_BYTES = 2**25
Rows = tuple[np.ndarray, ...]  # X, the place of each row's class, and the weights


def fit_stream(method: Method, chunks: Iterable[tuple], *, positive: Any = None) -> Model:
    """What `fit` gives on all the chunks together, reading each once.

    Args:
        method: `LeastSquares` with default or balanced targets, or `Fisher` with pooled scatter
            and the midpoint or Bayes threshold. The other options need the rows a second time.
        chunks: pairs (X, labels) or triples (X, labels, sample_weight), of any lengths.
        positive: of two classes, the positive one.
    """
    inputs.check_settings(method)
    method._limits.require(stream=True)
    stream, total = _Stream(method), None
    with x64(), one_blas_thread():
        inputs.check_options(method)
        for X, codes, weight in _blocks(stream.rows(chunks)):
            total = summaries.with_batch(method, total, X, codes, weight, len(stream.places))
        if total is None:
            raise ValueError("the stream holds no rows")
        classes, codes = inputs.classes_of(np.array(list(stream.places)), total[0], positive)
        total = (*(x[np.argsort(codes)] for x in total[:3]), *total[3:])
        model = summaries.fit_so_far(method, total, 1, classes, X.shape[1])
    _, names, reading = stream.columns
    names = names if names and len(set(names)) == len(names) else None
    return dataclasses.replace(model, feature_names=names, _reading=reading)


class _Stream:
    def __init__(self, method: Method) -> None:
        self.method = method
        self.columns: tuple = ()  # the first chunk's: their number, names and reading
        self.places: dict[Any, int] = {}  # of the classes, in their order of arrival

    def rows(self, chunks: Iterable[tuple]) -> Iterator[Rows]:
        for number, (X, labels, *weight) in enumerate(chunks):
            try:
                if inputs.is_sparse(X):
                    raise ValueError("it is sparse, and a stream holds a dense d×d matrix")
                if len(X) or len(labels):
                    yield self._checked(X, labels, weight[0] if weight else None)
            except ValueError as error:
                raise ValueError(f"chunk {number}: {error}") from None

    def _checked(self, chunk: Any, labels: Any, weight: Any) -> Rows:
        names, X = frames.column_names(chunk), inputs.as_matrix(chunk)
        d, reading = X.shape[1], frames.reading_of(chunk, names)
        self.columns = self.columns or (d, names, reading)
        dates = {x.seconds if x else False for x in (reading, self.columns[2])}
        if self.columns[:2] != (d, names) or len(dates) > 1:
            raise ValueError("its columns are not those of the first chunk")
        if d > MAX_SIDE:
            raise ValueError(
                f"a stream holds a d×d matrix, so its limit is {MAX_SIDE:,} features, not {d:,}"
            )
        weight = inputs.as_weights(weight, X, self.method)
        inputs.check_finite(X, weight)
        labels = inputs.as_labels(labels, X, weight)
        if not weight.all():
            X, labels, weight = (values[weight > 0] for values in (X, labels, weight))
        (classes, codes), known = inputs.distinct(labels), len(self.places)
        own = [self.places.setdefault(label, len(self.places)) for label in classes.tolist()]
        if len(self.places) > known:
            if len({isinstance(label, str) for label in self.places}) > 1:
                raise ValueError("its labels and the first chunk's are not both text")
            inputs.distinct(np.array(list(self.places)))  # refuses too many classes early
        return X, np.array(own, int)[codes], weight


def _blocks(chunks: Iterator[Rows]) -> Iterator[Rows]:
    """The same rows in blocks of one size, so that one program serves. The last may be shorter."""
    pieces: list[Rows] = []
    size = filled = 0
    for rows in chunks:
        while len(X := rows[0]):
            size = size or max(X.shape[1], min(2**16, BLOCK_BYTES // X[0].nbytes))
            room, filled = size - filled, min(size, filled + len(X)) % size
            pieces.append(tuple(values[:room].copy() for values in rows))  # callers reuse buffers
            rows = tuple(values[room:] for values in rows)
            if not filled:
                block, pieces = tuple(map(np.concatenate, zip(*pieces, strict=True))), []
                yield block
    if pieces:
        yield tuple(map(np.concatenate, zip(*pieces, strict=True)))
