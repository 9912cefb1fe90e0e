"""Data files as the commands read them: with each doubt told, and matched to a model."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflin._cli._output import note

if TYPE_CHECKING:
    from reflin._io.layout import Layout, Table


def read(path: Path, layout: "Layout", **options: Any) -> "Table":
    from reflin._io.table import read_table

    table = read_table(path, layout, **options)
    for warning in table.warnings:
        note(f"Warning ({path}): {warning}")
    return table


def read_test(path: Path, layout: "Layout", train: "Table") -> "Table":
    import numpy as np

    from reflin._io.layout import Expected

    expected = Expected(
        feature_count=train.X.shape[1],
        feature_names=train.feature_names,
        classes=np.unique(train.labels),
        needs_labels=True,
        label_name=str(train.label_column) if train.has_header else None,
        reading=train.reading,
    )
    return read(path, layout, expected=expected)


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
