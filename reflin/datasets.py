"""MNIST, and data laid out like it, as arrays ready for `reflin.fit`."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reflin._io.cache import download_mnist
from reflin._io.mnist_folder import read_split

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
        train, test = [read_split(folder, split) for split in _SPLITS]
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
