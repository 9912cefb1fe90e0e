"""What users of scikit-learn's LDA, ridge and perceptron do with them."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.linear_model import Perceptron, RidgeClassifier, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reflin
from reflin.sklearn import LinearClassifier
from support import clouds, column_error, twin_of, vector

FRAME, LABELS = (part[::5] for part in load_iris(return_X_y=True, as_frame=True))
X, y = FRAME.to_numpy(), LABELS.to_numpy()
LDA = reflin.Fisher(threshold="bayes", ddof=0)
RIDGE = reflin.LeastSquares(ridge=1)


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
    np.testing.assert_allclose(
        (20 if by_n else 18) * ours.decision_function(X), peer.decision_function(X)
    )
    np.testing.assert_allclose(abs(ours.transform(X)), abs(peer.transform(X)))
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
    if isinstance(class_weight, dict):  # only its ratios count, so the total stays as it was
        mean = np.mean([class_weight.get(k, 1) for k in y[rows]])
        class_weight = {k: class_weight.get(k, 1) / mean for k in range(3)}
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


@pytest.mark.parametrize("method", [reflin.Perceptron(), reflin.DualPerceptron()], ids=repr)
def test_batches_of_the_perceptron_are_scikit_learns(method):
    ours, peer, whole = LinearClassifier(method), Perceptron(shuffle=False), np.round(10 * X)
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
    np.testing.assert_allclose(
        clone(ours).fit(X[:25], y[:25]).partial_fit(X[25:], y[25:]).coef_, ours.coef_
    )


def test_a_class_weight_moves_the_default_boundary_as_in_lda():
    rows = np.repeat(np.arange(10, 30), np.where(y[10:] == 1, 50, 1))
    ours = LinearClassifier(class_weight={1: 50}).fit(X[10:, :2], y[10:])
    peer = LinearDiscriminantAnalysis().fit(X[rows, :2], y[rows])
    assert ours.predict(X[:, :2]).tolist() == peer.predict(X[:, :2]).tolist()
    assert (ours.predict(X[:, :2]) == 1).sum() > (
        LinearClassifier().fit(X[10:, :2], y[10:]).predict(X[:, :2]) == 1
    ).sum()
    for method, word in [
        (reflin.Fisher(threshold="midpoint"), "midpoint"),
        (reflin.Fisher(priors=(1, 2)), "priors"),
    ]:
        with pytest.raises(ValueError, match=word):
            ours.set_params(method=method).fit(X[10:], y[10:])


@pytest.mark.parametrize("method", [RIDGE, reflin.Fisher(threshold="bayes")], ids=repr)
@pytest.mark.parametrize("scale", [1e-3, 0.067, 41.1])
def test_weights_that_are_not_counts_have_no_scale(method, scale):
    t, shares = np.where(y == 1, 1, -1), 1.25 + np.arange(30) % 4
    weight = shares * np.where(t > 0, 3, 2)
    twin = twin_of(method, X, t, sample_weight=weight / weight.mean())
    ours = LinearClassifier(method, class_weight={1: 3 * scale, -1: 2 * scale})
    np.testing.assert_allclose(
        vector(ours.fit(X, t, scale * shares).model_), vector(twin), rtol=1e-9
    )


@pytest.mark.slow
def test_nor_have_they_in_batches():
    t, shares = np.where(y == 1, 1, -1), np.where(np.arange(30) < 15, 0.01, 0.07)
    ours = LinearClassifier(RIDGE).fit(X[:15], t[:15], shares[:15])
    ours.partial_fit(X[:2], t[:2], sample_weight=0).partial_fit(
        X[15:], t[15:], sample_weight=shares[15:]
    )
    twin = twin_of(RIDGE, X, t, sample_weight=shares / shares.mean())
    np.testing.assert_allclose(vector(ours.model_), vector(twin), rtol=1e-9)


@pytest.mark.parametrize("how", ["partial_fit", "fit"])
def test_training_goes_on_from_an_edited_coef(how):
    whole, estimators = (
        np.round(10 * X),
        [LinearClassifier(reflin.Perceptron(), max_steps=1, warm_start=True)],
    )
    estimators.append(Perceptron(shuffle=False, max_iter=1, tol=None, warm_start=True))
    for estimator in estimators:
        with warnings.catch_warnings(action="ignore"):
            estimator.fit(whole, y)
            estimator.coef_, estimator.intercept_ = (
                np.arange(12.0).reshape(3, 4),
                np.array([-3.0, 0, 1]),
            )
            getattr(estimator, how)(whole, y)
    np.testing.assert_array_equal(*(x.decision_function(whole) for x in estimators))


@pytest.mark.parametrize("bias", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_batches_after_fit_are_one_averaged_pass(bias):
    whole, t = (
        np.round(10 * X[np.arange(30) * 7 % 30]),
        np.where(y[np.arange(30) * 7 % 30] == 1, 1, -1),
    )
    ours = LinearClassifier(reflin.Perceptron(keep="average"), max_steps=1, bias=bias)
    with warnings.catch_warnings(action="ignore"):
        ours.fit(whole[:10], t[:10]).partial_fit(whole[10:20], t[10:20]).partial_fit(
            whole[20:], t[20:]
        )
    peer = SGDClassifier(
        "perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1,
        average=True,
        shuffle=False,
        fit_intercept=bias,
    )
    np.testing.assert_allclose(ours.coef_, peer.partial_fit(whole, t, [-1, 1]).coef_)


def test_what_cannot_go_on_or_be_scored_is_refused():
    ours = LinearClassifier().fit(X, y)
    ours.coef_ = 2 * ours.coef_
    with pytest.raises(ValueError, match="lose the edit"):
        ours.partial_fit(X, y)
    with pytest.raises(ValueError, match="diverged"):
        LinearClassifier(reflin.LeastSquaresDescent(rate=10.0)).fit(X, y == 1)
    years = FRAME.set_axis([2020, 2021, 2022, 2023], axis=1)
    with pytest.raises(ValueError, match="lacks the model's features"):
        ours.fit(years, y).predict(years.rename(columns={2020: 2024}))
    with pytest.raises(ValueError, match="in that order"):
        ours.predict(years[years.columns[::-1]])
    with pytest.raises(ValueError, match="no unit of time"):
        ours.fit(X[:, :1], y).predict(np.arange(3).astype("M8[us]")[:, None])


def test_a_stored_estimator_holds_no_training_row():
    rows = X + np.sin(np.arange(120).reshape(30, 4))
    stored = pickle.dumps(LinearClassifier().fit(rows, y))
    assert rows[:10].mean(axis=0).astype("<f8").tobytes()[2:8] in stored
    assert not any(row.tobytes() in stored for row in rows)


@pytest.mark.slow
def test_batches_of_dependent_columns_far_from_0_are_the_twins_fit():
    rows, t = np.round(10 * X[:, :2]) + 1e6, np.where(y == 1, 1, -1)
    rows = np.c_[rows, rows.sum(axis=1), np.full(30, 7.1)]
    for method in (reflin.LeastSquares(), reflin.Fisher()):
        ours = LinearClassifier(method).fit(rows[:13], t[:13]).partial_fit(rows[13:], t[13:])
        assert column_error(vector(ours.model_), vector(twin_of(method, rows, t)), rows) < 1e-9


@pytest.mark.slow
def test_many_rows_are_read_once_and_fit_goes_on_from_them(monkeypatch):
    monkeypatch.setattr(reflin, "fit", pytest.fail, raising=False)
    rows, labels = clouds(2 * 2100, 16, classes=3)
    ours = LinearClassifier(RIDGE).fit(rows[:2100], labels[:2100])
    np.testing.assert_allclose(ours.coef_, RidgeClassifier().fit(rows[:2100], labels[:2100]).coef_)
    ours.partial_fit(rows[2100:], labels[2100:])
    np.testing.assert_allclose(ours.coef_, RidgeClassifier().fit(rows, labels).coef_)


@pytest.mark.slow
def test_many_rows_meet_the_same_refusals_as_few():
    X, y = clouds(8000, 5)
    for bad in ({"bias": "no"}, {"max_steps": 0}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            LinearClassifier(reflin.LeastSquares(), **bad).fit(X, y)
    with pytest.raises(ValueError, match="classes"):
        LinearClassifier(warm_start=True).fit(X, y).fit(X, y + 1)
