"""A perceptron whose answers lie on the path of one rule."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._answers import Answer
from .._case import Case
from .._evidence import Pair
from .._spec import Outcome, Version, holds
from ._rule import DECAYS, MOST_PASSES, ORDERS, TIES, UNITS, Path, Rule
from ._traits import DATA_STARTS, Traits

STOPS_EARLY = "stops before it separates"
FEWEST = (5, 20)  # passes and corrections: a cap below both is no cap but a fault
AMPLE_PASSES = 100
RIVALS = 12  # rules that fit the probes, of which the best is taken
EFFORT = 200_000  # visits, after which the search gives way to the properties

NamedStart = tuple[str, Callable[[Case, Answer | None], np.ndarray | None]]


class Stop(NamedTuple):
    """Where an answer lies on a path. Rounded weights may fit a stretch of it."""

    path: Path
    first: int
    last: int

    @property
    def at_the_end(self) -> bool:
        return self.path.ended and self.last == len(self.path.a) - 1


def starts(traits: Traits) -> Iterator[NamedStart]:
    measured = traits.start(traits.pairs[-1][0]) if traits.measured else None
    values = {float(f"{v:.6g}") for v in traits.unused} or {0.0, 1.0}
    for w in values if len(values) == 1 or not len(traits.unused) else ():
        for w0 in dict.fromkeys([w, 0.0, 1.0, -1.0]):
            if measured is not None and not np.allclose(measured, [w] * (len(measured) - 1) + [w0]):
                continue
            words = f"every weight {w:g}, the bias {w0:g}" if w or w0 else "zeros"
            yield words, lambda c, _, w=w, w0=w0: np.append(np.full(c.X.shape[1], w), w0)  # type: ignore[misc]
    if traits.measured or traits.told:
        yield "not zeros, and read from its answers", traits.start
    for words, start in DATA_STARTS.items() if not (traits.unused.any() or traits.scaled) else ():
        yield words, lambda c, _, start=start: start(c)  # type: ignore[misc]


class Replay(Version):
    confirmed = "replay"

    def __init__(self, traits: Traits, rule: Rule, start: NamedStart) -> None:
        super().__init__(traits.evidence)
        self.traits, self.rule, self.start = traits, rule, start
        self.stops: dict[Case, Stop] = {}
        self.visits, self.endless, self.blind = 0, 0, np.inf

    def locate(self, case: Case, a: np.ndarray, answer: Answer | None = None) -> Stop | bool:
        """Otherwise, whether the answer is sure to be off the path."""
        if (start := self.start[1](case, answer)) is None:
            return False
        path = self.rule.path(case, start, MOST_PASSES if self.rule.bias_step else 40)
        self.visits += path.effort[-1, 2] + 40
        sizes = np.abs(path.a).max(axis=1)
        slack = self.precision.absolute + self.precision.relative * sizes + 1e-12
        slack += 1e-7 * np.cumsum(sizes)  # float32 rounds each sum
        (near,) = np.nonzero(np.abs(path.a - a).max(axis=1) <= slack)
        if len(near) and (near[-1] < path.sure - 1 or near[-1] == len(path.a) - 1):
            return Stop(path, near[0], near[-1])
        self.endless += not path.ended and bool(self.rule.bias_step)
        # A margin too small for the probes to show may decide a sample that is barely right.
        unsure = path.sure <= len(path.a) or (case.fresh and path.nearest < self.blind)
        return path.ended and not unsure

    def follows(self, probes: list[Pair]) -> bool:
        for k, (case, a) in enumerate(probes):
            stop = self.locate(case, a) or self.endless > len(probes) / 8
            if isinstance(stop, Stop):
                self.stops[case] = stop
                self.blind = min(self.blind, stop.path.nearest)
            elif stop or (k >= 5 and not self.stops):
                probes.insert(0, probes.pop(k))  # it is likely to dismiss the next rule too
                return False
        moved = [stop for stop in self.stops.values() if stop.last > 1]
        return len(self.stops) > len(probes) / 3 and len(moved) >= min(3, len(probes) // 4)

    def could_give(self, pairs: list[Pair]) -> bool:
        return not any(self.locate(case, a) is True for case, a in pairs)

    def misfit(self) -> tuple[int, int]:
        unfinished = [s for s in self.stops.values() if s.path.ended and not s.at_the_end]
        early = sum(stop.path.effort[stop.last, 0] < FEWEST[0] for stop in unfinished)
        return early + len(unfinished) * (not self._cap()), -len(self.stops)

    def _longest(self) -> np.ndarray:
        return np.max([s.path.effort[s.first] for s in self.stops.values()], axis=0)

    def _unfinished(self) -> list[tuple[Case, Stop]]:
        return [
            (case, stop)
            for case, stop in self.stops.items()
            if stop.last < len(stop.path.a) - 1 and (case.Y @ stop.path.a[stop.last]).min() <= 0
        ]

    def _cap(self) -> tuple[int, int] | None:
        """A unit, and a limit in it that accounts for every unfinished answer."""
        unfinished = self._unfinished()
        for unit, limit in enumerate(self._longest()):
            if all(self._is_at(unit, limit, *pair) for pair in unfinished):
                return unit, limit
        return None

    @staticmethod
    def _is_at(unit: int, limit: int, case: Case, stop: Stop) -> bool:
        """The next correction would have passed the limit, which may be tested once a pass."""
        following = stop.path.effort[min(stop.last + 1, len(stop.path.a) - 1), unit]
        return bool(following > limit - (len(case.t) if unit else 0))

    def settle(self, usual: Rule, otherwise: Callable[[], Version]) -> "Replay":
        """Reads the cap from every answer, and words the conventions."""
        self._otherwise, self._off = otherwise, set()
        for case, a in self.traits.pairs:
            stop = self.stops.get(case) or self.locate(case, a)
            if isinstance(stop, Stop):
                self.stops[case] = stop
            elif stop:
                self._off.add(case)
        self.cap, self.longest = self._cap(), self._longest()
        if not self.cap:
            self.note("stop", "may return earlier weights than the last, as a pocket does")
        elif self._unfinished():
            unit, limit = self.cap
            ample = limit >= AMPLE_PASSES and not unit
            self.note("cap", f"about {limit} {UNITS[unit]}", usual=ample, kind="")
        self._describe(usual)
        stops = ((a, self.stops.get(c)) for c, a in self.traits.pairs if not c.fresh)
        self.note_rounding((a, stop.path.a[stop.last]) for a, stop in stops if stop)
        return self

    def _describe(self, usual: Rule) -> None:
        rule = self.rule
        words = {
            "order": ORDERS[rule.order],
            "rate": f"{rule.rate:g}",
            "margin": f"{rule.margin:g}",
        }
        if rule.bias_step:
            words["bias_step"] = f"{rule.bias_step} times the rate".removeprefix("1.0 times ")
        if rule.step == "fixed":
            words |= {"tie": TIES[rule.tie], "decay": DECAYS[rule.decay]}
        if usual.step != "fixed":
            words["step"] = {
                "relax": "in proportion to the shortfall from the margin",
                "past": "the shortfall from the margin, and the rate besides",
                "absolute": "the least whole multiple that corrects the sample",
                "fixed": "set by a schedule",
            }[rule.step]
            words["until"] = {
                "separated": "every sample is on its own side",
                "clean": "every sample reaches the margin",
                "mistakes": "every sample is on its own side, correcting only mistakes",
            }[rule.until]
        for topic, text in words.items():
            self.note(topic.replace("_", " "), text, usual=vars(rule)[topic] == vars(usual)[topic])
        self.note("start", self.start[0], usual=self.start[0] == "zeros")

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if case.role == "inseparable":
            return
        if answer.a is None:
            if (start := self.start[1](case, answer)) is not None:
                needless = self._had_time(case, self.rule.path(case, start))
                yield holds(
                    "separates", not needless, "It gives up on separable data.", STOPS_EARLY
                )
            return
        stop = self.stops.get(case) or case in self._off or self.locate(case, answer.a, answer)
        if stop is True:
            problem = "It follows one rule on the small inputs, and leaves that rule's path here."
            yield Outcome("replay", problem)
        if not isinstance(stop, Stop):
            yield from self._otherwise().judge(case, answer)
            return
        yield from (Outcome("rule"), Outcome("replay"))
        margins = case.Y @ stop.path.a[stop.last]
        if (margins >= 0).all() and margins.any():
            yield Outcome("separates")
        elif self._had_time(case, stop.path):
            problem = f"It stops after {stop.last} corrections, though more would separate it."
            yield Outcome("separates", problem, STOPS_EARLY)
        if stop.at_the_end and answer.predictions is not None and margins.min() == 0:
            wrong = answer.predictions[: len(case.t)] != case.t
            problem = "Training accepts a score of 0 that prediction puts in the other class."
            name = "ties differ between training and prediction"
            yield holds("predictions", not wrong.any() or margins[wrong].any(), problem, name)

    def _had_time(self, case: Case, path: Path) -> bool:
        """Whether the rule separates the case within what the target does elsewhere, or must."""
        (wrong,) = np.nonzero((path.a @ case.Y.T).min(axis=1) <= 0)
        settled = wrong.max(initial=-1) + 1
        if settled >= min(len(path.a), path.sure):
            return False
        needed = path.effort[settled]
        if self.cap and self._unfinished():
            unit, limit = self.cap
            if not unit and limit < FEWEST[0]:
                return bool(needed[0] <= FEWEST[0])
            return bool(needed[unit] < limit or (needed[0] <= FEWEST[0] and needed[2] <= 20))
        within = (needed[:2] <= np.maximum(self.longest[:2], (2 * FEWEST[0] - 1, FEWEST[1]))).all()
        return bool(within and (self.cap is None or needed[2] <= max(self.longest[2], 200)))


def search(traits: Traits, rules: Callable[[NamedStart], Iterable[Rule]]) -> Replay | None:
    """The rule that best accounts for the answers to the probes, if any does."""
    probes = [(c, a) for c, a in traits.pairs if not c.fresh and c.role != "counter"]
    probes.sort(key=lambda pair: (pair[0].role not in ("opposed", "probe"), pair[0].size))

    def fitting() -> Iterator[Replay]:
        spent = 0
        for start in starts(traits):
            for rule in rules(start):
                replay = Replay(traits, rule, start)
                if replay.follows(probes):
                    yield replay
                    if not replay.misfit()[0]:
                        return
                if (spent := spent + replay.visits) > EFFORT:
                    return

    return min(islice(fitting(), RIVALS), key=Replay.misfit, default=None)
