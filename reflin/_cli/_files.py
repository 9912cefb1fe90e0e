"""Data files as the commands read them: alone, or matched to a model or a training file."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reflin._io.layout import Expected, Layout, Table
from reflin._io.read import read_table as read

Files = Path | Sequence[Path]  # one, or one for each class


def read_for(model: Any, path: Path, layout: Layout) -> Table:
    expected = Expected(model._width, model.feature_names, model.classes, needs_labels=False)
    reading = model._reading or expected.reading
    return read(path, layout, expected=dataclasses.replace(expected, reading=reading))


def read_test(files: Files, layout: Layout, train: Table) -> Table:
    """Refuses more training rows among the test rows than chance explains."""
    features, classes = (train.X.shape[1], train.feature_names), np.unique(train.labels)
    test = read(files, layout, expected=Expected(*features, classes, True, train.reading))
    ours, theirs = _fingerprints(train), _fingerprints(test)
    known = set(ours)
    shared = sum(row in known for row in theirs)
    chance = 3 * (1 - len(known) / len(ours))  # data of few values repeats its own rows too
    is_many = shared > (0.1 + chance) * len(theirs) and shared >= min(10, len(theirs), len(ours))
    if is_many or sorted(ours) == sorted(theirs):
        raise ValueError(
            f"--test: {shared:,} of its {len(theirs):,} rows are training rows, so they are not "
            "held out. Give other rows or --test-sheet, or use --cv; reflin predict scores any file"
        )
    note = f"Rows that equal a training row: {shared:,}"
    return dataclasses.replace(test, notes=(*test.notes, note)) if shared else test


def _fingerprints(table: Table) -> list[int]:
    """Equal for equal rows, be they dense or sparse and of whichever type."""
    prints = []
    for row, label in zip(table.X, table.labels.tolist(), strict=True):
        places, values = (row.indices, row.data) if hasattr(row, "nnz") else (None, row)
        filled = values.nonzero()[0]
        places = filled if places is None else places[filled]
        parts = places.astype("int64").tobytes(), values[filled].astype(float).tobytes()
        prints.append(hash((*parts, str(label))))
    return prints
