"""Judges what can be judged when only predictions, or only a direction, come back."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from . import _fisher, _least_squares
from ._answers import Answer
from ._cases import PERCEPTRONS, Case, augmented
from ._evidence import Evidence
from ._formulas import OTHER_METHODS, Moments
from ._replay import Rule

EASY_PASSES = 2  # the textbook rule needs no more on the inputs that every version must separate
NEAR = 1e-3  # of the largest score: such a point may fall on either side


def _easy(evidence: Evidence) -> list[Case]:
    if evidence.method == "ho-kashyap":
        return evidence.having("square", "plain", "quick")
    quick = (c for c in evidence.having("plain") if list(Rule().path(c))[-1].passes <= EASY_PASSES)
    return [*quick, *evidence.having("probe")]


def _separating(method: str) -> bool:
    return method in PERCEPTRONS or method == "ho-kashyap"


def judge_directions(evidence: Evidence) -> None:
    evidence.note("returns", "a direction only")
    if evidence.method == "fisher":
        _fisher.judge(evidence)
    elif _separating(evidence.method):
        evidence.require(
            "separates",
            [pair for case in _easy(evidence) if (pair := evidence.named(case.id))],
            lambda c, a: (c.X[c.t > 0] @ a[:-1]).min() >= (c.X[c.t < 0] @ a[:-1]).max() and a.any(),
            "No threshold along this direction separates the classes.",
        )
    else:
        # Whatever the targets of the two classes, least squares finds Fisher's direction.
        loose = evidence.method == "least-squares-descent"
        precision = replace(evidence.precision, relative=0.05) if loose else evidence.precision
        evidence.require(
            "minimum",
            evidence.weights("apart", "plain"),
            lambda case, a: precision.along(a[:-1], _fisher.direction(Moments(case))),
            "The direction is not that of the least-squares weights.",
        )


def judge_predictions(evidence: Evidence) -> None:
    evidence.note("returns", "predictions only")
    if _separating(evidence.method):
        _judge_fit(evidence)
        return
    cases = [c for c in evidence.having("apart", "plain") if _predicted(evidence, c) is not None]
    check = "direction" if evidence.method == "fisher" else "minimum"
    misses = {
        words: [case for case in cases if not _agrees(evidence, case, formula(case))]
        for words, formula in _candidates(evidence.method)
    }
    words = min(misses, key=lambda words: len(misses[words]))
    if misses[words]:
        message = "Its predictions are not this method's, under any usual convention."
        evidence.fail(check, misses[words][0], message, _other_method(evidence, cases))
        return
    evidence.ran(check, len(cases))
    evidence.note("agrees with", words)
    if evidence.method == "fisher":
        for case in evidence.having("apart"):
            _require_fit(evidence, "threshold", case)


def _candidates(method: str) -> Iterator[tuple[str, Callable[..., np.ndarray]]]:
    if method == "fisher":
        for pool in _fisher.POOLS:
            yield pool, lambda case, pool=pool: _fisher.direction(Moments(case), pool)
        return
    for ridge in (0.0, 0.01, 0.1, 1.0):
        for targets in (_least_squares.USUAL, "balanced"):
            yield (
                f"targets {targets}{f', ridge {ridge:g}' * bool(ridge)}",
                lambda case, targets=targets, ridge=ridge: _least_squares.solved(
                    case, targets, ridge=ridge, free_bias=True
                ),
            )


def _predicted(evidence: Evidence, case: Case) -> np.ndarray | None:
    return evidence.answers.get(case.id, Answer()).predictions


def _agrees(evidence: Evidence, case: Case, a: np.ndarray) -> bool:
    """With no bias in `a`, any threshold will do."""
    predictions = _predicted(evidence, case)
    assert predictions is not None
    scores = augmented(case.points)[:, : len(a)] @ a
    near = (0.1 if evidence.method == "least-squares-descent" else NEAR) * np.abs(scores).max()
    if len(a) > case.X.shape[1]:
        return bool((predictions * scores >= -near).all())
    lowest = scores[predictions > 0].min(initial=np.inf)
    return bool(lowest >= scores[predictions < 0].max(initial=-np.inf) - near)


def _other_method(evidence: Evidence, cases: list[Case]) -> str | None:
    for name, formula in OTHER_METHODS.items():
        if all(_agrees(evidence, case, formula(case)) for case in cases):
            return name
    return None


def _judge_fit(evidence: Evidence) -> None:
    answered = [c for c in evidence.having("plain", "quick") if _predicted(evidence, c) is not None]
    name = _other_method(evidence, answered)
    for case in answered if name else _easy(evidence):
        _require_fit(evidence, "separates", case, name)


def _require_fit(evidence: Evidence, check: str, case: Case, name: str | None = None) -> None:
    predictions = _predicted(evidence, case)
    if predictions is not None and (predictions[: len(case.t)] == case.t).all():
        evidence.ran(check, 1)
    elif not any(failure.check == check for failure in evidence.failures):
        evidence.fail(check, case, "Its predictions do not fit easily separable data.", name)


def check_predictions_against_weights(evidence: Evidence) -> None:
    """An estimator's `predict` must say what its weights say, and break ties as training did."""
    for case, a in evidence.weights("plain", "apart", "quick"):
        answer = evidence.answers[case.id]
        if answer.predictions is None or not answer.has_bias:
            continue
        zero_one = evidence.conventions.get("targets") == _least_squares.ZERO_ONE
        scores = augmented(case.points) @ a - zero_one / 2
        slack = evidence.precision.score_slack(a, case.points)
        if (answer.predictions * scores < -slack).any():
            evidence.fail("predictions", case, "Its predictions disagree with its own weights.")
            return
        wrong = answer.predictions[: len(case.t)] != case.t
        stopped = "cap" in evidence.conventions or "replay" in evidence.skipped
        tied = wrong.any() and not scores[: len(case.t)][wrong].any()
        finished = case.id in ("zero-one", "one-zero") or not (stopped or evidence.failures)
        if tied and finished and evidence.method in PERCEPTRONS:
            message = "Training accepts a score of 0 that prediction puts in the other class."
            name = "ties differ between training and prediction"
            evidence.fail("predictions", case, message, name)
            return
        evidence.ran("predictions", 1)
