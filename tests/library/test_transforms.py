"""The pure door under jit, vmap and grad."""

import dataclasses
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import reflin
from reflin import Status
from reflin._runtime.compile import compiled
from support import ALL_METHODS, SEPARABLE_T, SEPARABLE_X, clouds, ending, name_of, twin_of, vector

X, t = SEPARABLE_X, SEPARABLE_T
STEPS = 8
every_method = pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)


@pytest.fixture(autouse=True)
def strict_float64():
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        yield


def with_rate(method, rate):
    """The method with its rate set, or for those that have none the nearest thing."""
    option = {"least-squares": "ridge", "fisher": "shrinkage"}.get(method.name, "rate")
    return dataclasses.replace(method, **{option: rate})


def assert_is_twins(result, method, X, t):
    twin = twin_of(
        method, X, t, **({} if method.name in ("fisher", "least-squares") else {"max_steps": STEPS})
    )
    assert ending(result) == ending(twin)
    np.testing.assert_allclose(vector(result), vector(twin), rtol=1e-12, atol=1e-13)


@pytest.mark.slow
@every_method
def test_jit_and_vmap_over_data_and_rate(method):
    Xs = np.stack([X, X[::-1] * 2 + [0, 1], X[[0, 4, 2, 6, 1, 5, 3, 7]]])
    ts, rates = np.stack([t, -t, t]), np.array([2.0**-8, 2.0**-10, 2.0**-7])

    @jax.jit
    def solve_all(rates, Xs, ts):
        return jax.vmap(
            lambda rate, X, t: reflin.solve(with_rate(method, rate), X, t, max_steps=STEPS)
        )(rates, Xs, ts)

    results = solve_all(rates, Xs, ts)
    for k, rate in enumerate(rates):
        one = with_rate(method, float(rate))
        assert_is_twins(jax.tree.map(lambda leaf, k=k: leaf[k], results), one, Xs[k], ts[k])
        assert_is_twins(reflin.solve(one, Xs[k], ts[k], max_steps=STEPS), one, Xs[k], ts[k])


@pytest.mark.slow
@every_method
def test_repeated_step_is_the_trace_of_solve(method):
    result = reflin.solve(method, X, t, max_steps=STEPS, trace=True)
    assert_is_twins(result, method, X, t)
    state = reflin.init(method, X, t)
    for row in zip(*result.trace, strict=True):
        state = reflin.step(method, state, X, t)
        np.testing.assert_allclose(vector(state), np.append(row[0], row[1]), rtol=1e-13)
        assert row[3] == np.sum((X @ np.array(row[0]) + float(row[1]) >= 0) != (t > 0))
    assert (state.steps, state.updates) == (result.steps, result.updates)
    assert state.status == (Status.RUNNING if result.status == Status.MAX_STEPS else result.status)

    Y = reflin.criteria.normalised_samples(X, t)
    if "perceptron" in method.name:
        assert result.trace.criterion[1] == reflin.criteria.perceptron(
            np.append(result.trace.weights[1], result.trace.bias[1]), Y
        )


@pytest.mark.slow
@every_method
def test_a_new_rate_does_not_recompile_and_bad_values_are_a_status(method, caplog):
    reflin.solve(with_rate(method, 2.0**-8), X, t, max_steps=STEPS)
    with jax.log_compiles(True):
        caplog.clear()
        for rate in (0.001, 1, np.float32(0.5)):
            result = reflin.solve(with_rate(method, rate), X, t, max_steps=STEPS + 1)
            assert int(result.status) != Status.INVALID_INPUT
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(X)
        assert "Compiling" in caplog.text

    good = with_rate(method, 0.5)
    for result in [
        reflin.solve(with_rate(method, -1), X, t),
        reflin.solve(with_rate(method, np.nan), X, t),
        reflin.solve(good, np.where(X == 6, np.nan, X), t),
        reflin.solve(good, np.where(X == 6, np.inf, X), t),
        reflin.solve(good, X, t > 0),
        reflin.solve(good, X, np.ones(8)),
        reflin.solve(good, X, t, start=[0, np.inf, 0]),
        reflin.solve(good, X, t, sample_weight=-np.ones(8)),
        reflin.solve(good, X, t, sample_weight=t > 0),
    ]:
        assert (result.status, result.steps) == (Status.INVALID_INPUT, 0)
        assert np.isnan(result.weights).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "shape"),
    [(method, (8, 2)) for method in ALL_METHODS]
    + [
        (reflin.LeastSquares(), (4, 5)),
        (reflin.Fisher(), (4, 5)),
        pytest.param(reflin.LeastSquares(), (3000, 80), marks=pytest.mark.slow),
    ],
    ids=lambda value: getattr(value, "name", str(value)),
)
def test_gradients_through_a_fit_match_finite_differences(method, shape):
    X, labels = clouds(*shape, seed=3)
    rng = np.random.default_rng(0)
    probe, direction = rng.normal(size=shape[1] + 1), rng.normal(size=shape)

    def loss(X, rate):
        tuned = with_rate(method, rate) if shape == (8, 2) else method
        result = reflin.solve(tuned, X, 2 * labels - 1, max_steps=3)
        return jnp.append(result.weights, result.bias) @ probe

    by_X, by_rate = compiled(jax.grad(loss, (0, 1)))(X, 0.05)
    h = 1e-6
    along_X = float(loss(X + h * direction, 0.05) - loss(X - h * direction, 0.05)) / (2 * h)
    along_rate = float(loss(X, 0.05 + h) - loss(X, 0.05 - h)) / (2 * h)
    assert abs(along_X) > 1e-3
    assert np.vdot(by_X, direction) == pytest.approx(along_X, rel=1e-6)
    assert float(by_rate) == pytest.approx(along_rate, rel=1e-6, abs=1e-9)


def by_pseudo_inverse(X, weight, ridge, t, counts_bias, bias):
    """Least squares as one line of linear algebra, for JAX to differentiate."""
    (n, d), roots = X.shape, jnp.sqrt(weight)
    free_bias = bias and not counts_bias
    mean, level = (weight @ x / weight.sum() * free_bias for x in (X, t))
    Y = jnp.column_stack([X - mean[None], np.full(n, bias and counts_bias)]) * roots[:, None]
    if ridge is None:
        a = jnp.linalg.pinv(Y, rtol=1e-10) @ (roots * (t - level))
    else:
        a = jnp.linalg.solve(Y.T @ Y + ridge * np.eye(d + 1), Y.T @ (roots * (t - level)))
    return a.at[-1].add(level - mean @ a[:-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "ridge", "counts_bias", "bias"),
    [
        ((9, 3), 0.7, True, True),
        ((4, 6), 0.7, False, True),
        ((4, 6), None, True, True),
        ((4, 6), None, False, True),
        ((4, 6), None, True, False),
    ],
)
def test_least_squares_has_its_formulas_first_and_second_derivatives(
    shape, ridge, counts_bias, bias
):
    (X, labels), random = clouds(*shape, seed=1), np.random.default_rng(0)
    t, probe = 2.0 * labels - 1, random.normal(size=shape[1] + 1)
    at = X + 3, 0.5 + random.random(len(X)), ridge
    direction = jax.tree.map(lambda x: random.normal(size=np.shape(x))[()], at)

    def ours(X, weight, ridge):
        method = reflin.LeastSquares(ridge=ridge, penalise_bias=counts_bias)
        return reflin.solve(method, X, t, sample_weight=weight, bias=bias).a

    def both(fit):
        gradient = jax.grad(lambda at: jnp.sin(fit(*at)) @ probe)
        return jax.tree.leaves(compiled(lambda at: jax.jvp(gradient, (at,), (direction,)))(at))

    expected = both(lambda *at: by_pseudo_inverse(*at, t, counts_bias, bias))
    for found, wanted in zip(both(ours), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "size"), [((12, 6), 1), ((12, 6), 2**-10), ((300, 6), 1), ((3000, 80), 1)]
)
def test_fishers_derivatives_are_its_formulas_on_dependent_columns(shape, size):
    (X, labels), random = clouds(*shape, seed=1), np.random.default_rng(0)
    X *= size
    X[:, 1], X[:, 2] = 0, X[:, 3] - X[:, 4]
    probe, direction = random.normal(size=shape[1]), random.normal(size=shape)

    def plain(X):
        low, high = (X[labels == k].mean(axis=0) for k in (0, 1))
        centred = X - jnp.stack([low, high])[labels]
        S, identity = centred.T @ centred, np.eye(shape[1])
        return jnp.linalg.solve(0.75 * S + 0.25 * jnp.trace(S) / len(S) * identity, high - low)

    def both(fit):
        gradient = jax.grad(lambda X: fit(X) @ probe)
        return compiled(lambda X: jax.jvp(gradient, (X,), (direction,)))(X)

    found = both(lambda X: reflin.solve(reflin.Fisher(shrinkage=0.25), X, 2 * labels - 1).weights)
    for ours, wanted in zip(found, both(plain), strict=True):
        np.testing.assert_allclose(ours, wanted, rtol=0, atol=1e-10 * abs(wanted).max())


@pytest.mark.parametrize(
    ("given", "computed"), [("float32", "float32"), ("float16", "float32"), ("uint8", "float64")]
)
def test_the_type_follows_the_input(given, computed):
    result = reflin.solve(reflin.Perceptron(), X.astype(given), t)
    assert (result.weights.dtype, vector(result).tolist()) == (computed, [3, -2, -5])


@pytest.mark.slow
def test_importing_and_fitting_change_no_setting():
    program = """
import jax
before = dict(jax.config.values)
import reflin
model = reflin.fit(reflin.Perceptron(), [[1 + 2**-40], [-1], [0]], [1, 0, 2])
assert model.weights.dtype == "float64" and jax.numpy.ones(1).dtype == "float32"
assert {name: jax.config.values[name] for name in before} == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_wide_integers_do_not_wrap_in_32_bit_mode():
    wide = X.astype(np.int64) * 2**40
    with jax.enable_x64(False):
        result = reflin.solve(reflin.Perceptron(), wide, t, max_steps=1)
    exact = vector(twin_of(reflin.Perceptron(), wide, t, max_steps=1))
    assert vector(result).tolist() == exact.tolist()
