"""`reflin predict`: apply a saved model to a file."""

import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import reflin
from reflin._cli import _files, _options, _output
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section

if TYPE_CHECKING:
    from reflin._io.layout import Layout

EXAMPLES = """
reflin predict model.json new.csv --scores --output predictions.csv
"""


@click.command("predict", cls=Command, epilog=EXAMPLES, short_help="Apply a model to a data file.")
@click.argument("model_file", metavar="MODEL", type=_options.INPUT_FILE)
@click.argument("file", type=_options.INPUT_FILE)
@section(
    "Output",
    click.option("--output", type=_options.OUTPUT_FILE, help="Write the CSV here instead."),
    click.option("--scores", is_flag=True, help="Add the value of each discriminant."),
    click.option("--probabilities", is_flag=True, help="Add each class's, under Fisher's bayes."),
    _options.json_option,
)
@file_options
def command(
    model_file: Path,
    file: Path,
    output: Path | None,
    scores: bool,
    probabilities: bool,
    as_json: bool,
    layout: "Layout",
) -> None:
    """Predict a class for each row of a file, as CSV.

    Columns are matched by name when the model and the file both have names. Otherwise a file
    as wide as the training file is read as that was. If the file has the true classes, the
    errors and a confusion matrix go to standard error.
    """
    from reflin._io.atomic import write_text

    _options.check_not_an_input(output, model_file, file, layout.label_file)
    model = reflin.load(model_file)
    table = _files.read_for(model, file, layout)
    predicted = reflin.predict(model, table.X)
    report = {"predictions": predicted, "rows": table.rows, "data": _output.reading_json(table)}
    report["warnings"] = []
    if scores:
        report["scores"] = reflin.decision_function(model, table.X)
    if probabilities:
        report |= {"classes": model.classes, "probabilities": reflin.posterior(model, table.X)}
    if table.label_column is not None:
        counts = _output.confusion(model.classes, table.labels, predicted)
        errors = len(predicted) - int(counts.trace())
        report |= {"classes": model.classes, "errors": errors, "confusion": counts}

    if output:
        write_text(output, _as_csv(report, escape=False))
    if as_json:
        _output.print_json(report)
        return
    if not output and sys.stdout.isatty():
        sys.stdout.write(_as_csv(report, escape=True))
    elif not output:
        click.echo(_as_csv(report, escape=False).encode(), nl=False)
    for line in _output.reading_lines(table):
        _output.note(line)
    if "errors" in report:
        _output.print_confusion("Errors", model.classes, report["confusion"], stderr=True)


def _as_csv(report: dict[str, Any], *, escape: bool) -> str:
    labels = report["predictions"].tolist()
    cells = {
        x: _output.csv_cell(_output.printable(x) if escape and isinstance(x, str) else x)
        for x in set(labels)
    }
    columns = {"row": report["rows"].tolist(), "prediction": [cells[label] for label in labels]}
    if "scores" in report:
        scores = report["scores"].reshape(len(labels), -1).T.tolist()
        for index, column in enumerate(scores, start=1):
            columns["score" if len(scores) == 1 else f"score_{index}"] = column
    if "probabilities" in report:
        for label, column in zip(report["classes"], report["probabilities"].T, strict=True):
            name = f"P({_output.printable(label) if escape else label})"
            columns[_output.csv_cell(name)] = column.tolist()
    rows = chain([columns], zip(*columns.values(), strict=True))
    return "".join(",".join(map(str, row)) + "\n" for row in rows)
