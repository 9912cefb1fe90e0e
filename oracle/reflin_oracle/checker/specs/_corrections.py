"""What each step of a perceptron must be: it adds a positive multiple of its mistakes."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._answers import listed
from .._case import Case
from .._precision import Precision
from .._steps import Law, Step, Trace, Wrong
from ._paths import RADIUS, bias_factor
from ._traits import counts

CLEAR = 8  # times its rounding: a smaller step cannot be read


class Move(NamedTuple):
    """A step whose change of w is `size` times the sum of these rows of Y."""

    rows: np.ndarray
    size: float  # NaN if it cannot be told which rows it added
    error: float  # of the size, relative to it
    scores: np.ndarray  # of every row, before the step
    rounding: np.ndarray  # of those


def is_readable(case: Case) -> bool:
    """On one feature every step is a multiple of every sample."""
    return case.X.shape[1] > 1 and bool(case.X.any(axis=1).all())


def _read(case: Case, step: Step, precision: Precision, batch: bool) -> Move | None:
    change, slack = step.change[:-1], precision.step_slack(step.before, step.after)[:-1].max()
    scores, rounding = case.Y @ step.before, precision.score_slack(step.before, case.X)
    if batch:  # the mistakes come first in the order of the scores, and a tie may go to a class
        orders = [np.lexsort((side * case.t, scores)) for side in (1, -1)]
        ends = [
            np.append((np.diff(scores[o]) != 0) | (np.diff(case.t[o]) != 0), True) for o in orders
        ]
        sets = [
            o[: k + 1] for o, end in zip(orders, ends, strict=True) for k in np.flatnonzero(end)
        ]
        sums = np.vstack(
            [case.Y[o].cumsum(axis=0)[end] for o, end in zip(orders, ends, strict=True)]
        )
    else:
        sets, sums = list(np.arange(len(scores))[:, None]), case.Y
    F = sums[:, :-1]
    sizes = F @ change / np.maximum((F * F).sum(axis=1), 1e-300)
    (fits,) = np.nonzero(
        (sizes > 0) & (np.abs(change - sizes[:, None] * F).max(axis=1) <= 2 * slack)
    )
    is_faint = np.abs(change).max() <= CLEAR * slack and (
        change.any() or batch or abs(step.change[-1]) <= CLEAR * slack
    )
    near_tie = batch and ((np.abs(scores) <= rounding) & (rounding > 0)).any()
    if is_faint or (near_tie and not len(fits)):
        return Move(np.arange(len(scores)), np.nan, 0, scores, rounding)
    if not len(fits):
        return None
    keeps_step = np.sign(sums[fits, -1]) == np.sign(step.change[-1])
    best = fits[np.lexsort(([scores[sets[k]].max() for k in fits], ~keeps_step))[0]]
    error = 4 * slack / np.abs(change).max()
    are_unlike = (
        len({len(sets[k]) for k in fits}) > 1 if batch else np.ptp(scores[fits]) > rounding.max()
    )
    if are_unlike or np.ptp(sizes[fits]) > error * sizes[best]:
        return Move(np.concatenate([sets[k] for k in fits]), np.nan, 0, scores, rounding)
    return Move(sets[best], sizes[best], error, scores, rounding)


def _named(case: Case, rows: np.ndarray) -> str:
    if len(rows) > 1:
        return f"samples {listed(np.sort(rows) + 1)[1:-1]}"
    return f"sample {rows[0] + 1}, x = {listed(case.X[rows[0]])}, of class {case.t[rows[0]]:+d}"


class Corrections(Law):
    batch = False

    def __init__(self, traces: dict[Case, Trace], precision: Precision) -> None:
        super().__init__(traces, precision)
        self._read = cache(
            lambda case, key: [_read(case, s, precision, self.batch) for s in self._steps[key]]
        )
        self._steps: dict[int, list[Step]] = {}
        self.has_bias = any(step.change[-1] for trace in traces.values() for step in trace.steps)

    def moves(self, case: Case, trace: Trace) -> list[Move | None]:
        self._steps[id(trace.steps)] = trace.steps
        return self._read(case, id(trace.steps)) if is_readable(case) else []

    def clear(self) -> Iterator[tuple[Case, Step, Move]]:
        for case, trace in self.traces.items():
            for step, move in zip(trace.steps, self.moves(case, trace), strict=False):
                if move and move.size > 0:
                    yield case, step, move

    def passes_over_a_mistake(self, case: Case, trace: Trace) -> bool:
        """Between two corrections, which it would not if it took the rows in turn."""
        for last, move in pairwise(self.moves(case, trace)):
            if last and move and last.size > 0 and move.size > 0:
                is_wrong = np.roll(move.scores < -move.rounding, -last.rows[0] - 1)
                if is_wrong[: (move.rows[0] - last.rows[0] - 1) % len(case.t)].any():
                    return True
        return False

    def no_multiple(self, case: Case, k: int, step: Step, size: float | None) -> Wrong:
        """Beside the correction that is most like what it did."""
        scores, change = case.Y @ step.before, step.change
        rows = np.flatnonzero(scores <= max(scores.min(), 0))
        if not self.batch:
            X = case.X[rows]
            likeness = np.abs(X @ change[:-1]) / np.linalg.norm(X, axis=1)
            rows = rows[[np.argmax(likeness * (1 + (case.t[rows] * change[-1] > 0) / 8))]]
        total = case.Y[rows].sum(axis=0)
        right = total * (size or (abs(change[-1] / total[-1]) if change[-1] and total[-1] else 1))
        words = (
            f"It added {listed(change[:-1])} to w, which is no correction of a mistake. "
            f"For {_named(case, rows)}, the rule adds {listed(right[:-1])}."
        )
        is_reversed = self.precision.along(-change, total)  # so that the bias is wrong too
        return Wrong(k, None if is_reversed else 0, words, right)

    def wrong_bias(self, case: Case, k: int, step: Step, move: Move, factor: float) -> Wrong | None:
        right = move.size * case.Y[move.rows].sum(axis=0)
        right[-1] *= factor
        slack = self.precision.step_slack(step.before, step.after)[-1]
        slack += (move.error + 2e-3) * move.size * factor * len(move.rows)
        if abs(step.change[-1] - right[-1]) <= slack:
            return None
        words = (
            f"For {_named(case, move.rows)}, it added {listed(step.change[:-1])} to w and "
            f"{step.change[-1]:z.6g} to the bias. The rule adds {right[-1]:z.6g} to the bias."
        )
        return Wrong(k, -1, words, right)


class FixedIncrement(Corrections):
    """a ← a + η·y for a y with a·y ≤ m, where η never grows and the bias keeps step."""

    def __init__(self, traces: dict[Case, Trace], precision: Precision) -> None:
        super().__init__(traces, precision)
        self.rates = [move.size for _, _, move in self.clear()]
        self.bias_step = self._bias_step()
        self.margins = self._margins()

    def _bias_step(self) -> float | str:
        """The commonest, in either unit."""
        found = Counter[float | str]()
        for case, step, move in self.clear():
            if (net := case.t[move.rows].sum()) and (
                ratio := step.change[-1] / move.size / net
            ) > 0:
                found[float(f"{ratio:.4g}")] += 1
                found[RADIUS] += bool(np.isclose(ratio, bias_factor(case, RADIUS), 1e-3))
        return max(
            found, key=lambda step: found[step] * (1 + (step == 1)), default=float(self.has_bias)
        )

    @staticmethod
    def _measures(scores: np.ndarray, a: np.ndarray) -> np.ndarray:
        """A margin may be set on the score, or on the distance from the boundary."""
        lengths = np.array([1, np.linalg.norm(a[:-1]), np.linalg.norm(a)])
        return scores[:, None] / np.maximum(lengths, 1e-300)

    def _margins(self) -> np.ndarray:
        """A row that is never corrected was right at some time, so the margin is below its best."""
        bounds = np.full(3, np.inf)
        for case, trace in self.traces.items():
            moves = self.moves(case, trace)
            if trace.is_whole and moves and all(moves):
                # In a batch, every row that a step leaves out is right at that step.
                for part in (
                    [[k] for k in range(len(moves))] if self.batch else [range(len(moves) + 1)]
                ):
                    added = np.concatenate([m.rows for k in part for m in moves[k : k + 1] if m])
                    states, Y = trace.states[list(part)], np.delete(case.Y, added, axis=0)
                    best = np.max([self._measures(Y @ a, a) for a in states], axis=0)
                    bounds = np.minimum(bounds, best.min(axis=0, initial=np.inf))
        return np.maximum(bounds, 0)

    def first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        allowed = np.full(2, np.inf)  # the rate so far, of a sum and of a mean
        for k, (step, move) in enumerate(zip(trace.steps, self.moves(case, trace), strict=False)):
            if move is None:
                return self.no_multiple(case, k, step, max(self.rates, default=None))
            if np.isnan(move.size):
                continue
            if wrong := self._wrong_rows(case, k, step, move):
                return wrong
            rates = move.size * np.array([1, len(move.rows)])
            if (rates > allowed * (1 + move.error)).all():
                words = (
                    f"It added {move.size:.6g} times t·x for {_named(case, move.rows)}, though an "
                    "earlier step had a smaller rate. The rate is fixed, or falls."
                )
                return Wrong(k, None, words, step.change * allowed[0] / move.size)
            at_tie = (np.abs(move.scores) <= move.rounding)[move.rows].any()  # it may get half
            allowed = np.minimum(allowed, rates * (1 + move.error) * (1 + at_tie))
            if wrong := self.wrong_bias(case, k, step, move, bias_factor(case, self.bias_step)):
                return wrong
        return None

    def _wrong_rows(self, case: Case, k: int, step: Step, move: Move) -> Wrong | None:
        least = (move.scores - move.rounding)[move.rows]
        # No margin is in proportion to the square of long samples.
        beyond = (self._measures(least, step.before) > self.margins).all(axis=1)
        if (
            beyond := (least > 0)
            & (beyond | (case.is_long & (least > 10 * move.rounding[move.rows])))
        ).any():
            i = move.rows[beyond][:1]
            words = (
                f"It corrected {_named(case, i)}, which was already right: t·g(x) = "
                f"{move.scores[i[0]]:.6g}. Either the test for a mistake or this update is wrong."
            )
            keeps_step = step.change[-1] * case.t[move.rows].sum() > 0  # so both are as wrong
            return Wrong(k, None if keeps_step else 0, words, 0 * step.change)
        missed = np.setdiff1d(np.flatnonzero(move.scores < -move.rounding), move.rows)
        if self.batch and len(missed):
            return self.no_multiple(case, k, step, move.size)
        return None


class BatchIncrement(FixedIncrement):
    batch = True


def _robust_fit(terms: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Constants that explain most gains, of which a few may have been put down to the wrong row."""
    kept, constants = np.ones(len(gains), bool), np.zeros(terms.shape[1])
    for _ in range(3 * bool(len(gains))):
        constants = np.linalg.lstsq(terms[kept], gains[kept])[0]
        misses = np.abs(terms @ constants / gains - 1)
        kept = misses <= np.quantile(misses, 0.7)
    return constants * (np.abs(constants) > 2e-4 * np.abs(constants).max())


class VariableStep(Corrections):
    """A correction raises its own sample's score by λ(m − a·y), and perhaps by ε‖y‖² more."""

    def __init__(self, traces: dict[Case, Trace], precision: Precision) -> None:
        super().__init__(traces, precision)
        short = [(case, move) for case, _, move in self.clear() if not case.is_long]
        table = np.array([self._terms(*pair) for pair in short]).reshape(-1, 4)
        self.constants = _robust_fit(table[:, :3], table[:, 3])
        reach, self.factor, extra = self.constants
        self.is_valid = min(reach, extra) >= 0 < self.factor <= 2.001 and (
            bool(reach or extra) or self.factor > 1.001
        )
        fixed = FixedIncrement(traces, precision)
        falls = len({f"{rate:.3g}" for rate in fixed.rates}) > 2
        is_scheduled = falls and not any(fixed.first_wrong(*pair) for pair in traces.items())
        self.schedule = fixed if is_scheduled else None
        self.is_absolute = bool(short) and all(self._is_absolute(*pair) for pair in short)

    def _terms(self, case: Case, move: Move) -> tuple[float, float, float, float]:
        i = move.rows[0]
        square = case.X[i] @ case.X[i] + self.has_bias
        return 1, -move.scores[i], square, move.size * square

    def _is_absolute(self, case: Case, move: Move) -> bool:
        _, shortfall, square, _ = self._terms(case, move)
        return (
            abs(move.size - round(move.size)) < 1e-3
            and -1e-3 <= move.size - shortfall / square <= 1.001
        )

    def first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        if self.schedule:
            return self.schedule.first_wrong(case, trace)
        for k, (step, move) in enumerate(zip(trace.steps, self.moves(case, trace), strict=False)):
            if move is None:
                return self.no_multiple(case, k, step, None)
            if np.isnan(move.size):
                continue
            *terms, gain = self._terms(case, move)
            slack = move.error * gain + 1e-3 * np.abs(terms * self.constants).sum()
            slack += 2 * move.rounding[move.rows[0]]
            fits = self.is_valid and abs(gain - terms @ self.constants) <= slack
            if not (self._is_absolute(case, move) if self.is_absolute else fits):
                size = max(1 + terms[1], 0) / terms[2]
                words = (
                    f"It added {move.size:.6g} times t·x for {_named(case, move.rows)}, which no "
                    f"factor λ ≤ 2 and margin m explain: the rule adds λ(m − a·y)/‖y‖² times it. "
                    f"With λ = m = 1 that is {size:.6g}."
                )
                return Wrong(k, 0, words, size * case.Y[move.rows[0]])
            if wrong := self.wrong_bias(case, k, step, move, self.has_bias):
                return wrong
        return None


def shows_single_corrections(traces: dict[Case, Trace], precision: Precision) -> bool:
    """Otherwise they are of whole passes. Takes inputs whose rows need one correction each."""
    steps = [(case, step) for case, trace in traces.items() for step in trace.steps]
    for case, step in steps:
        slack = precision.step_slack(step.before, step.after)[:-1].max()
        if (k := counts(case, step.change, slack)) and k.spanned and (k.c >= -k.slack).all():
            first, second = np.sort(k.c)[::-1][:2]
            if second > max(first / 3, 4 * k.slack.max()):
                return False
    return bool(steps)
