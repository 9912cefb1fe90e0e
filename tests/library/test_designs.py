"""One conformance suite: every back end against the plain dense one, and against the twins."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reflin
from reflin._api import pure
from reflin._core.design import Design, Samples
from reflin._core.state import Origin
from reflin._designs import blocks, choice
from reflin._designs.blocks import Tuning
from reflin._designs.dense import Dense
from reflin._linalg import factorise
from support import ALL_METHODS, column_error, ending, name_of, twin_of, vector

# With these sizes 44 rows make several blocks of every kind, the last of them cut short.
SMALL = {"block_entries": 1, "max_rows": 8, "panel_columns": 8, "small_work": 0, "kernel_rows": 0}
N, D = 44, 33
BACK_ENDS = {  # the type of X, the platform, the entries that pixel kernels need, sharded
    "Blocks": (float, "cpu", 0, False),
    "Blocks-tpu": (float, "tpu", 0, False),
    "Pixels": (np.uint8, "cpu", 2**30, False),
    "Pixels-gpu": (np.uint8, "gpu", 0, False),  # its kernel is interpreted
    "ManyPixels": (np.uint8, "cpu", 0, False),
    "Sharded": (float, "cpu", 0, True),
    "ShardedPixels": (np.uint8, "cpu", 0, True),
}
SAMPLE = ("Blocks", "Blocks-tpu")  # for plain `pytest`
seeds = st.integers(0, 10**6)


@pytest.fixture(
    scope="module",
    params=[pytest.param(x, marks=[] if x in SAMPLE else pytest.mark.slow) for x in BACK_ENDS],
)
def place(request):
    """A function that puts X, t and weights where this back end will be chosen for them."""
    dtype, where, entries, sharded = BACK_ENDS[request.param]
    tuning = Tuning(cpu=where == "cpu", gpu=where == "gpu", kernel_entries=entries, **SMALL)

    def put(X, t, weight):
        X, t = X.astype(dtype), t.astype(float)
        arrays = reflin.shard(X, t, sample_weight=weight) if sharded else (X, t, weight)
        assert type(choice.design(arrays[0], t.dtype)).__name__ == request.param.split("-")[0]
        return arrays

    with pytest.MonkeyPatch.context() as patch, jax.enable_x64(True):
        patch.setattr(choice, "CPU", tuning)
        yield put


def pixel_set(seed, dependent=1, n=N, d=D):
    """With a constant column, some dependent ones, and a few absent rows."""
    random = np.random.default_rng(seed)
    X = random.integers(0, random.choice([4, 128]), (n, d))
    X[:, 1 : 1 + dependent] = X[:, :1] + X[:, -dependent:]
    X[:, d // 2] = 255
    t = random.permutation(np.where(np.arange(n) < random.integers(8, n - 8), 1, -1))
    return X, t, random.permutation(np.arange(n) >= 3)


def task(arrays, X=None):
    weight = arrays[2].astype(float)
    return Samples(X or choice.design(arrays[0], weight.dtype), arrays[1], weight, None, True)


def reference(X, t, weight):
    return task((X, t.astype(float), weight), Dense(X.astype(float), np.dtype(float)))


@jax.jit
def operations(Y, a, c, order):
    """All of these are exact on whole numbers."""
    X, rule = Y.X, reflin.Perceptron(margin=3.0)._rule()
    dual = Y.replace(X=X.dual(X.gram()))
    expansion, rho = dual.sweep(rule, dual.X.expand(a, 1.0, 0 * c))
    by_rows, _ = Design.sweep(dual.X, rule, dual, dual.X.expand(a, 1.0, 0 * c), None)
    return {
        "scores": (X.zeros(), X.scores(a), X.score(a, order[0]), X.scores_and_sizes(a)),
        "sums": (X.combine(c), X.add(a, order[0], c[0]), X.squares(), X.combined_sizes(c)),
        "gradient": Y.gradient(lambda m, b: (m - b) ** 2, a, c),
        "shuffled": Y.sweep(rule, a, order),
        "primal": Y.sweep(rule, a),
        "dual": (dual.X.primal(expansion), rho),
        "expansions": (expansion, by_rows),
    }


@settings(max_examples=10)
@given(seeds)
def test_each_operation_has_the_references_bits(place, seed):
    data, random = pixel_set(seed), np.random.default_rng(seed)
    others = 1.0 * random.integers(-9, 9, D + 1), 1.0 * random.integers(-9, 9, N)
    ours, plain = (
        jax.device_get(operations(Y, *others, np.random.default_rng(seed).permutation(N)))
        for Y in (task(place(*data)), reference(*data))
    )
    np.testing.assert_equal(ours, plain)
    np.testing.assert_equal(ours["dual"], plain["primal"])
    np.testing.assert_equal(*ours["expansions"])


@pytest.mark.slow
def test_both_factorisations_are_reached_and_give_the_references_scatter(place, monkeypatch):
    routes, attempt = [], factorise._from_scatter

    def noted(*arguments, k):
        factor, trusted = attempt(*arguments, k=k)
        routes.append(bool(trusted))
        return factor, trusted

    monkeypatch.setattr(factorise, "_from_scatter", noted)
    for seed in range(6):
        X, t, weight = pixel_set(seed, n=150, d=122)
        if seed % 2:  # more dependent columns than the quick route can take from the rows
            X, t, weight = pixel_set(seed, dependent=60, n=150, d=122)
        ours, plain = (
            Y.X.scatter(Y).factorised()
            for Y in (task(place(X, t, weight)), reference(X, t, weight))
        )
        centred = np.vstack([x - x.mean(0) for x in (X[weight & (t == k)] for k in (-1, 1))])
        assert ours.rank == plain.rank
        for root in (np.asarray(ours.factor.root), np.asarray(plain.factor.root)):
            np.testing.assert_allclose(root.T @ root, centred.T @ centred, rtol=1e-11, atol=1e-8)
    assert set(routes) == {True, False}


@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
@pytest.mark.slow
@settings(max_examples=4)
@given(seeds)
def test_every_method_gives_the_references_answer_and_the_twins(place, method, seed):
    X, t, weight = pixel_set(seed, n=28, d=10)
    run = {} if method.name in ("fisher", "least-squares") else {"max_steps": 2}
    twin, (*arrays, placed) = twin_of(method, X[weight], t[weight], **run), place(X, t, weight)
    ours = reflin.solve(method, *arrays, sample_weight=placed, **run)
    plain = reflin.solve(method, 1.0 * X, t, sample_weight=weight, backend="dense", **run)
    for result in (ours, plain):
        assert ending(result) == ending(twin)
        assert column_error(vector(result), vector(twin), X) < 1e-11


@pytest.mark.slow
@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_fit_can_choose_the_dense_back_end(method, monkeypatch):
    monkeypatch.setattr(choice, "tuning_for", None)  # every other back end needs it
    X, t, _ = pixel_set(0, n=20, d=4)
    model = reflin.fit(method, X, t, max_steps=2, backend="dense")
    twin = twin_of(method, X, t, **({} if model.steps == 1 else {"max_steps": 2}))
    assert ending(model) == ending(twin)
    assert column_error(vector(model), vector(twin), X) < 1e-11
    with pytest.raises(ValueError, match="backend must be one of"):
        reflin.fit(method, X, t, backend="plain")


def test_the_back_end_follows_the_data_and_not_the_default_platform(monkeypatch):
    device = jax.devices("cpu")[2]
    X = jax.device_put(np.zeros((8, 2), np.float32), device)
    monkeypatch.setattr(choice, "CPU", blocks.CPU)  # `place` may still be in force
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    signs = np.ones(8)
    assert pure._as_samples(reflin.Fisher(), X, signs, None, Origin())[1].X.tuning.cpu
    assert pure._as_samples(reflin.Fisher(), np.asarray(X), signs, None, Origin())[1].X.tuning.gpu


@pytest.mark.parametrize("multiclass", ["ovr", "ovo"])
@pytest.mark.parametrize("by_default", [True, False])
def test_every_task_runs_on_the_default_device_or_where_x_lies(multiclass, by_default, monkeypatch):
    device, seen, prepare = jax.devices("cpu")[2], set(), reflin.BatchPerceptron._prepare

    def noted(method, Y):
        seen.update(Y.X.squares().devices())
        return prepare(method, Y)

    monkeypatch.setattr(reflin.BatchPerceptron, "_prepare", noted)
    X = np.arange(12, dtype=np.float32).reshape(6, 2)
    with jax.default_device(device if by_default else None):
        X = X if by_default else jax.device_put(X, device)
        reflin.fit(
            reflin.BatchPerceptron(), X, np.arange(6) % 3, multiclass=multiclass, max_steps=1
        )
    assert seen == {device}
