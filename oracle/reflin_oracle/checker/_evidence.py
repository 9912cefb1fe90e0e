"""The answers of one run."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ._answers import Answer
from ._case import Case
from ._precision import Precision

Pair = tuple[Case, np.ndarray]
OWN_SECONDS = 60.0  # of the processor's time, for the checker's own work


class OutOfTimeError(Exception):
    """The checker has used the time that it allows itself."""


def out_of_reach(case: Case, **_: Any) -> Answer:
    return Answer(fault="missing", detail="the target is not at hand")


@dataclass(frozen=True)
class Evidence:
    answers: dict[Case, Answer]  # smallest first
    precision: Precision
    ask: Callable[[Case], Answer] = out_of_reach  # for a further input
    watch: Callable[..., Answer] = out_of_reach  # the same, with the watcher's options
    deadline: float = field(default_factory=lambda: time.thread_time() + OWN_SECONDS)

    def having(self, *roles: str) -> list[Case]:
        """The cases in these roles, or in any, that were asked."""
        return [case for case in self.answers if case.role in roles or not roles]

    def weights(self, *roles: str, fresh: bool | None = None) -> list[Pair]:
        cases = (case for case in self.having(*roles) if fresh in (None, case.fresh))
        return [(case, a) for case in cases if (a := self.answers[case].a) is not None]

    def original(self, moved: Case) -> Pair | None:
        """The input of which this one is a changed copy."""
        return next((pair for pair in self.weights() if pair[0] is moved.original), None)

    def varies(self, role: str) -> bool:
        """Whether a copy in this role gets another answer than its original."""
        pairs = ((a, self.original(case)) for case, a in self.weights(role))
        return any(first and not self.precision.same(a, first[1]) for a, first in pairs)

    def has_bias(self) -> bool:
        return any(a[..., -1].any() for _, a in self.weights())

    def mapped(self, change: Callable[[Case, Answer], Answer]) -> "Evidence":
        return replace(
            self,
            answers={case: change(case, answer) for case, answer in self.answers.items()},
            ask=lambda case: change(case, self.ask(case)),
            watch=lambda case, **options: change(case, self.watch(case, **options)),
        )

    def keep_time(self) -> None:
        if time.thread_time() > self.deadline:
            raise OutOfTimeError(
                f"The checker reached no verdict in {OWN_SECONDS:.0f} s of its own work."
            )
