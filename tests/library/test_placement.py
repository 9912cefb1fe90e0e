"""Where `fit` works, with a stand-in for a GPU."""

import types

import jax
import pytest
from scipy import sparse

import reflin
from reflin._api import inputs, placement
from reflin._designs.sweeps import gpu
from support import clouds, column_error, twin_of, vector

CARD = types.SimpleNamespace(platform="gpu", device_kind="A card")


def has_no_cpu(backend=None):
    if backend == "cpu":
        raise RuntimeError("Unknown backend cpu")
    return jax.devices()


def test_with_no_kernel_the_perceptron_takes_the_cpu_and_says_so(monkeypatch):
    monkeypatch.setattr(gpu, "has_kernel", lambda _: False)
    (X, y), method = clouds(20, 3), reflin.Perceptron()
    model = reflin.fit(method, X, y, max_steps=2, devices=[CARD])
    assert model.device == "cpu"
    assert (
        column_error(vector(model), vector(twin_of(method, X, 2 * y - 1, max_steps=2)), X) < 1e-12
    )


@pytest.mark.parametrize(
    ("method", "entries", "joint", "has_kernel", "stays"),
    [
        (reflin.Perceptron(), 784, False, True, True),
        (reflin.Perceptron(), 7840, False, False, False),
        (reflin.Perceptron(), 7840, True, True, False),
        (reflin.Perceptron(), 10**5, False, False, True),
        (reflin.DualPerceptron(kernel="rbf"), 784, False, False, True),
        (reflin.Fisher(), 784, False, False, True),
    ],
)
def test_only_work_that_would_go_row_by_row_leaves_the_gpu(
    method, entries, joint, has_kernel, stays, monkeypatch
):
    monkeypatch.setattr(gpu, "has_kernel", lambda _: has_kernel)
    assert (placement.quickest(method, [CARD], entries, joint) == [CARD]) == stays


def test_a_jax_with_no_cpu_uses_what_it_has(monkeypatch):
    monkeypatch.setattr(jax, "local_devices", has_no_cpu)
    assert placement.quickest(reflin.Perceptron(), [CARD], 2, joint=True) == [CARD]
    model = reflin.fit(reflin.Perceptron(), sparse.csr_array([[1.0], [-1.0]]), [1, 0])
    assert vector(model).tolist() == [2, 0]


def test_the_model_counts_the_devices_that_worked():
    X, y = clouds(27, 2, classes=3)
    model = reflin.fit(reflin.Perceptron(), X, y, max_steps=1, devices=jax.devices("cpu"))
    assert model.device == "3 x cpu"


@pytest.mark.slow
def test_an_array_on_an_accelerator_is_fitted_where_it_lies(monkeypatch):
    X, y = clouds(9000, 4)
    with jax.enable_x64(True):
        resident = jax.device_put(X + 1e4)
    monkeypatch.setattr(placement, "platform", lambda _: "gpu")
    monkeypatch.setattr(inputs, "as_matrix", None)
    model = reflin.fit(reflin.Fisher(), resident, y)
    assert (
        column_error(vector(model), vector(twin_of(reflin.Fisher(), X + 1e4, 2 * y - 1)), X) < 1e-9
    )
