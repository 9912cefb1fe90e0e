"""Points at which a wrong gradient cannot hide, and what is right at each.

The numbers are short binary fractions. float32 holds them and their scores exactly, so that a
kink is a kink in every precision.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _exact, gradients

Arguments = tuple[np.ndarray, ...]

# Of the sum of the sizes of the terms: 16 times float32's spacing.
TOLERANCE = 2.0**-19


class Point(NamedTuple):
    where: str
    arguments: Arguments
    expected: np.ndarray  # the exact gradient, with no share from the samples on a kink
    tolerance: np.ndarray
    kinks: np.ndarray  # each row y may add −θ·y, with θ from 0 to 1


def point(criterion: str, wrt: str, where: str, arguments: Any, *, rounded: bool = False) -> Point:
    """`rounded` allows for scores so near 0 that float32 could put them on either side."""
    arguments = tuple(np.array(argument, dtype=float) for argument in arguments)
    count = 2 if criterion == "perceptron" else 3
    if len(arguments) != count:
        raise ValueError(f"a point of {criterion} is {count} arrays, not {len(arguments)}")
    exact: Any = getattr(
        gradients, "squared_error_in_b" if wrt == "b" else criterion.replace("-", "_")
    )
    expected = np.array(exact(*arguments), dtype=float)
    kinks = np.zeros((0, len(expected)))
    if criterion == "perceptron":
        a, Y = arguments
        scores = np.array(_exact.apply(_exact.matrix(Y), _exact.vector(a)), dtype=float)
        on_kink = abs(scores) <= rounded * TOLERANCE * (abs(Y) @ abs(a))
        expected += Y[on_kink & (scores <= 0)].sum(axis=0)
        kinks, size = Y[on_kink], abs(Y).sum(axis=0)
    elif criterion == "squared-error":
        a, Y, b = map(abs, arguments)
        size = 2 * (Y @ a + b) if wrt == "b" else 2 * Y.T @ (Y @ a + b)
    else:
        w, S_b, S_w = arguments
        between, within, spread = abs(S_b) @ abs(w), abs(S_w) @ abs(w), abs(w @ S_w @ w)
        cancellation = abs(w) @ within / spread
        size = 2 * cancellation * (between + abs(w) @ between / spread * within) / spread
    return Point(where, arguments, expected, TOLERANCE * size, kinks)


@functools.cache
def points(criterion: str, wrt: str) -> tuple[Point, ...]:
    rng = np.random.default_rng(0)
    draw, special = _DRAWS[criterion]
    found = []
    for n, size in (7, 5), (7, 5), (12, 8), (3, 8), (4, 2):
        # Every coordinate stands far above the tolerance, so none can be wrong unseen.
        while True:
            candidate = point(criterion, wrt, "a generic point", draw(rng, n, size))
            if (
                not len(candidate.kinks)
                and (abs(candidate.expected) > 5000 * candidate.tolerance).all()
            ):
                found.append(candidate)
                break
    first = found[0].arguments
    found.append(point(criterion, wrt, "a large point", draw(rng, 200, 40)))
    found.append(point(criterion, wrt, "large values", [1024 * first[0], *first[1:]]))
    return (*found, *(point(criterion, wrt, *case) for case in special(rng, first)))


def _eighths(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.integers(1, 25, shape) * rng.choice([-1, 1], shape) / 8


def _samples(rng: np.random.Generator, n: int, size: int) -> np.ndarray:
    return np.c_[_eighths(rng, n, size - 1), np.resize([1.0, -1.0], n)]


def _draw_perceptron(rng: np.random.Generator, n: int, size: int) -> Arguments:
    while True:
        a, Y = _eighths(rng, size), _samples(rng, n, size)
        if 2 <= (Y @ a < 0).sum() < n and (Y @ a).all():
            return a, Y


def _special_perceptron(rng: np.random.Generator, first: Arguments) -> Iterator[tuple[str, Any]]:
    a, Y = first
    side = np.sign(Y @ a)[:, None]
    yield "small weights", (a / 2**20, Y)
    yield "a separating point", (a, side * Y)
    yield "a point that gets every sample wrong", (a, -side * Y)
    yield "repeated samples", (a, Y[[0, 1, 2, 0, 1, 2, 2]])
    yield "a = 0", (0 * a, Y)
    # With fewer samples than coordinates, few vectors are subgradients.
    yield "a = 0", (np.zeros(8), _samples(rng, 3, 8))
    a = np.r_[1, a[1:]]
    for where, scores in ("a kink", [0, 0]), ("a point beside a kink", [2**-10, -(2**-10)]):
        moved = Y.copy()
        moved[:2, 0] += scores - Y[:2] @ a
        yield where, (a, moved)


def _draw_squared_error(rng: np.random.Generator, n: int, size: int) -> Arguments:
    return _eighths(rng, size), _samples(rng, n, size), abs(_eighths(rng, n))


def _special_squared_error(rng: np.random.Generator, first: Arguments) -> Iterator[tuple[str, Any]]:
    a, Y, b = first
    yield "a = 0", (0 * a, Y, b)
    yield "the optimum", (a, np.sign(Y @ a)[:, None] * Y, abs(Y @ a))
    yield "large samples", (a, Y * [64, 64, 64, 64, 1], b)


def _draw_fisher(rng: np.random.Generator, n: int, size: int) -> Arguments:
    delta, deviations = _eighths(rng, size), _eighths(rng, n + size, size)
    return _eighths(rng, size), np.outer(delta, delta), deviations.T @ deviations


def _special_fisher(rng: np.random.Generator, first: Arguments) -> Iterator[tuple[str, Any]]:
    w, S_b, S_w = first
    S = np.eye(len(w)) + 1
    yield "the optimum", (w, np.outer(S @ w, S @ w), S)
    yield "small weights", (w / 16, S_b, S_w)


_DRAWS: dict[str, tuple[Callable[..., Arguments], Callable[..., Iterator[tuple[str, Any]]]]] = {
    "perceptron": (_draw_perceptron, _special_perceptron),
    "squared-error": (_draw_squared_error, _special_squared_error),
    "fisher": (_draw_fisher, _special_fisher),
}
