"""The jobs of the benchmark: reflin's fit, a peer's, and how to tell that they agree."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.multiclass import OneVsOneClassifier

import reflin
import reflin._api  # now, or the first fit would be charged for importing JAX

warnings.simplefilter("ignore", LinAlgWarning)
warnings.simplefilter("ignore", reflin.ConditioningWarning)


class Job(NamedTuple):
    peer_name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], bool]
    is_growth: bool = False  # the peer is a smaller job of reflin's own


def same_bits(model, peer):
    return np.array_equal(model.weights, peer.coef_.squeeze()) and np.array_equal(
        model.bias, peer.intercept_.squeeze()
    )


def same_scores(ours, theirs):
    """Equal up to a positive factor. On singular data only the scores are determined."""
    ours, theirs = ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs)
    return np.abs(ours - theirs).max() < 1e-6 * np.abs(ours).max()


def same_scores_on(X):
    return lambda model, peer: same_scores(
        reflin.decision_function(model, X[:5000]), peer.decision_function(X[:5000])
    )


def perceptron(X, labels):
    floats, jobs = X.astype(float, copy=False), 2 if labels.max() > 1 else None
    peer = Perceptron(tol=None, shuffle=False, max_iter=10, n_jobs=jobs)
    return Job(
        "scikit-learn Perceptron",
        lambda: reflin.fit(reflin.Perceptron(), X, labels, max_steps=10),
        lambda: peer.fit(floats, labels),
        same_bits,
    )


def perceptron_against_mlpack(X, labels):
    """mlpack gives a tie to the first class that it sees, so it passes over the leading rows."""
    import mlpack

    floats = X.astype(float)

    def agree(_, peer):
        later = np.maximum.accumulate(labels != labels[0])
        model = reflin.fit(reflin.Perceptron(), X, labels, max_steps=1, sample_weight=later)
        model = reflin.fit(reflin.Perceptron(), X, labels, max_steps=9, start=model)
        predictions = mlpack.perceptron(input_model=peer, test=floats)["predictions"]
        return np.array_equal(predictions, reflin.predict(model, X))

    return Job(
        "mlpack perceptron",
        lambda: reflin.fit(reflin.Perceptron(), X, labels, max_steps=10),
        lambda: mlpack.perceptron(training=floats, labels=labels, max_iterations=10)[
            "output_model"
        ],
        agree,
    )


def fisher(X, labels):
    floats = X.astype(float, copy=False)
    return Job(
        "LDA, lsqr",
        lambda: reflin.fit(reflin.Fisher(threshold="bayes", ddof=0), X, labels),
        lambda: LinearDiscriminantAnalysis(solver="lsqr").fit(floats, labels),
        same_scores_on(floats),
    )


def least_squares(X, labels):
    floats = X.astype(float, copy=False)
    return Job(
        "RidgeClassifier, Cholesky",
        lambda: reflin.fit(reflin.LeastSquares(), X, labels),
        # Cholesky needs some ridge on singular data, or it falls back to a slow SVD.
        lambda: RidgeClassifier(alpha=1e-12 * floats[0].max() ** 2, solver="cholesky").fit(
            floats, labels
        ),
        same_scores_on(floats),
    )


def ho_kashyap(X, labels):
    Y = np.where(labels, 1.0, -1.0)[:, None] * np.column_stack([X, np.ones(len(X))])

    def loop():
        inverse, b = np.linalg.pinv(Y), np.ones(len(Y))
        for _ in range(500):
            a = inverse @ b
            e = Y @ a - b
            b += 0.5 * (e + np.abs(e))
        return a

    return Job(
        "NumPy loop with pinv",
        lambda: reflin.fit(reflin.HoKashyap(), X, labels, max_steps=500),
        loop,
        lambda model, a: same_scores(Y @ np.append(model.weights, model.bias), Y @ a),
    )


def separation(scores, positive):
    """J_F of a projection."""
    parts = scores[positive], scores[~positive]
    return (parts[0].mean() - parts[1].mean()) ** 2 / sum(len(x) * x.var() for x in parts)


def fisher_pairs(X, labels):
    floats = X.astype(float)

    def agree(model, peer):
        pairs = zip(
            *np.triu_indices(10, 1), model.weights, model.bias, peer.estimators_, strict=True
        )
        for low, high, w, w0, lda in pairs:
            rows = (labels == low) | (labels == high)
            ours, theirs = floats[rows] @ w + w0, lda.decision_function(floats[rows])
            # On an ill-conditioned pair `lsqr` drops a real direction, which lowers its J_F.
            better = separation(ours, labels[rows] == high) > separation(
                theirs, labels[rows] == high
            )
            if not same_scores(ours, theirs) and not better:
                return False
        return True

    return Job(
        "OneVsOneClassifier, lsqr LDA",
        lambda: reflin.fit(reflin.Fisher(threshold="bayes", ddof=0), X, labels, multiclass="ovo"),
        lambda: OneVsOneClassifier(LinearDiscriminantAnalysis(solver="lsqr"), n_jobs=2).fit(
            floats, labels
        ),
        agree,
    )


def dual_on_wide_data():
    """Each row appears in both classes, so the run takes all of its 1,000 passes."""
    rng = np.random.default_rng(0)
    X = np.tile(rng.integers(-9, 10, (250, 20_000)).astype(float), (2, 1))
    labels = np.arange(500) // 250
    labels = np.where(np.tile(np.arange(250) < 10, 2), labels, np.tile(rng.integers(0, 2, 250), 2))
    return Job(
        "reflin's primal",
        lambda: reflin.fit(reflin.DualPerceptron(), X, labels),
        lambda: reflin.fit(reflin.Perceptron(), X, labels),
        lambda dual, primal: dual.steps == 1000 and np.array_equal(dual.weights, primal.weights),
    )


def ten_times_the_rows(method, X, labels):
    tall, tall_labels = np.tile(X, (10, 1)), np.tile(labels, 10)
    steps = 10 if method.name == "perceptron" else 1

    def agree(tenfold, once):
        if steps > 1:  # one pass over ten copies is ten passes over one
            tenfold = reflin.fit(method, tall, tall_labels, max_steps=1)
        return same_scores(once.weights, tenfold.weights)

    return Job(
        "a tenth of the rows",
        lambda: reflin.fit(method, tall, tall_labels, max_steps=steps),
        lambda: reflin.fit(method, X, labels, max_steps=steps),
        agree,
        is_growth=True,
    )


def small(job):
    """A hundred fits of 300 × 5, since one is too short to time."""
    labels = np.arange(300) % 2
    one = job(np.random.default_rng(5).normal(size=(300, 5)) + labels[:, None] / 5, labels)
    return one._replace(
        ours=lambda: [one.ours() for _ in range(100)][-1],
        peer=lambda: [one.peer() for _ in range(100)][-1],
    )


def jobs(data):
    def task(name, divisor=None):
        X, labels, _, _, positive = reflin.datasets.mnist(name, data=data)
        labels = labels if positive is None else labels == positive
        return X if divisor is None else X / divisor, labels.astype(int)

    return {
        "small-perceptron": lambda: small(perceptron),
        "small-fisher": lambda: small(fisher),
        "small-least-squares": lambda: small(least_squares),
        "perceptron": lambda: perceptron(*task("ge5")),
        "perceptron-mlpack": lambda: perceptron_against_mlpack(*task("ge5")),
        "perceptron-digits": lambda: perceptron(*task("digits")),
        "fisher": lambda: fisher(*task("ge5")),
        "least-squares": lambda: least_squares(*task("ge5")),
        "ho-kashyap": lambda: ho_kashyap(*task("5v8")),
        "fisher-pairs": lambda: fisher_pairs(*task("digits")),
        "perceptron-float": lambda: perceptron(*task("ge5", 255)),
        "fisher-float": lambda: fisher(*task("ge5", 255)),
        "least-squares-float": lambda: least_squares(*task("ge5", 255)),
        "perceptron-general": lambda: perceptron(*task("ge5", 257)),
        "fisher-general": lambda: fisher(*task("ge5", 257)),
        "least-squares-general": lambda: least_squares(*task("ge5", 257)),
        "dual-wide": dual_on_wide_data,
        "perceptron-10x": lambda: ten_times_the_rows(reflin.Perceptron(), *task("ge5")),
        "fisher-10x": lambda: ten_times_the_rows(reflin.Fisher(), *task("ge5")),
    }
