"""What the reader of each format finds, before classes, gaps and text are dealt with."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reflin._io.coded import Coded
from reflin._io.columns import Columns, Roles, quote
from reflin._io.layout import Expected, Layout


@dataclass(kw_only=True)
class Cells:
    """Features count from 0 in the order of `roles.features`."""

    columns: Columns
    roles: Roles
    X: Any  # NaN where a cell holds no number
    rows: np.ndarray
    unit: str = "row"  # or "line"
    labels: Coded | None = None
    label_name: str | None = None  # of the array or the file, if the labels are not a column
    words: dict[int, Coded] = field(default_factory=dict)  # a feature's cells that are no numbers
    categorical: set[int] = field(default_factory=set)  # the features that the format declares so
    written: Coded | None = None
    first_index: int | None = None
    blank_rows: int = 0
    ignored_lines: int = 0
    other_class_rows: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def label_column(self) -> str | int | None:
        if self.labels is None or self.roles.label is None:
            return self.label_name
        return self.columns.known_as([self.roles.label])[0]

    @property
    def label_title(self) -> str:
        return quote(self.label_column)[1:-1]

    def title(self, feature: int) -> str:
        return self.columns.title(self.roles.features[feature])

    def place(self, row: Any, feature: int | None = None) -> str:
        column = "" if feature is None else f", {self.title(feature)}"
        return f"{self.unit} {self.rows[row]}{column}"

    def keep(self, wanted: np.ndarray) -> int:
        """Leave out the other rows, and count them."""
        if not wanted.all():
            rows = np.flatnonzero(wanted)
            self.X, self.rows = self.X[rows], self.rows[rows]
            self.labels = self.labels and self.labels.take(rows)
            self.written = self.written and self.written.take(rows)
            self.words = {k: words.take(rows) for k, words in self.words.items()}
        return len(wanted) - len(self.rows)


def may_be_text(feature: int, layout: Layout, expected: Expected | None) -> bool:
    return feature in expected.reading.levels if expected else layout.one_hot


def text_advice(column: int, expected: Expected | None) -> str:
    encode = "" if expected else "if it holds categories, --one-hot; "
    return (
        f"If this column holds the classes, pass --label {column + 1}; {encode}"
        f"to leave it out, --drop {column + 1}"
    )


def wants_labels(layout: Layout, expected: Expected | None) -> bool:
    """Labels that are kept apart from the samples are read only if they are of use."""
    return not expected or bool(expected.needs_labels or layout.classes or layout.label)
