"""The host door: labels, errors, continuing a run, and using the model."""

import numpy as np
import pandas as pd
import pytest

import reflin
from reflin import Status
from support import ALL_METHODS, SEPARABLE_T, SEPARABLE_X, clouds, ending, name_of, twin_of, vector

X, t = SEPARABLE_X, SEPARABLE_T
PERCEPTRON = reflin.Perceptron()


@pytest.mark.parametrize("pair", [("no", "yes"), (False, True), (3, 8), (-0.5, 0.5), ("五", "八")])
def test_the_later_label_is_positive_unless_named(pair):
    labels = [pair[int(sign > 0)] for sign in t]
    model = reflin.fit(PERCEPTRON, X.tolist(), labels)
    assert (model.classes.tolist(), vector(model).tolist()) == (list(pair), [3, -2, -5])
    flipped = reflin.fit(PERCEPTRON, X, labels, positive=pair[0])
    assert (flipped.classes.tolist(), vector(flipped).tolist()) == (list(pair[::-1]), [-3, 2, 5])
    assert reflin.predict(model, X).tolist() == reflin.predict(flipped, X).tolist() == labels


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64", ">i4", "float16", "float32", "object"])
def test_any_numeric_type_is_computed_in_float64(dtype):
    model = reflin.fit(PERCEPTRON, (X * 20).astype(dtype), t)
    assert model.weights.dtype == np.float64
    assert vector(model).tolist() == vector(twin_of(PERCEPTRON, X * 20, t)).tolist()


def test_scores_distances_and_ties():
    model = reflin.fit(PERCEPTRON, X, t)
    points = [[3, 2], [0, 4], [6, 0]]
    assert reflin.decision_function(model, points).tolist() == [0, -13, 13]
    assert reflin.predict(model, points).tolist() == [1, -1, 1]
    np.testing.assert_allclose(reflin.signed_distance(model, points), [0, -(13**0.5), 13**0.5])


def test_a_data_frames_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=["width", "height"])
    model = reflin.fit(PERCEPTRON, frame, pd.Series(t))
    assert reflin.predict(model, frame[["height", "width"]]).tolist() == t.tolist()
    with pytest.raises(ValueError, match=r"lacks .*'width'"):
        reflin.predict(model, frame.rename(columns={"width": "depth"}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": reflin.Perceptron}, "must be an instance"),
        ({"method": reflin.Perceptron(rate=0)}, "rate must be positive"),
        ({"method": reflin.Perceptron(rate="fast")}, "rate must be numeric"),
        ({"method": reflin.Perceptron(rate=None)}, "rate must be numeric"),
        ({"method": reflin.Perceptron(rate=[1, 2])}, "rate must be one number"),
        ({"method": reflin.Perceptron(margin=-1)}, "margin must not be negative"),
        ({"method": reflin.Perceptron(order="shuffle")}, "needs a seed"),
        ({"method": reflin.Perceptron(order="shuffle", seed=0.5)}, "needs a seed"),
        ({"method": reflin.VariableStepPerceptron(rate=2.1)}, r"\(0, 2\]"),
        ({"method": reflin.HoKashyap(rate=1.5)}, r"\(0, 1\]"),
        ({"method": reflin.LeastSquares(targets=np.zeros(8))}, "targets must be positive"),
        ({"method": reflin.LeastSquares(targets=[1, 2])}, "8 rows, but targets"),
        ({"method": reflin.LeastSquares(ridge=-1)}, "ridge"),
        ({"method": reflin.Fisher(shrinkage=2)}, "shrinkage"),
        ({"method": reflin.Fisher(priors=(0.2, 0.3, 0.5))}, "each of the 2 classes"),
        ({"method": reflin.Fisher(threshold="bayes", ddof=8)}, "than ddof"),
        ({"X": X[:, 0]}, "a row for each sample"),
        ({"X": np.zeros((0, 2)), "labels": []}, "a row for each sample"),
        ({"X": [[1, 2], [3]]}, "rectangle of numbers"),
        ({"X": X * 1j}, "not complex"),
        ({"X": np.ma.masked_equal(X, 6)}, "masked"),
        ({"X": np.where(X == 6, np.inf, X)}, "infinite value at row 3, column 0"),
        ({"labels": t[:7]}, "8 rows, but labels"),
        ({"labels": np.where(t > 0, 1, np.nan)}, "label of row 4 is missing"),
        ({"labels": pd.array(["a"] * 7 + [None])}, "label of row 7 is missing"),
        ({"labels": np.array([1, "a"] * 4, object)}, "mix types"),
        ({"X": np.zeros((1001, 1)), "labels": range(1001)}, "limit is 1,000 classes"),
        ({"positive": 2}, "not among the labels"),
        ({"max_steps": 0}, "max_steps"),
        ({"multiclass": "all"}, "ovr"),
        ({"start": [1, 2]}, "2 finite weights and then the bias"),
        ({"sample_weight": np.arange(8)}, "0 and 1 only"),
        ({"sample_weight": t > 0}, "weight of class -1 is zero"),
        ({"feature_names": ["a", "a"]}, "different names"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        reflin.fit(**{"method": PERCEPTRON, "X": X, "labels": t} | changes)


@pytest.mark.parametrize(
    ("family", "option"),
    [
        (reflin.Perceptron, {"order": "random"}),
        (reflin.Perceptron, {"strict": "no"}),
        (reflin.Fisher, {"grid": 0}),
        (reflin.LeastSquares, {"targets": "equal"}),
    ],
)
def test_a_wrong_choice_is_refused_at_once(family, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        family(**option)


def test_sizes_past_a_limit_are_refused_before_allocating():
    with pytest.raises(ValueError, match="too many to factorise"):
        reflin.fit(reflin.LeastSquares(ridge=1), np.zeros((2, 20_000)), [0, 1], backend="dense")


@pytest.mark.parametrize(
    ("use", "points", "message"),
    [
        (reflin.predict, [[1, 2, 3]], "2 features, but X has 3"),
        (reflin.predict, [[1, np.nan]], "NaN at row 0, column 1"),
        (reflin.predict, [[1e308, -1e308]], "overflow"),
        (reflin.project, X, "fitted with Fisher"),
        (reflin.posterior, X, "bayes"),
    ],
)
def test_a_model_refuses_what_it_cannot_answer(use, points, message):
    with pytest.raises(ValueError, match=message):
        use(reflin.fit(PERCEPTRON, X, t), points)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [
        *ALL_METHODS,
        reflin.Perceptron(rate=0.1, decay=True, order="shuffle", seed=1, keep="average"),
        reflin.Perceptron(keep="best"),
        reflin.DualPerceptron(rate=0.1),
    ],
    ids=name_of,
)
def test_continuing_is_one_longer_run(method):
    X, labels = clouds(8, 2, seed=5, gap=0.8)
    first = reflin.fit(method, X, labels, max_steps=3)
    second = reflin.fit(method, X, labels, max_steps=4, start=first)
    whole = reflin.fit(method, X, labels, max_steps=7)
    assert vector(second).tolist() == vector(whole).tolist()
    if whole.steps > 1:
        assert ending(second) == ending(whole)
        assert whole.steps > 3


def test_continuing_from_another_method_or_a_file(tmp_path):
    start = reflin.fit(reflin.BatchPerceptron(), X, t, max_steps=2)
    twin = twin_of(PERCEPTRON, X, t, start=vector(start))
    model = reflin.fit(PERCEPTRON, X, t, start=start)
    assert (ending(model), vector(model).tolist()) == (ending(twin), vector(twin).tolist())

    reflin.save(reflin.fit(PERCEPTRON, X, t, max_steps=2), tmp_path / "model.json")
    model = reflin.fit(PERCEPTRON, X, t, start=reflin.load(tmp_path / "model.json"))
    assert (ending(model), vector(model).tolist()) == (("converged", 6, 11), [3, -2, -5])
    with pytest.raises(ValueError, match="start has the classes"):
        reflin.fit(PERCEPTRON, X, t, start=model, positive=-1)


@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_a_row_of_weight_zero_is_absent(method):
    kept = np.array([1, 0, 1, 1, 1, 1, 0, 1], bool)
    spoiled = np.where(kept[:, None], X, -1e9)
    model = reflin.fit(method, spoiled, t, sample_weight=kept, max_steps=5)
    run = {} if model.rank and method.name != "ho-kashyap" else {"max_steps": 5}
    twin = twin_of(method, X[kept], t[kept], **run)
    assert ending(model) == ending(twin)
    np.testing.assert_allclose(vector(model), vector(twin), rtol=1e-12)


def test_a_long_trace_has_a_row_for_each_step_and_progress_ends_at_one():
    X, t, shares = np.arange(1, 11)[:, None], [-1] * 7 + [1] * 3, []
    model = reflin.fit(reflin.BatchPerceptron(), X, t, trace=True, progress=shares.append)
    twin = twin_of(reflin.BatchPerceptron(), X, t)
    assert model.status == Status.CONVERGED
    assert model.trace.bias.tolist() == [step.a[-1] for step in twin.history]
    assert shares == [0.032, 0.064, 0.096, 1]


def test_the_descent_converges_to_least_squares():
    model = reflin.fit(reflin.LeastSquaresDescent(), X, t, max_steps=10_000)
    assert model.status == Status.CONVERGED
    np.testing.assert_allclose(
        vector(model), vector(twin_of(reflin.LeastSquares(), X, t)), rtol=1e-8
    )
    shifted = reflin.fit(reflin.LeastSquaresDescent(), X + 1e8, t, max_steps=10_000)
    assert shifted.status == Status.MAX_STEPS


def test_a_model_prints_what_matters():
    lines = repr(reflin.fit(PERCEPTRON, X, t)).splitlines()
    assert lines[0] == "Model: Perceptron()"
    assert {"  status   converged", "  weights  [ 3. -2.]", "  bias     -5.0"} <= set(lines)
