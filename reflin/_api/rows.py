"""The host's labelled rows, and how some of them become a task on the devices."""

import dataclasses
from typing import Any, Self

import jax
import numpy as np

from reflin._api import narrowing
from reflin._api.inputs import is_mask, is_sparse
from reflin._core.design import Design, Samples
from reflin._core.method import Method
from reflin._designs.choice import (
    SMALL_ENTRIES,
    design,
    has_exact_scatter,
    in_rules_space,
    padded_columns,
    padded_rows,
)
from reflin._designs.sharded import spread
from reflin._designs.sparse import compressed
from reflin._runtime import in_place

TINY_COLUMNS = 64


@dataclasses.dataclass(frozen=True)
class Rows:
    X: Any  # dense, sparse, or the design that stands for a summary
    codes: np.ndarray  # each row's class, 0 to K − 1
    classes: int  # K
    weight: np.ndarray
    devices: list[Any]
    _: dataclasses.KW_ONLY
    backend: str = "tuned"
    fractions: bool = False  # X is pixels over 255
    pads: bool = True  # a few rows are filled up to one of the sizes that share compiled code
    dtype: Any = np.float64
    bias: bool = True
    kernel: Any = None
    joint: bool = False

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def is_tiny(self) -> bool:
        """Whether launching a program takes longer than any factorisation of these rows."""
        n, d = self.X.shape
        return n * d <= SMALL_ENTRIES and d <= TINY_COLUMNS and not is_sparse(self.X)

    def suited(self, method: Method) -> Self:
        """The rows as this method will read them."""
        X, dtype, pads = self.X, np.dtype(self.dtype), self.pads and method._ignores_extra_rows
        if is_sparse(X) or isinstance(X, Design):
            return self.replace(pads=pads)
        narrowing.check_range(X, self.weight, dtype)
        if method._kernel and method._kernel.radial and not np.can_cast(X.dtype, dtype):
            X = narrowing.about_its_middle(X, self.weight)
        narrowing.check_columns(X, self.weight, dtype, "fit in float64")
        X = narrowing.narrowed(X, dtype)
        fractions = method._direct and self.backend == "tuned" and has_exact_scatter(X)
        return self.replace(X=X, fractions=fractions, pads=pads)

    def groups(self, method: Method, runs: int) -> list[list[Any]]:
        """A sequential run has one device to itself; any other spreads its rows over them all."""
        return (
            [[device] for device in self.devices[:runs]] if method._sequential else [self.devices]
        )

    def taken(self, method: Method) -> np.ndarray:
        """The rows that its tasks hold. Absent ones stay, unless they would change a shuffle."""
        shuffles = getattr(method, "order", None) == "shuffle"
        return np.flatnonzero(self.weight) if shuffles else np.arange(len(self.weight))

    def placed(
        self, rows: Any = None, size: int = 0, positive: int | None = None, devices: Any = None
    ) -> Samples:
        """These rows, or all, filled up with absent ones to at least this size.

        The task is the `positive` class against the rest, or else to tell all the classes apart.
        JAX's default device must be the first of the devices.
        """
        rows = np.arange(len(self.codes)) if rows is None else rows
        size, devices = max(size, len(rows)), devices or self.devices
        size = padded_rows(size, self.X.shape[1]) if self.pads else size
        classes = self.classes if positive is None and self.classes != 2 else None
        t = self.codes if classes else signs(self.codes, 1 if positive is None else positive)
        X, t, weight = self.X, t.astype(self.dtype), self.weight.astype(self.dtype)
        if not size == len(rows) == X.shape[0]:
            filled = np.resize(rows, size)
            X, t = X[filled], t[filled]
            weight = np.where(np.arange(size) < len(rows), weight[filled], 0)
        if len(devices) > 1:
            X, t, weight = spread(X, t, weight, devices)  # type: ignore[assignment]
            X = self._design(X)
        else:
            X = self._on_one_device(X)
            # A few numbers reach the device sooner as a program's arguments.
            t, weight = (t, weight) if size <= SMALL_ENTRIES else jax.device_put((t, weight))
        Y = Samples(X, t, weight, classes, is_mask(self.weight))  # type: ignore[arg-type]
        return in_rules_space(Y, self.kernel, self.joint)

    def _design(self, X: Any) -> Any:
        return design(X, np.dtype(self.dtype), self.backend, self.fractions, int(self.bias))

    def _on_one_device(self, X: Any) -> Design:
        if isinstance(X, Design):
            return X
        if is_sparse(X):
            return compressed(X, np.dtype(self.dtype), X is not self.X, int(self.bias))
        if self.backend == "dense":
            return self._design(jax.device_put(X))
        if self.X.size > SMALL_ENTRIES or self.joint:
            return self._design(in_place.put(X))
        n, d = X.shape
        filled = np.hstack([X, np.zeros((n, padded_columns(d) - d), X.dtype)])
        return dataclasses.replace(self._design(filled), width=np.int64(d))


def signs(codes: np.ndarray, positive: int) -> np.ndarray:
    return np.where(codes == positive, 1.0, -1.0)
