"""A run as a sequence of steps: from a reply's `trace`, or from the variables that were watched."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ._answers import OVERFLOWING, Answer
from ._case import Case
from ._watched import Place, Watched

# Makes a state, with its biases last, of an input, a vector variable and a bias. None if it cannot.
Form = Callable[[Case, np.ndarray, np.ndarray | None], np.ndarray | None]


def _layout(first: bool, turned: bool) -> Form:
    def form(case: Case, vector: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
        K, d = case.classes or 1, case.X.shape[1]
        table = (vector.T if turned else vector) if case.classes else vector.reshape(1, -1)
        if turned and not case.classes:
            return None
        if table.shape == (K, d + 1) and bias is None:
            return np.append(table[:, first : d + first], table[:, 0 if first else d])
        if table.shape == (K, d) and not first:
            return np.append(table, np.zeros(K) if bias is None else bias)
        return None

    return form


LAYOUTS = [_layout(first, turned) for turned, first in product((False, True), repeat=2)]


def per_sample(
    make: Callable[[Case, np.ndarray], np.ndarray], is_whole: bool = False
) -> list[Form]:
    """A number for each sample, which may carry its class's sign. `is_whole` if it makes a bias."""

    def form(signed: bool, case: Case, x: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
        if x.size != len(case.t) or (bias is not None and not is_whole):
            return None
        made = make(case, x.ravel() * case.t**signed)
        return (
            np.append(made[:-1], made[-1] if bias is None else bias)
            if is_whole
            else np.append(made, 0)
        )

    return [partial(form, signed) for signed in (False, True)]


class Step(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    places: dict[int, Place | None]  # of each entry that changed, in the order of their changing
    clock: int = 0

    @property
    def change(self) -> np.ndarray:
        return self.after - self.before


@dataclass(frozen=True, eq=False)
class Trace:
    start: np.ndarray
    steps: list[Step]
    is_whole: bool
    answer: Answer  # of this very run

    @property
    def states(self) -> np.ndarray:
        return np.array([self.start, *(step.after for step in self.steps)])

    @staticmethod
    def of(states: np.ndarray, answer: Answer, most: int) -> "Trace":
        steps = [Step(*pair, {}) for pair in pairwise(states) if (pair[0] != pair[1]).any()]
        return Trace(states[0], steps[:most], len(steps) <= most, answer)


def _groupings(moves: list[Step], watched: Watched, by_passes: bool) -> Iterator[list[Step]]:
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
        is_earlier = position(move)[0] < position(group[-1])[0]
        return is_earlier or any(place in since for place in set(group[0].places.values()))

    def begins_a_pass(group: list[Step], move: Step) -> bool:
        place = next(iter(group[0].places.values()))
        return not place or watched.passes_between(place, group[-1].clock, move.clock)

    def joined(group: list[Step]) -> Step:
        places = {entry: place for move in group for entry, place in move.places.items()}
        return Step(group[0].before, group[-1].after, places, group[-1].clock)

    seen = set()
    by_vectors = any(len(move.places) > 1 for move in moves)  # the likeliest rule comes first
    rules = (overlaps, goes_back, comes_round)[:: -1 if by_vectors else 1]
    for begins in [begins_a_pass] if by_passes else rules:
        groups: list[list[Step]] = []
        for move in moves:
            if not groups or begins(groups[-1], move):
                groups.append([])
            groups[-1].append(move)
        if (lengths := tuple(map(len, groups))) not in seen:
            seen.add(lengths)
            yield list(map(joined, groups[: None if watched.is_whole else -1]))


@dataclass(frozen=True)
class Holder:
    """The variables that may hold the weights, and the way in which they do."""

    vector: str
    bias: str | None
    form: Form
    sign: int = 1
    bias_sign: int = 1
    by_passes: bool = False  # a batch's rows are added one by one, so a step is a whole pass
    updates: set[Place] = field(default_factory=set, compare=False)  # lines that make steps

    @property
    def names(self) -> list[str]:
        return [self.vector, self.bias] if self.bias else [self.vector]

    def state(self, case: Case, values: Mapping[str, np.ndarray]) -> np.ndarray | None:
        if any(name not in values for name in self.names):
            return None
        bias = self.bias_sign * values[self.bias].ravel() if self.bias else None
        if bias is not None and len(bias) != (case.classes or 1):
            return None
        found = self.form(case, values[self.vector], bias)
        return None if found is None else self.sign * found + 0.0

    def _moves(self, case: Case, watched: Watched) -> tuple[np.ndarray | None, list[Step]]:
        changes = (change for name in self.names for change in watched.lives.get(name, ()))
        values, moves, seen = {}, list[Step](), set[tuple[int, Place | None]]()
        state: np.ndarray | None = None
        for clock, place, name, value in sorted(changes, key=lambda change: change.clock):
            values[name] = value
            if (after := self.state(case, values)) is None:
                continue
            if not (np.abs(after) < OVERFLOWING).all():
                break
            before, state = after if state is None else state, after
            # A change in the last few bits is no step: it may reach one weight and not another.
            if entries := np.flatnonzero(np.abs(after - before) > 1e-13 * np.abs(after)).tolist():
                moves.append(Step(before, after, dict.fromkeys(entries, place), clock))
                # A line that sets the start, or tidies the result, changes each entry once.
                self.updates.update([place] if place and seen & moves[-1].places.items() else [])
                seen.update(moves[-1].places.items())
        return state, moves

    def traces(self, runs: Mapping[Case, Answer]) -> dict[Case, list[Trace]]:
        """For each run that can be read, one for each way in which its changes may make steps."""
        seen = {case: run.watched for case, run in runs.items() if run.watched}
        moved, found = {case: self._moves(case, watched) for case, watched in seen.items()}, {}
        for case, (last, moves) in moved.items():
            lines = self.updates or {seen[case].accumulator(name) for name in self.names} - {None}
            made = [k for k, move in enumerate(moves) if lines & {*move.places.values()}]
            start = moves[made[0]].before if made else last
            if start is not None and lines:
                kept = moves[made[0] : made[-1] + 1] if made else []
                ways = _groupings(kept, seen[case], self.by_passes)
                found[case] = [Trace(start, x, seen[case].is_whole, runs[case]) for x in ways]
        return found


def holders(case: Case, watched: Watched, forms: Sequence[Form]) -> Iterator[Holder]:
    """Every way in which the variables of this run make a state of the right size."""
    lives = watched.lives
    names = sorted(lives, key=lambda name: -len(lives[name]))
    last = {name: lives[name][-1].value for name in names}
    biases = [name for name in names if last[name].size == (case.classes or 1)]
    for sign, bias, vector, form in product((1, -1), (*biases, None), names, forms):
        for bias_sign in (1, -1)[: 1 + bool(bias)] if last[vector].size > 1 else ():
            holder = Holder(vector, bias, form, sign, bias_sign)
            if bias != vector and holder.state(case, last) is not None:
                yield holder
