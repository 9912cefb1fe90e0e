"""Jobs on sparse and wide data, and with kernels."""

import numpy as np
from jobs import Job
from scipy import sparse
from sklearn.linear_model import Perceptron, RidgeClassifier

import reflin


def text_like(rows):
    random = np.random.default_rng(0)
    X = sparse.random_array((rows, 100_000), density=1e-3, rng=random, format="csr")
    return X, (X @ random.normal(size=100_000) > 0).astype(int)


def scores_agree_on(X):
    def agree(model, peer):
        return np.abs(reflin.decision_function(model, X) - peer.decision_function(X)).max() < 1e-6

    return agree


def sparse_perceptron(rows):
    X, labels = text_like(rows)
    peer = Perceptron(fit_intercept=False, tol=None, shuffle=False, max_iter=10)
    return Job(
        "scikit-learn Perceptron",
        lambda: reflin.fit(reflin.Perceptron(), X, labels, bias=False, max_steps=10),
        lambda: peer.fit(X, labels),
        lambda model, peer: np.abs(model.weights - peer.coef_).max() < 1e-12,
    )


def sparse_ridge(rows):
    """The peer's default tolerance, 1e-4, leaves its scores further than 1e-6 from the answer."""
    X, labels = text_like(rows)
    return Job(
        "RidgeClassifier, sparse_cg to 1e-8",
        lambda: reflin.fit(reflin.LeastSquares(ridge=1), X, labels, bias=False),
        lambda: RidgeClassifier(fit_intercept=False, tol=1e-8).fit(X, labels),
        scores_agree_on(X),
    )


def jobs(data):
    return {
        "sparse-perceptron": lambda: sparse_perceptron(20_000),
        "sparse-ridge": lambda: sparse_ridge(20_000),
        "sparse-perceptron-10x": lambda: sparse_perceptron(200_000),
        "sparse-ridge-10x": lambda: sparse_ridge(200_000),
    }
