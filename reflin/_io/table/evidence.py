"""What the values say of the roles that names and places gave.

They may bear a name out, as those of an id do. Where they allow a second reading, the file is
refused with the flag for each. What a flag has settled is never questioned.
"""

import math
import re
from collections.abc import Iterator

import numpy as np

from reflin._io.layout import Expected
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import either, runs
from reflin._io.table.numbers import is_missing, to_number
from reflin._io.table.roles import LABEL_NAME, LIKELY_LABEL_NAME

UNIT = "sample|subject|patient|customer|user|student|passenger|case|record|obs|row"
ID_NAME = re.compile(
    rf"(?i:(.*[\W_]|{UNIT})?(id|uid|uuid)|id[\W_].*|unnamed: 0|row.?names?|编号|序号)|.*[a-z]I[dD]"
)
# These name an id only if the values agree: there is a body mass index too.
LIKELY_ID_NAME = re.compile(
    rf"(?i)(.*[\W_]|file|{UNIT})?(index|idx|no|nr|num|number|serial|key|name|#|{UNIT})\.?"
)
SPLIT_NAME = re.compile(r"(?i)(is[\W_]?)?(train|test)(ing)?|split|fold|set")
TOTAL = re.compile(r"(?i)\s*((grand )?totals?|sum|mean|average):?\s*")
ENDS = 50  # of a wide table, so many columns at each end are looked at


def weigh(cells: Cells) -> None:
    if not isinstance(cells.X, np.ndarray):
        return
    expected, is_listed = cells.request.expected, cells.request.features
    doubts = [] if is_listed else [*_row_of_totals(cells)]
    if not (expected or is_listed):
        _leave_out_ids(cells)
        doubts += _possible_ids(cells)
        doubts += _labels_among_features(cells) if cells.request.labels_apart else []
    if cells.labels and cells.label is not None and cells.basis != "flag":
        if not expected:
            doubts += _other_labels(cells, cells.labels, cells.label)
        elif cells.basis != "name" and not is_listed:
            doubts += _shifted_columns(cells, cells.labels, cells.label, expected)
    if doubts:
        raise ValueError(". Also, ".join(doubts[:3]))


def _row_of_totals(cells: Cells) -> Iterator[str]:
    def only_last(column: Coded) -> str:
        code = column.codes[-1]
        return column.texts[code] if code >= 0 and (column.codes == code).sum() == 1 else ""

    label = only_last(cells.labels) if cells.labels else ""
    is_named = any(map(TOTAL.fullmatch, [label, *map(only_last, cells.words.values())]))
    sums = cells.X[:-1].sum(axis=0) if label and len(cells.rows) > 16 else np.nan
    if is_named or np.allclose(cells.X[-1], sums, rtol=1e-3):
        flags = {"it is": f"--ignore-lines {cells.rows[-1]}", "it is not": cells.as_features()}
        yield either(f"{cells.place(-1)} looks like a row of totals", flags)


def _leave_out_ids(cells: Cells) -> None:
    ids = []
    for k, name in enumerate(cells.names):
        is_sure, is_likely = ID_NAME.fullmatch(name), LIKELY_ID_NAME.fullmatch(name)
        if (is_sure or is_likely) and _tells_rows_apart(cells, k):
            is_text = np.isnan(cells.X[:, k]).all()
            if is_sure or is_text or (len(cells.rows) > 2 and _counts_rows(cells, k)):
                ids.append(k)
    if 0 < len(ids) < len(cells.features):
        for k in ids:
            cells.request.notes.append(f"Taken for an id: {cells.title(k)}. --features keeps it")
        cells.leave_out(ids)


def _possible_ids(cells: Cells) -> Iterator[str]:
    width, named = len(cells.features), dict(enumerate(cells.names))
    for k in sorted({*range(width)[:ENDS], *range(width)[-ENDS:], *named}):
        if ID_NAME.fullmatch(named.get(k, "")):
            evidence = "is named like an id"
        elif width > 1 and _looks_like_id(cells, k):
            evidence = "looks like an id, which would separate any file that is sorted by class"
        else:
            continue
        flags = {"it is an id": cells.dropping(k), "it is a feature": cells.as_features()}
        yield either(f"{cells.title(k)} {evidence}", flags)


def _looks_like_id(cells: Cells, k: int) -> bool:
    name, top = cells.columns.name(cells.features[k]), cells.X[:64, k]
    if cells.is_small or (top % 1).any() or 3 * len(np.unique(top)) < min(len(top), 24):
        return False  # and the rest of a long column need not be looked at
    if _counts_rows(cells, k):
        return True
    values = cells.X[:, k].astype(float)
    is_code = (np.diff(values) > 0).all() or (not name and np.median(values) > 1e5)
    is_suspect = LIKELY_ID_NAME.fullmatch(name) or (k == 0 and is_code and len(values) >= 20)
    return bool(is_suspect) and _tells_rows_apart(cells, k)


def _tells_rows_apart(cells: Cells, k: int) -> bool:
    values = cells.X[~np.isnan(cells.X[:, k]), k]
    words = cells.words[k].texts if k in cells.words else []
    return not (values % 1).any() and len(np.unique(values)) + len(words) > 0.9 * len(cells.rows)


def _counts_rows(cells: Cells, k: int) -> bool:
    """Up or down, perhaps afresh in each class or with a few gaps; or 1 to n, shuffled."""
    values, classes = cells.X[:, k].astype(float), len(cells.labels.texts) if cells.labels else 1
    steps, distinct = np.diff(values), len(np.unique(values))
    is_stepping = max(np.mean(steps == 1), np.mean(steps == -1)) > 0.8
    is_shuffled = distinct == len(values) == np.ptp(values) + 1 and distinct >= 20
    least = min(0.8 * len(values) / classes, 2 * math.sqrt(len(values)))  # a grid's side is shorter
    return bool(is_shuffled or (is_stepping and distinct > least))


def _can_be_classes(column: Coded) -> bool:
    """Whether it holds a few words or whole numbers, each in several rows."""
    if not 2 <= len(column.texts) <= max(10, math.sqrt(len(column.codes))):
        return False
    sizes = zip(column.texts, np.bincount(column.codes), strict=True)
    return all(n > 1 and not (to_number(x) or 0) % 1 for x, n in sizes if not is_missing(x))


def _other_labels(cells: Cells, labels: Coded, label: int) -> Iterator[str]:
    """Signs that the labels are not the column that was taken for them."""
    features, texts, count = cells.features, labels.texts, len(cells.rows)
    name, title = cells.columns.name(label), cells.columns.title(label)
    numbers = {to_number(text) for text in texts[: 10**5] if not is_missing(text)}
    is_named = cells.basis == "name" or LIKELY_LABEL_NAME.fullmatch(name)
    # Against a named label, a likely name counts only in the usual place of labels, the last.
    likely = [k for k, other in enumerate(cells.names) if LIKELY_LABEL_NAME.fullmatch(other)]
    counted = {k for k in likely if not is_named or label < features[k] == features[-1]}
    named = [k for k, x in enumerate(cells.names) if LABEL_NAME.fullmatch(x) or k in counted]

    def doubt(evidence: str, *rivals: int) -> str:
        ends = [*named, *range(len(features))[:3], len(features) - 1]
        rivals = rivals or tuple(k for k in ends if _can_be_classes(cells.spelled(k)))
        columns = [*(features[k] for k in rivals[:1]), label]
        flags = {f"column {i + 1} holds the classes": cells.labelling(i) for i in columns}
        return either(
            evidence, flags if rivals else flags | {"another does": "--label with that column"}
        )

    if _is_measured(numbers, len(texts), count) and not cells.request.classes:
        yield doubt(f"{title} has {len(texts):,} different values, like a measurement or an id")
    elif rivals := [k for k in named if len(cells.spelled(k).texts) <= max(10, count / 2)][:1]:
        yield doubt(f"{title} could be the labels, and so could {cells.title(*rivals)}", *rivals)
    elif SPLIT_NAME.fullmatch(name) or {text.casefold() for text in texts} == {"train", "test"}:
        yield doubt(f"{title} seems to split the rows for training and testing")
    elif numbers in ({0, 1}, {-1, 1}) and (block := _one_hot_block(cells, labels, label)):
        flags = {"they are the classes": f"--label {block}"}
        flags[f"only {title} is"] = cells.labelling(label)
        yield either(f"columns {block} have one 1 in each row, as one-hot labels do", flags)
    elif not (is_named or cells.request.classes or None in numbers) and count > 16:
        is_varied = np.bincount(labels.codes).max() < 0.98 * count  # unlike a corner pixel
        if not (is_varied and _can_be_classes(labels)) and _can_be_classes(cells.spelled(0)):
            yield doubt(f"{title}, the last, is less like classes than {cells.title(0)}", 0)


def _is_measured(numbers: set[float | None], distinct: int, count: int) -> bool:
    values = [number for number in numbers if number is not None]
    has_fractions = len(values) > 2 and any(value % 1 for value in values)
    is_many = len(values) > max(10, math.sqrt(count)) or distinct > max(10, count / 2)
    return has_fractions or is_many or distinct == count > 5


def _one_hot_block(cells: Cells, labels: Coded, label: int) -> str | None:
    total = labels.where(lambda text: to_number(text) == 1).astype(float)
    before = [k for k, column in enumerate(cells.features) if column < label]
    for k in reversed(before[1:]) if len(total) >= 6 else ():
        total += cells.X[:, k] == 1
        if total.max() > 1 or not np.isin(cells.X[:, k], (-1, 0, 1)).all():
            break
        if total.all():
            return runs(index + 1 for index in [*cells.features[k : len(before)], label])
    return None


def _labels_among_features(cells: Cells) -> Iterator[str]:
    """The labels are in another file, or are the files' names, and yet a column may hold them."""
    found = [k for k, name in enumerate(cells.names) if LABEL_NAME.fullmatch(name)]
    if cells.labels and len(cells.rows) >= 8:
        for k in sorted({0, len(cells.features) - 1}):
            column, classes = cells.spelled(k), len(cells.labels.texts)
            pairs = np.unique(column.codes * classes + cells.labels.codes)
            is_copy = len(pairs) == len(column.texts) == classes
            if is_copy or (cells.files and k > 0 and _can_be_classes(column)):
                found.append(k)
    for k in found[:1]:
        flags = {"it repeats the labels": cells.dropping(k), "it is a feature": cells.as_features()}
        yield either(f"{cells.title(k)} looks like labels, beside {cells.label_name}", flags)


def _shifted_columns(cells: Cells, labels: Coded, label: int, expected: Expected) -> Iterator[str]:
    """Numbered labels that were found by their place could be a feature, and the rest shifted."""
    if expected.classes.dtype.kind not in "iuf" or all(map(is_missing, labels.texts)):
        return
    first, name = cells.X[:, 0].astype(float), cells.columns.name(cells.features[0])
    is_guess, trained = cells.basis == "guess", expected.reading
    was_last = not trained.dropped and trained.label in (None, (trained.width or 0) - 1)
    # A corner pixel is 0 in every image, and so seems to hold a class.
    is_corner = len(cells.rows) > 10 and len(labels.texts) == 1
    holds_classes = np.isin(first, expected.classes).all() and np.ptp(first) > 0
    is_id = ID_NAME.fullmatch(name) or (cells.X.shape[1] > 1 and _looks_like_id(cells, 0))
    is_label = LABEL_NAME.fullmatch(name) or (holds_classes and (is_guess or is_corner))
    if is_id or is_label or (is_guess and not was_last):
        flags = {f"column {i + 1} does": cells.labelling(i) for i in (label, cells.features[0])}
        flags[f"column {cells.features[0] + 1} is an id"] = cells.dropping(0)
        yield either("it is not clear which column holds the classes", flags)
