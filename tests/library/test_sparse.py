"""Sparse rows and `bias=False`, against the twins and scikit-learn."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import reflin
from reflin_oracle import textbook
from support import ending, twin_of, vector

N, D = 24, 13


def filled(seed, n=N, d=D):
    """Quarters, with an empty row, an empty column and a full row."""
    random = np.random.default_rng(seed)
    X = random.integers(-8, 9, (n, d)) / 4 * (random.random((n, d)) < 0.4)
    X[1], X[2], X[:, 3] = 0, 0.75, 0
    return X, random.permutation(np.arange(n) % 2 * 2 - 1)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("method", "kind", "bias"),
    [
        (reflin.Perceptron(keep="average"), sparse.csr_array, True),
        (reflin.LeastSquares(ridge=0.5, targets="balanced"), sparse.coo_matrix, True),
        (reflin.LeastSquares(), np.array, False),
        (reflin.VariableStepPerceptron(), np.array, False),
        slow(reflin.BatchPerceptron(), sparse.csc_array, False),
        slow(reflin.DualPerceptron(), sparse.lil_array, False),
        slow(reflin.VariableStepPerceptron(), sparse.csr_matrix, True),
        slow(reflin.LeastSquaresDescent(), sparse.csr_array, False),
        slow(reflin.LeastSquares(ridge=0.5), sparse.csr_array, False),
        slow(reflin.LeastSquares(ridge=0.5), np.array, False),
        slow(reflin.HoKashyap(), np.array, False),
        slow(reflin.Fisher(shrinkage=0.25, threshold="best"), sparse.csr_array, True),
    ],
    ids=lambda value: getattr(value, "__name__", repr(value)),
)
def test_a_fit_is_its_twins(method, kind, bias):
    run = {} if method.name in ("least-squares", "fisher") else {"max_steps": 3}
    run |= {} if bias else {"bias": False}
    for seed in range(3):
        X, t = filled(seed)
        model, twin = reflin.fit(method, kind(X), t, **run), twin_of(method, X, t, **run)
        assert ending(model) == ending(twin)
        np.testing.assert_allclose(vector(model), vector(twin), rtol=1e-8, atol=1e-10)
        assert bias or model.bias == 0
        scores = reflin.decision_function(model, kind(X))
        np.testing.assert_allclose(scores, X @ model.weights + model.bias, atol=1e-12)


def test_shrunk_fisher_fits_three_classes_with_weights_and_projects():
    (X, _), labels = filled(0), np.arange(N) % 3
    method, weight = reflin.Fisher(shrinkage=0.25, threshold="bayes"), np.arange(N) % 4
    twins = textbook.fisher_multiclass(
        X, labels, shrinkage=0.25, threshold="bayes", sample_weight=weight
    )
    X[0, 0] = np.nan  # in an absent row
    model = reflin.fit(method, sparse.csr_array(X), labels, sample_weight=weight)
    ours = np.column_stack([model.weights, model.bias])
    np.testing.assert_allclose(ours, [vector(twin) for twin in twins], atol=1e-10)
    projected = reflin.project(model, sparse.csr_array(X[1:]))
    np.testing.assert_allclose(projected, reflin.project(model, X[1:]), atol=1e-12)


@pytest.mark.slow
def test_many_features_give_scikit_learns_answers_without_a_dense_copy():
    random = np.random.default_rng(0)
    X = sparse.random_array((20_000, 100_000), density=1e-3, rng=random, format="csr")
    t = np.sign(X @ random.normal(size=100_000))
    tracemalloc.start()
    model = reflin.fit(reflin.Perceptron(), X, t, bias=False, max_steps=3)
    ridge = reflin.fit(reflin.LeastSquares(ridge=1), X, t, bias=False)
    scores, peak = reflin.decision_function(ridge, X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * X.data.nbytes
    peer = linear_model.Perceptron(fit_intercept=False, shuffle=False, tol=None, max_iter=3)
    np.testing.assert_allclose(model.weights, peer.fit(X, t).coef_[0], rtol=0, atol=1e-12)
    peer = linear_model.RidgeClassifier(fit_intercept=False, tol=1e-10).fit(X, t)
    np.testing.assert_allclose(scores, peer.decision_function(X), rtol=0, atol=1e-8)


@pytest.mark.slow
def test_pairs_and_pixels_through_the_origin():
    X = np.random.default_rng(0).integers(0, 256, (1200, 130)).astype(np.uint8)
    labels, method = np.arange(1200) % 3, reflin.LeastSquares(ridge=2.0)
    x, t = X[labels < 2].astype(float), 2.0 * labels[labels < 2] - 1
    expected = np.linalg.solve(x.T @ x + 2 * np.eye(130), x.T @ t)
    for rows in (X, sparse.csr_array(X)):
        model = reflin.fit(method, rows, labels, multiclass="ovo", bias=False)
        np.testing.assert_allclose(model.weights[0], expected, atol=1e-11)


def test_repeated_entries_add_up_and_the_callers_matrix_is_untouched():
    X, t = filled(0)
    whole = sparse.csr_array(X)
    halves = np.repeat(whole.data, 2) / 2, np.repeat(whole.indices, 2), 2 * whole.indptr
    twice, method = sparse.csr_array(halves, X.shape), reflin.Perceptron(keep="average")
    model = reflin.fit(method, twice, t, max_steps=3)
    np.testing.assert_allclose(vector(model), vector(twin_of(method, X, t, max_steps=3)))
    assert twice.nnz == 2 * whole.nnz


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (reflin.LeastSquares(), {}, "needs a ridge"),
        (reflin.LeastSquares(ridge=0), {}, "needs a ridge"),
        (reflin.HoKashyap(), {}, "HoKashyap cannot"),
        (reflin.Fisher(), {}, "needs a shrinkage"),
        (reflin.Fisher(), {"bias": False}, "threshold is its bias"),
        (reflin.Perceptron(), {"backend": "dense"}, "default backend"),
        (reflin.Perceptron(), {"bias": False, "start": np.ones(D + 1)}, "bias must be 0"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(method, options, message):
    X, t = filled(0)
    with pytest.raises(ValueError, match=message):
        reflin.fit(method, sparse.csr_array(X), t, **options)


def test_a_bad_entry_is_named_and_the_pure_door_points_to_fit():
    X, t = filled(0)
    X[5, 7] = np.inf
    with pytest.raises(ValueError, match="infinite value at row 5, column 7"):
        reflin.fit(reflin.Perceptron(), sparse.csr_array(X), t)
    with pytest.raises(ValueError, match="outside its 3 columns"):
        reflin.fit(
            reflin.Perceptron(), sparse.csr_array(([1, 1], [0, 7], [0, 1, 2]), (2, 3)), [0, 1]
        )
    with pytest.raises(ValueError, match="use fit"):
        reflin.solve(reflin.Perceptron(), sparse.csr_array(X), t)
