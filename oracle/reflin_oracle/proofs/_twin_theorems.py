"""The implementation beside its twins, on data: each default, option, threshold and status.

This covers what the general proofs take on trust or leave out.
"""

import itertools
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
from ._twin_cases import (
    BAD_OPTIONS,
    CASES,
    COLUMN,
    DIRECT,
    FLAT,
    LINE,
    MIXED,
    NARROW,
    OVERLAP,
    TARGETS,
    THREE,
    UNEVEN,
)

ONE_STEP = {"max_steps": 1}


def agreement(fit: Fit) -> Iterator[Claim]:
    for method, cases in CASES.items():
        for data_sets, options in cases:
            yield _follows_twin(fit, method, data_sets, options)
    starts = [3, 0, -7], [7.1, -0.3, -17.3]
    holds = all(fit("perceptron", SEPARABLE, T, rate=0.1, start=a).a == vector(a) for a in starts)
    yield Claim("exact", "perceptron, rate=0.1: a start that separates is not even rounded", holds)
    yield _shuffles(fit)
    holds = all(
        close(fit(name, OVERLAP, MIXED, online=True).a, _twin(name, OVERLAP, MIXED, ONE_STEP).a)
        for name in ("perceptron", "least-squares-descent")
    )
    yield Claim("rounded", "an update with a batch of new rows is one step on them", holds)
    yield from _three_classes(fit)
    yield from _reports(fit)

    yield from _failures(fit)

    other = textbook.fisher(NARROW, UNEVEN, threshold="bayes")
    holds = not close(fit("fisher", NARROW, UNEVEN).a, other.a)
    yield Claim("counterexample", "the twin with another threshold gives another answer", holds)


def _failures(fit: Fit) -> Iterator[Claim]:
    huge = [*SEPARABLE[:4], [3e200, 1e200], *SEPARABLE[5:]]
    iterative = [method for method in CASES if "perceptron" in method or "descent" in method]
    runs = [fit(method, huge, T) for method in iterative]
    holds = all(run.status == "diverged" and run.steps <= 2 for run in runs)
    yield Claim("exact", "a run has diverged as soon as one sample's score overflows", holds)

    plain = {"threshold": "bayes", "priors": [3, 1], "ddof": 0, "pseudo_inverse": True}
    level = [[x, y] for (x, _), y in zip(FLAT, [0, 1, 2, 1, 1, 1, 0, 2], strict=True)]
    holds = refuses("equal", fit, "fisher", XOR, T) and refuses(
        "equal", fit, "fisher", level, UNEVEN, **plain
    )
    yield Claim("exact", "Fisher has no direction if the means are equal where it may look", holds)

    slight = {"threshold": "bayes", "pool": "covariance", "shrinkage": 1e-12}
    holds = fit("fisher", LINE, MIXED, **slight, sample_weight=[2] * 8).warned
    none_left = slight | {"shrinkage": 1e-18}
    holds &= refuses("no digit", fit, "fisher", LINE, MIXED, **none_left, sample_weight=[2] * 8)
    yield Claim("exact", "a shrinkage too small for dependent features warns, or is refused", holds)

    many, signs = np.arange(2.0**12)[:, None] % 7, np.arange(2**12) % 2 * 2 - 1
    dual, primal = (fit(m, many, signs, max_steps=2) for m in ("dual-perceptron", "perceptron"))
    holds = list(dual.a) == list(primal.a) and dual.updates == primal.updates
    yield Claim("exact", "the dual is the primal on too many rows for a Gram matrix", holds)
    accepted = [
        f"{method} {options}"
        for method, words, options in BAD_OPTIONS
        if not refuses(words, fit, method, NARROW, UNEVEN, **options)
    ]
    text = f"{len(BAD_OPTIONS)} options that are out of range are refused"
    yield Claim("exact", text, not accepted, objection="; ".join(accepted) or None)


def _follows_twin(fit: Fit, method: str, data_sets: list, options: dict[str, Any]) -> Claim:
    statuses, faults = set(), []
    shown = [k if isinstance(x, list) else f"{k}={x}" for k, x in options.items() if k != "trace"]
    if method not in DIRECT:
        options = {"max_steps": 25} | options
    plain = {name: x for name, x in options.items() if name not in ("trace", "pause", "stream")}
    for X, t in data_sets:
        run, twin = fit(method, X, t, **options), _twin(method, X, t, plain)
        statuses.add(twin.status)
        agrees = _comparison(method, X, t, plain, run, twin)
        faults += [f"{name} differs on {X}" for name, same in agrees.items() if not same]
    text = f"{method}, {', '.join(shown) or 'defaults'}: {', '.join(sorted(statuses))}"
    return Claim("rounded", text, not faults, objection=faults[0] if faults else None)


def _twin(method: str, X: Any, t: Any, options: dict[str, Any]) -> Run:
    return getattr(textbook, method.replace("-", "_"))(X, t, **options)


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
    if "keep" in options:  # the twin's history is of the last weights, so cut it short instead
        early = (_twin(method, X, t, options | {"max_steps": k}).a for k in range(1, 9))
        agrees["the path"] = all(map(close, run.path, early))
    else:
        steps = list(zip(run.path, run.criteria, twin.history, strict=False))
        untraced = method in DIRECT and not run.path
        agrees["the length of the path"] = untraced or len(run.path) == twin.steps
        agrees["the path"] = all(close(a, step.a) for a, _, step in steps)
        agrees["the criterion"] = all(
            _is_criterion(J, method, X, t, options, vector(a), step.e) for a, J, step in steps
        )
    if method == "fisher":
        scores = np.c_[X, np.ones(len(X))] @ np.array(twin.a, dtype=float)
        agrees["the projection"] = _near(run.projected, scores[:, None] - float(twin.bias))
    if options.get("threshold") == "bayes" and options.get("pool") is None:
        certain = _fishers_ratio(X, t, twin.weights)[1] == 0  # no scatter, so no doubt
        odds = (1e300 if certain else len(X) - options.get("ddof", 2)) * scores
        agrees["the posterior"] = _near(run.posterior[:, 1], (1 + np.tanh(odds / 2)) / 2)
    return agrees


def _is_criterion(
    J: float, method: str, X: Any, t: Any, options: dict[str, Any], a: Vector, e: Vector | None
) -> bool:
    if method == "fisher":
        between, within = _fishers_ratio(X, t, a[:-1])
        return _near(1 / J, float(within / between))  # J_F may be infinite
    if e is None:
        return _near(J, -float(sum(m for m in apply(normalised_samples(X, t), a) if m < 0)))
    weights = vector(options.get("sample_weight", [1] * len(t)))
    return _near(J, float(dot(weights, [x * x for x in e])))


def _fishers_ratio(X: Any, t: Any, w: Vector) -> tuple[Fraction, Fraction]:
    classes = class_moments(matrix(X), t, (ONE,) * len(t))
    delta = subtract(classes[1].mean, classes[0].mean)
    return dot(w, delta) ** 2, dot(w, apply(within_scatter(classes), w))


def _near(found: Any, expected: Any) -> bool:
    return np.shape(found) == np.shape(expected) and np.allclose(found, expected, 1e-10, 1e-10)


def _shuffles(fit: Fit) -> Claim:
    X, t = [*OVERLAP[:3], OVERLAP[0]], [1, -1, 1, -1]  # a point in both classes: it never ends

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
    options: dict[str, Any] = {"threshold": "bayes", "priors": [1, 5, 2]}
    run = fit("fisher", OVERLAP, THREE, **options)
    rows = [twin.a for twin in textbook.fisher_multiclass(OVERLAP, THREE, **options)]
    divisor = len(THREE) - 3
    odds = np.exp(divisor * np.c_[OVERLAP, np.ones(len(THREE))] @ np.array(rows, dtype=float).T)
    holds = close(run.a, sum(rows, ())) and _near(run.posterior, odds / odds.sum(1, keepdims=True))
    yield Claim("rounded", "fisher, three classes: the twin's discriminants and posteriors", holds)

    classes = class_moments(matrix(run.projected), THREE, (ONE,) * len(THREE))
    within = np.array(within_scatter(classes), dtype=float)
    means, priors = np.array([x.mean for x in classes], dtype=float), np.array([1, 5, 2]) / 8
    between = means.T @ (priors[:, None] * means)
    holds = _near(within / divisor, np.eye(2)) and _near(priors @ means, np.zeros(2))
    holds = holds and _near(run.summary.explained, np.diag(between) / np.trace(between))
    holds = holds and _near(between[0, 1], 0) and between[0, 0] > between[1, 1]
    text = "and their projection, centred by the priors, with unit variance, the best axis first"
    yield Claim("rounded", text, bool(holds))
    spread = [k + (k > 0) for k in THREE]
    more = fit("fisher", OVERLAP, spread, classes=4, threshold="bayes", priors=[1, 7, 5, 2])
    holds = close(more.a[:3] + more.a[6:], run.a) and more.a[5] < -(2**100)
    holds = holds and _near(abs(more.projected), abs(run.projected))
    yield Claim("rounded", "and a fourth class with no rows changes nothing, and never wins", holds)
    holds = refuses("two classes", fit, "fisher", OVERLAP, THREE, threshold="grid", grid=10**6)
    yield Claim("exact", "and a fitted threshold, which cuts two classes, is refused", holds)


def _reports(fit: Fit) -> Iterator[Claim]:
    run = fit("fisher", OVERLAP, MIXED, threshold="grid", grid=3)
    classes = class_moments(matrix(OVERLAP), MIXED, (ONE,) * len(MIXED))
    means, found = np.array([x.mean for x in classes], dtype=float), run.summary
    S_w, w = np.array(within_scatter(classes), dtype=float), found.loadings[:, 0]
    holds = _near(found.means, means) and _near(found.counts, [5, 3]) and _near(w @ S_w @ w, 6)
    yield Claim("rounded", "fisher: the summary's counts, means and loadings", holds)
    low, high = means @ np.array(run.a[:-1], dtype=float)
    cuts = np.linspace(low, high, 3, endpoint=False)
    accuracy = np.mean((run.projected >= cuts) == (np.array(MIXED)[:, None] > 0), axis=0)
    yield Claim("rounded", "and the accuracy at each cut", _near(run.cuts, [cuts, accuracy]))

    run = fit("ho-kashyap", NARROW, UNEVEN, max_steps=3, sample_weight=[1] * 7 + [0])
    b = textbook.ho_kashyap(NARROW[:7], UNEVEN[:7], max_steps=3).history[-1].b or ()
    holds = close(vector(run.targets), (*b, Fraction(0)))
    yield Claim("rounded", "ho-kashyap: its last b, with 0 for a row that took no part", holds)

    expected: list[tuple[str, Any, dict[str, Any], str]] = [
        ("fisher", NARROW, {"priors": [3, 1]}, ""),
        ("fisher", NARROW, {}, ""),
        ("fisher", COLUMN, {"threshold": "gaussian", "priors": [1, 999], "ddof": 1}, "cross"),
        ("fisher", COLUMN, {"threshold": "gaussian", "priors": [1, 1], "ddof": 1}, ""),
        ("fisher", FLAT, {"threshold": "gaussian", "priors": [1, 1], "ddof": 1}, ""),
    ]
    remarks = [(fit(name, X, UNEVEN, **x).remarks, word) for name, X, x, word in expected]
    holds = all(word in text if word else not text for text, word in remarks)
    yield Claim("exact", "only Gaussians that do not cross give a warning", holds)


def criteria(criterion: Criterion) -> Iterator[Claim]:
    Y, a, w = normalised_samples(SEPARABLE, T), vector([1, -2, -1]), vector([3, -1])
    margins = apply(Y, a)
    rows, _ = criterion("normalised_samples", SEPARABLE, T)
    yield Claim("exact", "8 points: the rows of Y", rows == sum(Y, ()))

    found = criterion("perceptron", a, Y)
    holds = found == ((-sum(m for m in margins if m < 0),), gradients.perceptron(a, Y))
    yield Claim("exact", f"J_p and its gradient, with {margins.count(0)} on the boundary", holds)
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
