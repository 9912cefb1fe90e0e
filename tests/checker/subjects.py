"""One small implementation for each kind of verdict that is easy to get wrong."""

import threading

import numpy as np

from checker.implementations import ones_added, scatter


def signed(X, t):
    return ones_added(X) * t[:, None]


def fisher_parts(X, t):
    """The direction, the positive mean, the negative mean and S_w."""
    high, low = X[t > 0].mean(0), X[t <= 0].mean(0)
    S = scatter(X[t > 0]) + scatter(X[t <= 0])
    return np.linalg.solve(S, high - low), high, low, S


def cyclic(Y, a, passes=200, step=lambda y: y, order=lambda Y: Y):
    for _ in range(passes):
        for y in order(Y):
            if a @ y <= 0:
                a = a + step(y)
    return a


def uniform_start(X):
    return np.random.default_rng(0).uniform(-1, 1, X.shape[1] + 1)


def random_start_bias_backwards(X, t):
    return cyclic(signed(X, t), uniform_start(X), 100, lambda y: 0.01 * np.append(y[:-1], -y[-1]))


def random_start_one_pass(X, t):
    return cyclic(signed(X, t), uniform_start(X), 1, lambda y: 0.01 * y)


class CutsAtZero:
    def fit(self, X, y):
        self.w = fisher_parts(X, y)[0]

    def predict(self, X):
        return (X @ self.w > 0).astype(int)


def wrong_root_on_overlap(X, t):
    """Where no crossing of its Gaussians lies between the means, it takes the one nearest 0."""
    w, high, low, _ = fisher_parts(X, t)
    u, v, m, n = (X[t > 0] @ w).var(), (X[t < 0] @ w).var(), high @ w, low @ w
    level = np.array([0, 0, u * v * np.log(u / v)])
    crossings = np.roots(v * np.poly([m, m]) - u * np.poly([n, n]) + level).real
    return w, -min(crossings, key=lambda cut: (not n < cut < m, abs(cut)))


def lms_renormalised(X, t):
    Y = signed(X, t)
    a = np.eye(Y.shape[1])[0] / 10
    for k in range(2, 10_000):
        y = Y[(k - 2) % len(Y)]
        step = (1 - a @ y) * y / k
        a = (a + step) / np.linalg.norm(a + step)
        if np.linalg.norm(step) <= 1e-5:
            break
    return a


def descent_centres_and_forgets(X, t):
    A, draw = ones_added(X - X.mean(0)), np.random.default_rng(3)
    a = np.zeros(A.shape[1])
    for i in np.concatenate([draw.permutation(len(t)) for _ in range(20)]):
        a = a + 0.1 * (t[i] - a @ A[i]) * A[i]
    return a


class ScatterCountsOffByOne:
    """S_b weighs each class by the next one's size, which is harmless for two classes."""

    def fit(self, X, y):
        means = np.array([X[y == k].mean(0) for k in range(y.max() + 1)])
        within, off = X - means[y], means - X.mean(0)
        between = off.T * np.append(np.bincount(y)[1:], 0) @ off
        values, vectors = np.linalg.eig(np.linalg.solve(within.T @ within, between))
        self.w = vectors[:, values.real.argmax()].real


def update_drops_the_tail(X, t):
    """A vector loop with no remainder, once there are more than 8 features."""
    d = X.shape[1]
    updated = np.append((np.arange(d) < d // 8 * 8) | (d <= 8), True)
    return cyclic(signed(X, t), np.zeros(d + 1), step=lambda y: y * updated)


def three_conjugate_steps(X, t):
    _, high, low, S = fisher_parts(X, t)
    w, residual = 0 * high, high - low
    heading = residual
    for _ in range(3):
        if (size := residual @ residual) < 1e-28:
            break
        step = size / (heading @ S @ heading)
        w, residual = w + step * heading, residual - step * S @ heading
        heading = residual + residual @ residual / size * heading
    return w, -w @ (high + low) / 2


def descent_on_32_rows(X, t):
    Y = signed(X, t)[:32]
    a = np.zeros(Y.shape[1])
    for _ in range(2000):
        a = a - Y.T @ (Y @ a - 1) / (Y * Y).sum()
    return a


def kashyap(Y, b, rise, solved, hopeless):
    """The last weights, or None; and whether it stopped before its cap."""
    inverse = np.linalg.pinv(Y)
    for _ in range(1000):
        e = Y @ (a := inverse @ b) - b
        if solved(Y @ a, e):
            return a, True
        if hopeless(e):
            return None, True
        b = b + rise(e)
    return a, False


def until_separated(Y, b, rise):
    return kashyap(Y, b, rise, lambda m, e: (m > 1e-9).all(), lambda e: e.max() <= 1e-9)[0]


def until_small_error(X, t):
    stops = (lambda m, e: np.abs(e).max() < 0.01), (lambda e: False)
    return kashyap(signed(X, t), np.ones(len(t)), lambda e: np.maximum(e, 0), *stops)


def kashyap_abs_from_random_b(X, t):
    b = np.random.default_rng(1).uniform(0.5, 1.5, len(t))
    return until_separated(signed(X, t), b, lambda e: np.abs(e) / 2)


def shuffled_and_standardised(X, t):
    mean, spread, draw = X.mean(0), X.std(0) + (X.std(0) == 0), np.random.default_rng(0)
    a = cyclic(signed((X - mean) / spread, t), np.zeros(len(mean) + 1), order=draw.permutation)
    return a[:-1] / spread, a[-1] - a[:-1] / spread @ mean


def start_on_first_axis(X, t):
    return cyclic(signed(X, t), np.eye(X.shape[1] + 1)[0])


def batch_start_already_right(X, t):
    Y = signed(X, t)
    a = np.eye(Y.shape[1])[0] / 10
    for k in range(1, 1000):
        a = a + Y[Y @ a <= 0].sum(0) / k
    return a


def uncapped(X, t):
    Y = signed(X, t)
    a = np.zeros(Y.shape[1])
    while (wrong := Y @ a <= 0).any():
        a = a + Y[wrong.argmax()]
    return a


class NeedsSignedLabels:
    """Given 0 and 1 it hangs."""

    def fit(self, X, y):
        *self.w, self.b = uncapped(X, y)

    def predict(self, X):
        return np.sign(X @ self.w + self.b)


def ridge_chosen_per_input(X, t):
    from sklearn.linear_model import RidgeClassifierCV

    return RidgeClassifierCV().fit(X, t)


def capped_but_slow(X, t):
    waited = threading.Event().wait(60 * (len(t) > 30))
    return waited or cyclic(signed(X, t), np.zeros(X.shape[1] + 1))


def kashyap_weights_at_cap(X, t):
    return until_small_error(X, t)[0]


def kashyap_nothing_at_cap(X, t):
    a, stopped = until_small_error(X, t)
    return a if stopped else None


def crash_called_a_refusal(X, t):
    return until_separated(signed(X, t) + 0 * X[2, 0], np.ones(len(t)), lambda e: np.maximum(e, 0))


def elementwise_inverse_of_covariances(X, t):
    _, high, low, _ = fisher_parts(X, t)
    w = 1 / np.atleast_2d(np.cov(X[t > 0].T) + np.cov(X[t < 0].T)) @ (high - low)
    return w, -w @ (high + low) / 2


def overwrites_instead_of_adding(X, t):
    w, w0 = np.zeros(X.shape[1]), 0.0
    for x, label in [*zip(X, t, strict=True)] * 100:
        if label * (w @ x + w0) <= 0:
            w, w0 = label * x, w0 + label
    return w, w0


class PredictAlwaysRaises:
    def fit(self, X, y):
        self.w, high, low, _ = fisher_parts(X, y)
        self.b = -self.w @ (high + low) / 2

    def predict(self, X):
        return X @ self.w + self.b > self.level


def refuses_below_a_tolerance(X, t):
    stops = (lambda m, e: (m > 1e-9).all()), (lambda e: e.max() < 0.004)
    return kashyap(signed(X, t), np.ones(len(t)), lambda e: e + abs(e), *stops)[0]


def returns_its_start(X, t):
    """The test for the end sees the arbitrary first a."""
    Y = signed(X, t)
    a, b, inverse = np.ones(Y.shape[1]), np.ones(len(Y)), np.linalg.pinv(Y)
    while (rise := Y @ a - b + abs(Y @ a - b)).sum() >= 0.01:
        b = b + rise / 2
        a = inverse @ b
    return a


def step_falls_with_the_row(X, t):
    K, alpha = (1 + X @ X.T) ** 2, np.zeros(len(X))
    for i in [*range(len(X))] * 50:
        if (1 if alpha @ K[i] > 0 else -1) != t[i]:
            alpha[i] += t[i] / (i + 1) ** 2
    return alpha


def fixed_point(X, t, sign=1):
    """16 bits, with 8 after the point."""

    def fixed(x):
        return np.clip(np.round(x * 256), -32768, 32767) / 256

    Y, a = fixed(signed(X, t)), np.zeros(X.shape[1] + 1)
    for y in np.tile(Y, (100, 1)):
        if a @ y <= 0:
            a = fixed(a + np.append(y[:-1], sign * y[-1]))
    return a


def fixed_point_bias_backwards(X, t):
    return fixed_point(X, t, -1)


def large_bias_step(X, t):
    return cyclic(
        signed(X, t), np.zeros(X.shape[1] + 1), 60, lambda y: np.append(y[:-1], 9 * y[-1])
    )


def counts_start_at_one(X, t):
    gram, alpha, b = X @ X.T, np.ones(len(X)), 0.0
    for i in [*range(len(X))] * 40:
        if t[i] * (gram[i] @ (alpha * t) + b) <= 0:
            alpha[i] += 1
            b += t[i]
    return (alpha * t) @ X, b


def unfinished_descent(X, t):
    A, a = ones_added(X), np.random.default_rng(5).normal(size=X.shape[1] + 1)
    for row, target in [*zip(A, t, strict=True)] * 25:
        a += 0.005 * (target - row @ a) * row
    return a


def stale_bias(X, t):
    """It works out the error again after w has moved, and so often skips the bias."""
    w, b = np.zeros(X.shape[1]), 0.0
    for x, label in [*zip(X, t > 0, strict=True)] * 40:
        w = w + 0.1 * (int(label) - (x @ w + b >= 0)) * x
        b += 0.1 * (int(label) - (x @ w + b >= 0))
    return w, b


def strict_from_ones(X, t):
    Y, a = signed(X, t), np.append(np.ones(X.shape[1]), 0)
    for y in np.tile(Y, (100, 1)):
        a = a + 0.04 * y * (a @ y < 0)
    return a
