"""Ho-Kashyap's twin from any b and at any rate, in whole numbers."""

from functools import lru_cache
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from .._case import Case
from ._exactly import SAMPLE, exact, solve, whole

PLACES = 80  # binary places of Y⁺ and of b
FEW_STEPS = 10


@lru_cache(256)
def _factors(case: Case) -> tuple[list[list[int]], list[list[int]]]:
    """Y and Y⁺, in whole numbers."""
    Y = exact(case.Y)
    numerators, denominator = solve(Y.transpose() * Y, Y.transpose()).numer_denom()
    inverse = [[int((v << PLACES) // denominator) for v in row] for row in numerators.tolist()]
    return [whole(y, SAMPLE) for y in case.Y], inverse


class Path(NamedTuple):
    a: np.ndarray  # at each step
    errors: np.ndarray  # the largest |e_i|, beside the largest starting b
    separates: int  # the first step that does, from 0; or the number of steps


@lru_cache(2048)
def path(
    case: Case,
    start: tuple[float, ...],
    rate: float,
    steps: int,
    rise: Any = None,
    decays: bool = False,
) -> Path:
    Y, inverse = _factors(case)
    b, c = whole(start, PLACES), whole([rate], SAMPLE)[0]
    points, errors, separates = [], [], steps
    for step in range(steps):
        a = [sum(map(mul, row, b)) >> PLACES for row in inverse]
        scores = [sum(map(mul, y, a)) >> SAMPLE for y in Y]
        e = [score - target for score, target in zip(scores, b, strict=True)]
        points.append(a)
        errors.append(max(map(abs, e)))
        if min(scores) > 1 << PLACES - 30:
            separates = min(separates, step)
        if errors[-1] >> 4 * PLACES:
            break
        moves = map(rise, e) if rise else (2 * v if v > 0 else 0 for v in e)
        b = [
            target + (c * move >> SAMPLE) // (step * decays + 1)
            for target, move in zip(b, moves, strict=True)
        ]
    a, sizes = (np.ldexp(np.array(values, float), -PLACES) for values in (points, errors))
    return Path(a, sizes / max(start), separates)


def is_easy(case: Case) -> bool:
    return path(case, (1.0,) * len(case.t), 0.5, FEW_STEPS).separates < FEW_STEPS
