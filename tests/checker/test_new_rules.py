"""The joint rule, the kernel perceptron and Widrow-Hoff, right and wrong."""

import numpy as np
import pytest

from checker.implementations import ones_added
from reflin_oracle import check

pytestmark = pytest.mark.usefixtures("in_process")


def mostly_slow(table, quick):
    return [pytest.param(x, marks=[] if x in quick else [pytest.mark.slow]) for x in table]


def joint(rate=1.0, passes=40, loss=1, ones=1, step=1, start=0, rows=range, **how):
    def fit(X, y):
        random, K = np.random.default_rng(len(y)), y.max() + 1
        A, total = start * random.normal(size=(K, X.shape[1] + 1)), 0
        Z = np.column_stack([X, np.full(len(y), ones)])
        A = Z[np.unique(y, return_index=True)[1]] if how.get("firsts") else A
        for _ in range(passes):
            for i in random.permutation(len(y)) if how.get("shuffle") else rows(len(y)):
                scores, k = A @ Z[i], y[i]
                others = np.where(np.arange(K) == k, -np.inf, scores)
                rival = scores.argmax() if how.get("argmax") else others.argmax()
                rival = (k + 1) % K if how.get("next") else rival
                lead = scores[k] - scores[rival] - how.get("margin", 0)
                if rival != k and (lead < 0 if how.get("strict") else lead <= 0):
                    change = rate * np.append(X[i], ones * step)
                    A[k], A[rival] = A[k] + change, A[rival] - loss * change
                total = total + A
        A = total / passes / len(y) if how.get("average") else A
        return A[:, :-1], A[:, -1]

    return fit


JOINT = {
    "textbook": (joint(), "pass"),
    "by its prediction": (joint(argmax=True, rate=0.1), "variant"),
    "a margin": (joint(margin=1), "variant"),
    "no bias": (joint(ones=0), "variant"),
    "shuffled": (joint(shuffle=True), "variant"),
    "a random start": (joint(start=1, rate=0.01), "variant"),
    "from each class's first sample": (joint(firsts=True), "variant"),
    "averaged": (joint(average=True, shuffle=True), "variant"),
    "the rival keeps its weights": (joint(loss=0), "bug"),
    "the rival gains": (joint(loss=-1, shuffle=True), "bug"),
    "half a loss": (joint(loss=0.5, start=0.01), "bug"),
    "never updates": (joint(strict=True), "bug"),
    "bias backwards": (joint(step=-1), "bug"),
    "one pass": (joint(passes=1), "bug"),
    "a fixed rival": (joint(next=True), "bug"),
    "last row skipped": (joint(rows=lambda n: range(n - 1)), "bug"),
    "only 64 rows": (joint(rows=lambda n: range(min(n, 64))), "bug"),
}


@pytest.mark.parametrize("name", mostly_slow(JOINT, ("textbook", "the rival keeps its weights")))
def test_the_joint_rule(name):
    report = check(JOINT[name][0], "joint-perceptron")
    assert report.verdict == JOINT[name][1], report


@pytest.mark.slow
def test_the_joint_rule_on_five_classes():
    assert check(joint(), "joint-perceptron", classes=5).verdict == "pass"
    assert check(joint(shuffle=True), "joint-perceptron", classes=5).verdict == "variant"


@pytest.mark.slow
def test_the_joint_rule_on_two_features_where_samples_lie_along_one_another():
    assert check(joint(shuffle=True), "joint-perceptron", dimension=2).ok


@pytest.mark.slow
def test_a_joint_rule_with_biases_is_given_no_column_of_ones():
    assert check(joint(argmax=True), "joint-perceptron", like=joint(argmax=True)).ok


def kernel(k, passes=30, sign=False, signed=True, grow=1, rate=1, rows=range):
    def fit(X, t):
        K, counts = k(X @ X.T, ((X[:, None] - X) ** 2).sum(axis=2)), np.zeros(len(t))
        for _ in range(passes):
            for j in rows(len(t)):
                score = K[j] @ (counts * t**signed)
                if (1 if score >= 0 else -1) != t[j] if sign else t[j] * score <= 0:
                    counts[j] = grow * counts[j] + rate
        return counts

    return fit


def square(products, _):
    return (products + 1) ** 2


KERNEL = {
    "square": (kernel(square), "pass"),
    "gaussian": (kernel(lambda _, squares: np.exp(-squares / 50)), "pass"),
    "cube with a bias": (kernel(lambda p, _: (p + 1) ** 3 + 1, rate=0.1, sign=True), "variant"),
    "no classes in the sum": (kernel(square, signed=False), "bug"),
    "counts set to 1": (kernel(lambda _, squares: np.exp(-squares / 8), grow=0), "bug"),
    "narrow, with counts set to 1": (kernel(lambda _, squares: np.exp(-squares), grow=0), "bug"),
    "narrow": (kernel(lambda _, squares: np.exp(-5 * squares)), "pass"),
    "narrow, with one pass": (kernel(lambda _, squares: np.exp(-5 * squares), passes=1), "bug"),
    "one pass": (kernel(square, passes=1), "bug"),
    "only 64 rows": (kernel(square, rows=lambda n: range(min(n, 64))), "bug"),
    "laplacian": (kernel(lambda _, squares: np.exp(-(squares**0.5) / 7)), "inconclusive"),
}


@pytest.mark.parametrize("name", mostly_slow(KERNEL, ("square", "one pass")))
def test_the_kernel_perceptron(name):
    report = check(KERNEL[name][0], "kernel-perceptron")
    assert report.verdict == KERNEL[name][1], report


@pytest.mark.slow
@pytest.mark.parametrize(("name", "judged"), [("alpha", True), ("hidden", False)])
def test_a_kernel_estimator_is_judged_if_it_shows_its_counts(name, judged):
    class Estimator:
        def fit(self, X, y):
            self.rows, self.signs = X, y
            setattr(self, name, kernel(square)(X, self.signs))

        def predict(self, X):
            return np.sign(square(X @ self.rows.T, None) @ (getattr(self, name) * self.signs))

    report = check(Estimator, "kernel-perceptron")
    assert (report.ok, report.verdict == "inconclusive") == (judged, not judged), report


def lms(rate=0.01, passes=100, sign=lambda e: e, batch=False, shuffle=False):
    def fit(X, t):
        Z, a, random = ones_added(X), np.zeros(X.shape[1] + 1), np.random.default_rng(0)
        rho = rate or 1 / (Z**2).sum(axis=1).max()
        for _ in range(passes):
            order = random.permutation(len(t)) if shuffle else np.arange(len(t))
            for rows in [order] if batch else order[:, None]:
                a = a + rho * sign(t[rows] - Z[rows] @ a) @ Z[rows]
        return a[:-1], a[-1]

    return fit


LMS = {
    "reflin's rate": (lms(rate=None, passes=20), "pass"),
    "a fixed rate": (lms(passes=30), "variant"),
    "shuffled": (lms(shuffle=True, passes=30), "variant"),
    "batch": (lms(batch=True, passes=30), "bug"),
    "ascent": (lms(sign=np.negative, passes=30), "bug"),
    "one pass": (lms(passes=1), "bug"),
    "slow, but each step is right": (lms(rate=1e-4, passes=5), "variant"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LMS)
def test_widrow_hoff(name):
    report = check(LMS[name][0], "widrow-hoff")
    assert report.verdict == LMS[name][1], report
