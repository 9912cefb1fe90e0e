"""Wrong perceptrons, as changes to the twin, so that a bug that was found can be given its name."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from .._case import Case
from .._spec import Mutant, Version
from ._direct import OTHER_METHODS
from ._rule import Form, Rule
from ._traits import Traits

PASSES = 60


@dataclass(frozen=True)
class Change:
    form: Form | None = None
    rule: dict[str, Any] = field(default_factory=dict)
    returned: Callable[[Case, np.ndarray], np.ndarray] = lambda case, a: a
    rows: slice = field(default_factory=lambda: slice(None))


def _with_bias(Y: np.ndarray, column: Any) -> np.ndarray:
    return np.column_stack([Y[:, :-1], np.broadcast_to(column, len(Y))])


def _adds(move: Callable[[Case], np.ndarray], **rule: Any) -> Change:
    return Change(lambda case: (case.Y, move(case)), rule)


def _returns_bias(factor: float) -> Change:
    return Change(returned=lambda case, a: _with_bias(a, factor * a[:, -1]))


def _dual(kernel: Callable[[Case], np.ndarray]) -> Change:
    """Its state is a count for each sample. Row j of the kernel gives sample j's margin."""
    return Change(lambda c: (kernel(c), np.eye(len(c.t))), returned=lambda c, counts: counts @ c.Y)


def _signed(case: Case, gram: np.ndarray) -> np.ndarray:
    return np.outer(case.t, case.t) * gram


MUTANTS = {
    "the last sample is never visited": Change(rows=slice(-1)),
    "the first sample is never visited": Change(rows=slice(1, None)),
    "the bias is trained but not returned": _returns_bias(0),
    "the bias comes back with the wrong sign": _returns_bias(-1),
    "the bias moves the wrong way": _adds(lambda c: _with_bias(c.Y, -c.t)),
    "the bias step ignores the class": _adds(lambda c: _with_bias(c.Y, 1)),
    "the bias is updated once per feature": _adds(lambda c: _with_bias(c.Y, c.t * c.X.shape[1])),
    "the correction ignores the class": _adds(lambda c: c.Y * c.t[:, None]),
    "the weights' correction ignores the class": _adds(lambda c: np.column_stack([c.X, c.t])),
    "the correction has the wrong sign": _adds(lambda c: -c.Y),
    "the score leaves out the bias": Change(lambda c: (_with_bias(c.Y, 0), c.Y)),
    "every sample is corrected, right or wrong": Change(rule={"margin": 1e30}),
    "the margin's sign is reversed": Change(rule={"margin": -1.0}),
    "a variable step under this name": Change(rule={"step": "relax", "margin": 1.0, "rate": 1.0}),
}
DUAL_MUTANTS = {
    "the Gram matrix is held as uint8": _dual(
        lambda c: _signed(c, np.trunc(c.X @ c.X.T) % 256 + 1)
    ),
    "the bias is summed with the current sample's class": _dual(
        lambda c: _signed(c, c.X @ c.X.T) + 1
    ),
}


def bound_to(version: Version, changes: dict[str, Change], batch: bool) -> dict[str, Mutant]:
    """Each change, made to rules with the target's start and rate, and with any usual tie."""
    traits = Traits(version.evidence)
    rate = float(f"{traits.steps[-1]:.4g}") if traits.steps and traits.measured else 1.0
    kinds = [("mistake", "cyclic"), ("positive", "cyclic"), ("negative", "cyclic")]
    kinds += [("mistake", "restart")]
    bases = [Rule("batch" if batch else order, tie, rate=rate) for tie, order in kinds]

    def ends(change: Change, case: Case) -> np.ndarray:
        seen = replace(case, X=case.X[change.rows], t=case.t[change.rows])
        start = traits.start(case) if change not in DUAL_MUTANTS.values() else None
        found = []
        for base in dict.fromkeys(bases):
            rule = replace(base, **change.rule)
            path = rule.path(seen, [] if start is None else start, PASSES, form=change.form)
            vectors = change.returned(seen, path.a)
            if path.ended and rule.step == "fixed":
                found.append(vectors[-1:])
            else:  # its cap is unknown, so look along the path, and where the path is heading
                heading = vectors[-1] - vectors[max(len(vectors) - 1 - len(vectors) // 24 * 12, 0)]
                late = vectors[len(vectors) // 3 * (rule.step == "fixed") :]
                found += [late, _with_bias(np.vstack([late[-24:], heading]), np.nan)]
        return np.vstack(found)

    def cut_short(case: Case) -> np.ndarray:
        start: Any = [] if (known := traits.start(case)) is None else known
        rules = (replace(base, bias_step=step) for base in bases for step in (1.0, 0.0))
        return np.vstack([rule.path(case, start, PASSES).a[1:] for rule in dict.fromkeys(rules)])

    wrong = {name: partial(ends, change) for name, change in changes.items()}
    return {**OTHER_METHODS, **wrong, "": cut_short}
