"""`reflin check-result`: judge a finished run from its data and its weights."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reflin._cli import _files, _options, _output, _targets, _verdicts
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section

if TYPE_CHECKING:
    from reflin._io.layout import Layout

EXAMPLES = """
reflin check-result fisher train.csv --weights 0.31,-1.2 --bias 0.4 --test test.csv
reflin check-result perceptron train.csv --result run.json
"""


def _numbers(context: click.Context, flag: click.Parameter, text: str | None) -> Any:
    """Commas or spaces part the numbers, and semicolons the classes."""
    if text is None:
        return None
    try:
        rows = [[float(x) for x in row.replace(",", " ").split()] for row in text.split(";")]
    except ValueError:
        raise click.BadParameter(f"write numbers such as 0.5,-2, not {text!r}") from None
    return rows[0] if len(rows) == 1 else rows


@click.command(
    "check-result", cls=Command, epilog=EXAMPLES, short_help="Judge the weights of a finished run."
)
@click.argument("method")
@click.argument("file", type=_options.INPUT_FILE)
@section(
    "The result",
    click.option(
        "--weights",
        metavar="W,...",
        callback=_numbers,
        help="For K classes, put ; between the rows.",
    ),
    click.option(
        "--bias",
        metavar="B",
        callback=_numbers,
        help="w0 in the score w·x + w0; or one for each class.",
    ),
    click.option(
        "--result",
        type=_options.INPUT_FILE,
        help='Or a JSON file of "weights", "bias" and perhaps "trace".',
    ),
    click.option("--decimals", type=int, help="The decimal places to which they were rounded."),
    click.option("--digits", type=int, help="The significant digits to which they were rounded."),
)
@section(
    "The data",
    _options.positive_option,
    click.option("--test", type=_options.INPUT_FILE, help="Count the errors on this file too."),
)
@_options.json_option
@file_options
def command(
    method: str,
    file: Path,
    weights: Any,
    bias: Any,
    result: Path | None,
    positive: str | None,
    test: Path | None,
    as_json: bool,
    layout: "Layout",
    **rounding: int | None,
) -> None:
    """Judge the weights that a program found on FILE, in any language. No code is run.

    METHOD is any that `reflin check` takes. The exit code is 0 for pass or variant, 1 for bug,
    2 for misuse and 3 for inconclusive.
    """
    from reflin._io.table.labels import positive_class
    from reflin_oracle import check_result

    with _targets.errors_as_json(as_json):
        if (weights is None) == (result is None) or (result and bias is not None):
            raise ValueError("give either --weights, with --bias if there is one, or --result")
        found = _read_result(result) if result else {"weights": weights, "bias": bias}
        train = _files.read(file, layout)
        held_out = _files.read_test(test, layout, train) if test else None
        report = check_result(
            method,
            train.X,
            train.labels,
            found["weights"],
            found.get("bias"),
            found.get("trace"),
            held_out and (held_out.X, held_out.labels),
            positive=None if positive is None else positive_class(train.labels, positive),
            **rounding,
        )
    for line in () if as_json else (*_output.reading_lines(train), ""):
        _output.say(line)
    _verdicts.finish(report, as_json)


def _read_result(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(found, dict) or found.get("weights") is None:
        raise ValueError(f'{path} must hold an object with "weights"')
    # The "trace" of a model that reflin has saved holds no weights.
    return found | ({} if isinstance(found.get("trace"), list) else {"trace": None})
