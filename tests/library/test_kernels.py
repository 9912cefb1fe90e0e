"""The tuned CPU kernels for pixels, held to NumPy's integer arithmetic."""

import jax
import numpy as np
import pytest

import reflin
from reflin._designs import pixel_kernels as _pixels
from reflin._designs import pixels as gram


@pytest.mark.parametrize("d", [1, 15, 16, 100, 784, 1024])
def test_products_with_pixels_are_exact_at_any_width(d):
    random = np.random.default_rng(d)
    X = random.integers(0, 256, (50, d), dtype=np.uint8)
    w, c = random.integers(-(10**6), 10**6, d), random.integers(-(10**6), 10**6, 50)
    with jax.enable_x64(True):
        assert np.array_equal(jax.jit(_pixels.products)(X, w.astype(float)), X @ w)
        assert np.array_equal(jax.jit(_pixels.weighted_sum)(X, c.astype(float)), c @ X)


@pytest.mark.slow
@pytest.mark.parametrize("bfloat16", [False, True])
def test_products_of_pixels_are_exact_with_or_without_bfloat16(bfloat16, monkeypatch):
    monkeypatch.setattr(gram, "cpu_multiplies_bfloat16", lambda: bfloat16)
    random = np.random.default_rng(0)
    # Dark pixels have the largest shifted products. Each case has its own shape, to compile anew.
    X = random.choice(np.uint8([0, 1, 255]), (2100 + bfloat16, 20), p=[0.8, 0.1, 0.1])
    y = random.integers(0, 2, len(X))

    expected = np.linalg.lstsq(np.c_[X, np.ones(len(X))], 2.0 * y - 1)[0]
    model = reflin.fit(reflin.LeastSquares(), X, y)
    np.testing.assert_allclose(np.append(model.weights, model.bias), expected, rtol=1e-9)

    primal, dual = (
        reflin.fit(method, X, y, max_steps=2)
        for method in (reflin.Perceptron(), reflin.DualPerceptron())
    )
    assert np.array_equal(primal.weights, dual.weights)
