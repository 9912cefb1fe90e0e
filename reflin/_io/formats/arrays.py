"""Files of arrays: NumPy's .npy and .npz, without pickle, and MATLAB's .mat."""

import math
import re
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

import numpy as np

from reflin._io import limits
from reflin._io.formats.source import Stream, damage_reported
from reflin._io.layout import Expected, Layout
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import Columns, listing, quote
from reflin._io.table.labels import from_one_hot
from reflin._io.table.roles import assign

Shapes = dict[str, tuple[int, ...]]
SAMPLE_WORDS, LABEL_WORDS = "x|data|features|images", "y|labels?|targets?"
OBJECTS = ("struct", "object", "opaque", "function")  # MATLAB's; a table is opaque


def from_arrays(
    X: Any, labels: np.ndarray | None, name: str | None, layout: Layout, expected: Expected | None
) -> Cells:
    """Samples, and labels that the file keeps apart from them under `name`."""
    cells = _cells(_matrix(X), layout, expected, labels_apart=True)
    if labels is not None and not layout.labels_apart:
        cells.labels, cells.label_name = coded_labels(labels, X.shape[0]), name
    elif not layout.labels_apart and (not expected or expected.needs_labels):
        raise ValueError("there is no array of labels; save one named y, or pass --label-file")
    return cells


def from_matrix(X: Any, layout: Layout, expected: Expected | None) -> Cells:
    """One array that is a whole table, as a text file with no header is."""
    if X.ndim != 2:
        return from_arrays(X, None, None, layout, expected)
    cells = _cells(_matrix(X), layout, expected, labels_apart=False)
    if cells.roles.label is not None:
        cells.labels = Coded.of(_dense(X[:, [cells.roles.label]]).ravel())
    return cells


def coded_labels(labels: np.ndarray, count: int) -> Coded:
    if labels.dtype.kind in "biuf" and labels.shape[:-1] == (count,) and labels.size > count > 1:
        return from_one_hot(labels, range(labels.shape[1]))
    is_text = labels.dtype == object and all(isinstance(x, str) for x in labels.flat)
    if not _is_vector(labels.shape) or not (is_text or labels.dtype.kind in "biufSU"):
        raise ValueError(f"the labels must be one column, not {labels.dtype} {labels.shape}")
    if labels.size != count:
        raise ValueError(f"there are {count:,} samples but {labels.size:,} labels")
    return Coded.of(labels.ravel())


def parse_npy(file: IO[bytes]) -> np.ndarray:
    shape, order, dtype = _header(file)
    if dtype.hasobject:
        raise ValueError("an array holds Python objects where numbers or astype(str) are needed")
    limits.check_shape((math.prod(shape),) if _is_vector(shape) else shape, dtype.itemsize)
    with damage_reported("array"):
        body = bytearray()  # grows with what the file holds, not with what its header claims
        while chunk := file.read(min(2**20, math.prod(shape) * dtype.itemsize - len(body))):
            body += chunk
        return np.frombuffer(body, dtype).reshape(shape, order=order)


def parse_npz(archive: zipfile.ZipFile, layout: Layout, expected: Expected | None) -> Cells:
    def member(name: str) -> IO[bytes]:
        with damage_reported("archive"):
            return archive.open(f"{name}.npy")

    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    if not names:
        raise ValueError(
            "this binary file is a zip archive with no NumPy arrays and no .xlsx workbook. "
            "Unpack it, or save a spreadsheet as CSV"
        )
    shapes = {name: _header(member(name))[0] for name in names}
    return _from_named(shapes, lambda name: parse_npy(member(name)), layout, expected)


def parse_mat(stream: Stream, layout: Layout, expected: Expected | None) -> Cells:
    from scipy import io

    with damage_reported("MATLAB file"):
        listed = {name: (shape, kind) for name, shape, kind in io.whosmat(stream)}
    listed = {name: entry for name, entry in listed.items() if not name.startswith("__")}

    def load(name: str) -> Any:
        shape, kind = listed[name]
        if kind in OBJECTS:
            raise ValueError(f"{quote(name)} is a MATLAB {kind}; save its numbers as a matrix")
        if kind == "sparse":
            limits.check_shape(shape[:1])
            limits.check_count(shape[1], limits.MAX_SPARSE_COLUMNS, "columns")
        else:
            limits.check_shape((math.prod(shape),) if _is_vector(shape) else shape)
        with damage_reported("MATLAB file"), warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", DeprecationWarning)
            value = io.loadmat(stream, variable_names=[name])[name]
            if kind == "cell" and all(cell.size <= 1 for cell in value.flat):  # of labels
                return np.array([str(x.item()) if x.size else "" for x in value.flat], object)
            if hasattr(value, "tocsr"):
                value.check_format()
                return value.tocsr()
            return value

    # MATLAB has no array of one dimension, or of none.
    shapes = {
        name: (math.prod(shape),) if _is_vector(shape) else shape
        for name, (shape, kind) in listed.items()
        if math.prod(shape) > 1 or (kind in OBJECTS and len(listed) == 1)
    }
    return _from_named(shapes, load, layout, expected)


def _from_named(
    shapes: Shapes, load: Callable[[str], Any], layout: Layout, expected: Expected | None
) -> Cells:
    rest = replace(layout, features=tuple(name for name in layout.features if name not in shapes))
    if len(shapes) == 1 and not (shapes.keys() & {"X", "x"} and layout.label is None):
        return from_matrix(load(*shapes), rest, expected)
    samples, label = _choose(shapes, layout, expected)
    X, labels = load(samples), None if label is None else _dense(load(label))
    is_turned = (
        labels is not None
        and X.ndim == labels.ndim == 2
        and X.shape[0] != labels.size == X.shape[1]
    )
    cells = from_arrays(X.T if is_turned else X, labels, label, rest, expected)
    cells.notes.append(f"The samples are the {'columns' if is_turned else 'rows'} of {samples}")
    return cells


def _choose(shapes: Shapes, layout: Layout, expected: Expected | None) -> tuple[str, str | None]:
    """The names of the samples and of the labels."""
    contents = f"the file holds {listing(shapes) or 'no arrays'}"
    if layout.label is not None and layout.label not in shapes:
        raise ValueError(f"--label: no array is named {quote(layout.label)}; {contents}")
    is_test = bool(expected and expected.needs_labels)

    def flagged(*names: str | None) -> list[str]:
        """For --test, a flag that names y_train means y_test."""
        found = [name for name in names if name in shapes]
        tests = [name.replace("train", "test") for name in found if is_test]
        return [name for name in tests if name in shapes] or found

    matrices = [x for x in shapes if x != layout.label and (shapes[x][1:] or x in ("X", "x"))]
    matrices = flagged(*layout.features) or matrices
    pairs = _pairs(shapes, matrices, flagged(layout.label))
    labels = dict(pairs)
    choices = [x for x, _ in pairs]
    if layout.labels_apart or not pairs or (expected and not (is_test or layout.label)):
        choices = [x for x in matrices if x not in labels.values()]  # no labels are needed
    for part in ("test", "") if is_test else ("", "test") if expected else ("", "train"):
        choices = [x for x in choices if _part(x, SAMPLE_WORDS) == part] or choices
    if len(choices) != 1:
        raise ValueError(f"name the samples with --features and labels with --label; {contents}")
    return choices[0], labels.get(choices[0])


def _pairs(shapes: Shapes, matrices: list[str], flagged: list[str]) -> list[tuple[str, str]]:
    """Samples with their labels: by name, as Xval goes with yval, or else by length."""
    named = [x for x in (*shapes, *matrices) if _part(x, SAMPLE_WORDS) is not None]
    owners = {_part(x, SAMPLE_WORDS): x for x in named}
    owner = {y: owners.get(_part(y, LABEL_WORDS)) for y in flagged or shapes}
    if by_name := [(x, y) for y, x in owner.items() if x in matrices]:
        return by_name
    free = [y for y, x in owner.items() if x is None and len(shapes[y]) == 1 and y not in matrices]
    labels = flagged or [y for y in free if y in ("y", "labels")] or free
    return [(x, y) for x in matrices for y in labels if shapes[y][0] in shapes[x][:2]]


def _part(name: str, words: str) -> str | None:
    """What is left of a name such as X_train or trainX, if it has one of the words."""
    part, count = re.subn(f"^({words})_?|_?({words})$", "", name.casefold(), count=1)
    return part if count else None


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], Any, np.dtype]:
    with damage_reported("array"):
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        shape, is_fortran, dtype = read(file)
    return shape, "F" if is_fortran else "C", dtype


def _is_vector(shape: tuple[int, ...]) -> bool:
    return len(shape) == 1 or (len(shape) == 2 and 1 in shape)


def _matrix(X: Any) -> Any:
    if X.dtype.kind not in "biuf" or X.ndim == 0 or 0 in X.shape:
        raise ValueError(f"the samples must be rows of real numbers, not {X.dtype} {X.shape}")
    if not isinstance(X, np.ndarray):
        return X.tocsr()
    limits.check_shape(X.shape, 1)
    return X.reshape(len(X), -1)


def _dense(X: Any) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def _cells(X: Any, layout: Layout, expected: Expected | None, labels_apart: bool) -> Cells:
    columns = Columns(X.shape[1])
    roles = assign(columns, layout, expected, labels_apart)
    X = X if roles.features == range(X.shape[1]) else X[:, roles.features]
    return Cells(columns=columns, roles=roles, X=X, rows=np.arange(1, X.shape[0] + 1))
