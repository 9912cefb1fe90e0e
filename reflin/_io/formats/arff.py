"""Weka's ARFF, dense or sparse, parsed by liac-arff."""

import re
from collections.abc import Iterator

import arff

from reflin._io.formats.delimited import fill
from reflin._io.formats.rows import Row, count_lines, read_lines
from reflin._io.formats.source import Stream
from reflin._io.layout import Request
from reflin._io.limits import check_shape
from reflin._io.table.cells import Cells
from reflin._io.table.columns import Columns, quote

ATTRIBUTE = re.compile(r"""(?i)@attribute\s+("[^"]*"|'(?:\\.|[^'])*'|[^\s{]+)\s*(.*)""")
SCALAR = re.compile(r"(?i)(numeric|real|integer|string|date)\b")
CAUSES = {
    arff.BadNominalValue: "holds a value that its attribute does not list",
    arff.BadDataFormat: "does not have one value for each attribute",
    arff.BadAttributeName: "repeats a name",
    arff.BadAttributeType: "is not of a type that reflin reads",
}


def parse_arff(stream: Stream, request: Request) -> Cells:
    line, text, lines = 0, "", count_lines(stream)

    def texts() -> Iterator[str]:
        nonlocal line, text
        for line, text in read_lines(stream, request):  # noqa: B007
            yield _declaration(text.strip()) if text.lstrip().startswith("@") else text

    def rows() -> Iterator[Row]:
        for count, values in enumerate(document["data"], start=1):
            check_shape((max(count, lines - len(names)), len(names)))
            yield Row(line, ["" if value is None else value for value in values])

    try:
        document = arff.load(texts(), return_type=arff.DENSE_GEN)
        names, kinds = zip(*document["attributes"], strict=True)
        fill(cells := Cells(Columns(len(names), names), request), rows())
    except arff.ArffException as error:
        cause = CAUSES.get(type(error), "is not valid here")
        raise ValueError(f"line {line} of the ARFF file, {quote(text.strip())}, {cause}") from None
    cells.categorical = {k for k, i in enumerate(cells.features) if isinstance(kinds[i], list)}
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
