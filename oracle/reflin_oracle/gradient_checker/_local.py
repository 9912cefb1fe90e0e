"""A function near some vectors: its exact slopes, how far rounding may move them, and its kinks.

A right program computes the slopes at a vector within rounding of the true one. So the function
is differentiated at such vectors too. Where all take the same branches, the change in the slopes
is their tolerance. Where they do not there is a kink, and any slopes in their range are right.
"""

import functools
from typing import NamedTuple

import flint
import numpy as np

from ._precision import FORMATS, Precision
from ._tape import Function, Run, differentiate

_NUDGE = 2.0**-128  # this step to one side settles a tie, and no float can show it
_LEAST_STEP = 2.0**-44  # floats can still add it to a constant of the loss
_STEPS = [*(k / 8 for k in range(1, 32)), *(2.0**k for k in range(2, 21))]
_GRID = np.array([*(-step for step in reversed(_STEPS)), 0.0, *_STEPS])
_MOST_JOINTS = 200
_balls, _radii = np.frompyfunc(flint.arb, 1, 1), np.frompyfunc(flint.arb.rad, 1, 1)


class Local(NamedTuple):
    """Each array has a row for each vector."""

    values: np.ndarray
    slopes: np.ndarray  # exactly on a kink, those of the given side
    other_slopes: np.ndarray  # and those of the opposite side
    value_errors: np.ndarray
    slope_errors: np.ndarray
    # The least and the most that a kink may add to each slope and, in a last column, to their sum.
    low: np.ndarray
    high: np.ndarray
    saturated: np.ndarray


def examine(
    f: Function,
    x: np.ndarray,
    errors: np.ndarray,
    precision: Precision,
    side: np.ndarray,
    stops: np.ndarray | None = None,
) -> Local:
    """At each row of x, which rounding may move by `errors`.

    `stops` are further steps to try from each row, as far as rounding reaches. Without them the
    row may be a long one, for which only a few directions are tried.
    """
    centre, errors = exactly(f, x, side), errors + _LEAST_STEP
    few = stops is None and x.shape[1] > 64
    directions = _directions(x.shape[1], few)

    def around(reach: np.ndarray) -> Run:
        # A long step may jump over a bump in the slopes, so shorter ones are tried too.
        parts = [
            part for part in (1, 1 / 3, 1 / 9, 1 / 27) if part == 1 or part * reach.max() > 0.25
        ]
        steps = np.hstack([part * reach[:, None] * directions for part in parts])
        if stops is not None:
            steps = np.hstack([steps, stops.clip(-reach[:, None], reach[:, None])])
        return _moved(f, x.astype(float) + side * _NUDGE, steps, centre)

    near = wide = around(errors)
    # A side that was chosen in float32 leaves no trace in a float64 answer.
    widening = max(1, FORMATS["float32"].unit / precision.unit)
    if widening > 1 and centre.branches.any():
        wide = around(errors * widening)
    kinked = (wide.branches != centre.branches[:, None]).any(axis=1)
    changes = (wide.slopes - centre.slopes[:, None]) * kinked[:, None, None]
    if few and (abs(changes) > 2 * abs(changes[:, :2]).max(axis=1, keepdims=True)).any():
        raise ArithmeticError("a kink ties together more numbers than can be tried")
    changes = np.dstack([changes, changes.sum(axis=2)])
    other_slopes = centre.slopes.copy()
    if kinked.any():
        other_slopes[kinked] = exactly(f, x[kinked], -side).slopes
    steepest = abs(wide.slopes).max(axis=1)
    rise = (steepest * errors).sum(axis=1)
    jumps = abs(wide.values - centre.values[:, None]).max(axis=1) - 2 * widening * rise
    return Local(
        centre.values,
        centre.slopes,
        other_slopes,
        rise + kinked * jumps.clip(0),
        abs(near.slopes - centre.slopes[:, None]).max(axis=1) * ~kinked[:, None],
        changes.min(axis=1, initial=0),
        changes.max(axis=1, initial=0),
        centre.saturated,
    )


@functools.lru_cache(64)
def _directions(size: int, few: bool) -> np.ndarray:
    """All numbers together; then each alone and each against the rest. Both ways, and a little
    askew, so that none runs along a kink."""
    rng, E = np.random.default_rng(0), np.eye(0 if few else size)
    rest = rng.choice([-1, 1], (3, size)) if few else np.r_[E, 2 * E - 1][: 2 * size * (size > 1)]
    ways = np.r_[np.ones((1, size)), rest]
    ways += rng.uniform(-1, 1, ways.shape) / 64
    return np.stack([ways, -ways], axis=1).reshape(-1, size)


def _moved(f: Function, x: np.ndarray, steps: np.ndarray, centre: Run) -> Run:
    """At each row plus each of its steps. Floats will do unless f overflows or cancels in them."""

    def by_row(run: Run, count: int) -> Run:
        return Run(*(part.reshape(-1, count, *part.shape[1:]) for part in run))

    start, (_, count, size) = x[:, None], steps.shape
    with np.errstate(all="ignore"):
        both = differentiate(f, np.hstack([start, start + steps]).reshape(-1, size))
        both = by_row(both, count + 1)
        miss = abs(both.slopes[:, 0] - centre.slopes).max(axis=1)
        good = miss <= 2**-44 * abs(centre.slopes).max(axis=1) + 2**-100
        good &= np.isfinite(both.values.sum(axis=1) + both.slopes.sum(axis=(1, 2)))
    run = Run(*(part[:, 1:] for part in both))
    if not good.all():
        again = exactly(f, (start + steps)[~good].reshape(-1, size), 0)
        for part, better in zip(run, by_row(again, count), strict=True):
            part[~good] = better
    return run


def _in_balls(f: Function, x: np.ndarray, side: np.ndarray | int, trends: bool = False) -> Run:
    try:
        with flint.ctx.workprec(256), np.errstate(all="ignore"):
            run = differentiate(f, _balls(x) + side * _NUDGE, trends)
            run = run._replace(values=_balls(run.values), slopes=_balls(run.slopes))
        for row, results in zip(x, np.c_[run.values, run.slopes], strict=True):
            if not all(map(flint.arb.is_finite, results)):
                at = ", ".join(f"{float(number):g}" for number in row[:8])
                raise ArithmeticError(f"it has no finite value and slope at {at}")
    except Exception as error:
        raise ValueError(
            f"the loss or penalty cannot be differentiated ({error}). It must return one number "
            "for any input, without cancelling as 1 - sigmoid(m) does, and may use arithmetic, "
            "sum, max, min, abs, if, and NumPy's exp, log, log1p, sqrt and tanh"
        ) from error
    return run


def exactly(f: Function, x: np.ndarray, side: np.ndarray | int) -> Run:
    """The floats nearest to the true value and slopes, just to that side of each row."""
    run = _in_balls(f, x, side)
    balls = np.c_[run.values, run.slopes]
    centres = balls.astype(float)
    if np.isinf(centres).any():
        raise OverflowError
    radii = np.array(_radii(balls), float)
    if (radii > 2**-100 * np.maximum(1, abs(centres))).any():
        raise ValueError("the loss cancels so much that 256 bits cannot settle its value")
    centres[abs(centres) < 2**-110] = 0  # what the nudge left
    return run._replace(values=centres[:, 0], slopes=centres[:, 1:])


def joints(f: Function) -> list[float]:
    """Where a function of one number changes branch, by halving wherever the comparisons differ."""

    def beside(places: np.ndarray, side: int) -> Run:
        return _in_balls(f, places[:, None], side, trends=True)

    beside(_GRID, 0)  # it must be defined there
    low, high, found = _GRID[:-1], _GRID[1:], list[float]()
    while len(low):
        first, last, middle = beside(low, 1), beside(high, -1), (low + high) / 2
        halve = (first.branches != last.branches) | (first.trends != last.trends)
        halve &= (low < middle) & (middle < high) & (high - low > 2**-80)
        found += high[~halve & (first.branches != beside(high, 1).branches)].tolist()
        if len(found) > _MOST_JOINTS:
            raise ValueError(f"the loss has more than {_MOST_JOINTS} kinks")
        low, high = np.r_[low[halve], middle[halve]], np.r_[middle[halve], high[halve]]
    return sorted(found)
