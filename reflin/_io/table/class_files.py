"""A file for each class, whose name is the label."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from reflin._io.layout import Expected
from reflin._io.table.cells import Cells
from reflin._io.table.coded import Coded
from reflin._io.table.columns import listing


def class_names(paths: Sequence[Path], expected: Expected | None) -> list[str]:
    """Each name without its ending. For a model it need only hold a class, as boys_test does."""
    names = [re.sub(r"(?i)(\.[a-z]\w*)?(\.(gz|bz2|xz))?$", "", path.name) for path in paths]
    for label in map(str, expected.classes.tolist()) if expected else ():
        stem = re.sub(r"(?i)[\W_]?train(ing)?[\W_]?", "", label)
        within = re.compile(rf"(?i)(test[\W_]?)?{re.escape(stem)}([\W_]?test)?")
        names = [label if within.fullmatch(name) else name for name in names]
    if not expected and len({re.sub("(?i)train(ing)?|test", "", x) for x in names}) < len(names):
        raise ValueError(
            f"each file is a class, and needs a name of its own, unlike {listing(paths)}. "
            "Give held-out data with --test"
        )
    return names


def join(parts: Sequence[Cells], paths: Sequence[Path], names: list[str]) -> Cells:
    first, sizes = parts[0], [len(part.rows) for part in parts]
    for path, part in zip(paths, parts, strict=True):
        if not isinstance(part.X, np.ndarray) or part.first_index is not None:
            raise ValueError(f"{path}: a file for one class cannot be sparse or LIBSVM")
        if part.X.shape[1] != first.X.shape[1] or part.names != first.names:
            mine, theirs = (listing(x.columns.known_as(x.roles.features)) for x in (part, first))
            raise ValueError(f"{path} has the columns {mine}, but {paths[0]} has {theirs}")
    origins, written = np.repeat(range(len(parts)), sizes), [x.written for x in parts if x.written]
    if 0 < len(written) < len(parts):
        raise ValueError("the files must all be text, or all be binary")
    return replace(
        first,
        X=np.concatenate([part.X for part in parts]),
        rows=np.concatenate([part.rows for part in parts]),
        files=Coded([*map(str, paths)], origins),
        labels=Coded.join([Coded(names, origins)]),
        label_name="the names of the files",
        words={
            k: Coded.join([x.words.get(k, Coded.empty(len(x.rows))) for x in parts])
            for k in {k for part in parts for k in part.words}
        },
        written=Coded.join(written) if written else None,
        blank_rows=sum(part.blank_rows for part in parts),
        ignored_lines=sum(part.ignored_lines for part in parts),
        notes=[f"{path}: {note}" for path, x in zip(paths, parts, strict=True) for note in x.notes],
    )
