"""Makes a failing input smaller: fewer rows, fewer features and rounder numbers."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ._case import LARGE, Case

MOST_TRIES, SECONDS = 120, 3.0


def shrink(case: Case, fails: Callable[[Case], bool], fixed_width: bool) -> Case:
    labels, tries = len(set(case.t.tolist())), 0
    deadline = time.monotonic() + SECONDS
    while True:
        for X, t in _smaller(case, fixed_width):
            if tries == MOST_TRIES or time.monotonic() > deadline:
                return case
            if len(set(t.tolist())) == labels and X.size:
                tries += 1
                role = case.role if case.role in ("probe", "blocks", "own") else "plain"
                if fails(tried := replace(case, role=role, X=X, t=t, fresh=True, original=None)):
                    case = tried
                    break
        else:
            return case


def _parts_to_keep(count: int) -> Iterator[np.ndarray]:
    """Each leaves out one run of places, the longest runs first."""
    length = count // 2
    while length:
        for first in range(0, count, length)[: None if count <= 16 else 4]:
            yield np.delete(np.arange(count), slice(first, first + length))
        length //= 2


def _smaller(case: Case, fixed_width: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    X, t = case.X, case.t
    if case.is_long:
        yield np.round(X / LARGE * 64) / 64 + 0.0, t
    rows = [(X[kept], t[kept]) for kept in _parts_to_keep(len(t))]
    columns = [(X[:, kept], t) for kept in _parts_to_keep(0 if fixed_width else X.shape[1])]
    yield from sorted(rows + columns, key=lambda pair: pair[0].size)
    for cells in (1, 2, 8):
        if ((rounded := np.round(X * cells) / cells + 0.0) != X).any():
            yield rounded, t
