"""A program in another language, behind one of the small servers in `bridges`.

For each binding the source is written out again, line for line, with only the statements that the
call depends on. A bridge runs that, then the call, and gives the value of each expression as JSON.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from ._binding import Binding, Entry, Parameter
from ._process import Child, Message
from ._scratch import Scratch
from ._slice import ANYTHING, ARGUMENTS, Statement, needed, with_effects
from ._target import Program
from ._text import NAME, Text, blank

GOES_ON = re.compile(r"\s*([.?:,{]\D|else\b|catch\b|finally\b|&&|\|\|)")
BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
NEEDS_BODY = re.compile(rf"(\b(if|for|while|function[ \w]*)\s*{BRACKETS}|\belse|=>)\s*$")


class Bridged(Program):
    command: tuple[str, ...]  # the bridge comes last
    needs: str
    # Patterns: for a name; for the start of a statement that defines one as a function or a class;
    # for a statement that any call may need; for the names that a statement writes; and for those
    # that a function writes outside itself.
    names = NAME
    definition: str
    setup: str
    writes: str
    changes: str

    def __init__(self, source: str, name: str, *limits: float) -> None:
        if not shutil.which(self.command[0]):
            needs = f"{self.needs}, and `{self.command[0]}` is not on the PATH"
            raise ValueError(f"checking {source.rstrip(':')} needs {needs}")
        self.name, self._file, self._scripts = name, Path(source).resolve(), dict[str, str]()
        if source.endswith(":"):  # package::function
            self.source = f"{name} <- {source}:{name}"
        else:  # only ASCII is code, so comments may be in any encoding
            self.path, self.source = self._file, self._file.read_text("utf-8-sig", errors="replace")
        self._scratch: Scratch = Scratch(self._file, self.source)
        self._text = self.text(self._prepared(self._scratch.redirected(self.source)))
        found = {str(e): e for part in self._parts(self._text) for e in self._entries(part)}
        self.entries = [entry for key, entry in found.items() if name in ("", key, entry.name)]
        if name and not self.entries:  # it is made in some other way, if at all
            self.entries = [Entry(name, [Parameter("X"), Parameter("t")])]
        super().__init__(*limits)

    def _prepared(self, source: str) -> str:
        return source

    def _entries(self, statement: Text) -> Iterator[Entry]:
        if header := re.match(self.definition, statement.code):
            uses = re.findall(self.names, statement.code[header.end() :])
            yield Entry(header["name"], parameters(statement, header.end()), uses)

    def _sent(self, function: str, *arguments: Any) -> str:
        """A line for the bridge, with nothing lost of any number."""
        raise NotImplementedError

    def _ends(self, code: str) -> Iterator[int]:
        """Of the top-level statements."""
        text, end = Text(code, code), -1
        while (end := text.end(end + 1)) < len(code):
            is_open = code[end] == "\n" and NEEDS_BODY.search(code, max(end - 500, 0), end)
            if not (is_open or GOES_ON.match(code, end + 1)):
                yield end + 1

    def _parts(self, text: Text) -> list[Text]:
        ends = [0, *self._ends(text.code), len(text.code)]
        return [Text(text.source[a:b], text.code[a:b]) for a, b in pairwise(ends)]

    def _facts(self, part: Text) -> Statement:
        def found(pattern: str) -> set[str]:
            groups = (group or "" for m in re.finditer(pattern, part.code) for group in m.groups())
            return set(re.findall(self.names, " ".join(groups)))

        reads = found(f"({self.names})")
        always = {ANYTHING} if re.search(self.setup, part.code) else set()
        if not (defined := re.match(self.definition, part.code)):
            calls = found(rf"({self.names})(?:\.[\w.]+)?\s*\(")
            return Statement(found(self.writes) | always, reads, calls)
        own = {parameter.name for entry in self._entries(part) for parameter in entry.parameters}
        changes = {ARGUMENTS if name in own else name for name in found(self.changes)}
        changes -= found(r"\b(?:var|let|const)\s+(\w+)")
        return Statement({defined["name"], *always}, reads - own, set(), True, changes)

    def _script(self, binding: Binding, names: Message) -> str:
        """A statement that fails takes with it every name that it would have changed."""
        text = self._text
        for name, value in binding.set.items():
            if not (span := next(text.assignments(name), None)):
                raise ValueError(f"--set found no assignment to {name} in {self._file.name}")
            value = self.phrases["set"].format(", ".join(names), value.replace("\n", " "))
            lines = self.phrases.get("newline", "\n") * text.source.count("\n", *span)
            text = self.text(text.source[: span[0]] + lines + value + text.source[span[1] :])
        parts, script = self._parts(text), ""
        facts = with_effects([self._facts(part) for part in parts])
        call = self._facts(self.text(f";{binding.call}"))
        entries = {name for fact in facts for name in fact.writes if name in call.calls}
        plan = needed(facts, call.reads - names.keys(), entries - names.keys())
        for k, (part, fact) in enumerate(zip(parts, facts, strict=True)):
            end = len(part.code.rstrip(";, \t\n"))
            start = end - len(part.code[:end].lstrip())
            body = part.source[start:end]
            if not body or (binding.call and k not in plan):
                body = blank(body)
            else:
                attempt = self.phrases["attempt"].format(body, " ".join(fact.writes))
                body = f"{body};" if fact.defines else attempt
            script += blank(part.source[:start]) + body + blank(part.source[end:])
        return script

    def _saved(self, key: str, script: str) -> str:
        path = self._scratch.root / f"script{len(self._scripts)}{self._file.suffix}"
        path.write_text(script, "utf-8")
        return self._scripts.setdefault(key, str(path))

    def _start(self) -> Child:
        *program, bridge = self.command
        command = [*program, str(Path(__file__).with_name("bridges") / bridge)]
        whole = self._scripts.get("") or self._saved("", self._text.source)
        child = Child(command, self._memory, self._scratch.folder)
        child.send(self._sent("load_target", whole, str(self._file)) + "\n")
        self._await_ready(child)
        return child

    def run(self, binding: Binding, names: Message, asked: Sequence[str], **more: Any) -> Message:
        own = (binding.mentions() - names.keys()) & set(re.findall(r"\w+", self.source))
        key = repr([sorted(own), binding.set, binding.set and list(names), bool(binding.call)])
        script = self._scripts.get(key) or self._saved(key, self._script(binding, names))
        return self.exchange(self._sent("answer", script, names, binding.call, list(asked)))


def parameters(text: Text, start: int) -> list[Parameter]:
    """Those that are listed from here on. The code after them may show that one has a default."""
    found, rest = [], text.code[start:]
    for k, item in enumerate(text.listed(start)):
        name = re.split(r"[^\w.]", item)[0] or "options"
        tested = rf"\b{name}\s*(\|\||\?|[!=]==?\s*undefined)|(typeof |missing\(){name}\b"
        is_optional = "=" in item or re.search(tested + r"|\bnargin\b|\bexist\(" * (k > 1), rest)
        found.append(Parameter(name, not is_optional))
    return [parameter for parameter in found if not parameter.name.startswith(("...", "varargin"))]
