"""The ways to reach someone's code: processes, languages and the protocol. No mathematics."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _survey, _worker
from ._binding import Binding
from ._bridged import Bridged
from ._languages import LANGUAGES
from ._program import Program
from ._python import Python
from ._python import definitions as definitions
from ._target import OVERRUNS as OVERRUNS
from ._target import AnswerFile, Command, Target

DEFAULT_TIMEOUT, DEFAULT_MEMORY = 10.0, 4096  # seconds and megabytes
COMPILED = {".c": "C", ".cc": "C++", ".cpp": "C++", ".cxx": "C++", ".java": "Java", ".rs": "Rust"}


def open_target(
    implementation: Any,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    memory: float = DEFAULT_MEMORY,
    python: str | os.PathLike[str] | None = None,
) -> Target:
    require_limits(timeout=timeout, memory=memory)
    if os.environ.get(_worker.IN_WORKER):
        raise ValueError('the target starts a check when imported: put that under "__main__"')
    if python and not isinstance(implementation, str):
        raise ValueError("--python needs a file of Python, file:name or module:name as the target")
    if isinstance(implementation, Path):
        return AnswerFile(implementation)
    if isinstance(implementation, list | tuple):
        return Command(implementation, timeout, memory)
    if not isinstance(implementation, str):
        if not (callable(implementation) or _survey.is_estimator(implementation)):
            kind = type(implementation).__name__
            raise ValueError(f"{kind} is neither a function nor an estimator")
        return Python(implementation, "", None, timeout, memory)
    whole = is_source(implementation)
    source, _, name = (implementation, "", "") if whole else implementation.rpartition(":")
    if not source:
        raise ValueError(f"{implementation!r} is neither a source file, file:name nor module:name")
    suffix = ".r" if source.endswith(":") else Path(source).suffix.lower()
    is_file = is_source(source) and not source.endswith(":")
    if is_file and not Path(source).is_file():
        raise ValueError(f"cannot load the target: there is no file {source}")
    if is_file and suffix in COMPILED:
        raise ValueError(
            f"{source} is {COMPILED[suffix]}, which reflin does not compile. Build a program that "
            "speaks the protocol in docs/targets.md, and check that; or run it as it is, and give "
            "its data and weights to `reflin check-result`"
        )
    if suffix in LANGUAGES:
        return Bridged(LANGUAGES[suffix], source, name, timeout, memory)
    code = Path(source).resolve() if is_file else source
    return Python(code, name, os.fspath(python or ""), timeout, memory)


def given_binding(
    target: Target, call: str | None, set: Mapping[str, Any] | None, read: str | None
) -> Binding:
    """The parts of a binding that the user wrote."""
    if not isinstance(target, Program):
        if call or set or read:
            raise ValueError("--call, --set and --read need source code, not a program or answers")
        return Binding()
    if set and not target.path:
        raise ValueError("--set needs a source file as the target")
    if not all(isinstance(part, str) for part in (call or "", read or "")):
        raise ValueError("`call` and `read` are strings of code")
    source = target.source
    edits = {k: v if isinstance(v, str) else source.literal(v) for k, v in (set or {}).items()}
    return Binding((call or "").strip(), edits, source.of(read or "").listed())


def require_limits(**limits: Any) -> None:
    for name, limit in limits.items():
        if not (isinstance(limit, int | float) and 0 < limit < math.inf):
            unit = "seconds" if name == "timeout" else "megabytes"
            raise ValueError(f"{name} must be a positive number of {unit}, not {limit!r}")


def is_source(name: str) -> bool:
    return Path(name).suffix.lower() in (".py", ".ipynb", *LANGUAGES, *COMPILED) and (
        Path(name).is_file() or " " not in name
    )
