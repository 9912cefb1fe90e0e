"""Cells from rows of text. Every row is read, counted as skipped, or refused by its line."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from reflin._io import limits
from reflin._io.formats import header
from reflin._io.formats.rows import COMMENT, Row, sample
from reflin._io.layout import Request
from reflin._io.table import numbers
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded, Coder
from reflin._io.table.columns import either, quote, runs

BLOCK_CELLS = 2**14
THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+\s*")


def parse_rows(rows: Iterator[Row], between: str, request: Request) -> Cells:
    """A table among titles and comments. `between` is what stood between its cells."""
    if not (head := sample(rows)):
        raise ValueError("the file holds no rows")
    shape = header.Shape.of(head)
    columns, top = header.find(head, shape, request, is_spaced=between == " ")
    skipped, below = [row.line for row in head[:top]], head[top + bool(columns.names) :]

    def samples() -> Iterator[Row]:
        for row in chain(below, rows):
            if COMMENT.match(row.cells[0]) and shape.is_comment(row):
                skipped.append(row.line)
            elif (count := len(row.cells)) == shape.width or shape.fits(row):
                yield row
            else:
                raise ValueError(
                    f"line {row.line} has {count} cell{'s' * (count != 1)}, but the table has "
                    f"{shape.width} columns. Mend it, or pass --ignore-lines {row.line}"
                )

    cells, comma = Cells(columns, request), request.decimal_comma
    if comma is None and between != " ":
        whole = [row.cells for row in below if shape.is_whole(row)]
        comma = _has_decimal_commas([[row[i] for row in whole] for i in cells.features], between)
    fill(cells, samples(), bool(comma))
    if request.header is None and shape.is_whole(head[top]):
        header.confirm(head[top], head[top + 1 :], cells)
    request.skipped["ignored_lines"] += len(skipped)
    if skipped:
        lines = f"line{'s' * (len(skipped) > 1)} {runs(skipped[:1000])}"
        request.notes.append(f"Taken for a title or a comment: {lines}")
    if comma and not request.decimal_comma:
        request.notes.append("The numbers have decimal commas")
    return cells


def _has_decimal_commas(columns: list[list[str]], between: str) -> bool:
    """Whether some comma can be nothing else. In 1,234 it could also group thousands."""
    for column in columns if between == ";" else ():
        marked = [cell.strip() for cell in column if "." in cell]
        # No program writes 1.200 beside 980, unless the point groups thousands.
        is_padded = any(x.endswith("0") for x in marked) and any(map(str.isdigit, column))
        if is_padded and all(map(THOUSANDS.fullmatch, marked)):
            raise ValueError(
                f"the point in {quote(marked[0])} may group thousands. If so, remove it; "
                "if it is a decimal point, pass --no-decimal-comma"
            )
    found = [x for x in chain(*columns) if "," in x and numbers.to_number(x, True) is not None]
    return not all(map(THOUSANDS.fullmatch, found))


def fill(cells: Cells, rows: Iterator[Row], comma: bool = False) -> None:
    """Turn rows into numbers a block at a time, and keep each one's line, label and words."""
    features, label, width = cells.features, cells.label, cells.columns.width
    run, shape = slice(features[0], features[-1] + 1), (-1, len(features))
    is_run = list(features) == list(range(width)[run])
    blocks, labels, written = [], Coder(), Coder(numbers.BYTE_VALUES)
    words: defaultdict[int, Coder] = defaultdict(Coder)
    cells.rows, cells.unit = array("i"), "line"
    for first in rows:
        block, texts = [], []
        for line, row, _ in chain([first], islice(rows, BLOCK_CELLS // width)):
            cells.rows.append(line)
            block += row[run] if is_run else [row[index] for index in features]
            texts.append(row[label or 0])
        labels.add(() if label is None else texts)
        values = numbers.to_array(block, comma)
        if cells.request.exact and values is not None and values.dtype == np.uint8:
            written.codes.frombytes(values.astype(np.intc).tobytes())  # each is its own code
        elif cells.request.exact:
            written.add(block)
        blocks.append(_among_text(cells, block, words, comma) if values is None else values)
    if not blocks:
        raise ValueError("there are no samples")
    cells.X, cells.rows = np.concatenate(blocks).reshape(shape), np.frombuffer(cells.rows, np.intc)
    cells.words = {k: coder.skip_to(len(cells.rows)).coded() for k, coder in words.items()}
    texts, codes = labels.coded()
    if comma and all(numbers.looks_numeric(x) or numbers.is_missing(x) for x in texts):
        texts = [text.replace(",", ".") for text in texts]
    cells.labels = None if label is None else Coded(texts, codes)
    if cells.request.exact:
        texts, codes = written.coded()
        cells.written = Coded([text.replace(",", ".") for text in texts], codes.reshape(shape))


def _among_text(cells: Cells, block: list[str], words: dict[int, Coder], comma: bool) -> np.ndarray:
    """The numbers of the last block, with NaN where a cell is added to `words`."""
    width = len(cells.features)
    start = len(cells.rows) - len(block) // width
    parsed = {cell: numbers.to_number(cell, comma) for cell in dict.fromkeys(block)}
    for cell in (x for x, value in parsed.items() if value is None and numbers.looks_numeric(x)):
        row, k = divmod(block.index(cell), width)
        evidence = f"{cells.place(start + row, k)}: {quote(cell.strip())} is not a number"
        if comma:
            raise ValueError(f"{evidence} beside decimal commas. Remove marks of thousands")
        flags = {"the comma is a decimal mark": "--decimal-comma"}
        raise ValueError(f"{either(evidence, flags)}; if it groups thousands, remove it")
    values = np.array([parsed[cell] for cell in block], float)
    for k in np.flatnonzero(np.isnan(values).reshape(-1, width).any(axis=0)).tolist():
        words[k].skip_to(start).add(x if parsed[x] is None else None for x in block[k::width])
    different = sum(len(coder.places) for coder in words.values())
    limits.check_count(different, limits.MAX_ROWS, "different texts")
    return values
