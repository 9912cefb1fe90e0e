"""Where Fisher's discriminant cuts the line that it projects onto."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import product

import numpy as np

from ..._exact import ONE
from ...textbook._fisher import class_moments, crossing
from .._answers import Answer
from .._case import Case, augmented
from .._spec import Outcome, Version, holds
from ._direct import exact, moments
from ._scatter import DIVISORS, MIDPOINT, Directions

FIXED_PRIORS = "Bayes, with fixed priors"
WRONG_SIGN = "the threshold has the wrong sign"
UNORIENTED = "the direction's sign is arbitrary, as an eigenvector's is"


class Line:
    """A case projected onto the target's direction, with the means moved to −½ and +½."""

    def __init__(self, case: Case, a: np.ndarray, direction: Directions) -> None:
        found, w = moments(case), a[:-1]
        centre, gap = found.m.mean(axis=0), w @ found.delta
        self.case, self.t, self.n, self.scatter = case, case.t, found.n, direction.scatter
        self.z = (case.X - centre) @ w / gap
        self.cut = float((-a[-1] - w @ centre) / gap)
        self.origin = float(-w @ centre / gap)  # where w0 = 0 would cut
        slack = 2 * direction.precision.score_slack(a, augmented(centre[None]))[0] / gap
        slack += direction.allowance(case) * (case.fresh and case.role != "own")
        self.slack = float(slack * (1 + abs(self.cut)))
        self.log_odds = float(np.log(self.n[1] / self.n[0]))
        # How far the cut moves when 1 is added to w0: at the scale of S⁻¹Δ, of the plain S_w⁻¹Δ
        # for the projected samples, and of w itself.
        self.units = (
            float(1 / (found.delta @ direction.matched(case, a)[1][0])),
            float(w @ found.S_w @ w / gap**2),
            float(1 / gap),
        )

    def errors(self, cut: float, slack: float = 0.0) -> int:
        return int((self.t * (self.z - cut) < -slack).sum())

    @cached_property
    def fewest_errors(self) -> int:
        order = self.z.argsort()
        below = np.cumsum(self.t[order])[np.append(np.diff(self.z[order]) > 0, True)]
        return int(self.n[0] + below.min(initial=0))


Rule = Callable[[Line], float]  # NaN where versions of it differ


def _bayes(divisor: str, unit: int, log_odds: float | None, line: Line) -> float:
    odds = line.log_odds if log_odds is None else log_odds
    return -odds * line.units[unit] / line.scatter.divisor(divisor, line.case)


def _gaussians(ddof: int, priors: bool, line: Line) -> float:
    classes = class_moments(tuple(zip(exact(line.z))), line.t.tolist(), (ONE,) * len(line.t))
    root = crossing(classes, (ONE,), exact(line.n**priors), 2 * ddof)
    return float(root) if root is not None and abs(root) < 0.5 else np.nan


RULES: list[tuple[str, Rule]] = [
    (MIDPOINT, lambda line: 0.0),
    *(
        (
            f"Bayes, from the class shares and the scatter over {x}".replace("K", "2"),
            partial(_bayes, x, unit, None),
        )
        for unit, x in product((0, 1), DIVISORS)
    ),
    ("at the projected mean of all samples", lambda line: line.z.mean()),
    ("at the means weighed by the other class's size", lambda line: -line.z.mean()),
    ("where least squares on ±1 cuts", lambda line: np.roots(np.polyfit(line.z, line.t, 1))[0]),
    *(
        (f"where fitted Gaussians cross{', with priors' * p} (ddof {k})", partial(_gaussians, k, p))
        for k, p in product((0, 1), (False, True))
    ),
]
# A regularised scatter has no one scale, so the prior may be added at that of w.
OWN_SCALE: tuple[str, Rule] = (
    "Bayes, from the class shares and its own covariance",
    lambda x: -x.log_odds * x.units[2],
)
MISPRINTS: dict[str, Rule] = {
    "there is no threshold": lambda line: line.origin,
    WRONG_SIGN: lambda line: 2 * line.origin,
    "the projected means are summed but not halved": lambda line: -line.origin,
    "the cut is at the positive mean": lambda line: 0.5,
    "the cut is at the negative mean": lambda line: -0.5,
    "half the means' difference is used for their midpoint": lambda line: line.origin + 0.5,
    "ln(P₊/P₋) is not divided by n − ddof": lambda line: -line.log_odds * line.units[1],
}


def _follows(rule: Rule, lines: Iterable[Line]) -> bool:
    return not any(abs(line.cut - rule(line)) > line.slack for line in lines)


def _factor(rule: Rule, lines: Sequence[Line]) -> float | None:
    """The one by which the rule gives these cuts, if there is one."""
    given = np.array([rule(line) / line.slack for line in lines])
    factor = float(given @ [line.cut / line.slack for line in lines] / (given @ given or 1))
    return factor if _follows(lambda line: factor * rule(line), lines) else None


def _rules(direction: Directions) -> list[tuple[str, Rule]]:
    return RULES + [OWN_SCALE] * ("regularisation" in direction.conventions)


def judge_one_cut(direction: Directions, case: Case, a: np.ndarray) -> Version:
    """One answer must follow a known rule, since it shows nothing of how a cut moves."""
    version, line = Version(direction.evidence), Line(case, a, direction)
    # Priors that are given are round, and move a Bayes cut by the log of their ratio.
    odds = np.log(np.arange(1, 20) / np.arange(19, 0, -1))
    given: list[tuple[str, Rule]] = [
        (FIXED_PRIORS, partial(_bayes, x, 1, k)) for k in odds for x in ("n − K", "n")
    ]
    for words, rule in (*_rules(direction), *given):
        # Among so many rules one lies near any cut, so only the commonest get the whole slack.
        is_rare = not (words == MIDPOINT or "class shares" in words or version.precision.absolute)
        if abs(line.cut - rule(line)) <= line.slack / (100 if is_rare else 1):
            version.confirmed = "replay"
            version.note("threshold", words.partition(" and the")[0], usual=words == MIDPOINT)
            return version
    name = next((name for name, rule in MISPRINTS.items() if _follows(rule, [line])), None)
    negated = Line(case, np.append(a[:-1], -a[-1]), direction)
    if not name and _follows(partial(_bayes, "n − K", 1, None), [negated]):
        name = WRONG_SIGN
    if not name and abs(line.cut) < 0.5:
        version.doubt = "Its cut lies between the means, by no known rule. Check the code itself."
    else:
        problem = (
            f"The direction is right, but the cut follows no known rule. It lies {line.cut:+.3g} "
            "of the gap between the projected means from their midpoint."
        )
        version.flaws.append((case, Outcome("threshold", problem, name)))
    return version


class Threshold(Version):
    """A known rule, which each answer must then follow; or else what all valid rules share."""

    def __init__(self, direction: Directions) -> None:
        super().__init__(evidence := direction.evidence)
        self.direction = direction
        found = ((c, self._line(c, evidence.answers[c])) for c, _ in evidence.weights())
        self.lines = {case: line for case, line in found if line}
        self.probes = probes = [line for case, line in self.lines.items() if not case.fresh]
        rules = [(words, rule) for words, rule in _rules(direction) if _follows(rule, probes)]
        for x in DIVISORS if not rules else ():
            if odds := _factor(partial(_bayes, x, 1, 1.0), probes):
                rules.append((FIXED_PRIORS, partial(_bayes, x, 1, odds)))
        fitting = (pair for pair in rules if _follows(pair[1], self.lines.values()))
        self.rule: Rule | None
        words, self.rule = next(fitting, rules[0] if rules else ("", None))
        self.searches = all(x.errors(x.cut, x.slack) <= x.errors(0) for x in probes)
        self.name = next((name for name, rule in MISPRINTS.items() if _follows(rule, probes)), None)
        if self.rule:
            self.confirmed = "replay"
        else:
            words = self._describe()
            self.unchecked.append("Its threshold fits no exact rule, and was held to properties.")
        self.note("threshold", words, usual=words == MIDPOINT)

    def _line(self, case: Case, answer: Answer) -> Line | None:
        outcomes, a = self.direction.outcomes(case, answer), answer.a
        if a is None or not outcomes or outcomes[0].problem or a[:-1] @ moments(case).delta <= 0:
            return None
        is_usable = np.abs(a[:-1]).max() > 10 * self.precision.absolute
        return Line(case, a, self.direction) if is_usable else None

    def _describe(self) -> str:
        terms: list[Rule] = [OWN_SCALE[1], partial(_bayes, "n − K", 1, None)]
        for rule in terms:
            if factor := _factor(rule, self.probes):  # which is not 1, or a rule would fit
                name = "is subtracted" if factor < 0 else "is not at the scale of w"
                problem = "With classes of unequal size the cut moves by the wrong amount."
                case = max(self.probes, key=lambda line: abs(line.cut) / line.slack).case
                wrong = Outcome("threshold", problem, self.name or f"the prior term {name}")
                self.flaws.append((case, wrong))
        if all(x.errors(x.cut, x.slack) <= x.fewest_errors for x in self.probes):
            return "the cut with the fewest training errors"
        if self.searches and any(x.errors(x.cut) < x.errors(0) for x in self.probes):
            return "found by a search for few training errors"
        return "fits no known rule, but moves with the data"

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        outcomes = self.direction.outcomes(case, answer)
        if answer.a is not None and outcomes and not outcomes[0].problem:
            problem = "The direction points to the negative class, though not on every input."
            yield holds("threshold", answer.a[:-1] @ moments(case).delta > 0, problem, UNORIENTED)
        if not (line := self.lines.get(case) or self._line(case, answer)):
            return
        if case.role in ("shifted", "scaled") and (
            original := self.lines.get(case.original or case)
        ):
            yield self._judge_moved(line, original)
        if self.rule:
            yield holds("threshold", _follows(self.rule, [line]), "The cut is in the wrong place.")
        elif case.role == "apart":
            problem = "The classes lie far apart, and the cut is not between their means."
            yield holds("threshold", abs(line.cut) <= 0.5 + line.slack, problem, self.name)
        elif case.role == "mirrored" and (self.name or not self.searches):
            problem = "The classes mirror each other, but the cut favours one of them."
            yield holds("threshold", abs(line.cut) <= line.slack, problem, self.name)

    def _judge_moved(self, line: Line, original: Line) -> Outcome:
        same = abs(line.cut - original.cut) <= line.slack + original.slack
        if self.searches and not self.rule:  # rounding may break a tie between two cuts
            same |= abs(line.errors(line.cut) - original.errors(original.cut)) <= 1
        if line.case.role == "shifted":
            problem = "Its predictions differ from those for the same data unshifted."
            name = self.name or "the threshold changes when the data is shifted"
            return holds("threshold", same, problem, name)
        same |= "regularisation" in self.direction.conventions
        problem = "Its predictions differ from those for the same data in other units."
        return holds("threshold", same, problem, self.name)
