"""The top of a delimited file: how wide the table is, and whether its first row names columns.

Taking a sample for a header loses it, and the reverse invents one, so doubt is an error.
"""

from collections import Counter
from collections.abc import Sequence

from reflin._io.columns import Columns, clean, is_position, quote
from reflin._io.layout import Layout
from reflin._io.numbers import MISSING, looks_numeric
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
            f"such as a decimal comma. If it is a title, pass --ignore-lines {above[0].line}"
        )
    raise ValueError(
        f"line {extra[0].line} ({quote(' '.join(extra[0].cells).strip())}) is neither the header "
        f"nor a sample of {width} cells. If it is a title, a note or a row of units, "
        f"pass --ignore-lines {','.join(str(row.line) for row in extra)}"
    )


def has_header(head: list[Row], width: int, layout: Layout) -> bool:
    if layout.header is not None:
        return layout.header
    first = head[0].cells[:width]
    if not _has_number(head[0]):
        if width > 1 and sum(cell.strip().casefold() not in MISSING for cell in first) < 2:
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
        if numbers_below and not looks_numeric(first[index]):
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


def check_guess(first: Row, is_header: bool, label: int, labels: Sequence[str]) -> None:
    """With every label read, look again at the guess that `has_header` made."""
    cell = clean(first.cells[label])
    counts = Counter(map(clean, labels))
    if is_header:
        if cell in counts:
            raise ValueError(
                f"line {first.line} has no numbers, but {quote(cell)} is a class. {SETTLE}"
            )
        return
    counts_from_zero = [text.strip() for text in first.cells] == ["0", "1", "2"]
    is_alone = counts.pop(cell, 0) == 1 and len(counts) > 1 and min(counts.values()) > 1
    if is_alone and (counts_from_zero or not (looks_numeric(cell) or cell.casefold() in MISSING)):
        raise ValueError(f"only line {first.line} has the label {quote(cell)}. {SETTLE}")


def _has_number(row: Row) -> bool:
    return any(map(looks_numeric, row.cells))


def _is_full(row: Row, sample: Row) -> bool:
    """Whether a row has enough numbers to be a sample, though perhaps a damaged one."""
    numbers = sum(map(looks_numeric, row.cells))
    return numbers > 0 and 2 * numbers >= sum(map(looks_numeric, sample.cells))
