"""The top of a delimited file: how wide the table is, and whether its first row names columns.

Taking a sample for a header loses it, and the reverse invents one, so doubt is an error.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from reflin._io.cells import Cells
from reflin._io.columns import Columns, clean, is_position, quote
from reflin._io.layout import Expected, Layout
from reflin._io.numbers import is_missing, looks_numeric, to_number
from reflin._io.rows import Row

SETTLE = "Pass --header if it names the columns, or --no-header if it is a sample"


def table_width(head: list[Row]) -> int:
    """The usual number of cells, less any empty columns that trailing separators make."""
    samples = [row for row in head if _has_number(row)] or head
    width = Counter(len(row.cells) for row in samples).most_common(1)[0][0]
    rows = [row for row in head if len(row.cells) >= width]
    while width > 1 and sum(bool(row.cells[width - 1].strip()) for row in rows) == 0:
        width -= 1
    return width


def fits(row: Row, width: int) -> bool:
    return len(row.cells) >= width and not "".join(row.cells[width:]).strip()


def has_row_names(head: list[Row], width: int, layout: Layout) -> bool:
    """R's write.table starts each row with its name, and gives those no cell in the header.

    A decimal comma also makes one cell too many, so the names must be quoted, or text, or 1, 2, 3.
    """
    top, *below = head
    if layout.header is False or len(top.cells) != width - 1 or width < 3 or not below:
        return False
    if not (top.starts_quoted or layout.header or not _has_number(top)):
        return False
    names = [row.cells[0].strip() for row in below]
    return (layout.header is True and "1" in layout.drop) or (
        all(map(str.strip, top.cells))
        and all(fits(row, width) for row in below)
        and len(set(names)) == len(names) > 1
        and (
            all(row.starts_quoted for row in head)
            or (_has_number(below[0]) and not any(map(looks_numeric, names)))
            or names == [str(number) for number in range(1, len(names) + 1)]
        )
    )


def check_preamble(head: list[Row], width: int) -> None:
    """Refuse anything above the samples but one row of names."""
    first_sample = next(
        (i for i, row in enumerate(head) if fits(row, width) and _is_full(row, head[-1])), 0
    )
    above = head[:first_sample]
    if len(above) < 2 and all(fits(row, width) for row in above):
        return
    if all(len(row.cells) > 1 and _is_full(row, head[-1]) for row in above):
        return  # ragged samples, which are reported as such
    candidates = [row for row in above if fits(row, width)]
    names = max(
        candidates, key=lambda row: len(set(map(str.strip, row.cells)) - {""}), default=None
    )
    extra = [row for row in above if row is not names]
    if len(above) == 1 and len(above[0].cells) > 1:
        raise ValueError(
            f"line {above[0].line} has {len(above[0].cells)} cells, but the rows below have "
            f"{width}. If it is the header, they hold an unnamed column or an unquoted separator, "
            "such as a decimal comma; for R's row names, pass --header --drop 1. "
            f"If it is a title, pass --ignore-lines {above[0].line}"
        )
    raise ValueError(
        f"line {extra[0].line} ({quote(' '.join(extra[0].cells).strip())}) is neither the header "
        f"nor a sample of {width} cells. If it is a title, a note or a row of units, "
        f"pass --ignore-lines {','.join(str(row.line) for row in extra)}"
    )


def has_header(head: list[Row], width: int, layout: Layout, expected: Expected | None) -> bool:
    if layout.header is not None:
        return layout.header
    first = head[0].cells[:width]
    if expected and expected.column_names and {*expected.column_names} <= {*map(clean, first)}:
        if all(len(name) == 1 and name.isdigit() for name in expected.column_names):
            raise ValueError(f"line {head[0].line} has the model's names, all digits. {SETTLE}")
        return True
    if not _has_number(head[0]):
        levels = expected.reading.levels.values() if expected else ()
        known = {level for column in levels for level in column}
        if known and 2 * sum(clean(cell) in known for cell in first) >= len(levels):
            return False
        if width > 1 and sum(not is_missing(cell) for cell in first) < 2:
            raise ValueError(
                f"line {head[0].line} is mostly gaps. Pass --header if it names the columns, "
                f"or --ignore-lines {head[0].line} if it is a title"
            )
        return True
    references = [*layout.drop, *([] if layout.label is None else [layout.label])]
    named = Columns(width, first)
    if any(not is_position(name) and named.named(name) is not None for name in references):
        return True
    kept = Columns(width).kept(layout)
    label = kept[-1:] if layout.label is None else [Columns(width).find(layout.label, "--label")]
    below = [row.cells for row in head[1:] if fits(row, width)]
    for index in kept:
        numbers_below = below and all(looks_numeric(cells[index]) for cells in below)
        is_gap = is_missing(first[index]) and (index > 0 or first[index].strip())  # or an index
        if numbers_below and not looks_numeric(first[index]) and not is_gap:
            if index in label and len({cells[index].strip() for cells in below}) == 1:
                continue  # perhaps one class with a name and one with a number
            raise ValueError(
                f"line {head[0].line} holds numbers, but column {index + 1} has "
                f"{quote(first[index])}. Mend the cell if the line is a sample; pass --header "
                f"if it names the columns, or --ignore-lines {head[0].line} if it is a title"
            )
    if width > 3 and [cell.strip() for cell in first] == [str(i) for i in range(width)]:
        raise ValueError(f"line {head[0].line} counts 0, 1, 2, ... as pandas does. {SETTLE}")
    return False


def doubts(head: list[Row], cells: Cells, is_training: bool) -> list[str]:
    """With every label read, look again at the guess that `has_header` made."""
    first, label, features = head[0], cells.roles.label, cells.roles.features
    cell, counts = "", Counter[str]()
    if cells.labels and label is not None:
        cell = clean(first.cells[label])
        for text, count in zip(cells.labels.texts, np.bincount(cells.labels.codes), strict=True):
            counts[clean(text)] += count
    if cells.columns.names is not None:
        if cell in counts and not is_missing(cell):
            raise ValueError(
                f"line {first.line} has no numbers, but {quote(cell)} is a class. {SETTLE}"
            )
        return []
    is_alone = counts.pop(cell, 0) == 1 and not is_missing(cell)
    is_word = not looks_numeric(cell)
    counts_from_zero = [text.strip() for text in first.cells] == ["0", "1", "2"]
    is_even = _is_even(first, features) and not any(_is_even(row, features) for row in head[1:])
    alone = f"only line {first.line} has the label {quote(cell)}. {SETTLE}"
    is_odd = min(counts.values(), default=0) > 1 and (counts_from_zero or is_word)
    if is_alone and len(counts) > 1 and (is_odd or (is_word and is_even)):
        raise ValueError(alone)
    if is_alone and is_training and counts.total() > 3:
        return [alone]
    if is_even and len(head) > 1:
        return [f"line {first.line} is read as a sample, but steps evenly as names do. {SETTLE}"]
    return []


def _is_even(row: Row, features: Sequence[int]) -> bool:
    """Whether the cells count, as numbered columns, years and wavelengths do."""
    if len(features) < 3 or len(row.cells) <= features[-1]:
        return False
    steps = np.diff(np.array([to_number(row.cells[index]) for index in features[:50]], float))
    return bool(steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.02, atol=0))


def _has_number(row: Row) -> bool:
    return any(map(looks_numeric, row.cells))


def _is_full(row: Row, sample: Row) -> bool:
    """Whether a row has enough numbers to be a sample, though perhaps a damaged one."""
    pairs = zip(row.cells, sample.cells, strict=False)
    usual = [cell for cell, other in pairs if looks_numeric(other)]
    if len(row.cells) == len(sample.cells) and usual and all(map(is_missing, usual)):
        return True
    numbers = sum(map(looks_numeric, row.cells)) + sum(is_missing(x) for x in usual if x.strip())
    return numbers > 0 and 2 * numbers >= sum(map(looks_numeric, sample.cells))
