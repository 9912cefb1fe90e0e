"""The host's labelled rows, and how some of them become a task on the devices."""

import dataclasses
from typing import Any, Self

import jax
import numpy as np

from reflin._api.inputs import is_mask, is_sparse
from reflin._core.design import Design, Samples
from reflin._core.method import Method
from reflin._designs.choice import (
    SMALL_ENTRIES,
    design,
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
    X: Any
    codes: np.ndarray  # each row's class, 0 to K − 1
    classes: int  # K
    weight: np.ndarray
    devices: list[Any]
    _: dataclasses.KW_ONLY
    backend: str = "tuned"
    fractions: bool = False  # X is pixels over 255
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

    def groups(self, method: Method, runs: int) -> list[list[Any]]:
        """A sequential run has one device to itself; any other spreads its rows over them all."""
        return (
            [[device] for device in self.devices[:runs]] if method._sequential else [self.devices]
        )

    def taken(self, method: Method) -> np.ndarray:
        """The rows that its tasks hold. Absent ones stay, unless they would change a shuffle."""
        shuffles = getattr(method, "order", None) == "shuffle"
        return np.flatnonzero(self.weight) if shuffles else np.arange(len(self.weight))

    def size(self, method: Method, n: int) -> int:
        return padded_rows(n, self.X.shape[1]) if method._ignores_extra_rows else n

    def placed(self, t: np.ndarray, rows: np.ndarray, size: int, devices: list[Any]) -> Samples:
        """These rows, filled up to this size with absent ones. The default device is the first."""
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
        Y = Samples(X, t, weight, self.classes if self.joint else None, is_mask(self.weight))  # type: ignore[arg-type]
        return in_rules_space(Y, self.kernel, self.joint)

    def _design(self, X: Any) -> Any:
        return design(X, np.dtype(self.dtype), self.backend, self.fractions, int(self.bias))

    def _on_one_device(self, X: Any) -> Design:
        if is_sparse(X):
            return compressed(X, np.dtype(self.dtype), X is not self.X, int(self.bias))
        if self.backend == "dense":
            return self._design(jax.device_put(X))
        if self.X.size > SMALL_ENTRIES or self.joint:
            return self._design(in_place.put(X))
        n, d = X.shape
        filled = np.hstack([X, np.zeros((n, padded_columns(d) - d), X.dtype)])
        return dataclasses.replace(self._design(filled), width=np.int64(d))
