"""A data set of any size as plain integers, with no value rounded."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._exact import matrix, signs

_BLOCK = 1 << 20  # values converted at a time


class Samples:
    """X and t, checked. X holds machine numbers that float64 can hold, or else fractions."""

    def __init__(self, X: Any, t: Any) -> None:
        self.X = _table(X)
        self.n, self.d = self.X.shape
        self.t = np.array(signs(t, self.n))

    def rows(self, indices: Iterable[int] | None = None) -> Iterator[list[int]]:
        """The normalised samples t_i·(x_i, 1), all multiplied by one positive `denominator`."""
        D = self.denominator
        for i in range(self.n) if indices is None else indices:
            x, sign = self.X[i], int(self.t[i])
            if self._small_integers:
                yield [*(sign * x.astype(np.int64)).tolist(), sign]
            else:
                ratios = (value.as_integer_ratio() for value in x.tolist())
                yield [*(sign * p * (D // q) for p, q in ratios), sign * D]

    def floats(self) -> np.ndarray:
        """X rounded to machine numbers, for guesses only."""
        if self.X.dtype == object:
            return np.clip(self.X, -1e308, 1e308).astype(float)
        return self.X

    @cached_property
    def denominator(self) -> int:
        if self._small_integers:
            return 1
        values = (value for block in self._blocks() for value in np.unique(block).tolist())
        return math.lcm(*{value.as_integer_ratio()[1] for value in values})

    @cached_property
    def sha256(self) -> str:
        """A hash of the values, which is the same whatever type they came in."""
        kind = "fractions" if self.X.dtype == object else "float64"
        digest = hashlib.sha256(f"{self.n} {self.d} {kind}\n".encode())
        digest.update(self.t.astype(np.int8).tobytes())
        for block in self._blocks():
            if kind == "float64":
                digest.update((block.astype(float) + 0.0).astype("<f8").tobytes())  # -0.0 is 0.0
            else:
                text = "".join(f"{x.numerator:x}/{x.denominator:x} " for x in block.flat)
                digest.update(text.encode())
        return digest.hexdigest()

    @cached_property
    def _small_integers(self) -> bool:
        if self.X.dtype.kind != "f":
            return self.X.dtype != object
        return all(((x == np.rint(x)) & (abs(x) < np.float64(2**53))).all() for x in self._blocks())

    def _blocks(self) -> Iterator[np.ndarray]:
        step = max(1, _BLOCK // self.d)
        return (self.X[i : i + step] for i in range(0, self.n, step))


def _table(X: Any) -> np.ndarray:
    # NumPy would round a list, or a data frame, that mixes large integers with floats.
    array = np.asarray(X) if hasattr(X, "dtype") else np.asarray(X, dtype=object)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"X must be a table with rows and columns, not shape {array.shape}")
    if array.dtype == object and set(map(type, array.flat)) == {float}:
        array = array.astype(float)
    if array.dtype.kind == "f" and array.itemsize <= 8:
        for row, column in np.argwhere(~np.isfinite(array))[:1]:
            raise ValueError(f"X has {array[row, column]} at row {row}, column {column}")
        return array
    if array.dtype == object and set(map(type, array.flat)) <= {int, float}:
        with np.errstate(invalid="ignore"):  # a NaN fails this test and is named below
            if (abs(array) <= 2**53).all():
                return array.astype(float)
    if array.dtype.kind in "biu" and max(-int(array.min()), int(array.max())) <= 2**53:
        return array
    exact = np.array(matrix(array, "X"), dtype=object)
    fits = all(abs(x) <= np.finfo(float).max.item() and float(x) == x for x in exact.flat)
    return exact.astype(float) if fits else exact
