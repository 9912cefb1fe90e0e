"""The joint rule for K classes: the perceptron on Kesler's samples."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._exact import Matrix, Number, Vector, dot, matrix, number, scale
from ._perceptrons import fixed_step, recorded, visiting_orders
from ._run import Run, Step, starting_point


def joint_perceptron(
    X: Any,
    labels: Any,
    *,
    rate: Number = 1,
    margin: Number = 0,
    strict: bool = False,
    decay: bool = False,
    order: str = "cyclic",
    seed: int | None = None,
    orders: Iterable[Sequence[int]] | None = None,
    keep: str = "last",
    max_steps: int = 1000,
    start: Any = None,
    bias: bool = True,
) -> tuple[Run, ...]:
    """Unless class k leads its best rival r by more than the margin, a_k ← a_k + η(x, 1) and
    a_r ← a_r − η(x, 1). The one run comes back once for each class, with that class's weights.

    `start` has a row (w, w0) for each class, in sorted order.
    """
    rows, codes, K = labelled_rows(X, labels, bias)
    size = len(rows[0])
    firsts = [None] * K if start is None else list(start)
    if len(firsts) != K:
        raise ValueError(f"start needs a row for each of the {K} classes")

    def y(a: Vector, i: int) -> Vector:
        return sample(rows[i], codes[i], rival(a, rows[i], codes[i]), K)

    a = sum((starting_point(first, size, bias) for first in firsts), ())
    visits = visiting_orders(len(rows), order, seed, orders)
    rule = fixed_step(rate, margin, strict, decay, order)
    run = recorded(y, len(rows), a, rule, keep, max_steps, visits)

    def of_class(own: slice) -> Run:
        history = tuple(Step(step.a[own]) for step in run.history)
        corrections = tuple(entry._replace(a=entry.a[own]) for entry in run.corrections)
        return replace(run, a=run.a[own], history=history, corrections=corrections)

    return tuple(of_class(slice(k * size, (k + 1) * size)) for k in range(K))


def labelled_rows(X: Any, labels: Any, bias: bool = True) -> tuple[Matrix, list[int], int]:
    """The rows (x, 1), the place of each one's class in sorted order, and K."""
    rows = tuple((*x, number(int(bias))) for x in matrix(X, "X"))
    classes, codes = np.unique(labels, return_inverse=True)
    if codes.shape != (len(rows),) or len(classes) < 2:
        raise ValueError("labels needs one entry for each row, and at least two classes")
    return rows, codes.tolist(), len(classes)


def rival(a: Vector, x: Vector, k: int) -> int:
    """The class other than k that scores most, and the first on a tie."""
    scores = [dot(a[first : first + len(x)], x) for first in range(0, len(a), len(x))]
    return max((r for r in range(len(scores)) if r != k), key=scores.__getitem__)


def sample(x: Vector, k: int, r: int, K: int) -> Vector:
    """x in the place of class k, and −x in that of class r."""
    return sum((scale((j == k) - (j == r), x) for j in range(K)), ())
