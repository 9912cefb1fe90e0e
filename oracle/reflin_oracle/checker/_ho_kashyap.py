"""Judges Ho-Kashyap. A refusal claims that the data is not separable; weights claim nothing more
than they show, since a run that reaches its cap is undecided."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ._cases import Case
from ._evidence import Evidence, Pair
from ._formulas import OTHER_METHODS, least_squares

SEPARABLE = ("square", "plain", "scaled", "again", "quick", "slow")
TOO_FAST = (3, 4, 5, 10)  # 2 is the greatest rate, 1, with the gradient's factor of 2
RATES = (0.5, 1, 0.1, 0.9, 0.25, 0.2, 0.3, 0.4, 0.6, 0.7, 0.75, 0.8, 0.05, 0.04, 0.01, 0.99, 1.5, 2)
LONGEST = 400  # steps
FEWEST_STEPS = 10


Rise = Callable[[np.ndarray], np.ndarray]


def _path(
    case: Case, rate: float, raise_b: Rise = lambda e: e + abs(e), steps: int = LONGEST
) -> np.ndarray:
    Y, inverse = case.Y, np.linalg.pinv(case.Y)
    b, path = np.ones(len(Y)), []
    for _ in range(steps):
        path.append(inverse @ b)
        b = b + rate * raise_b(Y @ path[-1] - b)
    return np.array(path)


def _wrong_path(raise_b: Rise, case: Case) -> Iterator[np.ndarray]:
    for rate in (0.5, 1, 0.1, 0.9):
        yield from _path(case, rate, raise_b, 60)[1:]


MISPRINTS = {
    "b never rises, which leaves least squares": least_squares,
    "b is stepped the wrong way": partial(_wrong_path, lambda e: -e - abs(e)),
    "b follows the negative errors": partial(_wrong_path, lambda e: e - abs(e)),
    "b rises for the negative errors": partial(_wrong_path, lambda e: abs(e) - e),
    "b rises by |e|, not by e + |e|": partial(_wrong_path, abs),
}


def judge(evidence: Evidence) -> None:
    _check_verdicts(evidence)
    quick = evidence.weights("quick")
    scale = _starting_b(evidence)
    if scale and (steps := _replay(evidence, scale)):
        _check_cap(evidence, steps)
        return
    evidence.skipped["replay"] = "it follows no known path step for step"
    name = evidence.first_match(quick, MISPRINTS | OTHER_METHODS) if scale else None
    unseparated = [case for case, a in quick if not evidence.separates(case, a)]
    message = "A few steps separate this input, but these weights do not."
    if unseparated and len(unseparated) > (len(quick) / 2 if scale else len(quick) - 1):
        evidence.fail("separates", unseparated[0], message, name)
    elif name:
        evidence.fail("rule", quick[0][0], "The weights follow a rule that is not this one.", name)
    evidence.require("separates", evidence.weights("square", "plain"), evidence.separates, message)
    _check_least_squares_of_some_b(evidence)
    evidence.note("path", "fits no known rule: b may start at random, or the rate may vary")


def _check_verdicts(evidence: Evidence) -> None:
    def refused(case: Case) -> bool:
        return evidence.answers[case.id].fault in ("refused", "error")

    separable = evidence.having(*SEPARABLE)
    if wrong := [case for case in separable if refused(case)]:
        name = None
        if wrong[0].role == "square":
            name = "a solution is missed, as by testing e == 0 exactly"
        elif wrong[0].role in ("plain", "scaled") and evidence.weights("inseparable", "quick"):
            name = "it refuses data that its own weights separate: test Ya > 0 first"
        elif not all(refused(case) for case in evidence.having("quick")):
            name = 'the cap is reported as "not separable"'
        elif evidence.weights("plain"):
            name = "it gives up too soon: at a small cap, or as soon as some e_i < 0"
        evidence.fail("verdict", wrong[0], "It calls separable data not separable.", name)
    evidence.ran("verdict", len(separable))

    clear, zeros = evidence.having("inseparable"), evidence.having("zeros")
    message = "The first step proves that this is not separable, but weights came back."
    if missed := [case for case in clear if evidence.answers[case.id].a is not None]:
        evidence.fail("verdict", missed[0], message, 'there is no test for "not separable"')
    # Rounding decides the sign of a zero error, and a random b only tends to one.
    missed = [case for case in zeros if evidence.answers[case.id].a is not None]
    if len(missed) >= max(len(zeros) - 1, 3) and _starting_b(evidence):
        evidence.fail("verdict", missed[0], message, "gives up only when every e_i < 0")
    evidence.ran("verdict", len(clear) + len(zeros))


def _starting_b(evidence: Evidence) -> float | None:
    """On square inputs Ya = b, so a constant starting b shows."""
    pairs = evidence.weights("square")
    if not pairs:
        return None
    b = float(f"{np.mean([case.Y @ a for case, a in pairs]):.2g}")
    steady = all(evidence.precision.same(a, b * least_squares(case)) for case, a in pairs)
    return b if steady and b > 0 else None


def _replay(evidence: Evidence, scale: float) -> list[tuple[Pair, int, int]] | None:
    """For each answer, its step on the path, and the first step that separates."""
    pairs = evidence.weights("quick") + evidence.weights("plain")
    fits: list[tuple[Any, ...]] = []
    for rate in (*RATES, *TOO_FAST):
        steps, matched = [], []
        for case, a in pairs:
            path = scale * _path(case, rate)
            misses = np.abs(path - a).max(axis=1)
            # Late in a run the path is a straight line, along which a longer run goes on.
            beyond = misses.argmin() == LONGEST - 1
            beyond = beyond and evidence.precision.along(a - path[-1], path[-1] - path[-20])
            if not (beyond or evidence.precision.same(a, path[misses.argmin()])):
                break
            separating = (path @ case.Y.T > 0).all(axis=1)
            first = int(separating.argmax()) if separating.any() else LONGEST
            on_time = first < LONGEST and evidence.precision.same(a, path[first])
            step = first if on_time else int(misses.argmin())
            steps.append(((case, a), step + 1, first + 1))
            matched.append((a, path[step]))
        else:
            late = sum(step != first for _, step, first in steps)
            error = max(np.abs(a - right).max() for a, right in matched)
            fits.append((late, max(error, 1e-9), len(fits), rate, steps, matched))
            if not late and error < 1e-9:
                break
    if not fits or not pairs:
        return None
    late, _, _, rate, steps, matched = min(fits)
    if all(step == 1 for _, step, _ in steps):
        return None
    evidence.ran("replay", len(steps))
    if rate in TOO_FAST and not late:
        evidence.fail("rule", pairs[0][0], f"b rises at a rate of {rate}.", "the rate is above 1")
    evidence.note("starting b", f"{scale:g}", usual=scale == 1)
    if late:
        evidence.note("stop", "goes on after Ya > 0, or has a small cap")
    else:
        evidence.note("rate", f"{rate:g}", usual=rate == 0.5)
        evidence.note("stop", "as soon as Ya > 0", usual=True)
        evidence.note_rounding(matched)
    return steps


def _check_cap(evidence: Evidence, steps: list[tuple[Pair, int, int]]) -> None:
    longest = max([FEWEST_STEPS, *(step for (case, _), step, _ in steps if case.role == "quick")])
    evidence.ran("rule", len(steps))
    for (case, a), step, first in steps:
        if evidence.separates(case, a):
            evidence.ran("separates", 1)
        elif first <= longest and step < 0.8 * longest:
            message = f"It stops at step {step}; step {first} separates the data."
            evidence.fail("separates", case, message, "stops before it separates")
            return


def _check_least_squares_of_some_b(evidence: Evidence) -> None:
    """Whatever b is, a = Y⁺b, so the scores do not depend on the features' units."""
    plain, scaled = evidence.named("line"), evidence.named("line-scaled")
    if not (plain and scaled):
        return
    scores, other = (case.Y @ a for case, a in (plain, scaled))
    slack = 2 * evidence.precision.score_slack(scaled[1], scaled[0].X) + 0.02 * np.abs(scores).max()
    if evidence.differ("cloud-2", "cloud-2-again"):
        slack += 10 * np.abs(scores).max()
    message = "Scaling the feature changes the scores, so the weights are not Y⁺b."
    evidence.require("rule", [scaled], lambda *_: (np.abs(scores - other) <= slack).all(), message)
    squares = evidence.weights("square")
    if squares and not evidence.differ("cloud-2", "cloud-2-again"):
        b = squares[0][0].Y @ squares[0][1]
        evidence.require(
            "rule",
            squares,
            lambda case, a: np.allclose(case.Y @ a, b, 0.02, 6 * evidence.precision.absolute),
            "Here Ya is the starting b, which should not depend on the features.",
        )
    if scale := _starting_b(evidence):
        # A linear program or a widest margin also gives Ya >= b, but by other weights.
        evidence.require(
            "rule",
            evidence.weights("plain"),
            lambda case, a: not _is_hard_margin(case.Y @ a / scale) or _is_limit(case, a / scale),
            "These weights meet the margins exactly, but are not those that b's path tends to.",
        )


def _is_hard_margin(scores: np.ndarray) -> bool:
    return bool(abs(scores.min() - 1) < 1e-3)


def _is_limit(case: Case, a: np.ndarray) -> bool:
    limits = np.array([_path(case, rate)[-1] for rate in (0.25, 0.5, 1)])
    return bool(np.abs(limits - a).max(axis=1).min() < 0.05 * np.abs(a).max())
