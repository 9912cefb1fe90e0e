"""Fisher's discriminant: first the direction, then the threshold along it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ... import textbook
from .._blame import Working, blame
from .._case import Case
from .._evidence import Evidence
from .._spec import Fault, Outcome, Spec, Version
from .._views import Together
from ..inputs import clouds
from . import _direct, _fisher_classes
from ._direct import Moments, moments
from ._scatter import POOLS, Scatter, likeliest_scatter
from ._thresholds import UNORIENTED, Threshold, judge_one_cut


class Fisher(Together):
    def __init__(self, evidence: Evidence) -> None:
        self.direction = direction = likeliest_scatter(evidence)
        parts: list[Version] = [direction]
        pairs = evidence.weights("plain", fresh=False) or evidence.weights("own")
        has_cut = all(evidence.answers[case].has_bias for case, _ in evidence.weights())
        if has_cut and not evidence.having("plain"):
            parts += [judge_one_cut(direction, *pair) for pair in pairs if direction.is_near(*pair)]
        elif has_cut and direction.fits(fresh=False):
            parts.append(Threshold(direction))
        super().__init__(evidence, parts)
        if not has_cut:
            self.note("threshold", "none: only a direction comes back")
            self.unchecked.append("No threshold came back.")
            if all(answer.predictions is None for answer in evidence.answers.values()):
                self.note("bias", "none")
        rights = [(a[:-1], direction.scatter.directions(case, a[:-1])[0]) for case, a in pairs]
        if all(self.precision.same(*pair) for pair in rights):
            self.note("scale", "w = S_w⁻¹(m₊ − m₋)", usual=True)
            self.note_rounding(rights)
        elif all(abs(np.linalg.norm(w) - 1) < 0.02 for w, _ in rights):
            self.note("scale", "w has unit length")
        else:
            self.note("scale", "w is a multiple of S_w⁻¹(m₊ − m₋)")

    def diagnosis(self) -> str | None:
        is_wrong = any(self.direction.is_near(*x) is False for x in self.evidence.weights()[:12])
        return _direct.another_name(self.evidence, MISPRINTS, (1, -1)) if is_wrong else None

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        if outcome.name == UNORIENTED:
            return None
        is_the_bias = outcome.check == "threshold"
        shown = self.direction.telling(case, is_the_bias)
        return blame(self.evidence, shown, working(shown), is_the_bias)


def working(case: Case) -> Working:
    found = moments(case)
    named = {"m₊": found.m[1], "m₋": found.m[0], "Δ": found.delta}
    named |= {"S₊": found.S[1], "S₋": found.S[0], "S_b": np.outer(found.delta, found.delta)}
    centre, own = case.X.mean(axis=0), found.m[(case.t > 0) * 1]
    unnamed = [case.X, case.X - own, case.X - centre, centre, found.m.sum(axis=0), found.m - centre]
    unnamed += [found.m, named["S_b"], *(group.T @ group for group in case.groups)]
    matrices = [*(Scatter(pool).plain(case) for pool in POOLS), np.cov(case.X.T)]
    named["w"], *others = (np.linalg.pinv(matrix) @ found.delta for matrix in matrices)
    return Working(named, unnamed + others, matrices, [found.delta], ("S_w", "w"))


def _solving(matrix: Callable[[Moments, np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda m, S: np.linalg.pinv(matrix(m, S)) @ m.delta


WRONG_DIRECTIONS: dict[str, Callable[[Moments, np.ndarray], np.ndarray]] = {
    "a nearest-mean classifier: S_w is left out": lambda m, S: m.delta,
    "the inverse is taken element by element": lambda m, S: 1 / S @ m.delta,
    "S_w is not inverted": lambda m, S: S @ m.delta,
    "only the diagonal of S_w is used": lambda m, S: m.delta / np.diag(S),
    "only the positive class's scatter is used": _solving(lambda m, S: m.S[1]),
    "only the negative class's scatter is used": _solving(lambda m, S: m.S[0]),
    "the scatter is not taken about the class means": _solving(
        lambda m, S: m.S_w + m.m.T * m.n @ m.m
    ),
    "the means are added, not subtracted": lambda m, S: np.linalg.pinv(S) @ m.m.sum(axis=0),
    "the two inverses are summed": lambda m, S: np.linalg.pinv(m.S).sum(axis=0) @ m.delta,
    "the scatters are subtracted": _solving(lambda m, S: m.S[1] - m.S[0]),
}


def _under_any_pooling(wrong: Callable[..., np.ndarray], case: Case) -> np.ndarray:
    return np.array([wrong(moments(case), Scatter(pool).plain(case)) for pool in POOLS])


MISPRINTS = {name: partial(_under_any_pooling, wrong) for name, wrong in WRONG_DIRECTIONS.items()}
KINDS = ("offset_1e8", "scales_1e12", "zero_column", "duplicate_column", "class_constant_feature")
SPECS = [
    Spec(
        "fisher",
        twin=lambda case: textbook.fisher(case.X, case.t),
        checks=("direction", "threshold"),
        topics=("bias", "pooling", "regularisation", "scale", "threshold"),
        inputs=clouds.of_fisher,
        inputs_of_classes=clouds.inputs_of_classes,
        admits=_direct.is_well_posed,
        identify=Fisher,
        result=Fisher,
        peak=_direct.peak,
        others=_direct.OTHER_METHODS,
        has_threshold=True,
        hard=[f"fisher_{kind}" for kind in (*KINDS, "near_collinear", "huge_2p70")],
        usual_answers={
            pool: lambda case, pool=pool: Scatter(pool).directions(case, case.X[0])[0]
            for pool in POOLS
        },
        hints=("fisher", "lda", "fld", "fda", "discriminant"),
        identify_classes=_fisher_classes.pooled,
        twin_of_classes=lambda case: textbook.fisher_multiclass(case.X, case.t),
    )
]
