"""Ho-Kashyap's twin from any b and at any rate, and what each rise of b must be."""

from collections.abc import Callable
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from ...textbook._least_squares import rising
from .._answers import Answer
from .._blame import is_multiple
from .._case import Case
from .._law import Law, Options
from .._precision import SINGLE, Precision
from .._replay import Doubts, Path
from .._steps import Steps
from .._traces import Holder, Step, per_sample
from ._direct import condition, normal_matrix, solved_in_floats
from ._paths import Start, least_margin

FASTEST = 2  # the greatest rate, 1, with the gradient's factor of 2
LONGEST = 400  # steps of a replay on a small input


@lru_cache(256)
def inverse(case: Case) -> np.ndarray:
    """Y⁺."""
    is_tall = case.Y.shape[0] > 2 * case.Y.shape[1] > 100
    return solved_in_floats(normal_matrix(case), case.Y).T if is_tall else np.linalg.pinv(case.Y)


def blur(case: Case) -> float:
    """The share of a or of b by which a solver in float32 may be off."""
    return 2e-4 + SINGLE * min(condition(case), 1e6)


def level(b: float) -> Start:
    return Start(f"{b:g}", lambda case, _: np.full(len(case.t), b))


class Model(NamedTuple):
    start: Start = level(1)
    rate: float = 0.5
    own: bool = False  # it begins from an a of ones, whose errors raise b first
    rise: Callable[[Any], Any] = lambda e: e + abs(e)
    beyond: int = 0  # the steps that follow the first to separate
    steps: int = LONGEST

    def path(self, case: Case, answer: Answer | None = None, doubts: Doubts | None = None) -> Any:
        if (b := self.start.of(case, answer or Answer())) is None:
            return None
        states, Y, most = [np.ones(case.Y.shape[1])] * self.own, case.Y, self.steps
        b = b + self.rate * self.rise(Y.sum(axis=1) - b) * self.own
        run = rising(
            inverse(case).dot, lambda a: (Y @ a).tolist(), b.tolist(), self.rate, self.rise
        )
        ends = [0] * bool(self.own and Y.sum(axis=1).min() > 0)
        for a, _, _ in islice(run, most if case.X.size < 700 else min(most, 100)):
            if ends and len(states) > ends[0] + self.beyond:
                break
            ends += [len(states)] * bool((Y @ a).min() > 0)
            states.append(a)
        found, least = np.array(states), least_margin(Y)
        slack = blur(case) * np.abs(found).max(axis=1)
        rounding = 1e-6 * (np.abs(found) @ np.abs(Y).T).max(axis=1) * (not self.beyond)
        sure = np.flatnonzero(np.abs(least(found)) < rounding).min(initial=len(found)) + 1
        # The least cap is 10 steps, which count as 5 passes of a perceptron.
        effort = np.outer(np.arange(1, len(found) + 1), [0.5, 1, 1])
        return Path(found, effort, slack, bool(ends), sure, least)


class Rising(Law):
    """b ← b + c(e + |e|), where e = YY⁺b − b and c never grows. The state is b, and then a 0."""

    noun, fastest = "b", FASTEST
    free = 1  # it may follow from an a of the target's own
    size_rule = "The rate is positive and at most 1, and fixed or falling."

    def options(self, case: Case, step: Step) -> Options | None:
        e = case.Y @ (inverse(case) @ step.before[:-1]) - step.before[:-1]
        rise = np.append(e + np.abs(e), 0)[None]
        return Options(rise, [np.arange(len(e))], np.ones((1, 1)), np.ones(1))

    def noise(self, case: Case, step: Step) -> float:
        """It may round its errors, so that those which are only noise count as 0."""
        share = max(SINGLE * condition(case), self.precision.relative)
        return float(share * np.abs(step.before).max())


def is_b(holder: Holder, case: Case, run: Answer, precision: Precision) -> bool | None:
    """Whether it starts positive, and some variable holds Y⁺ times it."""
    life = run.watched.lives.get(holder.vector, []) if run.watched else []
    found = [b[:-1] for x in life[:2] if (b := holder.state(case, {x.name: x.value})) is not None]
    if not (run.watched and found and found[0].min() > 0):
        return False
    held = [x.value.ravel() for x in run.watched.changes if x.value.size == case.Y.shape[1]][:20]
    fits = (np.roll(inverse(case) @ b, first) for b in found for first in (0, 1))
    return any(is_multiple(x, a) for a in fits for x in held)


def _of_each_a(case: Case, answer: Answer, precision: Precision) -> np.ndarray | None:
    """The b at each a of a trace. Its part in the span of Y shows, and the rule adds the rest."""
    if answer.trace is None:
        return None
    Y, usual, first = case.Y, inverse(case).sum(axis=1), answer.trace[0]
    b = np.full(len(Y), first @ usual / (usual @ usual)) if answer.start is None else answer.start
    if len(b) != len(Y) or not precision.along(first, inverse(case) @ b):
        return None
    states = [b / 2, b]  # the first step is free, so this one takes its place
    for before, after in pairwise(answer.trace):
        e = Y @ before - b
        rise = e + np.abs(e)
        seen, moved = Y @ (inverse(case) @ rise), Y @ (after - before)
        states.append(b := b + moved + (rise - seen) * (seen @ moved) / (seen @ seen or 1))
    return np.column_stack([states, np.zeros(len(states))])


STEPS = Steps(Rising, per_sample(lambda case, b: b), is_b, _of_each_a)
