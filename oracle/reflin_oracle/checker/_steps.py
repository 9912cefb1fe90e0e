"""A run as a sequence of steps: from a reply's `trace`, or from the variables that were watched.

The variables that hold the weights are found by value. What cannot be read gives no evidence.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from ._answers import OVERFLOWING, Answer, show
from ._case import Case
from ._evidence import Evidence
from ._precision import Precision
from ._spec import Fault, Outcome
from ._watched import Change, Place, Watched

SURVEYED, SURVEY_LINES = 6, 1500  # the inputs on which every variable is watched, and how far
SHORT, LONG = {"lines": 2500, "changes": 160}, {"lines": 25_000, "changes": 1200}
ENOUGH = 8  # right steps, which no variable makes by chance

# Makes the weights, bias last, of an input, a vector variable and a bias. None if it cannot.
Form = Callable[[Case, np.ndarray, np.ndarray | None], np.ndarray | None]


def _layout(first: bool) -> Form:
    def form(case: Case, vector: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
        d, values = case.X.shape[1], vector.ravel()
        if len(values) == d and not first:
            return np.append(values, 0.0 if bias is None else bias)
        return np.roll(values, -first) if len(values) == d + 1 and bias is None else None

    return form


LAYOUTS = (_layout(first=False), _layout(first=True))


class Step(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    places: dict[int, Place | None]  # of each entry that changed
    clock: int = 0

    @property
    def change(self) -> np.ndarray:
        return self.after - self.before


class Trace(NamedTuple):
    start: np.ndarray
    steps: list[Step]
    is_whole: bool = True
    watched: Watched | None = None
    answer: Answer | None = None  # of the very run that was watched

    @property
    def states(self) -> np.ndarray:
        return np.array([self.start, *(step.after for step in self.steps)])

    def place(self, entry: int, index: int = -1) -> Place | None:
        """The line that changed this entry at this step, or else the one that usually does."""
        steps = [*self.steps[index:][:1], *self.steps]
        return next((p for step in steps if (p := step.places.get(entry % len(self.start)))), None)

    @staticmethod
    def of(states: np.ndarray) -> "Trace":
        pairs = pairwise(states)
        return Trace(states[0], [Step(*pair, {}) for pair in pairs if (pair[0] != pair[1]).any()])


class Wrong(NamedTuple):
    step: int
    entry: int | None  # a weight that it got wrong; None for the first that it changed
    words: str
    right: np.ndarray | None = None  # what the rule adds there
    name: str | None = None
    place: Place | None = None  # if it is not the line that changed that weight


class Law:
    """What each step of a method must be, with the constants that these traces show."""

    def __init__(self, traces: dict[Case, Trace], precision: Precision) -> None:
        self.traces, self.precision = traces, precision

    def first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        raise NotImplementedError


def _joined(group: list[Step]) -> Step:
    places = {entry: place for move in group for entry, place in move.places.items()}
    return Step(group[0].before, group[-1].after, places, group[-1].clock)


def _groupings(moves: list[Step], watched: Watched) -> Iterator[list[list[Step]]]:
    """Code may move the weights one at a time, so each of these rules says where a step begins."""

    def position(move: Step) -> tuple[int, int]:
        entry = min(move.places)
        return place.line if (place := move.places[entry]) else 0, entry

    def overlaps(group: list[Step], move: Step) -> bool:
        return any(move.places.keys() & earlier.places.keys() for earlier in group)

    def goes_back(group: list[Step], move: Step) -> bool:
        return position(move) <= position(group[-1]) or overlaps(group, move)

    def comes_round(group: list[Step], move: Step) -> bool:
        since = watched.path[group[0].clock : move.clock]
        return position(move)[0] < position(group[-1])[0] or any(
            p in since for p in group[0].places.values()
        )

    by_vectors = any(len(move.places) > 1 for move in moves)  # the likeliest rule comes first
    for begins in (overlaps, goes_back, comes_round)[:: -1 if by_vectors else 1]:
        groups: list[list[Step]] = []
        for move in moves:
            if not groups or begins(groups[-1], move):
                groups.append([])
            groups[-1].append(move)
        yield groups


@dataclass(frozen=True)
class Holder:
    """The variables that may hold the weights, and the way in which they do."""

    vector: str
    bias: str | None
    form: Form
    sign: int = 1
    bias_sign: int = 1
    is_remade: bool = False  # at every step, by the line that first made it
    updates: set[Place] = field(default_factory=set, compare=False)  # lines seen to make steps

    @property
    def names(self) -> list[str]:
        return [self.vector, self.bias] if self.bias else [self.vector]

    def state(self, case: Case, values: dict[str, np.ndarray]) -> np.ndarray | None:
        if any(name not in values for name in self.names):
            return None
        bias = self.bias_sign * values[self.bias].ravel() if self.bias else None
        found = self.form(case, values[self.vector], bias)
        return None if found is None else self.sign * found + 0.0

    def _moves(self, case: Case, watched: Watched) -> tuple[np.ndarray | None, list[Step]]:
        lives = watched.histories if self.is_remade else watched.lives
        changes: list[Change] = [c for name in self.names for c in lives.get(name, ())]
        values, moves = {}, list[Step]()
        state: np.ndarray | None = None
        changes.sort(key=lambda change: change.clock)
        for clock, place, name, value in changes:
            values[name] = value
            before, state = state, self.state(case, values)
            if state is not None and not (np.abs(state) < OVERFLOWING).all():
                state = before
                break
            if state is None or before is None:
                continue
            # A change in the last few bits is no step: it may reach one weight and not another.
            if entries := np.flatnonzero(np.abs(state - before) > 1e-13 * np.abs(state)).tolist():
                moves.append(Step(before, state, dict.fromkeys(entries, place), clock))
        # A line that sets the start, or tidies the result, changes each entry once.
        seen: set[tuple[int, Place | None]] = set()
        for move in moves:
            self.updates.update(p for _, p in seen & move.places.items() if p)
            seen.update(move.places.items())
        made = [k for k, move in enumerate(moves) if self.updates & {*move.places.values()}]
        return (moves[made[0]].before, moves[made[0] : made[-1] + 1]) if made else (state, [])

    def traces(self, case: Case, answer: Answer) -> Iterator[Trace]:
        """One for each way in which the changes may make up steps."""
        start, moves = self._moves(case, answer.watched) if answer.watched else (None, [])
        if start is None or not answer.watched:
            return
        whole = answer.watched.is_whole
        for groups in {tuple(map(len, x)): x for x in _groupings(moves, answer.watched)}.values():
            steps = list(map(_joined, groups[: None if whole else -1]))
            yield Trace(start, steps, whole, answer.watched, answer)


def _holders(case: Case, watched: Watched, forms: Sequence[Form], remade: bool) -> Iterator[Holder]:
    every = watched.histories if remade else watched.lives
    lives = {name: life for name, life in every.items() if len(life) > 1}
    small = [name for name, life in lives.items() if life[-1].value.size == (case.classes or 1)]
    by_changes = sorted(lives, key=lambda name: -len(lives[name]))
    last = {name: life[-1].value for name, life in lives.items()}
    for sign, vector, form, bias in product((1, -1), by_changes, forms, (*small, None)):
        for bias_sign in (1, -1)[: 1 + bool(bias)]:
            holder = Holder(vector, bias, form, sign, bias_sign, remade)
            if bias != vector and last[vector].size > 1 and holder.state(case, last) is not None:
                yield holder


class Stepper:
    """Judges each step of the target's runs, if they can be seen. `law` is None if not."""

    def __init__(
        self,
        evidence: Evidence,
        cases: Sequence[Case],
        law: Callable[[dict[Case, Trace], Precision], Law],
        forms: Sequence[Form] = LAYOUTS,
        companions: bool = False,
    ) -> None:
        """`cases` are small inputs with several steps, the most telling first.

        With `companions`, each step makes the weights afresh from variables that the law reads.
        """
        self.evidence, self._law, self._companions = evidence, law, companions
        self.holder: Holder | None = None
        self.returns_weights = self.returns_all = True  # as they stand in the run
        self._traces: dict[Case, list[Trace]] = {}
        self._given = any(answer.trace is not None for answer in evidence.answers.values())
        if not self._given and evidence.watch:
            watch = evidence.watch
            runs = {case: watch(case, lines=SURVEY_LINES) for case in cases[:SURVEYED]}
            self._find_the_weights(runs, forms)
        traces = {case: found[0] for case in cases if (found := self.traces(case))}
        self.law = law(traces, evidence.precision) if traces else None

    def _find_the_weights(self, runs: dict[Case, Answer], forms: Sequence[Form]) -> None:
        """Those that make right steps; or, if none does, those that become the answer."""
        seen = [(case, run.watched) for case, run in runs.items() if run.watched]
        best = (3, True)
        holders = dict.fromkeys(h for x in seen for h in _holders(*x, forms, self._companions))
        for holder in sorted(holders, key=lambda h: (h.sign < 0, h.bias is None)):
            self.evidence.keep_time()
            if not all(next(holder.traces(*run), None) for run in runs.items()):
                continue
            found = {case: list(holder.traces(case, run)) for case, run in runs.items()}
            firsts = {case: traces[0] for case, traces in found.items()}
            steps = sum(len(trace.steps) for trace in firsts.values())
            whole, part = (self._becomes_the_answer(holder, firsts, k) for k in (None, -1))
            # If w comes back and this bias does not, another variable may be the bias that does.
            is_outdone = part and self.holder and self.holder.bias not in (None, holder.bias)
            if not steps or not (whole or (steps >= ENOUGH and holder.sign > 0 and not is_outdone)):
                continue
            law = self._law(firsts, self.evidence.precision)
            is_wrong = any(all(law.first_wrong(c, x) for x in found[c]) for c in found)
            rank = is_wrong * (1 + (holder.sign < 0)), not whole  # a wrong run is read as it stands
            if (whole or not is_wrong) and rank < best:
                best, self.holder = rank, holder
                self.returns_all, self.returns_weights = whole, part and not is_wrong
            if best == (0, False):
                return

    def _becomes_the_answer(
        self, holder: Holder, traces: dict[Case, Trace], end: int | None
    ) -> bool:
        """Up to a factor. A record that was cut short is asked for its last values too."""
        matches = []
        for case, trace in traces.items():
            if trace.answer and trace.watched and (a := trace.answer.numbers(case)) is not None:
                last = None if trace.is_whole else holder.state(case, trace.watched.final)
                states = np.array([*trace.states, *([] if last is None else [last])])[:, :end]
                factors = states @ a[:end] / np.maximum((states**2).sum(axis=1), 1e-300)
                misses = np.abs(factors[:, None] * states - a[:end]).max(axis=1)
                matches.append(np.nanmin(misses) <= 2 * self.evidence.precision.slack(a))
            elif trace.answer and trace.watched and trace.answer.fault == "nan":
                last = holder.state(case, trace.watched.final)
                matches.append(last is not None and not (np.abs(last) < OVERFLOWING).all())
        return len(matches) > 1 and all(matches)

    def traces(self, case: Case, answer: Answer | None = None, far: bool = False) -> list[Trace]:
        """Its run on this input, in each way that it can be read. `far` follows a long run."""
        answer, known = answer or self.evidence.answers.get(case), self._traces.get(case)
        if self._given and answer and answer.trace is not None:
            whole, most = Trace.of(answer.trace), LONG["changes"]
            return [Trace(whole.start, whole.steps[:most], len(whole.steps) <= most, None, answer)]
        is_wanted = known is None or (far and known and not known[0].is_whole)
        if is_wanted and self.holder and self.evidence.watch:
            names = None if self._companions else self.holder.names
            run = self.evidence.watch(case, names=names, stop=True, **LONG if far else SHORT)
            self._traces[case] = list(self.holder.traces(case, run))
        return self._traces.get(case, [])

    def wrong(self, case: Case, traces: list[Trace]) -> tuple[Trace, Wrong] | None:
        """The first wrong step, under the reading that is kindest to the target."""
        found = []
        for trace in traces:
            if not self.law or not (wrong := self.law.first_wrong(case, trace)):
                return None
            found.append((trace, wrong))
        return max(found, key=lambda pair: pair[1].step, default=None)

    def outcome(self, check: str, case: Case, traces: list[Trace]) -> Outcome:
        if not (found := self.wrong(case, traces)):
            return Outcome(check)
        trace, wrong = found
        step = trace.steps[wrong.step]
        is_plain = len(step.before) == case.X.shape[1] + 1 < 12 and wrong.right is not None
        begins = f"starts from {show(step.before)}" if is_plain else "is wrong"
        words = f"Step {wrong.step + 1} {begins}. {wrong.words}"
        entry = next(iter(step.places), 0) if wrong.entry is None else wrong.entry
        fault = fault_at(trace, wrong.place or trace.place(entry, wrong.step), words)
        right = None if wrong.right is None else step.before + wrong.right
        fault = replace(fault, run=trace.states[: wrong.step + 2], right=right)
        return Outcome(check, "One of its steps is not a step of this method.", wrong.name, fault)

    def first_fault(self, case: Case) -> Fault | None:
        """On this input, or else on the first small one that has a wrong step."""
        for tried in (case, *(self.law.traces if self.law else ())):
            if fault := self.outcome("", tried, self.traces(tried, far=tried is case)).fault:
                words = f"On the input {tried.id!r}: {fault.words}"
                return fault if tried is case else Fault(words, fault.place, fault.source)
        return None

    def ending(self, case: Case, only_loops: bool = False) -> Fault | None:
        """Why a run of right steps has ended too soon: a loop that misses samples, or a test."""
        if not (self.holder and self.holder.updates and self.law):
            return None
        update = min(self.holder.updates)
        for tried in (*list(self.law.traces)[:1], case):
            for trace in self.traces(tried, far=tried is case)[:1]:
                watched, clock = trace.watched, trace.steps[-1].clock if trace.steps else 0
                found: Any = watched and watched.short_loop(update, *tried.X.shape)
                if watched and tried is case and trace.is_whole and not only_loops:
                    found = found or watched.way_out(update, clock)
                if found and found[0]:
                    return fault_at(trace, *found)
        return None


def fault_at(trace: Trace, place: Place | None, words: str) -> Fault:
    source = trace.watched.source(place) if trace.watched and place else ""
    return Fault(words, place if source else None, source)


def returning(case: Case, trace: Trace, precision: Precision) -> Fault | None:
    """Where a run that has ended well is turned into another answer."""
    watched, a = trace.watched, trace.answer.numbers(case) if trace.answer else None
    if not (watched and trace.is_whole) or a is None or precision.along(a, trace.states[-1]):
        return None
    words = f"The run ends at {show(trace.states[-1])}, but this line gives {show(a)}."
    return fault_at(trace, watched.last(ast.Return), words)
