"""Checks on what callers pass, with messages that name the cause."""

import dataclasses
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from reflin._api.frames import as_array
from reflin._core.conditions import conditions, of_options, require
from reflin._core.method import Method

MULTICLASS = ("ovr", "ovo", "joint")
MAX_CLASSES = 1000
MAX_WEIGHTS = 2**26  # over all discriminants. A fit holds them several times
FEW_CLASSES = 10  # so few are never taken for measurements


def check_settings(
    method: Any,
    multiclass: Any = "ovr",
    bias: Any = True,
    max_steps: Any = 1,
    standardise: Any = False,
    among: tuple[str, ...] = MULTICLASS,
) -> None:
    """All that can be refused without the data, for every function that fits."""
    if not isinstance(method, Method):
        raise ValueError(f"method must be an instance such as reflin.Perceptron(), not {method!r}")
    if multiclass not in among:
        raise ValueError(f"multiclass must be one of {among}, not {multiclass!r}")
    for name, value in (("bias", bias), ("standardise", standardise)):
        if value not in (True, False):
            raise ValueError(f"{name} must be True or False, not {value!r}")
    if not isinstance(max_steps, numbers.Integral) or max_steps < 1:
        raise ValueError(
            f"max_steps must be a whole number, at least 1 and static under jit, not {max_steps!r}"
        )
    method._limits.require(joint=multiclass == "joint", no_bias=not bias)


def check_model_size(discriminants: int, d: int) -> None:
    if discriminants > 2 and discriminants * d > MAX_WEIGHTS:
        raise ValueError(
            f"{discriminants:,} discriminants of {d:,} features are past the limit of "
            f"{MAX_WEIGHTS:,} weights in all"
        )


def in_class_order(method: Method, classes: Any) -> Method:
    """With each option that was given by label, as a dict or a Series, in the classes' order."""
    for name in method._per_class:
        given, labels = getattr(method, name), np.asarray(classes).tolist()
        if not hasattr(given, "items"):
            continue
        values = dict(given.items())
        if len(values) < len(given):
            raise ValueError(f"{name} names a class twice")
        missing = [label for label in labels if label not in values]
        is_unlabelled = hasattr(given, "index") and list(values) == list(range(len(labels)))
        if is_unlabelled and missing == labels:  # pandas' default index, which names nothing
            labels = list(values)
        elif missing:
            raise ValueError(f"{name} has no entry for {missing}, only for {list(values)}")
        ordered: dict[str, Any] = {name: tuple(values[label] for label in labels)}
        method = dataclasses.replace(method, **ordered)
    return method


def numeric(method: Method, weight: np.ndarray, classes: int, dtype: Any = np.float64) -> Any:
    """The method with arrays for its numbers, which must suit the data and meet its conditions."""
    method = fitted_to(method._cast(dtype), weight, classes)
    require(of_options(method))
    return method


def check_options(method: Method) -> None:
    """Before the classes are known, and so their order."""
    for name in method._per_class:
        if hasattr(given := getattr(method, name), "items"):
            values: dict[str, Any] = {name: [value for _, value in given.items()]}
            method = dataclasses.replace(method, **values)
    require(of_options(method._cast(np.float64)))


def check_shapes(X: Any, **columns: Any) -> None:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(
            f"X must have a row for each sample and a column for each feature, not shape {X.shape}"
        )
    if X.dtype.kind == "c":
        raise ValueError("X must be real, not complex")
    for name, values in columns.items():
        if values.shape != X.shape[:1]:
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has shape {values.shape}")


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def as_matrix(X: Any) -> Any:
    """X as numbers. A type that JAX can hold is kept, so that pixels stay one byte each."""
    if is_sparse(X):
        return _as_csr(X)
    X = as_array(X)
    if np.ma.is_masked(X):
        raise ValueError("X has masked entries")
    try:
        X = np.asarray(X)
        if X.dtype == object and {np.datetime64, np.timedelta64} & set(map(type, X.flat)):
            raise TypeError("dates need a column of their own in a DataFrame")
        if X.dtype.kind not in "biufc" or X.dtype.itemsize > 8 or not X.dtype.isnative:
            X = X if X.dtype.kind == "c" else X.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"X must be a rectangle of numbers: {error}") from None
    check_shapes(X)
    return X


def _as_csr(X: Any) -> Any:
    """With each row's columns in order, and each once. The caller's matrix is left as it is."""
    from scipy.sparse import csr_array

    check_shapes(X)
    rows = csr_array(X)
    if rows.nnz and rows.indices.view(f"u{rows.indices.itemsize}").max() >= rows.shape[1]:
        raise ValueError(f"X has an entry outside its {rows.shape[1]:,} columns")
    if not (X.format == "csr" and X.has_canonical_format) and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def without_absent_rows(X: Any, weight: np.ndarray) -> Any:
    """With zeros in place of whatever they held, unless that is pixels."""
    if X.dtype == np.uint8 or weight.all():
        return X
    if not is_sparse(X):
        return np.where(weight[:, None] > 0, X, X.dtype.type(0))
    X = X.copy()
    X.data[np.repeat(weight == 0, np.diff(X.indptr))] = 0
    return X


def check_finite(X: Any, weight: np.ndarray | None = None) -> None:
    def first_bad(row: int) -> str:
        values = X[[row]].toarray()[0] if is_sparse(X) else X[row]
        column = np.argmin(np.isfinite(values))
        what = "a NaN" if np.isnan(values[column]) else "an infinite value"
        return f"{what} at row {row}, column {column}"

    entries = X.data if is_sparse(X) else X
    with np.errstate(all="ignore"):
        suspect = X.dtype.kind == "f" and not np.isfinite(entries.sum())  # needs no memory
        if suspect:
            finite = np.isfinite((X * 0).sum(axis=1)) if is_sparse(X) else np.isfinite(X).all(1)
            require(conditions(weight=weight, finite=finite), first_bad)


def as_labels(labels: Any, X: np.ndarray, weight: np.ndarray) -> np.ndarray:
    given, labels = labels, np.asarray(labels)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    check_shapes(X, labels=labels)
    # In a list of text, NumPy would spell a NaN as a word.
    cells = np.array(given, object).ravel() if isinstance(given, list | tuple) else labels
    labelled = _are_given(cells if labels.dtype.kind in "SU" else labels)
    if np.ma.is_masked(given):
        labelled &= ~np.ma.getmaskarray(given).ravel()
    require(conditions(weight=weight, labelled=labelled))
    return labels


def _are_given(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind != "O":
        return labels == labels
    cells = labels.tolist()
    return np.array(
        [not (x is None or x is np.ma.masked or str(x) == "<NA>" or x != x) for x in cells]
    )


def as_weights(sample_weight: Any, X: np.ndarray, method: Method) -> np.ndarray:
    if sample_weight is None:
        return np.ones(X.shape[0])
    if np.ma.is_masked(sample_weight):
        raise ValueError("sample_weight has masked entries")
    weight = np.asarray(sample_weight, np.float64)
    check_shapes(X, sample_weight=weight)
    require(conditions(method, weight=weight))
    return weight


def is_mask(weight: np.ndarray) -> bool:
    return bool(np.all((weight == 0) | (weight == 1)))


def fitted_to(method: Method, weight: Any, classes: int) -> Any:
    """The numeric method, its options checked against the data and harmless on absent rows."""

    def of_rows(name: str, values: Any) -> Any:
        if values.shape != weight.shape:
            raise ValueError(f"X has {len(weight)} rows, but {name} has shape {values.shape}")
        return (jnp if isinstance(weight, jax.Array) else np).where(weight > 0, values, 1)

    for name in method._per_class:
        if vars(method)[name] is not None and vars(method)[name].shape != (classes,):
            raise ValueError(f"{name} needs one number for each of the {classes} classes")
    return method._changed(method._per_row, of_rows)


def labelled(labels: Any, X: Any, weight: np.ndarray, positive: Any) -> tuple[Any, np.ndarray]:
    """`classes_of` the labels as a caller gave them."""
    classes, codes = classes_of(as_labels(labels, X, weight), weight, positive)
    fractions = any(isinstance(x, float) and not x.is_integer() for x in classes.tolist())
    if fractions and len(classes) > max(FEW_CLASSES, len(codes) / 2):
        raise ValueError(
            f"the labels are {len(classes):,} different numbers for {len(codes):,} rows, with "
            "fractions among them: they look like measurements, not classes. If they are classes, "
            "pass them as text"
        )
    return classes, codes


def classes_of(labels: np.ndarray, weight: np.ndarray, positive: Any) -> tuple[Any, np.ndarray]:
    """The classes of the rows that are present, in the model's order, and each row's place."""
    counted = weight > 0
    classes, places = distinct(labels[counted])
    if len(classes) < 2:  # perhaps the weights are the cause
        counted = _are_given(labels)
        classes, places = distinct(labels[counted])
        weights = np.bincount(places, weight[counted], len(classes))
        require(conditions(class_weights=weights), lambda k: repr(classes.tolist()[k]))
    order, codes = class_order(classes, positive), np.zeros(len(labels), int)
    codes[counted] = order[places]
    return classes[order], codes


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


def class_order(classes: np.ndarray, positive: Any) -> np.ndarray:
    """The order of the sorted classes in the model: for two, (negative, positive)."""
    labels = classes.tolist()
    if len(labels) < 2:
        raise ValueError(f"only one class present: {labels[0]!r}" if labels else "no class present")
    if positive is None:
        return np.arange(len(labels))
    if len(labels) > 2:
        raise ValueError(f"positive names one of two classes, but there are {len(labels)}")
    if positive not in labels:
        raise ValueError(f"the positive class {positive!r} is not among the labels {labels}")
    return np.array([1, 0] if positive == labels[0] else [0, 1])
