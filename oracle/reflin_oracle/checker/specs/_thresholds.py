"""Where Fisher's discriminant cuts the line that it projects onto."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ... import textbook
from ..._exact import ONE
from ...textbook._fisher import class_moments, crossing
from .._answers import Answer
from .._case import Case
from .._evidence import Evidence
from .._spec import Outcome, Version, holds
from ._direct import exact, moments
from ._fisher_classes import Directions

MIDPOINT = "midway between the projected means"


class Line:
    """A case projected onto the target's direction, with the means moved to −½ and +½."""

    def __init__(self, case: Case, a: np.ndarray, direction: Directions) -> None:
        found, w = moments(case), a[:-1]
        centre, gap = found.m.mean(axis=0), w @ found.delta
        self.case, self.t, self.n = case, case.t, found.n
        self.z = (case.X - centre) @ w / gap
        self.cut = float((-a[-1] - w @ centre) / gap)
        self.origin = float(-w @ centre / gap)  # where w0 = 0 would cut
        slack = float(2 * direction.precision.score_slack(a, centre[None])[0] / gap)
        slack += direction.allowance(case) * (case.fresh and case.role != "own")
        self.slack = slack * (1 + abs(self.cut))
        self.log_odds = float(np.log(self.n[1] / self.n[0]))
        # How far the cut moves when 1 is added to w0, with w at the scale of S⁻¹Δ or of S_w⁻¹Δ.
        self.unit = float(1 / (found.delta @ direction.matched(case, a)[1][0]))
        self.scatter_unit = float(w @ found.S_w @ w / gap**2)
        self.own_unit = float(1 / gap)

    def errors(self, cut: float, slack: float = 0.0) -> int:
        return int((self.t * (self.z - cut) < -slack).sum())

    @cached_property
    def fewest_errors(self) -> int:
        order = self.z.argsort()
        below = np.cumsum(self.t[order])[np.append(np.diff(self.z[order]) > 0, True)]
        return int(self.n[0] + below.min(initial=0))


Rule = Callable[[Line], float]


def _twin(line: Line, **options: Any) -> float:
    """The twin's cut, for the data projected onto the target's own direction."""
    run = textbook.fisher(line.z[:, None], line.t, **options)
    return float(-run.bias / run.weights[0])


def _gaussians(line: Line, ddof: int, priors: bool) -> float:
    """Where Gaussians fitted to the classes cross between the means. Elsewhere, versions differ."""
    classes = class_moments(tuple(zip(exact(line.z))), line.t.tolist(), (ONE,) * len(line.t))
    root = crossing(classes, (ONE,), exact(line.n**priors), 2 * ddof)
    if root is not None and abs(root) < 0.5:
        return float(root)
    return np.nan if line.case.role == "own" else line.cut


def _least_squares(line: Line) -> float:
    slope, level = np.polyfit(line.z, line.t, 1)
    return float(-level / slope)


RULES: dict[str, Rule] = {
    MIDPOINT: lambda line: 0.0,
    **{
        f"Bayes, from the class shares and the scatter over {divisor}": partial(
            _twin, threshold="bayes", ddof=ddof
        )
        for ddof, divisor in ((2, "n − 2"), (0, "n"), (1, "n − 1"), (-1, "n + 1"))
    },
    "Bayes, from the class shares and the mean covariance": lambda x: -x.log_odds * x.unit / 2,
    "at the projected mean of all samples": lambda line: line.z.mean(),
    "at the means weighed by the other class's size": lambda line: -line.z.mean(),
    "where least squares on ±1 cuts": _least_squares,
    **{
        f"the best of {k} cuts between the means": partial(_twin, threshold="grid", grid=k)
        for k in (10, 20, 100)
    },
    **{
        f"where fitted Gaussians cross{', with priors' * priors} (ddof {ddof})": partial(
            _gaussians, ddof=ddof, priors=priors
        )
        for ddof in (0, 1)
        for priors in (False, True)
    },
}
MISPRINTS: dict[str, Rule] = {
    "there is no threshold": lambda line: line.origin,
    "the threshold has the wrong sign": lambda line: 2 * line.origin,
    "the projected means are summed but not halved": lambda line: -line.origin,
    "the cut is at the positive mean": lambda line: 0.5,
    "the cut is at the negative mean": lambda line: -0.5,
    "half the means' difference is used for their midpoint": lambda line: line.origin + 0.5,
    "ln(P₊/P₋) is not divided by n − ddof": lambda line: -line.log_odds * line.scatter_unit,
}
SUBTRACTED = "the prior term is subtracted"
MISSCALED = "the prior term is not at the scale of w"


def _follows(rule: Rule, lines: Iterable[Line]) -> bool:
    return all(abs(line.cut - rule(line)) <= line.slack for line in lines)


def judge_one_cut(version: Version, line: Line) -> None:
    """One answer must follow a known rule, since it shows nothing of how a cut moves."""
    # Priors that are given are round, and move a Bayes cut by the log of their ratio.
    odds = np.log(np.arange(1, 20) / np.arange(19, 0, -1)) * line.scatter_unit
    rules = [(words, rule(line)) for words, rule in RULES.items()]
    rules += [("Bayes, with fixed priors", x / (len(line.t) - k)) for x in odds for k in (0, 2)]
    if "regularisation" in version.conventions:
        rules.append(
            ("Bayes, from the class shares and its own covariance", -line.log_odds * line.own_unit)
        )
    words, cut = min(rules, key=lambda rule: np.nan_to_num(abs(line.cut - rule[1]), nan=np.inf))
    name = next((name for name, rule in MISPRINTS.items() if _follows(rule, [line])), None)
    # Among so many rules one lies near any cut, so only the commonest get the whole slack.
    is_rare = not (words == MIDPOINT or "class shares" in words or version.precision.absolute)
    if abs(line.cut - cut) <= line.slack / (100 if is_rare else 1):
        words = MIDPOINT if abs(cut) < 1e-12 else words.partition(" and the scatter")[0]
        version.note("threshold", words, usual=words == MIDPOINT)
    elif (
        not name and line.errors(line.cut, line.slack) <= line.fewest_errors and abs(line.cut) < 0.5
    ):
        version.doubt = "Its cut follows no known rule, but no other cut makes fewer errors."
    else:
        problem = (
            f"The direction is right, but the cut follows no known rule. It lies {line.cut:+.3g} "
            "of the gap between the projected means from their midpoint."
        )
        version.flaws.append((line.case, Outcome("threshold", problem, name)))


class Threshold(Version):
    """A known rule, which each answer must then follow; or else what all valid rules share."""

    def __init__(self, evidence: Evidence, direction: Directions) -> None:
        super().__init__(evidence)
        self.direction = direction
        found = ((c, self._line(c, evidence.answers[c])) for c, _ in evidence.weights())
        self.lines = {case: line for case, line in found if line}
        self.probes = [line for case, line in self.lines.items() if not case.fresh]
        fitting = [words for words, rule in RULES.items() if _follows(rule, self.probes)]
        # Searches differ in how they break ties, which the probes need not show.
        closed = [words for words in fitting if "best of" not in words]
        words = next((w for w in fitting if _follows(RULES[w], self.lines.values())), None)
        self.rule = RULES.get(words or next(iter(closed), ""))
        self.searches = False
        if self.rule:
            self.confirmed = "replay"
            words = words or closed[0]
        else:
            words = self._describe()
            self.unchecked.append("Its threshold fits no exact rule, and was held to properties.")
        self.note("threshold", words, usual=words == MIDPOINT)

    def _line(self, case: Case, answer: Answer) -> Line | None:
        outcomes = self.direction.outcomes(case, answer)
        if (a := answer.a) is None or not outcomes or outcomes[0].problem:
            return None
        usable = np.abs(a[:-1]).max() > 10 * self.precision.absolute
        return (
            Line(case, a, self.direction) if usable and a[:-1] @ moments(case).delta > 0 else None
        )

    def _describe(self) -> str:
        lines = self.probes
        off_centre = [line for line in lines if abs(line.cut) > line.slack]
        if all(line.log_odds for line in off_centre):
            return self._describe_prior_term(off_centre)
        odds = [x.cut / x.scatter_unit * (x.n.sum() - 1) for x in lines if len(x.t) >= 12]
        if np.ptp(odds) < 0.25 * np.abs(odds).max() < 1:
            return "Bayes, with fixed priors"
        gains = [line.errors(0) - line.errors(line.cut, line.slack) for line in lines]
        if all(line.errors(line.cut, line.slack) <= line.fewest_errors for line in lines):
            self.searches = True
            return "the cut with the fewest training errors"
        if min(gains) >= 0 and any(line.errors(line.cut) < line.errors(0) for line in lines):
            self.searches = True
            return "found by a search for few training errors"
        return "fits no known rule, but moves with the data"

    def _describe_prior_term(self, lines: list[Line]) -> str:
        """The cut is at the midpoint for classes of one size, and elsewhere for `lines`."""
        strength = np.array([x.cut / _twin(x, threshold="bayes", ddof=1) for x in lines])
        at_own_scale = np.array([x.cut / (x.log_odds * x.own_unit) for x in lines])
        regularised = "regularisation" in self.direction.conventions
        steady = np.ptp(strength) < 0.5 * np.abs(strength).max()
        if (strength > 0).all() and (regularised or np.abs(np.log(strength)).max() < 0.25):
            return "Bayes, from the class shares and its own covariance"
        if steady and (strength < 0).all():
            name = SUBTRACTED
        elif np.ptp(at_own_scale) < 0.1 * np.abs(at_own_scale).max():
            name = MISSCALED if strength[0] > 0 else SUBTRACTED
        elif all(abs(line.cut) < 0.5 for line in lines) and not steady:
            return "between the means, by a rule of its own for unequal classes"
        else:
            name = None
        problem = "With classes of unequal size the cut moves by the wrong amount."
        self.flaws.append((lines[0].case, Outcome("threshold", problem, self._name or name)))
        return "misplaced"

    @cached_property
    def _name(self) -> str | None:
        return next((name for name, rule in MISPRINTS.items() if _follows(rule, self.probes)), None)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if not (line := self.lines.get(case) or self._line(case, answer)):
            return
        if self.rule:
            yield holds("threshold", _follows(self.rule, [line]), "The cut is in the wrong place.")
        original = self.evidence.original(case)
        if case.role in ("shifted", "scaled") and original and original[0] in self.lines:
            yield self._judge_moved(line, self.lines[original[0]])
        if self.rule:
            return
        if case.role == "apart":
            problem = "The classes lie far apart, and the cut is not between their means."
            yield holds("threshold", abs(line.cut) <= 0.5 + line.slack, problem, self._name)
        if (
            case.role == "mirrored"
            and not self.searches
            and "fixed priors" not in self.conventions["threshold"].words
        ):
            problem = "The classes mirror each other, but the cut favours one of them."
            yield holds("threshold", abs(line.cut) <= line.slack, problem, self._name)

    def _judge_moved(self, line: Line, original: Line) -> Outcome:
        same = abs(line.cut - original.cut) <= line.slack + original.slack
        if self.searches:  # rounding may break a tie between two cuts the other way
            same |= abs(line.errors(line.cut) - original.errors(original.cut)) <= 1
        if line.case.role == "shifted":
            problem = "Its predictions differ from those for the same data unshifted."
            name = self._name or "the threshold changes when the data is shifted"
            return holds("threshold", same, problem, name)
        same |= "regularisation" in self.direction.conventions
        problem = "Its predictions differ from those for the same data in other units."
        return holds("threshold", same, problem, self._name)
