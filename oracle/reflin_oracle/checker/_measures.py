"""What the probes reveal of a perceptron whose path cannot be replayed, such as a shuffled one."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ._cases import LARGE, TICK, Case
from ._evidence import Evidence, Pair
from ._replay import Rule

LEAST_PASSES = 10  # a version that cannot be replayed is held to at least these
MOST_PASSES = 200  # and to at most these


class Measures:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.batch = evidence.method == "batch-perceptron"
        pairs = evidence.weights("plain", "probe")
        unused = [abs(v) for c, a in pairs for v in a[:-1][~c.X.any(axis=0)]]
        self.random = evidence.differ("cloud-3", "cloud-3-again")
        self.spread = float(max(unused, default=self.random))  # of the starting weights
        self.noise = 10 * self.spread + evidence.precision.absolute
        self.moved = [(c, a) for c, a in evidence.weights("probe") if self.has_moved(a)]

    def has_moved(self, a: np.ndarray) -> bool:
        return bool(np.abs(a[:-1]).max() > 10 * self.noise)

    def multiple(self, a: np.ndarray, y: np.ndarray) -> float | None:
        """The positive multiple of the sample y that the weights are, leaving the bias aside."""
        precision = replace(self.evidence.precision, absolute=self.noise)
        return precision.along(a[:-1], y[:-1])

    def sums(self, case: Case) -> list[np.ndarray]:
        """What one correction may add on a probe. A tie rule may leave out one class."""
        if not self.batch:
            return list(case.Y)
        return [case.Y.sum(axis=0), case.Y[case.t > 0].sum(axis=0), case.Y[case.t < 0].sum(axis=0)]

    @cached_property
    def corrections(self) -> list[tuple[Case, np.ndarray, np.ndarray, float]]:
        """Each probe that shows one correction, its weights, what was added, and how many times."""
        found = []
        for case, a in self.moved:
            fits = [(y, size) for y in self.sums(case) if (size := self.multiple(a, y))]
            if fits:
                found.append((case, a, *fits[0]))
        return found

    @cached_property
    def rate(self) -> float | None:
        return min((size for *_, size in self.corrections), default=None)

    @cached_property
    def bias_steps(self) -> list[tuple[Pair, float]]:
        """On each probe, the bias step as a multiple of the rate."""

        def clear(pair: Pair) -> bool:
            return bool(abs(pair[1][-1]) >= 4 * self.spread)

        steps = (((c, a), y[-1] * size) for c, a, y, size in self.corrections)
        return [(pair, pair[1][-1] / step) for pair, step in steps if step and clear(pair)]

    @cached_property
    def bias_step(self) -> float | None:
        steps = [step for _, step in self.bias_steps]
        steady = steps and np.ptp(steps) <= 0.2 * np.abs(steps).max()
        return float(np.median(steps)) if steady else None

    @cached_property
    def large_bias_step(self) -> bool:
        """A bias step of R² or so, under which a probe takes more than one correction."""
        pairs = self.evidence.weights("probe", "opposed", "counter")
        if self.moved and all(self._is_one_of_each(case, a) for case, a in self.moved):
            return True
        return any(abs(a[-1]) > 0.1 * np.abs(a[:-1]).max() > self.noise + 1 for _, a in pairs)

    def _is_one_of_each(self, case: Case, a: np.ndarray) -> bool:
        """The weights are a correction for each class, whose steps on the bias cancel."""
        sums = (y + other for y in case.Y[case.t > 0] for other in case.Y[case.t < 0])
        return np.abs(a).max() > 1 and any(self.multiple(a, y) for y in sums)

    @cached_property
    def step_ratios(self) -> list[float]:
        """The correction for the second row of an opposed pair, over that for the first."""
        ratios = []
        for case, a in self.evidence.weights("opposed"):
            first, second = np.linalg.lstsq(case.Y[:, :-1].T, a[:-1])[0]
            if min(first, second) > max(100 * self.noise / LARGE, 1e-4 * max(first, second)):
                ratios.append(float(second / first))
        return ratios

    @cached_property
    def counts(self) -> dict[int, list[float]]:
        """By number of rows, the corrections that the target made before it gave up."""
        counts: dict[int, list[float]] = {2: [], 8: []}
        for case, a in self.evidence.weights("counter") if self.rate else []:
            counts[len(case.t)].append(a[1] / TICK / self.rate)
        return counts

    @cached_property
    def even(self) -> bool:
        """It is steady, over enough corrections to rule out a pocket's early weights."""
        return self.steady and min(self.counts[2]) > 4.5

    @cached_property
    def steady(self) -> bool:
        """Every correction that shows has the same size."""
        if not self.rate or not self.counts[2] or self.noise > 0.2 * TICK * self.rate:
            return False
        slack = 0.02 + self.noise / TICK / self.rate
        whole = all(abs(k - round(k)) < slack + 1e-5 * k for k in self.counts[2])
        # A first correction of half the size comes from taking sign(0) = 0 as the prediction.
        return whole and all(np.isclose(r, (0.5, 1, 2), 0.01).any() for r in self.step_ratios)

    def stopped_early(self) -> bool:
        """Whether no cap of LEAST_PASSES or more explains where its runs on two rows ended.

        A pass corrects each row at most once, and an unfinished run at least one row a pass.
        """
        if not (self.even and self.rate and self.bias_step) or self.spread or self.batch:
            return False
        cap, unfinished = float(LEAST_PASSES), []
        for case, a in self.evidence.weights("plain", "slow", "counter"):
            if len(case.t) == 2:
                moves = case.Y * np.append(np.ones(case.X.shape[1]), self.bias_step)
                counts = np.linalg.lstsq(moves.T, a / self.rate)[0]
                cap = max(cap, 0.9 * counts.max())
                if (case.Y @ a).min() < 0:
                    unfinished.append(counts.sum())
        return bool(min(unfinished, default=cap) < cap - 0.5)

    def passes(self, n: int) -> int:
        """How many passes over n rows the target has shown that it will make, at the least."""
        if not self.counts[2] or self.large_bias_step:
            return LEAST_PASSES
        passes = min(self.counts[2]) / (2 if self.even and np.allclose(self.step_ratios, 1) else 4)
        per_row = not self.counts[8] or self.counts[8][0] < 2 * self.counts[2][-1]
        if per_row and not self.batch and passes < 5 * MOST_PASSES:
            passes *= 2 / n  # the cap is on corrections or visits
        return int(np.clip(passes, LEAST_PASSES, MOST_PASSES))

    def should_separate(self, case: Case) -> bool:
        """Whether every version like the target separates the case with passes to spare."""
        draw = random.Random(0)
        passes = self.passes(len(case.t))
        bias_spread = self.spread
        if self.bias_step is None and not self.large_bias_step and self.moved:
            bias_spread = max(abs(a[-1]) for _, a in self.moved)
        spreads = [self.spread] * case.X.shape[1] + [bias_spread]
        for seed, rule in enumerate(self._rules()):
            start = [draw.gauss(0, 1.5 * spread) for spread in spreads]
            own_start = None if isinstance(rule.start, str) else start
            path = list(rule.path(case, max(passes // 2, 5), own_start, seed))
            ends = [np.array(path[-1].a)]
            if (
                not self.steady and not self.batch and rule.step == "fixed"
            ):  # the target may return an average
                visits = np.diff([p.visits for p in path], append=path[-1].visits + len(case.t))
                ends.append(visits @ np.array([p.a for p in path]))
            if any((case.Y @ a <= 0).any() for a in ends):
                return False
        return True

    def _rules(self) -> Iterator[Rule]:
        bias_step: float | str = 1.0 if self.bias_step is None else abs(self.bias_step)
        if self.evidence.has_no_bias("plain", "probe"):
            bias_step = 0.0
        elif self.large_bias_step:
            bias_step = "R²"
        if self.evidence.method == "variable-step-perceptron":
            rule = Rule("shuffle", bias_step=0.0 if bias_step == 0 else 1.0, step="relax")
            for rate, margin in [(0.5, 1.0), (1.0, 1.0), (1.9, 1.0), (1.0, 0.1)] * 4:
                yield replace(rule, rate=rate, margin=margin, until="separated")
            return
        rule = Rule("batch" if self.batch else "shuffle", rate=self.rate or 1, bias_step=bias_step)
        kinds = [rule, replace(rule, margin=self._margin())]
        if not self.steady:
            kinds += [replace(kind, decay="correction") for kind in kinds]
        if not self.steady and not self.batch:
            kinds += [replace(rule, start="y", rate=rule.rate * r) for r in self.step_ratios]
        if self.batch and self.spread:
            kinds += [replace(kind, order="batch/n") for kind in kinds]
        for _ in range(1 if self.batch and not self.spread else 12):
            yield from kinds

    def _margin(self) -> float:
        """No margin is greater than the least that the easiest cases were left with."""
        pairs = map(self.evidence.named, ("pair", "pair-reversed", "obtuse", "fractions"))
        least = ((pair[0].Y @ pair[1]).min() for pair in pairs if pair)
        return float(min((margin for margin in least if margin > 0), default=0.0))
