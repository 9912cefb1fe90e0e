"""`reflin check-gradient`: judge someone's gradient."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from reflin._cli._output import print_json, say
from reflin._cli.check import EXIT_CODES, _implementation


@click.command()
@click.argument("criterion")
@click.argument("target", nargs=-1)
@click.option("--command", "program", metavar="TEXT", help="A program that speaks JSON lines.")
@click.option("--export", type=click.Path(path_type=Path), help="Write the inputs to this file.")
@click.option("--answers", type=click.Path(path_type=Path), help="Judge this file of answers.")
@click.option("--form", metavar="NAMES", help="Its arguments in order, such as a,Y or w,b,X,y.")
@click.option("--wrt", metavar="NAMES", help="The arguments whose gradient it returns.")
@click.option("--labels", metavar="pm1|01", help="The labels it takes: negative, positive.")
@click.option("--classes", type=int, help="The number of classes, each with its own weights.")
@click.option("--reduction", metavar="sum|mean", help="How the samples' terms are combined.")
@click.option("--scale", type=float, help="A constant factor of those terms.")
@click.option("--l2", type=float, help="The factor of the weights' squared norm.")
@click.option("--penalise-bias", is_flag=True, help="The bias counts in that norm.")
@click.option("--margin", type=float, help="The margin of a named criterion.")
@click.option("--autodiff", metavar="jax|torch", help="TARGET is the loss itself.")
@click.option("--precision", metavar="TYPE", help="bfloat16, float16, float32 or float64.")
@click.option("--decimals", type=int, help="The decimal places of its output.")
@click.option("--digits", type=int, help="The significant digits of its output.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=10,
    show_default=True,
    help="Seconds allowed for each input.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def command(
    criterion: str,
    target: tuple[str, ...],
    program: str | None,
    export: Path | None,
    answers: Path | None,
    timeout: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Judge a gradient of CRITERION: pass, bug or inconclusive.

    CRITERION is perceptron, hinge, squared-hinge, relaxation, logistic, squared-error, fisher, or
    a Python expression in the margin m, such as "max(0, 1 - m) ** 3".

    TARGET is as for `reflin check`. The exit code is 0 for pass, 1 for bug, 2 for misuse and 3 for
    inconclusive.
    """
    from reflin_oracle.gradient_checker._check import GradientCheck
    from reflin_oracle.gradient_checker._protocol import answers_in
    from reflin_oracle.gradient_checker._target import open_target

    if sum(map(bool, (target, program, export, answers))) != 1:
        raise ValueError("give exactly one of TARGET, --command, --export and --answers")
    if options["autodiff"] and not target:
        raise ValueError("--autodiff needs a Python function as TARGET")
    options = {name: value for name, value in options.items() if value is not None}
    check = GradientCheck(_criterion(criterion), **options)
    if export:
        _export(check.calls(), export, options, as_json)
        return
    if answers:
        report = check.judge(answers_in(answers))
    else:
        with open_target(_implementation(target, program), check, timeout) as evaluate:
            report = check.judge(evaluate)
    if as_json:
        print_json(report.to_dict())
    else:
        say(str(report))
        if report.declare:
            say(f"On the command line: {' '.join(map(_flag, report.declare.items()))}")
    sys.exit(EXIT_CODES[report.verdict])


def _criterion(text: str) -> str | Callable[[Any], Any]:
    """A name as it is, and an expression in m as a function."""
    import numpy as np

    try:
        code = compile(text.strip().removeprefix("lambda m:").strip(), "CRITERION", "eval")
    except SyntaxError:
        return text
    if "m" not in code.co_names:
        return text
    names = {name: getattr(np, name) for name in ("exp", "log", "log1p", "sqrt", "tanh")}
    return lambda m: eval(code, {**names, "np": np, "m": m})


def _flag(option: tuple[str, Any]) -> str:
    name, value = option
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return flag if value else f"(without {flag})"
    return value if name == "criterion" else f"{flag} {value}"


def _export(calls: list[Any], path: Path, options: dict[str, Any], as_json: bool) -> None:
    from reflin._io.atomic import write_text
    from reflin_oracle.gradient_checker._protocol import request

    if unused := sorted(options.keys() & {"decimals", "digits", "precision"}):
        raise ValueError(f"--{unused[0]} has no effect on --export; give it with --answers")
    lines = dict.fromkeys(json.dumps(request(call)) + "\n" for call in calls)
    write_text(path, "".join(lines))
    if as_json:
        print_json({"file": str(path), "inputs": len(lines)})
    else:
        say(f"Wrote {len(lines)} inputs to {path}. Answer each on a line, then use --answers.")
