"""The single-sample perceptron."""

from typing import Any, ClassVar, Literal

from reflin._core import rounding
from reflin._core.design import Design, Samples, Vector
from reflin._core.method import Limits, Number, is_not_negative, is_positive, method
from reflin._core.rule import Rule, Sample, Weights, rule_of, where
from reflin._core.state import State, Status, first_of
from reflin._methods import schedules
from reflin._methods.path import Keep, Pass, PerceptronFamily


@method
class Perceptron(PerceptronFamily):
    """On a mistake, aᵀy_i ≤ margin, a ← a + η·y_i. Converged after a pass with no mistake.

    Args:
        rate: η, the size of a correction.
        margin: what aᵀy_i must exceed for a sample to count as right.
        strict: a mistake is aᵀy_i < margin. From a zero start with no margin this stalls.
        decay: the k-th correction uses η/k.
        order: the rows in turn ("cyclic"); a new "shuffle" for each pass; or "restart" at the first
            row after each correction, which ends the step.
        seed: for "shuffle", a whole number or a JAX key.
        keep: the "last" weights; the "best" at the end of any step; the "pocket", which is the best
            after any correction; or their "average".
    """

    name: ClassVar[str] = "perceptron"
    _sequential: ClassVar[bool] = True
    _lengths: ClassVar[tuple[str, ...]] = ("rate", "margin")

    rate: Number = 1.0
    margin: Number = 0.0
    strict: bool = False
    decay: bool = False
    order: Literal["cyclic", "shuffle", "restart"] = "cyclic"
    seed: Any = None
    keep: Keep = "last"

    def _visit(self, a: Weights, y: Sample) -> Weights:
        mistake = a @ y < self.margin if self.strict else a @ y <= self.margin
        return where(mistake, a + self.rate * y, a)

    def _rule(self, updates: Any = 0) -> Rule:
        rule = rule_of(Perceptron._visit, self, increment=self.rate)
        rule = schedules.decaying(rule, updates) if self.decay else rule
        return schedules.restarting(rule) if self.order == "restart" else rule

    def _pass(self, a: Vector, Y: Samples[Design], state: State, prepared: None) -> Pass:
        shuffle = self.order == "shuffle"
        order = schedules.shuffled(self.seed, state.steps, len(Y.t)) if shuffle else None
        a, rho = rounding.sweep(Y, self._rule(state.updates), a, order)

        clean = ~rho.any()
        converged = rounding.separates(Y, a, clean) if self.strict else clean
        status = first_of((converged, Status.CONVERGED), (clean, Status.STALLED))
        visited = schedules.until_restart(rho) if self.order == "restart" else True
        return Pass(a, status, rho, order, visited)

    def _requirements(self) -> dict[str, Any]:
        return {
            "rate must be positive": is_positive(self.rate),
            "margin must not be negative": is_not_negative(self.margin),
        }

    @property
    def _limits(self) -> Limits:
        return super()._limits._replace(joint=None)

    @property
    def _ignores_extra_rows(self) -> bool:
        return self.order != "shuffle"
