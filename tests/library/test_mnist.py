"""Figures on MNIST that were computed independently, with NumPy and SciPy."""

import functools

import flint
import numpy as np
import pytest
from sklearn.linear_model import Perceptron, SGDClassifier

import reflin
from reflin import Status
from reflin._linalg import factorise
from support import column_error, vector

load = functools.cache(reflin.datasets.mnist)
ONES = np.append(np.ones(784), 0)

# task, method, steps, start, train and test errors, other facts
FIGURES = [
    ("5v8", reflin.Perceptron(), 20, None, (748, 149), {"updates": 12644, "bias": 1794}),
    ("5v8", reflin.Perceptron(), 50, None, (561, 116), {"updates": 29682}),
    ("5v8", reflin.Perceptron(strict=True, rate=0.04), 20, ONES, (800, 161), {"updates": 12570}),
    ("5v8", reflin.BatchPerceptron(), 20, None, (763, 113), {"bias": 6772}),
    ("5v8", reflin.LeastSquares(), 1, None, (363, 91), {"rank": 583, "J_s": 2238.946344}),
    ("5v8", reflin.HoKashyap(), 20, None, (260, 80), {"e": 32.478696}),
    ("5v8", reflin.HoKashyap(rate=0.04), 20, None, (328, 81), {"e": 41.155709}),
    ("5v8", reflin.Fisher(), 1, None, (364, 92), {"J_F": 0.00143117588}),
    ("5v8", reflin.Fisher(threshold="bayes"), 1, None, (363, 91), {}),
    ("ge5", reflin.Perceptron(), 20, None, (13144, 2347), {"updates": 227453}),
    ("ge5", reflin.Perceptron(), 50, None, (12441, 2198), {"updates": 565787, "bias": -21351}),
    ("ge5", reflin.BatchPerceptron(), 20, None, (23849, 3925), {"bias": -21798}),
    ("ge5", reflin.LeastSquares(), 1, None, (8114, 1373), {"rank": 713, "J_s": 27738.678479}),
    ("ge5", reflin.HoKashyap(), 20, None, (7657, 1295), {"e": 157.763644}),
    ("ge5", reflin.HoKashyap(rate=0.04), 20, None, (7888, 1330), {"e": 160.900864}),
    ("ge5", reflin.Fisher(), 1, None, (8105, 1369), {"J_F": 7.750999e-5}),
    ("ge5", reflin.Fisher(threshold="bayes"), 1, None, (8114, 1373), {}),
]
LAST_DIGIT = {"J_s": 1e-6, "e": 1e-6, "J_F": 1e-11}


def fit(method, task, **run):
    return reflin.fit(method, task.train_images, task.train_labels, positive=task.positive, **run)


def errors(model, task):
    parts = (task.train_images, task.train_labels), (task.test_images, task.test_labels)
    return tuple(np.sum(reflin.predict(model, X) != labels) for X, labels in parts)


@pytest.fixture
def task(request):
    if request.param == "5v8":
        return load("5v8")
    return load(request.param, data=request.getfixturevalue("data_dir") / "mnist")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "method", "steps", "start", "wrong", "facts"),
    [pytest.param(*row, marks=[pytest.mark.slow] * (row[0] == "ge5")) for row in FIGURES],
    indirect=["task"],
)
def test_reference_figures(task, method, steps, start, wrong, facts):
    model = fit(method, task, max_steps=steps, start=start, trace=bool(facts.keys() & LAST_DIGIT))
    assert errors(model, task) == wrong
    assert model.status == (Status.CONVERGED if steps == 1 else Status.MAX_STEPS)
    for name, value in facts.items():
        if name in LAST_DIGIT:
            criterion = model.trace.criterion[-1] ** (0.5 if name == "e" else 1)
            assert criterion == pytest.approx(value, abs=LAST_DIGIT[name] / 2)
            assert model.trace.errors[-1] == wrong[0]
        else:
            assert getattr(model, name) == value


def test_primal_dual_and_scikit_learn_give_the_same_bits():
    task = load("5v8")
    peer = Perceptron(tol=None, shuffle=False, max_iter=20)
    peer.fit(task.train_images.astype(float), task.train_labels == 5)
    for method in (reflin.Perceptron(), reflin.DualPerceptron()):
        a = vector(fit(method, task, max_steps=20))
        assert a.tolist() == np.append(peer.coef_, peer.intercept_).tolist()


@pytest.mark.slow
def test_float32_keeps_the_rank_and_the_predictions():
    task = load("5v8")
    t = np.where(task.train_labels == 5, 1, -1)
    result = reflin.solve(reflin.LeastSquares(), task.train_images, t)
    assert (result.weights.dtype, result.rank) == (np.float32, 583)
    scores = task.train_images @ np.asarray(result.weights, float) + float(result.bias)
    assert np.sum((scores >= 0) != (t > 0)) == 363
    assert np.sum((scores - t) ** 2) == pytest.approx(2238.946344, rel=1e-6)


@pytest.mark.parametrize("task", ["0v1"], indirect=True)
def test_zeros_and_ones_separate(task):
    model = fit(reflin.Perceptron(), task)
    assert (model.status, model.updates, model.steps) == (Status.CONVERGED, 163, 13)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["ge5"], indirect=True)
def test_the_average_is_scikit_learns(task):
    peer = SGDClassifier(
        "perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1,
        average=True,
        shuffle=False,
        tol=None,
        max_iter=3,
    ).fit(task.train_images.astype(float), task.train_labels)
    model = fit(reflin.Perceptron(keep="average"), task, max_steps=3)
    np.testing.assert_allclose(
        vector(model), np.append(peer.coef_, peer.intercept_), rtol=1e-9, atol=1e-7
    )


@pytest.mark.parametrize("task", ["digits"], indirect=True)
@pytest.mark.slow
def test_ten_digits(task):
    assert errors(fit(reflin.LeastSquares(), task), task)[1] == 1397
    assert errors(fit(reflin.Fisher(threshold="bayes", ddof=0), task), task)[1] == 1270
    peer = Perceptron(tol=None, shuffle=False, max_iter=3)
    peer.fit(task.train_images.astype(float), task.train_labels)
    model = fit(reflin.Perceptron(), task, max_steps=3)
    assert model.weights.tolist() == peer.coef_.tolist()
    assert model.bias.tolist() == peer.intercept_.tolist()


@pytest.mark.parametrize("task", ["0v4"], indirect=True)
@pytest.mark.slow
def test_both_routes_find_the_exact_rank_of_an_ill_conditioned_pair(task, monkeypatch):
    rows = np.column_stack([task.train_images, np.ones(len(task.train_labels))])
    exact = flint.nmod_mat((rows.T @ rows).astype(int).tolist(), 2**61 - 1).rank()
    quick = fit(reflin.LeastSquares(), task)
    monkeypatch.setattr(factorise, "branch", lambda trusted, quick, accurate: accurate())
    accurate = fit(reflin.LeastSquares(), task)
    assert quick.rank == accurate.rank == exact
    assert column_error(vector(quick), vector(accurate), task.train_images) < 1e-9
