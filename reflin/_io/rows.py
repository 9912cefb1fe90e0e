"""Delimited text as numbered rows of cells, split by the standard csv module."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from reflin._io.layout import Layout
from reflin._io.numbers import looks_numeric
from reflin._io.source import Stream, check_size

DELIMITERS = "\t;|, "  # a tie goes to the earlier: "1,5;a" is a decimal comma, not two columns
MAX_LINE_CHARACTERS = 2**24
SAMPLE_LINES = 50


class Row(NamedTuple):
    line: int
    cells: list[str]


class Rows:
    """Iterates once over the rows that hold something, and counts the others."""

    def __init__(self, stream: Stream, layout: Layout) -> None:
        self.blank = 0
        self.ignored = 0
        self._layout = layout
        self._line_numbers: list[int] = []  # of the row being split; a quoted cell can span lines
        lines = self._numbered_lines(stream)
        sample = list(islice(lines, SAMPLE_LINES))
        declared = re.fullmatch(r"sep=(.)\s*", sample[0][1]) if sample else None  # as Excel writes
        if declared:
            del sample[0]
            self.ignored += 1
        self.delimiter = layout.delimiter or (
            declared[1] if declared else _likeliest_delimiter([text for _, text in sample])
        )
        self._lines = chain(sample, lines)

    def __iter__(self) -> Iterator[Row]:
        try:
            for cells in _split(self._texts(), self.delimiter):
                row = Row(self._line_numbers[0], cells)
                if len(self._line_numbers) > 1:
                    self._check_quotes(row)
                self._line_numbers.clear()
                if any(map(str.strip, cells)):
                    yield row
                else:
                    self.blank += 1
        except csv.Error as error:
            raise ValueError(
                f"line {self._line_numbers[0]}: {error}; a quote may be left open"
            ) from error

    def _texts(self) -> Iterator[str]:
        for number, text in self._lines:
            self._line_numbers.append(number)
            yield text

    def _check_quotes(self, row: Row) -> None:
        """A stray quote turns the rows after it into one cell, and they would be lost."""
        for cell in row.cells:
            if re.search("[\r\n]", cell) and cell.count(self.delimiter) >= len(row.cells) - 1:
                raise ValueError(f"line {row.line} opens a quote that swallows the lines after it")

    def _numbered_lines(self, stream: Stream) -> Iterator[tuple[int, str]]:
        ignored, size = self._layout.ignore_lines, 0
        for number, text in enumerate(_decode(stream, self._layout.encoding), start=1):
            check_size(size := size + len(text))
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


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _likeliest_delimiter(lines: list[str]) -> str:
    """The one that lays bare the most numbers."""

    def score(delimiter: str) -> tuple[int, bool]:
        try:
            rows = list(_split(lines, delimiter))
        except csv.Error:
            return -1, False
        numbers = sum(looks_numeric(cell) for row in rows for cell in row[:100])
        return numbers, delimiter != " " and all(len(row) > 1 for row in rows[-3:])

    return max(DELIMITERS, key=score)
