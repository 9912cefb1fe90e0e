"""A kernel k(x, z), which in the dual form stands for all of xᵀz + 1."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from reflin._core.design import static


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
