"""Which of a program's values are its answer, told by their values on easy inputs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import textbook
from ..targets._binding import name_in
from ._answers import Answer, Wiring, read_reply
from ._case import Case, Draw

# How far answers bear a reading out: they have the right size, point about the right way, separate
# the classes, or lie along least squares' weights, which on these inputs are Fisher's too.
NOTHING, SIZED, ROUGH, SEPARATES, EXACT = range(-1, 4)
WEIGHTS = re.compile(r"(?i)result|_?(\w+_)?(w|weights?|theta|coef\w*|a|beta|alphas?|counts)_?")
BIAS = re.compile(r"(?i)bias|intercept|offset|(^|_)(b|w_?0)(_|$)")
THRESHOLD = re.compile(r"(?i)thr|cut|theta|y_?0")

Values = Mapping[Case, Mapping[str, np.ndarray]]  # on each input, by the expression that gives them


@cache
def easy_cases(dimension: int | None, classes: int | None) -> tuple[Case, ...]:
    """Equal classes with a wide gap. The origin lies within one of them, so the bias matters."""
    K, cases = classes or 2, []
    for k, d in enumerate(
        [dimension] * 4 if dimension else [K + 1, K + 2] * 2 if classes else [2, 3, 4, 2]
    ):
        draw, n = Draw(k), K * (min(d, 200) + 3)
        labels = draw.shuffled(np.arange(n) % K)
        if classes:
            turns = 2 * np.pi * np.arange(K) / K
            centres = (
                np.eye(K, d) if d >= K else np.c_[np.cos(turns), np.sin(turns), np.zeros((K, d))]
            )
            X = 3 * centres[labels, :d] + draw.uniform(n, d) / 2 + 0.25
        else:
            normal, labels = np.resize([0.8, -0.6, -0.7, 0.5], d) * (-1) ** (k // 2), 2 * labels - 1
            normal /= np.linalg.norm(normal)
            X = draw.uniform(n, d)
            X += np.outer(labels + (-1) ** k * 1.25 - 0.6 * X @ normal, normal)
        cases.append(Case(f"easy-{k}", "plain", np.round(X * 64) / 64, labels, classes=classes))
    return tuple(cases)


@cache
def _twin(case: Case) -> np.ndarray:
    if case.X.shape[1] > 8:  # fractions would take long
        return np.linalg.lstsq(np.c_[case.X, np.ones(len(case.X))], case.t)[0]
    return np.array(textbook.least_squares(case.X, case.t).a, float)


def _cosine(u: np.ndarray, v: np.ndarray) -> float:
    return float(abs(u @ v) / (np.linalg.norm(u) * np.linalg.norm(v) or 1))


def _agreement(a: np.ndarray, X: np.ndarray, labels: np.ndarray) -> float:
    """The share of these labels that the weights give, with either class as the positive one."""
    scores = np.c_[X, np.ones(len(X))] @ a.T
    if a.ndim == 2:
        return float(np.mean(scores.argmax(axis=1) == labels))
    sides = (sign * (scores - cut) * labels > 0 for sign in (1, -1) for cut in (0, 0.5))
    return float(max(map(np.mean, sides)))  # targets of 0 and 1 are cut at a half


def classifies(answers: Mapping[Case, Answer]) -> bool:
    """Whether its own predictions are right on every sample."""
    found = [
        (c.t, r.predictions[: len(c.t)]) for c, r in answers.items() if r.predictions is not None
    ]
    return bool(found) and all((t == said).all() or (t == -said).all() for t, said in found)


def separates(answers: Mapping[Case, Answer]) -> bool:
    return all(r.a is not None and _agreement(r.a, c.X, c.t) == 1 for c, r in answers.items())


def grade(answers: Mapping[Case, Answer]) -> int:
    if not (answers := {case: r for case, r in answers.items() if not (r.fault or r.is_empty)}):
        return NOTHING
    counts = [
        r.counts[c.t == k] for c, r in answers.items() if r.counts is not None for k in (1, -1)
    ]
    if counts and all(part.any() and np.median(part) <= part.max() / 2 for part in counts):
        return SEPARATES  # under any kernel: few samples of each class were ever wrong
    if any(answer.a is None for answer in answers.values()):
        return SEPARATES if classifies(answers) else SIZED
    pairs = [(case, answer.a) for case, answer in answers.items() if answer.a is not None]
    if pairs[0][0].classes:
        right = np.mean([_agreement(a, case.X, case.t) for case, a in pairs])
        return SEPARATES if right == 1 else ROUGH if right > 0.75 else SIZED
    cosines = [_cosine(a[:-1], _twin(case)[:-1]) for case, a in pairs]
    if min(cosines) > 1 - 1e-6 and pairs[0][0].X.shape[1] > 1:
        halved = [(c, a - np.eye(len(a))[-1] / 2) for c, a in pairs]
        is_whole = any(all(_cosine(a, _twin(c)) > 1 - 1e-6 for c, a in x) for x in (pairs, halved))
        return EXACT if is_whole or not any(r.has_bias for r in answers.values()) else SEPARATES
    return SEPARATES if separates(answers) else ROUGH if np.mean(cosines) > 0.8 else SIZED


def numbers(tree: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    """Every array of numbers in a program's value, with the expression that reaches it."""
    try:
        if not isinstance(tree, bool | str | None) and (array := np.array(tree, float)).size:
            yield path, array
    except (TypeError, ValueError, OverflowError):
        if isinstance(tree, list) and all(
            isinstance(x, list) and len(x) == len(tree[0]) for x in tree
        ):
            return  # a matrix, some of whose entries are not real
        parts = tree if isinstance(tree, dict) else {f"[{k}]": v for k, v in enumerate(tree[:8])}
        for key, part in parts.items():
            yield from numbers(part, path + key) if key != "()" else ()


class Reading(NamedTuple):
    read: tuple[str, ...]  # the expressions for the weights, and for the bias if it stands apart
    wiring: Wiring
    answers: Mapping[Case, Answer]  # on the inputs where the values have the right size
    grade: int
    is_named: bool = True


class Reader:
    def __init__(self, values: Values, wiring: Wiring, names: Mapping[str, str]) -> None:
        """`names` are those that the source gives to expressions such as `result[1]`."""
        self._values, self._wiring, self._names = values, wiring, names
        self._paths = list(dict.fromkeys(path for found in values.values() for path in found))
        self.predictions: Mapping[Case, np.ndarray] = {}

    def best(self, *, counts: bool, ones: str) -> Reading | None:
        """The weights that give its own predictions, or else that separate, or else have the name."""
        found = [r for path in self._paths for r in self._readings(path, counts=counts, ones=ones)]
        if self.predictions:
            found = [r for r in found if r.is_named or r.grade == EXACT or self._predicts(r)]
        if len({r.read[0] for r in found}) > 1:
            found = [r for r in found if r.is_named or r.grade >= ROUGH]

        def rank(r: Reading) -> tuple[Any, ...]:
            finite = sum(not answer.fault for answer in r.answers.values())
            return self._predicts(r), r.grade >= SEPARATES, r.is_named, r.grade, finite

        return max(found, key=rank, default=None)

    def reading(self, read: tuple[str, ...], **changes: Any) -> Reading:
        wiring, answers = replace(self._wiring, **changes), {}
        for case, found in self._values.items():
            if all(path in found for path in read):
                reply = dict(zip(("weights", "bias"), map(found.get, read), strict=False))
                if (answer := read_reply(reply, case, wiring)).fault != "shape":
                    answers[case] = answer
        is_named = bool(WEIGHTS.fullmatch(self._name(read[0]) or "result"))
        return Reading(read, wiring, answers, grade(answers), is_named)

    def _name(self, path: str) -> str:
        return self._names.get(path, "" if re.search(r"\d[\]}]+$", path) else name_in(path))

    def _predicts(self, reading: Reading) -> bool:
        pairs = [
            (c, r.a)
            for c, r in reading.answers.items()
            if r.a is not None and c in self.predictions
        ]
        return bool(pairs) and all(
            _agreement(a, c.points, self.predictions[c]) > 0.97 for c, a in pairs
        )

    def _readings(self, path: str, *, counts: bool, ones: str) -> Iterator[Reading]:
        """Those for which the value has the size of weights with a bias, of weights, or of counts."""
        wiring, K = self._wiring, self._wiring.classes or 1
        for kind in ("with bias", "alone", "counts"):

            def fits(case: Case, size: int, kind: str = kind) -> bool:
                n, d = case.X.shape
                if kind == "counts":
                    return size == n and (counts or wiring.returns == "counts")
                if wiring.returns == "direction" and kind == "alone":
                    return size % d == 0 and size <= d * max(d, K)
                one = d + (kind == "with bias")
                return wiring.returns != "counts" and size in (K * one, one if K == 2 else 0)

            sized = {c: v for c, v in self._values.items() if path in v and fits(c, v[path].size)}
            if not sized or (ones and kind == "alone"):
                continue
            part = Reader(
                sized,
                replace(wiring, returns="counts") if kind == "counts" else wiring,
                self._names,
            )
            part.predictions = self.predictions
            if kind != "with bias":
                yield part._completed(path)
            elif not (
                ones and any(a.a is not None and a.a[..., -1].any() for a in part._apart(path))
            ):
                places = (
                    [ones]
                    if ones
                    else ["last", "first"]
                    if wiring.bias == "last"
                    else [wiring.bias]
                )
                yield from (part.reading((path,), bias=place) for place in places)

    def _apart(self, path: str) -> list[Answer]:
        """A bias that it keeps beside weights which already hold one for a column of ones."""
        biases = [p for p in self._scalars(path) if self._passes_for_bias(path, p)]
        return [
            Answer(np.ravel(found[p]))
            for found in self._values.values()
            for p in biases
            if p in found
        ]

    def _scalars(self, weights: str) -> list[str]:
        sizes = (1, 2) if self._wiring.classes == 2 else (self._wiring.classes or 1,)
        paths = [
            p
            for p in self._paths
            if all(np.size(v.get(p, [])) in sizes for v in self._values.values())
        ]
        return sorted(
            (p for p in paths if p != weights), key=lambda p: not BIAS.search(self._name(p))
        )

    def _completed(self, weights: str) -> Reading:
        """With the number that completes these weights; or else with one that is meant to."""
        alone, declared = self.reading((weights,)), self._wiring.bias
        if self._wiring.returns == "direction" or declared == "none":
            return alone
        readings = []
        for path in self._scalars(weights):
            is_cut = declared == "threshold" or bool(THRESHOLD.search(self._name(path)))
            signs = ["threshold", "last"] if is_cut else ["last", "threshold"]
            for sign in signs if declared != "threshold" else signs[:1]:
                reading = self.reading((weights, path), bias=sign)
                if self._predicts(reading):
                    return reading
                if sign == signs[0] or is_cut:
                    readings.append(
                        (reading, sign == signs[0] and self._passes_for_bias(weights, path))
                    )
        completed = (r for r, _ in readings if r.answers and separates(r.answers))
        return next(completed, None) or next((r for r, meant in readings if meant), alone)

    def _passes_for_bias(self, weights: str, path: str) -> bool:
        """A setting never changes, and a count or a score is never negative."""
        values = np.concatenate([found[path].ravel() for found in self._values.values()])
        name, is_setting = self._name(path), len(set(values)) == 1 < len(values) and values.any()
        if BIAS.search(name) or THRESHOLD.search(name):
            return not is_setting
        is_returned = not re.search(r"\.|\$", path) and weights != path
        return is_returned and not (
            values.any() and (values >= 0).all() and (name or not (values % 1).any())
        )
