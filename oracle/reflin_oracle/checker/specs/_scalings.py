"""A perceptron that runs on rescaled features, and maps its weights back."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._answers import Answer
from .._case import LARGE, Case
from .._evidence import Evidence
from .._spec import Outcome, Version
from ._direct import solves_inequalities
from ._traits import counts

SCALINGS: dict[str, Callable[[np.ndarray], tuple[Any, Any]]] = {
    "standardises the features": lambda X: (X.mean(axis=0), X.std(axis=0)),
    "standardises the features (over n − 1)": lambda X: (X.mean(axis=0), X.std(axis=0, ddof=1)),
    "centres the features": lambda X: (X.mean(axis=0), 1.0),
    "maps each feature onto 0 to 1": lambda X: (X.min(axis=0), np.ptp(X, axis=0)),
    "divides each feature by its largest size": lambda X: (0.0, np.abs(X).max(axis=0)),
    "divides the data by its largest size": lambda X: (0.0, np.abs(X).max()),
}
UNKNOWN = (
    "It seems to rescale the features, in a way that could not be followed. "
    "Check it without that step, or have it start from zero."
)


class Scaled(Version):
    """Judges what the rule saw and what it found, before the weights were mapped back."""

    def __init__(
        self, evidence: Evidence, words: str, identify: Callable[[Evidence], Version]
    ) -> None:
        super().__init__(evidence)
        self._scaling, self._originals = SCALINGS[words], dict[Case, Case]()
        self._seen = {c: seen for c, a in evidence.answers.items() if (seen := self._view(c, a))}
        watch = evidence.watch

        def watched(view: Case, **options: Any) -> Answer:
            assert watch
            case = self._originals[view]
            return self._mapped(case, watch(case, **options))

        views = replace(
            evidence, answers=dict(self._seen.values()), ask=None, watch=watch and watched
        )
        self.inner = identify(views)
        self.adopt(self.inner)
        self.flaws = [(self._originals[view], outcome) for view, outcome in self.flaws]
        self.conventions.pop("precision", None)
        self.note("scaling", f"{words}, then maps the weights back")

    def _shift_and_spread(self, case: Case) -> tuple[Any, Any]:
        shift, spread = self._scaling(case.X)
        return shift, np.where(case.X.any(axis=0), spread, 1.0)

    def _mapped(self, case: Case, answer: Answer) -> Answer:
        (shift, spread), a = self._shift_and_spread(case), answer.a
        a = None if a is None else np.append(a[:-1] * spread, a[-1] + (a[:-1] * shift).sum())
        return replace(answer, a=a, predictions=None)

    def _view(self, case: Case, answer: Answer) -> tuple[Case, Answer] | None:
        shift, spread = self._shift_and_spread(case)
        if not np.all(spread) or (self.precision.absolute and case.is_long) or case.role == "still":
            return None
        role = "plain" if case.role == "probe" else case.role
        self._originals[view := replace(case, X=(case.X - shift) / spread, role=role)] = case
        return view, self._mapped(case, answer)

    def adds_its_samples(self) -> bool:
        """From zero, on inputs with so many features that this is no accident."""
        pairs = [(c, a) for c, a in self.inner.evidence.weights("blocks") if len(a) > 4]
        found = [counts(case, a, self.precision.slack(a), with_bias=True) for case, a in pairs]
        return bool(found) and all(k and k.spanned and (k.c >= -k.slack).all() for k in found)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        seen = self._seen.get(case) or self._view(case, answer)
        return self.inner.outcomes(*seen) if seen else ()


def rescaling(evidence: Evidence, identify: Callable[[Evidence], Version]) -> Version | None:
    """Scaling shows on long samples: as small weights, or as a bias that carries their mean."""
    long = [np.abs(a) for _, a in evidence.weights("opposed", "blocks", fresh=False) if a.any()]
    if not long or not all(a[:-1].max() < max(1000 / LARGE, a[-1] / 50) for a in long):
        return None
    for words in SCALINGS:
        scaled = Scaled(evidence, words, identify)
        if scaled.confirmed != "properties" or scaled.adds_its_samples():
            return scaled
    version = Version(evidence)
    version.doubt, version.flaws = UNKNOWN, solves_inequalities(evidence)
    return version
