"""Labels: which spellings are one class, and whether the classes are numbers or text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from reflin._io.layout import Request
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import clean, either, listing, quote, runs
from reflin._io.table.numbers import MARKS, is_missing, to_number

MAX_CLASSES = 1000
MAX_LABEL_CHARACTERS = 200
BULKY_BYTES = 2**28

Label = str | int | float


def as_number(text: str) -> int | float | None:
    """The label's value, unless reading it as a number would lose something, as with 007."""
    value = to_number(text)
    if value is None or not math.isfinite(value) or abs(value) >= 2**53:
        return None
    if re.match(r"\s*[-+]?0\d", text):
        return None
    return int(value) if value.is_integer() else value


def _key(text: str, loose: bool) -> Label:
    """Equal for two spellings of a class."""
    if (number := as_number(text)) is not None:
        return number
    return loosely(text) if loose else clean(text)


def loosely(text: str) -> str:
    """Text without its case, its spacing, its invisible marks and a full stop."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    visible = "".join(c for c in folded if unicodedata.category(c) != "Cf")
    return " ".join(visible.split()).rstrip(".")


def from_one_hot(block: np.ndarray, names: Iterable[object]) -> Coded:
    is_valid = np.isin(block, (-1, 0, 1)).all(axis=1) & ((block == 1).sum(axis=1) == 1)
    if not is_valid.all():
        raise ValueError(
            "the labels must be one column, or one-hot with a single 1 in each row, "
            f"which sample {is_valid.argmin() + 1} is not"
        )
    return Coded([*map(str, names)], block.argmax(axis=1)).take()


def find(cells: Cells, request: Request) -> None:
    """Gather one-hot labels, and set aside any that a prediction neither needs nor can use."""
    if block := cells.one_hot_labels:
        last = range(cells.X.shape[1])[-len(block) :]
        names = cells.columns.known_as(block) if cells.columns.names else range(len(block))
        cells.labels = from_one_hot(cells.X[:, last], names)
        cells.label_name = f"columns {runs(column + 1 for column in block)}"
        cells.leave_out(last)
    # Labels that were found by their place are the proof that the other columns are in theirs.
    is_spare = cells.basis == "name" or cells.label is None
    is_asked = request.label or request.labels_apart or request.classes or request.needs_labels
    if cells.labels and is_spare and not is_asked and _strangers(cells.labels, request):
        request.notes.append(f"Not scored: {cells.label_title} holds more than the model's classes")
        cells.labels = cells.label = None


def select(cells: Cells, request: Request) -> None:
    """Keep the rows of --classes."""
    if not request.classes:
        return
    if not (labels := cells.labels):
        raise ValueError("--classes needs a column of labels; name it with --label")

    def key(text: str) -> Label:  # near misses are kept, so that they are reported
        return clean(text) if request.merge_labels is False else _key(text, loose=True)

    wanted, found = {key(text): text for text in request.classes}, set(map(key, labels.texts))
    absent = [text for known, text in wanted.items() if known not in found]
    if absent and (not request.expected or len(absent) == len(wanted)):
        raise ValueError(
            f"--classes: no row has the label {listing(absent)}; "
            f"the labels are {listing(sorted(set(map(clean, labels.texts))))}"
        )
    cells.keep(labels.where(lambda text: key(text) in wanted), "other_class_rows")


def marks_of_gaps(labels: Coded, request: Request) -> set[str]:
    """The labels that mark a gap, unless --classes or the model has them: NA is a continent too."""
    names = {text: clean(text) for text in labels.texts if clean(text) not in request.classes}
    if request.expected:
        return {text for text in _strangers(labels, request) if text in names and is_missing(text)}
    words = {text for text in names if as_number(text) is None}
    if len(names) - len(words) > 1:  # among numbered classes, so does a stray word
        is_stray = labels.where(words.__contains__).sum() == 1 and len(labels.codes) >= 8
        return {x for x in words if is_stray or is_missing(x) or names[x] in ("inf", "-inf")}
    is_sign = len(names) <= 2 or "+" in names.values()
    marks = {mark.casefold() for mark in MARKS} | (set() if is_sign else {"-"})
    return {text for text in words if names[text].casefold() in marks}


def typed(cells: Cells, request: Request) -> np.ndarray:
    """The labels as classes: numbers if all are numbers, or else text."""
    if not (labels := cells.labels):
        return np.array([])
    if expected := request.expected:
        for text in _strangers(labels, request):
            raise ValueError(
                f"{cells.place(labels.first(text))}: {quote(text)} in column {cells.label_title} "
                f"is not one of the model's classes ({listing(expected.classes.tolist())}). If the "
                "labels are in another column, name it with --label; to do without, --drop this one"
            )
        classes = _matched(labels.texts, expected.classes, request.merge_labels)
    else:
        classes = _classes(cells, labels, request.merge_labels)
    values = np.array([classes[text] for text in labels.texts])
    # An array of text gives every row the room of the longest label.
    is_bulky = values.itemsize * len(labels.codes) > BULKY_BYTES and values.dtype.kind == "U"
    return (values.astype(object) if is_bulky else values)[labels.codes]


def _classes(cells: Cells, labels: Coded, merge: bool | None) -> Mapping[str, Any]:
    """The class of each spelling. The commonest spelling stands for it."""
    if len(labels.texts) > MAX_CLASSES:
        raise ValueError(
            f"column {cells.label_title} has {len(labels.texts):,} different labels, and the limit "
            f"is {MAX_CLASSES:,} classes. Name the column of classes with --label"
        )
    numbers = {text: as_number(text) for text in labels.texts}
    spellings: dict[Label, str] = {}
    names = {}
    for code in np.argsort(-np.bincount(labels.codes), kind="stable"):
        text = labels.texts[code]
        place, own = cells.place(labels.first(text)), clean(text)
        if len(text) > MAX_LABEL_CHARACTERS:
            raise ValueError(f"{place}: the label is past {MAX_LABEL_CHARACTERS} characters")
        names[text] = spellings.setdefault(own if merge is False else _key(text, True), own)
        if names[text] == own:
            continue
        # 1 and 1.0 are one class, while 3.1 and 3.10 may be versions.
        if not (merge or all(isinstance(number, int) for number in numbers.values())):
            flags = {"they are one class": "--merge-labels", "they are two": "--no-merge-labels"}
            evidence = f"{place}: the label {quote(own)} is very like {quote(names[text])}"
            raise ValueError(either(evidence, flags))
        cells.request.notes.append(f"Taken for one class: {quote(own)} and {quote(names[text])}")
    are_numbers = None not in numbers.values() and len(set(numbers.values())) == len(spellings)
    return numbers if are_numbers else names


def _matched(texts: Iterable[str], classes: np.ndarray, merge: bool | None) -> Mapping[str, Any]:
    """The class that each text stands for, or None."""
    by_key = {_key(str(label), bool(merge)): label for label in classes.tolist()}
    by_text = {clean(str(label)): label for label in classes.tolist()}
    return {text: by_text.get(clean(text), by_key.get(_key(text, bool(merge)))) for text in texts}


def _strangers(labels: Coded, request: Request) -> list[str]:
    """The labels that are none of the model's classes."""
    classes = request.expected.classes if request.expected else np.array([])
    found = _matched(labels.texts, classes, request.merge_labels)
    return [text for text, label in found.items() if label is None]


def positive_class(labels: np.ndarray, text: str | None, flag: str = "--positive") -> Label:
    """The class that the flag names, or else the last in sorted order."""
    classes = np.unique(labels)
    found = classes.tolist()[-1] if text is None else _matched([text], classes, None)[text]
    if found is None:
        raise ValueError(f"{flag}: {quote(text)} is not among the classes {listing(classes)}")
    return found
