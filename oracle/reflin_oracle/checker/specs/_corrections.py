"""What each step of a perceptron must be: it adds a positive multiple of its mistakes."""

from collections import Counter
from functools import cached_property
from itertools import pairwise

import numpy as np

from .._case import Case
from .._law import Law, Move, Options
from .._precision import Precision
from .._traces import Step, Trace
from ._paths import bias_units


def _distances(case: Case, scores: np.ndarray, a: np.ndarray) -> np.ndarray:
    """A margin may be set on the score, on the distance from the boundary, or as a share of R²."""
    squares = [(rows**2).sum(axis=1).max() for rows in (case.X, case.Y)]
    lengths = np.array([1, np.linalg.norm(a[:-1]), np.linalg.norm(a), *squares])
    return scores[:, None] / np.maximum(lengths, 1e-300)


def exceeds_any_margin(case: Case, move: Move, score: float) -> bool:
    """On long samples a margin is negligible, or else a part of what one correction adds."""
    return bool(case.is_long and score > abs(move.rate) * (case.X**2).sum(axis=1).max())


class FixedIncrement(Law):
    """a ← a + η·y for a y with a·y ≤ m, where η never grows."""

    batch = False

    def options(self, case: Case, step: Step) -> Options | None:
        scores, rounding = case.Y @ step.before, self.precision.score_slack(step.before, case.Y)
        at_tie = np.abs(scores) <= rounding  # which may get half a correction
        if not self.batch:
            lengths = np.linalg.norm(case.Y, axis=1)  # by which it may have divided the rows
            scales = np.where(at_tie[:, None], np.nan, np.column_stack([lengths**0, lengths]))
            return Options(case.Y, range(len(scores)), scales, scores <= max(scores.min(), 0))
        # The mistakes come first in the order of the scores, and a tie may go to either class.
        sets, sums, fewest = [], [], (scores < -rounding).sum()
        for order in (np.lexsort((side * case.t, scores)) for side in (1, -1)):
            differs = (np.diff(scores[order]) != 0) | (np.diff(case.t[order]) != 0)
            ends = [k for k in np.flatnonzero(np.append(differs, True)) if k + 1 >= fewest]
            sets += [order[: k + 1] for k in ends]
            sums.append(case.Y[order].cumsum(axis=0)[ends])
        sizes = np.array([len(rows) for rows in sets])
        scales = np.column_stack([sizes**0, sizes]) * (np.nan if at_tie.any() else 1)  # or a mean
        is_open = bool((at_tie & (rounding > 0)).any())
        return Options(np.vstack(sums), sets, scales, sizes == (scores <= 0).sum(), is_open)

    def bias_units(self, case: Case) -> dict[str, float]:
        return bias_units(case)

    @cached_property
    def _margins(self) -> np.ndarray:
        """A row that is never corrected was right at some time, so the margin is below its best."""
        bounds = np.full(5, np.inf)
        for case, trace in self.traces.items():
            moves = [move for move in self.moves(case, trace) if move.rate > 0]
            if self.batch:  # every row that a step leaves out is right at that step
                runs = [(move.samples, [move.step.before]) for move in moves]
            elif trace.is_whole and 0 < len(moves) == len(trace.steps):
                runs = [(np.concatenate([move.samples for move in moves]), list(trace.states))]
            else:
                continue
            for added, states in runs:
                Y = np.delete(case.Y, added, axis=0)
                best = np.max([_distances(case, Y @ a, a) for a in states], axis=0)
                bounds = np.minimum(bounds, best.min(axis=0, initial=np.inf))
        return np.maximum(bounds, 0)

    def is_due(self, case: Case, move: Move) -> bool:
        Y, a = case.Y[move.samples], move.step.before
        rounding = self.precision.score_slack(a, Y)
        if not ((least := Y @ a - rounding) > 0).any():
            return True
        beyond = (_distances(case, least, a) > self._margins).all(axis=1)
        return not (beyond.any() or exceeds_any_margin(case, move, least.max()))


class BatchIncrement(FixedIncrement):
    batch = True


class VariableStep(FixedIncrement):
    """The size of a correction depends on its sample's score, which also says if one is due."""

    size_rule = "The rate is λ(m − a·y)/‖y‖², for one margin m ≥ 0 and one factor λ ≤ 2."

    def is_due(self, case: Case, move: Move) -> bool:
        return True

    def terms(self, case: Case, move: Move, one: float | None = None) -> np.ndarray:
        """1, −a·y and ‖y‖², each over ‖y‖². `one` is the bias's part of ‖y‖²."""
        y = case.Y[move.samples[0]]
        square = y[:-1] @ y[:-1] + (self.bias_step[0] > 0 if one is None else one)
        return np.array([1, -y @ move.step.before, square]) / square


class Relaxation(VariableStep):
    """A correction raises its own sample's score by λ(m − a·y), and perhaps by ε‖y‖² more."""

    @cached_property
    def constants(self) -> tuple[np.ndarray, float]:
        """λm, λ and ε that explain most steps, or else reflin's; and the bias's part of ‖y‖²."""
        fits = []
        for one in dict.fromkeys([1.0, float(self.bias_step[0] > 0)]):
            table = np.array([self.terms(c, m, one) / m.rate for c, m in self.shown()])
            kept = table.reshape(-1, 3)
            for _ in range(3 * bool(len(table))):  # a few may have been put down to the wrong row
                found = np.linalg.lstsq(kept, np.ones(len(kept)))[0]
                misses = np.abs(table @ found - 1)
                kept = table[misses <= (miss := np.quantile(misses, 0.7))]
                fits.append((miss, found * (np.abs(found) > 2e-4 * np.abs(found).max()), one))
        miss, found, one = min(fits, key=lambda fit: fit[0], default=(0, np.zeros(3), 1.0))
        reach, factor, extra = found
        is_valid = min(reach, extra) >= 0 < factor < 2.001 and (reach or extra or factor > 1.001)
        is_valid = is_valid and miss < 100 * self.precision.relative
        return (found, one) if is_valid else (np.array([1, 1, 0]), 1.0)

    def right_rate(self, case: Case, move: Move, allowed: np.ndarray) -> float | None:
        constants, one = self.constants
        parts = constants * (terms := self.terms(case, move, one))
        rounding = self.precision.score_slack(move.step.before, case.Y[move.samples[0]])
        slack = (move.error + 1e-3) * np.abs(parts).sum() + 2 * rounding * terms[0]
        is_right = move.rate > 0 and abs(move.rate - parts.sum()) <= slack
        return None if is_right else max(parts.sum(), 0)


class Absolute(VariableStep):
    """The rate is the least whole number that puts the sample right."""

    def right_rate(self, case: Case, move: Move, allowed: np.ndarray) -> float | None:
        least, slack = self.terms(case, move)[1], move.error * move.rate
        is_whole = abs(move.rate - round(move.rate)) <= slack
        return None if is_whole and -slack <= move.rate - least <= 1 + slack else least // 1 + 1


class Fading(VariableStep):
    """A relaxation whose λ falls with time."""

    fastest = 2.001

    def __init__(self, traces: dict[Case, Trace], precision: Precision, margin: float) -> None:
        super().__init__(traces, precision)
        self.margin = margin

    def options(self, case: Case, step: Step) -> Options | None:
        shortfalls = self.margin - case.Y @ step.before
        rounding = 1000 * self.precision.score_slack(step.before, case.Y)
        scales = (case.Y**2).sum(axis=1) / np.where(abs(shortfalls) > rounding, shortfalls, np.nan)
        scales = np.where(scales < 0, np.inf, scales)[:, None]
        return Options(case.Y, range(len(scales)), scales, shortfalls > 0)


def variable_step(traces: dict[Case, Trace], precision: Precision) -> Law:
    """The first law under which its steps are right and vary in size; or else the relaxation."""
    usual = Relaxation(traces, precision)

    def is_right(law: Law) -> bool:
        return not any(law.wrongs(*run) for run in traces.items())

    if is_right(usual) or len({f"{move.rate:.3g}" for _, move in usual.shown()}) < 2:
        return usual
    # Two corrections in one pass share their λ, and so show the margin.
    terms = [usual.terms(case, move)[:2] / move.rate for case, move in usual.shown()]
    shown = Counter(f"{(y[1] - x[1]) / (x[0] - y[0]):.4g}" for x, y in pairwise(terms))
    margins = [margin for x, _ in shown.most_common(2) if 0 < (margin := float(x)) < np.inf]
    others = [Absolute(traces, precision), FixedIncrement(traces, precision)]
    others += [Fading(traces, precision, margin) for margin in (*margins, 1.0)]
    return next(filter(is_right, others), usual)
