"""Floats with fewer bits: a TPU's float64, as far as a CPU can show, and float32."""

import re

import jax
import jax.export
import numpy as np
import pytest

import reflin
from reflin._core import numerics
from reflin_oracle import textbook
from support import ALL_METHODS, clouds, column_error, ending, name_of, twin_of, vector

# What a TPU's compiler is known to refuse, though `jax.export` takes it.
NOT_ON_A_TPU = r"(reduce_precision|bitcast_convert).*f64|LuDecomposition|geqp3|triton"
# Separable, by a gap that float32 and a TPU both round away.
CLOSE_X, CLOSE_T = np.array([[0], [1], [1 + 2.0**-50], [2]]), np.array([-1, -1, 1, 1])


@pytest.fixture
def as_on_a_tpu(monkeypatch):
    monkeypatch.setattr(numerics, "platform", lambda: "tpu")
    with jax.default_matmul_precision("highest"):  # a key of `jit`, so no other test gets this code
        yield


def refused_by_a_tpu(function):
    types = jax.ShapeDtypeStruct((600, 200), float), jax.ShapeDtypeStruct((600,), np.int8)
    with numerics.x64():
        text = jax.export.export(jax.jit(function), platforms=["tpu"])(*types).mlir_module()
    return re.findall(NOT_ON_A_TPU, re.sub(r"#loc.*", "", text))


@pytest.mark.slow
@pytest.mark.parametrize("method", [m for m in ALL_METHODS if not m._sequential], ids=name_of)
def test_nothing_is_lowered_that_a_tpu_is_known_to_refuse(method, as_on_a_tpu):
    assert not refused_by_a_tpu(lambda X, t: reflin.step(method, reflin.init(method, X, t), X, t).a)


def test_such_an_operation_would_be_seen():
    assert refused_by_a_tpu(lambda X, t: numerics.power_of_two_above(X))


def test_a_tpus_scales_are_powers_of_two_in_float32s_range(as_on_a_tpu):
    with numerics.x64():
        scales = numerics.power_of_two_above(jax.numpy.array([0, 0.3, 255, 3e38]))
    assert scales.tolist() == [1, 0.5, 512, 2.0**126]


@pytest.mark.filterwarnings("ignore::reflin.ConditioningWarning")
def test_no_rank_rests_on_bits_that_a_tpu_lacks(request):
    X, labels = clouds(12, 2)
    X[:, 1] = X[:, 0] + 2.0**-44 * X[:, 1]
    assert reflin.fit(reflin.LeastSquares(), X, labels).rank == 3
    request.getfixturevalue("as_on_a_tpu")
    assert reflin.fit(reflin.LeastSquares(), X, labels).rank == 2


@pytest.mark.parametrize("size", [1e39, 1e-40, 1e-300])
def test_a_feature_beyond_the_range_is_refused(size, request):
    X, labels = clouds(12, 2)
    X[:, 1] *= size
    with pytest.raises(ValueError, match=r"column 1 .* float32 .* Rescale"):
        reflin.fit(reflin.Perceptron(), X, labels, dtype="float32")
    request.getfixturevalue("as_on_a_tpu")
    with pytest.raises(ValueError, match=r"column 1 .* float64 on this device"):
        reflin.fit(reflin.Perceptron(), X, labels)


@pytest.mark.parametrize("dtype", ["float16", "int32", "single precision", None])
def test_other_types_are_refused(dtype):
    with pytest.raises(ValueError, match='dtype must be "float64" or "float32"'):
        reflin.fit(reflin.Perceptron(), CLOSE_X, CLOSE_T, dtype=dtype)


@pytest.mark.slow
@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_float32_gives_the_twins_answer_to_its_own_precision(method):
    X, labels = clouds(20, 3)
    model = reflin.fit(method, X, labels, max_steps=2, dtype="float32")
    twin = twin_of(method, X, 2 * labels - 1, **({} if model.steps == 1 else {"max_steps": 2}))
    assert ending(model) == ending(twin)
    assert 1e-10 < column_error(vector(model), vector(twin), X) < 1e-5
    assert model.weights.dtype == np.float64


def test_rounding_the_data_proves_no_overlap():
    assert textbook.ho_kashyap(CLOSE_X.round(), CLOSE_T).status == "not_separable"
    endings = [
        reflin.fit(reflin.HoKashyap(), X, CLOSE_T, dtype=np.float32).status
        for X in (CLOSE_X.round(), CLOSE_X)
    ]
    assert endings == [reflin.Status.NOT_SEPARABLE, reflin.Status.STALLED]


def test_float32_warns_of_a_condition_number_that_float64_bears():
    X, labels = clouds(20, 3)
    X[:, 1] = X[:, 0] + 2e-4 * X[:, 1]
    reflin.fit(reflin.LeastSquares(), X, labels)
    with pytest.warns(reflin.ConditioningWarning, match="of their 7 digits"):
        reflin.fit(reflin.LeastSquares(), X, labels, dtype="float32")


def test_a_model_in_float32_is_saved_and_goes_on_in_float64(tmp_path):
    X, labels = clouds(20, 3, classes=3)
    X = np.round(4 * X)
    begun = reflin.fit(reflin.Perceptron(), X, labels, max_steps=1, dtype="float32")
    reflin.save(begun, tmp_path / "model.json")
    for start in (begun, reflin.load(tmp_path / "model.json")):
        model = reflin.fit(reflin.Perceptron(), X, labels, max_steps=2, start=start)
        twin = textbook.perceptron(X, np.where(labels == 0, 1, -1), max_steps=3)
        assert [*model.weights[0], model.bias[0]] == vector(twin).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "errors", "tolerance"),
    [(reflin.Perceptron(), 149, 0), (reflin.LeastSquares(), 91, 1e-4), (reflin.Fisher(), 92, 1e-4)],
    ids=["perceptron", "least-squares", "fisher"],
)
def test_float32_on_mnist(method, errors, tolerance):
    X, labels, test_X, test_labels, *_ = reflin.datasets.mnist("5v8")
    narrow, wide = (
        reflin.fit(method, X, labels, positive=5, max_steps=20, dtype=dtype)
        for dtype in ("float32", "float64")
    )
    assert (reflin.predict(narrow, test_X) != test_labels).sum() == errors
    assert narrow.rank == wide.rank
    ours, theirs = (reflin.decision_function(model, X) for model in (narrow, wide))
    assert np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max()
