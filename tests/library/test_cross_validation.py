"""`cross_validate` against separate fits: reflin's own, the exact twins' and scikit-learn's."""

import dataclasses

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import reflin
from reflin import Fisher, LeastSquares
from reflin._api.validation import cross
from support import clouds, twin_of, vector

pytestmark = pytest.mark.filterwarnings("ignore:the ridge also shrinks the bias")
N = 18


def data(kind, classes=2):
    X, labels = clouds(N, 16 if kind == "wide" else 5, seed=3, classes=classes, gap=1)
    X = np.round(X, 2)
    if kind == "wide":
        return X[:12], labels[:12]
    if kind == "singular":  # a dependent column, a constant one, and two rows that are alone
        X = np.column_stack([X, X[:, 0] * 2, np.full(N, 7), 3 * np.eye(N)[:, :2] + [0, 1]])
    if kind == "tilted":  # a row that is alone in a direction that is no column
        X = np.column_stack([X, 2 * X[:, 0] + np.eye(N)[4]])
    if kind == "hidden":  # without one row, a column is constant within each class
        X = np.column_stack([X, labels + np.eye(N)[5]])
    if kind == "units":
        X = X * [2.0**-20, 1, 2.0**20, 1e-3, 1] + [0, 0, 0, 0, 1e4]
    if kind == "spike":
        X[3, 1] = 1e13
    return X, labels


def separately(method, X, labels, folds, weight=None, **options):
    """Each row's scores, prediction and posterior, from a fit without its fold."""
    found = [None] * len(X)
    for fold in np.unique(folds):
        rest, own = folds != fold, method
        if np.ndim(getattr(method, "targets", None)):
            own = dataclasses.replace(method, targets=method.targets[rest])
        weights = None if weight is None else weight[rest]
        model = reflin.fit(own, X[rest], labels[rest], sample_weight=weights, **options)
        bayes = getattr(method, "threshold", "") == "bayes"
        for i in np.flatnonzero(~rest):
            uses = reflin.decision_function, reflin.predict, *[reflin.posterior] * bayes
            found[i] = [use(model, X[i : i + 1])[0] for use in uses]
    return [np.array(column) for column in zip(*found, strict=True)]


def assert_as_separate_fits(method, X, labels, folds, weight=None):
    result = reflin.cross_validate(method, X, labels, folds=folds, sample_weight=weight)
    scores, predictions, *posterior = separately(method, X, labels, result.folds, weight)
    sizes = np.abs(scores).reshape(len(X), -1).max(axis=1) + np.median(np.abs(scores))
    assert np.max(np.abs(result.scores - scores).T / sizes) < 1e-8
    assert result.predictions.tolist() == predictions.tolist()
    wrong = predictions != labels
    assert result.errors == pytest.approx(wrong.sum() if weight is None else weight @ wrong)
    if posterior:
        np.testing.assert_allclose(result.posterior, posterior[0], atol=1e-8)


@pytest.fixture
def refits(monkeypatch):
    calls = []
    monkeypatch.setattr(cross, "fit", lambda *x, **k: calls.append(x) or reflin.fit(*x, **k))
    return calls


COMMON = [
    LeastSquares(),
    LeastSquares(ridge=0.5, penalise_bias=False),
    Fisher(threshold="bayes"),
]
OTHERS = [
    LeastSquares(penalise_bias=False),
    LeastSquares(ridge=0.5, targets="balanced"),
    Fisher(threshold="bayes", shrinkage=0.2),
    Fisher(shrinkage=1),
    Fisher(pseudo_inverse=True),
]
METHODS = [*COMMON, *(pytest.param(method, marks=pytest.mark.slow) for method in OTHERS)]
CLASSES = [2, pytest.param(3, marks=pytest.mark.slow)]


@pytest.mark.slow
@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_leave_one_out_is_n_fits_without_making_them(method, classes, refits):
    for k, kind in enumerate(("plain", "singular", "tilted", "units", "wide", "hidden")):
        X, labels = data(kind, classes)
        refits.clear()
        weight = 0.5 + np.arange(len(X)) % 3 if (k + classes) % 2 else None
        assert_as_separate_fits(method, X, labels, "loo", weight)
        null_space_decides = classes > 2 and method == COMMON[2] and kind in ("wide", "hidden")
        assert bool(refits) == null_space_decides, kind


@pytest.mark.parametrize("method", [LeastSquares(), Fisher(threshold="bayes")], ids=repr)
@pytest.mark.parametrize("kind", ["singular", "wide"])
def test_leave_one_out_is_exact_arithmetics(method, kind):
    X, labels = data(kind)
    twins = [
        twin_of(method, np.delete(X, i, 0), np.delete(2 * labels - 1, i)) for i in range(len(X))
    ]
    exact = [vector(twin) @ [*x, 1] for twin, x in zip(twins, X, strict=True)]
    scores = reflin.cross_validate(method, X, labels, folds="loo").scores
    np.testing.assert_allclose(scores, exact, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::reflin.ConditioningWarning")
@pytest.mark.parametrize("method", COMMON, ids=repr)
def test_a_row_that_rounding_would_misjudge_is_fitted_anew(method, refits):
    assert_as_separate_fits(method, *data("spike"), "loo")
    assert len(refits) == 1


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", [*COMMON, *OTHERS[1:3]], ids=repr)
def test_folds_are_separate_fits_without_making_them(method, classes, refits):
    for kind in ("singular", "units", "wide", "hidden"):
        X, labels = data(kind, classes)
        assert_as_separate_fits(method, X, labels, 3, 0.5 + np.arange(len(X)) % 3)
    assert not refits


@pytest.mark.parametrize("folds", ["loo", np.arange(N) // 7])
def test_a_grid_of_ridges_is_scikit_learns(folds, refits):
    (X, labels), ridges = data("singular"), [0.01, 1, 300]
    method = LeastSquares(penalise_bias=False)
    result = reflin.cross_validate(method, X, labels, folds=folds, grid={"ridge": ridges})
    for ridge, scores, errors in zip(ridges, result.scores, result.errors, strict=True):
        peer, split = RidgeClassifier(ridge), PredefinedSplit(result.folds)
        theirs = cross_val_predict(peer, X, labels, cv=split, method="decision_function")
        np.testing.assert_allclose(scores, theirs, rtol=1e-8)
        assert errors == np.sum((theirs > 0) != labels)
    assert result.errors[ridges.index(result.best.ridge)] == result.errors.min()
    assert result.errors.min() < result.errors.max()
    assert not refits


@pytest.mark.slow
@pytest.mark.parametrize("folds", ["loo", 3])
@pytest.mark.parametrize(
    ("method", "grid"),
    [
        (Fisher(), {"shrinkage": [None, 0.3, "auto", 0]}),
        (Fisher(), {"priors": [(1, 1), (1, 9)]}),
        (LeastSquares(targets=1.0 + np.arange(N) % 4), {"ridge": [0, 2]}),
    ],
)
def test_each_value_of_a_grid_is_its_own_validation(method, grid, folds):
    (X, labels), ((name, values),) = data("singular"), grid.items()
    result = reflin.cross_validate(method, X, labels, folds=folds, grid=grid)
    for value, scores in zip(values, result.scores, strict=True):
        own = dataclasses.replace(method, **{name: value})
        np.testing.assert_allclose(scores, separately(own, X, labels, result.folds)[0], rtol=1e-8)


def test_other_methods_refit_with_the_options_of_fit():
    X, labels = data("plain")
    names, method = np.array(["b", "a"])[labels], reflin.Perceptron()
    result = reflin.cross_validate(method, X, names, folds=3, max_steps=2, positive="a")
    scores, predictions = separately(method, X, names, result.folds, max_steps=2, positive="a")
    np.testing.assert_allclose(result.scores, scores, rtol=1e-12)
    assert result.predictions.tolist() == predictions.tolist()
    assert result.confusion[0, 1] == np.sum((names == "b") & (predictions == "a"))
    assert np.bincount(result.folds[labels == 0]).tolist() == [3, 3, 3]


def test_a_class_of_one_row_cannot_be_predicted_without_it():
    X, labels = data("plain")
    labels[0] = 2
    result = reflin.cross_validate(LeastSquares(), X, labels, folds="loo")
    without = reflin.fit(LeastSquares(), X[1:], labels[1:])
    assert result.predictions[0] == reflin.predict(without, X[:1])[0]
    assert result.scores[0, 2] == -np.inf
    with pytest.raises(ValueError, match="without row 0: only one class"):
        reflin.cross_validate(LeastSquares(), X, labels == 2, folds="loo")


def test_the_ridge_chosen_by_leave_one_out_predicts_as_well_as_scikit_learns():
    X, labels = clouds(2000, 16, seed=1, gap=0.4)
    method, scores = LeastSquares(ridge="loo", penalise_bias=False), []
    for rows in np.arange(20 * N).reshape(20, N):
        model = reflin.fit(method, X[rows], labels[rows])
        peer = RidgeClassifierCV(np.geomspace(1e-3, 1e3, 50)).fit(X[rows], labels[rows])
        plain = reflin.fit(LeastSquares(), X[rows], labels[rows])
        found = [reflin.predict(model, X), peer.predict(X), reflin.predict(plain, X)]
        scores.append(np.mean(found == labels[None], axis=1))
    ours, theirs, unridged = np.mean(scores, axis=0)
    assert ours > max(theirs - 0.01, unridged + 0.05)
    assert (
        vector(model).tolist() == vector(reflin.fit(model.method, X[rows], labels[rows])).tolist()
    )
    scaled = reflin.fit(method, 1024 * X[rows], labels[rows])
    assert scaled.method.ridge == pytest.approx(1024**2 * model.method.ridge)


def test_a_tie_is_settled_as_a_separate_fit_settles_it(refits):
    X, labels = np.array([[0.1, 0.7, 0.1, 0.7, 0.4]]).T, np.array([0, 1, 0, 1, 1])
    assert_as_separate_fits(LeastSquares(), X, labels, "loo")
    assert len(refits) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"folds": folds}, "folds must be") for folds in (1, N + 1, 2.5, "all", [0] * N, [0, 1])),
        ({"grid": {"rate": [1]}}, "no option 'rate'"),
        ({"grid": {"ridge": []}}, "a list of values"),
        ({"grid": {"ridge": 1}}, "a list of values"),
        ({"grid": {"ridge": [1, -1]}}, "must not be negative"),
        ({"grid": [1, 2]}, "one option"),
        ({"sample_weight": np.arange(N)}, "weight 0"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        reflin.cross_validate(LeastSquares(), *data("plain"), **options)


@pytest.mark.slow
@pytest.mark.parametrize("method", [LeastSquares(), Fisher(threshold="bayes")], ids=repr)
def test_images_with_a_pixel_of_their_own(method, refits):
    X, labels, *_ = reflin.datasets.mnist("5v8")
    scores = reflin.cross_validate(method, X, labels, folds="loo").scores
    alone = np.flatnonzero(X[:, np.count_nonzero(X, axis=0) == 1].any(axis=1))
    for i in [alone[0], np.argmax(np.abs(scores))]:  # the last is all but alone
        model = reflin.fit(method, X, labels, sample_weight=np.arange(len(X)) != i)
        assert scores[i] == pytest.approx(reflin.decision_function(model, X[i : i + 1])[0], 1e-8)
    assert not refits
