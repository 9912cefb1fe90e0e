"""Files of arrays: NumPy's .npy and .npz, without pickle; MATLAB's .mat; and MNIST's IDX."""

import math
import re
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from reflin._io import limits
from reflin._io.formats.source import Stream, damage_reported
from reflin._io.layout import Request
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import Columns, listing, quote
from reflin._io.table.labels import from_one_hot

Shapes = dict[str, tuple[int, ...]]
SAMPLE_WORDS, LABEL_WORDS = "x|data|features|images", "y|labels?|targets?"
IDX_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
OBJECTS = ("struct", "object", "opaque", "function")  # MATLAB's; a table is opaque


def from_arrays(X: Any, request: Request, labels: Any = None, name: str | None = None) -> Cells:
    """Samples, and labels that the file keeps apart from them under `name`."""
    cells = _cells(X, replace(request, labels_apart=True))
    if labels is not None and not request.labels_apart:
        cells.labels, cells.label_name = coded_labels(labels, X.shape[0]), name
    elif request.needs_labels and not request.labels_apart:
        raise ValueError("there is no array of labels; save one named y, or pass --label-file")
    return cells


def from_matrix(X: Any, request: Request) -> Cells:
    """One array that is a whole table, as a text file with no header is."""
    return _cells(X, request) if X.ndim == 2 else from_arrays(X, request)


def coded_labels(labels: np.ndarray, count: int) -> Coded:
    if labels.dtype.kind in "biuf" and labels.shape[:-1] == (count,) and labels.size > count > 1:
        return from_one_hot(labels, range(labels.shape[1]))
    is_text = labels.dtype == object and all(isinstance(x, str) for x in labels.flat)
    if len(_squeezed(labels.shape)) != 1 or not (is_text or labels.dtype.kind in "biufSU"):
        raise ValueError(f"the labels must be one column, not {labels.dtype} {labels.shape}")
    if labels.size != count:
        raise ValueError(f"there are {count:,} samples but {labels.size:,} labels")
    return Coded.of(labels.ravel())


def parse_npy(file: IO[bytes]) -> np.ndarray:
    return _values(file, *_header(file))


def parse_idx(stream: Stream) -> np.ndarray:
    """A magic number, big-endian sizes, then the values."""
    magic = stream.read(4)
    if len(magic) < 4 or any(magic[:2]) or magic[2] not in IDX_TYPES:
        raise ValueError(f"not an IDX file: it starts with the bytes {magic.hex(' ')}")
    if len(sizes := stream.read(4 * magic[3])) < 4 * magic[3]:
        raise ValueError("the IDX header is cut short")
    shape, dtype = tuple(np.frombuffer(sizes, ">u4").tolist()), np.dtype(IDX_TYPES[magic[2]])
    if 0 in shape or not 1 <= len(shape) <= 8:
        raise ValueError(f"the IDX header gives the impossible shape {shape[:9]}")
    return _values(stream, shape, "C", dtype).astype(dtype.newbyteorder("="), copy=False)


def _values(file: IO[bytes], shape: tuple[int, ...], order: Any, dtype: np.dtype) -> np.ndarray:
    if dtype.hasobject:
        raise ValueError("an array holds Python objects where numbers or astype(str) are needed")
    limits.check_shape(_squeezed(shape), dtype.itemsize)
    body, size = bytearray(), math.prod(shape) * dtype.itemsize
    with damage_reported("array"):
        while len(body) <= size and (chunk := file.read(2**20)):
            body += chunk  # memory grows with what the file holds, not with what it claims
        if len(body) != size:
            raise ValueError(f"its header promises {size:,} bytes, and it holds {len(body):,}")
        return np.frombuffer(body, dtype).reshape(shape, order=order)


def parse_npz(stream: Stream, request: Request) -> Cells:
    archive = zipfile.ZipFile(stream)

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
    return _from_named(shapes, lambda name: parse_npy(member(name)), request)


def parse_mat(stream: Stream, request: Request) -> Cells:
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
            limits.check_shape(_squeezed(shape))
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
        name: _squeezed(shape)
        for name, (shape, kind) in listed.items()
        if math.prod(shape) > 1 or (kind in OBJECTS and len(listed) == 1)
    }
    return _from_named(shapes, load, request)


def _from_named(shapes: Shapes, load: Callable[[str], Any], request: Request) -> Cells:
    rest = replace(request, features=tuple(name for name in request.features if name not in shapes))
    if len(shapes) == 1 and not (shapes.keys() & {"X", "x"} and request.label is None):
        return from_matrix(load(*shapes), rest)
    samples, label = _choose(shapes, request)
    labels: Any = label and _dense(load(label))
    X = load(samples)
    is_turned = X.ndim == np.ndim(labels) == 2 and X.shape[0] != np.size(labels) == X.shape[1]
    cells = from_arrays(X.T if is_turned else X, rest, labels, label)
    request.notes.append(f"The samples are the {'columns' if is_turned else 'rows'} of {samples}")
    return cells


def _choose(shapes: Shapes, request: Request) -> tuple[str, str | None]:
    """The names of the samples and of the labels."""
    contents = f"the file holds {listing(shapes) or 'no arrays'}"
    if request.label is not None and request.label not in shapes:
        raise ValueError(f"--label: no array is named {quote(request.label)}; {contents}")
    expected = request.expected
    is_test = bool(expected and expected.needs_labels)

    def flagged(*names: str | None) -> list[str]:
        """For --test, a flag that names y_train means y_test."""
        found = [name for name in names if name in shapes]
        tests = [name.replace("train", "test") for name in found if is_test]
        return [name for name in tests if name in shapes] or found

    matrices = [x for x in shapes if x != request.label and (shapes[x][1:] or x in ("X", "x"))]
    matrices = flagged(*request.features) or matrices
    pairs = _pairs(shapes, matrices, flagged(request.label))
    labels = dict(pairs)
    choices = [x for x, _ in pairs]
    if request.labels_apart or not pairs or (expected and not (is_test or request.label)):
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
        is_first = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, is_fortran, dtype = read(file)
    return shape, "F" if is_fortran else "C", dtype


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A matrix of one row or one column counts as a vector."""
    return (math.prod(shape),) if len(shape) == 2 and 1 in shape else shape


def _dense(X: Any) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def _cells(X: Any, request: Request) -> Cells:
    if X.dtype.kind not in "biuf" or X.ndim == 0 or 0 in X.shape:
        raise ValueError(f"the samples must be rows of real numbers, not {X.dtype} {X.shape}")
    if isinstance(X, np.ndarray):
        limits.check_shape(X.shape, 1)
    X = X.reshape(len(X), -1) if isinstance(X, np.ndarray) else X.tocsr()
    cells = Cells(Columns(X.shape[1]), request)
    cells.X = X if cells.features == range(X.shape[1]) else X[:, cells.features]
    cells.rows = np.arange(1, X.shape[0] + 1)
    if cells.label is not None:
        cells.labels = Coded.of(_dense(X[:, [cells.label]]).ravel())
    return cells
