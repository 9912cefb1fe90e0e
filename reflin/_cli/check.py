"""`reflin check`: judge someone's implementation. It never imports JAX."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from reflin._cli import _figures, _folder, _targets, _verdicts
from reflin._cli._help import Command, section

WIRING = ("labels", "bias", "layout", "returns", "dimension", "classes")
INPUTS = ("largest", "quantum", "data")

EXAMPLES = """
    reflin check perceptron work.py
    reflin check fisher lda.m --call '[w, c] = lda(X1, X2)' --read 'w, -c'
    reflin check widrow-hoff script.py --set data=X --set labels=t --read 'w, b'
    reflin check perceptron submissions/ --junit verdicts.xml
"""
LAYOUTS = "rows|columns|augmented|normalised|classes|labelled"


@click.command(cls=Command, epilog=EXAMPLES, short_help="Judge an implementation of a method.")
@click.argument("method")
@_targets.target_options
@section(
    "What it takes and returns",
    click.option("--labels", metavar="pm1|01|12", help="The labels it takes: negative, positive."),
    click.option("--bias", metavar="last|first|none|threshold", help="Where its bias stands."),
    click.option("--layout", metavar=LAYOUTS, help="How it takes X."),
    click.option(
        "--returns", metavar="weights|direction|predictions|counts", help="What comes back."
    ),
    click.option("--dimension", type=int, help="The only number of features that it takes."),
    click.option("--classes", type=int, help="Check it on this many classes, labelled from 0."),
)
@section(
    "The inputs",
    click.option("--data", type=_targets.FILE, help="Judge it on this file's samples as well."),
    click.option(
        "--largest", callback=_verdicts.fraction, help="The largest number that a port holds."
    ),
    click.option(
        "--quantum",
        callback=_verdicts.fraction,
        help="The step between its numbers, such as 1/256.",
    ),
)
@section(
    "Being strict",
    click.option(
        "--require",
        metavar="TOPICS",
        multiple=True,
        help="Hold it to reflin's conventions on these, such as bias,cap.",
    ),
    click.option("--like", metavar="TARGET", help="Hold it to the conventions of this solution."),
)
@section(
    "Writing the verdicts",
    click.option("--junit", type=_targets.FILE, help="As JUnit XML, for CI."),
    click.option("--csv", "table", type=_targets.FILE, help="For a folder: as a table."),
    click.option("--reports", type=_targets.FILE, help="For a folder: each report, in this one."),
    _figures.plot_option,
)
def command(
    method: str,
    target: tuple[str, ...],
    program: str | None,
    export: Path | None,
    answers: Path | None,
    table: Path | None,
    reports: Path | None,
    junit: Path | None,
    plot_file: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Judge an implementation of METHOD: pass, variant, bug or inconclusive.

    METHOD is perceptron, batch-perceptron, variable-step-perceptron, dual-perceptron,
    least-squares, least-squares-descent, ho-kashyap, fisher, joint-perceptron,
    kernel-perceptron or widrow-hoff.

    TARGET is a file of Python, Octave, R or JavaScript, a notebook, or a folder of these; or
    file:name or module:name; or else a program and its arguments, after --.

    The exit code is 0 for pass or variant, 1 for bug, 2 for misuse and 3 for inconclusive.
    """
    from reflin_oracle import check

    options = _targets.given(options)
    if "require" in options:
        options["require"] = [topic.strip() for x in options["require"] for topic in x.split(",")]
    with _targets.errors_as_json(as_json):
        implementation = _targets.chosen(target, program, export, answers)
        if "like" in options:
            options["like"] = _targets.implementation([options["like"]])
        if "data" in options:
            options["data"] = _verdicts.own_data(options["data"])
        if plot_file and (export or (target and os.path.isdir(target[0]))):
            raise ValueError("--plot draws the bug of one target")
        for file in (table, junit):
            if file and not file.parent.is_dir():
                raise ValueError(f"there is no folder {file.parent} for {file.name}")
        if len(target) == 1 and os.path.isdir(target[0]):
            outputs = {"table": table, "reports": reports, "junit": junit}
            sys.exit(_folder.check_folder(method, Path(target[0]), options, as_json, **outputs))
        if table or reports:
            raise ValueError("--csv and --reports need a folder as the TARGET")
        if export:
            _export(method, export, options, as_json)
            return
        with _targets.progress_bar("Inputs") as progress:
            report = check(implementation, method, **options, _progress=progress)
    if junit:
        name = " ".join(target) or program or str(answers)
        _folder.write_junit(
            junit, method, [report.to_dict() | {"target": name, "text": str(report)}]
        )
    if plot_file:
        _verdicts.plot(plot_file, report)
    _verdicts.finish(report, as_json)


def _export(method: str, path: Path, options: dict[str, Any], as_json: bool) -> None:
    from reflin_oracle.checker._answers import Wiring
    from reflin_oracle.checker._check import requests

    wiring = Wiring(**{name: options[name] for name in WIRING if name in options})
    found = requests(method, wiring, **{name: options[name] for name in INPUTS if name in options})
    _targets.export(found, path, options.keys() - {*WIRING, *INPUTS}, as_json)
