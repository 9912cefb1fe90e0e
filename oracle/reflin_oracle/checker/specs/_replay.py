"""Finds conventions under which the twin gives a perceptron's answers, and holds it to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import ROUND_DOWN, Context
from itertools import product
from typing import NamedTuple

import numpy as np

from ...textbook._misprints import Misprint
from ...textbook._rule import Conventions
from .._answers import Answer
from .._case import Case
from .._evidence import Pair
from .._precision import roundings
from .._spec import Version
from ._paths import MOST_PASSES, UNITS, Doubts, Model, Path
from ._traits import Start, Traits, counts

LEAST_CAP = np.array([5, 20, 100])  # passes, corrections and visits: below these a cap is a fault
AMPLE_PASSES = 100
EFFORT = 100_000  # visits, after which the search gives way to the steps and the theorems

USUAL = Conventions(margin=1, step="relax", until="separated")  # of the variable step
ORDERS = {
    "cyclic": "the rows in order",
    "restart": "back to the first row after each correction",
    "backwards": "the rows from last to first",
    "worst": "the worst mistake first",
    "batch": "all mistakes at once",
    "batch/n": "all mistakes at once, divided by the number of samples",
    "batch/M": "all mistakes at once, divided by their number",
}
TIES = {
    ("mistake", False): "a score of 0 is a mistake",
    ("positive", False): "a score of 0 counts as the positive class",
    ("negative", False): "a score of 0 counts as the negative class",
    ("right", False): "a score of 0 is no mistake",
    ("half", False): "a score of 0 gets half a correction",
    ("positive", True): "a score of 0 counts as the first label seen",
    ("negative", True): "a score of 0 counts as the second label seen",
}
DECAYS = {"": "fixed", "correction": "over k at the k-th correction", "pass": "over k in pass k"}
RELAXES = "in proportion to the shortfall from the margin"
ENDS = {
    "separated": "every sample is on its own side",
    "clean": "every sample reaches the margin",
    "mistakes": "every sample is on its own side, correcting only mistakes",
}


class Stop(NamedTuple):
    """Where an answer lies on a path."""

    path: Path
    first: int
    last: int

    @property
    def at_the_end(self) -> bool:
        return self.path.ended and self.last == len(self.path.a) - 1


class Replay:
    def __init__(self, traits: Traits, model: Model, start: Start, rescaled: bool = False) -> None:
        self.traits, self.model, self.start = traits, model, start
        self.rescaled = rescaled or traits.is_unit
        self.stops: dict[Case, Stop] = {}
        self.margins, self.visits = (-np.inf, np.inf), 0
        self.ties = [(model.rule.tie, model.by_first_label)]  # all that fit

    def path(self, case: Case, answer: Answer | None = None, exact: bool = False) -> Path | None:
        if (start := self.start.of(case, answer)) is None:
            return None
        # Only the probes show how it breaks ties, and they show its margin only so closely.
        doubts = Doubts(self.traits.precision)
        if case.fresh:
            low, high = (0, 0) if self.model.rule.step == "relax" else self.margins
            low = np.nextafter(low, -np.inf) if len(self.ties) > 1 else low
            doubts = doubts._replace(knows_ties=False, margins=(low, high))
        may_end = self.model.bias_step and self.model.misprint == Misprint()
        may_end = may_end and self.model.rule.step == "fixed"
        passes = MOST_PASSES if may_end else AMPLE_PASSES + 1
        path = self.model.path(case, start, passes, doubts, exact=exact)
        self.visits += path.effort[-1, 2] + 30
        return path

    def locate(self, case: Case, a: np.ndarray, path: Path | None) -> Stop | bool:
        """Otherwise, whether the answer is sure to be off the path."""
        if path is None:
            return False
        if len(near := path.nearest(a, self.traits.precision, self.rescaled)):
            return Stop(path, near[0], near[-1])
        return bool(path.ended and path.sure > len(path.a))

    def follows(self, probes: list[Pair]) -> bool:
        self.traits.evidence.keep_time()
        for k, (case, a) in enumerate(probes):
            stop = self.locate(case, a, self.path(case))
            if isinstance(stop, Stop):
                self.stops[case] = stop
                low, high = stop.path.undecided
                self.margins = max(self.margins[0], low), min(self.margins[1], high)
            elif stop or k - len(self.stops) > len(self.stops):
                probes.insert(0, probes.pop(k))  # it is likely to dismiss the next model too
                return False
        moved = [stop for stop in self.stops.values() if stop.last > 1]
        return len(moved) >= min(3, len(probes) // 4)

    @property
    def misfit(self) -> int:
        """How many answers stop short of the end of its path."""
        return sum(stop.path.ended and not stop.at_the_end for stop in self.stops.values())

    def outdoes(self, simpler: "Replay") -> bool:
        return self.misfit < simpler.misfit and len(self.stops) >= len(simpler.stops)

    def settle(self) -> None:
        """Finds every other answer on its path."""
        for case, a in self.traits.pairs:
            self.traits.evidence.keep_time()
            exact = case.role == "plain" and not case.fresh  # the rest, only where floats disagree
            if isinstance(stop := self.locate(case, a, self.path(case, exact=exact)), Stop):
                self.stops[case] = stop
        self.shown = np.max([s.path.effort[s.first] for s in self.stops.values()], axis=0)

    def had_time(self, case: Case, path: Path) -> bool:
        """Whether the twin separates the case with no more effort than the target makes elsewhere.

        Then no cap, in whatever unit, explains an answer that does not.
        """
        (wrong,) = np.nonzero((path.a @ case.Y.T).min(axis=1) <= 0)
        settled = wrong.max(initial=-1) + 1
        if settled >= min(len(path.a), path.sure):
            return False
        return bool((path.effort[settled] <= np.maximum(self.shown, LEAST_CAP)).all())

    def describe(self, version: Version, usual: Conventions) -> None:
        rule, step = self.model.rule, self.model.bias_step
        words = {"order": ORDERS[rule.order], "margin": f"{rule.margin:g}"}
        if not self.rescaled:
            words["rate"] = f"{rule.rate:g}"
        if rule.step == "fixed":
            words["decay"] = DECAYS[rule.decay]
            if len(self.ties) == 1:
                words["tie"] = TIES[self.ties[0]]
            elif ("mistake", False) not in self.ties:
                words["tie"] = "a score of 0 is not always a mistake"
        if usual.step != "fixed":
            words |= {"step": RELAXES, "until": ENDS[rule.until]}
        for topic, text in words.items():
            version.note(topic, text, usual=getattr(rule, topic) == getattr(usual, topic))
        if step:
            version.note("bias step", bias_step_words(step), usual=step == 1)
        if self.rescaled:
            version.note("scale", "the weights come back with unit length")
        version.note("start", self.start.words, usual=self.start.words == "zeros")
        self._describe_cap(version)
        stops = [(a, self.stops.get(c)) for c, a in self.traits.pairs if not c.fresh]
        version.note_rounding((a, s.path.a[s.last]) for a, s in stops if s and not self.rescaled)

    def _describe_cap(self, version: Version) -> None:
        unfinished = {
            case: stop.path.effort[stop.last + 1]
            for case, stop in self.stops.items()
            if stop.last + 1 < min(len(stop.path.a), stop.path.sure)
            and (case.Y @ stop.path.a[stop.last]).min() <= 0
        }
        for unit, limit in enumerate(self.shown) if unfinished else ():
            # The next correction would have passed the limit, which may be tested once a pass.
            if all(x[unit] > limit - len(c.t) * bool(unit) for c, x in unfinished.items()):
                ample = limit >= AMPLE_PASSES and not unit
                version.note("cap", f"about {limit} {UNITS[unit]}", usual=ample, kind="")
                return
        # Only a run that ends far short of every limit shows it.
        if any((2 * effort < self.shown).all() for effort in unfinished.values()):
            version.note("stop", "may return earlier weights than the last, as a pocket does")


def bias_step_words(step: float | str) -> str:
    return (
        "the rate"
        if step == 1
        else f"{step if isinstance(step, str) else f'{step:g}'} times the rate"
    )


def fixed_steps(traits: Traits, start: Start, orders: list[str]) -> Iterator[Model]:
    """The rate, the bias step and the margin are measured. The rest is tried, the usual first."""
    firsts, plausible = traits.evidence.weights("probe")[::-1], []
    rates = [1.0] if traits.is_unit else traits.rates(start)
    steps = traits.bias_steps(start)
    for order, (tie, by_first_label), measured in product(orders, TIES, rates):
        # What one correction adds is halved at a tie, or divided by a batch's two rows.
        for rate in [measured, *[2 * measured] * (tie == "half" or "/" in order)]:
            first = Model(Conventions(rate, 0, order, tie), steps[-1], by_first_label)
            trial = Replay(traits, first, start)
            if not all(isinstance(trial.locate(c, a, trial.path(c)), Stop) for c, a in firsts):
                continue  # one step settles these, so they show its order and its ties alone
            for decay, step in product(DECAYS, steps):
                yield (model := Model(replace(first.rule, decay=decay), step, by_first_label))
                trial = Replay(traits, model, start)
                fits = (
                    trial.locate(c, a, trial.path(c)) for c, a in traits.evidence.weights("opposed")
                )
                plausible += [model] * (tie == "mistake" and True not in fits)
    # No margin shows on long samples. It is at most the least that a finished run is left with.
    least = sorted(m for c, a in traits.evidence.weights("plain") if (m := (c.Y @ a).min()) > 0)
    below = (Context(k, ROUND_DOWN).create_decimal(m) for m in least[:3] for k in (1, 2))
    margins = dict.fromkeys([*map(float, below), *(10.0 ** np.floor(np.log10(least[:1])))])
    for margin, model, tie in product(margins, plausible, ("mistake", "right")):
        if margin < model.rule.rate / 20:
            continue  # so small a margin would only mimic the target's rounding
        yield model._replace(rule=replace(model.rule, margin=margin, tie=tie))


def variable_steps(traits: Traits, start: Start) -> Iterator[Model]:
    bias_step = float(traits.evidence.has_bias())
    rules = dict.fromkeys([USUAL, *_measured_relaxations(traits, start, bias_step)])
    for rule, order, until in product(rules, ("cyclic", "restart"), ENDS):
        yield Model(replace(rule, order=order, until=until), bias_step)


def _measured_relaxations(traits: Traits, start: Start, bias: float) -> Iterator[Conventions]:
    """Two rows that are corrected once each, in turn, gain λ(m − score): two equations."""
    pairs = [p for p in traits.evidence.weights("plain", fresh=False) if len(p[0].t) == 2]
    for case, a in sorted(pairs, key=lambda pair: -pair[0].X.shape[1])[:4]:
        origin = start.of(case, None)
        if origin is not None and (k := counts(case, a - origin, 0, with_bias=bool(bias))):
            moves = case.Y * np.append(np.ones(case.X.shape[1]), bias)
            scores = case.Y[0] @ origin, case.Y[1] @ (origin + k.c[0] * moves[0])
            gains = k.c * (moves**2).sum(axis=1)
            factor = (gains[0] - gains[1]) / (scores[1] - scores[0])
            for rate, margin in product(
                roundings(factor, [3]), roundings(gains[0] / factor + scores[0], [3])
            ):
                if 0 < rate <= 2 and (margin > 1e-4 or (rate > 1 and margin > -1e-4)):
                    yield replace(USUAL, rate=rate, margin=margin * (margin > 1e-4))


def _probes(traits: Traits) -> list[Pair]:
    probes = [(c, a) for c, a in traits.pairs if not c.fresh and c.role not in ("counter", "slow")]
    return sorted(probes, key=lambda pair: (pair[0].role not in ("opposed", "probe"), pair[0].size))


def search(
    traits: Traits, starts: Iterable[Start], models: Callable[[Start], Iterable[Model]]
) -> Replay | None:
    """The model that best accounts for the answers to the probes, if any does."""
    probes, spent, best = _probes(traits), 0, None
    for start, model in ((s, model) for s in starts for model in models(s)):
        if best and start is not best.start:
            break
        replay = Replay(traits, model, start)
        if replay.follows(probes) and (best is None or replay.outdoes(best)):
            best = replay
        spent += replay.visits
        if spent > EFFORT or (best and not best.misfit):
            break
    if best and best.model.rule.step == "fixed":
        rule = best.model.rule
        for tie, by_first_label in TIES.keys() - best.ties:
            other = Model(replace(rule, tie=tie), best.model.bias_step, by_first_label)
            rival = Replay(traits, other, best.start)
            best.ties += rival.ties * (rival.follows(probes) and rival.misfit <= best.misfit)
    return best


def misprinted(
    traits: Traits, usual: Conventions, misprints: Mapping[str, Misprint]
) -> tuple[str, Case] | None:
    """A wrong rule that gives its answers, with an input on which the right one does not."""
    probes = [p for p in _probes(traits) if p[0].role in ("plain", "blocks") and len(p[0].t) <= 20]
    probes, start = probes[:: 1 + len(probes) // 20], next(traits.starts(), None)
    if start is None:
        return None
    from_zero, is_fixed = start.words == "zeros", usual.step == "fixed"
    rule = replace(usual, rate=traits.rates(start)[0]) if is_fixed else usual
    ties = ("mistake", "positive", "negative") if is_fixed and from_zero else ("mistake",)
    rights = [Replay(traits, Model(replace(rule, tie=tie)), start, from_zero) for tie in ties]
    told = [c for c, a in probes if all(x.locate(c, a, x.path(c)) is True for x in rights)]
    for right, (name, misprint) in product(rights, misprints.items()) if len(told) >= 3 else ():
        wrong = Replay(traits, right.model._replace(misprint=misprint), start, from_zero)
        if wrong.follows(probes) and len(wrong.stops) >= len(probes) - 1:
            return name, min(told, key=lambda case: case.size)
    return None
