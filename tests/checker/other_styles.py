"""A second collection, in other styles: plain lists, classes, 0/1 labels, unseeded randomness."""

import random

import numpy as np

P, B, V, D = "perceptron", "batch-perceptron", "variable-step-perceptron", "dual-perceptron"
L, G, H, F = "least-squares", "least-squares-descent", "ho-kashyap", "fisher"
RANDOM = random.Random(11)  # shared between calls, so no two runs are alike


def front(X):
    return np.hstack([np.ones((len(X), 1)), X])


def back(theta):
    return theta[1:], theta[0]


def delta_rule(lr=0.1, epochs=100, init=lambda: 0.0, shuffle=False, decay=1.0, features=None):
    def train(X, t):
        data = [([*map(float, x)], int(label > 0)) for x, label in zip(X, t, strict=True)]
        w, b, step = [init() for _ in data[0][0]], init(), lr
        for _ in range(epochs):
            if shuffle:
                RANDOM.shuffle(data)
            for x, y in data:
                error = y - (sum(wi * xi for wi, xi in zip(w, x, strict=True)) + b > 0)
                b += step * error
                for j in range(len(w))[:features]:
                    w[j] += step * error * x[j]
            step *= decay
        return w, b

    return train


def with_sign(X, t):
    A, theta = front(X), np.zeros(X.shape[1] + 1)
    for _ in range(50):
        for x, y in zip(A, t, strict=True):
            theta += 0.5 * (y - np.sign(theta @ x)) * x
    return back(theta)


def drawn_at_random(X, t):
    A, theta = front(X), np.zeros(X.shape[1] + 1)
    for _ in range(1000):
        i = RANDOM.randrange(len(t))
        if t[i] * (theta @ A[i]) <= 0:
            theta += 0.2 * t[i] * A[i]
    return back(theta)


def until_clean(pick, limit=500, complain=False):
    def train(X, t):
        Y = front(X) * t[:, None]
        theta = np.zeros(Y.shape[1])
        for _ in range(limit):
            wrong = np.flatnonzero(Y @ theta <= 0)
            if not wrong.size:
                return back(theta)
            theta = theta + pick(Y, wrong, theta)
        if complain:
            raise RuntimeError("did not converge")
        return back(theta)

    return train


def unit_output(fit):
    def train(X, t):
        w, b = fit(X, t)
        length = np.linalg.norm(w) or 1
        return np.array(w) / length, b / length

    return train


def standardised(fit, undo=True):
    def train(X, t):
        mean, spread = X.mean(0), np.where(X.std(0) > 0, X.std(0), 1)
        w, b = fit((X - mean) / spread, t)
        return (w / spread, b - (w / spread) @ mean) if undo else (w, b)

    return train


class Neuron:
    """Takes ±1 and keeps the bias first, in one vector."""

    def __init__(self, zero_is_positive=True):
        self.zero_is_positive = zero_is_positive

    def fit(self, X, y):
        self.w_ = np.zeros(1 + X.shape[1])
        for _ in range(30):
            for x, target in zip(front(X), y, strict=True):
                self.w_ += 0.25 * (target - (1 if x @ self.w_ >= 0 else -1)) * x
        return self

    def predict(self, X):
        scores = front(X) @ self.w_
        return np.where(scores >= 0 if self.zero_is_positive else scores > 0, 1, -1)


def breaks_at_first_right(X, t):
    theta = np.zeros(X.shape[1] + 1)
    for _ in range(100):
        for y in front(X) * t[:, None]:
            if theta @ y > 0:
                break
            theta += y
    return back(theta)


def flag_of_last_sample(X, t):
    theta = np.zeros(X.shape[1] + 1)
    for _ in range(100):
        for y in front(X) * t[:, None]:
            done = theta @ y > 0
            theta += (not done) * y
        if done:
            break
    return back(theta)


def remembers(memory={}):  # noqa: B006
    def train(X, t):
        theta = memory.setdefault(X.shape[1], np.zeros(X.shape[1] + 1))
        for y in np.tile(front(X) * t[:, None], (50, 1)):
            theta += (theta @ y <= 0) * y
        return back(theta.copy())

    return train


def momentum(X, t):
    theta = velocity = np.zeros(X.shape[1] + 1)
    for y in np.tile(front(X) * t[:, None], (60, 1)):
        velocity = 0.1 * (y * (theta @ y < 1) - 0.01 * theta)
        theta = theta + velocity
    return back(theta)


def kernel_form(bias=1.0, labels=True, shuffle=False):
    def train(X, t):
        K, alpha, order = X @ X.T + bias, np.zeros(len(t)), list(range(len(t)))
        for _ in range(60):
            if shuffle:
                RANDOM.shuffle(order)
            for i in order:
                alpha[i] += 0.1 * (np.sign((alpha * t) @ K[i]) != t[i])
        return (alpha * t if labels else alpha) @ X, alpha @ t

    return train


def relaxation(factor, margin, start=0.0, extra=0.0):
    def train(X, t):
        a = np.array([start and RANDOM.uniform(-1, 1) for _ in range(X.shape[1] + 1)], float)
        for y in np.tile(front(X) * t[:, None], (100, 1)):
            if a @ y <= 0:
                a += (factor * (margin + abs(a @ y)) / (y @ y) + extra) * y
        return back(a)

    return train


def by_qr(X, t):
    Q, R = np.linalg.qr(front(X))
    return back(np.linalg.solve(R, Q.T @ t))


def centred(keep_label_mean=True):
    def train(X, t):
        w = np.linalg.lstsq(X - X.mean(0), t - t.mean())[0]
        return w, keep_label_mean * t.mean() - X.mean(0) @ w

    return train


def random_margins(X, t):
    b = np.array([RANDOM.uniform(0.5, 1.5) for _ in t])
    return back(np.linalg.pinv(front(X) * t[:, None]) @ b)


def gradient_descent(lr=0.1, tol=1e-6, steps=1000, beta=0.0, grad=None):
    def train(X, t):
        A = front(X)
        theta = velocity = np.zeros(A.shape[1])
        for _ in range(steps):
            g = grad(A, t, theta) if grad else 2 / len(t) * A.T @ (A @ theta - t)
            velocity = beta * velocity - lr * g
            theta = theta + velocity
            if np.linalg.norm(g) < tol:
                break
        return back(theta)

    return train


def lmse(c=0.8, tol=1e-6, cap=500, b=np.ones, ready=None, refit=True, signed=True, halve=False):
    def train(X, t):
        Y = front(X) * (t[:, None] if signed else 1)
        sharp, margins = np.linalg.inv(Y.T @ Y) @ Y.T, b(len(t))
        a = sharp @ margins
        for k in range(1, cap):
            e = Y @ a - margins
            if ready(Y @ a) if ready else (np.abs(e) < tol).all():
                break
            if (e < tol).all() and (Y @ a <= tol).any():
                return None
            margins = margins + c / k**halve * (e + np.abs(e))
            a = sharp @ margins if refit else a
        return back(a)

    return train


def lda(direction=None, threshold=None):
    def train(X, t):
        one, two = X[t == 1], X[t == -1]
        gap = one.mean(0) - two.mean(0)
        within = sum(len(c) * np.atleast_2d(np.cov(c.T, bias=True)) for c in (one, two))
        w = direction(within, gap, X) if direction else np.linalg.inv(within / (len(t) - 2)) @ gap
        p, q = one @ w, two @ w
        return w, -(threshold(p, q) if threshold else (p.mean() + q.mean()) / 2)

    return train


def eigenvector(within, gap, X, pick=np.argmax, orient=True):
    values, vectors = np.linalg.eig(np.linalg.inv(within) @ np.outer(gap, gap))
    w = vectors[:, pick(values.real)].real
    return w * np.sign(w @ gap or 1) if orient else w


def bayes(log):
    return lambda p, q: (p.mean() + q.mean()) / 2 - log(len(p) / len(q))


def scan(p, q):
    cuts = np.linspace(min(p.min(), q.min()), max(p.max(), q.max()), 200)
    return cuts[np.argmax([(p > cut).sum() + (q <= cut).sum() for cut in cuts])]


def random_bias(X, t):
    theta = np.append(RANDOM.random(), np.zeros(X.shape[1]))
    for y in np.tile(front(X) * t[:, None], (50, 1)):
        theta += 0.1 * (theta @ y <= 0) * y
    return back(theta)


def unguarded_scaling(X, t):
    w, b = delta_rule(0.01, 40, lambda: RANDOM.gauss(0, 0.01))((X - X.mean(0)) / X.std(0), t)
    return w / X.std(0), b - w / X.std(0) @ X.mean(0)


def line_search(X, t):
    A, theta = front(X), np.zeros(X.shape[1] + 1)
    for _ in range(50):
        if (g := A.T @ (A @ theta - t)) @ g > 1e-12:
            theta -= g @ g / np.sum((A @ g) ** 2) * g
    return back(theta)


def ridge_by_the_trace(S, gap, X):
    return np.linalg.solve(S + 1e-3 * np.trace(S) * np.eye(len(S)), gap)


def separated(margins):
    return (margins > 0).all()


def uniform(n):
    return np.array([RANDOM.random() + 0.01 for _ in range(n)])


VALID = {
    "random bias": (P, random_bias),
    "standardised, from a random start": (P, unguarded_scaling),
    "line search": (G, line_search),
    "ridge by the trace": (F, lda(ridge_by_the_trace)),
    "delta rule": (P, delta_rule()),
    "delta rule, uniform start": (P, delta_rule(init=RANDOM.random)),
    "delta rule, shuffled": (P, delta_rule(0.01, 60, lambda: RANDOM.uniform(-1, 1), True)),
    "geometric decay": (P, delta_rule(1, 40, decay=0.95)),
    "sign of zero": (P, with_sign),
    "drawn at random": (P, drawn_at_random),
    "last mistake": (P, until_clean(lambda Y, wrong, a: Y[wrong[-1]])),
    "worst mistake": (P, until_clean(lambda Y, wrong, a: Y[np.argmin(Y @ a)])),
    "raises at its cap": (P, until_clean(lambda Y, wrong, a: Y[wrong[0]], complain=True)),
    "unit output": (P, unit_output(delta_rule(epochs=40))),
    "standardised inside": (P, standardised(delta_rule(epochs=40))),
    "estimator": (P, Neuron()),
    "batch over n": (B, until_clean(lambda Y, wrong, a: 0.1 * Y[wrong].sum(0) / len(Y))),
    "kernel form": (D, kernel_form()),
    "kernel form, shuffled": (D, kernel_form(shuffle=True)),
    "mistakes only": (V, relaxation(1, 1)),
    "fractional correction": (V, relaxation(1.5, 0, start=1)),
    "just past the boundary": (V, relaxation(1, 0, extra=0.01)),
    "QR": (L, by_qr),
    "centred": (L, centred()),
    "random margins": (L, random_margins),
    "loose tolerance": (G, gradient_descent(tol=0.01)),
    "momentum": (G, gradient_descent(0.02, beta=0.9, steps=100)),
    "standardised descent": (G, standardised(gradient_descent(0.01, steps=150))),
    "LMSE": (H, lmse()),
    "LMSE, random b": (H, lmse(b=uniform, ready=separated)),
    "LMSE, falling rate": (H, lmse(1, ready=separated, halve=True)),
    "eigenvector": (F, lda(eigenvector)),
    "total scatter": (F, lda(lambda S, gap, X: np.linalg.solve(np.atleast_2d(np.cov(X.T)), gap))),
    "pooled Bayes": (F, lda(threshold=bayes(np.log))),
    "scanned threshold": (F, lda(threshold=scan)),
    "tiny ridge": (F, lda(lambda S, gap, X: np.linalg.solve(S + 3e-4 * np.eye(len(S)), gap))),
}

WRONG = {
    "last feature never moves": (P, delta_rule(epochs=30, features=-1)),
    "only two features": (P, delta_rule(epochs=30, features=2)),
    "two epochs": (P, delta_rule(epochs=2)),
    "two shuffled epochs": (P, delta_rule(epochs=2, shuffle=True)),
    "breaks at a right sample": (P, breaks_at_first_right),
    "flag of the last sample": (P, flag_of_last_sample),
    "remembers its weights": (P, remembers()),
    "hinge loss with decay": (P, momentum),
    "scaling not undone": (P, standardised(delta_rule(epochs=40), undo=False)),
    "ties differ": (P, Neuron(zero_is_positive=False)),
    "corrects the wrong row": (P, until_clean(lambda Y, wrong, a: Y[wrong[0] - 1], 100)),
    "replaces the weights": (P, until_clean(lambda Y, wrong, a: Y[wrong[0]] - a, 100)),
    "clipped step": (P, until_clean(lambda Y, wrong, a: np.clip(Y[wrong[0]], -1, 1))),
    "Adaline": (P, gradient_descent(0.01, steps=100)),
    "batch of the first two": (B, until_clean(lambda Y, wrong, a: Y[wrong[:2]].sum(0))),
    "batch sign": (B, until_clean(lambda Y, wrong, a: np.sign(Y[wrong].sum(0)), 100)),
    "kernel without its 1": (D, kernel_form(bias=0)),
    "weights without classes": (D, kernel_form(labels=False)),
    "under-relaxed": (V, relaxation(0.5, 0, start=1)),
    "overshoots": (V, relaxation(3, 1)),
    "label mean dropped": (L, centred(keep_label_mean=False)),
    "least squares unscaled": (L, standardised(by_qr, undo=False)),
    "perceptron as least squares": (L, delta_rule(epochs=20)),
    "logistic gradient": (G, gradient_descent(grad=lambda A, t, a: A.T @ (np.tanh(A @ a) - t) / 8)),
    "bias left out of the error": (
        G,
        gradient_descent(0.01, steps=200, grad=lambda A, t, a: A.T @ (A[:, 1:] @ a[1:] - t)),
    ),
    "last row left out": (
        G,
        gradient_descent(0.05, grad=lambda A, t, a: A[:-1].T @ (A[:-1] @ a - t[:-1])),
    ),
    "a never refitted": (H, lmse(cap=50, refit=False)),
    "rows not negated": (H, lmse(signed=False)),
    "any margin will do": (H, lmse(ready=lambda margins: (margins > 0).any())),
    "perceptron as Ho-Kashyap": (H, delta_rule(epochs=30)),
    "smallest eigenvalue": (F, lda(lambda *a: eigenvector(*a, pick=np.argmin))),
    "unoriented eigenvector": (F, lda(lambda *a: eigenvector(*a, orient=False))),
    "whitened once": (F, lda(lambda S, gap, X: np.linalg.solve(np.linalg.cholesky(S), gap))),
    "log10 prior": (F, lda(threshold=bayes(np.log10))),
    "prior without its log": (F, lda(threshold=bayes(lambda ratio: ratio))),
    "threshold a third of the way": (F, lda(threshold=lambda p, q: (p.mean() + 2 * q.mean()) / 3)),
}
