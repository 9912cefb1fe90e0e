"""Wrong perceptrons, written out so that a bug that has been found can be given its name."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ._cases import Case
from ._evidence import Evidence
from ._formulas import OTHER_METHODS

PASSES = 40
Path = Iterator[np.ndarray]


def _primal(
    case: Case,
    *,
    rows: slice = slice(None),
    change: Callable[[np.ndarray], np.ndarray] = lambda y: y,
    wrong: Callable[[np.ndarray, np.ndarray], bool] = lambda a, y: a @ y <= 0,
    returned: float = 1.0,
) -> Path:
    Y = case.Y[rows]
    a = np.zeros(Y.shape[1])
    for _ in range(PASSES):
        before = a
        for y in Y:
            if wrong(a, y):
                a = a + change(y)
        if a is before:
            break
    if a is before:
        yield np.append(a[:-1], returned * a[-1])
    else:  # the target's cap is unknown, so look for its weights in the cycle, or far along it
        yield from (a[:-1], (a - before)[:-1], before[:-1])


def _with_bias(factor: Callable[[np.ndarray], float]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda y: np.append(y[:-1], factor(y))


def _dual(case: Case, *, wraps: bool = False, own_class: bool = True) -> Path:
    G, t = case.X @ case.X.T, case.t
    G = np.trunc(G) % 256 if wraps else G
    counts = np.zeros(len(t))
    for _ in range(PASSES):
        before = counts.copy()
        for j in range(len(t)):
            bias = counts @ t if own_class else counts.sum() * t[j]
            counts[j] += t[j] * ((counts * t) @ G[j] + bias) <= 0
        if (counts == before).all():
            yield counts @ case.Y
            return
    yield (counts @ case.Y)[:-1]


MISPRINTS: dict[str, Callable[[Case], Any]] = {
    **OTHER_METHODS,
    "the last sample is never visited": partial(_primal, rows=slice(-1)),
    "the first sample is never visited": partial(_primal, rows=slice(1, None)),
    "the bias is trained but not returned": partial(_primal, returned=0),
    "the bias comes back with the wrong sign": partial(_primal, returned=-1),
    "the bias moves the wrong way": partial(_primal, change=_with_bias(lambda y: -y[-1])),
    "the bias step ignores the class": partial(_primal, change=_with_bias(lambda y: 1)),
    "the correction ignores the class": partial(_primal, change=lambda y: y * y[-1]),
    "the correction has the wrong sign": partial(_primal, change=lambda y: -y),
    "the score leaves out the bias": partial(_primal, wrong=lambda a, y: a[:-1] @ y[:-1] <= 0),
    "every sample is corrected, right or wrong": partial(_primal, wrong=lambda a, y: True),
    "the margin's sign is reversed": partial(_primal, wrong=lambda a, y: a @ y <= -1 or a @ y == 0),
}
DUAL_MISPRINTS: dict[str, Callable[[Case], Any]] = {
    "the Gram matrix is held as uint8": partial(_dual, wraps=True),
    "the bias is summed with the current sample's class": partial(_dual, own_class=False),
}


def name_of_bug(evidence: Evidence) -> str | None:
    """The misprint that best explains the answers which the right rule does not."""
    known = MISPRINTS | (DUAL_MISPRINTS if evidence.method == "dual-perceptron" else {})
    sign = -1 if "sign" in evidence.conventions else 1  # as they came back
    pairs = [(c, sign * a) for c, a in evidence.weights("plain") if len(c.t) <= 8]
    pairs = pairs[::2]
    usual = {case for case, a in pairs if evidence.first_match([(case, a)], {"right": _primal})}

    def support(formula: Callable[[Case], Any]) -> int:
        """None at all if it ends at other weights than the target's on more than one input."""
        hits = misses = 0
        for case, a in pairs:
            path = formula(case)
            rights = list(path) if isinstance(path, Iterator) else [path]
            ended = len(rights[0]) == len(a)
            if evidence.first_match([(case, a)], {"it": lambda _, rights=rights: iter(rights)}):
                hits += case not in usual and (ended or len(a) > 2)
            elif ended and (misses := misses + 1) > 1:
                return 0
        return hits

    scores = {name: support(formula) for name, formula in known.items()}
    name = max(scores, key=lambda name: scores[name])
    return name if scores[name] >= 3 else None
