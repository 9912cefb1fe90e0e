"""A ridge or shrinkage on more features than rows, which works in the n × n form."""

import jax
import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import reflin
from reflin._designs import choice
from reflin._linalg import wide
from reflin_oracle import textbook
from support import column_error, twin_of, vector

N, D = 9, 40


@pytest.fixture
def only_wide(monkeypatch):
    """As if 40 features were too many for the d × d form."""
    monkeypatch.setattr(choice, "CPU", choice.CPU._replace(small_work=0))
    monkeypatch.setattr(wide, "MAX_SIDE", 32)


def genes(seed, n=N, d=D):
    random = np.random.default_rng(seed)
    X = random.integers(-50, 50, (n, d)) / 8
    X[:, 1] = 7
    return X, random.permutation(np.arange(n) % 2 * 2 - 1), np.arange(n) % 3 * 0.75


@pytest.mark.parametrize(
    ("method", "bias"),
    [
        (reflin.LeastSquares(ridge=0.5), True),
        pytest.param(reflin.LeastSquares(ridge=0), True, marks=pytest.mark.slow),
        pytest.param(
            reflin.LeastSquares(ridge=2, penalise_bias=False), True, marks=pytest.mark.slow
        ),
        pytest.param(reflin.LeastSquares(ridge=2), False, marks=pytest.mark.slow),
        pytest.param(reflin.Fisher(shrinkage=0.25), True, marks=pytest.mark.slow),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:.*bias")
def test_it_is_the_twin_with_weights_offsets_and_repeated_rows(only_wide, method, bias):
    run = {} if bias else {"bias": False}
    for case in range(3):
        X, t, weight = genes(case)
        if case == 1:
            X[:, 0] += 1e8 if bias else 1e3
        if case == 2:
            X[2], t[2] = X[1], -t[1]
        model = reflin.fit(method, X, t, sample_weight=weight, **run)
        twin = twin_of(method, X, t, sample_weight=weight, **run)
        assert column_error(vector(model), vector(twin), X) < 1e-9
        assert model.rank == twin.rank


@pytest.mark.slow
def test_automatic_shrinkage_for_three_classes_with_a_column_that_tells_one(only_wide):
    (X, _, _), labels = genes(0), np.arange(N) % 3
    method = reflin.Fisher(shrinkage="auto")
    twins = textbook.fisher_multiclass(X, labels, shrinkage="auto")
    model = reflin.fit(method, X, labels)
    np.testing.assert_allclose(model.weights, [vector(x)[:-1] for x in twins], atol=1e-12)
    X[:, 1] = labels == 2
    plain, model = (reflin.fit(method, X, labels, backend=x) for x in ("dense", "tuned"))
    np.testing.assert_allclose(model.weights, plain.weights, rtol=1e-9, atol=1e-12)


@pytest.mark.slow
def test_twelve_thousand_features_give_scikit_learns_ridge():
    X, t, _ = genes(0, 72, 12_000)
    model = reflin.fit(reflin.LeastSquares(ridge=3, penalise_bias=False), X, t)
    peer = RidgeClassifier(alpha=3).fit(X, t)
    np.testing.assert_allclose(vector(model), np.append(peer.coef_, peer.intercept_), atol=1e-13)
    model = reflin.fit(reflin.Fisher(shrinkage=0.5), X, t)
    A = X - np.where(t[:, None] > 0, X[t > 0].mean(0), X[t < 0].mean(0))
    shrunk = (A.T @ (A @ model.weights) + np.sum(A**2) / 12_000 * model.weights) / 2
    np.testing.assert_allclose(shrunk, X[t > 0].mean(0) - X[t < 0].mean(0), atol=1e-11)
    with pytest.raises(ValueError, match="too many to factorise"):
        reflin.fit(reflin.Fisher(shrinkage=0), X, t)


@pytest.mark.slow
@pytest.mark.parametrize("penalise_bias", [None, True])
def test_the_gradient_is_that_of_the_plain_formula(penalise_bias):
    (X, _, _), labels = genes(0, 25, 512), np.arange(25) % 5
    T = np.where(labels[:, None] == np.arange(5), 1.0, -1.0)

    def ours(X, ridge, weight):
        method = reflin.LeastSquares(ridge=ridge, penalise_bias=penalise_bias)
        return reflin.solve(method, X, labels, classes=5, sample_weight=weight).a

    def plain(X, ridge, weight):
        if not penalise_bias:
            mean, level = weight @ X / weight.sum(), weight @ T / weight.sum()
            G = (X - mean) @ (X - mean).T + jax.numpy.diag(ridge / weight)
            W = jax.numpy.linalg.solve(G, T - level).T @ (X - mean)
            return jax.numpy.column_stack([W, level - W @ mean])
        A = jax.numpy.column_stack([X, np.ones(25)])
        return jax.numpy.linalg.solve(A @ A.T + jax.numpy.diag(ridge / weight), T).T @ A

    with jax.enable_x64(True):
        got, expected = (
            jax.jit(jax.grad(lambda *x, f=f: jax.numpy.sin(99 * f(*x)).sum(), (0, 1, 2)))(
                X, 50.0, 1.0 + labels
            )
            for f in (ours, plain)
        )
    for one, other in zip(got, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-8, atol=1e-11)
