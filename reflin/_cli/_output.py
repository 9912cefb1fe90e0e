"""Printing: plain lines, tables and JSON. Text from a user's file is never read as markup."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

    from reflin._io.layout import Table

FORMULA = re.compile(r"[\t\r]|\s*([=@]|[-+](?![-+]*\Z|\d+\.?\d*\Z))")  # a sign or a number is none
# Controls, line breaks, and the marks that turn the rest of a line round.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
LISTED_COLUMNS, LARGEST = 12, sys.float_info.max
SKIPPED = {
    "blank_rows": ("blank row", ""),
    "ignored_lines": ("ignored line", ""),
    "other_class_rows": ("row", " of other classes"),
    "incomplete_rows": ("row", " with missing values"),
}
UNLIMITED_WIDTH = 10**6  # a table may wrap in a narrow terminal, but never loses a digit


def printable(text: object) -> str:
    """Text with escapes for control characters and for what the output's encoding lacks."""
    escaped = UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)


def inert(label: object) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_risky = isinstance(label, str) and FORMULA.match(label)
    return f"'{label}" if is_risky else str(label)


def console(*, stderr: bool = False, width: int | None = None) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def note(*lines: str) -> None:
    """On standard error, which --json leaves free."""
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def print_table(
    headers: Sequence[object],
    rows: Iterable[Sequence[object]],
    *,
    text_columns: int = 1,
    stderr: bool = False,
) -> None:
    """The first `text_columns` are set to the left, and the rest, numbers, to the right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, header in enumerate(headers):
        lines = header if isinstance(header, tuple) else (header,)  # a tuple stacks its words
        title = Text("\n".join(map(printable, lines)))
        table.add_column(title, justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console(stderr=stderr, width=UNLIMITED_WIDTH).print(table)


def print_json(document: Any) -> None:
    """Strict JSON: arrays become lists, and a number that is not finite becomes null."""
    print(json.dumps(plain(document), allow_nan=False))


def plain(value: Any) -> Any:
    """Lists and floats in place of arrays and fractions, and None for what no float holds."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float | Fraction):
        return float(value) if -LARGEST <= value <= LARGEST else None
    return value


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def errors_text(errors: int | None, total: int) -> str:
    return "-" if errors is None else f"{errors:,} of {total:,} ({errors / total:.2%})"


def scored(classes: Any, labels: Any, predicted: Any) -> tuple[int, list[list[int]]]:
    """The errors, and the confusion matrix: true classes down and predicted across."""
    pairs, names = Counter(zip(labels.tolist(), predicted.tolist(), strict=True)), classes.tolist()
    errors = len(labels) - sum(pairs[name, name] for name in names)
    return errors, [[pairs[true, guess] for guess in names] for true in names]


def print_confusion(
    title: str, classes: Any, errors: int, counts: Any, stderr: bool = False
) -> None:
    (note if stderr else say)("", f"{title}: {errors_text(errors, sum(map(sum, counts)))}", "")
    rows = [[x, *(f"{n:,}" for n in row)] for x, row in zip(classes, counts, strict=True)]
    print_table(["true \\ predicted", *classes], rows, stderr=stderr)


def reading_json(table: "Table") -> dict[str, Any]:
    """What was read from a file and what was not, for --json."""
    return {
        "rows": len(table.rows),
        "header": table.has_header,
        "features": table.columns,
        "label": table.label_column,
        "unused_columns": table.unused_columns,
        **{kind: table.skipped[kind] for kind in SKIPPED},
        "notes": table.notes,
    }


def reading_lines(table: "Table") -> list[str]:
    """The same account in words."""
    counts = ((table.skipped[kind], *words) for kind, words in SKIPPED.items())
    skipped = [counted(count, noun) + rest for count, noun, rest in counts if count]
    header = " under a header" if table.has_header else ""
    lines = [
        f"Read {counted(len(table.rows), 'row')}{header}; skipped {', '.join(skipped) or 'none'}.",
        f"Features ({len(table.columns):,}): {_columns(table.columns)}",
    ]
    if table.label_column is not None:
        number = "column " if isinstance(table.label_column, int) else ""
        lines.append(f"Label: {number}{table.label_column}")
    if table.unused_columns:
        lines.append(f"Left out: {_columns(table.unused_columns)}")
    return lines + [f"{note}." for note in table.notes]


def _columns(columns: Sequence[Any]) -> str:
    from reflin._io.table.columns import runs

    if isinstance(columns[0], str):
        if len(columns) > LISTED_COLUMNS:
            columns = [*columns[: LISTED_COLUMNS - 1], "...", columns[-1]]
        return ", ".join(columns)
    if len(columns) > 1 and columns[-1] - columns[0] + 1 == len(columns):
        return f"columns {columns[0]}-{columns[-1]}"
    return f"column{'s' * (len(columns) > 1)} {runs(columns)}"
