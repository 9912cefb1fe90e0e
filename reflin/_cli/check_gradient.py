"""`reflin check-gradient`: judge someone's gradient."""

import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from reflin._cli import _targets
from reflin._cli._help import Command, section
from reflin._cli._output import print_json, say
from reflin_oracle.gradient_checker._check import GradientCheck
from reflin_oracle.gradient_checker._target import open_target, request
from reflin_oracle.gradient_checker._terms import formula

EXAMPLES = """
reflin check-gradient logistic mine.py:gradient --labels 01 --reduction mean
reflin check-gradient softmax mine.py:loss --classes 3 --form s,y --autodiff torch
reflin check-gradient hinge mine.py --penalty "sum(abs(w)) / n"
reflin check-gradient "max(0, 1 - m) ** 3" -- ./gradient
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("criterion")
@section(
    "The loss",
    click.option("--classes", type=int, help="The number of classes, each with its own score."),
    click.option("--margin", type=float, help="The margin of a named criterion."),
    click.option(
        "--reduction", metavar="sum|mean|weighted-mean", help="How the samples' terms are combined."
    ),
    click.option("--scale", type=float, help="A constant factor of those terms."),
    click.option("--l2", type=float, help="The factor of the weights' squared norm."),
    click.option("--penalty", metavar="EXPR", help="A further term, in the weights w and n."),
    click.option("--penalise-bias", is_flag=True, help="The bias counts among those weights."),
)
@section(
    "Your function",
    click.option("--form", metavar="NAMES", help="Its arguments, such as W,b,X,y,weight or s,y."),
    click.option("--wrt", metavar="NAMES", help="The arguments whose gradient it returns."),
    click.option("--labels", metavar="pm1|01|one-hot", help="How it takes the labels."),
    click.option("--autodiff", metavar="jax|torch", help="TARGET is the loss itself."),
    click.option("--precision", metavar="TYPE", help="bfloat16, float16, float32 or float64."),
)
@_targets.target_options
def command(
    criterion: str,
    target: tuple[str, ...],
    program: str | None,
    export: Path | None,
    answers: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Judge a gradient of CRITERION: pass, bug or inconclusive.

    CRITERION is perceptron, hinge, squared-hinge, relaxation, logistic, squared-error, softmax,
    multiclass-hinge, crammer-singer or fisher. It may also be a Python expression in the margin m,
    such as "max(0, 1 - m) ** 3", or in one sample's scores s and its class y, such as
    "log(sum(exp(s))) - s[y]".

    TARGET is as for `reflin check`. The exit code is 0 for pass, 1 for bug, 2 for misuse and 3 for
    inconclusive.
    """
    options = _targets.given(options)
    limits = {name: options.pop(name) for name in _targets.LIMITS if name in options}
    with _targets.errors_as_json(as_json):
        implementation = _targets.chosen(target, program, export, answers)
        if "autodiff" in options and not target:
            raise ValueError("--autodiff needs a Python function as TARGET")
        check = GradientCheck(_criterion(criterion), **options)
        if export:
            unused = options.keys() & {"decimals", "digits", "precision"}
            _targets.export(list(map(request, check.calls())), export, unused, as_json)
            return
        with open_target(implementation, check, **limits) as evaluate:
            report = check.judge(evaluate)
    if as_json:
        print_json(report.to_dict())
    else:
        say(str(report))
        if report.declare:
            say(f"On the command line: {' '.join(map(_flag, report.declare.items()))}")
    sys.exit(_targets.EXIT_CODES[report.verdict])


def _criterion(text: str) -> str | Callable[..., Any]:
    """A name as it is, and an expression in m, or in s and y, as a function."""
    text = re.sub(r"^\s*lambda (m|s, ?y):", "", text)
    if re.search(r"\bs\b", text):
        return formula(text, "s", "y")
    return formula(text, "m") if re.search(r"\bm\b", text) else text


def _flag(option: tuple[str, Any]) -> str:
    name, value = option
    flag = f"--{name.replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return flag if value else f"(without {flag})"
    return value if name == "criterion" else f"{flag} {shlex.quote(str(value))}"
