"""The perceptron in weight space: single-sample, batch and variable-step."""

from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from reflin import criteria
from reflin._compile import compiled
from reflin._methods.base import Number, is_not_negative, is_positive, method
from reflin._methods.path import Keep, PerceptronFamily
from reflin._numerics import dot, epsilon
from reflin._samples import Samples
from reflin._state import State, Status, first_of
from reflin._sweep import sweep


@method
class Perceptron(PerceptronFamily):
    """On a mistake, aᵀy_i ≤ margin, a ← a + η·y_i. Converged after a pass with no mistake.

    Args:
        rate: η.
        margin: what aᵀy_i must exceed.
        strict: a mistake is aᵀy_i < margin. From a zero start with no margin this stalls.
        decay: the k-th correction uses η/k.
        order: "cyclic"; "shuffle", anew for each pass; or "restart" at the first row after each
            correction, which ends the step.
        seed: an integer or a JAX key, for "shuffle".
        keep: the "last" weights, the "best" at the end of any step (pocket), or their "average".
    """

    name: ClassVar[str] = "perceptron"
    _sequential: ClassVar[bool] = True

    rate: Number = 1.0
    margin: Number = 0.0
    strict: bool = False
    decay: bool = False
    order: Literal["cyclic", "shuffle", "restart"] = "cyclic"
    seed: Any = None
    keep: Keep = "last"

    @property
    def _ignores_extra_rows(self) -> bool:
        return self.order != "shuffle"

    def _requirements(self) -> dict[str, Any]:
        return {
            "rate must be positive": is_positive(self.rate),
            "margin must not be negative": is_not_negative(self.margin),
        }

    def _rho(self, unit: Array, earlier: Array, score: Array, made: Array) -> Array:
        margin, rate = self.margin / unit, self.rate / unit
        mistake = score < margin if self.strict else score <= margin
        if self.order == "restart":
            mistake &= made == 0
        if self.decay:
            rate /= (earlier + made + 1).astype(rate.dtype)
        return jnp.where(mistake, rate, 0)

    def _step(self, state: State, data: Samples, prepared: None) -> State:
        path, order = state._carried, self._order(state.steps, len(data.t))
        rule = Partial(Perceptron._rho, self, path.unit, state.updates)
        fixed_rho = None if self.decay else self.rate / path.unit
        position, rho = sweep(rule, data, path.position, order=order, fixed_rho=fixed_rho)

        clean = jnp.all(rho == 0)
        separates = data.all(data.margins(position) > 0) if self.strict else True
        status = first_of((clean & separates, Status.CONVERGED), (clean, Status.STALLED))
        visited = jnp.cumsum(rho != 0) == (rho != 0) * 1 if self.order == "restart" else None
        return self._after_pass(state, data, position, rho, order, visited)._replace(status=status)

    def _order(self, step: Array, n: int) -> Array | None:
        if self.order != "shuffle":
            return None
        if self.seed is None or jnp.issubdtype(self.seed.dtype, jnp.floating):
            raise ValueError('order="shuffle" needs a seed: a whole number or a JAX key')
        is_integer = jnp.issubdtype(self.seed.dtype, jnp.integer) and self.seed.ndim == 0
        key = jax.random.key(self.seed) if is_integer else self.seed
        return jax.random.permutation(jax.random.fold_in(key, step), n)


@method
class BatchPerceptron(PerceptronFamily):
    """a ← a − η·∇J_p(a). Converged at a step that finds no mistake.

    Args:
        rate: η.
        decay: the k-th step uses η/k.
        keep: as for `Perceptron`.
    """

    name: ClassVar[str] = "batch-perceptron"

    rate: Number = 1.0
    decay: bool = False
    keep: Keep = "last"

    def _requirements(self) -> dict[str, Any]:
        return {"rate must be positive": is_positive(self.rate)}

    def _step(self, state: State, data: Samples, prepared: None) -> State:
        a, rate = state._carried.position, self.rate / state._carried.unit
        if self.decay:
            rate /= (state.steps + 1).astype(rate.dtype)

        def of_block(block: Samples) -> tuple[Array, Array, Array]:
            margins = dot(block.Y, a)
            gradient = jax.grad(criteria.perceptron)(a, block.Y)
            return gradient, block.count(margins <= 0), block.count(~jnp.isfinite(margins))

        gradient, mistakes, overflows = data.sum(of_block)
        a = a - rate * gradient

        status = first_of((overflows > 0, Status.DIVERGED), (mistakes == 0, Status.CONVERGED))
        return self._move(state, data, a, mistakes, total=a, visits=1)._replace(status=status)


@method
class VariableStepPerceptron(PerceptronFamily):
    """On aᵀy_i ≤ m, a ← a + λ(m − aᵀy_i)/‖y_i‖²·y_i. Converged at a step that begins with Ya > 0.

    Args:
        rate: λ, in (0, 2].
        margin: m. The rule as usually printed has m = 0, and stalls.
        keep: as for `Perceptron`.
    """

    name: ClassVar[str] = "variable-step-perceptron"
    _sequential: ClassVar[bool] = True

    rate: Number = 1.0
    margin: Number = 1.0
    keep: Keep = "last"

    def _requirements(self) -> dict[str, Any]:
        return {
            "rate must be in (0, 2]": (self.rate > 0) & (self.rate <= 2),
            "margin must not be negative": is_not_negative(self.margin),
        }

    def _prepare(self, data: Samples) -> Array:
        return _squared_norms(data)

    def _rho(
        self, unit: Array, done: Array, score: Array, _: Array, square: Array, noise: Array
    ) -> Array:
        shortfall = self.margin / unit - score
        return jnp.where(~done & (shortfall > noise), self.rate * shortfall / square, 0)

    def _step(self, state: State, data: Samples, squares: Array) -> State:
        a, unit = state._carried.position, state._carried.unit
        # This rule aims at the boundary itself, so rounding must not decide which side it is on.
        sizes = data.map(lambda block: dot(jnp.abs(block.x), jnp.abs(a[:-1]))) + jnp.abs(a[-1])
        noise = 8 * epsilon(a) * (sizes + self.margin / unit)

        separates = data.all(data.margins(a) > noise)
        rule = Partial(VariableStepPerceptron._rho, self, unit, separates)
        a, rho = sweep(rule, data, a, squares, noise)

        status = first_of(
            (~jnp.isfinite(squares).all(), Status.DIVERGED),
            (separates, Status.CONVERGED),
            (jnp.all(rho == 0), Status.STALLED),
        )
        return self._after_pass(state, data, a, rho)._replace(status=status)


@compiled
def _squared_norms(data: Samples) -> Array:
    return data.map(lambda block: jnp.sum(block.x**2, axis=1)) + 1
