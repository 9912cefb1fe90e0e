"""`solve`, `init` and `step` with `classes=K`."""

import jax
import numpy as np
import pytest

import reflin
from reflin import Status
from reflin_oracle import textbook
from support import ALL_METHODS, clouds, name_of, twin_of, vector

X, y = clouds(12, 2, classes=3, gap=1)
STEPS = 3


@pytest.fixture(autouse=True)
def strict_float64():
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        yield


def twins(method, X, y):
    if method.name == "fisher":
        return textbook.fisher_multiclass(X, y)
    run = {} if method.name == "least-squares" else {"max_steps": STEPS}
    return [twin_of(method, X, np.where(y == k, 1, -1), **run) for k in range(3)]


@pytest.mark.slow
@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_k_classes_give_fits_answer_and_the_twins(method):
    model = reflin.fit(method, X, y, max_steps=STEPS)
    state = reflin.solve(method, X, y, classes=3, max_steps=STEPS)
    for name in ("status", "steps", "updates", "rank", "counts"):
        np.testing.assert_array_equal(getattr(state, name), getattr(model, name))
    exact = [vector(twin) for twin in twins(method, X, y)]
    np.testing.assert_allclose(state.a, exact, rtol=1e-11, atol=1e-13)
    assert reflin.predict(state, X).tolist() == reflin.predict(model, X).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_k_classes_a_step_at_a_time_and_continued(method):
    exact = [vector(twin) for twin in twins(method, X, y)]

    @jax.jit
    def stepped(X):
        state = reflin.init(method, X, y, classes=3)
        return jax.lax.fori_loop(0, STEPS, lambda _, state: reflin.step(method, state, X, y), state)

    np.testing.assert_allclose(stepped(X).a, exact, rtol=1e-11, atol=1e-13)
    first = reflin.solve(method, X, y, classes=3, max_steps=1)
    second = reflin.solve(method, X, y, classes=3, max_steps=2, start=first)
    # A run that had ended takes one more step, as it does in `fit`.
    longer = np.where((first.status == Status.MAX_STEPS)[:, None], second.a, first.a)
    np.testing.assert_allclose(longer, exact, rtol=1e-11, atol=1e-13)
    model = reflin.fit(method, X, y, max_steps=2, start=reflin.fit(method, X, y, max_steps=1))
    np.testing.assert_allclose(second.weights, model.weights, rtol=1e-11, atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("method", [reflin.Perceptron(keep="average"), reflin.Fisher()], ids=repr)
def test_of_two_classes_the_second_is_fits_discriminant(method):
    labels = (y == 1).astype(int)
    model = reflin.fit(method, X, labels, max_steps=2, trace=True)
    state = reflin.solve(method, X, labels, classes=2, max_steps=2, trace=True)
    np.testing.assert_allclose(state.a, [-vector(model), vector(model)], rtol=1e-12)
    np.testing.assert_allclose(state.trace.bias[:, 0], np.array([-1, 1]) * model.trace.bias[0])
    assert state.status.tolist() == [model.status] * 2
    stepped = reflin.init(method, X, labels, classes=2)
    for _ in range(2):
        stepped = reflin.step(method, stepped, X, labels)
    np.testing.assert_allclose(stepped.a, state.a, rtol=1e-12)
    assert reflin.predict(state, X).tolist() == reflin.predict(model, X).tolist()


@pytest.mark.parametrize("method", [reflin.Perceptron(), reflin.Fisher()], ids=name_of)
def test_a_label_out_of_range_is_invalid(method):
    for labels in (y + 1, y - 1, np.where(np.arange(12), y, 0.5)):
        state = reflin.solve(method, X, labels, classes=3, max_steps=STEPS)
        assert state.status.tolist() == [Status.INVALID_INPUT] * 3
    with pytest.raises(ValueError, match="INVALID_INPUT"):
        reflin.predict(state, X)
    with pytest.raises(ValueError, match="INVALID_INPUT"):
        reflin.decision_function(state, X)


@pytest.mark.parametrize("classes", [1, 2.0, 1001, [0, 1, 2]])
def test_classes_is_a_count(classes):
    with pytest.raises(ValueError, match="classes must be a whole number from 2 to 1,000"):
        reflin.solve(reflin.Fisher(), X, y, classes=classes)
