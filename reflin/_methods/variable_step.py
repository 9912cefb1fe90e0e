"""The perceptron whose step is as long as the mistake."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from reflin._core import rounding
from reflin._core.design import Design, Samples, Vector
from reflin._core.method import Number, is_not_negative, method
from reflin._core.rule import Sample, Weights, rule_of, where
from reflin._core.state import State, Status, first_of
from reflin._methods.path import Keep, Pass, PerceptronFamily


@method
class VariableStepPerceptron(PerceptronFamily):
    """On aᵀy_i ≤ m, a ← a + λ(m − aᵀy_i)/‖y_i‖²·y_i. Converged at a step that begins with Ya > 0.

    Args:
        rate: λ, in (0, 2]. With 1 a correction just reaches the margin.
        margin: m. The rule as usually printed has m = 0, and stalls.
        keep: answer with the "last" weights, those with the fewest mistakes, or their "average".
    """

    name: ClassVar[str] = "variable-step-perceptron"
    _sequential: ClassVar[bool] = True
    _lengths: ClassVar[tuple[str, ...]] = ("margin",)

    rate: Number = 1.0
    margin: Number = 1.0
    keep: Keep = "last"

    def _requirements(self) -> dict[str, Any]:
        return {
            "rate must be in (0, 2]": (self.rate > 0) & (self.rate <= 2),
            "margin must not be negative": is_not_negative(self.margin),
        }

    def _prepare(self, Y: Samples[Design]) -> Array:
        return Y.X.squares()

    def _visit(self, done: Array, a: Weights, y: Sample, square: Array, noise: Array) -> Weights:
        movable = square > 0  # with no bias, a row of zeros can never be put right
        short = ~done & movable & (self.margin - a @ y > noise)
        square = jnp.where(movable, square, 1)
        return where(short, a + self.rate * (self.margin - a @ y) / square * y, a)

    def _pass(self, a: Vector, Y: Samples[Design], state: State, squares: Array) -> Pass:
        separates, noise = rounding.aiming(Y, a, self.margin)
        rule = rule_of(VariableStepPerceptron._visit, self, separates, columns=(squares, noise))
        a, rho = Y.sweep(rule, a)

        status = first_of(
            (~jnp.isfinite(squares).all(), Status.DIVERGED),
            (separates, Status.CONVERGED),
            (~rho.any(), Status.STALLED),
        )
        return Pass(a, status, rho)
