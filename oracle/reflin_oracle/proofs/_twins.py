"""The implementation beside its twins: each default, option, threshold and status.

This covers what the general proofs take on trust or leave out. All the data has two features, and
nearly all eight rows, so that few programs are compiled.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._agreement import DIGITS, DIRECT, Case
from ._claims import EPSILON, SEPARABLE, UNEVEN, XOR, Check, Claim, Fit, T, close, refuses, scatter

MIXED = [1, -1, -1, 1, -1, 1, -1, -1]
THREE = [0, 0, 1, 1, 1, 2, 2, 2]
NARROW = [[41, 3], [83, 22], [11, 19], [2, -3], [-1, 43], [13, 9], [9, 53], [17, 23]]
OVERLAP = [[7, 2], [1, 5], [-3, 1], [2, 3], [4, -1], [9, 7], [11, 4], [-2, -5]]
FLAT = [[1, 0], [1, 2], [1, 5], [0, 1], [0, 2], [0, 4], [0, 0], [0, 1]]  # S_w is singular
LINE = [[x, 2 * x] for x in (3, 0, 4, 1, 7, 9, 2, -5)]
COLUMN = [[x, 0] for x in (2, 6, 7, 0, 1, 2, 3, 4)]

FADING, TREBLED = {"decay": True, "targets": "balanced"}, {"sample_weight": [3] * 8}

# Few of their scores come near a tie by chance, so a rate may be rounded.
IRREGULAR = [(NARROW, UNEVEN), (OVERLAP, MIXED)]
WITH_TIES = [(SEPARABLE, T), (XOR, T), *IRREGULAR]
SINGULAR = [*IRREGULAR, (FLAT, UNEVEN), (LINE, MIXED)]
ROUND = [([[1, 0], [0, 1], [2, 1], [-1, 1], [0, -1], [-1, -1], [1, -2], [-2, 1]], T)]
FEW = [*IRREGULAR, (OVERLAP, [-1] * 7 + [1]), (OVERLAP, [-1] * 6 + [1] * 2)]
# The best cut lies among tied projections, on a sample, or beyond one end or the other.
CUTS = [
    *SINGULAR,
    (COLUMN, UNEVEN),
    (COLUMN, T),
    *(([[x, 0] for x in range(8)], [sign * (i == 3 or -1) for i in range(8)]) for sign in (1, -1)),
    ([[x, 0] for x in (1, 9, 20, -9, -1, 0, 0, 10)], UNEVEN),
]
# Every row differs from its mean by ± one vector, so Ledoit and Wolf's error is 0.
ALIKE = [([[0, 0], [k, 3]] * 2 + [[5, 1], [5 + k, 4]] * 2, T, TREBLED) for k in (1, 7)]
WEIGHTS = [0.5, 2, 1, 3, 1.25, 0, 1, 2]
LIGHT = {"sample_weight": [0.25] * 3 + [1] * 5}  # a class may weigh less than one sample
TARGETS = [1, 2, 0.5, 3, 1, 4, 2, 0.25]
START, RAW_KEY = [-6, 9, 0.5], np.array([0, 2], np.uint32)
ONLINE = {"jit": "update", "max_steps": 1, "trace": False}
BY_PRIORS = {"threshold": "bayes", "priors": [1, 5, 2]}
PLAIN = {"threshold": "bayes", "priors": [3, 1], "pseudo_inverse": True}
POOLED = {"threshold": "bayes", "pool": "covariance"}

CASES: dict[str, list[tuple[list[Any], dict[str, Any]]]] = {
    "perceptron": [
        (WITH_TIES, {}),
        (WITH_TIES, {"rate": 0.1}),  # which must not round a tie away
        (WITH_TIES, {"rate": 0.25, "margin": 3, "pause": 1}),
        (WITH_TIES, {"rate": 0.5, "start": [0, 1, 0]}),
        (WITH_TIES, {"strict": True, "keep": "best"}),
        (WITH_TIES, {"strict": True, "keep": "best", "rate": 0.5, "margin": 1}),
        (WITH_TIES, {"strict": True, "keep": "best", "start": [1, -1, 0.5]}),
        (IRREGULAR, {"decay": True, "keep": "average", "rate": 0.5, "pause": 2}),
        (WITH_TIES, {"order": "restart", "keep": "average", "start": START}),
        (WITH_TIES, {"keep": "pocket", "max_steps": 2}),
        (WITH_TIES, {"keep": "pocket", "max_steps": 1, "start": START}),
        ([(OVERLAP, MIXED)], ONLINE),
        (IRREGULAR, {"order": "shuffle", "seed": 1, "keep": "average", "max_steps": 8}),
        ([(OVERLAP, THREE), (XOR, THREE)], {"multiclass": "ovo", "trace": False}),
    ],
    "batch-perceptron": [
        (WITH_TIES, {}),
        (WITH_TIES, {"rate": 0.1}),
        (WITH_TIES, {"rate": 0.5, "start": START}),
        (WITH_TIES, {"keep": "best", "rate": 0.125}),
        (IRREGULAR, {"decay": True, "keep": "average", "rate": 0.5}),
    ],
    "variable-step-perceptron": [
        (IRREGULAR, {}),
        (IRREGULAR, {"margin": 0}),
        ([(SEPARABLE, T), *IRREGULAR], {"rate": 2, "margin": 3}),
        (IRREGULAR, {"rate": 0.5, "start": START, "keep": "average"}),
    ],
    "dual-perceptron": [
        (WITH_TIES + [(*data, {"rate": 0.1, "pause": 2}) for data in WITH_TIES], {}),
        (WITH_TIES, {"rate": 0.5, "start": START, "pause": 1}),
        (WITH_TIES, {"rate": 0.5, "keep": "average"}),
    ],
    "least-squares": [
        (SINGULAR, {"trace": True}),
        (SINGULAR, {"targets": "balanced"} | LIGHT),
        (SINGULAR, {"ridge": 0.5, "stream": True}),
        (SINGULAR, {"targets": "balanced", "stream": True}),
        (SINGULAR, {"targets": TARGETS, "ridge": 0.5, "sample_weight": WEIGHTS}),
        (SINGULAR, {"penalise_bias": False}),
        (SINGULAR, {"targets": TARGETS, "ridge": 0.5, "penalise_bias": True}),
        ([*SINGULAR, (XOR, T, {"ridge": 1})], {"ridge": 0}),
    ],
    "least-squares-descent": [
        (WITH_TIES, {}),
        (ROUND, {"max_steps": 200}),
        # A rise in J_s is judged against its own size, however large.
        ([*ROUND, *IRREGULAR], {"rate": 2**-5, "targets": [2.0**40] * 8, "max_steps": 200}),
        (IRREGULAR, {"rate": 0.125}),
        (IRREGULAR, {"rate": 2**-13, "start": START, "pause": 1}),
        (WITH_TIES, FADING | {"rate": 2**-5, "tolerance": 0.125, "sample_weight": WEIGHTS}),
        # Here the gradient is exactly 0.
        ([(XOR, T)], FADING | {"rate": 1, "tolerance": 0, "sample_weight": [2] * 8}),
        ([*IRREGULAR, (XOR, T)], {"order": "cyclic", "max_steps": 3, "sample_weight": WEIGHTS}),
        (IRREGULAR, {"order": "cyclic", "rate": 2**-9, "max_steps": 6, "sample_weight": WEIGHTS}),
        (IRREGULAR, {"order": "cyclic", "rate": 0.125, "max_steps": 6, "sample_weight": WEIGHTS}),
        (ROUND, {"order": "shuffle", "seed": RAW_KEY, "decay": True, "max_steps": 3}),
        (ROUND, {"order": "cyclic", "rate": 0.25, "decay": True, "max_steps": 3, "pause": 1}),
        ([(OVERLAP, MIXED)], ONLINE),
    ],
    "ho-kashyap": [
        ([(SEPARABLE, T), (XOR, T), (NARROW, UNEVEN)], {}),
        ([(NARROW, UNEVEN)], {"rate": 2**-6, "max_steps": 120, "pause": 2}),
        ([(NARROW, UNEVEN)], {"rate": 1, "start": [0.125, 0, 0]}),
        ([(SEPARABLE, T)], {"tolerance": 0.25, "max_steps": 60}),
        ([(NARROW, UNEVEN)], {"targets": np.divide(TARGETS, 2**80), "max_steps": 3, "pause": 1}),
        ([(NARROW, UNEVEN)], {"copies": 2, "max_steps": 3}),
    ],
    "fisher": [
        (SINGULAR, {"trace": True}),
        ([*SINGULAR, (np.pad(COLUMN, [(0, 0), (15, 0)])[:, :16], T)], {"threshold": "bayes"}),
        ([*SINGULAR, *FEW, *ROUND], {"threshold": "bayes", "stream": True}),
        (IRREGULAR, {"priors": [3, 1]}),
        ([*SINGULAR, *ALIKE], {"shrinkage": "auto", "sample_weight": WEIGHTS}),
        ([*CUTS, *FEW], {"threshold": "gaussian", "sample_weight": WEIGHTS}),
        ([*CUTS, *FEW], {"threshold": "gaussian", "priors": [1, 3], "ddof": 1}),
        (FEW, {"threshold": "gaussian", "priors": [1, 3], "ddof": 2.5}),
        (CUTS, {"threshold": "grid"}),
        (IRREGULAR, {"threshold": "grid", "grid": 1}),
        *((CUTS, {"threshold": "best", "sample_weight": s}) for s in ([2] * 8, WEIGHTS)),
        *((SINGULAR, PLAIN | {"ddof": k}) for k in (-1, 7.5)),
        *((FEW, POOLED | LIGHT | {"shrinkage": gamma}) for gamma in (0, 0.25, 1)),
        *(
            ([(LINE, MIXED)], POOLED | {"sample_weight": [2] * 8, "shrinkage": 10**-k, "loses": k})
            for k in (12, DIGITS)
        ),
        ([(OVERLAP, THREE)], BY_PRIORS),
        ([(NARROW, UNEVEN)], {"as_if": {"priors": [3, 1]}}),
    ],
}

# The method, the words of its refusal, and the options that it must refuse.
BAD_OPTIONS: list[tuple[str, str, dict[str, Any]]] = [
    *((method, "rate", {"rate": 0}) for method in CASES if method not in DIRECT),
    *((x, "margin", {"margin": -0.5}) for x in ("perceptron", "variable-step-perceptron")),
    *((x, "tolerance", {"tolerance": -0.5}) for x in ("ho-kashyap", "least-squares-descent")),
    ("variable-step-perceptron", "rate", {"rate": 2.125}),
    ("ho-kashyap", "rate", {"rate": 1.125}),
    ("perceptron", "seed", {"order": "shuffle"}),
    ("perceptron", "seed", {"order": "shuffle", "seed": 0.5}),
    *((x, "weights", {"sample_weight": WEIGHTS}) for x in CASES if "perceptron" in x or "ho" in x),
    *(("dual-perceptron", "degree", {"kernel": "poly", "degree": p}) for p in (0, 101)),
    *(("dual-perceptron", "kernel", {option: 100}) for option in ("degree", "gamma")),
    ("dual-perceptron", "gamma", {"kernel": "rbf", "gamma": 0}),
    ("dual-perceptron", "coef0", {"kernel": "poly", "coef0": -0.5}),
    ("least-squares", "ridge", {"ridge": -0.5}),
    ("least-squares", "balanced", {"targets": "even"}),
    ("least-squares", "targets", {"targets": [0, *TARGETS[1:]]}),
    ("least-squares-descent", "targets", {"targets": [0, *TARGETS[1:]]}),
    ("least-squares", "stream", {"targets": TARGETS, "stream": True}),
    ("fisher", "priors", {"priors": [0, 1]}),
    ("fisher", "priors", {"priors": [3, 1], "threshold": "midpoint"}),
    ("fisher", "ddof", {"ddof": math.inf}),
    ("fisher", "ddof", PLAIN | {"ddof": 8}),
    *(("fisher", "grid", {"grid": k}) for k in (0, 10**6 + 1)),
    *(("fisher", "shrinkage", {"shrinkage": gamma}) for gamma in (-0.5, 1.5)),
    ("fisher", "stream", {"threshold": "best", "stream": True}),
    ("fisher", "stream", {"shrinkage": "auto", "stream": True}),
    ("least-squares", "stream", {"ridge": "loo", "stream": True}),
    ("fisher", "stream", {"pool": "covariance", "stream": True}),
]


def _edges(fit: Fit) -> Iterator[Claim]:
    huge = [*SEPARABLE[:4], [3e200, 1e200], *SEPARABLE[5:]]
    runs = [fit(x, huge, T, max_steps=25) for x in CASES if "perceptron" in x or "descent" in x]
    holds = all(run.status == "diverged" and run.steps <= 2 for run in runs)
    yield Claim("exact", "a run has diverged as soon as one sample's score overflows", holds)

    level = [[x, y] for (x, _), y in zip(FLAT, [0, 1, 2, 1, 1, 1, 0, 2], strict=True)]
    holds = refuses("equal", fit, "fisher", level, UNEVEN, **PLAIN, ddof=0)
    holds &= refuses("equal", fit, "fisher", XOR, T)
    yield Claim("exact", "Fisher has no direction if the means are equal where it may look", holds)

    accepted = [
        f"{method} {options}"
        for method, words, options in BAD_OPTIONS
        if not refuses(words, fit, method, NARROW, UNEVEN, **options)
    ]
    text = f"{len(BAD_OPTIONS)} options that are out of range are refused"
    yield Claim("exact", text, not accepted, objection="; ".join(accepted) or None)

    run = fit("perceptron", OVERLAP, THREE, multiclass="joint", max_steps=2)
    holds = run.model.trace[0].errors[-1] == sum(run.uses["classes"] != THREE)
    yield Claim("exact", "the joint rule's trace counts the rows that it predicts wrongly", holds)

    starts = [3, 0, -7], [7.1, -0.3, -17.3]
    holds = all(list(fit("perceptron", SEPARABLE, T, rate=0.1, start=a).a) == a for a in starts)
    yield Claim("exact", "perceptron, rate=0.1: a start that separates is not even rounded", holds)


def _three_classes(fit: Fit) -> Iterator[Claim]:
    run, priors = fit("fisher", OVERLAP, THREE, **BY_PRIORS), np.array([1, 5, 2]) / 8
    within, means = scatter(run.uses["projection"], THREE)
    between, shares = means.T * priors @ means, run.uses["summary"].explained
    holds = close(within / (len(THREE) - 3), np.eye(2)) and close(priors @ means, [0, 0], 1)
    holds &= shares[0] > shares[1] and close(between / np.trace(between), np.diag(shares))
    text = "fisher, three classes: the projection is centred and whitened, the best axis first"
    yield Claim("rounded", text, holds)
    in_line = np.array(OVERLAP) - scatter(OVERLAP, THREE)[1][THREE] + np.outer(THREE, [1, 3])
    holds = not fit("fisher", in_line, THREE, **BY_PRIORS).uses["projection"][:, 1].any()
    yield Claim("exact", "and means that lie in a line leave the second axis 0", holds)

    labels, four = [k + (k > 0) for k in THREE], BY_PRIORS | {"priors": [1, 7, 5, 2], "classes": 4}
    more = fit("fisher", OVERLAP, labels, jit="solve", **four)
    holds = close(more.a[[0, 2, 3]], run.a) and more.a[1, -1] < -(2**100)
    holds &= close(abs(more.uses["projection"]), abs(run.uses["projection"]))
    yield Claim("rounded", "and a fourth class with no rows changes nothing, and never wins", holds)
    alone = fit("fisher", OVERLAP, [2] * 8, jit="solve", **four)
    holds = alone.status.count("converged") == 4 and all(alone.uses["classes"] == 2)
    yield Claim("exact", "and a class that is alone always wins", holds)
    holds = refuses("two classes", fit, "fisher", OVERLAP, THREE, threshold="grid", grid=10**6)
    yield Claim("exact", "and a fitted threshold, which cuts two classes, is refused", holds)


def _reports(fit: Fit) -> Iterator[Claim]:
    run = fit("fisher", OVERLAP, MIXED, threshold="grid")
    (S_w, means), found = scatter(OVERLAP, MIXED), run.uses["summary"]
    holds = close(found.means, means) and close(found.counts, [5, 3])
    holds &= close(found.loadings.T @ S_w @ found.loadings, [[6]])
    yield Claim("rounded", "fisher: the summary's counts, means and loadings", holds)
    low, high = (means @ run.a[:-1]).astype(float)
    cuts = np.linspace(low, high, 10, endpoint=False)
    accuracy = np.mean((run.uses["projection"] >= cuts) == (np.c_[MIXED] > 0), axis=0)
    yield Claim("rounded", "and the accuracy at each cut", close(run.model.cuts, [cuts, accuracy]))

    def warning(X: Any, *priors: int) -> str:
        return fit("fisher", X, UNEVEN, threshold="gaussian", priors=priors, ddof=1).warnings

    others = [fit("fisher", NARROW, UNEVEN, **x).warnings for x in ({}, {"priors": [3, 1]})]
    holds = not any([*others, warning(COLUMN, 1, 1), warning(FLAT, 1, 1)])
    wide = [[0, 0], *[[1, 0], [-1, 0]] * 2]
    thin = [[[4 + k * EPSILON * x, 0] for x in (-1, 0, 1)] + wide for k in (280, 340)]
    holds &= "cross" in warning(COLUMN, 1, 999) and [bool(warning(X, 1, 1)) for X in thin] == [1, 0]
    yield Claim("exact", "Gaussians warn only if they do not cross, or one is only rounding", holds)


def plainly(method: str) -> Check:
    """Its first case. It ties a theorem about the rule to a whole run in floats."""
    return Case(method, *CASES[method][0], "as its twin")


CHECKS: list[Check] = [Case(method, *case) for method in CASES for case in CASES[method]]
CHECKS += [_three_classes, _reports, _edges]
