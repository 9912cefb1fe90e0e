"""What each release stored opens and answers as it did, and new pickles name no private class."""

import dataclasses
import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import reflin
from reflin.sklearn import LinearClassifier
from support import twin_of, vector

FORMATS = Path(__file__).parents[1] / "formats"
each_release = pytest.mark.parametrize("release", ["1.0", "1.1"])
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def stored(release):
    """The estimators that it pickled, its data, and what they answered then."""
    estimators = pickle.loads((FORMATS / f"more-estimators-{release}.pickle").read_bytes())
    seen = json.loads((FORMATS / f"more-estimators-{release}.answers.json").read_bytes())
    return estimators, np.array(seen["X"]), seen


@each_release
def test_pickled_estimators_answer_as_they_did_even_when_pickled_again(release):
    estimators, X, seen = stored(release)
    for name, estimator in [*estimators.items(), *pickle.loads(pickle.dumps(estimators)).items()]:
        for function, answer in seen["answers"][name].items():
            found = np.nan_to_num(getattr(estimator, function)(X), neginf=-1e300)
            np.testing.assert_allclose(found, answer, rtol=1e-10, err_msg=f"{name}: {function}")


@each_release
def test_a_stored_ridge_keeps_its_shrunk_bias(release):
    estimators, X, seen = stored(release)
    t, shrunk = 2 * np.array(seen["two"]) - 1, reflin.LeastSquares(ridge=2.0, penalise_bias=True)
    pickled = pickle.loads((FORMATS / f"model-ridge-{release}.pickle").read_bytes())
    again = clone(estimators["ridge"]).fit(X, seen["two"]).model_
    for model in (reflin.load(FORMATS / f"model-ridge-{release}.json"), pickled, again):
        assert model.method == shrunk
        assert reflin.predict(model, X).tolist() == seen["answers"]["ridge"]["predict"]
        np.testing.assert_allclose(vector(model), vector(twin_of(shrunk, X, t)), rtol=1e-10)
    assert estimators["least squares"].method == reflin.LeastSquares()


@pytest.mark.slow
@each_release
def test_a_pickled_model_opens_before_anything_is_imported(release):
    program = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).method)"
    command = [sys.executable, "-c", program, FORMATS / f"model-ridge-{release}.pickle"]
    assert "ridge=2.0, penalise_bias=True" in subprocess.check_output(command, text=True)


@pytest.mark.slow
@each_release
def test_pickled_runs_go_on_as_one_longer_run(release):
    estimators, X, seen = stored(release)
    for name, estimator in estimators.items():
        if not estimator._method._direct:
            y = seen["two" if len(estimator.classes_) == 2 else "three"]
            longer = clone(estimator).set_params(max_steps=4).fit(X, y)
            estimator.set_params(warm_start=True).fit(X, y)
            scores = (reflin.decision_function(x.model_, X) for x in (estimator, longer))
            np.testing.assert_allclose(*scores, rtol=1e-9, err_msg=name)
    if release == "1.1":
        twice = estimators["batches"].partial_fit(X, seen["three"])
        assert reflin.summary(twice.model_).counts.tolist() == [8, 8, 8]


@each_release
def test_a_file_that_lacks_its_average_is_not_continued(release):
    _, X, seen = stored(release)
    model = reflin.load(FORMATS / f"model-average-{release}.json")
    assert reflin.predict(model, X).tolist() == seen["answers"]["average"]["predict"]
    with pytest.raises(ValueError, match="older reflin, without its run"):
        reflin.fit(model.method, X, seen["two"], start=model)


def test_the_samples_of_version_3_go_on():
    _, X, seen = stored("1.1")
    X += np.sin(np.arange(24).reshape(12, 2))  # so that no margin is a tie
    t, Z = 2 * np.array(seen["two"]) - 1, (X - X.mean(axis=0)) / X.std(axis=0)
    pickled = pickle.loads((FORMATS / "estimator-2.0.pickle").read_bytes()).model_
    for model in (reflin.load(FORMATS / "model-3-run.json"), pickled):
        model = reflin.fit(model.method, X, seen["two"], max_steps=2, standardise=True, start=model)
        a = vector(twin_of(reflin.Perceptron(keep="average"), Z, t, max_steps=4))
        np.testing.assert_allclose(reflin.decision_function(model, X), Z @ a[:-1] + a[-1])


def test_a_new_pickle_names_only_what_will_stay():
    estimators, X, seen = stored("1.1")
    dated = reflin.fit(reflin.Fisher(), X, np.array(seen["two"], "M8[D]"), trace=True)
    content = pickle.dumps(
        [estimators, LinearClassifier(reflin.Fisher()).fit(X, seen["three"]), dated]
    )
    words = {word for _, word, _ in pickletools.genops(content) if isinstance(word, str)}
    assert {word for word in words if word.startswith("reflin")} == {
        "reflin._pickles",
        "reflin.sklearn",
    }
    _, estimator, again = pickle.loads(content)
    assert again.classes.dtype == dated.classes.dtype
    assert dataclasses.replace(estimator.method, priors=(1, 2, 3)).threshold == "bayes"
