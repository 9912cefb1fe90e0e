"""How the library's functions are compiled."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax

compiled = jax.jit


def branch(condition: Array, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`lax.cond`, except that outside `jit` the branch not taken is not even compiled."""
    if isinstance(condition, jax.core.Tracer):
        return lax.cond(condition, if_true, if_false)
    return if_true() if condition else if_false()
