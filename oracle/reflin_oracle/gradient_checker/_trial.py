"""One declaration put to the test: ask at every point, settle the precision, find what is wrong."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ._answers import Asker, Failure, read
from ._loss import Loss
from ._points import GENERIC, LINE, LINE_LENGTH, Point, points
from ._precision import FORMATS, Line, Precision, infer, printed
from ._truth import Truth, truth

# Text rounded more coarsely than this could hide a bug, so it has to be declared.
FEWEST_INFERRED = {"decimals": 3, "digits": 4}


class Case(NamedTuple):
    point: Point
    got: np.ndarray
    truth: Truth

    @property
    def differs(self) -> np.ndarray:
        return ~(abs(self.got - self.truth.expected) <= self.truth.tolerance)


class Trial(NamedTuple):
    loss: Loss
    precision: Precision
    cases: list[Case]
    wrong: list[Case]
    failures: list[tuple[Point, Failure]]
    rounded_to: dict[str, int]  # what the answers show, whether or not it is allowed for

    @property
    def answered(self) -> bool:
        """Whether the call fits the function. A misfit can answer by chance at one shape."""
        return sum(point.where == GENERIC for point, _ in self.failures) < 3

    @property
    def passed(self) -> bool:
        return bool(self.cases) and not self.wrong and not self.failures


def run(loss: Loss, ask: Asker, own: Sequence[Point] = ()) -> Trial:
    everywhere, trials = [*points(loss), *own], []
    results = ask([(loss, point) for point in everywhere])
    loss = next(iter(ask.fitting([loss])), loss)
    replies = [(p, read(result, loss, p)) for p, result in zip(everywhere, results, strict=True)]
    for reading in (replace(loss, negative_target=target) for target in loss.readings):
        precision, rounded_to = _settle(reading, replies, ask.dtypes)
        truths = [*_truths(reading, precision), *(truth(reading, p, precision) for p in own)]
        cases, failures = [], []
        for (point, got), right in zip(replies, truths, strict=True):
            if right and isinstance(got, Failure):
                failures.append((point, got))
            elif right and isinstance(got, np.ndarray):
                tolerance = right.tolerance + precision.of_printing(got)
                cases.append(Case(point, got, right._replace(tolerance=tolerance)))
        wrong = [case for case in cases if not case.truth.allows(case.got)]
        trials.append(Trial(reading, precision, cases, wrong, failures, rounded_to))
        if not wrong:
            break
    return min(trials, key=lambda trial: sum(case.differs.sum() for case in trial.wrong))


@functools.lru_cache(8)
def _truths(loss: Loss, precision: Precision) -> list[Truth | None]:
    return [truth(loss, point, precision) for point in points(loss)]


def _settle(loss: Loss, replies: list[Any], dtypes: set[str]) -> tuple[Precision, dict[str, int]]:
    finest, rows, count = FORMATS["float64"], [], LINE_LENGTH + 1
    on_lines = [(p, got) for p, got in replies if p.where == LINE and isinstance(got, np.ndarray)]
    for point, got in on_lines:
        if right := truth(loss, point, finest):
            rows.append((got, right.expected, right.tolerance / finest.unit))
    whole = [rows[:count], rows[count:]] if len(rows) == 2 * count else []
    lines = [Line(*map(np.array, zip(*line, strict=True))) for line in whole]
    precision = FORMATS[loss.precision] if loss.precision else infer(lines, dtypes)

    shown = printed(np.concatenate([[], *(row[0] for row in rows)]))
    inferred = {name: n for name, n in shown.items() if n >= FEWEST_INFERRED[name] and not dtypes}
    printing: dict[str, Any] = loss.printing or inferred
    return precision._replace(**printing), shown
