"""The designs whose vectors are (w, w0): X, with one more column that is the same in every row."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from reflin._core.design import Design
from reflin._core.numerics import precision
from reflin._runtime.compile import one_kernel


@dataclasses.dataclass(frozen=True)
class Augmented(Design):
    """A back end supplies the products with X itself."""

    X: Any  # in the caller's type
    dtype: Any = dataclasses.field(metadata={"static": True})  # of the computation
    # The value in the last column. With 0, no step can move w0.
    one: int = dataclasses.field(default=1, kw_only=True, metadata={"static": True})

    def times(self, w: Array) -> Array:
        """Xw."""
        raise NotImplementedError

    def weighted_sum(self, c: Array) -> Array:
        """Xᵀc."""
        raise NotImplementedError

    def row_times(self, w: Array, i: Array) -> Array:
        """x_iᵀw. Here and in `plus_row`, w may have a column for each class."""
        raise NotImplementedError

    def plus_row(self, w: Array, i: Array, c: Array) -> Array:
        """w + c·x_i."""
        raise NotImplementedError

    def lengths_squared(self) -> Array:
        """‖x_i‖² for every row."""
        raise NotImplementedError

    def natively(self, loop: Callable, entries: int, make: Callable = one_kernel) -> Callable:
        """A loop over rows, each of which touches so many entries, as one kernel if that can be."""
        return loop

    @property
    def epsilon(self) -> float:  # type: ignore[override]
        return precision(self.dtype).epsilon

    def zeros(self) -> Array:
        return jnp.zeros(self.shape[1] + 1, self.dtype)

    def scores(self, a: Array) -> Array:
        return self.times(a[:-1]) + a[-1]

    def combine(self, c: Array) -> Array:
        return jnp.append(self.weighted_sum(c), self.one * c.sum())

    def score(self, a: Array, i: Array) -> Array:
        return self.row_times(a[:-1], i) + a[-1]

    def add(self, a: Array, i: Array, c: Array) -> Array:
        return jnp.append(self.plus_row(a[:-1], i, c), a[-1] + self.one * c)

    def squares(self) -> Array:
        return self.lengths_squared() + self.one
