"""What is true of a perceptron's answers in any order, and of where its run may end."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, product
from typing import Any

import numpy as np

from ...textbook._rule import Conventions
from .._case import LARGE, Case, Draw
from .._spec import Outcome, holds
from ._paths import Model
from ._replay import LEAST_CAP
from ._traits import ZEROS, Start, Traits, counts

LARGEST_START = 50  # that is allowed for, in any weight, where the start is not known
UNBOUNDED = 1e30  # far beyond any separator of the easy inputs
SHUFFLED_CAP, ORDERS_TRIED = 10, 8


class Theorems:
    def __init__(self, traits: Traits, usual: Conventions, start: Start = ZEROS) -> None:
        self.traits, self.usual, self.start = traits, usual, start
        self.precision, self.batch = traits.precision, usual.order == "batch"

    def _origin(self, case: Case) -> np.ndarray:
        return np.asarray(self.start.of(case, None))

    def _added(self, case: Case, a: np.ndarray) -> tuple[np.ndarray, float] | None:
        """What the corrections have added, and how well that is known; None if not well."""
        origin = self._origin(case)
        error = self.precision.slack(np.append(a[:-1], origin[:-1]))
        error += LARGEST_START * (not self.traits.has_no_start)
        added = a - origin
        return (added, error) if np.abs(added[:-1]).max() > 10 * error else None

    def judge(self, case: Case, a: np.ndarray) -> Iterator[Outcome]:
        if case.role == "own" or not (found := self._added(case, a)):
            return
        added, error = found
        if case.role == "plain" and self.usual.step != "fixed":
            # A factor of at most 2 never takes the weights further from a separator.
            problem = "The weights grow without bound on separable data, as with a factor above 2."
            yield holds("rule", np.abs(a).max() < UNBOUNDED, problem)
        if case.role == "probe" and self.usual.step == "fixed":
            yield from self._one_step(case, added, error)
        if not (k := counts(case, added, error)):
            return
        problem = "The weights are not the start plus positive multiples of the samples t·x."
        yield holds("rule", k.spanned and (k.c >= -k.slack).all(), problem)
        if self._rate and case.role == "blocks" and not self.batch and self.start is ZEROS:
            # As in Novikoff's proof, correcting a mistake adds at most (η‖y‖)² to ‖a‖².
            most = 2 * self._rate * (k.c + k.slack) @ (k.rows**2).sum(axis=1)
            length = np.linalg.norm(added[:-1]) - error * np.sqrt(len(a))
            problem = "The weights are longer than corrections of mistakes can make them."
            yield holds("rule", length <= np.sqrt(1.01 * most), problem)

    def _one_step(self, case: Case, added: np.ndarray, error: float) -> Iterator[Outcome]:
        """A tie rule may leave one class out of a batch, and a start any rows."""
        precision = replace(self.precision, absolute=error)
        sums = [case.Y[rows].sum(axis=0) for rows in (case.t > 0, case.t < 0, case.t != 0)]
        single, summed = (
            any(precision.along(added[:-1], y[:-1]) for y in ys) for ys in (case.Y, sums)
        )
        problem = "One step settles this input, but the weights are not what one step adds."
        if not self.batch:
            yield holds(
                "rule",
                single,
                problem,
                "the batch rule under a single-sample name" if summed else None,
            )
        elif self.traits.has_no_start:
            yield holds(
                "rule",
                summed,
                problem,
                "the single-sample rule under the batch name" if single else None,
            )

    @cached_property
    def _rate(self) -> float | None:
        """The most that it adds of a row that needs one correction."""
        found = [k.c.max() for _, k, _ in self.traits.counted(self.start, "opposed")]
        # A start may have both rows right already, and then nothing was added.
        found = [c for c in found if self.traits.has_no_start or c * LARGE > 10 * LARGEST_START]
        is_plain = self.usual.step == "fixed" and not self.traits.is_unit
        return max(found, default=None) if is_plain else None

    @cached_property
    def _still_biases(self) -> set[float]:
        return {float(f"{a[-1]:.4g}") for _, a in self.traits.evidence.weights("still")}

    @cached_property
    def bias_line(self) -> tuple[float, float] | None:
        """The bias's start and its step, if that start is the same on every input."""
        biases, traits = self._still_biases, self.traits
        if not (traits.has_no_start and len(biases) <= 3) or traits.is_unit:
            return None
        is_large = max(abs(a[-1]) for _, a in traits.pairs) > LARGE / 100
        found = [(k, b) for c, k, b in traits.counted(self.start) if k.spanned and len(c.t) <= 8]
        if is_large or len(found) < 3:  # it moves by R², or the like
            return None
        table = np.array([np.array([1, k.net, b]) / (k.slack.sum() + 1e-300) for k, b in found])
        first, step = np.linalg.lstsq(table[:, :2], table[:, 2])[0]
        return first, step

    def of_the_bias(self) -> Iterator[tuple[Case, Outcome]]:
        """It moves by one positive multiple of Σ c_i·t_i."""
        if not self.traits.evidence.has_bias() or self.traits.is_unit:
            return
        spread = 4 * max(map(abs, self._still_biases), default=np.inf)
        for case, a in self.traits.evidence.weights("plain", "opposed", "blocks", "tug"):
            if not (found := self._added(case, a)) or not (k := counts(case, *found)):
                continue
            bias, slack = found[0][-1], k.slack.sum()
            if self.bias_line:
                first, step = self.bias_line
                error = self.precision.slack(a[-1:]) + 1e-2 * (abs(first) + abs(step * k.net))
                fits = step > 0 and abs(bias - first - step * k.net) <= error + 4 * step * slack
            else:
                fits = (
                    abs(bias) <= spread
                    or abs(k.net) <= slack
                    or bias * k.net > 0
                    or not case.is_long
                )
            if not fits and k.spanned:
                yield case, Outcome("rule", "The bias has not moved in step with the weights.")
                return

    @cached_property
    def corrections(self) -> dict[Case, np.ndarray]:
        """How often each of two rows was corrected, if the weights are the last of a fixed rate."""
        line, rate, found = self.bias_line, self._rate, {}
        if not (line and rate and abs(line[0]) < 1e-2 * rate) or self.start is not ZEROS:
            return {}
        for case, a in (pair for pair in self.traits.pairs if len(pair[0].t) == 2):
            moves = rate * case.Y * np.append(np.ones(case.X.shape[1]), line[1])
            found[case] = np.linalg.lstsq(moves.T, a)[0]
        small = [c for case, c in found.items() if not case.is_long]
        counted = [c.sum() for case, c in found.items() if case.role == "counter"]
        is_whole = all(np.allclose(c, np.round(c), 1e-2, 0.05) for c in small)
        return found if is_whole and min(counted, default=0) > LEAST_CAP[0] else {}

    @cached_property
    def has_whole_counts(self) -> bool:
        """Unless some weights are no sum of whole corrections at the rate that was measured."""
        if not (self._rate and self.traits.has_no_start):
            return True
        found = [k for _, k, _ in self.traits.counted(self.start, "plain") if k.spanned]
        times = [(k.c / self._rate, k.slack / self._rate) for k in found]
        return all((np.abs(c - c.round()) <= slack + 1e-2 * (1 + c)).all() for c, slack in times)

    def must_separate(self, case: Case) -> bool:
        """Whether the twin needs under half of the least cap, in each of several orders.

        Its average, which a version may return, must separate by then too.
        """
        traits, n, d = self.traits, len(case.t), case.X.shape[1]
        is_fixed = self.usual.step == "fixed"
        if not (traits.has_no_start or (case.is_long and is_fixed and self._moves_far)):
            return False
        if n > 8 and not (self._passes_over_many and case.role == "blocks"):
            return False
        changes: list[dict[str, Any]] = (
            [{"decay": x} for x in ("", "correction")]
            if is_fixed
            else [{"rate": x} for x in (0.5, 1, 1.9)]
        )
        for seed, change in product(range(ORDERS_TRIED), changes):
            model = Model(replace(self.usual, **change), float(traits.evidence.has_bias()))
            shuffle = random.Random(seed).sample
            start = self._origin(case) + Draw(seed).uniform(1, d + 1)[0] * (not traits.has_no_start)
            path = model.path(
                case, start, SHUFFLED_CAP // 2 - 1, orders=(shuffle(range(n), n) for _ in count())
            )
            held = np.diff(path.effort[:, 2], append=n * SHUFFLED_CAP)
            if not path.ended or (case.Y @ (held @ path.a)).min() <= 0:
                return False
        return True

    @cached_property
    def _moves_far(self) -> bool:
        moved = [np.abs(a).max() for _, a in self.traits.evidence.weights("opposed", "blocks")]
        return max(moved, default=0) > 10 * LARGEST_START

    @cached_property
    def _passes_over_many(self) -> bool:
        """Whether its cap is on passes or on corrections, and not on the rows that it visits."""
        totals = {len(c.t): k.c.sum() for c, k, _ in self.traits.counted(self.start, "counter")}
        return len(totals) > 2 and totals[max(totals)] >= totals[2] / 2 > SHUFFLED_CAP / 2 * (
            self._rate or LARGE
        )
