"""Rank and weights from the exact scatter of pixels, held to exact arithmetic."""

import flint
import jax
import numpy as np
import pytest

import reflin
from reflin._designs import pixels
from reflin._linalg import factorise
from support import column_error, vector

N, D = 2400, 96  # the least that takes the quick route


def images(seed):
    """With faint borders, copies, sums, and columns that differ in a single pixel."""
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 64, (N, D)), random.integers(0, 2, N)
    X[:, :8] *= random.random((N, 8)) < 0.001
    X[:, 8], X[:, 9] = 255 - X[:, 30], X[:, 31] + 3 * X[:, 32]
    X[:, 10], X[:, 11] = X[:, 33], 200
    X[seed, 10] += 1
    if seed % 2:  # this depends on a column that is itself doubtful
        X[:, 12] = X[:, 10] + X[:, 34]
    return X[:, random.permutation(D)].astype(np.uint8), y


@pytest.fixture
def only_the_quick_route(monkeypatch):
    monkeypatch.setattr(factorise, "accurately", None)


def exact_fit(X, y):
    """The rank of [X 1], and the scores of least squares."""
    Y = flint.fmpz_mat(np.column_stack([X, np.ones(N, int)]).tolist())
    echelon, _, rank = (Y.transpose() * Y).rref()
    basis = [next(j for j, x in enumerate(row) if x) for row in echelon.tolist()[:rank]]
    B = flint.fmpz_mat([[row[j] for j in basis] for row in Y.tolist()])
    t = flint.fmpz_mat((2 * y[:, None] - 1).tolist())
    scores = B * (B.transpose() * B).solve(B.transpose() * t)
    return rank, np.array([float(x) for x in scores.entries()])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_rank_and_scores_are_exact(seed, only_the_quick_route):
    X, y = images(seed)
    rank, scores = exact_fit(X, y)
    model = reflin.fit(reflin.LeastSquares(), X, y)
    assert model.rank == rank
    np.testing.assert_allclose(reflin.decision_function(model, X), scores, rtol=0, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("scaled", [lambda X: X / 255, lambda X: X * (1 / 255)])
def test_pixels_over_255_have_the_references_answer(scaled):
    X, y = images(0)
    for method in (reflin.LeastSquares(), reflin.Fisher()):
        tuned, plain = (reflin.fit(method, scaled(X), y, backend=x) for x in ("tuned", "dense"))
        assert tuned.rank == plain.rank
        assert column_error(vector(tuned), vector(plain), scaled(X)) < 1e-9


@pytest.mark.parametrize("odd", [0.5, 256 / 255, -1 / 255, 1 / 255 + 1e-17, np.float32(1 / 255)])
def test_one_entry_that_is_no_pixel_is_noticed_wherever_it_lies(odd):
    X = images(0)[0] / 255
    with jax.enable_x64(True):
        assert pixels.are_fractions(X)
        X[N - 1, 5] = odd
        assert not pixels.are_fractions(X)
