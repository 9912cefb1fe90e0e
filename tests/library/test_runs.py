"""What a run may be given, what it holds, and how it is continued or stopped."""

import pickle
import tracemalloc
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest

import reflin
from reflin import Status
from reflin._api import run
from support import ALL_METHODS, SEPARABLE_T, SEPARABLE_X, clouds, ending, name_of, twin_of, vector

X, t = SEPARABLE_X, SEPARABLE_T
every_method = pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def steps(method, count):
    return {} if method.name in ("fisher", "least-squares") else {"max_steps": count}


def assert_close(result, twin):
    np.testing.assert_allclose(vector(result), vector(twin), rtol=1e-11, atol=1e-13)


@pytest.mark.slow
@every_method
def test_step_on_other_data_is_a_step_on_that_data(method):
    state = reflin.init(method, X, t)
    for other_X, other_t in [(X * [1, 2], t), (X, t[[4, 1, 2, 3, 0, 5, 6, 7]]), (-X, t)]:
        stepped = reflin.step(method, state, other_X, other_t)
        assert_close(stepped, twin_of(method, other_X, other_t, **steps(method, 1)))
    assert reflin.step(method, state, X * np.nan, t).status == Status.INVALID_INPUT


@pytest.mark.slow
@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_step_follows_other_options_weights_and_sizes_even_after_the_end(transform):
    method, ridge, kept = reflin.LeastSquares(ridge=0.5), reflin.LeastSquares(ridge=9), t * 0 + 1
    ended, step = reflin.step(method, reflin.init(method, X, t), X, t), transform(reflin.step)
    assert step(method, ended, X, t).steps == 1
    assert_close(step(ridge, ended, X, t), twin_of(ridge, X, t))
    assert_close(step(method, ended, X[2:], t[2:]), twin_of(method, X[2:], t[2:]))
    kept[0] = 3
    weighted = step(method, ended, X, t, sample_weight=kept)
    assert_close(weighted, twin_of(method, X, t, sample_weight=kept))


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 4])
def test_a_perceptron_may_scan_over_batches_even_of_one_class(size):
    method = reflin.Perceptron(keep="average")
    batches = X.reshape(-1, size, 2), t.reshape(-1, size)
    state, _ = jax.lax.scan(
        lambda state, batch: (reflin.step(method, state, *batch), None),
        reflin.init(method, X, t),
        batches,
    )
    assert_close(state, twin_of(method, X, t, max_steps=1))


@pytest.mark.parametrize(("first", "then"), [("ovo", "ovr"), ("ovr", "ovo")])
def test_a_start_of_another_kind_of_multiclass_is_refused(first, then):
    y = np.arange(8) % 3
    start = reflin.fit(reflin.Perceptron(), X, y, multiclass=first, max_steps=1)
    with pytest.raises(ValueError, match=f'multiclass="{first}"'):
        reflin.fit(reflin.Perceptron(), X, y, multiclass=then, start=start)


PADDED_X = np.vstack([[np.nan, np.inf], X[:4], [1e308, -1e308], X[4:], [0, 0]])
PRESENT = np.array([0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0], bool)


def padded(values, *fillers):
    return [fillers[0], *values[:4], fillers[1], *values[4:], fillers[2]]


@pytest.mark.slow
@every_method
def test_an_absent_row_may_hold_anything(method):
    twin, options = (
        twin_of(method, X, t, **steps(method, 3)),
        {"sample_weight": PRESENT, "max_steps": 3},
    )
    for result in (
        reflin.solve(method, PADDED_X, padded(t, 0, np.nan, 7), **options),
        reflin.fit(method, PADDED_X, padded(t, None, "padding", 7), **options),
    ):
        assert ending(result) == ending(twin)
        assert_close(result, twin)


@pytest.mark.slow
def test_an_absent_row_needs_no_target_and_has_no_gradient():
    b, signs = np.arange(1.0, 9), np.array(padded(t, 0, 0, 0))
    method = reflin.LeastSquares(targets=np.array(padded(b, 0, np.nan, -1)))
    twin = twin_of(reflin.LeastSquares(targets=b), X, t)
    assert_close(reflin.fit(method, PADDED_X, signs, sample_weight=PRESENT), twin)
    assert_close(reflin.solve(method, PADDED_X, signs, sample_weight=PRESENT), twin)
    streamed = reflin.fit_stream(reflin.Fisher(), [(PADDED_X, signs, PRESENT)])
    assert_close(streamed, twin_of(reflin.Fisher(), X, t))

    def bias(X):
        return reflin.solve(
            reflin.Perceptron(), X, signs, sample_weight=PRESENT, max_steps=2
        ).a.sum()

    gradient = np.asarray(jax.grad(bias)(PADDED_X))
    assert np.isfinite(gradient).all()
    assert gradient[PRESENT].any()
    assert not gradient[~PRESENT].any()


def test_a_state_predicts_signs_or_names_its_failure():
    assert reflin.predict(reflin.solve(reflin.Perceptron(), X, t), X).tolist() == t.tolist()
    for state, name in [
        (reflin.solve(reflin.Perceptron(), X, 0 * t), "INVALID_INPUT"),
        (reflin.solve(reflin.Perceptron(), X * 1e200, t), "DIVERGED"),
        (reflin.solve(reflin.Fisher(), 0 * X, t), "NO_DIRECTION"),
    ]:
        with pytest.raises(ValueError, match=name):
            reflin.predict(state, X)


@pytest.mark.slow
@pytest.mark.parametrize("method", [reflin.Fisher(), reflin.LeastSquares()], ids=name_of)
def test_solving_a_thousand_classes_needs_no_array_for_each_row_and_class(method):
    n, K = 50_000, 1000
    solve = jax.jit(lambda X, y: reflin.solve(method, X, y, classes=K).a)
    lowered = solve.lower(np.zeros((n, 3)), np.arange(n) % K)
    memory = lowered.compile({"xla_backend_optimization_level": 0}).memory_analysis()
    assert memory.temp_size_in_bytes < n * K * 8 / 5


@pytest.mark.slow
def test_predicting_a_thousand_classes_needs_none_either():
    X, y = clouds(20_000, 3, classes=1000)
    model = reflin.fit(reflin.Fisher(), X, y)
    tracemalloc.start()
    predicted = reflin.predict(model, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 1000 * 8 / 10
    assert predicted[-99:].tolist() == (X[-99:] @ model.weights.T + model.bias).argmax(1).tolist()


def test_past_a_limit_a_model_forgets_ho_kashyaps_targets_and_cannot_go_on(monkeypatch):
    monkeypatch.setattr(run, "MAX_TARGETS", 20)
    method, y = reflin.HoKashyap(), np.arange(8) % 3
    first = reflin.fit(method, X, y, max_steps=1)
    assert first.targets is None
    with pytest.raises(ValueError, match="did not keep the targets"):
        reflin.fit(method, X, y, max_steps=1, start=first)


def test_a_stream_refuses_a_width_that_it_cannot_hold():
    with pytest.raises(ValueError, match="limit is 10,000 features"):
        reflin.fit_stream(reflin.Fisher(), [(np.zeros((2, 10_001)), [0, 1])])


def test_slow_steps_come_back_to_the_host_one_at_a_time(monkeypatch):
    """That is where Ctrl-C takes effect. On this clock every call takes a second."""
    clock, shares = iter(range(1000)), []
    monkeypatch.setattr(run, "time", type("Clock", (), {"perf_counter": lambda: next(clock)}))
    monkeypatch.setattr(run, "FIRST_CALL_ENTRIES", 1)
    reflin.fit(reflin.DualPerceptron(), X, np.arange(8) % 2, max_steps=4, progress=shares.append)
    assert shares == [0.25, 0.5, 0.75, 1, 1]


def test_estimators_pickled_by_version_1_0_predict_and_continue():
    stored = Path(__file__).parents[1] / "formats" / "estimators-1.0.pickle"
    *estimators, pooled, averaged = pickle.loads(stored.read_bytes())
    for estimator in estimators:
        method = estimator.method
        assert_close(estimator.model_, twin_of(method, X, t, **steps(method, 2)))
        if estimator.model_.status == Status.MAX_STEPS:
            with warnings.catch_warnings(action="ignore"):
                estimator.fit(X, (t > 0).astype(int))
            assert_close(estimator.model_, twin_of(method, X, t, max_steps=4))
    fresh = reflin.fit(pooled.method, X, np.arange(8) % 3)
    np.testing.assert_allclose(pooled.predict_proba(X), reflin.posterior(fresh, X), rtol=1e-12)
    np.testing.assert_allclose(pooled.transform(X), reflin.project(fresh, X), rtol=1e-10)
    longer = reflin.fit(averaged.method, X, (t > 0).astype(int), max_steps=2, start=averaged)
    assert_close(longer, twin_of(averaged.method, X, t, max_steps=4))
