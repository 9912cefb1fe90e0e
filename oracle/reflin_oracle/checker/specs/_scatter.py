"""Fisher's directions, under each way to pool the within-class scatter and to regularise it."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ..._exact import mix, solve, subtract
from ...textbook._fisher import pooled
from .._answers import Answer
from .._case import Case
from .._evidence import Evidence
from .._precision import roundings
from .._spec import Outcome, holds, likeliest
from ._direct import Formula, exact, is_small, length, moments, printing, residual, solved_in_floats

SCATTERS = "the classes' scatter matrices are summed"
POOLS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    SCATTERS: lambda n: n**0.0,
    "the classes' covariances (over n − 1) are summed": lambda n: 1 / (n - 1),
    "the classes' covariances (over n) are summed": lambda n: 1 / n,
    "the classes' covariances (over n − 1) are weighed by class size": lambda n: (
        n / (n - 1) / n.sum()
    ),
}
# What an amount of 1 adds to the pooled scatter S.
REGULARISERS: dict[str, Callable[[np.ndarray, Case], np.ndarray]] = {
    "ridge": lambda S, _: np.eye(len(S)),
    "shrinkage": lambda S, _: np.trace(S) / len(S) * np.eye(len(S)) - S,
    "ridge per degree of freedom": lambda S, c: (len(c.t) - len(c.groups)) * np.eye(len(S)),
    "ridge per sample": lambda S, c: len(c.t) * np.eye(len(S)),
    "shrinkage towards the diagonal": lambda S, _: np.diag(np.diag(S)) - S,
    "ridge on the standardised features": lambda _, c: np.diag(c.X.var(axis=0)),
    "ridge on the features mapped onto 0 to 1": lambda _, c: np.diag(np.ptp(c.X, axis=0) ** 2),
}
CHOSEN = "chosen from the data"
MIDPOINT = "midway between the projected means"
# By which the pooled scatter becomes a covariance, for a Bayes threshold.
DIVISORS = ("n − K", "n", "n − 1", "n + 1", "the classes' own sizes")


class Scatter(NamedTuple):
    pool: str = SCATTERS
    kind: str = "ridge"
    amount: float = 0.0

    def plain(self, case: Case) -> np.ndarray:
        found = moments(case)
        return np.tensordot(POOLS[self.pool](found.n), found.S, 1)

    def divisor(self, words: str, case: Case) -> float:
        n, K = len(case.t), len(case.groups)
        own = n - K if self.pool == SCATTERS else K if "summed" in self.pool else 1
        return dict(zip(DIVISORS, (n - K, n, n - 1, n + 1, own), strict=True))[words]

    def added(self, case: Case, w: np.ndarray) -> np.ndarray:
        """To the pooled scatter. An amount that is chosen from the data is read from w."""
        found, S = moments(case), self.plain(case)
        if self.kind != CHOSEN:
            return self.amount * REGULARISERS[self.kind](S, case)
        from scipy.optimize import lsq_linear

        # It may have a ridge, and each class may be shrunk by its own share, in either way.
        scatters = found.S * POOLS[self.pool](found.n)[:, None, None]
        kinds = ("shrinkage towards the diagonal", "shrinkage")
        own = [REGULARISERS[kind](S_k, case) for kind in kinds for S_k in scatters]
        parts = np.array([np.eye(found.d) * np.trace(S) / found.d, *own])
        whiten = np.linalg.pinv(np.linalg.cholesky(S + 1e-12 * parts[0] + 1e-300 * np.eye(len(S))))
        w = w / (np.abs(w).max() or 1)
        columns = whiten @ np.column_stack([found.delta, *-parts @ w])
        bounds = [-np.inf, 0, *[0] * len(own)], [np.inf, 1e4, *[1] * len(own)]
        return np.tensordot(lsq_linear(columns, whiten @ S @ w, bounds, "bvls").x[1:], parts, 1)

    def directions(self, case: Case, w: np.ndarray) -> np.ndarray:
        """S⁻¹(m_k − m_0) for each later class k. `w` is the target's answer for the first."""
        if self.kind == CHOSEN:
            return _solved(case, self.pool, self.added(case, w))
        return _fixed(case, self)


def _solved(case: Case, pool: str, added: np.ndarray) -> np.ndarray:
    found = moments(case)
    if not is_small(case):
        return solved_in_floats(Scatter(pool).plain(case) + added, found.m[1:] - found.m[0])
    first, *others = found.exactly
    S = pooled(found.exactly, exact(POOLS[pool](found.n)))
    S = mix(1, S, 1, tuple(map(exact, added))) if added.any() else S
    return np.array(solve(S, [subtract(other.mean, first.mean) for other in others]), float)


@lru_cache(4096)
def _fixed(case: Case, scatter: Scatter) -> np.ndarray:
    return _solved(case, scatter.pool, scatter.added(case, case.X[0]))


def scatters(pairs: list[tuple[Case, np.ndarray]]) -> Iterator[Scatter]:
    """In order of likelihood, with the amounts read from each input's first direction."""
    yield from map(Scatter, POOLS)
    pairs = [(case, w) for case, w in pairs if len(w) > 1 and w.any()]
    for kind, pool in product(REGULARISERS, POOLS) if pairs else ():
        unit, amounts = Scatter(pool, kind, 1.0), []
        for case, w in pairs:
            columns = np.column_stack([moments(case).delta, -unit.added(case, w) @ w])
            amounts.append(np.linalg.lstsq(columns, unit.plain(case) @ w)[0][1])
        for amount in roundings(np.median(amounts)):
            if 0 < amount <= (0.99 if "shrinkage" in kind else 100):
                yield Scatter(pool, kind, amount)
    yield from (Scatter(pool, CHOSEN) for pool in list(POOLS)[:2])


def relative(a: np.ndarray) -> np.ndarray:
    """Only differences between discriminants count."""
    return a[None] if a.ndim == 1 else a[1:] - a[0]


class Directions(Formula):
    def __init__(self, evidence: Evidence, scatter: Scatter) -> None:
        super().__init__(evidence)
        self.scatter, self.is_plain = scatter, scatter.kind != CHOSEN and not scatter.amount
        self.note("pooling", scatter.pool, usual=scatter.pool == SCATTERS)
        if scatter.kind == CHOSEN:
            self.note("regularisation", CHOSEN)
            self.warnings.append(
                "Its regulariser depends on the data. That choice was not checked."
            )
        elif scatter.amount:
            self.note("regularisation", f"{scatter.kind} of {scatter.amount:g}")

    def matched(self, case: Case, a: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Its directions, the right ones, and the one factor between them."""
        W, S = relative(a)[:, :-1], moments(case).S_w
        right = self.scatter.directions(case, W[0] / (np.abs(W[0]).max() or 1))
        return W, right, float(((W @ S) * right).sum() / ((right @ S) * right).sum())

    def error(self, case: Case, a: np.ndarray) -> tuple[float, float]:
        (W, right, factor), S = self.matched(case, a), moments(case).S_w
        if not W.any():
            return 1.0, np.inf if self.precision.absolute else 0.0
        size = max(length(S, w) for w in W) or 1e-300
        printed = 2 * max(printing(self.precision, S, w) for w in W)
        return max(length(S, off) for off in W - factor * right) / size, printed / size

    def residual(self, case: Case, a: np.ndarray) -> float:
        (W, right, factor), found = self.matched(case, a), moments(case)
        # Where Δ has a part on which nothing varies within a class, versions differ.
        is_open = not self.scatter.amount and not np.allclose(
            self.scatter.plain(case) @ right[0], found.delta, 1e-4, 1e-4 * np.abs(found.delta).max()
        )
        return 0.0 if is_open else max(map(partial(residual, found.S_w), W, factor * right))

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if self.scatter.kind == CHOSEN and case.classes and case.X.shape[1] < 2 * case.classes + 4:
            return  # one direction does not fix the amounts for the others
        if answer.a is None or (near := self.is_near(case, answer.a)) is None:
            return
        if near and self.scatter.kind == CHOSEN and case.role == "repeated":
            # A regulariser, unlike a fault, fades as the samples grow many.
            near = Directions(self.evidence, Scatter()).error(case, answer.a)[0] < 0.1
        yield holds("direction", near, "w is no multiple of S_w⁻¹(m₊ − m₋).")


def likeliest_scatter(evidence: Evidence) -> Directions:
    pairs = [
        (c, relative(a)[0, :-1])
        for c, a in evidence.weights("plain", fresh=False) or evidence.weights("own")
    ]
    pairs = [(case, w / (np.abs(w).max() or 1)) for case, w in pairs]
    versions = (Directions(evidence, scatter) for scatter in scatters(pairs))
    if not evidence.having("plain"):  # one answer, which on two features some amount always fits
        ((case, a),) = evidence.weights()
        told = (v for v in versions if len(a.T) > 3 + 5 * (v.scatter.kind == CHOSEN) or v.is_plain)
        return next((v for v in told if v.is_near(case, a)), Directions(evidence, Scatter()))
    # A chosen amount explains much on a few features, so it must be confirmed on many.
    sure = (v for v in versions if v.scatter.kind != CHOSEN or v.fits(fresh=True))
    found = likeliest(sure, lambda: Directions(evidence, Scatter()))
    if not any(w.any() for _, w in pairs) and pairs:
        found.flaws.append((pairs[0][0], Outcome("direction", "Every weight is 0.")))
    return found
