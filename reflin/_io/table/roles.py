"""Which columns are features and which is the label: by flags, else by names, else by places."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from reflin._io.layout import Expected, Layout
from reflin._io.table.columns import Columns, listing

LABEL_NAME = re.compile(
    r"(?i)((true|class|target)[\W_]?)?(labels?|class(es)?|targets?|outcome)([\W_]?(id|name))?"
    "|klasse|classe|clase|класс|类别|标签"
)
# These often name the labels, and sometimes a feature.
LIKELY_LABEL_NAME = re.compile(
    r"(?i)(.*[\W_])?(diagnosis|species|survived|response|result|category|kind|digit|label|class)"
    r"|(label|class|target)[\W_].*"
)

Basis = Literal["flag", "name", "place", "guess"]


class Roles(NamedTuple):
    """Positions from 0."""

    features: Sequence[int]
    label: int | None
    basis: Basis  # of the label. A guess is the last of one column more than a model takes
    one_hot_labels: int = 0  # so many of the last "features" are the labels, a column to a class


def assign(
    columns: Columns, layout: Layout, expected: Expected | None, labels_apart: bool = False
) -> Roles:
    has_label = not (labels_apart or layout.labels_apart)
    flagged = columns.find([layout.label] if has_label and layout.label else [], "--label")
    listed = columns.find(layout.features, "--features")
    aside = {*columns.find(layout.drop, "--drop"), *columns.row_names, *flagged}
    offered = _without(listed or range(columns.width), aside)
    # The columns in which the labels are yet to be found.
    free = _without(range(columns.width), {*aside, *listed}) if has_label and not flagged else []
    if not expected:
        features, label, basis, _ = _of_training(columns, offered, free)
    elif expected.column_names and columns.names:
        features, label, basis, _ = _by_names(columns, offered, free, expected)
    else:
        features, label, basis, _ = _by_places(columns, offered, free, expected)
    features = features if label is None else _without(features, {label})

    if expected and len(features) != expected.column_count:
        raise ValueError(
            f"the model takes {expected.column_count} features, but the file has "
            f"{len(features)} columns for them. Set other columns aside with --label and --drop"
        )
    if not features:
        raise ValueError(
            "a label and at least one other column are needed. "
            "If the columns were not told apart, name their separator with --delimiter"
        )
    if has_label and label is None and not flagged and (not expected or expected.needs_labels):
        raise ValueError("there is no column of labels; name it with --label")
    for index in features if columns.names else ():
        if not (columns.name(index) or listed):
            raise ValueError(
                f"column {index + 1} has no name. Name it, or, if it is a row index, "
                f"leave it out with --drop {index + 1}"
            )
        columns.named(columns.name(index))  # refuses a name that stands twice
    if len(flagged) > 1:
        return Roles([*features, *flagged], None, "flag", len(flagged))
    return Roles(features, flagged[0], "flag") if flagged else Roles(features, label, basis)


def named_labels(columns: Columns, among: Sequence[int]) -> list[int]:
    """The columns whose names call them the labels. A y does so at an end, with no x beside it."""
    if not (columns.names and among):
        return []
    if found := [index for index in among if LABEL_NAME.fullmatch(columns.name(index))]:
        return found
    names = [name.casefold() for name in columns.names]
    if "x" in names or LIKELY_LABEL_NAME.fullmatch(names[among[-1]]):
        return []
    return [index for index in sorted({among[0], among[-1]}) if names[index] == "y"]


def _of_training(columns: Columns, offered: Sequence[int], free: Sequence[int]) -> Roles:
    ids = {index for index in free if columns.name(index).casefold() == "id"}
    free, others = _without(free, ids), _without(offered, ids)
    if named := named_labels(columns, free):
        return Roles(offered, named[-1], "name")
    is_clear = len(free) == 1 or (free and others and free[-1] >= others[-1])
    return Roles(offered, free[-1] if is_clear else None, "place")


def _by_names(
    columns: Columns, offered: Sequence[int], free: Sequence[int], expected: Expected
) -> Roles:
    found = {name: columns.named(name) for name in expected.column_names or ()}
    available = set(offered)
    if missing := [name for name, index in found.items() if index not in available]:
        raise ValueError(
            f"the model needs columns named {listing(missing)}; "
            f"the file offers {listing(columns.known_as(offered))}"
        )
    features = [index for index in found.values() if index is not None]
    if len(set(features)) < len(found):
        raise ValueError(f"the model needs a column for each of {listing(found)}")
    spare, trained = _without(free, set(features)), expected.reading
    name = trained.label_name and trained.label_name.casefold()
    choices = [
        *(i for i in spare if columns.name(i).casefold() == name),
        *named_labels(columns, spare),
        *(spare if expected.needs_labels and len(spare) == 1 else ()),
        trained.label if expected.needs_labels and columns.width == trained.width else None,
    ]
    return Roles(features, next((index for index in choices if index in spare), None), "name")


def _by_places(
    columns: Columns, offered: Sequence[int], free: Sequence[int], expected: Expected
) -> Roles:
    """A file as wide as the training file is read as that was, where flags leave a choice."""
    trained, count = expected.reading, expected.column_count
    if columns.width == trained.width and set(columns.row_names) <= set(trained.dropped):
        if len(offered) > count:
            offered = _without(offered, trained.dropped)
        if trained.label in free and (len(offered) > count or trained.label not in offered):
            return Roles(offered, trained.label, "place")
    if free and len(offered) == count + 1:
        return Roles(offered, free[-1], "guess")
    spare = _without(free, set(offered))
    return Roles(offered, spare[-1] if spare and expected.needs_labels else None, "place")


def _without(indices: Sequence[int], unwanted: Collection[int]) -> Sequence[int]:
    return [index for index in indices if index not in unwanted] if unwanted else indices
