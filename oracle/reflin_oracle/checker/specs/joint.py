"""The joint perceptron for K classes: what one class gains at a correction, its rivals lose."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ... import textbook
from ...textbook._rule import Conventions, Sample
from .._answers import Answer, show
from .._case import LARGE, Case, Draw, augmented
from .._evidence import Evidence
from .._law import Law, Move, Options
from .._precision import shortest
from .._replay import LEAST_CAP, Doubts, Path, Replay, Search
from .._spec import Outcome, Spec, Version, holds
from .._steps import Stepping, Steps
from .._traces import Step
from ..inputs import separable
from ._corrections import exceeds_any_margin
from ._paths import NEVER_UPDATES, bias_units, follow, peak
from ._scalings import or_rescaled

MOST_PASSES, EASY_PASSES = 200, 3
TIES = {
    "mistake": "a lead of 0 is a mistake",
    "positive": "the first of equal scores is the prediction",
    "negative": "the last of equal scores is the prediction",
}
RIVALS = {
    "best": "the one that scores most",
    "each": "each that it does not lead, one after another",
}
STARTS = (  # of each class: its first sample, or its mean
    lambda case: np.array([group[0] for group in case.groups]),
    lambda case: np.array([group.mean(axis=0) for group in case.groups]),
)
UNFIT = "Its discriminants do not classify data that the joint rule classifies in a few passes."


def _kesler(x: np.ndarray, signs: np.ndarray, bias_step: float = 1.0) -> np.ndarray:
    """x in the place of each class, times its sign, and then the biases."""
    return np.append(np.outer(signs, x), bias_step * signs)


def _table(case: Case, a: np.ndarray) -> np.ndarray:
    K = case.classes or 2
    return np.column_stack([a[:-K].reshape(K, -1), a[-K:]])


def _leads(case: Case, A: np.ndarray) -> np.ndarray:
    """Of each sample's class over its best rival."""
    scores, own = augmented(case.X) @ A.T, np.arange(len(A)) == case.t[:, None]
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


class Model(NamedTuple):
    rule: Conventions = Conventions()
    rivals: str = "best"
    bias_step: float = 1.0
    passes: int = MOST_PASSES

    def path(self, case: Case, answer: Answer | None = None, doubts: Doubts | None = None) -> Path:
        K, turns = case.classes or 2, (case.classes or 2) - 1 if self.rivals == "each" else 1
        units, backwards = np.eye(K), -1 if self.rule.tie == "negative" else 1

        @cache
        def against(i: int, rival: int) -> Sample:
            signs, x = units[case.t[i]] - units[rival], case.X[i]
            return Sample(_kesler(x, signs), _kesler(x, signs, self.bias_step), rival - case.t[i])

        def sample(a: np.ndarray, visit: int) -> Sample:
            i, turn = divmod(visit, turns)
            scores = a[:-K].reshape(K, -1) @ case.X[i] + a[-K:]
            others = [r for r in range(K) if r != case.t[i]]
            best = max(others[::backwards], key=scores.__getitem__)
            made = against if case.X.size * K**2 < 1e6 else against.__wrapped__
            return made(i, others[turn] if self.rivals == "each" else best)

        def least(states: np.ndarray) -> np.ndarray:
            return np.array([_leads(case, _table(case, a)).min() for a in states])

        sizes = np.column_stack([np.tile(np.abs(case.X), K), np.ones((len(case.t), K))])
        way = self.rule, self.passes, doubts or Doubts(), least
        path = follow(sample, sizes.repeat(turns, axis=0), 0 * sizes[0], *way)
        # Long rows at right angles have leads that are tiny beside them, yet are summed exactly.
        is_short = path.effort[-1, 0] < 2 * LEAST_CAP[0]
        return path._replace(sure=len(path.a) + 1) if is_short else path


@cache
def is_easy(case: Case, bias: bool = True) -> bool:
    """Whether the rule classifies it in a few passes, in each of several orders."""
    orders = (Draw(seed).shuffled(range(len(case.t))) for seed in range(8))
    copies = (replace(case, X=case.X[rows], t=case.t[rows]) for rows in orders)
    model = Model(bias_step=float(bias), passes=EASY_PASSES + 1)
    return all(model.path(x).ended for x in (case, *copies))


class Exchange(Law):
    """A step adds one sample to its own class, and takes as much from the rivals that lose."""

    noun = "the classes' weights"

    def options(self, case: Case, step: Step) -> Options | None:
        change, lengths = _table(case, step.change)[:, :-1], np.linalg.norm(case.X, axis=1)
        likeness = np.abs(case.X @ change.T).max(axis=1) / np.where(lengths, lengths, np.inf)
        if not change.any() and not lengths.all():
            return None  # a sample at the origin moves only the biases
        units, found = np.eye(len(change)), []
        for i in np.flatnonzero(likeness >= (1 - self.precision.relative) * likeness.max()):
            own, losses = units[case.t[i]], np.maximum(-change @ case.X[i], 0)
            signs = [own - unit for unit in units if unit @ own == 0]
            signs += [own - losses / losses.sum()] * bool(np.count_nonzero(losses) > 1)
            found += [(i, _kesler(case.X[i], x)) for x in signs]
        rows, moves = map(np.array, zip(*found, strict=True))
        return Options(moves, list(rows), np.full((len(moves), 1), np.nan), 0 * rows)

    def bias_units(self, case: Case) -> dict[str, float]:
        return bias_units(case)

    def is_due(self, case: Case, move: Move) -> bool:
        lead = _leads(case, _table(case, move.step.before))[move.samples[0]]
        return not exceeds_any_margin(case, move, lead / 2)  # a correction adds to it twice


def _models(evidence: Evidence) -> Iterator[Model]:
    """The rate is the one that takes the end of the path to the answer, on the smallest inputs."""
    for margin, rivals, tie in product((0.0, 1.0), RIVALS, TIES):
        model = Model(Conventions(1, margin, tie=tie), rivals, float(evidence.has_bias()))
        for case, _ in evidence.weights("blocks", "plain", fresh=False):
            if (path := model._replace(passes=LEAST_CAP[0]).path(case)).ended:
                a = np.asarray(evidence.answers[case].numbers(case))
                if rate := evidence.precision.along(a, path.a[-1]):
                    rate = shortest(
                        rate, evidence.precision.slack(a) / np.abs(path.a[-1]).max() / 2
                    )
                    yield model._replace(rule=Conventions(rate, margin * rate, tie=tie))
                break


def _describe(version: Version, model: Model) -> None:
    version.confirmed = "replay"
    version.note("order", "the rows in turn", usual=True)
    version.note("tie", TIES[model.rule.tie], usual=model.rule.tie == "mistake")
    version.note("rivals", RIVALS[model.rivals], usual=model.rivals == "best")
    version.note("rate", f"{model.rule.rate:g}", usual=model.rule.rate == 1)
    version.note("margin", f"{model.rule.margin:g}", usual=not model.rule.margin)


def _shows_counts(case: Case) -> bool:
    """Long, independent rows do, until they are centred or scaled."""
    rows = np.unique(case.X, axis=0)
    return case.role == "blocks" and case.is_long and np.linalg.matrix_rank(rows) == len(rows)


def _counts(case: Case, A: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """How often each distinct row is in each discriminant; its class; and what is left over."""
    rows, firsts = np.unique(case.X, axis=0, return_index=True)
    counts = np.linalg.lstsq(rows.T, A[:, :-1].T)[0].T
    return counts, case.t[firsts], float(np.abs(counts @ rows - A[:, :-1]).max() / LARGE)


class Joint(Stepping):
    """Replayed; or else in any order, from any start, and perhaps averaged."""

    def __init__(self, evidence: Evidence) -> None:
        probes = [case for case, _ in evidence.weights(fresh=False)]
        super().__init__(evidence, [c for c in probes if c.X.shape[1] > 1][:6], Steps(Exchange))
        self.note("classes", "the joint rule", usual=True)
        self.replay = Search(evidence, probes).best(_models(evidence))
        if self.replay:
            _describe(self, self.replay.model)
        else:
            self.note("path", "depends on an order, a start or an average that cannot be replayed")
            self.unchecked.append("Its path was not replayed. Rows in order from zero show more.")
            self.confirmed = "steps" if self.stepper.is_right else "properties"
        short = [A for case, A in evidence.weights("plain") if not case.is_long]
        self.from_zero = all(_sums_to_zero(evidence, A) for A in short)
        # A start that the data gives hides the counts, but its sum over the classes shows.
        long = evidence.weights("blocks")
        sums = (all(_sums_to_zero(evidence, A[:, :-1] - x(c)) for c, A in long) for x in STARTS)
        self.has_a_start = any(sums) and bool(long)
        # On long rows at right angles, the weights show each row's counts.
        blocks = [(_counts(case, A)[0], A[:, -1]) for case, A in evidence.weights("blocks")]
        sizes = np.abs(np.concatenate([[0.0], *(counts.ravel() for counts, _ in blocks)]))
        times = sizes / sizes[sizes > 1e-3 * sizes.max()].min(initial=np.inf)
        self.is_averaged = not np.allclose(times, times.round(), 0, 0.01)
        size = sum((counts.sum(axis=1) ** 2).sum() for counts, _ in blocks)
        self.bias_step = sum(k.sum(axis=1) @ b for k, b in blocks) / size if size > 1e-9 else 1.0

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if self.replay:
            yield from self.replay.outcomes(case, answer)
        if self.replay and case.role != "blocks":
            return
        if not self.replay and (case.fresh or case in self._surveyed):
            yield from self.stepper.outcomes(case, answer)
        if (A := answer.a) is not None and _shows_counts(case) and not self.has_a_start:
            yield from self._of_counts(case, A)
        slack = 0 if A is None else self.precision.score_slack(abs(A).max(0), augmented(case.X))
        # An average need not separate, and a start from the data may slow it down.
        is_fair = case.role == "blocks" or not (self.is_averaged or self.has_a_start)
        if A is not None and A.any() and (_leads(case, A) >= -2 * slack).all():
            yield Outcome("separates")
        elif (
            is_fair and (self.from_zero or case.is_long) and is_easy(case, self.evidence.has_bias())
        ):
            yield Outcome("separates", UNFIT)

    def _of_counts(self, case: Case, A: np.ndarray) -> Iterator[Outcome]:
        counts, labels, rest = _counts(case, A)
        noise, own = 2e-3 * np.abs(counts).max(), np.arange(len(A))[:, None] == labels
        yield holds("rule", noise, "Every weight stays 0.", NEVER_UPDATES)
        yield holds("rule", rest <= noise, "Its weights are not sums of the samples.")
        problem = "A sample is added to another class, or taken from its own."
        yield holds("rule", (np.where(own, counts, -counts) >= -noise).all(), problem, "wrong sign")
        problem = "What a sample's class gains is not what its rivals lose."
        name = "the class and its rival are not corrected together"
        yield holds("rule", np.abs(counts.sum(axis=0)).max() <= 2 * noise, problem, name)
        if self.from_zero and self.evidence.has_bias():
            miss = np.abs(A[:, -1] - self.bias_step * counts.sum(axis=1)).max()
            slack = noise * len(labels) * abs(self.bias_step) + self.precision.absolute
            problem = "The biases do not move in step with the corrections."
            yield holds("rule", self.bias_step > 0 and miss <= slack, problem, "wrong bias step")

    def expects(self, case: Case) -> str:
        return f"{show(_table(case, Model().path(case).a[-1]))} under reflin's conventions"


identify = or_rescaled(Joint)


def _sums_to_zero(evidence: Evidence, A: np.ndarray) -> bool:
    return bool(np.abs(A.sum(axis=0)).max() <= len(A) * evidence.precision.slack(A) + 1e-9)


def is_joint(evidence: Evidence) -> bool:
    """Whether its discriminants sum to zero, which those against the rest do not."""
    found = [A for _, A in evidence.weights()]
    return all(len(A) > 2 and _sums_to_zero(evidence, A) for A in found) and any(map(np.any, found))


def result(evidence: Evidence) -> Version:
    ((case, A),), version = evidence.weights(), Version(evidence)
    for tie in TIES if A.any() else ():
        model = Model(Conventions(tie=tie), bias_step=float(evidence.has_bias()))
        if (stop := Replay(evidence, model, rescaled=True).stop(case)) and len(stop.places):
            rate = float(np.linalg.norm(A) / np.linalg.norm(stop.state))
            _describe(
                version, model._replace(rule=Conventions(shortest(rate, 1e-4 * rate), tie=tie))
            )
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
        checks=("separates", "rule", "steps", "replay"),
        topics=("bias", "margin", "order", "rate", "rivals", "tie"),
        inputs=lambda dimension: separable.inputs_of_joint_rule(dimension, 3),
        inputs_of_classes=separable.inputs_of_joint_rule,
        admits=lambda case: Model(passes=LEAST_CAP[0]).path(case).ended,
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
