"""Least squares, solved directly."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ... import textbook
from .._answers import Answer
from .._case import Case, augmented
from .._evidence import Evidence
from .._probes import cloud_probes, square_probes
from .._spec import Mutant, Outcome, Spec, Version, holds, likeliest
from . import _direct
from ._direct import OTHER_METHODS, Formula, least_squares, length, normal_matrix, printing
from ._exactly import exact, moments, rounded, solve, weighed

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

    def counts(self, case: Case) -> np.ndarray:
        """How many times a row of each class counts."""
        return len(case.t) / moments(case).n / 2 if self.targets == WEIGHED else np.ones(2)

    def penalty(self, case: Case) -> np.ndarray:
        sizes = case.X.var(axis=0) if "standard" in self.penalised else np.ones(case.X.shape[1])
        return np.append(sizes, self.penalised == PENALISED[0])


@lru_cache(4096)
def solved(case: Case, problem: Problem, ridge: float = 0.0) -> np.ndarray:
    found = moments(case)
    inverse_shares = found.n.sum() / found.n
    counts = problem.counts(case)
    targets = {BALANCED: inverse_shares * [-1, 1], ZERO_ONE: [0, 1]}.get(problem.targets, [-1, 1])
    G, right = weighed(found.grams, counts), weighed(found.sums, counts * targets)
    if ridge:
        G += exact(np.diag(ridge * problem.penalty(case)))
    if not problem.bias:
        kept = exact(np.diag(np.append(np.ones(found.d), 0)))
        G, right = kept * G * kept, kept * right
    return rounded(solve(G, right)).ravel()


def shown_ridge(case: Case, a: np.ndarray, problem: Problem) -> float:
    """The normal equations leave a residual of ridge·a, from which the ridge is read."""
    G = rounded(weighed(moments(case).grams, problem.counts(case)))
    width = len(a) - (not problem.bias)
    pull = (problem.penalty(case) * a)[:width]
    move = np.linalg.lstsq(G[:width, :width], pull)[0]
    return float((solved(case, problem) - a)[:width] @ pull / (move @ pull or 1))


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
        self.cut = 0.5 * (problem.targets == ZERO_ONE)
        words = f", {scale}" if isinstance(scale, str) else f", times {scale:.4g}" * (scale != 1)
        self.note("targets", problem.targets + words, usual=problem.targets + words == USUAL)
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


def formulas(evidence: Evidence) -> Iterator[Minimum]:
    """In order of likelihood, with a scale or a ridge read from the answers."""
    pairs, bias = evidence.weights("plain", fresh=False)[:8], evidence.has_bias()
    for problem in (Problem(targets, bias) for targets in TARGETS):
        yield Minimum(evidence, problem)
        got = np.concatenate([[], *(a for _, a in pairs)])
        right = np.concatenate([[], *(solved(case, problem) for case, _ in pairs)])
        # At a scale near that of the rounding, any answer would fit.
        factor = float(got @ right / (right @ right or 1))
        if problem.targets != ZERO_ONE and 10 * evidence.precision.absolute + 1e-8 < factor < 1e8:
            for scale in (factor, "divided by n", "scaled to unit length", "of unit length in all"):
                yield Minimum(evidence, problem, scale)
    problems = [Problem(t, bias, penalised) for t, penalised in product(TARGETS, PENALISED)]
    for problem, per_sample in product(problems, (False, True)):
        ridges = [shown_ridge(c, a, problem) / len(c.t) ** per_sample for c, a in pairs]
        for ridge in dict.fromkeys(float(f"{np.median(ridges or 0):.{k}g}") for k in (1, 2, 6)):
            if 0 < ridge < np.inf:
                yield Minimum(evidence, problem, 1.0, ridge, per_sample)
    yield from (Minimum(evidence, problem, ridge=None) for problem in problems)


class OwnTargets(Version):
    """Targets such as random ones. They show as the scores on square inputs."""

    def __init__(self, evidence: Evidence, squares: list[np.ndarray]) -> None:
        super().__init__(evidence)
        self.low, self.high = np.min(squares), np.max(squares)
        self.note("targets", "positive numbers of its own, such as random ones")
        self.unchecked.append("Its targets are not known, so it was held only to their range.")

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (a := answer.a) is None or case.role == "strained":
            return
        G, usual = normal_matrix(case), least_squares(case)
        mean = np.clip(a @ G @ usual / (usual @ G @ usual), self.low / 2, 2 * self.high)
        # The targets' deviations from their mean reach the scores through d + 1 dimensions only.
        scatter = (self.high - self.low) * (np.sqrt(len(a)) + 2)
        yield holds("minimum", length(G, a - mean * usual) <= scatter, NOT_MINIMUM)
        original = self.evidence.original(case)
        if original and not self.evidence.differ("unbalanced-5", "unbalanced-5-again"):
            alike = np.allclose(case.Y @ a, original[0].Y @ original[1], 1e-2, 1e-2 * self.high)
            yield holds("minimum", alike, "Its scores change when the data is shifted or scaled.")


def _own_targets(evidence: Evidence) -> Iterator[Version]:
    squares = [case.Y @ a for case, a in evidence.weights("square")]
    varied = len(squares) > 1 and all(b.min() > 0 and np.ptp(b) > 0.01 * b.max() for b in squares)
    random = evidence.differ("unbalanced-5", "unbalanced-5-again")
    if varied and (random or np.allclose(squares[0], squares[1], 1e-2)):
        yield OwnTargets(evidence, squares)


def identify(evidence: Evidence) -> Version:
    usual = partial(Minimum, evidence, Problem(bias=evidence.has_bias()))
    version = likeliest(formulas(evidence), lambda: likeliest(_own_targets(evidence), usual))
    if isinstance(version, Minimum):
        pairs = evidence.weights("plain", fresh=False)
        version.note_rounding((a, version.right(case, a)) for case, a in pairs)
    return version


def _with_bias(case: Case, bias: float) -> np.ndarray:
    return np.append(least_squares(case)[:-1], bias)


def _without(rows: slice, case: Case) -> np.ndarray:
    return np.linalg.pinv(case.Y[rows]).sum(axis=1)


def _forgetting_the_scaling(case: Case) -> np.ndarray:
    return np.append(least_squares(case)[:-1] * case.X.std(axis=0), case.t.mean())


MUTANTS: dict[str, Mutant] = {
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
    inputs=lambda d: (*cloud_probes(d), *square_probes(d or 2), *_direct.inputs(d)),
    inputs_of_classes=_direct.inputs_of_classes,
    admits=_direct.is_well_posed,
    identify=identify,
    mutants=lambda _: MUTANTS,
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
