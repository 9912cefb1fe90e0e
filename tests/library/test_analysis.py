"""Priors, automatic shrinkage, the free bias, two thresholds, and the summary."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import reflin
from reflin import Fisher, LeastSquares
from reflin_oracle import textbook
from support import SEPARABLE_T, SEPARABLE_X, clouds, vector

FORMATS = Path(__file__).parents[1] / "formats"
# The means are 2 and 6, and the pooled variance is 2.5.
LINE, STATES = np.array([[0, 1, 2, 3, 4, 4, 5, 6, 7, 8]]).T, ["well"] * 5 + ["worse"] * 5


def cut(model):
    return -model.bias / model.weights[0]


@pytest.mark.parametrize(
    "priors",
    [(0.99, 0.01), {"worse": 1, "well": 99, "other": 5}, pd.Series({"worse": 0.01, "well": 0.99})],
    ids=type,
)
def test_priors_select_bayes_and_go_by_label(priors):
    for method in (Fisher(priors=priors), dataclasses.replace(Fisher(), priors=priors)):
        assert cut(reflin.fit(method, LINE, STATES)) == pytest.approx(4 + 2.5 * np.log(99) / 4)
    if not isinstance(priors, tuple):
        model = reflin.fit(method, LINE, STATES, positive="well")
        assert cut(model) == pytest.approx(4 + 2.5 * np.log(99) / 4)
        assert model.method.priors == (priors["worse"], priors["well"])


@pytest.mark.slow
def test_priors_go_by_label_at_the_other_doors():
    t, right = np.repeat([-1, 1], 5), pytest.approx(4 + 2.5 * np.log(99) / 4, 1e-5)
    assert cut(reflin.fit_stream(Fisher(priors={1: 1, -1: 99}), [(LINE, t)])) == right
    assert cut(reflin.solve(Fisher(priors={1: 1, -1: 99}), LINE, t)) == right


def test_priors_that_cannot_count_are_refused():
    idle = Fisher(threshold="midpoint", priors=(9, 1))
    for run in (reflin.fit, reflin.cross_validate):
        with pytest.raises(ValueError, match='priors do not move threshold="midpoint"'):
            run(idle, LINE, STATES)
    unnamed = reflin.fit(Fisher(priors=pd.Series([9, 1])), LINE, STATES)
    assert cut(unnamed) == pytest.approx(4 + 2.5 * np.log(9) / 4)
    for index, labels in [(["Worse", "Well"], STATES), ([0, 1], np.repeat([1, 2], 5))]:
        with pytest.raises(ValueError, match="no entry for"):
            reflin.fit(Fisher(priors=pd.Series([1, 9], index)), LINE, labels)
    for priors in ({"well": 1, "wrose": 1}, pd.Series({"well": 1, "wrose": 1})):
        with pytest.raises(ValueError, match=r"no entry for \['worse'\]"):
            reflin.fit(Fisher(priors=priors), LINE, STATES)


def test_the_gaussian_cut_is_where_the_densities_cross():
    X = np.array([[0, 1, 2, 3, 4, 2, 5, 8, 11, 17, 20]]).T
    labels, method = np.repeat([0, 1], [5, 6]), Fisher(threshold="gaussian", priors=(0.3, 0.7))
    low, high = (stats.norm(x.mean(), x.std(ddof=1)) for x in (X[:5], X[5:]))
    crossing = optimize.brentq(lambda z: 0.7 * high.pdf(z) - 0.3 * low.pdf(z), 2, 10)
    assert cut(reflin.fit(method, X, labels)) == pytest.approx(crossing)
    method = dataclasses.replace(method, priors=(0.01, 0.99))
    with pytest.warns(UserWarning, match="do not cross"):
        model = reflin.fit(method, X, labels)
    assert cut(model) == pytest.approx(cut(reflin.fit(Fisher(priors=(0.01, 0.99)), X, labels)))


def test_the_grid_reports_the_accuracy_at_each_cut():
    X, labels = clouds(30, 2, gap=1)
    model = reflin.fit(Fisher(threshold="grid", grid=4), X + 5, labels)
    z = (X + 5) @ model.weights
    at = np.linspace(z[labels == 0].mean(), z[labels == 1].mean(), 4, endpoint=False)
    np.testing.assert_allclose(model.cuts.at, at)
    assert model.cuts.accuracy == pytest.approx([np.mean((z >= x) == labels) for x in at])
    assert reflin.fit(Fisher(), X, labels).cuts is None


@pytest.mark.parametrize("d", [5, pytest.param(40, marks=pytest.mark.slow)])
def test_automatic_shrinkage_is_ledoit_and_wolfs_whatever_the_units(d):
    X, labels = clouds(20, d, gap=1)
    X += X[:, :1]
    E = X - np.array([X[labels == k].mean(axis=0) for k in (0, 1)])[labels]
    model = reflin.fit(Fisher(shrinkage="auto"), X, labels)
    gamma = reflin.summary(model).shrinkage
    assert 0 < gamma < 1
    assert gamma == pytest.approx(ledoit_wolf_shrinkage(E / E.std(axis=0)))
    other = np.column_stack([X * np.geomspace(1e-6, 1e6, d), np.full(20, 3)])
    scores = reflin.decision_function(reflin.fit(model.method, other, labels), other)
    np.testing.assert_allclose(scores, reflin.decision_function(model, X), rtol=1e-9)


@pytest.mark.slow
def test_automatic_shrinkage_of_three_classes_is_the_twins():
    X, labels = clouds(12, 3, classes=3, gap=1)
    X += X[:, :1]
    model = reflin.fit(Fisher(shrinkage="auto"), X, labels)
    exact = [vector(twin) for twin in textbook.fisher_multiclass(X, labels, shrinkage="auto")]
    np.testing.assert_allclose(np.column_stack([model.weights, model.bias]), exact, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(("load", "each"), [(load_wine, 7), (load_digits, 5)])
def test_automatic_shrinkage_is_within_a_point_of_scikit_learns(load, each):
    (X, labels), rng, accuracies = load(return_X_y=True), np.random.default_rng(0), []
    for _ in range(30):
        chosen = [rng.choice(np.flatnonzero(labels == k), each, False) for k in np.unique(labels)]
        train = np.isin(np.arange(len(X)), chosen)
        model = reflin.fit(Fisher(shrinkage="auto"), X[train], labels[train])
        peer = LinearDiscriminantAnalysis("lsqr", "auto").fit(X[train], labels[train])
        ours = np.mean(reflin.predict(model, X[~train]) == labels[~train])
        accuracies.append((ours, peer.score(X[~train], labels[~train])))
    ours, theirs = np.mean(accuracies, axis=0)
    print(ours, theirs)
    assert ours > theirs - 0.01


def test_the_summary_prints_names_as_text():
    X, labels = load_iris(return_X_y=True, as_frame=True)
    X, labels = X[::5].rename(columns={"sepal length (cm)": "<b>\n"}), labels[::5]
    found = reflin.summary(reflin.fit(Fisher(), X, labels))
    peer = LinearDiscriminantAnalysis().fit(X, labels)
    np.testing.assert_allclose(found.explained, peer.explained_variance_ratio_)
    np.testing.assert_allclose(found.means, peer.means_)
    assert all(x in repr(found) for x in ("'<b>\\n'", "LD2", "Wilks", f"{found.explained[0]:.7g}"))
    assert "<td>&lt;b&gt;\n</td>" in found._repr_html_()


def test_the_summary_makes_no_test_that_does_not_hold():
    X, labels = clouds(20, 3, gap=1)
    plain = reflin.summary(reflin.fit(Fisher(), X, labels))
    doubled = reflin.summary(reflin.fit(Fisher(), X[:, [0, 1, 2, 0]], labels))
    assert doubled.wilks.df == (3, 16)
    assert doubled.wilks.p == pytest.approx(plain.wilks.p)
    for method, data in [(Fisher(shrinkage=0.25), X), (Fisher(), np.column_stack([X, labels]))]:
        found = reflin.summary(reflin.fit(method, data, labels))
        assert (found.wilks, found.explained.tolist()) == (None, [1])
        assert "Wilks" in repr(found)
    with pytest.raises(ValueError, match="fitted with Fisher"):
        reflin.summary(reflin.fit(LeastSquares(), X, labels))
    with pytest.raises(ValueError, match="fit it again"):
        reflin.summary(reflin.load(FORMATS / "model-1.json"))


@pytest.mark.parametrize(
    "method",
    [
        Fisher(threshold="grid", grid=4),
        Fisher(priors={1: 0.3, -1: 0.7}),
        LeastSquares(ridge=0.001),
        Fisher(shrinkage="auto"),
        Fisher(threshold="gaussian", priors=(0.3, 0.7)),
        LeastSquares(ridge="loo", penalise_bias=True),
    ],
    ids=repr,
)
def test_each_option_is_saved(method, tmp_path):
    model = reflin.fit(method, SEPARABLE_X, SEPARABLE_T)
    reflin.save(model, tmp_path / "model.json")
    loaded = reflin.load(tmp_path / "model.json")
    assert loaded.method == model.method
    np.testing.assert_equal((loaded.cuts, loaded._projection), (model.cuts, model._projection))


def test_the_stored_analysis_opens_whole():
    model = reflin.load(FORMATS / "model-2-analysis.json")
    twin = textbook.fisher(SEPARABLE_X, SEPARABLE_T, threshold="grid", grid=4, shrinkage="auto")
    np.testing.assert_allclose(vector(model), vector(twin), rtol=1e-12)
    assert reflin.summary(model).means.tolist() == [[1, 2], [4.5, 2.75]]
    z = SEPARABLE_X @ model.weights
    assert model.cuts.accuracy.tolist() == [
        np.mean((z >= x) == (SEPARABLE_T > 0)) for x in model.cuts.at
    ]


def test_measurements_are_not_taken_for_classes():
    X, labels = clouds(24, 2)
    for given in (X[:, 0], X[:, 0].astype(object), X[:, 0].astype(np.float32)):
        with pytest.raises(ValueError, match="24 different numbers for 24 rows"):
            reflin.fit(LeastSquares(), X, given)
    assert reflin.fit(LeastSquares(), X, labels + 0.5).classes.tolist() == [0.5, 1.5]
