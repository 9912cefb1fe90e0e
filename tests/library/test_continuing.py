"""A continued run is one longer run, whatever the padding and whether or not it was stored."""

import pickle

import jax
import numpy as np
import pytest

import reflin
from reflin import Status
from reflin_oracle import textbook
from support import SEPARABLE_T, SEPARABLE_X, ending, twin_of, vector

random = np.random.default_rng(0)
X, LABELS = random.integers(-4, 5, (50, 3)).astype(float), np.arange(50) % 3
T = np.where(LABELS == 1, 1, -1)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def stored(model, folder):
    reflin.save(pickle.loads(pickle.dumps(model)), folder / "model.json")
    return reflin.load(folder / "model.json")


def among_absent_rows(X, t):
    weight = np.insert(np.ones(len(t)), [0, 0, 7], 0)
    X, t = np.insert(X, [0, 0, 7], 9, axis=0), np.insert(t, [0, 0, 7], t[0])
    return {"X": X, "labels": t, "sample_weight": weight}


def assert_same(result, twin):
    assert ending(result) == ending(twin)
    np.testing.assert_allclose(vector(result), vector(twin), rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    "method",
    [
        reflin.Perceptron(keep="average", rate=0.1),
        reflin.HoKashyap(),
        slow(reflin.Perceptron(keep="pocket", decay=True, rate=0.5)),
        slow(reflin.BatchPerceptron(keep="best")),
        slow(reflin.DualPerceptron()),
        slow(reflin.LeastSquaresDescent(order="cyclic", decay=True)),
    ],
    ids=repr,
)
def test_a_stored_run_goes_on_among_any_absent_rows(method, tmp_path):
    model = reflin.fit(method, X[:20], T[:20], max_steps=2)
    padded = among_absent_rows(X[:20], T[:20])
    model = reflin.fit(method, **padded, max_steps=1, start=stored(model, tmp_path))
    model = reflin.fit(method, X[:20], T[:20], max_steps=1, start=stored(model, tmp_path))
    twin = twin_of(method, X[:20], T[:20], max_steps=4)
    assert_same(model, twin)
    assert model.counts is None or tuple(model.counts) == twin.counts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "multiclass"),
    [
        (reflin.Perceptron(keep="average"), "joint"),
        (reflin.HoKashyap(), "ovo"),
        (reflin.DualPerceptron(kernel="poly", gamma=1, keep="average"), "ovo"),
    ],
    ids=repr,
)
def test_so_do_the_runs_of_many_classes(method, multiclass, tmp_path):
    model = stored(reflin.fit(method, X, LABELS, multiclass=multiclass, max_steps=2), tmp_path)
    padded = among_absent_rows(X, LABELS)
    model = reflin.fit(method, **padded, multiclass=multiclass, max_steps=2, start=model)
    if multiclass == "joint":
        exact = (
            X
            @ (a := vector(textbook.joint_perceptron(X, LABELS, keep="average", max_steps=4)[1]))[
                :-1
            ]
            + a[-1]
        )
    else:  # the second pair is of the classes 0 and 2
        rows = LABELS != 1
        a = vector(twin_of(method, X[rows], LABELS[rows] - 1, max_steps=4))
        exact = ((X @ X[rows].T + 1) ** 3 if method._kernel else X) @ a[:-1] + a[-1]
    np.testing.assert_allclose(reflin.decision_function(model, X)[:, 1], exact, atol=1e-8)


@pytest.mark.parametrize("run", [reflin.fit, slow(reflin.solve)])
@pytest.mark.parametrize("rows", [slice(20, 40), slice(20, 50)], ids=["as many", "more"])
def test_new_rows_keep_an_average_and_drop_the_old_rows_targets(run, rows):
    with jax.enable_x64(True):
        method = reflin.HoKashyap()
        first = run(method, X[:20], T[:20], max_steps=3)
        twin = twin_of(method, X[rows], T[rows], max_steps=1, start=vector(first))
        then = run(method, X[rows], T[rows], max_steps=1, start=first)
        np.testing.assert_allclose(vector(then), vector(twin), rtol=1e-11)

        method = reflin.Perceptron(keep="average")
        then = run(
            method, X[rows], T[rows], max_steps=1, start=run(method, X[:20], T[:20], max_steps=1)
        )
        twin = twin_of(method, X[: rows.stop], T[: rows.stop], max_steps=1)
        np.testing.assert_allclose(vector(then), vector(twin), rtol=1e-11)


@pytest.mark.slow
def test_solve_goes_on_with_the_targets_of_rows_that_were_padded():
    method = reflin.HoKashyap()
    with jax.enable_x64(True):
        state = reflin.solve(method, X[:30], T[:30], sample_weight=np.arange(30) < 20, max_steps=2)
        state = reflin.solve(method, X[:20], T[:20], max_steps=2, start=state)
    assert_same(state, twin_of(method, X[:20], T[:20], max_steps=4))


@pytest.mark.parametrize("run", [reflin.fit, slow(reflin.solve)])
def test_a_run_that_had_ended_stays_so_until_the_options_change(run):
    method, data = reflin.Perceptron(keep="average"), (SEPARABLE_X, SEPARABLE_T)
    with jax.enable_x64(True):
        ended = run(method, *data)
        assert_same(run(method, *data, start=ended), twin_of(method, *data))
        wider = reflin.Perceptron(keep="average", margin=9)
        assert run(wider, *data, start=ended, max_steps=1).status == Status.MAX_STEPS


@pytest.mark.parametrize("run", [reflin.fit, slow(reflin.solve)])
def test_a_descent_towards_other_targets_is_not_taken_to_diverge(run):
    """Its J_s is higher than the last run's, but is not the same function."""
    with jax.enable_x64(True):
        first = run(reflin.LeastSquaresDescent(), X, T, max_steps=3)
        method = reflin.LeastSquaresDescent(targets="balanced")
        then = run(method, X, T, max_steps=2, start=first)
        twin = twin_of(method, X, T, max_steps=2, start=vector(first))
        assert (then.status, then.steps) == (Status.MAX_STEPS, 5)
        np.testing.assert_allclose(vector(then), vector(twin), rtol=1e-11)


@pytest.mark.slow
def test_a_run_that_ended_in_float32_goes_on_in_float64():
    method = reflin.LeastSquaresDescent()
    rough = reflin.fit(method, X, T, dtype="float32", max_steps=5000)
    assert rough.status == Status.CONVERGED
    fine = reflin.fit(method, X, T, start=rough, max_steps=5000)
    exact = vector(twin_of(reflin.LeastSquares(), X, T))
    np.testing.assert_allclose(vector(fine), exact, atol=1e-9)


def test_a_pocket_begins_with_the_weights_of_a_model_that_kept_others():
    model = reflin.fit(reflin.Perceptron(keep="average"), X, T, max_steps=20)
    pocket = reflin.Perceptron(keep="pocket")
    twin = twin_of(pocket, X, T, max_steps=1, start=vector(model))
    then = reflin.fit(pocket, X, T, max_steps=1, start=model)
    np.testing.assert_allclose(vector(then), vector(twin), rtol=1e-11)


@pytest.mark.parametrize("transform", [lambda f: f, slow(jax.jit)], ids=["eager", "jit"])
@pytest.mark.parametrize("advance", [reflin.update, slow(reflin.step)])
def test_a_batch_of_absent_rows_changes_nothing(advance, transform):
    method, advance = reflin.Perceptron(keep="average"), transform(advance)
    with jax.enable_x64(True):
        state = reflin.init(method, X[:10], T[:10])
        for first, weight in [(0, 0), (0, 1), (30, 0), (10, 1), (30, 0)]:
            batch = X[first : first + 10], T[first : first + 10]
            state = advance(method, state, *batch, sample_weight=np.full(10, weight))
    state, twin = jax.device_get(state), twin_of(method, X[:20], T[:20], max_steps=1)
    np.testing.assert_allclose(vector(state), vector(twin), rtol=1e-11)
    assert (state.steps, state.updates) == (2, twin.updates)


@pytest.mark.slow
def test_the_callers_arrays_may_be_refilled_at_once():
    batches = np.random.default_rng(1).integers(-3, 4, (12, 5000, 16)).astype(np.float32)
    signs = np.where(batches[..., 0] + np.roll(batches[..., 1], 1) > 0, 1, -1).astype(np.float32)
    # JAX shares a buffer only if it is aligned.
    spare = np.empty(batches[0].size + 16, np.float32)
    rows = spare[-spare.ctypes.data % 64 // 4 :][: batches[0].size].reshape(5000, 16)
    state, t = None, np.empty(5000, np.float32)
    for rows[:], t[:] in zip(batches, signs, strict=True):
        state = reflin.update(reflin.Perceptron(), state, rows, t)
    a = np.zeros(17)
    for y in np.c_[batches.reshape(-1, 16), np.ones(60_000)] * signs.reshape(-1, 1):
        a += y * (a @ y <= 0)
    assert state.a.tolist() == a.tolist()


def test_a_model_keeps_its_own_copy_of_the_options():
    targets = np.arange(1.0, 9)
    model = reflin.fit(reflin.LeastSquares(targets=targets), SEPARABLE_X, SEPARABLE_T)
    targets[:] = 7
    assert model.method.targets.tolist() == list(range(1, 9))


@pytest.mark.slow
@pytest.mark.parametrize("multiclass", ["ovr", "ovo", "joint"])
def test_a_shuffle_takes_no_notice_of_absent_rows(multiclass):
    method, run = reflin.Perceptron(order="shuffle", seed=1), {"multiclass": multiclass}
    first = reflin.fit(method, X, LABELS, max_steps=1, **run)
    then = reflin.fit(method, **among_absent_rows(X, LABELS), max_steps=2, start=first, **run)
    assert (
        then.weights.tolist() == reflin.fit(method, X, LABELS, max_steps=3, **run).weights.tolist()
    )
