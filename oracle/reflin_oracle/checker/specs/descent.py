"""Least squares by descent, and Widrow-Hoff, which descends one sample at a time.

It may stop short of the minimum, so its steps are judged if they can be seen, and else it is held
to what is true of any point on the way.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from .._answers import Answer
from .._case import Case, augmented
from .._evidence import Evidence
from .._spec import Fault, Outcome, Version, holds
from .._steps import Stepper
from ..inputs import clouds
from . import least_squares
from ._direct import length, normal_matrix, printing
from ._gradient_steps import FEW_ROWS, Descending
from ._replay import LEAST_CAP
from .least_squares import NOT_MINIMUM, NOT_MOVED_BACK, TARGETS, Minimum, Problem

NEAR = 0.02  # of the way to the minimum: this close, any method of getting there is accepted
DIVERGED = 10  # times as far from the minimum as zero is
GROWS = Outcome(
    "minimum",
    "The weights grow without bound on well-scaled data.",
    "diverges: a wrong sign, or too large a rate",
)
UNSEEN = "Give the weights at the start and after each step as `trace`."
TOO_WIDE = "It diverges, as a fixed rate may on this many features. Try a smaller rate."


class Descent(Version):
    def __init__(self, evidence: Evidence, single: bool) -> None:
        super().__init__(evidence)
        self.probes, self.single = evidence.weights(fresh=False), single
        fixed = (x for x in least_squares.formulas(evidence) if x.ridge is not None)
        reached = next((x for x in fixed if x.fits(fresh=False)), None) if self.probes else None
        self.converges, law = bool(reached), self.stepper.law
        self.law = law if isinstance(law, Descending) else None
        wrong = (self.stepper.wrong(c, self.stepper.traces(c)) for c in (law.traces if law else ()))
        self.is_followed = bool(law) and not any(wrong)
        self.minimum = reached or min(self._minima(), key=self._leaves)
        self.cut, self.conventions = self.minimum.cut, dict(self.minimum.conventions)
        self.confirmed = "replay" if reached else "steps" if self.is_followed else "properties"
        self._describe()
        self.flaws += self._flaws()

    @cached_property
    def stepper(self) -> Stepper:
        small = [c for c in self.evidence.having("plain") if not c.fresh and c.X.shape[1] > 1]
        return Stepper(self.evidence, small, Descending)

    def _minima(self) -> Iterator[Minimum]:
        problems = [Problem(targets, self.evidence.has_bias()) for targets in TARGETS[:3]]
        for problem in [self.law.problem] if self.law and self.is_followed else problems:
            yield Minimum(self.evidence, problem)

    def _leaves(self, minimum: Minimum) -> float:
        return sum(minimum.error(*pair)[0] for pair in self.probes)

    def _left(self, case: Case, a: np.ndarray | None) -> float:
        """The share of the way from zero to the minimum that it has not gone."""
        return np.inf if a is None else self.minimum.error(case, a)[0]

    @cached_property
    def _gauge(self) -> tuple[Case, float] | None:
        """An input with no noise for an order to stir up, and what it leaves there."""
        pairs = self.evidence.weights("exact") or self.probes
        return (pairs[0][0], self._left(*pairs[0])) if pairs else None

    def _describe(self) -> None:
        left = max((self._left(*pair) for pair in self.probes), default=1)
        if not self.converges:
            gone = f"at least {max(1 - left, 0):.0%} of the way"
            self.note(
                "stop",
                f"ends {'near the minimum' if left < NEAR else gone}, at its own cap or tolerance",
            )
            self.warnings += ["It ends far from the minimum. Give it more steps."] * bool(
                left > 0.5
            )
        if self.law and self.is_followed:
            self._describe_steps(self.law)
        elif not self.converges:
            self.unchecked.append(f"It stops short, by steps that were not seen. {UNSEEN}")
            if self.evidence.varies("backwards"):
                self.note("path", "depends on the rows' order, or on its start")
            if self._gauge and not self._is_batch_from_zero and 0.8 < self._gauge[1] < DIVERGED:
                self.doubt = f"It ends too far from the minimum to show much. {UNSEEN}"
        fresh = [(c, self.evidence.answers[c].a) for c in self.evidence.having("plain") if c.fresh]
        if blown := next(
            (c for c, a in fresh if not self._left(c, a) < DIVERGED and self.excuses(c)), None
        ):
            self.warnings.append(
                f"Its rate does not suit all data: it diverges on {len(blown.t)} rows."
            )
        if left > DIVERGED or not self.probes:
            self.doubt = TOO_WIDE * all(c.X.shape[1] > 8 for c in self.evidence.answers)

    def _describe_steps(self, law: Descending) -> None:
        moves = {c: [m for m in law.moves(c, x) if m and m.rate > 0] for c, x in law.traces.items()}
        if any(trace.start.any() for trace in law.traces.values()) and not self.converges:
            self.note("start", "not zeros")
        if not law.is_single or (self.converges and not self.single):
            return
        firsts = [[move.rows[0] for move in found[:4]] for found in moves.values()]
        in_turn = all(rows == sorted(rows) for rows in firsts)
        words = "the rows in turn" if in_turn else "shuffled, or drawn at random"
        self.note("order", words, usual=in_turn and self.single)
        rates = [(m.rate, (c.Y**2).sum(axis=1).max()) for c in moves for m in moves[c][:8]]
        if all(np.isclose(rate * longest, 1, 1e-2) for rate, longest in rates):
            self.note("rate", "1/max‖y‖²", usual=True)
            self.conventions.pop("stop", None)
        else:
            is_fixed = np.allclose([rate for rate, _ in rates], rates[0][0], 1e-2)
            self.note("rate", f"{rates[0][0]:.3g}" if is_fixed else "varies")

    @cached_property
    def _is_batch_from_zero(self) -> bool:
        unused = [a[:-1][~case.X.any(axis=0)] for case, a in self.evidence.weights()]
        is_known = self.evidence.weights("backwards") and not self.evidence.varies("backwards")
        flipped = [(a, self.evidence.original(c)) for c, a in self.evidence.weights("flipped")]
        is_odd = all(x and self.precision.same(a[:-1], -x[1][:-1]) for a, x in flipped)
        return bool(is_known and is_odd and not np.concatenate([[], *unused]).any())

    def _flaws(self) -> Iterator[tuple[Case, Outcome]]:
        # A single step repeats no line, so that watching finds none.
        if self.evidence.watch and not (self.law or self.converges) and (name := self.diagnosis()):
            yield self.probes[-1][0], Outcome("minimum", NOT_MINIMUM, name)
        if not self.evidence.varies("flipped"):
            problem = "It gives the same weights when the labels are swapped."
            yield from (
                (c, Outcome("minimum", problem)) for c, _ in self.evidence.weights("flipped")
            )
        for case, a in self.evidence.weights("exact") if not self.is_followed else ():
            right = self.minimum.right(case, a)
            as_if_centred = np.append(right[:-1], right @ augmented(case.X).mean(axis=0))
            if np.abs(a - as_if_centred).max() < NEAR * np.abs(a - right).max() > NEAR**2:
                yield case, Outcome("minimum", NOT_MINIMUM, NOT_MOVED_BACK)
        if self.law and self.is_followed:
            is_batch = self.law.sizes == {1}
            yield from () if self._is_near_enough else self._judge_the_cap(self.law)
        else:
            is_batch = (
                not self.converges and self._is_batch_from_zero and not self.precision.absolute
            )
        if self.single and is_batch and self.probes:
            problem = "Each step takes all the rows at once, where Widrow-Hoff takes one."
            yield self.probes[-1][0], Outcome("minimum", problem, "it is the batch descent")

    def _steps_on(self, case: Case, answer: Answer | None = None) -> Outcome | None:
        """None if they cannot be read."""
        is_long = len(case.t) > FEW_ROWS
        far = bool(self.law and self.law.is_single and is_long and case.role == "plain")
        if (
            not self.law
            or case.X.shape[1] < 2
            or not (traces := self.stepper.traces(case, answer, far))
        ):
            return None
        outcome = self.stepper.outcome("minimum", case, traces)
        if outcome.problem and not outcome.name and is_long and not self.law.is_single:
            watched = self.evidence.watch and self.evidence.watch(case, lines=100).watched
            n, d = case.X.shape
            if not watched or {k for k in watched.lengths if FEW_ROWS - 2 <= k < n} - {d, d + 1}:
                return None  # it may take batches of rows that it draws at random
        return outcome

    def excuses(self, case: Case) -> bool:
        """A fixed rate may diverge: if its steps are right, or it copes with nothing steeper."""
        if self.doubt == TOO_WIDE or not case.fresh:
            return self.doubt == TOO_WIDE
        if self.is_followed and (outcome := self._steps_on(case)):
            return not outcome.problem

        def steepness(c: Case) -> np.ndarray:
            top = self._spectrum(c)[0][-1]
            return np.array([top, top / len(c.t), (c.Y**2).sum(axis=1).max()])

        coped = (c for c, a in self.evidence.weights() if c is not case and self._left(c, a) < 0.5)
        return not any((steepness(c) >= steepness(case)).all() for c in coped)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (a := answer.a) is None or case.role == "steep" or self.doubt == TOO_WIDE:
            return
        left = self._left(case, a)
        if case.role == "plain" and not (a.any() or self.precision.absolute):
            yield Outcome("minimum", "Every weight stays 0.")
        elif self.converges and self.minimum.is_near(case, a):
            yield Outcome("minimum")
        elif (self.is_followed or not self._is_near_enough) and (
            outcome := self._steps_on(case, answer)
        ):
            yield outcome._replace(name=outcome.name or (None if left < DIVERGED else GROWS.name))
            if not left < DIVERGED and not self.excuses(case):
                yield GROWS
        elif case.role != "own" and not left < DIVERGED:
            yield from [GROWS] * (not self.excuses(case))
        elif case.role != "own" and (on_its_way := self._is_on_its_way(case, a)) is not None:
            yield holds("minimum", on_its_way, NOT_MINIMUM)

    @cached_property
    def _is_near_enough(self) -> bool:
        pairs = [
            *self.evidence.weights("exact")[:3],
            *([] if self.evidence.varies("backwards") else self.probes),
        ]
        return self.converges or (bool(pairs) and max(self._left(*pair) for pair in pairs) < NEAR)

    def _judge_the_cap(self, law: Descending) -> Iterator[tuple[Case, Outcome]]:
        """A tolerance may end one run early by chance, but only a cap ends them all."""
        visits = {c: sum(len(m.rows) for m in law.moves(c, x) if m) for c, x in law.traces.items()}
        are_whole = all(trace.is_whole and trace.watched for trace in law.traces.values())
        if are_whole and all(visits[c] <= (LEAST_CAP[0] - 1) * len(c.t) for c in visits):
            case = next(iter(visits))
            problem = f"It stops after {visits[case] / len(case.t):.2g} of its passes."
            yield (
                case,
                Outcome(
                    "minimum", problem, "stops far from the minimum", self.stepper.ending(case)
                ),
            )

    def _spectrum(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        Y = self.minimum.problem.rows(case)
        return np.linalg.eigh(Y.T @ Y)

    def _speeds(self, case: Case) -> np.ndarray:
        """Of its slowest part, if the gradient is summed, averaged or normalised."""
        values = self._spectrum(case)[0]
        return values[values > 1e-6 * values[-1]].min() / np.array([1, len(case.t), values.sum()])

    def _is_on_its_way(self, case: Case, a: np.ndarray) -> bool | None:
        G, right = normal_matrix(case), self.minimum.right(case, a)
        size = length(G, right)
        slack = NEAR * size + printing(self.precision, G, a)
        is_batch = self._is_batch_from_zero
        if is_batch:  # within an eigenspace it goes straight for the minimum, and not twice as far
            values, vectors = self._spectrum(case)
            groups = np.cumsum(np.diff(values, prepend=0) > 0.01 * values + 1e-6 * values[-1])
            for group in set(groups) - {0}:
                axes = vectors[:, groups == group] * np.sqrt(values[groups == group])
                got, wanted = a @ axes, right @ axes
                share = np.clip(got @ wanted / (wanted @ wanted or 1), 0, 2)
                if np.linalg.norm(got - share * wanted) > slack:
                    return False
        if not (is_batch or self.converges or case.role == "exact") or not self._gauge:
            return None if case.fresh else True  # an order's noise has no bound here
        # Each part shrinks geometrically, at a speed in proportion to its eigenvalue.
        gauge, left = self._gauge
        power = min((self._speeds(case) / self._speeds(gauge)).min(), 1) / 2
        unused = np.concatenate(
            [[0], *(x[:-1][~c.X.any(axis=0)] for c, x in self.evidence.weights())]
        )
        reach = size + 2 * np.abs(unused).max() * np.sqrt(np.trace(G))
        return length(G, a - right) <= slack + reach * max(left, 1e-3) ** power

    def locate(self, case: Case, outcome: Outcome) -> Fault | None:
        return self.stepper.first_fault(case)

    def diagnosis(self) -> str | None:
        return None if self.is_followed else self.minimum.diagnosis()


def result(evidence: Evidence) -> Version:
    ((case, a),) = evidence.weights()
    minimum, version = least_squares.result(evidence), Version(evidence)
    assert isinstance(minimum, Minimum)
    if minimum.is_near(case, a):
        return minimum
    version.note(
        "stop", f"ends {max(1 - minimum.error(case, a)[0], 0):.0%} of the way to the minimum"
    )
    stepper = Stepper(evidence, [case], Descending)
    outcome = stepper.outcome("minimum", case, stepper.traces(case))
    if isinstance(law := stepper.law, Descending) and any(
        m and m.rate > 0 for m in law.moves(case, law.traces[case])
    ):
        version.confirmed, version.flaws = "steps", [(case, outcome)]
    elif found := _fixed_rate(case, a, minimum):
        version.confirmed = "replay"
        version.note("rate", found)
    elif not minimum.error(case, a)[0] < DIVERGED:
        version.flaws.append(
            (case, GROWS._replace(problem="The weights fit far worse than zeros do."))
        )
    else:
        version.doubt = (
            f"These weights are not at the minimum, and may be on the way to it. {UNSEEN}"
        )
    return version


def _fixed_rate(case: Case, a: np.ndarray, minimum: Minimum) -> str | None:
    """After k steps from zero, an eigenvalue λ's part has (1 − ρλ)^k of its way left to go."""
    values, vectors = np.linalg.eigh(normal_matrix(case))
    got, wanted = a @ vectors, minimum.right(case, a) @ vectors
    left, k = 1 - got / wanted, np.arange(1, 10_001)[:, None]
    j = np.nan_to_num(np.abs(wanted) * np.sqrt(np.abs(values)) * left * (1 - left)).argmax()
    rates = (1 - left[j] ** (1 / k)) / values[j]
    misses = np.linalg.norm(
        np.sqrt(np.abs(values)) * (got - wanted * (1 - (1 - rates * values) ** k)), axis=1
    )
    best, size = int(np.nan_to_num(misses, nan=np.inf).argmin()), length(normal_matrix(case), a)
    is_fit = len(a) > 2 and misses[best] <= 1e-5 * size + printing(
        minimum.precision, normal_matrix(case), a
    )
    return (
        f"{rates[best, 0]:.3g} on the summed gradient, for about {best + 1} steps"
        if is_fit
        else None
    )


DESCENT = replace(
    least_squares.SPEC,
    method="least-squares-descent",
    topics=("bias", "ridge", "stop", "targets"),
    inputs=clouds.of_descent,
    inputs_of_classes=clouds.of_descent_classes,
    admits=lambda case: False,  # on other inputs a valid rate may diverge, or crawl
    identify=partial(Descent, single=False),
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
        identify=partial(Descent, single=True),
        hints=("widrow", "lms", "adaline", "sgd", "descent"),
    ),
]
