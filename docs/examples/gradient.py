"""A gradient to check: reflin check-gradient logistic gradient.py:gradient"""

import numpy as np


def gradient(w, b, X, y):
    errors = (1 / (1 + np.exp(-X @ w - b)) - y) / len(y)
    return X.T @ errors + 2e-4 * w, errors.sum()
