"""The CPU's pass estimates each score first. No estimate may change a correction."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Perceptron

import reflin
from support import ending, twin_of, vector


@pytest.mark.slow
@pytest.mark.parametrize(
    ("d", "bias", "form"),
    [(d, True, np.array) for d in (2, 12, 40, 300)]
    + [(12, False, np.array), (40, False, np.array), (40, True, csr_array), (40, False, csr_array)],
)
def test_ties_on_decimals_fall_as_in_scikit_learn(d, bias, form):
    random = np.random.default_rng(d)
    for _ in range(20):
        X = np.tile(random.integers(-3, 4, (50, d)) / 10, (2, 1))
        y = np.arange(100) // 25 % 2 ^ (np.arange(100) > 90)  # no plane separates them
        model = reflin.fit(reflin.Perceptron(), form(X), y, bias=bias, max_steps=30)
        peer = Perceptron(tol=None, shuffle=False, max_iter=30, fit_intercept=bias).fit(X, y)
        assert vector(model).tolist() == [*peer.coef_[0], *peer.intercept_]


@pytest.mark.slow
@pytest.mark.parametrize("size", [2.0**30, 2.0**-160, 2.0**140])
@pytest.mark.parametrize("strict", [False, True])
def test_weights_that_float32_cannot_hold_decide_on_pixels(size, strict):
    """Each pair of columns is equal and has opposite weights, but for a unit in the 31st bit."""
    random = np.random.default_rng(0)
    X = np.repeat(random.integers(0, 2, (700, 24), dtype=np.uint8) * np.uint8(255), 2, axis=1)
    t, unit = random.choice([-1, 1], len(X)), size / 2.0**30
    start = np.append(np.tile([size, -size], 24) + unit * random.integers(-1, 2, 48), 0)
    method = reflin.Perceptron(rate=unit, strict=strict)
    model = reflin.fit(method, X, t, start=start, max_steps=1)
    twin = twin_of(method, X, t, start=start, max_steps=1)
    assert ending(model) == ending(twin)
    assert np.array_equal(vector(model), vector(twin))
