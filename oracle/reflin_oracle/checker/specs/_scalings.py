"""A program that runs on rescaled features, and maps its weights back."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from .._answers import Answer
from .._case import LARGE, Case, augmented
from .._evidence import Evidence
from .._precision import Precision
from .._spec import Outcome, Version
from .._units import SCALINGS, in_scaled_units, measures
from .._views import Identify, Viewed
from ._direct import solves_inequalities
from ._traits import counts

NOT_FOLLOWED = (
    "Its weights suggest that it rescales the features or the rate, in a way that was not "
    "followed. Check it without that step."
)


def looks_rescaled(evidence: Evidence) -> bool:
    """Scaling shows on long samples: as small weights, or as a bias that carries their mean."""
    long = [np.abs(a) for _, a in evidence.weights("opposed", "blocks", fresh=False) if a.any()]
    return bool(long) and all(a[:-1].max() < max(1000 / LARGE, a[-1] / 50) for a in long)


def _scaled(evidence: Evidence, identify: Identify, words: str) -> Viewed:
    @cache
    def view(case: Case) -> Case | None:
        shift, spread = measures(words, case)
        is_lost = evidence.precision.absolute and case.is_long
        if not np.all(spread) or is_lost or case.role == "still":
            return None
        role = "plain" if case.role in ("probe", "brief", "counter") else case.role
        original = case.original and view(case.original)
        return replace(case, X=(case.X - shift) / spread, role=role, original=original)

    # Of few printed digits, the bias loses one to a shift.
    if (digits := evidence.precision.relative) > Precision.relative:
        evidence = replace(evidence, precision=replace(evidence.precision, relative=10 * digits))
    version = Viewed(evidence, identify, view, partial(in_scaled_units, words))
    version.conventions.pop("precision", None)
    version.note("scaling", f"{words}, then maps the weights back")
    return version


def _ignores_units(evidence: Evidence) -> bool | None:
    """Whether it gives the same scores on an input that is stretched, or on one that is shifted.
    None if it cannot be asked."""
    pairs = [(case, a) for case, a in evidence.weights("plain", fresh=False) if a.any()]
    for case, a in sorted(pairs, key=lambda pair: pair[0].size)[-1:]:
        scores = augmented(case.X) @ a.T
        for word, X in (("stretched", 4 * case.X), ("moved", case.X + 2)):
            other = evidence.ask(case.moved(word, "scaled", X))
            if other.fault == "missing":
                return None
            if other.a is not None and np.allclose(augmented(X) @ other.a.T, scores, 1e-2, 1e-3):
                return True
    return False


def or_rescaled(
    identify: Identify,
    may_be: Callable[[Version], bool] = lambda plain: plain.confirmed == "properties",
    among: Iterable[str] = SCALINGS,
) -> Identify:
    """Before a program is called wrong, it is tried under each scaling, if it may have one."""

    def either(evidence: Evidence) -> Version:
        plain = identify(evidence)
        if plain.is_valid or not may_be(plain) or (ignores := _ignores_units(evidence)) is False:
            return plain
        found, answers = plain, evidence.answers
        outcomes = (plain.outcomes(case, answers[case]) for case, _ in evidence.weights())
        is_seen = any(x.check == "steps" and x.problem for each in outcomes for x in each)
        for version in (_scaled(evidence, identify, words) for words in among):
            if version.is_valid and version.confirmed != "properties":
                return version
            if ignores and version.is_valid and not (is_seen or plain.diagnosis()):
                found = Version(evidence)
                found.doubt = NOT_FOLLOWED
        return found

    return either


class Separating(Version):
    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        is_done = answer.a is not None and self.precision.separates(case, answer.a)
        return [Outcome("separates")] * is_done


def rescaled(evidence: Evidence, identify: Identify) -> Version:
    """Under the scaling with which it is replayed, takes right steps, or adds its samples."""
    for words in SCALINGS:
        version = _scaled(evidence, identify, words)
        pairs = [(c, a) for c, a in version.inner.evidence.weights("blocks") if len(a) > 4]
        found = [counts(case, a, evidence.precision, bias_step=1) for case, a in pairs]
        if version.confirmed != "properties" or (found and all(k and k.is_positive for k in found)):
            return version
    # A solver of another kind gives one answer to one input, so only a random run is accepted.
    unknown = Separating(evidence)
    done = [evidence.precision.separates(*pair) for pair in evidence.weights("plain")]
    unknown.flaws = solves_inequalities(evidence)
    unknown.note("scaling", "rescales the features, from a random start")
    unknown.unchecked.append("It rescales the features, and was held only to separating easy data.")
    if not (evidence.varies("again") and 2 * sum(done) > len(done)):
        unknown.doubt = NOT_FOLLOWED
    return unknown
