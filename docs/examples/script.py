"""A perceptron with no function, and with its data written in."""

import numpy as np

samples = np.array([[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]])
labels = np.array([1, 1, -1])

w, b = np.zeros(samples.shape[1]), 0.0
for _ in range(100):
    for x, label in zip(samples, labels, strict=True):
        if label * (w @ x + b) <= 0:
            w, b = w + label * x, b + label
print(w, b)
