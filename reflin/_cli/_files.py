"""Data files as the commands read them: alone, or matched to a model or a training file."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reflin._io.layout import Layout, Table

Files = Path | Sequence[Path]  # one, or one for each class


def read(files: Files, layout: "Layout", **options: Any) -> "Table":
    from reflin._io.read import read_table

    return read_table(files, layout, **options)


def read_test(files: Files, layout: "Layout", train: "Table") -> "Table":
    import numpy as np

    from reflin._io.layout import Expected

    expected = Expected(
        feature_count=train.X.shape[1],
        feature_names=train.feature_names,
        classes=np.unique(train.labels),
        needs_labels=True,
        reading=train.reading,
    )
    return _held_out(read(files, layout, expected=expected), train)


def _held_out(test: "Table", train: "Table") -> "Table":
    """Refuses more training rows among the test rows than chance explains."""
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


def _fingerprints(table: "Table") -> list[int]:
    """Equal for equal rows, be they dense or sparse and of whichever type."""
    prints = []
    for row, label in zip(table.X, table.labels.tolist(), strict=True):
        places, values = (row.indices, row.data) if hasattr(row, "nnz") else (None, row)
        filled = values.nonzero()[0]
        places = filled if places is None else places[filled]
        parts = places.astype("int64").tobytes(), values[filled].astype(float).tobytes()
        prints.append(hash((*parts, str(label))))
    return prints


def read_for(model: Any, path: Path, layout: "Layout") -> "Table":
    import numpy as np

    from reflin._core.reading import Reading
    from reflin._io.layout import Expected

    expected = Expected(
        feature_count=model._width,
        feature_names=model.feature_names,
        classes=np.asarray(model.classes),
        needs_labels=False,
        reading=model._reading or Reading(),
    )
    return read(path, layout, expected=expected)


def fitted_on(model: Any, train: "Table") -> Any:
    """The model, knowing how its file was read."""
    return dataclasses.replace(model, _reading=train.reading)
