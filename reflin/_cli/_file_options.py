"""The flags that describe a data file. `file_options` hands a command one `layout`."""

import re
from typing import Any

import click

from reflin._cli._help import section
from reflin._cli._options import INPUT_FILE, bundle, comma_separated, switch
from reflin._io.layout import Layout


def _lines(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Any:
    ranges = []
    for part in comma_separated(ctx, param, values):
        match = re.fullmatch(r"([1-9]\d{0,15})(?:-(\d{1,16}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise click.BadParameter(f"{part!r} is not a line from 1, or a range such as 1-3")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(ranges)


def _delimiter(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    text = {"tab": "\t", r"\t": "\t", "space": " "}.get(text or "", text)
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab or space")
    return text


def _names(help: str, metavar: str = "COLUMN,...") -> dict[str, Any]:
    return {"help": help, "metavar": metavar, "multiple": True, "callback": comma_separated}


_FLAGS: dict[str, dict[str, Any]] = {
    "--label": {
        "help": "The column of labels, by name or by position from 1; or a range of one-hot "
        "columns.  [default: a column named like 'label' or 'class', or else the last]",
        "metavar": "COLUMN",
    },
    "--features": _names("Use only these columns, such as 2-5,age; or this array of samples."),
    "--drop": _names("Leave out these columns."),
    "--classes": _names("Keep only the rows of these classes.", "LABEL,..."),
    "--merge-labels/--no-merge-labels": switch("Whether Setosa and setosa are one class."),
    "--header/--no-header": switch("Whether the first row names the columns."),
    "--delimiter": {
        "help": "A character, tab or space, between the cells.",
        "callback": _delimiter,
    },
    "--decimal-comma/--no-decimal-comma": switch("Whether 1,5 is one and a half."),
    "--encoding": {"help": "The encoding of a text file.  [default: utf-8]"},
    "--ignore-lines": _names("Leave out lines, such as 1-3,154.", "LINES") | {"callback": _lines},
    "--label-file": {"help": "The labels, if they have a file of their own.", "type": INPUT_FILE},
    "--drop-missing": switch("Leave out the rows that lack a value or a label."),
    "--one-hot": switch("Turn a column of text into a feature of 0 or 1 for each of its values."),
    "--sheet": {"help": "The sheet of a workbook.", "metavar": "NAME"},
    "--first-index": {
        "help": "In a LIBSVM file to be scored, the index of the model's first feature.",
        "type": click.IntRange(0, 1),
    },
}
file_options = section("Reading the file", bundle("layout", Layout, _FLAGS))
