"""The one reader behind every command that takes a data file."""

import io
import os
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reflin._core.reading import Reading
from reflin._io.formats import arff, arrays, delimited, labels_apart, libsvm, parquet, rows, xlsx
from reflin._io.formats.source import Stream, damage_reported, format_of, in_memory, open_data
from reflin._io.layout import Layout, Request, Table
from reflin._io.limits import MAX_BYTES, check_shape
from reflin._io.table import evidence, features, labels, numbers
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded

SMALL_VALUES = 2**22
HAVE_LINES = ("text", "arff", "libsvm", "xlsx")
READERS: dict[str, Callable[[Stream, Request], Cells]] = {
    "text": lambda stream, request: delimited.parse_rows(*rows.read_rows(stream, request), request),
    "arff": arff.parse_arff,
    "libsvm": libsvm.parse_libsvm,
    "xlsx": xlsx.parse_xlsx,
    "parquet": parquet.parse_parquet,
    "mat": arrays.parse_mat,
    "npz": arrays.parse_npz,
    "npy": lambda stream, request: arrays.from_matrix(arrays.parse_npy(stream), request),
    "idx": lambda stream, request: arrays.from_arrays(arrays.parse_idx(stream), request),
}


def read_table(files: str | os.PathLike | Sequence[Path], layout: Layout, **needs: Any) -> Table:
    """Read a file of any of the formats, packed or not, whatever its name; or one for each class.

    `needs` are the `expected` and `exact` of a `Request`.
    """
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else files
    request = Request(**vars(layout), **needs, labels_apart=bool(paths[1:] or layout.label_file))
    if len(paths) == 1:
        cells = _cells(paths[0], request)
    elif layout.label or layout.label_file:
        raise ValueError("with a file for each class, the files' names are the labels, not --label")
    else:
        names, parts = labels_apart.class_names(paths, request.expected), []
        for path in paths:
            parts.append(_cells(path, own := replace(request, notes=[])))
            request.notes.extend(f"{path}: {note}" for note in own.notes)
        cells = labels_apart.joined(parts, paths, names)
    cells.request = request  # in place of the one that the format's reader was given
    try:
        with np.errstate(all="ignore"):  # an infinite value is refused in its turn
            return _table(cells, request)
    except ValueError as error:
        raise ValueError(f"{', '.join(map(str, paths))}: {error}") from error


def _cells(path: Path, request: Request) -> Cells:
    with open_data(path) as stream:
        kind, label_file = format_of(stream, request), request.label_file
        if kind in ("zip", "mat", "parquet") and not isinstance(stream.raw, io.FileIO):
            stream = in_memory(stream)  # their readers jump about, which is slow in packed data
        if kind == "zip":
            with damage_reported("archive"):
                kind = "xlsx" if "xl/workbook.xml" in zipfile.ZipFile(stream).namelist() else "npz"
        if request.sheet is not None and kind != "xlsx" and not request.expected:
            raise ValueError("--sheet goes with an .xlsx workbook")
        if request.ignore_lines and kind not in HAVE_LINES and not request.expected:
            raise ValueError("--ignore-lines goes with text or a workbook; this has no lines")
        if kind == "idx" and not request.labels_apart:
            label_file = labels_apart.beside_idx(path, request)
        own = replace(request, label=None, labels_apart=True) if label_file else request
        cells = READERS[kind](stream, own)
        if label_file:
            cells.labels = labels_apart.read_labels(label_file, request, cells)
            cells.label_name = label_file.name
        if not isinstance(cells.X, np.ndarray) and (request.exact or _is_small_or_full(cells.X)):
            check_shape(cells.X.shape)
            cells.X = cells.X.toarray()
            cells.written = Coded.of(cells.X) if request.exact and kind == "libsvm" else None
        return cells


def _is_small_or_full(X: Any) -> bool:
    """Whether a sparse matrix costs little more when dense, in which form every method takes it."""
    size = X.shape[0] * X.shape[1]
    return size <= min(max(SMALL_VALUES, 8 * X.nnz), MAX_BYTES // 16) and X.shape[1] <= 2**12


def _table(cells: Cells, request: Request) -> Table:
    labels.find(cells, request)
    evidence.weigh(cells)
    labels.select(cells, request)
    features.find_text(cells, request)
    features.drop_incomplete(cells, request)
    classes, levels = labels.typed(cells, request), features.encode(cells, request)

    columns, label, unused = cells.columns, cells.label, np.ones(cells.columns.width, bool)
    unused[cells.features if label is None else [*cells.features, label]] = False
    dropped, names = np.flatnonzero(unused).tolist(), columns.known_as(cells.features)
    endings = {k: [f"={level}" for level in own] for k, own in levels.items()}
    spread = (f"{name}{end}" for k, name in enumerate(names) for end in endings.get(k, [""]))
    return Table(
        X=numbers.narrowed(cells.X),
        labels=classes,
        rows=cells.rows,
        columns=tuple(spread) if levels else names,
        label_column=cells.label_column if cells.labels else None,
        unused_columns=columns.known_as(dropped),
        has_header=columns.names is not None,
        skipped=request.skipped,
        notes=tuple(request.notes),
        reading=Reading(
            names=tuple(map(str, names)) if levels and columns.names else None,
            levels=levels,
            width=columns.width,
            label=label,
            label_name=None if label is None else columns.name(label) or None,
            dropped=tuple(dropped),
            first_index=cells.first_index,
        ),
        written=cells.written and cells.written.take(),
    )
