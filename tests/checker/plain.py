"""Plain implementations of the eight methods, for `generated` to configure and to mutate.

`how` holds their conventions, and is never mutated.
"""

import numpy as np


def perceptron(X, t, how):
    n, d = X.shape
    w, b = how.start(d)
    for epoch in how.steps():
        mistakes = 0
        for i in how.order(n):
            if how.is_wrong(X[i] @ w + b, t[i]):
                rate = how.rate(epoch)
                w = w + rate * t[i] * X[i, :d]
                b = b + rate * t[i] * how.bias_step
                mistakes = mistakes + 1
        if mistakes == 0:
            break
    return w, b


def batch_perceptron(X, t, how):
    n, d = X.shape
    w, b = how.start(d)
    for epoch in how.steps():
        wrong = [i for i in how.order(n) if how.is_wrong(X[i] @ w + b, t[i])]
        if len(wrong) == 0:
            break
        rate = how.rate(epoch)
        w = w + rate * (t[wrong] @ X[wrong])
        b = b + rate * t[wrong].sum() * how.bias_step
    return w, b


def variable_step_perceptron(X, t, how):
    n, d = X.shape
    w, b = how.start(d)
    for _ in how.steps():
        if (t * (X @ w + b) > 0).all():
            break
        for i in how.order(n):
            shortfall = how.margin - t[i] * (X[i] @ w + b)
            if shortfall > 0:
                size = how.factor * shortfall / (X[i] @ X[i] + 1)
                w = w + size * t[i] * X[i]
                b = b + size * t[i]
    return w, b


def dual_perceptron(X, t, how):
    n = len(X)
    gram, counts, b = X @ X.T, np.zeros(n), 0.0
    for epoch in how.steps():
        mistakes = 0
        for i in how.order(n):
            if how.is_wrong((counts * t) @ gram[i] + b, t[i]):
                counts[i] = counts[i] + how.rate(epoch)
                b = b + how.rate(epoch) * t[i] * how.bias_step
                mistakes = mistakes + 1
        if mistakes == 0:
            break
    return (counts * t) @ X, b


def least_squares(X, t, how):
    n, d = X.shape
    normal, right = how.ridge(d), np.zeros(d + 1)
    targets = how.targets(t)
    for i in how.order(n):
        row = np.append(X[i], 1)
        normal = normal + np.outer(row, row)
        right = right + targets[i] * row
    a = np.linalg.pinv(normal) @ right
    return a[:d], a[d]


def least_squares_descent(X, t, how):
    n, d = X.shape
    w, b = how.start(d)
    targets, rate = how.targets(t), how.descent_rate(X)
    for _ in how.steps():
        for rows in how.batches(n):
            errors = X[rows] @ w + b - targets[rows]
            w = w - rate * (errors @ X[rows])
            b = b - rate * errors.sum()
    return w, b


def ho_kashyap(X, t, how):
    n, d = X.shape
    Y = np.column_stack([X, np.ones(n)]) * t[:, None]
    inverse, b = np.linalg.pinv(Y), how.margins(n)
    for _ in how.steps():
        a = inverse @ b
        e = Y @ a - b
        if how.is_solved(Y @ a, e):
            break
        if (e <= how.rounding).all():
            return None
        b = b + how.factor * (e + np.abs(e))
    return a[:d], a[d]


def fisher(X, t, how):
    n, d = X.shape
    means = [X[t < 0].mean(axis=0), X[t > 0].mean(axis=0)]
    scatter = how.ridge(d)[:d, :d]
    for i in how.order(n):
        off = X[i] - means[int(t[i] > 0)]
        scatter = scatter + np.outer(off, off) * how.share(t, t[i])
    w = np.linalg.pinv(scatter) @ (means[1] - means[0])
    return w, how.prior(t) - w @ (means[1] + means[0]) / 2
