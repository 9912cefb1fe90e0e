"""The answers of one run, and what has been concluded from them so far."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._answers import Answer, Precision
from ._cases import Case

Pair = tuple[Case, np.ndarray]


@dataclass(frozen=True)
class Failure:
    check: str
    case: Case
    message: str
    name: str | None = None


@dataclass
class Evidence:
    method: str
    cases: tuple[Case, ...]
    answers: dict[str, Answer]
    precision: Precision
    passed: dict[str, int] = field(default_factory=dict)  # a check, and the cases it covered
    skipped: dict[str, str] = field(default_factory=dict)  # a check, and the reason
    failures: list[Failure] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)
    differs: bool = False  # from reflin's own conventions

    def having(self, *roles: str) -> list[Case]:
        """The cases in these roles that were asked, smallest first."""
        found = [c for c in self.cases if c.role in roles and c.id in self.answers]
        return sorted(found, key=lambda c: c.size)

    def weights(self, *roles: str) -> list[Pair]:
        return [(c, a) for c in self.having(*roles) if (a := self.answers[c.id].a) is not None]

    def named(self, name: str) -> Pair | None:
        a = self.answers.get(name, Answer()).a
        return None if a is None else (next(c for c in self.cases if c.id == name), a)

    def differ(self, first: str, second: str) -> bool:
        one, other = self.named(first), self.named(second)
        return bool(one and other and not self.precision.same(one[1], other[1]))

    def has_no_bias(self, *roles: str) -> bool:
        return not any(a[-1] for _, a in self.weights(*roles))

    def separates(self, case: Case, a: np.ndarray) -> bool:
        """A score of 0 may count for either class, since valid versions break ties either way."""
        margins = case.Y @ a
        slack = self.precision.score_slack(a, case.X)
        return bool((margins >= -slack).all() and (margins > 0).any())

    def ran(self, check: str, cases: int) -> None:
        if cases:
            self.passed[check] = self.passed.get(check, 0) + cases

    def fail(self, check: str, case: Case, message: str, name: str | None = None) -> None:
        self.failures.append(Failure(check, case, message, name))

    def require(
        self,
        check: str,
        pairs: Iterable[Pair],
        holds: Callable[[Case, np.ndarray], Any],
        message: str,
        name: str | None = None,
    ) -> bool:
        """Records the first pair, and so the smallest, of which a property is false."""
        for case, a in pairs:
            if not holds(case, a):
                self.fail(check, case, message, name)
                return False
            self.ran(check, 1)
        return True

    def note(self, topic: str, words: str, *, usual: bool = False) -> None:
        self.conventions[topic] = words
        self.differs |= not usual

    def note_rounding(self, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Takes each answer with the unrounded one that it matched."""
        error = max(np.abs(got - a).max() / (np.abs(a).max() or 1) for got, a in pairs)
        if error > 1e-9:
            self.note("precision", f"float32 or rounded output (relative error {error:.0e})")

    def first_match(self, pairs: list[Pair], formulas: dict[str, Any]) -> str | None:
        """The name of the first formula that gives every answer, up to a positive factor.

        A formula takes a case and gives a vector or, if it iterates, each vector on its path.
        One that leaves out the bias is compared with the weights alone.
        """

        def gives(formula: Any, case: Case, a: np.ndarray) -> bool:
            path = formula(case)
            for right in path if isinstance(path, Iterator) else [path]:
                if self.precision.along(a[: len(right)], right) or not (a.any() or right.any()):
                    return True
            return False

        for name, formula in formulas.items():
            if pairs and all(gives(formula, case, a) for case, a in pairs):
                return name
        return None
