"""The role of each row of text: a title, a comment, the header or a sample."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reflin._io.formats.rows import COMMENT, Row
from reflin._io.layout import Request
from reflin._io.table.cells import Cells
from reflin._io.table.columns import Columns, clean, either, is_position, quote, runs
from reflin._io.table.numbers import is_missing, looks_numeric, to_number
from reflin._io.table.roles import LABEL_NAME, LIKELY_LABEL_NAME

SETTLE = {"it names the columns": "--header", "it is a sample": "--no-header"}


class Shape(NamedTuple):
    """What most rows are like."""

    width: int
    numeric: Sequence[int]  # the columns that hold numbers

    @staticmethod
    def of(head: list[Row]) -> "Shape":
        plain = [row for row in head if not COMMENT.match(row.cells[0])] or head
        samples = [row.cells for row in plain if _has_number(row)] or [row.cells for row in plain]
        width = Counter(map(len, reversed(samples))).most_common(1)[0][0]
        rows = [row.cells for row in plain if len(row.cells) >= width]
        while width > 1 and not any(cells[width - 1].strip() for cells in rows):
            width -= 1  # trailing separators
        last = [cells[:width] for cells in samples if len(cells) >= width][-25:]
        columns = zip(*last, strict=True)
        votes = [sum(1 if looks_numeric(x) else -(not is_missing(x)) for x in c) for c in columns]
        return Shape(width, [index for index, vote in enumerate(votes) if vote > 0])

    def fits(self, row: Row) -> bool:
        return len(row.cells) >= self.width and not "".join(row.cells[self.width :]).strip()

    def is_whole(self, row: Row) -> bool:
        return self.fits(row) and not self.is_comment(row)

    def is_sample(self, row: Row) -> bool:
        """Though perhaps a damaged one."""
        if not self.is_whole(row):
            return False
        numbers, words = sum(looks_numeric(row.cells[i]) for i in self.numeric), self._words(row)
        return numbers > words or (not words and len(_filled(row)) >= min(2, self.width))

    def is_comment(self, row: Row) -> bool:
        """A whole sample is none, though its label or its id starts with a #."""
        mark = COMMENT.match(row.cells[0])
        if not mark or is_missing(row.cells[0]):
            return False
        return bool(mark["prose"] or not self.fits(row) or self._words(row))

    def _words(self, row: Row) -> int:
        cells = (row.cells[index] for index in self.numeric)
        return sum(not (looks_numeric(cell) or is_missing(cell)) for cell in cells)


def find(head: list[Row], shape: Shape, request: Request, is_spaced: bool) -> tuple[Columns, int]:
    """The columns, and the place in `head` of the table's first row. Above it is only prose."""
    start = next((i for i, row in enumerate(head) if shape.is_sample(row)), 0)
    below = [row for row in head[start:] if not shape.is_comment(row)]
    if start and _lacks_row_names(head[start - 1], below, shape, request):
        return Columns(shape.width, ["", *head[start - 1].cells], [0]), start - 1
    plain = [i for i in range(start) if not shape.is_comment(head[i])]
    if full := [i for i in plain if shape.fits(head[i]) and len(_filled(head[i])) > 1]:
        start = max(full, key=lambda i: _merit(head[i], head[i + 1]))
    else:
        for index in plain:
            _check_title(head[index], shape, is_spaced)
        names = _commented(head[start - 1], shape, is_spaced) if start else None
        if names and request.header is not False:
            return Columns(shape.width, names), start - 1
    first = head[start]
    is_header = shape.fits(first) and _is_header(first, head[start + 1 :], shape, request)
    return Columns(shape.width, first.cells[: shape.width] if is_header else None), start


def _merit(row: Row, following: Row) -> tuple[int, ...]:
    """Of several rows above the samples, the header has most names, and no blank line below."""
    names = set(_filled(row))
    has_label = any(LABEL_NAME.fullmatch(x) or LIKELY_LABEL_NAME.fullmatch(x) for x in names)
    return not _has_number(row), len(names), has_label, following.line == row.line + 1, row.line


def _commented(row: Row, shape: Shape, is_spaced: bool) -> list[str] | None:
    """The names in a header that is written as a comment, as NumPy's savetxt does."""
    cells = row.cells[1:] if is_spaced and COMMENT.fullmatch(row.cells[0]) else row.cells
    names = [name.removeprefix("# ") for name in _filled(row._replace(cells=cells))]
    is_header = shape.is_comment(row) and len(set(names)) == len(cells) == shape.width
    return names if is_header and not _has_number(row) else None


def _lacks_row_names(top: Row, below: list[Row], shape: Shape, request: Request) -> bool:
    """R's write.table starts each row with its name, and gives those no cell in the header.

    A decimal comma also makes one cell too many, so the names must be quoted, or text, or 1, 2, 3.
    """
    if request.header is False or not 1 < len(_filled(top)) == len(top.cells) == shape.width - 1:
        return False
    if shape.is_comment(top) or not (top.starts_quoted or request.header or not _has_number(top)):
        return False
    names = [row.cells[0].strip() for row in below]
    is_marked = (
        all(row.starts_quoted for row in [top, *below])
        or (shape.numeric and not any(map(looks_numeric, names)))
        or names == [str(number) for number in range(1, len(names) + 1)]
    )
    is_flagged = request.header and "1" in request.drop
    return bool(is_flagged or (is_marked and len(set(names)) == len(names) > 1))


def _check_title(row: Row, shape: Shape, is_spaced: bool) -> None:
    """With no header below it, a row could also be a header or a sample that does not fit."""
    words = re.findall(r"[^\s,;|]+", " ".join(row.cells)) or [""]
    is_prose = 2 * sum(looks_numeric(word) or is_missing(word) for word in words) <= len(words)
    is_phrase = is_spaced and (len(row.cells) != shape.width - 1 or re.search(r"\b\d", words[-1]))
    if not (is_prose and (is_phrase or _filled(row) == [row.cells[0].strip()])):
        raise ValueError(
            f"line {row.line} has {len(_filled(row))} cells, but the rows below have {shape.width}"
            ". If it is the header, they hold an unnamed column or an unquoted separator, such as "
            "a decimal comma; for R's row names, pass --header --drop 1. "
            f"If it is a title, pass --ignore-lines {row.line}"
        )


def _is_header(top: Row, rest: list[Row], shape: Shape, request: Request) -> bool:
    if request.header is not None:
        return request.header
    first = top.cells[: shape.width]
    below = [row.cells for row in rest if shape.is_whole(row)]
    expected = request.expected
    if (names := expected and expected.column_names) and {*names} <= {*map(clean, first)}:
        if all(len(name) == 1 and name.isdigit() for name in names):
            raise ValueError(either(f"line {top.line} could be the model's column names", SETTLE))
        return True
    if not _has_number(top):
        levels = expected.reading.levels.values() if expected else ()
        known = {level for column in levels for level in column}
        is_known = known and 2 * sum(clean(cell) in known for cell in first) >= len(levels)
        return not (is_known or (shape.numeric and shape.is_sample(top)))
    flagged = {*request.drop, *request.features, request.label or ""} - {""}
    for index, cell in enumerate(map(clean, first)):
        is_name = (cell in flagged and not is_position(cell)) or LABEL_NAME.fullmatch(cell)
        if is_name and not any(clean(cells[index]) == cell for cells in below):
            return True
    for index in (index for index in shape.numeric if not looks_numeric(first[index])):
        cell, others = first[index], {cells[index].strip() for cells in below}
        is_gap = is_missing(cell) and (index > 0 or cell.strip())  # or the corner above an index
        is_class = len(others) == 1 and index == shape.width - 1  # beside one that is a number
        if not (is_gap or is_class) and all(map(looks_numeric, others)):
            flags = SETTLE | {"it is a title": f"--ignore-lines {top.line}"}
            evidence = f"line {top.line} holds numbers, but column {index + 1} has {quote(cell)}"
            raise ValueError(either(evidence, flags))
    if shape.width > 3 and [cell.strip() for cell in first] == [*map(str, range(shape.width))]:
        raise ValueError(either(f"line {top.line} counts 0, 1, 2, ... as pandas does", SETTLE))
    return False


def confirm(first: Row, below: list[Row], cells: Cells) -> None:
    """With every label read, look again at whether the first row is a header."""
    cell, counts = "", Counter[str]()
    if cells.labels and cells.label is not None:
        cell = clean(first.cells[cells.label])
        for text, count in zip(cells.labels.texts, np.bincount(cells.labels.codes), strict=True):
            counts[clean(text)] += count
    if cells.columns.names is not None:
        if cell in counts and not is_missing(cell) and not _has_number(first):
            evidence = f"line {first.line} is like a header, but {quote(cell)} is a class"
            repeats = [row.line for row in below if row.cells == first.cells]
            flags = {"it is repeated": f"--ignore-lines {runs(repeats)}"} if repeats else SETTLE
            raise ValueError(either(evidence, flags))
        return
    evens = (_is_even(row, cells.features) for row in [first, *below])
    is_even = next(evens) and not any(evens)
    is_alone = counts.pop(cell, 0) == 1 and not is_missing(cell) and len(counts) > 1
    is_long = not (cells.request.expected or cells.is_small)
    is_name = not looks_numeric(cell) or _is_even(first, range(cells.columns.width))
    if is_alone and (is_name or is_long) and (is_even or min(counts.values()) > 1):
        raise ValueError(either(f"only line {first.line} has the label {quote(cell)}", SETTLE))
    if is_even and len(cells.rows) >= 8:
        raise ValueError(either(f"line {first.line} counts up, as numbered columns do", SETTLE))


def _is_even(row: Row, columns: Sequence[int]) -> bool:
    """Whether the cells count up, as numbered columns, years and wavelengths do."""
    if len(columns) < 3 or len(row.cells) <= max(columns):
        return False
    values = np.array([to_number(row.cells[index]) for index in columns[:50]], float)
    steps = np.diff(np.where(np.isinf(values), np.nan, values))
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.02, atol=0))


def _has_number(row: Row) -> bool:
    return any(map(looks_numeric, row.cells))


def _filled(row: Row) -> list[str]:
    return [text for cell in row.cells if (text := cell.strip())]
