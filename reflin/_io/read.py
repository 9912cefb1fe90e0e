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
from reflin._io.formats import arrays
from reflin._io.formats.delimited import parse_delimited
from reflin._io.formats.idx import parse_idx
from reflin._io.formats.label_file import read_labels
from reflin._io.formats.libsvm import parse_libsvm
from reflin._io.formats.parquet import parse_parquet
from reflin._io.formats.source import Stream, damage_reported, format_of, open_data, seekable
from reflin._io.formats.xlsx import parse_xlsx
from reflin._io.layout import Expected, Layout, Table
from reflin._io.limits import MAX_BYTES, check_shape
from reflin._io.table import categories, class_files, evidence, labels, numbers
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.gaps import drop_incomplete

SMALL_VALUES = 2**22


def read_table(
    files: str | os.PathLike[str] | Sequence[Path],
    layout: Layout,
    *,
    expected: Expected | None = None,
    exact: bool = False,
) -> Table:
    """Read a file of any of the formats, packed or not, whatever its name; or one for each class.

    With `expected`, the columns and labels are matched to a model's. With `exact`, X is dense,
    and decimals are also kept as they are written.
    """
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else files
    if len(paths) == 1:
        cells = _cells(paths[0], layout, expected, exact)
    else:
        if layout.label or layout.label_file:
            raise ValueError("with a file for each class their names are the labels, not --label")
        layout, names = (
            replace(layout, file_per_class=True),
            class_files.class_names(paths, expected),
        )
        cells = class_files.join([_cells(x, layout, expected, exact) for x in paths], paths, names)
    try:
        with np.errstate(all="ignore"):  # an infinite value is refused in its turn
            return _table(cells, layout, expected)
    except ValueError as error:
        raise ValueError(f"{', '.join(map(str, paths))}: {error}") from error


def _cells(path: Path, layout: Layout, expected: Expected | None, exact: bool) -> Cells:
    with open_data(path) as stream:
        kind = format_of(stream, layout)
        if kind == "idx" and not layout.labels_apart:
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
        return cells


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
    if layout.ignore_lines and kind not in ("text", "xlsx", "arff", "libsvm") and not expected:
        raise ValueError("--ignore-lines goes with text or a workbook; this format has no lines")
    match kind:
        case "text":
            return parse_delimited(stream, layout, expected, exact)
        case "xlsx":
            return parse_xlsx(stream, layout, expected, exact)
        case "arff":
            from reflin._io.formats.arff import parse_arff

            return parse_arff(stream, layout, expected, exact)
        case "libsvm":
            return parse_libsvm(stream, layout, expected, exact)
        case "parquet":
            return parse_parquet(stream, layout, expected, exact)
        case "mat":
            return arrays.parse_mat(stream, layout, expected)
        case "npz":
            return arrays.parse_npz(archive, layout, expected)
        case "npy":
            return arrays.from_matrix(arrays.parse_npy(stream), layout, expected)
    return arrays.from_arrays(parse_idx(stream), None, None, layout, expected)


def _idx_labels(images: Path, layout: Layout, expected: Expected | None) -> Path | None:
    if layout.label is not None:
        raise ValueError("IDX keeps its labels in a second file: use --label-file, not --label")
    if expected and not (expected.needs_labels or layout.classes):
        return None
    beside = images.with_name(re.sub("images([-.])idx3", r"labels\1idx1", images.name))
    if beside == images or not beside.exists():
        raise ValueError("name the IDX file of labels with --label-file")
    return beside


def _table(cells: Cells, layout: Layout, expected: Expected | None) -> Table:
    labels.find(cells, layout, expected)
    evidence.weigh(cells, layout, expected)
    other_class_rows = labels.select(cells, layout, every_class=expected is None)
    categories.find_text(cells, layout, expected)
    incomplete = drop_incomplete(cells, layout, expected)
    classes = labels.typed(cells, layout, expected)
    levels = categories.encode(cells, layout, expected)

    columns, features, label = cells.columns, cells.roles.features, cells.roles.label
    unused = np.ones(columns.width, bool)
    unused[features if label is None else [*features, label]] = False
    dropped, names = np.flatnonzero(unused).tolist(), columns.known_as(features)
    return Table(
        X=numbers.narrowed(cells.X),
        labels=classes,
        rows=cells.rows,
        columns=_spread(names, levels),
        label_column=cells.label_column if cells.labels else None,
        unused_columns=columns.known_as(dropped),
        has_header=columns.names is not None,
        blank_rows=cells.blank_rows,
        ignored_lines=cells.ignored_lines,
        other_class_rows=other_class_rows,
        incomplete_rows=incomplete,
        notes=tuple(cells.notes),
        reading=Reading(
            names=tuple(map(str, names)) if levels and columns.names else None,
            levels=levels,
            width=columns.width,
            label=label,
            label_name=None if label is None else columns.name(label) or None,
            dropped=tuple(dropped),
            first_index=cells.first_index,
        ),
        written=cells.written and cells.written.take(slice(None)),
    )


def _spread(names: Sequence[Any], levels: Levels) -> Sequence[Any]:
    if not levels:
        return names
    return tuple(
        f"{name}={level}" if k in levels else str(name)
        for k, name in enumerate(names)
        for level in levels.get(k, [""])
    )
