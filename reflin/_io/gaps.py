"""Missing values: every row that has one is left out on request, or else named."""

import numpy as np

from reflin._io.cells import Cells
from reflin._io.columns import listing
from reflin._io.labels import missing_labels
from reflin._io.layout import Expected, Layout
from reflin._io.numbers import MARKS

LISTED_ROWS = 100


def drop_incomplete(cells: Cells, layout: Layout, expected: Expected | None) -> int:
    """How many rows were left out. The `words` must be those of text columns only."""
    gaps = _gaps(cells)
    unlabelled = np.zeros(len(cells.rows), bool)
    if cells.labels:
        certain, likely = missing_labels(cells.labels.texts, layout, expected)
        unlabelled = cells.labels.where(
            (certain | likely if layout.drop_missing else certain).__contains__
        )
        if likely and not layout.drop_missing:
            cells.warnings.append(
                f"{listing(sorted(likely))} is read as a class, in "
                f"{cells.labels.where(likely.__contains__).sum():,} of the rows. If it marks a "
                "missing label, pass --drop-missing"
            )
        if unlabelled.all() and expected and not expected.needs_labels:
            cells.labels, unlabelled = None, ~unlabelled  # a file to be predicted
    incomplete = unlabelled.copy()
    for rows in gaps.values():
        incomplete[rows] = True
    if not incomplete.any() or (layout.drop_missing and not incomplete.all()):
        return cells.keep(~incomplete)

    row = int(np.argmax(incomplete))
    if unlabelled[row]:
        first = f"{cells.place(row)}, column {cells.label_title}: the label is missing"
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
