"""What the library's tests share: data, strategies and comparisons with the exact twins."""

import json
from importlib import resources

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import reflin
from reflin._methods import METHODS
from reflin_oracle import textbook

ALL_METHODS = [method() for method in METHODS.values()]
HARD_CASES = json.loads((resources.files("reflin_oracle") / "vectors/hard.json").read_text("utf-8"))

SEPARABLE_X = np.array([[3, 1], [4, 3], [5, 2], [6, 5], [0, 1], [1, 3], [2, 4], [1, 0]], float)
SEPARABLE_T = np.array([1, 1, 1, 1, -1, -1, -1, -1])

# Every shape compiles anew, so there are two: one tall, and one with n < d.
SHAPES = [(8, 2), (4, 5)]


def name_of(method):
    return method.name


@st.composite
def integer_sets(draw, shapes=SHAPES, largest=3):
    """Entries so few that ties, repeated rows and dependent columns are all common."""
    n, d = draw(st.sampled_from(shapes))
    X = draw(arrays(np.int64, (n, d), elements=st.integers(-largest, largest), fill=st.nothing()))
    if draw(st.integers(0, 3)) == 0:
        X[:, -1] = draw(st.integers(-2, 2)) * X[:, 0] + draw(st.integers(0, 2))
    if draw(st.integers(0, 3)) == 0:
        X[-1] = X[0]
    positives = draw(st.integers(1, n - 1))
    t = draw(st.permutations([1] * positives + [-1] * (n - positives)))
    return X.astype(float), np.array(t)


def clouds(n, d, seed=0, classes=2, gap=0.5):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % classes)
    return rng.normal(size=(n, d)) + gap * rng.normal(size=(classes, d))[labels], labels


def twin_of(method, X, t, **run):
    return getattr(textbook, method.name.replace("-", "_"))(X, t, **vars(method), **run)


def vector(result):
    """(w, w0) of a model, a state or a twin's run, in float64."""
    return np.append(np.array(result.weights, float), float(result.bias))


def ending(result):
    status = result.status
    name = status if isinstance(status, str) else reflin.Status(int(status)).name.lower()
    return name, int(result.steps), int(result.updates)


def column_error(a, exact, X):
    """The largest error in a weight, each measured against its column's size."""
    X = np.asarray(X, float)
    sizes = np.append(np.abs(X).max(axis=0), 1)[: len(exact)]
    sizes[sizes == 0] = 1
    return np.abs((a - exact) * sizes).max() / (np.abs(exact * sizes).max() or 1)


def uci(data_dir, name, label=-1):
    cells = np.loadtxt((data_dir / "uci" / name).read_text().split(), str, delimiter=",")
    return np.delete(cells, label, axis=1).astype(float), cells[:, label]
