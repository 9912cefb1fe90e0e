"""What the theorems ask of an implementation, and what they report."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._exact import number
from ..textbook._fisher import class_moments, within_scatter

TOLERANCE = Fraction(1, 10**10)  # float64 on well-conditioned data is far inside this
EPSILON = 2.0**-52

T, UNEVEN = [1, 1, 1, 1, -1, -1, -1, -1], [1, 1, 1, -1, -1, -1, -1, -1]
SEPARABLE = [[3, 1], [4, 3], [5, 2], [6, 5], [0, 1], [1, 3], [2, 4], [1, 0]]  # by T
XOR = [[0, 0], [1, 1], [3, 3], [4, 4], [0, 4], [4, 0], [1, 3], [3, 1]]


class Outcome(NamedTuple):
    """A fit. With several discriminants, `a` has a row for each and the counters are totals."""

    a: Any  # fractions, bias last
    path: Any  # likewise: a after each step
    criteria: Any  # after each step
    status: str
    steps: int
    updates: int
    warnings: str
    uses: dict[str, Any]  # the scores, classes, projection and posterior of the `probe`'s rows
    model: Any  # for its rank, counts, targets, cuts and summary


class Fit(Protocol):
    """The implementation on trial. Methods and options bear the command line's names.

    It raises ValueError to refuse. The options in `HOW` say how it is to be run.
    """

    def __call__(self, method: str, X: Any, t: Any, **options: Any) -> Outcome: ...


HOW = {
    "trace": "keep the path; an iteration does so by default",
    "pause": "stop after so many steps, and go on",
    "stream": "take the rows in chunks",
    "sparse": "take them as a sparse matrix",
    "backend": "dense is the reference",
    "place": "cut even small data into blocks, as for a cpu, for an accelerator, or in shards",
    "quick": "solve by the scatter matrix; a fall back to the rows would hide its faults",
    "jit": "solve, update, or solve under vmap, inside the caller's own compiled function",
    "along": "there, take the derivative as X and some options move at these rates",
    "classes": "there are so many, though some may have no rows",
    "probe": "rows for the model to classify",
}


class Claim(NamedTuple):
    """`basis` is "general" (for all data), "exact" (on one data set), "rounded" (the same, to
    TOLERANCE), "sampled", "formula" (an allowance, to four digits), or "counterexample": a premise
    is broken, and the claim holds if the same check then fails."""

    basis: str
    text: str
    holds: bool
    premises: tuple[str, ...] = ()
    conclusions: tuple[str, ...] = ()
    objection: str | None = None  # why it does not hold, where more is known


Check = Callable[[Fit], Iterator[Claim]]


def exact(values: Any) -> Any:
    """An array of fractions, on which NumPy's operators round nothing."""
    return np.frompyfunc(number, 1, 1)(np.asarray(values, dtype=object))


def scatter(X: Any, t: Any, weights: Any = 1) -> tuple[Any, Any]:
    """S_w, and the mean of each class."""
    classes = class_moments(exact(X), t, exact(np.broadcast_to(weights, len(t))))
    return np.array(within_scatter(classes)), np.array([group.mean for group in classes])


def refuses(words: str, function: Callable[..., object], *arguments: Any, **options: Any) -> bool:
    """Whether the call raises a ValueError with these words."""
    try:
        function(*arguments, **options)
    except ValueError as error:
        return words in str(error)
    return False


def close(found: Any, right: Any, size: Any = None, tolerance: Any = TOLERANCE) -> bool:
    """Relative to the largest of `size`, which is by default the right answer itself."""
    found, right = np.asarray(found, float), np.asarray(right, float)
    allowed = float(tolerance * np.max(np.abs(right if size is None else size)))
    return found.shape == right.shape and bool((abs(found - right) <= allowed).all())
