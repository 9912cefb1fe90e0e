"""Under its defaults reflin gives the right answer, or refuses and names the cause."""

import jax
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeClassifier

import reflin
from reflin import Fisher, LeastSquares, Status
from reflin._linalg import centred
from reflin_oracle import textbook
from support import clouds, twin_of, vector

T = np.repeat([-1, 1], [20, 10])
KELVIN = (310.75 + 0.8 * T + 0.25 * np.random.default_rng(0).normal(size=30))[:, None]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def in_64_bits(method, X, t):
    with jax.enable_x64(True):
        return jax.device_get(reflin.solve(method, X, t))


@pytest.mark.parametrize(
    "run",
    [
        reflin.fit,
        slow(in_64_bits),
        slow(lambda method, X, t: reflin.fit_stream(method, [(X, t)])),
        slow(lambda method, X, t: reflin.fit(method, sparse.csr_array(X), t)),
    ],
    ids=["fit", "solve", "stream", "sparse"],
)
def test_a_ridge_spares_the_bias_unless_asked(run):
    peer = RidgeClassifier(1).fit(KELVIN, T)
    spared = run(LeastSquares(ridge=1), KELVIN, T)
    np.testing.assert_allclose(vector(spared), np.append(peer.coef_, peer.intercept_), rtol=1e-9)
    shrunk = run(LeastSquares(ridge=1, penalise_bias=True), KELVIN, T)
    peer = RidgeClassifier(1, fit_intercept=False).fit(np.c_[KELVIN, np.ones(30)], T)
    np.testing.assert_allclose(vector(shrunk), peer.coef_.ravel(), rtol=1e-7)


@pytest.mark.parametrize("ridge", [None, 0])
def test_without_a_ridge_the_norm_counts_the_bias(ridge):
    X = np.c_[KELVIN - 310, np.full(30, 3)]
    a = np.linalg.pinv(np.c_[X, np.ones(30)]) @ T
    np.testing.assert_allclose(vector(reflin.fit(LeastSquares(ridge=ridge), X, T)), a, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("folds", [3, "loo"])
def test_cross_validation_spares_the_bias_too(folds):
    found = reflin.cross_validate(LeastSquares(ridge=1), KELVIN, T, folds=folds)
    for fold in np.unique(found.folds):
        held = found.folds == fold
        peer = RidgeClassifier(1).fit(KELVIN[~held], T[~held])
        np.testing.assert_allclose(found.scores[held], peer.decision_function(KELVIN[held]))


@pytest.mark.parametrize("far", [0, slice(15, None)], ids=["first row", "cluster"])
def test_a_radial_kernel_is_right_wherever_the_first_row_lies(far):
    X = np.random.default_rng(6).normal(size=(30, 2))
    t, method = np.where(X[:, 0] * X[:, 1] > 0, 1, -1), reflin.DualPerceptron(kernel="rbf", gamma=1)
    X[far, 0] += 1e8
    G, c = np.exp(-cdist(X, X, "sqeuclidean")), np.zeros(30)
    for i in np.tile(np.arange(30), 50):
        c[i] += t[i] * (t[i] * G[i] @ c <= 0)
    np.testing.assert_allclose(
        reflin.decision_function(reflin.fit(method, X, t), X), G @ c, rtol=1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tuned", "dense"])
def test_a_kernel_that_has_converged_makes_no_training_error(backend):
    X = [[0.1, 0.3, 0], [0.3, -0.1, -0.2], [-0.2, -0.4, 0.4], [-0.4, -0.1, -0.2], [0.1, 0.2, 0.1]]
    cases = [(reflin.DualPerceptron(kernel="poly", coef0=0), X, [0, 1, 1, 1, 0], "float64")]
    for X in np.random.default_rng(0).normal(size=(20, 12, 2)):
        cases += [
            (reflin.DualPerceptron(kernel="rbf"), X + 1e6, X[:, 0] > np.median(X[:, 0]), "float32")
        ]
    models = [reflin.fit(*case[:3], dtype=case[3], backend=backend) for case in cases]
    converged = [
        (x, case) for x, case in zip(models, cases, strict=True) if x.status == Status.CONVERGED
    ]
    assert len(converged) > 15
    for model, (_, X, labels, _) in converged:
        assert reflin.predict(model, X).tolist() == list(labels)


@pytest.mark.parametrize(
    "run",
    [
        reflin.solve,
        reflin.init,
        lambda method, X, t: reflin.update(method, None, X, t),
        lambda method, X, t: reflin.shard(X, t),
        lambda method, X, t: reflin.fit(method, X, t, dtype="float32"),
    ],
    ids=["solve", "init", "update", "shard", "fit"],
)
@pytest.mark.parametrize("kind", [float, int])
def test_a_column_that_float32_would_wipe_out_is_refused(run, kind):
    times = 1_700_000_000 + 20 * T + np.arange(30) % 3
    for column in (times, np.where(np.arange(30) == 4, 0, times)):
        with pytest.raises(ValueError, match="float32 cannot tell apart the values in column 1"):
            run(reflin.Perceptron(), np.c_[T, column].astype(kind), T)


def test_a_fit_that_diverged_is_neither_scored_nor_picked():
    X, y = clouds(30, 2, gap=3)
    method = reflin.LeastSquaresDescent(rate=10.0)
    assert twin_of(method, X, 2 * y - 1).status == "diverged"
    with pytest.raises(ValueError, match="DIVERGED"):
        reflin.predict(reflin.fit(method, X, y), X)
    with pytest.raises(ValueError, match=r"with rate=10: the fit diverged"):
        reflin.cross_validate(method, X, y, folds=2, grid={"rate": [1e-3, 10]}, max_steps=5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::reflin.ConditioningWarning")
def test_fisher_gives_the_twins_classes_until_no_digit_is_left_and_then_refuses():
    y, refused = np.arange(30) % 3, []
    for far in 10.0 ** np.arange(2, 14):
        X = np.c_[np.random.default_rng(18).normal(size=30), np.array([0, 1, far])[y]]
        try:
            assert reflin.predict(reflin.fit(Fisher(), X, y), X).tolist() == y.tolist()
        except ValueError as error:
            refused.append((far, "column 1 is constant within classes" in str(error)))
    assert refused == [(10.0**k, True) for k in range(8, 14)]
    with jax.enable_x64(True):
        assert reflin.solve(Fisher(), X, y, classes=3).status.tolist() == [Status.INVALID_INPUT] * 3


@pytest.mark.parametrize(
    "run",
    [
        lambda X, y: reflin.fit(Fisher(shrinkage="auto"), X, y),
        lambda X, y: reflin.fit(LeastSquares(ridge="loo"), X, y),
        lambda X, y: reflin.fit(reflin.HoKashyap(), X, y),
        lambda X, y: reflin.cross_validate(LeastSquares(ridge=1), X, y),
    ],
    ids=["auto", "loo", "ho-kashyap", "folds"],
)
def test_the_limit_on_a_factor_is_checked_before_any_sum(run, monkeypatch):
    monkeypatch.setattr(centred, "_moments", None)
    with pytest.raises(ValueError, match="limit is 10,000"):
        run(np.zeros((12_600, 10_001), np.uint8), np.arange(12_600) % 2)


def test_classes_times_columns_has_a_limit():
    X = sparse.eye_array(400, 16_000_000, format="csr")
    with pytest.raises(ValueError, match="200 discriminants of 16,000,000 features are past"):
        reflin.fit(reflin.Perceptron(), X, np.arange(400) % 200)


def test_the_twin_spares_the_bias():
    peer = RidgeClassifier(1).fit(KELVIN, T)
    twin = textbook.least_squares(KELVIN, T, ridge=1)
    np.testing.assert_allclose(vector(twin), np.append(peer.coef_, peer.intercept_))
