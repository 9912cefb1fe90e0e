"""The joint perceptron for K classes: what one class gains at a correction, its rivals lose."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ... import textbook
from .._answers import Answer, show
from .._case import LARGE, Case, Draw, augmented, fresh, on_grid, shapes
from .._evidence import Evidence
from .._spec import Outcome, Spec, Version, holds, likeliest
from . import _separable

LEAST_CAP, MOST_PASSES, EASY_PASSES = 5, 200, 3
LONG_SHAPES = ((8, 2), (9, 2), (9, 3), (10, 4), (12, 5), (14, 8), (20, 3), (33, 17), (65, 9))
TIES = {
    "mistake": "a lead of 0 is a mistake",
    "first": "the first of equal scores is the prediction",
    "last": "the last of equal scores is the prediction",
}
RIVALS = {
    "best": "the one that scores most",
    "each": "each that it does not lead, one after another",
    "all": "all that it does not lead, at once",
}
UNFIT = "Its discriminants do not classify data that the joint rule classifies in a few passes."


class Rule(NamedTuple):
    tie: str = "mistake"
    rivals: str = "best"
    bias_step: float = 1.0
    margin: float = 0.0  # in units of the rate

    def signs(self, scores: np.ndarray, k: int, among: np.ndarray) -> np.ndarray:
        """How often x is added to each discriminant, for a sample of class k."""
        places, leads = np.arange(len(scores)), scores[k] - scores - self.margin
        loses_tie = {"mistake": True, "first": places < k, "last": places > k}[self.tie]
        beaten = among & (places != k) & ((leads < 0) | ((leads == 0) & loses_tie))
        if self.rivals == "best" and beaten.any():
            order = places[beaten][:: -1 if self.tie == "last" else 1]
            beaten = places == order[scores[order].argmax()]
        return (places == k) * beaten.sum() - beaten


@cache
def path(rule: Rule, case: Case, most: int = MOST_PASSES) -> tuple[list[np.ndarray], bool]:
    """The weights after each pass, at a rate of 1, and whether the last pass was clean.

    The inputs lie on a binary grid, so floats make no error in this.
    """
    K, ends = case.classes or 2, []
    A, rows = np.zeros((K, case.X.shape[1] + 1)), augmented(case.X)
    steps = rows * np.append(np.ones(case.X.shape[1]), rule.bias_step)
    turns = np.eye(K, dtype=bool) if rule.rivals == "each" else np.ones((1, K), bool)
    for _ in range(most):
        clean = True
        for (x, step, k), among in product(zip(rows, steps, case.t, strict=True), turns):
            if (signs := rule.signs(A @ x, k, among)).any():
                A, clean = A + np.outer(signs, step), False
        ends.append(A)
        if clean:
            return ends, True
    return ends, False


@cache
def is_easy(case: Case, bias: bool = True) -> bool:
    """Whether the rule classifies it in a few passes, in each of several orders."""
    orders = (Draw(seed).shuffled(range(len(case.t))) for seed in range(8))
    copies = (replace(case, X=case.X[rows], t=case.t[rows]) for rows in orders)
    rule = Rule(bias_step=float(bias))
    return all(path.__wrapped__(rule, x, EASY_PASSES + 1)[1] for x in (case, *copies))


class Joint(Version):
    def expects(self, case: Case) -> str:
        return f"{show(path(Rule(), case)[0][-1])} under reflin's conventions"


class Replayed(Joint):
    confirmed = "replay"

    def __init__(self, evidence: Evidence, rule: Rule, rate: float) -> None:
        super().__init__(evidence)
        self.rule, self.rate = rule, rate
        self.note("classes", "the joint rule", usual=True)
        self.note("order", "the rows in turn", usual=True)
        self.note("tie", TIES[rule.tie], usual=rule.tie == "mistake")
        self.note("rivals", RIVALS[rule.rivals], usual=rule.rivals == "best")
        self.note("rate", f"{rate:g}", usual=rate == 1)
        self.note("margin", f"{rule.margin * rate:g}", usual=not rule.margin)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if answer.a is None:
            yield holds("separates", not is_easy(case, bool(self.rule.bias_step)), UNFIT)
            return
        ends, clean = path(self.rule, case)
        same = [self.precision.same(answer.a, self.rate * A) for A in ends]
        # On a long path a cap of another kind, or a pocket, may end it somewhere else.
        if any(same) or (clean and (not case.fresh or len(ends) <= 2 * LEAST_CAP)):
            yield holds("replay", any(same), "Its weights leave the path of the joint rule.")
            early = any(same) and not any(same[min(LEAST_CAP, len(same)) - 1 :])
            # Unless the weights classify the data by then, as after a test of its own.
            early = early and ((augmented(case.X) @ answer.a.T).argmax(axis=1) != case.t).any()
            problem = f"It stops within {LEAST_CAP - 1} passes, while it still makes mistakes."
            yield holds("separates", not early, problem, "stops before it separates")


class Balanced(Joint):
    """Any order, start or average. On long, orthogonal rows the weights show each row's counts."""

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self.bias = evidence.has_bias()
        short = [a for case, a in evidence.weights("plain") if case.size[1] < LARGE / 64]
        self.from_zero = all(self._sums_to_zero(a) for a in short)
        counts = np.concatenate(
            [[0], *(_counts(*p)[0].ravel() for p in evidence.weights("blocks"))]
        )
        unit = np.abs(counts[np.abs(counts) > 1e-3 * np.abs(counts).max()]).min(initial=np.inf)
        self.averaged = np.abs(counts / unit - np.round(counts / unit)).max() > 0.01
        self.bias_step = self._bias_step()
        self.note("classes", "the joint rule", usual=True)
        self.note("path", "depends on an order, a start or an average that cannot be replayed")
        self.unchecked.append("Its path was not replayed. Rows in order from zero would show more.")

    def _sums_to_zero(self, a: np.ndarray) -> bool:
        return bool(np.abs(a.sum(axis=0)).max() <= len(a) * self.precision.slack(a))

    def _bias_step(self) -> float:
        """The factor from each class's net count to its bias."""
        pairs = [
            (_counts(c, a)[0].sum(axis=1), a[:, -1]) for c, a in self.evidence.weights("blocks")
        ]
        size = sum(net @ net for net, _ in pairs)
        return sum(net @ bias for net, bias in pairs) / size if size > 1e-9 else 1.0

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if case.role == "blocks" and answer.a is not None:
            yield from self._of_counts(case, answer.a)
        if (self.from_zero or case.size[1] > LARGE / 64) and is_easy(case, self.bias):
            if (a := answer.a) is None:
                yield Outcome("separates", "It gives up on separable data.")
                return
            scores = augmented(case.X) @ a.T
            slack = 2 * self.precision.score_slack(np.abs(a).max(axis=0), case.X)
            right = scores[np.arange(len(scores)), case.t] >= scores.max(axis=1) - slack
            yield holds("separates", a.any() and right.mean() >= 1 - 0.4 * self.averaged, UNFIT)

    def _of_counts(self, case: Case, a: np.ndarray) -> Iterator[Outcome]:
        counts, labels, rest = _counts(case, a)
        noise, own = 2e-3 * np.abs(counts).max(), np.arange(len(a))[:, None] == labels
        if not noise:
            name = "never updates: from a zero start a lead of 0 is a mistake"
            yield Outcome("rule", "Every weight stays 0.", name)
            return
        yield holds("rule", rest <= noise, "Its weights are not sums of the samples.")
        problem = "A sample is added to another class, or taken from its own."
        yield holds("rule", (np.where(own, counts, -counts) >= -noise).all(), problem, "wrong sign")
        problem = "What a sample's class gains is not what its rivals lose."
        name = "the class and its rival are not corrected together"
        yield holds("rule", np.abs(counts.sum(axis=0)).max() <= 2 * noise, problem, name)
        if self.from_zero and self.bias:
            miss = np.abs(a[:, -1] - self.bias_step * counts.sum(axis=1)).max()
            slack = noise * len(labels) * abs(self.bias_step) + self.precision.absolute
            problem = "The biases do not move in step with the corrections."
            yield holds("rule", self.bias_step > 0 and miss <= slack, problem, "wrong bias step")


def _counts(case: Case, a: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """How often each distinct row is in each discriminant; its class; and what is left over."""
    rows, firsts = np.unique(case.X, axis=0, return_index=True)
    counts = np.linalg.lstsq(rows.T, a[:, :-1].T, rcond=None)[0].T
    return counts, case.t[firsts], float(np.abs(counts @ rows - a[:, :-1]).max() / LARGE)


def replays(evidence: Evidence) -> Iterator[Replayed]:
    """The rate is the one that takes the end of the path to the answer, on the smallest inputs."""
    steps = (1.0,) if evidence.has_bias() else (0.0,)
    for margin, rivals, tie, bias_step in product((0.0, 1.0), RIVALS, TIES, steps):
        rule = Rule(tie, rivals, bias_step, margin)
        for case, a in evidence.weights("blocks", "plain", fresh=False):
            ends, clean = path(rule, case, LEAST_CAP)
            if not clean:
                continue
            if rate := evidence.precision.along(a.ravel(), ends[-1].ravel()):
                rounded = (float(f"{rate:.{digits}g}") for digits in (2, 17))
                fits = (r for r in rounded if evidence.precision.same(a, r * ends[-1]))
                yield Replayed(evidence, rule, next(fits, rate))
            break


def identify(evidence: Evidence) -> Version:
    def is_on_path(version: Version) -> bool:
        probes = ((c, evidence.answers[c]) for c, _ in evidence.weights(fresh=False))
        return not any(o.problem and not o.name for p in probes for o in version.outcomes(*p))

    found = list(filter(is_on_path, replays(evidence)))
    return likeliest(found, lambda: found[0] if found else Balanced(evidence))


def is_joint(evidence: Evidence) -> bool:
    """Whether its discriminants sum to zero, which those against the rest do not."""
    found, slack = [a for _, a in evidence.weights()], evidence.precision.slack
    balanced = all(len(a) > 2 and np.abs(a.sum(axis=0)).max() <= len(a) * slack(a) for a in found)
    return balanced and any(a.any() for a in found)


def inputs(dimension: int | None, classes: int) -> Iterator[Case]:
    if dimension != 1:
        yield from _separable.inputs_of_classes(dimension, classes)
    sizes = [(2 * classes + k, 1 + k % 3) for k in range(6)] + [(65, 9), (129, 17)]
    for k, (n, d, draw) in enumerate(shapes(dimension, sizes)):
        # Bands in a row: no hyperplane parts a middle one from the rest.
        t = draw.shuffled(np.arange(n) % classes)
        along = 3 * (t - (classes - 1) / 2)
        X = on_grid(np.outer(along, draw.orthonormal(1, d)[0]) + draw.uniform(n, d) / 2 / d**0.5)
        yield replace(fresh("bands", "plain", X, t, classes), fresh=k >= 6)
    for n, d, draw in shapes(dimension, () if dimension == 1 else LONG_SHAPES):
        X, t = _separable.corners(draw, max(n, 2 * classes + 2), d, classes, 5)
        yield fresh("long", "plain", LARGE * X, t, classes)


def _twins(case: Case) -> tuple[textbook.Run, ...]:
    return textbook.joint_perceptron(case.X, case.t, max_steps=MOST_PASSES)


SPECS = [
    Spec(
        "joint-perceptron",
        twin=lambda case: _twins(case)[-1],
        checks=("separates", "rule", "replay"),
        topics=("bias", "margin", "order", "rate", "rivals", "tie"),
        inputs=lambda dimension: inputs(dimension, 3),
        inputs_of_classes=inputs,
        admits=lambda case: path.__wrapped__(Rule(), case, LEAST_CAP)[1],
        identify=identify,
        mutants=lambda version: {},
        hard=(),
        hints=("joint", "kesler", "multi", "perceptron"),
        wiring={"classes": 3},
        identify_classes=identify,
        twin_of_classes=_twins,
        is_easy=lambda case: bool(case.classes) and is_easy(case),
    )
]
