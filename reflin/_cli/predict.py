"""`reflin predict`: apply a saved model to a file."""

import csv
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import reflin
from reflin._cli import _options, _output

if TYPE_CHECKING:
    from reflin._io.layout import Layout


@click.command("predict")
@click.argument("model_file", metavar="MODEL", type=_options.INPUT_FILE)
@click.argument("file", type=_options.INPUT_FILE)
@click.option("--output", type=_options.OUTPUT_FILE, help="Write the CSV here instead.")
@click.option("--scores", is_flag=True, help="Add the value of each discriminant.")
@_options.json_option
@_options.file_options
def command(
    model_file: Path, file: Path, output: Path | None, scores: bool, as_json: bool, layout: "Layout"
) -> None:
    """Predict a class for each row of a file, as CSV.

    Columns are matched by name when the model and the file both have names, or else by order.
    """
    import numpy as np

    from reflin._io.atomic import write_text
    from reflin._io.layout import Expected
    from reflin._io.table import read_table

    _options.check_not_an_input(output, model_file, file, layout.label_file)
    model = reflin.load(model_file)
    expected = Expected(
        feature_count=model.weights.shape[-1],
        feature_names=model.feature_names,
        classes=np.asarray(model.classes),
        needs_labels=False,
    )
    table = read_table(file, layout, expected=expected)
    predicted = reflin.predict(model, table.X)
    report = {"predictions": predicted, "rows": table.rows, "data": _output.reading_json(table)}
    if scores:
        report["scores"] = reflin.decision_function(model, table.X)
    if table.label_column is not None:
        report["errors"] = int((predicted != table.labels).sum())

    if output:
        write_text(output, _as_csv(report, escape=False))
    if as_json:
        _output.print_json(report)
        return
    if not output:
        sys.stdout.write(_as_csv(report, escape=True))
    for line in _output.reading_lines(table):
        _output.note(line)
    if "errors" in report:
        _output.note(f"Errors: {report['errors']:,} of {len(predicted):,}")


def _as_csv(report: dict[str, Any], *, escape: bool) -> str:
    labels = report["predictions"].tolist()
    cells = {label: _output.inert(label) for label in set(labels)}
    if escape:
        cells = {label: _output.printable(cell) for label, cell in cells.items()}
    columns = {"row": report["rows"].tolist(), "prediction": [cells[label] for label in labels]}
    if "scores" in report:
        scores = report["scores"].reshape(len(labels), -1).T.tolist()
        for index, column in enumerate(scores, start=1):
            columns["score" if len(scores) == 1 else f"score_{index}"] = column
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue()
