"""How much rounding a right answer may carry, and how to tell that from the answers."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np


class Precision(NamedTuple):
    name: str
    unit: float  # the relative error allowed to one operation
    tiny: float  # what underflow may lose
    largest: float
    decimals: int | None = None
    digits: int | None = None

    def of_sum(self, size: Any, total: Any, terms: Any) -> Any:
        """The error of a sum of products, added in any order. `size` is Σ|term|."""
        return self.unit * ((3 + np.sqrt(terms) / 4) * size + terms * abs(total) / 4)

    def of_printing(self, x: np.ndarray) -> np.ndarray:
        fixed = 0 if self.decimals is None else 0.5 * 10.0**-self.decimals
        relative = 0 if self.digits is None else 5 * 10.0**-self.digits
        return np.maximum(fixed, relative * abs(np.nan_to_num(x, posinf=0, neginf=0)))

    def __str__(self) -> str:
        printed = [
            f"{n} {w}"
            for n, w in ((self.decimals, "decimals"), (self.digits, "digits"))
            if n is not None
        ]
        return self.name + (f" printed to {' or '.join(printed)}" if printed else "")


# Coarsest first. The wide formats can afford some slack, and the 16-bit ones none.
FORMATS = {
    "bfloat16": Precision("bfloat16", 2.0**-8, 2.0**-126, 2.0**127),
    "float16": Precision("float16", 2.0**-11, 2.0**-24, 2.0**15),
    "float32": Precision("float32", 2.0**-22, 2.0**-126, 2.0**127),
    "float64": Precision("float64", 2.0**-42, 2.0**-1022, 2.0**1000),
}
# Something was rounded to 16 bits, and the answers do not show to which format.
MIXED = FORMATS["float16"]._replace(name="mixed 16-bit precision", unit=FORMATS["bfloat16"].unit)
_BITS = {"bfloat16": 8, "float16": 11, "float32": 24}


class Line(NamedTuple):
    """A row for each point of a line. The last row is the first point again."""

    got: np.ndarray
    expected: np.ndarray
    size: np.ndarray  # the tolerance, in units


def printed(numbers: np.ndarray) -> dict[str, int]:
    """The decimals or significant digits to which these numbers were evidently rounded."""
    written = [
        Decimal(repr(x)).normalize().as_tuple() for x in numbers.tolist() if 0 < abs(x) < np.inf
    ]
    digits, decimals = [len(x.digits) for x in written], [-int(x.exponent) for x in written]
    if not written or max(digits) > 15 or _format_holding(numbers) != "float64":
        return {}
    if decimals.count(max(decimals)) >= digits.count(max(digits)):
        return {"decimals": max(decimals)}
    return {"digits": max(digits)}


def infer(lines: Sequence[Line], dtypes: set[str]) -> Precision:
    """A result's type bounds its precision, but it may have been widened on the way out.

    Along a line a wrong formula errs smoothly, and rounding does not: high differences of the
    error keep the rounding alone. So a small bug does not pass for a low precision.
    """
    if not lines:
        return FORMATS[next(name for name in FORMATS if name in {*dtypes, "float64"})]
    numbers = np.concatenate([line.got.ravel() for line in lines])
    shown = FORMATS["float64"]._replace(**printed(numbers))  # type: ignore[arg-type]
    # Short answers are evidence only where the right ones are long.
    telling = any(_format_holding(line.expected.ravel()) == "float64" for line in lines)
    seen = {*dtypes, _format_holding(numbers) if telling else "float64"}
    found = FORMATS[next(name for name in FORMATS if name in seen)]
    if found.unit >= FORMATS["float16"].unit:
        return found
    # Rounding repeats, and shows on every line. A random error or a misplaced kink does not.
    if any((line.got[0] != line.got[-1]).any() for line in lines):
        return found
    if min(_roughness(line, shown.of_printing(line.got).max(axis=0)) for line in lines) > 2**-20:
        return MIXED
    return FORMATS["float32"] if min(_roughness(line, 0) for line in lines) > 2**-42 else found


def _roughness(line: Line, excused: Any) -> float:
    error = (line.got - line.expected)[:-1]
    order = len(error) - 1
    noise = abs(np.diff(error, order, axis=0)[0]) / 2**order
    return float(((noise - excused) / line.size.max(axis=0)).max())


def _format_holding(numbers: np.ndarray) -> str:
    fractions = np.frexp(numbers[np.isfinite(numbers)])[0]
    return next((name for name, n in _BITS.items() if not (fractions * 2**n % 1).any()), "float64")
