"""`update`, Widrow-Hoff, and the options that courses teach, against the twins."""

import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest

import reflin
from reflin_oracle import textbook
from support import clouds, ending, twin_of, vector

X, LABELS = clouds(24, 3, classes=3)
X, T = np.round(X * 4) / 4, np.where(LABELS == 0, 1, -1)
WIDROW_HOFF = reflin.LeastSquaresDescent(order="cyclic", rate=0.125, decay=True)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("method", "classes"),
    [
        (reflin.Perceptron(keep="average", decay=True), None),
        slow(WIDROW_HOFF, 3),
        slow(reflin.DualPerceptron(), 2),
    ],
    ids=repr,
)
def test_batches_under_scan_are_one_pass_over_them_all(method, classes):
    labels = T if classes is None else LABELS % classes
    batches = X.reshape(12, 2, 3), labels.reshape(12, 2)
    with jax.enable_x64(True):
        first = reflin.init(method, X[:2], labels[:2], classes=classes)
        last, _ = jax.lax.scan(lambda x, xt: (reflin.update(method, x, *xt), None), first, batches)
    twin = twin_of(method, X, np.where(labels == 1, 1, -1), max_steps=1)
    last = jax.device_get(last)
    a, updates = (last.a[1], last.updates[1]) if classes else (last.a, last.updates)
    np.testing.assert_allclose(a, vector(twin), atol=1e-13)
    assert updates == twin.updates


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [reflin.BatchPerceptron(), reflin.VariableStepPerceptron(), reflin.LeastSquaresDescent()],
    ids=repr,
)
def test_a_batch_of_any_size_is_one_step_from_the_last_weights(method):
    with jax.enable_x64(True):
        state = reflin.update(method, None, X[:9], T[:9])
        state = reflin.update(method, state, X[9:], T[9:])
    first = twin_of(method, X[:9], T[:9], max_steps=1)
    twin = twin_of(method, X[9:], T[9:], max_steps=1, start=first.a)
    np.testing.assert_allclose(vector(jax.device_get(state)), vector(twin), atol=1e-13)


@pytest.mark.slow
def test_a_failure_outlasts_good_batches():
    method = reflin.Perceptron()
    for bad, status in ((np.nan, "invalid_input"), (3e38, "diverged")):
        state = reflin.update(method, None, X + bad, T)
        assert ending(reflin.update(method, state, X, T))[0] == status


@pytest.mark.parametrize(
    "method", [reflin.Fisher(), reflin.HoKashyap(), reflin.DualPerceptron(kernel="rbf")], ids=repr
)
def test_a_method_that_needs_all_its_rows_is_refused(method):
    with pytest.raises(ValueError, match="all its rows"):
        reflin.update(method, None, X, T)


def test_widrow_hoff_is_its_twin_with_weights_and_reports_an_unstable_rate():
    method, weight = reflin.LeastSquaresDescent(order="cyclic", rate=0.125), np.arange(24) % 3 / 2
    first = textbook.least_squares_descent([[2], [0]], [1, -1], order="cyclic", rate=0.25)
    assert [entry.a for entry in first.corrections[:2]] == [(0.5, 0.25), (0.5, -0.0625)]
    for rate, status in ((0.125, "max_steps"), (4.0, "diverged")):
        method = dataclasses.replace(method, rate=rate)
        model = reflin.fit(method, X, T, max_steps=3, sample_weight=weight)
        twin = twin_of(method, X, T, max_steps=3, sample_weight=weight)
        assert ending(model) == ending(twin)
        assert twin.status == status
        np.testing.assert_allclose(vector(model), vector(twin), rtol=1e-11)


@pytest.mark.slow
def test_widrow_hoff_shuffles_and_decays_at_its_default_rate():
    method = reflin.LeastSquaresDescent(order="shuffle", seed=5, decay=True)
    with jax.enable_x64(True):
        keys = [jax.random.fold_in(jax.random.key(5), step) for step in range(2)]
        orders = [np.asarray(jax.random.permutation(key, 24)) for key in keys]
    twin = twin_of(method, X, T, max_steps=2, orders=orders)
    np.testing.assert_allclose(vector(reflin.fit(method, X, T, max_steps=2)), vector(twin))


def test_the_pocket_sees_weights_that_the_ends_of_the_steps_miss():
    method = reflin.Perceptron(keep="pocket")
    twin, ends = (textbook.perceptron(X, T, keep=x, max_steps=2) for x in ("pocket", "best"))
    assert np.less(*(np.sum(T * (X @ vector(x)[:-1] + vector(x)[-1]) <= 0) for x in (twin, ends)))
    assert vector(reflin.fit(method, X, T, max_steps=2)).tolist() == list(twin.a)


@pytest.mark.slow
def test_the_pocket_serves_the_joint_rule_from_a_random_start():
    start = np.random.default_rng(4).standard_normal((3, 4))
    run = {"multiclass": "joint", "max_steps": 2, "start": np.random.default_rng(4)}
    model = reflin.fit(reflin.Perceptron(keep="pocket"), X, LABELS, **run)
    twins = textbook.joint_perceptron(X, LABELS, keep="pocket", max_steps=2, start=start)
    np.testing.assert_allclose(model.weights, [vector(x)[:-1] for x in twins], atol=1e-13)


def test_ho_kashyap_starts_from_its_targets_and_keeps_the_last(tmp_path):
    method = reflin.HoKashyap(targets=tuple(1.0 + np.arange(24) % 4))
    model = reflin.fit(method, X, LABELS, multiclass="ovo", max_steps=3)
    rows = LABELS != 1
    b = np.array(method.targets)[rows]
    twin = textbook.ho_kashyap(X[rows], LABELS[rows] - 1, targets=b, max_steps=3)
    assert twin.history[0].b == tuple(b)
    np.testing.assert_allclose(model.targets[1, rows], np.array(twin.history[-1].b, float))
    assert not model.targets[1, ~rows].any()
    assert reflin.fit(method, X, T, max_steps=3).targets.shape == (24,)
    reflin.save(model, tmp_path / "m.json")
    for path in (tmp_path / "m.json", Path(__file__).parents[1] / "formats/model-2-targets.json"):
        assert reflin.load(path).method == method
        np.testing.assert_allclose(reflin.load(path).targets, model.targets)
