"""Signs that a column has been given the wrong role. Each could be meant, so most only warn."""

import re
from collections.abc import Iterator

import numpy as np

from reflin._io.cells import Cells
from reflin._io.columns import quote
from reflin._io.layout import Expected, Layout

ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|unnamed: 0|row.?names?)|.*[a-z]I[dD]")
COUNTER_NAME = re.compile(r"(?i)(.*[\W_])?(index|idx|row|no|nr|num|number|serial|key|#)\.?")
LABEL_NAMES = {"label", "labels", "class", "classes", "target", "outcome", "y"}
ENDS = 50  # of a wide table, so many columns at each end are searched for an id
FEW_ROWS = 6  # below this, any column may count 1, 2, 3 by chance


def of_training(cells: Cells, layout: Layout) -> Iterator[str]:
    columns, features = cells.columns, cells.roles.features
    if not isinstance(cells.X, np.ndarray):
        return
    names = columns.names and [columns.names[column] for column in features]
    # Only a column whose first values are whole and all differ is worth a look at the rest.
    ends = np.unique(
        np.r_[: min(len(features), ENDS), max(0, len(features) - ENDS) : len(features)]
    )
    head = np.sort(cells.X[:64, ends].astype(float), axis=0)
    suspects = (head % 1 == 0).all(axis=0) & (np.diff(head, axis=0) > 0).all(axis=0)
    found = {k for k, name in enumerate(names or ()) if ID_NAME.fullmatch(name)}
    for k in ends[suspects].tolist():
        is_named = bool(names and COUNTER_NAME.fullmatch(names[k]) and len(cells.rows) > 3)
        if _identifies(cells.X[:, k].astype(float), cells.rows, is_named, not names and k == 0):
            found.add(k)
    for k in sorted(found)[:3]:
        yield (
            f"{cells.title(k)} looks like an id or a row counter, and as a feature it can "
            f"separate a sorted file. To leave it out, pass --drop {columns.reference(features[k])}"
        )
    if names and layout.label is None and cells.roles.label is not None:
        folded = [name.casefold() for name in names]
        for k, name in enumerate(folded):
            if name in LABEL_NAMES and not (name == "y" and "x" in folded):
                yield (
                    f"the last column, {quote(cells.label_column)}, is read as the labels, and "
                    f"{quote(names[k])} as a feature. Name the column of classes with --label"
                )
                break


def _identifies(values: np.ndarray, rows: np.ndarray, is_named: bool, is_first: bool) -> bool:
    count, distinct = len(values), len(np.unique(values))
    if is_named and distinct == count:
        return True
    steps = np.diff(values)
    counts_up = np.mean((steps == 1) | (steps == np.diff(rows))) > 0.8 if count > 1 else False
    is_shuffled_count = distinct == count == np.ptp(values) + 1
    is_long_code = is_first and count >= 20 and distinct > 0.9 * count and np.median(values) > 1e5
    return count >= FEW_ROWS and bool(counts_up or is_shuffled_count or is_long_code)


def of_second_file(cells: Cells, labels: np.ndarray, expected: Expected) -> Iterator[str]:
    """Numbered labels that were found by their place could be a feature, and the rest shifted."""
    if labels.dtype.kind not in "iuf" or cells.roles.label is None:
        return
    trained, first = expected.reading, cells.X[:, 0].astype(float)
    advice = "Name the column of classes with --label, or the spare one with --drop"
    fits = np.flatnonzero(np.isin(cells.X, expected.classes).all(axis=0))
    # A corner pixel is 0 in every image, and so seems to hold a class.
    is_corner = len(labels) > 10 and np.ptp(labels) == 0 and 0 in fits and np.ptp(first) > 0
    was_last = not trained.dropped and trained.label in (None, (trained.width or 0) - 1)
    if cells.roles.is_guess and (is_corner or not was_last):
        raise ValueError(
            "the file has one column more than the model has features, and more than one of them "
            f"could be the spare one. {advice}"
        )
    read = f"column {cells.label_title} is read as the labels"
    if is_corner or (cells.roles.is_guess and len(fits)):
        yield f"{read}, but {cells.title(fits[0])} could be. {advice}"
    elif _identifies(first, cells.rows, is_named=False, is_first=True):
        yield f"{read}, but {cells.title(0)} looks like an id. {advice}"
