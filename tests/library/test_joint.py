"""The joint rule for K classes, against its twin and its bound."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import reflin
import reflin_oracle
from reflin_oracle import proofs, textbook
from support import clouds, vector

# The middle class lies between the others, so no line parts it from the rest.
X, LABELS = np.array([[-3.0, 1], [-2, 0], [0, 1], [0, -1], [2, 0], [3, 1]]), np.arange(6) // 2


def rows(model):
    return np.column_stack([model.weights, model.bias])


def test_it_separates_within_its_bound_what_one_against_the_rest_cannot():
    assert not reflin_oracle.separability(X, np.where(LABELS == 1, 1, -1)).separable
    model = reflin.fit(reflin.Perceptron(), X, LABELS, multiclass="joint", max_steps=1)
    model = reflin.fit(reflin.Perceptron(), X, LABELS, multiclass="joint", start=model)
    twins = textbook.joint_perceptron(X, LABELS)
    assert model.status == (reflin.Status.CONVERGED,) * 3
    assert reflin.predict(model, X).tolist() == LABELS.tolist()
    assert rows(model).tolist() == [list(twin.a) for twin in twins]
    assert (model.steps[0], model.updates[0]) == (twins[0].steps, twins[0].updates)

    bound = proofs.joint_bound(X, LABELS)
    assert bound.squared_radius == 2 * (3**2 + 1 + 1)
    assert twins[0].updates <= bound.corrections == bound.squared_radius // bound.squared_margin
    path = np.hstack([[entry.a for entry in twin.corrections] for twin in twins])
    assert bound.violation(path, tolerance=0) is None
    assert "too little" in bound.violation(-path)
    with pytest.raises(ValueError, match="never stops"):
        proofs.joint_bound(X, np.arange(6) % 3)


def test_one_correction_moves_the_class_and_the_first_of_its_rivals():
    twins = textbook.joint_perceptron([[2], [0], [0]], [1, 0, 2], rate=0.5, max_steps=1)
    assert [twin.corrections[0].a for twin in twins] == [(-1, -0.5), (1, 0.5), (0, 0)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "kind", "bias"),
    [
        ({"keep": "average", "rate": 0.25, "margin": 1}, np.array, True),
        ({"keep": "average", "order": "restart"}, sparse.csr_array, False),
        ({"keep": "best", "decay": True}, sparse.csr_array, True),
    ],
)
def test_its_options_and_its_trace_are_the_twins(options, kind, bias):
    (X, labels), run = clouds(30, 3, classes=4), {"bias": bias, "max_steps": 5}
    run["start"] = np.arange(16.0).reshape(4, 4) % 3 * [1, 1, 1, bias]
    method = reflin.Perceptron(**options)
    model = reflin.fit(method, kind(X), labels, multiclass="joint", trace=True, **run)
    twins = textbook.joint_perceptron(X, labels, **options, **run)
    np.testing.assert_allclose(rows(model), [vector(twin) for twin in twins], atol=1e-13)
    np.testing.assert_equal(model.trace[2].weights[-1], model.weights[2])
    assert model.trace[0].errors[-1] == (reflin.predict(model, X) != labels).sum()


def test_it_is_saved_and_belongs_to_the_perceptron(tmp_path):
    model = reflin.fit(reflin.Perceptron(), X, LABELS, multiclass="joint")
    reflin.save(model, tmp_path / "m.json")
    for path in (tmp_path / "m.json", Path(__file__).parents[1] / "formats/model-2-joint.json"):
        loaded = reflin.load(path)
        assert (loaded.multiclass, rows(loaded).tolist()) == ("joint", rows(model).tolist())
    with pytest.raises(ValueError, match="not of fisher"):
        reflin.fit(reflin.Fisher(), X, LABELS, multiclass="joint")
