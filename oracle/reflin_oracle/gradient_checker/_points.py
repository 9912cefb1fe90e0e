"""Points at which a wrong gradient cannot hide.

Apart from the lines and some kinks, the numbers are short binary fractions that bfloat16 holds.
A file of answers names its points by a digest, so the points of a declaration must never change.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._autodiff import CONSTANTS
from ._loss import Arguments, Loss

GENERIC, LADDER, ZERO = "a generic point", "a ladder of margins", "a = 0"
LINE = "a point whose numbers have all 53 bits"
LINE_LENGTH = 6
RUNGS = 48
COTANGENTS = (-1.0, 0.375, 5.0, 0.0)
SAMPLE_WEIGHTS = (1, 2.5, 0.25, 1.5, 3, 0.75, 2, 0.5, 1.25, 1.75, 2.25)


class Point(NamedTuple):
    where: str
    arguments: Arguments
    cotangent: float = 1.0


class _Data(NamedTuple):
    """With two classes W has one row and y is ±1. With K it has K, and y counts from 0."""

    W: np.ndarray
    b: np.ndarray
    X: np.ndarray
    y: np.ndarray
    targets: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return self.X @ self.W.T + self.b

    def times(self, factor: float) -> "_Data":
        return self._replace(W=self.W * factor, b=self.b * factor)

    def rows(self, chosen: Any) -> "_Data":
        return self._replace(X=self.X[chosen], y=self.y[chosen], targets=self.targets[chosen])

    def labelled(self, side: int) -> "_Data":
        """Every sample right (1), or every sample wrong (−1)."""
        if len(self.W) > 1:
            return self._replace(y=(side * self.scores).argmax(axis=1))
        return self._replace(y=np.where(side * self.scores[:, 0] > 0, 1.0, -1.0))


@functools.lru_cache(16)
def points(loss: Loss) -> list[Point]:
    kinds = [_fisher_edges] if loss.criterion == "fisher" else [_edges, _margins, _sizes]
    found = generic(loss)
    if loss.autodiff:
        found += [p._replace(cotangent=c) for c in COTANGENTS for p in found[:2]]
    found += [point for kind in kinds for point in kind(loss)]
    return [*found, *_line(loss, 1), *_line(loss, 2)]


def generic(loss: Loss) -> list[Point]:
    rng, shapes = np.random.default_rng(0), [(7, 4), (7, 4), (12, 7), (3, 7), (4, 1)]
    if loss.criterion == "fisher":
        return [Point(GENERIC, _scatters(rng, d + 1)) for _, d in shapes]
    drawn = [_mixed(_model(loss), seed, *shape) for seed, shape in enumerate(shapes)]
    return [Point(GENERIC, _in_form(loss, data)) for data in drawn]


def ladder(loss: Loss, margins: Any, where: str = LADDER) -> Point:
    """Its last feature is 0 throughout, and shows the L2 term alone."""
    data = _ladder(_model(loss), np.resize(margins, RUNGS), RUNGS, RUNGS + 1)
    return Point(where, _in_form(loss, data))


def own(loss: Loss, values: Sequence[Any]) -> Point:
    """One of the user's points, held to the shapes of a point of the same size."""
    if len(values) != len(loss.names):
        wanted = f"{len(loss.names)} arrays ({', '.join(loss.names)})"
        raise ValueError(f"a point is {wanted}, not {len(values)}")
    given = {name: np.array(x, dtype=float) for name, x in zip(loss.names, values, strict=True)}
    table = given[loss.samples]
    if table.ndim != (1 if loss.on_scores and not loss.classes else 2) or not table.size:
        raise ValueError(f"{loss.samples} must have a row for each sample, not shape {table.shape}")
    n, d, rng = len(table), table.shape[-1], np.random.default_rng(0)
    model = (
        _scatters(rng, d)
        if loss.criterion == "fisher"
        else _in_form(loss, _draw(_model(loss), rng, n, d - (loss.samples == "Y")))
    )
    for name, x in given.items():
        if x.shape != model[name].shape or not np.isfinite(x).all():
            raise ValueError(
                f"{name} must be finite, with shape {model[name].shape}, not {x.shape}"
            )
    labels = range(loss.classes) if loss.classes else (0, 1) if loss.labels == "01" else (-1, 1)
    if (given.get("weight", np.zeros(1)) < 0).any():
        raise ValueError("weight must not be negative")
    if loss.labels == "one-hot":
        if (given["y"] != np.eye(len(labels))[loss.classes_of(given)]).any():
            raise ValueError("each row of y must hold one 1, and otherwise 0")
    elif not np.isin(given.get("y", []), labels).all():
        raise ValueError(f"y must hold only {', '.join(map(str, labels))}")
    return Point("your point", {name: x.astype(model[name].dtype) for name, x in given.items()})


def _eighths(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.integers(1, 25, shape) * rng.choice([-1, 1], shape) / 8


def _model(loss: Loss) -> tuple[int, bool]:
    """The number of scores for each sample, and whether there is a bias."""
    return loss.classes or 1, loss.has_bias or loss.weights in ("a", "s")


def _draw(model: tuple[int, bool], rng: np.random.Generator, n: int, d: int) -> _Data:
    K, has_bias = model
    y = rng.permutation(np.resize(rng.permutation(K) if K > 1 else [1.0, -1.0], n))
    b = _eighths(rng, K) * has_bias
    return _Data(_eighths(rng, K, d), b, _eighths(rng, n, d), y, abs(_eighths(rng, n)))


@functools.cache
def _mixed(model: tuple[int, bool], seed: int, n: int, d: int) -> _Data:
    """Some samples are right and some wrong, none is on a usual kink, and no sum cancels."""
    rng = np.random.default_rng(seed)
    while True:
        data = _draw(model, rng, n, d)
        wrong = data.y != data.labelled(1).y
        if not 2 <= wrong.sum() < n or len(np.unique(data.X[:, 0])) < min(n, 7):
            continue
        sums = data.y[wrong] @ np.c_[data.X, np.ones(n)][wrong]
        if len(data.W) > 1 or ((data.scores % 0.25).all() and (abs(sums) >= 1).all()):
            return data


def _in_form(loss: Loss, data: _Data) -> Arguments:
    W, b, X, y, targets = data
    if loss.weights == "a":
        known = {"a": np.r_[W[0], b], "Y": y[:, None] * np.c_[X, np.ones(len(X))], "b": targets}
    elif loss.classes:
        y = np.eye(loss.classes)[y] if loss.labels == "one-hot" else y
        known = {loss.weights: W.T if loss.transposed else W, "b": b, "X": X, "y": y}
    else:
        known = {"w": W[0], "b": b[0], "X": X, "y": (y + 1) / 2 if loss.labels == "01" else y}
    known["s"] = data.scores if loss.classes else data.scores[:, 0]
    known["weight"] = np.resize(SAMPLE_WEIGHTS, len(X))
    return {name: np.array(known[name] + 0, order="C") for name in loss.names}  # + 0 clears −0


def _edges(loss: Loss) -> Iterator[Point]:
    rng, model = np.random.default_rng(1), _model(loss)
    first, zero = _mixed(model, 5, 7, 4), "s = 0" if loss.on_scores else ZERO
    right, single = first.labelled(1), _draw(model, rng, 1, 4).times(1 / 8)
    cases = [
        ("small weights", first.times(1 / 16)),
        ("small weights", first.times(2**-20)),
        ("a separating point", right.times(128)),
        ("a separating point", right),
        ("a point that gets every sample wrong", first.labelled(-1)),
        ("repeated samples", first.labelled(-1).rows([0, 1, 2, 0, 1, 2, 2])),
        ("a single sample", single.labelled(-1)),
        ("a single sample", single.labelled(1)),
        *(("samples of one class", first._replace(y=0 * first.y + k)) for k in (min(first.y), 1)),
        ("as many samples as features", _mixed(model, 6, 4, 4)),
        ("as many samples as weights", _mixed(model, 6, 5, 4)),
        ("positive features", first._replace(X=abs(first.X) + 8).times(1 / 16)),
        ("large values", first.times(16)),
        ("large values", first.times(1024)),
        ("large samples", first._replace(X=first.X * 64)),
        ("large samples", first._replace(X=first.X * 2**14, W=first.W / 2**16)),
        ("small samples", first._replace(X=first.X / 2**14, W=first.W * 2**12)),
        (zero, first.times(0)),
        # With fewer samples than coordinates, few vectors are subgradients.
        (zero, _draw(model, rng, 3, 7).times(0)),
    ]
    if loss.has_targets:
        cases.append(("the optimum", right._replace(targets=abs(first.scores[:, 0]))))
    if loss.classes:
        twins = np.arange(loss.classes) // 2 * 2
        cases.append(("tied classes", first._replace(W=first.W[twins], b=first.b[twins])))
    if loss.classes and loss.criterion not in ("perceptron", "squared-error"):
        cases += _rivalries(first, rng)
    yield from (Point(where, _in_form(loss, data)) for where, data in cases)
    if "weight" in loss.names:
        wrong, weight = _in_form(loss, first.labelled(-1)), np.array(SAMPLE_WEIGHTS[:7])
        for where, factors in [
            ("a sample weight of 0", [0, 1, 1, 0, 1, 1, 0]),
            ("sample weights that are all 0", 0),
            ("small sample weights", 1 / 64),
            ("large sample weights", 64),
        ]:
            yield Point(where, wrong | {"weight": weight * factors})


def _rivalries(first: _Data, rng: np.random.Generator) -> list[tuple[str, _Data]]:
    """For a loss in which the classes' scores compete."""
    K, close = len(first.W), first.times(1 / 8)
    twins, square = np.arange(K) // 2 * 2, _draw((K, bool(first.b.any())), rng, K, K).times(1 / 8)

    def shifted(by: float) -> _Data:
        """All the scores of a sample move together, some samples' up and some down."""
        X = np.c_[np.resize([1, -1], len(close.X)), close.X[:, 1:]]
        return close._replace(W=np.c_[np.full(K, by), close.W[:, 1:]], X=X)

    return [
        *(("large scores that are close", shifted(by)) for by in (4, 16, 1024)),
        ("large scores that are tied", first._replace(W=first.W[twins], b=0 * first.b).times(1024)),
        *(("a class that is absent", close._replace(y=close.y % (K - 1) + k)) for k in (0, 1)),
        ("as many samples and features as classes", square),
    ]


def _sizes(loss: Loss) -> Iterator[Point]:
    """A bug that begins at some size must meet there all that it would meet at a small one."""
    rng, model = np.random.default_rng(2), _model(loss)
    kinks = loss.term.joints[:2]
    beside = np.add.outer(np.round(kinks * 32) / 32, [-0.25, 0.25, -0.125]).ravel()
    spread = np.resize(np.r_[-24, -5, 24, 2.5, 0.75, 0.125, beside, -0.375, -1.25], 16)

    def sparse(margins: np.ndarray, n: int, d: int, x: float = 0.5) -> _Data:
        """A ladder with a bias, in which the features that samples have to themselves are x."""
        data, unit = _ladder(model, margins, n, d), np.r_[0.5, np.full(d - 1, x)]
        b = np.resize([0.5, -0.25, 0.125], len(data.b)) * model[1]
        return data._replace(X=data.X * unit, W=(data.W - b[:, None]) / unit, b=b)

    # With few weights that are not 0, an L2 term cannot drown the value.
    light = sparse(spread, len(spread), 1025, 8)
    cases = [
        ("a large point", _draw(model, rng, 33, 9).times(1 / 4)),
        ("a large point", _draw(model, rng, 128, 32).times(1 / 4)),
        ("a large point", sparse(np.r_[np.arange(-111, 115, 2) / 32, spread], 129, 130)),
        ("a wide point", _draw(model, rng, 5, 1025).times(1 / 32)),
        ("a wide point", _draw(model, np.random.default_rng(4), 5, 1025).times(2**-8).labelled(-1)),
        ("a wide point", light._replace(W=light.W * light.X.any(axis=0))),
        ("a wide point", sparse(spread, len(spread), 1025)),
        # A large x, or a mean of so many terms would drown in an L2 term.
        ("a long point", sparse(spread, 2051, len(spread) + 1, 8)),
        ("a long point", _draw(model, rng, 4099, 2).times(1 / 4)),
    ]
    cotangent = -0.375 if loss.autodiff else 1.0
    yield from (Point(where, _in_form(loss, data), cotangent) for where, data in cases)
    if loss.reduction == "weighted-mean":  # few enough weights for 16 bits to find their total
        data = sparse(spread, 2051, len(spread) + 1, 8)
        few = _in_form(loss, data)
        few["weight"] *= data.X[:, 1:].any(axis=1)
        yield Point("a long point with many sample weights of 0", few, cotangent)


def _margins(loss: Loss) -> Iterator[Point]:
    """The whole range of margins, and those on and beside each kink."""
    far = np.r_[3.25:8:0.5, 9:17:2, 20, 24, 28, 40, 56]
    yield ladder(loss, np.arange(-47, 48, 2) / 16)
    yield ladder(loss, np.outer(np.r_[far, 4.0 ** -np.arange(3, 8)], [1, -1]))
    yield ladder(loss, np.outer(np.outer(2.0 ** np.arange(6, 18), [1, 1.5]), [1, -1]))
    joints = loss.term.joints
    steps = np.outer(2.0 ** -np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18]), [1, -1]).ravel()
    beside = np.r_[np.add.outer(joints, steps).ravel(), (joints[1:] + joints[:-1]) / 2]
    for where, margins in ("margins beside a kink", beside), ("a kink", joints):
        for start in range(0, len(margins), RUNGS):
            yield ladder(loss, margins[start : start + RUNGS], where)
    if not loss.classes:
        first = _mixed(_model(loss), 5, 7, 4)
        W, X = np.c_[1, first.W[:, 1:]], first.X.copy()
        for margin in joints[:8]:
            X[:2, 0] += first.y[:2] * margin - first._replace(W=W, X=X).scores[:2, 0]
            yield Point("a kink", _in_form(loss, first._replace(W=W, X=X)))


def _ladder(model: tuple[int, bool], margins: np.ndarray, n: int, d: int) -> _Data:
    """A sample at each margin has a feature to itself, so one coordinate shows its slope, in any
    precision. Any other samples share the first feature, small enough for float16 to add them."""
    data, K, rungs = _draw(model, np.random.default_rng(3), n, d), model[0], np.arange(len(margins))
    rows = np.linspace(0, n - 1, len(rungs)).astype(int)
    columns = rungs if n == len(rungs) == d - 1 else np.linspace(1, d - 1, len(rungs)).astype(int)
    X, W, y = np.sign(data.X) * (np.arange(d) == 0), data.W / 8, data.y[rows]
    X[rows] = columns[:, None] == np.arange(d)
    if K > 1:
        W[:, columns] = -1
        W[(y + 1 + rungs % (K - 1)) % K, columns] = 0
        W[y, columns] = margins
    else:
        W[0, columns] = margins * y
    return data._replace(W=W, b=0 * data.b, X=X)


def _scatters(rng: np.random.Generator, d: int) -> Arguments:
    """Scaled so that both quadratic forms are near 1, which float16 needs."""
    while True:
        w, delta, deviations = _eighths(rng, d), _eighths(rng, d), _eighths(rng, 2 * d + 2, d)
        if abs(w @ delta) > abs(w) @ abs(delta) / (2 * d**0.5):
            break
    S_b, S_w = np.outer(delta, delta), deviations.T @ deviations
    S_b, S_w = (S / 2 ** np.round(np.log2(w @ S @ w)) for S in (S_b, S_w))
    return {"w": w, "S_b": S_b, "S_w": S_w}


def _fisher_edges(loss: Loss) -> Iterator[Point]:
    rng = np.random.default_rng(1)
    first, S = _scatters(rng, 5), (np.eye(5) + 1) / 8
    w = first["w"]

    def scaled(of_w: float, of_scatters: float) -> Arguments:
        return {name: x * (of_w if name == "w" else of_scatters) for name, x in first.items()}

    def along_an_axis(d: int, k: int) -> Arguments:
        """Nothing cancels there, so an error shows in any precision."""
        E = np.eye(d)
        return {"w": 0.75 * E[k], "S_b": np.outer(E[k] + E[k - 1], E[k] + E[k - 1]), "S_w": E}

    cases = [
        ("the optimum", {"w": w, "S_b": np.outer(S @ w, S @ w), "S_w": S}),
        ("small weights", scaled(2**-4, 2**8)),
        ("small weights", scaled(2**-12, 2**24)),
        ("large values", scaled(2**4, 2**-6)),
        ("large values", scaled(2**10, 1)),
        ("large scatters", scaled(1, 2**16)),
        *(
            ("w along an axis", along_an_axis(d, k))
            for d, k in ((5, 0), (5, 2), (5, 4), (257, 256))
        ),
        ("a large point", _scatters(rng, 40)),
        ("a large point", _scatters(rng, 129)),
    ]
    yield from (Point(where, arguments) for where, arguments in cases)


def _line(loss: Loss, seed: int) -> list[Point]:
    """Evenly spaced numbers of full length, along which rounding shows; and the first again."""
    rng = np.random.default_rng(seed)
    if loss.criterion == "fisher":
        start = _scatters(rng, 5)
    else:  # margins of about 1, where few losses are flat
        start = _in_form(loss, _draw(_model(loss), rng, 12, 7).times(1 / 8))
    steps = {name: rng.uniform(-1, 1, x.shape) / 512 for name, x in start.items()}
    if "Y" in steps:
        steps["Y"][:, -1] = 0  # the class

    def moved(name: str, k: int) -> np.ndarray:
        factor = 1 + k * steps[name]
        if name in ("S_b", "S_w"):  # which keeps their symmetry and their rank
            factor = np.outer(factor[0], factor[0])
        return start[name] if name in CONSTANTS else np.array(start[name] * factor)

    places = (*range(1, LINE_LENGTH + 1), 1)
    return [Point(LINE, {name: moved(name, k) for name in start}) for k in places]
