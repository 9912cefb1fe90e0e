"""The dual perceptron with a kernel, against its twin and the formulas in NumPy."""

import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import reflin
from reflin._designs import choice
from support import clouds, ending, twin_of

XOR, XOR_T = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([-1, 1, 1, -1])
SQUARE = reflin.DualPerceptron(kernel="poly", degree=2, gamma=1)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(choice, "CPU", choice.CPU._replace(max_rows=8))


def coefficients(model):
    """For every row."""
    counts = np.atleast_2d(model.counts)
    whole = np.zeros(counts.shape)
    whole[:, counts.any(axis=0)] = model.coefficients
    return whole


def test_xor_is_solved_with_the_twins_counts_and_can_be_continued():
    twin, model = twin_of(SQUARE, XOR, XOR_T), reflin.fit(SQUARE, XOR, XOR_T, max_steps=2)
    model = reflin.fit(SQUARE, XOR, XOR_T, start=model)
    assert (ending(model), tuple(model.counts)) == (ending(twin), twin.counts)
    assert (model.status, model.weights) == (reflin.Status.CONVERGED, None)
    expected = (XOR @ XOR.T + 1) ** 2 @ np.array(twin.weights, float)
    assert reflin.decision_function(model, XOR).tolist() == expected.tolist()
    assert reflin.predict(model, sparse.csr_array(XOR)).tolist() == XOR_T.tolist()
    for other in ((XOR + 1, XOR_T), (XOR, -XOR_T)):
        with pytest.raises(ValueError, match="same rows"):
            reflin.fit(SQUARE, *other, start=model)
    with pytest.raises(ValueError, match="no weights"):
        reflin.plot.weights(model)
    with pytest.raises(ValueError, match="same kernel"):
        reflin.fit(reflin.Perceptron(), XOR, XOR_T, start=model)
    with pytest.raises(ValueError, match="curved"):
        reflin.signed_distance(model, XOR)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "run"),
    [
        ({"kernel": "rbf", "keep": "average", "rate": 0.3}, {}),
        pytest.param({"kernel": "poly", "keep": "best"}, {"trace": True}, marks=pytest.mark.slow),
        pytest.param({"kernel": "rbf"}, {"backend": "dense"}, marks=pytest.mark.slow),
    ],
)
def test_each_class_in_many_blocks_is_its_twin(small_blocks, options, run):
    method, (X, labels) = reflin.DualPerceptron(**options), clouds(29, 3, classes=3)
    X += 1e6 * (method.kernel == "rbf")
    model = reflin.fit(method, X, labels, max_steps=2, **run)
    model = reflin.fit(method, X, labels, max_steps=2, start=model, **run)
    twins = [twin_of(method, X, np.where(labels == k, 1, -1), max_steps=4) for k in range(3)]
    assert model.counts.tolist() == [list(twin.counts) for twin in twins]
    exact = np.array([twin.weights for twin in twins], float)
    np.testing.assert_allclose(coefficients(model), exact, rtol=1e-12)
    Z, gamma = X[::-1] + 0.25, model.method.gamma
    rbf = method.kernel == "rbf"
    assert gamma == pytest.approx(1 / (X.var(axis=0).sum() if rbf else np.abs(X).max() ** 2))
    K = np.exp(-gamma * cdist(Z, X, "sqeuclidean")) if rbf else (gamma * Z @ X.T + 1) ** 3
    np.testing.assert_allclose(reflin.decision_function(model, Z), K @ exact.T, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_pairs_of_pixels_match_a_plain_loop(kernel):
    random = np.random.default_rng(0)
    X, labels = random.integers(0, 256, (1000, 60)).astype(np.uint8), random.integers(0, 3, 1000)
    method = reflin.DualPerceptron(kernel=kernel, gamma=2**-16)
    model = reflin.fit(method, X, labels, multiclass="ovo", max_steps=1)
    model = reflin.fit(method, X, labels, multiclass="ovo", max_steps=1, start=model)
    x = X / 256
    K = (x @ x.T + 1) ** 3 if kernel == "poly" else np.exp(-cdist(x, x, "sqeuclidean"))
    c = np.zeros(1000)
    for i in np.tile(np.flatnonzero(labels != 1), 2):
        c[i] += (labels[i] - 1) * ((labels[i] - 1) * K[i] @ c <= 0)
    assert coefficients(model)[1].tolist() == c.tolist()
    np.testing.assert_allclose(reflin.decision_function(model, X)[:, 1], K @ c, atol=1e-8)


@pytest.mark.slow
def test_the_pure_door_maps_differentiates_and_keeps_to_its_rows():
    def counts(gamma):
        return reflin.solve(dataclasses.replace(SQUARE, gamma=gamma), XOR, XOR_T).counts

    twins = [twin_of(dataclasses.replace(SQUARE, gamma=g), XOR, XOR_T) for g in (1, 2)]
    assert jax.vmap(counts)(np.array([1.0, 2.0])).tolist() == [list(x.counts) for x in twins]

    def first(rate):
        return reflin.solve(dataclasses.replace(SQUARE, rate=rate), XOR, XOR_T, max_steps=20).a[0]

    assert float(jax.grad(first)(0.5)) == twins[0].weights[0]
    assert reflin.predict(reflin.solve(SQUARE, XOR, XOR_T), XOR).tolist() == XOR_T.tolist()
    state = reflin.step(SQUARE, reflin.init(SQUARE, XOR, XOR_T), XOR, XOR_T)
    assert state.status == reflin.Status.RUNNING
    assert reflin.step(SQUARE, state, XOR + 1, XOR_T).status == reflin.Status.INVALID_INPUT


def test_a_kernel_model_is_saved(tmp_path):
    sample = Path(__file__).parents[1] / "formats" / "model-2-kernel.json"
    model = reflin.fit(SQUARE, XOR, XOR_T)
    reflin.save(model, tmp_path / "kernel.json")
    for loaded in map(reflin.load, (tmp_path / "kernel.json", sample)):
        assert (loaded.method, loaded.counts.tolist()) == (SQUARE, model.counts.tolist())
        np.testing.assert_equal(*(reflin.decision_function(x, XOR / 3) for x in (loaded, model)))


def test_the_boundary_of_xor_is_drawn_curved():
    ax = reflin.plot.boundary(reflin.fit(SQUARE, XOR, XOR_T), XOR, XOR_T)
    points = ax.collections[-1].get_paths()[0].vertices
    assert np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] > 1


@pytest.mark.parametrize(
    ("options", "run", "message"),
    [
        ({"kernel": "poly", "degree": 0}, {}, "degree"),
        ({"degree": 2}, {}, "need kernel"),
        ({"kernel": "rbf", "gamma": 0}, {}, "gamma"),
        ({"kernel": "poly", "coef0": -1}, {}, "coef0"),
        ({"kernel": "rbf"}, {"bias": False}, "no separate bias"),
        ({"kernel": "rbf", "gamma": 1}, {"start": [1, 1, 1]}, "same kernel"),
        ({"kernel": "rbf"}, {"X": sparse.csr_array(XOR)}, "sparse"),
    ],
)
def test_a_bad_option_is_named(options, run, message):
    with pytest.raises(ValueError, match=message):
        reflin.fit(reflin.DualPerceptron(**options), **{"X": XOR, "labels": XOR_T} | run)


@pytest.mark.slow
def test_one_pass_over_the_ten_digits_gives_the_published_errors(data_dir):
    data = reflin.datasets.mnist("digits", data=data_dir / "mnist")
    method = reflin.DualPerceptron(kernel="poly", degree=4, keep="average")
    model = reflin.fit(method, data.train_images, data.train_labels, max_steps=1)
    assert (model.method.gamma, len(model.support_vectors)) == (1 / 255**2, 6174)
    assert (reflin.predict(model, data.test_images) != data.test_labels).sum() == 228
