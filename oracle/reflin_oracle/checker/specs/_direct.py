"""What the methods with a closed form share: their inputs, and how near an answer must come."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from .._case import Case, Draw, augmented, fresh, shapes
from .._precision import Precision
from .._spec import Version
from ._exactly import moments, rounded, solve, weighed

SINGLE = 1e-7  # float32's precision
USELESS = 0.2  # an answer that may be this far off tells nothing


def _labels(draw: Draw, n: int, share: float) -> np.ndarray:
    return draw.labels(int(n * share), n - int(n * share))


def inputs(dimension: int | None) -> Iterator[Case]:
    for k, (n, d, draw) in enumerate(shapes(dimension)):
        t = _labels(draw, n, (0.4, 0.7, 0.5, 0.3, 0.9, 0.55)[k])
        yield fresh("cloud", "plain", draw.clouds(t, d, 1.5), t)
    for n, d, draw in shapes(dimension, ((65, 9), (257, 33))):
        t = _labels(draw, n, 0.5 if d == 9 else 0.35)
        yield fresh("far", "apart", draw.clouds(t, d, 4 * np.sqrt(d)) + 4, t)
    for n, d, draw in shapes(dimension, ((65, 9),)):
        t = _labels(draw, n, 0.6)
        X = draw.clouds(t, d, 1.5)
        yield fresh("offset", "strained", X + 64, t)
        yield fresh("small", "strained", X / 64, t)
        yield fresh("large", "strained", X * 1024, t)
        yield fresh("scales", "strained", X * 2.0 ** (np.arange(d) % 9 - 4), t)
        yield fresh("collinear", "strained", X / 64 + X[:, :1] * (np.arange(d) % 3 == 0), t)


def inputs_of_classes(dimension: int | None, classes: int) -> Iterator[Case]:
    small = [(6 * classes + k, d) for k, d in enumerate((1, 2, 2, 3, classes + 1, classes + 2))]
    large = [(max(n, 8 * classes), d) for n, d in ((65, 9), (129, 17), (257, 33), (66, 8))]
    for k, (n, d, draw) in enumerate(shapes(dimension, small + large)):
        extra = (draw.uniform(n - 3 * classes, 1).ravel() + 1) / 2
        uneven = (extra ** (2 if k % 2 else 0.5) * classes).astype(int)
        t = draw.shuffled([*uneven, *np.arange(3 * classes) % classes])
        made = fresh("classes", "plain", draw.clouds(t, d, 1.5 + k % 3), t, classes)
        strained = replace(made, role="strained", X=(made.X + 16) * 2.0 ** (np.arange(d) % 5 - 2))
        yield strained if d == 8 and not dimension else replace(made, fresh=k >= len(small))


def is_well_posed(case: Case) -> bool:
    found = moments(case)
    if found.n.min() < 2 or not np.ptp(found.m, axis=0).max() > 1e-3:
        return False
    return bool(np.linalg.matrix_rank(found.S_w) == found.d and np.linalg.cond(found.S_w) < 1e6)


@lru_cache(1024)
def normal_matrix(case: Case) -> np.ndarray:
    return augmented(case.X).T @ augmented(case.X)


@lru_cache(1024)
def condition(case: Case) -> float:
    values = np.linalg.eigvalsh(normal_matrix(case))
    return float(values[-1] / values[values > 1e-14 * values[-1]].min())


def length(G: np.ndarray, v: np.ndarray) -> float:
    return float(np.sqrt(max(v @ G @ v, 0)))


def printing(precision: Precision, G: np.ndarray, got: np.ndarray) -> float:
    """How far the scores can move when the weights are written with few digits."""
    digits = precision.relative if precision.relative > Precision.relative else 0
    return length(np.abs(G), precision.absolute + digits * np.abs(got))


class Formula(Version):
    """A version with a closed form. An answer is measured by the scores that it gives."""

    confirmed = "replay"

    def error(self, case: Case, a: np.ndarray) -> tuple[float, float]:
        """The relative error of the scores, and how much of it the printing can explain."""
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
        if case.role == "plain":
            return base
        return base + (30 * self.epsilon if case.fresh else SINGLE) * condition(case)

    def is_near(self, case: Case, a: np.ndarray) -> bool | None:
        error, printed = self.error(case, a)
        if not error <= 2e-4 + printed and not error <= self.allowance(case) + printed:
            return None if self.allowance(case) > USELESS else False
        return True if printed < USELESS else None


def least_squares(case: Case) -> np.ndarray:
    found = moments(case)
    return rounded(solve(weighed(found.grams, [1, 1]), weighed(found.sums, [-1, 1]))).ravel()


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
