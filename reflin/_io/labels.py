"""Labels: which spellings are one class, and whether the classes are numbers or text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from reflin._io.cells import Cells
from reflin._io.columns import clean, listing, quote
from reflin._io.layout import Expected, Layout
from reflin._io.numbers import MARKS, MISSING, is_missing, to_number

MAX_CLASSES = 1000
MAX_LABEL_CHARACTERS = 200
BULKY_BYTES = 2**28

Label = str | int | float


def _as_number(text: str, decimal_comma: bool = False) -> int | float | None:
    """The label's value, unless reading it as a number would lose something, as with 007."""
    value = to_number(text, decimal_comma)
    if value is None or not math.isfinite(value) or abs(value) >= 2**53:
        return None
    if re.match(r"[-+]?0\d", text):
        return None
    return int(value) if value.is_integer() else value


def _key(text: str, loose: bool, decimal_comma: bool = False) -> Label:
    """Equal for two spellings of a class."""
    text = clean(text)
    if (number := _as_number(text, decimal_comma)) is not None:
        return number
    return loosely(text) if loose else text


def loosely(text: str) -> str:
    """Text without its case, its spacing and its invisible marks."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join("".join(c for c in folded if unicodedata.category(c) != "Cf").split())


class Selection:
    """Which rows --classes keeps."""

    def __init__(self, layout: Layout) -> None:
        self.left_out = 0
        self._layout = layout
        self._wanted = {self._key(text): text for text in layout.classes}
        self._seen: dict[str, Label] = {}

    def _key(self, text: str) -> Label:
        # Near misses are kept, so that they are reported instead of quietly left out.
        return _key(text, self._layout.merge_labels is not False, self._layout.decimal_comma)

    def keeps(self, text: str) -> bool:
        if not self._wanted:
            return True
        if text not in self._seen:
            self._seen[text] = self._key(text)
        is_kept = self._seen[text] in self._wanted
        self.left_out += not is_kept
        return is_kept

    def check(self, every_class: bool) -> None:
        found = set(self._seen.values())
        absent = [text for key, text in self._wanted.items() if key not in found]
        if absent and (every_class or len(absent) == len(self._wanted)):
            raise ValueError(
                f"--classes: no row has the label {listing(absent)}; "
                f"the labels are {listing(sorted(set(map(clean, self._seen))))}"
            )


def missing_labels(
    texts: list[str], layout: Layout, expected: Expected | None
) -> tuple[set[str], set[str]]:
    """The texts that are no label, and those that may not be: NA is also North America."""
    if expected:
        classes = _matched(texts, layout, expected.classes.tolist())
        return {text for text in texts if is_missing(text) and text not in classes}, set()
    numbers = {_as_number(clean(text), layout.decimal_comma) for text in texts[:MAX_CLASSES]}
    words, marks = {"", "nan"}, MARKS
    if len(numbers - {None}) > 1:  # a point may be a class among digits, or SAS's gap
        words, marks = (MISSING | {"inf", "-inf"}) - {"."}, {"."}
    certain = {text for text in texts if clean(text).casefold() in words}
    return certain, {text for text in texts if clean(text) in marks - {*layout.classes}} - certain


def typed_labels(cells: Cells, layout: Layout, expected: Expected | None) -> np.ndarray:
    """The labels as classes: numbers if all are numbers, or else text."""
    if not (labels := cells.labels):
        return np.array([])
    texts, column = labels.texts, cells.label_title

    def place(text: str) -> str:
        return cells.place(labels.first(text))

    def each(classes: Mapping[str, Any]) -> np.ndarray:
        values = np.array([classes[text] for text in texts])
        # An array of text gives every row the room of the longest label.
        is_bulky = values.itemsize * len(labels.codes) > BULKY_BYTES and values.dtype.kind == "U"
        return (values.astype(object) if is_bulky else values)[labels.codes]

    if expected:
        classes = _matched(texts, layout, expected.classes.tolist())
        if unknown := [text for text in texts if text not in classes]:
            raise ValueError(
                f"{place(unknown[0])}: {quote(unknown[0])} in column {column} is not "
                f"one of the model's classes ({listing(expected.classes.tolist())}). If the "
                "labels are in another column, name it with --label; to do without, --drop this one"
            )
        return each(classes)

    numbers = {text: _as_number(clean(text), layout.decimal_comma) for text in texts[: 10**5]}
    if layout.label is None and cells.roles.label is not None:
        _check_default_column({x for x in numbers.values() if x is not None}, len(texts), cells)
    if len(texts) > MAX_CLASSES:
        raise ValueError(
            f"column {column} has {len(texts):,} different labels, and the limit is "
            f"{MAX_CLASSES:,} classes. Name the column of classes with --label"
        )
    for text in texts:
        if len(text) > MAX_LABEL_CHARACTERS:
            raise ValueError(f"{place(text)}: the label is past {MAX_LABEL_CHARACTERS} characters")
    if None not in numbers.values():
        return each(numbers)

    spellings: dict[Label, str] = {}  # the commonest spelling stands for its class
    names = {}
    for text in (texts[code] for code in np.argsort(-np.bincount(labels.codes), kind="stable")):
        key = clean(text) if layout.merge_labels is False else _key(text, loose=True)
        names[text] = spellings.setdefault(key, clean(text))
        if names[text] != clean(text) and not layout.merge_labels:
            raise ValueError(
                f"{place(text)}: the label {quote(clean(text))} is very like {quote(names[text])}. "
                "Pass --merge-labels if they are one class, or --no-merge-labels if they are two"
            )
    return each(names)


def _matched(texts: Iterable[str], layout: Layout, classes: list[Label]) -> dict[str, Label]:
    loose = bool(layout.merge_labels)
    by_key = {_key(str(label), loose): label for label in classes}
    by_text = {clean(str(label)): label for label in classes}
    found = {
        text: by_text.get(clean(text), by_key.get(_key(text, loose, layout.decimal_comma)))
        for text in texts
    }
    return {text: label for text, label in found.items() if label is not None}


def _check_default_column(values: set[int | float], distinct: int, cells: Cells) -> None:
    """The last column is the label only by convention, so it has to look like one."""
    has_fractions = len(values) > 2 and any(isinstance(value, float) for value in values)
    has_many_numbers = len(values) > max(10, math.sqrt(len(cells.rows)))
    if has_fractions or has_many_numbers or distinct > max(10, len(cells.rows) / 2):
        raise ValueError(
            f"the last column ({cells.label_title}) has {distinct:,} different values, like a "
            "measurement or an id. Name the column of classes with --label, even if it is this "
            "one, or their file with --label-file"
        )


def positive_class(labels: np.ndarray, text: str | None) -> Label:
    """The class that --positive names, or else the last in sorted order."""
    classes = np.unique(labels).tolist()
    if text is None:
        return classes[-1]
    found = _matched([text], Layout(), classes).get(text)
    if found is None:
        raise ValueError(f"--positive: {quote(text)} is not among the classes {listing(classes)}")
    return found
