"""Runs the perceptron's twin, and notes where the target's rounding could have led elsewhere."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...textbook._misprints import Misprint
from ...textbook._rule import EXACT, FLOATS, Arithmetic, Conventions, Sample, walk
from .._case import Case
from .._precision import Precision

MOST_PASSES, MOST_VISITS = 250, 20_000
SMALL = 100  # numbers in an input on which fractions are quick
RADIUS = "R²"  # a bias step, as in Cristianini and Shawe-Taylor's book
UNITS = ("passes", "corrections", "visits")


class Path(NamedTuple):
    a: np.ndarray  # the start, then the weights after each correction
    effort: np.ndarray  # the passes, corrections and visits that led to each
    ended: bool
    sure: int  # how many of them precede the first decision that could have gone the other way
    undecided: tuple[float, float]  # any margin between these makes the same decisions

    def nearest(self, a: np.ndarray, precision: Precision, rescaled: bool = False) -> np.ndarray:
        """The places on it at which these weights lie. Rounded ones may fit a stretch."""
        states, slack = self.a, 2 * precision.drift(self.a).max(axis=1)
        if rescaled:
            factors = np.maximum(states @ a, 0) / np.maximum((states**2).sum(axis=1), 1e-300)
            states, slack = factors[:, None] * states, factors * slack + precision.absolute
        return np.flatnonzero(np.abs(states - a).max(axis=1) <= slack + precision.slack(a) + 1e-12)


class Doubts(NamedTuple):
    precision: Precision = Precision()
    knows_ties: bool = True  # whether a score that is exactly on the margin is so for the target
    margins: tuple[float, float] = (0.0, 0.0)  # between which the target's may lie


def follow(
    sample: Callable[[Any, int], Sample],
    sizes: np.ndarray,
    start: np.ndarray,
    rule: Conventions,
    arithmetic: Arithmetic,
    passes: int,
    doubts: Doubts = Doubts(),  # noqa: B008
    orders: Iterable[Sequence[int]] | None = None,
) -> Path:
    """`sizes` has a row for each sample, with the size of what each weight is multiplied by."""
    rule = replace(rule, rate=arithmetic.number(rule.rate), margin=arithmetic.number(rule.margin))
    states, efforts, seen, ended = [start], [(0, 0, 0)], list[Any](), True
    for visit in walk(sample, len(sizes), arithmetic.vector(start), rule, orders, arithmetic):
        if visit.step > passes or len(seen) > max(MOST_VISITS, 2 * len(sizes)):
            ended = False
            break
        seen += [(i, len(states) - 1, g) for i, g in zip(visit.rows, visit.scores, strict=True)]
        if visit.corrected:
            states.append(visit.a)
            efforts.append((visit.step, len(states) - 1, len(seen)))
    a, table = np.array(states, float), np.array(seen, float)
    rows, before, scores = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2]
    # A step in proportion to the shortfall is next to nothing near the margin.
    bar = float(rule.margin) if rule.step != "relax" and rule.until != "mistakes" else 0.0
    drift = doubts.precision.drift(a)
    if len(rows) * a.shape[1] > 1e6:  # a bound, which takes far less memory
        drift, sizes = (np.linalg.norm(x, axis=1, keepdims=True) for x in (drift, sizes))
    rounding = (drift[before] * sizes[rows]).sum(axis=1)
    rounding += doubts.precision.quantum * a.shape[1]
    is_near = (np.abs(scores - bar) <= rounding) & (rounding > 0)
    is_near &= (scores != bar) | (not doubts.knows_ties)
    is_near |= (doubts.margins[0] < scores) & (scores < doubts.margins[1])
    undecided = scores[scores <= bar].max(initial=bar), scores[scores > bar].min(initial=np.inf)
    sure = before[is_near].min(initial=len(a)) + 1
    return Path(a, np.array(efforts), ended, sure, undecided)


class Model(NamedTuple):
    """One version of the perceptron, but for its start."""

    rule: Conventions = Conventions()
    bias_step: float | str = 1.0  # as a multiple of the rate
    by_first_label: bool = False  # for its tie rule, "positive" is the first label seen
    misprint: Misprint = Misprint()

    def path(
        self,
        case: Case,
        start: np.ndarray,
        passes: int = MOST_PASSES,
        doubts: Doubts = Doubts(),  # noqa: B008
        orders: Iterable[Sequence[int]] | None = None,
        exact: bool = False,
    ) -> Path:
        rule, Y = replace(self.rule, **self.misprint.conventions), case.Y[self.misprint.visited]
        scored, added = self.misprint.scored(Y), self.misprint.added(Y).copy()
        if added.shape[1] == len(start):
            added[:, -1] *= bias_factor(case, self.bias_step)
        else:
            start = np.zeros(added.shape[1])
        is_fixed = rule.step == "fixed"
        arithmetic = EXACT if exact and is_fixed and case.X.size <= SMALL else FLOATS
        sides = (Y[:, -1] * (case.t[0] if self.by_first_label else 1)).tolist()
        samples = list(
            map(Sample, map(arithmetic.vector, scored), map(arithmetic.vector, added), sides)
        )
        # Floats add without error on a binary grid, and so does a port on its own.
        grid = doubts.precision.quantum or 2.0**-24
        on_grid = not (np.append(float(rule.rate) * added, start) % grid).any()
        on_grid &= is_fixed and not rule.decay and "/" not in rule.order
        precision = replace(doubts.precision, quantum=0) if on_grid else doubts.precision
        doubts = Doubts(precision, doubts.knows_ties and on_grid, doubts.margins)
        found = follow(
            lambda a, i: samples[i], np.abs(scored), start, rule, arithmetic, passes, doubts, orders
        )
        return found._replace(a=self.misprint.returned(Y, found.a))


def bias_factor(case: Case, bias_step: float | str) -> float:
    return float((case.X**2).sum(axis=1).max()) if isinstance(bias_step, str) else bias_step


def ends_within(case: Case, passes: int, bias: bool = True) -> bool:
    """Whether the plain rule has separated it by then."""
    views, start = case.against_the_rest or [case], np.zeros(case.X.shape[1] + 1)
    return all(Model(bias_step=float(bias)).path(v, start, passes + 1).ended for v in views)


def peak(case: Case) -> float:
    """The largest weight, score or product of samples in the plain rule's first passes."""
    a = Model().path(case, np.zeros(case.X.shape[1] + 1), 30).a
    return float(max(np.abs(a).max(), np.abs(a @ case.Y.T).max(), (case.Y**2).sum(axis=1).max()))
