"""`reflin check`: judge someone's implementation. It never imports JAX."""

import json
import shlex
import signal
import sys
from pathlib import Path
from typing import Any

import click

from reflin._cli import EXIT_UNDECIDED, EXIT_WRONG
from reflin._cli._output import print_json, say

EXIT_CODES = {"pass": 0, "variant": 0, "bug": EXIT_WRONG, "inconclusive": EXIT_UNDECIDED}


@click.command()
@click.argument("method")
@click.argument("target", nargs=-1)
@click.option("--command", "program", metavar="TEXT", help="A program that speaks JSON lines.")
@click.option("--export", type=click.Path(path_type=Path), help="Write the inputs to this file.")
@click.option("--answers", type=click.Path(path_type=Path), help="Judge this file of answers.")
@click.option("--labels", metavar="pm1|01|12", help="The labels it takes: negative, positive.")
@click.option("--bias", metavar="last|first|none", help="Where its bias stands.")
@click.option("--layout", metavar="rows|columns|augmented|normalised", help="How it takes X.")
@click.option("--returns", metavar="weights|direction|predictions", help="What comes back.")
@click.option("--dimension", type=int, help="The only number of features that it takes.")
@click.option("--decimals", type=int, help="The decimal places of its output.")
@click.option("--digits", type=int, help="The significant digits of its output.")
@click.option("--timeout", type=float, help="Seconds allowed for each input.  [default: 10]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def command(
    method: str,
    target: tuple[str, ...],
    program: str | None,
    export: Path | None,
    answers: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Judge an implementation of METHOD: pass, variant, bug or inconclusive.

    METHOD is perceptron, batch-perceptron, variable-step-perceptron, dual-perceptron,
    least-squares, least-squares-descent, ho-kashyap or fisher.

    TARGET is file.py:name or module:name, for a function or an estimator, or else a program and
    its arguments, after --.

    The exit code is 0 for pass or variant, 1 for bug, 2 for misuse and 3 for inconclusive.
    """
    from reflin_oracle import check

    if sum(map(bool, (target, program, export, answers))) != 1:
        raise ValueError("give exactly one of TARGET, --command, --export and --answers")
    options = {name: value for name, value in options.items() if value is not None}
    if export:
        _export(method, export, options, as_json)
        return
    # The target runs in a process group of its own, which must be ended on the way out.
    signals = (signal.SIGTERM, signal.SIGHUP)
    handlers = [signal.signal(s, lambda number, _: sys.exit(128 + number)) for s in signals]
    try:
        report = check(answers or _implementation(target, program), method, **options)
    finally:
        for number, handler in zip(signals, handlers, strict=True):
            signal.signal(number, handler)
    if as_json:
        print_json(report.to_dict())
    else:
        for line in str(report).split("\n"):
            say(line)
    sys.exit(EXIT_CODES[report.verdict])


def _implementation(target: tuple[str, ...], program: str | None) -> str | list[str]:
    if program:
        return shlex.split(program)
    if len(target) > 1:
        return list(target)
    if target[0].rpartition(":")[2].replace(".", "_").isidentifier() and ":" in target[0]:
        return target[0]
    if target[0].endswith(".py") and " " not in target[0]:
        raise ValueError(f"name the function too, as in {target[0]}:fit")
    return list(target) if Path(target[0]).exists() else shlex.split(target[0])


def _export(method: str, path: Path, options: dict[str, Any], as_json: bool) -> None:
    from reflin._io.atomic import write_text
    from reflin_oracle.checker._answers import Wiring
    from reflin_oracle.checker._check import requests

    if unused := sorted(options.keys() & {"decimals", "digits", "timeout"}):
        raise ValueError(f"--{unused[0]} has no effect on --export; give it with --answers")
    lines = [json.dumps(request) + "\n" for request in requests(method, Wiring(**options))]
    write_text(path, "".join(lines))
    if as_json:
        print_json({"file": str(path), "inputs": len(lines)})
    else:
        say(f"Wrote {len(lines)} inputs to {path}. Answer each on a line, then use --answers.")
