"""Which columns are features, and which is the label."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from reflin._io.layout import Expected, Layout


class Roles(NamedTuple):
    """Positions from 0."""

    features: Sequence[int]
    label: int | None
    is_guess: bool = False  # the label is only the last of one column more than a model takes


def clean(text: str) -> str:
    """Text without its padding, and with accents stored in one way."""
    return unicodedata.normalize("NFC", text.strip())


def quote(text: object) -> str:
    """A cell or a name, fit for a one-line message."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(items: Iterable[object], limit: int = 8) -> str:
    shown = [quote(item) for item in items]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def is_position(reference: str) -> bool:
    return re.fullmatch("-?[0-9]{1,9}", reference) is not None


class Columns:
    def __init__(
        self, width: int, names: Sequence[str] | None = None, row_names: Sequence[int] = ()
    ) -> None:
        self.width, self.row_names = width, row_names
        self.names = None if names is None else [clean(name) for name in names]
        self._by_name: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names or ()):
            self._by_name[name.casefold()].append(index)

    def title(self, index: int) -> str:
        name = f" ({quote(self.names[index])})" if self.names and self.names[index] else ""
        return f"column {index + 1}{name}"

    def reference(self, index: int) -> str:
        """The column as a flag would name it."""
        is_plain = self.names and re.fullmatch(r"\w{1,40}", self.names[index])
        return self.names[index] if self.names and is_plain else str(index + 1)

    def known_as(self, indices: Iterable[int]) -> Sequence[str] | Sequence[int]:
        if self.names is None and isinstance(indices, range):  # perhaps millions
            return range(indices.start + 1, indices.stop + 1)
        if self.names is None:
            return tuple(index + 1 for index in indices)
        return tuple(self.names[index] or str(index + 1) for index in indices)

    def named(self, name: str) -> int | None:
        """The column of this name. Letter case counts only where it tells two columns apart."""
        name = clean(name)
        alike = self._by_name.get(name.casefold(), [])
        found = [index for index in alike if self.names and self.names[index] == name] or alike
        if len(found) > 1:
            raise ValueError(
                f"columns {found[0] + 1} and {found[1] + 1} are both named {quote(name)}; "
                "rename one, or pass --no-header if the first row is a sample"
            )
        return found[0] if found else None

    def find(self, reference: str, flag: str) -> int:
        index = self.named(reference)
        if index is not None:
            return index
        if not is_position(reference):
            known = f"the columns are {listing(self.names)}" if self.names else "none has a name"
            raise ValueError(f"{flag}: no column is named {quote(reference)}; {known}")
        position = int(reference)
        if not 1 <= abs(position) <= self.width:
            raise ValueError(
                f"{flag} {position}: columns count from 1 to {self.width}, or back from -1"
            )
        return position - 1 if position > 0 else self.width + position

    def kept(self, layout: Layout) -> Sequence[int]:
        dropped = {self.find(reference, "--drop") for reference in layout.drop}
        return _without(range(self.width), dropped | set(self.row_names))

    def roles(self, layout: Layout, expected: Expected | None, labels_apart: bool = False) -> Roles:
        kept = self.kept(layout)
        has_label = not (labels_apart or layout.label_file)
        label = (
            self.find(layout.label, "--label") if has_label and layout.label is not None else None
        )
        if not expected:
            roles = Roles(kept, kept[-1] if has_label and label is None and kept else label)
        elif expected.column_names and self.names:
            roles = self._by_names(kept, label, expected)
        else:
            roles = self._by_places(kept, label, has_label, expected)
        label = roles.label if has_label else None
        features = _without(roles.features, {label})
        if expected and len(features) != expected.column_count:
            raise ValueError(
                f"the model takes {expected.column_count} features, but the file has "
                f"{len(features)} columns for them. Set other columns aside with --label and --drop"
            )
        if expected and expected.needs_labels and has_label and label is None:
            raise ValueError("there is no column of labels")
        if not features:
            raise ValueError(
                "a label and at least one other column are needed. "
                "If the columns were not told apart, name their separator with --delimiter"
            )
        self._check_names(features)
        return Roles(features, label, roles.is_guess)

    def _by_names(self, kept: Sequence[int], label: int | None, expected: Expected) -> Roles:
        features = self._matching(expected.column_names or (), kept, label)
        spare = _without(kept, set(features))
        if label is None and expected.needs_labels and spare:
            same_name = self.named(expected.label_name) if expected.label_name else None
            label = same_name if same_name in spare else spare[-1]
        return Roles(features, label)

    def _by_places(
        self, kept: Sequence[int], label: int | None, has_label: bool, expected: Expected
    ) -> Roles:
        """A file as wide as the training file is read as that was, where flags leave a choice."""
        trained, count = expected.reading, expected.column_count
        if self.width == trained.width and set(self.row_names) <= set(trained.dropped):
            if len(kept) - (label is not None) > count:
                kept = _without(kept, set(trained.dropped))
            if label is None and len(kept) > count and trained.label in kept:
                return Roles(kept, trained.label)
        if label is None and has_label and len(kept) == count + 1:
            return Roles(kept, kept[-1], is_guess=True)
        return Roles(kept, label)

    def _matching(self, wanted: Sequence[str], kept: Sequence[int], label: int | None) -> list[int]:
        found = {name: self.named(name) for name in wanted}
        available = set(kept) - {label}
        if missing := [name for name, index in found.items() if index not in available]:
            raise ValueError(
                f"the model needs columns named {listing(missing)}; "
                f"the file offers {listing(self.known_as(sorted(available)))}"
            )
        indices = [index for index in found.values() if index is not None]
        if len(set(indices)) < len(wanted):
            raise ValueError(f"the model needs a column for each of {listing(wanted)}")
        return indices

    def _check_names(self, features: Sequence[int]) -> None:
        if self.names is None:
            return
        for index in features:
            if not self.names[index]:
                raise ValueError(
                    f"column {index + 1} has no name. Name it, or, if it is a row index, "
                    f"leave it out with --drop {index + 1}"
                )
            self.named(self.names[index])  # refuses a name that stands twice


def _without(indices: Sequence[int], unwanted: Set[int | None]) -> Sequence[int]:
    return [index for index in indices if index not in unwanted] if unwanted - {None} else indices
