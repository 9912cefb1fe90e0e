"""Fisher's discriminant: first the direction, then the threshold along it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from ... import textbook
from .._answers import Answer
from .._case import Case, Draw, fresh, on_grid, shapes
from .._evidence import Evidence
from .._probes import cloud_probes
from .._spec import Mutant, Outcome, Spec, Version, holds
from . import _direct, _fisher_classes
from ._exactly import Moments, moments
from ._fisher_classes import likeliest_scatter
from ._scatter import POOLS, Scatter
from ._thresholds import Threshold


def inputs(dimension: int | None) -> Iterator[Case]:
    yield from cloud_probes(dimension)
    for case in _direct.inputs(dimension):
        yield case
        if case.id in ("cloud-65x9", "cloud-257x33"):
            yield case.moved("shifted", "shifted", case.X + 4)
    for n, d, draw in shapes(dimension, ((66, 9), (258, 33))):
        X = draw.clouds(np.ones(n // 2), d, 1)
        yield fresh("mirrored", "mirrored", np.vstack([X, -0.5 - X]), np.repeat([1, -1], n // 2))
    # A narrow class inside a wide one, where a rule that fits a Gaussian to each has a choice.
    for seed, d in enumerate(dict.fromkeys([dimension or 1, dimension or 2])):
        t, draw = Draw(seed).labels(*[(max(20, 3 * d), 45), (45, max(20, 3 * d))][seed]), Draw(d)
        X = draw.uniform(len(t), d) * np.where(t * (-1) ** seed > 0, 0.5, 2)[:, None]
        X -= np.array([X[t == label].mean(axis=0) - label / 16 for label in t])
        yield (nested := fresh("nested", "plain", on_grid(X, 256), t))
        yield nested.moved("up", "shifted", nested.X + 8)
        yield nested.moved("down", "shifted", nested.X - 8)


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
            name = "the direction's sign is arbitrary, as an eigenvector's is"
            yield holds("threshold", forwards, problem, name)
            yield from self.threshold.judge(case, answer) if forwards else ()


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
    found = np.array([wrong(moments(case), Scatter(pool).plain(case)) for pool in POOLS])
    return np.vstack([found, -found])


MUTANTS: dict[str, Mutant] = {
    n: partial(_under_any_pooling, w) for n, w in WRONG_DIRECTIONS.items()
}
KINDS = ("offset_1e8", "scales_1e12", "zero_column", "duplicate_column", "class_constant_feature")
SPECS = [
    Spec(
        "fisher",
        twin=lambda case: textbook.fisher(case.X, case.t),
        checks=("direction", "threshold"),
        topics=("bias", "pooling", "regularisation", "scale", "threshold"),
        inputs=inputs,
        inputs_of_classes=_direct.inputs_of_classes,
        admits=_direct.is_well_posed,
        identify=Fisher,
        mutants=lambda _: MUTANTS,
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
