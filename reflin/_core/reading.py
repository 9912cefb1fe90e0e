"""What a model remembers of how its data was read. Files and frames share it, without JAX."""

import dataclasses
import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Levels = Mapping[int, tuple[str, ...]]  # of each text column, by its place from 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """How the training data became features, so that new data is read in the same way."""

    names: tuple[str, ...] | None = None  # of the columns, where the features go by other names
    levels: Levels = dataclasses.field(default_factory=dict)
    # The places of the dates and durations, which were counted in seconds; or True, for all.
    seconds: bool | tuple[int, ...] = False
    # Of a file, with columns from 0:
    width: int | None = None
    label: int | None = None
    label_name: str | None = None
    dropped: tuple[int, ...] = ()
    first_index: int | None = None  # of LIBSVM: 0 or 1

    def column_count(self, features: int) -> int:
        return features - sum(len(levels) - 1 for levels in self.levels.values())


def level_of(value: Any) -> str:
    """One spelling for a category, whichever format or type it came in."""
    text = unicodedata.normalize("NFC", str(value).strip())
    try:
        number = math.nan if "_" in text else float(text)
    except ValueError:
        return text
    if not abs(number) < 2**53:
        return text
    return str(int(number) if number.is_integer() else number)


def one_hot(columns: Sequence[np.ndarray], levels: Levels) -> np.ndarray:
    """The columns side by side. One that has levels holds places among them, and is spread."""
    widths = [len(levels.get(k, "x")) for k in range(len(columns))]
    types = {column.dtype for k, column in enumerate(columns) if k not in levels}
    X = np.zeros((len(columns[0]), sum(widths)), np.result_type(np.uint8, *types))
    for k, (column, end) in enumerate(zip(columns, np.cumsum(widths), strict=True)):
        if k in levels:
            X[np.arange(len(X)), end - widths[k] + column.astype(int)] = 1
        else:
            X[:, end - 1] = column
    return X
