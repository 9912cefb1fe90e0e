"""Kernels in `fit`: settling γ, keeping the support vectors, and scoring with them in NumPy."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from reflin._api.inputs import is_sparse
from reflin._api.model import Model
from reflin._api.rows import Rows
from reflin._core.kernel import Support
from reflin._designs.kernel import default_gamma

SUPPORT_ROWS = 512


def settled(method: Any, data: Rows, start: Any) -> Any:
    """With a number for γ, the same for all the pairs, and for the model to keep."""
    if method.gamma is not None:
        return method
    if isinstance(start, Model) and start.method._kernel:
        return dataclasses.replace(method, gamma=start.method._kernel.gamma)
    Y = data.placed(devices=data.devices[:1])
    gamma = float(default_gamma(Y.X, Y.weight, radial=method._kernel.radial))
    if not 0 < gamma < np.inf:
        raise ValueError("X is too large or too small to square in float64; scale it")
    return dataclasses.replace(method, gamma=gamma)


def with_support(model: Model, X: np.ndarray) -> Model:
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
    )


def expansion(support: Support, coefficients: np.ndarray) -> Callable[[Any], np.ndarray]:
    """The function that gives Σ c_j·k(z_j, x) for a block of X's rows."""
    kernel, used = support.kernel, _used(coefficients)
    kernel = dataclasses.replace(kernel, gamma=float(kernel.gamma), coef0=float(kernel.coef0))
    Z, C = np.asarray(support.vectors)[used].astype(float), coefficients[..., used].T

    def measures(x: np.ndarray, z: np.ndarray) -> np.ndarray:
        if not kernel.radial:
            return x @ z.T
        near_x, near_z = x - z[0], z - z[0]
        squares = np.sum(near_x**2, axis=1)[:, None] + np.sum(near_z**2, axis=1)
        if not kernel.cancels(squares):
            return np.maximum(squares - 2 * near_x @ near_z.T, 0)
        from scipy.spatial.distance import cdist

        return cdist(x, z, "sqeuclidean")

    def scores(block: Any) -> np.ndarray:
        x = (block.toarray() if is_sparse(block) else block).astype(float)
        pieces = (slice(k, k + SUPPORT_ROWS) for k in range(0, len(Z), SUPPORT_ROWS))
        zeros = np.zeros((len(x), *C.shape[1:]))
        return sum((kernel.of(measures(x, Z[piece])) @ C[piece] for piece in pieces), zeros)

    return scores


def _used(by_row: Any) -> Any:
    return np.atleast_2d(by_row).any(axis=0)
