"""The ways in. Each turns requests into replies, whatever the target does."""

import json
import os
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import _worker
from ._process import Child, parse_line

Message = dict[str, Any]

LOAD_TIMEOUT = 120.0
UNSAFE_TO_FORK = ("jax", "torch", "tensorflow")  # their threads do not survive it


class Target:
    """`ask` stops at a hang, so the caller decides whether more waiting is worthwhile."""

    live = True  # can be asked about inputs other than the exported ones
    in_python = estimator = takes_steps = False
    noise = ""

    def ask(self, requests: Sequence[Message], timeout: float) -> dict[str, Message]:
        raise NotImplementedError

    def close(self) -> None:
        pass


def open_target(implementation: Any) -> Target:
    if os.environ.get(_worker.IN_WORKER):
        raise ValueError('the target starts a check when imported: put that under "__main__"')
    if isinstance(implementation, Path):
        return AnswerFile(implementation)
    if isinstance(implementation, list | tuple):
        return Command(implementation)
    if isinstance(implementation, str):
        if ":" not in implementation:
            raise ValueError(f"{implementation!r} is neither file.py:name nor module:name")
    elif not (callable(implementation) or _worker.is_estimator(implementation)):
        raise ValueError(f"{type(implementation).__name__} is neither a function nor an estimator")
    return Python(implementation)


def _failure(child: Child, error: Exception, timeout: float) -> Message:
    code = child.close()
    if isinstance(error, TimeoutError):
        return {"fault": "hang", "error": f"no answer in {timeout:g} s"}
    how = f"signal {-code}" if code < 0 else f"exit code {code}"
    words = child.last_words()
    return {"fault": "crash", "error": f"ended with {how} and no answer{words and ': '}{words}"}


class Python(Target):
    """A function or an estimator, in a process of its own."""

    in_python = True

    def __init__(self, implementation: Any) -> None:
        self._implementation, self._cold = implementation, True
        self._child: Child | None = self._start()

    def _start(self) -> Child:
        target = self._implementation
        if isinstance(target, str):
            return self._ready(_interpreter("name", target))
        if sys.platform != "linux" or any(name in sys.modules for name in UNSAFE_TO_FORK):
            import cloudpickle  # type: ignore[import-untyped]

            try:
                with tempfile.NamedTemporaryFile() as file:
                    file.write(_pickled(target, cloudpickle))
                    file.flush()
                    return self._ready(_interpreter("pickle", file.name))
            except Exception:
                pass  # it holds a lock, a ctypes library or the like, which only a fork can carry
        return self._ready(Child(lambda: _worker.serve(lambda: target)))

    def _ready(self, child: Child) -> Child:
        try:
            ready = child.receive(["ready"], LOAD_TIMEOUT)
        except (TimeoutError, EOFError) as error:
            reason = _failure(child, error, LOAD_TIMEOUT)["error"]
            raise ValueError(f"cannot load the target: {reason}") from None
        except BaseException:
            child.close()
            raise
        if "error" in ready:
            child.close()
            raise ValueError(f"cannot load the target: {ready['error']}")
        self.estimator, self.takes_steps = ready["estimator"], ready["steps"]
        return child

    def ask(self, requests: Sequence[Message], timeout: float) -> dict[str, Message]:
        replies = {}
        for request in requests:
            child = self._child = self._child or self._start()
            child.send([request])
            # The first call may import and compile.
            allowed, self._cold = timeout * (1 + self._cold), False
            try:
                replies[request["id"]] = child.receive([request["id"]], allowed)
                self.noise = self.noise or child.last_words()
            except (TimeoutError, EOFError) as error:
                self._child = None
                replies[request["id"]] = _failure(child, error, allowed)
                if isinstance(error, TimeoutError):
                    break
        return replies

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None


def _interpreter(kind: str, source: str) -> Child:
    settings = ["XLA_PYTHON_CLIENT_PREALLOCATE=false"]  # this process may hold the GPU
    if (jax := sys.modules.get("jax")) and jax.config.jax_enable_x64:
        settings.append("JAX_ENABLE_X64=1")
    path = json.dumps([str(entry) for entry in sys.path])
    return Child(["env", *settings, sys.executable, "-P", _worker.__file__, path, kind, source])


def _pickled(target: Any, cloudpickle: Any) -> bytes:
    """The user's own module goes by value: a test module or a script cannot be imported again."""
    module = sys.modules.get(getattr(getattr(target, "func", target), "__module__", ""))
    file = getattr(module, "__file__", None)
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    if not module or not file or file.startswith(libraries) or module.__package__ == "reflin":
        return cloudpickle.dumps(target)
    cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(target)
    finally:
        cloudpickle.unregister_pickle_by_value(module)


class Command(Target):
    """A program that gets many requests and then the end of its input, so it need not flush."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        if not arguments or not all(isinstance(part, str | Path) for part in arguments):
            raise ValueError("a command is a list of strings: the program, then its arguments")
        self._arguments = [str(part) for part in arguments]

    def ask(self, requests: Sequence[Message], timeout: float) -> dict[str, Message]:
        replies: dict[str, Message] = {}
        alone = False
        while waiting := [request for request in requests if request["id"] not in replies]:
            batch = waiting[:1] if alone else waiting
            answered, failure = self._launch(batch, timeout)
            replies |= answered
            # Buffered answers die with the program, so only a launch of its own can blame a case.
            if failure and len(batch) == 1:
                replies[batch[0]["id"]] = failure
                if failure["fault"] == "hang":
                    break
            if failure:
                alone = len(batch) > 1
        return replies

    def _launch(self, requests: Sequence[Message], timeout: float) -> tuple[Message, Message]:
        child, replies = Child(self._arguments), {}
        waiting = {request["id"] for request in requests}
        try:
            child.send(requests, last=True)
            while waiting:
                reply = child.receive(waiting, timeout)
                replies[reply["id"]] = reply
                waiting.remove(reply["id"])
        except (TimeoutError, EOFError) as error:
            return replies, _failure(child, error, timeout)
        except BaseException:
            child.close()
            raise
        finally:
            self.noise = self.noise or child.noise
        child.close()
        return replies, {}


class AnswerFile(Target):
    """Replies, one to a line, to the requests that were exported."""

    live = False

    def __init__(self, path: Path) -> None:
        self._lines = path.read_text(encoding="utf-8-sig").splitlines()

    def ask(self, requests: Sequence[Message], timeout: float) -> dict[str, Message]:
        replies = {r["id"]: {"fault": "missing", "error": "not in the file"} for r in requests}
        for line in self._lines:
            if reply := parse_line(line, replies):
                replies[reply["id"]] = reply
        return replies
