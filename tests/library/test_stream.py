import itertools

import numpy as np
import pytest

import reflin
from reflin._api import stream as _stream
from reflin_oracle import textbook
from support import column_error, twin_of, vector


@pytest.fixture(autouse=True)
def blocks_of_sixteen_rows(monkeypatch):
    monkeypatch.setattr(_stream, "BLOCK_BYTES", 16 * 4 * 8)


def hard_rows(classes):
    """An offset, scales far apart and a dependent column, with each class arriving on its own."""
    rng = np.random.default_rng(0)
    labels = np.sort(np.arange(64) % classes)[::-1]
    X = rng.integers(-9, 9, (64, 3)) + 3.0 * labels[:, None]
    X = np.column_stack([X, X[:, 0] - 2 * X[:, 1]]) + np.array([1e8, 0, 0, 0])
    return X * [1, 1, 2.0**-30, 1], labels, rng.integers(0, 4, 64)


def in_chunks(*columns):
    """Uneven chunks that all pass through one buffer, as a reader's might."""
    buffers = [np.empty_like(column) for column in columns]
    for low, high in itertools.pairwise([0, 1, 1, 6, 45, 64]):
        for buffer, column in zip(buffers, columns, strict=True):
            buffer[: high - low] = column[low:high]
        yield tuple(buffer[: high - low] for buffer in buffers)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [
        reflin.LeastSquares(),
        reflin.LeastSquares(targets="balanced", ridge=2),
        reflin.Fisher(threshold="bayes"),
        reflin.Fisher(shrinkage=0.5),
    ],
    ids=repr,
)
def test_a_stream_gives_the_exact_answer(method):
    X, labels, weights = hard_rows(2)
    model = reflin.fit_stream(method, in_chunks(X, labels, weights), positive=0)
    twin = twin_of(method, X, 1 - 2 * labels, sample_weight=weights)
    assert (model.classes.tolist(), model.rank) == ([1, 0], twin.rank)
    assert column_error(vector(model), vector(twin), X) < 1e-9


@pytest.mark.slow
def test_classes_may_arrive_late():
    X, labels, _ = hard_rows(3)
    rest = [textbook.least_squares(X, np.where(labels == k, 1, -1)) for k in range(3)]
    for method, twins in [
        (reflin.LeastSquares(), rest),
        (reflin.Fisher(), textbook.fisher_multiclass(X, labels)),
    ]:
        model = reflin.fit_stream(method, in_chunks(X, np.array(["a", "bb", "ccc"])[labels]))
        assert model.classes.tolist() == ["a", "bb", "ccc"]
        for w, w0, twin in zip(model.weights, model.bias, twins, strict=True):
            assert column_error(np.append(w, w0), vector(twin), X) < 1e-9


@pytest.mark.slow
def test_mnist_in_blocks_keeps_its_rank_and_errors(monkeypatch):
    monkeypatch.setattr(_stream, "BLOCK_BYTES", 784 * 5636)
    X, labels, *_ = reflin.datasets.mnist()
    model = reflin.fit_stream(
        reflin.LeastSquares(), zip(np.split(X, 8), np.split(labels, 8), strict=True)
    )
    assert (model.rank, np.sum(reflin.predict(model, X) != labels)) == (583, 363)


@pytest.mark.parametrize(
    ("method", "chunks", "message"),
    [
        (reflin.Perceptron(), [], "only LeastSquares and Fisher"),
        (reflin.Fisher(threshold="best"), [], "midpoint"),
        (reflin.LeastSquares(targets=[1, 2]), [], "balanced"),
        (reflin.Fisher(), [], "no rows"),
        (reflin.Fisher(), [([[1]], [0]), ([[1, 2]], [1])], "chunk 1: its columns"),
        (reflin.Fisher(), [([[1]], [0]), ([[np.nan]], [1])], "chunk 1: X has a NaN"),
        (reflin.Fisher(), [([[1]], [0]), ([[2]], ["0"])], "chunk 1: its labels"),
    ],
)
def test_what_a_stream_refuses(method, chunks, message):
    with pytest.raises(ValueError, match=message):
        reflin.fit_stream(method, chunks)
