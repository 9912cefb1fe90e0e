"""Which columns are features and which is the label: by flags, else by names, else by places."""

import re
from collections.abc import Collection, Sequence

from reflin._io.layout import Expected, Request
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

Places = Sequence[int]  # of columns, from 0
Found = tuple[Places, int | None, str]  # the features, the label, and what showed it


def assign(columns: Columns, request: Request) -> tuple[Places, list[int], str]:
    """The places of the features and of the labels, and what showed the labels.

    That is a "flag", a "name", their "place", or a "guess": the last of one column more than a
    model takes. Labels take several columns only if they are one-hot.
    """
    expected, has_label = request.expected, not request.labels_apart
    flagged = columns.find([request.label] if has_label and request.label else [], "--label")
    listed = columns.find(request.features, "--features")
    aside = {*columns.find(request.drop, "--drop"), *columns.row_names, *flagged}
    offered = _without(listed or range(columns.width), aside)
    # The columns in which the labels are yet to be found.
    free = _without(range(columns.width), {*aside, *listed}) if has_label and not flagged else []
    if not expected:
        features, label, basis = _of_training(columns, offered, free)
    else:
        match = _by_names if expected.column_names and columns.names else _by_places
        features, label, basis = match(columns, offered, free, expected)
    labels = flagged if label is None else [label]
    features = _without(features, labels)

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
    if has_label and request.needs_labels and not labels:
        raise ValueError("there is no column of labels; name it with --label")
    for index in features if columns.names else ():
        if not (columns.name(index) or listed):
            raise ValueError(
                f"column {index + 1} has no name. Name it, or, if it is a row index, "
                f"leave it out with --drop {index + 1}"
            )
        columns.named(columns.name(index))  # refuses a name that stands twice
    return features, labels, "flag" if flagged else basis


def named_labels(columns: Columns, among: Places) -> list[int]:
    """The columns whose names call them the labels. A y does so at an end, with no x beside it."""
    if not (columns.names and among):
        return []
    if found := [index for index in among if LABEL_NAME.fullmatch(columns.name(index))]:
        return found
    names = [name.casefold() for name in columns.names]
    if "x" in names or LIKELY_LABEL_NAME.fullmatch(names[among[-1]]):
        return []
    return [index for index in sorted({among[0], among[-1]}) if names[index] == "y"]


def _of_training(columns: Columns, offered: Places, free: Places) -> Found:
    ids = {index for index in free if columns.name(index).casefold() == "id"}
    free, others = _without(free, ids), _without(offered, ids)
    if named := named_labels(columns, free):
        return offered, named[-1], "name"
    is_clear = len(free) == 1 or (free and others and free[-1] >= others[-1])
    return offered, free[-1] if is_clear else None, "place"


def _by_names(columns: Columns, offered: Places, free: Places, expected: Expected) -> Found:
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
    return features, next((index for index in choices if index in spare), None), "name"


def _by_places(columns: Columns, offered: Places, free: Places, expected: Expected) -> Found:
    """A file as wide as the training file is read as that was, where flags leave a choice."""
    trained, count = expected.reading, expected.column_count
    if columns.width == trained.width and set(columns.row_names) <= set(trained.dropped):
        if len(offered) > count:
            offered = _without(offered, trained.dropped)
        if trained.label in free and (len(offered) > count or trained.label not in offered):
            return offered, trained.label, "place"
    if free and len(offered) == count + 1:
        return offered, free[-1], "guess"
    spare = _without(free, set(offered))
    return offered, spare[-1] if spare and expected.needs_labels else None, "place"


def _without(indices: Places, unwanted: Collection[int]) -> Places:
    return [index for index in indices if index not in unwanted] if unwanted else indices
