"""What the user says about a data file, and the table that reading it gives."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Layout:
    """One field for each file option of the command line. None means "as the file shows"."""

    label: str | None = None
    drop: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    merge_labels: bool | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal_comma: bool = False
    encoding: str = "utf-8"
    ignore_lines: tuple[range, ...] = ()
    label_file: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What a fitted model needs from a second file."""

    feature_count: int
    feature_names: tuple[str, ...] | None
    classes: np.ndarray
    needs_labels: bool
    label_name: str | None = None


@dataclass(frozen=True, kw_only=True)
class Table:
    """Samples and labels, with an account of where they came from.

    A column is known by its name if the file has a header, or else by its position from 1.
    """

    X: np.ndarray  # uint8 if every value is a whole number from 0 to 255
    labels: np.ndarray  # empty if the file has none
    rows: np.ndarray  # of each sample: its line in a text file or its row in an array, from 1
    columns: tuple[str, ...] | tuple[int, ...]
    label_column: str | int | None
    unused_columns: tuple[str, ...] | tuple[int, ...] = ()
    has_header: bool = False
    blank_rows: int = 0
    ignored_lines: int = 0
    other_class_rows: int = 0

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return tuple(map(str, self.columns)) if self.has_header else None
