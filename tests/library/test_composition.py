"""Transforms in any order, for every method, with two classes and with three."""

import dataclasses
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import reflin
from reflin._linalg import lapack
from reflin._runtime.compile import compiled
from support import ALL_METHODS, clouds, name_of

XS = np.stack([clouds(9, 2, seed)[0] for seed in range(2)])
DIRECTION = np.random.default_rng(0).normal(size=XS.shape)
H = 1e-6


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def loss_of(method, classes):
    y = np.arange(9) % classes if classes else np.arange(9) % 2 * 2 - 1

    def loss(X):
        state = reflin.solve(method, X, y, classes=classes, max_steps=2)
        return jnp.sin(state.a).sum() + 0 * jnp.append(state.updates, state.steps).sum()

    return loss


def summed(function):
    return lambda Xs: jax.vmap(function)(Xs).sum()


def slope(function):
    return (function(XS + H * DIRECTION) - function(XS - H * DIRECTION)) / (2 * H)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [None, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_the_gradient_of_a_batch_matches_finite_differences(method, classes):
    loss = loss_of(method, classes)
    expected = slope(lambda Xs: sum(float(loss(X)) for X in Xs))
    assert abs(expected) > 1e-4
    gradient = compiled(jax.grad(summed(jax.jit(loss))))(XS)
    assert np.vdot(gradient, DIRECTION) == pytest.approx(expected, rel=1e-6)


@pytest.mark.slow
def test_steps_under_grad_and_vmap_have_the_gradient_of_solve():
    method, y = reflin.LeastSquaresDescent(), np.arange(9) % 3

    def stepped(X):
        state = reflin.init(method, X, y, classes=3)
        return jnp.sin(reflin.step(method, reflin.step(method, state, X, y), X, y).a).sum()

    expected = slope(lambda Xs: sum(float(loss_of(method, 3)(X)) for X in Xs))
    gradient = compiled(jax.grad(summed(stepped)))(XS)
    assert np.vdot(gradient, DIRECTION) == pytest.approx(expected, rel=1e-6)


ORDERS = {
    "vmap(grad)": lambda f: jax.vmap(jax.grad(f)),
    "grad(vmap(vmap))": lambda f: lambda Xs: jax.grad(summed(summed(f)))(Xs[None])[0],
    "jacfwd(vmap)": lambda f: jax.jacfwd(summed(f)),
    "grad(vmap(grad))": lambda f: jax.grad(summed(lambda X: jax.grad(f)(X).sum())),
    "hessian": lambda f: jax.vmap(jax.hessian(f)),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", ALL_METHODS, ids=name_of)
def test_every_order_can_be_traced(method):
    for name, transform in ORDERS.items():
        assert jax.eval_shape(transform(loss_of(method, None)), XS).shape[:3] == XS.shape, name


@pytest.mark.slow
@pytest.mark.parametrize("method", [reflin.Perceptron(), reflin.LeastSquares(ridge=1)], ids=name_of)
def test_second_derivatives_of_a_batch_match_finite_differences(method):
    gradient = jax.grad(summed(loss_of(method, None)))
    second = compiled(jax.grad(lambda Xs: jnp.vdot(gradient(Xs), DIRECTION)))(XS)
    np.testing.assert_allclose(second, slope(compiled(gradient)), rtol=1e-5, atol=1e-7)


@pytest.mark.slow
def test_a_triangular_solve_has_jaxs_own_derivatives():
    ours, plain = (
        jax.jit(jax.jacrev(jax.vmap(lambda A, solve=solve: solve(A[:2], A[2:].T))))(XS)
        for solve in (lapack.solve_factored, lambda R, V: jax.scipy.linalg.cho_solve((R, False), V))
    )
    np.testing.assert_allclose(ours, plain, rtol=1e-10, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "option", "classes"),
    [(reflin.LeastSquares(), "ridge", None), (reflin.Fisher(), "shrinkage", 3)],
    ids=["ridge", "shrinkage"],
)
def test_a_path_has_no_batched_factorisation_which_could_deadlock(method, option, classes):
    def loss(X, t, value):
        tuned = dataclasses.replace(method, **{option: value})
        return reflin.solve(tuned, X, t, classes=classes).a.sum()

    def ranks(function, *arguments):
        text = jax.jit(function).lower(*arguments).as_text()
        operands = re.findall(r"custom_call @lapack.*?: \(tensor<([^>]*)>", text)
        return {shape.count("x") for shape in operands}

    arguments = np.zeros((2000, 128)), np.zeros(2000), np.ones(5)
    assert ranks(jax.vmap(jax.value_and_grad(loss, 2), (None, None, 0)), *arguments) == {2}
    assert ranks(jax.vmap(jnp.linalg.cholesky), np.ones((5, 3, 3))) == {3}
