"""Judges least squares, solved directly or by descent."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ._cases import Case, augmented
from ._evidence import Evidence, Pair
from ._formulas import OTHER_METHODS, class_sizes, least_squares

Formula = Callable[[Case], np.ndarray]

ROLES = ("apart", "plain", "again", "shifted", "scaled", "mirrored", "repeated", "square")
USUAL = "±1"
ZERO_ONE = "0 and 1, with the cut at a score of ½"
NOT_MINIMUM = "The weights do not meet the normal equations, for any usual targets."


def solved(
    case: Case, targets: str, *, bias: bool = True, ridge: float = 0, free_bias: bool = False
) -> np.ndarray:
    A = augmented(case.X) * np.append(np.ones(case.X.shape[1]), bias)
    share = class_sizes(case) / len(case.t)
    s = 1 / (2 * share) if "weigh" in targets else np.ones(len(share))
    y = {"balanced": case.t / share, ZERO_ONE: (case.t + 1) / 2}.get(targets, case.t)
    penalty = ridge * np.diag(np.append(np.ones(case.X.shape[1]), not free_bias))
    return np.linalg.pinv(A.T * s @ A + penalty) @ (A.T * s @ y)


TARGETS = (USUAL, "balanced", ZERO_ONE, "±1, with the classes weighed equally")


def _inverse_left_out(case: Case) -> np.ndarray:
    return case.Y.T @ case.Y @ case.Y.sum(axis=0)


def _elementwise(case: Case) -> np.ndarray:
    return 1 / (case.Y.T @ case.Y) @ case.Y.sum(axis=0)


def _centred(case: Case) -> np.ndarray:
    return np.append(least_squares(case)[:-1], case.t.mean())


def _without(rows: slice, case: Case) -> np.ndarray:
    return np.linalg.pinv(case.Y[rows]).sum(axis=1)


MISPRINTS: dict[str, Formula] = {
    **{name: formula for name, formula in OTHER_METHODS.items() if formula is not least_squares},
    "the pseudo-inverse is written (YᵀY)Yᵀ, with no inverse": _inverse_left_out,
    "the inverse is taken element by element": _elementwise,
    "YᵀY is left out, as after one step of descent": lambda case: case.Y.sum(axis=0),
    "the bias is fitted but not returned": lambda c: np.append(least_squares(c)[:-1], 0),
    "the bias has the wrong sign": lambda c: least_squares(c) * np.append(c.X[0] * 0 + 1, -1),
    "the data is centred, but the bias is not moved back": _centred,
    "the labels are applied twice": lambda case: least_squares(case, case.t),
    "the last sample is left out": partial(_without, slice(-1)),
    "the first sample is left out": partial(_without, slice(1, None)),
}


def judge(evidence: Evidence) -> None:
    pairs = evidence.weights(*ROLES)
    bias = not evidence.has_no_bias(*ROLES)
    if not bias:
        evidence.note("bias", "none: the boundary meets the origin")
    if not (_match(evidence, pairs, bias) or _match_ridge(evidence, pairs, bias)):
        if _has_own_targets(evidence, pairs):
            evidence.note("targets", "positive numbers of its own, such as random ones")
        else:
            _fail(evidence, pairs, bias, 0.0)


def _fail(evidence: Evidence, pairs: list[Pair], bias: bool, allowance: float) -> None:
    def is_right(case: Case, a: np.ndarray) -> bool:
        right = solved(case, USUAL, bias=bias)
        return np.abs(a - right).max() <= evidence.precision.slack(a) + allowance

    wrong = [case for case, a in pairs if not is_right(case, a)] or [pairs[0][0]]
    with np.errstate(all="ignore"):
        name = evidence.first_match(evidence.weights("plain"), MISPRINTS)
    evidence.fail("minimum", wrong[0], NOT_MINIMUM, name)


def _match(evidence: Evidence, pairs: list[Pair], bias: bool) -> bool:
    for targets in TARGETS:
        rights = [solved(case, targets, bias=bias) for case, _ in pairs]
        for factor, words in _scalings(evidence, pairs, rights, targets):
            scaled = [k * right for k, right in zip(factor, rights, strict=True)]
            answers = [a for _, a in pairs]
            if all(map(evidence.precision.same, answers, scaled)):
                evidence.ran("minimum", len(pairs))
                evidence.note("targets", targets + words, usual=targets == USUAL and not words)
                evidence.note_rounding(zip(answers, scaled, strict=True))
                return True
    return False


def _scalings(
    evidence: Evidence, pairs: list[Pair], rights: list[np.ndarray], targets: str
) -> Iterator[tuple[np.ndarray, str]]:
    """The factors by which a valid version's answers may differ from the formula's."""
    yield np.ones(len(pairs)), ""
    got, right = np.concatenate([a for _, a in pairs]), np.concatenate(rights)
    factor = got @ right / (right @ right)
    # At a scale near that of the rounding, any answer would fit.
    if factor <= 10 * evidence.precision.absolute + 1e-8 or targets == ZERO_ONE:
        return
    yield np.full(len(pairs), factor), f", times {factor:.4g}"
    yield np.array([1 / len(case.t) for case, _ in pairs]), ", divided by n"
    for part in (slice(-1), slice(None)):
        yield 1 / np.array([np.linalg.norm(r[part]) for r in rights]), ", scaled to unit length"


def _match_ridge(evidence: Evidence, pairs: list[Pair], bias: bool) -> bool:
    """The normal equations leave a residual of ridge·a, from which the ridge is read."""
    for targets in (USUAL, ZERO_ONE, "balanced"):
        for free_bias, per_sample in ((False, 0), (True, 0), (False, 1), (True, 1)):
            estimates = []
            for case, a in evidence.weights("plain"):
                residual = case.Y.T @ case.Y @ (solved(case, targets, bias=bias) - a)
                w = a[:-1] * len(case.t) ** per_sample
                estimates.append(residual[:-1] @ w / (w @ w or 1))
            for digits in (1, 2, 6):
                ridge = float(f"{np.median(estimates):.{digits}g}")
                solve = partial(solved, targets=targets, bias=bias, free_bias=free_bias)
                if ridge > 0 and all(
                    evidence.precision.same(a, solve(c, ridge=ridge * len(c.t) ** per_sample))
                    for c, a in pairs
                ):
                    evidence.ran("minimum", len(pairs))
                    evidence.note("targets", targets, usual=targets == USUAL)
                    on = "the weights" if free_bias else "the weights and the bias"
                    evidence.note("ridge", f"{ridge:g}{' times n' * per_sample}, on {on}")
                    return True
    return False


def _has_own_targets(evidence: Evidence, pairs: list[Pair]) -> bool:
    """Such targets show as the scores on square inputs, and do not depend on the features."""
    squares = [case.Y @ a for case, a in evidence.weights("square")]
    if len(squares) < 2 or any(b.min() <= 0 or np.ptp(b) < 0.01 * b.max() for b in squares):
        return False
    # Targets that depend only on the class give least squares' own direction.
    if all(_cosine(a[:-1], least_squares(case)[:-1]) > 1 - 1e-7 for case, a in pairs):
        return False
    b = np.concatenate(squares)
    if not all(0.1 * b.min() < (case.Y @ a).mean() < 3 * b.max() for case, a in pairs[:2]):
        return False
    if not evidence.differ("unbalanced-5", "unbalanced-5-again"):
        scores = [pair[0].Y @ pair[1] for pair in evidence.weights("again", "shifted", "scaled")]
        if not (
            np.allclose(squares, squares[0], 1e-2) and np.allclose(scores, scores[0], 1e-2, 1e-2)
        ):
            return False
    # Over many samples, targets that vary at random average out.
    many = evidence.weights("repeated")
    if not all(_cosine(a, least_squares(case)) > 0.97 for case, a in many):
        return False
    evidence.ran("minimum", len(pairs))
    return True


def _cosine(u: np.ndarray, v: np.ndarray) -> float:
    return float(u @ v / (np.linalg.norm(u) * np.linalg.norm(v) or 1))


LEAST_PROGRESS = 0.2  # of the way from zero to the minimum
MOST_SCATTER = 0.3  # of the minimum's largest weight


def judge_descent(evidence: Evidence) -> None:
    """A descent may stop short, but only at a point on the way to the minimum."""
    pairs = evidence.weights("plain", "backwards", "flipped")
    bias = not evidence.has_no_bias("plain")
    if not bias:
        evidence.note("bias", "none: the boundary meets the origin")
    if _match(evidence, pairs, bias):
        evidence.conventions.pop("precision", None)
        return
    if _match_ridge(evidence, pairs, bias):
        return
    least = 0.0
    loosely = replace(evidence, precision=replace(evidence.precision, relative=2e-3))
    left_out = {name: formula for name, formula in MISPRINTS.items() if "sample is" in name}
    if name := loosely.first_match(pairs, left_out):  # it would pass for the noise of an order
        evidence.fail("minimum", pairs[0][0], NOT_MINIMUM, name)
        return
    for targets in TARGETS[:3]:
        scatter = _scatter(evidence, targets)
        nearest = [_on_the_way(case, a, targets, bias) for case, a in pairs]
        if max(miss for miss, _ in nearest) <= 0.02 + evidence.precision.absolute + 3 * scatter:
            least = min(progress for _, progress in nearest)
            if least >= LEAST_PROGRESS:
                evidence.ran("minimum", len(pairs))
                evidence.note("targets", targets, usual=targets == USUAL)
                way = "near the minimum" if least > 0.97 else f"at least {least:.0%} of the way"
                evidence.note("stop", f"ends {way}, at its own cap or tolerance")
                if scatter > 1e-3:
                    evidence.note("path", "depends on the rows' order, or on its start")
                return
            break
    if least:
        message = f"It ends only {least:.0%} of the way from zero to the minimum."
        evidence.fail("minimum", pairs[0][0], message, "stops far from the minimum")
    elif far := [case for case, a in pairs if np.abs(a).max() > 100]:
        message = "The weights grow without bound on well-scaled data."
        evidence.fail("minimum", far[0], message, "diverges: a wrong sign, or too large a rate")
    else:
        _fail(evidence, pairs, bias, 0.02)


def _scatter(evidence: Evidence, targets: str) -> float:
    """How far the answer moves under changes that leave the minimum where it is."""
    found = [evidence.named(f"centred-2{end}") for end in ("", "-backwards", "-flipped")]
    if not all(found):
        return 0.0
    a, backwards, flipped = (pair[1] for pair in found if pair)
    unflipped = np.eye(len(a))[-1] * (targets == ZERO_ONE) - flipped
    scatter = float(max(np.abs(a - backwards).max(), np.abs(a - unflipped).max()))
    return scatter if scatter <= MOST_SCATTER * np.abs(a).max() else 0.0


def _on_the_way(case: Case, a: np.ndarray, targets: str, bias: bool) -> tuple[float, float]:
    """The distance from a to the path of steepest descent from zero, and its progress there."""
    Y = case.Y * np.append(np.ones(case.X.shape[1]), bias)
    values, vectors = np.linalg.eigh(Y.T @ Y)
    right = solved(case, targets, bias=bias)
    times = np.geomspace(1e-5, 10, 2000)[:, None]
    path = ((1 - np.exp(-times * np.maximum(values, 0))) * (right @ vectors)) @ vectors.T
    misses = np.abs(path - a).max(axis=1)
    k = misses.argmin()
    return float(misses[k] / np.abs(right).max()), float(path[k] @ right / (right @ right))
