"""`standardise=True` is scikit-learn's scaler and then the method, and the model takes raw data."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reflin
from reflin.sklearn import LinearClassifier
from support import clouds, twin_of, vector

X, LABELS = clouds(30, 3, classes=3, gap=1)
X, T = np.c_[X * [1e-3, 1, 1e4] + [5, -300, 0], np.full(30, 0.1)], np.where(LABELS == 1, 1, -1)
RIDGE = reflin.LeastSquares(ridge=9)


@pytest.mark.parametrize(
    ("data", "bias"),
    [
        (X, True),
        (X, False),
        pytest.param(sparse.csr_array(X * (X > 0)), True, marks=pytest.mark.slow),
    ],
    ids=["dense", "no bias", "sparse"],
)
def test_a_ridge_is_the_pipelines(data, bias):
    weight, dense = np.arange(30) % 3, sparse.csr_array(data).toarray()
    scaler = StandardScaler(with_mean=bias).fit(dense, sample_weight=weight)
    peer = RidgeClassifier(9, fit_intercept=bias, solver="svd").fit(
        scaler.transform(dense), LABELS, weight
    )
    model = reflin.fit(RIDGE, data, LABELS, sample_weight=weight, bias=bias, standardise=True)
    scores = peer.decision_function(scaler.transform(dense))
    np.testing.assert_allclose(reflin.decision_function(model, data), scores, atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", pytest.param("poly", marks=pytest.mark.slow)])
def test_an_iteration_is_its_twin_on_scaled_rows_and_goes_on_after_storing(kernel, tmp_path):
    method = reflin.Perceptron(keep="average")
    if kernel == "poly":
        method = reflin.DualPerceptron(kernel="poly", gamma=1, keep="average")
    model = reflin.fit(method, X, T, max_steps=2, standardise=True)
    reflin.save(pickle.loads(pickle.dumps(model)), tmp_path / "model.json")
    start = reflin.load(tmp_path / "model.json")
    model = reflin.fit(method, X, T, max_steps=2, standardise=True, start=start, trace=True)
    Z = StandardScaler().fit_transform(X)
    a = vector(twin_of(method, Z, T, max_steps=4))
    scores = ((Z @ Z.T + 1) ** 3 if kernel == "poly" else Z) @ a[:-1] + a[-1]
    np.testing.assert_allclose(reflin.decision_function(model, X), scores, atol=1e-7)
    assert model.trace.bias[-1] == pytest.approx(model.bias)


@pytest.mark.slow
@pytest.mark.parametrize(("labels", "threshold"), [(T, "grid"), (LABELS, "bayes")])
def test_fisher_reports_in_raw_units(labels, threshold):
    method = reflin.Fisher(threshold=threshold)
    model, raw = (reflin.fit(method, X, labels, standardise=x) for x in (True, False))
    means = [X[labels == k].mean(axis=0) for k in np.unique(labels)]
    np.testing.assert_allclose(reflin.summary(model).means, means)
    np.testing.assert_allclose(*(abs(reflin.project(x, X)) for x in (model, raw)), rtol=1e-7)
    if threshold == "grid":
        np.testing.assert_allclose(vector(model), vector(twin_of(method, X, T)), rtol=1e-7)
        np.testing.assert_allclose(model.cuts, raw.cuts, rtol=1e-7)


def test_each_fold_and_the_estimator_learn_it_from_their_own_rows():
    peer = make_pipeline(StandardScaler(), RidgeClassifier(9))
    found = reflin.cross_validate(RIDGE, X, T, folds=3, standardise=True)
    scores = cross_val_predict(
        peer, X, T, cv=PredefinedSplit(found.folds), method="decision_function"
    )
    np.testing.assert_allclose(found.scores, scores, atol=1e-9)
    ours = LinearClassifier(RIDGE, standardise=True).fit(X[:20], T[:20])
    scores = peer.fit(X[:20], T[:20]).decision_function(X)
    np.testing.assert_allclose(X @ ours.coef_[0] + ours.intercept_, scores, atol=1e-9)


def test_rounding_noise_is_not_scaled_up():
    rows = np.c_[X[:, 1:3], np.where(np.arange(30) % 4, 0.1 + 0.2, 0.3)]
    labels = rows[:, 1] > 0
    model = reflin.fit(reflin.Perceptron(), rows, labels, standardise=True)
    assert model.status == reflin.Status.CONVERGED
    assert reflin.predict(model, rows).tolist() == labels.tolist()
