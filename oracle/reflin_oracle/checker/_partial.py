"""What can be judged of predictions, and of a direction with no bias."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ._answers import Answer
from ._case import Case, augmented
from ._evidence import Evidence
from ._precision import Precision
from ._spec import Outcome, Spec, Version, holds

UNFIT = "Its predictions do not fit easily separable data."
LOOSE = 0.1  # of the scores' range: how far priors or a small ridge may move a boundary
Formula = Callable[[Case], np.ndarray]


def gives(scores: np.ndarray, labels: np.ndarray, slack: float | np.ndarray, cut: bool) -> bool:
    """Whether the scores give these labels: as they stand, or at some `cut`."""
    if scores.ndim == 2:
        own = np.where(np.arange(scores.shape[1]) == labels[:, None], scores, -np.inf).max(axis=1)
        return bool((own >= scores.max(axis=1) - 2 * slack).all())
    if not cut:
        return bool((labels * scores >= -slack).all())
    lowest = (scores + slack)[labels > 0].min(initial=np.inf)
    return bool(lowest >= (scores - slack)[labels < 0].max(initial=-np.inf))


def weights_give(
    case: Case, a: np.ndarray, labels: np.ndarray, precision: Precision, cut: float | None
) -> bool:
    """Whether these weights give the labels of the case's points: at this cut, or at any."""
    points = augmented(case.points)
    slack = precision.score_slack(np.abs(np.atleast_2d(a)).max(axis=0), points)
    return gives(points @ a.T - (cut or 0), labels, slack, cut is None)


class Partial(Version):
    """It agrees with a `formula`; or, if the method has none, it separates easy data."""

    def __init__(self, evidence: Evidence, spec: Spec, formula: Formula | None) -> None:
        super().__init__(evidence)
        self.spec, self.formula = spec, formula

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        leeway = max(self.spec.leeway, LOOSE * bool(case.fresh or case.classes))
        if not self.formula:
            yield from self._separates(case, answer)
        # A version that is near the usual one on the probes may be less near on the others.
        elif case.role in ("plain", "apart") and not (case.fresh and self.spec.leeway >= LOOSE):
            problem = "Its answer is not this method's, under any usual convention."
            if answer.predictions is not None or answer.a is not None:
                fits = self.agrees(case, answer, self.formula(case), leeway)
                yield holds(self.spec.checks[0], fits, problem)

    def _separates(self, case: Case, answer: Answer) -> Iterator[Outcome]:
        views = [case] if self.spec.twin_of_classes else case.against_the_rest or [case]
        is_fair = case.role in ("plain", "probe", "blocks", "square", "quick")
        if not (is_fair and all(map(self.spec.is_easy, views))):
            return
        if answer.predictions is not None:
            yield holds("separates", (answer.predictions[: len(case.t)] == case.t).all(), UNFIT)
        elif (a := answer.a) is None:
            yield Outcome("separates", "It gives up on separable data.")
        else:
            fits = gives(case.X @ a[:-1], case.t, self.precision.score_slack(a, case.Y), cut=True)
            problem = "No threshold along this direction separates the classes."
            yield holds("separates", a.any() and fits, problem)

    def agrees(self, case: Case, answer: Answer, right: np.ndarray, leeway: float) -> bool:
        """With no bias in `right`, any threshold will do."""
        d = case.X.shape[1]
        if answer.a is not None:
            loose = replace(self.precision, relative=max(self.precision.relative, leeway / 2))
            return bool(loose.along(answer.a[:-1], right[:d]))
        assert answer.predictions is not None
        scores, cut = augmented(case.points)[:, : len(right.T)] @ right.T, len(right.T) == d
        near = leeway * np.ptp(scores, axis=-1).max() / (4 if cut else 2)
        return gives(scores, answer.predictions, near, cut)


def identify_partial(spec: Spec, evidence: Evidence, words: str) -> Version:
    usable = {c: x for c, x in evidence.answers.items() if not (x.fault or c.fresh)}

    def misses(version: Version) -> list[Case]:
        return [c for c, x in usable.items() if any(o.problem for o in version.outcomes(c, x))]

    has_classes = any(case.classes for case in evidence.answers)
    formulas = {"": spec.expected} if has_classes and spec.usual_answers else spec.usual_answers
    versions = {name: Partial(evidence, spec, x) for name, x in (formulas or {}).items()}
    versions = versions or {"": Partial(evidence, spec, None)}
    name, version = min(versions.items(), key=lambda pair: len(misses(pair[1])))
    if name:
        version.note("agrees with", name)
    said = {c: x for c, x in usable.items() if x.predictions is not None and not c.classes}
    said = {c: replace(x, a=None) for c, x in said.items() if c.role in ("plain", "quick")}
    unfit = [c for c, x in said.items() if np.any(np.array(x.predictions)[: len(c.t)] != c.t)]
    wrong = misses(version) if formulas else unfit
    for name, other in spec.others.items() if wrong and said else ():
        if all(version.agrees(c, x, other(c), Spec.leeway) for c, x in said.items()):
            problem = "These are another method's predictions."
            version.flaws.append((wrong[0], Outcome(spec.checks[0], problem, name)))
    version.note("returns", words)
    version.unchecked.append(f"It gives {words}. With its weights and bias, far more is checked.")
    return version


def judge_predictions(
    version: Version, case: Case, answer: Answer, cuts: bool
) -> Iterator[Outcome]:
    """`predict` must say what the weights say. If the method `cuts`, it shows the threshold."""
    labels, a = answer.predictions, answer.a
    if answer.detail and not answer.fault:
        problem = f"Its predict raises {answer.detail}"
        yield Outcome("predictions", problem, "predict raises an error")
    if labels is None or case.role not in ("plain", "apart", "quick"):
        return
    at_zero = False
    if a is not None and (a.ndim == 1 or answer.has_bias):
        ways, precision = [a] if answer.has_bias else [a, -a], version.precision
        same = at_zero = any(weights_give(case, x, labels, precision, version.cut) for x in ways)
        if not answer.has_bias:
            same = any(weights_give(case, x, labels, precision, None) for x in ways)
        yield holds("predictions", same, "Its predictions disagree with its own weights.")
    if case.role == "apart" and cuts and (a is None or not answer.has_bias):
        name = "there is no threshold" if at_zero else None
        yield holds("threshold", (labels[: len(case.t)] == case.t).all(), UNFIT, name)
