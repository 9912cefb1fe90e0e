"""Checks on what callers pass, with messages that name the cause."""

import numbers
from typing import Any

import numpy as np

from reflin._methods import Method

MAX_CLASSES = 1000
SMALL_ENTRIES = 2**15  # data so small takes far longer to compile for than to fit


def check_method(method: Any) -> None:
    if not isinstance(method, Method):
        raise ValueError(f"method must be an instance such as reflin.Perceptron(), not {method!r}")


def check_options(method: Method) -> None:
    for message, holds in method._requirements().items():
        if not holds:
            raise ValueError(f"{method.name}: {message}")


def check_max_steps(max_steps: Any) -> None:
    if not isinstance(max_steps, numbers.Integral) or max_steps < 1:
        raise ValueError(
            f"max_steps must be a whole number, at least 1 and static under jit, not {max_steps!r}"
        )


def check_shapes(X: Any, **columns: Any) -> None:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(
            f"X must have a row for each sample and a column for each feature, not shape {X.shape}"
        )
    if X.dtype.kind == "c":
        raise ValueError("X must be real, not complex")
    for name, values in columns.items():
        if values.shape != X.shape[:1]:
            raise ValueError(f"X has {len(X)} rows, but {name} has shape {values.shape}")


def as_matrix(X: Any) -> np.ndarray:
    """X as numbers. A type that JAX can hold is kept, so that pixels stay one byte each."""
    if hasattr(X, "toarray"):
        raise ValueError("X is sparse; pass X.toarray()")
    if np.ma.is_masked(X):
        raise ValueError("X has masked entries")
    try:
        X = np.asarray(X)
        if X.dtype.kind not in "biufc" or X.dtype.itemsize > 8 or not X.dtype.isnative:
            X = X if X.dtype.kind == "c" else X.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"X must be a rectangle of numbers: {error}") from None
    check_shapes(X)
    return X


def in_quickest_type(X: np.ndarray) -> np.ndarray:
    """The same numbers: as float64 if few, so that one program serves; as uint8 if pixels."""
    if X.size <= SMALL_ENTRIES:
        return X.astype(np.float64)
    if X.dtype == np.uint8:
        return X
    pixels, size = np.empty(X.shape, np.uint8), max(1, SMALL_ENTRIES // X.shape[1])
    for first in range(0, len(X), size):
        rows = slice(first, first + size)
        with np.errstate(invalid="ignore"):
            pixels[rows] = X[rows]
        if not np.array_equal(pixels[rows], X[rows]):
            return X
    return pixels


def check_finite(X: np.ndarray) -> None:
    with np.errstate(all="ignore"):
        suspect = X.dtype.kind == "f" and not np.isfinite(X.sum())  # needs no memory
    if suspect and not np.isfinite(X).all():
        row, column = np.unravel_index(np.argmin(np.isfinite(X)), X.shape)
        what = "a NaN" if np.isnan(X[row, column]) else "an infinite value"
        raise ValueError(f"X has {what} at row {row}, column {column}")


def column_names(X: Any) -> tuple[str, ...] | None:
    """A DataFrame's column names, if they are all text."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_labels(labels: Any, X: np.ndarray) -> np.ndarray:
    labels = np.asarray(labels)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    check_shapes(X, labels=labels)
    if labels.dtype.kind == "O" or (labels.dtype.kind == "f" and np.isnan(labels).any()):
        for row, label in enumerate(labels.tolist()):
            if label is None or (label == label) is False or str(label) == "<NA>":
                raise ValueError(f"the label of row {row} is missing")
    return labels


def as_weights(sample_weight: Any, X: np.ndarray, method: Method) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(X))
    weight = np.asarray(sample_weight, np.float64)
    check_shapes(X, sample_weight=weight)
    if not np.all((weight >= 0) & (weight < np.inf)):
        raise ValueError("sample_weight must be finite and not negative")
    if not method._takes_weights and not _is_mask(weight):
        raise ValueError(
            f"{method.name} takes sample weights of 0 and 1 only; least squares, its descent and "
            "Fisher take any"
        )
    return weight


def _is_mask(weight: np.ndarray) -> bool:
    return bool(np.all((weight == 0) | (weight == 1)))


def are_whole_pixels(X: np.ndarray, weight: np.ndarray) -> bool:
    return X.dtype == np.uint8 and _is_mask(weight)


def distinct(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes in sorted order, and each row's place among them."""
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise ValueError("the labels mix types that cannot be sorted") from None
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"there are {len(classes):,} different labels and the limit is {MAX_CLASSES:,} "
            "classes; are they measurements rather than classes?"
        )
    return classes, codes


def class_order(classes: np.ndarray, counts: np.ndarray, positive: Any) -> np.ndarray:
    """The order of the sorted classes in the model: for two, (negative, positive)."""
    labels = classes.tolist()
    if len(labels) < 2:
        raise ValueError(f"only one class present: {labels[0]!r}")
    if not counts.all():
        raise ValueError(f"every sample weight of class {labels[np.argmin(counts)]!r} is zero")
    if positive is None:
        return np.arange(len(labels))
    if len(labels) > 2:
        raise ValueError(f"positive names one of two classes, but there are {len(labels)}")
    if positive not in labels:
        raise ValueError(f"the positive class {positive!r} is not among the labels {labels}")
    return np.array([1, 0] if positive == labels[0] else [0, 1])
