"""Steps: finds the target's runs, judges each step by the method's law, and finds a fault's line.

The variables that hold the weights are found by value. What cannot be read gives no evidence.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ._answers import OVERFLOWING, Answer, show
from ._blame import WHOLE_RUN, made_by
from ._case import Case
from ._evidence import Evidence
from ._law import Law, Wrong
from ._precision import Precision
from ._replay import Replay
from ._spec import Fault, Outcome, Version
from ._traces import LAYOUTS, Form, Holder, Trace, holders
from ._watched import Place

SURVEY = {"lines": 1200, "changes": 500}  # how far every variable is watched, on a few inputs
SHORT, LONG = {"lines": 2500, "changes": 120}, {"lines": 25_000, "changes": 1200}
ENOUGH = 8  # right steps, which no variable makes by chance
WRONG_STEP = "One of its steps breaks the method's rule."


def becomes_the_answer(
    holder: Holder, case: Case, run: Answer, precision: Precision
) -> bool | None:
    """Up to a factor. None if this run cannot tell."""
    last, a = holder.state(case, run.watched.final) if run.watched else None, run.numbers(case)
    if run.fault == "nan":
        return last is not None and not (np.abs(last) < OVERFLOWING).all()
    if a is None or last is None:
        return None if a is None else False
    return bool(
        precision.along(a, last) or precision.along(-a, last) or not (a.any() or last.any())
    )


class Steps(NamedTuple):
    """How the steps of one method are found and judged."""

    law: Callable[[dict[Case, Trace], Precision], Law]
    forms: Sequence[Form] = LAYOUTS
    is_state: Callable[[Holder, Case, Answer, Precision], bool | None] = becomes_the_answer
    given: Callable[[Case, Answer, Precision], np.ndarray | None] = lambda _, x, __: x.trace
    has_batches: bool = False


class Stepper:
    """`law` is None if no run can be seen. `cases` are a few small inputs with several steps."""

    def __init__(self, evidence: Evidence, cases: Sequence[Case], steps: Steps) -> None:
        self.evidence, self.precision, self._steps = evidence, evidence.precision, steps
        self.holder: Holder | None = None
        self.law: Law | None = None
        self.is_returned = True  # whether the answers are made of the variables that were found
        self._traces: dict[Case, list[Trace]] = {}
        self._far: set[Case] = set()
        self._is_given = any(answer.trace is not None for answer in evidence.answers.values())
        if self._is_given:
            traces = {case: found[0] for case in cases if (found := self._ways(case))}
            self.law = steps.law(traces, self.precision) if traces else None
        elif cases:
            self._find_the_weights({case: evidence.watch(case, **SURVEY) for case in cases})
        seen = self.law.traces.items() if self.law else ()
        self.has_steps = any(trace.steps for _, trace in seen)
        is_read = bool(self.law and any(self.law.shown()))  # a port's rounding may drown them all
        self.is_right = is_read and not any(self.wrongs(case) for case, _ in seen)

    def _find_the_weights(self, runs: dict[Case, Answer]) -> None:
        """Those that become the answer, unless their steps are wrong and another's are right."""
        case, watched = next(iter(runs)), next(iter(runs.values())).watched
        if not watched:
            return
        every = list(holders(case, watched, self._steps.forms))

        def is_state(holder: Holder) -> bool:
            told = (self._steps.is_state(holder, *run, self.precision) for run in runs.items())
            verdicts = (x for x in told if x is not None)
            return bool(next(verdicts, None) and all(verdicts))

        @cache
        def tried(holder: Holder, count: int) -> tuple[tuple[int, ...], Law, dict]:
            """Its rank, the best first, on so many of the runs."""
            self.evidence.keep_time()
            found = holder.traces(dict(list(runs.items())[:count]))
            law = self._steps.law({c: ways[0] for c, ways in found.items()}, self.precision)
            wrongs = [x for c, ways in found.items() for x in _kindest(law, c, ways)[1]]
            steps = sum(len(trace.steps) for trace in law.traces.values())
            # A wrong run is read as it stands, and not turned round.
            rank = not found, not steps, bool(wrongs), bool(wrongs) and holder.sign < 0
            return (*rank, *_blame_count(wrongs), steps < min(ENOUGH, count)), law, found

        states = [holder for holder in every if is_state(holder)]
        whole = [replace(x, by_passes=True) for x in states[:1] if self._steps.has_batches]
        right = (x for x in (*states, *whole) if not any(tried(x, len(runs))[0][:-1]))
        best = next(right, None)
        if not best:  # the answer may be an average of them, or the best of them
            counts = {name: len(life) for name, life in watched.lives.items()}
            others = (
                x
                for x in every
                if x.sign > 0
                and (x.vector, x.form) not in {(state.vector, state.form) for state in states}
                and 1 < counts[x.bias or x.vector] <= counts[x.vector] + 1
            )
            right = (x for x in others if not any(any(tried(x, k)[0]) for k in (3, len(runs))))
            self.is_returned = not (best := next(right, None))
        best = best or min(states, key=lambda x: tried(x, len(runs))[0], default=None)
        if best and (result := tried(best, len(runs)))[2]:
            self.holder, (_, self.law, self._traces) = best, result

    def _ways(self, case: Case, answer: Answer | None = None, far: bool = False) -> list[Trace]:
        known, answer = self._traces.get(case), answer or self.evidence.answers.get(case)
        if self._is_given and known is None and answer:
            states = self._steps.given(case, answer, self.precision)
            made = [] if states is None else [Trace.of(states, answer, LONG["changes"])]
            self._traces[case] = made
        is_short = far and known and not known[0].is_whole and case not in self._far
        if (known is None or is_short) and self.holder:
            self._far.update([case] * far)
            limits = LONG if far else SHORT
            run = self.evidence.watch(case, names=self.holder.names, stop=True, **limits)
            self._traces[case] = self.holder.traces({case: run}).get(case, [])
        return self._traces.get(case, [])

    def trace(self, case: Case, answer: Answer | None = None, far: bool = False) -> Trace | None:
        """Its run on this input, in the reading that is kindest to it. `far` follows a long run."""
        ways = self._ways(case, answer, far) if self.law else []
        return _kindest(self.law, case, ways)[0] if self.law and ways else None

    def is_a_mixture(self, case: Case, trace: Trace, raised: float = 0.0) -> bool:
        """Whether a run's answer, its bias `raised`, is a sum of positive multiples of its weights
        on the way, as an average or a pocket's is. Of a long run the middle is not seen."""
        from scipy.optimize import nnls

        a, watched = trace.answer.a, trace.answer.watched
        if a is None:
            return True
        last = self.holder.state(case, watched.final) if self.holder and watched else None
        a = np.append(a[:-1], a[-1] + raised)
        states = np.vstack([trace.states, *([] if last is None else [last])])
        units = np.abs(states).max(axis=0) + 1e-300
        mixture = nnls((states / units).T, a / units)[0] @ states
        unseen = np.abs(a) / 100 if trace.is_whole else np.abs(a).max() / 10
        return bool((np.abs(mixture - a) <= self.precision.slack(a) + unseen).all())

    def count(self, case: Case) -> int:
        """The most steps that its run may hold. On one feature two may be read as one."""
        return max((len(trace.steps) for trace in self._ways(case)), default=0)

    def wrongs(self, case: Case) -> list[Wrong]:
        return _kindest(self.law, case, ways)[1] if self.law and (ways := self._ways(case)) else []

    def outcomes(self, case: Case, answer: Answer, far: bool = False) -> list[Outcome]:
        """None, unless some step can be read."""
        if not (self.law and (trace := self.trace(case, answer, far))):
            return []
        problem = WRONG_STEP if self.wrongs(case) else None
        return [Outcome("steps", problem)] if self.law.moves(case, trace) else []

    def locate(self, case: Case, replay: Replay | None = None) -> Fault | None:
        """The first wrong step; or a loop that misses samples; or where it leaves the replay."""
        if not self.law:
            return None
        if replay:
            self.trace(case, far=True)
        # A wrong score moves both w and the bias, though some inputs show it only in one.
        plain = self.evidence.having("plain")
        larger = [*[c for c in plain if c.is_long][2:4], *plain[-4:] * self.is_right]
        wrongs = [(c, x) for c in (case, *self.law.traces, *larger) for x in self.wrongs(c)]
        kinds = {wrong.kind for _, wrong in wrongs}
        if kinds <= {"sample"} and (fault := self._short_loop(case)):
            return fault
        if wrongs:
            shown, wrong = next((x for x in wrongs if x[1].kind != "bias"), wrongs[0])
            fault = self._wrong_step(shown, wrong, self._culprit(shown, wrong, kinds))
            words = f"On the input {shown.id!r}: {fault.words}"
            return fault if shown is case else Fault(words, fault.place, fault.source)
        trace = self.trace(case)
        if replay and trace and (k := replay.parting(case, trace.answer, trace.states)):
            stop, step = replay.stop(case), trace.steps[k - 1]
            right = stop.path.a[k] if stop and k < len(stop.path.a) else step.before
            place = self._update(trace, k - 1)
            if not self.precision.along(step.change, right - step.before):
                place = self._test(trace, place)
            words = f"Step {k} is the first to leave the rule that it follows on the small inputs."
            return replace(self._at(trace, place, words), run=trace.states[: k + 1], right=right)
        return None

    def _wrong_step(self, case: Case, wrong: Wrong, place: Place | None) -> Fault:
        trace, k, before = self.trace(case), wrong.move.number, wrong.move.step.before
        assert self.law
        assert trace
        is_plain = self.law.noun == "w" and not case.classes
        begins = f"starts from {show(before)}" if is_plain and len(before) < 12 else "is wrong"
        fault = self._at(trace, place, f"Step {k + 1} {begins}. {self.law.explain(case, wrong)}")
        right = wrong.move.step.after + (wrong.right - wrong.move.step.change)
        return replace(fault, run=trace.states[: k + 2], right=right) if is_plain else fault

    def _culprit(self, case: Case, wrong: Wrong, kinds: Iterable[str]) -> Place | None:
        """Where w and the bias go wrong alike, the cause lies before both of their lines."""
        trace, k, K = self.trace(case), wrong.move.number, case.classes or 1
        assert trace
        first = self._update(trace, k)
        if kinds in ({"sample"}, {"size"}):
            return self._test(trace, first) if kinds == {"sample"} else first
        is_alone = wrong.kind == "bias" and np.isnan(wrong.move.rate)
        is_the_bias = is_alone or (kinds == {"bias"} and self._is_the_bias(case, trace))
        entries = range(len(trace.start))[slice(-K, None) if is_the_bias else slice(-K)]
        if K > 1:  # each class may have a line of its own
            worst = max(entries, key=np.abs(wrong.move.step.change - wrong.right).item)
            entries = range(worst, worst + 1)
        return None if is_the_bias is None else self._update(trace, k, entries, is_the_bias)

    def _is_the_bias(self, case: Case, trace: Trace) -> bool | None:
        """Or else w, when the two move at unlike rates. None if either might be the wrong one."""
        assert self.law
        runs = [self.law.moves(*run) for run in {**self.law.traces, case: trace}.items()]
        rates = [np.array([(m.rate, m.bias_rate) for m in run]).reshape(-1, 2) for run in runs]
        rates = [x[~np.isnan(x[:, 1])] for x in rates]
        if any((x[:, 1] <= 0).any() or (x[1:, 1] > 1.01 * x[:-1, 1]).any() for x in rates):
            return True
        firsts = [x[0, 0] for x in rates[:-1] if len(x)]
        if self.is_right and len(rates[-1]) and np.allclose(firsts, firsts[:1], 1e-2):
            return bool(np.isclose(rates[-1][0, 0], firsts[:1], 1e-2).all())
        # A line that moves at a rate of exactly 1, beside one that does not, has left the rate out.
        seen = rates[-1] if self.is_right else np.vstack(rates)
        of_w, of_bias = (np.allclose(column, 1) for column in seen.T)
        return of_bias if of_w != of_bias else None

    def _update(
        self, trace: Trace, k: int = 0, entries: range | None = None, is_bias: bool = False
    ) -> Place | None:
        """The line that changed these entries first at step k; or else the one that should have."""
        others = self.law.traces.values() if self.law else ()
        steps = [*trace.steps[k : k + 1], *trace.steps]
        steps += [x for run in others for x in run.steps if len(run.start) == len(trace.start)]
        places = (p for x in steps for j, p in x.places.items() if entries is None or j in entries)
        if (place := next(places, None)) or not (self.holder and trace.answer.watched):
            return place
        return trace.answer.watched.accumulator(self.holder.names[-1 if is_bias else 0])

    def _test(self, trace: Trace, update: Place | None) -> Place | None:
        watched = trace.answer.watched
        return (watched and update and watched.test_of(update)) or update

    def _at(self, trace: Trace, place: Place | None, words: str) -> Fault:
        watched = trace.answer.watched
        source = watched.source(place) if watched and place else ""
        return Fault(words, place if source else None, source)

    def _short_loop(self, case: Case) -> Fault | None:
        for tried in (*list(self.law.traces if self.law else ())[:1], case):
            trace = self.trace(tried, far=tried is case)
            watched, update = (trace.answer.watched, self._update(trace)) if trace else (None, None)
            if (
                trace
                and watched
                and update
                and (found := watched.short_loop(update, *tried.X.shape))
            ):
                return self._at(trace, *found)
        return None

    def ending(self, case: Case) -> Fault | None:
        """Why a run of right steps has ended too soon."""
        trace = self.trace(case, far=True)
        if not (trace and trace.is_whole and (watched := trace.answer.watched)):
            return None
        if not (update := self._update(trace)):
            return None
        if not trace.steps and update in watched.path:
            return self._at(trace, update, "This line runs, but changes nothing.")
        found = watched.way_out(update, trace.steps[-1].clock if trace.steps else 0)
        return self._at(trace, *found) if found else None

    def turns(self, case: Case) -> float:
        """Of the loop that makes its passes, if that has run out."""
        trace = self.trace(case)
        watched, update = (trace.answer.watched, self._update(trace)) if trace else (None, None)
        return watched.turns(update) if watched and update else np.inf

    def returning(self, case: Case) -> Fault | None:
        """Where a run that has ended well is turned into another answer."""
        trace = self.trace(case, far=True)
        a = trace.answer.a if trace and trace.is_whole else None
        if not (trace and self.holder) or a is None or self.precision.along(a, trace.states[-1]):
            return None
        last = trace.states[-1]
        words = f"The run ends at {show(last)}, but this line gives {show(a)}."
        is_the_bias = bool(self.precision.along(a[:-1], last[:-1]) and a[-1] != last[-1])
        run = self.evidence.watch(case, **WHOLE_RUN)
        return made_by(run, words, is_the_bias, self.holder.names)


def _blame_count(wrongs: list[Wrong]) -> tuple[int, int]:
    return sum(wrong.kind != "bias" for wrong in wrongs), len(wrongs)


def _kindest(law: Law, case: Case, ways: list[Trace]) -> tuple[Trace, list[Wrong]]:
    found = []
    for trace in ways:
        found.append((trace, law.wrongs(case, trace)))
        if not found[-1][1]:
            break
    return max(found, key=lambda pair: pair[1][0].move.number if pair[1] else np.inf)


class Stepping(Version):
    """A version of an iterative method. Its runs on `cases` are watched when first needed."""

    replay: Replay | None = None

    def __init__(self, evidence: Evidence, cases: Sequence[Case], steps: Steps) -> None:
        super().__init__(evidence)
        self._surveyed, self._steps = cases, steps

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.evidence, self._surveyed, self._steps)

    def judges_its_trace(self) -> bool:
        """Of one result. A trace of whole passes has few steps that are along any one move."""
        (case,), law = self._surveyed, self.stepper.law
        if not (law and (trace := self.stepper.trace(case))):
            return False
        if 2 * sum(not np.isnan(move.rate) for move in law.moves(case, trace)) <= len(trace.steps):
            return False
        self.confirmed = "steps"
        self.note("path", "each step of its trace is a step of the rule")
        self.flaws += [(case, x) for x in self.stepper.outcomes(case, trace.answer)]
        if not trace.is_whole:
            self.unchecked.append(f"Only the first {len(trace.steps):,} steps were judged.")
        return True

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        fault = self.stepper.locate(case, self.replay)
        return fault or (self.stepper.ending(case) if outcome.check == "separates" else None)
