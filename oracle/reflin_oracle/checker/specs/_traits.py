"""What single answers reveal of a perceptron, whatever its order: its start, steps and cap.

Where the distinct rows are independent, a − a₀ = Σ c_i·y_i fixes how much of each was added.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .._answers import Answer
from .._case import LARGE, Case, case
from .._evidence import Evidence, Pair
from ._rule import bias_factor

MOVED = 50  # no start is as large as this, and no correction by a long sample as small
LEAST_PASSES, MOST_PASSES = 10, 200  # a cap that does not show is taken to lie between these

Start = Callable[[Case], np.ndarray]
DATA_STARTS: dict[str, Start] = {
    "the first sample": lambda c: c.Y[0],
    "the first sample, without its class": lambda c: np.append(c.X[0], 0),
    "the first sample and a bias of 1, without its class": lambda c: np.append(c.X[0], 1),
    "the difference of the means": lambda c: np.append(
        c.groups[1].mean(0) - c.groups[0].mean(0), 0
    ),
}


def still(d: int, copies: int = 1) -> Iterator[Case]:
    """A start separates one of these as it stands, unless its first weight is 0."""
    X = np.tile(np.outer([LARGE, -LARGE], np.eye(d)[0]), (copies, 1)) + 0.0
    for name, t in (("up", "+-"), ("down", "-+")):
        yield case(f"still-{name}-{len(X)}x{d}", "measure", X, t * copies, fresh=True)


def is_long(case: Case) -> bool:
    return case.size[1] > LARGE / 100


class Counts(NamedTuple):
    rows: np.ndarray  # the distinct rows of Y
    copies: np.ndarray
    c: np.ndarray
    slack: np.ndarray
    spanned: bool
    leftover: float  # the most by which a weight lies outside their span
    bias: float  # how far it moved


@lru_cache(512)
def _independent(case: Case, with_bias: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    _, first, copies = np.unique(case.Y, axis=0, return_index=True, return_counts=True)
    rows, copies = case.Y[np.sort(first)], copies[first.argsort()]
    F = rows if with_bias else rows[:, :-1]
    if len(F) > F.shape[1] or not np.linalg.cond(F) < 1e5:
        return None
    return rows, copies, np.linalg.pinv(F)


class Traits:
    def __init__(
        self,
        evidence: Evidence,
        start: Start | None = None,
        scaled: bool = False,
        reflects: bool = False,
    ) -> None:
        """`scaled` data is no longer long, so there a bias step of 1 is taken for granted.

        A rule that `reflects` may keep a start's length, where another would rescale its weights.
        """
        self._reflects = reflects
        self.evidence, self.precision, self.scaled = evidence, evidence.precision, scaled
        self.pairs = [(c, a) for c, a in evidence.weights() if c.role != "inseparable"]
        lengths = [(np.linalg.norm(a), np.linalg.norm(a[:-1])) for _, a in self.pairs if a.any()]
        self.is_unit = len(lengths) > 9 and bool(
            (np.abs(np.array(lengths) - 1) < 0.02).all(0).any()
        )
        self.unused = np.concatenate([[], *(a[:-1][~c.X.any(axis=0)] for c, a in self.pairs)])
        self._start, self._starts = start, dict[int, np.ndarray | None]()
        self.spread = self.bias_spread = 0.0  # bound what is not known of the start
        self.measured = not (start or scaled or self.is_unit) and self._repeats_its_start()
        self.told = all(self._told(evidence.answers[c], a) for c, a in self.pairs)
        if not (start or self.measured or self.told):
            self._bound_the_start()

    def stills(self, d: int, copies: int = 1) -> list[np.ndarray]:
        """The two answers, the one with the smaller first weight first."""
        found = []
        for wanted in still(d, copies):
            asked = next((c for c in self.evidence.answers if c.id == wanted.id), None)
            if asked or self.evidence.ask:
                ask = self.evidence.answers.__getitem__ if asked else self.evidence.ask
                if ask and (a := ask(asked or wanted).a) is not None:
                    found.append(a)
        return sorted(found, key=lambda a: abs(a[0])) if len(found) == 2 else []

    def _unmoved(self, d: int, copies: int = 1) -> np.ndarray | None:
        if not (found := self.stills(d, copies)):
            return None
        small, large = found
        if abs(large[0]) > MOVED:
            return small if abs(small[0]) < MOVED else None
        # A step that is divided by the sample's length brings the first weight nearer to 0.
        return large if self._reflects and abs(large[0]) > 1.01 * abs(small[0]) + 1e-4 else None

    @cached_property
    def _widest(self) -> int:
        return max((c.X.shape[1] for c, _ in self.pairs if c.id.startswith("still")), default=0)

    def _repeats_its_start(self) -> bool:
        if not self._widest or self.precision.absolute:
            return False
        first, again = (self._unmoved(self._widest, copies) for copies in (1, 2))
        return first is not None and again is not None and np.allclose(first, again, 1e-6, 0)

    @staticmethod
    def _told(answer: Answer, a: np.ndarray) -> bool:
        return answer.start is not None and answer.start.shape == a.shape

    def _bound_the_start(self) -> None:
        seen = [*np.abs(self.unused)]
        if self.is_unit and self.unused.any():
            # Only beside a correction does the start keep its proportion.
            idle = [np.abs(a[:-1][~c.X.any(axis=0)]) for c, a in self.pairs if not c.X.any(0).all()]
            moved = [float(v.max()) for v in idle if v.max() < 0.01]
            self.spread = 5 * max(moved, default=1e-3)
            self.bias_spread = 50 * self.spread  # where corrections cancel, it is magnified
            self.pairs = [(c, a) for c, a in self.pairs if not self.may_not_move(c, a)]
            return
        stills = self.stills(self._widest) if self._widest and not self.scaled else []
        if stills and (self._reflects or abs(stills[1][0]) > MOVED):
            seen += [abs(a[0]) for a in stills if 1e-4 < abs(a[0]) < MOVED]
        if self.scaled and not seen:  # it cannot scale a constant column, where a start would show
            found = (self.counts(c, a) for c, a in self.pairs if c.role == "blocks")
            seen = [k.leftover for k in found if k and not k.spanned]
        self.spread = (2 if len(seen) > 30 else 5) * float(max(seen, default=0))
        if not stills and not self._adds_samples_to_zero():
            self.spread = max(self.spread, 1.0)
        self.bias_spread = self.spread
        # From a bias of 0, one correction leaves a bias of 0 or of the step's size.
        single = [a for c, a in self.pairs if c.role in ("probe", "measure") and len(c.t) < 5]
        single = single if not self.scaled and not self.large_bias_step else []
        sizes = {float(f"{abs(a[-1]):.3g}") for a in single if abs(a[-1]) < MOVED} - {0}
        if sizes and (self.spread or not self._bias_starts_at_zero()):
            self.bias_spread = max(self.spread, 4 * max(sizes))

    def may_not_move(self, case: Case, a: np.ndarray) -> bool:
        """Whether the answer may be a rescaled start, which cannot be told from a correction."""
        if not self.is_unit or not self.unused.any():
            return self.is_unit and any(self.precision.same(a, x) for x in self.stills(len(a) - 1))
        easy = case.role in ("probe", "opposed", "counter") or case.id.startswith(("still", "long"))
        return easy or (case.role == "blocks" and len(a) < 9)

    def _adds_samples_to_zero(self) -> bool:
        """With no still input to show it, a start shows as what the long samples leave over."""
        found = (self.counts(c, a) for c, a in self.pairs if is_long(c) or self.scaled)
        near = [k.c / k.c.max() * 2 for k in found if k and k.c.max() > 0 and k.c.min() >= 0]
        return self.scaled or bool(near and np.allclose(near[0], np.round(near[0]), 0, 1e-9))

    def _bias_starts_at_zero(self) -> bool:
        """Then the bias is a multiple of what was added, even where that is little."""
        found = [k for c, a in self.pairs if not c.fresh and (k := self.counts(c, a))]
        return self._bias_step_of(found, 0.0) is not None

    def start(self, case: Case, answer: Answer | None = None) -> np.ndarray | None:
        """As far as it is known; None where it should be, but did not show."""
        d, answer = case.X.shape[1], answer or self.evidence.answers.get(case)
        if self._start:
            return self._start(case)
        if self.told:
            return answer.start if answer and self._told(answer, np.zeros(d + 1)) else None
        if not self.measured:
            return np.zeros(d + 1)
        if d not in self._starts:
            self._starts[d] = self._unmoved(d)
        return self._starts[d]

    @property
    def noise(self) -> float:
        return self.spread + self.precision.absolute

    def counts(self, case: Case, a: np.ndarray, answer: Answer | None = None) -> Counts | None:
        basis = _independent(case, self.scaled)
        if basis is None or (start := self.start(case, answer)) is None:
            return None
        rows, copies, inverse = basis
        width = len(inverse)
        sizes = np.maximum(np.abs(a), np.abs(start))[:width]
        error = self.noise + self.precision.relative * (sizes + sizes.max() / 10) + 1e-300
        error += 1e-3 * self.is_unit  # rescaling can hide a start altogether
        moved = a - start
        c, slack = moved[:width] @ inverse, error @ np.abs(inverse)
        leftover = np.abs(moved[:width] - c @ rows[:, :width])
        spanned = (leftover <= error + slack @ np.abs(rows[:, :width])).all()
        return Counts(
            rows, copies, c, slack, bool(spanned), float(leftover.max()), float(moved[-1])
        )

    @cached_property
    def counted(self) -> list[tuple[Case, Counts]]:
        return [(c, k) for c, a in self.pairs if (k := self.counts(c, a))]

    @cached_property
    def steps(self) -> list[float]:
        """The amounts added on the smallest inputs that need one correction for each row."""
        once = [(c, k) for c, k in self.counted if c.role in ("opposed", "blocks")]
        clear = [(len(c.t), k.c[k.c > 4 * k.slack]) for c, k in once]
        fewest = min((n for n, found in clear if len(found)), default=0)
        return sorted(float(v) for n, found in clear if n == fewest for v in found)

    @cached_property
    def large_bias_step(self) -> bool:
        long = [a for c, a in self.pairs if is_long(c)]
        return any(abs(a[-1]) > 0.01 * np.abs(a[:-1]).max() > MOVED for a in long)

    def _bias_step_of(
        self, found: list[Counts], noise: float, units: list[float] | None = None
    ) -> tuple[float, float] | None:
        """The range of factors by which the bias can have moved beside the weights, if any."""
        low, high = -np.inf, np.inf
        for k, unit in zip(found, units or [1.0] * len(found), strict=True):
            least, most = self.bias_range(k, noise)
            low, high = max(low, least / unit), min(high, most / unit)
        return (low, high) if low <= high else None

    def bias_range(self, k: Counts, noise: float) -> tuple[float, float]:
        total, slack = k.c @ k.rows[:, -1], k.slack.sum()
        error = noise + self.precision.absolute + self.precision.relative * abs(k.bias)
        if abs(total) <= 2 * slack:
            return -np.inf, np.inf
        ends = [(k.bias + e) / (total + s) for e in (-error, error) for s in (-slack, slack)]
        return min(ends), max(ends)

    @cached_property
    def bias_steps(self) -> tuple[float, float]:
        """The narrowest range that one small input gives, in units of R² if the step is large."""
        ranges = []
        for asked, k in self.counted:
            if (len(asked.t) < 40 and asked.X.shape[1] < 9) or len(self.counted) < 30:
                trusted = is_long(asked) or not (self.spread or self.is_unit)
                ends = self.bias_range(k, self.bias_spread) if trusted else (-np.inf, np.inf)
                ranges.append(np.array(ends) / self.bias_unit(asked))
        low, high = min(ranges, key=np.ptp, default=(-np.inf, np.inf))
        return float(low), float(high)

    def bias_unit(self, case: Case) -> float:
        return bias_factor(case, "R²") if self.large_bias_step else 1.0

    @cached_property
    def bias_step(self) -> float | str:
        low, high = self.bias_steps
        if not self.evidence.has_bias():
            return 0.0
        if self.large_bias_step:
            return "R²"
        return 1.0 if low <= 1 <= high or low <= 0 else float(f"{(low + high) / 2:.4g}")

    def is_whole(self, k: Counts, unit: float) -> bool:
        error = 3 * self.noise / (LARGE * unit if not self.scaled else unit) + 2e-4
        multiples = k.c / unit
        off = np.abs(multiples - np.round(multiples))
        return bool((off <= k.slack / unit + error * np.abs(multiples)).all())

    def total(self, name: str) -> float | None:
        """How many steps' worth was added on an input that outlasts any cap."""
        found = [k.c.sum() for c, k in self.counted if c.id == name]
        return found[0] / self.steps[-1] if found and self.steps else None

    def budget(self, n: int, steady: bool) -> tuple[float, float]:
        """The passes over n rows, and the corrections, that the target has shown it will make."""
        two, eight, padded = map(self.total, ("counter-2", "counter-8-rows", "counter-32-rows"))
        counters = [self.evidence.answers[c].fault for c in self.evidence.having("inseparable")]
        if "hang" in counters or "memory" in counters:
            return MOST_PASSES, np.inf
        if two is None or two < 4.5 or padded is None or padded < 0.8 * two:
            # The cap may be on visits, and a row that is drawn at random may long be missed.
            visits = max(two or 0, 200) if steady else 200
            return min(visits / n - 12 * (n > 8), MOST_PASSES if steady else LEAST_PASSES), 100
        if not steady:
            return LEAST_PASSES, 100
        if eight and eight > 2 * two:
            return np.clip(two / 2, LEAST_PASSES, MOST_PASSES), np.inf
        return MOST_PASSES, max(two, 20)

    def margin(self) -> float:
        """No margin is greater than the least that a finished run was left with."""
        easy: list[Pair] = [(c, a) for c, a in self.pairs if c.role == "plain"]
        least = [(c.Y @ a).min() for c, a in easy if len(easy) < 20 or c.id[:4] in ("pair", "obtu")]
        return float(min((margin for margin in least if margin > 0), default=0.0))
