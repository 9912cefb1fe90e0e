"""Fisher's within-class scatter: the ways to pool it and to regularise it."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from ..._exact import mix, solve, subtract
from ...textbook._fisher import pooled
from .._case import Case
from .._precision import roundings
from ._direct import exact, is_small, moments, solved_in_floats

SCATTERS = "the classes' scatter matrices are summed"
POOLS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    SCATTERS: lambda n: n**0.0,
    "the classes' covariances (over n − 1) are summed": lambda n: 1 / (n - 1),
    "the classes' covariances (over n) are summed": lambda n: 1 / n,
    "the classes' covariances (over n − 1) are weighed by class size": lambda n: (
        n / (n - 1) / n.sum()
    ),
}
# What an amount of 1 adds to S, for n samples in K classes.
REGULARISERS: dict[str, Callable[[np.ndarray, int, int], np.ndarray]] = {
    "ridge": lambda S, n, K: np.eye(len(S)),
    "shrinkage": lambda S, n, K: np.trace(S) / len(S) * np.eye(len(S)) - S,
    "ridge per degree of freedom": lambda S, n, K: (n - K) * np.eye(len(S)),
    "ridge per sample": lambda S, n, K: n * np.eye(len(S)),
    "shrinkage towards the diagonal": lambda S, n, K: np.diag(np.diag(S)) - S,
}
CHOSEN = "chosen from the data"


class Scatter(NamedTuple):
    pool: str = SCATTERS
    kind: str = "ridge"
    amount: float = 0.0

    def plain(self, case: Case) -> np.ndarray:
        found = moments(case)
        return np.tensordot(POOLS[self.pool](found.n), found.S, 1)

    def added(self, case: Case, w: np.ndarray) -> np.ndarray:
        """To the pooled scatter. An amount that is chosen from the data is read from w."""
        found, S = moments(case), self.plain(case)
        if self.kind != CHOSEN:
            return self.amount * REGULARISERS[self.kind](S, len(case.t), len(found.n))
        # Each class may be shrunk by its own share, towards its own diagonal.
        own = np.array([np.diag(np.diag(S_k)) - S_k for S_k in found.S])
        own *= POOLS[self.pool](found.n)[:, None, None]
        parts = np.array([np.eye(found.d) * np.trace(S) / found.d, np.diag(np.diag(S)), *own])
        amounts = _least_nonnegative(parts @ w, found.delta, S @ w, S)
        return np.tensordot(amounts, parts, 1)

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


def _least_nonnegative(pulls: Any, delta: np.ndarray, Sw: np.ndarray, S: np.ndarray) -> np.ndarray:
    """The amounts, none negative, that bring Sw + Σ amount·pull nearest to a multiple of Δ."""
    whiten = np.linalg.pinv(np.linalg.cholesky(S + 1e-12 * np.trace(S) * np.eye(len(S))))
    best, least = np.zeros(len(pulls)), np.inf
    for size in range(min(len(pulls), len(S) - 1, 6) + 1):
        for used in map(list, combinations(range(len(pulls)), size)):
            columns = whiten @ np.column_stack([delta, *-pulls[used]])
            fit = np.linalg.lstsq(columns, whiten @ Sw)[0]
            miss = np.linalg.norm(columns @ fit - whiten @ Sw) * 1.001**size
            most = np.where(np.array(used) < 2, 1e4, 1.001)  # the last ones are shares
            if (fit[1:] >= 0).all() and (fit[1:] < most).all() and miss < least:
                best, least = np.zeros(len(pulls)), miss
                best[used] = fit[1:]
    return best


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
