"""What each step of a perceptron must be: it adds a positive multiple of its mistakes."""

from functools import cached_property

import numpy as np

from .._case import Case
from .._law import Law, Move, Options
from .._traces import Step
from ._paths import bias_units


def _distances(scores: np.ndarray, a: np.ndarray) -> np.ndarray:
    """A margin may be set on the score, or on the distance from the boundary."""
    lengths = np.array([1, np.linalg.norm(a[:-1]), np.linalg.norm(a)])
    return scores[:, None] / np.maximum(lengths, 1e-300)


class FixedIncrement(Law):
    """a ← a + η·y for a y with a·y ≤ m, where η never grows."""

    batch = False

    def options(self, case: Case, step: Step) -> Options | None:
        scores, rounding = case.Y @ step.before, self.precision.score_slack(step.before, case.Y)
        at_tie = np.abs(scores) <= rounding  # which may get half a correction
        if not self.batch:
            scales = np.where(at_tie, np.nan, 1)[:, None]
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
        bounds = np.full(3, np.inf)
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
                best = np.max([_distances(Y @ a, a) for a in states], axis=0)
                bounds = np.minimum(bounds, best.min(axis=0, initial=np.inf))
        return np.maximum(bounds, 0)

    def is_due(self, case: Case, move: Move) -> bool:
        Y, a = case.Y[move.samples], move.step.before
        rounding = self.precision.score_slack(a, Y)
        if not ((least := Y @ a - rounding) > 0).any():
            return True
        # No margin is in proportion to the square of long samples.
        beyond = (_distances(least, a) > self._margins).all(axis=1)
        return not (beyond | (case.is_long & (least > rounding))).any()


class BatchIncrement(FixedIncrement):
    batch = True


class VariableStep(FixedIncrement):
    """A correction raises its own sample's score by λ(m − a·y), and perhaps by ε‖y‖² more.

    Or the step is the least whole number that puts the sample right; or it falls with time.
    """

    size_rule = "The rate is λ(m − a·y)/‖y‖², for one margin m ≥ 0 and one factor λ ≤ 2."

    def _terms(self, case: Case, move: Move, one: float) -> np.ndarray:
        """What λm, λ and ε each add to the rate. `one` is the bias's part of ‖y‖²."""
        y = case.Y[move.samples[0]]
        square = y[:-1] @ y[:-1] + one
        return np.array([1, -y @ move.step.before, square]) / square

    @cached_property
    def constants(self) -> tuple[np.ndarray, float] | None:
        """λm, λ and ε that explain most steps, and the bias's part. None if they are not valid."""
        fits = []
        for one in dict.fromkeys([1.0, float(self.bias_step[0] > 0)]):
            table = np.array([self._terms(c, m, one) / m.rate for c, m in self.shown()])
            kept = table.reshape(-1, 3)
            for _ in range(3 * bool(len(table))):  # a few may have been put down to the wrong row
                found = np.linalg.lstsq(kept, np.ones(len(kept)))[0]
                misses = np.abs(table @ found - 1)
                kept = table[misses <= (miss := np.quantile(misses, 0.7))]
                fits.append((miss, found * (np.abs(found) > 2e-4 * np.abs(found).max()), one))
        miss, found, one = min(fits, key=lambda fit: fit[0], default=(0, np.zeros(3), 1.0))
        reach, factor, extra = found
        is_valid = min(reach, extra) >= 0 < factor < 2.001 and (reach or extra or factor > 1.001)
        return (found, one) if is_valid and miss < 100 * self.precision.relative else None

    def _is_absolute(self, case: Case, move: Move) -> bool:
        over = move.rate - self._terms(case, move, self.bias_step[0] > 0)[1]
        slack = move.error * move.rate
        return abs(move.rate - round(move.rate)) <= slack and -slack <= over <= 1 + slack

    @cached_property
    def _kind(self) -> str:
        rates = {f"{move.rate:.3g}" for _, move in self.shown()}
        fixed = FixedIncrement(self.traces, self.precision)
        if self.constants or not rates:
            return "relaxed"
        if all(self._is_absolute(*pair) for pair in self.shown()) and len(rates) > 1:
            return "absolute"
        falls = len(rates) > 2 and not any(fixed.wrongs(*run) for run in self.traces.items())
        return "falling" if falls else "relaxed"

    def is_due(self, case: Case, move: Move) -> bool:
        return self._kind != "falling" or super().is_due(case, move)

    def right_rate(self, case: Case, move: Move, allowed: np.ndarray) -> float | None:
        if self._kind == "falling":
            return super().right_rate(case, move, allowed)
        constants, one = self.constants or (np.array([1, 1, 0]), 1.0)
        parts = constants * (terms := self._terms(case, move, one))
        rounding = self.precision.score_slack(move.step.before, case.Y[move.samples[0]])
        slack = (move.error + 1e-3) * np.abs(parts).sum() + 2 * rounding * terms[0]
        is_right = self.constants and move.rate > 0 and abs(move.rate - parts.sum()) <= slack
        if self._is_absolute(case, move) if self._kind == "absolute" else is_right:
            return None
        return max(parts.sum(), 0)
