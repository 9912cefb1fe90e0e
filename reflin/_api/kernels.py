"""Kernels at the host door: settling γ, continuing a model, and scoring with one, in NumPy."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from reflin._api.inputs import is_sparse
from reflin._api.model import Model
from reflin._api.rows import Rows
from reflin._core.kernel import Support
from reflin._core.method import Method
from reflin._designs.blocks import SCATTER_ROWS
from reflin._designs.choice import in_quickest_type
from reflin._designs.kernel import default_gamma
from reflin._designs.pixels import SHIFT

SUPPORT_ROWS = 512


def settled(method: Any, data: Rows) -> Any:
    """With a number for γ, the same for all the pairs, and for the model to keep."""
    if is_sparse(data.X):
        raise ValueError("a kernel's support vectors are dense, so it does not take sparse data")
    if not data.bias:
        raise ValueError("a kernel has no separate bias to leave out; coef0=0 is the nearest thing")
    if method.gamma is not None:
        return method
    n = len(data.codes)
    Y = data.placed(np.ones(n), np.arange(n), n, data.devices[:1])
    gamma = float(default_gamma(Y.X, Y.weight, radial=method._kernel.radial))
    if not 0 < gamma < np.inf:
        raise ValueError("X is too large or too small to square in float64; scale it")
    return dataclasses.replace(method, gamma=gamma)


def check_start(method: Method, start: Any, data: Rows) -> None:
    """A kernel's vector is a coefficient for each row, so only its own rows can go on with it."""
    earlier = start.method._kernel if isinstance(start, Model) else None
    if start is None or not (method._kernel or earlier):
        return
    if earlier != method._kernel or not start._states:
        raise ValueError("with a kernel, start must be a model just fitted with the same kernel")
    if start._digest != _digest(data):
        raise ValueError("with a kernel, a run can only continue on the same rows and labels")


def with_support(model: Model, X: np.ndarray, data: Rows) -> Model:
    """From a model whose weights are the coefficients of all the rows."""
    rows, traces = _used(model.counts), model.trace
    if traces is not None:
        each: Sequence = traces if model.multiclass else [traces]
        cut = tuple(trace._replace(weights=trace.weights[:, rows]) for trace in each)
        traces = cut if model.multiclass else cut[0]
    return dataclasses.replace(
        model,
        weights=None,
        support_vectors=X[rows].astype(np.float64),
        coefficients=model.weights[..., rows],
        trace=traces,
        _digest=_digest(data),
    )


def expansion(support: Support, coefficients: np.ndarray, X: Any) -> Callable[[Any], np.ndarray]:
    """The function that gives Σ c_j·k(z_j, x) for a block of X's rows."""
    kernel, used = support.kernel, _used(coefficients)
    kernel = dataclasses.replace(kernel, gamma=float(kernel.gamma), coef0=float(kernel.coef0))
    Z, C = np.asarray(support.vectors)[used], coefficients[..., used].T
    pixels = X.dtype == np.uint8 and Z.size > 0 and Z.shape[1] <= SCATTER_ROWS
    pixels = pixels and in_quickest_type(Z).dtype == np.uint8
    origin = SHIFT if pixels else Z[:1] if kernel.radial and len(Z) else 0

    def moved(x: Any) -> tuple[np.ndarray, np.ndarray]:
        """As `KernelBlocks.piece` has them."""
        x = (x.toarray() if is_sparse(x) else x).astype(np.float64) - origin
        own = SHIFT * pixels * (x.sum(axis=1) + x.shape[1] * SHIFT / 2)
        own = np.sum(x**2, axis=1) if kernel.radial else own
        return x.astype(np.float32) if pixels else x, own

    firsts = range(0, len(Z), SUPPORT_ROWS)
    pieces = [(*moved(Z[k : k + SUPPORT_ROWS]), C[k : k + SUPPORT_ROWS]) for k in firsts]

    def scores(block: Any) -> np.ndarray:
        (x, own), total = moved(block), np.zeros((block.shape[0], *C.shape[1:]))
        for z, other, c in pieces:
            products, owns = x @ z.T, own[:, None] + other
            measures = np.maximum(owns - 2 * products, 0) if kernel.radial else owns + products
            total += kernel.of(measures) @ c
        return total

    return scores


def _digest(data: Rows) -> int:
    return zlib.crc32(np.ascontiguousarray(data.X).data, zlib.crc32(data.codes.tobytes()))


def _used(by_row: Any) -> Any:
    return np.atleast_2d(by_row).any(axis=0)
