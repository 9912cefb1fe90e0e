"""Inputs on which the usual tools are silently wrong."""

import warnings
from fractions import Fraction

import jax
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import reflin
from reflin import Status
from reflin_oracle import textbook
from support import (
    ALL_METHODS,
    HARD_CASES,
    clouds,
    column_error,
    integer_sets,
    name_of,
    twin_of,
    vector,
)

DIRECT = [reflin.LeastSquares(), reflin.Fisher()]


def cases(*methods):
    chosen = [case for case in HARD_CASES if case["method"] in methods]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["name"])


def data_of(case):
    return np.array(case["X"], case.get("dtype", float)), np.array(case["y"])


@cases("least-squares")
def test_least_squares_cases(case):
    model = reflin.fit(reflin.LeastSquares(), *data_of(case))
    assert model.rank == case["expected"]["rank"]
    assert column_error(vector(model), np.array(case["expected"]["mse_weights"]), case["X"]) < 1e-9


@cases("fisher")
def test_fisher_cases(case):
    method, expected = reflin.Fisher(**case.get("params", {})), case["expected"]
    if "cause" in expected:
        with pytest.raises(ValueError, match="class means are equal"):
            reflin.fit(method, *data_of(case))
        return
    model = reflin.fit(method, *data_of(case))
    exact = np.append(expected["fisher_direction"], expected["midpoint_bias"])
    assert model.rank == expected["rank_Sw"]
    assert column_error(vector(model) / np.abs(model.weights).max(), exact, case["X"]) < 1e-9
    accuracy = np.mean(reflin.predict(model, case["X"]) == case["y"])
    assert accuracy == expected["train_accuracy_midpoint"]


@cases("perceptron", "dual-perceptron")
def test_perceptron_cases(case):
    expected = case["expected"]
    for method, right in [
        (reflin.BatchPerceptron(), expected["batch"]),
        (reflin.Perceptron(), expected),
        (reflin.DualPerceptron(), expected),
    ]:
        model = reflin.fit(method, *data_of(case))
        assert vector(model).tolist() == right["weights"]
        assert model.steps == right["epochs"]
        assert model.status == (Status.CONVERGED if right["converged"] else Status.MAX_STEPS)
    assert model.counts.tolist() == expected["dual_counts"]


@cases("ho-kashyap")
def test_ho_kashyap_cases(case):
    X, t = data_of(case)
    first = reflin.fit(reflin.HoKashyap(), X, t, max_steps=1, trace=True)
    error = [Fraction(e) for e in case["expected"]["first_error"]]
    assert first.trace.criterion[0] == pytest.approx(float(sum(e * e for e in error)), rel=1e-12)

    model = reflin.fit(reflin.HoKashyap(), X, t)
    if not case["expected"]["separable"]:
        assert model.status == Status.NOT_SEPARABLE
    else:
        assert model.status == Status.CONVERGED
        assert np.all(t * reflin.decision_function(model, X) > 0)


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, 22), (np.float64, 51)])
def test_a_gap_of_one_bit_is_never_called_an_overlap(dtype, bits):
    t = np.array([-1, -1, 1, 1])
    with jax.enable_x64(dtype == np.float64):
        for gap, status in [(2.0**-bits, Status.STALLED), (0, Status.NOT_SEPARABLE)]:
            X = np.array([[0], [1.1], [1.1 + gap], [5]], dtype)
            assert reflin.solve(reflin.HoKashyap(), X, t, max_steps=5000).status == status


@cases("least-squares-descent")
def test_the_descent_on_raw_pixels(case):
    limit = case["expected"]["max_stable_step"]
    for rate, status in [
        (1e-3, Status.DIVERGED),
        (1.01 * limit, Status.DIVERGED),
        (0.99 * limit, Status.MAX_STEPS),
    ]:
        assert reflin.fit(reflin.LeastSquaresDescent(rate=rate), *data_of(case)).status == status
    model = reflin.fit(reflin.LeastSquaresDescent(), *data_of(case), trace=True, max_steps=30)
    assert np.all(np.diff(model.trace.criterion) < 0)


@cases("variable-step-perceptron")
def test_the_printed_variable_step_stalls(case):
    printed = reflin.VariableStepPerceptron(margin=0)
    model = reflin.fit(printed, *data_of(case))
    assert (model.status, model.steps, model.updates) == (Status.STALLED, 1, 0)
    assert reflin.fit(printed, *data_of(case), start=[0.3, 0.7, 0.1]).status != Status.CONVERGED
    assert reflin.fit(reflin.VariableStepPerceptron(), *data_of(case)).status == Status.CONVERGED


@cases("all")
@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_refused_cases(method, case):
    with pytest.raises(ValueError, match=case["expected"]["cause"]):
        reflin.fit(method, *data_of(case))


@st.composite
def distorted_sets(draw):
    """Integer sets with columns rotated, duplicated, shifted and rescaled, all exactly."""
    X, t = draw(integer_sets([(8, 3), (4, 3)], largest=9))
    if draw(st.booleans()):
        X[:, :2] = X[:, :2] @ [[3, 4], [-4, 3]]
    X = np.column_stack([X, X[:, draw(st.integers(0, 2))] * draw(st.integers(0, 3)), 0 * t + 0.1])
    X[:, :4] += draw(st.lists(st.sampled_from([0, 0, 1e4, 1e8]), min_size=4, max_size=4))
    X *= 2.0 ** np.array(draw(st.lists(st.sampled_from([0, 0, -20, 20]), min_size=5, max_size=5)))
    return X[:, draw(st.permutations(range(5)))], t


@pytest.mark.parametrize("method", DIRECT, ids=name_of)
@given(distorted_sets())
def test_distorted_columns_cost_no_digits(method, data):
    twin = twin_of(method, *data)
    assume(twin.status == "converged")
    model = reflin.fit(method, *data)
    assert model.rank == twin.rank
    assert column_error(vector(model), vector(twin), data[0]) < 1e-9


NIST_DIGITS = {
    "Longley": (1, 12), "Norris": (1, 12), "Pontius": (2, 12), "Filip": (10, 7),
    "Wampler1": (5, 9), "Wampler2": (5, 11), "Wampler3": (5, 9), "Wampler4": (5, 8),
    "Wampler5": (5, 6),
}  # fmt: skip


@pytest.mark.parametrize("name", NIST_DIGITS)
def test_nist_certified_slopes(data_dir, name):
    degree, digits = NIST_DIGITS[name]
    lines = (data_dir / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[30:60] if line.strip().startswith("B")]
    table = np.loadtxt(lines[60:])
    X = table[:, 1:] if degree == 1 else table[:, 1:] ** np.arange(1, degree + 1)
    ordered = np.unique(table[:, 0])
    response = table[:, 0] - ordered[len(ordered) // 2 - 1 :][:2].mean()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = reflin.fit(reflin.LeastSquares(targets=np.abs(response)), X, response > 0)
    np.testing.assert_allclose(model.weights, certified[1:], rtol=10.0**-digits)
    assert [w.category for w in caught] == [reflin.ConditioningWarning] * (name == "Filip")


def tall_integers(kind):
    """A set large enough for the quick route to be tried, with a flaw that may rule it out."""
    rng = np.random.default_rng(1)
    t = rng.choice([-1, 1], 2048)
    basis = rng.integers(-20, 20, (2048, 4)) + t[:, None]
    extra = {
        "dependent": basis[:, 0] - 3 * basis[:, 1],
        "far apart": (basis[:, 0] + 1e8) * 2.0**40,
        "nearly dependent": basis[:, 0] + 2.0**-14 * (t + rng.integers(-3, 3, 2048)),
        "dependent to the scatter": basis[:, 0] + 2.0**-30 * (t + rng.integers(-3, 3, 2048)),
        "constant in each class": np.where(t > 0, 0.1, 0.7),
    }[kind]
    return np.column_stack([basis, extra]), t


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::reflin.ConditioningWarning")
@pytest.mark.parametrize("method", DIRECT, ids=name_of)
@pytest.mark.parametrize(
    ("kind", "quick", "error"),
    [
        ("dependent", True, 1e-12),
        ("far apart", True, 1e-12),
        ("constant in each class", True, 1e-12),
        ("nearly dependent", False, 1e-9),
        ("dependent to the scatter", False, 1e-4),  # a condition number of 1e10
    ],
)
def test_the_quick_route_serves_only_where_it_is_accurate(method, kind, quick, error):
    X, t = tall_integers(kind)
    twin = twin_of(method, X, t)
    wide = np.pad(X, ((0, 0), (0, 95)))
    model = reflin.fit(method, wide, t)
    assert model.rank == twin.rank
    assert not model.weights[5:].any()
    assert column_error(np.append(model.weights[:5], model.bias), vector(twin), X) < error
    assert (model.condition < 400) == quick


@pytest.mark.parametrize("method", DIRECT, ids=name_of)
def test_float32_keeps_its_stated_accuracy(method):
    for case in HARD_CASES:
        expected = case["expected"]
        if case["method"] != method.name or not expected.get("X_exact_in_float32"):
            continue
        X, t = data_of(case)
        if X.shape != (8, 2):
            continue
        result = reflin.solve(method, X.astype(np.float32), t)
        assert result.weights.dtype == np.float32
        error = column_error(vector(result), vector(twin_of(method, X, t)), X)
        assert error < 1e-6 * result.condition, case["name"]


@pytest.mark.parametrize("size", [2.0**520, 2.0**1000])
def test_a_huge_constant_column_takes_the_place_of_the_bias(size):
    X, t = np.array([[1, 3], [2, 3], [4, 3], [5, 3]]) * size, np.array([-1, 1, 1, 1])
    model, exact = reflin.fit(reflin.LeastSquares(), X, t), textbook.least_squares(X, t)
    np.testing.assert_allclose(model.weights, vector(exact)[:-1], rtol=1e-13)


@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_overflow_is_never_convergence_with_wrong_weights(method):
    X, labels = clouds(8, 2, gap=9)
    model = reflin.fit(method, X * 1e200, labels)
    assert np.isfinite(vector(model)).all()
    if model.rank:
        exact = getattr(textbook, method.name.replace("-", "_"))(X * 1e200, 2 * labels - 1)
        assert column_error(vector(model), vector(exact), X * 1e200) < 1e-12
    else:
        assert model.status == Status.DIVERGED
