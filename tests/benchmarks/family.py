"""Jobs on sparse and wide data, and with kernels."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jobs import Job
from scipy import sparse
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.svm import SVC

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


def wide_ridge():
    random = np.random.default_rng(0)
    X, labels = random.normal(size=(72, 12_000)), np.arange(72) % 2
    return Job(
        "RidgeClassifier",
        lambda: reflin.fit(reflin.LeastSquares(ridge=1), X, labels),
        lambda: RidgeClassifier().fit(X, labels),
        scores_agree_on(random.normal(size=(9, 12_000))),
    )


def ridge_gradient(d, first=False):
    """An episode of few-shot learning: five classes of five rows, in float32."""
    random, labels = np.random.default_rng(0), np.arange(25) % 5
    X, queries = jnp.asarray(random.normal(size=(2, 25, d)), jnp.float32)
    targets = np.where(labels[:, None] == np.arange(5), 1.0, -1.0)

    method = reflin.LeastSquares(ridge=1, penalise_bias=True)

    def ours(X):
        return reflin.solve(method, X, labels, classes=5).a

    def plain(X):
        A = jnp.column_stack([X, jnp.ones(25)])
        return jnp.linalg.solve(A @ A.T + jnp.eye(25), targets).T @ A

    def timed(fit):
        gradient = jax.jit(jax.grad(lambda X: jnp.sum((queries @ fit(X)[:, :-1].T - targets) ** 2)))

        def call():
            if first:
                jax.clear_caches()
            return [gradient(X).block_until_ready() for _ in range(1 if first else 200)][-1]

        return call

    return Job(
        "jax.numpy, n × n",
        timed(ours),
        timed(plain),
        lambda ours, peer: abs(ours - peer).max() < 1e-4 * abs(peer).max(),
    )


def blocked_in_numpy(X, labels, size=512):
    """One pass of the kernel perceptron for ten classes, which share the kernel's values."""
    T = np.where(labels[:, None] == np.arange(10), 1.0, -1.0)
    rows, C, held = np.empty(X.shape, np.float32), np.zeros(T.shape), 0

    def kernel(A, B):
        values = (A @ B.T).astype(float) / 255**2 + 1
        return np.square(np.square(values, out=values), out=values)

    for first in range(0, len(X), size):
        x, t = X[first : first + size].astype(np.float32), T[first : first + size]
        scores, among, c = kernel(x, rows[:held]) @ C[:held], kernel(x, x), np.zeros(t.shape)
        for k in range(10):
            i = -1
            while (later := np.flatnonzero(t[i + 1 :, k] * scores[i + 1 :, k] <= 0)).size:
                i += 1 + later[0]
                c[i, k] = t[i, k]
                scores[:, k] += t[i, k] * among[i]
        new = c.any(axis=1)
        rows[held : held + new.sum()], C[held : held + new.sum()] = x[new], c[new]
        held += new.sum()
    return C[:held]


def kernel_pass(data):
    X, labels, *_ = reflin.datasets.mnist("digits", data=data)
    method = reflin.DualPerceptron(kernel="poly", degree=4)
    return Job(
        "the same blocks in NumPy",
        lambda: reflin.fit(method, X, labels, max_steps=1),
        lambda: blocked_in_numpy(X, labels),
        lambda model, C: np.array_equal(model.coefficients.T, C),
    )


def kernel_against_svc(data):
    """Another method with the same kernel, so only their test errors are compared."""
    X, labels, tests, truth, _ = reflin.datasets.mnist("digits", data=data)
    method, floats = reflin.DualPerceptron(kernel="poly", degree=4, keep="average"), X / 255

    def agree(model, peer):
        answers = reflin.predict(model, tests), peer.predict(tests / 255)
        errors = [int((answer != truth).sum()) for answer in answers]
        print(f"Test errors: reflin {errors[0]}, SVC {errors[1]}", file=sys.stderr)
        return errors[0] <= min(180, errors[1])

    return Job(
        "SVC",
        lambda: reflin.fit(method, X, labels, max_steps=3),
        lambda: SVC(kernel="poly", degree=4, gamma=1, coef0=1).fit(floats, labels),
        agree,
    )


def jobs(data):
    return {
        "sparse-perceptron": lambda: sparse_perceptron(20_000),
        "sparse-ridge": lambda: sparse_ridge(20_000),
        "sparse-perceptron-10x": lambda: sparse_perceptron(200_000),
        "sparse-ridge-10x": lambda: sparse_ridge(200_000),
        "wide-ridge": wide_ridge,
        "ridge-gradient-first": lambda: ridge_gradient(32, first=True),
        "ridge-gradient": lambda: ridge_gradient(32),
        "wide-ridge-gradient": lambda: ridge_gradient(512),
        "kernel-pass": lambda: kernel_pass(data),
        "kernel-svc": lambda: kernel_against_svc(data),
    }
