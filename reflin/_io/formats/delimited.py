"""Cells from rows of text. Every row is read, counted as skipped, or refused by its line."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from reflin._io import limits
from reflin._io.formats import header
from reflin._io.formats.rows import COMMENT, Row, Rows, sample
from reflin._io.formats.source import Stream
from reflin._io.layout import Expected, Layout
from reflin._io.table import numbers, roles
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded, Coder
from reflin._io.table.columns import Columns, either, quote, runs

BLOCK_CELLS = 2**14
THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+\s*")


def parse_delimited(
    stream: Stream, layout: Layout, expected: Expected | None, as_written: bool
) -> Cells:
    source = Rows(stream, layout)
    cells = parse_rows(source, layout, expected, as_written, source.delimiter)
    cells.blank_rows = source.lines.blank
    cells.ignored_lines += source.lines.ignored
    return cells


def parse_rows(
    source: Iterable[Row], layout: Layout, expected: Expected | None, as_written: bool, between: str
) -> Cells:
    """A table among titles and comments. `between` is what stood between its cells."""
    rows = iter(source)
    if not (head := sample(rows, lambda row: len(row.cells))):
        raise ValueError("the file holds no rows")
    shape = header.Shape.of(head)
    columns, top = header.find(head, shape, layout, expected, is_spaced=between == " ")
    skipped, below = [row.line for row in head[:top]], head[top + bool(columns.names) :]

    def samples() -> Iterator[Row]:
        for row in chain(below, rows):
            if COMMENT.match(row.cells[0]) and shape.is_comment(row):
                skipped.append(row.line)
            elif len(row.cells) == shape.width or shape.fits(row):
                yield row
            else:
                count = len(row.cells)
                raise ValueError(
                    f"line {row.line} has {count} cell{'s' * (count != 1)}, but the table has "
                    f"{shape.width} columns. Mend it, or pass --ignore-lines {row.line}"
                )

    reader, comma = Samples(columns, layout, expected, as_written), layout.decimal_comma
    if comma is None and between != " ":
        whole = [row for row in below if shape.fits(row) and not shape.is_comment(row)]
        comma = _has_decimal_commas([reader.features_of(row) for row in whole], between)
    cells = reader.read(samples(), bool(comma))
    if layout.header is None and shape.fits(head[top]) and not shape.is_comment(head[top]):
        header.confirm(head[top], head[top + 1 :], cells, is_training=expected is None)
    cells.ignored_lines = len(skipped)
    if skipped:
        lines = f"line{'s' * (len(skipped) > 1)} {runs(skipped[:1000])}"
        cells.notes.append(f"Taken for a title or a comment: {lines}")
    if comma and not layout.decimal_comma:
        cells.notes.append("The numbers have decimal commas")
    return cells


def _has_decimal_commas(rows: list[list[str]], between: str) -> bool:
    """Whether some comma can be nothing else. In 1,234 it could also group thousands."""
    for column in zip(*rows, strict=True) if between == ";" else ():
        marked = [cell.strip() for cell in column if "." in cell]
        # No program writes 1.200 beside 980, unless the point groups thousands.
        is_padded = any(x.endswith("0") for x in marked) and any(map(str.isdigit, column))
        if is_padded and all(map(THOUSANDS.fullmatch, marked)):
            raise ValueError(
                f"the point in {quote(marked[0])} may group thousands. If so, remove it; "
                "if it is a decimal point, pass --no-decimal-comma"
            )
    found = [x for row in rows for x in row if "," in x and numbers.to_number(x, True) is not None]
    return not all(map(THOUSANDS.fullmatch, found))


class Samples:
    """Turns rows into numbers a block at a time, and keeps each one's line, label and words."""

    def __init__(
        self, columns: Columns, layout: Layout, expected: Expected | None, as_written: bool
    ) -> None:
        self._columns, self._roles = columns, roles.assign(columns, layout, expected)
        self._lines, self._labels = array("i"), Coder()
        self._words: defaultdict[int, Coder] = defaultdict(Coder)
        self._written = Coder(numbers.BYTE_VALUES) if as_written else None
        self._run = slice(self._roles.features[0], self._roles.features[-1] + 1)
        self._is_run = list(self._roles.features) == list(range(columns.width)[self._run])

    def features_of(self, row: Row) -> list[str]:
        if self._is_run:
            return row.cells[self._run]
        return [row.cells[index] for index in self._roles.features]

    def read(self, rows: Iterator[Row], comma: bool = False) -> Cells:
        shape, label = (-1, len(self._roles.features)), self._roles.label
        blocks = [self._numbers(block, comma) for block in iter(lambda: self._block(rows), [])]
        if not blocks:
            raise ValueError("there are no samples")
        for words in self._words.values():
            words.skip_to(len(self._lines))
        labels, written = self._labels.coded(), self._written.coded() if self._written else None
        if comma and all(numbers.looks_numeric(x) or numbers.is_missing(x) for x in labels.texts):
            labels = labels._replace(texts=[text.replace(",", ".") for text in labels.texts])
        if written:
            texts = [text.replace(",", ".") for text in written.texts]
            written = Coded(texts, written.codes.reshape(shape))
        return Cells(
            columns=self._columns,
            roles=self._roles,
            X=np.concatenate(blocks).reshape(shape),
            rows=np.frombuffer(self._lines, np.intc),
            unit="line",
            labels=None if label is None else labels,
            words={feature: words.coded() for feature, words in self._words.items()},
            written=written,
        )

    def _block(self, rows: Iterator[Row]) -> list[str]:
        block, labels, label = [], [], self._roles.label
        for row in islice(rows, BLOCK_CELLS // self._columns.width + 1):
            self._lines.append(row.line)
            block += self.features_of(row)
            if label is not None:
                labels.append(row.cells[label])
        self._labels.add(labels)
        return block

    def _numbers(self, block: list[str], comma: bool) -> np.ndarray:
        values = numbers.to_array(block, comma)
        if self._written and values is not None and values.dtype == np.uint8:
            self._written.codes.frombytes(values.astype(np.intc).tobytes())  # each is its own code
        elif self._written:
            self._written.add(block)
        return self._among_text(block, comma) if values is None else values

    def _among_text(self, block: list[str], comma: bool) -> np.ndarray:
        width = len(self._roles.features)
        start = len(self._lines) - len(block) // width
        parsed = {cell: numbers.to_number(cell, comma) for cell in dict.fromkeys(block)}
        for cell in (
            x for x, value in parsed.items() if value is None and numbers.looks_numeric(x)
        ):
            row, k = divmod(block.index(cell), width)
            place = (
                f"line {self._lines[start + row]}, {self._columns.title(self._roles.features[k])}"
            )
            evidence = f"{place}: {quote(cell.strip())} is not a number"
            if comma:
                raise ValueError(f"{evidence} beside decimal commas. Remove marks of thousands")
            flags = {"the comma is a decimal mark": "--decimal-comma"}
            raise ValueError(f"{either(evidence, flags)}; if it groups thousands, remove it")
        values = np.array([parsed[cell] for cell in block], float)
        for k in np.flatnonzero(np.isnan(values).reshape(-1, width).any(axis=0)).tolist():
            self._words[k].skip_to(start)
            self._words[k].add(x if parsed[x] is None else None for x in block[k::width])
        words = sum(coder.different for coder in self._words.values())
        limits.check_count(words, limits.MAX_ROWS, "different texts")
        return values
