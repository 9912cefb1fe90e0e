"""MNIST, and data laid out like it, as arrays ready for `reflin.fit`."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reflin._io.cache import download_mnist
from reflin._io.formats.arrays import parse_idx
from reflin._io.formats.rows import Row, read_rows
from reflin._io.formats.source import format_of, open_data
from reflin._io.layout import Layout, Request
from reflin._io.read import read_table
from reflin._io.table.numbers import looks_numeric

__all__ = ["Dataset", "mnist"]

_SPLITS = ("train", "test")


class Dataset(NamedTuple):
    """Images as rows of uint8 pixels, in file order, and the label of the positive class."""

    train_images: np.ndarray
    train_labels: np.ndarray
    test_images: np.ndarray
    test_labels: np.ndarray
    positive: int | None

    def __repr__(self) -> str:
        return (
            f"Dataset({len(self.train_images):,} training and {len(self.test_images):,} test "
            f"images of {self.train_images.shape[1]} pixels, "
            f"labels {np.unique(self.train_labels).tolist()}, positive={self.positive})"
        )


def mnist(task: str = "5v8", *, data: str | os.PathLike[str] | None = None) -> Dataset:
    """Load a task on MNIST.

    Args:
        task: "AvB" for two digits, with A positive; "ge5" for the digits 5 to 9 (label 1)
            against the rest (label 0); "digits" for all ten.
        data: a folder with the four IDX files, or with mnist_train.csv and mnist_test.csv.
            Without it the 5s and 8s come from the package, and any other task downloads
            MNIST once.
    """
    pair = _pair_of(task)
    if data is None and sorted(pair) == [5, 8]:
        packaged = resources.files("reflin") / "_data" / "mnist_5v8.npz"
        with packaged.open("rb") as file, np.load(file) as arrays:
            train, test = [(arrays[f"{s}_images"], arrays[f"{s}_labels"]) for s in _SPLITS]
    else:
        folder = download_mnist() if data is None else Path(data).expanduser()
        train, test = [_read_split(folder, split) for split in _SPLITS]
    if train[0].shape[1] != test[0].shape[1]:
        raise ValueError(
            f"training images have {train[0].shape[1]} pixels, test images {test[0].shape[1]}"
        )
    for digit in pair:
        if digit not in train[1]:
            raise ValueError(f"no training image has the label {digit}")
    positive = pair[0] if pair else 1 if task == "ge5" else None
    return Dataset(*_select(*train, task), *_select(*test, task), positive)


def _pair_of(task: str) -> list[int]:
    if task in ("ge5", "digits"):
        return []
    if not re.fullmatch("[0-9]v[0-9]", task) or task[0] == task[2]:
        raise ValueError(
            f"the task must be two different digits such as 5v8, or ge5 or digits, not {task!r}"
        )
    return [int(task[0]), int(task[2])]


def _select(images: np.ndarray, digits: np.ndarray, task: str) -> tuple[np.ndarray, np.ndarray]:
    digits = digits.astype(np.int64)  # so that 2 * labels - 1 cannot wrap
    if task == "digits":
        return images, digits
    if task == "ge5":
        return images, (digits >= 5).astype(np.int64)
    wanted = np.isin(digits, _pair_of(task))
    return images[wanted], digits[wanted]


def _read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The images, as rows of uint8, and the labels of "train" or "test", under any usual names."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    prefix, stem = ("train", "train") if split == "train" else ("(t10k|test)", "t10k")
    images_file = _find(folder, f"{prefix}-images[-.]idx3-ubyte")
    labels_file = _find(folder, f"{prefix}-labels[-.]idx1-ubyte")
    if images_file and labels_file:
        images, labels = _read_idx(images_file), _read_idx(labels_file)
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


def _read_idx(path: Path) -> np.ndarray:
    with open_data(path) as stream:
        format_of(stream, Layout())  # refuses an error page
        return parse_idx(stream)


def _find(folder: Path, name: str) -> Path | None:
    files = (path for path in sorted(folder.iterdir()) if path.is_file())
    return next((x for x in files if re.fullmatch(rf"(?i){name}(\.gz)?", x.name)), None)
