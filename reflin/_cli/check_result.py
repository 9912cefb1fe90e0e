"""`reflin check-result`: judge a finished run from its data and its weights."""

import json
from pathlib import Path
from typing import Any

import click
from click import option

from reflin._cli import _files, _output, _targets, _verdicts
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section
from reflin._cli._options import INPUT_FILE, json_option, positive_option

EXAMPLES = """
reflin check-result fisher train.csv --weights 0.31,-1.2 --bias 0.4 --test test.csv
reflin check-result perceptron train.csv --result run.json
"""


@click.command("check-result", cls=Command, epilog=EXAMPLES)
@click.argument("method")
@click.argument("file", type=INPUT_FILE)
@section(
    "The result",
    option("--weights", metavar="W,...", help="For K classes, put ; between the rows."),
    option("--bias", metavar="B", help="w0 in the score w·x + w0; or one for each class."),
    option("--result", type=INPUT_FILE, help='Or JSON with "weights", "bias" and perhaps "trace".'),
    option("--decimals", type=int, help="The decimal places to which they were rounded."),
    option("--digits", type=int, help="The significant digits to which they were rounded."),
)
@section(
    "The data",
    positive_option,
    option("--test", type=INPUT_FILE, help="Count the errors on this file too."),
)
@json_option
@file_options
def command(method: str, file: Path, as_json: bool, layout: Any, **flags: Any) -> None:
    """Judge the weights that a program found on FILE, in any language. No code is run.

    METHOD is any that `reflin check` takes. The exit code is 0 for pass or variant, 1 for bug,
    2 for misuse and 3 for inconclusive.
    """
    from reflin._io.table.labels import positive_class
    from reflin_oracle import check_result

    weights, bias, result, test = map(flags.pop, ("weights", "bias", "result", "test"))
    with _targets.errors_as_json(as_json):
        if (weights is None) == (result is None) or (result and bias is not None):
            raise ValueError("give either --weights, with --bias if there is one, or --result")
        found = _read_result(result) if result else (_numbers(weights), _numbers(bias), None)
        train = _files.read(file, layout)
        held_out = _files.read_test(test, layout, train) if test else None
        if flags["positive"] is not None:
            flags["positive"] = positive_class(train.labels, flags["positive"])
        tested = held_out and (held_out.X, held_out.labels)
        report = check_result(method, train.X, train.labels, *found, tested, **flags)
    if not as_json:
        _output.say(*_output.reading_lines(train), "")
    _verdicts.finish(report, as_json)


def _numbers(text: str | None) -> Any:
    """Commas or spaces part the numbers, and semicolons the classes."""
    try:
        rows = [[*map(float, row.replace(",", " ").split())] for row in (text or "").split(";")]
    except ValueError:
        raise ValueError(f"write numbers such as 0.5,-2, not {text!r}") from None
    return None if text is None else rows[0] if len(rows) == 1 else rows


def _read_result(path: Path) -> tuple[Any, Any, Any]:
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(found, dict) or found.get("weights") is None:
        raise ValueError(f'{path} must hold an object with "weights"')
    trace = found.get("trace")  # that of a model which reflin has saved holds no weights
    return found["weights"], found.get("bias"), trace if isinstance(trace, list) else None
