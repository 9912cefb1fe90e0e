"""What `check` and `check-gradient` share: targets on the command line, and exit codes."""

import ast
import functools
import json
import shlex
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click import option

from reflin._cli import EXIT_UNDECIDED, EXIT_WRONG
from reflin._cli._help import section
from reflin._cli._options import OUTPUT_FILE, json_option
from reflin._cli._output import print_json, say

EXIT_CODES = {"pass": 0, "variant": 0, "bug": EXIT_WRONG, "inconclusive": EXIT_UNDECIDED}
LIMITS = ("timeout", "memory", "arguments", "call", "set", "read", "python")
CALL = "Statements to run for each input, with X (samples in rows), t (±1) and y (0 and 1)."
SET = (
    "Replace the value in the file's first assignment to NAME (NAME@2 is the second; 100=n "
    "replaces a number everywhere). Without --call, the whole file runs for each input."
)
COMMAND = "A program that reads JSON requests and writes JSON replies (docs/targets.md)."
ARG = "A further argument, such as rate=0.1 or 'w=zeros(d+1)'."


def target_options(command: Callable[..., None]) -> Callable[..., None]:
    parts = [
        click.argument("target", nargs=-1),
        section(
            "Calling source code (reflin proposes whatever is left out)",
            option("--call", metavar="CODE", help=CALL),
            option("--set", metavar="NAME=EXPR", multiple=True, help=SET),
            option("--read", metavar="'W[, BIAS]'", help="Expressions for the answer."),
            option("--arg", "arguments", metavar="NAME=VALUE", multiple=True, help=ARG),
            option("--python", metavar="PATH", help="Run it in this interpreter."),
        ),
        section(
            "Code that runs by itself",
            option("--command", "program", metavar="TEXT", help=COMMAND),
            option("--export", type=OUTPUT_FILE, help="Write the inputs to this file."),
            option("--answers", type=Path, help="Judge this file of answers."),
            option("--decimals", type=int, help="The decimal places of its output."),
            option("--digits", type=int, help="The significant digits of its output."),
        ),
        option("--timeout", type=float, help="Seconds allowed for each input.  [default: 10]"),
        option("--memory", type=float, help="Megabytes that it may hold.  [default: 4096]"),
        json_option,
    ]
    return functools.reduce(lambda made, part: part(made), reversed(parts), command)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that were, as keywords of the check."""
    arguments = {name: _value(text) for name, text in map(_pair, options["arguments"])}
    options = options | {"set": dict(map(_pair, options["set"])), "arguments": arguments}
    return {name: value for name, value in options.items() if value not in (None, (), {})}


def chosen(
    target: Sequence[str], program: str | None, export: Path | None, answers: Path | None
) -> Any:
    if sum(map(bool, (target, program, export, answers))) != 1:
        raise ValueError("give exactly one of TARGET, --command, --export and --answers")
    return export or answers or implementation(target, program)


def export(requests: list[Any], path: Path, unused: Set[str], as_json: bool) -> None:
    from reflin._io.atomic import write_text

    for name in sorted(unused):
        flag = "arg" if name == "arguments" else name
        raise ValueError(f"--{flag} has no effect on --export; give it with --answers")
    lines = dict.fromkeys(json.dumps(request) + "\n" for request in requests)
    write_text(path, "".join(lines))
    if as_json:
        print_json({"file": str(path), "inputs": len(lines)})
    else:
        say(f"Wrote {len(lines)} inputs to {path}. Answer each on a line, then use --answers.")


def implementation(target: Sequence[str], program: str | None = None) -> str | list[str]:
    """A name of source code, or a command."""
    from reflin_oracle.targets import is_source

    if program or len(target) > 1:
        return shlex.split(program) if program else list(target)
    (name,) = target
    names_a_member = ":" in name and name.rpartition(":")[2].replace(".", "_").isidentifier()
    if names_a_member or is_source(name):
        return name
    return [name] if Path(name).exists() else shlex.split(name)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name):
        raise ValueError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


@contextmanager
def errors_as_json(as_json: bool) -> Iterator[None]:
    """A program that asked for JSON gets it when the target cannot be loaded too."""
    try:
        yield
    except (ValueError, OSError, ImportError) as error:
        if as_json:
            print_json({"verdict": "inconclusive", "reason": str(error), "error": str(error)})
        raise
