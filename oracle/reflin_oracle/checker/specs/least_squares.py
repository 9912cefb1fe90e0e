"""Least squares, solved directly."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ... import textbook
from ...textbook._least_squares import minimiser
from .._answers import Answer
from .._blame import Working, blame
from .._case import Case, augmented
from .._evidence import Evidence
from .._precision import roundings
from .._spec import Fault, Outcome, Spec, Version, holds, likeliest
from .._units import SHIFTING
from ..inputs import clouds
from . import _direct
from ._direct import (
    OTHER_METHODS,
    Formula,
    exact,
    least_squares,
    length,
    moments,
    normal_matrix,
    printing,
)
from ._scalings import or_rescaled

USUAL, BALANCED, ZERO_ONE = "±1", "balanced", "0 and 1, with the cut at a score of ½"
WEIGHED = "±1, with the classes weighed equally"
TARGETS = (USUAL, BALANCED, ZERO_ONE, WEIGHED)
PENALISED = ("the weights and the bias", "the weights", "the standardised weights")
NOT_MOVED_BACK = "the data is centred, but the bias is not moved back"
NOT_MINIMUM = "The weights do not meet the normal equations, for any usual targets."


class Problem(NamedTuple):
    targets: str = USUAL
    bias: bool = True
    penalised: str = PENALISED[0]
    lowered: float = 0.0  # by which the bias is, once it is fitted, to move the cut to a score of 0

    def counts(self, case: Case) -> np.ndarray:
        """How many times each row counts."""
        return self._inverse_shares(case) / 2 if self.targets == WEIGHED else np.ones(len(case.t))

    def margins(self, case: Case) -> np.ndarray:
        """b."""
        if self.targets == BALANCED:
            return self._inverse_shares(case)
        return (case.t > 0) * 1.0 if self.targets == ZERO_ONE else np.ones(len(case.t))

    def rows(self, case: Case) -> np.ndarray:
        return case.Y * np.append(np.ones(case.X.shape[1]), self.bias)

    @staticmethod
    def _inverse_shares(case: Case) -> np.ndarray:
        return len(case.t) / moments(case).n[(case.t > 0) * 1]

    def penalty(self, case: Case) -> np.ndarray:
        sizes = case.X.var(axis=0) if "standard" in self.penalised else np.ones(case.X.shape[1])
        return np.append(sizes, self.bias and self.penalised == PENALISED[0])


@lru_cache(4096)
def solved(case: Case, problem: Problem, ridge: float = 0.0) -> np.ndarray:
    Y, b, s = problem.rows(case), problem.margins(case), problem.counts(case)
    penalties = ridge * problem.penalty(case)
    if _direct.is_small(case):
        a = np.array(
            minimiser(tuple(map(exact, Y)), exact(b), exact(s), exact(penalties))[0], float
        )
    else:
        a = _direct.solved_in_floats(Y.T * s @ Y + np.diag(penalties), s * b @ Y)
    return np.append(a[:-1], a[-1] - problem.lowered)


def shown_ridge(case: Case, a: np.ndarray, problem: Problem, at_any_scale: bool = False) -> float:
    """The normal equations leave a residual of ridge·a, from which the ridge is read."""
    G, right = case.Y.T * problem.counts(case) @ case.Y, solved(case, problem)
    width = len(a) - (not problem.bias)
    pull = (problem.penalty(case) * np.append(a[:-1], a[-1] + problem.lowered))[:width]
    move = np.linalg.lstsq(G[:width, :width], pull)[0]
    if at_any_scale:
        return float(np.linalg.lstsq(np.c_[-move, right[:width]], a[:width])[0][0])
    return float((right - a)[:width] @ pull / (move @ pull or 1))


class Minimum(Formula):
    """`scale` and `ridge` are numbers, or the words for a rule that gives one for each input."""

    def __init__(
        self,
        evidence: Evidence,
        problem: Problem,
        scale: float | str = 1.0,
        ridge: float | None = 0.0,
        per_sample: bool = False,
    ) -> None:
        super().__init__(evidence)
        self.problem, self.scale, self.ridge, self.per_sample = problem, scale, ridge, per_sample
        self.cut = 0.5 * (problem.targets == ZERO_ONE) - problem.lowered
        words = f", {scale}" if isinstance(scale, str) else f", times {scale:.4g}" * (scale != 1)
        words = (
            "0 and 1, with ½ taken from the bias" if problem.lowered else problem.targets + words
        )
        self.note("targets", words, usual=words == USUAL)
        if ridge is None:
            self.note("ridge", f"chosen from the data, on {problem.penalised}")
            self.warnings.append(
                "The ridge differs from input to input. Its choice was not checked."
            )
        elif ridge:
            self.note("ridge", f"{ridge:g}{' times n' * per_sample}, on {problem.penalised}")

    def right(self, case: Case, a: np.ndarray) -> np.ndarray:
        if self.ridge is None:
            ridge = max(shown_ridge(case, a, self.problem), 0)
        else:
            ridge = self.ridge * len(case.t) ** self.per_sample
        right = solved(case, self.problem, ridge if np.isfinite(ridge) else 0)
        if not isinstance(self.scale, str):
            return self.scale * right
        sizes = {"divided by n": len(case.t), "scaled to unit length": np.linalg.norm(right[:-1])}
        return right / (sizes.get(self.scale, np.linalg.norm(right)) or 1)

    def error(self, case: Case, a: np.ndarray) -> tuple[float, float]:
        G, right = normal_matrix(case), self.right(case, a)
        size = length(G, right) or 1e-300
        return length(G, a - right) / size, printing(self.precision, G, a) / size

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if answer.a is not None and (near := self.is_near(case, answer.a)) is not None:
            yield holds("minimum", near, NOT_MINIMUM)

    def residual(self, case: Case, a: np.ndarray) -> float:
        return _direct.residual(normal_matrix(case), a, self.right(case, a))

    def diagnosis(self) -> str | None:
        return _direct.another_name(self.evidence, MISPRINTS, (1, -1))

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        a = self.evidence.ask(shown := self.telling(case)).a
        # Whatever w is, the best bias leaves the errors a mean of 0.
        targets = (Problem(x).margins(shown) for x in TARGETS[:3])
        means = (
            [abs(shown.t @ (b - shown.Y @ a)) / b.sum() for b in targets] if a is not None else [0]
        )
        return blame(self.evidence, shown, working(shown), min(means) > self.precision.relative)


def working(case: Case) -> Working:
    """With the bias last or first or worked out from the means, and under the usual targets."""
    A, G, centred = augmented(case.X), normal_matrix(case), case.X - case.X.mean(axis=0)
    targets = [case.t * Problem(x).margins(case) for x in TARGETS[:3]]
    tables = [A, np.roll(A, 1, axis=1), centred]
    named = {"Y": case.Y, "YᵀY": G, "Y⁺": np.linalg.pinv(case.Y), "Yᵀb": case.Y.sum(axis=0)}
    sides = [b @ table for table in tables for b in targets]
    solved = [np.linalg.pinv(table) for table in tables]
    named |= {"a": solved[0] @ case.t, "w": solved[2] @ case.t, "the scatter": centred.T @ centred}
    unnamed = [*tables, case.X, case.X.mean(axis=0), *sides]
    named |= dict(zip(("(X, 1)⁺", "(1, X)⁺", "the centred X⁺"), solved, strict=True))
    unnamed += [inverse @ b for inverse in solved for b in targets]
    return Working(named, unnamed, [table.T @ table for table in tables], sides, ("YᵀY", "a"))


def formulas(evidence: Evidence) -> Iterator[Minimum]:
    """In order of likelihood, with a scale or a ridge read from the answers."""
    pairs = (evidence.weights("plain", fresh=False) or evidence.weights("own"))[:8]
    bias, got = evidence.has_bias(), np.concatenate([[], *(a for _, a in pairs)])

    def at_each_scale(problem: Problem, *ridge: Any) -> Iterator[Minimum]:
        yield (plain := Minimum(evidence, problem, 1.0, *ridge))
        right = np.concatenate([[], *(plain.right(*pair) for pair in pairs)])
        # At a scale near that of the rounding, any answer would fit.
        factor = float(got @ right / (right @ right or 1))
        if problem.targets != ZERO_ONE and 10 * evidence.precision.absolute + 1e-8 < factor < 1e8:
            for scale in (factor, "divided by n", "scaled to unit length", "of unit length in all"):
                yield Minimum(evidence, problem, scale, *ridge)

    for targets in TARGETS:
        yield from at_each_scale(Problem(targets, bias))
    problems = [Problem(t, bias, penalised) for t, penalised in product(TARGETS, PENALISED)]
    ways = list(product([*problems, Problem(ZERO_ONE, bias, lowered=0.5)], (False, True)))
    for is_scaled, (problem, per_sample) in product((False, True), ways if pairs else ()):
        ridges = [shown_ridge(c, a, problem, is_scaled) / len(c.t) ** per_sample for c, a in pairs]
        is_shown = len(got) > 3 and np.allclose(ridges, np.median(ridges), 0.05, 0)
        for ridge in (x for x in roundings(np.median(ridges)) if 0 < x < np.inf):
            if not is_scaled:
                yield Minimum(evidence, problem, 1.0, ridge, per_sample)
            elif is_shown:
                yield from at_each_scale(problem, ridge, per_sample)
    yield from (Minimum(evidence, problem, ridge=None) for problem in problems)


class OwnTargets(Version):
    """Targets such as random ones. They show as the scores on square inputs."""

    def __init__(self, evidence: Evidence, squares: list[np.ndarray]) -> None:
        super().__init__(evidence)
        self.low, self.high = np.min(squares), np.max(squares)
        self.note("targets", "positive numbers of its own, such as random ones")
        self.unchecked.append("Its targets are not known, so it was held only to their range.")

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (a := answer.a) is None or case.role in ("strained", "own"):
            return
        G, usual = normal_matrix(case), least_squares(case)
        mean = np.clip(a @ G @ usual / (usual @ G @ usual), self.low / 2, 2 * self.high)
        # The targets' deviations from their mean reach the scores through d + 1 dimensions only.
        scatter = (self.high - self.low) * (np.sqrt(len(a)) + 2)
        yield holds("minimum", length(G, a - mean * usual) <= scatter, NOT_MINIMUM)
        original = self.evidence.original(case)
        if case.role != "again" and original and not self.evidence.varies("again"):
            alike = np.allclose(case.Y @ a, original[0].Y @ original[1], 1e-2, 1e-2 * self.high)
            yield holds("minimum", alike, "Its scores change when the data is shifted or scaled.")


def _own_targets(evidence: Evidence) -> Iterator[Version]:
    squares = [case.Y @ a for case, a in evidence.weights("square")]
    shares = [b.min() / b.max() for b in squares if b.max() > 0]
    varied = len(shares) > 1 and all(evidence.precision.relative < x < 0.99 for x in shares)
    random = evidence.varies("again")
    if varied and (random or np.allclose(squares[0], squares[1], 1e-2)):
        yield OwnTargets(evidence, squares)


def identify(evidence: Evidence) -> Version:
    usual = partial(Minimum, evidence, Problem(bias=evidence.has_bias()))
    versions: Iterable[Version] = formulas(evidence)
    version = likeliest(versions, lambda: likeliest(_own_targets(evidence), usual))
    if isinstance(version, Minimum):
        pairs = evidence.weights("plain", fresh=False)
        version.note_rounding((a, version.right(case, a)) for case, a in pairs)
    return version


def _fades(version: Version) -> bool:
    """Units matter only to a ridge, which fades as the samples grow many."""
    usual = (Minimum(version.evidence, Problem(targets)) for targets in TARGETS)
    errors = (x.error(*pair)[0] for x in usual for pair in x.evidence.weights("repeated"))
    return not version.fits(fresh=False) and any(error < 0.1 for error in errors)


def result(evidence: Evidence) -> Minimum:
    """One answer can show a ridge or a scale, but not a rule for choosing either."""
    ((case, a),) = evidence.weights()
    fixed = (x for x in formulas(evidence) if x.ridge is not None)
    usual = Minimum(evidence, Problem(bias=evidence.has_bias()))
    return next((x for x in fixed if x.is_near(case, a) and (len(a) > 2 or not x.ridge)), usual)


def _with_bias(case: Case, bias: float) -> np.ndarray:
    return np.append(least_squares(case)[:-1], bias)


def _without(rows: slice, case: Case) -> np.ndarray:
    return np.linalg.pinv(case.Y[rows]).sum(axis=1)


def _forgetting_the_scaling(case: Case) -> np.ndarray:
    return np.append(least_squares(case)[:-1] * case.X.std(axis=0), case.t.mean())


MISPRINTS: dict[str, Callable[[Case], np.ndarray]] = {
    **{name: method for name, method in OTHER_METHODS.items() if method is not least_squares},
    "the pseudo-inverse is written (YᵀY)Yᵀ, with no inverse": lambda c: c.Y.T @ c.Y @ c.Y.sum(0),
    "the inverse is taken element by element": lambda c: 1 / (c.Y.T @ c.Y) @ c.Y.sum(axis=0),
    "YᵀY is left out, as after one step of descent": lambda c: c.Y.sum(axis=0),
    "the bias is fitted but not returned": lambda c: _with_bias(c, 0),
    "the bias has the wrong sign": lambda c: _with_bias(c, -least_squares(c)[-1]),
    NOT_MOVED_BACK: lambda c: _with_bias(c, c.t.mean()),
    "the data is standardised, but the weights are not mapped back": _forgetting_the_scaling,
    "the labels are applied twice": lambda c: np.linalg.pinv(augmented(c.X)).sum(axis=1),
    "the last sample is left out": partial(_without, slice(-1)),
    "the first sample is left out": partial(_without, slice(1, None)),
}
KINDS = ("offset_1e8", "scales_1e12", "zero_column", "class_constant_feature")
SPEC = Spec(
    "least-squares",
    twin=lambda case: textbook.least_squares(case.X, case.t),
    checks=("minimum",),
    topics=("bias", "ridge", "targets"),
    inputs=clouds.of_least_squares,
    inputs_of_classes=clouds.inputs_of_classes,
    admits=_direct.is_well_posed,
    identify=or_rescaled(identify, _fades, SHIFTING),
    result=result,
    peak=_direct.peak,
    others=OTHER_METHODS,
    hard=[f"mse_{k}" for k in (*KINDS, "scaled_duplicate_column", "near_collinear", "tiny_2m80")],
    hints=("least_?sq", "mse", "lstsq", "pinv", "regress", "normal_?eq", "(^|_)o?ls"),
    usual_answers={
        f"targets {targets}{f', ridge {ridge:g} on {penalised}' * bool(ridge)}": partial(
            solved, problem=Problem(targets, True, penalised), ridge=ridge
        )
        for penalised, ridge in product(PENALISED[1:], (0.0, 0.01, 0.1, 1.0))
        for targets in (USUAL, BALANCED)
    },
)
SPECS = [SPEC]
