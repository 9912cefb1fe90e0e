"""Answers that rounding once decided in silence."""

import warnings

import jax
import numpy as np
import pytest

import reflin
from reflin import Status
from reflin_oracle import textbook
from support import column_error, ending, twin_of, vector


def decimal_sets(count):
    """Six separable points with one decimal, on which ties are common."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        tenths = random.integers(0, 10, (6, 2))
        along = tenths @ random.normal(size=2)
        if (positive := along > np.median(along)).any():
            yield tenths / 10, np.where(positive, 1, -1)


def fitted(method, X, y):
    """The model, and whether it came with a warning of lost digits."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = reflin.fit(method, X, y)
    if of_bias := [warning for warning in caught if "shrinks the bias" in str(warning.message)]:
        with warnings.catch_warnings(action="ignore"):
            free = reflin.fit(reflin.LeastSquares(ridge=method.ridge, penalise_bias=False), X, y)
        assert (reflin.predict(free, X) != reflin.predict(model, X)).any()
        caught.remove(*of_bias)
    assert all(warning.category is reflin.ConditioningWarning for warning in caught)
    return model, bool(caught)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [
        reflin.Perceptron(),
        reflin.Perceptron(rate=0.1, order="shuffle", seed=0),
        reflin.Perceptron(order="restart", keep="best"),
        reflin.BatchPerceptron(rate=0.3),
        reflin.VariableStepPerceptron(),
        reflin.DualPerceptron(),
    ],
    ids=repr,
)
def test_converged_means_no_training_error_however_the_sums_are_ordered(method):
    converged = 0
    for X, t in decimal_sets(300):
        model = reflin.fit(method, X, t)
        if model.status == Status.CONVERGED:
            converged += 1
            (u, v), w0 = (X * model.weights).T, model.bias
            assert np.all(t * np.array([u + v + w0, u + w0 + v, v + w0 + u]) > 0)
            assert reflin.predict(model, X).tolist() == t.tolist()
    assert converged > 250


def test_a_strict_run_that_ends_on_a_tie_has_stalled():
    X, t, start = [[0.1, 0.2], [0, 0]], [1, -1], [1, 1, -0.3]  # 0.1 + 0.2 − 0.3 is 6e-17
    assert reflin.fit(reflin.Perceptron(strict=True), X, t, start=start).status == Status.STALLED
    assert reflin.fit(reflin.Perceptron(), X, t, start=start).updates > 0


def test_primal_and_dual_agree_unless_a_margin_is_within_rounding_of_zero():
    clear = 0
    for X, t in decimal_sets(60):
        twin = textbook.perceptron(X, t, max_steps=30)
        path = np.array([correction.a for correction in twin.corrections], float)
        if np.abs(path @ np.column_stack([X, np.ones(6)]).T).min() > 1e-9:
            clear += 1
            for method in (reflin.Perceptron(), reflin.DualPerceptron()):
                assert ending(reflin.fit(method, X, t, max_steps=30)) == ending(twin)
    assert clear > 20


def four_classes():
    """Classes 2 and 3 are 20 standard deviations apart in column 2, and nothing else differs."""
    y = np.arange(60) % 4
    X = np.round(np.random.default_rng(0).normal(size=(60, 8)), 2)
    X[:, 2] += 20 * (y == 3)
    return X, y


@pytest.mark.parametrize("threshold", ["midpoint", "bayes"])
@pytest.mark.parametrize("unit", [1e-100, 1e-9, 0.1, 1, 1e3, 1e7, 1e15, 1e100])
def test_columns_constant_within_classes_decide_in_any_unit(unit, threshold):
    X, y = four_classes()
    X[:, 0], X[:, 1] = y == 0, (y == 1) * unit
    method = reflin.Fisher(threshold=threshold)
    model, warned = fitted(method, X, y)
    assert (reflin.predict(model, X).tolist(), warned) == (y.tolist(), False)
    if threshold == "bayes":  # the tied classes have the odds that the other columns give them
        twins = textbook.fisher_multiclass(X[:, 2:], y, threshold="bayes")
        between = X[2:3] + 10 * np.eye(8)[2]
        odds = 56 * (vector(twins[3]) - vector(twins[2])) @ np.append(between[0, 2:], 1)
        P = reflin.posterior(model, between)[0]
        assert np.log(P[3] / P[2]) == pytest.approx(odds, abs=1e-6)


@pytest.mark.parametrize("size", [10, 1e3, 1e5, 1e7, 1e9, 1e12])
@pytest.mark.parametrize("kind", ["steps", "offset", "parallel", "hidden"])
def test_a_null_space_is_right_or_refused(kind, size):
    X, y = four_classes()
    X[:, 0], X[:, 1] = {
        "steps": (np.array([1, size, 0, 0])[y], 0),
        "offset": (size + (y == 0), y == 1),
        "parallel": ((y == 0) + size * (y == 1), size * (y == 1)),
        "hidden": (y == 0, np.round(X[:, 3]) + size * (y == 1)),
    }[kind]
    X[:, 3] = np.round(X[:, 3])
    if (size > 1e7 and kind in ("steps", "parallel")) or (kind, size) == ("hidden", 1e12):
        with pytest.raises(ValueError, match="no digit"):
            reflin.fit(reflin.Fisher(), X, y)
        return
    model, warned = fitted(reflin.Fisher(), X, y)
    assert warned == (size > 10) or size == 1e3 or kind != "steps"
    assert not warned or size > 10
    assert reflin.predict(model, X).tolist() == y.tolist()


@pytest.mark.parametrize("unit", [1e-9, 1e-18])
def test_a_ridge_that_dwarfs_the_data_loses_no_digits(unit):
    X, y = four_classes()
    model, warned = fitted(reflin.LeastSquares(ridge=1.0), X * unit, y > 1)
    twin = textbook.least_squares(X * unit, np.where(y > 1, 1, -1), ridge=1)
    assert not warned
    np.testing.assert_allclose(model.weights, vector(twin)[:-1], rtol=1e-9)


def test_a_ridge_on_classes_with_one_mean_gives_weights_of_zero():
    X = 0.1 * np.array([[0, 0], [1, 1], [3, 3], [4, 4], [0, 4], [4, 0], [1, 3], [3, 1]])
    model, warned = fitted(reflin.LeastSquares(ridge=1.0), X, np.arange(8) > 3)
    assert not warned
    assert abs(model.weights).max() < 1e-15


def test_a_very_narrow_gaussian_still_crosses_the_other():
    X, t = [[-1], [0], [1], [4 - 1e-9], [4], [4 + 1e-9]], [-1, -1, -1, 1, 1, 1]
    model = reflin.fit(reflin.Fisher(threshold="gaussian"), X, t)
    assert model.bias == pytest.approx(float(textbook.fisher(X, t, threshold="gaussian").bias))


def test_the_null_space_leads_far_from_the_mean():
    X, y = four_classes()
    X[:, 0], X[:, 1] = y == 0, y == 1
    X[:, 2] += 500 * (y == 3)
    far = X[y == 0].mean(axis=0) + np.outer([-450, 450], np.eye(8)[2])
    assert reflin.predict(reflin.fit(reflin.Fisher(), X, y), far).tolist() == [0, 0]


@pytest.mark.slow
def test_wide_data_gets_the_limit_of_a_vanishing_ridge():
    random = np.random.default_rng(0)
    X, y, new = random.normal(size=(9, 12)), np.arange(9) % 3, random.normal(size=(200, 12))
    twins = textbook.fisher_multiclass(X, y, shrinkage=2.0**-60)
    scores = np.column_stack([new, np.ones(200)]) @ np.array([vector(twin) for twin in twins]).T
    assert (
        reflin.predict(reflin.fit(reflin.Fisher(), X, y), new).tolist() == scores.argmax(1).tolist()
    )
    with jax.enable_x64(False):
        state = reflin.solve(reflin.Fisher(), X.astype(np.float32), y, classes=3)
    assert reflin.predict(state, X).tolist() == y.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("offset", [0, 50, 1e4])
@pytest.mark.parametrize("mix", [(1, 0), (1, -3), (0.1, 0.7)])
@pytest.mark.parametrize("n", [60, 1000])
def test_a_small_ridge_on_dependent_columns_is_accurate_or_warned_of(n, mix, offset):
    y = np.arange(n) * 2 // n
    X = np.round(np.random.default_rng(n).normal(size=(n, 4)) * 20 + offset + 10 * y[:, None])
    X[:, 1] = X[:, ::2] @ mix
    for size in (1e-3, 1e-5, 1e-6, 1e-7, 1e-9, 1e-12):
        for method in (reflin.LeastSquares(ridge=400 * n * size), reflin.Fisher(shrinkage=size)):
            model, warned = fitted(method, X, y)
            assert not warned or size < 1e-3
            assert (
                warned
                or column_error(vector(model), vector(twin_of(method, X, 2 * y - 1)), X) < 1e-9
            )


@pytest.mark.parametrize("power", [-600, 600])
def test_a_shrinkage_reaches_a_constant_column_at_the_ends_of_the_range(power):
    X = np.c_[np.random.default_rng(0).integers(-9, 9, (12, 2)), np.ones(12)] * 2.0**power
    t, method = np.resize([1, -1], 12), reflin.Fisher(shrinkage=0.25)
    model, twin = reflin.fit(method, X, t), twin_of(method, X, t)
    assert model.rank == twin.rank == 3
    assert column_error(vector(model), vector(twin), X) < 1e-12


def test_ho_kashyap_judges_tiny_targets_by_their_own_size():
    X, t = [[3.0, 3], [4, 3], [1, 1]], [1, 1, -1]
    method = reflin.HoKashyap(targets=np.full(3, 2.0**-80))
    assert ending(reflin.fit(method, X, t)) == ending(twin_of(method, X, t))
