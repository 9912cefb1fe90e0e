"""The batch perceptron."""

from typing import Any, ClassVar

import jax.numpy as jnp

from reflin import criteria
from reflin._core import rounding
from reflin._core.design import Design, Samples, Vector
from reflin._core.method import Number, is_positive, method
from reflin._core.state import State, Status, first_of
from reflin._methods.path import Keep, Pass, PerceptronFamily
from reflin._methods.schedules import decayed


@method
class BatchPerceptron(PerceptronFamily):
    """a ← a − η·∇J_p(a). Converged at a step that finds no mistake.

    Args:
        rate: η, the size of a step.
        decay: the k-th step uses η/k.
        keep: answer with the "last" weights, those with the fewest mistakes, or their "average".
    """

    name: ClassVar[str] = "batch-perceptron"
    _lengths: ClassVar[tuple[str, ...]] = ("rate",)

    rate: Number = 1.0
    decay: bool = False
    keep: Keep = "last"

    def _requirements(self) -> dict[str, Any]:
        return {"rate must be positive": is_positive(self.rate)}

    def _pass(self, a: Vector, Y: Samples[Design], state: State, prepared: None) -> Pass:
        rate = decayed(self.rate, state.steps) if self.decay else self.rate
        Ya, gradient = rounding.gradient(Y, criteria._perceptron_terms, a)
        a = a - rate * gradient

        mistakes = Y.present & (Ya <= 0)
        overflowed = ~Y.all(jnp.isfinite(Ya))
        status = first_of((overflowed, Status.DIVERGED), (~mistakes.any(), Status.CONVERGED))
        return Pass(a, status, mistakes)
