"""The answers of one run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ._answers import Answer
from ._case import Case
from ._precision import Precision

Pair = tuple[Case, np.ndarray]


@dataclass(frozen=True)
class Evidence:
    answers: dict[Case, Answer]  # smallest first
    precision: Precision
    ask: Callable[[Case], Answer] | None = None  # for a further input, if the target is at hand

    def having(self, *roles: str) -> list[Case]:
        """The cases in these roles, or in any, that were asked."""
        return [case for case in self.answers if case.role in roles or not roles]

    def weights(self, *roles: str, fresh: bool | None = None) -> list[Pair]:
        cases = (case for case in self.having(*roles) if fresh in (None, case.fresh))
        return [(case, a) for case in cases if (a := self.answers[case].a) is not None]

    def named(self, name: str) -> Pair | None:
        return next((pair for pair in self.weights() if pair[0].id == name), None)

    def original(self, moved: Case) -> Pair | None:
        """The input of which this one is a shifted or scaled copy."""
        return self.named(moved.id.rpartition("-")[0]) if moved in self.answers else None

    def differ(self, first: str, second: str) -> bool:
        one, other = self.named(first), self.named(second)
        return bool(one and other and not self.precision.same(one[1], other[1]))

    def has_bias(self) -> bool:
        return any(a[..., -1].any() for _, a in self.weights())

    def mapped(self, change: Callable[[Case, Answer], Answer]) -> "Evidence":
        ask, answers = (
            self.ask,
            {case: change(case, answer) for case, answer in self.answers.items()},
        )
        return replace(self, answers=answers, ask=ask and (lambda case: change(case, ask(case))))
