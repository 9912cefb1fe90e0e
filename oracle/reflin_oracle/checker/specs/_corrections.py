"""A perceptron that cannot be replayed, held to what is true in any order and from any start."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .._answers import Answer
from .._case import LARGE, Case, Draw
from .._spec import Outcome, Version, holds
from ._replay import STOPS_EARLY
from ._rule import Rule
from ._traits import LEAST_PASSES, MOVED, Counts, Traits, is_long

BATCH_AS_SINGLE = "the batch rule under a single-sample name"
SINGLE_AS_BATCH = "the single-sample rule under the batch name"
UNSEPARATED = "The data is separable, but these weights put a sample on the wrong side."
TRIALS = 10


class Corrections(Version):
    """What every perceptron does: it adds its mistakes, and enough of them separate the data."""

    whole = False  # the weights are a sum of whole numbers of samples, so they are no average
    steady = False  # and every correction has one size

    def __init__(self, traits: Traits) -> None:
        super().__init__(traits.evidence)
        self.traits = traits
        self.unchecked.append("Its path was not replayed, so not its ties or its margin.")
        if traits.spread or traits.bias_spread:
            self.unchecked.append("Its start is not known. Give it as `start` in each reply.")
        if all(answer.trace is None for answer in self.evidence.answers.values()):
            self.unchecked.append("Single corrections were not seen. Give them as `trace`.")
        varies = self.evidence.differ("cloud-3", "cloud-3-again")
        self.note("path", "differs from run to run" if varies else "fits no known rule")
        zeros = not (traits.spread or traits.bias_spread or traits.measured or traits.told)
        self.note("start", "zeros" if zeros else "not zeros", usual=zeros)
        if traits.unused.size and np.abs(traits.unused).max() > 20 * MOVED:
            case = next(c for c, a in traits.pairs if np.abs(a[:-1][~c.X.any(0)]).sum() > MOVED)
            self.flaws.append((case, Outcome("rule", "A feature that is always 0 gains weight.")))

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if case.role == "inseparable":
            return
        if answer.a is not None:
            if not self.traits.may_not_move(case, answer.a):
                yield from self.judge_weights(case, answer, answer.a)
            yield from self._judge_trace(case, answer)
            if self.precision.separates(case, answer.a):
                yield Outcome("separates")
                return
            if not answer.a.any() and self.traits.noise:
                return  # rounded away, or a strict test has come to rest on zero
        if case.role in ("plain", "blocks", "probe", "opposed", "square") and self._must_separate(
            case
        ):
            problem = "It gives up on separable data." if answer.a is None else UNSEPARATED
            brief = 0 < (self.traits.total("counter-2") or 0) < 4.5
            yield Outcome("separates", problem, STOPS_EARLY if brief else None)

    def judge_weights(self, case: Case, answer: Answer, a: np.ndarray) -> Iterable[Outcome]:
        if k := self.traits.counts(case, a, answer):
            yield from self.judge_span(k)

    def judge_span(self, k: Counts) -> Iterator[Outcome]:
        if (k.c > 4 * k.slack).any() or not k.spanned or (k.c < -k.slack).any():
            problem = "The weights are not the start plus positive multiples of the samples t·x."
            yield holds("rule", k.spanned and (k.c >= -k.slack).all(), problem)

    def like_it(self) -> Iterator[Rule]:
        """Rules among which the target's should be."""
        raise NotImplementedError

    def _must_separate(self, case: Case) -> bool:
        """Whether rules like the target's, in any order and from its starts, need half its cap."""
        traits, draw = self.traits, Draw(0)
        passes, corrections = traits.budget(len(case.t), self.steady)
        if passes < 4 or (centre := traits.start(case)) is None:
            return False
        spreads = np.append(np.full(case.X.shape[1], traits.noise), traits.bias_spread)
        for seed in range(TRIALS):
            for rule in self.like_it():
                if seed and rule.order != "shuffle" and not spreads.any():
                    continue
                start = centre + spreads * draw.uniform(1, len(spreads))[0]
                path = rule.path(case, start, int(passes / 2) + 1, seed)
                ends = [path.a[-1]]
                if not self.whole and rule.step == "fixed" and rule.order == "shuffle":
                    held = np.diff(path.effort[:, 2], append=len(case.t) * passes)
                    ends.append(held @ path.a)  # it may return an average
                slow = not (path.ended or rule.margin) or path.effort[-1, 1] > corrections / 2
                if slow or any((case.Y @ a <= 0).any() for a in ends):
                    return False
        return True

    def _steps_of(
        self, case: Case, trace: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """The weights before each change, and the row that was added, if it is one."""
        found = []
        for before, after in pairwise(trace[:200]):
            slack = 2 * self.precision.slack(np.append(before, after))
            if np.abs(change := (after - before)[:-1]).max() > 10 * slack:
                F = case.Y[:, :-1]
                sizes = np.maximum(F @ change, 0) / np.maximum((F * F).sum(axis=1), 1e-300)
                rows = case.Y[np.abs(change - sizes[:, None] * F).max(axis=1) <= 2 * slack]
                found.append((before, rows[(rows @ before).argmin()] if len(rows) else None))
        return found

    @cached_property
    def _traces_corrections(self) -> bool:
        """Otherwise its trace is of whole passes."""
        answers = ((c, self.evidence.answers[c].trace) for c, _ in self.traits.pairs if not c.fresh)
        steps = [s for c, trace in answers if trace is not None for s in self._steps_of(c, trace)]
        return len(steps) > 20 and all(row is not None for _, row in steps)

    def _judge_trace(self, case: Case, answer: Answer) -> Iterator[Outcome]:
        if answer.trace is not None and self._traces_corrections and not self.traits.scaled:
            for before, row in self._steps_of(case, answer.trace):
                bar = self.traits.margin() + self.precision.score_slack(before, case.X).max()
                if row is None or (row @ before > bar and self.steady):
                    yield Outcome("rule", "Its trace shows a step that corrects no mistake.")
                    return


class FixedStep(Corrections):
    def __init__(self, traits: Traits, batch: bool) -> None:
        super().__init__(traits)
        self.batch, self.unit = batch, min(traits.steps, default=0.0)
        long = [(c, k) for c, k in traits.counted if is_long(c) or traits.scaled]
        small = [k for c, k in long if len(c.t) <= 8 or batch]
        self.steady = bool(self.unit) and all(traits.is_whole(k, self.unit) for k in small)
        # Corrections in the first pass say nothing of a rate that falls from pass to pass.
        self.whole = self.steady = self.steady and not traits.is_unit
        self.steady &= any(k.c.max() > 3.5 * self.unit for k in small)
        self._describe()
        self.flaws += self._flaws()

    def _describe(self) -> None:
        steps, step = self.traits.steps, self.traits.bias_step
        if self.steady:
            self.note("rate", f"{steps[-1]:.3g}", usual=abs(steps[-1] - 1) < 1e-3)
            self.note("decay", "fixed", usual=True)
        elif steps:
            self.note("rate", "the steps vary in size, or the weights are averaged or rescaled")
        if not self.batch and not self._in_order():
            self.note("order", "shuffled, or another order than the rows'")
        if step:
            words = f"{step} times the rate".removeprefix("1.0 times ")
            self.note("bias step", words, usual=step == 1)

    def _flaws(self) -> Iterator[tuple[Case, Outcome]]:
        traits, (low, high) = self.traits, self.traits.bias_steps
        long = [(c, a) for c, a in traits.pairs if is_long(c)]
        if long and all(np.abs(a).max() < 1e-3 + 10 * traits.noise for _, a in long):
            problem = "Long samples leave the weights small, so the increment is not fixed."
            yield long[0][0], Outcome("rule", problem)
            return
        if self.evidence.has_bias() and not traits.scaled and (high <= 0 or low <= 0 < high < 0.01):
            case = min(
                traits.counted, key=lambda p: np.ptp(traits.bias_range(p[1], traits.bias_spread))
            )[0]
            idle = all(abs(k.bias) <= traits.bias_spread for _, k in traits.counted)
            name = "the bias is never updated" if idle else None
            yield case, Outcome("rule", "The bias does not follow the corrected samples.", name)
        opposed = [(c, k) for c, k in traits.counted if c.role == "opposed" and k.c.min() > 0]
        if (
            opposed
            and not traits.noise
            and self._in_order()
            and all(1.0005 < k.c[1] / k.c[0] < 1.9 for _, k in opposed)
        ):
            problem = "Both rows need one correction, but the first has shrunk by the end."
            yield opposed[0][0], Outcome("rule", problem, "the weights decay")
        moved = [(c, a) for c, a in self.evidence.weights("probe") if np.abs(a).max() > MOVED]
        singly = all(any(self._is_multiple(a, y) for y in c.Y) for c, a in moved)
        if self.batch and singly and len(moved) > 2 and moved[-1][0].fresh:
            problem = "Many of these rows are mistakes at once, but it adds only one."
            yield moved[-1][0], Outcome("rule", problem, SINGLE_AS_BATCH)
        if unfinished := self._stopped_early():
            yield (
                unfinished,
                Outcome("separates", f"{UNSEPARATED} No cap explains it.", STOPS_EARLY),
            )

    def _stopped_early(self) -> Case | None:
        """A pass corrects each of two rows once at most, and an unfinished run one at least."""
        pocket = (self.traits.total("counter-2") or 0) < 4.5
        if not self.steady or self.batch or pocket or not self.traits.bias_step:
            return None
        step, known = self.traits.steps[-1], not (self.traits.noise or self.traits.bias_spread)
        pairs = [(c, a) for c, a in self.traits.pairs if len(c.t) == 2 and known]
        factor = self.traits.bias_step
        cap, unfinished = float(LEAST_PASSES), {}
        for case, a in pairs if not isinstance(factor, str) else ():
            if (start := self.traits.start(case)) is not None:
                moves = case.Y * np.append(np.ones(case.X.shape[1]), factor)
                counts = np.linalg.lstsq(moves.T, (a - start) / step)[0]
                cap = max(cap, 0.9 * counts.max())
                if not self.precision.separates(case, a) and a.any():
                    unfinished[case] = counts.sum()
        return next((case for case, made in unfinished.items() if made < cap - 0.5), None)

    def _in_order(self) -> bool:
        """Whether the first row to be corrected is always the first of its class."""
        return all(
            any(self._is_multiple(a, c.Y[c.t == label][0]) for label in (1, -1))
            for c, a in self.evidence.weights("probe")
            if any(self._is_multiple(a, y) for y in c.Y)
        )

    def _is_multiple(self, a: np.ndarray, y: np.ndarray) -> bool:
        return bool(replace(self.precision, absolute=self.traits.noise).along(a[:-1], y[:-1]))

    def judge_weights(self, case: Case, answer: Answer, a: np.ndarray) -> Iterable[Outcome]:
        traits = self.traits
        if case.role == "probe" and not (traits.large_bias_step or traits.scaled):
            yield from self._judge_single_correction(case, a)
        # Rescaled weights hide the size of a start, which only long samples then drown.
        trusted = is_long(case) or self.steady or not (traits.unused.any() or traits.is_unit)
        if not trusted or not (k := traits.counts(case, a, answer)):
            return
        yield from self.judge_span(k)
        if self.steady and (k.slack < self.unit / 4).all():
            problem = "The rate is fixed, yet the weights are no sum of whole numbers of samples."
            yield holds("rule", traits.is_whole(k, self.unit), problem)
        if not traits.scaled and self.evidence.has_bias():
            ends = np.outer(
                traits.bias_steps, k.c @ k.rows[:, -1] + k.slack.sum() * np.array([-1, 1])
            )
            ends = ends * traits.bias_unit(case)
            error = traits.bias_spread + self.precision.slack(np.array([k.bias, 1e-9]))
            if np.isfinite(ends).all():
                problem = "The bias has not moved in step with the weights."
                yield holds("rule", ends.min() - error <= k.bias <= ends.max() + error, problem)
        if is_long(case) and not traits.large_bias_step:
            yield from self._judge_long(case, a, k)

    def _judge_long(self, case: Case, a: np.ndarray, k: Counts) -> Iterator[Outcome]:
        each = k.c / k.copies
        if not self.batch and case.role == "blocks" and (many := each[k.copies > 4]).size > 1:
            alike = many.min() > 0 and np.isclose(each, many[0], 1e-3, 0).sum() > len(each) / 2
            problem = "One correction settles all the copies of a row, but it adds every copy."
            yield holds("rule", not alike or k.copies.min() > 1, problem, BATCH_AS_SINGLE)
        if self.batch and case.role == "blocks":
            levels = np.sort(each)
            gaps = np.diff(levels) > 2 * k.slack.max() + 1e-3 * levels[-1]
            yield holds("rule", gaps.sum() <= 3, "A step does not add every mistake alike.")
        elif self.steady and not self.batch:
            # A correction of a mistake adds at most (rate·‖y‖)² to ‖a‖².
            most = self.traits.steps[-1] * (k.c + k.slack) @ (k.rows**2).sum(axis=1)
            length = np.linalg.norm(a[:-1]) - 2 * np.sqrt(len(a)) * (self.traits.noise + MOVED)
            problem = "The weights are longer than corrections of mistakes can make them."
            yield holds("rule", length <= 1.01 * np.sqrt(most), problem)

    def _judge_single_correction(self, case: Case, a: np.ndarray) -> Iterator[Outcome]:
        """Any one correction settles these rows. A tie rule may leave one class out of a batch."""
        if (start := self.traits.start(case)) is None or (self.batch and self.traits.spread):
            return
        added = a - start
        if np.abs(added[:-1]).max() > 10 * self.traits.noise + 1e-3:
            scores = case.Y[:, :-1] @ start[:-1]
            ties = (case.t > 0, case.t < 0, case.t != 0)
            sums = [case.Y[(scores < 0) | (tie & (scores == 0))].sum(axis=0) for tie in ties]
            single, batch = (any(self._is_multiple(added, y) for y in ys) for ys in (case.Y, sums))
            other = SINGLE_AS_BATCH if self.batch else BATCH_AS_SINGLE
            name = other if (single if self.batch else self._is_multiple(added, sums[2])) else None
            problem = "One step settles this input, but the weights are not what one step adds."
            yield holds("rule", batch if self.batch else single, problem, name)

    def like_it(self) -> Iterator[Rule]:
        traits = self.traits
        rate = self.unit or traits.spread / 100 or 1 / LARGE
        rule = Rule("batch" if self.batch else "shuffle", rate=rate, bias_step=traits.bias_step)
        kinds = [rule, replace(rule, margin=traits.margin())]
        if not self.steady:
            kinds += [replace(kind, decay="pass" if self.whole else "correction") for kind in kinds]
        if self.batch and not self.steady:
            kinds += [replace(kind, order="batch/n") for kind in kinds]
        return iter(kinds)
