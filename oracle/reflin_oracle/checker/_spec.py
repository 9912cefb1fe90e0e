"""A method as data, and a version of it as a judge of one answer at a time."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._answers import Answer, Wiring
from ._case import Case
from ._evidence import Evidence
from ._watched import Place

EVIDENCE = ("properties", "steps", "replay")  # the weakest first


@dataclass(frozen=True, eq=False)
class Fault:
    """Where a run goes wrong."""

    words: str
    place: Place | None = None
    source: str = ""  # of that line
    run: np.ndarray | None = None  # the weights up to there
    right: np.ndarray | None = None  # where the last of those steps should have led


class Outcome(NamedTuple):
    check: str
    problem: str | None = None
    name: str | None = None  # of a mistake that is common


def holds(check: str, condition: Any, problem: str, name: str | None = None) -> Outcome:
    return Outcome(check) if condition else Outcome(check, problem, name)


class Convention(NamedTuple):
    words: str
    usual: bool  # reflin's own
    kind: str | None = None  # what `require` and `like` compare, where the words say more


class Version:
    """The conventions that a target seems to follow, and what they demand of any one answer."""

    confirmed = "properties"  # one of EVIDENCE
    cut = 0.0  # the score at which the positive class begins

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.precision = evidence, evidence.precision
        self.conventions: dict[str, Convention] = {}
        self.warnings: list[str] = []
        self.unchecked: list[str] = []
        self.flaws: list[tuple[Case, Outcome]] = []  # which only several answers together show
        self.doubt = ""  # why there can be no verdict
        self._outcomes: dict[Answer, list[Outcome]] = {}

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        """Nothing, if the answer tells nothing. It has weights, predictions or a refusal."""
        return ()

    def excuses(self, case: Case) -> bool:
        """Whether valid code of this version may overflow or raise here."""
        return False

    def expects(self, case: Case) -> str:
        """The right answer in words, where the twin cannot know it without this version."""
        return ""

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        """The line behind a failure. None is better than a wrong one."""
        return None

    def diagnosis(self) -> str | None:
        """The common mistake under which the twin gives its answers."""
        return None

    def outcomes(self, case: Case, answer: Answer) -> list[Outcome]:
        if answer not in self._outcomes:
            self.evidence.keep_time()
            self._outcomes[answer] = list(self.judge(case, answer))
        return self._outcomes[answer]

    def fits(self, *, fresh: bool) -> bool:
        """On the small inputs, or on the others. The user's own data has no say in that."""
        answers = {c: x for c, x in self.evidence.answers.items() if not (x.fault or x.is_empty)}
        cases = [c for c in answers if fresh == (c.fresh or c.role == "repeated")]
        cases = [c for c in cases if c.role != "own" or len(answers) == 1]
        outcomes = (o for c in cases for o in self.outcomes(c, answers[c]))
        return not self.flaws and not any(outcome.problem for outcome in outcomes)

    @property
    def is_valid(self) -> bool:
        return not self.doubt and self.fits(fresh=False) and self.fits(fresh=True)

    def note(self, topic: str, words: str, *, usual: bool = False, kind: str | None = None) -> None:
        self.conventions[topic] = Convention(words, usual, kind)

    def note_rounding(self, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Takes each answer with the exact one that it matched."""
        errors = [np.abs(got - a).max() / (np.abs(a).max() or 1) for got, a in pairs]
        if (error := max(errors, default=0)) > 1e-9:
            self.note("precision", f"float32 or rounded output (relative error {error:.0e})")


V = TypeVar("V", bound=Version)


def likeliest(versions: Iterable[V], otherwise: Callable[[], V]) -> V:
    """The first that fits every answer; or else the first that fits the probes, to be refuted."""
    refuted = None
    for version in versions:
        if version.fits(fresh=False):
            if version.fits(fresh=True):
                return version
            refuted = refuted or version
    return refuted or otherwise()


@dataclass(frozen=True)
class Spec:
    method: str
    twin: Callable[[Case], Any]  # its exact `Run` under reflin's conventions
    checks: tuple[str, ...]
    topics: tuple[str, ...]  # of its conventions
    inputs: Callable[[int | None], Iterable[Case]]  # for a dimension: the probes, then fresh ones
    inputs_of_classes: Callable[[int | None, int], Iterable[Case]]
    admits: Callable[[Case], bool]  # whether an input is as fair as those, for shrinking
    identify: Callable[[Evidence], Version]
    result: Callable[[Evidence], Version]  # from one finished run on the user's data
    peak: Callable[[Case], float]  # the largest number that a port meets on an input
    hard: Sequence[str]  # ill-conditioned inputs, which alter no verdict
    hints: Sequence[str]  # patterns for the name of an entry point, the most telling first
    # For predictions or a direction alone: the answers of the usual versions, by their words.
    # A method with none is held to separating easy data, and may refuse other data.
    usual_answers: Mapping[str, Callable[[Case], np.ndarray]] | None = None
    is_easy: Callable[[Case], bool] = lambda case: True
    leeway: float = 1e-3  # how far its scores may lie from those, as a share of the largest
    needs_ones: bool = False  # a version with no bias can be checked only with a column of ones
    has_counts: bool = False  # a version may return a count for each sample in place of weights
    may_diverge: bool = False  # a fixed rate may, on inputs that do not suit it
    has_threshold: bool = False  # its bias is a cut along w, which a version may leave out
    # For K classes. Where there is none, or it gives none, each is judged against the rest.
    identify_classes: Callable[[Evidence], Version | None] | None = None
    # Methods that it may be mistaken for, with their weights.
    others: Mapping[str, Callable[[Case], np.ndarray]] = field(default_factory=dict)
    twin_of_classes: Callable[[Case], Sequence[Any]] | None = None
    wiring: Mapping[str, Any] = field(default_factory=dict)  # its defaults, where they differ

    def wired(self, given: Wiring) -> Wiring:
        """With this method's own defaults for whatever was not declared."""
        return replace(given, **{k: x for k, x in self.wiring.items() if k not in given.declared()})

    @property
    def may_refuse(self) -> bool:
        return not self.usual_answers

    def expected(self, case: Case) -> np.ndarray:
        """The twin's weights; for K classes, a row for each."""
        if not case.classes:
            return np.array(self.twin(case).a, float)
        if self.twin_of_classes:
            return np.array([run.a for run in self.twin_of_classes(case)], float)
        return np.array([self.expected(view) for view in case.against_the_rest])


@cache
def specs() -> dict[str, Spec]:
    """Each module of the package `specs` lists its own in `SPECS`."""
    package = importlib.import_module(f"{__package__}.specs")

    def found() -> Iterator[Spec]:
        for module in pkgutil.iter_modules(package.__path__):
            if not module.name.startswith("_"):
                yield from importlib.import_module(f"{package.__name__}.{module.name}").SPECS

    return {spec.method: spec for spec in found()}


def spec_for(method: str) -> Spec:
    if method not in specs():
        raise ValueError(f"method must be one of {', '.join(sorted(specs()))}, not {method!r}")
    return specs()[method]


@cache
def cases_for(method: str, dimension: int | None, classes: int | None) -> tuple[Case, ...]:
    spec = spec_for(method)
    return tuple(spec.inputs_of_classes(dimension, classes) if classes else spec.inputs(dimension))
