"""Every known version of the perceptron as one rule, and the search for a target's version."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from operator import mul
from typing import NamedTuple

import numpy as np

from ._cases import Case
from ._evidence import Evidence, Pair

LONGEST = 250  # passes
EFFORT = 250_000  # visits to samples, after which the search gives way to the properties
RIVALS = 40  # rules tried after one that the answers follow without reaching its end

ORDERS = {
    "cyclic": "the rows in order",
    "restart": "back to the first row after each correction",
    "backwards": "the rows from last to first",
    "worst": "the worst mistake first",
    "batch": "all mistakes at once",
    "batch/n": "all mistakes at once, divided by the number of samples",
    "batch/M": "all mistakes at once, divided by their number",
}
TIES = {
    "mistake": "a score of 0 is a mistake",
    "positive": "a score of 0 counts as the positive class",
    "negative": "a score of 0 counts as the negative class",
    "first": "a score of 0 counts as the first label seen",
    "second": "a score of 0 counts as the second label seen",
    "half": "a score of 0 gets half a correction",
    "right": "a score of 0 is no mistake",
}
DECAYS = {"": "fixed", "correction": "over k at the k-th correction", "pass": "over k in pass k"}


class Point(NamedTuple):
    a: list[float]
    passes: int
    corrections: int
    visits: int
    tied: bool  # a score has come so near the threshold that rounding could have decided it


@dataclass(frozen=True)
class Rule:
    order: str = "cyclic"  # one of ORDERS, or "shuffle"
    tie: str = "mistake"
    start: tuple[float, float] | str = (0.0, 0.0)  # every weight and the bias, or a first sample
    decay: str = ""
    rate: float = 1.0
    bias_step: float | str = 1.0  # as a multiple of the rate, "R²", or "d"
    margin: float = 0.0
    step: str = "fixed"  # or "relax" to the margin, "absolute", or one of the wrong lengths
    until: str = "clean"  # or "separated": stop once Ya > 0; or "mistakes": correct no others

    def first(self, case: Case) -> list[float]:
        if isinstance(self.start, tuple):
            return [self.start[0]] * case.X.shape[1] + [self.start[1]]
        sign = int(case.t[0]) if self.start == "y" else 1
        return [*(sign * case.X[0]).tolist(), 0.0 if self.start == "x" else float(sign)]

    def path(
        self, case: Case, passes: int = LONGEST, start: list[float] | None = None, seed: int = 0
    ) -> Iterator[Point]:
        """The start and then the weights after each correction, until a pass changes nothing."""
        Y, t, n = case.Y.tolist(), case.t.tolist(), len(case.t)
        beta = self.bias_step
        if isinstance(beta, str):
            beta = case.X.shape[1] if beta == "d" else (case.X**2).sum(axis=1).max()
        moves = [[*y[:-1], float(beta) * y[-1]] for y in Y]
        free = {"positive": 1, "negative": -1, "first": t[0], "second": -t[0]}.get(self.tie)
        bar = 0.0 if self.until == "mistakes" else self.margin
        a = start or self.first(case)
        corrections, visits, tied = 0, 0, False
        rows = list(range(n))[:: -1 if self.order == "backwards" else 1]
        shuffle = random.Random(seed).shuffle if self.order == "shuffle" else None
        batch = self.order.startswith("batch")
        yield Point(a, 0, 0, 0, False)
        for step in range(1, passes + 1):
            if self.until == "separated" and all(sum(map(mul, a, y)) > 0 for y in Y):
                return
            if shuffle:
                shuffle(rows)
            if self.order == "worst":
                rows.sort(key=lambda i: (sum(map(mul, a, Y[i])), i))
            wrong, before = [], corrections
            for i in rows:
                visits += 1
                score = sum(terms := list(map(mul, a, Y[i])))
                if abs(score - bar) < 1e-6 * sum(map(abs, terms)) and any(a):
                    tied = True
                if score > bar or (score == bar and (self.tie == "right" or t[i] == free)):
                    continue
                size = self._size(score, Y[i], moves[i], step, corrections)
                if batch:
                    wrong.append([size * m for m in moves[i]])
                    continue
                if self.step == "relax" and self.margin - score < 1e-12:
                    continue
                a = [v + size * m for v, m in zip(a, moves[i], strict=True)]
                corrections += 1
                yield Point(a, step, corrections, visits, tied)
                if self.order in ("restart", "worst"):
                    break
            if wrong:
                divisor = {"batch": 1, "batch/n": n, "batch/M": len(wrong)}[self.order]
                a = [v + sum(column) / divisor for v, *column in zip(a, *wrong, strict=True)]
                corrections += 1
                yield Point(a, step, corrections, visits, tied)
            if corrections == before or not abs(a[0]) < 1e100:
                return

    def _size(self, score: float, y: list[float], move: list[float], step: int, k: int) -> float:
        if self.step == "fixed":
            size = self.rate / {"": 1, "correction": k + 1, "pass": step}[self.decay]
            return size / 2 if self.tie == "half" and score == 0 else size
        square = sum(map(mul, y, move)) or 1.0
        if self.step == "absolute":
            return float(int((self.margin - score) / square) + 1)
        divisor = {"relax": square, "length": square**0.5, "no bias": square - 1 or 1.0}
        return self.rate * (self.margin - score) / divisor[self.step]


class Stop(NamedTuple):
    """Where on a rule's path a target's answer lies, and where the path ends."""

    case: Case
    at: Point
    end: Point
    earliest: Point  # rounded weights may fit a stretch of the path, from here to `at`


def follow(
    rule: Rule, pairs: list[Pair], evidence: Evidence, visits: list[int]
) -> list[Stop] | None:
    """None unless every answer lies on the rule's path, or rounded ties can explain why not."""
    numbers = (rule.rate, rule.bias_step, *rule.start)
    exact = rule.step == "fixed" and not rule.decay and "/" not in rule.order
    exact = exact and all(isinstance(v, str) or v * 1024 % 1 == 0 for v in numbers)
    stops = []
    passes = LONGEST if rule.bias_step else 20  # with no bias, many inputs have no solution
    for k, (case, a) in enumerate(pairs):
        path = list(rule.path(case, passes))
        visits.append(path[-1].visits + 20)
        vectors = np.array([point.a for point in path])
        slack = evidence.precision.absolute + evidence.precision.relative * np.abs(vectors).max(1)
        (near,) = np.nonzero(np.abs(vectors - a).max(axis=1) <= slack + 1e-12)
        if len(near) and (exact or not path[near[-1]].tied or near[-1] == len(path) - 1):
            stops.append(Stop(case, path[near[-1]], path[-1], path[near[0]]))
        elif (
            (exact or not path[-1].tied) and path[-1].passes < passes and abs(vectors).max() < 1e50
        ):
            pairs.insert(0, pairs.pop(k))  # it is likely to dismiss the next rule too
            return None
        elif k >= 5 and not stops:
            return None
    if rule.margin and rule.step == "fixed" and all(stop.at.passes < 5 for stop in stops):
        return None  # so early in a run, any large margin fits
    return stops if len(stops) > len(pairs) / 3 else None


def search(rules: Iterator[Rule], evidence: Evidence) -> tuple[Rule, list[Stop]] | None:
    """The first rule that ends at the answers, or else the one that most often does."""
    pairs = evidence.weights("plain", "slow", "probe", "opposed")
    # Answers that come in a few corrections dismiss a wrong rule soonest.
    pairs.sort(key=lambda pair: (pair[0].id[:4] not in ("pair", "obtu", "frac"), pair[0].size))
    best, fewest, rivals = None, (len(pairs), 0), 0
    visits: list[int] = []
    for rule in rules:
        if (best and (rivals := rivals + 1) > RIVALS) or sum(visits) > EFFORT:
            break
        if stops := follow(rule, pairs, evidence, visits):
            unfinished = sum(stop.at is not stop.end for stop in stops)
            if (unfinished, -len(stops)) < fewest:
                best, fewest = (rule, stops), (unfinished, -len(stops))
            if all(stop.at is stop.end or stop.at.passes >= 5 for stop in stops) and (
                unfinished <= 1 or cap(stops)
            ):
                return rule, stops
    return best


def cap(stops: list[Stop]) -> tuple[int, str] | None:
    """A limit on passes, corrections or visits that accounts for every unfinished answer."""
    unfinished = [stop for stop in stops if stop.at is not stop.end]
    for unit in ("passes", "corrections", "visits"):
        limit = max(getattr(stop.earliest, unit) for stop in stops)
        if all(
            limit - getattr(stop.at, unit) <= (0 if unit == "passes" else 2 * len(stop.case.t))
            for stop in unfinished
        ):
            return limit, unit
    return None


def _starts(evidence: Evidence) -> list[tuple[float, float] | str]:
    """The weight of a feature that is always 0 keeps its starting value."""
    unused = {
        float(f"{v:.6g}") for c, a in evidence.weights("probe") for v in a[:-1][~c.X.any(axis=0)]
    }
    if len(unused) > 1:
        return []
    starts: list[tuple[float, float] | str] = []
    for value in unused or (0.0, 1.0):
        starts += dict.fromkeys([(value, value), (value, 0.0), (value, 1.0), (value, -1.0)])
    return starts + ["y", "x", "x1"] * (not any(unused))


def fixed_rules(evidence: Evidence) -> Iterator[Rule]:
    """Rules in order of likelihood, with the rate and the bias step read from the probes."""
    probes = evidence.weights("probe", "opposed")
    orders = sorted(ORDERS, key=lambda o: ("batch" in o) != ("batch" in evidence.method))
    if not probes:
        return
    fitted = []
    for start, decay, order, tie in product(_starts(evidence), DECAYS, orders, TIES):
        for rule in _with_rates(Rule(order, tie, start, decay), probes, evidence):
            fitted.append(rule)
            yield rule
    for margin, rule in product((1, 0.5, 0.1, 2, 0.01, 0.2, 0.25, 0.3, 1.5, 3, 5, 10), fitted):
        if rule.tie in ("mistake", "right"):
            yield replace(rule, margin=margin)
    # With a margin, even the strict test leaves a zero start.
    for order, margin in product(orders, (1.0, 0.5, 0.1)):
        yield from _with_rates(Rule(order, "right", margin=margin), probes, evidence)


def _with_rates(rule: Rule, probes: list[Pair], evidence: Evidence) -> Iterator[Rule]:
    rates: list[tuple[float, float | str]] = []
    for case, a in probes:
        moved = np.array(list(rule.path(case, 4))[-1].a) - rule.first(case)
        got = a - rule.first(case)
        if moved[:-1].any() and moved[-1] and got.any():
            rate = float(got[:-1] @ moved[:-1] / (moved[:-1] @ moved[:-1]))
            step = got[-1] / moved[-1] / rate if rate > 0 else 0.0
            rates = [(float(f"{rate:.5g}"), float(f"{step:.4g}")), (float(f"{rate:.5g}"), 1.0)]
            if abs(step - case.X.shape[1]) < 0.1:
                rates.append((rates[0][0], "d"))
            break
    if isinstance(rule.start, str) or evidence.method != "batch-perceptron":
        usual = (1.0, 0.5, 0.1, 0.01, 2.0, 0.2)
        large_bias = not any(0 < abs(a[-1]) < 1e6 for _, a in probes)
        rates += [(rate, 1.0) for rate in usual if isinstance(rule.start, str)]
        rates += [(rate, "R²") for rate in usual if large_bias and rule.start == (0, 0)]
    for rate, bias_step in dict.fromkeys(rates):
        candidate = replace(rule, rate=rate, bias_step=bias_step)
        if (
            rate > 0
            and (isinstance(bias_step, str) or bias_step >= 0)
            and all(
                evidence.precision.same(a, np.array(list(candidate.path(case, 12))[-1].a))
                for case, a in probes
            )
        ):
            yield candidate


SCALINGS = {
    "standardises the features": lambda X: (X.mean(axis=0), X.std(axis=0)),
    "standardises the features (over n − 1)": lambda X: (X.mean(axis=0), X.std(axis=0, ddof=1)),
    "centres the features": lambda X: (X.mean(axis=0), 1.0),
    "maps each feature onto 0 to 1": lambda X: (X.min(axis=0), np.ptp(X, axis=0)),
    "divides each feature by its largest size": lambda X: (0.0, np.abs(X).max(axis=0)),
    "divides the data by its largest size": lambda X: (0.0, np.abs(X).max()),
}


def inner_scaling(evidence: Evidence) -> str | None:
    """How the target rescales the data, if it runs the usual rule on the result."""
    pairs = [(c, a) for c, a in evidence.weights("plain") if len(c.t) >= 8 and c.X.std(0).all()]
    order = "batch" if "batch" in evidence.method else "cyclic"

    def fits(scaling: str, tie: str, case: Case, a: np.ndarray) -> bool:
        shift, spread = SCALINGS[scaling](case.X)
        end = np.array(
            list(Rule(order, tie).path(replace(case, X=(case.X - shift) / spread)))[-1].a
        )
        w = end[:-1] / spread
        return bool(evidence.precision.along(a, np.append(w, end[-1] - (w * shift).sum())))

    for scaling, tie in product(SCALINGS, ("mistake", "positive", "negative")):
        misses = (pair for pair in pairs if not fits(scaling, tie, *pair))
        if len(pairs) > 8 and len(list(islice(misses, 3))) < 3:  # rounded ties may spoil two
            return f"{scaling}, then maps the weights back"
    return None


def variable_rules(evidence: Evidence) -> Iterator[Rule]:
    rates = (1, 1.5, 2, 0.5, 1.2, 1.8, 1.9, 1.1, 1.25, 1.3, 1.4, 1.6, 1.7, 1.75, 0.8, 0.1, 2.5, 3)
    starts = _starts(evidence)[:2]
    orders = ("cyclic", "restart", "batch/M")
    for order, start in product(orders, starts):
        yield Rule(order, start=start, step="absolute")
    for step, start in product(("relax", "no bias", "length"), starts):
        for rate, margin in product(rates, (1, 0, 0.5, 0.1, 2, 0.01)):
            rule = Rule(start=start, rate=rate, margin=margin, step=step)
            for bias_step in [0.0] if evidence.has_no_bias("plain") else [1.0]:
                rule = replace(rule, bias_step=bias_step)
                if _begins_alike(rule, evidence):
                    for order, until in product(orders[:2], ("separated", "clean", "mistakes")):
                        yield replace(rule, order=order, until=until)


def _begins_alike(rule: Rule, evidence: Evidence) -> bool:
    """A quick test, on the one input, of whether a rate and a margin are worth following."""
    pairs = [pair for name in ("pair", "pair-reversed") if (pair := evidence.named(name))]
    return all(
        any(
            evidence.precision.same(a, np.array(point.a))
            for until in ("clean", "mistakes")
            for point in replace(rule, until=until).path(case, 12)
        )
        for case, a in pairs
    )
