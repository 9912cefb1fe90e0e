"""What every target offers, and the two kinds that speak the protocol themselves."""

import json
from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any

from ._process import Child, Lost, Message, parse_line

LARGEST_ANSWER_FILE = 64 * 2**20
OVERRUNS = ("hang", "memory")


class Target:
    """Turns requests into replies, whatever the code behind it does."""

    live = True  # can be asked about other inputs than the exported ones
    called = False  # is code that we call, not a program that reads requests
    estimator = watchable = False
    noise, timeout = "", 0.0
    effort, worked = inf, 0.0  # seconds of work: allowed for an input, and done so far

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        """Stops after an overrun, so that the caller decides whether more are worth waiting for."""
        raise NotImplementedError

    def snippet(self, request: Message) -> str:
        """Code that repeats a request."""
        raise NotImplementedError

    def close(self) -> None:
        pass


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
                    reply = child.receive(expected, self.timeout, self.effort)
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
