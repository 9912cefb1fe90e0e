"""Opening a data file, packed or not, and telling its format from its first bytes."""

import bz2
import codecs
import gzip
import importlib
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reflin._io.layout import Layout
from reflin._io.limits import check_size

Stream = io.BufferedReader

START_BYTES = 2**18
PACKINGS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
BINARY_FORMATS = {
    rb"\x93NUMPY": "npy",
    rb"PK(\x03\x04|\x05\x06)": "zip",
    rb"\0\0[\x08-\x0e]": "idx",  # UTF-32 text also starts with two zeros, but not so
    rb"MATLAB 5\.0 MAT": "mat",
    rb"PAR1[\x15\x19]": "parquet",
}
TEXT_FORMATS = {  # by the first line that is no comment, nor in LIBSVM a row of zeros: only a label
    rb"(?i:@relation)(\s|$)": "arff",
    rb"(\d+(,\d+)+|[-+.\deE]+|[^\s,;|]+ \d+:\S+)([ \t]+(qid|\d+):[-+.\deE]+)+[ \t]*(#|$)": "libsvm",
}
REFUSED = {
    rb"\s*(?i:<!doctype|<html|<\?xml)": "an HTML or XML page, not data; a download may have failed",
    rb"MATLAB 7\.|\x89HDF": "an HDF5 file, such as MATLAB's -v7.3. Save it with -v7, or as CSV",
    rb"# Created by Octave|Octave-1-": "Octave's own format. Save it with -v7",
    rb"\xd0\xcf\x11\xe0": "a binary file of Excel 97, or has a password. Save it as .xlsx or CSV",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "a compressed binary file. Unpack it first",
    rb"(?s:.{257})ustar[\0 ]": "a binary file, a tar archive. Unpack it first",
    rb"%PDF-": "a binary file, a PDF, and not a table",
}


@contextmanager
def open_data(path: Path) -> Iterator[Stream]:
    """The unpacked bytes of a file. Any complaint raised inside gains the file's name."""
    with path.open("rb", START_BYTES) as file:
        try:
            check_size(os.fstat(file.fileno()).st_size)
            stream: Any = file if file.seekable() else in_memory(file)  # such as a pipe
            unpack = _match(PACKINGS, stream.peek(START_BYTES))
            yield Stream(unpack(stream), START_BYTES) if unpack else stream
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):  # from the system, not from an unpacker
                raise
            raise ValueError(f"{path}: the compressed data is damaged or cut short") from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error


def in_memory(stream: Any) -> Stream:
    copy = io.BytesIO()
    while copy.write(stream.read(2**20)):
        check_size(copy.tell())
    copy.seek(0)
    return Stream(copy, START_BYTES)


def format_of(stream: Stream, layout: Layout) -> str:
    start = stream.peek(START_BYTES)
    if not start:
        raise ValueError("the file is empty")
    if kind := _match(BINARY_FORMATS, start):
        return kind
    text = start if len(start) < START_BYTES else start.rsplit(b" ", 1)[0]  # no half a number
    lines = enumerate(text.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True), start=1)
    text = b"".join(x for n, x in lines if not layout.ignores(n))
    if reason := _match(REFUSED, text):
        raise ValueError(f"this is {reason}")
    telling = (x.strip() for x in text.splitlines() if not re.match(rb"[#%]|[-+.\d]*$", x.strip()))
    if layout.delimiter is None and (kind := _match(TEXT_FORMATS, next(telling, b""))):
        return kind
    if layout.encoding == "utf-8" and _is_binary(start[:4096]):
        raise ValueError(
            "this is a binary file in a format that reflin does not read. It reads delimited "
            "text, ARFF, LIBSVM, .xlsx, Parquet, .mat (-v6 or -v7), .npy, .npz and IDX"
        )
    return "text"


def library(module: str, extra: str) -> Any:
    """The reader of a format that only some people need."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(
            f"this format needs {module.split('.')[0]}; in a clone of reflin, run: "
            f'pip install ".[{extra}]"'
        ) from error


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    """Around a library's reader, which may fail on a damaged file with any kind of error."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"the {name} is damaged or cut short ({reason})") from error


def _match(patterns: dict[bytes, Any], start: bytes) -> Any:
    return next((value for pattern, value in patterns.items() if re.match(pattern, start)), None)


def _is_binary(start: bytes) -> bool:
    if start.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):  # UTF-16 or UTF-32
        return False
    controls = re.search(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]|\0{4}", start)
    return bool(controls) and (b"\0" in start or "\ufffd" in start.decode(errors="replace")[:-1])
