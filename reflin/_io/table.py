"""The one reader behind every command that takes a data file."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from reflin._io.columns import Columns, check_feature_count
from reflin._io.delimited import parse_delimited
from reflin._io.idx import parse_idx, read_idx
from reflin._io.labels import Selection, typed_labels
from reflin._io.layout import Expected, Layout, Table
from reflin._io.npz import parse_npz
from reflin._io.numbers import narrowed
from reflin._io.source import format_of, open_data


def read_table(
    path: str | os.PathLike[str], layout: Layout, *, expected: Expected | None = None
) -> Table:
    """Read delimited text, .npz or IDX, gzipped or not, whatever the file's name.

    With `expected`, the columns and labels are matched to a model's.
    """
    path = Path(path)
    with open_data(path) as stream:
        kind = format_of(stream)
        if layout.label_file and kind != "idx":
            raise ValueError("--label-file goes with IDX images, and this file is not IDX")
        if kind == "text":
            table = parse_delimited(stream, layout, expected)
        elif kind == "npz":
            table = _from_arrays(*parse_npz(stream, layout.label), layout, expected)
        else:
            images = parse_idx(stream)
            table = _from_arrays(images, *_idx_labels(path, layout, expected), layout, expected)
        if table.label_column is not None:
            unit = "line" if kind == "text" else "row"
            table = replace(table, labels=typed_labels(table, layout, expected, unit))
    return replace(table, X=narrowed(table.X))


def _idx_labels(
    images: Path, layout: Layout, expected: Expected | None
) -> tuple[np.ndarray | None, str | None]:
    if layout.label is not None:
        raise ValueError("IDX keeps its labels in a second file: use --label-file, not --label")
    if expected and not (expected.needs_labels or layout.classes or layout.label_file):
        return None, None
    beside = images.with_name(re.sub("images([-.])idx3", r"labels\1idx1", images.name))
    path = layout.label_file or beside
    if not layout.label_file and (beside == images or not beside.exists()):
        raise ValueError("name the IDX file of labels with --label-file")
    return read_idx(path), path.name


def _from_arrays(
    X: np.ndarray,
    labels: np.ndarray | None,
    label_name: str | None,
    layout: Layout,
    expected: Expected | None,
) -> Table:
    if X.dtype.kind not in "biuf" or X.ndim == 0 or X.size == 0:
        raise ValueError(f"the samples must be rows of real numbers, not {X.dtype} {X.shape}")
    X = X.reshape(len(X), -1)
    columns = Columns(X.shape[1])
    features = columns.kept(layout)
    if not features:
        raise ValueError("--drop leaves no column")
    if expected:
        check_feature_count(len(features), expected)
    if expected and not (
        expected.needs_labels or layout.classes or layout.label or layout.label_file
    ):
        labels = label_name = None
    elif labels is None:
        raise ValueError("there is no array of labels; save one named y")
    texts = np.array([] if labels is None else _label_texts(labels, len(X)), dtype=object)
    selection, rows = Selection(layout), np.arange(len(X))
    if layout.classes:
        rows = np.flatnonzero([selection.keeps(text) for text in texts])
        selection.check(every_class=expected is None)
        X, texts = X[rows], texts[rows]
    if layout.drop:
        X = X[:, features]
    if X.dtype.kind == "f" and not np.isfinite(X).all():
        row, column = np.unravel_index(np.argmin(np.isfinite(X)), X.shape)
        raise ValueError(
            f"row {rows[row] + 1}, column {features[column] + 1}: "
            f"{X[row, column]} is not a finite number"
        )
    return Table(
        X=X,
        labels=texts,
        rows=rows + 1,
        columns=columns.known_as(features),
        label_column=label_name,
        unused_columns=columns.known_as(sorted(set(range(columns.width)) - set(features))),
        other_class_rows=selection.left_out,
    )


def _label_texts(labels: np.ndarray, count: int) -> list[str]:
    if labels.shape[1:] not in ((), (1,)) or labels.ndim == 0 or labels.dtype.kind not in "biufSU":
        raise ValueError(f"the labels must be one column, not {labels.dtype} {labels.shape}")
    if len(labels) != count:
        raise ValueError(f"there are {count:,} samples but {len(labels):,} labels")
    return [x.decode() if isinstance(x, bytes) else str(x) for x in labels.ravel().tolist()]
