"""A table's columns by name and by position, and the wording that messages about them share."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence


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


def runs(numbers: Iterable[int]) -> str:
    """As a flag takes them: 1-3,7."""
    present = set(numbers)
    firsts = sorted(x for x in present if x - 1 not in present)
    lasts = sorted(x for x in present if x + 1 not in present)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def either(evidence: str, flags: dict[str, str]) -> str:
    """The refusal of a file that has several readings, with the flag for each."""
    choices = "; if ".join(f"{reading}, pass {flag}" for reading, flag in flags.items())
    return f"{evidence}. If {choices}"


def is_position(reference: str) -> bool:
    return re.fullmatch("-?[0-9]{1,9}|[0-9]{1,9}-[0-9]{1,9}", reference) is not None


class Columns:
    def __init__(
        self, width: int, names: Sequence[str] | None = None, row_names: Sequence[int] = ()
    ) -> None:
        self.width, self.row_names = width, row_names
        self.names = None if names is None else [clean(name) for name in names]
        self._by_name: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names or ()):
            self._by_name[name.casefold().removeprefix("# ") or str(index + 1)].append(index)

    def name(self, index: int) -> str:
        return self.names[index] if self.names else ""

    def title(self, index: int) -> str:
        return f"column {index + 1}" + f" ({quote(self.name(index))})" * bool(self.name(index))

    def reference(self, index: int) -> str:
        """The column as a flag would name it."""
        return self.name(index) if re.fullmatch(r"\w{1,40}", self.name(index)) else str(index + 1)

    def known_as(self, indices: Iterable[int]) -> Sequence[str] | Sequence[int]:
        if self.names is None and isinstance(indices, range):  # perhaps millions
            return range(indices.start + 1, indices.stop + 1)
        if self.names is None:
            return tuple(index + 1 for index in indices)
        return tuple(self.names[index] or str(index + 1) for index in indices)

    def named(self, name: str) -> int | None:
        """The column of this name. Letter case counts only where it tells two columns apart."""
        name = clean(name)
        alike = self._by_name.get(name.casefold().removeprefix("# "), [])
        found = [index for index in alike if self.name(index) == name] or alike
        if len(found) > 1:
            raise ValueError(
                f"columns {found[0] + 1} and {found[1] + 1} are both named {quote(name)}; "
                "rename one, or pass --no-header if the first row is a sample"
            )
        return found[0] if found else None

    def find(self, references: Iterable[str], flag: str) -> list[int]:
        """The columns that a flag gives by name, by position or as a range, in the file's order."""
        return sorted({index for text in references for index in self._find(text, flag)})

    def _find(self, reference: str, flag: str) -> Sequence[int]:
        if (index := self.named(reference)) is not None:
            return [index]
        if not is_position(reference):
            known = f"the columns are {listing(self.names)}" if self.names else "none has a name"
            raise ValueError(f"{flag}: no column is named {quote(reference)}; {known}")
        ends = [int(end) for end in re.split(r"\b-", reference)]
        if not all(1 <= abs(end) <= self.width for end in ends) or ends[0] > ends[-1]:
            raise ValueError(
                f"{flag} {reference}: columns count from 1 to {self.width}, or back from -1"
            )
        return range(ends[0] - 1, ends[-1]) if ends[0] > 0 else [self.width + ends[0]]
