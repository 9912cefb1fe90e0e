"""Finding and reading MNIST in a folder, under the names that its common copies use."""

import re
from pathlib import Path

import numpy as np

from reflin._io.formats.arrays import parse_idx
from reflin._io.formats.rows import Row, read_rows
from reflin._io.formats.source import format_of, open_data
from reflin._io.layout import Layout, Request
from reflin._io.read import read_table
from reflin._io.table.numbers import looks_numeric


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The images, as rows of uint8, and the labels of "train" or "test"."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    prefix, stem = ("train", "train") if split == "train" else ("(t10k|test)", "t10k")
    images_file = _find(folder, f"{prefix}-images[-.]idx3-ubyte")
    labels_file = _find(folder, f"{prefix}-labels[-.]idx1-ubyte")
    if images_file and labels_file:
        images, labels = read_idx(images_file), read_idx(labels_file)
    elif csv_file := _find(folder, rf"(fashion-)?mnist_{split}\.csv"):
        table = read_table(csv_file, _csv_layout(csv_file))
        images, labels, images_file, labels_file = table.X, table.labels, csv_file, csv_file
    else:
        raise ValueError(
            f"{folder} holds neither {stem}-images-idx3-ubyte with {stem}-labels-idx1-ubyte "
            f"nor mnist_{split}.csv, plain or gzipped"
        )
    if images.ndim < 2 or images.dtype != np.uint8:
        raise ValueError(f"{images_file}: expected images with whole pixels from 0 to 255")
    if labels.ndim != 1 or labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() > 9:
        raise ValueError(f"{labels_file}: expected one label from 0 to 9 for each image")
    if len(images) != len(labels):
        raise ValueError(
            f"{images_file} holds {len(images):,} images, but {labels_file} {len(labels):,} labels"
        )
    return images.reshape(len(images), -1), labels


def _csv_layout(path: Path) -> Layout:
    """The label comes first. Pixels are often named by number, so only it can show a header."""
    with open_data(path) as stream:
        format_of(stream, Layout())  # refuses an error page
        first = next(read_rows(stream, Request())[0], Row(1, ["0"])).cells
    counts_columns = len(first) > 256 and first == [str(index) for index in range(len(first))]
    has_header = counts_columns or not looks_numeric(first[0])
    if not first[0].strip():
        raise ValueError(f"{path}: the first column must hold the labels, not a row index")
    return Layout(label=first[0] if has_header else "1", header=has_header)


def read_idx(path: Path) -> np.ndarray:
    with open_data(path) as stream:
        format_of(stream, Layout())  # refuses an error page
        return parse_idx(stream)


def _find(folder: Path, name: str) -> Path | None:
    files = (path for path in sorted(folder.iterdir()) if path.is_file())
    return next((x for x in files if re.fullmatch(rf"(?i){name}(\.gz)?", x.name)), None)
