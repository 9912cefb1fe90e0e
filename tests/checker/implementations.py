"""Implementations as people write them, each with switches for conventions and for mistakes."""

import numpy as np


def ones_added(X):
    return np.column_stack([X, np.ones(len(X))])


def split(a):
    return a[:-1], a[-1]


def rounded(fit, decimals):
    def printed(X, t):
        result = fit(X, t)
        return None if result is None else tuple(np.round(part, decimals) for part in result)

    return printed


def flipped(fit):
    return lambda X, t: fit(X, -t)


def perceptron(
    rate=1.0,
    cap=200,
    order="cyclic",
    start="zeros",
    wrong=lambda score, label: score * label <= 0,
    bias_step=lambda X, label: label,
    schedule=lambda k, epoch: 1,
    change=lambda x, label: label * x,
    rows=slice(None),
    stop=lambda errors, history: errors == 0,
    keep="last",
    leak=1.0,
    dtype=float,
    seed=1,
):
    def fit(X, t):
        rng = np.random.default_rng(seed)
        X, t = X.astype(dtype), t.astype(dtype)
        d = X.shape[1]
        a = {
            "zeros": np.zeros(d + 1),
            "ones": np.ones(d + 1),
            "weights one": np.append(np.ones(d), 0),
            "sample": t[0] * np.append(X[0], 1),
            "small": rng.normal(0, 0.01, d + 1),
            "normal": rng.normal(0, 1, d + 1),
        }[start].astype(dtype)
        w, b = split(a)
        k, history, total, best = 0, [], 0, (np.inf, w, b)
        for epoch in range(1, cap + 1):
            visit = np.arange(len(t))[rows]
            if order in ("shuffle", "random mistake"):
                visit = rng.permutation(visit)
            errors = 0
            for i in visit:
                if wrong(X[i] @ w + b, t[i]):
                    k, errors = k + 1, errors + 1
                    step = dtype(rate * schedule(k, epoch))
                    w = dtype(leak) * w + step * change(X[i], t[i])
                    b = b + step * bias_step(X, t[i])
                    if order in ("restart", "random mistake"):
                        break
                if keep == "average":
                    total = total + np.append(w, b)
            if keep == "best" and (missed := (t * (X @ w + b) <= 0).sum()) < best[0]:
                best = (missed, w, b)
            if stop(errors, history):
                break
            history.append(errors)
        if keep == "average":
            return split(total / (epoch * len(t)))
        return best[1:] if keep == "best" else (w, b)

    return fit


def batch(rate=1.0, cap=300, mean=False, decay=False, start=0.0, strict=False, sign=1, every=False):
    def fit(X, t):
        Y = ones_added(X) * t[:, None]
        a = np.full(Y.shape[1], 0.0 if start == "random" else start)
        if start == "random":
            a = np.random.default_rng(3).normal(size=len(a))
        for k in range(1, cap + 1):
            M = Y[Y @ a < 0] if strict else Y[Y @ a <= 0]
            if not len(M):
                break
            a = a + sign * rate * (Y if every else M).sum(0) / (len(M) ** mean * k**decay)
        return split(a)

    return fit


def variable(rate=1.0, margin=1.0, start=0.0, norm=lambda y: y @ y, full=False, shuffle=False):
    def fit(X, t):
        Y = ones_added(X) * t[:, None]
        a = np.full(Y.shape[1], start)
        rng = np.random.default_rng(2)
        for _ in range(200):
            if (Y @ a > (margin - 1e-6 if full else 0)).all():
                break
            for y in rng.permutation(Y) if shuffle else Y:
                if a @ y <= margin:
                    a = a + rate * (margin - a @ y) / norm(y) * y
        return split(a)

    return fit


def dual(rate=1.0, gram=lambda G: G, own_class=True, bias_in_score=True, radius=False):
    def fit(X, t):
        G, counts = gram(X @ X.T), np.zeros(len(t))
        step = (X**2).sum(1).max() if radius else 1
        for _ in range(200):
            before = counts.sum()
            for j in range(len(t)):
                bias = counts @ t if own_class else counts.sum() * t[j]
                counts[j] += t[j] * ((counts * t) @ G[j] + bias_in_score * step * bias) <= 0
            if counts.sum() == before:
                break
        return rate * (counts * t) @ X, rate * step * counts @ t

    return fit


def least_squares(targets=lambda t: t, solve=np.linalg.solve, ridge=0.0, dtype=float):
    def fit(X, t):
        A = ones_added(X).astype(dtype)
        gram = A.T @ A + dtype(ridge) * np.eye(A.shape[1], dtype=dtype)
        return split(solve(gram, A.T @ targets(t).astype(dtype)))

    return fit


def balanced(t):
    return np.where(t > 0, len(t) / (t > 0).sum(), -len(t) / (t < 0).sum())


def descent(rate=0.05, steps=400, error=lambda e: e, single=False, start=0.0, bias=1.0):
    def fit(X, t):
        A = ones_added(X)
        a = start * np.random.default_rng(4).normal(size=A.shape[1])
        scale = np.append(np.ones(X.shape[1]), bias)
        for _ in range(steps):
            for rows in np.arange(len(t))[:, None] if single else [slice(None)]:
                a = a - rate * scale * (A[rows].T @ error(A[rows] @ a - t[rows]))
        return split(a)

    return fit


def ho_kashyap(
    rate=0.5,
    b0=1.0,
    cap=1000,
    solved=lambda margins, e: (margins > 0).all(),
    hopeless=lambda e: (e <= 1e-9).all() and (e < -1e-9).any(),
    rise=lambda e: e + abs(e),
    none_at_cap=False,
    bias=True,
):
    def fit(X, t):
        Y = np.column_stack([X, np.full(len(t), float(bias))]) * t[:, None]
        inverse = np.linalg.pinv(Y)
        b = np.random.default_rng(5).uniform(0.1, 1, len(t)) if b0 is None else np.full(len(t), b0)
        for _ in range(cap):
            a = inverse @ b
            a[-1] *= bias
            e = Y @ a - b
            if solved(Y @ a, e):
                return split(a)
            if hopeless(e):
                return None
            b = b + rate * rise(e)
        return None if none_at_cap else split(a)

    return fit


def scatter(X):
    return (X - X.mean(0)).T @ (X - X.mean(0))


def fisher(
    pool=lambda P, N: scatter(P) + scatter(N),
    solve=np.linalg.solve,
    scale=lambda w: w,
    cut=lambda p, n: (p.mean() + n.mean()) / 2,
    prior=0.0,
    divisor=lambda n: n - 2,
):
    def fit(X, t):
        P, N = X[t > 0], X[t < 0]
        w = scale(solve(pool(P, N), P.mean(0) - N.mean(0)))
        return w, -cut(P @ w, N @ w) + prior * np.log(len(P) / len(N)) / divisor(len(t))

    return fit


def best_cut(p, n):
    z = np.sort(np.append(p, n))
    return min((z[1:] + z[:-1]) / 2, key=lambda cut: (p < cut).sum() + (n >= cut).sum())


def logistic(X, t):
    A, a = ones_added(X), np.zeros(X.shape[1] + 1)
    for _ in range(100):
        for x, label in zip(A, t, strict=True):
            a += 0.1 * label * x / (1 + np.exp(label * (a @ x)))
    return split(a)
