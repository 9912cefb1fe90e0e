"""Rank and weights from the exact scatter of pixels, held to exact arithmetic."""

from fractions import Fraction

import flint
import jax
import numpy as np
import pytest

import reflin
from reflin._designs import pixels
from reflin._linalg import factorise
from reflin._linalg.whole import WholeScatter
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
def sources(monkeypatch):
    """What each attempt at the quick route read."""
    seen, attempt = [], factorise._from_scatter

    def noted(*arguments, k):
        seen.append(type(arguments[-1]).__name__)
        return attempt(*arguments, k=k)

    monkeypatch.setattr(factorise, "_from_scatter", noted)
    return seen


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
def test_rank_and_scores_are_exact_with_or_without_a_second_pass(seed, sources):
    X, y = images(seed)
    rank, scores = exact_fit(X, y)
    model = reflin.fit(reflin.LeastSquares(), X, y)
    assert model.rank == rank
    np.testing.assert_allclose(reflin.decision_function(model, X), scores, rtol=0, atol=1e-10)
    assert sources[0] == "WholeScatter"
    assert len(sources) == 1 or seed % 2


@pytest.mark.slow
@pytest.mark.parametrize("scaled", [lambda X: X / 255, lambda X: X * (1 / 255)])
def test_pixels_over_255_have_the_references_answer(scaled, sources):
    X, y = images(0)
    for method in (reflin.LeastSquares(), reflin.Fisher()):
        tuned, plain = (reflin.fit(method, scaled(X), y, backend=x) for x in ("tuned", "dense"))
        assert tuned.rank == plain.rank
        assert column_error(vector(tuned), vector(plain), scaled(X)) < 1e-9
    assert sources == ["WholeScatter"] * 2


@pytest.mark.parametrize("odd", [0.5, 256 / 255, -1 / 255, 1 / 255 + 1e-17, np.float32(1 / 255)])
def test_one_entry_that_is_no_pixel_is_noticed_wherever_it_lies(odd):
    X = images(0)[0] / 255
    with jax.enable_x64(True):
        assert pixels.are_fractions(X)
        X[N - 1, 5] = odd
        assert not pixels.are_fractions(X)


def test_a_product_with_the_scatter_survives_any_cancellation():
    random = np.random.default_rng(0)
    X = random.integers(0, 80, (6, 5)) * 2**12
    X -= X.sum(axis=0) // 6
    X[:, 4] = X[:, 0] + 3 * X[:, 1]
    weights = np.array([1 / 7, 3 / 7, 1e-13, -2e-13, -1 / 7])
    weights = np.round(weights * 2.0**50) / 2.0**50  # which its 57 bits hold
    centred = 6 * X.astype(object) - X.sum(axis=0)
    residuals = centred @ np.array([Fraction(w) for w in weights]) / 6
    with jax.enable_x64(True):
        S = WholeScatter(1.0 * X.T @ X, 1.0 * X.sum(axis=0)[None], np.array([6.0]), np.float64(1))
        squares, _ = jax.jit(WholeScatter.of_residuals)(S, weights[:, None])
    # From the rows the length would be right to ε·size; from a plain product, only to √ε·size.
    length, size = float(residuals @ residuals) ** 0.5, np.linalg.norm(X * weights)
    assert length < 1e-11 * size
    assert abs(squares.item() ** 0.5 - length) < 2.0**-52 * size
