"""A table from delimited text. Every row is read, counted as skipped, or refused by its line."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np

from reflin._io import header, numbers
from reflin._io.columns import Columns, Roles, quote
from reflin._io.labels import Selection
from reflin._io.layout import Expected, Layout, Table
from reflin._io.rows import SAMPLE_LINES, Row, Rows
from reflin._io.source import Stream

BLOCK_CELLS = 2**14


def parse_delimited(stream: Stream, layout: Layout, expected: Expected | None) -> Table:
    """The table, with its labels still as text."""
    source = Rows(stream, layout)
    rows = iter(source)
    head = list(islice(rows, SAMPLE_LINES))
    if not head:
        raise ValueError("the file holds no rows")
    width = header.table_width(head)
    header.check_preamble(head, width)
    first = _checked(head[0], width)
    has_header = header.has_header(head, width, layout)
    columns = Columns(width, first.cells[:width] if has_header else None)
    samples = head[1:] if has_header else head
    if not samples:
        raise ValueError(f"there are no samples: line {first.line} is the only row, and a header")
    roles = columns.roles(layout, expected)
    if layout.classes and roles.label is None:
        raise ValueError("--classes needs a column of labels; name it with --label")
    reader = _Samples(columns, roles, layout, samples, is_training=expected is None)
    X = np.concatenate(list(reader.blocks(chain(samples, rows))))
    if layout.header is None and roles.label is not None:
        header.check_guess(first, has_header, roles.label, reader.labels)
    return Table(
        X=X.reshape(-1, len(roles.features)),
        labels=np.array(reader.labels, dtype=object),
        rows=np.array(reader.lines),
        columns=columns.known_as(roles.features),
        label_column=None if roles.label is None else columns.known_as([roles.label])[0],
        unused_columns=columns.known_as(sorted(set(range(width)) - {*roles.features, roles.label})),
        has_header=has_header,
        blank_rows=source.blank,
        ignored_lines=source.ignored,
        other_class_rows=reader.selection.left_out,
    )


def _checked(row: Row, width: int) -> Row:
    if len(row.cells) != width and not header.fits(row, width):
        count = len(row.cells)
        raise ValueError(
            f"line {row.line} has {count} cell{'s' * (count != 1)}, but the table has {width} "
            f"columns. Mend the line, or leave it out with --ignore-lines {row.line}"
        )
    return row


class _Samples:
    """Turns rows into numbers a block at a time, and keeps each one's line and label."""

    def __init__(
        self,
        columns: Columns,
        roles: Roles,
        layout: Layout,
        head: list[Row],
        is_training: bool,
    ) -> None:
        self.lines: list[int] = []
        self.labels: list[str] = []
        self.selection = Selection(layout)
        self._columns, self._roles, self._head = columns, roles, head
        self._decimal_comma, self._is_training = layout.decimal_comma, is_training

    def blocks(self, rows: Iterator[Row]) -> Iterator[np.ndarray]:
        pick, label = _picker(self._roles.features), self._roles.label
        block: list[str] = []
        for row in rows:
            cells = _checked(row, self._columns.width).cells
            if label is not None:
                if not self.selection.keeps(cells[label]):
                    continue
                self.labels.append(cells[label])
            self.lines.append(row.line)
            block += pick(cells)
            if len(block) >= BLOCK_CELLS:
                yield self._convert(block)
                block = []
        self.selection.check(every_class=self._is_training)
        if block:
            yield self._convert(block)

    def _convert(self, block: list[str]) -> np.ndarray:
        values = numbers.to_array(block, self._decimal_comma)
        if values is None:
            bad = [numbers.is_finite_number(cell, self._decimal_comma) for cell in block].index(
                False
            )
            raise ValueError(self._complaint(block, bad))
        return values

    def _place(self, block: list[str], index: int) -> str:
        row, feature = divmod(index - len(block), len(self._roles.features))  # from the end
        return f"line {self.lines[row]}, {self._columns.title(self._roles.features[feature])}"

    def _complaint(self, block: list[str], index: int) -> str:
        cell, place = block[index].strip(), self._place(block, index)
        column = self._roles.features[index % len(self._roles.features)]
        if numbers.to_number(cell, self._decimal_comma) is not None:
            return f"{place}: {quote(cell)} is not a finite number"
        if numbers.looks_numeric(cell):
            if self._decimal_comma:
                return f"{place}: {quote(cell)} is not a number under --decimal-comma"
            return (
                f"{place}: {quote(cell)} is not a number. If the comma is a decimal mark, pass "
                "--decimal-comma; if it groups thousands, remove it"
            )
        problem = f"{quote(cell)} is not a number" if cell else "the cell is empty"
        if any(
            numbers.looks_numeric("".join(row.cells[column : column + 1])) for row in self._head
        ):
            return f"{place}: {problem}. Mend it, or leave the line out with --ignore-lines"
        return (
            f"{place}: {problem}. If this column holds the classes, pass --label {column + 1}; "
            f"to leave it out, --drop {column + 1}"
        )


def _picker(indices: list[int]) -> Callable[[list[str]], list[str]]:
    start, stop = indices[0], indices[-1] + 1
    if indices == list(range(start, stop)):
        return lambda cells: cells[start:stop]
    return lambda cells: [cells[index] for index in indices]
