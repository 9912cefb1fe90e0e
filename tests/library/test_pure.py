"""What the pure functions take besides two classes and a bias, and states under transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import reflin
from reflin_oracle import textbook
from support import clouds, ending, twin_of, vector

X, LABELS = clouds(18, 3, classes=3, gap=1)
X, T = np.round(8 * X) / 8, np.where(LABELS == 1, 1, -1)
BAYES = reflin.Fisher(threshold="bayes", ddof=0)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def central_differences(function, x, h=1e-6):
    steps = h * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(function(x + e) - function(x - e)) / (2 * h) for e in steps], x.shape)


def test_without_a_bias_solve_step_and_update_are_the_plain_loop():
    method, w = reflin.Perceptron(), np.zeros(3)
    for y in np.tile(X * T[:, None], (2, 1)):
        w += y * (w @ y <= 0)
    state = reflin.step(method, reflin.init(method, X, T, bias=False), X, T)
    for last in (
        reflin.update(method, state, X, T),
        reflin.solve(method, X, T, bias=False, max_steps=2),
    ):
        assert last.a.tolist() == [*w, 0]
    assert reflin.solve(method, X, T, bias=False, max_steps=2, start=[0, 0, 0, 1.0]).status == 6
    with pytest.raises(ValueError, match="no meaning for Fisher"):
        reflin.solve(reflin.Fisher(), X, T, bias=False)


@pytest.mark.slow
def test_a_ridge_without_a_bias_has_the_formulas_value_and_gradient():
    def ours(X):
        return reflin.solve(reflin.LeastSquares(ridge=2.0), X, T, bias=False).a.sum()

    def formula(X):
        return jnp.linalg.solve(X.T @ X + 2 * jnp.eye(3), X.T @ T).sum()

    for found, right in zip(*(jax.value_and_grad(f)(X) for f in (ours, formula)), strict=True):
        np.testing.assert_allclose(found, right, rtol=1e-9)


@pytest.mark.parametrize("keep", ["last", slow("average")])
def test_the_joint_rule_is_its_twin(keep):
    method, joint = reflin.Perceptron(keep=keep), {"classes": 3, "multiclass": "joint"}
    twins = textbook.joint_perceptron(X, LABELS, keep=keep, max_steps=2)
    solved = reflin.solve(method, X, LABELS, max_steps=2, trace=True, **joint)
    state = reflin.step(method, reflin.init(method, X, LABELS, **joint), X, LABELS)
    for last in (solved, reflin.update(method, state, X, LABELS)):
        np.testing.assert_allclose(last.a, [vector(twin) for twin in twins], rtol=1e-12)
        assert last.updates.tolist() == [ending(twins[0])[2]] * 3
    assert solved.trace.weights[:, -1].tolist() == solved.weights.tolist()


@pytest.mark.slow
def test_the_joint_rule_maps_and_differentiates():
    def first(X):
        return reflin.solve(
            reflin.Perceptron(), X, LABELS, classes=3, multiclass="joint", max_steps=2
        ).a[0, 0]

    scaled = X * np.array([1.0, 3.0])[:, None, None] + 0.01 * np.sin(X)
    values, slopes = jax.vmap(jax.value_and_grad(first))(scaled)
    for x, value, slope in zip(scaled, values, slopes, strict=True):
        twin = textbook.joint_perceptron(x, LABELS, max_steps=2)[0]
        assert value == pytest.approx(float(twin.a[0])) == np.sum(slope * x)  # it is linear in X


@pytest.mark.parametrize("classes", [3, slow(2), slow(None)])
def test_a_state_is_used_under_jit_as_scikit_learns_lda_is(classes):
    labels = {3: LABELS, 2: LABELS % 2, None: T}[classes]
    state = reflin.solve(BAYES, X, labels, classes=classes)
    peer = LinearDiscriminantAnalysis("lsqr").fit(X, labels)
    for use in (jax.jit, lambda function: function):
        assert use(reflin.predict)(state, X).tolist() == peer.predict(X).tolist()
        np.testing.assert_allclose(
            use(reflin.posterior)(state, X), peer.predict_proba(X), atol=1e-10
        )
    for function in (reflin.decision_function, reflin.project, reflin.signed_distance):
        np.testing.assert_allclose(jax.jit(function)(state, X), function(state, X), atol=1e-12)


@pytest.mark.slow
def test_states_are_mapped_and_a_failed_one_predicts_no_class():
    method = reflin.DualPerceptron(kernel="poly", gamma=1)
    states = jax.vmap(lambda X: reflin.solve(method, X, T, max_steps=3))(np.stack([X, X * np.nan]))
    scores = (X @ X.T + 1) ** 3 @ vector(twin_of(method, X, T, max_steps=3))[:-1]
    predicted = jax.vmap(reflin.predict, (0, None))(states, X)
    assert predicted.tolist() == [np.where(scores >= 0, 1, -1).tolist(), [0] * 18]


@pytest.mark.slow
@pytest.mark.parametrize("use", [reflin.posterior, reflin.project])
def test_gradients_reach_the_training_rows(use):
    def loss(rows):
        return (use(reflin.solve(BAYES, rows, LABELS, classes=3), X[:5]) ** 2).sum()

    np.testing.assert_allclose(jax.grad(loss)(X), central_differences(jax.jit(loss), X), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [BAYES, reflin.LeastSquares(ridge=1.0, targets="balanced"), reflin.BatchPerceptron()],
    ids=repr,
)
def test_an_absent_class_never_wins_and_spoils_no_gradient(method):
    def scores(rows, labels, K):
        state = reflin.solve(method, rows, labels, classes=K, max_steps=3)
        return reflin.decision_function(state, 50 * X)

    def loss(rows, labels, K):
        logs = jax.nn.log_softmax(scores(rows, labels, K) / 100)
        return -(jax.nn.one_hot(labels, K) * logs).sum()

    spread = np.array([1, 2, 4])[LABELS]  # of five classes, 0 and 3 are absent
    if method is BAYES:
        twins = textbook.fisher_multiclass(X, LABELS, threshold="bayes", ddof=0)
    else:
        steps = {} if method._direct else {"max_steps": 3}
        twins = [twin_of(method, X, np.where(k == LABELS, 1, -1), **steps) for k in range(3)]
    exact = np.c_[50 * X, np.ones(18)] @ np.array([vector(twin) for twin in twins]).T
    found = scores(X, spread, 5)
    np.testing.assert_allclose(found[:, [1, 2, 4]], exact, rtol=1e-9)
    assert found[:, [0, 3]].max() < found[:, [1, 2, 4]].min()
    slopes = jax.grad(loss)(X, spread, 5)
    np.testing.assert_allclose(
        slopes, jax.grad(loss)(X, LABELS, 3), rtol=1e-7, atol=1e-10, equal_nan=False
    )


@pytest.mark.slow
def test_a_class_that_the_start_had_learned_is_not_absent():
    rows, slight = LABELS < 2, reflin.LeastSquaresDescent(rate=1e-9)
    twins = [twin_of(reflin.LeastSquares(), X, np.where(k == LABELS, 1, -1)) for k in range(3)]
    right = (np.c_[X, np.ones(18)] @ np.array([vector(x) for x in twins]).T).argmax(axis=1)
    solved = reflin.solve(reflin.LeastSquares(), X, LABELS, classes=3)
    for start in (solved, reflin.init(slight, X[rows], LABELS[rows], classes=3, start=solved.a)):
        state = reflin.update(slight, start, X[rows], LABELS[rows])
        assert reflin.predict(state, X).tolist() == right.tolist()
    assert 2 in right

    fewer = reflin.solve(reflin.LeastSquares(), X[rows], LABELS[rows], classes=3)
    w = vector(twin_of(reflin.LeastSquares(), X[rows], 1 - 2 * LABELS[rows]))[:-1]
    slopes = jax.grad(lambda x: reflin.signed_distance(fewer, x)[0, 0])(X[:1])
    np.testing.assert_allclose(slopes[0], w / np.linalg.norm(w))
    assert reflin.signed_distance(fewer, X)[:, 2].max() < -1e100
