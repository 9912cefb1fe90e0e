"""Source code as text, in any language: how it is read, edited and added to."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

from ._binding import Entry, Parameter
from ._slice import ANYTHING, ARGUMENTS, Statement, with_effects

QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
NAME = r"(?<![\w.$@])[^\W\d]\w*"
BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
INDEXED = r"(?:\[(?:[^\[\]]|\[[^\]]*\])*\]|[.$]\w+)*"
LITERAL = re.compile(rf"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?L?|(?i:true|false)|None|{QUOTED}")
NEVER = "(?!)"


class Assignment(NamedTuple):
    start: int
    end: int
    targets: tuple[str, ...]
    operator: str
    value: str


class Source:
    """A subclass describes a language. Where a pattern finds names, they are in its groups.

    `code` is `text` with its comments blank, its strings filled with quotes and each statement's
    line unbroken, so that a place in one is the same place in the other.
    """

    command: Sequence[str]  # of its interpreter, whose script in `bridges` comes last
    not_code: str  # a comment, which is the first group, or a string
    joins = NEVER  # a line break outside brackets that ends no statement
    blocks, stops = "", ";\n"  # the bracket that holds statements, and what ends one
    name = NAME
    definition: str  # the start of a statement that defines `name` as a function or a class
    setup: str  # a statement that any call may need
    writes: str  # the names that are bound
    changes: str  # the names that are altered, even from within a function
    declares = imports = NEVER  # the names that are a function's own, and those of libraries
    undefined: str  # the name in an error that says it has no value
    keeps: str  # where the phrase "keep" can see a function's local variables
    say: ClassVar[Mapping[str, str]]  # the phrases of a binding
    kinds: ClassVar[Mapping[str, str]] = {}  # of array, each for a source that has this word
    predicts: Sequence[str] = ()  # ways to apply a model's method to samples
    dispatches: Sequence[str] = ()  # and to ask a result for its predictions

    def __init__(self, text: str) -> None:
        opened: list[str] = []

        def unbroken(token: re.Match[str]) -> str:
            if token[0] == "\n":
                return " " if opened and opened[-1] not in self.blocks else "\n"
            opened[:] = [*opened, token[0]] if token[0] in "([{" else opened[:-1]
            return token[0]

        code = re.sub(self.not_code, lambda m: (" " if m[1] else '"') * len(m[0]), text)
        code = re.sub(r"[(\[{)\]}\n]", unbroken, code)
        self.text, self.code = text, re.sub(self.joins, lambda m: re.sub("^;|\n", " ", m[0]), code)

    def of(self, text: str) -> Self:
        return type(self)(text)

    def prepared(self) -> Self:
        """As it is run, line for line: with nothing that needs a screen, for example."""
        return self

    def literal(self, value: Any) -> str:
        raise NotImplementedError

    def found(self, pattern: str) -> list[str]:
        groups = (group or "" for m in re.finditer(pattern, self.code) for group in m.groups())
        return list(dict.fromkeys(re.findall(self.name, " ".join(groups))))

    def end(self, start: int, stops: str) -> int:
        """Where the expression that begins here ends."""
        depth = 0
        for token in re.compile(r"[(\[{)\]};,\n]").finditer(self.code, start):
            depth += (token[0] in "([{") - (token[0] in ")]}")
            if depth < 0 or (depth == 0 and token[0] in stops):
                return token.start()
        return len(self.code)

    def trimmed(self, start: int, end: int) -> tuple[int, int]:
        """Without the comments, spaces and separators around it."""
        part = self.code[start:end].rstrip(";, \t\n")
        return start + len(part) - len(part.lstrip()), start + len(part)

    def listed(self, start: int = 0) -> list[str]:
        """The items from here to the closing bracket."""
        item = self.text[slice(*self.trimmed(start, end := self.end(start, ",")))]
        return [item] * bool(item) + (self.listed(end + 1) if self.code[end:][:1] == "," else [])

    def spliced(self, changes: Iterable[tuple[int, int, str]]) -> Self:
        """With new text from each start to its end. Every other line keeps its number."""
        text = self.text
        for start, end, new in sorted(changes, reverse=True):
            text = (
                text[:start] + new + self.say["break"] * text.count("\n", start, end) + text[end:]
            )
        return self.of(text)

    def cuts(self) -> Iterator[int]:
        """Between the top-level statements."""
        end = -1
        while (end := self.end(end + 1, ";\n")) < len(self.code):
            yield from [end] * (self.code[end] in ";\n")

    def spans(self) -> list[tuple[int, int]]:
        spans = pairwise([0, *(cut + 1 for cut in self.cuts()), len(self.code)])
        return [(start, end) for start, end in (self.trimmed(*x) for x in spans) if start < end]

    def scope(self) -> tuple[set[str], set[str]]:
        """The names that a statement binds, and those that it may take from outside."""
        own = {parameter.name for entry in self.entries(self) for parameter in entry.parameters}
        return {*self.found(self.writes)}, {*self.found(f"({self.name})")} - own

    def calls(self) -> set[str]:
        return {*self.found(rf"({self.name})(?:\.[\w.]+)?\s*\(")}

    @cached_property
    def statements(self) -> list[Statement]:
        found, libraries = [], {*self.found(self.imports)}
        for start, end in self.spans():
            line, part = self.text.count("\n", 0, start), self.of(self.text[start:end])
            (binds, reads), altered = part.scope(), {*part.found(self.changes)} - libraries
            strings = " ".join(m[0] for m in re.finditer(self.not_code, part.text) if not m[1])
            reads |= {*re.findall(self.name, " ".join(re.findall("{.*?}", strings)))}  # f"{w}"
            always = {ANYTHING} if re.search(self.setup, part.code) else set()
            if defined := re.match(self.definition, part.code):
                taken = part.found(rf"(?:def|function)\b[^(\n]*({BRACKETS})|({BRACKETS})\s*=>")
                changes = (altered & reads) - {*part.found(self.declares)}
                changes |= {ARGUMENTS} if altered & {*taken} - {"self"} else set()
                writes = {defined["name"], *always}
                found.append(Statement(line, part.text, writes, reads, set(), True, changes))
            else:
                writes = binds | altered | always
                found.append(Statement(line, part.text, writes, reads, part.calls() - libraries))
        return with_effects(found)

    def entries(self, statement: Self) -> Iterator[Entry]:
        """The ways to set going what this statement defines."""
        if header := re.match(self.definition, statement.code):
            uses = re.findall(self.name, statement.code[header.end() :])
            outputs = re.findall(r"\w+", header.groupdict().get("outputs", "") or "")
            taken = statement.parameters(header.end()) if header[0].endswith("(") else []
            yield Entry(header["name"], taken, uses, outputs if "several" in self.say else [""])

    def parameters(self, start: int, *, made: bool = False) -> list[Parameter]:
        """Those that are listed from here on. The code after them may show that one is optional."""
        found = []
        for k, item in enumerate(self.listed(start)):
            name = re.split(r"[^\w.]", item)[0] or "options"
            tested = rf"\b{name}\s*(\|\||\?|[!=]==?\s*undefined)|(typeof |missing\(){name}\b"
            is_tested = re.search(tested + r"|\bnargin\b|\bexist\(" * (k > 1), self.code[start:])
            found.append(Parameter(name, not ("=" in item or is_tested), made=made))
        return [p for p in found if not p.name.startswith(("...", "varargin"))]

    @cached_property
    def assignments(self) -> list[Assignment]:
        """At any depth."""
        before = rf"(?m)(?:^|[;{self.blocks}])[ \t]*(?:(?:var|let|const|global) +)?"
        targets = r"(\[[\w ,~.]+\]|\(?[\w.$]+(?: *, *[\w.$]+)*\)?)(?:: [^=\n]+)?"
        found = []
        for m in re.finditer(rf"{before}{targets}\s*(<<?-|=(?![=>]))", self.code):
            start, end = self.trimmed(m.end(), self.end(m.end(), self.stops))
            names = tuple(re.findall(r"[\w.$~]+", m[1]))
            found.append(Assignment(m.start(1), end, names, m[2], self.text[start:end]))
        return found

    @cached_property
    def variables(self) -> list[str]:
        targets = (name for assignment in self.assignments for name in assignment.targets)
        return list(dict.fromkeys([*targets, *self.found(self.writes)]))

    @cached_property
    def constants(self) -> dict[str, str]:
        plain = (a for a in reversed(self.assignments) if LITERAL.fullmatch(a.value))
        return {assignment.targets[0]: assignment.value for assignment in plain}

    def places(self, number: str) -> list[tuple[int, int]]:
        return [m.span() for m in re.finditer(rf"(?<![\w.]){number}L?(?![\w.])", self.code)]

    def edited(self, edits: Mapping[str, str]) -> Self:
        """With the replacements of --set: of a number everywhere, or of a name's assignment."""
        numbers = {key: self.places(key) for key in edits if key.isdigit()}
        source = self.spliced((*at, edits[key]) for key in numbers for at in numbers[key])
        made: dict[Assignment, dict[str, str]] = {}
        for key in (key for key in edits if not numbers.get(key)):
            name, _, k = key.partition("@")
            own = [assignment for assignment in source.assignments if name in assignment.targets]
            if not (found := {str(k): x for k, x in enumerate(own, 1)}.get(k or "1")):
                raise ValueError(f"--set found no assignment to {key}")
            made.setdefault(found, {})[name] = f"{name} {found.operator} {edits[key]}"
        # A statement that also assigns to other names stays, before the new ones.
        stays = {old for old in made if {*old.targets} - made[old].keys()}
        return source.spliced(
            (old.end if old in stays else old.start, old.end, "; " * (old in stays) + new)
            for old, new in ((old, "; ".join(made[old].values())) for old in made)
        )

    def arguments(self, name: str) -> Iterator[dict[int | str, str]]:
        """Those of each call, by place or by name. A constant stands for its value."""
        call = rf"(?m)^(?!\s*(def|class|function)\b).*?\b{re.escape(name)}\s*\("
        for found in re.finditer(call, self.code):
            if not re.match(r"\)\s*\{", self.code[self.end(found.end(), "") :]):
                items = (re.split(r"^([\w.]+)\s*=(?!=)\s*", x) for x in self.listed(found.end()))
                yield {
                    x[1] if x[1:] else k: self.constants.get(x[-1], x[-1])
                    for k, x in enumerate(items)
                }

    def spelled(self, entry: Entry, values: Mapping[Parameter, str]) -> str:
        """The call that gives each parameter its value."""

        def listed(made: bool) -> str:
            parts, gaps = list[str](), 0
            for parameter in (p for p in entry.parameters if p.made == made):
                if parameter not in values:
                    gaps += 1
                elif "keyword" in self.say and (gaps or parameter.by_name):
                    parts.append(self.say["keyword"].format(parameter.name, values[parameter]))
                else:
                    parts, gaps = [*parts, *[self.say.get("omitted", "")] * gaps], 0
                    parts.append(values[parameter])
            return ", ".join(parts)

        if not entry.is_class:
            several = self.say.get("several", "") if entry.outputs else ""
            return f"{several.format(', '.join(entry.outputs))}{entry}({listed(False)})"
        is_taken = any(s.defines and "model" in {*s.reads, *s.writes} for s in self.statements)
        model = "model" + "_" * is_taken
        made = self.say["new"].format(model, entry.name, listed(True))
        return f"{made}; {model}.{entry.method}({listed(False)})" if entry.method else made

    def scripts(self, statements: Sequence[Statement], hidden: Set[str]) -> list[str]:
        """The files that run these statements, each on its own line. One that fails takes with it
        every name that it would have changed. Functions keep their `hidden` local variables."""
        script = ""
        for statement in statements:
            part = self.of(statement.text)
            if hidden & {*part.variables} and (statement.defines or self.blocks):
                places = (m.end() for m in re.finditer(self.keeps, part.code))
                keep = self.say["keep"].format
                part = part.spliced((at, at, keep(f"{statement.line}:{at}")) for at in places)
            form = "{0};" if statement.defines else self.say["attempt"]
            script += "\n" * (statement.line - script.count("\n"))
            script += form.format(part.text, " ".join(statement.writes))
        return [script]
