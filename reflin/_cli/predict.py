"""`reflin predict`: apply a saved model to a file."""

import re
import sys
from itertools import chain
from pathlib import Path
from typing import Any

import click

import reflin
from reflin._cli import _files, _options, _output
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section
from reflin._io.atomic import write_text
from reflin._io.layout import Layout

EXAMPLES = "reflin predict model.json new.csv --scores --output predictions.csv"


@click.command("predict", cls=Command, epilog=EXAMPLES)
@click.argument("model_file", metavar="MODEL", type=_options.INPUT_FILE)
@click.argument("file", type=_options.INPUT_FILE)
@section(
    "Output",
    click.option("--output", type=_options.OUTPUT_FILE, help="Write the CSV to this file."),
    click.option("--scores", is_flag=True, help="Add the value of each discriminant."),
    click.option("--probabilities", is_flag=True, help="Add each class's probability."),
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
    layout: Layout,
) -> None:
    """Predict a class for each row of a file, as CSV.

    Columns are matched by name when the model and the file both have names. Otherwise a file
    as wide as the training file is read as that was. If the file has the true classes, the
    errors and a confusion matrix go to standard error.
    """
    _options.check_not_an_input(output, model_file, file, layout.label_file)
    model = reflin.load(model_file)
    if probabilities and (model.method._variant != "bayes" or model.multiclass == "ovo"):
        raise ValueError(
            "--probabilities needs a model from --method fisher --threshold bayes, "
            "and not --multiclass ovo"
        )
    table = _files.read_for(model, file, layout)
    predicted = reflin.predict(model, table.X)
    report = {"predictions": predicted, "rows": table.rows, "data": _output.reading_json(table)}
    report["warnings"] = []
    if scores:
        report["scores"] = reflin.decision_function(model, table.X)
    if probabilities:
        report |= {"classes": model.classes, "probabilities": reflin.posterior(model, table.X)}
    if table.label_column is not None:
        errors, counts = _output.scored(model.classes, table.labels, predicted)
        report |= {"classes": model.classes, "errors": errors, "confusion": counts}

    if output:
        write_text(output, _as_csv(report, escape=False))
    if as_json:
        _output.print_json(report)
        return
    if not output:
        text = _as_csv(report, escape=sys.stdout.isatty())
        click.echo(text if sys.stdout.isatty() else text.encode(), nl=False)
    _output.note(*_output.reading_lines(table))
    if "errors" in report:
        _output.print_confusion("Errors", model.classes, errors, counts, stderr=True)


def _as_csv(report: dict[str, Any], *, escape: bool) -> str:
    def cell(label: object) -> str:
        """Quoted if any program might split it. The csv module lets a carriage return through."""
        label = _output.printable(label) if escape and isinstance(label, str) else label
        text = _output.inert(label)
        return '"' + text.replace('"', '""') + '"' if re.search('[",;\t\r\n]|^$', text) else text

    labels = report["predictions"].tolist()
    cells = {label: cell(label) for label in set(labels)}
    columns = {"row": report["rows"].tolist(), "prediction": [cells[label] for label in labels]}
    if "scores" in report:
        scores = report["scores"].reshape(len(labels), -1).T.tolist()
        for index, column in enumerate(scores, start=1):
            columns["score" if len(scores) == 1 else f"score_{index}"] = column
    if "probabilities" in report:
        for label, column in zip(report["classes"], report["probabilities"].T, strict=True):
            columns[cell(f"P({label})")] = column.tolist()
    rows = chain([columns], zip(*columns.values(), strict=True))
    return "".join(",".join(map(str, row)) + "\n" for row in rows)
