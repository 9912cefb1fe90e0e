"""What every target offers, and the two kinds that speak the protocol themselves."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._process import Child, Lost, Message, parse_line

LOAD_TIMEOUT = 120.0
LARGEST_ANSWER_FILE = 64 * 2**20
OVERRUNS = ("hang", "memory")


class Target:
    """Turns requests into replies, whatever the code behind it does."""

    live = True  # can be asked about other inputs than the exported ones
    called = False  # is code that we call, not a program that reads requests
    estimator = takes_steps = False
    adapts = False  # was not written for us, so its wiring is to be found and not declared
    entry = ""  # the name that was taken, if none was given
    parameters: Sequence[str] = ()  # of the call that takes the data
    returned: Sequence[str] = ("?",)  # what it returns, by name where its source gives one
    unfilled: Sequence[str] = ()  # required parameters that have no value
    noise, timeout = "", 0.0

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        """Stops after an overrun, so that the caller decides whether more are worth waiting for."""
        raise NotImplementedError

    def snippet(self, request: Message) -> str:
        """Code that repeats a request."""
        raise NotImplementedError

    def adapter(self) -> str:
        """A few lines that call it in a known shape."""
        return ""

    @contextmanager
    def hurried(self, seconds: float) -> Iterator[None]:
        usual, self.timeout = self.timeout, min(self.timeout, seconds)
        try:
            yield
        finally:
            self.timeout = usual

    def close(self) -> None:
        pass


class Served(Target):
    """Code behind a server of ours, which says when it is ready and answers at once."""

    called = True

    def __init__(self, timeout: float, memory: float, load_timeout: float = LOAD_TIMEOUT) -> None:
        self.timeout, self._memory, self._load_timeout = timeout, memory, load_timeout
        self._cold = True
        self._child: Child | None = self._start()

    def _start(self) -> Child:
        raise NotImplementedError

    def _encode(self, request: Message) -> str:
        return json.dumps(request) + "\n"

    def _decode(self, reply: Message, request: Message) -> Message:
        return reply

    def _await_ready(self, child: Child) -> Message:
        try:
            ready = child.receive(["ready"], self._load_timeout)
            if "error" in ready:
                raise ValueError(f"cannot load the target: {ready['error']}")
        except BaseException as error:
            child.close()
            if isinstance(error, Lost):
                raise ValueError(f"cannot load the target: {error}") from None
            raise
        return ready

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        for request in requests:
            child = self._child = self._child or self._start()
            try:
                child.send(self._encode(request))
            except (TypeError, ValueError) as error:  # it does not fit the parameters
                yield {"id": request["id"], "error": f"it cannot be given these arguments: {error}"}
                continue
            # The first call may import and compile.
            allowed, self._cold = self.timeout * (1 + self._cold), False
            try:
                reply = self._decode(child.receive([request["id"]], allowed), request)
                self.noise = self.noise or child.noise or child.last_words()
            except Lost as lost:
                self._child, reply = None, lost.reply
            yield reply | {"id": request["id"]}
            if reply.get("fault") in OVERRUNS:
                return

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None


class Command(Target):
    """A program that gets many requests and then the end of its input, so it need not flush."""

    def __init__(self, arguments: Sequence[Any], timeout: float, memory: float) -> None:
        if not arguments or not all(isinstance(part, str | Path) for part in arguments):
            raise ValueError("a command is a list of strings: the program, then its arguments")
        self._arguments, self.timeout, self._memory = list(map(str, arguments)), timeout, memory

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        waiting = {request["id"]: request for request in requests}
        size = len(waiting)
        while waiting:
            batch = list(waiting)[:size]
            child = Child(self._arguments, self._memory)
            try:
                child.send("".join(json.dumps(waiting[name]) + "\n" for name in batch), last=True)
                while expected := waiting.keys() & batch:
                    reply = child.receive(expected, self.timeout)
                    del waiting[reply["id"]]
                    yield reply
            except Lost as lost:
                # Buffered answers die with the program, so only a launch of its own blames a case.
                size = 1 if len(batch) > 1 else len(waiting)
                if len(batch) == 1:
                    yield lost.reply | {"id": waiting.pop(batch[0])["id"]}
                    if lost.reply["fault"] in OVERRUNS:
                        return
            finally:
                self.noise = self.noise or child.noise
                child.close()


class AnswerFile(Target):
    """Replies, one to a line, to the requests that were exported."""

    live = False

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            content = file.read(LARGEST_ANSWER_FILE + 1)
        if len(content) > LARGEST_ANSWER_FILE:
            raise ValueError(
                f"{path} is over {LARGEST_ANSWER_FILE >> 20} MB, the limit for answers"
            )
        self._lines = [line for line in content.decode("utf-8-sig").splitlines() if "{" in line]

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        missing = {"fault": "missing", "error": "not in the file"}
        replies = {request["id"]: missing | {"id": request["id"]} for request in requests}
        for line in self._lines:
            if reply := parse_line(line, replies):
                replies[reply["id"]] = reply
        yield from replies.values()
