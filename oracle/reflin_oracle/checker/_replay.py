"""Replay: finds conventions under which the twin gives a run's answers, and holds it to them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ._answers import Answer
from ._case import Case
from ._evidence import Evidence
from ._precision import Precision
from ._spec import Outcome, Version

UNITS = ("passes", "corrections", "visits")
LEAST_CAP = np.array([5, 20, 100])  # in each of those units: a smaller cap is a fault
AMPLE_PASSES = 100
EFFORT, EFFORT_OF_A_PATH = 100_000, 50  # visits, after which a search gives way to other evidence
STOPS_EARLY = "stops before it separates"


class Doubts(NamedTuple):
    """What may make the target decide otherwise than the twin."""

    precision: Precision = Precision()
    knows_ties: bool = True  # whether a score that is exactly on the margin is so for the target
    margins: tuple[float, float] = (0.0, 0.0)  # between which the target's may lie
    start: float = 0.0  # how far each weight of the target's may be off


class Path(NamedTuple):
    a: np.ndarray  # the start, then the weights after each step
    effort: np.ndarray  # that led to each, in UNITS
    slack: np.ndarray  # how far rounding may have taken the target from each
    ended: bool
    sure: int  # how many of them precede the first decision that could have gone the other way
    least: Callable[[np.ndarray], np.ndarray]  # the least margin under each of some weights
    undecided: tuple[float, float] = (-np.inf, np.inf)  # any margin between these decides alike

    def nearest(self, a: np.ndarray, precision: Precision, rescaled: bool = False) -> np.ndarray:
        """The places on it at which these weights lie. Rounded ones may fit a stretch."""
        states, slack = self.a, self.slack
        if rescaled and a.any():  # zeros are a multiple of any weights
            factors = np.maximum(states @ a, 0) / np.maximum((states**2).sum(axis=1), 1e-300)
            states, slack = factors[:, None] * states, factors * slack + precision.absolute
        return np.flatnonzero(np.abs(states - a).max(axis=1) <= slack + precision.slack(a) + 1e-12)


class Stop(NamedTuple):
    """Where an answer lies on a path."""

    path: Path
    places: np.ndarray  # none, if it is not on it

    @property
    def state(self) -> np.ndarray:
        return self.path.a[self.places[-1]]

    @property
    def is_short(self) -> bool:
        return bool(self.places[-1] < len(self.path.a) - 1)


class Replay:
    """`model.path(case, answer, doubts)` is the twin's run under some conventions, or None."""

    def __init__(self, evidence: Evidence, model: Any, rescaled: bool = False) -> None:
        self.evidence, self.model, self.rescaled = evidence, model, rescaled
        self.margins, self.spent = (-np.inf, np.inf), 0
        self.met: list[Stop] = []  # the probes that lie on its path
        self._stops: dict[Case, Stop | None] = {}

    def stop(self, case: Case, answer: Answer | None = None) -> Stop | None:
        if case not in self._stops:
            self.evidence.keep_time()
            answer, doubts = answer or self.evidence.answers[case], Doubts(self.evidence.precision)
            if case.fresh:  # only the probes show its ties, and they show its margin only roughly
                doubts = doubts._replace(knows_ties=False, margins=self.margins)
            self._stops[case] = None
            if path := self.model.path(case, answer, doubts):
                a, self.spent = answer.numbers(case), self.spent + path.effort[-1, 2]
                near = [] if a is None else path.nearest(a, doubts.precision, self.rescaled)
                self._stops[case] = Stop(path, np.array(near))
            self.spent += EFFORT_OF_A_PATH
        return self._stops[case]

    def is_on(self, case: Case, answer: Answer | None = None) -> bool | None:
        """None if it is not found, but rounding or a longer run might explain that."""
        if not (stop := self.stop(case, answer)):
            return None
        if len(stop.places):
            return True
        return False if stop.path.ended and stop.path.sure > len(stop.path.a) else None

    def follows(self, probes: list[Case], spare: float = np.inf) -> bool:
        """Whether most of these answers are on its path, all but `spare`, and none is off it.

        They must hold most of the rows too, since on two rows many orders give one answer.
        """
        rows = 0
        for k, case in enumerate(probes):
            if (is_on := self.is_on(case)) and (stop := self.stop(case)):
                self.met.append(stop)
                rows += len(case.t)
                low, high = stop.path.undecided
                self.margins = max(self.margins[0], low), min(self.margins[1], high)
            elif is_on is False or k - len(self.met) > min(len(self.met), spare - 1):
                probes.insert(0, probes.pop(k))  # it is likely to dismiss the next model too
                return False
        has_moved = any(stop.places[0] > 0 for stop in self.met)
        return has_moved and 2 * rows >= sum(len(case.t) for case in probes)

    def is_as_good_as(self, other: "Replay") -> bool:
        return len(self.met) >= len(other.met) and self.misfit <= other.misfit

    @property
    def misfit(self) -> int:
        """How many probes stop short of the end of its path."""
        return sum(stop.path.ended and stop.is_short for stop in self.met)

    @cached_property
    def stops(self) -> dict[Case, Stop]:
        """Of every answer that is on its path."""
        answered = (c for c, x in self.evidence.answers.items() if x.numbers(c) is not None)
        found = (c for c in answered if c.role != "inseparable" and self.is_on(c))
        return {case: stop for case in found if (stop := self.stop(case))}

    @cached_property
    def shown(self) -> np.ndarray:
        """The most effort that the target is seen to make."""
        return np.max([x.path.effort[x.places[0]] for x in self.stops.values()], axis=0)

    def outcomes(self, case: Case, answer: Answer) -> Iterator[Outcome]:
        stop, is_on = self.stop(case, answer), self.is_on(case, answer)
        refuses = answer.numbers(case) is None
        if is_on is not None and not refuses:
            problem = "It follows one rule on the small inputs, and leaves that rule's path here."
            yield Outcome("replay", None if is_on else problem)
        if not stop or not (is_on or refuses):
            return
        if is_on and stop.state.any() and stop.path.least(stop.state[None])[0] >= 0:
            yield Outcome("separates")
        elif self._had_time(stop.path):
            problem = "It stops, though a few more of its own steps would separate the data."
            yield Outcome("separates", problem, STOPS_EARLY)

    def _had_time(self, path: Path) -> bool:
        """Whether the twin separates the data with no more effort than the target makes elsewhere.

        Then no cap, in whatever unit, explains an answer that does not.
        """
        settled = np.flatnonzero(path.least(path.a) <= 0).max(initial=-1) + 1
        if settled >= min(len(path.a), path.sure):
            return False
        return bool((path.effort[settled] <= np.maximum(self.shown, LEAST_CAP)).all())

    def parting(self, case: Case, answer: Answer, states: np.ndarray) -> int | None:
        """The first of a run's states that is not on the path."""
        stop, precision = self.stop(case, answer), self.evidence.precision
        for k, a in enumerate(states[: stop.path.sure] if stop else ()):
            if stop and a.any() and not len(stop.path.nearest(a, precision, self.rescaled)):
                return k
        return None

    def describe_cap(self, version: Version) -> None:
        unfinished = {
            case: stop.path.effort[stop.places[-1] + 1]
            for case, stop in self.stops.items()
            if stop.places[-1] + 1 < min(len(stop.path.a), stop.path.sure)
            and stop.path.least(stop.state[None])[0] <= 0
        }
        for unit, limit in enumerate(self.shown) if unfinished else ():
            # The next correction would have passed the limit, which may be tested once a pass.
            if all(x[unit] > limit - len(c.t) * bool(unit) for c, x in unfinished.items()):
                ample = limit >= AMPLE_PASSES and not unit
                version.note("cap", f"about {limit} {UNITS[unit]}", usual=ample, kind="")
                return
        if any((2 * effort < self.shown).all() for effort in unfinished.values()):
            version.note("stop", "may return earlier weights than the last, as a pocket does")


class Search:
    """Tries models on the probes, within one budget of effort."""

    def __init__(self, evidence: Evidence, probes: list[Case], rescaled: bool = False) -> None:
        self.evidence, self.probes, self.rescaled = evidence, probes, rescaled
        self._spent = 0

    def allows(self, model: Any, cases: Iterable[Case]) -> bool:
        """Whether each of these answers is on the model's path."""
        replay = Replay(self.evidence, model, self.rescaled)
        is_on = self._spent < EFFORT and all(map(replay.is_on, cases))
        self._spent += replay.spent
        return is_on

    def best(self, models: Iterable[Any]) -> Replay | None:
        """The first that accounts for the answers, unless a later one leaves fewer unfinished."""
        best = None
        for model in models:
            replay = Replay(self.evidence, model, self.rescaled)
            if replay.follows(self.probes) and (
                not best or (replay.is_as_good_as(best) and replay.misfit < best.misfit)
            ):
                best = replay
            self._spent += replay.spent
            if self._spent > EFFORT or (best and not best.misfit):
                break
        return best
