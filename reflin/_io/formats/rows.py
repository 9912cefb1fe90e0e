"""Text as numbered lines, and delimited text as rows of cells, split by the csv module."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from statistics import median_high
from typing import NamedTuple, TypeVar

from reflin._io import limits
from reflin._io.formats.source import Stream
from reflin._io.layout import Layout
from reflin._io.table.numbers import looks_numeric

DELIMITERS = "\t;|, "  # a tie goes to the earlier: "1,5;a" is a decimal comma, not two columns
MAX_LINE_CHARACTERS = 2**24
SAMPLE_LINES, SAMPLE_SIZE = 500, 2**18
COMMENT = re.compile(r"\s*(#+|%+|//|---+|===+)(?P<prose>\s+\S)?")

Item = TypeVar("Item")


class Row(NamedTuple):
    line: int
    cells: list[str]
    starts_quoted: bool = False


def sample(items: Iterator[Item], size: Callable[[Item], int]) -> list[Item]:
    """The first few, and fewer if they are long."""
    taken, total = [], 0
    for item in items:
        taken.append(item)
        total += size(item)
        if len(taken) == SAMPLE_LINES or (len(taken) > 2 and total > SAMPLE_SIZE):
            break
    return taken


class Lines:
    """Iterates once over the lines that hold something, and counts the others."""

    def __init__(self, stream: Stream, layout: Layout) -> None:
        self.blank = self.ignored = 0
        self.count = _count_lines(stream) if stream.can_rewind else 0
        self._stream, self._layout = stream, layout

    def __iter__(self) -> Iterator[tuple[int, str]]:
        ignored, size = self._layout.ignore_lines, 0
        for number, text in enumerate(_decode(self._stream, self._layout.encoding), start=1):
            size += len(text)
            if size > limits.MAX_BYTES or number > limits.MAX_ROWS:
                limits.check_size(size)
                limits.check_count(number, limits.MAX_ROWS, "lines")
            if len(text) > MAX_LINE_CHARACTERS:
                raise ValueError(f"line {number} is past {MAX_LINE_CHARACTERS:,} characters")
            if ignored and any(number in lines for lines in ignored):
                self.ignored += 1
            elif text.isspace():
                self.blank += 1
            elif "\0" in text:
                raise ValueError(
                    f"line {number} holds a NUL character. Remove it, or, if the file is in "
                    "an encoding such as utf-16-le, name that with --encoding"
                )
            else:
                yield number, text.removeprefix("\ufeff")


class Rows(Iterable[Row]):
    """Iterates once over the rows that hold something; `lines` counts the others."""

    def __init__(self, stream: Stream, layout: Layout) -> None:
        self.lines = Lines(stream, layout)
        self._pending: list[tuple[int, str]] = []  # the row's lines; a quoted cell can span several
        lines = iter(self.lines)
        first = sample(lines, lambda line: len(line[1]))
        declared = re.fullmatch(r"sep=(.)\s*", first[0][1]) if first else None  # as Excel writes
        if declared:
            del first[0]
            self.lines.ignored += 1
        self.delimiter = layout.delimiter or (
            declared[1] if declared else _likeliest_delimiter([text for _, text in first])
        )
        self._lines = chain(first, lines)

    def __iter__(self) -> Iterator[Row]:
        try:
            for cells in _split(self._texts(), self.delimiter):
                number, text = self._pending[0]
                if len(self._pending) > 1 and self._swallows(cells):
                    raise ValueError(
                        f"line {number} opens a quote that swallows the lines after it"
                    )
                self._pending.clear()
                if any(map(str.strip, cells)):
                    yield Row(number, cells, text.startswith('"'))
                else:
                    self.lines.blank += 1
        except csv.Error as error:
            raise ValueError(
                f"line {self._pending[0][0]}: {error}; a quote may be left open"
            ) from error

    def _texts(self) -> Iterator[str]:
        for line in self._lines:
            if len(line[1]) > limits.MAX_COLUMNS:
                limits.check_count(line[1].count(self.delimiter), limits.MAX_COLUMNS, "columns")
            self._pending.append(line)
            yield line[1]

    def _swallows(self, cells: list[str]) -> bool:
        """A stray quote turns the rows after it into one cell, and they would be lost."""
        if not any("\n" in x and x.count(self.delimiter) >= len(cells) - 1 for x in cells):
            return False
        texts = [text for _, text in self._pending]
        try:
            list(_split(texts, self.delimiter, strict=True))
        except csv.Error:
            return True
        # Two stray quotes close each other, but each line between them is still a row.
        first, *others = _split((text.replace('"', "") for text in texts), self.delimiter)
        numbers = [index for index, cell in enumerate(first) if looks_numeric(cell)]
        return any(
            len(row) == len(first) and (not numbers or any(looks_numeric(row[i]) for i in numbers))
            for row in others
        )


def _count_lines(stream: Stream) -> int:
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


def _likeliest_delimiter(lines: list[str]) -> str:
    """The one that lays bare the most numbers in a usual line."""
    lines = [line[: 2**16] for line in lines if not COMMENT.match(line)][-50:] or lines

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
