"""A data set of any size as plain integers, with no value rounded."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._exact import matrix, signs

_BLOCK = 1 << 20  # values converted at a time


class Fractions(NamedTuple):
    """A table of exact numbers, in which one that repeats need be held only once."""

    values: list[Fraction]
    places: np.ndarray  # for each cell, in `values`


class Samples:
    """X and t, checked. X holds numbers that float64 can hold, or else places in `fractions`."""

    def __init__(self, X: Any, t: Any) -> None:
        table = X if isinstance(X, Fractions) else _table(X)
        if isinstance(table, Fractions) and all(map(_is_float, table.values)):
            table = _floats(table)
        self.fractions, self.X = table if isinstance(table, Fractions) else ([], table)
        self.n, self.d = self.X.shape
        is_plain = isinstance(t, np.ndarray) and t.dtype.kind == "i" and t.shape == (self.n,)
        is_plain = is_plain and np.unique(t).tolist() == [-1, 1]  # so as to make no fractions
        self.t = np.array(t if is_plain else signs(t, self.n), int)

    def rows(self, indices: Iterable[int] | None = None) -> Iterator[list[int]]:
        """The normalised samples t_i·(x_i, 1), all multiplied by one positive `denominator`."""
        D = self.denominator
        for i in range(self.n) if indices is None else indices:
            x, sign = self.X[i], int(self.t[i])
            if self.fractions:
                yield [*(sign * self._numerators[place] for place in x.tolist()), sign * D]
            elif self._small_integers:
                yield [*(sign * x.astype(np.int64)).tolist(), sign]
            else:
                ratios = (value.as_integer_ratio() for value in x.tolist())
                yield [*(sign * p * (D // q) for p, q in ratios), sign * D]

    def floats(self) -> np.ndarray:
        """X rounded to machine numbers, for guesses only."""
        return _floats(Fractions(self.fractions, self.X)) if self.fractions else self.X

    @cached_property
    def denominator(self) -> int:
        if self.fractions:
            return math.lcm(*{value.denominator for value in self.fractions})
        if self._small_integers:
            return 1
        values = (value for block in self._blocks() for value in np.unique(block).tolist())
        return math.lcm(*{value.as_integer_ratio()[1] for value in values})

    @cached_property
    def sha256(self) -> str:
        """A hash of the values, which is the same whatever type they came in."""
        kind = "fractions" if self.fractions else "float64"
        digest = hashlib.sha256(f"{self.n} {self.d} {kind}\n".encode())
        digest.update(self.t.astype(np.int8).tobytes())
        texts = [f"{x.numerator:x}/{x.denominator:x} " for x in self.fractions]
        for block in self._blocks():
            if kind == "float64":
                digest.update((block.astype(float) + 0.0).astype("<f8").tobytes())  # -0.0 is 0.0
            else:
                digest.update("".join([texts[place] for place in block.ravel().tolist()]).encode())
        return digest.hexdigest()

    @property
    def decimal_sha256(self) -> str:
        """The hash of the shortest decimals that these floats could have been read from."""
        if self.fractions or self._small_integers:
            return self.sha256
        values, places = np.unique(self.X, return_inverse=True)
        decimals = [Fraction(Decimal(repr(value))) for value in values.tolist()]
        return Samples(Fractions(decimals, places.reshape(self.X.shape)), self.t).sha256

    @cached_property
    def _numerators(self) -> list[int]:
        return [x.numerator * (self.denominator // x.denominator) for x in self.fractions]

    @cached_property
    def _small_integers(self) -> bool:
        if self.X.dtype.kind != "f":
            return True
        return all(((x == np.rint(x)) & (abs(x) < np.float64(2**53))).all() for x in self._blocks())

    def _blocks(self) -> Iterator[np.ndarray]:
        step = max(1, _BLOCK // self.d)
        return (self.X[i : i + step] for i in range(0, self.n, step))


def _nearest(x: Fraction) -> float:
    try:
        return float(x)
    except OverflowError:
        return 1e308 if x > 0 else -1e308


def _is_float(x: Fraction) -> bool:
    return _nearest(x).as_integer_ratio() == x.as_integer_ratio()


def _floats(table: Fractions) -> np.ndarray:
    values = np.array([_nearest(x) for x in table.values])
    are_bytes = np.isin(values, range(256)).all()
    return (values.astype(np.uint8) if are_bytes else values)[table.places]


def _table(X: Any) -> np.ndarray | Fractions:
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
    values = [x for row in matrix(array, "X") for x in row]
    return Fractions(values, np.arange(array.size).reshape(array.shape))
