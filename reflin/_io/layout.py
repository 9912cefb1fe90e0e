"""What the user says about a data file, and the table that reading it gives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from reflin._core.reading import Reading
from reflin._io.table.coded import Coded


@dataclass(frozen=True, kw_only=True)
class Layout:
    """One field for each file option of the command line. None means "as the file shows"."""

    label: str | None = None
    features: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    merge_labels: bool | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal_comma: bool | None = None
    encoding: str = "utf-8"
    ignore_lines: tuple[range, ...] = ()
    label_file: Path | None = None
    drop_missing: bool = False
    one_hot: bool = False
    sheet: str | None = None
    first_index: int | None = None

    def ignores(self, line: int) -> bool:
        return any(line in lines for lines in self.ignore_lines)


@dataclass(frozen=True)
class Expected:
    """What a fitted model needs from a second file."""

    feature_count: int
    feature_names: tuple[str, ...] | None
    classes: np.ndarray
    needs_labels: bool
    reading: Reading = field(default_factory=Reading)

    @property
    def column_count(self) -> int:
        return self.reading.column_count(self.feature_count)

    @property
    def column_names(self) -> tuple[str, ...] | None:
        return self.reading.names if self.reading.levels else self.feature_names


@dataclass(frozen=True, kw_only=True)
class Request(Layout):
    """One reading of a file: the flags, what the caller needs, and an account that grows."""

    expected: Expected | None = None  # unless this is the training file
    exact: bool = False  # X is to be dense, and its decimals kept as they are written
    labels_apart: bool = False  # they are no column of the table
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @property
    def needs_labels(self) -> bool:
        return not self.expected or self.expected.needs_labels


@dataclass(frozen=True, kw_only=True)
class Table:
    """Samples and labels, with an account of where they came from.

    A column is known by its name if the file has a header, or else by its position from 1.
    """

    X: Any  # uint8 if every value is a whole number from 0 to 255; CSR if large and sparse
    labels: np.ndarray  # empty if the file has none
    rows: np.ndarray  # of each sample: its line in a text file or its row in an array, from 1
    columns: Sequence[str] | Sequence[int]
    label_column: str | int | None
    unused_columns: Sequence[str] | Sequence[int]
    has_header: bool
    skipped: Counter[str]  # blank_rows, ignored_lines, other_class_rows and incomplete_rows
    notes: tuple[str, ...]  # what the reader settled by itself
    reading: Reading
    written: Coded | None  # X as the file spells it, if that was asked for and is decimal

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return tuple(map(str, self.columns)) if self.has_header else None
