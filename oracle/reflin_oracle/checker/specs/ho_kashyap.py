"""Ho-Kashyap. A refusal claims that the data is not separable; weights claim nothing more than they
show, since a run that reaches its cap is undecided."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from ... import textbook
from ...textbook._misprints import RISES
from .._answers import Answer
from .._blame import blame, is_multiple
from .._case import INSEPARABLE, Case
from .._evidence import Evidence
from .._precision import shortest
from .._spec import Fault, Outcome, Spec, Version, holds
from .._steps import Stepper
from ..inputs import kashyap
from ..inputs.probes import STRETCH
from . import _direct, least_squares
from ._kashyap_steps import (
    FASTEST,
    FEW_STEPS,
    LONGEST,
    Rising,
    Stop,
    gauge,
    inverse,
    misses,
    path,
    stop_on,
)

SLOW = ("slow", "thin")
SEPARABLE = ("square", "plain", "scaled", "again", "quick", "gauge", "copies", *SLOW)
NO_TEST = 'It has no test for "not separable": at its cap it returns weights that claim nothing.'
REFUSES = "It calls separable data not separable."
UNSEEN = "Its steps were not seen. Give its first b as `start`, and each a as `trace`."


class HoKashyap(Version):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self.level, rates = self._level(), [0.5, 1.0]
        for case, a in evidence.weights("gauge"):
            if start := self.start(case):
                is_on_its_way, measured = gauge(case, start, a, self.precision)
                problem = "These weights are not on the way that b's rise leads."
                self.flaws.append((case, holds("rule", is_on_its_way, problem)))
                rates = [*measured, *rates]
        self.rate, self.stops = self._replay(rates)
        self.is_replayed = bool(self.rate) and not any(stop.is_late for stop in self.stops)
        self._describe()
        self.flaws += self._judge_refusals()

    def _level(self) -> float | None:
        """On a square input Ya = b, so a b that starts alike for every row shows."""
        if not (squares := self.evidence.weights("square", fresh=False)):
            return None
        level = float(np.median(np.concatenate([case.Y @ a for case, a in squares])))
        level = shortest(level, 2e-4 * level + 8 * self.precision.absolute)
        off = max(
            misses(c, a, level * inverse(c).sum(axis=1), self.precision)[0] for c, a in squares
        )
        # From an a of its own, long rows raise b before the first a = Y⁺b.
        long = (
            c.Y @ a - self.precision.score_slack(a, c.X) for c, a in self.evidence.weights("steep")
        )
        return level if level > 0 >= off and all(b.max() < 2 * level for b in long) else None

    def start(self, case: Case, answer: Answer | None = None) -> tuple[float, ...] | None:
        told = (answer or self.evidence.answers[case]).start
        if told is not None and len(told) == len(case.t) and told.min() > 0:
            return tuple(told)
        return (self.level,) * len(case.t) if self.level else None

    def _replay(self, rates: list[float]) -> tuple[float | None, list[Stop]]:
        """The rate under which the twin gives its answers; if several do, the most punctual."""
        pairs = [
            *self.evidence.weights("quick", fresh=False),
            *self.evidence.weights("plain", fresh=False),
        ]
        found: dict[float, list[Stop]] = {}
        for rate in dict.fromkeys(rates):
            stops = (stop_on(c, self.start(c), rate, a, self.precision) for c, a in pairs)
            met = [stop for stop in takewhile(bool, stops) if stop]
            if len(met) == len(pairs) and any(stop.step for stop in met):
                found[rate] = met
                if not any(stop.is_late for stop in met):
                    return rate, met
        return next(iter(found.items()), (None, []))

    @cached_property
    def stepper(self) -> Stepper | None:
        quick = [c for c in self.evidence.having("quick", "gauge", "slow") if not c.fresh]
        stepper = Stepper(self.evidence, quick[::-1], Rising, companions=True)
        return stepper if isinstance(stepper.law, Rising) and stepper.law.shows_b else None

    def _describe(self) -> None:
        unknown = "drawn at random, or raised by a first step from its own a"
        self.note("starting b", f"{self.level:g}" if self.level else unknown, usual=self.level == 1)
        if self.is_replayed:
            self.confirmed = "replay"
            self.note("rate", f"{self.rate:g}", usual=self.rate == 0.5)
            self.note("stop", "as soon as Ya > 0", usual=True)
            return
        # Where least squares separates the data, a run that stops on Ya > 0 takes one step.
        firsts = [(c, a, b) for c, a in self.evidence.weights("plain") if (b := self.start(c))]
        self.goes_on = any(
            misses(c, a, inverse(c) @ b, self.precision)[0] > 0 for c, a, b in firsts
        )
        if self.rate or self.goes_on:
            self.note("stop", "goes on after Ya > 0, or has a small cap")
        else:
            self.note("path", "fits no known rule: b may start at random, or the rate may vary")
        if self.stepper and isinstance(law := self.stepper.law, Rising):
            self.confirmed = "steps"
            if law.rates and np.ptp(law.rates) < 0.02 * law.rates[0]:
                self.note("rate", rate := f"{np.median(law.rates):.3g}", usual=rate == "0.5")
        elif not self.rate:
            self.unchecked.append(UNSEEN)
            if name := self.diagnosis():
                wrong = Outcome("rule", "Its answers are those of a wrong rule.", name)
                self.flaws.append((self.evidence.having("quick")[0], wrong))
            self.flaws += _direct.solves_inequalities(self.evidence) * (not self.level)
            done = [self.precision.separates(*x) for x in self.evidence.weights("quick", "plain")]
            if 3 * sum(done) < 2 * len(done):
                self.doubt = f"Its answers follow no known path. {UNSEEN}"

    def _judge_refusals(self) -> Iterator[tuple[Case, Outcome]]:
        answers, having = self.evidence.answers, self.evidence.having
        name: str | None
        if gave_up := [c for c in having(*SEPARABLE) if answers[c].fault == "refused"]:
            self.note("cap", 'it is reported as "not separable"', kind="refuses")
            self.warnings.append(
                f"It gives up at its cap, so its refusal proves nothing: it refuses "
                f"{gave_up[0].id!r}, which is separable."
            )
            if any(not self.precision.separates(*pair) for pair in self.evidence.weights(*SLOW)):
                problem = f"{REFUSES} That is not its cap, at which it returns weights."
                yield gave_up[0], Outcome("verdict", problem)
            elif self.evidence.weights("plain") and all(
                answers[c].a is None or (c.Y @ inverse(c).sum(axis=1)).min() > 0
                for c in having("quick", "gauge")
            ):  # it never gets further than least squares
                name = "it gives up too soon: at a small cap, or as soon as some e_i < 0"
                yield having("quick")[0], Outcome("verdict", REFUSES, name)
        clear, zeros = ([c for c, _ in self.evidence.weights(role)] for role in INSEPARABLE)
        if clear and len(clear) == len(having("inseparable")):
            self.note("refusal", "never")
            self.warnings.append(NO_TEST)
        # Rounding decides the sign of a zero error, and a random b only tends to one.
        elif self.level and (clear or len(zeros) >= max(len(having("zeros")) - 1, 3)):
            problem = "The first step proves that this is not separable, but weights came back."
            name = None if clear else "gives up only when every e_i < 0"
            yield (clear or zeros)[0], Outcome("verdict", problem, name)
        if self.rate and self.rate > FASTEST:
            problem = f"b rises at a rate of {self.rate:g}."
            yield having("quick")[0], Outcome("rule", problem, "the rate is above 1")

    def _should_end(self, case: Case, answer: Answer) -> bool:
        """Whether its own run separates the case within the steps that it takes elsewhere."""
        if case.role in ("square", "copies"):
            return True  # there Ya is b, or a mean of its entries
        if not (start := self.start(case, answer)):
            return False
        steps = max([FEW_STEPS, *(min(stop.step, 60) for stop in self.stops)])
        if self.is_replayed:
            return path(case, start, self.rate, steps + 1).separates < steps
        return path(case, start, 1.0, 1).separates == 0 and not (self.goes_on and answer.a is None)

    def _made(self, case: Case) -> tuple[float, bool]:
        """The steps that it was seen to take, and whether those were all."""
        traces = self.stepper.traces(case, far=True) if self.stepper and self.evidence.watch else []
        return (len(traces[0].steps), traces[0].is_whole) if traces else (0, False)

    def _ends_too_soon(self, case: Case, answer: Answer) -> bool:
        """A tolerance may end a slow run with weights, but only a cap may end it with a refusal."""
        if self._should_end(case, answer):
            return True
        if answer.a is not None and (case.role in SLOW or self.is_replayed):
            return False
        made, is_whole = self._made(case)
        longer = (self._made(c)[0] / 2 for c in self.evidence.having(*SLOW) if answer.a is None)
        return is_whole and (made < FEW_STEPS - 1 or any(made < other for other in longer))

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        a, start = answer.a, self.start(case, answer)
        if a is not None and case.role == "steep" and (squares := self.evidence.weights("square")):
            short = max(np.abs(c.Y @ x).max() for c, x in squares)
            problem = "The scores grow with the square of the samples, so a is not Y⁺b."
            yield holds("rule", np.abs(case.Y @ a).max() <= 8 * STRETCH * short, problem)
        if case.role not in (*SEPARABLE, "own"):
            yield Outcome("verdict")
            return
        stop = None
        if a is not None and case.role not in SLOW:
            if self.rate and (stop := stop_on(case, start, self.rate, a, self.precision)):
                yield from (Outcome("rule"), Outcome("replay"))
            elif self.stepper and (traces := self.stepper.traces(case, answer)):
                yield self.stepper.outcome("rule", case, traces)
            if (
                self.is_replayed
                and not stop
                and case.role != "scaled"
                and self._should_end(case, answer)
            ):
                problem = (
                    "It follows one rule on the small inputs, and leaves that rule's path here."
                )
                yield Outcome("replay", problem)
        if a is not None and self.precision.separates(case, a):
            yield from (Outcome("verdict"), Outcome("separates"))
        elif case.role != "own" and self._ends_too_soon(case, answer):
            if a is None:
                is_exact = (
                    case.role == "square"
                    and len(case.t) == 2
                    and not self.evidence.weights("plain")
                )
                yield Outcome(
                    "verdict",
                    REFUSES,
                    "a solution is missed, as by testing e == 0 exactly" if is_exact else None,
                )
            else:
                problem = "A few steps separate this input, but these weights do not."
                yield Outcome("separates", problem, "stops before it separates" if stop else None)

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        if not (watch := self.evidence.watch) or case.role in INSEPARABLE:
            return None
        if self.stepper and (fault := self.stepper.first_fault(case)):
            return fault
        if not (self.level or self.stepper):  # so the first a may not be Y⁺b
            wide = next((c for c in self.evidence.having("plain") if c.X.shape[1] > 1), case)
            if fault := blame(self.evidence, wide, least_squares.working(wide), first_only=True):
                return fault
        if not (watched := watch(case, lines=3000).watched) or not watched.is_whole:
            return None
        usual = inverse(case).sum(axis=1)
        firsts = (
            is_multiple(c.value.ravel(), np.roll(usual, k)) for c in watched.changes for k in (0, 1)
        )
        if self.level and not any(firsts):
            return None  # it went wrong before any test
        way_out = watched.last(ast.Break, since=len(watched.path) - 4) or watched.last(ast.Return)
        test = way_out and watched.test_of(way_out)
        words = "This test ends the run, though more steps would separate the data."
        return Fault(words, test, watched.source(test)) if test else None

    def diagnosis(self) -> str | None:
        pairs = self.evidence.weights("quick", fresh=False)
        pairs = [
            (c, a) for c, a in pairs if (c.Y @ inverse(c).sum(axis=1)).min() < 0
        ]  # b must rise
        for name, rise in RISES.items() if pairs and not self.rate else ():
            for rate in (0.5, 1.0):
                if all(stop_on(c, self.start(c), rate, a, self.precision, rise) for c, a in pairs):
                    return name
        return _direct.another_name(self.evidence, _direct.OTHER_METHODS) if pairs else None


def identify(evidence: Evidence) -> Version:
    if evidence.has_bias() or not evidence.weights():
        return HoKashyap(evidence)
    version = Version(evidence)
    version.doubt = (
        "It has no bias, so it needs samples with a 1 added. Declare layout='augmented'."
    )
    return version


def result(evidence: Evidence) -> Version:
    ((case, a),), version = evidence.weights(), Version(evidence)
    for rate in (0.5, 1.0, 0.1):
        points = path(
            case, (1.0,) * len(case.t), rate, LONGEST if _direct.is_small(case) else 100
        ).a
        scores = points @ case.Y.T
        levels = scores @ (case.Y @ a) / (scores**2).sum(axis=1)
        off = misses(replace(case, role="plain"), a, levels[:, None] * points, evidence.precision)
        if off[k := int(off.argmin())] <= 0 < levels[k]:
            version.confirmed, level = "replay", f"{levels[k]:.3g}"
            version.note("starting b", level, usual=level == "1")
            version.note("rate", f"{rate:g}, for {k + 1} steps", usual=rate == 0.5)
            return version
    stepper = Stepper(evidence, [case], Rising)
    if isinstance(stepper.law, Rising) and stepper.law.shows_b and stepper.traces(case)[0].steps:
        version.confirmed = "steps"
        version.note("path", "follows the rule at a rate of its own")
        version.flaws.append((case, stepper.outcome("rule", case, stepper.traces(case))))
    else:
        version.doubt = f"No usual rate gives these weights, but another b might. {UNSEEN}"
    return version


def is_easy(case: Case) -> bool:
    return path(case, (1.0,) * len(case.t), 0.5, FEW_STEPS + 1).separates < FEW_STEPS


def _admits(case: Case) -> bool:
    views = case.against_the_rest or [case]
    return np.linalg.matrix_rank(views[0].Y) > case.X.shape[1] and all(map(is_easy, views))


SPECS = [
    Spec(
        "ho-kashyap",
        twin=lambda case: textbook.ho_kashyap(case.X, case.t, max_steps=20),
        checks=("verdict", "separates", "rule", "replay"),
        topics=("bias", "cap", "rate", "refusal", "starting b", "stop"),
        inputs=kashyap.inputs,
        inputs_of_classes=kashyap.inputs_of_classes,
        admits=_admits,
        identify=identify,
        result=result,
        peak=_direct.peak,
        hard=("hk_offset_1e4", "hk_offset_1e8", "hk_same_point_in_cloud", "hk_tiny_margin"),
        is_easy=is_easy,
        needs_ones=True,
        hints=("kashyap", "lmse", "(^|_)hk"),
        others=_direct.OTHER_METHODS,
    )
]
