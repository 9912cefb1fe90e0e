"""Missing values: every row that has one is left out on request, or else named."""

import numpy as np

from reflin._io.layout import Expected, Layout
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import clean, quote
from reflin._io.table.labels import as_number, matched
from reflin._io.table.numbers import MARKS, is_missing

LISTED_ROWS = 100


def drop_incomplete(cells: Cells, layout: Layout, expected: Expected | None) -> int:
    """How many rows were left out. The `words` must be those of text columns only."""
    gaps = _gaps(cells)
    unlabelled = np.zeros(len(cells.rows), bool)
    if cells.labels:
        unlabelled = cells.labels.where(_marks(cells.labels, layout, expected).__contains__)
        if unlabelled.all() and expected and not expected.needs_labels:
            cells.labels, unlabelled = None, ~unlabelled  # a file to be predicted
    incomplete = unlabelled.copy()
    for rows in gaps.values():
        incomplete[rows] = True
    if not incomplete.any() or (layout.drop_missing and not incomplete.all()):
        return cells.keep(~incomplete)

    row = int(np.argmax(incomplete))
    if unlabelled[row] and cells.labels:
        first = f"{cells.place(row)}, column {cells.label_title}: the label is missing"
        if (mark := clean(cells.labels.texts[cells.labels.codes[row]])) and not expected:
            first += f", unless {quote(mark)} is a class; then list all the classes in --classes"
    else:
        first = f"{cells.place(row, next(k for k in gaps if row in gaps[k]))}: the value is missing"
    lines = cells.rows[incomplete]
    columns = sorted(gaps, key=lambda k: -len(gaps[k]))[:8]
    tally = ", ".join(f"{len(gaps[k]):,} in {cells.title(k)}" for k in columns)
    shown = ", ".join(map(str, lines[:LISTED_ROWS])) + ", ..." * (len(lines) > LISTED_ROWS)
    advice = f"Pass --drop-missing to leave out {cells.unit}{'s' * (len(lines) > 1)} {shown}"
    if incomplete.all():
        advice = "Leave out a column with --drop"
    raise ValueError(
        f"{first}. Incomplete rows: {len(lines):,} of {len(incomplete):,}"
        f"{f' ({tally})' if tally else ''}. {advice}"
    )


def _marks(labels: Coded, layout: Layout, expected: Expected | None) -> set[str]:
    """The labels that mark a gap, unless --classes or the model has them: NA is a continent too."""
    names = {text: clean(text) for text in labels.texts if clean(text) not in layout.classes}
    if expected:
        known = matched(names, layout, expected.classes.tolist())
        return {text for text in names if is_missing(text) and text not in known}
    words = {text for text in names if as_number(text) is None}
    if len(names) - len(words) > 1:  # among numbered classes, so does a stray word
        is_stray = labels.where(words.__contains__).sum() == 1 and len(labels.codes) >= 8
        return {x for x in words if is_stray or is_missing(x) or names[x] in ("inf", "-inf")}
    is_sign = len(names) <= 2 or "+" in names.values()
    marks = {mark.casefold() for mark in MARKS} | (set() if is_sign else {"-"})
    return {text for text in words if names[text].casefold() in marks}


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
        is_gap = np.isnan(values)
        if k in cells.words:
            marks = {""} if k in cells.categorical else MARKS
            is_gap &= ~cells.words[k].where(lambda text: text.strip() not in marks)  # noqa: B023
        if is_gap.any():
            gaps[k] = np.flatnonzero(is_gap)
    return gaps
