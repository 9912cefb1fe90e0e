"""Which of a program's values are its answer, told by what they are on easy inputs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np

from ..targets._binding import name_in
from ..targets._source import Source
from ._answers import MAX_DIMENSION, Answer, Wiring, read_reply
from ._case import Case, Draw
from ._spec import Spec

# How far answers bear a reading out: they have the right size, point about the right way, separate
# the classes, or lie along least squares' weights, which on these inputs are Fisher's too.
NOTHING, SIZED, ROUGH, SEPARATES, EXACT = range(5)
WEIGHTS = re.compile(
    r"(?i)(result)?|_*(\w*_)?(w\d?|weights?|theta|coef\w*|a|beta|alphas?|counts)_?"
)
BIAS = re.compile(r"(?i)bias|intercept|offset|(^|_)(b|w_?0)(_|$)")
ALL_BUT_FIRST = re.compile(r"\b(\w+)(?:\[1:\]|\(2:end|\.slice\(1\))")
THRESHOLD = re.compile(r"(?i)thr|cut|theta|y_?0")

Answers = Mapping[Case, Answer]
Values = Mapping[Case, Mapping[str, np.ndarray]]  # on each input, by the expression that gives them


def easy_cases(spec: Spec, wiring: Wiring) -> tuple[Case, ...]:
    """Only a method that solves equations needs more samples than features."""
    solves = spec.usual_answers or spec.needs_ones
    return _easy_cases(wiring.dimension, wiring.classes, MAX_DIMENSION if solves else 30)


@cache
def _easy_cases(dimension: int | None, classes: int | None, most: int) -> tuple[Case, ...]:
    """Equal classes with a wide gap. The origin lies within one of them, so the bias matters."""
    K, cases = classes or 2, []
    widths = [K + 1, K + 2] * 2 if classes else [2, 3, 4, 2]
    for k, d in enumerate([dimension] * 4 if dimension else widths):
        draw, n = Draw(k), K * (min(d, most) + 3)
        labels, X = draw.shuffled(np.arange(n) % K), draw.uniform(n, d)
        if classes:
            ring = np.exp(2j * np.pi * np.arange(K) / K)
            centres = np.eye(K, d) if d >= K else np.c_[ring.real, ring.imag, np.zeros((K, d))]
            origin = centres[0] * (k == 3)  # in the last input, it lies within the first class
            X = 3 * (centres[labels] - origin)[:, :d] + X / 2 + 0.25
        else:
            normal, labels = np.resize([0.8, -0.6, -0.7, 0.5], d) * (-1) ** (k // 2), 2 * labels - 1
            normal /= np.linalg.norm(normal)
            X += np.outer(labels + (-1) ** k * 1.25 - 0.6 * X @ normal, normal)
        cases.append(Case(f"easy-{k}", "plain", np.round(X * 64) / 64, labels, classes=classes))
    return tuple(cases)


@cache
def _least_squares(case: Case) -> np.ndarray:
    return np.linalg.lstsq(np.c_[case.X, np.ones(len(case.X))], case.t)[0]


def _cosine(u: np.ndarray, v: np.ndarray) -> float:
    return float(abs(u @ v) / (np.linalg.norm(u) * np.linalg.norm(v) or 1))


def _agreement(a: np.ndarray, X: np.ndarray, labels: np.ndarray) -> float:
    """The share of these labels that the weights give, with either class as the positive one."""
    scores = np.c_[X, np.ones(len(X))] @ a.T
    if a.ndim == 2:
        return float(np.mean(scores.argmax(axis=1) == labels))
    tie = -1e-9 * np.abs(scores).max()  # which may go to either class
    sides = (sign * (scores - cut) * labels > tie for sign in (1, -1) for cut in (0, 0.5))
    return float(max(map(np.mean, sides)))  # targets of 0 and 1 are cut at a half


def classifies(answers: Answers) -> bool:
    """Whether its weights, or else its predictions, are right on every sample."""

    def is_right(case: Case, answer: Answer) -> bool:
        if answer.predictions is None:
            return answer.a is not None and _agreement(answer.a, case.X, case.t) == 1
        return any((sign * answer.predictions[: len(case.t)] == case.t).all() for sign in (1, -1))

    return bool(answers) and all(is_right(*pair) for pair in answers.items())


def grade(answers: Answers) -> int:
    if not (answers := {case: r for case, r in answers.items() if not (r.fault or r.is_empty)}):
        return NOTHING
    case, counts = next((c, r.counts) for c, r in answers.items())
    # Under any kernel, few samples of each class are ever wrong.
    if counts is not None and all(
        2 * np.median(counts[case.t == k]) < counts[case.t == k].max() for k in (1, -1)
    ):
        return SEPARATES
    pairs = [(r.a, _least_squares(c)) for c, r in answers.items() if r.a is not None]
    if case.classes or not pairs or case.X.shape[1] == 1:
        return SEPARATES if classifies(answers) else SIZED
    cosines = [_cosine(a[:-1], twin[:-1]) for a, twin in pairs]
    if min(cosines) > 1 - 1e-6:
        moved = ([_cosine(np.r_[a[:-1], a[-1] - cut], b) for a, b in pairs] for cut in (0, 0.5))
        is_whole = max(map(min, moved)) > 1 - 1e-6 or not answers[case].has_bias
        return EXACT if is_whole else SEPARATES
    return SEPARATES if classifies(answers) else ROUGH if np.mean(cosines) > 0.8 else SIZED


def numbers(tree: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    """Every array of numbers in a program's value, with the expression that reaches it."""
    try:
        if not isinstance(tree, bool | str | None) and (array := np.array(tree, float)).size:
            yield path, array
    except (TypeError, ValueError, OverflowError):
        if isinstance(tree, list):  # of unlike parts, unless it is a matrix that is not real
            is_matrix = all(isinstance(row, list) and len(row) == len(tree[0]) for row in tree)
            tree = {f"[{k}]": part for k, part in enumerate(tree[:8]) if not is_matrix}
        for key in [key for key in tree if key != "()"] if isinstance(tree, dict) else ():
            yield from numbers(tree[key], path + key)


def gathered(found: dict[str, np.ndarray], say: Mapping[str, str], axes: bool) -> dict[str, Any]:
    """With the vector that numbers such as `w1` and `w2` make up, and the first of some `axes`."""
    scalars = [path for path in sorted(found) if found[path].size == 1 and path[-1].isdigit()]
    for stem, group in groupby(scalars, lambda path: path[:-1]):
        if len(parts := list(group)) > 1 and WEIGHTS.fullmatch(name_in(stem)):
            vector = say.get("vector", "[{0}]").format(", ".join(parts))
            found[vector] = np.array([found[part].item() for part in parts])
    for path, array in list(found.items()) if axes else ():
        if array.ndim == 2 and min(array.shape) > 1 and WEIGHTS.fullmatch(name_in(path)):
            found[say["first column"].format(path)] = array[:, 0]
    return found


class Reading(NamedTuple):
    read: tuple[str, ...]  # the expressions for the weights, and for the bias if it stands apart
    wiring: Wiring
    answers: Answers  # on the inputs where the values have the right size
    grade: int
    is_named: bool
    predicts: bool  # as the model itself does


def _is_steady(reading: Reading) -> bool:
    """Whether the same class is always positive. A stored sample may separate, but either way."""
    pairs = ((c, r.a) for c, r in reading.answers.items() if r.a is not None and not c.classes)
    return len({case.t @ case.X @ a[:-1] > 0 for case, a in pairs}) < 2


@dataclass(frozen=True)
class Reader:
    values: Values
    wiring: Wiring
    source: Source
    names: Mapping[str, str]  # that the source gives to expressions such as `result[1]`
    said: Answers  # the model's own predictions
    may_subtract: bool  # a threshold may stand among the weights, in place of the bias

    def best(self, *, counts: bool, ones: str) -> Reading | None:
        """The weights that give its predictions, or else that separate, or else have the name."""
        paths = dict.fromkeys(path for found in self.values.values() for path in found)
        found = [reading for path in paths for reading in self._readings(path, counts, ones)]
        if self.said or len({reading.read[0] for reading in found}) > 1:
            enough = EXACT if self.said else SEPARATES
            is_shown = (r.grade == EXACT or (r.grade >= enough and _is_steady(r)) for r in found)
            found = [
                r for r, x in zip(found, is_shown, strict=True) if x or r.is_named or r.predicts
            ]
        if self.said:  # those of an inner step, as in a pipeline, need not be the model's
            found = [r for r in found if r.predicts or len(re.findall(r"[.$[]", r.read[0])) < 2]

        def rank(r: Reading) -> tuple[Any, ...]:
            return r.predicts, r.grade >= SEPARATES, r.is_named, r.grade, len(r.answers)

        return max(found, key=rank, default=None)

    def reading(self, *read: str, **changes: Any) -> Reading:
        wiring, answers = replace(self.wiring, **changes), {}
        for case, found in self.values.items():
            reply = dict(zip(("weights", "bias"), map(found.get, read), strict=False))
            if set(read) <= set(found) and (r := read_reply(reply, case, wiring)).fault != "shape":
                answers[case] = r
        shares = [
            _agreement(a, case.points, said.predictions)
            for case, said in self.said.items()
            if (a := answers.get(case, Answer()).a) is not None and said.predictions is not None
        ]
        is_named, predicts = WEIGHTS.fullmatch(self._name(read[0])), min(shares, default=0) > 0.97
        return Reading(read, wiring, answers, grade(answers), bool(is_named), predicts)

    def _name(self, path: str) -> str:
        return self.names.get(path, name_in(path).removeprefix("result"))

    def _readings(self, path: str, counts: bool, ones: str) -> Iterator[Reading]:
        """Those for which it has the size of weights with a bias, of weights alone or of counts."""
        wiring, kinds = self.wiring, dict[str, dict[Case, Any]]()
        for case, found in self.values.items():
            (n, d), size, K = case.X.shape, np.size(found.get(path, [])), case.classes or 1
            rows = (K, K if K > 2 else 1)
            axes = [*range(1, max(d + 1, K))] * (wiring.returns == "direction")
            sizes = {k * (d + 1): "whole" for k in rows} | {k * d: "alone" for k in (*rows, *axes)}
            sizes = {n: "counts"} if wiring.returns == "counts" else sizes | {n * counts: "counts"}
            if size and size in sizes:
                kinds.setdefault(sizes[size], {})[case] = found
        for kind, values in kinds.items():
            returns = "counts" if kind == "counts" else wiring.returns
            part = replace(self, values=values, wiring=replace(wiring, returns=returns))
            scalars = part._scalars(path)
            if kind != "whole":
                yield from [] if ones else [part._completed(path, scalars)]
            elif not ones:
                # Wrong weights may not show where the bias is. Then the source decides.
                is_first = any(map(WEIGHTS.fullmatch, ALL_BUT_FIRST.findall(self.source.code)))
                either = ["first", "last"] if is_first else ["last", "first"]
                places = either if wiring.bias == "last" else [wiring.bias]
                yield from (part.reading(path, bias=place) for place in places)
                yield from part._subtracted(path) if self.may_subtract else ()
            # A column of ones must not make up for a bias of its own that goes wrong.
            elif not any(x.any() and self._is_meant(p, x) for p, x in scalars.items()):
                yield part.reading(path, bias=ones)

    def _subtracted(self, path: str) -> Iterator[Reading]:
        """Some code adds −1 to each sample, and so holds a threshold in place of the bias."""
        turned = self.source.say["rolled"].format(path)
        values = {c: {path: v[path], turned: np.roll(v[path], -1)} for c, v in self.values.items()}
        part = replace(self, values=values, names={turned: self._name(path), **self.names})
        readings = (part.reading(text, bias="threshold") for text in (path, turned))
        return (reading for reading in readings if classifies(reading.answers))

    def _scalars(self, weights: str) -> dict[str, np.ndarray]:
        """The values, on all the inputs, of whatever has the size of a bias."""
        K, everywhere = self.wiring.classes or 1, list(self.values.values())
        return {
            path: np.concatenate([found[path].ravel() for found in everywhere])
            for path in everywhere[0]
            if path != weights
            and {np.size(found.get(path, [])) for found in everywhere} in ({K}, {K if K > 2 else 1})
        }

    def _is_meant(self, path: str, values: np.ndarray) -> bool:
        """As a bias. A setting never changes and is not returned, and a count is positive."""
        is_returned = path in self.names or path.startswith("result[")
        if BIAS.search(name := self._name(path)) or THRESHOLD.search(name):
            return is_returned or len(set(values)) > 1 or len(values) == 1 or not values.any()
        return is_returned and not (name and (values > 0).all())

    def _completed(self, weights: str, scalars: Mapping[str, np.ndarray]) -> Reading:
        """With the number that completes these weights; or else with one that is meant to. It is
        subtracted only if the model's predictions or its source show it to be a threshold."""
        ranked = [((False, False, True, -1), self.reading(weights))]
        is_wanted = self.wiring.returns != "direction" and self.wiring.bias != "none"
        for (path, values), place in product(scalars.items(), ["last", "threshold"] * is_wanted):
            name, is_meant = self._name(path), self._is_meant(path, values)
            if is_meant or np.ptp(values) or BIAS.search(name):
                before = "[<>]=?" + r"|[\w)\]] *-" * self.may_subtract
                is_compared = name and re.search(
                    rf"({before})\s*[\w.]*\b{name}\b", self.source.code
                )
                is_cut = self.wiring.bias == "threshold" or THRESHOLD.search(name) or is_compared
                r = self.reading(weights, path, bias=place)
                is_usual = bool(is_cut) == (place == "threshold")
                is_right = bool(is_usual or is_cut) and classifies(r.answers)
                ranked += [
                    ((r.predicts, is_right, is_meant and is_usual, bool(BIAS.search(name))), r)
                ]
        return max(ranked, key=lambda pair: pair[0])[1]
