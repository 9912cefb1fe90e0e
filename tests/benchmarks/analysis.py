"""Jobs of cross-validation."""

import numpy as np
from jobs import Job
from sklearn.linear_model import RidgeClassifierCV

import reflin


def one_out(method, X, labels):
    def agree(result, _):
        model = reflin.fit(method, X, labels, sample_weight=np.arange(len(X)) > 0)
        return np.allclose(result.scores[0], reflin.decision_function(model, X[:1]), 1e-8, 0)

    return Job(
        "one fit",
        lambda: reflin.cross_validate(method, X, labels, folds="loo"),
        lambda: reflin.fit(method, X, labels),
        agree,
        is_growth=True,
    )


def ridges(X, labels):
    floats, grid = X.astype(float), np.geomspace(1, 1e10, 50)
    method = reflin.LeastSquares(penalise_bias=False)

    def agree(result, peer):
        errors = np.mean((result.scores - (2 * labels - 1)) ** 2, axis=1)
        return grid[errors.argmin()] == peer.alpha_ and np.isclose(errors.min(), -peer.best_score_)

    return Job(
        "RidgeClassifierCV",
        lambda: reflin.cross_validate(method, X, labels, folds="loo", grid={"ridge": grid}),
        lambda: RidgeClassifierCV(grid).fit(floats, labels),
        agree,
    )


def jobs(data):
    def task(name):
        X, labels, _, _, positive = reflin.datasets.mnist(name, data=data)
        return X, (labels == positive).astype(int)

    return {
        "loo-least-squares": lambda: one_out(reflin.LeastSquares(), *task("5v8")),
        "loo-fisher": lambda: one_out(reflin.Fisher(threshold="bayes"), *task("5v8")),
        "loo-50-ridges": lambda: ridges(*task("ge5")),
    }
