"""Labels that are not in the table: in a file of their own, or in the names of several files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from reflin._io.formats.arrays import coded_labels, parse_idx, parse_npy
from reflin._io.formats.rows import read_rows
from reflin._io.formats.source import Stream, format_of, open_data
from reflin._io.layout import Expected, Request
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded, Coder
from reflin._io.table.columns import Columns, listing, quote
from reflin._io.table.numbers import looks_numeric
from reflin._io.table.roles import named_labels


def beside_idx(images: Path, request: Request) -> Path | None:
    if request.label is not None:
        raise ValueError("IDX keeps its labels in a second file: use --label-file, not --label")
    if not (request.needs_labels or request.classes):
        return None
    beside = images.with_name(re.sub("images([-.])idx3", r"labels\1idx1", images.name))
    if beside == images or not beside.exists():
        raise ValueError("name the IDX file of labels with --label-file")
    return beside


def read_labels(path: Path, request: Request, samples: Cells) -> Coded:
    """One for each of the samples, in their order."""
    request = replace(request, ignore_lines=(), skipped=Counter())  # those are of the samples
    with open_data(path) as stream:
        if (kind := format_of(stream, request)) == "text":
            return _in_step(*_column(stream, request), request, samples)
        if kind not in ("npy", "idx") or request.label is not None:
            raise ValueError("--label-file takes text, or without --label .npy or IDX")
        return coded_labels((parse_npy if kind == "npy" else parse_idx)(stream), len(samples.rows))


def _column(stream: Stream, request: Request) -> tuple[Coded, bool]:
    """The labels, perhaps under a name; and whether a row index shows that there is one."""
    (rows, delimiter), coder = read_rows(stream, request), Coder()
    if (first := next(rows, None)) is None:
        raise ValueError("the file holds no rows")
    if (second := next(rows, None)) is None:  # all on one line
        coder.add(first.cells)
        return coder.coded(), False
    width = len(second.cells)
    names = [""] * (width - len(first.cells) == 1 and first.starts_quoted) + first.cells
    is_spaced = delimiter == " " and request.label is None and not first.starts_quoted
    has_index = not is_spaced and not names[0].strip()  # from pandas or R
    if request.label is not None:
        column = Columns(len(names), names).find([request.label], "--label")[0]
    elif named := named_labels(Columns(len(names), names), range(len(names))):
        column, is_spaced = named[-1], is_spaced and len(names) == 1
    elif is_spaced or not "".join(second.cells[1:]).strip() or (has_index and width == 2):
        column = int(has_index)
    else:
        raise ValueError(f"there are {width} columns; name the one of labels with --label")
    for row in chain([first._replace(cells=names), second], rows):
        if not is_spaced and len(row.cells) != width:
            raise ValueError(f"line {row.line} does not have {width} cells")
        coder.add([" ".join(row.cells) if is_spaced else row.cells[column]])
    return coder.coded(), has_index


def _in_step(labels: Coded, has_name: bool, request: Request, samples: Cells) -> Coded:
    """Only a header can make one line too many, and a header must not hide one too few."""
    top, found, count = labels.texts[0], len(labels.codes), len(samples.rows)
    if request.label is None and len(labels.texts) > max(10, count / 2):
        raise ValueError(
            f"there are {len(labels.texts):,} different labels, like measurements or ids. "
            "Name the column of classes with --label, even if it is the only one"
        )
    is_name = has_name or ((labels.codes == 0).sum() == 1 and not looks_numeric(top))
    is_default_name = top == "0" and samples.columns.names is not None  # pandas' for a Series
    if found == count + 1 and (is_name or is_default_name) and request.header is not False:
        return labels.take(slice(1, None))
    if found != count:
        raise ValueError(f"there are {count:,} samples but {found:,} labels")
    if is_name and request.header is not False and count > 4:
        raise ValueError(
            f"only the first line has {quote(top)}. If that is a header, a label is missing and "
            "the others may be out of step. If it is a label, pass --no-header or add a header"
        )
    return labels


def class_names(paths: Sequence[Path], expected: Expected | None) -> list[str]:
    """Each name without its ending. For a model it need only hold a class, as boys_test does."""
    names = [re.sub(r"(?i)(\.[a-z]\w*)?(\.(gz|bz2|xz))?$", "", path.name) for path in paths]
    for label in map(str, expected.classes.tolist()) if expected else ():
        stem = re.sub(r"(?i)[\W_]?train(ing)?[\W_]?", "", label)
        within = re.compile(rf"(?i)(test[\W_]?)?{re.escape(stem)}([\W_]?test)?")
        names = [label if within.fullmatch(name) else name for name in names]
    if not expected and len({re.sub("(?i)train(ing)?|test", "", x) for x in names}) < len(names):
        raise ValueError(
            f"each file is a class, and needs a name of its own, unlike {listing(paths)}. "
            "Give held-out data with --test"
        )
    return names


def joined(parts: Sequence[Cells], paths: Sequence[Path], names: list[str]) -> Cells:
    """The first of the files' cells, with the rows of all, labelled by their files."""
    cells, written = parts[0], [part.written for part in parts if part.written]
    for path, part in zip(paths, parts, strict=True):
        if not isinstance(part.X, np.ndarray) or part.first_index is not None:
            raise ValueError(f"{path}: a file for one class cannot be sparse or LIBSVM")
        if part.X.shape[1] != cells.X.shape[1] or part.names != cells.names:
            mine, theirs = (listing(x.columns.known_as(x.features)) for x in (part, cells))
            raise ValueError(f"{path} has the columns {mine}, but {paths[0]} has {theirs}")
    if 0 < len(written) < len(parts):
        raise ValueError("the files must all be text, or all be binary")
    origins = np.repeat(range(len(parts)), [len(part.rows) for part in parts])
    textual = {k for part in parts for k in part.words}
    cells.words = {k: Coded.join([part.words_of(k) for part in parts]) for k in textual}
    cells.X = np.concatenate([part.X for part in parts])
    cells.rows = np.concatenate([part.rows for part in parts])
    cells.written = Coded.join(written) if written else None
    cells.files, cells.label_name = Coded([*map(str, paths)], origins), "the names of the files"
    cells.labels = Coded.join([Coded(names, origins)])
    return cells
