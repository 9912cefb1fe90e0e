"""Turns a target of the command line into the batch interface."""

import contextlib
import runpy
import sys
from collections.abc import Iterator

from ._answers import Evaluate, in_process
from ._check import GradientCheck


@contextlib.contextmanager
def open_target(
    target: str | list[str], check: GradientCheck, timeout: float
) -> Iterator[Evaluate]:
    """`target` is file.py:name, or a program and its arguments."""
    if not isinstance(target, str):
        raise ValueError("the target must be file.py:name")
    path, _, name = target.rpartition(":")
    with contextlib.redirect_stdout(sys.stderr):
        try:
            fn = runpy.run_path(path)[name]
        except Exception as error:
            raise ValueError(f"cannot load the target: {type(error).__name__}: {error}") from error
        yield in_process(check.adapt(fn))
