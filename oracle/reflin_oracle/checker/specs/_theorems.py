"""What is true of a perceptron's answers in any order, and with any decay, pocket or average."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...textbook._rule import Conventions
from .._case import LARGE, Case
from .._precision import shortest
from .._replay import LEAST_CAP
from .._spec import Outcome, Version, holds
from ._paths import bias_step_words
from ._traits import Counts, Traits, counts

LARGEST_START = 50  # that is allowed for in any weight, beyond what unused features show
UNBOUNDED = 1e30  # far beyond any separator of the easy inputs
SHUFFLED = "shuffled, or another order than the rows'"


class Theorems:
    def __init__(self, traits: Traits, usual: Conventions) -> None:
        self.traits, self.precision = traits, traits.precision
        self.weights = traits.evidence.weights
        self.is_fixed, self.batch = usual.step == "fixed", usual.order == "batch"
        start = min(LARGEST_START + 4 * np.abs(traits.unused).max(initial=0), LARGE / 100)
        self.error = 0.0 if traits.has_no_start else float(start)
        sizes = np.array([(abs(a[-1]), np.abs(a[:-1]).max()) for _, a in traits.pairs])
        bias, w = sizes.reshape(-1, 2).max(axis=0, initial=0)
        # Whether its bias and an unknown start are negligible beside long samples.
        is_small = traits.has_no_start or (self.is_fixed and w > 10 * self.error)
        self.is_drowned = bool(is_small and bias < LARGE / 10 and bias <= w)

    def counts(self, case: Case, a: np.ndarray, bias_step: float = 0) -> Counts | None:
        """None unless they are well known."""
        size = np.abs(a[: None if bias_step else -1]).max()
        is_clear = size > 10 * (self.error + self.precision.absolute)
        return counts(case, a, self.precision, self.error, bias_step) if is_clear else None

    def _counted(self, *roles: str) -> dict[Case, Counts]:
        return {c: k for c, a in self.weights(*roles) if (k := self.counts(c, a)) and k.spanned}

    def _is_along(self, a: np.ndarray, rows: np.ndarray) -> bool:
        precision = replace(self.precision, absolute=self.precision.absolute + self.error)
        return any(precision.along(a[:-1], y[:-1]) for y in rows)

    def judge(self, case: Case, a: np.ndarray) -> Iterator[Outcome]:
        if not self.is_fixed and case.role == "plain":
            # A factor of at most 2 never takes the weights further from a separator.
            problem = "The weights grow without bound on separable data, as with a factor above 2."
            yield holds("rule", np.abs(a).max() < UNBOUNDED, problem)
        if self.traits.is_unit and not (case.is_long and a[1:-1].any()):
            return  # at unit length, a start along the first axis looks like a correction
        is_moved = np.abs(a[:-1]).max() > 10 * (self.error + self.precision.absolute)
        if case.role == "probe" and self.is_fixed and self.is_drowned and case.is_long and is_moved:
            yield from self._one_step(case, a)
        if case.role == "own" or not (k := self.counts(case, a)):
            return
        problem = "The weights are not the start plus positive multiples of the samples t·x."
        yield holds("rule", k.is_positive, problem)
        if self.is_steady and len(case.t) == 2:
            problem = "Its rate is fixed, yet these weights are no sum of whole corrections."
            yield holds("rule", k.is_whole(self.rates[0], 0.01), problem)
        if self.rates and case.role == "blocks" and self.is_drowned and not self.batch:
            # As in Novikoff's proof, correcting a mistake adds at most (η‖y‖)² to ‖a‖².
            most = 2 * self.rates[-1] * (k.c + k.slack) @ (k.rows**2).sum(axis=1)
            length = np.linalg.norm(a[:-1]) - (self.error + self.precision.slack(a)) * len(a) ** 0.5
            problem = "The weights are longer than corrections of mistakes can make them."
            yield holds("rule", length <= np.sqrt(most), problem)

    def _one_step(self, case: Case, a: np.ndarray) -> Iterator[Outcome]:
        """A tie rule may leave one class out of a batch, and a start any rows."""
        sums = np.array(
            [case.Y[rows].sum(axis=0) for rows in (case.t > 0, case.t < 0, case.t != 0)]
        )
        single, summed = self._is_along(a, case.Y), self._is_along(a, sums)
        problem = "One step settles this input, but the weights are not what one step adds."
        if not self.batch:
            name = "the batch rule under a single-sample name" if summed else None
            yield holds("rule", single, problem, name)
        elif self.traits.has_no_start:
            name = "the single-sample rule under the batch name" if single else None
            yield holds("rule", summed, problem, name)

    @cached_property
    def rates(self) -> list[float]:
        """What it adds of each row that needs one correction, the least first."""
        found = self._counted("opposed").values() if self.is_fixed else ()
        return sorted(c for k in found for c in k.c[k.c > 4 * k.slack] if not self.traits.is_unit)

    @cached_property
    def is_steady(self) -> bool:
        """Whether long rows that are corrected again and again are added whole numbers of times."""
        found = self._counted("opposed", "brief", "counter").values() if self.rates else ()
        share = 4 * self.precision.relative
        told = (k for k in found if (k.slack + share * k.c).max() < self.rates[0] / 8)
        is_repeated = any(k.c.max() > 2.5 * self.rates[-1] for k in told)
        return is_repeated and all(k.is_whole(self.rates[0], share) for k in found)

    @cached_property
    def _is_always_whole(self) -> bool:
        """A decay or an average may give whole numbers on one input by chance."""
        found = self._counted("opposed", "brief", "plain").values()
        return bool(self.rates) and all(k.is_whole(self.rates[0], 0.01) for k in found)

    def corrections(self, case: Case, a: np.ndarray) -> np.ndarray | None:
        """How many it has made of each row, if these weights are a sum of whole ones."""
        step = self._bias_line[1] if self._bias_line and self._has_no_first_bias else 0
        k = self.counts(case, a, 0 if case.is_long else step) if self.rates else None
        is_brief = case.role == "brief" and self._is_always_whole
        if not (k and k.spanned and (self.is_steady or is_brief)):
            return None
        return k.c / self.rates[-1] if k.is_whole(self.rates[0], 0.01) else None

    @cached_property
    def most_passes(self) -> float:
        """That it makes on two rows, unless it may return earlier weights, as a pocket does."""
        pairs = [(case, a) for case, a in self.traits.pairs if len(case.t) == 2]
        made = {case: x for case, a in pairs if (x := self.corrections(case, a)) is not None}
        capped = [x.sum() for case, x in made.items() if case.role == "counter"]
        return max(x.max() for x in made.values()) if min(capped, default=0) > LEAST_CAP[0] else 0

    @cached_property
    def is_in_order(self) -> bool | None:
        """Whether the first row to be corrected is always the first of its class."""
        if self.batch or not (self.traits.has_no_start and self.is_drowned):
            return None
        firsts = ((c.Y[[c.t.argmax(), c.t.argmin()]], a) for c, a in self.weights("probe"))
        return all(self._is_along(a, rows) for rows, a in firsts)

    @cached_property
    def _still_biases(self) -> set[float]:
        return {float(f"{a[-1]:.4g}") for _, a in self.weights("still")}

    @cached_property
    def _bias_line(self) -> tuple[float, float] | None:
        """The bias's start and its step, if that start is the same on every input."""
        is_known = self.traits.has_no_start and self.is_drowned and not self.traits.is_unit
        found = [k for c, k in self._counted().items() if len(c.t) <= 8] if is_known else []
        if len(found) < 3 or len(self._still_biases) > 3:
            return None
        table = np.array([np.array([1, k.net, k.bias]) / k.slack.sum() for k in found])
        first, step = np.linalg.lstsq(table[:, :2], table[:, 2])[0]
        return first, step

    @property
    def _has_no_first_bias(self) -> bool:
        return bool(
            self._bias_line and self.rates and abs(self._bias_line[0]) < self.rates[0] / 100
        )

    def flaws(self) -> Iterator[tuple[Case, Outcome]]:
        plain = self.weights("plain")
        if len({a[-1] for _, a in plain}) == 1 < len(plain) and plain[0][1][-1]:
            problem = "The bias is the same on every input."
            yield plain[-1][0], Outcome("rule", problem, "the bias is never updated")
        if self.traits.evidence.has_bias() and not self.traits.is_unit:
            for case, k in self._counted("plain", "opposed", "brief", "blocks", "tug").items():
                if not self._keeps_step(case, k):
                    yield case, Outcome("rule", "The bias has not moved in step with the weights.")
        # A later correction is no larger, unless the first was at a tie and so was halved.
        opposed = self._counted("opposed") if self.is_in_order and self.is_fixed else {}
        gaps = [(k.c[1] - k.c[0], 2 * k.c[0] - k.c[1], k.slack.sum()) for k in opposed.values()]
        if len(gaps) > 1 and all(min(over, under) > slack for over, under, slack in gaps):
            problem = "Both rows need one correction, but the first has shrunk by the end."
            yield next(iter(opposed)), Outcome("rule", problem, "the weights decay")
        # On rows at right angles, no correction touches the margin of another row.
        squares = [(c, c.Y @ a) for c, a in self.weights("square") if a.any()]
        landed = [c for c, m in squares if np.abs(m).min() < 1e-12 * np.abs(m).max()]
        if len(landed) > 2:
            problem = "Its corrections only bring a sample to the boundary, and never across it."
            yield landed[0], Outcome("rule", problem)
        alike = [(x, y) for x, y in pairwise(squares) if x[0].X.shape == y[0].X.shape]
        if self.traits.has_no_start and alike and all((y[1] < x[1] / 2).all() for x, y in alike):
            problem = "A longer sample gains less from its correction than a shorter one does."
            yield alike[0][1][0], Outcome("rule", problem)

    def _keeps_step(self, case: Case, k: Counts) -> bool:
        """The bias moves by one positive multiple of Σ c_i·t_i."""
        slack = k.slack.sum()
        if not self._bias_line:
            is_start = abs(k.bias) <= 4 * max(map(abs, self._still_biases), default=np.inf)
            return is_start or abs(k.net) <= slack or k.bias * k.net > 0 or not case.is_long
        first, step = self._bias_line
        error = self.precision.slack(np.array(k.bias)) + 0.01 * (abs(first) + abs(step * k.net))
        return step > 0 and abs(k.bias - first - step * k.net) <= error + 4 * step * slack

    def describe(self, version: Version) -> None:
        if self._has_no_first_bias or self.traits.unused.any():
            zeros = self._has_no_first_bias
            version.note("start", "zeros" if zeros else "not zeros", usual=zeros)
        if self.is_steady and np.isclose(self.rates[0], self.rates[-1], 0.01):
            version.note("rate", rate := f"{self.rates[-1]:.3g}", usual=rate == "1")
            version.note("decay", "fixed", usual=True)
        elif self.rates and not self.is_steady:
            version.note("rate", "the steps vary in size, or the weights are averaged or kept")
        if self._bias_line and (step := shortest(self._bias_line[1], self._bias_line[1] / 100)) > 0:
            version.note("bias step", bias_step_words(step, ""), usual=step == 1)
