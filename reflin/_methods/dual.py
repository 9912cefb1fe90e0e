"""The perceptron in sample space."""

import dataclasses
from typing import Any, ClassVar, Literal, cast

import jax.numpy as jnp
from jax import Array

from reflin._core import rounding
from reflin._core.design import Design, Dual, HasDual, Samples, Vector
from reflin._core.kernel import Kernel
from reflin._core.method import Limits, Number, is_not_negative, is_positive, method
from reflin._core.state import State, Status, first_of
from reflin._methods.path import Keep, Pass, PerceptronFamily
from reflin._methods.perceptron import Perceptron

MAX_DEGREE = 100


@method
class DualPerceptron(PerceptronFamily):
    """Sample j is a mistake when t_j·Σ_i η n_i t_i (G_ij + 1) ≤ 0, and then n_j ← n_j + 1.

    G is the Gram matrix XXᵀ, and a = Σ η n_i y_i. The corrections are `Perceptron`'s unless
    rounding decides a tie, and come faster when there are fewer samples than features. The n_i
    are the result's `counts`. Any other kernel k(x_i, x_j) stands for all of G_ij + 1.

    Args:
        rate: η, the size of a correction.
        kernel: "linear"; "poly", (γ·xᵀz + c)^p; or "rbf", exp(−γ‖x − z‖²).
        degree: p, for "poly".
        gamma: γ. By default 1 over the largest square in X for "poly", and 1 over the features'
            total variance for "rbf".
        coef0: c, for "poly".
        keep: answer with the "last" weights, those with the fewest mistakes, or their "average".
    """

    name: ClassVar[str] = "dual-perceptron"
    _sequential: ClassVar[bool] = True
    _lengths: ClassVar[tuple[str, ...]] = ("rate",)

    rate: Number = 1.0
    kernel: Literal["linear", "poly", "rbf"] = "linear"
    degree: int = 3
    gamma: Number = None
    coef0: Number = 1.0
    keep: Keep = "last"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree not in range(1, MAX_DEGREE + 1):
            raise ValueError(
                f"degree must be a whole number from 1 to {MAX_DEGREE}, not {self.degree!r}"
            )
        if self.kernel == "linear" and (self.degree != 3 or self.gamma is not None):
            raise ValueError('degree and gamma need kernel="poly" or "rbf"')

    @property
    def _kernel(self) -> Kernel | None:
        linear = self.kernel == "linear"
        return None if linear else Kernel(self.gamma, self.coef0, self.kernel, int(self.degree))

    @property
    def _limits(self) -> Limits:
        if self.kernel == "linear":
            return super()._limits
        return super()._limits._replace(
            sparse="a kernel's support vectors are dense, so it does not take sparse data",
            no_bias="a kernel has no separate bias to leave out; coef0=0 is the nearest thing",
            update="a kernel needs all its rows at once, so it cannot be updated",
        )

    @property
    def _ignores_extra_rows(self) -> bool:
        return False

    def _requirements(self) -> dict[str, Any]:
        return {
            "rate must be positive": is_positive(self.rate),
            "gamma must be positive": self.gamma is None or is_positive(self.gamma),
            "coef0 must not be negative": is_not_negative(self.coef0),
        }

    def _prepare(self, Y: Samples[Design]) -> Any:
        """G, if it is worth holding. Without it each sum is taken as aᵀy_j."""
        return Y.X.gram() if self.keep == "last" and isinstance(Y.X, HasDual) else None

    def _init(self, state: State, Y: Samples[Design], G: Any) -> State:
        counts = jnp.zeros(len(Y.t), int) if state.counts is None else state.counts
        if G is None:
            return super()._init(state._replace(counts=counts), Y, G)
        expansion = _dual(Y, G).expand(state.a, self.rate, counts * Y.t)
        return state._replace(counts=counts, _path=None, _working=expansion)

    def _pass(self, a: Vector, Y: Samples[Design], state: State, prepared: None) -> Pass:
        a, rho = rounding.sweep(Y, Perceptron(rate=self.rate)._rule(), a)
        status = first_of((jnp.isnan(rho).any(), Status.DIVERGED), (~rho.any(), Status.CONVERGED))
        return Pass(a, status, rho)

    def _counted(self, state: State, done: Pass) -> State:
        mistake = done.amounts != 0
        return super()._counted(state, done)._replace(counts=state.counts + mistake)

    def _step(self, state: State, Y: Samples[Design], G: Any) -> State:
        if G is None:
            return super()._step(state, Y, G)
        # The same pass, on vectors that count the samples in units of η.
        in_units = dataclasses.replace(self, rate=jnp.ones_like(self.rate))
        done = in_units._pass(state._working, Y.replace(X=_dual(Y, G)), state, None)
        return self._counted(state, done)._replace(_working=done.a)

    def _answer(self, state: State, Y: Samples[Design], G: Any) -> Array:
        return state.a if G is None else _dual(Y, G).primal(state._working)


def _dual(Y: Samples[Design], G: Any) -> Dual:
    return cast(HasDual, Y.X).dual(G)
