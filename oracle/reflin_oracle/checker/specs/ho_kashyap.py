"""Ho-Kashyap. A refusal claims that the data is not separable; weights claim nothing more than they
show, since a run that reaches its cap is undecided."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ... import textbook
from ...textbook._misprints import RISES
from .._answers import Answer
from .._case import INSEPARABLE, Case
from .._evidence import Evidence
from .._precision import shortest
from .._replay import Replay, Search
from .._spec import Fault, Outcome, Spec, Version, holds
from .._steps import Stepping
from ..inputs import kashyap
from . import _direct
from ._paths import Start
from ._rises import FASTEST, LONGEST, STEPS, Model, blur, inverse, is_b, level

FEW_STEPS = 10  # a cap below this is a fault
SLOW = ("slow", "thin")
SEPARABLE = ("square", "plain", "scaled", "again", "quick", "gauge", "copies", *SLOW)
NO_TEST = 'It has no test for "not separable": at its cap it returns weights that claim nothing.'
REFUSES = "It calls separable data not separable."
UNSEEN = "Its steps were not seen. Give its first b as `start`, and each a as `trace`."


def _must_rise(case: Case) -> bool:
    """Whether least squares alone leaves a sample wrong."""
    return bool((case.Y @ inverse(case).sum(axis=1)).min() <= 0)


class HoKashyap(Stepping):
    def __init__(self, evidence: Evidence) -> None:
        rising = [c for c in evidence.having("quick", "gauge", "slow") if not c.fresh]
        super().__init__(evidence, rising[::-1][:8], STEPS)
        self.level = self._level()
        self.start = self._start()
        rates = [*self._gauged_rates(), 0.5, 1.0]
        self.probes = [case for case, _ in evidence.weights("quick", "plain", fresh=False)]
        models = [Model(self.start, rate) for rate in dict.fromkeys(rates)]
        models += [Model(rate=rate, own=True) for rate in (0.5, 1.0) if not self.level]
        self.replay = Search(evidence, self.probes).best(models)
        # Where least squares separates the data, a run that stops on Ya > 0 takes one step.
        first = Replay(evidence, Model(self.start))
        self.goes_on = any(first.is_on(c) is False for c, _ in evidence.weights("plain"))
        if self.replay:
            self._describe_replay(self.replay)
        else:
            self._describe_without_replay()
        self.flaws += self._judge_refusals()

    def _is(self, case: Case, a: np.ndarray, right: np.ndarray) -> bool:
        slack = self.precision.slack(a) + blur(case) * np.abs(right).max()
        return bool(np.abs(a - right).max() <= slack)

    def _level(self) -> float | None:
        """On a square input Ya = b, so a b that starts alike for every row shows."""
        if not (squares := self.evidence.weights("square", fresh=False)):
            return None
        b = float(np.median(np.concatenate([case.Y @ a for case, a in squares])))
        b = shortest(b, 2e-4 * b + 8 * self.precision.absolute)
        is_level = b > 0 and all(self._is(c, a, b * inverse(c).sum(axis=1)) for c, a in squares)
        # From an a of its own, long rows raise b before the first a = Y⁺b.
        steep = self.evidence.weights("steep")
        long = (c.Y @ a - self.precision.score_slack(a, c.Y) for c, a in steep)
        return b if is_level and all(margins.max() < 2 * b for margins in long) else None

    def _start(self) -> Start:
        """As it is told; or level; or, if it is seeded, as a square input of that size shows it."""
        shown = {len(c.t): c.Y @ a for c, a in self.evidence.weights("square")}

        def of(case: Case, answer: Answer) -> np.ndarray | None:
            if answer.start is not None and len(answer.start) == len(case.t):
                return answer.start
            if self.level:
                return np.full(len(case.t), self.level)
            is_seeded = not (case.fresh or self.evidence.varies("again"))
            return shown.get(len(case.t)) if is_seeded and case.role != "square" else None

        unknown = "drawn at random, or raised by a first step from its own a"
        return Start(f"{self.level:g}" if self.level else unknown, of)

    def _gauged_rates(self) -> Iterator[float]:
        """Where the errors keep one direction, a goes along a line, and each step leaves 1 − cμ of
        the way. So the answer lies on that line, and these rates of two digits end there."""
        for case, a in self.evidence.weights("gauge"):
            model = Model(self.start, 1.0, beyond=3, steps=3)
            if not (path := model.path(case, self.evidence.answers[case])):
                continue
            first, second, third = path.a @ case.Y.T
            move = second - first
            mu, gone = (
                x @ move / (move @ move) for x in (move - third + second, case.Y @ a - first)
            )
            is_on = self._is(case, a, inverse(case) @ (first + max(gone, 0) * move))
            problem = "These weights are not on the way that b's rise leads."
            self.flaws += [] if is_on else [(case, Outcome("rule", problem))]
            rates = [(1 - (1 - gone * mu + 0j) ** (1 / k)).real / mu for k in range(1, LONGEST)]
            rates = [shortest(c, (1e-5 + 4 * self.precision.absolute) * c) for c in rates if c > 0]
            yield from [c for c in rates if c == float(f"{c:.2g}")][:8]

    def _describe_replay(self, replay: Replay) -> None:
        model, self.confirmed = replay.model, "replay"
        replay.model = model._replace(beyond=FEW_STEPS)  # its test of Ya > 0 may have a tolerance
        words = "1, raised by a first step from an a of ones" if model.own else model.start.words
        self.note("starting b", words, usual=words == "1")
        self.note("rate", f"{model.rate:g}", usual=model.rate == 0.5)
        self.note("stop", "as soon as Ya > 0", usual=True)
        if replay.misfit:
            self.note("cap", f"about {replay.shown[1]:g} steps", kind="")
        if model.rate > FASTEST:
            wrong = Outcome("rule", f"b rises at a rate of {model.rate:g}.", "the rate is above 1")
            self.flaws.append((self.evidence.having("quick")[0], wrong))

    def _describe_without_replay(self) -> None:
        self.note("starting b", self.start.words, usual=self.level == 1)
        if self.goes_on and self.level:
            self.note("stop", "goes on after Ya > 0")
        else:
            self.note("path", "fits no known rule: b may start at random, or the rate may vary")
        if self.stepper.is_right and self.stepper.law:
            self.confirmed, rates = "steps", [m.rate for _, m in self.stepper.law.shown()]
            if rates and np.allclose(rates, rates[0], 0.1):
                self.note("rate", rate := f"{np.median(rates):.2g}", usual=rate == "0.5")
            return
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
        if gave_up := [c for c in having(*SEPARABLE) if answers[c].fault == "refused"]:
            self.note("cap", 'it is reported as "not separable"', kind="refuses")
            self.warnings.append(
                f"It gives up at its cap, so its refusal proves nothing: it refuses "
                f"{gave_up[0].id!r}, which is separable."
            )
            risen = any(_must_rise(case) for case, _ in self.evidence.weights("quick", "gauge"))
            if any(not self.precision.separates(*pair) for pair in self.evidence.weights(*SLOW)):
                problem = f"{REFUSES} That is not its cap, at which it returns weights."
                yield gave_up[0], Outcome("verdict", problem)
            elif self.evidence.weights("plain") and not risen:
                words = "it gives up too soon: at a small cap, or as soon as some e_i < 0"
                yield gave_up[0], Outcome("verdict", REFUSES, words)
        clear, zeros = ([c for c, _ in self.evidence.weights(role)] for role in INSEPARABLE)
        if clear and len(clear) == len(having("inseparable")):
            self.note("refusal", "never")
            self.warnings.append(NO_TEST)
            return
        # Rounding decides the sign of a zero error, and a random b only tends to one.
        clear = [c for c in clear if (c.Y @ inverse(c).sum(axis=1)).max() < 1 - blur(c)]
        if self.level and (clear or len(zeros) >= max(len(having("zeros")) - 1, 3)):
            problem = "The first step proves that this is not separable, but weights came back."
            name = None if clear else "gives up only when every e_i < 0"
            yield (clear or zeros)[0], Outcome("verdict", problem, name)

    def _ends_too_soon(self, case: Case, answer: Answer) -> bool:
        """A tolerance may end a slow run with weights, but only a cap may end it with a refusal."""
        if case.role in ("square", "copies"):
            return True  # there Ya is b, or a mean of its entries
        if self.level and not _must_rise(case) and not (self.goes_on and answer.a is None):
            return True
        if answer.a is not None and (case.role in SLOW or self.replay):
            return False
        trace = self.stepper.trace(case, answer)
        if not (trace and trace.is_whole and trace.answer.watched):
            return False
        slow = (self.stepper.trace(c, far=True) for c in self.evidence.having(*SLOW))
        longer = (len(other.steps) / 2 for other in slow if other and answer.a is None)
        return len(trace.steps) < FEW_STEPS - 1 or any(len(trace.steps) < x for x in longer)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        a = answer.a
        if a is not None and case.role == "steep" and (squares := self.evidence.weights("square")):
            most = 8 * kashyap.STRETCH * max(np.abs(c.Y @ x).max() for c, x in squares)
            problem = "The scores grow with the square of the samples, so a is not Y⁺b."
            yield holds("rule", np.abs(case.Y @ a).max() <= most, problem)
        if case.role not in (*SEPARABLE, "own"):
            yield Outcome("verdict")
            return
        is_replayed = self.replay and case.role != "scaled" and (a is None or case.role not in SLOW)
        if self.replay and is_replayed:
            yield from self.replay.outcomes(case, answer)
        if not (self.replay and (not is_replayed or self.replay.is_on(case, answer))):
            yield from self.stepper.outcomes(case, answer)
        is_rounded_away = a is not None and self.precision.absolute and not a.any()
        if a is not None and self.precision.separates(case, a):
            yield from (Outcome("verdict"), Outcome("separates"))
        elif case.role == "own" or is_rounded_away or not self._ends_too_soon(case, answer):
            return
        elif a is None:
            is_exact = case.role == "square" and not self.evidence.weights("plain")
            name = "a solution is missed, as by testing e == 0 exactly" if is_exact else None
            yield Outcome("verdict", REFUSES, name)
        else:
            yield Outcome("separates", "A few steps separate this input, but these weights do not.")

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        holder, watch = self.stepper.holder, partial(self.evidence.watch, lines=200, stop=True)
        if case.role in INSEPARABLE:
            return None
        if holder and not is_b(holder, case, watch(case), self.precision):
            return None  # it went wrong before its first a
        if fault := self.stepper.locate(case):
            return fault
        if not (trace := self.stepper.trace(case, far=True)):
            return None
        # The test that ends a run is not at fault if the run has separated the data by then.
        is_done = (case.Y @ inverse(case) @ trace.states[-1][:-1]).min() > 0
        is_cut_short = len(trace.steps) == 1 and trace.answer.a is not None
        return self.stepper.ending(case) if is_cut_short or not is_done else None

    def diagnosis(self) -> str | None:
        cases = [case for case in self.probes if _must_rise(case)] * (not self.replay)

        def fits(rate: float, **change: Any) -> bool:
            model = Model(self.start, rate, beyond=LONGEST, **change)
            return all(map(Replay(self.evidence, model).is_on, cases))

        # Y⁺e = 0, so the first step of several wrong rules is also the right rule's.
        for (name, rise), rate in product(RISES.items(), (0.5, 1.0)) if cases else ():
            if fits(rate, rise=rise) and not (fits(rate) and rise(-1.0)):
                return name
        telling = replace(self.evidence, answers={c: self.evidence.answers[c] for c in cases})
        return _direct.another_name(telling, _direct.OTHER_METHODS)


def identify(evidence: Evidence) -> Version:
    if evidence.has_bias() or not evidence.weights():
        return HoKashyap(evidence)
    version = Version(evidence)
    version.doubt = (
        "It has no bias, so it needs samples with a 1 added. Declare layout='augmented'."
    )
    return version


def result(evidence: Evidence) -> Version:
    ((case, a),) = evidence.weights()
    version = Stepping(evidence, [case], STEPS)
    if version.judges_its_trace():
        return version
    for rate in (0.5, 1.0, 0.1):
        path = Model(level(1), rate, beyond=LONGEST).path(case)
        tight = path._replace(slack=np.minimum(path.slack, 1e-3 * np.abs(path.a).max(axis=1)))
        if a.any() and len(places := tight.nearest(a, evidence.precision, rescaled=True)):
            size = np.linalg.norm(a) / np.linalg.norm(path.a[places[0]])
            version.confirmed = "replay"
            version.note("starting b", words := f"{size:.2g}", usual=words == "1")
            version.note("rate", f"{rate:g}, for about {places[0] + 1} steps", usual=rate == 0.5)
            return version
    version.doubt = f"No usual rate gives these weights, but another b might. {UNSEEN}"
    return version


def is_easy(case: Case) -> bool:
    return Model(steps=FEW_STEPS).path(case).ended


def _admits(case: Case) -> bool:
    views = case.against_the_rest or [case]
    return np.linalg.matrix_rank(views[0].Y) > case.X.shape[1] and all(map(is_easy, views))


SPECS = [
    Spec(
        "ho-kashyap",
        twin=lambda case: textbook.ho_kashyap(case.X, case.t, max_steps=20),
        checks=("verdict", "separates", "rule", "steps", "replay"),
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
