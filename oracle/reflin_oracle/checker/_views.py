"""Versions that are made of others: of several parts, or of one that sees other inputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ._answers import Answer
from ._case import Case
from ._evidence import Evidence, out_of_reach
from ._spec import EVIDENCE, Fault, Outcome, Version

Identify = Callable[[Evidence], Version]


class Together(Version):
    """An answer must satisfy each part. The evidence is as strong as that of the weakest."""

    def __init__(self, evidence: Evidence, parts: Sequence[Version]) -> None:
        super().__init__(evidence)
        self.parts = parts
        for part in sorted(parts, key=lambda part: -EVIDENCE.index(part.confirmed)):
            self.confirmed, self.cut = part.confirmed, part.cut
            self.doubt = part.doubt or self.doubt
            self.conventions |= part.conventions
            self.warnings += [words for words in part.warnings if words not in self.warnings]
            self.unchecked += [words for words in part.unchecked if words not in self.unchecked]
            self.flaws += part.flaws

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        return [outcome for part in self.parts for outcome in part.outcomes(case, answer)]

    def excuses(self, case: Case) -> bool:
        return any(part.excuses(case) for part in self.parts)


class Viewed(Together):
    """Judges the answers as those to other inputs: `view` makes the input, `seen` its weights."""

    def __init__(
        self,
        evidence: Evidence,
        identify: Identify,
        view: Callable[[Case], Case | None],
        seen: Callable[[Case, np.ndarray], np.ndarray],
        prefix: str = "",
    ) -> None:
        self._view, self._seen, self._prefix = cache(view), seen, prefix
        self._cases = {x: case for case, _ in evidence.weights() if (x := self._view(case))}
        answers = {x: self._mapped(c, evidence.answers[c]) for x, c in self._cases.items()}

        def watched(view: Case, **options: Any) -> Answer:
            return self._mapped(self._cases[view], evidence.watch(self._cases[view], **options))

        watch = out_of_reach if prefix else watched
        self.inner = identify(replace(evidence, answers=answers, ask=out_of_reach, watch=watch))
        super().__init__(evidence, [self.inner])
        self.flaws = [(self._cases[x], self._worded(outcome)) for x, outcome in self.flaws]

    def _mapped(self, case: Case, answer: Answer) -> Answer:
        a = None if answer.a is None else self._seen(case, answer.a)
        return Answer(a, answer.has_bias, watched=answer.watched)

    def _worded(self, outcome: Outcome) -> Outcome:
        return outcome._replace(problem=outcome.problem and self._prefix + outcome.problem)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if answer.a is None or not (view := self._view(case)):
            return ()
        self._cases[view] = case
        seen = self.inner.evidence.answers.get(view) or self._mapped(case, answer)
        return map(self._worded, self.inner.outcomes(view, seen))

    def excuses(self, case: Case) -> bool:
        if view := self._view(case):
            self._cases[view] = case
        return view is not None and self.inner.excuses(view)

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        view = self._view(case)
        return self.inner.locate(view, outcome) if view in self._cases and view else None


def against_the_rest(evidence: Evidence, identify: Identify) -> Version:
    """Each of K discriminants is judged as the answers to problems of two classes."""

    def part(k: int) -> Viewed:
        words = f"Class {k} against the rest: "
        return Viewed(evidence, identify, lambda c: c.against_the_rest[k], lambda _, a: a[k], words)

    version = Together(evidence, [part(k) for k in range(len(evidence.weights()[0][1]))])
    version.note("classes", "one against the rest", usual=True)
    return version
