"""The record of a run, and the reading of the options that several methods share."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from .._exact import ONE, Number, Vector, number, show, vector, zeros
from ._rule import Visit


class Correction(NamedTuple):
    step: int  # counted from 1
    rows: tuple[int, ...]  # the samples corrected, counted from 0; several only in a batch
    a: Vector  # the weights afterwards, bias last


class Step(NamedTuple):
    a: Vector  # the weights at the end of the step, bias last
    b: Vector | None = None  # the targets that the step used
    e: Vector | None = None  # Ya − b


@dataclass(frozen=True, repr=False)
class Run:
    """What a method found, and how it got there.

    `status` is "converged", "max_steps", "not_separable", "stalled", "diverged" or "no_direction".
    `history` has an entry for each step, and `corrections` one for each of a perceptron's changes.
    `visits` has one for each sample that a perceptron looked at, or for each batch.
    """

    a: Vector
    status: str
    history: tuple[Step, ...]
    corrections: tuple[Correction, ...] = ()
    rank: int | None = None
    counts: tuple[int, ...] | None = None
    visits: tuple[Visit, ...] = field(default=(), compare=False)

    @property
    def weights(self) -> Vector:
        return self.a[:-1]

    @property
    def bias(self) -> Fraction:
        return self.a[-1]

    @property
    def steps(self) -> int:
        return len(self.history)

    @property
    def updates(self) -> int:
        return sum(len(correction.rows) for correction in self.corrections)

    def __repr__(self) -> str:
        weights = ", ".join(map(show, self.weights))
        return (
            f"{self.status} after {self.steps} steps and {self.updates} updates: "
            f"w = ({weights}), w0 = {show(self.bias)}"
        )


def starting_point(start: Any, size: int, bias: bool = True) -> Vector:
    a = zeros(size) if start is None else vector(start, "start", size=size)
    if a[-1] and not bias:
        raise ValueError("with no bias, the start's bias must be 0")
    return a


def sample_weights(sample_weight: Any, t: tuple[Any, ...]) -> Vector:
    """How many times each row counts."""
    if sample_weight is None:
        return (ONE,) * len(t)
    s = vector(sample_weight, "sample_weight", size=len(t))
    if min(s) < 0:
        raise ValueError("sample_weight must not be negative")
    if {label for label, weight in zip(t, s, strict=True) if weight} != set(t):
        raise ValueError("sample_weight leaves a class with no weight")
    return s


def positive(value: Number, name: str, *, at_most: int | None = None) -> Fraction:
    exact = number(value, name)
    if exact <= 0 or (at_most is not None and exact > at_most):
        limit = "" if at_most is None else f" and at most {at_most}"
        raise ValueError(f"{name} must be above 0{limit}, not {value}")
    return exact


def not_negative(value: Number, name: str) -> Fraction:
    exact = number(value, name)
    if exact < 0:
        raise ValueError(f"{name} must not be negative, not {value}")
    return exact


def one_of(value: str, name: str, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
