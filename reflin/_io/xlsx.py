"""Excel's workbooks, parsed by openpyxl. A sheet is then read as delimited text is."""

import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from reflin._io import limits
from reflin._io.cells import Cells
from reflin._io.columns import listing, quote
from reflin._io.delimited import parse_rows
from reflin._io.layout import Expected, Layout
from reflin._io.rows import Row, sample
from reflin._io.source import Stream, damage_reported, library

MAX_SHEET_ROWS = 2**20  # Excel's own limit
MAX_SHEET_BYTES = 2**29
MAX_PACKING = 100  # each cell names its own place, so a real sheet shrinks far less
MAX_OTHER_BYTES = 2**26  # the strings and the styles, which are held whole


def parse_xlsx(
    stream: Stream, layout: Layout, expected: Expected | None, as_written: bool
) -> Cells:
    openpyxl = library("openpyxl", "xlsx")
    for part in zipfile.ZipFile(stream).infolist():
        limit = MAX_SHEET_BYTES if "worksheets/" in part.filename else MAX_OTHER_BYTES
        limit = min(limit, max(2**23, MAX_PACKING * part.compress_size))
        limits.check_count(part.file_size, limit, f"bytes in {quote(part.filename)}")
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions
        with damage_reported("workbook"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
        filled = [name for name, sheet in sheets.items() if _is_filled(sheet)]
        if layout.sheet not in (None, *sheets):
            raise ValueError(f"--sheet: none is named {quote(layout.sheet)}: {listing(sheets)}")
        if layout.sheet is None and not filled:
            raise ValueError("the workbook holds no rows")
        name = filled[0] if layout.sheet is None else layout.sheet
        rows = _Rows(sheets[name], layout)
        cells = parse_rows(
            rows.padded(), replace(layout, decimal_comma=False), expected, as_written
        )
    cells.blank_rows, cells.ignored_lines = rows.blank, rows.ignored
    if layout.sheet is None and len(filled) > 1:
        cells.warnings.append(
            f"the sheet {quote(name)} was read, and not {listing(filled[1:])}. Choose with --sheet"
        )
    return cells


def _values(sheet: Any) -> Iterator[tuple[Any, ...]]:
    def parsed() -> Iterator[tuple[Any, ...]]:
        sheet.reset_dimensions()  # some writers state too few rows, and the rest would be lost
        with damage_reported("workbook"):
            yield from sheet.iter_rows(values_only=True)

    size = 0
    for line, values in enumerate(parsed(), start=1):
        limits.check_count(line, MAX_SHEET_ROWS, "rows")
        limits.check_size(size := size + 8 * len(values))
        yield values


def _is_filled(sheet: Any) -> bool:
    return sheet.sheet_state == "visible" and any(
        values.count(None) < len(values) for values in _values(sheet)
    )


class _Rows:
    def __init__(self, sheet: Any, layout: Layout) -> None:
        self.blank = self.ignored = 0
        self._sheet, self._ignored = sheet, layout.ignore_lines

    def padded(self) -> Iterator[Row]:
        """A sheet leaves out the empty cells that end a row, and a table need not start at A."""
        rows = self._filled()
        head = sample(rows, lambda row: len(row.cells))
        width = max((len(row.cells) for row in head), default=0)
        margin = min((next(i for i, x in enumerate(row.cells) if x) for row in head), default=0)
        for line, cells, _ in chain(head, rows):
            if any(cells[:margin]):
                raise ValueError(f"line {line} has a cell to the left of the table")
            yield Row(line, cells[margin:] + [""] * (width - len(cells)))

    def _filled(self) -> Iterator[Row]:
        for line, values in enumerate(_values(self._sheet), start=1):
            if any(line in lines for lines in self._ignored):
                self.ignored += 1
            elif any(cells := ["" if x is None else str(x).strip() for x in values]):
                yield Row(line, cells)
            else:
                self.blank += 1
