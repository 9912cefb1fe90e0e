"""A kernel k(x, z), which in the dual form stands for all of xᵀz + 1."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from reflin._core.design import static

MAX_EXPONENT = 32  # times ε is the relative error that cancelling may bring to a radial kernel


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Kernel:
    """Either "poly", (γ·xᵀz + c)^p, or "rbf", exp(−γ‖x − z‖²)."""

    gamma: Any  # None, until the data settles it
    coef0: Any
    name: str = static()
    degree: int = static()

    @property
    def radial(self) -> bool:
        return self.name == "rbf"

    def of(self, measures: Any) -> Any:
        """From xᵀz, or from ‖x − z‖² if it is radial. In NumPy or in JAX."""
        if self.radial:
            return (np if isinstance(measures, np.ndarray) else jnp).exp(-self.gamma * measures)
        return _power(self.gamma * measures + self.coef0, self.degree)

    def doubt(self, measures: Any, slack: Any) -> Any:
        """How far k may move if the measure moves by `slack`."""
        if self.radial:
            return self.gamma * slack * self.of(jnp.maximum(measures - slack, 0))
        base = abs(self.gamma * measures + self.coef0) + self.gamma * slack
        return self.degree * self.gamma * slack * base ** (self.degree - 1)

    def measures(self, x: Any, z: Any) -> Any:
        """xᵀz or ‖x − z‖², for two vectors or along the last axis."""
        return ((x - z) ** 2 if self.radial else x * z).sum(axis=-1)

    def cancels(self, squares: Any) -> Any:
        """Whether ‖x‖² + ‖z‖² − 2xᵀz, with squares like these, would cost k its digits."""
        return self.gamma * squares.max() > MAX_EXPONENT


class Support(NamedTuple):
    """The vectors z_j of g(x) = Σ c_j·k(z_j, x)."""

    kernel: Kernel
    vectors: Any


def _power(x: Any, p: int) -> Any:
    """By squaring, which NumPy and JAX round alike. NumPy's own power is far slower."""
    if p == 1:
        return x
    half = _power(x * x, p // 2)
    return half * x if p % 2 else half
