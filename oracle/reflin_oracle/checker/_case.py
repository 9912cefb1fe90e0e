"""One input, and the makings of the generated ones.

Inputs never depend on an answer, so that they can be exported and answered elsewhere. Every number
lies on a binary grid, and so reaches the target unrounded.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

LARGE = 2.0**20  # beside samples this long, a start and a margin are negligible
# Rows and features: one past the sizes at which code changes its ways, and an exact multiple.
SHAPES = ((65, 1), (65, 9), (64, 16), (129, 17), (300, 4), (257, 33))
WIDE = 100  # features, beyond which the inputs are fewer and shorter

Role = Literal[
    "plain",
    "own",  # the user's data
    "hard",  # ill-conditioned, so it alters no verdict
    # The same as its `original`, but for this:
    "again",
    "backwards",
    "flipped",
    "shifted",
    "scaled",
    # For the perceptrons:
    "probe",  # any one correction settles every row
    "opposed",  # two rows that need one correction each
    "brief",  # two rows that need three passes, in any order
    "blocks",  # copies of rows that need one correction each
    "still",  # a start separates it, or its opposite, as it stands
    "counter",  # it outlasts any cap, and the weights count the corrections
    "tug",  # the bias travels far beyond any start
    "slow",  # separable, but only after many steps
    "inseparable",
    # For least squares and Fisher:
    "square",  # as many independent rows as weights, so any margins can be met
    "apart",  # the classes lie far apart
    "mirrored",  # each class is the other's mirror image
    "repeated",  # so many copies that a regulariser fades
    "strained",  # badly scaled or nearly collinear
    "exact",  # a plane fits the labels exactly
    "steep",  # so long that a fixed rate may diverge, and a start of Ho-Kashyap's own shows
    "wide",  # more features than rows
    "ends",  # the first and the last row each have a feature to themselves
    # For Ho-Kashyap:
    "quick",  # b must rise for a few steps
    "gauge",  # the errors keep one direction, so the answer shows how far b has risen
    "thin",  # separable by so thin a gap that every positive error is small
    "copies",  # copies of a square input's rows
    "zeros",  # not separable, and some errors are exactly 0
    "endless",  # not separable, which no early step proves
]
# Valid code may fail on these, or take long.
OPTIONAL = (
    *("own", "probe", "opposed", "brief", "still", "counter", "tug", "slow", "repeated"),
    *("steep", "wide", "ends", "thin", "endless"),
)
INSEPARABLE = ("inseparable", "zeros")


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    role: Role
    X: np.ndarray
    t: np.ndarray  # ±1, or 0 to K − 1 if `classes` is K
    dtype: str = "float64"
    fresh: bool = False  # generated to confirm what the probes suggest
    classes: int | None = None
    original: "Case | None" = None
    recent: bool = False  # no earlier release exported it

    @cached_property
    def Y(self) -> np.ndarray:
        return self.t[:, None] * augmented(self.X)

    @cached_property
    def size(self) -> tuple[int, float]:
        return self.X.size, float(np.abs(self.X).max())

    @property
    def is_long(self) -> bool:
        return self.size[1] > LARGE / 100 and self.role != "own"

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """The samples of each class, in the order of the labels."""
        return [self.X[self.t == label] for label in np.unique(self.t)]

    @cached_property
    def points(self) -> np.ndarray:
        """Where predictions are asked for: the samples, then points between the classes."""
        draw, between = random.Random(0).random, []
        for k, share in enumerate([(k + draw()) / 64 for k in range(64)]):
            first = k % len(self.groups) if self.classes else 1
            one, other = (self.groups[first - j] for j in (0, 1))
            ends = one[int(draw() * len(one))], other[int(draw() * len(other))]
            between.append(share * ends[0] + (1 - share) * ends[1])
        return np.vstack([self.X, between])

    @cached_property
    def against_the_rest(self) -> list["Case"]:
        signs = (np.where(self.t == k, 1, -1) for k in range(self.classes or 0))
        return [replace(self, id=f"{self.id}/{k}", t=t, classes=None) for k, t in enumerate(signs)]

    def moved(self, word: str, role: Role, X: np.ndarray) -> "Case":
        return replace(self, id=f"{self.id}-{word}", role=role, X=X, original=self)


def augmented(X: np.ndarray) -> np.ndarray:
    return np.column_stack([X, np.ones(len(X))])


def case(name: str, role: Role, X: Any, t: Any, **more: Any) -> Case:
    """`t` may be a string of signs, and `X` a flat list for one feature."""
    signs = [1 if c == "+" else -1 for c in t] if isinstance(t, str) else t
    return Case(name, role, np.array(X, float).reshape(len(signs), -1), np.array(signs), **more)


def fresh(kind: str, role: Role, X: np.ndarray, t: Any, classes: int | None = None) -> Case:
    return case(f"{kind}-{len(X)}x{len(X[0])}", role, X, t, fresh=True, classes=classes)


def shapes(dimension: int | None, among: Any = SHAPES) -> Iterator[tuple[int, int, "Draw"]]:
    if dimension and dimension > WIDE:
        yield 2 * dimension + 1, dimension, Draw(dimension)
        return
    for n, d in dict.fromkeys((max(n, 3 * (dimension or 0)), dimension or d) for n, d in among):
        yield n, d, Draw(1000 * n + d)


def on_grid(X: np.ndarray, cells: float = 64) -> np.ndarray:
    return np.round(X * cells) / cells + 0.0


class Draw:
    """Only `random()` is promised to give the same numbers in every version of Python."""

    def __init__(self, seed: int) -> None:
        self._next = random.Random(seed).random

    def uniform(self, n: int, d: int) -> np.ndarray:
        return np.array([[2 * self._next() - 1 for _ in range(d)] for _ in range(n)])

    def shuffled(self, values: Any) -> np.ndarray:
        return np.array(sorted(values, key=lambda _: self._next()))

    def labels(self, positives: int, negatives: int) -> np.ndarray:
        return self.shuffled([1] * positives + [-1] * negatives)

    def orthonormal(self, count: int, d: int) -> np.ndarray:
        return orthonormal(self.uniform(count, d))

    def copies(self, n: int, distinct: int) -> np.ndarray:
        """For each of n rows, which sample it is. Rows that loops miss have their own."""
        edges = [n - 1, 0, n - 2, 1, 256, 128, 64, 32, n // 2, 255, 127, 63, 100, 16, 8, 200]
        alone = [row for row in dict.fromkeys(edges) if row < n][: max(distinct - 2, 0)]
        shared = [len(alone) + k % (distinct - len(alone)) for k in range(n - len(alone))]
        rest = iter(self.shuffled(shared))
        return np.array([alone.index(row) if row in alone else next(rest) for row in range(n)])

    def separable(self, n: int, d: int, gap: float, offset: float, share: float = 0.5) -> Any:
        """Samples at least `gap` from a plane that lies `offset` from the origin."""
        normal = self.uniform(1, d)[0]
        normal /= np.sqrt(normal @ normal)
        t = self.labels(int(n * share), n - int(n * share))
        X = 3 * self.uniform(n, d)
        heights = offset + t * (gap + 2 * self.uniform(n, 1)[:, 0] ** 2)
        return on_grid(X + np.outer(heights - X @ normal, normal)), t

    def clouds(self, t: np.ndarray, d: int, distance: float) -> np.ndarray:
        """A class for each label, correlated and of unlike shapes, away from the origin."""
        X = self.uniform(len(t), d)
        for label in np.unique(t):
            spread = X[t == label] * (1 + 0.5 * self.uniform(1, d))
            spread += 0.5 * np.roll(spread, 1, axis=1) * (d > 1)
            towards = self.orthonormal(1, d) if label != -1 else 0
            X[t == label] = spread - spread.mean(axis=0) + distance * towards
        return on_grid(X + 0.5, 256)


def orthonormal(rows: np.ndarray) -> np.ndarray:
    """By Gram-Schmidt, whose signs do not depend on the machine's LAPACK."""
    rows = rows.copy()
    for k, row in enumerate(rows):
        row -= rows[:k] @ row @ rows[:k]
        row /= np.sqrt(row @ row)
    return rows
