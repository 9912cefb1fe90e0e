"""Programs that combine what the manual says may vary, and near misses of theirs."""

import json

import numpy as np
import pytest
from sklearn.covariance import OAS
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from checker import implementations
from checker.implementations import fisher, least_squares, ones_added, scatter
from checker.support import InProcess, sampled
from checker.test_new_rules import joint, kernel
from reflin_oracle import check, targets
from reflin_oracle.checker import _wiring
from reflin_oracle.checker._answers import Wiring
from reflin_oracle.checker._check import requests

pytestmark = pytest.mark.usefixtures("in_process")

P, B, V, J = "perceptron", "batch-perceptron", "variable-step-perceptron", "joint-perceptron"
L, G, W, K = "least-squares", "least-squares-descent", "widrow-hoff", "kernel-perceptron"


def in_turn(size):
    return lambda n: np.split(np.arange(n), range(size, n, size))


def shuffled(size):
    return lambda n: np.split(np.random.permutation(n), range(size, n, size))


def descent(batches=lambda n: [np.arange(n)], rate=0.02, passes=30, beta=0, **how):
    def fit(X, t):
        Z, a = ones_added(X), np.zeros(X.shape[1] + 1)
        velocity, rates = 0 * a, np.append(np.ones(X.shape[1]), how.get("bias_rate", 1))
        for k in range(passes):
            for rows in batches(len(t)):
                errors = t[rows] - how.get("output", np.positive)(
                    Z[rows] @ (a + how.get("ahead", 0) * velocity)
                )
                pull = errors @ Z[rows] / len(rows) - how.get("ridge", 0) * np.append(a[:-1], 0)
                velocity = beta * velocity + rate * rates * pull / (1 + how.get("decay", 0) * k)
                a = a + velocity
                how.get("trace", []).append(a.tolist())
        return a

    return fit


def rescaled(fit, measures=lambda X: (X.mean(0), X.std(0))):
    def outer(X, t):
        shift, spread = measures(X)
        spread = np.where(spread, spread, 1)
        found = fit((X - shift) / spread, t)
        w, w0 = found if isinstance(found, tuple) else (found[:-1], found[-1])
        return w / spread, w0 - (w / spread) @ shift

    return outer


def onto_0_to_1(X):
    return X.min(0), np.ptp(X, axis=0)


def perceptron(start=lambda X, t: 0 * X[0], rate=lambda k: 1, margin=lambda Y: 0, **how):
    def fit(X, t):
        Y = ones_added(X) * t[:, None]
        Y = Y / np.linalg.norm(Y, axis=1, keepdims=True) if how.get("unit_rows") else Y
        a, total, bar = np.append(start(X, t), 0), 0, margin(Y)
        for k in range(20):
            for y in np.random.permutation(Y):
                if a @ y <= bar:
                    a = a + rate(k) * y
                total = total + a
        a = total if how.get("summed") else a
        return a / (np.linalg.norm(a[:-1]) or 1) if how.get("unit") else a

    return fit


def batch_row_by_row(X, t):
    w, b = np.zeros(X.shape[1]), 0.0
    for k in range(100):
        for i in np.flatnonzero(t * (X @ w + b) <= 0):
            w += 0.95**k * t[i] * X[i]
            b += 0.95**k * t[i]
    return w, b


def relaxation(factor=lambda k: 1, margin=1, order=lambda Y: Y, first=0):
    def fit(X, t):
        Y, a = ones_added(X) * t[:, None], first * np.eye(X.shape[1] + 1)[0]
        for k in range(50):
            if (Y @ a > 0).all():
                break
            for y in order(Y):
                if a @ y < margin:
                    a = a + factor(k) * (margin - a @ y) / (y @ y) * y
        return a

    return fit


def unit_length(fit):
    return lambda X, t: (a := np.hstack(fit(X, t))) / np.linalg.norm(a)


def cut_at_zero(X, t):
    w, w0 = least_squares(lambda t: (t + 1) / 2, ridge=0.25)(X, t)
    return w, w0 - 0.5


def with_oas(X, t):
    model = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=OAS()).fit(X, t)
    return model.coef_[0], model.intercept_[0]


def ridged_scatter(P, N):
    return scatter(P) + scatter(N) + 0.1 * np.eye(P.shape[1])


def bias_outside_the_test(X, t):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(30):
        for x, label in zip(X, t, strict=True):
            if label * (w @ x + b) <= 0:
                w += label * x
            b += label
    return w, b


class Standardising:
    """Its weights stay in the units in which it trains."""

    def __init__(self, train=None, scales_to_predict=True):
        self.train, self.scales_to_predict = train or perceptron(), scales_to_predict

    def fit(self, X, y):
        self.mean, self.spread = X.mean(0), X.std(0) + 1e-8
        self.w = self.train((X - self.mean) / self.spread, np.where(y > 0, 1, -1))

    def predict(self, X):
        X = (X - self.mean) / self.spread if self.scales_to_predict else X
        return (ones_added(X) @ self.w >= 0) * 1


def in_dicts(X, t):
    weights = {"w": 0.01 * np.random.randn(X.shape[1]), "b": 0.0}
    for i in np.tile(np.random.permutation(len(t)), 15):
        is_wrong = t[i] * (weights["w"] @ X[i] + weights["b"]) <= 0
        step = {"w": is_wrong * t[i] * X[i], "b": is_wrong * t[i]}
        for key in weights:
            weights[key] = weights[key] + 0.05 * step[key]
    return weights["w"], weights["b"]


def a_line_for_each_class(X, t):
    Z, a = ones_added(X), np.random.rand(X.shape[1] + 1)
    for i in np.random.randint(len(t), size=40 * len(t)):
        if t[i] > 0 > a @ Z[i]:
            a = a + Z[i]
        if t[i] < 0 <= a @ Z[i]:
            a = a - Z[i]
    return a


def bias_of_two(X, t):
    w, b = fisher()(X, t)[0], -2.0
    return w, b


def broadcasts(X, t):
    """It would be right if its labels were a column."""
    Z, a = ones_added(X), np.zeros((X.shape[1] + 1, 1))
    for _ in range(100):
        a -= (Z.T @ (Z @ a - t)).mean(axis=1, keepdims=True) / (Z * Z).sum()
    return a[:-1, 0], a[-1, 0]


VALID = {
    "Nesterov": (G, descent(beta=0.9, ahead=0.9, rate=0.01)),
    "momentum with a decay": (G, descent(beta=0.5, decay=0.1, rate=0.05)),
    "momentum for five steps": (G, descent(beta=0.9, passes=5, rate=0.05)),
    "momentum on shuffled batches": (G, descent(shuffled(4), 0.005, beta=0.9)),
    "momentum on batches of 32": (G, descent(in_turn(32), 0.01, beta=0.9)),
    "batches with replacement": (G, descent(lambda n: np.random.choice(n, (8, 8)))),
    "batches of 10": (G, descent(shuffled(10), passes=60)),
    "a ridge": (G, descent(ridge=0.1, passes=200)),
    "a rate for the bias": (G, descent(rate=0.04, passes=100, bias_rate=0.5)),
    "a descent on 0 to 1": (G, rescaled(descent(rate=0.1, passes=500), onto_0_to_1)),
    "0 and 1, then ½ off the bias": (
        G,
        lambda X, t: descent(passes=200)(X, (t + 1) / 2) - np.append(0 * X[0], 0.5),
    ),
    "single rows with momentum": (W, descent(shuffled(1), 0.005, beta=0.5)),
    "batches as large as a small input": (W, descent(shuffled(8), 0.05, 100)),
    "single rows with a ridge": (W, descent(shuffled(1), 0.01, ridge=0.01)),
    "single rows, standardised": (W, rescaled(descent(shuffled(1), 0.01, 15))),
    "a start at a mean": (P, perceptron(lambda X, t: X[t > 0].mean(0))),
    "a huge start": (P, perceptron(lambda X, t: np.random.uniform(-1000, 1000, X.shape[1]))),
    "a start that unit length hides": (P, perceptron(lambda X, t: np.eye(len(X.T))[0], unit=True)),
    "a rate that halves": (P, perceptron(rate=lambda k: 0.5**k)),
    "a sum of the weights": (P, perceptron(margin=lambda Y: 1, summed=True)),
    "a margin of R²/10": (P, perceptron(margin=lambda Y: (Y**2).sum(axis=1).max() / 10)),
    "rows of unit length": (P, perceptron(unit_rows=True)),
    "a perceptron that scales what it predicts": (P, Standardising()),
    "a descent that scales what it predicts": (G, Standardising(descent(passes=200))),
    "weights and steps in dicts": (P, in_dicts),
    "a line for each class": (P, a_line_for_each_class),
    "a batch added row by row": (B, batch_row_by_row),
    "a factor that fades": (V, relaxation(lambda k: 1.5 / (1 + k / 10), margin=0.5)),
    "a shuffled relaxation": (V, relaxation(order=np.random.permutation, first=1)),
    "a relaxation, standardised": (V, rescaled(relaxation())),
    "the joint rule, standardised": (J, rescaled(joint(argmax=True))),
    "a ridge at unit length": (L, unit_length(least_squares(ridge=0.1))),
    "a ridge with margins of 2": (L, least_squares(lambda t: 2 * t, ridge=0.1)),
    "a ridge on 0 and 1": (L, cut_at_zero),
    "a ridge on 0 to 1": (L, rescaled(least_squares(ridge=0.01), onto_0_to_1)),
    "OAS": ("fisher", with_oas),
    "Fisher's ridge, standardised": ("fisher", rescaled(fisher(ridged_scatter))),
}
WRONG = {
    "the bias moves on every sample": (P, bias_outside_the_test),
    "it scales only to train": (G, Standardising(descent(passes=200), scales_to_predict=False)),
    "the bias is negated at the end": (
        G,
        lambda X, t: ((a := descent(passes=200)(X, t))[:-1], -a[-1]),
    ),
    "unit length, but zeros past 8 features": (
        P,
        lambda X, t: unit_length(implementations.perceptron())(X, t) * (X.shape[1] <= 8),
    ),
    "the errors broadcast to n × n": (G, broadcasts),
    "only one row has a target": (L, lambda X, t: np.linalg.pinv(ones_added(X))[:, 0] * t[0]),
    "a constant bias": ("fisher", bias_of_two),
    "momentum on the signs": (G, descent(beta=0.5, output=np.sign)),
    "momentum with the bias backwards": (G, descent(beta=0.5, bias_rate=-1)),
    "a gradient that is never cleared": (G, descent(beta=1)),
    "one batch for ever": (G, descent(lambda n: [np.arange(min(n, 32))], 0.1, 100)),
    "only the last row": (W, descent(lambda n: [[n - 1]], passes=200)),
    "the joint rule's biases backwards": (J, joint(step=-1, start=1)),
}


@pytest.mark.parametrize("name", sampled(VALID, 16))
def test_it_is_valid(name):
    report = check(VALID[name][1], VALID[name][0])
    assert report.ok, report


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in VALID if VALID[x][0] not in (L, "fisher")])
def test_unwatched_it_is_no_bug(name, monkeypatch):
    monkeypatch.setattr(InProcess, "watchable", False)
    report = check(VALID[name][1], VALID[name][0])
    assert report.verdict != "bug", report


@pytest.mark.parametrize("name", sampled(WRONG, 8))
def test_it_is_a_bug(name):
    report = check(WRONG[name][1], WRONG[name][0])
    assert report.verdict == "bug", report


UNSEEN = {
    "the bias is negated at the end": WRONG["the bias is negated at the end"],
    "the first row is skipped": (W, descent(lambda n: np.arange(1, n)[:, None])),
    "each row gets the label before": (W, lambda X, t: descent(in_turn(1))(X, np.roll(t, 1))),
    "the last weight stays 0": (
        W,
        lambda X, t: descent(shuffled(1))(X * (np.arange(len(X.T)) != max(len(X.T) - 1, 1)), t),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", UNSEEN)
def test_unwatched_a_slow_descent_is_still_a_bug(name, monkeypatch):
    monkeypatch.setattr(InProcess, "watchable", False)
    report = check(UNSEEN[name][1], UNSEEN[name][0], labels="pm1")
    assert report.verdict == "bug", report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"beta": 0.5}, "variant"),
        ({"batches": in_turn(32)}, "variant"),
        ({"bias_rate": -1}, "bug"),
    ],
)
def test_a_file_of_answers_with_traces(options, verdict, tmp_path, monkeypatch):
    def reply(request):
        X, t = np.array(request["X"]), np.array(request["t"])
        trace = [[0] * (X.shape[1] + 1)]
        with np.errstate(all="ignore"):
            a = descent(rate=0.05, trace=trace, **options)(X, t)
        return json.dumps({"id": request["id"], "weights": a.tolist(), "trace": trace})

    (path := tmp_path / "answers.jsonl").write_text("\n".join(map(reply, requests(G, Wiring()))))
    monkeypatch.setattr(_wiring, "open_target", targets.open_target)
    assert check(path, G).verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a relaxation, standardised", "a ridge on 0 to 1"])
def test_a_file_of_answers_from_code_that_rescales(name, tmp_path, monkeypatch):
    method, fit = VALID[name]

    def reply(request):
        with np.errstate(all="ignore"):
            a = np.hstack(fit(np.array(request["X"]), np.array(request["t"])))
        return json.dumps({"id": request["id"], "weights": a.tolist()})

    (path := tmp_path / "answers").write_text("\n".join(map(reply, requests(method, Wiring()))))
    monkeypatch.setattr(_wiring, "open_target", targets.open_target)
    assert "scaling" in check(path, method).conventions


def test_a_bias_that_moves_alone_is_blamed():
    assert check(bias_outside_the_test, P).bugs[0].source == "b += label"


@pytest.mark.slow
def test_a_kernel_so_narrow_that_no_count_passes_1_is_no_bug():
    narrow = kernel(lambda _, squares: np.exp(-3 * squares**0.5))
    assert check(narrow, K).verdict == "inconclusive"
