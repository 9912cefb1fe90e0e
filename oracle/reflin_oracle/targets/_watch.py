"""Records the numbers that a Python target's variables take, and the line that gave each one.

It runs in the target's own interpreter, so it needs only Python 3.8 and NumPy, and judges nothing.
"""

from __future__ import annotations

import linecache
import math
import sys
import time
from typing import Any, Iterator

import numpy as np

LARGEST = 1200  # numbers in a value that is recorded
NUMBERS = (int, float, np.integer, np.floating)
CLOCK_EVERY = 256  # lines


class Enough(BaseException):
    """Ends a run that has shown all that was asked for."""


class Watcher:
    """A context in which the user's `files` are traced. The `options` are:

    lines, changes: how many to record, at most.
    names: the variables to record; by default all.
    latest: keep only the last value that each line gives to each variable.
    stop: end the run when the record is full.
    seconds: end the run after this much of the processor's time, or four times it by the clock.
    """

    def __init__(self, options: dict[str, Any], files: Any, read: Any = ()) -> None:
        self._options, self._files = options, files
        self._names = options.get("names")
        are_locals = self._names and all(name[0] not in ":.[" for name in self._names)
        self._locals = options["names"] if are_locals else []
        self._places: dict[tuple[str, int], int] = {}
        self._path: list[int] = []
        self._changes: dict[Any, list[Any]] = {}
        self._seen: dict[str, Any] = {}
        self._frames: dict[Any, Any] = {}  # the latest of each function
        self._full, self._stopped, self._lines = not options.get("lines"), False, 0

    def __enter__(self) -> Watcher:
        self._began, self._previous = (time.process_time(), time.monotonic()), sys.gettrace()
        sys.settrace(self._entered)
        return self

    def __exit__(self, *_: Any) -> None:
        sys.settrace(self._previous)

    def result(self) -> dict[str, Any]:
        frames = self._frames.values()
        last = (pair for frame in frames for pair in self._variables(frame))
        return {
            "places": list(self._places),
            "path": self._path,
            "changes": [[*change[:-1], change[-1].tolist()] for change in self._changes.values()],
            "final": {name: value.tolist() for name, value in last},
            "sources": {file: "".join(linecache.getlines(file)) for file, _ in self._places},
            "cut": self._full,
            "stopped": self._stopped,
        }

    def _entered(self, frame: Any, event: str, _: Any) -> Any:
        code = frame.f_code
        if code.co_filename not in self._files:
            return None
        if self._full:
            return self._timed
        if code.co_name.startswith("<") and code.co_name != "<module>":
            return None  # a comprehension or a lambda, which is part of its line
        self._frames[code] = frame
        place = None

        def stepped(frame: Any, event: str, _: Any) -> Any:
            nonlocal place
            if self._full:
                return self._timed
            self._note(frame, place)  # what the line before has done
            if event == "line":
                where = code.co_filename, frame.f_lineno
                place = self._places.setdefault(where, len(self._places))
                self._path.append(place)
                self._end_if_full()
            return stepped

        return stepped

    def _end_if_full(self) -> None:
        most = self._options.get("changes", np.inf)
        if len(self._path) >= self._options["lines"] or len(self._changes) >= most:
            self._full = True
            if self._options.get("stop"):
                self._stop()
            if "seconds" not in self._options:
                sys.settrace(None)

    def _timed(self, *_: Any) -> Any:
        self._lines += 1
        if self._lines % CLOCK_EVERY == 0:
            # On a busy machine the clock ends it, before the checker's timeout does.
            worked, waited = time.process_time() - self._began[0], time.monotonic() - self._began[1]
            if max(worked, waited / 4) > self._options.get("seconds", np.inf):
                self._stop()
        return self._timed

    def _stop(self) -> None:
        self._stopped = True
        raise Enough

    def _note(self, frame: Any, place: int | None) -> None:
        for name, value in self._variables(frame):
            mark = value.shape, value.tobytes()
            if self._seen.get(name) != mark:
                self._seen[name] = mark
                key = (place, name) if self._options.get("latest") else len(self._changes)
                self._changes[key] = [len(self._path), place, name, value.astype(float)]

    def _variables(self, frame: Any) -> Iterator[tuple[str, np.ndarray]]:
        # Reading the few locals that were named is several times quicker than a survey.
        scope, prefix = frame.f_locals, frame.f_code.co_name + ":"
        own = [
            (name, scope.get(name[len(prefix) :]))
            for name in self._locals
            if name.startswith(prefix)
        ]
        for name, value in own if self._locals else _named(frame, self._names):
            if value is not None:
                numbers = self._numbers(value)
                if numbers is not None:
                    yield name, numbers

    def _numbers(self, value: Any) -> np.ndarray | None:
        if type(value) is np.ndarray and value.dtype.kind == "f" and value.size <= LARGEST:
            return value
        try:
            if isinstance(value, (list, tuple)):
                size = len(value) * np.size(value[0])
            elif isinstance(value, NUMBERS):
                return np.array(float(value))
            else:
                size = math.prod(value.shape)
            if size > LARGEST:
                return None
            array = np.asarray(value.detach() if hasattr(value, "detach") else value)
            return array.astype(float, copy=False) if array.dtype.kind in "iuf" else None
        except Exception:  # it is anything at all, so whatever it raises means "not numbers"
            return None


def _named(frame: Any, wanted: list[str] | None) -> Iterator[tuple[str, Any]]:
    """A local is "function:name", a global ":name", an attribute ".name", an item "[key:name"."""
    code, scope = frame.f_code, frame.f_globals
    found = [(f":{name}", scope[name]) for name in code.co_names if name in scope]
    if code.co_name != "<module>":
        found += [(f"{code.co_name}:{name}", value) for name, value in frame.f_locals.items()]
    for name, value in list(found):
        if isinstance(value, dict):
            found += [(f"[{key}:{name.partition(':')[2]}", value[key]) for key in list(value)[:20]]
        elif hasattr(value, "__dict__") and not isinstance(value, (type, type(sys))):
            found += [(f".{key}", item) for key, item in vars(value).items()]
    return (pair for pair in found if wanted is None or pair[0] in wanted)
