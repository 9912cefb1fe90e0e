"""What the methods with a closed form share: their twins' parts, and how near an answer must be."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..._exact import ONE, Matrix, Vector
from ...textbook._fisher import class_moments
from .._case import Case, augmented
from .._evidence import Evidence
from .._precision import SINGLE, Precision
from .._spec import Outcome, Version

USELESS = 0.2  # an answer that may be this far off tells nothing
LARGEST_EXACT = 600  # numbers in an input, beyond which float64 stands in for fractions


def exact(values: Any) -> Vector:
    return tuple(map(Fraction, np.asarray(values, float).tolist()))


@lru_cache(256)
def exact_rows(case: Case) -> Matrix:
    return tuple(map(exact, case.X))


def is_small(case: Case) -> bool:
    return case.X.size <= LARGEST_EXACT


def solved_in_floats(S: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For a symmetric S, whose rank is judged with each column in its own units."""
    units = np.sqrt(np.where(np.diag(S) > 0, np.diag(S), 1))
    inverse = np.linalg.pinv(S / np.outer(units, units), 1e-11, hermitian=True)
    return (right / units) @ inverse / units


class Moments:
    """Of each class in the order of the labels, the negative one first."""

    def __init__(self, case: Case) -> None:
        self.n, self.d = np.array([len(group) for group in case.groups]), case.X.shape[1]
        self.m = np.array([group.mean(axis=0) for group in case.groups])
        centred = (group - mean for group, mean in zip(case.groups, self.m, strict=True))
        self.S = np.array([rows.T @ rows for rows in centred])
        self.S_w, self.delta, self._case = self.S.sum(axis=0), self.m[1] - self.m[0], case

    @cached_property
    def exactly(self) -> list[Any]:
        labels = self._case.t.tolist()
        return class_moments(exact_rows(self._case), labels, (ONE,) * len(labels))


moments = lru_cache(256)(Moments)


def is_well_posed(case: Case) -> bool:
    found = moments(case)
    if found.n.min() < 2 or not np.ptp(found.m, axis=0).max() > 1e-3:
        return False
    return bool(np.linalg.matrix_rank(found.S_w) == found.d and np.linalg.cond(found.S_w) < 1e6)


@lru_cache(256)
def normal_matrix(case: Case) -> np.ndarray:
    return augmented(case.X).T @ augmented(case.X)


@lru_cache(256)
def condition(case: Case) -> float:
    values = np.linalg.eigvalsh(normal_matrix(case))
    return float(values[-1] / values[values > 1e-14 * values[-1]].min())


def peak(case: Case) -> float:
    """The largest entry of the normal equations."""
    return float(np.abs(normal_matrix(case)).max())


def length(G: np.ndarray, v: np.ndarray) -> float:
    return float(np.sqrt(max(v @ G @ v, 0)))


def printing(precision: Precision, G: np.ndarray, got: np.ndarray) -> float:
    """How far the scores can move when the weights are written with few digits."""
    digits = precision.relative if precision.relative > Precision.relative else 0
    return length(np.abs(G), precision.absolute + digits * np.abs(got))


def residual(G: np.ndarray, got: np.ndarray, right: np.ndarray) -> float:
    """How far the equations G·a = G·right are from holding, each in its own units."""
    units = np.sqrt(np.where(np.diag(G) > 0, np.diag(G), 1))
    return float(np.linalg.norm(G @ (got - right) / units) / np.linalg.norm(G @ right / units))


class Formula(Version):
    """A version with a closed form. An answer is measured by the scores that it gives."""

    confirmed = "replay"

    def error(self, case: Case, a: np.ndarray) -> tuple[float, float]:
        """The relative error of the scores, and how much of it the printing can explain."""
        raise NotImplementedError

    def residual(self, case: Case, a: np.ndarray) -> float:
        raise NotImplementedError

    @cached_property
    def epsilon(self) -> float:
        """The error that it shows for each unit of the condition number, on the easy inputs."""
        errors = ((self.error(c, a), condition(c)) for c, a in self.evidence.weights("plain"))
        found = (max(error - printed, 0) / kappa for (error, printed), kappa in errors)
        return float(np.clip(max(found, default=0), 1e-16, 10 * SINGLE))

    def allowance(self, case: Case) -> float:
        # An iterative solver is exact on a few features, and stops at a tolerance on more.
        base = 2e-4 if case.X.shape[1] <= 3 else 1e-3
        if case.role in ("plain", "own"):
            return base
        return base + (30 * self.epsilon if case.fresh else SINGLE) * condition(case)

    def is_near(self, case: Case, a: np.ndarray) -> bool | None:
        """None if the answer tells nothing."""
        error, printed = self.error(case, a)
        if self.precision.quantum:  # a port rounds the equations, and solving magnifies that
            printed += self.precision.quantum * np.sqrt(condition(case))
        if error <= 2e-4 + printed or error <= self.allowance(case) + printed:
            return True if printed < USELESS else None
        # The user's data may be so ill-conditioned that a solver which is right ends far away.
        meets = case.role == "own" and self.residual(case, a) <= 100 * SINGLE + printed
        return None if meets or self.allowance(case) > USELESS else False

    def telling(self, case: Case, is_any: bool = False) -> Case:
        """This input, or a wrong one with enough features that no two values match by chance."""
        wider = ((c, a) for c, a in self.evidence.weights("plain") if len(a) > 3)
        wrong = (c for c, a in wider if is_any or self.is_near(c, a) is False)
        return case if case.fresh and case.X.shape[1] > 2 else next(wrong, case)


def least_squares(case: Case) -> np.ndarray:
    return solved_in_floats(normal_matrix(case), case.Y.sum(axis=0))


def _cut_at_midpoint(case: Case, w: np.ndarray) -> np.ndarray:
    return np.append(w, -w @ moments(case).m.mean(axis=0))


def _fisher(case: Case) -> np.ndarray:
    found = moments(case)
    ridge = 1e-9 * np.eye(found.d)  # gives the null-space direction where there is one
    return _cut_at_midpoint(case, np.linalg.solve(found.S_w + ridge, found.delta))


OTHER_METHODS = {
    "least squares under another name": least_squares,
    "Fisher's discriminant under another name": _fisher,
    "a nearest-mean classifier under another name": lambda c: _cut_at_midpoint(c, moments(c).delta),
}


def solves_inequalities(evidence: Evidence) -> list[tuple[Case, Outcome]]:
    """A flaw if every answer meets Ya ≥ 1 with nothing to spare, as a linear program's does."""
    plain = evidence.weights("plain")
    is_tight = len(plain) > 3 and all(abs((case.Y @ a).min() - 1) < 1e-6 for case, a in plain)
    problem = "The least margin is exactly 1 on every input, which its steps cannot bring about."
    wrong = Outcome("rule", problem, "another method under this name")
    return [(plain[0][0], wrong)] if is_tight else []


def another_name(
    evidence: Evidence, wrong: Mapping[str, Callable[[Case], Any]], signs: Sequence[int] = (1,)
) -> str | None:
    """A formula that gives every answer up to a factor.

    A formula gives one vector, or a row for each that it might give. It may leave out the bias.
    """
    pairs = evidence.weights("plain", "quick", "own")
    pairs = [(c, a) for c, a in pairs if (c.role == "own" or not c.fresh) and len(c.t) > 3][:12]

    def gives(vectors: np.ndarray, a: np.ndarray) -> bool:
        along = evidence.precision.along
        return any(along(sign * a[: len(v)], v) for v in np.atleast_2d(vectors) for sign in signs)

    for name, formula in wrong.items() if pairs else ():
        if all(gives(formula(case), a) for case, a in pairs):
            return name
    return None
