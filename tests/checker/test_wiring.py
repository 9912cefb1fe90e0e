"""Declared conventions, miswired adapters, partial answers and other libraries."""

import numpy as np
import pytest
from mlxtend.classifier import Perceptron as MlxtendPerceptron
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.neighbors import NearestCentroid

from checker.collection import TEXTBOOK, WRONG
from checker.implementations import ones_added
from checker.support import sampled
from reflin_oracle import check

pytestmark = pytest.mark.usefixtures("in_process")
METHODS = ["perceptron", "least-squares", "ho-kashyap", "fisher"]


def rewired(method, wiring):
    fit = TEXTBOOK[method]

    def bias_first(X, t):
        result = fit(X, t)
        return None if result is None else np.append(result[1], result[0])

    def two_features(X, t):
        return fit(np.array([(x, y) for x, y in X]), t)

    return {
        "labels": lambda X, t: fit(X, 2 * t - 1) if t.min() == 0 else 1 / 0,
        "bias": bias_first,
        "layout": lambda X, t: fit(X.T, t),
        "dimension": two_features,
    }[wiring]


@pytest.mark.parametrize("method", sampled(METHODS[::-1], 2))
@pytest.mark.parametrize(
    ("name", "value"),
    [("labels", "01"), ("bias", "first"), ("layout", "columns"), ("dimension", 2)],
)
def test_a_miswired_adapter_is_no_bug_and_is_valid_once_declared(method, name, value):
    fit = rewired(method, name)
    report = check(fit, method)
    assert report.verdict == "inconclusive", report
    assert f"{name}={value!r}" in report.reason
    assert check(fit, method, **{name: value}).verdict == "variant"


def test_a_silent_mix_up_of_labels_is_miswiring():
    report = check(lambda X, t: TEXTBOOK["least-squares"](X, 2 * t - 1), "least-squares")
    assert "labels='01'" in report.reason


@pytest.mark.parametrize("method", TEXTBOOK)
@pytest.mark.parametrize("dimension", sampled([1, 2, 6, 40], 4))
def test_any_fixed_dimension_can_be_checked(method, dimension):
    report = check(TEXTBOOK[method], method, dimension=dimension)
    diverges = (method, dimension) == ("least-squares-descent", 40)  # its rate is fixed
    assert report.verdict == ("inconclusive" if diverges else "variant"), report


def test_rows_may_come_augmented_or_normalised():
    assert check(lambda Y: np.linalg.pinv(Y).sum(1), "least-squares", layout="normalised").ok
    assert check(lambda A, t: np.linalg.pinv(A) @ t, "least-squares", layout="augmented").ok


def partial(fit, returns):
    def reduced(X, t):
        if (result := fit(X, t)) is None:
            return None
        if returns == "direction":
            return result[0]
        return lambda points: np.where(ones_added(points) @ np.append(*result) >= 0, 1, -1)

    return reduced


@pytest.mark.slow
@pytest.mark.parametrize("returns", ["direction", "predictions"])
@pytest.mark.parametrize(
    "bug", ["no class in the step", "element-wise", "constant weights", "nearest mean"]
)
def test_a_direction_or_predictions_are_enough(returns, bug):
    method, wrong = WRONG.get(bug, ("ho-kashyap", lambda X, t: (np.ones(X.shape[1]), 0)))[:2]
    report = check(partial(TEXTBOOK[method], returns), method, returns=returns)
    assert report.verdict == "variant", report
    assert check(partial(wrong, returns), method, returns=returns).verdict == "bug"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "method", "conventions"),
    [
        (Perceptron(tol=None), "perceptron", {"path": "its order or its start is random"}),
        (Perceptron(tol=None, shuffle=False), "perceptron", {"tie": "is a mistake"}),
        (MlxtendPerceptron(random_seed=0), "perceptron", {"rate": "0.2", "start": "not zeros"}),
        (LinearDiscriminantAnalysis, "fisher", {"pooling": "scatter", "threshold": "over n"}),
        (RidgeClassifier(alpha=0), "least-squares", {"targets": "±1"}),
    ],
)
def test_other_libraries_are_valid(estimator, method, conventions):
    report = check(estimator, method)
    assert report.ok, report
    for topic, words in conventions.items():
        assert words in report.conventions[topic]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 5, 9])
def test_the_default_scikit_learn_perceptron_stops_early(seed):
    report = check(Perceptron(random_state=seed), "perceptron")
    assert report.bugs[0].name == "stops before it separates"


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_nearest_mean_is_none_of_the_methods(method):
    assert "nearest-mean" in str(check(NearestCentroid(), method).bugs)


def test_a_bug_shows_its_input_both_answers_and_a_snippet(capsys):
    fit = WRONG["no threshold"][1]
    bug = check(fit, "fisher").bugs[0]
    assert np.shape(bug.X) == (4, 1)
    assert (bug.got, bug.expected[:23]) == ("w = (-8), w0 = 0", "w = (-8), w0 = -14 unde")
    exec(bug.snippet, {"fit": fit})
    assert "-8." in capsys.readouterr().out


def test_a_trace_shows_the_first_step_that_diverges():
    def reverses_the_second_correction(X, t):
        Y, trace = ones_added(X) * t[:, None], [np.zeros(X.shape[1] + 1)]
        for y in np.tile(Y, (20, 1)):
            if trace[-1] @ y <= 0:
                trace.append(trace[-1] + (-y if len(trace) == 2 else y))
        return {"weights": trace[min(2, len(trace) - 1)], "trace": trace}

    bug = check(reverses_the_second_correction, "perceptron").bugs[0]
    assert bug.first_divergence.startswith("Step 2 starts from")


@pytest.mark.parametrize(
    "options",
    [{"labels": "ab"}, {"bias": 0}, {"dimension": 0}, {"dimension": 10**9}, {"timeout": 0},
     {"timeout": float("nan")}, {"decimals": -1}, {"digits": 1.5}, {"memory": 0}, {"classes": 1},
     {"require": ["colour"]}],
)  # fmt: skip
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        check(TEXTBOOK["fisher"], "fisher", **options)
