"""What each step of a descent must be: a ← a + ρ·Σ (b_i − a·y_i)·y_i, over some of the rows."""

from functools import cache
from itertools import product
from math import comb

import numpy as np

from .._case import Case
from .._law import Law, Options
from .._precision import Precision
from .._spec import Outcome
from .._steps import Steps
from .._traces import Step, Trace
from .least_squares import TARGETS, Problem

FEW_ROWS = 10  # of which every subset is tried as a batch
NEVER = 1e-9  # a chance that a valid program may be denied
DIVERGED = 10  # times as far from the minimum as zero is
DIVERGES = "diverges: a wrong sign, or too large a rate"
GROWS = Outcome("minimum", "The weights grow without bound on well-scaled data.", DIVERGES)
UNSEEN = "Give the weights at the start and after each step as `trace`."


@cache
def _subsets(n: int) -> tuple[np.ndarray, list[np.ndarray]]:
    chosen = np.array(list(product((1, 0), repeat=n))[:-1])
    return chosen, list(map(np.flatnonzero, chosen))


class Descending(Law):
    """A step `takes` all the rows, or one, or some. Only on one is the rate held not to grow."""

    size_rule = "The step is a fixed or falling rate times the error, b − a·y."

    def __init__(
        self, traces: dict[Case, Trace], precision: Precision, targets: str, takes: str
    ) -> None:
        super().__init__(traces, precision)
        self.problem, self.takes = Problem(targets), takes

    def _pulls(self, case: Case, a: np.ndarray) -> np.ndarray:
        return (self.problem.margins(case) - case.Y @ a)[:, None] * case.Y

    def options(self, case: Case, step: Step) -> Options | None:
        pulls, n = self._pulls(case, step.before), len(case.t)
        if self.takes == "one":
            scales = np.column_stack([np.ones(n), (case.Y**2).sum(axis=1)])  # or it is normalised
            return Options(pulls, range(n), scales, np.ones(n))
        if self.takes == "some" and n > FEW_ROWS:
            return None
        chosen, rows = _subsets(n) if self.takes == "some" else (np.ones((1, n)), [np.arange(n)])
        return Options(chosen @ pulls, rows, np.full((len(rows), 1), np.nan), chosen.min(axis=1))

    def bias_units(self, case: Case) -> dict[str, float]:
        """One gradient may be a mean where the other is a sum, which is still a way down."""
        return {"": 1.0, "n": len(case.t), "1/n": 1 / len(case.t)}

    def left_out(self, case: Case, trace: Trace) -> int | None:
        """A row that it never takes, though it goes round the others twice, each once a pass, or
        takes them more often than chance would."""
        moves = [move for move in self.moves(case, trace) if move.rate > 0]
        rows = [int(i) for move in moves for i in move.samples]
        count, n = len(set(rows)), len(case.t)
        # A row that lies along another may have been taken for it.
        units = case.X / np.linalg.norm(case.X, axis=1, keepdims=True)
        is_alone = (np.abs(units @ units.T) > 1 - self.precision.relative**2).sum(axis=1) == 1
        missing = set(np.flatnonzero(is_alone).tolist()) - set(rows)
        goes_round = set(rows[:count]) == set(rows[count : 2 * count]) == set(rows)
        # A step that cannot be read may have taken that row, unless chance made it unreadable.
        is_read = len(moves) == len(trace.steps) or (self.takes == "some" and len(rows) > 8 * count)
        chance = comb(n, count) * (count / n) ** len(rows)
        is_sure = is_read and ((count > 2 and goes_round) or chance < NEVER)
        return min(missing) if is_sure and missing else None


def descending(traces: dict[Case, Trace], precision: Precision) -> Descending:
    """Under the targets and the batches that explain its first steps, or else most of them."""
    firsts = {c: Trace(x.start, x.steps[:8], False, x.answer) for c, x in traces.items()}
    faults = {}
    for takes, targets in product(("all", "one", "some"), TARGETS[:3]):
        way = targets, takes
        law = Descending(firsts, precision, *way)
        wrongs = [x.kind for run in firsts.items() for x in law.wrongs(*run)]
        faults[way] = (way[1] == "some", wrongs.count("direction"), len(wrongs))
        # Among so many subsets, some point almost any way.
        if not wrongs and (way[1] != "some" or 2 * len([*law.shown()]) > 8 * len(firsts)):
            break
    else:
        way = min(faults, key=faults.__getitem__)
    return Descending(traces, precision, *way)


STEPS = Steps(descending, has_batches=True)
