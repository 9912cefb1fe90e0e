"""Labels: which spellings are one class, and whether the classes are numbers or text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from reflin._io.layout import Expected, Layout
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import clean, either, listing, quote, runs
from reflin._io.table.numbers import to_number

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
    return " ".join("".join(c for c in folded if unicodedata.category(c) != "Cf").split()).rstrip(
        "."
    )


def from_one_hot(block: np.ndarray, names: Iterable[object]) -> Coded:
    is_valid = np.isin(block, (-1, 0, 1)).all(axis=1) & ((block == 1).sum(axis=1) == 1)
    if not is_valid.all():
        raise ValueError(
            "the labels must be one column, or one-hot with a single 1 in each row, "
            f"which sample {is_valid.argmin() + 1} is not"
        )
    return Coded([*map(str, names)], block.argmax(axis=1)).take(slice(None))


def find(cells: Cells, layout: Layout, expected: Expected | None) -> None:
    """Gather one-hot labels, and set aside any that a prediction neither needs nor can use."""
    if count := cells.roles.one_hot_labels:
        block, width = cells.roles.features[-count:], cells.X.shape[1]
        names = cells.columns.known_as(block) if cells.columns.names else range(count)
        cells.labels = from_one_hot(cells.X[:, -count:], names)
        cells.label_name = f"columns {runs(column + 1 for column in block)}"
        cells.leave_out(range(width - count, width))
    # Labels that were found by their place are the proof that the other columns are in theirs.
    is_spare = cells.roles.basis == "name" or cells.roles.label is None
    is_asked = layout.label or layout.labels_apart or layout.classes
    if expected and cells.labels and is_spare and not (is_asked or expected.needs_labels):
        texts = set(cells.labels.texts)
        if len(matched(texts, layout, expected.classes.tolist())) < len(texts):
            cells.notes.append(f"Not all of {cells.label_title} are classes, so it was not scored")
            cells.labels, cells.roles = None, cells.roles._replace(label=None)


def select(cells: Cells, layout: Layout, every_class: bool) -> int:
    """Keep the rows of --classes, and count the others."""
    if not layout.classes:
        return 0
    if not (labels := cells.labels):
        raise ValueError("--classes needs a column of labels; name it with --label")

    def key(text: str) -> Label:  # near misses are kept, so that they are reported
        return clean(text) if layout.merge_labels is False else _key(text, loose=True)

    wanted, found = {key(text): text for text in layout.classes}, set(map(key, labels.texts))
    absent = [text for known, text in wanted.items() if known not in found]
    if absent and (every_class or len(absent) == len(wanted)):
        raise ValueError(
            f"--classes: no row has the label {listing(absent)}; "
            f"the labels are {listing(sorted(set(map(clean, labels.texts))))}"
        )
    return cells.keep(labels.where(lambda text: key(text) in wanted))


def typed(cells: Cells, layout: Layout, expected: Expected | None) -> np.ndarray:
    """The labels as classes: numbers if all are numbers, or else text."""
    if not (labels := cells.labels):
        return np.array([])
    if expected:
        classes: Mapping[str, object] = matched(labels.texts, layout, expected.classes.tolist())
        for text in (text for text in labels.texts if text not in classes):
            raise ValueError(
                f"{cells.place(labels.first(text))}: {quote(text)} in column {cells.label_title} "
                f"is not one of the model's classes ({listing(expected.classes.tolist())}). If the "
                "labels are in another column, name it with --label; to do without, --drop this one"
            )
    else:
        classes = _classes(cells, labels, layout.merge_labels)
    values = np.array([classes[text] for text in labels.texts])
    # An array of text gives every row the room of the longest label.
    is_bulky = values.itemsize * len(labels.codes) > BULKY_BYTES and values.dtype.kind == "U"
    return (values.astype(object) if is_bulky else values)[labels.codes]


def _classes(cells: Cells, labels: Coded, merge: bool | None) -> Mapping[str, object]:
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
        cells.notes.append(f"Taken for one class: {quote(own)} and {quote(names[text])}")
    are_numbers = None not in numbers.values() and len(set(numbers.values())) == len(spellings)
    return numbers if are_numbers else names


def matched(texts: Iterable[str], layout: Layout, classes: list[Label]) -> dict[str, Label]:
    """The class that each text stands for, if any."""
    loose = bool(layout.merge_labels)
    by_key = {_key(str(label), loose): label for label in classes}
    by_text = {clean(str(label)): label for label in classes}
    found = {text: by_text.get(clean(text), by_key.get(_key(text, loose))) for text in texts}
    return {text: label for text, label in found.items() if label is not None}


def positive_class(labels: np.ndarray, text: str | None, flag: str = "--positive") -> Label:
    """The class that --positive names, or else the last in sorted order."""
    classes = np.unique(labels).tolist()
    if text is None:
        return classes[-1]
    found = matched([text], Layout(), classes).get(text)
    if found is None:
        raise ValueError(f"{flag}: {quote(text)} is not among the classes {listing(classes)}")
    return found
