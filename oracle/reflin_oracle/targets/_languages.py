"""Octave, R and JavaScript, behind the small servers in `bridges`.

For each binding the source is written out again, line for line, with only the statements that the
call depends on. A bridge runs that, then the call, and gives the value of each expression as JSON.
"""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ._binding import Binding, Entry, Parameter
from ._process import Child, Message
from ._scratch import Scratch
from ._slice import ANYTHING, ARGUMENTS, Statement, needed, with_effects
from ._target import Program
from ._text import ASSIGNS, NAME, QUOTED, Text

BRIDGES = Path(__file__).with_name("bridges")
INDEXED = r"(?:\[(?:[^\[\]]|\[[^\]]*\])*\]|[.$][\w.]+)"
GOES_ON = re.compile(r"\s*([.?:,{]\D|else\b|catch\b|finally\b|&&|\|\|)")
HEADER = re.compile(
    r"(\b(if|for|while|function[ \w]*)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\belse|=>)\s*$"
)


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


class Bridged(Program):
    program: tuple[str, ...]
    needs: str
    names = NAME
    definition: str  # patterns for the start of a statement that defines a function or a class,
    setup: str  # for one that any call may need,
    changes: str  # and for the names that a function's body changes outside itself

    def __init__(self, source: str, name: str, *limits: float) -> None:
        if not shutil.which(self.program[0]):
            needs = f"{self.needs}, and `{self.program[0]}` is not on the PATH"
            raise ValueError(f"checking {source.rstrip(':')} needs {needs}")
        self.name, self._file, self._written = name, Path(source).resolve(), dict[str, str]()
        if source.endswith(":"):  # package::function
            self.source = f"{name} <- {source}:{name}"
        else:  # only ASCII is code, so comments may be in any encoding
            self.path, self.source = self._file, self._file.read_text("utf-8-sig", errors="replace")
        self._scratch = Scratch(self._file, self.source)
        self._text = self.text(self._prepared(self._scratch.redirected(self.source)))
        found = [entry for part in self._parts(self._text) for entry in self._entries(part)]
        self.entries = [
            e for e in {str(e): e for e in found}.values() if name in ("", e.name, str(e))
        ]
        if name and not self.entries:  # it is made in some other way, if at all
            self.entries = [Entry(name, [Parameter("X"), Parameter("t")])]
        super().__init__(*limits)

    def _prepared(self, source: str) -> str:
        return source

    def _entries(self, statement: Text) -> Iterator[Entry]:
        raise NotImplementedError

    def _sent(self, function: str, *arguments: Any) -> str:
        """A line for the bridge, with nothing lost of any number."""
        raise NotImplementedError

    def _spans(self, text: Text) -> Iterator[tuple[int, int]]:
        start = end = 0
        while start < len(text.code):
            end = text.end(end)
            head = HEADER.search(text.code, max(start, end - 500), end)
            is_open = (
                text.code[end : end + 1] == "\n"
                and head
                and head[0].count(")") <= head[0].count("(")
            )
            if end >= len(text.code) or not (is_open or GOES_ON.match(text.code, end + 1)):
                yield start, end + 1
                start = end + 1
            end += 1

    def _parts(self, text: Text) -> list[Text]:
        """The top-level statements, which together are the whole text."""
        return [Text(text.source[a:b], text.code[a:b]) for a, b in self._spans(text)]

    def _facts(self, part: Text) -> Statement:
        code, names = part.code, self.names
        reads = set(re.findall(names, code))
        if defined := re.match(rf"\s*(?:{self.definition})", code):
            own = {p.name for entry in self._entries(part) for p in entry.parameters}
            changes = set(re.findall(names, " ".join(re.findall(self.changes, code))))
            local = own | self._locals(part) - changes
            changes = changes - local | ({ARGUMENTS} if changes & own else set())
            name = next(name for name in defined.groups() if name)
            return Statement({name}, reads - local, set(), True, changes)
        writes = self._writes(code) | ({ANYTHING} if re.search(self.setup, code) else set())
        return Statement(writes, reads, set(re.findall(rf"({names})(?:\.[\w.]+)?\s*\(", code)))

    def _writes(self, code: str) -> set[str]:
        raise NotImplementedError

    def _locals(self, function: Text) -> set[str]:
        return set()

    def _script(self, binding: Binding, names: Message) -> str:
        text = self._text
        for name, value in binding.set.items():
            if not (span := next(text.assignments(name), None)):
                raise ValueError(f"--set found no assignment to {name} in {self._file.name}")
            value = self.phrases["set"].format(", ".join(names), value.replace("\n", " "))
            lines = self.phrases["newline"] * text.source.count("\n", *span)
            text = self.text(text.source[: span[0]] + lines + value + text.source[span[1] :])
        parts = self._parts(text)
        facts, plan = with_effects([self._facts(part) for part in parts]), None
        if binding.call:
            call = self._facts(self.text(f";{binding.call}"))
            entries = {name for f in facts for name in f.writes if name in call.calls}
            plan = needed(facts, call.reads - names.keys(), entries - names.keys())
        return self._joined(parts, facts, plan)

    def _joined(self, parts: list[Text], facts: list[Statement], plan: list[int] | None) -> str:
        """A statement that fails takes with it every name that it would have changed."""
        lines = []
        for k, (part, fact) in enumerate(zip(parts, facts, strict=True)):
            end = len(part.code.rstrip("; \t\n"))
            start = min(len(part.code) - len(part.code.lstrip()), end)
            body = part.source[start:end]
            if not body or (plan is not None and k not in plan):
                body = _blank(body)
            elif not fact.defines:
                spoilt = " ".join(sorted(fact.writes))
                body = self.phrases["attempt"].format(body, spoilt)
            lines.append(_blank(part.source[:start]) + body + ";" * bool(body.strip()))
            lines.append(_blank(part.source[end:]))
        return "".join(lines)

    def _start(self) -> Child:
        child = Child(self.program, self._memory, self._scratch.folder)
        whole = self._saved("", self._text.source)
        child.send(self._sent("load_target", whole, str(self._file)) + "\n")
        self._await_ready(child)
        return child

    def _saved(self, key: str, script: str) -> str:
        path = self._scratch.root / f"script{len(self._written)}{self._file.suffix or '.R'}"
        path.write_text(script, "utf-8")
        self._written[key] = str(path)
        return str(path)

    def run(self, binding: Binding, names: Message, asked: Sequence[str], **more: Any) -> Message:
        wanted = binding.mentions() & set(re.findall(r"\w+", self.source))
        key = repr([sorted(wanted), binding.set, binding.set and list(names), bool(binding.call)])
        script = self._written.get(key) or self._saved(key, self._script(binding, names))
        return self.exchange(self._sent("answer", script, names, binding.call, list(asked)))

    def close(self) -> None:
        super().close()
        self._scratch.close()


def _numbers(array: np.ndarray, write: Any = repr) -> str:
    return ", ".join(write(float(v)) for v in array.flat)


def _parameters(text: Text, start: int) -> list[Parameter]:
    items = (re.match(r"([\w.$]*)\s*(=?)", item) for item in text.listed(start))
    return [Parameter(m[1] or "options", not m[2]) for m in items if m and m[1][:3] != "..."]


class Octave(Bridged):
    program = ("octave", "--no-gui", "--quiet", "--norc", "--no-history", str(BRIDGES / "bridge.m"))
    needs = "GNU Octave"
    not_code = (
        r"(?m)(^[ \t]*[%#]\{[ \t]*$[\s\S]*?^[ \t]*[%#]\}[ \t]*$|[%#].*|\.\.\..*\n?)"
        r"""|"(?:[^"\\\n]|\\.)*"|(?<![\w)\]}.'])'(?:[^'\n]|'')*'"""
    )
    definition = r"function\s*(?:(?:\[[^\]]*\]|\w+)\s*=)?\s*([\w.]+)"
    setup, changes = r"^\s*(pkg|addpath|global)\b", r"\bglobal\s([\w \t]+)"
    phrases: ClassVar[Mapping[str, str]] = {
        "columns": "{0}'",
        "ones last": "[{0}, ones(n, 1)]",
        "ones first": "[ones(n, 1), {0}]",
        "label last": "[{0}, {1}]",
        "label first": "[{1}, {0}]",
        "12": "(y + 1)",
        "row": "{0}'",
        "one-hot": "(t + 1) / 2",
        "zeros": "zeros({0}, 1)",
        "ones": "ones({0}, 1)",
        "omitted": "[]",
        "assign": "{0} = {1};",
        "comment": "% {0}",
        "seed": "rand('state', 0); randn('state', 0);",
        "show": "disp({0})",
        "set": "feval(@({0}) {1}, given__(){{:}})",
        "newline": " ...\n",
        "attempt": "try, {0}; catch failure__, eval(spoil__(failure__, '{1}')); end",
    }
    # There is no screen and nobody at it, and a script must not clear what the bridge holds.
    IDLE = (
        "figure plot plot3 scatter scatter3 gscatter hold title xlabel ylabel zlabel legend axis "
        "grid drawnow pause clf cla clc close subplot line ezplot fplot xlim ylim text set gca gcf "
        "mesh surf contour stem bar hist plotpv plotpc saveas print clear clearvars"
    ).split()
    OPENERS = re.compile(r"function|if|(par)?for|while|switch|try|do|unwind_protect")
    CLOSERS = re.compile(
        r"end(function|if|(par)?for|while|switch|_try_catch|_unwind_protect)?|until"
    )

    def _prepared(self, source: str) -> str:
        text = self.text(source.encode("ascii", "replace").decode())
        own = {*text.variables(), *re.findall(self.definition, text.code)}
        idle = "|".join(name for name in self.IDLE if name not in own)
        for found in re.finditer(
            rf"(?m)(?:^|[;,])[ \t]*((?:\w+\s*=\s*(?=(?:{idle})\b[^'])|)({idle})\b)", text.code
        ):
            start, end = found.start(2), text.end(found.start(2), ";,\n")
            if text.code[text.end(start, "") :][:1] not in (")", "]", "}"):
                value = "[]" * (found.start(1) < start)
                new = value + _blank(text.source[start:end])[len(value) :]
                text = Text(text.source[:start] + new + text.source[end:], text.code)
        source = text.source
        if not self._is_closed(self.text(source)):  # each function then reaches to the next
            for found in reversed([*re.finditer(r"(?<![\w.])function\b", text.code)][1:]):
                source = f"{source[: found.start()]}end; {source[found.start() :]}"
            source += "\nend\n"
        return source

    def _is_closed(self, text: Text) -> bool:
        *_, (start, _) = (0, 0), *self._spans(Text(text.source, f"{text.code}\n"))
        return not re.match(r"\s*function\b", text.code[start:]) or self._depth == 0

    def _spans(self, text: Text) -> Iterator[tuple[int, int]]:
        start = brackets = self._depth = 0
        for token in re.finditer(rf"[(\[{{)\]}};,\n]|arguments(?=\s*\n)|{NAME}", text.code):
            word = token[0]
            brackets = max(brackets + (word in "([{") - (word in ")]}"), 0)
            if not brackets:
                is_block = (
                    word == "arguments" and text.code[: token.start()].rstrip(" \t")[-1:] == "\n"
                )
                opens = is_block or self.OPENERS.fullmatch(word)
                self._depth += bool(opens) - bool(self.CLOSERS.fullmatch(word))
                if word in ";,\n" and self._depth <= 0:
                    yield start, token.end()
                    start = token.end()
        if start < len(text.code):
            yield start, len(text.code)

    def _entries(self, statement: Text) -> Iterator[Entry]:
        pattern = r"\s*function\s*(?:(\[[^\]]*\]|\w+)\s*=)?\s*([\w.]+)[ \t]*(\(?)"
        if header := re.match(pattern, statement.code):
            uses = re.findall(NAME, statement.code[header.end() :])
            given = _parameters(statement, header.end()) if header[3] else []
            has_defaults = bool({"nargin", "exist"} & set(uses))
            taken = [
                p._replace(required=p.required and (k < 2 or not has_defaults))
                for k, p in enumerate(given)
                if p.name != "varargin"
            ]
            yield Entry(header[2], taken, uses, re.findall(r"\w+", header[1] or ""))

    def _writes(self, code: str) -> set[str]:
        index = r"(?:\((?:[^()]|\([^()]*\))*\)|\{[^}]*\}|\.\w+)*"
        targets = re.findall(rf"(\[[\w\s,~]*\]|{NAME}){index}\s*[-+*/]?=(?!=)", code)
        return set(re.findall(NAME, " ".join(targets)))

    def _locals(self, function: Text) -> set[str]:
        return self._writes(function.code)

    def _joined(self, parts: list[Text], facts: list[Statement], plan: list[int] | None) -> str:
        """The functions are defined once, and first, as MATLAB does."""
        chosen = range(len(parts)) if plan is None else plan
        return super()._joined(parts, facts, [k for k in chosen if not facts[k].defines])

    def _saved(self, key: str, script: str) -> str:
        if not key:
            parts = self._parts(self._text)
            script = "".join(p.source if any(self._entries(p)) else _blank(p.source) for p in parts)
        return super()._saved(key, f"1; {script}\n")

    def spelled(self, entry: Entry, values: Mapping[tuple[bool, str], str]) -> str:
        call, outputs = super().spelled(entry, values), ", ".join(entry.outputs)
        return f"[{outputs}] = {call}" if outputs else call

    def trimmed(self, binding: Binding) -> Binding:
        """A last result, such as a count, is not always given a value."""
        if not (found := re.fullmatch(r"\[([\w, ]+)\]( = [^;]*)", binding.call)):
            return binding
        outputs, used = found[1].split(", "), re.findall(NAME, " ".join(binding.read))
        while len(outputs) > 1 and outputs[-1] not in used:
            outputs.pop()
        return Binding(f"[{', '.join(outputs)}]{found[2]}", binding.set, binding.read)

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if value is None or isinstance(value, bool | int | float):
            return "[]" if value is None else str(value).lower()
        return f"[{'; '.join(map(_numbers, np.asarray(value, float)))}]"

    def _sent(self, function: str, *arguments: Any) -> str:
        def written(value: Any) -> str:
            if isinstance(value, dict):
                return f"{written(list(value))}, {written(list(value.values()))}"
            is_cell = isinstance(value, list)
            return f"{{{', '.join(map(written, value))}}}" if is_cell else self.literal(value)

        # Octave looks past the end of a line before it returns the line.
        return f"{function}__({', '.join(map(written, arguments))})\n"


class R(Bridged):
    program = ("Rscript", "--vanilla", str(BRIDGES / "bridge.R"))
    needs = "R"
    not_code = r"""(#.*)|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    names = r"(?<![\w.$@])[^\W\d][\w.]*"
    definition = r"([\w.]+)\s*(?:<<?-|=)\s*(?:function|\\)\s*\("
    setup = (
        r"\b(library|require|source|attach|options|assign)\s*\(|^\s*\w+\.\w+\s*(<-|=)\s*function"
    )
    changes = rf"({names}){INDEXED}*\s*<<-"
    phrases: ClassVar[Mapping[str, str]] = {
        "columns": "t({0})",
        "ones last": "cbind({0}, 1)",
        "ones first": "cbind(1, {0})",
        "label last": "cbind({0}, {1})",
        "label first": "cbind({1}, {0})",
        "12": "y + 1",
        "one-hot": "(t + 1) / 2",
        "as frame": "data.frame({0})[, ]",
        "zeros": "rep(0, {0})",
        "ones": "rep(1, {0})",
        "predict": "{0}({1})",
        "predict by class": "predict({0}, {1})",
        "transform": "{1} %*% {0}$scaling",
        "refused": "is.null(result)",
        "keyword": "{0} = {1}",
        "assign": "{0} <- {1}",
        "comment": "# {0}",
        "seed": "set.seed(0)",
        "show": "print({0})",
        "set": "with(given__, {1})",
        "newline": "\n",
        "attempt": "attempt__({{{0}}}, '{1}')",
    }

    def _entries(self, statement: Text) -> Iterator[Entry]:
        if header := re.match(rf"\s*{self.definition}", statement.code):
            uses = re.findall(self.names, statement.code[header.end() :])
            yield Entry(header[1], _parameters(statement, header.end()), uses)

    def _facts(self, part: Text) -> Statement:
        facts = super()._facts(part)
        is_method = facts.defines and any(name.startswith("predict.") for name in facts.writes)
        return facts._replace(writes={*facts.writes, ANYTHING}) if is_method else facts

    def _writes(self, code: str) -> set[str]:
        while (bare := re.sub(r"\((?![^()]*(?:<-|\{))[^()]*\)(?!\s*<-)", " ", code)) != code:
            code = bare  # in the brackets of a call, = only names an argument
        target = rf"({self.names})(?:{INDEXED}|\))*\s*(?:<<?-|=(?!=))|->\s*({self.names})"
        return {left or right for left, right in re.findall(target, code)}

    def literal(self, value: Any, write: Any = repr) -> str:
        if value is None or isinstance(value, str | bool | int):
            text = json.dumps(value, ensure_ascii=False)
            return text if isinstance(value, str) else text.upper()
        array = np.asarray(value, float)
        numbers = f"c({_numbers(array, write)})" if array.ndim else write(float(array))
        return f"matrix({numbers}, {len(array)}, byrow = TRUE)" if array.ndim == 2 else numbers

    def _sent(self, function: str, *arguments: Any) -> str:
        def written(value: Any) -> str:
            if isinstance(value, dict):
                return f"list({', '.join(f'{k} = {written(v)}' for k, v in value.items())})"
            is_list = isinstance(value, list)
            return (
                f"list({', '.join(map(written, value))})"
                if is_list
                else self.literal(value, float.hex)
            )

        return f"{function}({', '.join(map(written, arguments))})"


class JavaScript(Bridged):
    program = ("node", str(BRIDGES / "bridge.cjs"))
    needs = "Node.js"
    not_code = rf"(//.*|/\*[\s\S]*?\*/|\A#!.*)|`(?:[^`\\]|\\.)*`|{QUOTED}|(?<=[(=,])\s*/(?![/*])(?:[^/\\\n]|\\.)+/"
    names = r"(?:(?<![\w.$])|(?<=\.\.\.))[A-Za-z_$][\w$]*"
    FUNCTION = r"(?:async\s*)?(?:function\b|class\b|(?:\([^()]*\)|\w+)\s*=>)"
    definition = (
        rf"(?:async\s+)?function\b\*?\s*([\w$]+)|(?:var\s+)?([\w$]+)[\w.]*\s*=\s*{FUNCTION}"
    )
    setup = r"^\s*(Array|Math|Object|Number)\.[\w.]+\s*=[^=]"
    changes = rf"({names})(?:{INDEXED}*\s*(?:{ASSIGNS}|\+\+|--)|\.push\()"
    phrases: ClassVar[Mapping[str, str]] = {
        "ones last": "{0}.map(x => [...x, 1])",
        "ones first": "{0}.map(x => [1, ...x])",
        "label last": "{0}.map((x, i) => [...x, {1}[i]])",
        "label first": "{0}.map((x, i) => [{1}[i], ...x])",
        "pairs": "{0}.map((x, i) => [x, {1}[i]])",
        "columns": "{0}[0].map((_, j) => {0}.map(x => x[j]))",
        "12": "y.map(k => k + 1)",
        "zeros": "Array({0}).fill(0)",
        "ones": "Array({0}).fill(1)",
        "predict": "{0}({1})",
        "predict each": "{1}.map(x => {0}([...x]))",
        "each sample": "for (let k = 0; k < 100; k++) {1}.forEach((x, i) => {{ const label = {2}[i]; {0} }})",
        "many times": "for (let k = 0; k < 100; k++) {0}",
        "refused": "result == null || result.length === 0 || result[0] === null",
        "omitted": "undefined",
        "new": "{0} = new {1}({2})",
        "assign": "var {0} = {1};",
        "comment": "// {0}",
        "seed": "",
        "show": "console.log({0});",
        "set": "(({{{0}}}) => ({1}))(given__)",
        "newline": "\n",
        "attempt": "try {{ {0} }} catch (failure) {{ spoil__(failure, '{1}') }}",
    }
    # A module becomes a script, in which every top-level name is a `var` of one function.
    AS_SCRIPT = (
        (r"""(?m)^import\s+(?:\*\s+as\s+)?([^;"']+?)\s+from\s+(["'].*?["'])""",
         lambda m: f"var {m[1].replace(' as ', ': ')} = require({m[2]})"),
        (r"(?m)^export\s+(?:default\s+)?(?=(?:async\s+)?(?:function|class|const|let|var)\s+\w)", ""),
        (r"(?m)^(?:export\s+default|module\.exports\s*=)\s*(?=(?:async\s+)?(?:function|class|\())", "exported = "),
        (r"(?m)^export\s+(?:default\b|(?=\{))", "module.exports ="),
        (r"(?m)^(?:module\.)?exports\.(\w+)\s*=(?=\s*(?:async\s+)?(?:function|class|\())", r"var \1 = exports.\1 ="),
        (r"\A#!", "//"),
    )  # fmt: skip

    def _prepared(self, source: str) -> str:
        for pattern, replacement in self.AS_SCRIPT:
            source = re.sub(pattern, replacement, source)  # type: ignore[call-overload]
        source = re.sub(r"(?m)^var (\w+) = exports\.\1 =", r"var \1 =", source)
        lines = []
        for part in self._parts(self.text(source)):
            start = len(part.code) - len(part.code.lstrip())
            code = re.sub(r"\A(?:const|let)\b", "var", part.source[start:])
            lines.append(part.source[:start] + re.sub(r"\Aclass\s+(\w+)", r"var \1 = \g<0>", code))
        self._whole = self.text("".join(lines))
        return self._whole.source

    def _entries(self, statement: Text) -> Iterator[Entry]:
        if not (header := re.match(rf"\s*(?:{self.definition})", statement.code)):
            return
        name, code = header[1] or header[2], statement.code
        if ".prototype" in header[0]:
            return
        uses = re.findall(r"[\w$]+", code[header.end() :])
        is_class = header[0].endswith("class")
        member = r"(?<![\w.])(?!if|for|while|switch|catch|function)(\w+)\s*(?=\([^()]*\)\s*\{)"
        own = member if is_class else rf"\bthis\.(\w+)\s*=\s*(?={self.FUNCTION})"
        methods = {m[1]: self._taken(statement, m.end()) for m in re.finditer(own, code)}
        shared = re.finditer(rf"\b{re.escape(name)}\.prototype\.(\w+)\s*=", self._whole.code)
        methods |= {m[1]: self._taken(self._whole, m.end()) for m in shared}
        start = header.end() if header[1] else code.index("=") + 1
        taken = methods.pop("constructor", []) if is_class else self._taken(statement, start)
        if not (is_class or methods):
            yield Entry(name, taken, uses)
            return
        yield Entry(name, [], uses, made_with=taken)
        for method, parameters in methods.items():
            yield Entry(name, parameters, uses=[], method=method, made_with=taken)

    def _taken(self, text: Text, start: int) -> list[Parameter]:
        if single := re.compile(r"\s*(?:async\s+)?(\w+)\s*=>").match(text.code, start):
            return [Parameter(single[1])]
        rest = text.code[(start := text.code.find("(", start) + 1) :]

        def has_default(name: str) -> bool:
            name = re.escape(name)
            return bool(
                re.search(rf"\b{name}\s*(\|\||\?|[!=]==?\s*undefined)|(!|typeof ){name}\b", rest)
            )

        return [
            Parameter(p.name, p.required and not has_default(p.name))
            for p in _parameters(text, start)
        ]

    def _writes(self, code: str) -> set[str]:
        taken_apart = " ".join(re.findall(r"\bvar\s*[\[{]([^=]*)=", code))
        declared = re.findall(rf"\bvar\s+({self.names})", code)
        methods = re.findall(
            rf"(?m)^\s*(?!console|Math|document|process|fs)({self.names})\.[\w.]+\(", code
        )
        found = {
            *re.findall(self.changes, code),
            *re.findall(r"\w+", taken_apart),
            *declared,
            *methods,
        }
        return found - set(re.findall(r"\b(?:let|const)\s+(\w+)", code)) - {"this"}

    def _locals(self, function: Text) -> set[str]:
        return set(re.findall(r"\b(?:let|const|var)\s+(\w+)", function.code)[1:])

    def literal(self, value: Any) -> str:
        return json.dumps(value, default=np.ndarray.tolist)

    def _sent(self, function: str, *arguments: Any) -> str:
        return self.literal([function, *arguments])


LANGUAGES = {".m": Octave, ".r": R, ".js": JavaScript, ".mjs": JavaScript, ".cjs": JavaScript}
