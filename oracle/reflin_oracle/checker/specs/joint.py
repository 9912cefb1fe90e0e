"""The joint perceptron for K classes: what one class gains at a correction, its rivals lose."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from ... import textbook
from ...textbook._rule import FLOATS, Conventions, Sample
from .._answers import Answer, listed, show
from .._case import LARGE, Case, Draw, augmented
from .._evidence import Evidence
from .._precision import shortest
from .._spec import Fault, Outcome, Spec, Version, holds, likeliest
from .._steps import Form, Law, Stepper, Trace, Wrong
from ..inputs import separable
from ._paths import Path, follow, peak
from ._replay import LEAST_CAP

MOST_PASSES, EASY_PASSES = 200, 3
TIES = {
    "mistake": "a lead of 0 is a mistake",
    "first": "the first of equal scores is the prediction",
    "last": "the last of equal scores is the prediction",
}
RIVALS = {
    "best": "the one that scores most",
    "each": "each that it does not lead, one after another",
}
UNFIT = "Its discriminants do not classify data that the joint rule classifies in a few passes."


class Rule(NamedTuple):
    tie: str = "mistake"
    rivals: str = "best"
    bias_step: float = 1.0
    margin: float = 0.0  # in units of the rate


@cache
def path(rule: Rule, case: Case, passes: int = MOST_PASSES) -> Path:
    """The twin's loop on Kesler's samples, at a rate of 1, with the discriminants end to end."""
    K, rows = case.classes or 2, augmented(case.X)
    steps = rows * np.append(np.ones(case.X.shape[1]), rule.bias_step)
    turns = K - 1 if rule.rivals == "each" else 1

    def sample(a: np.ndarray, visit: int) -> Sample:
        i, turn = divmod(visit, turns)
        k, scores = case.t[i], a.reshape(K, -1) @ rows[i]
        others = [r for r in range(K) if r != k]
        best = max(others[:: -1 if rule.tie == "last" else 1], key=scores.__getitem__)
        rival = others[turn] if rule.rivals == "each" else best
        signs = np.eye(K)[k] - np.eye(K)[rival]
        return Sample(
            np.outer(signs, rows[i]).ravel(), np.outer(signs, steps[i]).ravel(), rival - k
        )

    tie = {"mistake": "mistake", "first": "positive", "last": "negative"}[rule.tie]
    sizes = np.tile(np.abs(rows).repeat(turns, axis=0), K)
    return follow(sample, sizes, 0 * sizes[0], Conventions(1, rule.margin, tie=tie), FLOATS, passes)


@cache
def is_easy(case: Case, bias: bool = True) -> bool:
    """Whether the rule classifies it in a few passes, in each of several orders."""
    orders = (Draw(seed).shuffled(range(len(case.t))) for seed in range(8))
    copies = (replace(case, X=case.X[rows], t=case.t[rows]) for rows in orders)
    rule = Rule(bias_step=float(bias))
    return all(path.__wrapped__(rule, x, EASY_PASSES + 1).ended for x in (case, *copies))


def _layout(first: bool, turned: bool) -> Form:
    def form(case: Case, table: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
        W, (K, d) = table.T if turned else table, (case.classes or 2, case.X.shape[1])
        if W.shape == (K, d) and not first:
            return np.column_stack([W, np.zeros(K) if bias is None else bias]).ravel()
        return np.roll(W, -first, 1).ravel() if W.shape == (K, d + 1) and bias is None else None

    return form


class Exchange(Law):
    """Each step adds a multiple of one sample to its own class, and takes as much from rivals."""

    def first_wrong(self, case: Case, trace: Trace) -> Wrong | None:
        K = case.classes or 2
        for k, step in enumerate(trace.steps if case.X.shape[1] > 1 else ()):
            change, width = step.change.reshape(K, -1), case.X.shape[1] + 1
            slack = 4 * self.precision.step_slack(step.before, step.after).max()
            sizes = change[:, :-1] @ case.X.T / (case.X**2).sum(axis=1)  # a column for each sample
            misses = np.abs(change[:, None, :-1] - sizes[..., None] * case.X).max(axis=2)
            i = int(np.sort(misses, axis=0)[-2:].sum(axis=0).argmin())
            own, size = np.arange(K) == case.t[i], sizes[:, i]
            wrong = (misses[:, i] > slack) | (np.where(own, size, -size) < -slack)
            if wrong.any() or abs(size.sum()) > slack:
                r = int(wrong.argmax() if wrong.any() else np.where(own, -1, np.abs(size)).argmax())
                words = (
                    f"For sample {i + 1}, x = {listed(case.X[i])}, of class {case.t[i]}, it added "
                    f"{listed(size)} times x to the classes. Its own gains what its rivals lose."
                )
                return Wrong(k, r * width if size[r] else int(case.t[i]) * width, words)
            if (backwards := change[:, -1] * size < 0).any():
                words = f"The bias of class {backwards.argmax()} moved against its weights."
                return Wrong(k, int(backwards.argmax()) * width + width - 1, words)
        return None


class Joint(Version):
    def expects(self, case: Case) -> str:
        A = path(Rule(), case).a[-1].reshape(case.classes or 2, -1)
        return f"{show(A)} under reflin's conventions"

    @cached_property
    def stepper(self) -> Stepper:
        small = [c for c in self.evidence.having("plain") if not c.fresh and c.X.shape[1] > 1]
        forms = [_layout(*way) for way in product((False, True), repeat=2)]
        return Stepper(self.evidence, small, Exchange, forms)

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        fault = self.stepper.first_fault(case) or self.stepper.ending(
            case, outcome.check != "separates"
        )
        return fault and Fault(fault.words, fault.place, fault.source)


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
        found = path(self.rule, case)
        near = found._replace(a=self.rate * found.a).nearest(answer.a.ravel(), self.precision)
        # On a long path a cap of another kind, or a pocket, may end it somewhere else.
        is_short = found.ended and (not case.fresh or found.effort[-1, 0] < 2 * LEAST_CAP[0])
        if len(near) or is_short:
            yield holds("replay", len(near), "Its weights leave the path of the joint rule.")
        if (
            len(near)
            and near[-1] + 1 < len(found.a)
            and found.effort[near[-1] + 1, 0] < LEAST_CAP[0]
        ):
            # Unless the weights classify the data by then, as after a test of its own.
            is_done = ((augmented(case.X) @ answer.a.T).argmax(axis=1) == case.t).all()
            problem = f"It stops within {LEAST_CAP[0] - 1} passes, while it still makes mistakes."
            yield holds("separates", is_done, problem, "stops before it separates")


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
            if (found := path(rule, case, LEAST_CAP[0])).ended:
                if rate := evidence.precision.along(a.ravel(), found.a[-1]):
                    slack = evidence.precision.slack(a) / np.abs(found.a[-1]).max()
                    yield Replayed(evidence, rule, shortest(rate, slack / 2))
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


def result(evidence: Evidence) -> Version:
    ((case, a),), version = evidence.weights(), Version(evidence)
    for tie in TIES:
        found = path(Rule(tie, bias_step=float(evidence.has_bias())), case)
        if len(near := found.nearest(a.ravel(), evidence.precision, rescaled=True)) and a.any():
            rate = float(np.linalg.norm(a) / np.linalg.norm(found.a[near[0]]))
            version.adopt(Replayed(evidence, Rule(tie), shortest(rate, 1e-4 * rate)))
            return version
    version.doubt = (
        "The joint rule does not give these weights in the rows' order, but may in another."
    )
    return version


def _twins(case: Case) -> tuple[textbook.Run, ...]:
    return textbook.joint_perceptron(case.X, case.t, max_steps=MOST_PASSES)


SPECS = [
    Spec(
        "joint-perceptron",
        twin=lambda case: _twins(case)[-1],
        checks=("separates", "rule", "replay"),
        topics=("bias", "margin", "order", "rate", "rivals", "tie"),
        inputs=lambda dimension: separable.inputs_of_joint_rule(dimension, 3),
        inputs_of_classes=separable.inputs_of_joint_rule,
        admits=lambda case: path.__wrapped__(Rule(), case, LEAST_CAP[0]).ended,
        identify=identify,
        result=result,
        peak=peak,
        hard=(),
        hints=("joint", "kesler", "multi", "perceptron"),
        wiring={"classes": 3},
        identify_classes=identify,
        twin_of_classes=_twins,
        is_easy=lambda case: bool(case.classes) and is_easy(case),
    )
]
