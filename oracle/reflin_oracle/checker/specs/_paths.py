"""Runs the perceptron's twin, and notes where the target's rounding could have led elsewhere."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...textbook._misprints import Misprint
from ...textbook._rule import FLOATS, Conventions, Sample, walk
from .._answers import Answer
from .._case import Case
from .._replay import Doubts, Path

MOST_PASSES, MOST_VISITS = 250, 20_000
RADIUS = "R²"  # a unit of the bias's step, as in Cristianini and Shawe-Taylor's book
TIES = {
    ("mistake", False): "a score of 0 is a mistake",
    ("positive", False): "a score of 0 counts as the positive class",
    ("negative", False): "a score of 0 counts as the negative class",
    ("right", False): "a score of 0 is no mistake",
    ("half", False): "a score of 0 gets half a correction",
    ("positive", True): "a score of 0 counts as the first label seen",
    ("negative", True): "a score of 0 counts as the second label seen",
}
NEVER_UPDATES = "never updates: from a zero start a score of 0 is a mistake"


class Start(NamedTuple):
    words: str
    of: Callable[[Case, Answer], np.ndarray | None]  # None where it does not show
    is_read: bool = False  # from the answers, and so rounded as they are


def constant(w: float, w0: float) -> Start:
    words = f"every weight {w:g}, the bias {w0:g}" if w or w0 else "zeros"
    return Start(words, lambda case, _: np.append(np.full(case.X.shape[1], w), w0))


ZEROS = constant(0.0, 0.0)


def follow(
    sample: Callable[[Any, int], Sample],
    sizes: np.ndarray,
    start: np.ndarray,
    rule: Conventions,
    passes: int,
    doubts: Doubts,
    least: Callable[[np.ndarray], np.ndarray],
) -> Path:
    """`sizes` has a row for each sample, with the size of what each weight is multiplied by."""
    states, efforts, rows, seen, ended = [start], [(0, 0, 0)], list[int](), list[float](), True
    most = max(MOST_VISITS, 2 * len(sizes))
    for visit in walk(sample, len(sizes), start, rule, None, FLOATS):
        if visit.step > passes or len(rows) > most:
            ended = False
            break
        rows += visit.rows
        seen += visit.scores
        if visit.corrected:
            states.append(visit.a)
            efforts.append((visit.step, len(states) - 1, len(rows)))
    a, effort, scores = np.array(states), np.array(efforts), np.array(seen)
    before = np.searchsorted(effort[:, 2], np.arange(len(rows)), "right") - 1
    drift = doubts.precision.drift(a) + doubts.start
    slack = 2 * drift.max(axis=1)
    if len(rows) * a.shape[1] > 1e6:  # a bound, which takes far less memory
        drift, sizes = (np.linalg.norm(x, axis=1, keepdims=True) for x in (drift, sizes))
    rounding = (drift[before] * sizes[rows]).sum(axis=1) + doubts.precision.quantum * a.shape[1]
    # A step in proportion to the shortfall is next to nothing near the margin.
    bar = float(rule.margin) if rule.step == "fixed" else 0.0
    is_near = (np.abs(scores - bar) <= rounding) & (rounding > 0)
    is_near &= (scores != bar) | (not doubts.knows_ties)
    if rule.step == "fixed":
        is_near |= (doubts.margins[0] < scores) & (scores < doubts.margins[1])
    undecided = scores[scores <= bar].max(initial=bar), scores[scores > bar].min(initial=np.inf)
    return Path(a, effort, slack, ended, before[is_near].min(initial=len(a)) + 1, least, undecided)


def least_margin(Y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda states: (states @ Y.T).min(axis=1)


def bias_units(case: Case) -> dict[str, float]:
    return {"": 1.0, RADIUS: float((case.X**2).sum(axis=1).max())}


def bias_step_words(step: float, unit: str) -> str:
    factor = " ".join(filter(None, [f"{step:g}" * (step != 1), unit]))
    return f"{factor} times the rate" if factor else "the rate"


class Model(NamedTuple):
    """One version of the perceptron for two classes."""

    rule: Conventions = Conventions()
    start: Start = ZEROS
    bias_step: tuple[float, str] = (1.0, "")  # as a multiple of the rate, and its unit
    by_first_label: bool = False  # for its tie rule, "positive" is the first label seen
    misprint: Misprint = Misprint()
    passes: int = MOST_PASSES

    def path(self, case: Case, answer: Answer, doubts: Doubts) -> Path | None:
        if (start := self.start.of(case, answer)) is None:
            return None
        error = doubts.precision.slack(start) * self.start.is_read
        return self.run(case, start, doubts._replace(start=error))

    def run(
        self, case: Case, start: np.ndarray | None = None, doubts: Doubts | None = None
    ) -> Path:
        rule, Y = replace(self.rule, **self.misprint.conventions), case.Y[self.misprint.visited]
        scored, added = self.misprint.scored(Y), self.misprint.added(Y).astype(float)
        if self.bias_step != (1, ""):
            added[:, -1] *= self.bias_step[0] * bias_units(case)[self.bias_step[1]]
        if start is None or len(start) != added.shape[1]:
            start = np.zeros(added.shape[1])
        sides = (Y[:, -1] * (case.t[0] if self.by_first_label else 1)).tolist()
        samples, doubts = list(map(Sample, scored, added, sides)), doubts or Doubts()
        # Floats add without error on a binary grid, and so does a port on its own.
        grid = doubts.precision.quantum or 2.0**-24
        on_grid = not (np.append(float(rule.rate) * added, start) % grid).any()
        if on_grid and rule.step == "fixed" and not rule.decay and "/" not in rule.order:
            doubts = doubts._replace(precision=replace(doubts.precision, quantum=0))
        else:
            doubts = doubts._replace(knows_ties=False)
        way = rule, self.passes, doubts, least_margin(case.Y)
        found = follow(lambda a, i: samples[i], np.abs(scored), start, *way)
        return found._replace(a=self.misprint.returned(Y, found.a))


def ends_within(case: Case, passes: int, bias: bool = True) -> bool:
    """Whether the plain rule has separated it by then."""
    model = Model(bias_step=(float(bias), ""), passes=passes + 1)
    return all(model.run(view).ended for view in case.against_the_rest or [case])


def peak(case: Case) -> float:
    """The largest weight, score or product of samples in the plain rule's first passes."""
    a = Model(passes=30).run(case).a
    return float(max(np.abs(a).max(), np.abs(a @ case.Y.T).max(), (case.Y**2).sum(axis=1).max()))
