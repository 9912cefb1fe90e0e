"""The implementation beside its twins, on data: each default, option, threshold and status.

This covers what the general proofs take on trust or leave out. All the data has two features, and
nearly all eight rows, so that few programs are compiled.
"""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from .. import gradients, textbook
from .._exact import ONE, Vector, apply, dot, matrix, normalised_samples, subtract, vector
from ..textbook import Run
from ..textbook._fisher import class_moments, within_scatter
from ._claims import Claim, Criterion, Fit, Outcome, close, refuses
from ._perceptron_theorems import SEPARABLE, XOR, T

UNEVEN = [1, 1, 1, -1, -1, -1, -1, -1]
MIXED = [1, -1, -1, 1, -1, 1, -1, -1]
THREE = [0, 0, 1, 1, 1, 2, 2, 2]
NARROW = [[41, 3], [83, 22], [11, 19], [2, -3], [-1, 43], [13, 9], [9, 53], [17, 23]]
OVERLAP = [[7, 2], [1, 5], [-3, 1], [2, 3], [4, -1], [9, 7], [11, 4], [-2, -5]]
FLAT = [[1, 0], [1, 2], [1, 5], [0, 1], [0, 2], [0, 4], [0, 0], [0, 1]]  # S_w is singular
LINE = [[x, 2 * x] for x in (3, 0, 4, 1, 7, 9, 2, -5)]
COLUMN = [[x, 0] for x in (2, 6, 7, 0, 1, 2, 3, 4)]

# Few of their scores come near a tie by chance, so a rate may be rounded.
IRREGULAR = [(NARROW, UNEVEN), (OVERLAP, MIXED)]
WITH_TIES = [(SEPARABLE, T), (XOR, T), *IRREGULAR]
SINGULAR = [*IRREGULAR, (FLAT, UNEVEN), (LINE, MIXED)]
# The best cut lies among tied projections, on a sample, or beyond one end or the other.
CUTS = [
    *SINGULAR,
    (COLUMN, UNEVEN),
    (COLUMN, T),
    *(([[x, 0] for x in range(8)], [sign * (i == 3 or -1) for i in range(8)]) for sign in (1, -1)),
    ([[x, 0] for x in (1, 9, 20, -9, -1, 0, 0, 10)], UNEVEN),
]
WEIGHTS = [0.5, 2, 1, 0, 3, 1.25, 1, 2]
TARGETS = [1, 2, 0.5, 3, 1, 4, 2, 0.25]
START = [-6, 9, 0.5]

Case = tuple[list, dict[str, Any]]
CASES: dict[str, list[Case]] = {
    "perceptron": [
        (WITH_TIES, {}),
        (WITH_TIES, {"rate": 0.25, "margin": 3, "pause": 1}),
        (WITH_TIES, {"rate": 0.5, "start": [0, 1, 0]}),
        (WITH_TIES, {"strict": True, "keep": "best"}),
        (WITH_TIES, {"strict": True, "keep": "best", "rate": 0.5, "margin": 1}),
        (WITH_TIES, {"strict": True, "keep": "best", "start": [1, -1, 0.5]}),
        (IRREGULAR, {"decay": True, "keep": "average", "rate": 0.5, "pause": 2}),
        (WITH_TIES, {"order": "restart", "keep": "average", "start": START}),
    ],
    "batch-perceptron": [
        (WITH_TIES, {}),
        (WITH_TIES, {"rate": 0.5, "start": START}),
        (IRREGULAR, {"decay": True, "keep": "average", "rate": 0.5}),
    ],
    "variable-step-perceptron": [
        (IRREGULAR, {}),
        (IRREGULAR, {"margin": 0}),
        ([(SEPARABLE, T), *IRREGULAR], {"rate": 2, "margin": 3}),
        (IRREGULAR, {"rate": 0.5, "start": START}),
    ],
    "dual-perceptron": [(WITH_TIES, {}), (WITH_TIES, {"rate": 0.5, "start": START, "pause": 1})],
    "least-squares": [
        (SINGULAR, {"trace": True}),
        (SINGULAR, {"targets": "balanced"}),
        (SINGULAR, {"targets": "balanced", "stream": True}),
        (SINGULAR, {"targets": TARGETS, "ridge": 0.5, "sample_weight": WEIGHTS}),
    ],
    "least-squares-descent": [
        (WITH_TIES, {}),
        (
            [([[1, 0], [0, 1], [2, 1], [-1, 1], [0, -1], [-1, -1], [1, -2], [-2, 1]], T)],
            {"max_steps": 200},
        ),
        (IRREGULAR, {"rate": 0.125}),
        (IRREGULAR, {"rate": 2**-13, "start": START, "pause": 1}),
        (
            WITH_TIES,
            {"rate": 2**-5, "decay": True, "tolerance": 0.125, "targets": "balanced"}
            | {"sample_weight": WEIGHTS},
        ),
    ],
    "ho-kashyap": [
        ([(SEPARABLE, T), (XOR, T), (NARROW, UNEVEN)], {}),
        ([(NARROW, UNEVEN)], {"rate": 2**-6, "max_steps": 120, "pause": 2}),
        ([(NARROW, UNEVEN)], {"rate": 1, "start": [0.125, 0, 0]}),
        ([(SEPARABLE, T)], {"tolerance": 0.25, "max_steps": 60}),
    ],
    "fisher": [
        (SINGULAR, {"trace": True}),
        (SINGULAR, {"threshold": "bayes"}),
        (SINGULAR, {"threshold": "bayes", "stream": True}),
        (CUTS, {"threshold": "grid"}),
        (CUTS, {"threshold": "best"}),
        (SINGULAR, {"threshold": "bayes", "priors": [3, 1], "ddof": -1, "pseudo_inverse": True}),
        (
            [*SINGULAR, (OVERLAP, [-1] * 7 + [1]), (OVERLAP, [-1] * 6 + [1] * 2)],
            {"threshold": "bayes", "pool": "covariance", "shrinkage": 0.25},
        ),
    ],
}

# The method, the words of its refusal, and the options that it must refuse.
BAD_OPTIONS: list[tuple[str, str, dict[str, Any]]] = [
    *(
        (method, "rate", {"rate": 0})
        for method in CASES
        if method not in ("least-squares", "fisher")
    ),
    *(
        (method, "margin", {"margin": -0.5})
        for method in ("perceptron", "variable-step-perceptron")
    ),
    *(
        (method, "tolerance", {"tolerance": -0.5})
        for method in ("ho-kashyap", "least-squares-descent")
    ),
    ("variable-step-perceptron", "rate", {"rate": 2.125}),
    ("ho-kashyap", "rate", {"rate": 1.125}),
    ("perceptron", "seed", {"order": "shuffle"}),
    ("perceptron", "seed", {"order": "shuffle", "seed": 0.5}),
    ("least-squares", "ridge", {"ridge": -0.5}),
    ("least-squares", "balanced", {"targets": "even"}),
    ("least-squares", "targets", {"targets": [0, *TARGETS[1:]]}),
    ("least-squares-descent", "targets", {"targets": [0, *TARGETS[1:]]}),
    ("least-squares", "stream", {"targets": TARGETS, "stream": True}),
    ("fisher", "priors", {"priors": [0, 1]}),
    ("fisher", "ddof", {"ddof": math.inf}),
    ("fisher", "ddof", {"threshold": "bayes", "priors": [3, 1], "ddof": 8, "pseudo_inverse": True}),
    *(("fisher", "grid", {"grid": k}) for k in (0, 10**6 + 1)),
    *(("fisher", "shrinkage", {"shrinkage": gamma}) for gamma in (-0.5, 1.5)),
    ("fisher", "stream", {"threshold": "best", "stream": True}),
    ("fisher", "stream", {"pool": "covariance", "stream": True}),
]


def agreement(fit: Fit) -> Iterator[Claim]:
    for method, cases in CASES.items():
        for data_sets, options in cases:
            yield _follows_twin(fit, method, data_sets, options)
    yield _shuffles(fit)
    yield from _three_classes(fit)

    huge = [[1e200 * x for x in row] for row in SEPARABLE]
    iterative = [method for method in CASES if "perceptron" in method or "descent" in method]
    holds = all(fit(method, huge, T).status == "diverged" for method in iterative)
    yield Claim("exact", "a run whose numbers overflow has diverged", holds)
    holds = textbook.fisher(XOR, T).status == "no_direction" and refuses(
        "equal", fit, "fisher", XOR, T
    )
    yield Claim("exact", "with equal means Fisher has no direction, and says so", holds)
    accepted = [
        f"{method} {options}"
        for method, words, options in BAD_OPTIONS
        if not refuses(words, fit, method, NARROW, UNEVEN, **options)
    ]
    text = f"{len(BAD_OPTIONS)} options that are out of range are refused"
    yield Claim("exact", text, not accepted, objection="; ".join(accepted) or None)

    other = textbook.fisher(NARROW, UNEVEN, threshold="bayes")
    holds = not close(fit("fisher", NARROW, UNEVEN).a, other.a)
    yield Claim("counterexample", "the twin with another threshold gives another answer", holds)


def _follows_twin(fit: Fit, method: str, data_sets: list, options: dict[str, Any]) -> Claim:
    twin_of, statuses, faults = getattr(textbook, method.replace("-", "_")), set(), []
    shown = [k if isinstance(x, list) else f"{k}={x}" for k, x in options.items() if k != "trace"]
    if method not in ("fisher", "least-squares"):
        options = {"max_steps": 25} | options
    plain = {name: x for name, x in options.items() if name not in ("trace", "pause", "stream")}
    for X, t in data_sets:
        run, twin = fit(method, X, t, **options), twin_of(X, t, **plain)
        statuses.add(twin.status)
        agrees = _comparison(method, X, t, plain, run, twin)
        faults += [f"{name} differs on {X}" for name, same in agrees.items() if not same]
    text = f"{method}, {', '.join(shown) or 'defaults'}: {', '.join(sorted(statuses))}"
    return Claim("rounded", text, not faults, objection=faults[0] if faults else None)


def _comparison(
    method: str, X: Any, t: Any, options: dict[str, Any], run: Outcome, twin: Run
) -> dict[str, bool]:
    agrees = {
        name: getattr(run, name) == getattr(twin, name)
        for name in ("status", "steps", "updates", "counts")
    }
    agrees |= {"a": close(run.a, twin.a), "the warning": not run.warned}
    if "ridge" not in options:  # the twin's rank counts the ridge in
        agrees["rank"] = run.rank == twin.rank
    if "keep" not in options:  # the twin's history is of the last weights
        steps = list(zip(run.path, run.criteria, twin.history, strict=False))
        agrees["the path"] = all(close(a, step.a) for a, _, step in steps)
        agrees["the criterion"] = all(
            _is_criterion(J, method, X, t, options, vector(a), step.e) for a, J, step in steps
        )
    if method == "fisher":
        scores = np.c_[X, np.ones(len(X))] @ np.array(twin.a, dtype=float)
        agrees["the projection"] = _near(run.projected, scores[:, None] - float(twin.bias))
    return agrees


def _is_criterion(
    J: float, method: str, X: Any, t: Any, options: dict[str, Any], a: Vector, e: Vector | None
) -> bool:
    if method == "fisher":
        classes = class_moments(matrix(X), t, (ONE,) * len(t))
        w, delta = a[:-1], subtract(classes[1].mean, classes[0].mean)
        within = dot(w, apply(within_scatter(classes), w))
        return _near(1 / J, float(within / dot(w, delta) ** 2))  # J_F may be infinite
    if e is None:
        return _near(J, float(sum(max(-m, 0) for m in apply(normalised_samples(X, t), a))))
    weights = vector(options.get("sample_weight", [1] * len(t)))
    return _near(J, float(dot(weights, [x * x for x in e])))


def _near(found: Any, expected: Any) -> bool:
    return np.shape(found) == np.shape(expected) and np.allclose(found, expected, 1e-10, 1e-10)


def _shuffles(fit: Fit) -> Claim:
    X, t = OVERLAP[:4], [1, -1, 1, 1]
    X, t = [*X[:3], X[0]], [*t[:3], -1]  # one point in both classes, so the run never ends

    def orders(seed: int) -> list[set[tuple[int, ...]]]:
        """For each pass, the orders in which the twin would have made it."""
        path = fit("perceptron", X, t, order="shuffle", seed=seed, max_steps=12).path
        return [
            {
                rows
                for rows in itertools.permutations(range(len(X)))
                if textbook.perceptron(X, t, order="shuffle", orders=[rows], start=a, max_steps=1).a
                == after
            }
            for a, after in itertools.pairwise([None, *path])
        ]

    one, other = orders(1), orders(2)
    holds = all(one + other) and one != other and not set.intersection(*one)
    return Claim("exact", "perceptron, order=shuffle: each pass and seed has its own order", holds)


def _three_classes(fit: Fit) -> Iterator[Claim]:
    run = fit("fisher", OVERLAP, THREE, threshold="bayes")
    rows = [twin.a for twin in textbook.fisher_multiclass(OVERLAP, THREE, threshold="bayes")]
    divisor = len(THREE) - 3
    odds = np.exp(divisor * np.c_[OVERLAP, np.ones(len(THREE))] @ np.array(rows, dtype=float).T)
    holds = close(run.a, sum(rows, ())) and _near(run.posterior, odds / odds.sum(1, keepdims=True))
    yield Claim("rounded", "fisher, three classes: the twin's discriminants and posteriors", holds)

    classes = class_moments(matrix(run.projected), THREE, (ONE,) * len(THREE))
    within = np.array(within_scatter(classes), dtype=float)
    between = run.projected.T @ run.projected - within
    holds = _near(within / divisor, np.eye(2)) and _near(run.projected.mean(axis=0), np.zeros(2))
    holds = holds and _near(between[0, 1], 0) and between[0, 0] > between[1, 1]
    text = "and their projection is centred, with unit variance in the classes, the best axis first"
    yield Claim("rounded", text, bool(holds))
    holds = refuses("two classes", fit, "fisher", OVERLAP, THREE, threshold="best")
    yield Claim("exact", "and a fitted threshold, which cuts two classes, is refused", holds)


def criteria(criterion: Criterion) -> Iterator[Claim]:
    Y, a, w = normalised_samples(SEPARABLE, T), vector([1, -2, -1]), vector([3, -1])
    margins = apply(Y, a)
    found, _ = criterion("normalised_samples", SEPARABLE, T)
    yield Claim("exact", "8 points: the rows of Y", found == sum(Y, ()))

    found = criterion("perceptron", a, Y)
    holds = found == ((sum(max(-m, 0) for m in margins),), gradients.perceptron(a, Y))
    yield Claim("exact", "J_p and its gradient, with two of them on the boundary", holds)
    e = subtract(margins, vector(TARGETS))
    holds = criterion("squared_error", a, Y, TARGETS) == (
        (dot(e, e),),
        gradients.squared_error(a, Y, TARGETS),
    )
    holds &= refuses("shape", criterion, "squared_error", a, Y, [[b] for b in TARGETS])
    holds &= criterion("squared_error", a, Y, 1)[1] == gradients.squared_error(a, Y, [1] * len(Y))
    yield Claim("exact", "J_s and its gradient, for one target or one in each row", holds)

    S_b, S_w = matrix([[4, 6], [6, 9]]), matrix([[5, -1], [-1, 3]])
    J, gradient = criterion("fisher", w, S_b, S_w)
    holds = close(J, [Fraction(dot(w, apply(S_b, w)), dot(w, apply(S_w, w)))])
    holds &= close(gradient, gradients.fisher(w, S_b, S_w))
    yield Claim("rounded", "J_F and its gradient, in two dimensions", holds)

    inside = [y for y, m in zip(Y, margins, strict=True) if m]
    text = "without the samples on the boundary, the formula gives another subgradient"
    yield Claim("counterexample", text, found[1] != gradients.perceptron(a, inside))
