"""Every JAX method against its exact twin."""

import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import reflin
import reflin_oracle
from reflin import Status
from reflin_oracle import textbook
from support import clouds, ending, integer_sets, twin_of, vector

# Small integer data has condition numbers under 1e3, so float64 keeps at least 1e-12 of a solve.
CLOSE = {"rtol": 1e-11, "atol": 1e-11}
DYADIC = st.sampled_from([0.25, 1.0, 3.0])


def start_for(X, draw):
    return draw(
        st.none() | st.lists(st.integers(-2, 2), min_size=X.shape[1] + 1, max_size=X.shape[1] + 1)
    )


@pytest.mark.parametrize(
    "method",
    [
        reflin.Perceptron(),
        reflin.Perceptron(strict=True),
        reflin.Perceptron(order="restart"),
        reflin.Perceptron(keep="best"),
        reflin.BatchPerceptron(),
        reflin.BatchPerceptron(keep="best"),
        reflin.DualPerceptron(),
    ],
    ids=repr,
)
@given(integer_sets(), DYADIC, st.integers(1, 12), st.data())
def test_exact_perceptrons_match_bit_for_bit(method, data, rate, steps, more):
    method = dataclasses.replace(method, rate=rate)
    if isinstance(method, reflin.Perceptron):
        method = dataclasses.replace(method, margin=more.draw(st.sampled_from([0, 0, 1, 6])))
    run = {"max_steps": steps, "start": start_for(data[0], more.draw)}
    model, twin = reflin.fit(method, *data, **run), twin_of(method, *data, **run)
    assert ending(model) == ending(twin)
    assert vector(model).tolist() == vector(twin).tolist()
    if isinstance(method, reflin.DualPerceptron):
        assert model.counts.tolist() == list(twin.counts)


@pytest.mark.parametrize(
    "family", [reflin.Perceptron, reflin.BatchPerceptron, reflin.DualPerceptron]
)
@given(integer_sets(), st.sampled_from([0.1, 0.04, 49.0]))
def test_an_inexact_rate_rounds_no_tie_away(family, data, rate):
    model = reflin.fit(family(rate=rate), *data, max_steps=12)
    twin = twin_of(family(rate=rate), *data, max_steps=12)
    assert ending(model) == ending(twin)
    assert vector(model).tolist() == vector(twin).tolist()


@given(integer_sets([(8, 2)]), st.integers(0, 99))
def test_a_shuffled_run_is_the_twins_in_the_same_orders(data, seed):
    keys = [jax.random.fold_in(jax.random.key(seed), step) for step in range(6)]
    orders = [jax.random.permutation(key, 8).tolist() for key in keys]
    method = reflin.Perceptron(order="shuffle", seed=seed, keep="average")
    model = reflin.fit(method, *data, max_steps=6)
    twin = textbook.perceptron(*data, order="shuffle", orders=orders, keep="average", max_steps=6)
    assert ending(model) == ending(twin)
    assert vector(model).tolist() == vector(twin).tolist()


@pytest.mark.parametrize(
    "method",
    [
        reflin.Perceptron(keep="average"),
        reflin.Perceptron(keep="average", order="restart"),
        reflin.BatchPerceptron(keep="average"),
    ],
    ids=repr,
)
@given(integer_sets([(8, 2)]))
def test_averages_are_rounded_once(method, data):
    model, twin = reflin.fit(method, *data, max_steps=7), twin_of(method, *data, max_steps=7)
    assert ending(model) == ending(twin)
    np.testing.assert_array_max_ulp(vector(model), vector(twin), 1)


@pytest.mark.parametrize(
    "method",
    [
        reflin.Perceptron(decay=True, rate=0.7, margin=0.1),
        reflin.BatchPerceptron(decay=True, rate=0.7),
        reflin.VariableStepPerceptron(rate=1.5, margin=0.3),
        reflin.VariableStepPerceptron(keep="average"),
        reflin.VariableStepPerceptron(keep="best"),
        reflin.LeastSquaresDescent(rate=0.2, decay=True, targets="balanced"),
    ],
    ids=repr,
)
@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_inexact_steps_follow_the_twin_on_data_without_ties(method, seed):
    X, labels = clouds(8, 2, seed, gap=1.5)
    t = 2 * labels - 1
    model, twin = reflin.fit(method, X, t, max_steps=4), twin_of(method, X, t, max_steps=4)
    assert ending(model) == ending(twin)
    np.testing.assert_allclose(vector(model), vector(twin), **CLOSE)


@given(integer_sets(), st.sampled_from([0.0, 1.0]), st.data())
def test_the_variable_step_settles_ties_as_exact_arithmetic_does(data, margin, more):
    method = reflin.VariableStepPerceptron(margin=margin)
    run = {"max_steps": 3, "start": start_for(data[0], more.draw)}
    model, twin = reflin.fit(method, *data, **run), twin_of(method, *data, **run)
    assert ending(model) == ending(twin)
    np.testing.assert_allclose(vector(model), vector(twin), **CLOSE)


def weights_for(t, draw):
    weights = draw(
        st.none() | st.lists(st.sampled_from([0, 0.5, 1, 3]), min_size=len(t), max_size=len(t))
    )
    assume(weights is None or len(set(t[np.array(weights) > 0])) == 2)
    return weights


@pytest.mark.parametrize("ridge", [None, 0.5])
@pytest.mark.parametrize("targets", [None, "balanced", "given"])
@pytest.mark.filterwarnings("ignore:the ridge also shrinks the bias")
@given(integer_sets(), st.data())
def test_least_squares(targets, ridge, data, more):
    X, t = data
    targets = np.arange(len(t)) % 3 + 0.5 if targets == "given" else targets
    method = reflin.LeastSquares(targets=targets, ridge=ridge)
    weights = weights_for(t, more.draw) if targets is None or ridge is None else None
    model = reflin.fit(method, X, t, sample_weight=weights)
    twin = twin_of(method, X, t, sample_weight=weights)
    assert (ending(model), model.rank) == (ending(twin), twin.rank)
    np.testing.assert_allclose(vector(model), vector(twin), **CLOSE)


@pytest.mark.parametrize("ridge", [None, 0.5])
@given(integer_sets(), st.data())
def test_least_squares_with_a_free_bias(ridge, data, more):
    method = reflin.LeastSquares(ridge=ridge, penalise_bias=False)
    weights = weights_for(data[1], more.draw)
    model = reflin.fit(method, *data, sample_weight=weights)
    twin = twin_of(method, *data, sample_weight=weights)
    np.testing.assert_allclose(vector(model), vector(twin), **CLOSE)


@given(integer_sets(), st.sampled_from([None, 2**-6, 0.25]), st.data())
def test_the_descent(data, rate, more):
    method = reflin.LeastSquaresDescent(rate=rate, tolerance=1e-3)
    run = {"max_steps": 10, "sample_weight": weights_for(data[1], more.draw)}
    model, twin = reflin.fit(method, *data, **run), twin_of(method, *data, **run)
    assert ending(model) == ending(twin)
    np.testing.assert_allclose(vector(model), vector(twin), **CLOSE)


@pytest.mark.parametrize("tolerance", [None, 0.3])
@given(integer_sets(), st.sampled_from([0.25, 0.5, 1.0]))
def test_ho_kashyap(tolerance, data, rate):
    method = reflin.HoKashyap(rate=rate, tolerance=tolerance)
    model, twin = reflin.fit(method, *data, max_steps=8), twin_of(method, *data, max_steps=8)
    assert (ending(model), model.rank) == (ending(twin), twin.rank)
    np.testing.assert_allclose(vector(model), vector(twin), **CLOSE)


@pytest.mark.filterwarnings("ignore::reflin.ConditioningWarning")
@settings(max_examples=100)
@given(integer_sets([(8, 2)]), st.integers(10, 52), st.sampled_from([0, 1e4]))
def test_ho_kashyaps_verdicts_are_true_however_small_the_gap(data, bits, offset):
    X, t = data
    X = X + offset + np.outer(t, [2.0**-bits, 0])
    status = reflin.fit(reflin.HoKashyap(), X, t, max_steps=3000).status
    if status in (Status.CONVERGED, Status.NOT_SEPARABLE):
        assert reflin_oracle.separability(X, t).separable == (status == Status.CONVERGED)


@pytest.mark.parametrize(
    "method",
    [
        reflin.Fisher(),
        reflin.Fisher(threshold="bayes", ddof=-1),
        reflin.Fisher(threshold="bayes", pool="covariance", priors=(0.2, 0.8)),
        reflin.Fisher(threshold="grid", grid=4),
        reflin.Fisher(threshold="best"),
        reflin.Fisher(shrinkage=0.25),
        reflin.Fisher(shrinkage="auto"),
        reflin.Fisher(threshold="gaussian", priors=(0.3, 0.7), ddof=0),
        reflin.Fisher(pseudo_inverse=True),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:the two Gaussians")
@given(integer_sets(), st.data())
def test_fisher(method, data, more):
    weights = weights_for(data[1], more.draw)
    twin = twin_of(method, *data, sample_weight=weights)
    if twin.status == "no_direction":
        with pytest.raises(ValueError, match="means are equal"):
            reflin.fit(method, *data, sample_weight=weights)
        return
    model = reflin.fit(method, *data, sample_weight=weights)
    assert (ending(model), model.rank) == (ending(twin), twin.rank)
    np.testing.assert_allclose(vector(model), vector(twin), **CLOSE)


@pytest.mark.parametrize("target", [2.0**-20, 1.0, 2.0**20])
def test_rounding_near_the_minimum_is_not_called_divergence(target):
    X, labels = clouds(12, 2, seed=1)
    targets = np.full(12, target)
    model = reflin.fit(reflin.LeastSquaresDescent(targets=targets), X, labels, max_steps=50_000)
    exact = twin_of(reflin.LeastSquares(targets=targets), X, 2 * labels - 1)
    assert model.status == Status.CONVERGED
    np.testing.assert_allclose(vector(model), vector(exact), rtol=1e-7)


def test_the_bayes_threshold_needs_a_degree_of_freedom():
    X, labels = clouds(12, 2, seed=1)
    method = reflin.Fisher(threshold="bayes", ddof=12)
    with jax.enable_x64(True):
        assert reflin.solve(method, X, 2 * labels - 1).status == Status.INVALID_INPUT


def test_normalised_samples_are_signed_and_end_in_the_sign():
    Y = reflin.criteria.normalised_samples([[2, 3], [4, 5]], [1, -1])
    assert Y.tolist() == [[2, 3, 1], [-4, -5, -1]]


@pytest.mark.parametrize(("rate", "bias"), [(1.0, 0.0), (0.5, 0.0), (0.5, 3.0), (2.0, 0.25)])
def test_pixels_follow_the_twin_whether_or_not_all_is_whole(rate, bias):
    random = np.random.default_rng(0)
    X, t = random.integers(0, 256, (90, 400), dtype=np.uint8), random.choice([-1, 1], 90)
    method, run = reflin.Perceptron(rate=rate), {"max_steps": 2, "start": [0] * 400 + [bias]}
    model, twin = reflin.fit(method, X, t, **run), twin_of(method, X, t, **run)
    assert vector(model).tolist() == vector(twin).tolist()
