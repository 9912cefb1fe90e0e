"""Weka's ARFF, dense or sparse, parsed by liac-arff."""

import re
from collections.abc import Iterator
from typing import Any

import arff

from reflin._io.formats.delimited import Samples
from reflin._io.formats.rows import Lines, Row
from reflin._io.formats.source import Stream
from reflin._io.layout import Expected, Layout
from reflin._io.limits import check_shape
from reflin._io.table.cells import Cells
from reflin._io.table.columns import Columns, quote

ATTRIBUTE = re.compile(r"""(?i)@attribute\s+("[^"]*"|'(?:\\.|[^'])*'|[^\s{]+)\s*(.*)""")
SCALAR = re.compile(r"(?i)(numeric|real|integer|string|date)\b")


def parse_arff(
    stream: Stream, layout: Layout, expected: Expected | None, as_written: bool
) -> Cells:
    lines = Lines(stream, layout)
    line, text = 0, ""

    def texts() -> Iterator[str]:
        nonlocal line, text
        for line, text in lines:  # noqa: B007
            yield _declaration(text.strip()) if text.lstrip().startswith("@") else text

    def rows(data: Any) -> Iterator[Row]:
        for count, values in enumerate(data, start=1):
            check_shape((max(count, lines.count - len(attributes)), len(attributes)))
            yield Row(line, ["" if value is None else value for value in values])

    try:
        document = arff.load(texts(), return_type=arff.DENSE_GEN)
        attributes = document["attributes"]
        columns = Columns(len(attributes), [name for name, _ in attributes])
        cells = Samples(columns, layout, expected, as_written).read(rows(document["data"]))
    except arff.ArffException as error:
        causes = {
            arff.BadNominalValue: "holds a value that its attribute does not list",
            arff.BadDataFormat: "does not have one value for each attribute",
            arff.BadAttributeName: "repeats a name",
            arff.BadAttributeType: "is not of a type that reflin reads",
        }
        cause = causes.get(type(error), "is not valid here")
        raise ValueError(f"line {line} of the ARFF file, {quote(text.strip())}, {cause}") from None
    kinds = (attributes[column][1] for column in cells.roles.features)
    cells.categorical = {feature for feature, kind in enumerate(kinds) if isinstance(kind, list)}
    cells.blank_rows, cells.ignored_lines = lines.blank, lines.ignored
    return cells


def _declaration(text: str) -> str:
    """Ask for each number as text: the library would cut 1.5 to 1 in an integer attribute."""
    if text.lower().startswith("@relation"):
        return "@relation data"
    if not (match := ATTRIBUTE.match(text)):
        return text
    name, kind = match.groups()
    if kind.startswith("{") and "}" in kind:
        return f"@attribute {name} {kind[: kind.rindex('}') + 1]}"
    return f"@attribute {name} {'string' if SCALAR.match(kind) else 'unknown'}"
