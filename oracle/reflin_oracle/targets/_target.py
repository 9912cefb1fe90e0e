"""What every target offers, and the two kinds that speak the protocol themselves."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Any, ClassVar

from ._binding import POINTS, Binding, Entry, Parameter, as_reply, bound_names
from ._process import Child, Lost, Message, parse_line
from ._text import LITERAL, NAME, Text

LOAD_TIMEOUT = 120.0
LARGEST_ANSWER_FILE = 64 * 2**20
OVERRUNS = ("hang", "memory")


class Target:
    """Turns requests into replies, whatever the code behind it does."""

    live = True  # can be asked about other inputs than the exported ones
    called = False  # is code that we call, not a program that reads requests
    estimator = watchable = False
    noise, timeout = "", 0.0
    effort = inf  # seconds of work for an input, while a binding is only being tried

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
        try:
            reply = child.receive(["reply"], self.timeout * allowed, self.effort * allowed)
        except Lost as lost:
            self._child = None
            return lost.reply
        self.noise = self.noise or child.noise or child.last_words()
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

    def run(self, binding: Binding, names: Message, asked: Sequence[str], **more: Any) -> Message:
        """A fault, an `error`, or `values`: a `value` or an `error` for each expression asked."""
        raise NotImplementedError

    def literal(self, value: Any) -> str:
        raise NotImplementedError

    def evaluate(self, binding: Binding, request: Message, asked: Sequence[str]) -> Message:
        """As `run`, on a request's data, and with the values under their expressions."""
        used = binding.mentions(*asked)
        names = {name: value for name, value in bound_names(request).items() if name in used}
        reply = self.run(
            binding, names, asked, **{k: request[k] for k in request.keys() & {"watch"}}
        )
        if "values" in reply:
            reply["values"] = dict(zip(asked, reply["values"], strict=True))
        return reply

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        binding = self.binding
        for request in requests:
            reply = self.evaluate(binding, request, [*binding.read, *binding.extras.values()])
            if "values" in reply:
                reply |= as_reply(binding, request, reply.pop("values"))
            yield reply | {"id": request["id"]}
            if reply.get("fault") in OVERRUNS:
                return

    def text(self, source: str) -> Text:
        return Text.of(source, self.not_code)

    def spelled(self, entry: Entry, values: Mapping[tuple[bool, str], str]) -> str:
        """The call that gives each parameter its value. A key says whether it is a constructor's."""

        def listed(parameters: Sequence[Parameter], made: bool) -> str:
            given = [values.get((made, parameter.name)) for parameter in parameters]
            while given and given[-1] is None:
                given.pop()
            if "keyword" not in self.phrases:
                return ", ".join(value or self.phrases["omitted"] for value in given)
            return ", ".join(
                self.phrases["keyword"].format(p.name, value)
                if p.by_name or None in given[:k] or LITERAL.fullmatch(value)
                else value
                for k, (p, value) in enumerate(zip(parameters, given, strict=False))
                if value
            )

        owner, arguments = entry.name, listed(entry.parameters, False)
        if entry.made_with is None:
            return f"{entry}({arguments})"
        model = "model" + "_" * any("model" in (e.name, *e.uses) for e in self.entries)
        made = self.phrases["new"].format(model, owner, listed(entry.made_with, True))
        return f"{made}; {model}.{entry.method}({arguments})" if entry.method else made

    def trimmed(self, binding: Binding) -> Binding:
        """Without any part of the call that its answer does not need."""
        return binding

    def snippet(self, request: Message) -> str:
        binding, phrases = self.binding, self.phrases
        names, used = bound_names(request), binding.mentions(*binding.read)
        lines = [
            phrases["assign"].format(k, self.literal(v)) for k, v in names.items() if k in used
        ]
        edits = [
            f"assign {name} = {value} in place of its own" for name, value in binding.set.items()
        ]
        file = self.path.name if self.path else "your code"
        lines += [phrases["comment"].format(f"In {file}, {edit}.") for edit in edits]
        if not binding.call:
            then = f"Then run it, and look at {', '.join(binding.read)}."
            return "\n".join([*lines, phrases["comment"].format(then)])
        call = self.text(binding.call)
        last = max((k + 1 for k, c in enumerate(call.code.rstrip("; ")) if c in ";\n"), default=0)
        own = {"result", *call.variables(), *(entry.name for entry in self.entries)}
        shown = [*binding.read] or [v for k, v in binding.extras.items() if k == "predictions"]
        shown = [text.replace(POINTS, "X") for text in shown if own & set(re.findall(NAME, text))]
        statement = binding.call[last:].strip()
        if not self.text(statement).variables() and "result" in " ".join(shown or ["result"]):
            statement = phrases["assign"].format("result", statement.rstrip(";"))
        lines += [phrases["seed"], binding.call[:last].rstrip("; "), statement]
        lines += [phrases["show"].format(text) for text in shown or ["result"]]
        return "\n".join(line for line in lines if line)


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
