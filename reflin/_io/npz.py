"""NumPy's .npz archives, without pickle."""

import math
import tokenize
import zipfile

import numpy as np

from reflin._io.columns import listing, quote
from reflin._io.source import Stream, check_size


def parse_npz(
    stream: Stream, label: str | None
) -> tuple[np.ndarray, np.ndarray | None, str | None]:
    """The samples, the labels if there are any, and the name of their array."""
    try:
        with zipfile.ZipFile(stream) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            shapes = {name.removesuffix(".npy"): _shape(archive, name) for name in members}
            samples, label = _choose(shapes, label)
            return _load(archive, samples), None if label is None else _load(archive, label), label
    except (zipfile.BadZipFile, RuntimeError, tokenize.TokenError, SyntaxError, OSError) as error:
        raise ValueError(f"the archive is damaged or cut short ({error})") from error


def _shape(archive: zipfile.ZipFile, member: str) -> tuple[int, ...]:
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    check_size(math.prod(shape) * max(dtype.itemsize, 1))
    return shape


def _load(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            raise ValueError(
                f"the array {quote(name)} is cut short, or holds Python objects where "
                "numbers or astype(str) are needed"
            ) from error


def _choose(shapes: dict[str, tuple[int, ...]], label: str | None) -> tuple[str, str | None]:
    if not shapes:
        raise ValueError("this zip archive holds no NumPy arrays. Save a spreadsheet as CSV")
    contents = f"the archive holds {listing(shapes)}"
    if label is not None and label not in shapes:
        raise ValueError(f"--label: no array is named {quote(label)}; {contents}")
    if label is None:
        vectors = [name for name, shape in shapes.items() if len(shape) == 1 and name != "X"]
        found = [name for name in ("y", "labels") if name in shapes] or vectors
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
