"""The data and options on which an implementation is held to its twins.

All the data has two features, and nearly all eight rows, so that few programs are compiled.
"""

import math
from typing import Any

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
# Two cuts tie if the second and third samples weigh as much as the next two, however sums round.
TWO_BEST = [([[x, 0] for x in range(8)], [-1, 1, 1, -1, -1, 1, 1, 1])]
WEIGHTS = [0.5, 2, 1, 3, 1.25, 0, 1, 2]
LIGHT = {"sample_weight": [0.25] * 3 + [1] * 5}  # a class may weigh less than one sample
TARGETS = [1, 2, 0.5, 3, 1, 4, 2, 0.25]
START = [-6, 9, 0.5]

DIRECT = ("least-squares", "fisher")

Case = tuple[list, dict[str, Any]]
CASES: dict[str, list[Case]] = {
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
        (WITH_TIES, {}),
        (WITH_TIES, {"rate": 0.5, "start": START, "pause": 1}),
        (WITH_TIES, {"rate": 0.5, "keep": "average"}),
    ],
    "least-squares": [
        (SINGULAR, {"trace": True}),
        (SINGULAR, {"targets": "balanced"}),
        (SINGULAR, {"targets": "balanced", "stream": True}),
        (SINGULAR, {"targets": TARGETS, "ridge": 0.5, "sample_weight": WEIGHTS}),
        (SINGULAR, {"penalise_bias": False}),
        (SINGULAR, {"targets": TARGETS, "ridge": 0.5, "penalise_bias": True}),
        (SINGULAR, {"ridge": 0}),
    ],
    "least-squares-descent": [
        (WITH_TIES, {}),
        (ROUND, {"max_steps": 200}),
        # A rise in J_s is judged against its own size, however large.
        ([*ROUND, *IRREGULAR], {"rate": 2**-5, "targets": [2.0**40] * 8, "max_steps": 200}),
        (IRREGULAR, {"rate": 0.125}),
        (IRREGULAR, {"rate": 2**-13, "start": START, "pause": 1}),
        (
            WITH_TIES,
            {"rate": 2**-5, "decay": True, "tolerance": 0.125, "targets": "balanced"}
            | {"sample_weight": WEIGHTS},
        ),
        (
            [(XOR, T)],  # the gradient is exactly 0
            {"rate": 1, "decay": True, "tolerance": 0, "targets": "balanced"}
            | {"sample_weight": [2] * 8},
        ),
        ([*IRREGULAR, (XOR, T)], {"order": "cyclic", "max_steps": 3, "sample_weight": WEIGHTS}),
        (IRREGULAR, {"order": "cyclic", "rate": 2**-9, "max_steps": 6, "sample_weight": WEIGHTS}),
        (IRREGULAR, {"order": "cyclic", "rate": 0.125, "max_steps": 6, "sample_weight": WEIGHTS}),
        (ROUND, {"order": "cyclic", "rate": 0.25, "decay": True, "max_steps": 3, "pause": 1}),
    ],
    "ho-kashyap": [
        ([(SEPARABLE, T), (XOR, T), (NARROW, UNEVEN)], {}),
        ([(NARROW, UNEVEN)], {"rate": 2**-6, "max_steps": 120, "pause": 2}),
        ([(NARROW, UNEVEN)], {"rate": 1, "start": [0.125, 0, 0]}),
        ([(SEPARABLE, T)], {"tolerance": 0.25, "max_steps": 60}),
        ([(NARROW, UNEVEN)], {"targets": TARGETS, "max_steps": 3}),
    ],
    "fisher": [
        (SINGULAR, {"trace": True}),
        (SINGULAR, {"threshold": "bayes"}),
        (SINGULAR, {"threshold": "bayes", "stream": True}),
        (IRREGULAR, {"priors": [3, 1]}),
        (SINGULAR, {"shrinkage": "auto", "sample_weight": WEIGHTS}),
        ([*CUTS, *FEW], {"threshold": "gaussian", "sample_weight": WEIGHTS}),
        ([*CUTS, *FEW], {"threshold": "gaussian", "priors": [1, 3], "ddof": 1}),
        (FEW, {"threshold": "gaussian", "priors": [1, 3], "ddof": 2.5}),
        (CUTS, {"threshold": "grid"}),
        (IRREGULAR, {"threshold": "grid", "grid": 1}),
        *((CUTS, {"threshold": "best", "sample_weight": s}) for s in ([2] * 8, WEIGHTS)),
        *(
            (TWO_BEST, {"threshold": "best", "sample_weight": [1.1, p, q, p, q, 1, 1, 1]})
            for p, q in [(0.2, 0.1), (0.1, 0.3)]
        ),
        *(
            (SINGULAR, {"threshold": "bayes", "priors": [3, 1], "ddof": k, "pseudo_inverse": True})
            for k in (-1, 7.5)
        ),
        *(
            (FEW, {"threshold": "bayes", "pool": "covariance", "shrinkage": gamma} | LIGHT)
            for gamma in (0, 0.25, 1)
        ),
    ],
}

# The method, the words of its refusal, and the options that it must refuse.
BAD_OPTIONS: list[tuple[str, str, dict[str, Any]]] = [
    *((method, "rate", {"rate": 0}) for method in CASES if method not in DIRECT),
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
    *((x, "weights", {"sample_weight": WEIGHTS}) for x in CASES if "perceptron" in x or "ho" in x),
    *(("dual-perceptron", "degree", {"kernel": "poly", "degree": p}) for p in (0, 101)),
    *(("dual-perceptron", "kernel", {option: 2}) for option in ("degree", "gamma")),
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
    ("fisher", "ddof", {"threshold": "bayes", "priors": [3, 1], "ddof": 8, "pseudo_inverse": True}),
    *(("fisher", "grid", {"grid": k}) for k in (0, 10**6 + 1)),
    *(("fisher", "shrinkage", {"shrinkage": gamma}) for gamma in (-0.5, 1.5)),
    ("fisher", "stream", {"threshold": "best", "stream": True}),
    ("fisher", "stream", {"shrinkage": "auto", "stream": True}),
    ("least-squares", "stream", {"ridge": "loo", "stream": True}),
    ("fisher", "stream", {"pool": "covariance", "stream": True}),
]
