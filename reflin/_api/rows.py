"""The host's labelled rows, and how some of them become a task on the devices."""

import dataclasses
from typing import Any

import jax
import numpy as np

from reflin._api.inputs import is_mask, is_sparse
from reflin._core.design import Design, Samples
from reflin._core.method import Method
from reflin._designs import in_place
from reflin._designs.choice import SMALL_ENTRIES, design, padded_columns, padded_rows
from reflin._designs.kernel import kernelised
from reflin._designs.kesler import Kesler
from reflin._designs.origin import ThroughOrigin
from reflin._designs.sharded import spread
from reflin._designs.sparse import compressed


@dataclasses.dataclass(frozen=True)
class Rows:
    X: Any
    codes: np.ndarray  # each row's class, 0 to K − 1
    weight: np.ndarray
    devices: list[Any]
    backend: str = "tuned"
    fractions: bool = dataclasses.field(default=False, kw_only=True)  # X is pixels over 255
    dtype: Any = dataclasses.field(default=np.dtype(np.float64), kw_only=True)
    bias: bool = True
    kernel: Any = None
    joint: bool = False

    @property
    def classes(self) -> int:
        return int(self.codes.max()) + 1

    def groups(self, method: Method, runs: int) -> list[list[Any]]:
        """A sequential run has one device to itself; any other spreads its rows over them all."""
        return (
            [[device] for device in self.devices[:runs]] if method._sequential else [self.devices]
        )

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
            return self._task(design(X, self.dtype, self.backend, self.fractions), t, weight)
        return self._task(self._on_one_device(X), *jax.device_put((t, weight)))

    def _on_one_device(self, X: Any) -> Design:
        if is_sparse(X):
            return compressed(X, self.dtype, shares_code=X is not self.X)
        if self.backend == "dense":
            return design(jax.device_put(X), self.dtype, self.backend)
        if self.X.size > SMALL_ENTRIES or self.joint:
            return design(in_place.put(X), self.dtype, self.backend, self.fractions)
        d = X.shape[1]
        filled = jax.device_put(np.pad(X, ((0, 0), (0, padded_columns(d) - d))))
        blocks: Any = design(filled, self.dtype, self.backend)
        return dataclasses.replace(blocks, width=np.int64(d))

    def _task(self, X: Any, t: Any, weight: Any) -> Samples:
        if self.joint:
            ones, labels = np.ones(len(t), self.dtype), np.asarray(t, np.int32)
            X = Kesler(X, jax.device_put(labels), self.classes, self.bias)
            return Samples(X, jax.device_put(ones), weight)
        X = X if self.bias else ThroughOrigin(X)
        X = kernelised(X, self.kernel, weight) if self.kernel else X
        return Samples(X, t, weight, unweighted=is_mask(self.weight))
