"""The perceptron whose step is set by how far a sample falls short."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from ... import textbook
from .._answers import Answer
from .._case import Case, fresh, on_grid, shapes
from .._evidence import Evidence
from .._spec import Outcome, Version, holds, likeliest
from . import _separable, perceptron
from ._corrections import Corrections, FixedStep
from ._perceptron_mutants import MUTANTS, Change
from ._replay import NamedStart, Replay, search
from ._rule import Rule
from ._traits import MOVED, Traits, is_long

USUAL = Rule(margin=1.0, step="relax", until="separated")
FACTORS = (1, 1.5, 2, 0.5, *(k / 10 for k in range(1, 20) if k % 5), 1.25, 1.75, 0.25, 0.75)
MARGINS = (1, 0, 0.5, 0.1, 2, 0.01)
ONLY_REACHES = "with no margin and a factor of at most 1, a correction only reaches the boundary"
NEAR_ITS_START = (
    "It leaves many easy inputs unseparated, and that cannot be told from a slow run from its "
    "start. Give it more steps, or give `start` in each reply."
)
FIXED_AS_VARIABLE = "a fixed increment under the variable step's name"


def inputs(dimension: int | None) -> Iterator[Case]:
    """With rows of Y at right angles, no correction touches another row's margin."""
    yield from _separable.inputs(dimension)
    for n, d, draw in shapes(dimension, ((2, 2), (6, 9), (65, 9), (129, 17), (257, 33))):
        m = min(max(2 * d // 3, 2), n, 24)
        squares = np.array([4, 8, *(140 + 70 * draw.uniform(m - 2, 1).ravel())])
        t = draw.labels(m - max(m // 3, 1), max(m // 3, 1))
        if d > 1:
            axes, rows = draw.orthonormal(m, d), draw.copies(n, m)
            for name, lengths in (("square", squares), ("square-longer", 64 * squares)):
                signed = t * np.sqrt(lengths)
                gram = np.diag(lengths) - 1 - 1e-5 * np.outer(signed, signed)  # slightly obtuse
                X = on_grid(np.linalg.cholesky(gram) @ axes, 2**22)
                yield fresh(name, "square", X[rows], t[rows])


def rules(traits: Traits, start: NamedStart) -> Iterator[Rule]:
    bias_step = float(traits.evidence.has_bias())
    for order in ("cyclic", "restart", "batch/M"):
        yield Rule(order, step="absolute", bias_step=bias_step)
    for rule in _steps(traits):
        ways = [replace(rule, until=until) for until in ("separated", "clean", "mistakes")]
        pairs = traits.evidence.weights("plain", fresh=False)
        easy = [pair for pair in pairs if pair[0].id.startswith("pair")] or pairs[:1]
        if any(Replay(traits, way, start).could_give(easy) for way in ways):
            for order, way in product(("cyclic", "restart", "batch/M"), ways):
                yield replace(way, order=order)
    scheduled = perceptron.rules(traits, ["cyclic", "restart"], start)
    yield from (rule for rule in scheduled if rule.decay and not rule.margin)


def _steps(traits: Traits) -> Iterator[Rule]:
    rule = replace(USUAL, bias_step=float(traits.evidence.has_bias()))
    for factor, margin in product(FACTORS, MARGINS):
        if margin or factor > 1:
            yield replace(rule, rate=factor, margin=margin)
    for extra, margin in product(traits.steps[:1], (0, 1)):
        if extra > 1e-6:
            yield replace(rule, step="past", rate=float(f"{extra:.4g}"), margin=margin)


class Relaxation(Corrections):
    """With a `rule`, it is replayed where the order cannot matter."""

    def __init__(self, traits: Traits, rule: Rule | None) -> None:
        super().__init__(traits)
        self.rule = rule
        self.note("step", "in proportion to the shortfall from the margin", usual=True)
        plain = self.evidence.weights("plain")
        touching = [c for c, a in plain if abs((c.Y @ a).min()) < 1e-6 * np.abs(a).max()]
        if len(touching) > len(plain) / 3:
            problem = "A sample is left on the boundary."
            self.flaws.append((touching[0], Outcome("rule", problem, ONLY_REACHES)))
        easy = [c for c in self.evidence.having("plain") if not c.fresh]
        done = [c for c, a in plain if not c.fresh and self.precision.separates(c, a)]
        if len(done) < 0.6 * len(easy):
            self.doubt = NEAR_ITS_START
        # Each correction of y raises its own margin by c·‖y‖², which should be its shortfall.
        small = [
            (c, k) for c, k in traits.counted if len(c.t) < 4 and c.role in ("plain", "opposed")
        ]
        gains = np.concatenate([[], *(k.c * (k.rows**2).sum(axis=1) for _, k in small)])
        gains = gains[gains > 1e-3 * gains.max(initial=0)]
        if len(gains) > 8 and np.allclose(
            gains / gains.min(), np.round(gains / gains.min()), 0, 2e-3
        ):
            problem = "Its steps do not depend on how far a sample falls short."
            self.flaws.append((small[0][0], Outcome("rule", problem)))

    def judge_weights(self, case: Case, answer: Answer, a: np.ndarray) -> Iterable[Outcome]:
        problem = "The weights grow without bound, though no valid step moves away from a solution."
        grows = self.rule and self.rule.step == "past"
        yield holds("rule", grows or np.abs(a).max() < 20 * MOVED or case.role == "slow", problem)
        if not (k := self.traits.counts(case, a, answer)):
            return
        yield from self.judge_span(k)
        if self.evidence.has_bias() and not is_long(case):
            low, high = self.traits.bias_range(k, self.traits.bias_spread)
            yield holds(
                "rule", low <= 1 <= high, "The bias has not moved in step with the weights."
            )
        start = self.traits.start(case, answer)
        if case.role == "square" and start is not None and self.evidence.has_bias():
            slack = (self.traits.noise + self.traits.bias_spread) * np.abs(k.rows).sum(axis=1)
            before, after = k.rows @ start, k.rows @ a
            slack = 2 * slack + 2e-3 * max(np.abs(before).max(), np.abs(after).max())
            problem = "These rows are at right angles, and no one step explains all their margins."
            yield holds("rule", self._explains(case, before, after, slack), problem)

    def _explains(
        self, case: Case, before: np.ndarray, after: np.ndarray, slack: np.ndarray
    ) -> bool:
        if self.rule:
            rows = case.Y[np.sort(np.unique(case.Y, axis=0, return_index=True)[1])]
            return all(map(self._reaches, rows, before, after, slack))
        if self.traits.spread or before.any():
            return not self.traits.measured
        # Whatever the factors are, the margins do not depend on the samples' lengths.
        other = self.evidence.named(case.id.replace("square-longer", "square"))
        margins = np.sort(np.unique(other[0].Y, axis=0) @ other[1]) if other else after
        alike = np.abs(np.sort(after) - np.sort(margins)).max() <= slack.max()
        return bool(alike and after.min() > slack.min())

    def _reaches(self, y: np.ndarray, before: float, after: float, slack: float) -> bool:
        """Whether some number of corrections of y alone takes its margin from before to after."""
        assert self.rule
        alone = Case("alone", "square", y[None, :-1] * y[-1], y[-1:].astype(int), fresh=True)
        path = replace(self.rule, until="clean").path(alone, before * y / (y @ y), 30)
        margins = (path.a @ y)[int(before <= slack and not self.traits.spread) :]
        if not len(margins):
            return abs(after - before) <= slack
        limit = margins[-1] if path.ended else self.rule.margin
        return np.abs(margins - after).min() <= slack or margins[-1] <= after <= limit + slack

    def like_it(self) -> Iterator[Rule]:
        rule = replace(USUAL, order="shuffle", bias_step=float(self.evidence.has_bias()))
        # From a start that is known and not zero, the margins have shown the factor.
        shown = self.rule and self.traits.measured and self.traits.unused.any()
        for factor, margin in [] if shown else [(0.5, 1.0), (1.0, 1.0), (1.9, 1.0), (1.0, 0.1)]:
            yield replace(rule, rate=factor, margin=margin)
        if self.rule:
            yield replace(self.rule, order="shuffle", until="mistakes")
            yield replace(self.rule, order="shuffle", until="separated")


def _measured_steps(traits: Traits) -> Iterator[Rule]:
    """A row that is corrected once goes from s to s + λ(m − s)."""
    for case, a in traits.evidence.weights("square")[-3:]:
        if (start := traits.start(case)) is not None:
            before, after = case.Y @ start, case.Y @ a
            if not before.any():
                yield replace(USUAL, margin=float(np.median(after)))
            elif len(np.unique(before[before < 0])) > 2:
                slope, level = np.polyfit(before[before < 0], after[before < 0], 1)
                if -1.001 < slope < 1 and level > -1e-6:
                    yield replace(USUAL, rate=1 - slope, margin=max(level / (1 - slope), 0))


def _by_properties(traits: Traits) -> Version:
    long = [a for case, a in traits.evidence.weights("opposed", "blocks")]
    candidates = [*_measured_steps(traits), *_steps(traits), None]
    if long and all(np.abs(a).max() > MOVED for a in long[:1]):
        scheduled = FixedStep(traits, batch=False)
        if scheduled.steady or not traits.evidence.weights("measure", "counter"):
            case = next(c for c, _ in traits.pairs if is_long(c))
            problem = "Every correction adds the same multiple of its sample."
            scheduled.flaws.append((case, Outcome("rule", problem, FIXED_AS_VARIABLE)))
        scheduled.note("step", "set by a schedule")
        past = [Relaxation(traits, rule) for rule in candidates if rule and rule.step == "past"]
        found = [v for v in past if v.evidence.weights("square") and v.fits(fresh=True)]
        # From zero and at right angles, going past a margin of 0 looks like a fixed increment.
        return likeliest(found * (not scheduled.steady), lambda: scheduled)
    return likeliest(map(partial(Relaxation, traits), candidates), lambda: Relaxation(traits, None))


def identify(evidence: Evidence) -> Version:
    name = "a variable step from zero with no margin never moves"
    if stuck := perceptron.never_moves(evidence, name):
        return stuck
    traits = Traits(evidence, reflects=True)
    otherwise = cache(lambda: _by_properties(traits))
    replay = search(traits, partial(rules, traits))
    return replay.settle(USUAL, otherwise) if replay else otherwise()


def _divided_by(divisor: np.ndarray, case: Case) -> tuple[np.ndarray, np.ndarray]:
    return case.Y, case.Y / np.where(divisor, divisor, 1)[:, None]


RELAX = {"step": "relax", "margin": 1.0, "rate": 1.0, "until": "separated"}
CHANGES = {
    **{name: replace(change, rule=RELAX) for name, change in MUTANTS.items() if not change.rule},
    "the step is divided by the sample's length, not by its square": Change(
        lambda c: _divided_by(np.linalg.norm(c.Y, axis=1), c), RELAX | {"step": "shortfall"}
    ),
    "the step's divisor leaves out the bias's 1": Change(
        lambda c: _divided_by((c.X**2).sum(axis=1), c), RELAX | {"step": "shortfall"}
    ),
    "the step is not divided by the sample's squared length": Change(
        rule=RELAX | {"step": "shortfall"}
    ),
    "a factor above 2 overshoots": Change(rule=RELAX | {"rate": 3.0}),
}
SPECS = [
    perceptron.spec(
        "variable-step-perceptron",
        textbook.variable_step_perceptron,
        CHANGES,
        inputs=inputs,
        identify=identify,
        topics=(*perceptron.TOPICS, "step", "until"),
    )
]
