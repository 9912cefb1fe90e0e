import itertools

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import reflin
from reflin_oracle import textbook
from support import ALL_METHODS, clouds, name_of, twin_of, vector

X = np.array([[3, 1], [4, 3], [5, 2], [6, 5], [0, 1], [1, 3], [2, 4], [1, 0]], float)
LABELS = np.array(["c", "a", "c", "b", "a", "b", "b", "c"])


def assert_discriminant_is(model, k, twin):
    assert (model.status[k].name.lower(), model.steps[k], model.updates[k]) == (
        twin.status,
        twin.steps,
        twin.updates,
    )
    np.testing.assert_allclose(
        np.append(model.weights[k], model.bias[k]), vector(twin), rtol=1e-11, atol=1e-12
    )


def steps_of(method):
    return {} if method.name in ("fisher", "least-squares") else {"max_steps": 5}


@pytest.mark.slow
@pytest.mark.parametrize("method", ALL_METHODS[:-1], ids=name_of)
def test_one_against_the_rest(method):
    model = reflin.fit(method, X, LABELS, max_steps=5)
    for k, label in enumerate("abc"):
        t = np.where(label == LABELS, 1, -1)
        assert_discriminant_is(model, k, twin_of(method, X, t, **steps_of(method)))


@pytest.mark.parametrize(
    "method", [*ALL_METHODS, reflin.Fisher(threshold="bayes", priors=(0.1, 0.3, 0.6))], ids=name_of
)
def test_one_against_one(method):
    model = reflin.fit(method, X, LABELS, multiclass="ovo", max_steps=5)
    for k, pair in enumerate(itertools.combinations("abc", 2)):
        rows, own = np.isin(LABELS, pair), method
        if getattr(method, "priors", None):
            own = reflin.Fisher(
                threshold="bayes", priors=[method.priors["abc".index(c)] for c in pair]
            )
        twin = twin_of(own, X[rows], np.where(LABELS[rows] == pair[1], 1, -1), **steps_of(method))
        assert_discriminant_is(model, k, twin)
        if twin.counts:
            assert model.counts[k][rows].tolist() == list(twin.counts)
            assert not model.counts[k][~rows].any()


@pytest.mark.parametrize("multiclass", ["ovr", "ovo"])
def test_continuing_every_discriminant(multiclass):
    method, options = reflin.DualPerceptron(), {"X": X, "labels": LABELS, "multiclass": multiclass}
    second = reflin.fit(
        method, **options, max_steps=3, start=reflin.fit(method, **options, max_steps=2)
    )
    whole = reflin.fit(method, **options, max_steps=5)
    assert (second.weights.tolist(), second.counts.tolist()) == (
        whole.weights.tolist(),
        whole.counts.tolist(),
    )


def test_the_first_class_wins_a_tie():
    stalled = reflin.Perceptron(strict=True)
    assert reflin.predict(reflin.fit(stalled, X, LABELS), X).tolist() == ["a"] * 8
    # Every score is 0, so in each pair the later class gets the vote.
    assert reflin.predict(reflin.fit(stalled, X, LABELS, multiclass="ovo"), X).tolist() == ["c"] * 8


@pytest.mark.parametrize(
    "options",
    [{}, {"threshold": "bayes", "priors": (1, 2, 5), "pool": "covariance", "shrinkage": 0.25}],
)
def test_pooled_fisher_is_the_twins(options):
    weights = [1, 2, 0.5, 1, 3, 1, 0, 2]
    model = reflin.fit(reflin.Fisher(**options), X + 1e6, LABELS, sample_weight=weights)
    for k, twin in enumerate(
        textbook.fisher_multiclass(X + 1e6, LABELS, sample_weight=weights, **options)
    ):
        assert_discriminant_is(model, k, twin)


@pytest.mark.parametrize("classes", [2, 3])
def test_posteriors_are_scikit_learns(classes):
    X, labels = clouds(31, 2, classes=classes)
    model = reflin.fit(reflin.Fisher(threshold="bayes", ddof=0), X, labels)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X, labels)
    np.testing.assert_allclose(reflin.posterior(model, X), peer.predict_proba(X), rtol=1e-12)


def test_a_feature_without_scatter_decides_what_it_can_and_no_more():
    X = np.array([[1, 0], [1, 9], [0, 0], [0, 1], [0, 2], [0, 7], [0, 8], [0, 9]])
    labels = [0, 0, 1, 1, 1, 2, 2, 2]
    model = reflin.fit(reflin.Fisher(threshold="bayes"), X, labels)
    assert reflin.predict(model, X).tolist() == labels
    assert reflin.posterior(model, [[0, 4.5]])[0] == pytest.approx([0, 0.5, 0.5], abs=1e-8)
    two = reflin.fit(reflin.Fisher(threshold="bayes"), X[:5], labels[:5])
    assert reflin.posterior(two, [[0.4, 0], [0.5, 0]]).tolist() == [[0, 1], [0.5, 0.5]]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"pool": "covariance", "shrinkage": 0.1}])
def test_pairs_from_shared_scatters_are_the_pairs_fitted_alone(options):
    X, labels = clouds(3000, 100, classes=3)
    X = np.clip(np.round(128 + 30 * X), 0, 255).astype(np.uint8)
    model = reflin.fit(reflin.Fisher(**options), X, labels, multiclass="ovo")
    for k, pair in enumerate(itertools.combinations(range(3), 2)):
        low, high = (X[labels == c].astype(float) for c in pair)
        S = (np.cov(low.T) + np.cov(high.T)) * (1 if options else 999)
        gamma = options.get("shrinkage", 0)
        S = (1 - gamma) * S + gamma * np.trace(S) / 100 * np.eye(100)
        np.testing.assert_allclose(
            model.weights[k], np.linalg.solve(S, high.mean(0) - low.mean(0)), rtol=1e-9
        )


def test_a_fitted_threshold_needs_two_classes():
    with pytest.raises(ValueError, match="ovo"):
        reflin.fit(reflin.Fisher(threshold="best"), X, LABELS)
