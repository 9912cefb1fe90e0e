"""Worked examples from books and papers."""

import numpy as np
import pytest

import reflin
from reflin import Status
from support import uci, vector

LI_HANG = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]  # Statistical Learning Methods, section 2.3
SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_li_hang_primal_table():
    model = reflin.fit(reflin.Perceptron(order="restart"), *LI_HANG, trace=True)
    table = [[3, 3, 1], [2, 2, 0], [1, 1, -1], [0, 0, -2], [3, 3, -1], [2, 2, -2], [1, 1, -3]]
    assert np.column_stack([model.trace.weights, model.trace.bias])[:-1].tolist() == table
    assert vector(reflin.fit(reflin.Perceptron(), *LI_HANG)).tolist() == [1, 1, -3]


def test_li_hang_other_order():
    rows = np.array([1, 3, 3, 3, 2, 3, 3, 3, 1, 3, 3]) - 1
    X, t = (np.array(values)[rows] for values in LI_HANG)
    model = reflin.fit(reflin.Perceptron(), X, t, max_steps=1)
    assert (vector(model).tolist(), model.updates) == ([2, 1, -5], 11)


def test_li_hang_dual():
    model = reflin.fit(reflin.DualPerceptron(), *LI_HANG)
    assert (model.counts.tolist(), vector(model).tolist()) == ([2, 0, 5], [1, 1, -3])


def test_duda_hart_and_stork_pseudo_inverse():
    model = reflin.fit(reflin.LeastSquares(), [[1, 2], [2, 0], [3, 1], [2, 3]], [1, 1, -1, -1])
    np.testing.assert_allclose(vector(model), [-4 / 3, -2 / 3, 11 / 3], rtol=1e-14)


def test_two_sides_of_a_square():
    model = reflin.fit(reflin.Perceptron(), SQUARE, [1, 1, -1, -1])
    assert (vector(model).tolist(), model.steps, model.updates) == ([-2, 0, 1], 4, 5)
    model = reflin.fit(reflin.HoKashyap(rate=1), SQUARE, [1, 1, -1, -1])
    assert (model.status, model.steps) == (Status.CONVERGED, 1)
    np.testing.assert_allclose(vector(model), [-2, 0, 1], atol=1e-14)


def test_xor_is_refuted_at_the_first_step():
    model = reflin.fit(reflin.HoKashyap(rate=1), SQUARE, [1, -1, -1, 1])
    assert (model.status, model.steps) == (Status.NOT_SEPARABLE, 1)
    np.testing.assert_allclose(vector(model), 0, atol=1e-14)


def test_ho_kashyap_separates_what_least_squares_does_not():
    X, t = [[6, 9], [5, 7], [5, 9], [0, 10]], [1, 1, -1, -1]
    least_squares = vector(reflin.fit(reflin.LeastSquares(), X, t))
    np.testing.assert_allclose(least_squares, np.array([21, -60, 441]) / 137, rtol=1e-13)
    # The example's first update of b comes from its start, before any solve; the last from none.
    model = reflin.fit(reflin.HoKashyap(rate=0.9), X, t, start=[1.8, 1.8, 1.0])
    assert (model.status, model.steps) == (Status.CONVERGED, 103)
    expected = [27.25919512403938, -11.27018982035981, -34.88033404619824]
    np.testing.assert_allclose(vector(model), expected, rtol=1e-12)


def test_fisher_1936(data_dir):
    X, species = uci(data_dir, "bezdekIris.data")
    model = reflin.fit(reflin.Fisher(), X[:100], species[:100], trace=True)
    # Fisher printed seven decimals of a calculation by hand that is good to six.
    np.testing.assert_allclose(
        model.weights, [-0.0311511, -0.1839075, 0.2221044, 0.314737], atol=1e-6
    )
    assert model.trace.criterion[0] == pytest.approx(1.05341, abs=1e-5)
    compound = reflin.project(model, X[:100])[:, 0] / model.weights[0]
    assert [compound[:50].mean(), compound[50:].mean()] == pytest.approx(
        [12.3345, -21.4815], abs=1e-3
    )


def test_r_mass_lda_on_iris(data_dir):
    X, species = uci(data_dir, "bezdekIris.data")
    model = reflin.fit(reflin.Fisher(), X, species)
    scaling = np.array(
        [
            [0.8293776, 0.02410215],
            [1.5344731, 2.16452123],
            [-2.2012117, -0.93192121],
            [-2.8104603, 2.83918785],
        ]
    )
    directions = reflin.project(model, np.eye(4)) - reflin.project(model, np.zeros((1, 4)))
    signs = np.sign(directions[0])
    np.testing.assert_allclose(directions * signs, scaling, atol=5e-8)
    centroids = reflin.project(model, X).reshape(3, 50, 2).mean(axis=1) * signs
    expected = [[7.6076, 0.215133], [-1.825049, -0.7278996], [-5.78255, 0.5127666]]
    np.testing.assert_allclose(centroids, expected, atol=5e-7)


def test_wine_leave_one_out(data_dir):
    X, wine = uci(data_dir, "wine.data", label=0)
    right = 0
    for i in range(178):
        model = reflin.fit(reflin.Fisher(threshold="bayes"), np.delete(X, i, 0), np.delete(wine, i))
        right += reflin.predict(model, X[i : i + 1])[0] == wine[i]
    assert right == 176
