"""Files of arrays: NumPy's .npy and .npz, without pickle, and MATLAB's .mat."""

import math
import warnings
import zipfile
from typing import IO, Any

import numpy as np

from reflin._io import limits
from reflin._io.cells import Cells, wants_labels
from reflin._io.coded import Coded
from reflin._io.columns import Columns, Roles, listing, quote
from reflin._io.layout import Expected, Layout
from reflin._io.source import Stream, damage_reported

Shapes = dict[str, tuple[int, ...]]
LABEL_NAMES = ("y", "labels")
OBJECTS = ("struct", "object", "opaque", "function")  # MATLAB's; a table is opaque


def from_arrays(
    X: Any, labels: np.ndarray | None, name: str | None, layout: Layout, expected: Expected | None
) -> Cells:
    """Samples, and labels that the file keeps apart from them under `name`."""
    X = _matrix(X)
    columns = Columns(X.shape[1])
    cells = _cells(X, columns, columns.roles(layout, expected, labels_apart=True))
    if wants_labels(layout, expected) and not layout.label_file:
        if labels is None:
            raise ValueError("there is no array of labels; save one named y, or pass --label-file")
        cells.labels, cells.label_name = coded_labels(labels, X.shape[0]), name
    return cells


def from_matrix(X: Any, layout: Layout, expected: Expected | None) -> Cells:
    """One array that is a whole table, as a text file with no header is."""
    X = _matrix(X)
    columns = Columns(X.shape[1])
    cells = _cells(X, columns, columns.roles(layout, expected))
    if cells.roles.label is not None:
        cells.labels = Coded.of(X[:, cells.roles.label])
    return cells


def coded_labels(labels: np.ndarray, count: int) -> Coded:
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
    samples, label = _choose({name: _header(member(name))[0] for name in names}, layout.label)
    labels = None if label is None else parse_npy(member(label))
    return from_arrays(parse_npy(member(samples)), labels, label, layout, expected)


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
    if len(shapes) == 1 and not (shapes.keys() & {"X", "x"} and layout.label is None):
        X = load(*shapes)
        return from_matrix(X.toarray() if hasattr(X, "toarray") else X, layout, expected)
    samples, label = _choose(shapes, layout.label)
    X, labels = load(samples), None if label is None else load(label)
    labels = labels.toarray() if labels is not None and hasattr(labels, "toarray") else labels
    if labels is not None and X.shape[0] != labels.size == X.shape[-1]:
        raise ValueError(f"{quote(samples)} has a column for each label; save its transpose")
    return from_arrays(X, labels, label, layout, expected)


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
        return X
    limits.check_shape(X.shape, 1)
    return X.reshape(len(X), -1)


def _cells(X: Any, columns: Columns, roles: Roles) -> Cells:
    X = X if len(roles.features) == X.shape[1] else X[:, roles.features]
    return Cells(columns=columns, roles=roles, X=X, rows=np.arange(1, X.shape[0] + 1))


def _choose(shapes: Shapes, label: str | None) -> tuple[str, str | None]:
    """The names of the samples and of the labels."""
    contents = f"the file holds {listing(shapes) or 'no arrays'}"
    if label is not None and label not in shapes:
        raise ValueError(f"--label: no array is named {quote(label)}; {contents}")
    if label is None:
        vectors = [name for name, shape in shapes.items() if len(shape) == 1 and name != "X"]
        found = [name for name in LABEL_NAMES if name in shapes] or vectors
        if len(found) > 1:
            raise ValueError(f"name the array of labels with --label; {contents}")
        label = found[0] if found else None
    others = [name for name in shapes if name != label]
    found = [name for name in others if name in ("X", "x")]
    found = found or [name for name in others if len(shapes[name]) > 1]
    if len(found) > 1 and label is not None:
        found = [name for name in found if shapes[name][:1] == shapes[label][:1]]
    if len(found) != 1:
        raise ValueError(f"name the array of samples X; {contents}")
    return found[0], label
