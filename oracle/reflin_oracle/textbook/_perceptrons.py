"""The four perceptrons."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from .._exact import (
    ONE,
    Matrix,
    Number,
    Vector,
    add,
    apply,
    combine,
    dot,
    identity,
    normalised_samples,
    scale,
)
from ._kernels import kernel_matrix
from ._rule import Conventions, Sample, Visit, walk
from ._run import Correction, Run, Step, not_negative, one_of, positive, starting_point


def perceptron(
    X: Any,
    t: Any,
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
) -> Run:
    """On a mistake, a·y ≤ margin, a ← a + η·y.

    `order="shuffle"` takes one permutation a step from `orders`, which replays someone else's run,
    or draws its own from `seed`.
    """
    Y = normalised_samples(X, t, bias)
    rule = fixed_step(rate, margin, strict, decay, order)
    visits = visiting_orders(len(Y), order, seed, orders)
    a = starting_point(start, len(Y[0]), bias)
    return recorded(lambda a, i: Y[i], len(Y), a, rule, keep, max_steps, visits)


def fixed_step(rate: Number, margin: Number, strict: bool, decay: bool, order: str) -> Conventions:
    rate, margin = positive(rate, "rate"), not_negative(margin, "margin")
    return Conventions(rate, margin, order, "right" if strict else "mistake", "correction" * decay)


def recorded(
    y: Callable[[Vector, int], Vector],
    n: int,
    a: Vector,
    rule: Conventions,
    keep: str,
    max_steps: int,
    orders: Iterable[Sequence[int]] | None = None,
) -> Run:
    """The run of the perceptron's loop. y(a, i) is y_i, which under the joint rule depends on a."""

    def mistakes(a: Vector) -> list[int]:
        return _mistakes(tuple(y(a, i) for i in range(n)), a)

    def sample(a: Vector, i: int) -> Sample:
        return Sample(row := y(a, i), row)

    record, clean = _Record(mistakes, a, keep), False
    passes = itertools.islice(orders or itertools.repeat(range(n)), max_steps)
    for _, visits in itertools.groupby(walk(sample, n, a, rule, passes), lambda v: v.step):
        clean = True
        for visit in visits:
            record.visit(visit)
            clean, a = clean and not visit.corrected, visit.a
        record.step(a)
    if not clean:
        return record.run("max_steps")
    return record.run("stalled" if mistakes(a) else "converged")


def batch_perceptron(
    X: Any,
    t: Any,
    *,
    rate: Number = 1,
    decay: bool = False,
    keep: str = "last",
    max_steps: int = 1000,
    start: Any = None,
    bias: bool = True,
) -> Run:
    """a ← a + η·Σ y over all the mistakes at once."""
    Y = normalised_samples(X, t, bias)
    rule = fixed_step(rate, 0, False, decay, "batch")
    a = starting_point(start, len(Y[0]), bias)
    return recorded(lambda a, i: Y[i], len(Y), a, rule, keep, max_steps)


def variable_step_perceptron(
    X: Any,
    t: Any,
    *,
    rate: Number = 1,
    margin: Number = 1,
    keep: str = "last",
    max_steps: int = 1000,
    start: Any = None,
    bias: bool = True,
) -> Run:
    """Where a·y < m, a ← a + ρ·y with ρ = λ(m − a·y)/‖y‖², until Ya > 0. `rate` is λ."""
    Y = normalised_samples(X, t, bias)
    rate, margin = positive(rate, "rate", at_most=2), not_negative(margin, "margin")
    rule = Conventions(rate, margin, tie="right", step="relax", until="separated")
    a = starting_point(start, len(Y[0]), bias)
    return recorded(lambda a, i: Y[i], len(Y), a, rule, keep, max_steps)


def dual_perceptron(
    X: Any,
    t: Any,
    *,
    rate: Number = 1,
    kernel: str = "linear",
    degree: int = 3,
    gamma: Number | None = None,
    coef0: Number = 1,
    keep: str = "last",
    max_steps: int = 1000,
    start: Any = None,
    bias: bool = True,
) -> Run:
    """Sample j is a mistake when Σ_i η·n_i·t_i·t_j·k(x_i, x_j) ≤ 0, and then n_j grows by 1.

    The linear k is xᵀz + 1. With any other, the run's weights are the coefficients η·n_i·t_i.
    """
    Y = normalised_samples(X, t, bias)
    rate, basis = positive(rate, "rate"), Y
    if kernel == "linear" and (degree != 3 or gamma is not None):
        raise ValueError('degree and gamma need kernel="poly" or "rbf"')
    if kernel != "linear":
        if start is not None or not bias:
            raise ValueError("a kernel takes no start, and has no separate bias to leave out")
        # Y holds the kernel's values, and a correction adds to one coefficient.
        Y = normalised_samples(kernel_matrix(X, kernel, degree, gamma, coef0), t, bias=False)
        basis = normalised_samples(identity(len(Y)), t, bias=False)
    origin = starting_point(start, len(Y[0]), bias)
    products = [apply(basis, y) for y in Y]  # t_i·t_j·k(x_i, x_j)
    head_start = apply(Y, origin)
    counts = [Fraction(0)] * len(Y)
    record = _Record(partial(_mistakes, Y), origin, keep)
    a = origin  # for the record only: no decision reads it
    for step in range(1, max_steps + 1):
        clean = True
        for j in range(len(Y)):
            if (score := head_start[j] + rate * dot(counts, products[j])) <= 0:
                counts[j] += 1
                a = add(a, scale(rate, basis[j]))
                clean = False
            record.visit(Visit(step, [j], [score], [j] * (score <= 0), a))
        record.step(a)
        if clean:
            return record.run("converged", tuple(map(int, counts)))
    return record.run("max_steps", tuple(map(int, counts)))


def _mistakes(Y: Matrix, a: Vector) -> list[int]:
    return [i for i, y in enumerate(Y) if dot(a, y) <= 0]


def visiting_orders(
    n: int, order: str, seed: int | None, orders: Iterable[Sequence[int]] | None
) -> Iterator[Sequence[int]]:
    one_of(order, "order", "cyclic", "shuffle", "restart")
    if order != "shuffle":
        if orders is not None:
            raise ValueError('orders needs order="shuffle"')
        yield from itertools.repeat(range(n))
    elif orders is not None:
        for rows in orders:
            permutation = [int(i) for i in rows]
            if sorted(permutation) != list(range(n)):
                raise ValueError(f"each of the orders must be a permutation of 0 to {n - 1}")
            yield permutation
        raise ValueError("orders has fewer permutations than the run has steps")
    elif seed is not None:
        generator = random.Random(seed)
        while True:
            yield generator.sample(range(n), n)
    else:
        raise ValueError('order="shuffle" needs a seed or orders')


class _Record:
    """Notes what a perceptron does, and picks the weights to keep."""

    def __init__(self, mistakes: Callable[[Vector], list[int]], start: Vector, keep: str) -> None:
        one_of(keep, "keep", "last", "best", "pocket", "average")
        self.mistakes, self.start, self.keep = mistakes, start, keep
        self.corrections: list[Correction] = []
        self.history: list[Step] = []
        self.visits: list[Visit] = []

    def visit(self, visit: Visit) -> None:
        self.visits.append(visit)
        if visit.corrected:
            self.corrections.append(Correction(visit.step, tuple(visit.corrected), visit.a))

    def step(self, a: Vector) -> None:
        self.history.append(Step(a))

    def run(self, status: str, counts: tuple[int, ...] | None = None) -> Run:
        history, corrections = tuple(self.history), tuple(self.corrections)
        return Run(self.kept(), status, history, corrections, None, counts, tuple(self.visits))

    def kept(self) -> Vector:
        if not self.history:
            return self.start
        if self.keep == "average":
            return combine([ONE / len(self.visits)] * len(self.visits), [x.a for x in self.visits])
        if self.keep in ("best", "pocket"):
            ends = [step.a for step in self.history]
            every = [self.start, *(correction.a for correction in self.corrections)]
            latest_first = reversed(ends if self.keep == "best" else every)
            return min(latest_first, key=lambda a: len(self.mistakes(a)))
        return self.history[-1].a
