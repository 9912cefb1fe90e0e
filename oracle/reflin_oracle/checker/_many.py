"""Judges many files at once, in a pool of processes."""

import multiprocessing
import os
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from . import _strict
from ._answers import Wiring
from ._check import check, solution, validate
from ._report import Report
from ._session import Progress
from ._spec import spec_for
from ._wiring import NO_ENTRY

MOST_JUDGES = 8
_options: dict[str, Any] = {}  # in a judge's process, once they are known to be good


def check_submissions(
    folder: Path,
    sources: Sequence[Path],
    method: str,
    options: dict[str, Any],
    progress: Progress | None,
) -> list[dict[str, Any]]:
    """The fields and the `text` of a report for each file of the folder, and each folder in it."""
    submissions: dict[str, dict[Path, dict[str, Any]]] = {}
    count = min(os.cpu_count() or 1, MOST_JUDGES, len(sources))
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_judge) as pool:
        results = pool.map(partial(_judged, method, options), [folder / file for file in sources])
        for k, (file, result) in enumerate(zip(sources, results, strict=True), 1):
            submissions.setdefault(file.parts[0], {})[file] = result
            if progress:
                progress(k / len(sources))
    return [_main_result(folder, files, spec_for(method).hints) for files in submissions.values()]


def _start_judge() -> None:
    """It ends when the checker does, however that ends."""
    parent: Any = multiprocessing.parent_process()
    threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the judges keep every core busy


def _judged(method: str, options: dict[str, Any], file: Path) -> dict[str, Any]:
    """Misuse is raised. Whatever else goes wrong is that file's outcome."""
    if not _options:
        spec = spec_for(method)
        wiring = Wiring(**{f.name: options[f.name] for f in fields(Wiring) if f.name in options})
        limits = {
            k: options[k] for k in options.keys() & {"timeout", "memory", "arguments", "python"}
        }
        validate(options.get("decimals"), options.get("digits"), limits)
        _strict.topics(spec, options.get("require", ()))
        like = options.get("like")
        _options.update(options, like=like and solution(like, spec, wiring, **limits))
    try:
        report = check(str(file), method, **_options)
    except Exception as error:
        cause = (
            str(error)
            if isinstance(error, ValueError | OSError)
            else f"the check failed: {error!r}"
        )
        report = Report(method, "inconclusive", f"{cause[:1].upper()}{cause[1:]}", ())
    return report.to_dict() | {"text": str(report)}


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
        is_bug = result["verdict"] == "bug"
        return not serves, could_be_it, file in judged, bool(result["entry"]), is_bug

    main = max(results, key=rank)
    helpers = [file.as_posix() for file in results if file != main]
    return {"target": main.as_posix(), "helpers": helpers} | results[main]
