"""K classes, and other libraries' estimators."""

import numpy as np
import pytest
from mlxtend.classifier import Adaline
from mlxtend.feature_extraction import LinearDiscriminantAnalysis as MlxtendLda
from scipy.linalg import eigh
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from checker.collection import TEXTBOOK, VALID, WRONG
from checker.implementations import ones_added, scatter
from checker.support import sampled
from reflin_oracle import check

pytestmark = pytest.mark.usefixtures("in_process")


def against_the_rest(fit, last=None):
    def fit_all(X, y):
        fits = [fit] * y.max() + [last or fit]
        W, b = zip(*(f(X, np.where(y == k, 1, -1)) for k, f in enumerate(fits)), strict=True)
        return np.array(W), np.array(b)

    return fit_all


@pytest.mark.parametrize("classes", sampled([3, 2, 5], 3))
@pytest.mark.parametrize("method", [method for method in TEXTBOOK if method != "fisher"])
def test_one_against_the_rest(method, classes):
    report = check(against_the_rest(TEXTBOOK[method]), method, classes=classes)
    assert report.ok, report


@pytest.mark.parametrize(
    "name",
    sampled(
        [
            "ridge",
            "small random start",
            "shuffled",
            "targets 0/1",
            "slow descent",
            "averaged",
            "rate 0.1",
            "Ho-Kashyap 0.9",
        ],
        3,
    ),
)
def test_a_variant_against_the_rest(name):
    method, fit, _ = VALID[name]
    report = check(against_the_rest(fit), method, classes=3)
    assert report.verdict == "variant", report


@pytest.mark.parametrize(
    "name",
    sampled(
        [
            "bias backwards",
            "element-wise",
            "last row skipped",
            "ascent",
            "bias dropped",
            "batch as single",
        ],
        3,
    ),
)
def test_one_wrong_discriminant_among_three_is_a_bug(name):
    method, wrong, _ = WRONG[name]
    assert check(against_the_rest(TEXTBOOK[method], wrong), method, classes=3).verdict == "bug"


def test_the_joint_rule_is_a_variant_of_the_perceptron():
    def joint(X, y):
        A = np.zeros((y.max() + 1, X.shape[1] + 1))
        for x, k in [*zip(ones_added(X), y, strict=True)] * 20:
            scores = A @ x
            rival = np.where(np.arange(len(A)) == k, -np.inf, scores).argmax()
            if scores[k] <= scores[rival]:
                A[[k, rival]] += [x, -x]
        return A[:, :-1], A[:, -1]

    report = check(joint, "perceptron", classes=3)
    assert (report.verdict, report.conventions["classes"]) == ("variant", "the joint rule")


def parts(X, y):
    groups = [X[y == k] for k in range(y.max() + 1)]
    return np.array([g.mean(0) for g in groups]), sum(map(scatter, groups)), np.bincount(y)


def pooled(half=0.5, prior=0.0):
    def fit(X, y):
        means, S, sizes = parts(X, y)
        W = np.linalg.solve(S, means.T).T
        return W, prior * np.log(sizes) / (len(y) - len(W)) - half * (W * means).sum(1)

    return fit


def projection(order=lambda axes: axes):
    def fit(X, y):
        means, S, sizes = parts(X, y)
        off = means - X.mean(0)
        return order(eigh(off.T * sizes @ off, S)[1].T[::-1][: len(sizes) - 1])

    return fit


@pytest.mark.parametrize("classes", [3, 5])
@pytest.mark.parametrize(
    ("fit", "returns", "verdict"),
    [
        (pooled(), "weights", "pass"),
        (pooled(prior=1), "weights", "variant"),
        (pooled(prior=-1), "weights", "bug"),
        (pooled(half=1), "weights", "bug"),
        (against_the_rest(TEXTBOOK["fisher"]), "weights", "bug"),
        (projection(), "direction", "pass"),
        (projection(np.transpose), "direction", "pass"),
        (projection(lambda axes: -3 * axes[:1]), "direction", "pass"),
        (projection(lambda axes: axes[::-1]), "direction", "bug"),
        (projection(lambda axes: np.linalg.qr(axes.T)[0].T), "direction", "bug"),
    ],
)
def test_pooled_fisher_and_its_projection(fit, returns, verdict, classes):
    report = check(fit, "fisher", classes=classes, returns=returns)
    assert report.verdict == verdict, report


ESTIMATORS = {
    "svd": (Lda(), "fisher", True),
    "eigen": (Lda(solver="eigen"), "fisher", True),
    "shrunk": (Lda(solver="lsqr", shrinkage=0.3), "fisher", True),
    "Ledoit-Wolf": (Lda(solver="lsqr", shrinkage="auto"), "fisher", True),
    "ridge": (RidgeClassifier(), "least-squares", True),
    "iterative ridge": (RidgeClassifier(solver="lsqr", tol=1e-8), "least-squares", True),
    "priors": (Lda(priors=[0.3, 0.7]), "fisher", True),
    "conjugate gradients": (RidgeClassifier(solver="sparse_cg"), "least-squares", True),
    "balanced": (RidgeClassifier(class_weight="balanced"), "least-squares", True),
    "scaled": (make_pipeline(StandardScaler(), RidgeClassifier(0.01)), "least-squares", True),
    "pipeline": (make_pipeline(Lda()), "fisher", True),
    "perceptron": (Perceptron(tol=None, max_iter=100), "perceptron", True),
    "centroids": (NearestCentroid(), "fisher", False),
    "Fisher as least squares": (Lda(), "least-squares", False),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, None) for name in ESTIMATORS]
    + [(name, 3) for name in ESTIMATORS if name not in ("priors", "balanced")],
)
def test_scikit_learn(name, classes):
    estimator, method, valid = ESTIMATORS[name]
    report = check(estimator, method, classes=classes)
    assert report.verdict in (("pass", "variant") if valid else ("bug",)), report


def test_mlxtends_lda_is_right_for_two_classes_only():
    assert check(MlxtendLda(), "fisher").verdict == "variant"
    assert "Axis 1 is" in check(MlxtendLda(), "fisher", classes=3).reason


@pytest.mark.slow
def test_mlxtends_adaline():
    assert check(Adaline(), "least-squares")
    assert check(Adaline(minibatches=1, epochs=200, random_seed=0), "least-squares-descent")
