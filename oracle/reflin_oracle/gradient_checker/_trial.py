"""One declaration put to the test: ask at every point, settle the precision, find what is wrong."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ._answers import Answer, Asker, Failure, read
from ._loss import Loss
from ._points import GENERIC, LINE, LINE_LENGTH, Point, points
from ._precision import FORMATS, Line, Precision, infer, printed
from ._subgradients import allows
from ._truth import Truth, truth

# Text rounded more coarsely than this could hide a bug, so it has to be declared.
FEWEST_INFERRED = {"decimals": 3, "digits": 4}


class Declared(NamedTuple):
    """What the user says of the precision. The rest is inferred."""

    precision: str | None = None
    decimals: int | None = None
    digits: int | None = None


class Case(NamedTuple):
    point: Point
    got: np.ndarray
    truth: Truth

    @property
    def differs(self) -> np.ndarray:
        return ~(abs(self.got - self.truth.expected) <= self.truth.tolerance)


@dataclass
class Trial:
    loss: Loss
    precision: Precision
    cases: list[Case]
    failures: list[tuple[Point, Failure]]
    rounded_to: dict[str, int]  # what the answers show, whether or not it is allowed for

    def __post_init__(self) -> None:
        self.wrong = [case for case in self.cases if not allows(case.truth, case.got)]

    @property
    def answered(self) -> bool:
        """Whether the call fits the function. A misfit can answer by chance at one shape."""
        return sum(point.where == GENERIC for point, _ in self.failures) < 3

    @property
    def passed(self) -> bool:
        return bool(self.cases) and not self.wrong and not self.failures


def run(loss: Loss, ask: Asker, declared: Declared, own: Sequence[Point] = ()) -> Trial:
    everywhere = [*points(loss), *own]
    results = ask.raw([(loss, point) for point in everywhere])
    loss = ask.as_returned([loss])[0] or loss
    replies = [(p, read(result, loss, p)) for p, result in zip(everywhere, results, strict=True)]
    answers = [(point, reply) for point, reply in replies if isinstance(reply, Answer)]
    trials = []
    for target in loss.readings:
        reading = replace(loss, negative_target=target)
        precision, rounded_to = _settle(reading, answers, declared)
        truths = [*_truths(reading, precision), *(truth(reading, p, precision) for p in own)]
        cases, failures = [], []
        for (point, reply), right in zip(replies, truths, strict=True):
            if right and isinstance(reply, Failure):
                failures.append((point, reply))
            elif right and isinstance(reply, Answer):
                tolerance = right.tolerance + precision.of_printing(reply.numbers)
                cases.append(Case(point, reply.numbers, right._replace(tolerance=tolerance)))
        trials.append(Trial(reading, precision, cases, failures, rounded_to))
        if not trials[-1].wrong:
            break
    return min(trials, key=lambda trial: sum(case.differs.sum() for case in trial.wrong))


@functools.lru_cache(8)
def _truths(loss: Loss, precision: Precision) -> list[Truth | None]:
    return [truth(loss, point, precision) for point in points(loss)]


def _settle(
    loss: Loss, answers: list[tuple[Point, Answer]], declared: Declared
) -> tuple[Precision, dict[str, int]]:
    finest, rows = FORMATS["float64"], []
    for point, answer in answers:
        if point.where == LINE and (right := truth(loss, point, finest)):
            rows.append((answer.numbers, right.expected, right.tolerance / finest.unit))
    count = LINE_LENGTH + 1
    whole = [rows[:count], rows[count:]] if len(rows) == 2 * count else []
    lines = [Line(*map(np.array, zip(*line, strict=True))) for line in whole]
    dtypes = set[str]().union(*(answer.dtypes for _, answer in answers))
    precision = FORMATS[declared.precision] if declared.precision else infer(lines, dtypes)

    shown = printed(np.concatenate([[], *(row[0] for row in rows)]))
    printing: dict[str, Any] = {"decimals": declared.decimals, "digits": declared.digits}
    if not dtypes and declared.decimals is None and declared.digits is None:
        printing = {name: n for name, n in shown.items() if n >= FEWEST_INFERRED[name]}
    return precision._replace(**printing), shown
