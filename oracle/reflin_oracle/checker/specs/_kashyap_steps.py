"""Ho-Kashyap's twin from any b and at any rate, and what each of a run's steps must be."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..._exact import apply, pseudo_inverse
from ...textbook._least_squares import rising
from .._answers import listed
from .._case import Case
from .._precision import SINGLE, Precision, shortest
from .._steps import Law, Trace, Wrong
from .._watched import Change
from ._direct import condition, exact, length, normal_matrix, printing, solved_in_floats
from ._paths import SMALL

FEW_STEPS = 10  # a cap below this is a fault
FASTEST = 2  # the greatest rate, 1, with the gradient's factor of 2
LONGEST = 400  # steps of a replay


class Path(NamedTuple):
    a: np.ndarray  # at each step
    separates: int  # the first step that does, from 0; or the number of steps


@lru_cache(256)
def inverse(case: Case) -> np.ndarray:
    """Y⁺."""
    is_tall = case.Y.shape[0] > 2 * case.Y.shape[1] > SMALL
    return solved_in_floats(normal_matrix(case), case.Y).T if is_tall else np.linalg.pinv(case.Y)


@lru_cache(2048)
def path(
    case: Case,
    b: tuple[float, ...],
    rate: float,
    steps: int,
    rise: Callable[[Any], Any] | None = None,
) -> Path:
    rule = {"rise": rise} if rise else {}
    if case.X.size <= SMALL and steps <= FEW_STEPS:
        Y = tuple(map(exact, case.Y))
        run = rising(
            partial(apply, pseudo_inverse(Y)), partial(apply, Y), exact(b), Fraction(rate), **rule
        )
    else:
        run = rising(inverse(case).dot, lambda a: (case.Y @ a).tolist(), b, rate, **rule)
    a = np.array([a for a, _, _ in islice(run, steps)], float)
    (separated,) = np.nonzero((a @ case.Y.T).min(axis=1) > 1e-6 * max(b))
    return Path(a, int(separated.min(initial=steps)))


def misses(case: Case, a: np.ndarray, points: np.ndarray, precision: Precision) -> np.ndarray:
    """Of the scores, less what rounding explains, as a share of their length."""
    G, off = normal_matrix(case), np.atleast_2d(points) - a
    found = np.sqrt(np.maximum(((off @ G) * off).sum(axis=1), 0)) - printing(precision, G, a)
    return (
        found / (length(G, a) or 1e-300)
        - 2e-4
        - SINGLE * min(condition(case), 1e5) * (case.role != "plain")
    )


class Stop(NamedTuple):
    step: int
    is_late: bool  # or early, beside the first step that separates


def stop_on(
    case: Case, b: Any, rate: float, a: np.ndarray, precision: Precision, rise: Any = None
) -> Stop | None:
    """Where these weights lie on the twin's path from b."""
    for steps in (FEW_STEPS, 60, LONGEST)[: 3 if case.X.size < 700 else 2] if b else ():
        found = path(case, b, rate, steps, rise)
        off = np.nan_to_num(misses(case, a, found.a, precision), nan=np.inf)
        if found.separates < steps and off[found.separates] <= 0:
            return Stop(found.separates, is_late=False)
        if off[step := int(off.argmin())] <= 0 and step < steps - 1:
            return Stop(step, is_late=True)
        if step < steps // 2 and not rise:
            break
    return None


def gauge(case: Case, b: Any, a: np.ndarray, precision: Precision) -> tuple[bool, list[float]]:
    """Where the errors keep one direction, a goes along a line, and each step leaves 1 − cμ of the
    way. So: whether these weights are on that line, and the rates of two digits that end there."""
    first, second, third = path(case, b, 1.0, 3).a @ case.Y.T
    move = second - first
    mu, gone = (x @ move / (move @ move) for x in (move - third + second, case.Y @ a - first))
    is_on = misses(case, a, inverse(case) @ (first + max(gone, 0) * move), precision)[0] <= 0
    rates = [(1 - (1 - gone * mu + 0j) ** (1 / k)).real / mu for k in range(1, LONGEST)]
    rates = [shortest(c, (1e-5 + 4 * precision.absolute) * c) for c in rates if c > 0]
    return bool(is_on), [c for c in rates if c == float(f"{c:.2g}")][:8]


class Rising(Law):
    """a = Y⁺b for a b > 0, and then b ← b + c(e + |e|), where c never grows."""

    def __init__(self, traces: dict[Case, Trace], precision: Precision) -> None:
        super().__init__(traces, precision)
        self.rates: list[float] = []
        self.shows_b = any(self.first_b(*pair) for pair in traces.items())
        for pair in traces.items():
            self.first_wrong(*pair)

    def _is(self, case: Case, a: np.ndarray, b: np.ndarray) -> bool:
        return bool(b.min() > 0 and misses(case, a, inverse(case) @ b, self.precision)[0] <= 0)

    def first_b(self, case: Case, trace: Trace) -> tuple[int, np.ndarray, Change | None] | None:
        """The first state that is Y⁺b, that b, and the variable that held it.

        The states before it are a start of the target's own.
        """
        told, n = trace.answer.start if trace.answer else None, len(case.t)
        held = [c for c in (trace.watched.changes if trace.watched else ()) if c.value.size == n]
        histories = trace.watched.histories if trace.watched else {}
        held = sorted(held[: 8 + 3 * n], key=lambda c: len(histories[c.name]) == 1)  # not t·t
        for k, a in enumerate(trace.states[:3]):
            for change in held:
                for b in (change.value.ravel(), change.value.ravel() * case.t):
                    # The margins Ya give the same a, but are no start unless they come first.
                    if self._is(case, a, b):
                        return k, b, change
            usual = inverse(case).sum(axis=1)
            for b in [np.full(n, a @ usual / (usual @ usual)) if told is None else told]:
                if not trace.watched and len(b) == n and self._is(case, a, b):
                    return k, b, None
        return None

    def first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        if not (found := self.first_b(case, trace)):
            if trace.watched and trace.steps and not self.shows_b and len(self.traces) > 1:
                return Wrong(
                    0, 0, "Neither this a nor the next is Y⁺b for any b > 0 that it holds."
                )
            return None
        first, b, held = found
        allowed = FASTEST * 1.01
        for k, step in list(enumerate(trace.steps))[first:60]:
            e = case.Y @ step.before - b
            move = inverse(case) @ (e + np.abs(e))
            size = length(normal_matrix(case), move) / length(normal_matrix(case), step.after)
            if size < 1e-3 and misses(case, step.after, step.before, self.precision)[0] < 2e-3:
                break  # it has all but settled
            rate = (case.Y @ move) @ (case.Y @ step.change) / ((case.Y @ move) ** 2).sum()
            is_along = misses(case, step.after, step.before + rate * move, self.precision)[0] <= 0
            error = 1e-2 + 100 * SINGLE * condition(case) / abs(rate * size)
            if not (is_along and 0 < rate <= allowed * (1 + error)):
                c = min(max(self.rates, default=0.5), 1)
                right = c * move
                words = (
                    f"There e = {listed(e[:8])}{', and so on' * (len(e) > 8)}. It moved a by "
                    f"{listed(step.change)}, and raising b by c(e + |e|) moves it by "
                    f"{listed(right)} at c = {c:.3g}."
                )
                name = "the rate is above 1" if is_along and rate > FASTEST else None
                # A wrong move of a is the doing of b's own line, if it has one.
                history = trace.watched.histories[held.name] if held and trace.watched else []
                place = next((c.place for c in history if held and c.clock > held.clock), None)
                return Wrong(k, 0, words, right, name, place)
            self.rates += [rate] * bool(error < 0.02)
            allowed, b = min(allowed, rate * (1 + error)), b + rate * (e + np.abs(e))
        return None
