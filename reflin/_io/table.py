"""The one reader behind every command that takes a data file."""

import os
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reflin._core.reading import Levels, Reading
from reflin._io import arrays, categories, doubts, numbers
from reflin._io.cells import Cells, wants_labels
from reflin._io.coded import Coded
from reflin._io.delimited import parse_delimited
from reflin._io.gaps import drop_incomplete
from reflin._io.idx import parse_idx
from reflin._io.label_file import read_labels
from reflin._io.labels import Selection, typed_labels
from reflin._io.layout import Expected, Layout, Table
from reflin._io.libsvm import parse_libsvm
from reflin._io.limits import MAX_BYTES, check_shape
from reflin._io.parquet import parse_parquet
from reflin._io.source import Stream, damage_reported, format_of, open_data, seekable
from reflin._io.xlsx import parse_xlsx

SMALL_VALUES = 2**22


def read_table(
    path: str | os.PathLike[str],
    layout: Layout,
    *,
    expected: Expected | None = None,
    exact: bool = False,
) -> Table:
    """Read a file of any of the formats, packed or not, whatever its name.

    With `expected`, the columns and labels are matched to a model's. With `exact`, X is dense,
    and decimals are also kept as they are written.
    """
    path = Path(path)
    with open_data(path) as stream:
        kind = format_of(stream, layout)
        if kind == "idx":
            layout = replace(layout, label_file=_idx_labels(path, layout, expected))
        own = replace(layout, label=None) if layout.label_file else layout
        cells = _parse(stream, kind, own, expected, exact)
        if layout.label_file:
            cells.labels = read_labels(layout.label_file, layout, cells)
            cells.label_name = layout.label_file.name
        if not isinstance(cells.X, np.ndarray) and (exact or _is_small_or_full(cells.X)):
            check_shape(cells.X.shape)
            cells.X = cells.X.toarray()
            cells.written = Coded.of(cells.X) if exact and kind == "libsvm" else None
        return _table(cells, layout, expected)


def _is_small_or_full(X: Any) -> bool:
    """Whether a sparse matrix costs little more when dense, in which form every method takes it."""
    size = X.shape[0] * X.shape[1]
    return size <= min(max(SMALL_VALUES, 8 * X.nnz), MAX_BYTES // 16) and X.shape[1] <= 2**12


def _parse(
    stream: Stream, kind: str, layout: Layout, expected: Expected | None, exact: bool
) -> Cells:
    if kind in ("zip", "mat", "parquet"):
        stream = seekable(stream)
    if kind == "zip":
        with damage_reported("archive"):
            archive = zipfile.ZipFile(stream)
        kind = "xlsx" if "xl/workbook.xml" in archive.namelist() else "npz"
    if layout.sheet is not None and kind != "xlsx" and not expected:
        raise ValueError("--sheet goes with an .xlsx workbook")
    match kind:
        case "text":
            return parse_delimited(stream, layout, expected, exact)
        case "xlsx":
            return parse_xlsx(stream, layout, expected, exact)
        case "arff":
            from reflin._io.arff import parse_arff

            return parse_arff(stream, layout, expected, exact)
        case "libsvm":
            return parse_libsvm(stream, layout, expected)
        case "parquet":
            cells = parse_parquet(stream, layout, expected)
        case "mat":
            cells = arrays.parse_mat(stream, layout, expected)
        case "npz":
            cells = arrays.parse_npz(archive, layout, expected)
        case "npy":
            X = arrays.parse_npy(stream)
            if X.ndim == 2:
                cells = arrays.from_matrix(X, layout, expected)
            else:
                cells = arrays.from_arrays(X, None, None, layout, expected)
        case _:
            cells = arrays.from_arrays(parse_idx(stream), None, None, layout, expected)
    if layout.ignore_lines:
        cells.warnings.append("--ignore-lines does nothing here: this format has no lines")
    return cells


def _idx_labels(images: Path, layout: Layout, expected: Expected | None) -> Path | None:
    if layout.label_file or not wants_labels(layout, expected):
        return layout.label_file
    if layout.label is not None:
        raise ValueError("IDX keeps its labels in a second file: use --label-file, not --label")
    beside = images.with_name(re.sub("images([-.])idx3", r"labels\1idx1", images.name))
    if beside == images or not beside.exists():
        raise ValueError("name the IDX file of labels with --label-file")
    return beside


def _table(cells: Cells, layout: Layout, expected: Expected | None) -> Table:
    if layout.classes:
        if not cells.labels:
            raise ValueError("--classes needs a column of labels; name it with --label")
        selection = Selection(layout)
        cells.other_class_rows += cells.keep(cells.labels.where(selection.keeps))
        selection.check(every_class=expected is None)
    categories.find_text(cells, expected)
    incomplete = drop_incomplete(cells, layout, expected)
    labels = typed_labels(cells, layout, expected)
    if not expected:
        cells.warnings += doubts.of_training(cells, layout)
    elif layout.label is None and not (expected.column_names and cells.columns.names):
        cells.warnings += doubts.of_second_file(cells, labels, expected)
    levels = categories.encode(cells, layout, expected)

    columns, (features, label, _) = cells.columns, cells.roles
    unused = np.ones(columns.width, bool)
    unused[features if label is None else [*features, label]] = False
    dropped, names = np.flatnonzero(unused).tolist(), columns.known_as(features)
    written = cells.written and cells.written.take(slice(None))
    if written and layout.decimal_comma:
        written = written._replace(texts=[text.replace(",", ".") for text in written.texts])
    return Table(
        X=numbers.narrowed(cells.X),
        labels=labels,
        rows=cells.rows,
        columns=_spread(names, levels),
        label_column=cells.label_column if cells.labels else None,
        unused_columns=columns.known_as(dropped),
        has_header=columns.names is not None,
        blank_rows=cells.blank_rows,
        ignored_lines=cells.ignored_lines,
        other_class_rows=cells.other_class_rows,
        incomplete_rows=incomplete,
        warnings=tuple(cells.warnings),
        reading=Reading(
            names=tuple(map(str, names)) if levels and columns.names else None,
            levels=levels,
            width=columns.width,
            label=label,
            dropped=tuple(dropped),
            first_index=cells.first_index,
        ),
        written=written,
    )


def _spread(names: Sequence[Any], levels: Levels) -> Sequence[Any]:
    if not levels:
        return names
    return tuple(
        f"{name}={level}" if k in levels else str(name)
        for k, name in enumerate(names)
        for level in levels.get(k, [""])
    )
