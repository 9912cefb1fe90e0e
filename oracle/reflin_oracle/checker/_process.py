"""A child that is fed lines and read with a deadline. Closing it ends its whole process group."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import time
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

LONGEST_LINE = 2**24


def parse_line(line: str, ids: Collection[str]) -> dict[str, Any] | None:
    """The reply on this line, or None if it is noise."""
    try:
        reply = json.loads(line[max(line.find("{"), 0) :])
    except (ValueError, RecursionError):
        for name in ids:
            if f'"{name}"' in line and '"id"' in line:  # such as C's bare nan
                kind = "nan" if "nan" in line.lower() or "inf" in line.lower() else "shape"
                return {"id": name, "fault": kind, "error": f"not JSON: {line.strip()[:200]}"}
        return None
    is_reply = isinstance(reply, dict) and isinstance(reply.get("id"), str) and reply["id"] in ids
    return reply if is_reply else None


class Child:
    def __init__(self, start: Sequence[str] | Callable[[], None]) -> None:
        """`start` is a command's arguments, or a function to call in a fork of this process."""
        (stdin, self._input), (self._output, stdout) = os.pipe(), os.pipe()
        self._errors, stderr = os.pipe()
        self._open = {self._input, self._output, self._errors}
        try:
            self._launch(start, (stdin, stdout, stderr))
        except BaseException:
            self._close(*self._open)
            raise
        finally:
            for end in (stdin, stdout, stderr):
                os.close(end)
        os.set_blocking(self._input, False)
        self._unsent, self._unread, self._last = b"", b"", False
        self.noise = ""  # the first stray line of standard output
        self.stderr = b""  # the end of standard error

    def _launch(self, start: Any, ends: tuple[int, int, int]) -> None:
        if not callable(start):
            process = subprocess.Popen(
                start, stdin=ends[0], stdout=ends[1], stderr=ends[2], start_new_session=True
            )
            self._pid, self._wait = process.pid, process.wait
            return
        with warnings.catch_warnings(action="ignore"):  # about idle threads
            pid = os.fork()
        if pid == 0:
            try:
                os.setsid()
                self._close(*self._open)
                for number, end in enumerate(ends):
                    os.dup2(end, number)
                    os.close(end)
                start()
            finally:
                os._exit(1)
        self._pid = pid
        self._wait = lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])  # type: ignore[assignment,misc]

    def send(self, requests: Sequence[dict[str, Any]], *, last: bool = False) -> None:
        self._unsent += "".join(json.dumps(request) + "\n" for request in requests).encode()
        self._last = last

    def receive(self, ids: Collection[str], timeout: float) -> dict[str, Any]:
        """The next reply to one of `ids`. Raises TimeoutError, or EOFError if the child ends."""
        deadline = time.monotonic() + timeout
        while True:
            *lines, self._unread = self._unread.split(b"\n")
            for k, line in enumerate(lines):
                text = line.decode(errors="replace")
                if reply := parse_line(text, ids):
                    self._unread = b"\n".join([*lines[k + 1 :], self._unread])
                    return reply
                self.noise = self.noise or text.strip()[:200]
            if self._output not in self._open:
                raise EOFError
            if time.monotonic() > deadline:
                raise TimeoutError
            self._exchange(deadline - time.monotonic())

    def _exchange(self, timeout: float) -> None:
        with selectors.DefaultSelector() as selector:
            for end in self._open - {self._input}:
                selector.register(end, selectors.EVENT_READ)
            if self._unsent and self._input in self._open:
                selector.register(self._input, selectors.EVENT_WRITE)
            ready = {key.fd for key, _ in selector.select(timeout)}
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

    def last_words(self) -> str:
        return self.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]

    def close(self) -> int:
        """Ends the child and all that it started, and gives its exit code."""
        for kill in (os.killpg, os.kill):  # a new fork may not lead its group yet
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        self._close(*self._open)
        return self._wait()

    def _close(self, *ends: int) -> None:
        for end in ends:
            os.close(end)
            self._open.remove(end)
