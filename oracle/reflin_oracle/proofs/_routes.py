"""Each back end and each way to solve, on data that is large, wide or sparse enough to take it.

A twin sees only a few dozen rows. To compile costs far more than to run, so each route gets many
hard data sets of one shape.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from ._agreement import DIGITS, DIRECT, Case, twins
from ._claims import EPSILON, Check, Claim, Fit, close, exact, refuses
from ._separability import separability

THREE = np.array([0, 0, 1, 0, 1, 2, 2, 0, 1, 0] * 4)
TWO = np.where(THREE == 1, 1, -1)
WEIGHTS = np.resize([0.5, 2, 1, 0, 3, 1.25, 1], len(TWO))
UNITS = 2.0 ** np.resize([0, -20, 3, 0, 10, -6], 40)


def _table(largest: int, columns: int, rows: int = len(TWO)) -> np.ndarray:
    return 1.0 * np.random.default_rng(largest).integers(0, largest + 1, (rows, columns))


def _dependent(X: np.ndarray, gap: float = 1) -> np.ndarray:
    """With a constant column, a sum, a third, and one that is within `gap` of a sum."""
    X = X.copy()
    X[:, 0], X[:, 1], X[:, 2] = 1, X[:, 3] + X[:, 4], X[:, 5] + X[:, 6] + X[:, 2] % 2 * gap
    X[:, 7], X[:, 8] = X[:, 7] // 3, X[:, 7] // 3 * 3
    return X


def _with_ties(X: np.ndarray, K: int = 1) -> list[Any]:
    """Small entries, so that many scores are 0. Then K discriminants that separate the last row by
    a little less than rounding could make, which is a tie; and by a little more, which is none."""
    X = np.r_[2 * X[-1:], X[1:]]  # so that every class has a row
    signs, lengths = np.where(X[-1] < 0, -1, 1), (-2) ** np.arange(K)[:, None]
    W = np.random.default_rng(0).integers(-500, 1000, (K, len(signs))) * signs * lengths
    A, scores, labels = np.c_[W, -W @ X[-1]], (X - X[-1]) @ W.T, THREE if K > 1 else TWO
    t, doubt = scores.argmax(axis=1) if K > 1 else np.where(scores[:, 0] >= 0, 1, -1), 0 * A
    doubt[0, -1] = EPSILON * min(K, 2) * max(abs(A) @ np.r_[abs(X[-1]), 1])
    roundings = 0, A.size + 0.5, A.size + 1.5
    exactly, less, more = ({"start": np.squeeze(A + k * doubt)} for k in roundings)
    return [(X, labels), (X[::-1], -labels), (X, t, less | {"as_if": exactly}), (X, t, more)]


def _hard(X: np.ndarray, t: Any, ridge: float | None = None) -> list[Any]:
    """Dependent columns, also far from the origin and at the ends of the range; unequal units;
    and a rank of 2. A ridge keeps in proportion."""
    X, Z, far = X - 63.5, _dependent(X), 2.0 ** (400 if ridge else 600)
    uneven, low = X * UNITS[: X.shape[1]], X[:, :2] @ Z[:2] / 64
    scaled = [(X * 2**30, 2.0**30), (Z, 1), (Z + 2**30, 1), (uneven, 16), (low, 4)]
    scaled += [(-Z * far, far), (Z / far, 1 / far)]
    return [(X, t, {} if ridge is None else {"ridge": ridge * unit * unit}) for X, unit in scaled]


def _doubtful(X: np.ndarray, t: Any, option: str, size: float) -> list[Any]:
    """Dependent columns, where a ridge or shrinkage of 10⁻ᵏ times this size costs k digits."""
    return [
        (X * unit, t, {option: size * 10**-k * unit ** (2 * (option == "ridge")), "loses": loses})
        for k, loses in [(4, 0), (8, 8), (10, 10), (18, DIGITS)]
        for unit in (2.0**-20, 2.0**20)
    ]


def _moving(t: Any, option: str, size: float) -> list[Any]:
    """With none of the option there is a derivative only while X keeps its rank."""
    ways = (size, SIGNED[:39]), (0.0, NARROW @ SIGNED[:12])
    return [(NARROW, t[:39], {option: x, "along": {"X": dX, option: x}}) for x, dX in ways]


BYTES, SIGNED, LONG = _table(2, 40), _table(4, 12) / 2 - 1, _table(4, 140) / 2 - 1
PLAIN, WIDE = _table(127, 20), _table(127, 40, 10)
IRREGULAR, TALL = (PLAIN - 63.5) / 64, _dependent(PLAIN)
IMAGES = np.c_[_dependent(_table(127, 28)), np.eye(len(TWO), 2), 255 - np.eye(len(TWO), 2, -2)]
SPARSE = IRREGULAR * (PLAIN % 3 > 0)
UNEQUAL = (SPARSE * UNITS[:20], TWO), (abs(SPARSE) * np.outer(TWO < 0, np.arange(20) > 0), TWO)
CLUSTERS = IRREGULAR + 2**20 * (np.arange(len(TWO)) % 2)[:, None]
NULL = np.c_[THREE == 1, TALL[:, 1:]]  # one class differs where none varies
SHIFTED = np.c_[TALL[:, :1] + TALL[:, 3:4] + THREE[:, None], TALL[:, 1:]]  # likewise, but aslant
# Each column is far from those before it, and yet together they are nearly dependent.
CHAIN = (PLAIN - 63.5) @ (np.eye(20) - 0.75 * np.tri(20, k=-1).T) / 2 ** (np.arange(20) // 2)
FITTED = np.c_[_dependent(PLAIN, 2**-7)[:, :-1], 64 * TWO]  # an exact fit, which needs refining
NEARLY: Any = [(x, TWO) for x in (CHAIN, _dependent(PLAIN, 2**-7), FITTED)]
NEARLY += [(_dependent(PLAIN, 2**-23), TWO, {"loses": 9})]
# The first row is absent, and so must not count, however large.
STRAY = np.r_[2.0**500 * PLAIN[:1], -TALL[1:] / 2**99], TWO, {"sample_weight": np.roll(WEIGHTS, -3)}
CLOSE_MEANS = np.r_[TALL[:20], TALL[:20] + (TALL[1] - TALL[2]) / 64], np.repeat([-1, 1], 20)
BLANK_MARGINS = [np.pad(x[:, :10], [(0, 0), (0, 30)]) for x in (TALL * UNITS[:20], NULL)]
TWICE = np.r_[WIDE[:8], WIDE[:2]]  # two rows are repeated
# Fisher's w is along (1, −1), so many projections are tied, and floats round them apart.
LEVELS = np.c_[[0, 1, 2, 3, 4, 0, 2, 3, 4, 5]] * [1, 0] + np.c_[np.arange(10) ** 4] * [1, 1]
LEVELS = np.r_[LEVELS[:5], -LEVELS[:5], LEVELS[5:], LEVELS[5:] - 2 * LEVELS[5:, 1:]]
MIRRORED = np.r_[LEVELS, -LEVELS[:, ::-1]], np.repeat([-1, 1, -1, 1], 10)
TIED = [(np.c_[MIRRORED[0] * unit, 0 * PLAIN[:, 2:]], MIRRORED[1]) for unit in range(-7, 24, 6)]
EVEN = np.repeat(SPARSE[:20], 2, axis=0), np.resize([-1, 1], 40), {"sample_weight": [2] * 40}
NARROW, SHORT = TALL[:39, :12], (WIDE[:6, :12], TWO[:6], {"along": {"X": SIGNED[:6], "ridge": 9.0}})
ENDINGS = [(SPARSE, TWO, {"tolerance": k / 32}) for k in range(3, 12, 2)]

CPU, ACCELERATOR, SHARDS = ({"place": place} for place in ("cpu", "accelerator", "shards"))
MANY, CSR, DENSE = {"copies": 1700}, {"sparse": True}, {"backend": "dense"}
DECAY, NO_BIAS, WITH_BIAS = {"decay": True}, {"bias": False}, {"penalise_bias": True}
JOINT, PAIRS, KEPT = {"multiclass": "joint"}, {"multiclass": "ovo"}, {"degree": 1, "keep": "best"}
SHRUNK, BY_CLASS, BAYES = {"shrinkage": 0.25}, {"pool": "covariance"}, {"threshold": "bayes"}
BEST, QUICK, JIT = {"threshold": "best"}, {"quick": True}, {"jit": "solve"}
WEIGHTED, DOUBLED = {"sample_weight": WEIGHTS}, {"sample_weight": [2] * 40}
FADING = [{"shrinkage": x, "loses": k} for x, k in [(None, 0), (0, 0), (1e-9, 0), (1e-16, 8)]]
POLY, RBF = {"kernel": "poly", "max_steps": 8}, {"kernel": "rbf", "max_steps": 8}

# For each kind of data: the method, its data sets and its options.
ROUTES: dict[str, list[tuple[str, list[Any], dict[str, Any]]]] = {
    "derivatives": [
        ("fisher", _moving(THREE, "shrinkage", 0.25), JIT | {"classes": 3}),
        ("least-squares", _moving(TWO, "ridge", 512.0), JIT | SHARDS | WITH_BIAS),
        ("least-squares", [SHORT], JIT | CPU | WITH_BIAS | {"ridge": 512.0}),
        ("ho-kashyap", [(NARROW, TWO[:39])], JIT | DENSE | {"along": {"X": NARROW @ SIGNED[:12]}}),
        ("dual-perceptron", _moving(TWO, "rate", 0.5)[:1], POLY | {"jit": "vmap"}),
    ],
    "pixels": [
        ("perceptron", _with_ties(BYTES), MANY),
        ("dual-perceptron", [(BYTES, THREE)], POLY | {"copies": 30, "keep": "average"}),
        ("dual-perceptron", [(PLAIN, TWO)], RBF | {"copies": 50}),
        ("least-squares", [(IMAGES, TWO)], MANY | QUICK),
        ("fisher", [(IMAGES, TWO)], MANY | QUICK),
        ("fisher", [(IMAGES, THREE)], ACCELERATOR | PAIRS | SHRUNK | QUICK | {"copies": 50}),
    ],
    "floats": [
        ("perceptron", _with_ties(LONG), {"copies": 400}),
        ("perceptron", [(np.pad(SIGNED[:10, :2], [(0, 0), (2098, 0)]), TWO[:10])], {}),
        ("perceptron", [(SIGNED, THREE)], ACCELERATOR | NO_BIAS | {"margin": 2}),
        ("perceptron", [(SIGNED[:36], TWO[:36])], SHARDS | NO_BIAS | JIT),
        ("perceptron", [(IRREGULAR, THREE)], JOINT | DECAY | {"keep": "average"}),
        ("perceptron", _with_ties(SIGNED, 3), JOINT | {"rate": 0.5}),
        ("batch-perceptron", _with_ties(SIGNED), SHARDS | {"copies": 31}),
        ("least-squares-descent", ENDINGS, {"max_steps": 12}),
        ("dual-perceptron", _with_ties(SIGNED), DENSE | {"pause": 1}),
        ("dual-perceptron", [(IRREGULAR + 2**20, TWO), (CLUSTERS, TWO, {"gamma": 0.1})], CPU | RBF),
        ("dual-perceptron", [(IRREGULAR / 2 - 0.25, TWO), (0 * PLAIN, TWO)], POLY | DENSE | KEPT),
    ],
    "hard data": [
        ("least-squares", [*_hard(PLAIN, TWO), *NEARLY, STRAY], CPU | WEIGHTED),
        ("fisher", [*_hard(PLAIN, TWO), *NEARLY, (NULL, TWO), CLOSE_MEANS], CPU | DOUBLED),
        ("fisher", [(PLAIN, TWO)], CPU | DOUBLED | {"as_if": WEIGHTED}),
        ("least-squares", _hard(PLAIN, TWO, 64) + _doubtful(TALL, TWO, "ridge", 1e5), CPU),
        ("least-squares", _hard(PLAIN[:33, :17], TWO[:33], 64)[:2], CPU | WITH_BIAS),
        ("least-squares", [(PLAIN / 2**700, TWO, {"ridge": x}) for x in (0, 2.0**-100)], CPU),
        ("least-squares", [*_hard(PLAIN, TWO)[:2], (FITTED, TWO)], DENSE | NO_BIAS),
        ("fisher", [(TALL[:, :12], TWO)], SHARDS | QUICK | {"shrinkage": "auto", "copies": 2}),
        ("fisher", TIED, BEST),
        ("fisher", _hard(PLAIN, THREE) + _doubtful(TALL, THREE, "shrinkage", 1), SHRUNK),
        ("fisher", _hard(PLAIN, THREE), PAIRS | BY_CLASS | {"copies": 2}),
        ("fisher", _hard(PLAIN, THREE)[2:6], {"stream": True, "copies": 3400}),  # three blocks
    ],
    "wide rows": [
        ("least-squares", _hard(WIDE, TWO[:10], 64), CPU | {"sample_weight": WEIGHTS[:10]}),
        ("least-squares", _hard(WIDE, TWO[:10], 64) + _hard(WIDE, TWO[:10], 0), CPU | WITH_BIAS),
        ("least-squares", _hard(WIDE, TWO[:10], 64)[:2], CPU | NO_BIAS),
        ("fisher", _hard(WIDE, TWO[:10]), CPU | SHRUNK | {"sample_weight": WEIGHTS[:10]}),
        ("fisher", [(WIDE, TWO[:10], x) for x in FADING], CPU),
        ("least-squares", _doubtful(TWICE, TWO[:10], "ridge", 1e5)[:4], CPU),
        ("least-squares", [(TWICE, TWO[:10], {"ridge": x}) for x in (None, 0, 1e-9)], CPU),
        ("fisher", [(x[:10], TWO[:10]) for x in BLANK_MARGINS], CPU | {"shrinkage": "auto"}),
    ],
    "sparse rows": [
        ("perceptron", [(SPARSE, TWO)], CSR | NO_BIAS | {"copies": 600}),
        ("perceptron", [(SIGNED[:20], THREE[:20])], CSR | JOINT | DECAY | {"keep": "pocket"}),
        ("least-squares", [(SPARSE, TWO), *UNEQUAL, EVEN], CSR | WEIGHTED | {"ridge": 0.5}),
        ("least-squares", [(SPARSE + 1, TWO)], CSR | WITH_BIAS | {"ridge": 8}),
        ("least-squares", [(SPARSE[:10], TWO[:10])], CSR | NO_BIAS | {"ridge": 0.5}),
        ("fisher", [(SPARSE, TWO), UNEQUAL[1], *TIED[:2]], CSR | SHRUNK | BY_CLASS | BEST),
        ("fisher", [(IRREGULAR * 2.0**k, THREE) for k in (0, -200, 200)], CSR | SHRUNK | BAYES),
        ("fisher", _doubtful(SHIFTED, THREE, "shrinkage", 0.01), CSR | BAYES),
    ],
}


def _null_space(fit: Fit) -> Iterator[Claim]:
    """One linear score stands for a limit, so what can be compared is what it predicts."""
    faults, varying = [], TALL[:, 9:17] + 5000 * np.outer(THREE, np.arange(8) == 0)
    for others in [[0, 0], [4, 2]], [[1, 0], [99, 0]], [[3, 1], [1, 5]], [[8, 0], [8, 2**-6]]:
        for unit in 1, 2**-20, 2**20:
            X = np.c_[unit * np.array([[0, 0], *others])[THREE], varying]
            blends = np.c_[(5 * X + 4 * np.roll(X, 3, axis=0))[:, :2] / 9, X[:, 2:]]
            probe = np.r_[X, np.c_[X[:, :2], X[::-1, 2:]], blends]
            A = np.array([x.a for x in twins("fisher", X, THREE, shrinkage=Fraction(1, 2**300))])
            limit = (exact(probe) @ A[:, :-1].T + A[:, -1]).argmax(axis=1)
            run, tied = fit("fisher", X, THREE, probe=probe), others[0] == [0, 0]
            faults += [run.warnings, *(run.uses["classes"] != limit), run.a[:, 2:-1].any() != tied]
            faults += [run.uses["summary"].wilks]
    far = X + 16_000 * (np.arange(10) == 2)  # by some 450 standard deviations
    faults += list(fit("fisher", X, THREE, probe=far, **BY_CLASS).uses["classes"] != THREE)
    text = "fisher, three classes and a singular S_w: it predicts as a vanishing shrinkage does"
    yield Claim("exact", text, not any(faults))


def _near_misses(fit: Fit) -> Iterator[Claim]:
    t, faults = np.repeat([-1, 1], 3), []
    edge = np.array([[-1, 0], [0, 0], [0, 2], [0, 0.5], [0, 1], [1, 3]])  # they meet at x = 0
    gaps = [(0, 2**-200), (1, 0), (1, 2**-50), (1, -0.5)]
    tables = [edge + np.outer(offset + gap * (t > 0), [1, 0]) for offset, gap in gaps]
    tables = [unit * X for X in tables for unit in (1, -0.1, 3e9)]
    x = np.array([0, 2, 3, 0.5, 1, 4])  # and a column that seems to repeat it
    for k, X in enumerate([*tables, np.c_[x, x], np.c_[x, x + 2**-50 * t]]):
        refused = fit("ho-kashyap", X, t).status == "not_separable"
        faults += [k] * (refused == separability(X, t).separable)
    text = "ho-kashyap refuses classes that touch or overlap, and none that are a hair apart"
    yield Claim("exact", text, not faults, objection=f"it errs on {faults}" if faults else None)
    rows = np.r_[8 * IRREGULAR[:1], IRREGULAR[1:13]] / 3  # in three orders, an outlier first
    same = rows[np.r_[:13, 0, 12:0:-1, :13]], np.repeat([0, 1, 2], 13)
    holds = all(refuses("equal", fit, "fisher", *same, **SHRUNK, **x) for x in ({}, CSR | BAYES))
    holds &= refuses("varies", fit, "fisher", PLAIN[THREE], THREE, **SHRUNK, **CSR)
    yield Claim("exact", "fisher refuses means equal but for rounding, or no scatter", holds)


def _too_wide_to_factorise(fit: Fit) -> Iterator[Claim]:
    X, t, auto = np.pad(WIDE, [(0, 0), (0, 9961)]), TWO[:10], ("fisher", {"shrinkage": "auto"})
    for method, own, how in ("least-squares", {"ridge": 64}, {}), (*auto, {}), (*auto, JIT):
        found, (twin,) = fit(method, X, t, **own, **how).a, twins(method, WIDE, t, **own)
        text = f"10,001 features: {', '.join([method, *own, *how])}"
        yield Claim("rounded", text, close(found[np.r_[:40, -1]], twin.a))


CHECKS: list[Check] = [
    Case(method, sets, ({} if method in DIRECT else {"max_steps": 3, "trace": False}) | x, title)
    for title in ROUTES
    for method, sets, x in ROUTES[title]
]
CHECKS += [_null_space, _near_misses, _too_wide_to_factorise]
