"""A perceptron to check: reflin check perceptron my_perceptron.py:fit"""

import numpy as np


def fit(X, t, max_steps=100):
    w, w0 = np.zeros(X.shape[1]), 0.0
    for _ in range(max_steps):
        mistakes = 0
        for x, label in zip(X, t, strict=True):
            if label * (w @ x + w0) <= 0:
                w, w0 = w + 0.5 * label * x, w0 + 0.5 * label
                mistakes += 1
        if not mistakes:
            break
    return w, w0
