"""`reflin certify`: decide whether data is linearly separable, with a proof either way."""

import json
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from reflin import datasets
from reflin._cli import EXIT_UNDECIDED, _figures, _files, _options, _output
from reflin._cli._file_options import file_options
from reflin._cli._help import Command, section
from reflin._io.atomic import write_text
from reflin._io.layout import Layout, Table
from reflin._io.table.labels import positive_class
from reflin._io.table.numbers import to_fraction
from reflin_oracle import proofs
from reflin_oracle.proofs._certificate import Certificate
from reflin_oracle.proofs._samples import Fractions
from reflin_oracle.proofs._separability import separability

MAX_PRINTED_ROWS = 20
EXAMPLES = """
reflin certify iris.csv --classes setosa,virginica --output proof.json
reflin certify --task 5v8
"""

files_argument = click.argument("files", metavar="[FILE]...", type=_options.INPUT_FILE, nargs=-1)
data_options = section(
    "The data",
    _options.positive_option,
    click.option("--task", help="MNIST's training images in place of a file: such as 5v8, or ge5."),
    _options.data_option,
)


class TwoClasses(NamedTuple):
    X: np.ndarray
    t: np.ndarray
    positive: str
    negative: str
    table: Table | None  # None for MNIST

    def exact(self) -> Any:
        """X for the oracle: a decimal in a file is that decimal, and not the float nearest it."""
        if not (written := self.table and self.table.written):
            return self.X
        return Fractions([to_fraction(text) for text in written.texts], written.codes)

    def lines(self) -> list[str]:
        read = _output.reading_lines(self.table) if self.table else []
        return [*read, f"Classes: {self.negative} (negative), {self.positive} (positive)"]

    def json(self) -> dict[str, Any]:
        read = _output.reading_json(self.table) if self.table else None
        return {"classes": [self.negative, self.positive], "data": read, "warnings": []}


def read_two_classes(
    file: _files.Files | None,
    layout: Layout,
    positive: str | None,
    task: str | None = None,
    data: Path | None = None,
) -> TwoClasses:
    """A file or an MNIST task as X and t = ±1. With more classes, --positive faces the rest."""
    table, chosen = None, None
    if file and not task:
        if data:
            raise ValueError("--data goes with --task, not with a file")
        table = _files.read(file, layout, exact=True)
        X, labels = table.X, table.labels
    elif task and not file:
        if layout != Layout():
            raise ValueError("options that describe a file do not go with --task")
        X, labels, _, _, chosen = datasets.mnist(task, data=data)
    else:
        raise ValueError("give either a FILE or an MNIST --task")
    classes = np.unique(labels).tolist()
    if len(classes) < 2:
        raise ValueError("only one class is present")
    if len(classes) > 2 and positive is None:
        pick = "two with --classes" if table else "two with --task AvB"
        raise ValueError(
            f"there are {len(classes)} classes: pick {pick}, or set one against all with --positive"
        )
    label = chosen if positive is None and chosen is not None else positive_class(labels, positive)
    others = [str(other) for other in classes if other != label]
    negative = others[0] if len(others) == 1 else "the rest"
    return TwoClasses(X, np.where(labels == label, 1, -1), str(label), negative, table)


@click.command("certify", cls=Command, epilog=EXAMPLES)
@files_argument
@data_options
@section(
    "The proof",
    click.option("--output", type=_options.OUTPUT_FILE, help="Save the certificate here, as JSON."),
    click.option("--bound", is_flag=True, help="If separable, bound the perceptron's corrections."),
    click.option(
        "--time-limit", type=float, default=120, show_default=True, help="Seconds until undecided."
    ),
    _figures.plot_option,
    _options.json_option,
)
@file_options
def command(
    files: tuple[Path, ...],
    task: str | None,
    data: Path | None,
    positive: str | None,
    output: Path | None,
    bound: bool,
    time_limit: float,
    plot_file: Path | None,
    as_json: bool,
    layout: Layout,
) -> None:
    """Prove that two classes are linearly separable, or that they are not.

    Give one file, or one for each class. Exits with 0 for either proof, and with 3 if a limit
    leaves the question undecided.
    """
    for path in (output, plot_file):
        _options.check_not_an_input(path, *files, layout.label_file)
    if output and plot_file and output.resolve() == plot_file.resolve():
        raise ValueError("--output and --plot name the same file")
    problem = read_two_classes(files, layout, positive, task, data)
    X = problem.exact()
    certificate = separability(X, problem.t, time_limit=time_limit)
    text = None if certificate.separable is None else certificate.to_json()
    if output and text:
        write_text(output, text)
    limit = None
    if bound and certificate.separable:
        limit = proofs.convergence_bound(certificate, X, problem.t, time_limit=time_limit)
    if plot_file:
        _draw(plot_file, certificate, problem)

    if as_json:
        report = {
            "separable": certificate.separable,
            "reason": certificate.reason,
            "samples": certificate.samples,
            "features": certificate.features,
            "certificate": text and json.loads(text),
            "max_corrections": limit and limit.corrections,
        }
        _output.print_json(report | problem.json())
    else:
        _output.say(*problem.lines(), "", str(certificate))
        _print_proof(certificate, problem)
        if limit:
            _output.say(f"Perceptron: {limit}")
        if output and text:
            _output.say(f"Saved the certificate to {output}.")
    if certificate.separable is None:
        raise click.exceptions.Exit(EXIT_UNDECIDED)


def _print_proof(certificate: Certificate, problem: TwoClasses) -> None:
    """A proof that is short enough to check by hand."""
    table, a = problem.table, certificate.separator
    if table and a and len(a) <= MAX_PRINTED_ROWS and max(map(abs, a)) < 10**40:
        names = table.feature_names or [f"column {column}" for column in table.columns]
        _output.say()
        _output.print_table(["feature", "weight"], zip([*names, "(bias)"], a, strict=True))
    if table and certificate.witness and len(certificate.witness) <= MAX_PRINTED_ROWS:
        shares = certificate.witness_weights()
        name = {1: problem.positive, -1: problem.negative}
        rows = [
            (name[problem.t[i]], table.rows[i], f"{shares[i]:.6g}") for i, _ in certificate.witness
        ]
        _output.say()
        _output.print_table(["class", "line", "share of its class's blend"], sorted(rows))


def _draw(path: Path, certificate: Certificate, problem: TwoClasses) -> None:
    from reflin import plot

    if certificate.separable is not False:
        _output.note("Nothing was drawn: --plot shows where the hulls meet, which needs a witness.")
        return
    labels = np.where(problem.t > 0, problem.positive, problem.negative)
    names = problem.table.feature_names if problem.table else None
    draw = partial(
        plot.hulls, problem.X, labels, certificate.witness_weights(), feature_names=names
    )
    _figures.save_panels(path, [("Where the hulls meet", draw)])
