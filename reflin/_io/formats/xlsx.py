"""Excel's workbooks, parsed by openpyxl. A sheet is then read as delimited text is."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any
from xml.etree.ElementTree import iterparse

from reflin._io import limits
from reflin._io.formats.delimited import parse_rows
from reflin._io.formats.rows import Row, sample
from reflin._io.formats.source import Stream, damage_reported, library
from reflin._io.layout import Request
from reflin._io.table.cells import Cells
from reflin._io.table.columns import listing, quote
from reflin._io.table.numbers import looks_numeric

MAX_SHEET_ROWS = 2**20  # Excel's own limit
MAX_SHEET_BYTES = 2**29
MAX_PACKING = 100  # each cell names its own place, so a real sheet shrinks far less
MAX_OTHER_BYTES = 2**26  # the strings and the styles, which are held whole
UNCALCULATED = "=\0"  # no cell can hold this


def parse_xlsx(stream: Stream, request: Request) -> Cells:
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
        name = _choose(sheets, request)
        is_stale = bool(re.search(b'fullCalcOnLoad="(1|true)', settings))
        rows = _padded(_rows(sheets[name], request, is_stale))
        cells = parse_rows(rows, "", replace(request, decimal_comma=False))
    for k, column in [*cells.words.items(), (None, cells.labels)]:
        if column and UNCALCULATED in column.texts:
            raise ValueError(
                f"{cells.place(column.first(UNCALCULATED), k)}: a formula was never calculated, so "
                "the file lacks its value. Open the workbook in a spreadsheet, recalculate and save"
            )
    request.notes.extend([f"The sheet is {quote(name)}"] * (len(sheets) > 1))
    return cells


def _choose(sheets: dict[str, Any], request: Request) -> str:
    if request.sheet is not None:
        if request.sheet not in sheets:
            raise ValueError(f"--sheet: none is named {quote(request.sheet)}: {listing(sheets)}")
        return request.sheet
    visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
    tables = [name for name in visible if _has_rows_of(int | float, sheets[name])]
    tables = tables or [name for name in visible if _has_rows_of(str, sheets[name])]
    if len(tables) != 1:
        raise ValueError(f"choose one of the sheets {listing(tables or sheets)} with --sheet")
    return tables[0]


def _values(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some writers state too few rows, and the rest would be lost
    rows, size = sheet.iter_rows(values_only=True), 0
    for line in count(1):
        with damage_reported("workbook"):
            if (values := next(rows, None)) is None:
                return
        limits.check_count(line, MAX_SHEET_ROWS, "rows")
        limits.check_size(size := size + 8 * len(values))
        yield values


def _has_rows_of(kind: Any, sheet: Any) -> bool:
    """Whether two rows hold a value of this kind. In a sheet of notes, few hold a number."""
    rows = (row for row in _values(sheet) if any(isinstance(x, kind) for x in row))
    return len(list(islice(rows, 2))) == 2


def _marked(sheet: Any, is_stale: bool) -> tuple[dict[tuple, int], set[tuple]]:
    """By (column, line): where each merged cell ends, and the formulas that have no value.

    openpyxl streams neither. A stale workbook asks to be calculated on opening, and holds 0 for
    each formula.
    """
    from openpyxl.utils import range_boundaries

    merged: dict[tuple, int] = {}
    uncalculated = set()
    with damage_reported("workbook"), sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and len(element) and element[0].tag.endswith("}f"):
                value = element.findtext("{*}v")
                if (value == "0" and is_stale) or not (value or element.get("t") == "str"):
                    uncalculated.add(range_boundaries(element.get("r"))[:2])
            elif tag == "mergeCell":
                column, first, _, last = range_boundaries(element.get("ref"))
                merged |= {(column, first): last} if last > first else {}
            elif tag == "row":
                element.clear()
    return merged, uncalculated


def _rows(sheet: Any, request: Request, is_stale: bool) -> Iterator[Row]:
    merged, uncalculated = _marked(sheet, is_stale)
    request.notes.extend(["A merged cell counts in each of its rows"] * bool(merged))
    spanning: dict[int, tuple[int, str]] = {}  # the last line and the text, by column
    for line, values in enumerate(_values(sheet), start=1):
        cells = ["" if x is None else str(x).strip() for x in values]
        if request.decimal_comma:  # in numbers that were typed as text
            cells = [x.replace(",", ".") if looks_numeric(x) else x for x in cells]
        for index in range(len(cells)) if uncalculated or merged else ():
            if (index + 1, line) in uncalculated:
                cells[index] = UNCALCULATED
            if last := merged.get((index + 1, line)):
                spanning[index] = last, cells[index]
        if request.ignores(line) or not any(cells):
            request.skipped["ignored_lines" if request.ignores(line) else "blank_rows"] += 1
            continue
        for index, (last, text) in spanning.items():
            if line <= last:
                cells += [""] * (index + 1 - len(cells))
                cells[index] = text
        yield Row(line, cells)


def _padded(rows: Iterator[Row]) -> Iterator[Row]:
    """A sheet leaves out the empty cells that end a row, and a table need not start at A."""
    head = sample(rows)
    width = max((len(row.cells) for row in head), default=0)
    margin = min((next(i for i, x in enumerate(row.cells) if x) for row in head), default=0)
    for line, cells, _ in chain(head, rows):
        if any(cells[:margin]):
            raise ValueError(f"line {line} has a cell to the left of the table")
        yield Row(line, cells[margin:] + [""] * (width - len(cells)))
