"""Excel's workbooks, parsed by openpyxl. A sheet is then read as delimited text is."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import iterparse

from reflin._io import limits
from reflin._io.formats.delimited import parse_rows
from reflin._io.formats.rows import Row, sample
from reflin._io.formats.source import Stream, damage_reported, library
from reflin._io.layout import Expected, Layout
from reflin._io.table.cells import Cells
from reflin._io.table.columns import listing, quote
from reflin._io.table.numbers import looks_numeric

MAX_SHEET_ROWS = 2**20  # Excel's own limit
MAX_SHEET_BYTES = 2**29
MAX_PACKING = 100  # each cell names its own place, so a real sheet shrinks far less
MAX_OTHER_BYTES = 2**26  # the strings and the styles, which are held whole
UNCALCULATED = "=\0"  # no cell can hold this


def parse_xlsx(
    stream: Stream, layout: Layout, expected: Expected | None, as_written: bool
) -> Cells:
    openpyxl = library("openpyxl", "xlsx")
    archive = zipfile.ZipFile(stream)
    for part in archive.infolist():
        limit = MAX_SHEET_BYTES if "worksheets/" in part.filename else MAX_OTHER_BYTES
        limit = min(limit, max(2**23, MAX_PACKING * part.compress_size))
        limits.check_count(part.file_size, limit, f"bytes in {quote(part.filename)}")
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions
        with damage_reported("workbook"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            settings = archive.read("xl/workbook.xml")
        name = _choose(sheets, layout)
        rows = _Rows(sheets[name], layout, bool(re.search(b'fullCalcOnLoad="(1|true)', settings)))
        cells = parse_rows(
            rows.padded(), replace(layout, decimal_comma=False), expected, as_written, ""
        )
    for k, column in [*cells.words.items(), (None, cells.labels)]:
        if column and UNCALCULATED in column.texts:
            raise ValueError(
                f"{cells.place(column.first(UNCALCULATED), k)}: a formula was never calculated, so "
                "the file lacks its value. Open the workbook in a spreadsheet, recalculate and save"
            )
    cells.blank_rows, cells.ignored_lines = rows.blank, cells.ignored_lines + rows.ignored
    cells.notes += [f"The sheet is {quote(name)}"] * (len(sheets) > 1)
    cells.notes += ["A merged cell counts in each of its rows"] * bool(rows.merged)
    return cells


def _choose(sheets: dict[str, Any], layout: Layout) -> str:
    if layout.sheet is not None:
        if layout.sheet not in sheets:
            raise ValueError(f"--sheet: none is named {quote(layout.sheet)}: {listing(sheets)}")
        return layout.sheet
    visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
    tables = [name for name in visible if _has_rows_of(int | float, sheets[name])]
    tables = tables or [name for name in visible if _has_rows_of(str, sheets[name])]
    if len(tables) != 1:
        raise ValueError(f"choose one of the sheets {listing(tables or sheets)} with --sheet")
    return tables[0]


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


def _has_rows_of(kind: Any, sheet: Any) -> bool:
    """Whether two rows hold a value of this kind. In a sheet of notes, few hold a number."""
    rows = (row for row in _values(sheet) if any(isinstance(x, kind) for x in row))
    return len(list(islice(rows, 2))) == 2


class _Rows:
    def __init__(self, sheet: Any, layout: Layout, is_stale: bool) -> None:
        """A stale workbook asks to be calculated on opening, and holds 0 for each formula."""
        from openpyxl.utils import range_boundaries

        self.blank = self.ignored = 0
        self._sheet, self._layout = sheet, layout
        self.merged: dict[tuple[int, int], int] = {}  # the last line, by the first cell
        self._uncalculated: set[tuple[int, ...]] = set()
        # openpyxl streams neither the merged ranges, nor formulas beside their values.
        with damage_reported("workbook"), sheet._get_source() as source:
            for _, element in iterparse(source):
                tag = element.tag.rpartition("}")[2]
                if tag == "c" and len(element) and element[0].tag.endswith("}f"):
                    value = element.findtext("{*}v")
                    if (value == "0" and is_stale) or not (value or element.get("t") == "str"):
                        self._uncalculated.add(range_boundaries(element.get("r"))[:2])
                elif tag == "mergeCell":
                    column, first, _, last = range_boundaries(element.get("ref"))
                    self.merged |= {(column, first): last} if last > first else {}
                elif tag == "row":
                    element.clear()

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
        spanning: dict[int, tuple[int, str]] = {}  # the last line and the text, by column
        for line, values in enumerate(_values(self._sheet), start=1):
            cells = ["" if x is None else str(x).strip() for x in values]
            if self._layout.decimal_comma:  # in numbers that were typed as text
                cells = [x.replace(",", ".") if looks_numeric(x) else x for x in cells]
            for index in range(len(cells)) if self._uncalculated or self.merged else ():
                if (index + 1, line) in self._uncalculated:
                    cells[index] = UNCALCULATED
                if last := self.merged.get((index + 1, line)):
                    spanning[index] = last, cells[index]
            if any(line in lines for lines in self._layout.ignore_lines):
                self.ignored += 1
            elif any(cells):
                for index, (last, text) in spanning.items():
                    if line <= last:
                        cells += [""] * (index + 1 - len(cells))
                        cells[index] = text
                yield Row(line, cells)
            else:
                self.blank += 1
