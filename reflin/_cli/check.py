"""`reflin check`: judge someone's implementation. It never imports JAX."""

import os
import sys
from fractions import Fraction
from pathlib import Path
from typing import Any

import click
from click import option

from reflin._cli import _figures, _folder, _targets, _verdicts
from reflin._cli._help import Command, section
from reflin._cli._options import INPUT_FILE, OUTPUT_FILE, check_not_an_input
from reflin._cli._runtime import progress_bar

WIRING = ("labels", "bias", "layout", "returns", "dimension", "classes")
INPUTS, OUTPUTS = ("largest", "quantum", "data"), ("junit", "csv", "reports")
LAYOUTS = "rows|columns|augmented|normalised|classes|labelled"
REQUIRE = "Make it a bug to differ from reflin's convention on these topics, such as bias,cap."
EXAMPLES = """
    reflin check perceptron work.py
    reflin check fisher lda.m --call '[w, c] = lda(X1, X2)' --read 'w, -c'
    reflin check perceptron script.py --set samples=X --set labels=t --read 'w, b'
    reflin check perceptron submissions/ --junit verdicts.xml
"""


def number(text: str) -> float:
    try:
        return float(Fraction(text))
    except ArithmeticError:
        raise ValueError(f"write a number such as 0.01 or 1/256, not {text!r}") from None


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("method")
@_targets.target_options
@section(
    "What it takes and returns",
    option("--labels", metavar="pm1|01|12", help="The labels it takes: negative, positive."),
    option("--bias", metavar="last|first|none|threshold", help="Where its bias stands."),
    option("--layout", metavar=LAYOUTS, help="How it takes X."),
    option("--returns", metavar="weights|direction|predictions|counts", help="What comes back."),
    option("--dimension", type=int, help="The only number of features that it takes."),
    option("--classes", type=int, help="Check it on this many classes, labelled from 0."),
)
@section(
    "What it is held to",
    option("--data", type=INPUT_FILE, help="Judge it on this file's samples as well."),
    option("--largest", type=number, help="The largest number that a fixed-point port can hold."),
    option("--quantum", type=number, help="The step between its numbers, such as 1/256."),
    option("--require", metavar="TOPICS", multiple=True, help=REQUIRE),
    option("--like", metavar="TARGET", help="Require all the conventions of this other program."),
)
@section(
    "Writing the verdicts",
    option("--junit", type=OUTPUT_FILE, help="As JUnit XML, for CI."),
    option("--csv", type=OUTPUT_FILE, help="For a folder: as a table."),
    option("--reports", type=Path, help="For a folder: write each report into this folder."),
    _figures.plot_option,
)
def command(method: str, target: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Judge an implementation of METHOD: pass, variant, bug or inconclusive.

    METHOD is perceptron, batch-perceptron, variable-step-perceptron, dual-perceptron,
    least-squares, least-squares-descent, ho-kashyap, fisher, joint-perceptron,
    kernel-perceptron or widrow-hoff.

    TARGET is a file of Python, Octave, R or JavaScript, a notebook, or a folder of these; or
    file:name or module:name; or else a program and its arguments, after --.

    The exit code is 0 for pass or variant, 1 for bug, 2 for misuse and 3 for inconclusive.
    """
    from reflin_oracle import check

    program, export, answers, plot = map(flags.pop, ("program", "export", "answers", "plot_file"))
    outputs, options = {name: flags.pop(name) for name in OUTPUTS}, _targets.given(flags)
    is_folder = len(target) == 1 and os.path.isdir(target[0])
    with _targets.errors_as_json(as_json):
        implementation = _targets.chosen(target, program, export, answers)
        inputs = [*filter(os.path.isfile, map(Path, target)), answers, options.get("data")]
        for output in (export, *outputs.values()):
            check_not_an_input(output, *inputs)
        if plot and (export or is_folder):
            raise ValueError("--plot draws the bug of one target")
        if (outputs["csv"] or outputs["reports"]) and not is_folder:
            raise ValueError("--csv and --reports need a folder as the TARGET")
        if "require" in options:
            options["require"] = [x.strip() for x in ",".join(options["require"]).split(",")]
        if "like" in options:
            options["like"] = _targets.implementation([options["like"]])
        if "data" in options:
            options["data"] = _verdicts.own_data(options["data"])
        if is_folder:
            sys.exit(_folder.check_folder(method, Path(target[0]), options, as_json, outputs))
        if export:
            return _export(method, export, options, as_json)
        with progress_bar("Inputs") as progress:
            report = check(implementation, method, **options, _progress=progress)
    if outputs["junit"]:
        named = {"target": " ".join(target) or program or str(answers), "text": str(report)}
        _folder.write_junit(outputs["junit"], method, [report.to_dict() | named])
    if plot:
        _verdicts.plot(plot, report)
    _verdicts.finish(report, as_json)


def _export(method: str, path: Path, options: dict[str, Any], as_json: bool) -> None:
    from reflin_oracle.checker._answers import Wiring
    from reflin_oracle.checker._check import requests

    wiring = Wiring(**{name: options[name] for name in WIRING if name in options})
    found = requests(method, wiring, **{name: options[name] for name in INPUTS if name in options})
    _targets.export(found, path, options.keys() - {*WIRING, *INPUTS}, as_json)
