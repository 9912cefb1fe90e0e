"""A child that is fed lines and read with a deadline. It ends when this process does."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import threading
import time
import warnings
from collections.abc import Callable, Collection, Sequence
from math import inf
from typing import Any

import psutil

Message = dict[str, Any]

LONGEST_LINE = 2**24
WATCH = 0.05  # seconds between looks at the child's memory, and at whether it lives
# It leads the child's process group, and ends it when our end of its input closes: at any death.
GUARD = ("/bin/sh", "-c", "read line; kill -s KILL 0")

_pipes: set[int] = set()  # every thread's, so that a fork can close them all
_pipes_lock = threading.RLock()


class Lost(Exception):
    """The child gave no reply. `fault` is hang, memory or crash."""

    def __init__(self, fault: str, words: str) -> None:
        super().__init__(words)
        self.reply = {"fault": fault, "error": words}


def parse_line(line: str, ids: Collection[str]) -> Message | None:
    """The reply on this line, or None if it is noise."""
    if '"id"' not in line:
        return None
    try:
        reply = json.loads(line[max(line.find("{"), 0) :])
    except (ValueError, RecursionError):
        for name in ids:
            if f'"{name}"' in line:  # such as C's bare nan
                kind = "nan" if "nan" in line.lower() or "inf" in line.lower() else "shape"
                return {"id": name, "fault": kind, "error": f"not JSON: {line.strip()[:200]}"}
        return None
    is_reply = isinstance(reply, dict) and isinstance(reply.get("id"), str) and reply["id"] in ids
    return reply if is_reply else None


class Child:
    def __init__(
        self, start: Sequence[str] | Callable[[], None], memory: float, **how: Any
    ) -> None:
        """`start` is a command, run as `how` tells Popen, or a function to call in a fork.
        `memory` is in megabytes."""
        if not hasattr(os, "killpg"):
            raise ValueError(
                "running a target needs process groups, as on Linux, macOS or WSL. "
                "Here, use --export and --answers"
            )
        self._memory, self._watched = memory, time.monotonic()
        self._unsent, self._unread, self._last = b"", b"", False
        self.noise = ""  # the first stray line of standard output
        self.stderr = b""  # the end of standard error
        with _pipes_lock:
            (stdin, self._input), (self._output, stdout) = os.pipe(), os.pipe()
            (self._errors, stderr), (lifeline, held) = os.pipe(), os.pipe()
            self._open = {self._input, self._output, self._errors, held}
            _pipes.update(self._open)
            quiet = subprocess.DEVNULL
            self._guard = subprocess.Popen(
                GUARD, stdin=lifeline, stdout=quiet, stderr=quiet, process_group=0
            )
            try:
                self._launch(start, (stdin, stdout, stderr), how)
            except BaseException:
                self._close(*self._open)
                self._guard.wait()
                raise
            finally:
                for end in (stdin, stdout, stderr, lifeline):
                    os.close(end)
        os.set_blocking(self._input, False)

    def _launch(self, start: Any, ends: tuple[int, int, int], how: Any) -> None:
        self._process: Any
        if not callable(start):
            how |= dict(zip(("stdin", "stdout", "stderr"), ends, strict=True))
            self._process = psutil.Popen(start, **how, process_group=self._guard.pid)
            self._inherited = 0
            return
        # Python warns of BLAS's idle threads. Only a lone thread may touch the warning filters.
        alone = threading.active_count() == 1
        with warnings.catch_warnings(action="ignore") if alone else contextlib.nullcontext():
            pid = os.fork()
        if pid == 0:
            try:
                os.setpgid(0, self._guard.pid)
                for end in _pipes:
                    os.close(end)
                for number, end in enumerate(ends):
                    os.dup2(end, number)
                    os.close(end)
                start()
            finally:
                os._exit(1)
        self._process, self._inherited = psutil.Process(pid), psutil.Process().memory_info().rss

    def send(self, text: str, *, last: bool = False) -> None:
        self._unsent += text.encode()
        self._last = last

    def receive(self, ids: Collection[str], timeout: float, effort: float = inf) -> Message:
        """The next reply to one of `ids`. If none comes, it closes the child and raises Lost.

        `effort` is in seconds of the child's own work, which a busy machine does not stretch.
        """
        deadline, ended, spent = time.monotonic() + timeout, False, self.worked()
        while True:
            *lines, self._unread = self._unread.split(b"\n")
            for k, line in enumerate(lines):
                text = line.decode(errors="replace")
                if reply := parse_line(text, ids):
                    self._unread = b"\n".join([*lines[k + 1 :], self._unread])
                    return reply
                self.noise = self.noise or text.strip()[:200]
            if time.monotonic() > deadline or self.worked() > spent + effort:
                self.close()
                raise Lost("hang", f"no answer in {min(timeout, effort):g} s")
            if self._too_large():
                self.close()
                raise Lost("memory", f"it held more than {self._memory:g} MB")
            # What it started may hold its pipes open, so their end says nothing of the child's.
            if not self._exchange(0 if ended else WATCH):
                if ended:
                    raise self._crash()
                ended = self._process.status() == psutil.STATUS_ZOMBIE

    def worked(self) -> float:
        with contextlib.suppress(psutil.Error):
            return sum(self._process.cpu_times()[:2])
        return 0.0

    def _crash(self) -> Lost:
        code, words = self.close(), self.last_words()
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        return Lost("crash", f"ended with {how} and no answer{words and ': '}{words}")

    def _too_large(self) -> bool:
        """By resident memory: JAX and Node reserve far more address space than they use."""
        if time.monotonic() < self._watched + WATCH:
            return False
        self._watched, held = time.monotonic(), -self._inherited
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                held += process.memory_info().rss
        return held > self._memory * 2**20

    def _family(self) -> list[Any]:
        with contextlib.suppress(psutil.Error):
            return [self._process, *self._process.children(recursive=True)]
        return []

    def _exchange(self, timeout: float) -> bool:
        """Whether anything was read or written."""
        with selectors.DefaultSelector() as selector:
            for end in self._open & {self._output, self._errors}:
                selector.register(end, selectors.EVENT_READ)
            if self._unsent and self._input in self._open:
                selector.register(self._input, selectors.EVENT_WRITE)
            wait = timeout if selector.get_map() else timeout / 10
            ready = {key.fd for key, _ in selector.select(wait)}
        if self._input in ready:
            try:
                self._unsent = self._unsent[os.write(self._input, self._unsent) :]
            except BrokenPipeError:
                self._unsent = b""
            if self._last and not self._unsent:
                self._close(self._input)
        for end in ready - {self._input}:
            if not (data := os.read(end, 2**16)):
                self._close(end)
            if end == self._errors:
                self.stderr = (self.stderr + data)[-2000:]
            else:
                self._unread = self._unread[-LONGEST_LINE:] + (data or b"\n")
        return bool(ready)

    def last_words(self) -> str:
        return self.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]

    def close(self) -> int:
        """Ends the child and all that it started, and gives its exit code."""
        if self._guard.returncode is None:
            for process in self._family():  # some may have left the group
                with contextlib.suppress(psutil.Error):
                    process.kill()
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._close(*self._open)
            self._guard.wait()
        return int(self._process.wait() or 0)

    def _close(self, *ends: int) -> None:
        with _pipes_lock:
            for end in ends:
                os.close(end)
                self._open.remove(end)
                _pipes.remove(end)
