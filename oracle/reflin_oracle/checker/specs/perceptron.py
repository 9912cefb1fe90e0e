"""The perceptrons for two classes: single-sample, batch, dual and variable step.

An answer is judged by replay if some conventions give it; else by its steps, if they can be seen;
and else by theorems.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ... import textbook
from ...textbook import _misprints
from ...textbook._rule import Conventions
from .._answers import OVERFLOWING, Answer, show
from .._case import Case
from .._evidence import Evidence
from .._law import Law
from .._replay import LEAST_CAP, STOPS_EARLY
from .._spec import Fault, Outcome, Spec, Version, holds
from .._steps import Stepper, Stepping, Steps
from .._traces import LAYOUTS, per_sample
from ..inputs import separable
from . import _conventions, _results, joint
from ._corrections import BatchIncrement, FixedIncrement, Relaxation, variable_step
from ._direct import OTHER_METHODS, another_name
from ._paths import NEVER_UPDATES, Model, Start, bias_step_words, ends_within, peak
from ._scalings import looks_rescaled, or_rescaled, rescaled
from ._theorems import SHUFFLED, Theorems
from ._traits import Traits, counts

UNSEPARATED = "The data is separable, but these weights put a sample on the wrong side."
GIVE_A_TRACE = "Give the weights at the start and after each correction as `trace` in each reply."
NEAR_ITS_START = (
    "It leaves many easy inputs unseparated, and that cannot be told from a slow run from its "
    f"start. Give it more steps. {GIVE_A_TRACE}"
)
HIDDEN_START = (
    "Its weights are no sum of corrections from zero, but it may start from the data or return a "
    f"sum over its run. {GIVE_A_TRACE}"
)


class Kind(NamedTuple):
    usual: Conventions
    steps: Steps
    misprints: Mapping[str, _misprints.Misprint]


class Perceptron(Stepping):
    def __init__(self, evidence: Evidence, kind: Kind) -> None:
        small = [c for c in evidence.having("plain") if not c.fresh and 2 < len(c.t) <= 20]
        small = [case for case in small if case.X.shape[1] > 1 and case.X.any(axis=1).all()]
        # Only a run that ends with a bias shows which variable holds it.
        biased = [case for case, a in evidence.weights("plain") if a[-1] and min(case.X.shape) > 2]
        super().__init__(evidence, list(dict.fromkeys(small[::-2][:8] + biased[:1])), kind.steps)
        self.kind, self.traits = kind, Traits(evidence)
        pairs = evidence.weights("plain")
        self.is_idle = bool(pairs) and all(np.abs(a[:-1]).max() < 1 / OVERFLOWING for _, a in pairs)
        if self.is_idle:
            stuck = "a variable step from zero with no margin never moves"
            name = NEVER_UPDATES if kind.usual.step == "fixed" else stuck
            idle = Outcome(
                "separates", "Every weight stays 0.", None if evidence.has_bias() else name
            )
            self.flaws.append((pairs[0][0], idle))
        elif replay := _conventions.replayed(self.traits, kind.usual, self._may_be):
            self.replay, self.confirmed = replay, "replay"
            _conventions.describe(self, self.traits, replay, kind.usual)
        else:
            self._describe_without_replay()

    @cached_property
    def stepper(self) -> Stepper:
        """It sees nothing if what it sees are whole passes, which add several samples at once."""
        found = Stepper(self.evidence, self._surveyed, self.kind.steps)
        if self.kind.usual.order == "batch" or found.is_right or not found.has_steps:
            return found
        traces = [(case, found.trace(case)) for case in self.evidence.having("opposed")]
        steps = [(case, step) for case, x in traces if x and len(x.steps) < 3 for step in x.steps]
        added = (counts(case, step.change, self.precision) for case, step in steps)
        # The two rows' classes differ, so adding both leaves the bias nearly as it was.
        sums = (k for k in added if k and k.is_positive and abs(k.bias) < 100 * k.c.max())
        adds_both = any(k.c.min() > k.c.max() / 3 for k in sums)
        is_still = not (found.holder or any(trace and trace.steps for _, trace in traces))
        return Stepper(self.evidence, [], self.kind.steps) if adds_both or is_still else found

    def _may_be(self, start: Start) -> bool:
        """Unless its run was seen to begin elsewhere."""
        seen = self.stepper.law.traces.items() if self.stepper.law and self.stepper.holder else ()
        pairs = ((start.of(case, self.evidence.answers[case]), x.start) for case, x in seen)
        return all(a is not None and self.precision.same(a, b) for a, b in pairs)

    @cached_property
    def is_seen(self) -> bool:
        """Whether its answers are the ends of runs that can be seen, up to a factor."""
        runs = self.stepper.law.traces.values() if self.stepper.law else ()
        ends = [(x.answer.a, x.states[-1]) for x in runs if x.is_whole and x.answer.a is not None]
        is_kept = all(self.precision.along(a, end) for a, end in ends if a.any())
        return self.stepper.has_steps and self.stepper.is_returned and is_kept

    @cached_property
    def theorems(self) -> Theorems:
        return Theorems(self.traits, self.kind.usual)

    @cached_property
    def _is_beyond_theorems(self) -> bool:
        """Whether they fail, but only as they may from a start that the data gives."""
        if self.kind.usual.order == "batch" or not self.traits.has_a_hidden_start:
            return False
        outcomes = (x for pair in self.traits.pairs for x in self.theorems.judge(*pair))
        return any(x.problem for x in outcomes) or any(self.theorems.flaws())

    @cached_property
    def _misprint(self) -> tuple[Case, Outcome] | None:
        name, usual = another_name(self.evidence, OTHER_METHODS), self.kind.usual
        other = (name, self.evidence.weights("plain")[-1][0]) if name else None
        if found := other or _conventions.misprinted(self.traits, usual, self.kind.misprints):
            return found[1], Outcome("rule", "Its answers are those of a wrong rule.", found[0])
        return next((flaw for flaw in self.theorems.flaws() if flaw[1].name), None)

    def diagnosis(self) -> str | None:
        return (
            self._misprint[1].name if not (self.replay or self.is_idle) and self._misprint else None
        )

    def expects(self, case: Case) -> str:
        """At the target's own rate, if that is known."""
        law, usual = self.stepper.law, self.kind.usual
        rates = [m.rate for _, m in law.shown()] if law and usual.step == "fixed" else []
        rate = self.replay.model.rule.rate if self.replay else float(f"{max(rates, default=1):.6g}")
        path = Model(replace(usual, rate=rate)).run(case)
        words = f"{show(path.a[-1])} from zero at its rate of {rate:g}, under reflin's conventions"
        return words if path.ended and rate != 1 else ""

    def _describe_without_replay(self) -> None:
        self.note("path", "fits no known rule, as when its order or its start is random")
        self.unchecked.append("Its path was not replayed, so its ties are not known.")
        if self.theorems.is_in_order is False:
            self.note("order", SHUFFLED)
        if self.stepper.is_right and self.stepper.law:
            self.confirmed = "steps"
            self._describe_steps(self.stepper.law)
        else:
            self.unchecked.append(f"It was held to theorems only. {GIVE_A_TRACE}")
            self.theorems.describe(self)
            done = [(c.Y @ a).min() >= 0 for c, a in self.evidence.weights("plain", fresh=False)]
            easy = [case for case in self.evidence.having("plain") if not case.fresh]
            self.doubt = NEAR_ITS_START * bool(
                2 * sum(done) < len(easy) and self.evidence.has_bias()
            )
        self.flaws += self._kept_weights()
        if self.is_seen:
            return
        self.flaws += filter(None, [self._misprint])
        if not self._is_beyond_theorems:
            self.flaws += self.theorems.flaws()
        elif self.confirmed != "steps":
            self.doubt = HIDDEN_START

    def _kept_weights(self) -> list[tuple[Case, Outcome]]:
        runs = pairwise(self.stepper.law.traces.items() if self.stepper.law else ())
        calls = ((case, x.answer.a, y.start) for (_, x), (case, y) in runs if x.steps)
        kept = [
            c for c, a, start in calls if start.any() and a is not None and np.array_equal(a, start)
        ]
        wrong = Outcome("rule", "It starts from the weights of the call before.")
        return [(kept[0], wrong)] if len(kept) > 2 else []

    def _describe_steps(self, law: Law) -> None:
        zeros = not any(trace.start.any() for trace in law.traces.values())
        self.note("start", "zeros" if zeros else "not zeros", usual=zeros)
        if not self.is_seen:
            self.note("stop", "the weights come back averaged or rescaled, or from an earlier step")
        rates = [move.rate for _, move in law.shown()]
        if isinstance(law, Relaxation):
            reach, factor, _ = law.constants[0]
            self.note("step", _conventions.RELAXES, usual=True)
            self.note("rate", words := f"{factor:.3g}", usual=words == "1")
            self.note("margin", words := f"{reach / factor:z.3g}", usual=words == "1")
        elif rates and np.allclose(rates, rates[0], 0.01):
            self.note("rate", words := f"{np.median(rates):.3g}", usual=words == "1")
            self.note("decay", "fixed", usual=True)
        else:
            self.note("rate", "the steps vary in size")
        if law.bias_step[0]:
            self.note("bias step", bias_step_words(*law.bias_step), usual=law.bias_step == (1, ""))
        firsts = [(c.Y @ m.step.before, m.samples) for c, m in law.shown() if m.number == 0]
        if any((scores[: rows.min()] < 0).any() for scores, rows in firsts):
            self.note("order", SHUFFLED)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if case.role == "inseparable" or self.is_idle:
            return
        a, replay = answer.a, self.replay
        if replay:
            yield from replay.outcomes(case, answer)
            if replay.is_on(case, answer):
                yield from (Outcome("rule"), *self._ties(case, answer))
                return
        if is_done := a is not None and self.precision.separates(case, a):
            yield Outcome("separates")
        is_telling = case.fresh or case.is_long or case in self._surveyed or not is_done
        if is_telling and case.role not in ("still", "counter", "tug"):
            yield from (outcomes := self.stepper.outcomes(case, answer))
            if any(outcome.problem for outcome in outcomes):
                return
        has_a_start = replay.model.start.words != "zeros" if replay else self._is_beyond_theorems
        if a is not None and not (self.is_seen or has_a_start):
            yield from self.theorems.judge(case, a)
        if not is_done and case.role != "own" and (case.role != "counter" or not self.stepper.law):
            yield from self._judge_unfinished(case, answer)

    def _ties(self, case: Case, answer: Answer) -> Iterator[Outcome]:
        stop = self.replay.stop(case) if self.replay else None
        if stop and stop.path.ended and not stop.is_short and answer.predictions is not None:
            wrong = answer.predictions[: len(case.t)] != case.t
            problem = "Training accepts a score of 0 that prediction puts in the other class."
            name = "ties differ between training and prediction"
            yield holds("predictions", (case.Y @ stop.state)[wrong].all(), problem, name)

    def _made(self, case: Case, answer: Answer) -> float | None:
        """How many corrections it made, or at least made if the run was too long to follow."""
        if trace := self.stepper.trace(case, answer, far=True):
            return len(trace.steps)
        made = None if answer.a is None else self.theorems.corrections(case, answer.a)
        return None if made is None else made.sum()

    @cached_property
    def _capped(self) -> tuple[float, float]:
        """The corrections of runs that reach its cap: on two rows, and on many copies of them."""
        counters = [c for c in self.evidence.having("counter") if len(c.t) != 8][-2:]
        made = {len(c.t) > 2: self._made(c, self.evidence.answers[c]) for c in counters}
        return made.get(False) or 0, made.get(True) or 0

    def _judge_unfinished(self, case: Case, answer: Answer) -> Iterator[Outcome]:
        """A pass corrects each of two rows once at most, and one row at least if any is wrong."""
        trace, a, n = self.stepper.trace(case, answer), answer.a, len(case.t)
        two, many = self._capped
        covers_many = many >= two / 2  # or else its cap is on visits, and many rows get few passes
        fewest = two / 2 - 1  # passes. A variable step corrects every copy, so `many` may be more
        if n > 2:
            fewest = min(fewest, many / 4) if covers_many else two / (4 * n)
        if trace and n <= 8:
            fewest = max(fewest, LEAST_CAP[0])
        elif case.role == "brief" and self.theorems.is_drowned:
            fewest = np.inf  # whole corrections separate it within any cap
        elif n == 2:
            fewest = 0.9 * self.theorems.most_passes - 1  # a random draw may miss its mistake
        if trace and not trace.is_whole and len(trace.steps) < fewest:
            trace = self.stepper.trace(case, answer, far=True)
        if trace and trace.is_whole and self.precision.separates(case, trace.states[-1]):
            own = trace.answer.a
            misses = own is not None and self.precision.misses(case, own)
            if misses and not self.stepper.is_a_mixture(case, trace):
                problem = "Its run separates the data, but the weights that come back do not."
                yield Outcome("rule", problem)
        elif trace:
            can_end = trace.states[:, -1].any() or ends_within(case, 30, bias=False)
            moves = trace.states[-1].any() or not trace.steps  # a strict test may rest on zero
            if trace.is_whole and (made := self.stepper.count(case)) < fewest and moves and can_end:
                problem = f"{UNSEPARATED} It stops after {made} steps, within its cap."
                yield Outcome("separates", problem, STOPS_EARLY)
                return
        elif n == 2 and (self._made(case, answer) or np.inf) < fewest:
            yield Outcome("separates", f"{UNSEPARATED} No cap explains it.", STOPS_EARLY)
        # One correction of each distinct row separates these.
        distinct = len(np.unique(case.X, axis=0)) if case.role == "blocks" else np.inf
        is_within = case.role in ("probe", "opposed") or (covers_many and two >= distinct)
        if is_within and case.is_long and self.theorems.is_drowned and (a is None or a.any()):
            yield Outcome(
                "separates", "It gives up on separable data." if a is None else UNSEPARATED
            )

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        if fault := self.stepper.locate(case, self.replay):
            return fault
        if trace := self.stepper.trace(case, far=True):
            is_done = self.precision.separates(case, trace.states[-1])
            fault = (
                self.stepper.returning(case) if is_done or outcome.check != "separates" else None
            )
            return fault or (None if is_done and not self.replay else self.stepper.ending(case))
        words = _conventions.first_off_the_path(self, self.kind.usual, case)
        return Fault(words) if words else None


def identify(evidence: Evidence, kind: Kind) -> Version:
    plain = Perceptron(evidence, kind)
    if plain.confirmed != "properties" or plain.is_seen:
        return plain
    is_rescaled = looks_rescaled(evidence) and not plain.diagnosis()
    return rescaled(evidence, partial(Perceptron, kind=kind)) if is_rescaled else plain


def _of_classes(evidence: Evidence, accepts: bool) -> Version | None:
    if not joint.is_joint(evidence):
        return None
    version = joint.identify(evidence) if accepts else Version(evidence)
    version.note("classes", "the joint rule")
    if not accepts:
        version.doubt = "Its discriminants sum to zero, so check it as joint-perceptron."
    return version


def _is_easy(case: Case) -> bool:
    """Whether every version must separate it, whatever its order, start and cap."""
    few = len(case.t) <= 40 and ends_within(case, 2)
    return few or (case.role == "blocks" and len(case.t) <= 65)


def _spec(method: str, twin: Callable[..., Any], kind: Kind, **changes: Any) -> Spec:
    topics = ("bias", "bias step", "cap", "decay", "margin", "order", "rate", "scaling", "start")
    made = Spec(
        method,
        twin=lambda case: twin(case.X, case.t, max_steps=200 if kind.usual.step == "fixed" else 30),
        checks=("separates", "rule", "steps", "replay"),
        topics=(*topics, "stop", "tie", *("step", "until") * (kind.usual.step != "fixed")),
        inputs=separable.inputs,
        inputs_of_classes=separable.inputs_of_classes,
        admits=lambda case: ends_within(case, 30),
        identify=partial(identify, kind=kind)
        if kind.usual.step == "fixed"
        else or_rescaled(partial(Perceptron, kind=kind)),
        result=partial(_results.Iterated, usual=kind.usual, steps=kind.steps),
        peak=peak,
        hard=("perceptron_f32_score_rounding", "perceptron_dual_uint8"),
        hints=(method.partition("-")[0], "perceptron", "(^|_)pla"),
        is_easy=_is_easy,
        identify_classes=partial(_of_classes, accepts=method == "perceptron"),
        others=OTHER_METHODS,
    )
    return replace(made, **changes)


FORMS = (*LAYOUTS, *per_sample(lambda case, counts: counts @ case.Y, is_whole=True))
SINGLE = Kind(Conventions(), Steps(FixedIncrement, FORMS), _misprints.SINGLE)
BATCH = Kind(Conventions(order="batch"), Steps(BatchIncrement, has_batches=True), _misprints.BATCH)
VARIABLE = Kind(_conventions.RELAXATION, Steps(variable_step), _misprints.VARIABLE_STEP)
SPECS = [
    _spec("perceptron", textbook.perceptron, SINGLE),
    _spec("batch-perceptron", textbook.batch_perceptron, BATCH),
    _spec(
        "dual-perceptron",
        textbook.perceptron,
        SINGLE._replace(misprints=_misprints.DUAL),
        has_counts=True,
    ),
    _spec(
        "variable-step-perceptron",
        textbook.variable_step_perceptron,
        VARIABLE,
        inputs=lambda d: (*separable.inputs(d), *separable.right_angles(d)),
    ),
]
