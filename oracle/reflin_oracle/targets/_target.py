"""What every target offers, and the two kinds that speak the protocol themselves."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any, ClassVar

from ._binding import POINTS, Binding, Entry, Key, as_reply, bound_names
from ._process import Child, Lost, Message, parse_line
from ._scratch import Scratch
from ._text import NAME, Text

LOAD_TIMEOUT = 120.0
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

    def __init__(self, timeout: float, memory: float, load_timeout: float = LOAD_TIMEOUT) -> None:
        self.timeout, self._memory, self._load_timeout = timeout, memory, load_timeout
        self._cold = True
        self._child: Child | None = None
        try:
            self._child = self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> Child:
        raise NotImplementedError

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

    def exchange(self, line: str) -> Message:
        """The reply, which has the id "reply", to one line."""
        child = self._child = self._child or self._start()
        child.send(f"{line}\n")
        allowed, self._cold = 1 + self._cold, False  # the first call may import and compile
        began, clock = child.worked(), time.monotonic()
        try:
            reply = child.receive(["reply"], self.timeout * allowed, self.effort * allowed)
        except Lost as lost:
            self._child, reply = None, lost.reply
        spent = child.worked() - began if self._child else min(self.effort, self.timeout)
        self.worked += max(spent, (time.monotonic() - clock) / 4)  # so that waiting counts too
        self.noise = self.noise or (child.noise or child.last_words()) * bool(self._child)
        return reply

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None


class Program(Served):
    """Code that is reached through a binding."""

    called = True
    binding = Binding()
    entries: Sequence[Entry] = ()
    path: Path | None = None  # of its source, unless it is an object or a library's
    name = ""  # of the entry point, if the user gave one
    source = ""
    not_code: str  # the language's comments and strings, for `Text`
    phrases: ClassVar[Mapping[str, str]]  # how the language says what a proposed binding may need
    kinds: ClassVar[Mapping[str, str]] = {}  # of array, each for a source that has this word
    predicts: Sequence[str] = ()  # ways to apply a method to samples
    dispatches: Sequence[str] = ()  # and to ask a result for its predictions
    _scratch: Scratch | None = None

    def run(self, binding: Binding, names: Message, asked: Sequence[str], **more: Any) -> Message:
        """A fault, an `error`, or `values`: a `value` or an `error` for each expression asked."""
        raise NotImplementedError

    def literal(self, value: Any) -> str:
        raise NotImplementedError

    def evaluate(self, binding: Binding, request: Message, asked: Sequence[str]) -> Message:
        """As `run`, on a request's data, and with the values under their expressions."""
        used = binding.mentions(*asked)
        names = {name: value for name, value in bound_names(request).items() if name in used}
        more = {"watch": request["watch"]} if "watch" in request else {}
        reply = self.run(binding, names, asked, **more)
        if "values" in reply:
            reply["values"] = dict(zip(asked, reply["values"], strict=True))
        return reply

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        binding = self.binding
        if "refused" in self.phrases and "result" in "".join(
            [*binding.read, *binding.extras.values()]
        ):
            binding = replace(
                binding, extras={**binding.extras, "refused": self.phrases["refused"]}
            )
        for request in requests:
            reply = self.evaluate(binding, request, [*binding.read, *binding.extras.values()])
            if "values" in reply:
                reply |= as_reply(binding, request, reply.pop("values"))
            yield reply | {"id": request["id"]}
            if reply.get("fault") in OVERRUNS:
                return

    def text(self, source: str) -> Text:
        return Text.of(source, self.not_code)

    def spelled(self, entry: Entry, values: Mapping[Key, str]) -> str:
        """The call that gives each parameter its value."""

        def listed(made: bool) -> str:
            parts, gaps = list[str](), 0
            for key, parameter in ((k, p) for k, p in entry.keyed().items() if k[0] == made):
                if key not in values:
                    gaps += 1
                elif "keyword" in self.phrases and (gaps or parameter.by_name):
                    parts.append(self.phrases["keyword"].format(parameter.name, values[key]))
                else:
                    parts += [self.phrases.get("omitted", "")] * gaps + [values[key]]
                    gaps = 0
            return ", ".join(parts)

        if entry.made_with is None:
            return f"{entry}({listed(False)})"
        model = "model" + "_" * any("model" in (e.name, *e.uses) for e in self.entries)
        made = self.phrases["new"].format(model, entry.name, listed(True))
        return f"{made}; {model}.{entry.method}({listed(False)})" if entry.method else made

    def trimmed(self, binding: Binding) -> Binding:
        """Without any part of the call that its answer does not need."""
        return binding

    def snippet(self, request: Message) -> str:
        binding, say = self.binding, self.phrases
        used, (made, _, last) = binding.mentions(*binding.read), binding.call.rpartition("; ")
        names = {name: value for name, value in bound_names(request).items() if name in used}
        lines = [say["assign"].format(name, self.literal(value)) for name, value in names.items()]
        notes = [f"In your file, make {name} = {value}." for name, value in binding.set.items()]
        shown = binding.read or [binding.extras.get("predictions", "result").replace(POINTS, "X")]
        if not {"result", self.name, *self.text(binding.call).variables()} & set(
            re.findall(NAME, shown[0])
        ):
            notes, shown = [*notes, f"Run it, and look at {', '.join(shown)} at the end."], []
        elif "result" in shown[0] and not self.text(last).variables():
            last = say["assign"].format("result", last)
        lines += [*map(say["comment"].format, notes), made, last, *map(say["show"].format, shown)]
        return "\n".join(filter(None, lines))

    def close(self) -> None:
        super().close()
        if self._scratch:
            self._scratch.close()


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
