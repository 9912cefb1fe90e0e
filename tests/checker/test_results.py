"""`check_result`: a verdict from the data and the weights alone."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_digits, load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from sklearn.linear_model import Perceptron, RidgeClassifier

from checker import implementations as by_hand
from checker.test_new_rules import joint, kernel, square
from reflin._cli import main
from reflin_oracle import check_result

DIGITS = load_digits()
KEPT = np.isin(DIGITS.target, (3, 8))
X, LABELS = DIGITS.data[KEPT], DIGITS.target[KEPT]  # with columns that are always 0
T = np.where(LABELS == 8, 1, -1)
IRIS = load_iris()
SMALL, SIGNS = IRIS.data[50:] - IRIS.data[50:].mean(axis=0) + 0.5, np.repeat([-1, 1], 50)

MODELS = {
    "LDA": ("fisher", Lda()),
    "LDA with priors": ("fisher", Lda(priors=[0.3, 0.7])),
    "shrunk LDA": ("fisher", Lda(solver="lsqr", shrinkage=0.2)),
    "ridge": ("least-squares", RidgeClassifier(30)),
    "perceptron": ("perceptron", Perceptron(shuffle=False, tol=None, max_iter=3, eta0=0.1)),
}


@pytest.mark.parametrize("name", MODELS)
def test_scikit_learns_weights_are_valid_and_each_planted_fault_is_a_bug(name):
    method, model = MODELS[name]
    w, b = model.fit(X[::2], LABELS[::2]).coef_.ravel(), model.intercept_[0]
    test = X[1::2], LABELS[1::2]
    report = check_result(method, X[::2], LABELS[::2], w, b, test=test)
    assert (report.ok, report.confirmed) == (True, "replay"), report
    assert report.errors["test"]["errors"] == (model.predict(test[0]) != test[1]).sum()
    for wrong in ((w * np.where(np.arange(64) == 43, -1, 1), b), (w, -3 * b - 5)):
        assert check_result(method, X[::2], LABELS[::2], *wrong).verdict == "bug"


@pytest.mark.parametrize(
    ("method", "fit", "verdict"),
    [
        ("fisher", by_hand.fisher(), "pass"),
        ("fisher", by_hand.flipped(by_hand.fisher()), "variant"),
        ("fisher", by_hand.rounded(by_hand.fisher(), 3), "variant"),
        ("fisher", by_hand.fisher(solve=lambda S, d: 1 / S @ d), "bug"),
        ("fisher", by_hand.fisher(cut=lambda p, n: 0), "bug"),
        ("fisher", by_hand.fisher(cut=lambda p, n: (p.mean() + 2 * n.mean()) / 3), "inconclusive"),
        ("least-squares", by_hand.least_squares(), "pass"),
        ("least-squares-descent", by_hand.least_squares(), "pass"),
        ("least-squares", by_hand.least_squares(lambda t: (t + 1) / 2), "variant"),
        ("least-squares", by_hand.least_squares(solve=np.matmul), "bug"),
        ("least-squares-descent", by_hand.descent(0.004, 30), "variant"),
        ("least-squares-descent", by_hand.descent(0.004, 30, single=True), "inconclusive"),
        ("least-squares-descent", by_hand.descent(-0.004, 30), "bug"),
        ("ho-kashyap", by_hand.ho_kashyap(cap=20), "pass"),
        ("ho-kashyap", by_hand.ho_kashyap(cap=20, b0=None), "inconclusive"),
        ("perceptron", by_hand.perceptron(cap=20), "pass"),
        ("perceptron", by_hand.perceptron(cap=20, order="shuffle"), "inconclusive"),
        ("batch-perceptron", by_hand.batch(0.5, cap=20), "variant"),
        ("variable-step-perceptron", by_hand.variable(), "pass"),
    ],
)
def test_a_result_is_valid_only_if_something_proves_it(method, fit, verdict):
    report = check_result(method, SMALL, SIGNS, *fit(SMALL, SIGNS))
    assert report.verdict == verdict, report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "fit", "topic", "words"),
    [
        ("perceptron", by_hand.perceptron(cap=50, order="restart"), "order", "back to the first"),
        ("perceptron", by_hand.perceptron(cap=5, bias_step=lambda X, y: y / 2), "bias step", "0.5"),
        ("kernel-perceptron", lambda X, t: [kernel(square, 10)(X, t)], "kernel", "+ 1)^2"),
        ("joint-perceptron", lambda X, t: joint(0.5, 10)(X, (t > 0) * 1), "rate", "0.5"),
    ],
)
def test_a_results_convention_is_named(method, fit, topic, words):
    X = SMALL * (100 if topic == "bias step" else 1)  # so that the step changes no decision
    assert words in check_result(method, X, SIGNS, *fit(X, SIGNS)).conventions[topic]


@pytest.mark.parametrize(("bias_step", "verdict"), [(1, "variant"), (-1, "bug")])
def test_a_trace_has_each_step_judged(bias_step, verdict):
    draw = np.random.default_rng(0)
    Y, trace = by_hand.ones_added(SMALL) * SIGNS[:, None], [draw.normal(size=5)]
    for y in draw.permutation(Y):
        if trace[-1] @ y <= 0:
            trace.append(trace[-1] + 0.3 * y * [1, 1, 1, 1, bias_step])
    report = check_result("perceptron", SMALL, SIGNS, trace[-1][:-1], trace[-1][-1], trace)
    assert (report.verdict, report.confirmed) == (verdict, "steps"), report


@pytest.mark.parametrize(
    "name", ["LDA", "ridge", pytest.param("perceptron", marks=pytest.mark.slow)]
)
def test_three_classes(name):
    method, model = MODELS[name]
    W, b = model.fit(IRIS.data, IRIS.target).coef_, model.intercept_
    report = check_result(method, IRIS.data, IRIS.target, W, b)
    assert report.ok, report
    assert report.errors["training"]["errors"] == (model.predict(IRIS.data) != IRIS.target).sum()
    assert not check_result(method, IRIS.data, IRIS.target, W, b + np.array([0, 7.7, 0])).ok


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([[1], [2]], [0, 1], [1, 2, 3], 0), "does not fit the data"),
        (([[1], [2]], [0, 0], [1], 0), "number of classes"),
        (([[1], [np.nan]], [0, 1], [1], 0), "finite numbers"),
        (([[1], [2]], [0, 1], [1], 0, None, ([[1]], [5])), "which the data lacks"),
    ],
)
def test_misuse(arguments, words):
    with pytest.raises(ValueError, match=words):
        check_result("fisher", *arguments)


def test_the_command(tmp_path):
    (train := tmp_path / "train.csv").write_text("x,y,kind\n3,3,b\n4,3,b\n1,1,a\n")
    (test := tmp_path / "test.csv").write_text("x,y,kind\n0,0,b\n5,5,b\n1,0,a\n2,0,a\n")
    (saved := tmp_path / "run.json").write_text('{"weights": [1, 1], "bias": -3}')

    def run(*arguments):
        return CliRunner().invoke(main, ["check-result", *map(str, arguments)])

    result = run("perceptron", train, "--weights", "1,1", "--bias", "-3", "--test", test)
    assert result.exit_code == 0, result.output
    assert "test data these weights make 1 errors in 4 samples: 75.00%" in result.output
    assert (
        json.loads(run("perceptron", train, "--result", saved, "--json").stdout)["verdict"]
        == "pass"
    )
    assert run("least-squares", train, "--result", saved).exit_code == 1
    assert run("perceptron", train, "--weights", "2,7", "--bias", "-11").exit_code == 3
    assert (
        run("perceptron", train).exit_code == run("fisher", train, "--weights", "a").exit_code == 2
    )
