"""The perceptrons for two classes: single-sample, batch, dual and variable step.

An answer is judged by replay if some conventions give it; else by its steps, if they can be seen;
and else by theorems.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from ... import textbook
from ...textbook import _misprints
from ...textbook._rule import Conventions
from .._answers import OVERFLOWING, Answer, show
from .._case import Case
from .._evidence import Evidence
from .._spec import Fault, Outcome, Spec, Version, holds
from .._steps import LAYOUTS, Form, Stepper, Trace, returning
from ..inputs import separable
from . import _corrections, _replay, _results, joint
from ._direct import OTHER_METHODS, another_name
from ._paths import Model, ends_within, peak
from ._replay import LEAST_CAP, ORDERS, Stop
from ._scalings import rescaling
from ._theorems import Theorems
from ._traits import FROM_THE_DATA, ZEROS, Start, Traits

STOPS_EARLY = "stops before it separates"
UNSEPARATED = "The data is separable, but these weights put a sample on the wrong side."
UNSEEN = (
    "Its steps were not seen, so it was held to theorems only. Give the weights at the start and "
    "after each correction as `trace` in each reply."
)
NEAR_ITS_START = (
    "It leaves many easy inputs unseparated, and that cannot be told from a slow run from its "
    "start. Give it more steps, or give `trace` in each reply."
)
NO_WHOLE_COUNTS = (
    "Its weights are no sum of whole corrections. That is right for an average or a decaying rate, "
    "and wrong otherwise, and its steps were not seen. Give `trace` in each reply."
)


class Kind(NamedTuple):
    usual: Conventions
    law: type[_corrections.Corrections]
    misprints: Mapping[str, _misprints.Misprint]
    forms: Sequence[Form] = LAYOUTS

    def models(self, traits: Traits, start: Start) -> Iterable[Model]:
        if self.usual.step != "fixed":
            return _replay.variable_steps(traits, start)
        orders = [order for order in ORDERS if order.startswith("batch") == self.law.batch]
        return _replay.fixed_steps(traits, start, orders)


def _of_counts(signed: bool) -> Form:
    def form(case: Case, counts: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
        if counts.size != len(case.t):
            return None
        a = (counts.ravel() * case.t**signed) @ case.Y
        return a if bias is None else np.append(a[:-1], bias)

    return form


class Perceptron(Version):
    def __init__(self, evidence: Evidence, kind: Kind) -> None:
        super().__init__(evidence)
        self.kind, self.traits = kind, Traits(evidence)
        starts, models = self.traits.starts(), partial(kind.models, self.traits)
        self.replay = _replay.search(self.traits, islice(starts, 1), models)
        self.replay = self.replay or _replay.search(
            self.traits, filter(self._may_be, starts), models
        )
        if self.replay:
            self.confirmed = "replay"
            self.replay.settle()
            self.replay.describe(self, kind.usual)
        elif self.stepper:
            self.confirmed = "steps"
            self._describe_steps(self.stepper)
        else:
            self.note("path", "fits no known rule, as when its order or its start is random")
            self.unchecked.append(UNSEEN)
            self._hold_to_theorems()
        if not self.replay:
            self.unchecked.append("Its path was not replayed, so its ties are not known.")

    @cached_property
    def stepper(self) -> Stepper | None:
        small = [c for c in self.evidence.having("plain") if not c.fresh and len(c.t) <= 20]
        small = sorted(filter(_corrections.is_readable, small), key=lambda c: -len(c.t))
        stepper = Stepper(self.evidence, small, self.kind.law, self.kind.forms)
        if stepper.law and not self.kind.law.batch:
            once = self.evidence.having("opposed", "blocks")[:3] or small[-3:]
            traces = {case: found[0] for case in once if (found := stepper.traces(case))}
            return (
                stepper if _corrections.shows_single_corrections(traces, self.precision) else None
            )
        return stepper if stepper.law else None

    def _may_be(self, start: Start) -> bool:
        """Unless its run was seen to begin elsewhere."""
        seen = self.stepper.law.traces.items() if self.stepper and self.stepper.law else ()
        pairs = ((start.of(case, None), x.start) for case, x in seen if x.watched)
        return all(a is not None and self.precision.same(a, b) for a, b in pairs)

    @cached_property
    def theorems(self) -> Theorems:
        """From zero, unless they hold only from a start that the data gives."""
        starts = (ZEROS, *FROM_THE_DATA) if self.traits.has_no_start else (ZEROS,)
        each = [Theorems(self.traits, self.kind.usual, start) for start in starts]
        pairs = self.evidence.weights("probe", "opposed", "plain")
        hold = (x for x in each if not any(o.problem for pair in pairs for o in x.judge(*pair)))
        return next(hold, each[0])

    @cached_property
    def _misprint(self) -> tuple[str, Case] | None:
        if name := another_name(self.evidence, OTHER_METHODS):
            return name, self.evidence.weights("plain")[-1][0]
        return _replay.misprinted(self.traits, self.kind.usual, self.kind.misprints)

    def diagnosis(self) -> str | None:
        return self._misprint[0] if self._misprint else None

    def expects(self, case: Case) -> str:
        """At the target's own rate, if that is known."""
        rates = getattr(self.stepper and self.stepper.law, "rates", None) or [1.0]
        rate = self.replay.model.rule.rate if self.replay else float(f"{max(rates):.6g}")
        path = Model(replace(self.kind.usual, rate=rate)).path(case, np.zeros(case.Y.shape[1]))
        words = f"{show(path.a[-1])} from zero at its rate of {rate:g}, under reflin's conventions"
        return words if path.ended and rate != 1 else ""

    def _hold_to_theorems(self) -> None:
        if self._misprint:
            name, case = self._misprint
            self.flaws.append(
                (case, Outcome("rule", "Its answers are those of a wrong rule.", name))
            )
        self.flaws += self.theorems.of_the_bias()
        easy = [c for c in self.evidence.having("plain") if not c.fresh]
        done = [c for c, a in self.evidence.weights("plain", fresh=False) if (c.Y @ a).min() >= 0]
        if 2 * len(done) < len(easy) and self.evidence.has_bias():
            self.doubt = NEAR_ITS_START
        elif not self.theorems.has_whole_counts:
            self.doubt = NO_WHOLE_COUNTS

    def _describe_steps(self, stepper: Stepper) -> None:
        law = stepper.law
        assert isinstance(law, _corrections.Corrections)
        zeros = not any(trace.start.any() for trace in law.traces.values())
        self.note("start", "zeros" if zeros else "not zeros", usual=zeros)
        self.note("path", "fits no known rule, as when its order or its start is random")
        runs = [(c, x, y) for (_, x), (c, y) in pairwise(law.traces.items()) if x.steps]
        if (
            len(
                kept := [
                    c for c, x, y in runs if np.array_equal(x.states[-1], y.start) and y.start.any()
                ]
            )
            > 2
        ):
            self.flaws.append(
                (kept[0], Outcome("rule", "It starts from the weights of the call before."))
            )
        if not stepper.returns_all:
            self.note("stop", "the weights come back averaged or rescaled")
        if isinstance(law, _corrections.VariableStep):
            if law.is_valid and not law.schedule:
                self.note("step", _replay.RELAXES, usual=True)
            return
        assert isinstance(law, _corrections.FixedIncrement)
        if law.rates and np.ptp(law.rates) <= 1e-2 * law.rates[0]:
            self.note("rate", rate := f"{np.median(law.rates):.3g}", usual=rate == "1")
            self.note("decay", "fixed", usual=True)
        else:
            self.note("rate", "the steps vary in size")
        if law.bias_step:
            self.note("bias step", _replay.bias_step_words(law.bias_step), usual=law.bias_step == 1)
        else:
            self.flaws += self.theorems.of_the_bias()
        if not law.batch and any(law.passes_over_a_mistake(*x) for x in law.traces.items()):
            self.note("order", "shuffled, or another order than the rows'")

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if case.role == "inseparable":
            return
        a, replay = answer.a, self.replay
        known = replay.stops.get(case) if replay else None
        path = known.path if known else replay.path(case, answer, exact=True) if replay else None
        stop = replay.locate(case, a, path) if replay and a is not None else False
        unrounded = stop.path.a[stop.last] if isinstance(stop, Stop) else a
        if is_done := unrounded is not None and self.precision.separates(case, unrounded):
            yield Outcome("separates")
        if not (replay and path and (isinstance(stop, Stop) or a is None)):
            yield from self._judge_unreplayed(case, answer, is_done, is_off=bool(stop))
            return
        if not is_done and replay.had_time(case, path):
            problem = "It stops, though a few more of its own steps would separate the data."
            yield Outcome("separates", problem, STOPS_EARLY)
        if isinstance(stop, Stop):
            yield from (Outcome("rule"), Outcome("replay"), *self._ties(case, answer, stop))

    def _judge_unreplayed(
        self, case: Case, answer: Answer, is_done: bool, is_off: bool
    ) -> Iterator[Outcome]:
        """`is_off` if the answer is sure to have left the path that others follow."""
        stepper, replay = self.stepper, self.replay
        is_telling = is_off or case.role not in ("still", "counter", "tug")
        traces = (
            stepper.traces(case, answer, is_off or not is_done) if stepper and is_telling else []
        )
        if stepper and traces:
            yield (outcome := stepper.outcome("rule", case, traces))
            yield from () if outcome.problem else self._judge_the_end(case, traces[0], stepper)
            # Steps that were seen to be right outweigh the conventions that were guessed.
            is_off &= not (stepper.returns_all and _corrections.is_readable(case))
        if is_off:
            problem = "It follows one rule on the small inputs, and leaves its path here."
            yield Outcome("replay", problem)
        if stepper and (not traces or stepper.returns_all or traces[0].start.any()):
            return
        if answer.a is not None and not (replay and replay.start.words != "zeros"):
            yield from self.theorems.judge(case, answer.a)
        if not is_done and not replay and case.role != "own":
            yield from self._judge_unfinished(case, answer.a)

    def _ties(self, case: Case, answer: Answer, stop: Stop) -> Iterator[Outcome]:
        margins = case.Y @ stop.path.a[stop.last]
        if stop.at_the_end and answer.predictions is not None and margins.min() == 0:
            wrong = answer.predictions[: len(case.t)] != case.t
            problem = "Training accepts a score of 0 that prediction puts in the other class."
            name = "ties differ between training and prediction"
            yield holds("predictions", not wrong.any() or margins[wrong].any(), problem, name)

    def _judge_the_end(self, case: Case, trace: Trace, stepper: Stepper) -> Iterator[Outcome]:
        """Each pass that leaves a mistake has made a correction, so a cap leaves many."""
        last, a = trace.states[-1], trace.answer.a if trace.answer else None
        if not trace.is_whole or case.role == "own":
            return
        if self.precision.separates(case, last):
            if (
                stepper.returns_weights
                and a is not None
                and a.any()
                and not self.precision.separates(case, a)
            ):
                fault = returning(case, trace, self.precision)
                problem = "Its run separates the data, but the weights that come back do not."
                yield Outcome("rule", problem, None, fault)
        elif (
            (last.any() or not trace.steps)
            and len(trace.steps) < self._fewest(len(case.t), stepper)
            and (trace.states[:, -1].any() or ends_within(case, 30, bias=False))
        ):
            problem = f"{UNSEPARATED} It stops after {len(trace.steps)} steps, too few for its cap."
            yield Outcome("separates", problem, STOPS_EARLY)

    def _fewest(self, n: int, stepper: Stepper) -> float:
        """The steps of a run that reaches its cap, from runs on 2 rows and on many that do."""
        counters = self.evidence.having("counter") or self.evidence.having("slow")[:1]
        first, last = counters[:1], [case for case in counters if len(case.t) > 8]
        two, many = (
            sum(len(stepper.traces(c, far=True)[0].steps) for c in x if stepper.traces(c))
            for x in (first, last)
        )
        # If the cap is on visits, many rows get few passes.
        fewest = two / 2 if n == 2 else many / 4 if many >= two / 2 else two / (4 * n)
        return max(fewest, LEAST_CAP[0] * (n <= 8))

    def _judge_unfinished(self, case: Case, a: np.ndarray | None) -> Iterator[Outcome]:
        if a is not None and not a.any():
            return  # rounded away, or a strict test has come to rest on zero
        made = self.theorems.corrections
        # A pass corrects each row once at most, and an unfinished run one at least.
        if case in made and made[case].sum() < 0.9 * max(c.max() for c in made.values()) - 1:
            yield Outcome("separates", f"{UNSEPARATED} No cap explains it.", STOPS_EARLY)
        elif case.role != "slow" and self.theorems.must_separate(case):
            yield Outcome(
                "separates", "It gives up on separable data." if a is None else UNSEPARATED
            )

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        stepper = self.stepper
        if not (stepper and (traces := stepper.traces(case, far=True))):
            return self._leaves_the_path(case)
        if fault := stepper.first_fault(case):
            return fault
        if self.precision.separates(case, traces[0].states[-1]):
            fault = None if stepper.returns_all else returning(case, traces[0], self.precision)
            return fault or stepper.ending(case, only_loops=True)
        return stepper.ending(case)

    def _leaves_the_path(self, case: Case) -> Fault | None:
        """For a trace of whole passes."""
        trace = (
            self.evidence.ask(case).trace
            if self.evidence.ask
            else self.evidence.answers[case].trace
        )
        path = Model(self.kind.usual).path(case, np.zeros(case.X.shape[1] + 1))
        for k, a in enumerate([] if trace is None else trace):
            if not len(path.nearest(a, self.precision)):
                words = f"Entry {k + 1} of its trace, {show(a)}, is the first off reflin's path."
                return Fault(words)
        return None


def identify(evidence: Evidence, kind: Kind) -> Version:
    pairs = evidence.weights("plain")
    if all(np.abs(a[:-1]).max() < 1 / OVERFLOWING for _, a in pairs):
        version, is_fixed = Version(evidence), kind.usual.step == "fixed"
        name = (
            "never updates: from a zero start a score of 0 is a mistake"
            if is_fixed
            else "a variable step from zero with no margin never moves"
        )
        idle = not any(a.any() for _, a in pairs)
        version.flaws = [
            (pairs[0][0], Outcome("separates", "Every weight stays 0.", name if idle else None))
        ]
        return version
    version = Perceptron(evidence, kind)
    if version.confirmed != "properties" or kind.usual.step != "fixed" or version.diagnosis():
        return version
    return rescaling(evidence, partial(Perceptron, kind=kind)) or version


def _of_classes(evidence: Evidence, accepts: bool) -> Version | None:
    if not joint.is_joint(evidence):
        return None
    version = joint.identify(evidence) if accepts else Version(evidence)
    version.note("classes", "the joint rule")
    if not accepts:
        version.doubt = (
            "Its discriminants sum to zero, as under the joint rule. Check it as joint-perceptron."
        )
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
        checks=("separates", "rule", "replay"),
        topics=(*topics, "stop", "tie", *("step", "until") * (kind.usual.step != "fixed")),
        inputs=separable.inputs,
        inputs_of_classes=separable.inputs_of_classes,
        admits=lambda case: ends_within(case, 30),
        identify=partial(identify, kind=kind),
        result=partial(_results.Iterated, usual=kind.usual, law=kind.law),
        peak=peak,
        hard=("perceptron_f32_score_rounding", "perceptron_dual_uint8"),
        hints=(method.partition("-")[0], "perceptron", "(^|_)pla"),
        is_easy=_is_easy,
        identify_classes=partial(_of_classes, accepts=method == "perceptron"),
        others=OTHER_METHODS,
    )
    return replace(made, **changes)


SINGLE = Kind(Conventions(), _corrections.FixedIncrement, _misprints.SINGLE)
COUNTS = (*LAYOUTS, _of_counts(signed=False), _of_counts(signed=True))
SPECS = [
    _spec("perceptron", textbook.perceptron, SINGLE._replace(forms=COUNTS)),
    _spec(
        "batch-perceptron",
        textbook.batch_perceptron,
        Kind(Conventions(order="batch"), _corrections.BatchIncrement, _misprints.BATCH),
    ),
    _spec(
        "dual-perceptron",
        textbook.perceptron,
        SINGLE._replace(misprints=_misprints.DUAL, forms=COUNTS),
        has_counts=True,
    ),
    _spec(
        "variable-step-perceptron",
        textbook.variable_step_perceptron,
        Kind(_replay.USUAL, _corrections.VariableStep, _misprints.VARIABLE_STEP),
        inputs=lambda d: (*separable.inputs(d), *separable.right_angles(d)),
    ),
]
