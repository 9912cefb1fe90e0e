"""One finished run of a perceptron, on data of any size: replayed, or held to its steps."""

from dataclasses import replace
from itertools import islice, product

import numpy as np

from ...textbook._rule import FLOATS, Conventions, Sample, Visit, walk
from .._evidence import Evidence
from .._precision import shortest
from .._spec import Outcome
from .._steps import Stepping, Steps
from ._conventions import ORDERS
from ._paths import TIES, bias_step_words

VISITS = 700_000  # of the replay under reflin's conventions; each other one gets a third
MOST_PASSES = 1000
MANY = 5  # weights that agree with a replay's, which no other run gives by chance
UNPROVED = (
    "No usual convention gives these weights, as is so after a shuffle or a random start. They {} "
    "Give the weights at the start and after each correction as a trace, to have each step judged."
)


class Iterated(Stepping):
    def __init__(self, evidence: Evidence, usual: Conventions, steps: Steps) -> None:
        ((self.case, self.a),) = evidence.weights()
        super().__init__(evidence, [self.case], steps)
        trace, is_fixed = evidence.answers[self.case].trace, usual.step == "fixed"
        orders = ("cyclic", "restart") if usual.order == "cyclic" else ("batch", "batch/M")
        ways = product(orders, ("mistake", "positive", "negative")[: 3 if is_fixed else 1])
        rules = (replace(usual, order=order, tie=tie) for order, tie in ways)
        if not self.a.any():
            self.flaws.append((self.case, Outcome("separates", "Every weight is 0.")))
        elif trace is not None and self.judges_its_trace():
            if not any(self.precision.along(self.a, state) for state in trace):
                self.doubt = "Its steps are right, but the weights are at no point of the trace."
        elif not any(self._replays(rule, usual) for rule in rules):
            is_done = self.precision.separates(self.case, self.a)
            words = "separate the data, as many do." if is_done else "do not separate the data."
            self.doubt = UNPROVED.format(words)

    def _nearest(self, rule: Conventions, first: float, step: float, visits: int) -> Visit | None:
        """The visit after which the twin's w points most nearly along the answer's.

        Its bias starts at `first`. The path itself would be too large to keep.
        """
        case, n = self.case, len(self.case.t)
        moves = case.Y if step == 1 else case.Y * np.append(np.ones(case.X.shape[1]), step)
        samples, w = list(map(Sample, case.Y, moves, case.t.tolist())), self.a[:-1]
        count = min(visits // (n if rule.order.startswith("batch") else 1), MOST_PASSES * n)
        run = walk(lambda a, i: samples[i], n, np.append(0 * w, first), rule, None, FLOATS)
        best, nearest = 0.0, None
        for visit in (visit for visit in islice(run, count) if visit.corrected):
            if (cosine := visit.a[:-1] @ w / (np.linalg.norm(visit.a[:-1]) or 1)) >= best:
                best, nearest = max(best, cosine * (1 - 1e-9)), visit
                if self.precision.along(self.a, visit.a):
                    break
        return nearest

    def _replays(self, rule: Conventions, usual: Conventions) -> bool:
        """Whether the rule gives these weights, or so nearly all that the rest are wrong."""
        visits, a = VISITS // (1 if rule == usual else 3), self.a
        if not (visit := self._nearest(rule, 0, float(self.evidence.has_bias()), visits)):
            return False
        used = visit.a[:-1] != 0
        rate = float(np.median(a[:-1][used] / visit.a[:-1][used]))
        slack = self.precision.absolute + self.precision.relative * (abs(a) + abs(a).max() / 100)
        wrong = np.abs(a - rate * visit.a) > slack
        if not wrong[:-1].any() and (not wrong[-1] or self._has_its_own_bias(rule, rate, visit)):
            words = f"{ORDERS[rule.order]}, for {visit.step} passes or more"
            rate = shortest(rate, 1e-4 * rate)
            self.note("order", words, usual=rule.order == usual.order)
            self.note("rate", f"{rate:g}", usual=rate == 1)
            if rule != usual:
                self.note("tie", TIES[rule.tie, False], usual=rule.tie == usual.tie)
        elif (used & ~wrong[:-1]).sum() >= max(MANY, used.sum() / 2):
            j = int(wrong.argmax())
            problem = (
                f"In pass {visit.step} the rule gives all but {wrong.sum()} of these numbers. But "
                f"{'the bias' if j == len(used) else f'weight {j + 1}'} is {a[j]:.8g}, where the "
                f"rule has {rate * visit.a[j]:.8g}."
            )
            self.flaws.append((self.case, Outcome("replay", problem)))
        else:
            return False
        self.confirmed = "replay"
        return True

    def _has_its_own_bias(self, rule: Conventions, rate: float, visit: Visit) -> bool:
        """A bias step of two digits, or a start of ±1, may leave every decision as it was."""
        step = float(f"{self.a[-1] / (rate * visit.a[-1] or np.inf):.2g}")
        first = np.sign(self.a[-1] - rate * visit.a[-1]) / rate
        ways = {
            ("bias step", bias_step_words(step, "")): (0, step),
            ("start", "a bias of ±1"): (first, 1),
        }
        for note, (first, step) in ways.items():
            if step > 0 and np.isclose(rate * (first + step * visit.a[-1]), self.a[-1], 1e-6):
                again = self._nearest(rule, first, step, VISITS)
                if again and self.precision.along(self.a, again.a):
                    self.note(*note)
                    return True
        return False
