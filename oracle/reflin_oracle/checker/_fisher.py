"""Judges Fisher's discriminant: first the direction, then the threshold along it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from ._cases import Case
from ._evidence import Evidence, Pair
from ._formulas import Moments
from ._thresholds import judge_threshold

Direction = Callable[[Moments], np.ndarray]

ROLES = ("apart", "plain", "again", "shifted", "scaled", "mirrored", "repeated")
SCATTERS = "the classes' scatter matrices are summed"
POOLS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    SCATTERS: lambda n: n**0.0,
    "the classes' covariances (over n − 1) are summed": lambda n: 1 / (n - 1),
    "the classes' covariances (over n) are summed": lambda n: 1 / n,
    "the classes' covariances (over n − 1) are weighed by class size": lambda n: (
        n / (n - 1) / n.sum()
    ),
}


def within(moments: Moments, pool: str) -> np.ndarray:
    return np.tensordot(POOLS[pool](moments.n), moments.scatters, 1)


def direction(
    moments: Moments, pool: str = SCATTERS, kind: str = "ridge", amount: float = 0
) -> np.ndarray:
    S, n = within(moments, pool), moments.n.sum()
    identity = np.eye(len(S))
    added = {
        "ridge": identity,
        "ridge per sample": n * identity,
        "ridge per degree of freedom": (n - 2) * identity,
        "shrinkage": np.trace(S) / len(S) * identity - S,
    }[kind]
    return np.linalg.solve(S + amount * added, moments.delta)


def _uncentred(m: Moments) -> np.ndarray:
    return np.linalg.solve(m.S_w + m.means.T * m.n @ m.means, m.delta)


MISPRINTS: dict[str, Direction] = {
    "a nearest-mean classifier: S_w is left out": lambda m: m.delta,
    "the inverse is taken element by element": lambda m: 1 / m.S_w @ m.delta,
    "S_w is not inverted": lambda m: m.S_w @ m.delta,
    "only the diagonal of S_w is used": lambda m: m.delta / np.diag(m.S_w),
    "only the positive class's scatter is used": lambda m: np.linalg.pinv(m.scatters[0]) @ m.delta,
    "only the negative class's scatter is used": lambda m: np.linalg.pinv(m.scatters[1]) @ m.delta,
    "the scatter is not taken about the class means": _uncentred,
    "the means are added, not subtracted": lambda m: np.linalg.solve(m.S_w, m.means.sum(axis=0)),
    "the two inverses are summed": lambda m: np.linalg.pinv(m.scatters).sum(axis=0) @ m.delta,
    "the scatters are subtracted": lambda m: (
        np.linalg.pinv(m.scatters[0] - m.scatters[1]) @ m.delta
    ),
}


def judge(evidence: Evidence) -> None:
    pairs = evidence.weights(*ROLES)
    pool = _judge_direction(evidence, pairs)
    if pool is None:
        return
    if not all(evidence.answers[case.id].has_bias for case, _ in pairs):
        evidence.note("threshold", "none: only a direction comes back")
        evidence.skipped["threshold"] = "only a direction comes back"
    elif evidence.require(
        "threshold",
        [(case, a) for case, a in pairs if np.abs(a[:-1]).max() > evidence.precision.absolute],
        lambda case, a: a[:-1] @ Moments(case).delta > 0,
        "The direction points from the positive class to the negative, though not on every input.",
        "the direction's sign is arbitrary, as an eigenvector's is",
    ):
        judge_threshold(evidence, pairs, lambda moments: within(moments, pool))


def _parallel(evidence: Evidence, w: np.ndarray, right: np.ndarray) -> bool:
    if np.abs(w).max() <= 2 * evidence.precision.absolute:
        return bool(evidence.precision.absolute)  # rounded away
    return any(evidence.precision.along(w, sign * right) for sign in (1, -1))


def _judge_direction(evidence: Evidence, pairs: list[Pair]) -> str | None:
    """How the scatter is pooled, or None if the direction is wrong."""
    found = [(case, Moments(case), a[:-1]) for case, a in pairs]

    def misses(formula: Direction) -> Iterator[Case]:
        return (case for case, m, w in found if not _parallel(evidence, w, formula(m)))

    def fits(formula: Direction) -> bool:
        return not any(misses(formula))

    if not any(w.any() for *_, w in found):
        evidence.fail("direction", pairs[0][0], "Every weight is 0.")
        return None
    amounts = (0, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 1)
    kinds = ("ridge", "shrinkage", "ridge per degree of freedom", "ridge per sample")
    wrong = next((name for name, formula in MISPRINTS.items() if fits(formula)), None)
    informative = any(len(w) > 1 for *_, w in found)
    for amount, kind, pool in [] if wrong and informative else product(amounts, kinds, POOLS):
        formula = partial(direction, pool=pool, kind=kind, amount=amount)
        if fits(formula):
            evidence.ran("direction", len(pairs))
            evidence.note("pooling", pool, usual=pool == SCATTERS)
            if amount:
                evidence.note("regularisation", f"{kind} of {amount:g}")
            _note_scale(evidence, [(w, formula(m)) for _, m, w in found])
            return pool
    if not wrong and _regularised(evidence, found):
        evidence.ran("direction", len(pairs))
        evidence.note("regularisation", "of an unknown kind, which fades as the samples grow many")
        return SCATTERS
    # On classes of one size every way of pooling gives the same direction.
    missed = list(misses(direction))
    balanced = [case for case in missed if case.t.sum() == 0]
    evidence.fail(
        "direction", (balanced or missed)[0], "w is no multiple of S_w⁻¹(m₊ − m₋).", wrong
    )
    return None


def _regularised(evidence: Evidence, found: list[tuple[Case, Moments, np.ndarray]]) -> bool:
    """A regulariser, unlike a fault, treats the rows alike and lies between Fisher and no S_w."""

    def criterion(m: Moments, w: np.ndarray) -> float:
        return float((w @ m.delta) ** 2 / (w @ m.S_w @ w or 1))

    many = [(m, w) for case, m, w in found if case.role == "repeated"]
    if not many or any(criterion(m, w) < 0.999 * criterion(m, direction(m)) for m, w in many):
        return False
    balanced = [(m, w) for case, m, w in found if case.t.sum() == 0 and len(w) > 1]
    if all(_parallel(evidence, w, direction(m)) for m, w in balanced):
        return False
    mirror = [evidence.named(name) for name in ("apart", "apart-flipped", "apart-backwards")]
    shifted = [evidence.named(name) for name in ("unbalanced-5", "unbalanced-5-shifted")]
    for group in (mirror, shifted):
        ws = [pair[1][:-1] for pair in group if pair]
        if not all(_parallel(evidence, w, ws[0]) for w in ws):
            return False
    return all(criterion(m, w) >= 0.8 * criterion(m, m.delta) for m, w in balanced)


def _note_scale(evidence: Evidence, found: list[tuple[np.ndarray, np.ndarray]]) -> None:
    if all(evidence.precision.same(w, right) for w, right in found):
        evidence.note("scale", "w = S_w⁻¹(m₊ − m₋)", usual=True)
        evidence.note_rounding(found)
    elif all(abs(np.linalg.norm(w) - 1) < 0.02 for w, _ in found):
        evidence.note("scale", "w has unit length")
    else:
        evidence.note("scale", "w is a multiple of S_w⁻¹(m₊ − m₋)")
