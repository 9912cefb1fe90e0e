"""Features that are not numbers: gaps, and text. Each is refused unless a flag deals with it."""

import numpy as np

from reflin._core.reading import Levels, one_hot
from reflin._io.layout import Request
from reflin._io.limits import check_shape
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import clean, either, listing, quote
from reflin._io.table.labels import loosely, marks_of_gaps
from reflin._io.table.numbers import MARKS, is_missing

LISTED_ROWS = 100
MAX_LEVELS = 1000
MAX_NUMBERED_LEVELS = 12  # as in "2", "4", "more"; past this, text among numbers is a slip


def find_text(cells: Cells, request: Request) -> None:
    """Keep the words of columns of categories only. In the others they must all mark gaps."""
    expected = request.expected
    known = set(expected.reading.levels) if expected else cells.categorical
    for k, words in sorted(cells.words.items()):
        text = next((text for text in words.texts if not is_missing(text)), None)
        if text is None and k not in known:
            del cells.words[k]
        if text is None or (expected and k in known):
            continue
        row, numbers = words.first(text), np.unique(cells.X[words.codes < 0, k])
        is_slip = k not in known and (len(numbers) > MAX_NUMBERED_LEVELS or (numbers % 1).any())
        if request.one_hot and not (expected or is_slip):
            continue
        flags = {"the column is not needed": cells.dropping(k)}
        if not (expected or is_slip):
            flags = {"it holds categories": "--one-hot"} | flags
        if not len(numbers):
            flags = {"it holds the classes": cells.labelling(cells.features[k])} | flags
        elif cells.unit == "line":
            flags = {"the line is no sample": f"--ignore-lines {cells.rows[row]}"} | flags
        evidence = f"{cells.place(row, k)}: {quote(text.strip())} is text, not a number"
        if any(map(str.isdigit, text)):
            evidence += ". A number must have no unit, currency, brackets or marks of thousands"
        raise ValueError(either(evidence, flags))


def drop_incomplete(cells: Cells, request: Request) -> None:
    """Leave out the rows that lack a value or a label, or else name them."""
    gaps, labels, unlabelled = _gaps(cells), cells.labels, np.zeros(len(cells.rows), bool)
    if labels:
        unlabelled = labels.where(marks_of_gaps(labels, request).__contains__)
        if unlabelled.all() and not request.needs_labels:
            cells.labels, unlabelled = None, ~unlabelled  # a file to be predicted
    incomplete = unlabelled.copy()
    for rows in gaps.values():
        incomplete[rows] = True
    if not incomplete.any() or (request.drop_missing and not incomplete.all()):
        return cells.keep(~incomplete, "incomplete_rows")

    row, lines = int(np.argmax(incomplete)), cells.rows[incomplete]
    if labels and unlabelled[row]:
        first = f"{cells.place(row)}, column {cells.label_title}: the label is missing"
        if (mark := clean(labels.texts[labels.codes[row]])) and not request.expected:
            first += f", unless {quote(mark)} is a class; then list all the classes in --classes"
    else:
        first = f"{cells.place(row, next(k for k in gaps if row in gaps[k]))}: the value is missing"
    columns = sorted(gaps, key=lambda k: -len(gaps[k]))[:8]
    tally = ", ".join(f"{len(gaps[k]):,} in {cells.title(k)}" for k in columns)
    shown = ", ".join(map(str, lines[:LISTED_ROWS])) + ", ..." * (len(lines) > LISTED_ROWS)
    advice = f"Pass --drop-missing to leave out {cells.unit}{'s' * (len(lines) > 1)} {shown}"
    raise ValueError(
        f"{first}. Incomplete rows: {len(lines):,} of {len(incomplete):,}{tally and f' ({tally})'}"
        f". {'Leave out a column with --drop' if incomplete.all() else advice}"
    )


def _gaps(cells: Cells) -> dict[int, np.ndarray]:
    """The rows in which each feature is missing. An infinite value is refused."""
    X = cells.X
    if X.dtype.kind != "f":
        return {}
    is_dense, gaps = isinstance(X, np.ndarray), {}
    suspects = ~np.isfinite(X).all(axis=0) if is_dense else X.indices[~np.isfinite(X.data)]
    for k in (np.flatnonzero(suspects) if is_dense else np.unique(suspects)).tolist():
        values = X[:, k] if is_dense else X[:, [k]].toarray().ravel()
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise ValueError(f"{cells.place(row, k)}: {values[row]} is not a finite number")
        marks = {""} if k in cells.categorical else MARKS
        is_level = cells.words_of(k).where(lambda text: text.strip() not in marks)  # noqa: B023
        gaps[k] = np.flatnonzero(np.isnan(values) & ~is_level)
    return {k: rows for k, rows in gaps.items() if len(rows)}


def encode(cells: Cells, request: Request) -> Levels:
    """Spread each column of categories into a feature for each level, and give the levels."""
    trained = request.expected and request.expected.reading
    levels, places = {}, {}
    for k in sorted(trained.levels if trained else cells.categorical | set(cells.words)):
        column = cells.spelled(k)
        levels[k] = trained.levels[k] if trained else tuple(sorted(set(column.texts)))
        if len(levels[k]) > MAX_LEVELS:
            raise ValueError(
                f"{cells.title(k)} has {len(levels[k]):,} levels, and the limit is "
                f"{MAX_LEVELS:,}. Leave it out with {cells.dropping(k)}"
            )
        if not (trained or request.features) and (doubt := _doubt(cells, k, levels[k])):
            raise ValueError(doubt)
        known = {level: place for place, level in enumerate(levels[k])}
        for text in (text for text in column.texts if text not in known):
            raise ValueError(
                f"{cells.place(column.first(text), k)}: the level {quote(text)} was not in "
                f"the training data, which had {listing(levels[k])}"
            )
        places[k] = np.array([known[text] for text in column.texts])[column.codes]
    if not (levels and (trained or request.one_hot)):
        return {}
    count, width = cells.X.shape
    check_shape((count, width + sum(len(x) - 1 for x in levels.values())))

    def spread(X: np.ndarray) -> np.ndarray:
        return one_hot([places.get(k, X[:, k]) for k in range(width)], levels)

    cells.X = spread(cells.X)
    if cells.written:  # 0 and 1 are the first of its texts
        cells.written = Coded(["0", "1", *cells.written.texts], spread(cells.written.codes + 2))
    return levels


def _doubt(cells: Cells, k: int, levels: tuple[str, ...]) -> str | None:
    title, words, meant = cells.title(k), cells.words_of(k), cells.as_features()
    if not cells.request.one_hot:  # of two levels, the number is as good as an indicator
        evidence = f"the file declares {len(levels)} numbered categories in {title}"
        flags = {"they only name groups": "--one-hot", "they are quantities": meant}
        return either(evidence, flags) if len(levels) > 2 else None
    if len(levels) > max(5, len(cells.rows) / 2):
        evidence = f"{title} has {len(levels):,} levels in {len(cells.rows):,} rows"
        return either(evidence, {"it is a name or an id": cells.dropping(k), "it is not": meant})
    if (words.codes >= 0).sum() == 1 and not (cells.is_small or k in cells.categorical):
        row = words.first(words.texts[0])
        flags = {"it is a slip": f"--ignore-lines {cells.rows[row]}", "it is a level": meant}
        return either(f"{cells.place(row, k)}: only {quote(words.texts[0])} is text", flags)
    alike: dict[str, str] = {}
    for level in levels:
        if (other := alike.setdefault(loosely(level), level)) != level and len(level) > 1:
            evidence = f"{title} has both {quote(other)} and {quote(level)}"
            return either(evidence, {"they are two levels": meant}) + "; if not, spell them alike"
    return None
