"""The inputs of a check: those that a port with small numbers can hold, and the user's own."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._answers import Wiring
from ._case import Case, on_grid
from ._spec import Spec, cases_for


@dataclass(frozen=True)
class Port:
    largest: float | None = None  # the greatest size of a number that it can hold
    quantum: float | None = None  # the step between its numbers

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if value is not None and not (is_number and 0 < value < math.inf):
                raise ValueError(f"{name} must be a positive number, not {value!r}")

    def inputs(self, spec: Spec, wiring: Wiring) -> list[Case]:
        cases = cases_for(spec.method, wiring.dimension, wiring.classes)
        held: dict[Case, Case] = {}
        for case in cases:
            made = case
            if self.quantum and ((X := on_grid(case.X, 1 / self.quantum)) != case.X).any():
                made = replace(case, X=X, original=held.get(case.original or case))
                if case.role not in ("plain", "apart", "quick") or not spec.admits(made):
                    continue  # rounding has spoilt what it was made for
            views = made.against_the_rest or [made]
            if not self.largest or (
                made.size[1] <= self.largest and max(map(spec.peak, views)) <= self.largest
            ):
                held[case] = made
        if self != Port() and sum(case.role == "plain" for case in held) < 3:
            raise ValueError("too few inputs fit within this largest and quantum to judge anything")
        return list(held.values())


def dense(X: Any, name: str) -> np.ndarray:
    try:
        rows = np.array(X.toarray() if hasattr(X, "toarray") else X, float)
    except (TypeError, ValueError):
        rows = np.array(np.nan)
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise ValueError(f"the {name} must be a table of finite numbers, with a sample in each row")
    return rows


def own_case(X: Any, labels: Any, classes: int | None = None, name: str = "data") -> Case:
    """Of two labels the later is positive. With `classes`, labels are numbered in sorted order."""
    rows = dense(X, name)
    found, codes = np.unique(np.asarray(labels).ravel(), return_inverse=True)
    if len(codes) != len(rows):
        raise ValueError(f"the {name} has {len(rows)} samples and {len(codes)} labels")
    if len(found) != (classes or 2):
        raise ValueError(f"the {name} has {len(found)} classes, not {classes or 2}")
    return Case(name, "own", rows, codes if classes else 2 * codes - 1, fresh=True, classes=classes)
