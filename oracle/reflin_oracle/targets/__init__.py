"""The ways to reach someone's code: processes, languages and the protocol. No mathematics."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _worker
from ._languages import LANGUAGES
from ._process import Child, Lost
from ._python import Python, python_command
from ._target import LOAD_TIMEOUT, OVERRUNS, AnswerFile, Command, Served, Target

__all__ = [
    "DEFAULT_MEMORY",
    "OVERRUNS",
    "Child",
    "Lost",
    "Python",
    "Served",
    "Target",
    "is_source",
    "open_target",
    "python_command",
    "require_limits",
]

DEFAULT_TIMEOUT, DEFAULT_MEMORY = 10.0, 4096  # seconds and megabytes


def open_target(
    implementation: Any,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    memory: float = DEFAULT_MEMORY,
    arguments: Mapping[str, Any] | None = None,
    hints: Sequence[str] = (),
) -> Target:
    """`hints` are patterns for the name of the entry point, in a file that has several."""
    require_limits(timeout=timeout, memory=memory)
    if os.environ.get(_worker.IN_WORKER):
        raise ValueError('the target starts a check when imported: put that under "__main__"')
    if isinstance(implementation, Path):
        return AnswerFile(implementation)
    if isinstance(implementation, list | tuple):
        return Command(implementation, timeout, memory)
    setup = {"arguments": dict(arguments or {}), "hints": list(hints)}
    if not isinstance(implementation, str):
        if not (callable(implementation) or _worker.trainer(implementation)):
            kind = type(implementation).__name__
            raise ValueError(f"{kind} is neither a function nor an estimator")
        return Python(implementation, setup, timeout, memory, LOAD_TIMEOUT)
    whole = is_source(implementation)
    source, _, name = (implementation, "", "") if whole else implementation.rpartition(":")
    if not source:
        raise ValueError(f"{implementation!r} is neither a source file, file:name nor module:name")
    if is_source(source) and not Path(source).is_file():
        raise ValueError(f"cannot load the target: there is no file {source}")
    # Only definitions are run, so a file that is long in loading is stuck.
    loading = max(3 * timeout, 20) if whole else LOAD_TIMEOUT
    language = LANGUAGES.get(".r" if source.endswith(":") else Path(source).suffix.lower())
    if language and (source.endswith(":") or Path(source).is_file()):
        return language(source, name, setup, timeout, memory, loading)
    return Python(implementation, setup, timeout, memory, loading)


def require_limits(**limits: Any) -> None:
    for name, limit in limits.items():
        if not (isinstance(limit, int | float) and 0 < limit < math.inf):
            unit = "seconds" if name == "timeout" else "megabytes"
            raise ValueError(f"{name} must be a positive number of {unit}, not {limit!r}")


def is_source(name: str) -> bool:
    return Path(name).suffix.lower() in (".py", ".ipynb", *LANGUAGES) and (
        Path(name).is_file() or " " not in name
    )
