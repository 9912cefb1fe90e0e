"""Which columns are features, and which is the label."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reflin._io.layout import Expected, Layout


class Roles(NamedTuple):
    """Positions from 0."""

    features: list[int]
    label: int | None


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
    def __init__(self, width: int, names: Sequence[str] | None = None) -> None:
        self.width = width
        self.names = None if names is None else [clean(name) for name in names]
        self._by_name: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names or ()):
            self._by_name[name.casefold()].append(index)

    def title(self, index: int) -> str:
        name = f" ({quote(self.names[index])})" if self.names and self.names[index] else ""
        return f"column {index + 1}{name}"

    def known_as(self, indices: Iterable[int]) -> tuple[str, ...] | tuple[int, ...]:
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
                "rename one"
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

    def kept(self, layout: Layout) -> list[int]:
        dropped = {self.find(reference, "--drop") for reference in layout.drop}
        return [index for index in range(self.width) if index not in dropped]

    def roles(self, layout: Layout, expected: Expected | None) -> Roles:
        kept = self.kept(layout)
        label = None if layout.label is None else self.find(layout.label, "--label")
        if expected and expected.feature_names and self.names:
            features = self._matching(expected.feature_names, kept, label)
            spare = sorted(set(kept) - set(features))
            if label is None and expected.needs_labels:
                if not spare:
                    raise ValueError("there is no column of labels")
                same_name = self.named(expected.label_name) if expected.label_name else None
                label = same_name if same_name in spare else spare[-1]
            return Roles(features, label)
        if label is None and kept and (not expected or len(kept) == expected.feature_count + 1):
            label = kept[-1]
        features = [index for index in kept if index != label]
        if expected:
            check_feature_count(len(features), expected)
            if expected.needs_labels and label is None:
                raise ValueError("there is no column of labels")
        if not features:
            raise ValueError(
                "a label and at least one other column are needed. "
                "If the columns were not told apart, name their separator with --delimiter"
            )
        self._check_names(features)
        return Roles(features, label)

    def _matching(self, wanted: Sequence[str], kept: list[int], label: int | None) -> list[int]:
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

    def _check_names(self, features: list[int]) -> None:
        if self.names is None:
            return
        for index in features:
            if not self.names[index]:
                raise ValueError(
                    f"column {index + 1} has no name. Name it, or, if it is a row index, "
                    f"leave it out with --drop {index + 1}"
                )
            self.named(self.names[index])  # refuses a name that stands twice


def check_feature_count(count: int, expected: Expected) -> None:
    if count != expected.feature_count:
        raise ValueError(
            f"the model takes {expected.feature_count} features, but the file has {count} "
            "columns for them. Set other columns aside with --label and --drop"
        )
