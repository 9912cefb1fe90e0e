"""Fisher's discriminant: first the direction, then the threshold along it."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from ... import textbook
from ...textbook._working import fisher_working
from .._answers import Answer
from .._blame import Working, blame
from .._case import Case
from .._evidence import Evidence
from .._spec import Fault, Outcome, Spec, Version, holds
from ..inputs import clouds
from . import _direct, _fisher_classes
from ._direct import Moments, moments
from ._fisher_classes import likeliest_scatter
from ._scatter import POOLS, Scatter
from ._thresholds import Line, Threshold, judge_one_cut

UNORIENTED = "the direction's sign is arbitrary, as an eigenvector's is"


class Fisher(Version):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self.direction = likeliest_scatter(evidence)
        self.adopt(self.direction)
        self.threshold: Threshold | None = None
        pairs = [(case, a[:-1]) for case, a in evidence.weights("plain", fresh=False)]
        if not all(evidence.answers[case].has_bias for case, _ in evidence.weights()):
            self.note("threshold", "none: only a direction comes back")
            self.unchecked.append("No threshold came back.")
            if all(answer.predictions is None for answer in evidence.answers.values()):
                self.note("bias", "none")
        elif self.direction.fits(fresh=False):
            self.threshold = Threshold(evidence, self.direction)
            self.conventions |= self.threshold.conventions
            self.flaws += self.threshold.flaws
            self.unchecked += self.threshold.unchecked
            if self.threshold.confirmed != "replay":
                self.confirmed = "properties"
        self._describe_scale(pairs)

    def _describe_scale(self, pairs: list[tuple[Case, np.ndarray]]) -> None:
        rights = [(w, self.direction.scatter.directions(case, w)[0]) for case, w in pairs]
        if all(self.precision.same(*pair) for pair in rights):
            self.note("scale", "w = S_w⁻¹(m₊ − m₋)", usual=True)
            self.note_rounding(rights)
        elif all(abs(np.linalg.norm(w) - 1) < 0.02 for w, _ in rights):
            self.note("scale", "w has unit length")
        else:
            self.note("scale", "w is a multiple of S_w⁻¹(m₊ − m₋)")

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        outcomes = self.direction.outcomes(case, answer)
        yield from outcomes
        if self.threshold and answer.a is not None and outcomes and not outcomes[0].problem:
            forwards = answer.a[:-1] @ moments(case).delta > 0
            problem = "The direction points to the negative class, though not on every input."
            yield holds("threshold", forwards, problem, UNORIENTED)
            yield from self.threshold.judge(case, answer) if forwards else ()

    def diagnosis(self) -> str | None:
        is_wrong = any(self.direction.is_near(*x) is False for x in self.evidence.weights()[:12])
        return _direct.another_name(self.evidence, MISPRINTS, (1, -1)) if is_wrong else None

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        """On three features or more, where no value is a multiple of another by chance."""
        is_the_bias = outcome.check == "threshold"
        wider = ((c, a) for c, a in self.evidence.weights("plain") if len(a) > 3)
        wrong = (c for c, a in wider if is_the_bias or not self.direction.is_near(c, a))
        case = case if case.X.shape[1] > 2 or len(case.t) > 30 else next(wrong, case)
        return (
            None
            if outcome.name == UNORIENTED
            else blame(self.evidence, case, working(case), is_the_bias)
        )


class OneResult(Fisher):
    def __init__(self, evidence: Evidence) -> None:
        Version.__init__(self, evidence)
        ((case, a),) = evidence.weights()
        self.direction, self.threshold = likeliest_scatter(evidence), None
        self.adopt(self.direction)
        if not self.direction.is_near(case, a):
            return
        self._describe_scale([(case, a[:-1])])
        if evidence.answers[case].has_bias:
            judge_one_cut(self, Line(case, a, self.direction))
        else:
            self.note("threshold", "none: only a direction was given")


def working(case: Case) -> Working:
    run, found = textbook.fisher(case.X, case.t), moments(case)
    parts = fisher_working(case.X, case.t, run).items()
    named = {k: np.array(v, float) for k, v in parts if isinstance(v, tuple)}
    named["S_b"] = between = np.outer(found.delta, found.delta)
    centre, own = case.X.mean(axis=0), found.m[(case.t > 0) * 1]
    unnamed = [case.X, case.X - own, case.X - centre, centre, found.m.sum(axis=0), found.m - centre]
    unnamed += [group.T @ group for group in (*case.groups, case.X)]

    def follows(M: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """Any positive mixture of the two scatters is an S_w, with a ridge or S_b or without."""
        parts = np.array([*found.S, np.eye(found.d), between][: 2 + 2 * (found.d > 2)])
        if M.shape != between.shape:
            return []
        shares = np.linalg.lstsq(parts.reshape(len(parts), -1).T, M.ravel())[0]
        size = np.abs(shares[:2]).max()
        is_mixed = shares[:2].min() > 1e-2 * size and shares.min() > -1e-4 * size
        if not (is_mixed and np.allclose(np.tensordot(shares, parts, 1), M, 0, 1e-4 * M.max())):
            return []
        inverse = np.linalg.pinv(M)
        rest = [inverse @ between, *(found.m @ inverse)]
        return [
            ("S_w", M),
            ("S_w⁻¹", inverse),
            ("w", inverse @ found.delta),
            *(("", x) for x in rest),
        ]

    return Working(named, unnamed, follows, "w")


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
        result=OneResult,
        peak=_direct.peak,
        others=_direct.OTHER_METHODS,
        has_threshold=True,
        hard=[f"fisher_{kind}" for kind in (*KINDS, "near_collinear", "huge_2p70")],
        usual_answers={
            pool: lambda case, pool=pool: Scatter(pool).directions(case, case.X[0])[0]
            for pool in POOLS
        },
        hints=("fisher", "lda", "fld", "fda", "discriminant"),
        identify_classes=_fisher_classes.Pooled,
        twin_of_classes=lambda case: textbook.fisher_multiclass(case.X, case.t),
    )
]
