"""Descents whose steps are no plain steps: with momentum, a ridge, or batches of any rows.

On copies of a few independent rows, a step shows how much of each row it adds.
"""

from functools import cache
from itertools import product

import numpy as np

from .._case import Case, Draw, on_grid
from .._precision import Precision
from .._traces import Step
from .least_squares import TARGETS, Problem

DISTINCT, WIDTH, FIRST_STEPS = 12, 16, 12
SHARES = -0.05, 0.999  # a ridge takes a little off the weights, and a momentum must fade
MOMENTA = np.arange(1, 100) / 100  # beside batches, which leave no row by which to measure it


@cache
def independent_rows(n: int, d: int) -> Case:
    draw, count = Draw(n), min(d, DISTINCT)
    rows = draw.shuffled(np.arange(max(n, count)) % count)
    t = np.where(np.arange(count) % 3, -1, 1)
    X = on_grid(draw.orthonormal(count, d) * (2 + draw.uniform(count, 1)), 2**12)
    return Case(f"independent-{n}x{d}", "wide", X[rows], t[rows], fresh=True)


def is_elaborate(case: Case, steps: list[Step], precision: Precision) -> bool:
    """Whether each step is a gradient over some rows, plus a share of the last step or less a share
    of the weights, up to one that needs such a share or takes another batch."""
    Y, firsts, copies = np.unique(case.Y, axis=0, return_index=True, return_counts=True)
    for targets in TARGETS[:3]:
        b, last, batches = Problem(targets).margins(case)[firsts], 0 * Y[0], set()
        for k, step in enumerate(steps[:FIRST_STEPS]):
            pulls = (b - Y @ step.before)[:, None] * Y
            blur = 2 * precision.step_slack(step.before, step.after, 1)[:-1].max()
            ways = (
                (share, _batch(pulls, (step.change - share * carried)[:-1], 2 * len(case.t), blur))
                for share, carried in _shares(step, last, Y, copies @ pulls)
            )
            share, batch = next((way for way in ways if way[1]), (0, ()))
            if not batch:
                break
            batches.add(batch)
            if share or (len(batches) > 1 and sum(batch) > 1):
                return SHARES[0] < share < SHARES[1] and _keeps_step(Y, steps[: k + 1])
            last = step.change
    return False


def _shares(step: Step, last: np.ndarray, Y: np.ndarray, pull: np.ndarray) -> list[tuple]:
    """Those of the last step and of the weights that this step may hold, beginning with none."""
    basis = np.vstack([Y[:, :-1], np.linalg.svd(Y[:, :-1])[2][len(Y) :]])
    found = [(0.0, last)]
    for carried in (x for x in (last, step.before) if x[:-1].any()):
        got, had = (np.linalg.solve(basis.T, x[:-1]) for x in (step.change, carried))
        beside_all = np.linalg.lstsq(np.c_[carried, pull][:-1], step.change[:-1])[0][0]
        found += [(share, carried) for share in (beside_all, *got / had) if abs(share) < 2]
    return [*found, *product(MOMENTA, [last] * bool(last.any()))]


def _batch(pulls: np.ndarray, change: np.ndarray, most: int, blur: float) -> tuple[int, ...]:
    """The fewest copies of each row whose pulls add up to a positive multiple of this change."""
    amounts = change @ np.linalg.pinv(pulls[:, :-1])
    counts = np.outer(np.arange(1, most + 1), amounts / amounts.sum()).round().clip(0)
    sums = counts @ pulls[:, :-1]
    rates = sums @ change / (sums**2).sum(axis=1)
    fits = (np.abs(rates[:, None] * sums - change).max(axis=1) <= blur) & (rates > 0)
    is_clear = fits.any() and np.abs(change).max() > 8 * blur
    return tuple(counts[fits.argmax()].astype(int)) if is_clear else ()


def _keeps_step(Y: np.ndarray, steps: list[Step]) -> bool:
    """Whether the bias moves with the rows that w gains, at a rate of its own or not at all."""
    changes = np.array([step.change for step in steps])
    due, got = changes[:, :-1] @ np.linalg.pinv(Y[:, :-1]) @ Y[:, -1], changes[:, -1]
    rate = max(due @ got / (due @ due), 0)
    return bool(np.abs(got - rate * due).max() <= np.abs(got).max() / 20)
