"""Text as numbered lines, and delimited text as rows of cells, split by the csv module."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from statistics import median_high
from typing import Any, NamedTuple

from reflin._io import limits
from reflin._io.formats.source import Stream
from reflin._io.layout import Request
from reflin._io.table.numbers import looks_numeric

DELIMITERS = "\t;|, "  # a tie goes to the earlier: "1,5;a" is a decimal comma, not two columns
MAX_LINE_CHARACTERS = 2**24
SAMPLE_LINES, SAMPLE_SIZE = 500, 2**18
COMMENT = re.compile(r"\s*(#+|%+|//|---+|===+)(?P<prose>\s+\S)?")


class Row(NamedTuple):
    line: int
    cells: list[str]
    starts_quoted: bool = False


def sample(items: Iterator[Any]) -> list[Any]:
    """The first few rows or numbered lines, and fewer if they are long."""
    taken, total = [], 0
    for item in items:
        taken.append(item)
        total += len(item[1])
        if len(taken) == SAMPLE_LINES or (len(taken) > 2 and total > SAMPLE_SIZE):
            break
    return taken


def read_lines(stream: Stream, request: Request) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with their numbers. The others are counted."""
    count_lines(stream)
    for number, text in enumerate(_decode(stream, request.encoding), start=1):
        if len(text) > MAX_LINE_CHARACTERS:
            raise ValueError(f"line {number} is past {MAX_LINE_CHARACTERS:,} characters")
        if request.ignore_lines and request.ignores(number):
            request.skipped["ignored_lines"] += 1
        elif text.isspace():
            request.skipped["blank_rows"] += 1
        elif "\0" in text:
            raise ValueError(
                f"line {number} holds a NUL character. Remove it, or, if the file is in "
                "an encoding such as utf-16-le, name that with --encoding"
            )
        else:
            yield number, text.removeprefix("\ufeff")


def read_rows(stream: Stream, request: Request) -> tuple[Iterator[Row], str]:
    """The rows that hold something, and what separates their cells."""
    lines = read_lines(stream, request)
    first = sample(lines)
    if declared := first and re.fullmatch(r"sep=(.)\s*", first[0][1]):  # as Excel writes
        del first[0]
        request.skipped["ignored_lines"] += 1
    delimiter = request.delimiter or (declared[1] if declared else _likeliest_delimiter(first))
    return _rows(chain(first, lines), delimiter, request), delimiter


def _rows(lines: Iterator[tuple[int, str]], delimiter: str, request: Request) -> Iterator[Row]:
    pending: list[tuple[int, str]] = []  # the row's lines; a quoted cell can span several

    def texts() -> Iterator[str]:
        for line in lines:
            if len(line[1]) > limits.MAX_COLUMNS:
                limits.check_count(line[1].count(delimiter), limits.MAX_COLUMNS, "columns")
            pending.append(line)
            yield line[1]

    try:
        for cells in _split(texts(), delimiter):
            number, text = pending[0]
            if len(pending) > 1 and _swallows([text for _, text in pending], cells, delimiter):
                raise ValueError(f"line {number} opens a quote that swallows the lines after it")
            pending.clear()
            if any(map(str.strip, cells)):
                yield Row(number, cells, text.startswith('"'))
            else:
                request.skipped["blank_rows"] += 1
    except csv.Error as error:
        raise ValueError(f"line {pending[0][0]}: {error}; a quote may be left open") from error


def _swallows(texts: list[str], cells: list[str], delimiter: str) -> bool:
    """A stray quote turns the rows after it into one cell, and they would be lost."""
    if not any("\n" in x and x.count(delimiter) >= len(cells) - 1 for x in cells):
        return False
    try:
        list(_split(texts, delimiter, strict=True))
    except csv.Error:
        return True
    # Two stray quotes close each other, but each line between them is still a row.
    first, *others = _split((text.replace('"', "") for text in texts), delimiter)
    numbers = [index for index, cell in enumerate(first) if looks_numeric(cell)]
    alike = (row for row in others if len(row) == len(first))
    return any(not numbers or any(looks_numeric(row[i]) for i in numbers) for row in alike)


def count_lines(stream: Stream) -> int:
    """A quick look through the file, so that one past a limit is refused before it is parsed."""
    size = feeds = returns = unbroken = 0
    while chunk := stream.read(2**20):
        size += len(chunk)
        feeds, returns = feeds + chunk.count(b"\n"), returns + chunk.count(b"\r")
        unbroken = 0 if b"\n" in chunk or b"\r" in chunk else unbroken + len(chunk)
        limits.check_count(unbroken // 4, MAX_LINE_CHARACTERS, "characters in a line")
        limits.check_size(size)
        limits.check_count(max(feeds, returns), limits.MAX_ROWS, "lines")
    stream.seek(0)
    return max(feeds, returns)


def _decode(stream: Stream, encoding: str) -> Iterator[str]:
    try:
        with io.TextIOWrapper(stream, encoding=encoding) as text:
            yield from iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), "")
    except LookupError as error:
        raise ValueError(f"--encoding {encoding} is not a known text encoding") from error
    except UnicodeError as error:
        raise ValueError(
            f"the file is not {encoding} text. Name its encoding with --encoding, "
            "such as cp1252 or utf-16"
        ) from error


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _likeliest_delimiter(first: list[tuple[int, str]]) -> str:
    """The one that lays bare the most numbers in a usual line."""
    lines = [line[: 2**16] for _, line in first]
    lines = [line for line in lines if not COMMENT.match(line)][-50:] or lines

    def score(delimiter: str) -> tuple[int, bool]:
        try:
            rows = [row for row in _split(lines, delimiter) if any(map(str.strip, row))] or [[]]
        except csv.Error:
            return -1, False
        numbers = median_high(sum(map(looks_numeric, row[:100])) for row in rows)
        return numbers, delimiter != " " and all(len(row) > 1 for row in rows[-3:])

    # Between tabs, a label such as "class 1" is one cell, unless spaces also part numbers.
    is_tabbed = score("\t")[0] > 0 and not any(re.search(r"\d +[-+.]?\d", x) for x in lines[-3:])
    return max(DELIMITERS.strip(" ") if is_tabbed else DELIMITERS, key=score)
