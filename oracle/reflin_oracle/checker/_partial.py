"""What can be judged when only predictions or a direction come back, and for K classes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ._answers import Answer
from ._case import Case, augmented
from ._evidence import Evidence
from ._precision import Precision
from ._spec import EVIDENCE, Outcome, Spec, Version, holds

UNFIT = "Its predictions do not fit easily separable data."


def is_ordered_by(scores: np.ndarray, labels: np.ndarray, slack: float) -> bool:
    """Whether some threshold on the scores gives these labels."""
    lowest = scores[labels > 0].min(initial=np.inf)
    return bool(lowest >= scores[labels < 0].max(initial=-np.inf) - slack)


class Separating(Version):
    """Of a method that separates, without its whole discriminant."""

    def __init__(self, evidence: Evidence, spec: Spec) -> None:
        super().__init__(evidence)
        self.spec = spec

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if case.role in ("plain", "probe", "blocks", "square", "quick") and self.spec.is_easy(case):
            if answer.predictions is not None:
                yield holds("separates", (answer.predictions[: len(case.t)] == case.t).all(), UNFIT)
            elif (a := answer.a) is None:
                yield Outcome("separates", "It gives up on separable data.")
            else:
                slack = self.precision.score_slack(a, case.X).max()
                problem = "No threshold along this direction separates the classes."
                fits = a.any() and is_ordered_by(case.X @ a[:-1], case.t, slack)
                yield holds("separates", fits, problem)


class Agreeing(Version):
    """Of a method with a closed form, without its whole discriminant."""

    def __init__(self, evidence: Evidence, spec: Spec, words: str) -> None:
        super().__init__(evidence)
        self.spec, self.formula = spec, (spec.usual_answers or {})[words]
        self.note("agrees with", words)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        # A version that is near the usual one on the probes may be less near on the others.
        if case.role in ("plain", "apart") and not (case.fresh and self.spec.leeway > 0.01):
            leeway = max(self.spec.leeway, 0.1 * case.fresh)
            fits = agrees(self.precision, case, answer, self.formula(case), leeway)
            problem = "Its answer is not this method's, under any usual convention."
            yield holds(self.spec.checks[0], fits, problem)


def agrees(
    precision: Precision, case: Case, answer: Answer, right: np.ndarray, leeway: float
) -> bool:
    """With no bias in `right`, any threshold will do."""
    d = case.X.shape[1]
    if answer.a is not None:
        loose = replace(precision, relative=max(precision.relative, leeway / 2))
        return bool(loose.along(answer.a[:-1], right[:d]))
    scores = augmented(case.points)[:, : len(right)] @ right
    near, labels = (
        leeway * np.abs(scores - scores.mean() * (len(right) == d)).max(),
        answer.predictions,
    )
    assert labels is not None
    return (
        bool((labels * scores >= -near).all())
        if len(right) > d
        else is_ordered_by(scores, labels, near)
    )


class Predicting(Version):
    """K classes, of which only the predictions come back."""

    def __init__(self, evidence: Evidence, spec: Spec) -> None:
        super().__init__(evidence)
        self.spec = spec

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if answer.predictions is None:
            return
        if not self.spec.usual_answers:
            problems = [case] if self.spec.twin_of_classes else case.against_the_rest
            if case.role == "plain" and all(map(self.spec.is_easy, problems)):
                yield holds("separates", (answer.predictions[: len(case.t)] == case.t).all(), UNFIT)
        elif case.role == "plain" and case.X.size < 700:
            scores = augmented(case.points) @ self.spec.expected(case).T
            # Priors, and a small ridge, move the boundaries a little.
            near = max(self.spec.leeway, 0.1) * np.ptp(scores, axis=1).max()
            problem = "Its predictions are not this method's, under any usual convention."
            yield holds(self.spec.checks[0], _wins(scores, answer.predictions, near), problem)


def _wins(scores: np.ndarray, labels: np.ndarray, slack: float | np.ndarray) -> bool:
    if not np.isin(labels, np.arange(scores.shape[1])).all():
        return False
    return bool((scores[np.arange(len(labels)), labels.astype(int)] >= scores.max(1) - slack).all())


def _another_method(version: Version, spec: Spec) -> list[tuple[Case, Outcome]]:
    """Predictions that are all another method's, with an input on which that is wrong."""
    answers = version.evidence.answers
    cases = [c for c in version.evidence.having("plain", "quick") if not (c.fresh or c.classes)]
    labels = {c: found for c in cases if (found := answers[c].predictions) is not None}
    if spec.usual_answers:
        wrong = [c for c in labels if any(o.problem for o in version.outcomes(c, answers[c]))]
    else:
        wrong = [c for c, found in labels.items() if (found[: len(c.t)] != c.t).any()]
    for name, method in spec.others.items() if wrong else ():
        if all(
            agrees(version.precision, c, Answer(predictions=p), method(c), 1e-3)
            for c, p in labels.items()
        ):
            return [
                (wrong[0], Outcome(spec.checks[0], "These are another method's predictions.", name))
            ]
    return []


def identify_partial(spec: Spec, evidence: Evidence, words: str) -> Version:
    def misses(version: Version) -> int:
        usable = ((c, answer) for c, answer in evidence.answers.items() if not answer.fault)
        return sum(
            bool(o.problem) for c, a in usable if not c.fresh for o in version.outcomes(c, a)
        )

    if any(case.classes for case in evidence.answers):
        version: Version = Predicting(evidence, spec)
    elif spec.usual_answers:
        version = min((Agreeing(evidence, spec, name) for name in spec.usual_answers), key=misses)
    else:
        version = Separating(evidence, spec)
    version.flaws += _another_method(version, spec)
    version.note("returns", words)
    version.unchecked.append(f"It gives {words}. With its weights and bias, far more is checked.")
    return version


def judge_predictions(
    version: Version, case: Case, answer: Answer, cuts: bool
) -> Iterator[Outcome]:
    """`predict` must say what the weights say. If the method `cuts`, it shows the threshold."""
    labels, a = answer.predictions, answer.a
    if answer.detail and not answer.fault:
        yield Outcome(
            "predictions", f"Its predict raises {answer.detail}", "predict raises an error"
        )
    if labels is None or case.role not in ("plain", "apart", "quick"):
        return
    if a is not None and (a.ndim == 1 or answer.has_bias):
        scores = augmented(case.points) @ a.T
        slack = version.precision.score_slack(np.abs(np.atleast_2d(a)).max(axis=0), case.points)
        if case.classes:
            same = _wins(scores, labels, 2 * slack)
        elif answer.has_bias:
            same = (labels * (scores - version.cut) >= -slack).all()
        else:
            same = any(is_ordered_by(s * scores, labels, 2 * slack.max()) for s in (1, -1))
        yield holds("predictions", same, "Its predictions disagree with its own weights.")
    if case.role == "apart" and cuts and (a is None or not answer.has_bias):
        at_zero = a is not None and any((s * labels * scores >= -slack).all() for s in (1, -1))
        name = "there is no threshold" if at_zero else None
        yield holds("threshold", (labels[: len(case.t)] == case.t).all(), UNFIT, name)


class AgainstTheRest(Version):
    """Each of K discriminants is judged as the answers to problems of two classes."""

    def __init__(self, evidence: Evidence, identify: Callable[[Evidence], Version]) -> None:
        super().__init__(evidence)
        self.each = []
        for k in range(len(evidence.weights()[0][1])):
            whole = {case.against_the_rest[k]: case for case, _ in evidence.weights()}
            views = {view: self._view(evidence.answers[case], k) for view, case in whole.items()}
            self.each.append(version := identify(Evidence(views, self.precision)))
            self.flaws += [(whole[view], self._of(k, outcome)) for view, outcome in version.flaws]
        weakest = min(self.each, key=lambda version: EVIDENCE.index(version.confirmed))
        flaws = self.flaws
        self.adopt(weakest)
        self.flaws, self.doubt = flaws, max(version.doubt for version in self.each)
        self.note("classes", "one against the rest", usual=True)

    @staticmethod
    def _view(answer: Answer, k: int) -> Answer:
        return Answer(None if answer.a is None else answer.a[k], answer.has_bias)

    @staticmethod
    def _of(k: int, outcome: Outcome) -> Outcome:
        return outcome._replace(
            problem=outcome.problem and f"Class {k} against the rest: {outcome.problem}"
        )

    def excuses(self, case: Case) -> bool:
        pairs = zip(self.each, case.against_the_rest, strict=True)
        return any(version.excuses(view) for version, view in pairs)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        for k, view in enumerate(case.against_the_rest if answer.a is not None else ()):
            seen = self.each[k].evidence.answers.get(view) or self._view(answer, k)
            yield from (self._of(k, outcome) for outcome in self.each[k].outcomes(view, seen))
