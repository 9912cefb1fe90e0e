"""What users of scikit-learn's LDA, ridge and perceptron do with them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reflin
from reflin.sklearn import LinearClassifier
from support import twin_of, vector

FRAME, LABELS = (part[::5] for part in load_iris(return_X_y=True, as_frame=True))
X, y = FRAME.to_numpy(), LABELS.to_numpy()
LDA = reflin.Fisher(threshold="bayes", ddof=0)
RIDGE = reflin.LeastSquares(ridge=1, penalise_bias=False)


def test_the_outputs_are_those_of_lda_on_the_scale_that_the_manual_gives():
    peer = LinearDiscriminantAnalysis(n_components=1).fit(X, y)
    # Older releases of scikit-learn divide by n − K, as reflin does by default.
    by_n = np.isclose(peer.transform(X).reshape(3, 10).var(axis=1).mean(), 1)
    method = reflin.Fisher(threshold="bayes", ddof=0 if by_n else None)
    ours = LinearClassifier(method, n_components=1).fit(X, y)
    np.testing.assert_allclose(ours.explained_variance_ratio_, peer.explained_variance_ratio_)
    np.testing.assert_allclose(abs(ours.transform(X)), abs(peer.transform(X)))
    np.testing.assert_allclose(ours.predict_log_proba(X), peer.predict_log_proba(X), atol=1e-9)
    np.testing.assert_allclose((30 if by_n else 27) * ours.coef_, peer.coef_)
    assert np.isfinite(ours.predict_log_proba(100 * X)).all()

    ours, peer = ours.fit(X[10:], y[10:]), peer.fit(X[10:], y[10:])
    s = reflin.summary(ours.model_)
    np.testing.assert_allclose(
        (20 if by_n else 18) * ours.decision_function(X), peer.decision_function(X)
    )
    np.testing.assert_allclose(abs((X - s.priors @ s.means) @ s.loadings), abs(peer.transform(X)))
    ours.intercept_ = ours.intercept_ + 1e6
    assert set(ours.predict(X)) == {2}
    with pytest.raises(ValueError, match="from 1 to 1"):
        ours.set_params(n_components=2).fit(X[10:], y[10:])


def test_a_pipeline_gives_frames():
    pipeline = make_pipeline(StandardScaler(), LinearClassifier()).set_output(transform="pandas")
    frame = pipeline.fit_transform(FRAME, LABELS)
    assert isinstance(frame, pd.DataFrame)
    assert frame.index.equals(FRAME.index)
    assert (
        list(frame)
        == list(pipeline.get_feature_names_out())
        == [f"linearclassifier{j}" for j in (0, 1)]
    )
    assert pipeline[-1].model_.feature_names == tuple(FRAME)
    make_pipeline(StandardScaler(), LinearClassifier(RIDGE)).set_output(transform="pandas")


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 2: 0.5}])
@pytest.mark.parametrize("weight", [2.0, np.arange(24) % 3 + 1.0], ids=["one", "each"])
def test_weights_are_repeated_rows_of_the_ridge_classifier(class_weight, weight):
    ours = LinearClassifier(RIDGE, class_weight=class_weight).fit(X[:24], y[:24], weight)
    rows = np.repeat(np.arange(24), np.int64(weight))
    peer = RidgeClassifier(class_weight=class_weight).fit(X[rows], y[rows])
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_of_the_iterative_methods_only_the_descent_takes_class_weights():
    method, t = reflin.LeastSquaresDescent(), np.where(y == 1, 1, -1)
    ours = clone(LinearClassifier(method, max_steps=3).set_params(class_weight={1: 4})).fit(X, t)
    twin = twin_of(method, X, t, max_steps=3, sample_weight=np.where(t > 0, 4, 1))
    np.testing.assert_allclose(vector(ours.model_), vector(twin))
    with pytest.raises(ValueError, match="no class_weight"):
        ours.set_params(method=reflin.Perceptron()).fit(X, t)


@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize("multiclass", ["ovr", "ovo"])
def test_a_class_without_weight_is_as_if_left_out(multiclass, absent):
    priors, kept = np.array([1.0, 2, 4]), y != absent
    ours = LinearClassifier(reflin.Fisher(priors=priors), multiclass=multiclass).fit(X, y, kept)
    model = reflin.fit(reflin.Fisher(priors=np.delete(priors, absent)), X[kept], y[kept])
    assert ours.classes_.tolist() == [0, 1, 2]
    assert ours.predict(X).tolist() == reflin.predict(model, X).tolist()
    if multiclass == "ovr":
        right = np.insert(reflin.posterior(model, X), absent, 0, axis=1)
        np.testing.assert_allclose(ours.predict_proba(X), right, rtol=1e-9)
    ours.fit(X, y, y == absent)
    assert set(ours.predict(X)) == {absent}


def test_bagging_and_boosting():
    rows, bayes = np.arange(11), LinearClassifier(reflin.Fisher(threshold="bayes"))
    bag = BaggingClassifier(bayes, 8, random_state=0).fit(X[rows], y[rows])
    assert None in [estimator.model_ for estimator in bag.estimators_]
    assert bag.predict_proba(X[:10]).argmax(axis=1).tolist() == [0] * 10
    assert AdaBoostClassifier(bayes, n_estimators=3).fit(X, y).score(X, y) == 1
    shares = bayes.fit(X, y, np.full(30, 1 / 30)).predict_proba(X)
    np.testing.assert_allclose(shares, bayes.fit(X, y).predict_proba(X), rtol=1e-9)


def test_batches_of_the_perceptron_are_scikit_learns():
    ours, peer, whole = (
        LinearClassifier(reflin.Perceptron()),
        Perceptron(shuffle=False),
        np.round(10 * X),
    )
    with pytest.raises(ValueError, match="classes must be passed"):
        ours.partial_fit(whole, y)
    for rows in ([0], [11, 12], np.arange(30), [29, 3]):
        for estimator in (ours, peer):
            estimator.partial_fit(whole[rows], y[rows], classes=[0, 1, 2])
        assert ours.decision_function(whole).tolist() == peer.decision_function(whole).tolist()
    with pytest.raises(ValueError, match="7 is not among the classes"):
        ours.partial_fit(whole[:1], [7])


@pytest.mark.slow
def test_an_average_goes_on_over_batches_of_any_size():
    method, rows = reflin.Perceptron(keep="average"), np.arange(70) * 7 % 30
    ours, whole, t = LinearClassifier(method), np.round(10 * X[rows]), np.where(y[rows] == 1, 1, -1)
    for part in (slice(1), slice(1, 50), slice(50, None)):
        ours.partial_fit(whole[part], t[part], classes=[-1, 1])
    np.testing.assert_allclose(vector(ours.model_), vector(twin_of(method, whole, t, max_steps=1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "peer"), [(RIDGE, RidgeClassifier()), (LDA, LinearDiscriminantAnalysis("lsqr"))]
)
def test_batches_of_a_direct_method_are_one_fit(method, peer):
    ours = LinearClassifier(method).partial_fit(X[:4], y[:4], classes=[0, 1, 2])
    assert set(ours.predict(X)) == {0}
    assert set(ours.partial_fit(X[4:20], y[4:20]).predict(X)) == {0, 1}
    ours.partial_fit(X[20:], y[20:])
    np.testing.assert_allclose(
        np.diff(ours.coef_, axis=0) * (30 if method == LDA else 1),
        np.diff(peer.fit(X, y).coef_, axis=0),
    )
    with pytest.warns(UserWarning, match="begins without them"):
        ours.fit(X, y).partial_fit(X[:4], y[:4])
