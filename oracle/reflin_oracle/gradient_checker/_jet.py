"""A number that carries its first two derivatives in the margin, taken from one side.

Arithmetic is exact. exp, log and roots give balls, which are proved to hold the true value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from flint import arb, fmpq

from .. import _exact


class Path(NamedTuple):
    """The side from which the margin is approached, and what each comparison then found."""

    side: int
    branches: list[int]
    trends: list[int]  # whether the two compared numbers draw together or apart


def rational(value: Any) -> fmpq:
    return fmpq(*_exact.number(value, "a constant of the loss").as_integer_ratio())


def _sign(*terms: Any) -> int:
    return next((1 if term > 0 else -1 for term in terms if term > 0 or term < 0), 0)


def _comparison(*signs: int) -> Callable[["Jet", Any], bool]:
    return lambda self, other: (self - other).sign() in signs


class Jet:
    __slots__ = ("curvature", "path", "slope", "value")

    def __init__(self, value: Any, slope: Any, curvature: Any, path: Path) -> None:
        self.value, self.slope, self.curvature, self.path = value, slope, curvature, path

    def lift(self, other: Any) -> "Jet":
        if getattr(other, "shape", None) == ():  # as np.where returns it
            other = other.item()
        if isinstance(other, Jet):
            return other
        return Jet(fmpq(other) if type(other) is int else rational(other), 0, 0, self.path)

    def sign(self) -> int:
        """Of the value just beside the margin, so that a tie takes that side's branch."""
        sign = _sign(self.value, self.path.side * self.slope, self.curvature)
        self.path.branches.append(sign)
        self.path.trends.append(_sign(self.slope, self.path.side * self.curvature))
        return sign

    def _chain(self, value: Any, first: Any, second: Any) -> "Jet":
        curvature = second * self.slope * self.slope + first * self.curvature
        return Jet(value, first * self.slope, curvature, self.path)

    def __add__(self, other: Any) -> "Jet":
        x, y = self, self.lift(other)
        return Jet(x.value + y.value, x.slope + y.slope, x.curvature + y.curvature, x.path)

    def __mul__(self, other: Any) -> "Jet":
        x, y = self, self.lift(other)
        curvature = x.curvature * y.value + 2 * x.slope * y.slope + x.value * y.curvature
        return Jet(x.value * y.value, x.slope * y.value + x.value * y.slope, curvature, x.path)

    def __pow__(self, exponent: Any) -> "Jet":
        if isinstance(exponent, Jet):
            return (exponent * self.log()).exp()
        p = rational(exponent)
        if p.q != 1:
            flat = p > 1 and self.value == 0
            return self.lift(0) if flat else (self.log() * exponent).exp()
        if p < 0:
            r = 1 / self.value
            return self._chain(r, -r * r, 2 * r * r * r) ** -exponent
        if p < 2:
            return self if p else self.lift(1)
        n, x = int(p.p), self.value
        return self._chain(x**n, n * x ** (n - 1), n * (n - 1) * x ** (n - 2))

    def __neg__(self) -> "Jet":
        return Jet(-self.value, -self.slope, -self.curvature, self.path)

    def __pos__(self) -> "Jet":
        return self

    def __sub__(self, other: Any) -> "Jet":
        return self + -self.lift(other)

    def __rsub__(self, other: Any) -> "Jet":
        return -self + other

    def __truediv__(self, other: Any) -> "Jet":
        return self * self.lift(other) ** -1

    def __rtruediv__(self, other: Any) -> "Jet":
        return self**-1 * other

    def __rpow__(self, base: Any) -> "Jet":
        return self.lift(base) ** self

    def __abs__(self) -> "Jet":
        return -self if self.sign() < 0 else self

    def __bool__(self) -> bool:
        return self.sign() != 0

    __radd__, __rmul__ = __add__, __mul__
    __lt__, __le__ = _comparison(-1), _comparison(-1, 0)
    __gt__, __ge__ = _comparison(1), _comparison(1, 0)
    __eq__, __ne__ = _comparison(0), _comparison(-1, 1)

    # NumPy's functions of these names call them.

    def exp(self) -> "Jet":
        e = arb(self.value).exp()
        return self._chain(e, e, e)

    def log(self) -> "Jet":
        x = arb(self.value)
        return self._chain(x.log(), 1 / x, -1 / (x * x))

    def log1p(self) -> "Jet":
        return (self + 1).log()

    def sqrt(self) -> "Jet":
        return self**0.5

    def tanh(self) -> "Jet":
        return 1 - 2 / ((2 * self).exp() + 1)
