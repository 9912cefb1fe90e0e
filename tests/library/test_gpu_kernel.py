"""The GPU's way with a pass, its kernel interpreted on the CPU; and the trial that guards it."""

import importlib.util
import warnings

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reflin
from reflin._designs import choice
from reflin._designs.blocks import Tuning
from reflin._designs.sweeps import gpu
from support import ending, twin_of, vector

HAS_TRITON = importlib.util.find_spec("jax.experimental.pallas.triton") is not None
needs_triton = pytest.mark.skipif(not HAS_TRITON, reason="this JAX has no Triton back end")
RULES = [
    reflin.Perceptron(margin=1.0, keep="average"),
    pytest.param(reflin.Perceptron(decay=True, margin=0.3), marks=pytest.mark.slow),
    pytest.param(reflin.Perceptron(order="restart", strict=True, margin=1), marks=pytest.mark.slow),
    pytest.param(reflin.VariableStepPerceptron(), marks=pytest.mark.slow),
]


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """With blocks of this many rows. Each test has its own number, so that JAX traces anew."""

    def tune(rows):
        tuning = Tuning(cpu=False, gpu=True, block_entries=2**10, max_rows=rows)
        monkeypatch.setattr(choice, "CPU", tuning)
        monkeypatch.setattr(gpu, "faults", {})

    return tune


def samples(seed, classes):
    random = np.random.default_rng(seed)
    return 1.0 * random.integers(-3, 4, (30, 4)), random.permutation(np.arange(30) % classes)


def assert_is_the_twins(method, X, labels):
    model = reflin.fit(method, X, labels, max_steps=3)
    twin = twin_of(method, X, 2 * labels - 1, max_steps=3)
    assert ending(model) == ending(twin)
    assert vector(model).tolist() == vector(twin).tolist()


@needs_triton
@pytest.mark.parametrize("method", RULES, ids=repr)
def test_ten_classes_at_once_make_the_twins_corrections(method, as_on_a_gpu):
    as_on_a_gpu(rows=7)

    @settings(max_examples=5)
    @given(st.integers(0, 10**6))
    def check(seed):
        X, labels = samples(seed, classes=10)
        begun = reflin.fit(method, X, labels, max_steps=1)
        model = reflin.fit(method, X, labels, max_steps=2, start=begun)
        for k in range(10):
            twin = twin_of(method, X, np.where(labels == k, 1, -1), max_steps=3)
            assert (model.steps[k], model.updates[k]) == ending(twin)[1:]
            assert model.status[k].name.lower() == twin.status
            found = np.append(model.weights[k], model.bias[k])
            np.testing.assert_allclose(found, vector(twin), rtol=1e-12, atol=1e-13)

    check()
    assert list(gpu.faults.values()) == [None]


@needs_triton
@pytest.mark.slow
def test_solve_has_the_references_bits_for_ten_classes_shuffled_by_a_key(as_on_a_gpu):
    as_on_a_gpu(rows=8)
    method, data = reflin.Perceptron(order="shuffle", seed=jax.random.key(1)), samples(0, 10)
    ours, plain = (
        reflin.solve(method, *data, classes=10, max_steps=3, backend=backend)
        for backend in ("tuned", "dense")
    )
    np.testing.assert_array_equal(ours.a, plain.a)
    assert list(gpu.faults.values()) == [None]


def test_a_kernel_is_to_be_had_exactly_where_jax_has_triton():
    assert gpu.has_kernel(jax.devices()[0]) == HAS_TRITON


def broken(rule, block):
    raise RuntimeError("no such architecture\nand a long log")


def blind_to_ties(rule, block):
    return gpu.in_turn(rule, block._replace(scores=block.scores + block.t * 1e-6))


@pytest.mark.parametrize(
    ("rows", "kernel", "message"),
    [(3, broken, r"does not run on cpu .*architecture\)"), (4, blind_to_ties, "wrong answers")],
)
def test_a_bad_kernel_is_reported_once_and_not_used(
    rows, kernel, message, as_on_a_gpu, monkeypatch
):
    as_on_a_gpu(rows)
    monkeypatch.setattr(gpu, "in_one_kernel", kernel)
    with pytest.warns(RuntimeWarning, match=message):
        assert_is_the_twins(reflin.Perceptron(), *samples(0, classes=2))
    X, labels = samples(1, classes=2)
    with warnings.catch_warnings(action="error"):  # more rows, so another program
        assert_is_the_twins(reflin.Perceptron(), np.vstack([X, -X]), np.tile(labels, 2))


@pytest.mark.skipif(HAS_TRITON, reason="this JAX has a Triton back end")
def test_a_jax_without_triton_takes_the_plain_path(as_on_a_gpu):
    as_on_a_gpu(rows=5)
    with pytest.warns(RuntimeWarning, match="triton"):
        assert_is_the_twins(reflin.Perceptron(), *samples(0, classes=2))
