"""What the reader of each format finds, before classes, gaps and text are dealt with."""

from collections.abc import Collection
from typing import Any

import numpy as np

from reflin._core.reading import level_of
from reflin._io.layout import Request
from reflin._io.table.coded import Coded
from reflin._io.table.columns import Columns, quote, runs
from reflin._io.table.roles import assign


class Cells:
    """Gives each column its role, and a reader then fills it. Feature k is column `features[k]`."""

    X: Any  # NaN where a cell holds no number
    rows: Any  # the number of each, from 1
    unit = "row"  # or "line"
    files: Coded | None = None  # of each row, if there is one for each class
    labels: Coded | None = None
    label_name: str | None = None  # of the array or the file, if the labels are not a column
    written: Coded | None = None
    first_index: int | None = None

    def __init__(self, columns: Columns, request: Request) -> None:
        self.columns, self.request = columns, request
        features, labels, self.basis = assign(columns, request)
        self.label = labels[0] if len(labels) == 1 else None
        self.one_hot_labels = labels if len(labels) > 1 else []  # read as the last features
        self.features = [*features, *labels] if self.one_hot_labels else features
        self.words: dict[int, Coded] = {}  # a feature's cells that are no numbers
        self.categorical: set[int] = set()  # the features that the format declares so

    @property
    def names(self) -> list[str]:
        """Of the features, if the file has a header."""
        return [*map(self.columns.name, self.features)] if self.columns.names else []

    @property
    def is_small(self) -> bool:
        """As a textbook's table is, in which a column may run 1, 2, 3 by chance."""
        return len(self.rows) < 8 or (len(self.rows) <= 12 and self.X.shape[1] <= 2)

    @property
    def label_column(self) -> str | int | None:
        if self.labels is None or self.label is None:
            return self.label_name
        return self.columns.known_as([self.label])[0]

    @property
    def label_title(self) -> str:
        return quote(self.label_column)[1:-1]

    def title(self, feature: int) -> str:
        return self.columns.title(self.features[feature])

    def place(self, row: Any, feature: int | None = None) -> str:
        file = f"{self.files.texts[self.files.codes[row]]}, " if self.files else ""
        column = "" if feature is None else f", {self.title(feature)}"
        return f"{file}{self.unit} {self.rows[row]}{column}"

    def dropping(self, feature: int) -> str:
        return f"--drop {self.columns.reference(self.features[feature])}"

    def labelling(self, column: int) -> str:
        return f"--label {self.columns.reference(column)}"

    def as_features(self) -> str:
        return f"--features {runs(column + 1 for column in self.features)}"

    def words_of(self, k: int) -> Coded:
        return self.words.get(k) or Coded([], np.full(len(self.rows), -1))

    def spelled(self, k: int) -> Coded:
        """A feature's value in each row, be it a word or a number."""
        words = self.words_of(k)
        numbers, codes = Coded.of(self.X[words.codes < 0, k]), words.codes.copy()
        codes[words.codes < 0] = len(words.texts) + numbers.codes
        return Coded([*map(level_of, words.texts + numbers.texts)], codes)

    def keep(self, wanted: np.ndarray, others: str) -> None:
        """Leave out the other rows, and count them under this name."""
        if not wanted.all():
            rows = np.flatnonzero(wanted)
            self.X, self.rows = self.X[rows], self.rows[rows]
            parts = self.labels, self.written, self.files
            self.labels, self.written, self.files = (part and part.take(rows) for part in parts)
            self.words = {k: words.take(rows) for k, words in self.words.items()}
            self.request.skipped[others] += len(wanted) - len(rows)

    def leave_out(self, features: Collection[int]) -> None:
        kept = [k for k in range(self.X.shape[1]) if k not in features]
        self.features = [self.features[k] for k in kept]
        self.X, self.written = self.X[:, kept], self.written and self.written.take(np.s_[:, kept])
        self.words = {new: self.words[k] for new, k in enumerate(kept) if k in self.words}
        self.categorical = {new for new, k in enumerate(kept) if k in self.categorical}
