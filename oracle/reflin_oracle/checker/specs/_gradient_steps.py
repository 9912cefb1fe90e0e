"""What each step of a descent must be: a ← a + ρ·Σ (b_i − a·y_i)·y_i, over some of the rows."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from .._answers import listed
from .._case import Case
from .._precision import Precision
from .._steps import Law, Step, Trace, Wrong
from ._corrections import CLEAR
from .least_squares import TARGETS, Problem

FEW_ROWS = 10  # of which every subset is tried as a batch


class Move(NamedTuple):
    rows: np.ndarray
    rate: float = np.nan  # if the step is too small to read
    bias_rate: float = np.nan
    error: float = np.inf  # of the rate, relative to it


@cache
def _subsets(n: int) -> np.ndarray:
    return np.array(list(product((1, 0), repeat=n))[:-1], bool)


def _batches(n: int, first: int) -> Iterator[np.ndarray | None]:
    """All the rows; each alone, as None; and any few, or else the next several in order."""
    yield from (np.ones((1, n), bool), None)
    yield _subsets(n) if n <= FEW_ROWS else np.tri(n, dtype=bool) & (np.arange(n) >= first)


class Descending(Law):
    def __init__(self, traces: dict[Case, Trace], precision: Precision) -> None:
        super().__init__(traces, precision)
        self._moves: dict[tuple[int, Problem], tuple[Trace, list[Move | None]]] = {}
        has_bias = any(step.change[-1] for trace in traces.values() for step in trace.steps)
        self.sizes, self.is_single, self.goes_by_passes = set[float](), False, False
        self.problem = max(
            (Problem(targets, has_bias) for targets in TARGETS[:3]), key=self._explained
        )
        moves = {case: self.moves(case, trace) for case, trace in traces.items()}
        self.sizes = {len(m.rows) / len(c.t) for c in moves for m in moves[c] if m and m.rate > 0}
        self.is_single = bool(self.sizes) and max(self.sizes) <= 1 / min(len(c.t) for c in traces)
        # Otherwise it draws its rows at random, and may long miss one.
        self._moves.clear()
        # On few rows, a run that never uses one has left it out, however it draws them.
        twice, ever = ([self._missed(c, moves[c], k) is None for c in moves] for k in (2, 7))
        self.goes_by_passes = all(twice) or not any(ever)

    def _explained(self, problem: Problem) -> int:
        """How many steps are right under these targets."""
        self.problem = problem
        wrong = ((self.first_wrong(case, trace), trace) for case, trace in self.traces.items())
        return sum(found.step if found else len(trace.steps) for found, trace in wrong)

    def pulls(self, case: Case, a: np.ndarray) -> np.ndarray:
        """What each row adds at a rate of 1."""
        return (self.problem.margins(case) - case.Y @ a)[:, None] * self.problem.rows(case)

    def moves(self, case: Case, trace: Trace) -> list[Move | None]:
        """Up to the first that cannot be explained. On one feature any step can be."""
        if (key := (id(trace), self.problem)) not in self._moves:
            found, first = list[Move | None](), 0
            for step in trace.steps[: 3 * max(len(case.t), 20)] if case.X.shape[1] > 1 else ():
                found.append(move := self._read(case, step, first))
                if move is None:
                    break
                first = (move.rows[-1] + 1) % len(case.t)
            self._moves[key] = trace, found
        return self._moves[key][1]

    def _read(self, case: Case, step: Step, first: int) -> Move | None:
        pulls, change = self.pulls(case, step.before), step.change
        slack = 4 * self.precision.step_slack(step.before, step.after)[:-1].max()
        size = np.abs(change[:-1]).max()
        if size <= CLEAR * slack and (
            size or abs(change[-1]) <= CLEAR * slack or not pulls[:, :-1].sum(axis=0).any()
        ):
            weakest = np.abs(pulls).max(axis=1).argsort()  # of which a single step was for one
            return Move(weakest[: 2 + len(pulls) // 20] if self.is_single else weakest)
        readings, error = [], slack / size if size else np.inf
        for batches in _batches(len(pulls), first):
            sums = pulls if batches is None else batches @ pulls
            F = sums[:, :-1]
            rates = F @ change[:-1] / np.maximum((F * F).sum(axis=1), 1e-300)
            misses = np.abs(change[:-1] - rates[:, None] * F).max(axis=1)
            for k in np.flatnonzero((misses <= slack) & (rates > 0)):
                rows = np.array([k]) if batches is None else np.flatnonzero(batches[k])
                is_clear = abs(sums[k, -1]) > 1e-2 * np.abs(sums[k]).max()
                bias_rate = change[-1] / sums[k, -1] if is_clear else np.nan
                readings.append(Move(rows, rates[k], bias_rate, error))
            # Other rows may point the same way by chance, but seldom move the bias alike too.
            in_step = [m for m in readings if not abs(m.bias_rate / m.rate - 1) > 0.01 + error]
            if in_step or (readings and batches is None):
                break
        if len(readings := in_step or readings) > 1:
            return Move(np.unique(np.concatenate([move.rows for move in readings])))
        return readings[0] if readings else None

    def _missed(
        self, case: Case, moves: list[Move | None], passes: float
    ) -> tuple[int, int] | None:
        """The step that ends so many passes' worth of visits, and a row that it has not used."""
        visits, done = np.zeros(len(case.t)), 0
        for k, move in enumerate(moves if case.role == "plain" else ()):
            visits[move.rows if move else slice(None)] += 1
            done += 1 if self.is_single else len(move.rows) if move else len(visits)
            if done >= passes * len(visits):
                return None if visits.all() else (k, int(visits.argmin()))
        return None

    def first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        wrong = self._first_wrong(case, trace)
        return None if wrong and self._has_momentum(case, trace) else wrong

    def _first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        moves, factor, allowed = self.moves(case, trace), None, np.full(2, np.inf)
        for k, (step, move) in enumerate(zip(trace.steps, moves, strict=False)):
            if move is None:
                return self._off_course(case, k, step)
            if len(move.rows) == 1 and move.error < 1:  # a rate, or one over ‖y‖², that never grows
                rates = move.rate * np.array([1, (case.Y[move.rows] ** 2).sum()])
                if (rates > allowed * (1.01 + move.error)).all():
                    words = (
                        f"It moved along sample {move.rows[0] + 1} by {move.rate:.6g} times its "
                        f"error, after a rate of {allowed[0]:.3g}. So that error is not b − a·y."
                    )
                    return Wrong(k, 0, words, step.change * allowed[0] / move.rate)
                allowed = np.minimum(allowed, rates * (1 + move.error))
            # The bias may have a rate of its own, which is a fixed multiple of the other.
            if np.isnan(own := move.bias_rate / move.rate):
                continue
            slack = self.precision.step_slack(step.before, step.after)[-1]
            leeway = min(0.03 + 4 * move.error + 4 * slack / abs(step.change[-1] or 1), 0.3)
            if not (own > 0 and np.isclose(own, factor := factor or own, leeway)):
                right = move.rate * self.pulls(case, step.before)[move.rows].sum(axis=0)
                words = (
                    f"It moved w rightly, at a rate of {move.rate:.6g}, but added "
                    f"{step.change[-1] + 0.0:.6g} to the bias, where the rule adds {right[-1]:.6g}."
                )
                return Wrong(k, -1, words, right)
        if missed := self._missed(case, moves, 2 if self.goes_by_passes else np.inf):
            words = f"By then it has never used sample {missed[1] + 1} of {len(case.t)}."
            return Wrong(missed[0], 0, words, name="a sample is left out")
        return None

    def _off_course(self, case: Case, k: int, step: Step) -> Wrong:
        pulls = self.pulls(case, step.before)
        options = (
            np.vstack([pulls, pulls.sum(axis=0)])
            if not self.sizes or self.is_single
            else pulls.sum(axis=0)[None]
        )
        units = options / np.maximum(np.linalg.norm(options, axis=1), 1e-300)[:, None]
        i = int(np.abs(units * step.change).sum(axis=1).argmax())
        size = abs(step.change[-1] / options[i, -1]) if options[i, -1] else 0
        rows = f"sample {i + 1}" if i < len(options) - 1 else "all the samples"
        words = (
            f"It added {listed(step.change[:-1])} to w, which is no step down the squared error. "
            f"For {rows}, the rule adds a positive multiple of {listed(options[i, :-1])}."
        )
        return Wrong(k, 0, words, size * options[i])

    def _has_momentum(self, case: Case, trace: Trace) -> bool:
        """Or a ridge: each step is ρ·pull + β·(the last step) − λ·a, with the rows in order."""
        steps, n = trace.steps[:40], len(case.t)
        for size in (n, 1) if len(steps) > 5 else ():
            terms, last = [], 0 * trace.start
            for k, step in enumerate(steps):
                pull = self.pulls(case, step.before)[k * size % n :][:size].sum(axis=0)
                only_w = np.append(step.before[:-1], 0)
                terms.append(np.column_stack([pull, last, -only_w, only_w - step.before]))
                last = step.change
            table, changes = np.vstack(terms), np.concatenate([step.change for step in steps])
            rate, *rest = fit = np.linalg.lstsq(table, changes)[0]
            is_valid = rate > 0 and min(rest) > -1e-4 and rest[0] < 1 and max(rest[1:]) < 0.5
            if is_valid and np.abs(table @ fit - changes).max() <= self.precision.slack(changes):
                return True
        return False
