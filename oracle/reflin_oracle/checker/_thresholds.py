"""Judges where Fisher's discriminant cuts the line that it projects onto."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ._cases import Case
from ._evidence import Evidence, Pair
from ._formulas import Moments

MIDPOINT = "midway between the projected means"


class Line:
    """A case projected onto the target's direction, with the means moved to −½ and +½."""

    def __init__(self, case: Case, a: np.ndarray, S: np.ndarray, evidence: Evidence) -> None:
        moments, w = Moments(case), a[:-1]
        centre, gap = moments.means.mean(axis=0), w @ moments.delta
        self.case, self.t, self.n = case, case.t, moments.n
        self.z = (case.X - centre) @ w / gap
        self.cut = float((-a[-1] - w @ centre) / gap)
        self.origin = float(-w @ centre / gap)  # where w0 = 0 would cut
        self.slack = float(2 * evidence.precision.score_slack(a, centre[None])[0] / gap)
        self.slack *= 1 + abs(self.cut)
        self.log_odds = float(np.log(self.n[0] / self.n[1]))
        # How far the cut moves when 1 is added to w0, with w at the scale of S⁻¹Δ or of S_w⁻¹Δ.
        self.unit = float(1 / (moments.delta @ np.linalg.solve(S, moments.delta)))
        self.scatter_unit = float(w @ moments.S_w @ w / gap**2)
        self.own_unit = float(1 / gap)

    def spreads(self, ddof: int) -> tuple[float, float]:
        return self.z[self.t > 0].std(ddof=ddof), self.z[self.t < 0].std(ddof=ddof)

    def errors(self, cut: float, slack: float = 0.0) -> int:
        return int((self.t * (self.z - cut) < -slack).sum())

    def fewest_errors(self) -> int:
        z = np.sort(self.z)
        return min(self.errors(cut) for cut in np.unique([z[0] - 1, *(z[1:] + z[:-1]) / 2]))


Rule = Callable[[Line], float]


def _bayes(line: Line, ddof: int, sign: int = 1) -> float:
    return -sign * line.log_odds * line.scatter_unit / (line.n.sum() - ddof)


def _gaussians(line: Line, ddof: int, priors: bool) -> float:
    """Where the densities of a Gaussian fitted to each class cross, nearest the midpoint."""
    p, q = line.spreads(ddof)
    level = np.log(q / p) + priors * line.log_odds
    square = (1 / q**2 - 1 / p**2) / 2
    roots = np.roots([square, (1 / q**2 + 1 / p**2) / 2, square / 4 + level])
    return float(roots[np.abs(roots).argmin()].real)


def _by_spread(line: Line, ddof: int, power: int) -> float:
    p, q = np.power(line.spreads(ddof), power)
    return float((q - p) / (p + q) / 2)


def _grid(line: Line, k: int) -> float:
    return float(min(np.arange(k) / k - 0.5, key=line.errors))


def _least_squares(line: Line) -> float:
    slope, level = np.polyfit(line.z, line.t, 1)
    return float(-level / slope)


RULES: dict[str, Rule] = {
    MIDPOINT: lambda line: 0.0,
    **{
        f"Bayes, from the class shares and the scatter over {divisor}": partial(_bayes, ddof=ddof)
        for ddof, divisor in ((2, "n − 2"), (0, "n"), (1, "n − 1"), (-1, "n + 1"))
    },
    "Bayes, from the class shares and the mean covariance": lambda x: -x.log_odds * x.unit / 2,
    "at the projected mean of all samples": lambda line: line.z.mean(),
    "at the means weighed by the other class's size": lambda line: -line.z.mean(),
    "where least squares on ±1 cuts": _least_squares,
    **{f"the best of {k} cuts between the means": partial(_grid, k=k) for k in (10, 20, 100)},
    **{
        f"where fitted Gaussians cross{', with priors' * priors} (ddof {ddof})": partial(
            _gaussians, ddof=ddof, priors=priors
        )
        for ddof in (0, 1)
        for priors in (False, True)
    },
    **{
        f"between the means, by the classes' {what} (ddof {ddof})": partial(
            _by_spread, ddof=ddof, power=power
        )
        for ddof in (0, 1)
        for power, what in ((1, "standard deviations"), (2, "variances"))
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


def judge_threshold(
    evidence: Evidence, pairs: list[Pair], within: Callable[[Moments], np.ndarray]
) -> None:
    lines = [
        Line(case, a, within(Moments(case)), evidence)
        for case, a in pairs
        if np.abs(a[:-1]).max() > 10 * evidence.precision.absolute
    ]

    def misses(rule: Rule) -> list[Line]:
        return [line for line in lines if not abs(line.cut - rule(line)) <= line.slack]

    def fail(wrong: list[Line], message: str, name: str | None = None) -> None:
        evidence.fail("threshold", wrong[0].case, message, name)

    off_centre = misses(RULES[MIDPOINT])
    if words := next((words for words, rule in RULES.items() if not misses(rule)), None):
        evidence.note("threshold", words, usual=words == MIDPOINT)
    elif name := next((name for name, rule in MISPRINTS.items() if not misses(rule)), None):
        fail(off_centre, "The cut is in the wrong place.", name)
    elif changed := _changed(lines, "shifted"):
        name = "the threshold changes when the data is shifted"
        fail(changed, "Its predictions differ from those for the same data unshifted.", name)
    elif all(line.log_odds for line in off_centre):
        _judge_prior_term(evidence, off_centre)
    elif _searches(lines):
        evidence.note("threshold", "the cut with the fewest training errors")
    elif changed := _changed(lines, "scaled"):
        fail(changed, "Its predictions differ from those for the same data in other units.")
    elif outside := [x for x in lines if abs(x.cut) > 0.5 + x.slack and x.case.role == "apart"]:
        fail(outside, "The classes lie far apart, and the cut is not between their means.")
    elif _has_fixed_priors(lines):
        evidence.note("threshold", "Bayes, with fixed priors")
    elif all(line.errors(line.cut, line.slack) <= line.errors(0) for line in lines) and any(
        line.errors(line.cut) < line.errors(0) for line in lines
    ):
        evidence.note("threshold", "found by a search for few training errors")
    elif lopsided := [line for line in off_centre if line.case.role == "mirrored"]:
        fail(lopsided, "The classes mirror each other, but the cut favours one of them.")
    else:
        evidence.note("threshold", "fits no known rule, but moves with the data")
    evidence.ran("threshold", len(lines))


def _changed(lines: list[Line], role: str) -> list[Line]:
    """The moved copies of a case that are cut elsewhere, with other errors too if it searches."""
    return [
        line
        for line in lines
        for original in lines
        if (line.case.role, original.case.role) == (role, "again")
        and abs(line.cut - original.cut) > line.slack + original.slack
        and not (abs(line.cut) < 0.5 and _searches(lines))
    ]


def _searches(lines: list[Line]) -> bool:
    return all(line.errors(line.cut, line.slack) <= line.fewest_errors() for line in lines)


def _has_fixed_priors(lines: list[Line]) -> bool:
    odds = [x.cut / x.scatter_unit * (x.n.sum() - 1) for x in lines if len(x.t) >= 12]
    return bool(np.ptp(odds) < 0.25 * np.abs(odds).max() < 1)


def _judge_prior_term(evidence: Evidence, lines: list[Line]) -> None:
    """The cut is at the midpoint for classes of one size, and elsewhere for `lines`."""
    strength = np.array([line.cut / _bayes(line, 1) for line in lines])  # 1 for Bayes's own
    at_own_scale = np.array([x.cut / (x.log_odds * x.own_unit) for x in lines])
    regularised = "regularisation" in evidence.conventions
    if (strength > 0).all() and (regularised or np.abs(np.log(strength)).max() < 0.25):
        evidence.note("threshold", "Bayes, from the class shares and its own covariance")
        return
    if np.ptp(strength) < 0.5 * np.abs(strength).max() and (strength < 0).all():
        name = SUBTRACTED
    elif np.ptp(at_own_scale) < 0.1 * np.abs(at_own_scale).max() or _changed(lines, "scaled"):
        name = MISSCALED if strength[0] > 0 else SUBTRACTED
    elif all(abs(line.cut) < 0.5 for line in lines):
        evidence.note("threshold", "between the means, by a rule of its own for unequal classes")
        return
    else:
        name = None
    message = "With classes of unequal size the cut moves by the wrong amount."
    evidence.fail("threshold", lines[0].case, message, name)
