"""One finished run of a perceptron, on data of any size: replayed, or held to its steps."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from ...textbook._rule import FLOATS, Conventions, Sample, walk
from .._answers import Answer
from .._evidence import Evidence
from .._precision import shortest
from .._spec import Outcome, Version
from .._steps import Stepper
from ._corrections import Corrections
from ._replay import TIES, bias_step_words

VISITS = 700_000  # of the replay under reflin's conventions; each other one gets a third
MOST_PASSES = 1000
MANY = 5  # weights that agree with a replay's, which no other run gives by chance
UNPROVED = (
    "No usual convention gives these weights, as is so after a shuffle or a random start. {} "
    "Give the weights at the start and after each correction as a trace, to have each step judged."
)


class Iterated(Version):
    def __init__(self, evidence: Evidence, usual: Conventions, law: type[Corrections]) -> None:
        super().__init__(evidence)
        ((self.case, self.a),) = evidence.weights()
        self.usual, answer = usual, evidence.answers[self.case]
        if not self.a.any():
            self.flaws.append((self.case, Outcome("separates", "Every weight is 0.")))
        elif not (self._judge_trace(answer, law) or self._replay()):
            is_done = self.precision.separates(self.case, self.a)
            words = (
                "They separate the data, as many do."
                if is_done
                else "They do not separate the data."
            )
            self.doubt = UNPROVED.format(words)

    def _judge_trace(self, answer: Answer, kind: type[Corrections]) -> bool:
        stepper = Stepper(self.evidence, [self.case], kind)
        if not isinstance(law := stepper.law, Corrections):
            return False
        (trace,) = stepper.traces(self.case)
        # A trace of whole passes has few steps that are along one sample, either way.
        backwards = trace._replace(
            steps=[s._replace(after=2 * s.before - s.after) for s in trace.steps]
        )
        pairs = zip(law.moves(self.case, trace), law.moves(self.case, backwards), strict=True)
        along = sum(any(move and move.size > 0 for move in pair) for pair in pairs)
        if 2 * along <= len(trace.steps):
            return False
        self.confirmed = "steps"
        self.note("path", "each step of its trace is a step of the rule")
        self.flaws.append((self.case, stepper.outcome("rule", self.case, [trace])))
        if answer.trace is not None and not any(
            self.precision.along(self.a, x) for x in answer.trace
        ):
            self.doubt = "Its steps are right, but the weights are at no point of the trace."
        if not trace.is_whole:
            self.unchecked.append(f"Only the first {len(trace.steps):,} steps were judged.")
        return True

    def _rules(self) -> Iterator[Conventions]:
        is_single = self.usual.order == "cyclic"
        orders = ("cyclic", "restart") if is_single else ("batch", "batch/M")
        ties = ("mistake", "positive", "negative") if self.usual.step == "fixed" else ("mistake",)
        return (replace(self.usual, order=order, tie=tie) for order, tie in product(orders, ties))

    def _nearest(self, rule: Conventions, bias: tuple[float, float], visits: int) -> Any:
        """The visit after which the twin's w points most nearly along the answer's."""
        case, (first, step) = self.case, bias
        moves = case.Y if step == 1 else case.Y * np.append(np.ones(case.X.shape[1]), step)
        samples = list(map(Sample, case.Y, moves, case.t.tolist()))
        start, w = np.append(np.zeros(case.X.shape[1]), first), np.append(self.a[:-1], 0)
        count = min(
            visits // (len(samples) if rule.order.startswith("batch") else 1),
            MOST_PASSES * len(samples),
        )
        best, nearest = 0.0, None
        for visit in islice(
            walk(lambda a, i: samples[i], len(samples), start, rule, None, FLOATS), count
        ):
            if visit.corrected and (
                cosine := visit.a @ w / (np.linalg.norm(visit.a[:-1]) or 1)
            ) >= best * (1 - 1e-9):
                best, nearest = max(best, cosine), visit
                if self.precision.along(self.a, visit.a):
                    break
        return nearest

    def _replay(self) -> bool:
        has_bias = float(self.evidence.has_bias())
        for k, rule in enumerate(self._rules()):
            if not (visit := self._nearest(rule, (0, has_bias), VISITS // (3 if k else 1))):
                continue
            used = visit.a[:-1] != 0
            rate = float(np.median(self.a[:-1][used] / visit.a[:-1][used]))
            slack = (
                self.precision.absolute
                + self.precision.relative * np.abs(self.a)
                + 1e-6 * np.abs(self.a).max()
            )
            wrong = np.abs(self.a - rate * visit.a) > slack
            if not wrong.any() or (
                not wrong[:-1].any() and self._has_its_own_bias(rule, rate, visit)
            ):
                self.confirmed, rate = "replay", shortest(rate, 1e-4 * rate)
                self.note(
                    "order",
                    f"the rows in order, for {visit.step} passes",
                    usual=rule.order == self.usual.order,
                )
                self.note("rate", f"{rate:g}", usual=rate == 1)
                if k:
                    self.note("tie", TIES[rule.tie, False], usual=rule.tie == "mistake")
                return True
            if (used & ~wrong[:-1]).sum() >= max(MANY, used.sum() / 2):
                self.confirmed, self._right = "replay", rate * visit.a
                j = int(wrong.argmax())
                which = "the bias" if j == len(used) else f"weight {j + 1}"
                problem = (
                    f"In pass {visit.step} the rule gives all but {wrong.sum()} of these numbers. "
                    f"But {which} is {self.a[j]:.8g}, where the rule has {self._right[j]:.8g}."
                )
                self.flaws.append((self.case, Outcome("replay", problem)))
                return True
        return False

    def _has_its_own_bias(self, rule: Conventions, rate: float, visit: Any) -> bool:
        """A bias step of two digits, or a start of ±1, may leave every decision as it was."""
        step = self.a[-1] / (rate * visit.a[-1] or np.inf)
        first = self.a[-1] - rate * visit.a[-1]
        for bias in ((0, float(f"{step:.2g}")), (np.sign(first) / rate, 1)):
            is_likely = (
                np.isclose(abs(first), 1)
                if bias[0]
                else step > 0 and np.isclose(bias[1], step, 1e-6)
            )
            if is_likely and self.precision.along(self.a, self._nearest(rule, bias, VISITS).a):
                self.note(
                    *(
                        ("start", "a bias of ±1")
                        if bias[0]
                        else ("bias step", bias_step_words(bias[1]))
                    )
                )
                return True
        return False
