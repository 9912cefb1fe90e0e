"""Cells from rows of text. Every row is read, counted as skipped, or refused by its line."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from reflin._io import header, numbers
from reflin._io.cells import Cells, may_be_text, text_advice
from reflin._io.coded import Coded, Coder
from reflin._io.columns import Columns, quote
from reflin._io.labels import Selection
from reflin._io.layout import Expected, Layout
from reflin._io.rows import Row, Rows, sample
from reflin._io.source import Stream

BLOCK_CELLS = 2**14


def parse_delimited(
    stream: Stream, layout: Layout, expected: Expected | None, as_written: bool
) -> Cells:
    source = Rows(stream, layout)
    cells = parse_rows(source, layout, expected, as_written)
    cells.blank_rows, cells.ignored_lines = source.lines.blank, source.lines.ignored
    return cells


def parse_rows(
    source: Iterable[Row], layout: Layout, expected: Expected | None, as_written: bool
) -> Cells:
    """Rows of which the first may name the columns."""
    rows = iter(source)
    head = sample(rows, lambda row: len(row.cells))
    if not head:
        raise ValueError("the file holds no rows")
    width = header.table_width(head)
    has_row_names = header.has_row_names(head, width, layout)
    if has_row_names:
        head[0] = head[0]._replace(cells=["", *head[0].cells])
    header.check_preamble(head, width)
    first = _checked(head[0], width)
    has_header = has_row_names or header.has_header(head, width, layout, expected)
    columns = Columns(width, first.cells[:width] if has_header else None, [0] * has_row_names)
    samples = head[1:] if has_header else head
    if not samples:
        raise ValueError(f"there are no samples: line {first.line} is the only row, and a header")
    cells = Samples(columns, layout, expected, as_written).read(chain(samples, rows))
    if layout.header is None and not has_row_names:
        cells.warnings += header.doubts(head, cells, is_training=expected is None)
    return cells


def _checked(row: Row, width: int) -> Row:
    if len(row.cells) != width and not header.fits(row, width):
        count = len(row.cells)
        raise ValueError(
            f"line {row.line} has {count} cell{'s' * (count != 1)}, but the table has {width} "
            f"columns. Mend the line, or leave it out with --ignore-lines {row.line}"
        )
    return row


class Samples:
    """Turns rows into numbers a block at a time, and keeps each one's line and label."""

    def __init__(
        self, columns: Columns, layout: Layout, expected: Expected | None, as_written: bool
    ) -> None:
        self._columns, self._layout, self._expected = columns, layout, expected
        self._roles = columns.roles(layout, expected)
        self._lines, self._labels, self._selection = array("i"), Coder(), Selection(layout)
        self._words: defaultdict[int, Coder] = defaultdict(Coder)
        self._written = Coder(numbers.BYTE_VALUES) if as_written else None

    def read(self, rows: Iterable[Row]) -> Cells:
        shape = -1, len(self._roles.features)
        blocks = [self._numbers(block) for block in self._blocks(rows)]
        if not blocks:
            raise ValueError("there are no samples")
        for words in self._words.values():
            words.skip_to(len(self._lines))
        written = self._written.coded() if self._written else None
        return Cells(
            columns=self._columns,
            roles=self._roles,
            X=np.concatenate(blocks).reshape(shape),
            rows=np.frombuffer(self._lines, np.intc),
            unit="line",
            labels=None if self._roles.label is None else self._labels.coded(),
            words={feature: words.coded() for feature, words in self._words.items()},
            written=written and Coded(written.texts, written.codes.reshape(shape)),
            other_class_rows=self._selection.left_out,
        )

    def _blocks(self, rows: Iterable[Row]) -> Iterator[list[str]]:
        pick, label = _picker(self._roles.features), self._roles.label
        block: list[str] = []
        labels: list[str] = []
        for row in rows:
            cells = _checked(row, self._columns.width).cells
            if label is not None:
                if not self._selection.keeps(cells[label]):
                    continue
                labels.append(cells[label])
            self._lines.append(row.line)
            block += pick(cells)
            if len(block) >= BLOCK_CELLS:
                self._labels.add(labels)
                yield block
                block, labels = [], []
        if label is not None:
            self._selection.check(every_class=self._expected is None)
        self._labels.add(labels)
        if block:
            yield block

    def _numbers(self, block: list[str]) -> np.ndarray:
        comma, width = self._layout.decimal_comma, len(self._roles.features)
        values = numbers.to_array(block, comma)
        if self._written and values is not None and values.dtype == np.uint8:
            self._written.codes.frombytes(values.astype(np.intc).tobytes())  # each is its own code
        elif self._written:
            self._written.add(block)
        if values is None:
            values = np.empty(len(block))
            for feature in range(width):
                column = numbers.to_array(block[feature::width], comma)
                values[feature::width] = (
                    self._among_text(block[feature::width], feature) if column is None else column
                )
        return values

    def _among_text(self, cells: list[str], feature: int) -> list[float]:
        """Part of a column that holds more than numbers."""
        start, comma = len(self._lines) - len(cells), self._layout.decimal_comma
        takes_text = may_be_text(feature, self._layout, self._expected)
        values = {cell: numbers.to_number(cell, comma) for cell in cells}
        for cell, value in values.items():
            is_word = value is None and not numbers.looks_numeric(cell)
            is_finite = value is not None and math.isfinite(value)
            if not (is_finite or numbers.is_missing(cell) or (is_word and takes_text)):
                column = self._roles.features[feature]
                raise ValueError(
                    f"line {self._lines[start + cells.index(cell)]}, {self._columns.title(column)}"
                    f": {quote(cell.strip())} {self._complaint(cell, column, cells)}"
                )
        if takes_text:
            self._words[feature].skip_to(start)
            self._words[feature].add(cell if values[cell] is None else None for cell in cells)
        return [math.nan if (value := values[cell]) is None else value for cell in cells]

    def _complaint(self, cell: str, column: int, neighbours: list[str]) -> str:
        if numbers.to_number(cell, self._layout.decimal_comma) is not None:
            return "is not a finite number"
        if numbers.looks_numeric(cell):
            if self._layout.decimal_comma:
                return "is not a number under --decimal-comma"
            return (
                "is not a number. If the comma is a decimal mark, pass --decimal-comma; "
                "if it groups thousands, remove it"
            )
        if len(neighbours) < len(self._lines) or any(map(numbers.looks_numeric, neighbours)):
            encode = "" if self._expected else ". For a column of categories, pass --one-hot"
            return f"is not a number. Mend it, or leave the line out with --ignore-lines{encode}"
        return f"is not a number. {text_advice(column, self._expected)}"


def _picker(indices: Sequence[int]) -> Callable[[list[str]], list[str]]:
    start, stop = indices[0], indices[-1] + 1
    if list(indices) == list(range(start, stop)):
        return lambda cells: cells[start:stop]
    return lambda cells: [cells[index] for index in indices]
