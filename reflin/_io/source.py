"""Opening a data file, gzipped or not, and telling its format from its first bytes."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, cast

MAX_BYTES = 2 * 2**30  # of one file, once unpacked

Stream = io.BufferedReader


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"holds at least {size:,} bytes of data, and the limit is {MAX_BYTES / 2**30:g} GiB"
        )


@contextmanager
def open_data(path: Path) -> Iterator[Stream]:
    """The unpacked bytes of a file. Any complaint raised inside gains the file's name."""
    with path.open("rb") as file:
        try:
            check_size(os.fstat(file.fileno()).st_size)
            if file.peek(2).startswith(b"\x1f\x8b"):
                with gzip.open(file) as unpacked:
                    yield cast(Stream, unpacked)
            else:
                yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path}: the compressed data is damaged or cut short") from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error


def format_of(stream: Stream) -> Literal["idx", "npz", "text"]:
    start = stream.peek(64)[:64]
    if not start:
        raise ValueError("the file is empty")
    if start.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise ValueError("this is an HTML or XML page, not data; a download may have failed")
    if start.startswith(b"\x93NUMPY"):
        raise ValueError("this is a single .npy array; save it with numpy.savez(file, X=X, y=y)")
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "npz"
    # UTF-32 text also starts with two zeros, but not with a third byte in this range.
    return "idx" if start[:2] == b"\0\0" and b"\x08" <= start[2:3] <= b"\x0e" else "text"
