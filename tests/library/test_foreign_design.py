"""The rules run unchanged on a design whose vectors are not (w, w0), as a prover's are not."""

import dataclasses
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import reflin
from reflin._core import driver
from reflin._core.design import Design, Samples
from reflin._core.scatter import Means
from reflin._core.state import State
from support import SEPARABLE_T, SEPARABLE_X, ending, twin_of, vector

A = np.column_stack([SEPARABLE_X, np.ones(8)])


@dataclasses.dataclass
class Formal(Design):
    """A vector is a formal sum of the rows, of which only the inner products are known."""

    G: jax.Array

    def zeros(self):
        return jnp.zeros(len(self.G))

    def scores(self, a):
        return self.G @ a

    def combine(self, c):
        return c

    def combined_sizes(self, c):
        return c

    def score(self, a, i):
        return self.G[i] @ a

    def add(self, a, i, c):
        return a.at[i].add(c)

    def squares(self):
        return jnp.diag(self.G)

    def gram(self):
        return self.G

    def dual(self, gram):
        return self

    def expand(self, a, unit, coefficients):
        return a

    def primal(self, expansion):
        return expansion

    def inverse(self, Y, ridge, with_bias=True, reused=False):
        return Exact(jnp.linalg.pinv(self.G, rtol=1e-10))

    def nearest(self, Y, inverse, targets):
        return inverse.of_G @ targets, self.G @ inverse.of_G @ targets, None


@dataclasses.dataclass
class Exact:
    of_G: jax.Array
    rank = condition = None

    def noise(self, a, b):
        return 0


@pytest.mark.parametrize(
    "method",
    [
        reflin.Perceptron(rate=0.5, margin=1, keep="average"),
        reflin.Perceptron(decay=True, order="restart", keep="best"),
        reflin.BatchPerceptron(),
        reflin.DualPerceptron(),
        reflin.VariableStepPerceptron(rate=1.5),
        reflin.LeastSquares(targets="balanced"),
        reflin.LeastSquaresDescent(),
        reflin.HoKashyap(tolerance=1e-3),
    ],
    ids=repr,
)
def test_a_rule_needs_only_inner_products(method):
    with jax.enable_x64(True):
        Y = Samples(Formal(jnp.array(A @ A.T)), jnp.array(1.0 * SEPARABLE_T), jnp.ones(8))
        numeric, zero = method._cast(float), jnp.zeros((), int)
        prepared = numeric._prepare(Y)
        state = numeric._init(State(Y.X.zeros(), jnp.int32(0), zero, zero), Y, prepared)
        state = jax.device_get(driver.end(driver.advance(numeric, Y, prepared, state, 3)))
    run = {} if method.name == "least-squares" else {"max_steps": 3}
    twin = twin_of(method, SEPARABLE_X, SEPARABLE_T, **run)
    assert ending(state) == ending(twin)
    np.testing.assert_allclose(state.a @ A, vector(twin), rtol=1e-10)


def test_fisher_needs_only_the_means_and_a_solver():
    method = reflin.Fisher(threshold="bayes", priors=(0.2, 0.8), pseudo_inverse=True)
    groups = [SEPARABLE_X[sign == SEPARABLE_T] for sign in (-1, 1)]
    inverse = np.linalg.inv(sum(3 * np.cov(x.T) for x in groups))
    with jax.enable_x64(True):
        means = Means(jnp.full(2, 4.0), jnp.array([x.mean(0) for x in groups]), jnp.zeros((2, 2)))
        S_w = SimpleNamespace(
            means=means, means_are_equal=False, split=lambda M: (M @ inverse, None)
        )
        state = method._cast(float)._step(State(None, 0, 0, 0), Samples(None, None, None), S_w)
    np.testing.assert_allclose(
        state.a, vector(twin_of(method, SEPARABLE_X, SEPARABLE_T)), rtol=1e-12
    )
