import numpy as np


def train(X, labels, rate=1.0, epochs=100):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(epochs):
        for x, t in zip(X, labels, strict=True):
            if t * (w @ x + b) <= 0:
                w += rate * t * x
                b += rate
    return w, b
