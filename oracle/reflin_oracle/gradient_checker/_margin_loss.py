"""φ(m), a loss of the margin: its one-sided slopes, and the margins at which it changes branch."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import flint
import numpy as np

from ._jet import Jet, Path, rational

# Each is a function of the shortfall s = margin − m, and has a default margin.
NAMED: dict[str, tuple[Callable[[Any], Any], float]] = {
    "perceptron": (lambda s: max(0, s), 0),
    "hinge": (lambda s: max(0, s), 1),
    "squared-hinge": (lambda s: max(0, s) ** 2, 1),
    "relaxation": (lambda s: max(0, s) ** 2 / 2, 1),  # and each term is divided by ‖y‖²
    "logistic": (lambda s: s.exp().log1p(), 0),
    "squared-error": (lambda s: s**2, 1),
}

_STEPS = [*(k / 8 for k in range(1, 32)), *(2.0**k for k in range(2, 21))]
_GRID = [*(-step for step in reversed(_STEPS)), 0.0, *_STEPS]
_MOST_JOINTS = 200


class Local(NamedTuple):
    value: flint.fmpq
    left: flint.fmpq  # the slope from below
    right: flint.fmpq
    curvature: float  # the size of φ″, on the side where it is larger


class Joint(NamedTuple):
    """Where two branches meet. It is a kink if their slopes differ."""

    margin: float
    left: float
    right: float
    curvature: float
    jump: float


class MarginLoss:
    def __init__(self, phi: Callable[[Any], Any]) -> None:
        self._phi = phi
        self._known = functools.lru_cache(2**14)(self._local)
        found = (j for ends in itertools.pairwise(_GRID) for j in self._joints(*ends))
        self.joints = list(itertools.islice(found, _MOST_JOINTS + 1))
        if len(self.joints) > _MOST_JOINTS:
            raise ValueError(f"the loss has more than {_MOST_JOINTS} kinks")
        # A slope near 0 may be the difference of two terms this large, as in sigmoid(g) − y.
        near_zero = [self.at(flint.fmpq(k, 2)) for k in (-1, 1)]
        self.usual_slope = max(abs(float(local.left)) for local in near_zero)
        self.usual_value = max(abs(float(local.value)) for local in near_zero)

    def _run(self, m: flint.fmpq, side: int) -> Jet:
        start = Jet(m, flint.fmpq(1), 0, Path(side, [], []))
        try:
            with flint.ctx.workprec(256):
                jet = start.lift(self._phi(start))
                if not all(flint.arb(x).is_finite() for x in (jet.value, jet.slope)):
                    raise ArithmeticError("it has no finite value and slope there")
        except Exception as error:
            raise ValueError(
                f"the loss cannot be differentiated at m = {float(m):g} ({error}). It must take "
                "any one margin, and may use arithmetic, max, min, abs, if, and NumPy's exp, log, "
                "log1p, sqrt and tanh"
            ) from error
        return jet

    def at(self, m: flint.fmpq) -> Local:
        return self._known(m.p, m.q)  # whole numbers hash much faster

    def _local(self, top: flint.fmpz, bottom: flint.fmpz) -> Local:
        m = flint.fmpq(top, bottom)
        left = self._run(m, -1)
        right = self._run(m, 1) if left.path.branches else left
        curvature = max(abs(float(jet.curvature)) for jet in (left, right))
        return Local(
            _narrowed(left.value), _narrowed(left.slope), _narrowed(right.slope), curvature
        )

    def _joints(self, low: float, high: float) -> Iterator[Joint]:
        """Those above `low` and up to `high`, by halving wherever the comparisons differ."""
        first, last = self._run(rational(low), 1), self._run(rational(high), -1)
        if first.path[1:] != last.path[1:]:
            middle = (low + high) / 2
            if low < middle < high and high - low > 2**-80:
                yield from self._joints(low, middle)
                yield from self._joints(middle, high)
                return
            last = first  # they part between two floats
        after = self._run(rational(high), 1)
        if last.path.branches != after.path.branches:
            curvature = max(abs(float(jet.curvature)) for jet in (last, after))
            jump = abs(float(after.value - last.value))
            yield Joint(high, float(last.slope), float(after.slope), curvature, jump)


def _narrowed(x: Any) -> flint.fmpq:
    """An exact number as it is, and a ball as the float at its centre."""
    if not isinstance(x, flint.arb):
        return flint.fmpq(x)
    centre = float(x)
    if np.isinf(centre):
        raise OverflowError
    if not x.rad() < 2**-100 * max(1, abs(centre)):
        raise ValueError("the loss cancels so much that 256 bits cannot settle its value")
    return rational(centre)


@functools.lru_cache(64)
def named(name: str, margin: float) -> MarginLoss:
    return MarginLoss(lambda m: NAMED[name][0](margin - m))
