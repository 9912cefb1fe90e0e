"""What the theorems ask of an implementation, and what they report."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

from .._exact import Matrix, Vector, subtract

TOLERANCE = Fraction(1, 10**10)  # float64 on small, well-conditioned data is far inside this


class Outcome(NamedTuple):
    a: Vector  # bias last; with more than two classes, one after the other
    status: str
    updates: int
    path: tuple[Vector, ...]  # a after each step of an iterative method
    counts: tuple[int, ...] | None
    steps: int
    rank: int | None
    criteria: tuple[float, ...]  # after each step of the path
    warned: bool  # of lost digits
    projected: Any  # Fisher's projection of the samples
    posterior: Any  # of each sample and class, under the bayes threshold
    remarks: str = ""  # all the warnings
    summary: Any = None  # Fisher's counts, priors, means, loadings and shrinkage
    cuts: Any = None  # those that the grid threshold tried, and the accuracy of each
    scores: Any = None  # of the `probe`'s rows
    predicted: Any = None  # their classes
    targets: Any = None  # Ho-Kashyap's last b


class Fit(Protocol):
    """The implementation on trial. Methods and options bear the command line's names.

    It raises ValueError to refuse. With `pause`, it stops after so many steps and is continued.
    With `stream`, it gets the rows in batches. With `online`, they are one batch of new rows.
    With `sparse`, they come as a sparse matrix. A `probe` is rows for the model to classify.
    With `classes`, there are so many, though some may have no rows.
    """

    def __call__(self, method: str, X: Any, t: Any, **options: Any) -> Outcome: ...


class Criterion(Protocol):
    """Its criteria, by their names: the value, and the gradient of its sum in the first array."""

    def __call__(self, name: str, *arrays: Any) -> tuple[Vector, Vector]: ...


class Claim(NamedTuple):
    """`basis` is "general" (for all data), "exact" (on one data set), "rounded" (the same, to
    TOLERANCE), "sampled", or "counterexample": a premise is broken, and the claim holds if the
    same check then fails."""

    basis: str
    text: str
    holds: bool
    premises: tuple[str, ...] = ()
    conclusions: tuple[str, ...] = ()
    objection: str | None = None  # why it does not hold, where more is known


def refuses(words: str, function: Callable[..., object], *arguments: Any, **options: Any) -> bool:
    """Whether the call raises a ValueError with these words."""
    try:
        function(*arguments, **options)
    except ValueError as error:
        return words in str(error)
    return False


def close(found: Sequence[Fraction], exact: Sequence[Fraction]) -> bool:
    miss = max(map(abs, subtract(tuple(found), tuple(exact))))
    return miss <= TOLERANCE * max(map(abs, exact))


def is_positive_semidefinite(A: Matrix) -> bool:
    """By symmetric elimination: no pivot may be negative, nor 0 in a row that is not."""
    while A:
        pivot, rest = A[0][0], A[0][1:]
        if pivot < 0 or (pivot == 0 and any(rest)):
            return False
        A = tuple(
            tuple(x - row[0] * y / (pivot or 1) for x, y in zip(row[1:], rest, strict=True))
            for row in A[1:]
        )
    return True
