"""Cells of text as numbers."""

import re
from decimal import Decimal
from fractions import Fraction
from operator import itemgetter
from typing import Any

import numpy as np

MAX_DIGITS = 1100  # float64 needs 1,074 after the point
BYTE_VALUES = {str(value): value for value in range(256)}
WITH_COMMAS = re.compile(r"[-+]?[\d.]*(,\d[\d.]*)+([eE][-+]?\d+)?")
MARKS = {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null"}
MARKS |= {"#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}  # a spreadsheet's errors
# Among words these others could be meant, as sodium or a minus sign. Among numbers they cannot.
MISSING = {mark.casefold() for mark in MARKS} | {"-", ".", "none", "-nan"}
POINT = str.maketrans("−－＋．", "--+.")  # typeset or in full width; float knows the digits
# Beside decimal commas a point groups thousands. Made a comma, it fails to parse.
COMMA = POINT | str.maketrans(",.．", ".,,")


def to_number(cell: str, decimal_comma: bool = False) -> float | None:
    if "_" in cell:  # Python would read 2024_01 as 202401
        return None
    try:
        return float(cell.translate(COMMA if decimal_comma else POINT))
    except ValueError:
        return None


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return to_number(cell) is not None or WITH_COMMAS.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def to_fraction(cell: str) -> Fraction:
    """A finite number, exactly as it is written."""
    value = Decimal(cell.translate(POINT))
    if value and (len(cell) > MAX_DIGITS or value.adjusted() < -MAX_DIGITS):
        raise ValueError(f"the number {cell.strip()[:40]!r} has more than {MAX_DIGITS:,} digits")
    return Fraction(value or 0)


def to_array(cells: list[str], decimal_comma: bool) -> np.ndarray | None:
    """Many cells at once, or None if any is not a finite number."""
    if len(cells) > 1 and all(cell in BYTE_VALUES for cell in cells[:100]):
        try:  # looking pixels up is several times as quick as parsing them
            return np.frombuffer(bytes(itemgetter(*cells)(BYTE_VALUES)), np.uint8)
        except KeyError:
            pass
    text = "".join(cells)
    if decimal_comma or not text.isascii():
        cells = [cell.translate(COMMA if decimal_comma else POINT) for cell in cells]
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None
    return values if np.isfinite(values).all() and "_" not in text else None


def narrowed(X: Any) -> Any:
    """uint8 where that loses nothing, so that the result does not depend on how 1 is spelled."""
    if isinstance(X, np.ndarray) and X.dtype != np.uint8 and X.min() >= 0 and X.max() <= 255:
        as_bytes = X.astype(np.uint8)
        if np.array_equal(as_bytes, X):
            return as_bytes
    return X
