import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import has_fit_parameter

import reflin
from reflin._api import rows
from reflin.sklearn import LinearClassifier
from support import ALL_METHODS, SEPARABLE_T, SEPARABLE_X

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ESTIMATORS = [
    LinearClassifier(),
    LinearClassifier(reflin.Fisher(threshold="bayes")),
    *(LinearClassifier(method, max_steps=200) for method in ALL_METHODS[:-1]),
]


# These test the wrapper alone, and each brings a new shape, for which the dual compiles anew.
OF_THE_WRAPPER = {
    "check_classifier_data_not_an_array",
    "check_dont_overwrite_parameters",
    "check_dtype_object",
    "check_estimators_nan_inf",
    "check_estimators_overwrite_params",
    "check_n_features_in_after_fitting",
    "check_positive_only_tag_during_fit",
}
CHECKS = [
    pytest.param(estimator, check, id=f"{estimator.method!r}-{check.func.__name__}")
    for each in ESTIMATORS
    for estimator, check in estimator_checks_generator(each, mark=None)
    if not (each.method == reflin.DualPerceptron() and check.func.__name__ in OF_THE_WRAPPER)
]


@pytest.mark.slow
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    """Their time is all compiling. So but for the default estimator, they share one size."""
    if estimator.method:
        monkeypatch.setattr(rows, "padded_rows", lambda n, d: max(n, 512))
    check(estimator)


@pytest.mark.slow
def test_a_grid_search_reaches_the_options_through_a_pipeline():
    X, y = load_iris(return_X_y=True)
    ours = GridSearchCV(
        make_pipeline(StandardScaler(), LinearClassifier(reflin.Fisher())),
        {"linearclassifier__method__shrinkage": [0.01, 0.9]},
    ).fit(X, y)
    theirs = GridSearchCV(
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(solver="lsqr")),
        {"lineardiscriminantanalysis__shrinkage": [0.01, 0.9]},
    ).fit(X, y)
    scores = ours.cv_results_["mean_test_score"].tolist()
    assert scores == theirs.cv_results_["mean_test_score"].tolist()
    assert scores[0] > scores[1]
    assert ours.best_estimator_[-1].method == reflin.Fisher(shrinkage=0.01)


def test_the_fitted_attributes_and_the_warning_at_the_cap():
    frame = pd.DataFrame(SEPARABLE_X, columns=["a", "b"])
    ours = LinearClassifier(reflin.Perceptron(), max_steps=2, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        ours.fit(frame, SEPARABLE_T)
    ours.fit(frame, SEPARABLE_T)
    peer = Perceptron(tol=None, shuffle=False, max_iter=4).fit(frame, SEPARABLE_T)
    for name in ("coef_", "intercept_", "classes_", "n_iter_", "feature_names_in_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(peer, name))


def test_only_what_the_method_has_is_offered():
    def offers(method):
        estimator = LinearClassifier(method)
        weights = has_fit_parameter(estimator, "sample_weight")
        return hasattr(estimator, "transform"), hasattr(estimator, "predict_proba"), weights

    assert offers(reflin.Perceptron()) == (False, False, False)
    assert offers(reflin.LeastSquares()) == (False, False, True)
    assert offers(reflin.Fisher()) == (True, False, True)
    assert offers(reflin.Fisher(threshold="bayes")) == (True, True, True)
    with pytest.raises(ValueError, match="no option"):
        LinearClassifier(reflin.Fisher()).set_params(method__rate=1)


def test_without_scikit_learn_only_the_wrapper_is_missing():
    program = """
import sys
sys.modules["sklearn"] = sys.modules["matplotlib"] = None
import reflin
print(reflin.fit(reflin.Perceptron(), [[0], [1]], [0, 1]).status.name)
reflin.sklearn
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "CONVERGED\n"
    assert 'pip install ".[sklearn]"' in result.stderr
