"""Code that is reached through a binding, behind a server of ours: one way to run them all."""

import re
import time
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ._binding import POINTS, Binding, Entry, as_reply
from ._process import Child, Lost, Message
from ._scratch import Scratch
from ._slice import ANYTHING, Statement, needed
from ._source import Source
from ._target import OVERRUNS, Target

LOAD_TIMEOUT = 120.0


class Program(Target):
    called = True
    binding = Binding()
    entries: Sequence[Entry] = ()
    path: Path | None = None  # of its source, unless it is an object or a library's
    name = ""  # of the entry point, if the user gave one
    source: Source
    scratch: Scratch | None = None
    _child: Child | None = None

    def __init__(self, timeout: float, memory: float) -> None:
        self.timeout, self._memory, self._cold = timeout, memory, True
        self._plans: dict[str, Any] = {}
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        """Makes the child, and sends what `_load` takes."""
        raise NotImplementedError

    def _planned(self, source: Source, kept: Sequence[Statement], hidden: Set[str]) -> Any:
        """What tells the server to run these statements, and to keep these local variables."""
        raise NotImplementedError

    def _message(self, plan: Any, binding: Binding, names: Message, asked: Any, **more: Any) -> str:
        raise NotImplementedError

    def _load(self, child: Child, line: str) -> Message:
        # Only definitions are run, so a file that is long in loading is stuck.
        limit = max(3 * self.timeout, 20) if self.path and not self.name else LOAD_TIMEOUT
        child.send(f"{line}\n")
        self._child = child
        try:
            ready = self._explained(child.receive(["ready"], limit))
        except Lost as lost:
            ready = lost.reply
        if "error" in ready:
            child.close()
            raise ValueError(f"cannot load the target: {ready['error']}")
        return ready

    def exchange(self, line: str) -> Message:
        if not self._child:
            self._start()
        assert self._child
        child, clock, began = self._child, time.monotonic(), self._child.worked()
        child.send(f"{line}\n")
        allowed, self._cold = 1 + self._cold, False  # the first call may import and compile
        try:
            reply = child.receive(["reply"], self.timeout * allowed, self.effort * allowed)
        except Lost as lost:
            self._child, self.worked = None, self.worked + min(self.effort, self.timeout)
            return lost.reply
        self.worked += max(child.worked() - began, (time.monotonic() - clock) / 4)  # or it waited
        self.noise = self.noise or child.noise or child.last_words()
        return reply

    def run(self, binding: Binding, names: Message, asked: Sequence[str], **more: Any) -> Message:
        """A fault, an `error`, or `values`: a `value` or an `error` for each expression asked."""
        if (key := repr([binding.call, binding.set, binding.read, *names])) not in self._plans:
            self._plans[key] = self._plan(binding, list(names))
        line = self._message(self._plans[key], binding, names, list(asked), **more)
        return self._explained(self.exchange(line))

    def _plan(self, binding: Binding, names: list[str]) -> Any:
        source, call = self.source, self.source.of(binding.call)
        if binding.set:
            given = partial(source.say["set"].format, ", ".join(names))
            source = source.edited({k: given(x.replace("\n", " ")) for k, x in binding.set.items()})
        hidden = {*source.of(", ".join(binding.read)).found(f"({source.name})")}
        hidden -= {"np", "result", self.name.partition(".")[0], *call.variables}
        if not binding.call:
            hidden -= {name for statement in source.statements for name in statement.writes}
            return self._planned(source, source.statements, hidden)
        return self._planned(source, self.needs(source, call, {*names}), hidden)

    def needs(self, source: Source, call: Source, bound: Set[str]) -> list[Statement]:
        """The statements on which a call depends; or all, if its entry is made in a way unseen."""
        written = {name for statement in source.statements for name in statement.writes}
        if self.name and self.name.partition(".")[0] not in written:
            return source.statements
        entries = (call.calls() & written) - bound - {*source.found(source.imports)}
        return needed(source.statements, call.scope()[1] - bound, entries)

    def _explained(self, reply: Message) -> Message:
        """A name with no value gets the error of the statement that should have given it one."""
        causes: dict[str, str] = {}

        def cause(error: str) -> str:
            name = re.search(self.source.undefined, error)
            return causes.get(name[1], causes.get(ANYTHING, error)) if name else error

        for names, error in reply.pop("failed", ()):
            causes |= dict.fromkeys(names.split() or [ANYTHING], cause(error))
        for part in (reply, *reply.get("values", ())):
            part |= {"error": cause(part["error"])} if "error" in part else {}
        return reply

    def evaluate(self, binding: Binding, request: Message, asked: Sequence[str]) -> Message:
        """As `run`, on a request's data, and with the values under their expressions."""
        more = {"watch": request["watch"]} if "watch" in request else {}
        reply = self.run(binding, binding.data(request, asked), asked, **more)
        if "values" in reply:
            reply["values"] = dict(zip(asked, reply["values"], strict=True))
        return reply

    def ask(self, requests: Sequence[Message]) -> Iterator[Message]:
        binding, refused = self.binding, self.source.say.get("refused")
        if refused and "result" in "".join([*binding.read, *binding.extras.values()]):
            binding = replace(binding, extras={**binding.extras, "refused": refused})
        for request in requests:
            reply = self.evaluate(binding, request, [*binding.read, *binding.extras.values()])
            if "values" in reply:
                reply |= as_reply(binding, request, reply.pop("values"))
            yield reply | {"id": request["id"]}
            if reply.get("fault") in OVERRUNS:
                return

    def snippet(self, request: Message) -> str:
        binding, source, say = self.binding, self.source, self.source.say
        names, (made, _, last) = binding.data(request, binding.read), binding.call.rpartition("; ")
        lines = [say["assign"].format(name, source.literal(x)) for name, x in names.items()]
        notes = [f"In your file, make {name} = {value}." for name, value in binding.set.items()]
        shown = binding.read or [binding.extras.get("predictions", "result").replace(POINTS, "X")]
        visible = {"result", self.name, *source.of(binding.call).variables}
        if not visible & {*re.findall(r"\w+", shown[0])}:
            notes, shown = [*notes, f"Run it, and look at {', '.join(shown)} at the end."], []
        elif "result" in shown[0] and not source.of(last).variables:
            last = say["assign"].format("result", last)
        lines += [*map(say["comment"].format, notes), made, last, *map(say["show"].format, shown)]
        return "\n".join(filter(None, lines))

    def close(self) -> None:
        for part in (self._child, self.scratch):
            if part:
                part.close()
