"""Differentiates a small Python function of a vector, in reverse mode, at many vectors at once.

The numbers are floats, or balls that are proved to hold the true value. Each of the function's
variables holds one number for each vector. Where a comparison parts the vectors, each part is
run again by itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Function = Callable[[np.ndarray], Any]
SATURATED = 17  # e¹⁷ + 1 is e¹⁷ in float32


class Run(NamedTuple):
    """Each array has a row for each vector."""

    values: np.ndarray
    slopes: np.ndarray
    branches: np.ndarray  # a digest of what the comparisons found
    trends: np.ndarray  # likewise, of whether the compared numbers draw together or apart
    saturated: np.ndarray  # whether its exponentials, and 1, are far apart


class _Parted(BaseException):
    """Its argument marks the vectors for which a comparison held."""


def differentiate(f: Function, x: np.ndarray, trends: bool = False) -> Run:
    """At each row of x. `trends` are along its first column, and are dear."""
    branches, turns = np.zeros((2, len(x)), np.int64)
    run = Run(np.empty_like(x[:, 0]), np.empty_like(x), branches, turns, np.zeros(len(x), bool))
    parts = [np.arange(len(x))]
    while parts:
        rows = parts.pop()
        tape = _Tape(len(rows), x.shape[1], trends)
        try:
            result = tape.lift(f(np.array([Variable(tape, column) for column in x[rows].T])))
        except _Parted as parted:
            parts += [rows[parted.args[0]], rows[~parted.args[0]]]
            continue
        run.values[rows] = result.value
        for j, slope in enumerate(tape.slopes(result)):
            run.slopes[rows, j] = slope
        run.branches[rows], run.trends[rows] = tape.branches, tape.trends
        if tape.exponents:
            run.saturated[rows] = np.ptp([np.zeros(len(rows)), *tape.exponents], axis=0) > SATURATED
    return run


class _Tape:
    def __init__(self, rows: int, inputs: int, follows_trends: bool) -> None:
        # For each variable, the inputs first: the places of its sources, and its slope in each.
        self.sources: list[tuple[tuple[int, Any], ...]] = []
        self.inputs, self.follows_trends = inputs, follows_trends
        self.branches = self.trends = np.zeros(rows, np.int64)
        self.exponents: list[np.ndarray] = []

    def lift(self, x: Any) -> "Variable":
        if getattr(x, "shape", None) == ():  # as np.where returns it
            x = x.item()
        return x if isinstance(x, Variable) else Variable(self, float(x))

    def slopes(self, result: "Variable") -> list[Any]:
        pulls: dict[int, Any] = {result.place: 1.0}
        for place in range(result.place, self.inputs - 1, -1):
            if (pull := pulls.pop(place, None)) is not None:
                for source, slope in self.sources[place]:
                    share = pull if slope is None else pull * slope
                    pulls[source] = pulls[source] + share if source in pulls else share
        return [pulls.get(place, 0.0) for place in range(self.inputs)]

    def sign(self, gap: "Variable") -> np.ndarray:
        sign = _sign(gap.value)
        self.branches = 31 * self.branches + sign + 2
        if self.follows_trends:
            self.trends = 31 * self.trends + _sign(self.slopes(gap)[0]) + 2
        return sign


def _sign(x: Any) -> np.ndarray:
    return np.subtract(x > 0, x < 0, dtype=np.int64)


def _binary(rule: Callable[["Variable", "Variable"], Any]) -> Callable[["Variable", Any], Any]:
    def method(self: "Variable", other: Any) -> Any:
        if isinstance(other, np.ndarray) and other.ndim:
            return NotImplemented  # NumPy then takes the elements one by one
        return rule(self, self.tape.lift(other))

    return method


def _comparison(holds: Callable[[np.ndarray], np.ndarray]) -> Callable[["Variable", Any], Any]:
    def compare(x: "Variable", y: "Variable") -> bool:
        held = holds(x.tape.sign(x - y))
        if held.any() != held.all():
            raise _Parted(held)
        return bool(held[0])

    return _binary(compare)


def _power(x: "Variable", y: "Variable") -> Any:
    if not isinstance(p := y.value, float):
        return (y * (np.log(x.value) if isinstance(x.value, float) else x.log())).exp()
    if p in (0, 1):
        return x if p else x.tape.lift(1)
    value, slope = x.value**p, p * x.value ** (p - 1)
    if p > 0 and np.ndim(value) and value.dtype == object:  # a ball around 0 has no powers
        value, slope = (np.where(_sign(x.value), z, x.value) for z in (value, slope))
    return x.new(value, (x.place, slope))


class Variable:
    __slots__ = ("place", "tape", "value")

    def __init__(self, tape: _Tape, value: Any, *sources: tuple[int, Any]) -> None:
        """A slope of None is 1, and saves a multiplication."""
        self.tape, self.value, self.place = tape, value, len(tape.sources)
        tape.sources.append(sources)

    def new(self, value: Any, *sources: tuple[int, Any]) -> "Variable":
        return Variable(self.tape, value, *sources)

    def maximum(self, other: Any) -> "Variable":
        """As `max`, but it does not part the vectors."""
        x, y = self, self.tape.lift(other)
        first = x.tape.sign(x - y) >= 0
        return x.new(np.where(first, x.value, y.value), (x.place, 1 * first), (y.place, 1 - first))

    __add__ = _binary(lambda x, y: x.new(x.value + y.value, (x.place, None), (y.place, None)))
    __sub__ = _binary(lambda x, y: x.new(x.value - y.value, (x.place, None), (y.place, -1)))
    __mul__ = _binary(lambda x, y: x.new(x.value * y.value, (x.place, y.value), (y.place, x.value)))
    __truediv__, __pow__ = _binary(lambda x, y: x * _power(y, x.tape.lift(-1))), _binary(_power)
    __radd__, __rsub__, __rmul__ = __add__, _binary(lambda x, y: y - x), __mul__
    __rtruediv__, __rpow__ = _binary(lambda x, y: y / x), _binary(lambda x, y: y**x)
    __lt__, __le__ = _comparison(lambda sign: sign < 0), _comparison(lambda sign: sign <= 0)
    __gt__, __ge__ = _comparison(lambda sign: sign > 0), _comparison(lambda sign: sign >= 0)
    __eq__, __ne__ = _comparison(lambda sign: sign == 0), _comparison(lambda sign: sign != 0)

    def __neg__(self) -> "Variable":
        return self.new(-self.value, (self.place, -1))

    def __pos__(self) -> "Variable":
        return self

    def __abs__(self) -> "Variable":
        sign = self.tape.sign(self)
        return self.new(sign * self.value, (self.place, sign))

    def __bool__(self) -> bool:
        return bool(self != 0)

    # NumPy's functions of these names call them.

    def exp(self) -> "Variable":
        self.tape.exponents.append(self.value.astype(float))
        e = np.exp(self.value)
        return self.new(e, (self.place, e))

    def log(self) -> "Variable":
        return self.new(np.log(self.value), (self.place, 1 / self.value))

    def log1p(self) -> "Variable":
        return self.new(np.log1p(self.value), (self.place, 1 / (1 + self.value)))

    def sqrt(self) -> Any:
        return self**0.5

    def tanh(self) -> Any:
        return 1 - 2 / ((2 * self).exp() + 1)
