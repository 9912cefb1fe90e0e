import dataclasses
import json
from pathlib import Path

import jax
import numpy as np
import pytest

import reflin
from support import SEPARABLE_T, SEPARABLE_X, twin_of, vector

X, t = SEPARABLE_X, SEPARABLE_T
SAMPLE = Path(__file__).parents[1] / "formats" / "model-1.json"


@pytest.mark.parametrize(
    ("method", "labels", "options"),
    [
        (reflin.Perceptron(rate=0.1), t, {"trace": True, "feature_names": ["=1+1", "[red]"]}),
        (reflin.DualPerceptron(), t > 0, {}),
        (reflin.Fisher(threshold="bayes", priors=(0.3, 0.7)), np.where(t > 0, "五", "inf"), {}),
        (reflin.Fisher(), np.arange(8, dtype=np.uint8) % 3, {}),
        (
            reflin.Perceptron(),
            np.array(list("abcabcab"), object),
            {"multiclass": "ovo", "trace": True, "max_steps": 3},
        ),
    ],
)
def test_a_model_round_trips_exactly(tmp_path, method, labels, options):
    model = reflin.fit(method, X / 3, labels, **options)
    reflin.save(model, tmp_path / "model.json")
    loaded = reflin.load(tmp_path / "model.json")
    model = dataclasses.replace(model, _device=None)  # of this process, and so not stored
    for field in dataclasses.fields(model):
        np.testing.assert_equal(getattr(loaded, field.name), getattr(model, field.name))
    assert loaded.classes.dtype == model.classes.dtype


def test_a_key_and_an_infinite_criterion_survive(tmp_path):
    shuffled = reflin.fit(reflin.Perceptron(order="shuffle", seed=jax.random.key(3)), X, t)
    reflin.save(shuffled, tmp_path / "model.json")
    again = reflin.fit(reflin.load(tmp_path / "model.json").method, X, t)
    assert vector(again).tolist() == vector(shuffled).tolist()

    certain = reflin.fit(reflin.Fisher(threshold="bayes"), [[0, 0], [1, 1]], [0, 1])
    reflin.save(certain, tmp_path / "model.json")
    assert reflin.posterior(reflin.load(tmp_path / "model.json"), [[0.4, 0.4]]).tolist() == [[1, 0]]


def test_the_stored_sample_of_version_1_opens_whole():
    model = reflin.load(SAMPLE)
    assert model.method == reflin.Fisher(threshold="bayes", priors=(0.25, 0.75))
    assert (model.classes.tolist(), model.feature_names) == (["no", "yes"], ("width", "height"))
    assert (model.status, model.rank, model.trace.errors.tolist()) == (
        reflin.Status.CONVERGED,
        2,
        [0],
    )
    exact = vector(twin_of(model.method, X, t))
    np.testing.assert_allclose(vector(model), exact, rtol=1e-14)
    odds = np.exp(6 * (X @ exact[:-1] + exact[-1]))
    np.testing.assert_allclose(reflin.posterior(model, X)[:, 1], odds / (1 + odds), rtol=1e-12)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "newer model format 4"),
        ({"version": "1"}, "version"),
        ({"format": "other"}, "not a reflin model"),
        ({"weights": [1.0]}, "damaged"),
        ({"weights": [1.0, "nan"]}, "weights"),
        ({"weights": [1.0, None]}, "weights"),
        ({"bias": [1.0]}, "bias"),
        ({"bias": "1.5"}, "bias"),
        ({"steps": 1.5}, "steps"),
        ({"steps": 10**30}, "damaged"),
        ({"classes": ["a", "a"]}, "classes"),
        ({"classes": ["a", "b", "c"]}, "multiclass"),
        ({"label_type": "U999999999"}, "unknown"),
        ({"method": "svm"}, "unknown"),
        ({"options": {"rate": 1}}, "rate"),
        ({"options": {"shrinkage": 7}}, "shrinkage"),
        ({"standard": None}, "standard"),
        ({"run": {}}, "run"),
        ({"status": "fine"}, "unknown"),
        ({"feature_names": ["a", 1]}, "feature_names"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, changes, message):
    (tmp_path / "m.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | changes))
    with pytest.raises(ValueError, match=message):
        reflin.load(tmp_path / "m.json")


@pytest.mark.parametrize(
    "content", [b"", b"\x80\x04pickle", b"[" * 100_000, SAMPLE.read_bytes()[:99]], ids=len
)
def test_what_is_not_json_is_refused(tmp_path, content):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(ValueError, match="not JSON"):
        reflin.load(tmp_path / "m.json")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "m.json").write_text("earlier")
    model = reflin.fit(reflin.Perceptron(), X, np.where(t > 0, b"a", b"b"))
    with pytest.raises(ValueError, match="text, numbers or booleans"):
        reflin.save(model, tmp_path / "m.json")
    assert (tmp_path / "m.json").read_text() == "earlier"
