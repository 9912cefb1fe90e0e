"""`reflin trace`: a method's working and its table of iterations, in exact arithmetic."""

from pathlib import Path
from typing import Any

import click
import flint
import numpy as np

from reflin._api.inputs import in_class_order
from reflin._bridge.trace import Exercise, Row
from reflin._cli import _figures, _files, _options, _output, _trace_pictures, _training
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section
from reflin._cli._method_flags import Settings, errors_in_flags, method_flags
from reflin._cli.certify import read_two_classes
from reflin._io.layout import Layout
from reflin_oracle._exact import show

MAX_PRINTED_ENTRIES = 12  # in a vector with one entry for each sample
MAX_PRINTED_ROWS = 20  # or columns, of a matrix
EXAMPLES = """
reflin trace points.csv --method fisher
reflin trace points.csv --method perceptron --visits
"""


@click.command("trace", cls=Command, epilog=EXAMPLES)
@click.argument("file", type=_options.INPUT_FILE)
@section(
    "The working",
    click.option(
        "--method", type=_options.METHOD, metavar="NAME", required=True, help="One of those below."
    ),
    _options.steps_option(50),
    click.option("--visits", is_flag=True, help="Show every sample that a perceptron looks at."),
    _options.positive_option,
    click.option("--multiclass", type=click.Choice(["joint"]), help="For more than two classes."),
    _options.no_bias_option,
)
@section("Output", _figures.plot_option, _options.json_option)
@file_options
@method_flags
def command(
    file: Path,
    method: str,
    max_steps: int,
    visits: bool,
    positive: str | None,
    multiclass: str | None,
    bias: bool,
    plot_file: Path | None,
    as_json: bool,
    layout: Layout,
    settings: Settings,
) -> None:
    """Print the working and the table of iterations that a textbook would, for a small file.

    The arithmetic is exact, but long fractions are printed as decimals of 6 digits. Samples count
    from 1.
    """
    _options.check_not_an_input(plot_file, file, layout.label_file)
    if multiclass and positive is not None:
        raise ValueError("--multiclass joint does not go with --positive")
    if visits and "perceptron" not in method:
        raise ValueError("--visits goes with a perceptron")
    (rule,) = _training.build_methods([method], settings)
    with errors_in_flags():
        rule._limits.require(joint=multiclass, no_bias=not bias)
    table: Any = _files.read(file, layout, exact=True) if multiclass else None
    classes = np.unique(table.labels).tolist() if table else []
    if is_joint := len(classes) > 2:
        X, t, labels, lines = table.X, table.labels, table.labels, _output.reading_lines(table)
        lines.append(f"Classes: {', '.join(map(str, classes))}")
    else:  # two classes take the ordinary rule, as in `fit`
        two = read_two_classes(file, layout, positive)
        X, t, table, lines = two.X, two.t, two.table, two.lines()
        classes = [two.negative, two.positive]
        labels = np.where(t > 0, two.positive, two.negative)
        rule = in_class_order(_training.with_labels(rule, labels), classes)

    options = {name: getattr(rule, name) for name in settings.options}
    exercise = Exercise(rule, options, X, t, bias, classes if is_joint else ())
    start = exercise.first_weights(settings.start(X.shape[1]))
    runs, notes = exercise.work(max_steps, start if settings.has_start else None)
    run, working = runs[0], exercise.working(runs[0])
    rows = list(exercise.visits(run) if visits else exercise.table(runs, start))
    if plot_file:
        model = _trace_pictures.model_of(exercise, runs, classes, table.feature_names)
        _figures.save_panels(plot_file, _trace_pictures.panels(model, X, labels, run, start))

    if as_json:
        report = {"method": method, "table": rows, "working": working, "notes": notes}
        report |= {name: getattr(run, name) for name in ("status", "steps", "updates", "rank")}
        answers = [(x.weights, x.bias, [_exactly(value) for value in x.a]) for x in runs]
        answer: Any = zip(*answers, strict=True) if is_joint else answers[0]
        report |= dict(zip(("weights", "bias", "exact"), answer, strict=True))
        report |= {"classes": [*map(str, classes)], "data": _output.reading_json(table)}
        return _output.print_json(report | {"warnings": []})
    _output.say(*lines, "")
    if working:
        _output.say(*(line for item in working.items() for line in _worked_lines(*item)), "")
    _print_table(rows)
    updates = f" and {_output.counted(run.updates, 'update')}" if "perceptron" in method else ""
    _output.say(f"{method}: {run.status} after {_output.counted(run.steps, 'step')}{updates}")
    for label, each in zip(classes, runs, strict=False):
        w, w0 = _text(each.weights), _text(each.bias)
        _output.say(f"c = {w}" if rule._kernel else f"{label}: " * is_joint + f"w = {w}, w0 = {w0}")
    for note in notes:
        _output.say(note)


def _exactly(value: Any) -> str:
    return str(flint.fmpq(*value.as_integer_ratio()))  # Python refuses to print a very long integer


def _print_table(rows: list[Row]) -> None:
    """Without a column whose cells hold a number for each of many samples."""
    if rows:
        by_sample = [key for key in ("counts", "b", "e") if isinstance(rows[0].get(key), tuple)]
        long = [key for key in by_sample if len(rows[0][key]) > MAX_PRINTED_ENTRIES]
        titles = [key for key in rows[0] if key not in long]
        cells = ([_text(row[key]) for key in titles] for row in rows)
        _output.print_table(titles, cells, text_columns=0)
        _output.say()


def _worked_lines(symbol: str, value: Any) -> list[str]:
    """A matrix has a line for each row, with its columns aligned."""
    if value is None:
        return [f"{symbol} is not finite: nothing varies along w within the classes"]
    if not (isinstance(value, tuple) and isinstance(value[0], tuple)):
        return [f"{symbol} = {_text(value)}"]
    if max(len(value), len(value[0])) > MAX_PRINTED_ROWS:
        return [f"{symbol} is {len(value)} × {len(value[0])}, and --json has it whole"]
    cells = [list(map(_text, row)) for row in value]
    width = max(len(cell) for row in cells for cell in row)
    return [f"{symbol} =", *("  " + "  ".join(cell.rjust(width) for cell in row) for row in cells)]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        more = f", ... ({len(value)} in all)" if len(value) > MAX_PRINTED_ENTRIES else ""
        return ", ".join(map(_text, value[:MAX_PRINTED_ENTRIES])) + more
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))})"
    is_short = value.denominator < 10**4 and abs(value.numerator) < 10**15
    return str(value) if is_short else show(value)
