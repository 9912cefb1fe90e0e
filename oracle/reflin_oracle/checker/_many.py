"""Judges many files at once, each in a judge's process, so that no file can harm another."""

import json
import os
import queue
import re
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import fields
from math import inf
from pathlib import Path
from typing import Any

from ..targets import Child, Served, python_command
from . import _strict
from ._answers import Wiring
from ._check import check, solution, validate
from ._report import Report
from ._spec import spec_for
from ._wiring import NO_ENTRY

MOST_JUDGES = 8


class Judge(Served):
    def __init__(self, method: str, options: dict[str, Any]) -> None:
        self._setup = json.dumps({"method": method, "options": options})
        super().__init__(inf, inf, inf)  # its target has limits of its own

    def _start(self) -> Child:
        child = Child(python_command(__name__, "serve", ["OPENBLAS_NUM_THREADS=1"]), inf)
        child.send(f"{self._setup}\n")
        if misuse := self._await_ready(child).get("misuse"):
            child.close()
            raise ValueError(misuse)
        return child


def check_submissions(
    folder: Path,
    sources: Sequence[Path],
    method: str,
    options: dict[str, Any],
    done: Callable[[int, int], None],
) -> list[dict[str, Any]]:
    """A result for each file of the folder, and one for each folder in it."""
    results = _check_files([str(folder / file) for file in sources], method, options, done)
    submissions: dict[str, dict[Path, dict[str, Any]]] = {}
    for file, result in zip(sources, results, strict=True):
        submissions.setdefault(file.parts[0], {})[file] = result
    return [_main_result(folder, files, spec_for(method).hints) for files in submissions.values()]


def _main_result(
    folder: Path, results: dict[Path, dict[str, Any]], hints: Sequence[str]
) -> dict[str, Any]:
    """That of the file which is named for the method, or else gets a verdict and serves no other
    that does. Among equals it is the worst, so that no bug is hidden."""
    judged = [file for file, result in results.items() if result["verdict"] != "inconclusive"]
    texts = {file: (folder / file).read_text("utf-8", "replace") for file in judged}

    def rank(file: Path) -> tuple[Any, ...]:
        result = results[file]
        is_named = bool(re.search("|".join(hints), f"{file.stem} {result['entry']}", re.I))
        use = rf"\b(import|from|source|require)\b.*\b{re.escape(file.stem)}\b"
        serves = any(re.search(use, text) for other, text in texts.items() if other != file)
        could_be_it = is_named and not result["reason"].startswith(NO_ENTRY)
        return (
            not serves,
            could_be_it,
            file in judged,
            bool(result["entry"]),
            result["verdict"] == "bug",
        )

    main = max(results, key=rank)
    helpers = [file.as_posix() for file in results if file != main]
    return {"target": main.as_posix(), "helpers": helpers} | results[main]


def _check_files(
    files: Sequence[str], method: str, options: dict[str, Any], done: Callable[[int, int], None]
) -> list[dict[str, Any]]:
    """For each file, its report's fields, and its `text`."""
    results: dict[str, dict[str, Any]] = {}
    idle: queue.SimpleQueue[Judge] = queue.SimpleQueue()

    def judge(file: str) -> None:
        reply = (free := idle.get()).exchange(json.dumps(file))
        idle.put(free)
        results[file] = reply.get("report") or _worded(_undecided(method, reply["error"]))
        done(len(results), len(files))

    count = min(os.cpu_count() or 1, MOST_JUDGES, len(files))
    pool = ThreadPoolExecutor(count)
    with ExitStack() as stack:
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        for _ in range(count):
            idle.put(stack.enter_context(closing(Judge(method, options))))
        list(pool.map(judge, files))
    return [results[file] for file in files]


def _undecided(method: str, cause: str) -> Report:
    return Report(method, "inconclusive", f"{cause[:1].upper()}{cause[1:]}", ())


def _worded(report: Report) -> dict[str, Any]:
    return report.to_dict() | {"text": str(report)}


def serve() -> None:
    setup = json.loads(input())
    method, options = setup["method"], setup["options"]

    def send(**reply: Any) -> None:
        print(json.dumps(reply), flush=True)

    try:
        spec = spec_for(method)
        wiring = Wiring(**{f.name: options[f.name] for f in fields(Wiring) if f.name in options})
        limits = {
            k: v for k, v in options.items() if k in ("timeout", "memory", "arguments", "python")
        }
        validate(options.get("decimals"), options.get("digits"), limits)
        _strict.topics(spec, options.get("require", ()))
        if "like" in options:
            options["like"] = solution(options["like"], spec, wiring, **limits)
    except (ValueError, OSError) as error:
        send(id="ready", misuse=str(error))
        return
    send(id="ready")
    for line in sys.stdin:
        try:
            report = check(json.loads(line), method, **options)
        except (ValueError, OSError) as error:
            report = _undecided(method, str(error))
        send(id="reply", report=_worded(report))
