"""Fitting in floats that hold less than the caller's: float32, or a TPU's float64."""

from typing import Any

import numpy as np

from reflin._core.numerics import precision
from reflin._core.state import State, Status

DTYPES = ("float64", "float32")
SAMPLED_ROWS = 512


def as_dtype(dtype: Any) -> np.dtype:
    """A name, or a type of NumPy's or JAX's."""
    name = getattr(dtype, "__name__", str(dtype))
    if name not in DTYPES:
        raise ValueError(f'dtype must be "float64" or "float32", not {dtype!r}')
    return np.dtype(name)


def check_range(X: np.ndarray, weight: np.ndarray, dtype: np.dtype) -> None:
    """Refuse numbers that would become infinite, or lose their digits near 0."""
    bits, info = precision(dtype)
    if info.bits == 64:
        return
    sizes = np.maximum(X.max(axis=0).astype(float), -X.min(axis=0).astype(float))
    sizes = np.append(sizes, [weight.max(), weight[weight > 0].min()])
    least, most = float(info.tiny) * 2.0**bits, float(info.max)
    for column in np.flatnonzero((sizes > most) | ((sizes > 0) & (sizes < least))):
        what = f"column {column} of X" if column < X.shape[1] else "sample_weight"
        raise ValueError(
            f"{what} has the size {sizes[column]:.0e}, and {dtype} on this device holds "
            f"{least:.0e} to {most:.0e}. Rescale it, or fit in float64 on a CPU or a GPU"
        )


def check_columns(X: np.ndarray, weight: Any, dtype: np.dtype, remedy: str) -> None:
    """Refuse a column in which rounding would spoil most of the differences from the median."""
    if np.can_cast(X.dtype, dtype):
        return
    X = X if not isinstance(weight, np.ndarray) or weight.all() else X[weight != 0]
    if not len(X):
        return
    with np.errstate(all="ignore"):
        x = np.vstack([_sample(X), X.min(axis=0), X.max(axis=0)]).astype(float)
        middle = _median(x)
        exact, rounded = x - middle, x.astype(dtype).astype(float) - middle.astype(dtype)
        differs = np.abs(exact) > 16 * np.finfo(float).eps * np.abs(middle)
        spoiled = differs & (np.abs(rounded - exact) > np.abs(exact) / 4) & np.isfinite(rounded)
    for column in np.flatnonzero(2 * spoiled.sum(axis=0) > differs.sum(axis=0)):
        raise ValueError(
            f"{dtype} cannot tell apart the values in column {column} of X, which lie near "
            f"{middle[column]:.6g}. Subtract that from them or rescale them, or {remedy}"
        )


def about_its_middle(X: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For a method that sees only differences: these are what a narrow type then keeps."""
    return np.where(weight[:, None] > 0, X - _median(_sample(X[weight > 0]).astype(float)), 0)


def _sample(X: np.ndarray) -> np.ndarray:
    return X[:: len(X) // SAMPLED_ROWS + 1]


def _median(X: np.ndarray) -> np.ndarray:
    """One of each column's own values."""
    return np.sort(X, axis=0)[len(X) // 2]


def narrowed(X: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats in the type of the computation if that is smaller, so that less is transferred."""
    return X.astype(dtype) if X.dtype.kind == "f" and X.itemsize > dtype.itemsize else X


def of_the_given_data(states: list[State], X: np.ndarray, dtype: np.dtype) -> list[State]:
    """That the classes overlap once X is rounded does not prove that they did before."""
    bits, proved = precision(dtype).bits, [int(x.status) == Status.NOT_SEPARABLE for x in states]
    if bits == np.finfo(float).nmant or not any(proved):
        return states
    if not np.any(np.ldexp(np.frexp(X.astype(float))[0], bits + 1) % 1):
        return states
    stalled: Any = np.int32(Status.STALLED)
    return [x._replace(status=stalled) if p else x for x, p in zip(states, proved, strict=True)]
