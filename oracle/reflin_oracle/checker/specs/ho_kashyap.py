"""Ho-Kashyap. A refusal claims that the data is not separable; weights claim nothing more than they
show, since a run that reaches its cap is undecided."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ... import textbook
from .._answers import Answer
from .._case import INSEPARABLE, Case, Draw
from .._evidence import Evidence
from .._spec import Mutant, Outcome, Spec, Version, holds
from . import _kashyap_inputs
from ._direct import OTHER_METHODS, least_squares, length, normal_matrix, printing
from ._kashyap_path import FEW_STEPS, Path, is_easy, path
from ._kashyap_start import OwnStart

RATES = (0.5, 1, 0.1, 0.9, 0.25, 0.2, 0.3, 0.4, 0.6, 0.7, 0.75, 0.8, 0.05, 0.04, 0.01, 0.99, 1.5, 2)
TOO_FAST = (3, 4, 5, 10)  # 2 is the greatest rate, 1, with the gradient's factor of 2
CURVES = [(c, False) for c in (1, 0.5, 0.125, 0.75, 0.25, 0.875, 0.625)] + [(1, True), (0.5, True)]
LONGEST = 400  # steps
SEPARABLE = ("square", "plain", "scaled", "again", "quick", "slow", "copies")
NO_TEST = 'It has no test for "not separable": at its cap it returns weights that claim nothing.'
UNREAD = (
    "It starts from an a of its own, and that path could not be followed. "
    "Start from a = 0 or a = Y⁺b, and check it again."
)

Rise = Callable[[int], int]


class Stop(NamedTuple):
    step: int
    separates: int
    miss: float


class HoKashyap(Version):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self.random = evidence.differ("cloud-2", "cloud-2-again")
        squares = [case.Y @ a for case, a in evidence.weights("square")]
        seen = np.concatenate(squares or [[1.0]])
        self.low, self.high = float(seen.min()), float(seen.max())
        level = float(f"{np.median(seen):.2g}")
        steady = all(
            self.precision.same(a, level * least_squares(c)) for c, a in self._squares(False)
        )
        self.level = level if steady and level > 0 else None
        self.shown = {len(b): tuple(b) for b in squares if b.min() > 0 and not self.level}
        if self.random or not all(self._first_step_fits(*p) for p in evidence.weights("plain")[:2]):
            self.shown = {}
        self.rate, self.stops = self._rate()
        self.late = any(s.step != s.separates for s in self.stops.values())
        self.goes_on = any(s.step > s.separates for s in self.stops.values())
        self._describe()

    def _squares(self, fresh: bool) -> list[tuple[Case, np.ndarray]]:
        return self.evidence.weights("square", fresh=fresh)

    def start(self, case: Case, answer: Any = None, rate: Any = None) -> tuple[float, ...] | None:
        told = (answer or self.evidence.answers.get(case, Answer())).start
        if told is not None and len(told) == len(case.t) and told.min() > 0:
            return tuple(told)
        return (self.level,) * len(case.t) if self.level else self.shown.get(len(case.t))

    def _first_step_fits(self, case: Case, a: np.ndarray) -> bool:
        """Whether the b that a square input showed serves other inputs of that size too."""
        return not self.start(case) or any(self._locate(case, a, rate) for rate in RATES)

    def _miss(self, case: Case, a: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Of the scores, less what the printing explains, as a share of their length."""
        G, off = normal_matrix(case), points - a
        misses = np.sqrt(np.maximum(np.einsum("ij,jk,ik->i", off, G, off), 0))
        return (misses - printing(self.precision, G, a)) / (length(G, a) or 1e-300)

    def _locate(self, case: Case, a: np.ndarray, rate: float, answer: Any = None) -> Stop | None:
        if not (start := self.start(case, answer, rate)):
            return None
        for steps in (FEW_STEPS, 60, LONGEST) if case.X.size < 700 else (FEW_STEPS, 60):
            found = path(case, start, rate, steps)
            misses = self._miss(case, a, found.a)
            on_time = found.separates < len(misses) and misses[found.separates] < 2e-4
            step = found.separates if on_time else int(misses.argmin())
            if on_time or (misses[step] < 2e-4 and step < steps - 1) or step < steps // 2:
                break
        # Late in a run the path is a straight line, along which a longer run goes on.
        onward = found.a[-1] - found.a[-len(found.a) // 20]
        beyond = step == LONGEST - 1 and self.precision.along(a - found.a[-1], onward)
        return Stop(step, found.separates, misses[step]) if beyond or misses[step] < 2e-4 else None

    def _rate(self) -> tuple[float | None, dict[Case, Stop]]:
        probes = self.evidence.weights("quick", "plain", fresh=False)
        pairs = sorted(probes, key=lambda pair: pair[0].role != "quick")
        fits: list[Any] = []
        for rate in (*RATES, *TOO_FAST):
            stops = {}
            for case, a in (pair for pair in pairs if self.start(pair[0], rate=rate)):
                if not (stop := self._locate(case, a, rate)):
                    break
                stops[case] = stop
            else:
                if not stops:
                    continue
                late = sum(stop.step != stop.separates for stop in stops.values())
                fits.append(
                    (late, max([1e-9, *(s.miss for s in stops.values())]), len(fits), stops, rate)
                )
                if fits[-1][:2] == (0, 1e-9):
                    break
        *_, stops, best = min(fits, default=({}, None))
        return (best, stops) if any(stop.step for stop in stops.values()) else (None, {})

    def _describe(self) -> None:
        words = f"{self.level:g}" if self.level else "drawn at random"
        self.note("starting b", words, usual=self.level == 1)
        if not self.rate:
            self.note("path", "fits no known rule: b may start at random, or the rate may vary")
        elif self.late:
            self.note("stop", "goes on after Ya > 0, or has a small cap")
        else:
            self.note("rate", f"{self.rate:g}", usual=self.rate == 0.5)
            self.note("stop", "as soon as Ya > 0", usual=True)
            pairs = (
                (c, a, self.stops[c].step) for c, a in self.evidence.weights() if c in self.stops
            )
            self.note_rounding(
                (a, path(c, self.start(c), self.rate, k + 1).a[k]) for c, a, k in pairs
            )
        if self.rate and self.level:
            self.confirmed = "replay"
        elif not self.level:
            self.unchecked.append("Its starting b is not known. Give it as `start` in each reply.")
        if self.rate in TOO_FAST and not self.late:
            problem = f"b rises at a rate of {self.rate}."
            self.flaws.append(
                (next(iter(self.stops)), Outcome("rule", problem, "the rate is above 1"))
            )
        self._judge_refusals()

    def _judge_refusals(self) -> None:
        answers, having = self.evidence.answers, self.evidence.having
        gave_up = [c for c in having(*SEPARABLE) if answers[c].fault == "refused"]
        if gave_up:
            self.note("cap", 'it is reported as "not separable"', kind="refuses")
            self.warnings.append(
                f"It gives up at its cap, so its refusal proves nothing: it refuses "
                f"{gave_up[0].id!r}, which is separable."
            )
        clear, zeros = (
            [c for c in having(role) if answers[c].a is not None] for role in INSEPARABLE
        )
        if clear and len(clear) == len(having("inseparable")):
            self.note("refusal", "never")
            self.warnings.append(NO_TEST)
        # Rounding decides the sign of a zero error, and a random b only tends to one.
        elif self.level and (clear or len(zeros) >= max(len(having("zeros")) - 1, 3)):
            problem = "The first step proves that this is not separable, but weights came back."
            name = None if clear else "gives up only when every e_i < 0"
            self.flaws.append(((clear or zeros)[0], Outcome("verdict", problem, name)))

    def _trials(self, case: Case, steps: int) -> list[Path]:
        """Runs like the target's."""
        rate = min(self.rate, 1) if self.rate else 0.1
        if start := self.start(case):
            return [path(case, start, rate, steps)]
        draws = (Draw(seed).uniform(1, len(case.t))[0] / 2 + 0.5 for seed in range(6))
        low = max(self.low, 0) / 2
        return [path(case, tuple(low + 1e-3 + (self.high - low) * u), rate, steps) for u in draws]

    @cached_property
    def _longest(self) -> int:
        """The steps that it has been seen to take, or must."""
        steps = [int(0.8 * stop.step) for stop in self.stops.values()]
        return min(max([FEW_STEPS if self.rate else 4 * FEW_STEPS, *steps]), 60)

    def _should_end(self, case: Case) -> bool:
        return all(run.separates < self._longest for run in self._trials(case, self._longest))

    @cached_property
    def _stops_on_the_error(self) -> bool:
        """Then every answer has margins near b."""
        pairs = self.evidence.weights("quick", "plain", fresh=False)
        near_b = [(c.Y @ a).min() > 0.8 * self.low for c, a in pairs]
        return self.goes_on or (
            not self.rate and all(near_b) and any(c.role == "quick" for c, _ in pairs)
        )

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (a := answer.a) is None:
            yield from self._judge_refusal(case)
            return
        if case.role != "slow" and np.abs(case.Y @ a).max() > 20 * self.high:
            runs = self._trials(case, 60)
            most = max(np.abs(run.a @ case.Y.T).max() for run in runs)
            problem = "The scores grow beyond anything that b can reach."
            yield holds("rule", np.abs(case.Y @ a).max() < 50 * most, problem)
        if case.role not in SEPARABLE:
            return
        yield Outcome("verdict")
        if self.precision.separates(case, a):
            yield Outcome("separates")
        elif self._should_end(case):
            problem = "A few steps separate this input, but these weights do not."
            on_path = self.rate and self._locate(case, a, self.rate, answer)
            yield Outcome("separates", problem, "stops before it separates" if on_path else None)
        if case.role != "slow":
            yield from self._judge_scores(case, a)
            yield from self._judge_path(case, answer, a)

    def _judge_refusal(self, case: Case) -> Iterator[Outcome]:
        if case.role not in SEPARABLE:
            yield Outcome("verdict")
            return
        needless, name = self._should_end(case), None
        if needless and self._stops_on_the_error:
            steps = 100 if case.X.size < 700 else FEW_STEPS
            needless = all(run.errors[-1] < 1e-3 for run in self._trials(case, steps))
        if case.role == "square" and len(case.t) == 2:
            name = "a solution is missed, as by testing e == 0 exactly"
        elif case.role == "plain" and self.evidence.weights("inseparable", "quick"):
            name = "it refuses data that its own weights separate: test Ya > 0 first"
        elif case.role == "quick" and not case.fresh:
            name = "it gives up too soon: at a small cap, or as soon as some e_i < 0"
        yield holds("verdict", not needless, "It calls separable data not separable.", name)

    def _judge_scores(self, case: Case, a: np.ndarray) -> Iterator[Outcome]:
        """What holds because b starts without regard to the features."""
        scores, slack = case.Y @ a, self.precision.score_slack(a, case.X)
        if case.role in ("square", "copies"):
            # Each score is the mean of its copies' targets, which may then rise to their largest.
            room = (
                0 if self.level else (self.high - self.low) / 2 + (len(self.shown) < 2) * self.high
            )
            low, high = max(self.low - room, 0), self.high + 4 * room
            low, high = (self.level,) * 2 if self.level else (low, high)
            inside = ((scores >= low - 3 * slack) & (scores <= high + 3 * slack)).all()
            yield holds("rule", inside, "Here Ya is the starting b, whatever the features are.")
        original = self.evidence.original(case)
        if case.role == "scaled" and original and not self.random:
            before = original[0].Y @ original[1]
            alike = (np.abs(scores - before) <= 2 * slack + 0.02 * np.abs(before).max()).all()
            yield holds(
                "rule", alike, "A change of coordinates changes the scores, so a is not Y⁺b."
            )

    def _judge_path(self, case: Case, answer: Answer, a: np.ndarray) -> Iterator[Outcome]:
        if not (start := self.start(case, answer)) or case.role == "scaled":
            return
        if self.rate and self._locate(case, a, self.rate, answer):
            yield from (Outcome("rule"), Outcome("replay"))
        elif self.rate and not self.late and self._should_end(case):
            problem = "It follows one rule on the small inputs, and leaves that rule's path here."
            yield Outcome("replay", problem)
        else:
            yield from self._judge_curve(case, start, a)

    def _judge_curve(
        self, case: Case, start: tuple[float, ...], a: np.ndarray
    ) -> Iterator[Outcome]:
        """Every rate, fixed or falling, follows much the same curve."""
        if (case.Y @ a).min() > 0.9 * (case.Y @ path(case, start, 1, 60).a[-1]).min():
            return  # further along it than it is followed here
        shares = np.linspace(0, 1, 32, endpoint=False)[:, None, None]
        for rate, decays in CURVES:
            points = path(case, start, rate, 60, decays=decays).a
            between = (points[:-1] + shares * np.diff(points, axis=0)).reshape(-1, len(a))
            if self._miss(case, a, between).min() < 0.008:
                yield Outcome("rule")
                return
        yield Outcome("rule", "These weights are not on the way that b's rise leads.")


class FromItsOwnA(HoKashyap):
    """Its first step makes b depend on the features, so only a replay can judge it."""

    rate = None

    def __init__(self, evidence: Evidence, own: OwnStart) -> None:
        self.own = own
        super().__init__(evidence)

    def start(self, case: Case, answer: Any = None, rate: Any = None) -> tuple[float, ...] | None:
        return self.own.first_b(case, rate) if (rate := rate or self.rate) else None

    def _describe(self) -> None:
        widths = {case.X.shape[1] for case in self.evidence.having("plain", "quick")}
        starts = [self.own.read(d, self.rate) for d in sorted(widths)] if self.rate else [None]
        self.doubt = UNREAD * (None in starts)
        if starts[0]:
            self.level = starts[0].b
            super()._describe()
            self.note("starting b", f"{self.level:.4g}, then raised by a first step from its own a")

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        return super().judge(case, answer) if self.start(case) else ()

    def _judge_scores(self, case: Case, a: np.ndarray) -> Iterator[Outcome]:
        return iter(())

    def _judge_refusal(self, case: Case) -> Iterator[Outcome]:
        """The usual names would be wrong if it tests the errors of a₀."""
        return (outcome._replace(name=None) for outcome in super()._judge_refusal(case))


def identify(evidence: Evidence) -> Version:
    usual, own = HoKashyap(evidence), OwnStart(evidence)
    if usual.fits(fresh=False) and usual.fits(fresh=True):
        return usual
    widths = [case.X.shape[1] for case, _ in evidence.weights("plain", fresh=False)]
    return FromItsOwnA(evidence, own) if widths and own.shows(max(widths), usual.high) else usual


RISES: dict[str, Rise] = {
    "b is stepped the wrong way": lambda e: -e - abs(e),
    "b follows the negative errors": lambda e: e - abs(e),
    "b rises for the negative errors": lambda e: abs(e) - e,
    "b rises by |e|, not by e + |e|": abs,
}


def mutants(version: Any) -> dict[str, Mutant]:
    def wrong_path(rise: Rise, case: Case) -> np.ndarray | None:
        start = version.start(case) if isinstance(version, HoKashyap) else None
        rates = (0.5, 1, 0.1, 0.9)
        return np.vstack([path(case, start, c, 60, rise).a for c in rates]) if start else None

    return {
        **{name: other for name, other in OTHER_METHODS.items() if other is not least_squares},
        "b never rises, which leaves least squares": least_squares,
        **{name: partial(wrong_path, rise) for name, rise in RISES.items()},
    }


SPECS = [
    Spec(
        "ho-kashyap",
        twin=lambda case: textbook.ho_kashyap(case.X, case.t, max_steps=20),
        checks=("verdict", "separates", "rule", "replay"),
        topics=("bias", "cap", "rate", "refusal", "starting b", "stop"),
        inputs=_kashyap_inputs.inputs,
        inputs_of_classes=_kashyap_inputs.inputs_of_classes,
        admits=_kashyap_inputs.admits,
        identify=identify,
        mutants=mutants,
        hard=("hk_offset_1e4", "hk_offset_1e8", "hk_same_point_in_cloud", "hk_tiny_margin"),
        is_easy=is_easy,
        needs_ones=True,
        hints=("kashyap", "lmse", "(^|_)hk"),
    )
]
