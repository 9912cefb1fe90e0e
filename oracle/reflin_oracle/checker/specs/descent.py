"""Least squares by descent, and Widrow-Hoff, which descends one sample at a time.

It may stop short of the minimum, so its steps are judged if they can be seen, and else it is held
to what is true of any point on the way.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from ... import textbook
from .._answers import Answer
from .._case import Case, augmented
from .._evidence import Evidence
from .._precision import SINGLE
from .._replay import LEAST_CAP
from .._spec import Fault, Outcome, holds
from .._steps import Stepper, Stepping
from .._traces import Trace
from .._units import STANDARD, measures
from ..inputs import clouds
from . import least_squares
from ._descent_result import result
from ._direct import length, normal_matrix, printing
from ._momentum import WIDTH, independent_rows, is_elaborate
from ._pulls import DIVERGED, DIVERGES, FEW_ROWS, GROWS, STEPS, UNSEEN, Descending
from ._scalings import or_rescaled
from .least_squares import NOT_MINIMUM, NOT_MOVED_BACK, TARGETS, ZERO_ONE, Minimum, Problem

NEAR = 0.02  # of the way to the minimum: this close, any method of getting there is accepted
FAR = 0.8  # of the way still to go: then its weights do not even show its targets
STOPS_SHORT = "stops far from the minimum"
NOT_RETURNED = "Its steps are right, but the weights that come back are not those of its run."
TOO_WIDE = "It diverges, as a fixed rate may on this many features. Try a smaller rate."


def _detour(minimum: Minimum) -> float:
    """How far the answers lie from the straight ways to this minimum, and from its end."""
    total = 0.0
    for case, a in minimum.evidence.weights("plain"):
        G, right = normal_matrix(case), minimum.right(case, a)
        share = np.clip(a @ G @ right / (right @ G @ right), 0, 1)
        total += length(G, a - share * right) / (length(G, a) or 1) + (1 - share) / 4
    return total


class Descent(Stepping):
    def __init__(self, evidence: Evidence, single: bool) -> None:
        small = [c for c in evidence.having("plain") if not c.fresh and c.X.shape[1] > 1]
        super().__init__(evidence, small, STEPS)
        self.probes, self.single = evidence.weights(fresh=False), single
        fixed = (x for x in least_squares.formulas(evidence) if x.ridge is not None)
        reached = next((x for x in fixed if x.fits(fresh=False)), None) if self.probes else None
        self._is_elaborate = cache(self._reads_as_elaborate)
        if self.stepper.has_steps and not self.stepper.is_right and self._is_elaborate(0):
            self.stepper = Stepper(evidence, [], self._steps)
        self.converges, law = bool(reached), self.stepper.law
        self.law = law if isinstance(law, Descending) and self.stepper.is_right else None
        targets = [self.law.problem.targets] if self.law else TARGETS[:3]
        problems = [Problem(x, evidence.has_bias()) for x in targets]
        problems += [
            x._replace(lowered=0.5) for x in problems if x.targets == ZERO_ONE and self.law
        ]
        minima = (Minimum(evidence, problem) for problem in problems)
        # On an input with no noise for an order to stir up, what it leaves shows its pace.
        paces = evidence.weights("exact")[:3] or self.probes[:1]
        self.minimum = reached or min(
            minima, key=lambda x: (any(x.error(*pair)[0] > FAR for pair in paces), _detour(x))
        )
        self.cut, self.conventions = self.minimum.cut, dict(self.minimum.conventions)
        self.is_seen = bool(self.law) and self.stepper.is_returned
        self.confirmed = "replay" if reached else "steps" if self.is_seen else "properties"
        self.gauge = max(paces, key=lambda pair: self._speeds(pair[0])[0], default=None)
        self.slowest = max((self._left(*pair) for pair in paces), default=1.0)
        quiet = evidence.weights("exact")[:3] + self.probes * (not evidence.varies("backwards"))
        self.is_near = self.converges or max((self._left(*x) for x in quiet), default=1) < NEAR
        self._describe()
        self.flaws += self._flaws()

    def _reads_as_elaborate(self, n: int) -> bool:
        """Whether on so many rows it has momentum, a ridge or batches, which hide its steps."""
        d, *others = {case.X.shape[1] for case in self.evidence.answers}
        case = independent_rows(n, WIDTH if others else d)
        if (answer := self.evidence.ask(case)).fault == "missing":  # so it is taken to be
            wrongs = (x for case in self._surveyed for x in self.stepper.wrongs(case))
            return n > FEW_ROWS or (not n and all(x.move.number for x in wrongs))
        trace = self.stepper.trace(case, answer, far=True)
        return bool(trace and is_elaborate(case, trace.steps, self.precision))

    def _left(self, case: Case, a: np.ndarray | None) -> float:
        """The share of the way from zero to the minimum that it has not gone."""
        return np.inf if a is None else self.minimum.error(case, a)[0]

    def _describe(self) -> None:
        left = max((self._left(*pair) for pair in self.probes), default=1)
        if not self.converges:
            gone = (
                "near the minimum" if left < NEAR else f"at least {max(1 - left, 0):.0%} of the way"
            )
            self.note("stop", f"ends {gone}, at its own cap or tolerance")
            self.warnings += ["It ends far from the minimum. Give it more steps."] * bool(
                left > 0.5
            )
        if self.law:
            self._describe_steps(self.law)
        elif not self.converges:
            self.unchecked.append(f"It stops short, by steps that were not seen. {UNSEEN}")
            if self.evidence.varies("backwards"):
                self.note("path", "depends on the rows' order, or on its start")
            if all(np.isclose(a @ a, 1) for _, a in self.probes):
                self.doubt = f"Its weights have length 1, which hides how far it has gone. {UNSEEN}"
            is_far = self.slowest > FAR or 1 + 10 * self._unused < left < DIVERGED
            if is_far and (self.slowest < 1 or not self._is_batch_from_zero):
                self.doubt = f"It ends too far from the minimum to show much. {UNSEEN}"
        if (left > DIVERGED or not self.probes) and (self.law or not self.stepper.law):
            self.doubt = TOO_WIDE * all(c.X.shape[1] > 8 for c in self.evidence.answers)
        for case in (case for case in self.evidence.having("plain") if case.fresh):
            if not self._left(case, self.evidence.answers[case].a) < DIVERGED:
                self.warnings.append(
                    f"Its rate does not suit all data: it diverges on {case.id!r}."
                )
                break

    def _describe_steps(self, law: Descending) -> None:
        if any(trace.start.any() for trace in law.traces.values()) and not self.converges:
            self.note("start", "not zeros")
        moves = [(case, move) for case, move in law.shown() if move.number < 4]
        if law.takes != "one" or (self.converges and not self.single) or not moves:
            return
        in_turn = all(move.samples[0] == move.number for _, move in moves)
        words = "the rows in turn" if in_turn else "shuffled, or drawn at random"
        self.note("order", words, usual=in_turn and self.single)
        rates = np.array([(move.rate, (c.Y**2).sum(axis=1).max()) for c, move in moves])
        if np.allclose(rates.prod(axis=1), 1, 1e-2):
            self.note("rate", "1/max‖y‖²", usual=True)
            self.conventions.pop("stop", None)
        else:
            is_fixed = np.allclose(rates[:, 0], rates[0, 0], 1e-2)
            varying = "varies with the step or with the data"
            self.note("rate", f"{rates[0, 0]:.3g} at first" if is_fixed else varying)

    @cached_property
    def _unused(self) -> float:
        """The largest weight of a feature that is always 0, which only a start can give it."""
        found = (a[:-1][~case.X.any(axis=0)] for case, a in self.evidence.weights())
        return float(np.abs(np.concatenate([[0], *found])).max())

    @cached_property
    def _copes_with_any_scale(self) -> bool:
        return any(self._left(*pair) < 1 for pair in self.evidence.weights("steep"))

    @cached_property
    def _is_from_zero(self) -> bool:
        flipped = [(a, self.evidence.original(c)) for c, a in self.evidence.weights("flipped")]
        is_odd = all(x and self.precision.same(a[:-1], -x[1][:-1]) for a, x in flipped)
        return is_odd and not self._unused

    @cached_property
    def _is_batch_from_zero(self) -> bool:
        is_known = self.evidence.weights("backwards") and not self.evidence.varies("backwards")
        return bool(is_known and self._is_from_zero)

    def _flaws(self) -> Iterator[tuple[Case, Outcome]]:
        if not (self.is_near or self.law) and self.probes:
            if passes := self._replayed_cap():
                problem = f"Its weights are those of the rule after {passes} of its passes."
                yield self.probes[-1][0], Outcome("minimum", problem, STOPS_SHORT)
            elif name := self.minimum.diagnosis():
                yield self.probes[-1][0], Outcome("minimum", NOT_MINIMUM, name)
        if not (self.converges or self.law or self.evidence.varies("again")):
            yield from self._wrong_ways()
        for case, trace in self.law.traces.items() if self.law and not self.converges else ():
            if not self._is_returned(case, trace):
                yield case, Outcome("minimum", NOT_RETURNED)
        for case, _ in self.evidence.weights("flipped") * (not self.evidence.varies("flipped")):
            yield case, Outcome("minimum", "It gives the same weights when the labels are swapped.")
        for case, a in self.evidence.weights("exact") if not self.law else ():
            right = self.minimum.right(case, a)
            as_if_centred = np.append(right[:-1], right @ augmented(case.X).mean(axis=0))
            if np.abs(a - as_if_centred).max() < NEAR * np.abs(a - right).max() > NEAR**2:
                yield case, Outcome("minimum", NOT_MINIMUM, NOT_MOVED_BACK)
        turned = [(c, a, self.evidence.original(c)) for c, a in self.evidence.weights("backwards")]
        alike = {c: x and abs(a - x[1]).max() < 16 * SINGLE * abs(a).max() for c, a, x in turned}
        if any(alike.values()) and not self.precision.absolute:
            yield from self._unused_rows()
        is_batch = bool(alike) and all(alike.values())
        is_batch &= not (self.converges or self.precision.absolute)
        if self.single and self.law:
            # A batch of fixed size is the whole of a small input, so a tall one decides.
            tall = max(self.evidence.having("plain"), key=lambda case: len(case.t))
            answer, clean = self.evidence.answers[tall], [Outcome("steps")]
            is_batch = self.law.takes == "all" and self.stepper.outcomes(tall, answer) == clean
        if self.single and is_batch:
            problem = "Each step takes all the rows at once, where Widrow-Hoff takes one."
            yield self.probes[-1][0], Outcome("minimum", problem, "it is the batch descent")

    def _wrong_ways(self) -> Iterator[tuple[Case, Outcome]]:
        """On the "ends" inputs, any descent lowers both weights and raises the bias. The difference
        from its answer under swapped labels shows that, whatever fixed start it has."""
        pairs = ((self.evidence.original(case), a) for case, a in self.evidence.weights("ends"))
        moves = {first[0]: first[1] - a for first, a in pairs if first}
        ways = [("lower the first weight", 0, -1), ("lower the last weight", -2, -1)]
        ways += [("raise the bias", -1, 1)] * self.evidence.has_bias()
        for words, j, sign in ways if len(moves) > 1 else ():  # on one, its draws may miss a row
            if all(sign * a[j] <= -2 * self.precision.absolute for a in moves.values()):
                problem = f"On this input any descent must {words}, and this one does not."
                yield next(iter(moves)), Outcome("minimum", problem)

    def _unused_rows(self) -> Iterator[tuple[Case, Outcome]]:
        """On some inputs the first row and the last each have a feature that no other row has."""
        tall = [(case, a) for case, a in self.evidence.weights("exact") if len(case.t) > FEW_ROWS]
        ends = [(c, x) for c, a in tall if len(x := a[:-1][np.count_nonzero(c.X, axis=0) == 1])]
        if len(ends) > 1 and np.all([x == 0 for _, x in ends], axis=0).any():
            problem = "The weight of a feature that only one row has stays 0."
            yield ends[0][0], Outcome("minimum", problem, "a sample is left out")

    def _replayed_cap(self) -> int | None:
        """So few passes that they are a fault, if the twin gives its answers after as many."""
        ways = product(range(LEAST_CAP[0], 0, -1), ("batch", "cyclic"))  # at a low rate all fit
        for passes, order in ways if self.probes[0][0].X.size < 100 else ():

            def twin(case: Case, rate: float, order: str = order, passes: int = passes) -> Any:
                options: Any = {"rate": rate, "order": order, "max_steps": passes}
                return np.array(textbook.least_squares_descent(case.X, case.t, **options).a, float)

            (case, a), rate = self.probes[0], 1e-3
            for _ in range(8):  # the way that it goes is nearly in proportion to the rate
                rate = float(
                    np.clip(rate * np.linalg.norm(a) / np.linalg.norm(twin(case, rate)), 1e-9, 9)
                )
            if all(self.precision.same(a, twin(case, rate)) for case, a in self.probes if a.any()):
                return passes if a.any() and passes < LEAST_CAP[0] else None
        return None

    def _passes(self, case: Case) -> float:
        """How many a run makes, if all of it was watched."""
        trace, law = self.stepper.trace(case), self.law
        if not (law and trace and trace.is_whole and trace.answer.watched):
            return np.inf
        return len(trace.steps) / (len(case.t) if law.takes == "one" else 1)

    def _judge_steps(self, case: Case, answer: Answer) -> list[Outcome]:
        """Nothing, if they cannot be read."""
        n, law = len(case.t), self.law
        far = bool(law and law.takes == "one" and case.role == "plain" and n > FEW_ROWS)
        found = self.stepper.outcomes(case, answer, far)
        if any(outcome.problem for outcome in found):
            return [] if law and self._is_elaborate(n) else found
        trace = self.stepper.trace(case)
        if (
            law
            and trace
            and case.role == "plain"
            and (row := law.left_out(case, trace)) is not None
        ):
            problem = f"Its passes never use sample {row + 1} of {n}."
            return [Outcome("minimum", problem, "a sample is left out")]
        if self._passes(case) < LEAST_CAP[0] and not self._left(case, answer.a) < NEAR:
            # A tolerance may end one run early by chance, but only a cap ends them all.
            is_cap = all(self._passes(other) < LEAST_CAP[0] for other in self._surveyed)
            if is_cap or self.stepper.turns(case) < LEAST_CAP[0] or not self._passes(case):
                problem = f"It stops after {self._passes(case):.2g} of its passes."
                return [Outcome("minimum", problem, STOPS_SHORT)] * (case.role == "plain") or found
        return found

    def excuses(self, case: Case) -> bool:
        """A fixed rate may diverge: if its steps are right, or it copes with nothing steeper."""
        if self.doubt == TOO_WIDE or not case.fresh:
            return self.doubt == TOO_WIDE
        if self.law and (
            found := self._judge_steps(case, self.evidence.answers.get(case, Answer()))
        ):
            return not found[0].problem

        def steepness(c: Case) -> np.ndarray:
            top = self._spectrum(c)[0][-1]
            shift, spread = measures(STANDARD, c)
            longest = [(rows**2).sum(axis=1).max() for rows in (c.Y, (c.X - shift) / spread)]
            return np.array([top, top / len(c.t), *longest[: 1 + self._copes_with_any_scale]])

        coped = (c for c, a in self.evidence.weights() if c is not case and self._left(c, a) < 0.5)
        return not any((steepness(c) >= steepness(case)).all() for c in coped)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (a := answer.a) is None or case.role in ("steep", "ends") or self.doubt == TOO_WIDE:
            return
        is_bounded = self._left(case, a) < DIVERGED
        if case.role == "plain" and not (a.any() or self.precision.absolute):
            yield Outcome("minimum", "Every weight stays 0.")
        elif self.converges and self.minimum.is_near(case, a):
            yield Outcome("minimum")
        elif (self.law or not self.is_near) and (found := self._judge_steps(case, answer)):
            yield from (x if is_bounded or x.name else x._replace(name=DIVERGES) for x in found)
            yield from [GROWS] * (not (is_bounded or self.excuses(case)))
        elif case.role != "own" and not is_bounded:
            yield from [GROWS] * (not self.excuses(case))
        elif case.role != "own" and (on_its_way := self._is_on_its_way(case, a)) is not None:
            yield holds("minimum", on_its_way, NOT_MINIMUM)

    def _is_returned(self, case: Case, trace: Trace) -> bool:
        """Whether the answer is a mixture of its run; or if it is the end, whether that is no
        further off than the run was last seen, as after a line that spoils it in place."""
        if not self.is_seen:
            return any(self.stepper.is_a_mixture(case, trace, raised) for raised in (0, 0.5))
        lefts = [self._left(case, a) for a in trace.states[len(trace.steps) // 2 :]]
        left = self._left(case, trace.answer.a)
        return not (left < DIVERGED and max(lefts) < FAR) or left <= 2 * max(lefts) + 10 * NEAR

    def _spectrum(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        Y = self.minimum.problem.rows(case)
        return np.linalg.eigh(Y.T @ Y)

    def _speeds(self, case: Case) -> np.ndarray:
        """Of its slowest part, if the gradient is summed, averaged or normalised."""
        values = self._spectrum(case)[0]
        return values[values > 1e-6 * values[-1]].min() / np.array([1, len(case.t), values.sum()])

    def _is_on_its_way(self, case: Case, a: np.ndarray) -> bool | None:
        G, right = normal_matrix(case), self.minimum.right(case, a)
        size, is_batch = length(G, right), self._is_batch_from_zero
        slack = NEAR * size + printing(self.precision, G, a)
        has_hidden_start = not (self._is_from_zero or self._unused)
        if self.slowest > FAR and (has_hidden_start or (is_batch and self.slowest < 1)):
            return None
        is_quiet = is_batch or (self.converges and not self.evidence.varies("backwards"))
        if not (is_quiet or case.role == "exact") or not self.gauge:
            return None if case.fresh else True  # an order's noise has no bound here
        # Each part shrinks geometrically, at a speed in proportion to its eigenvalue.
        power = min((self._speeds(case) / self._speeds(self.gauge[0])).min(), 1) / 2
        reach = size + 2 * self._unused * np.sqrt(np.trace(G))
        return length(G, a - right) <= slack + reach * max(self._left(*self.gauge), 1e-3) ** power

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        if outcome.problem == NOT_RETURNED:
            return self.stepper.returning(case)
        trace = self.stepper.trace(case)
        is_cut_short = outcome.name == STOPS_SHORT or (trace and not trace.steps)
        return self.stepper.locate(case) or (self.stepper.ending(case) if is_cut_short else None)


DESCENT = replace(
    least_squares.SPEC,
    method="least-squares-descent",
    checks=("minimum", "steps"),
    topics=("bias", "ridge", "stop", "targets"),
    inputs=clouds.of_descent,
    inputs_of_classes=clouds.of_descent_classes,
    admits=lambda case: False,  # on other inputs a valid rate may diverge, or crawl
    identify=or_rescaled(partial(Descent, single=False)),
    result=result,
    hard=["mse_gd_raw_pixels"],
    leeway=0.1,
    hints=("descent", "lms", "adaline", "widrow", "gd"),
    may_diverge=True,
)
SPECS = [
    DESCENT,
    replace(
        DESCENT,
        method="widrow-hoff",
        topics=(*DESCENT.topics, "order", "rate"),
        identify=or_rescaled(partial(Descent, single=True)),
        hints=("widrow", "lms", "adaline", "sgd", "descent"),
    ),
]
