"""What differs between Octave, R and JavaScript."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ._binding import Binding, Entry, Key, Parameter
from ._bridged import BRACKETS, Bridged, parameters
from ._text import NAME, QUOTED, Text, blank

INDEXED = r"(?:\[(?:[^\[\]]|\[[^\]]*\])*\]|[.$][\w.]+)*"


def _numbers(array: np.ndarray, write: Any = repr) -> str:
    return ", ".join(write(float(v)) for v in array.flat)


class Octave(Bridged):
    command = ("octave", "--no-gui", "--quiet", "--norc", "--no-history", "bridge.m")
    needs = "GNU Octave"
    not_code = (
        r"(?m)(^[ \t]*[%#]\{[ \t]*$[\s\S]*?^[ \t]*[%#]\}[ \t]*$|[%#].*|\.\.\..*\n?)"
        r"""|"(?:[^"\\\n]|\\.)*"|(?<![\w)\]}.'])'(?:[^'\n]|'')*'"""
    )
    definition = r"\s*function\s*(?:(?P<outputs>\[[^\]]*\]|\w+)\s*=)?\s*(?P<name>[\w.]+)[ \t]*\(?"
    setup, changes = r"^\s*(pkg|addpath|global)\b", r"\bglobal\s([\w \t]+)"
    writes = rf"(\[[\w\s,~]*\]|{NAME})(?:{BRACKETS}|\{{[^}}]*\}}|\.\w+)*\s*[-+*/]?=(?!=)"
    phrases: ClassVar[Mapping[str, str]] = {
        "columns": "{0}'",
        "turned": "{0}'",
        "ones last": "[{0}, ones(n, 1)]",
        "ones first": "[ones(n, 1), {0}]",
        "labelled": "[{0}, {1}]",
        "label first": "[{1}, {0}]",
        "12": "(y + 1)",
        "one-hot": "(t + 1) / 2",
        "rolled": "circshift({0}(:), -1)",
        "zeros": "zeros({0}, 1)",
        "ones": "ones({0}, 1)",
        "key": "{0}.{1}",
        "omitted": "[]",
        "assign": "{0} = {1};",
        "comment": "% {0}",
        "show": "disp({0})",
        "set": "feval(@({0}) {1}, given__(){{:}})",
        "newline": " ...\n",
        "attempt": "try, {0}; catch failure__, eval(spoil__(failure__, '{1}')); end;",
    }
    # There is no screen and nobody at it, and a script must not clear what the bridge holds.
    IDLE = (
        r"figure|(sub|ez|f)?plot(3|pv|pc)?|g?scatter3?|hold|title|[xyz](label|lim)|legend|axis|grid"
        r"|drawnow|pause|cl[acf]|close|line|text|set|gc[af]|mesh|surf|contour|stem|bar|hist|saveas"
        r"|print|clear(vars)?"
    )
    OPENS = re.compile(r"function|if|(par)?for|while|switch|try|do|unwind_protect|\n\s*arguments")
    CLOSES = re.compile(
        r"end(function|if|(par)?for|while|switch|_try_catch|_unwind_protect)?|until"
    )

    def _prepared(self, source: str) -> str:
        text = self.text(source := source.encode("ascii", "replace").decode())
        own = {
            *text.variables(),
            *(found["name"] for found in re.finditer(self.definition, text.code)),
        }
        for found in re.finditer(rf"(?m)(?:^|[;,])[ \t]*(\w+\s*=\s*)?({self.IDLE})\b", text.code):
            start, end = found.start(2), text.end(found.start(2), ";,\n")
            if found[2] not in own and text.end(start, "") == len(source):  # in no bracket
                value = "[]" * bool(found[1])
                source = (
                    source[:start] + value + blank(source[start:end])[len(value) :] + source[end:]
                )
        starts = [found.start() for found in re.finditer(r"(?<![\w.])function\b", text.code)]
        if starts and max(self._ends(f"{text.code}\n"), default=0) <= starts[-1]:
            for start in [len(source), *starts[:0:-1]]:  # with no `end`, each reaches to the next
                source = source[:start] + "\n" * (start == len(source)) + "end; " + source[start:]
        return source

    def _ends(self, code: str) -> Iterator[int]:
        depth = brackets = 0
        for token in re.finditer(rf"\n\s*arguments(?=\s*\n)|[(\[{{)\]}};,\n]|{NAME}", code):
            brackets = max(brackets + (token[0] in "([{") - (token[0] in ")]}"), 0)
            if not brackets:
                depth += bool(self.OPENS.fullmatch(token[0])) - bool(
                    self.CLOSES.fullmatch(token[0])
                )
                if token[0] in ";,\n" and depth <= 0:
                    yield token.end()

    def _entries(self, statement: Text) -> Iterator[Entry]:
        if (header := re.match(self.definition, statement.code)) and header[0].endswith("("):
            outputs = re.findall(r"\w+", header["outputs"] or "")
            yield from (entry._replace(outputs=outputs) for entry in super()._entries(statement))

    def _saved(self, key: str, script: str) -> str:
        """The functions are defined first, as in MATLAB, and so have a file of their own."""
        parts = [
            (part.source, self._facts(part).defines) for part in self._parts(self.text(script))
        ]
        functions, rest = (
            "".join(x if is_one == k else blank(x) for x, is_one in parts) for k in (1, 0)
        )
        first = super()._saved(f"{key} functions" if key else "", f"1; {functions}\n")
        return super()._saved(key, f"source({self.literal(first)}); {rest}\n") if key else first

    def spelled(self, entry: Entry, values: Mapping[Key, str]) -> str:
        return f"[{', '.join(entry.outputs)}] = " * bool(entry.outputs) + super().spelled(
            entry, values
        )

    def trimmed(self, binding: Binding) -> Binding:
        """A last result, such as a count, is not always given a value."""
        unread = rf"(, (?!({'|'.join(re.findall(NAME, ' '.join(binding.read)))})\b)\w+)+(?=\] = )"
        return replace(binding, call=re.sub(unread, "", binding.call)) if binding.read else binding

    def literal(self, value: Any) -> str:
        if value is None or np.isscalar(value):
            return json.dumps([] if value is None else value, ensure_ascii=False)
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
    command, needs = ("Rscript", "--vanilla", "bridge.R"), "R"
    not_code = r"""(#.*)|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    names = r"(?<![\w.$@])[^\W\d][\w.]*"
    definition = r"\s*(?P<name>[\w.]+)\s*(?:<<?-|=)\s*(?:function|\\)\s*\("
    setup = r"\b(library|require|source|attach|options|assign)\s*\(|^\s*predict\.\w+\s*(<-|=)"
    writes = (
        rf"({names}){INDEXED}\)?\s*<<?-|(?:^|[;{{)\n])\s*({names}){INDEXED}\s*=(?!=)|->\s*({names})"
    )
    changes = rf"({names}){INDEXED}\s*<<-"
    kinds: ClassVar[Mapping[str, str]] = {"": "data.frame({0})[, ]"}
    predicts, dispatches = ("{0}({1})",), ("predict(result, {0})$class", "predict(result, {0})")
    phrases: ClassVar[Mapping[str, str]] = {
        "columns": "t({0})",
        "turned": "{0}",
        "ones last": "cbind({0}, 1)",
        "ones first": "cbind(1, {0})",
        "labelled": "cbind({0}, {1})",
        "label first": "cbind({1}, {0})",
        "12": "y + 1",
        "one-hot": "(t + 1) / 2",
        "rolled": "c({0}[-1], {0}[1])",
        "zeros": "rep(0, {0})",
        "ones": "rep(1, {0})",
        "key": "{0}[['{1}']]",
        "transform": "{1} %*% {0}$scaling",
        "refused": "is.null(result)",
        "keyword": "{0} = {1}",
        "assign": "{0} <- {1}",
        "comment": "# {0}",
        "show": "print({0})",
        "set": "with(given__, {1})",
        "attempt": "attempt__({{{0}}}, '{1}');",
    }

    def literal(self, value: Any, write: Any = repr) -> str:
        if value is None or isinstance(value, str | int):
            text = json.dumps(value, ensure_ascii=False)
            return text if isinstance(value, str) else text.upper()
        numbers = _numbers(array := np.asarray(value, float), write)
        shapes = ["{0}", "c({0})", "matrix(c({0}), {1}, byrow = TRUE)"]
        return shapes[array.ndim].format(numbers, *array.shape)

    def _sent(self, function: str, *arguments: Any) -> str:
        def written(value: Any) -> str:
            if isinstance(value, dict):
                return f"list({', '.join(f'{k} = {written(v)}' for k, v in value.items())})"
            if isinstance(value, list):
                return f"list({', '.join(map(written, value))})"
            return self.literal(value, float.hex)

        return f"{function}({', '.join(map(written, arguments))})"


class JavaScript(Bridged):
    command, needs = ("node", "bridge.cjs"), "Node.js"
    not_code = (
        rf"(//.*|/\*[\s\S]*?\*/|\A#!.*)|`(?:[^`\\]|\\.)*`|{QUOTED}"
        r"|(?<=[(=,])\s*/(?![/*])(?:[^/\\\n]|\\.)+/"  # a regular expression
    )
    names = r"(?:(?<![\w.$])|(?<=\.\.\.))[A-Za-z_$][\w$]*"
    FUNCTION = r"(?:async\s*)?(?:function\b|class\b|(?:\([^()]*\)|\w+)\s*=>)"
    definition = (
        r"\s*(?:((?:async\s+)?function\b)\*?\s*|var\s+)?(?P<name>[\w$]+)"
        rf"(?(1)|[\w.]*\s*=\s*(?={FUNCTION}))"
    )
    setup = r"^\s*(Array|Math|Object|Number)\.[\w.]+\s*=[^=]"
    changes = rf"({names})(?:{INDEXED}\s*(?:[-+*/]?=(?![=>])|\+\+|--)|\.push\()"
    writes = rf"{changes}|\bvar\s*(\w+|[\[{{][^=]*)|^\s*(?!console|document|fs)({names})\.\w+\("
    predicts = ("{0}({1})", "{1}.map(x => {0}([...x]))")
    phrases: ClassVar[Mapping[str, str]] = {
        "columns": "{0}[0].map((_, j) => {0}.map(x => x[j]))",
        "turned": "{0}",
        "ones last": "{0}.map(x => [...x, 1])",
        "ones first": "{0}.map(x => [1, ...x])",
        "labelled": "{0}.map((x, i) => [...x, {1}[i]])",
        "label first": "{0}.map((x, i) => [{1}[i], ...x])",
        "12": "y.map(k => k + 1)",
        "one-hot": "t.map(row => row.map(k => (k + 1) / 2))",
        "rolled": "[...{0}.slice(1), {0}[0]]",
        "zeros": "Array({0}).fill(0)",
        "ones": "Array({0}).fill(1)",
        "key": "{0}.{1}",
        "each sample": "for (var _ of Array(100)) {1}.map(x => [...x])"
        ".forEach((x, i, _, label = {2}[i]) => {0})",
        "many times": "for (var _ of Array(100)) {0}",
        "refused": "result == null || result.length === 0 || result[0] === null",
        "omitted": "undefined",
        "new": "{0} = new {1}({2})",
        "assign": "var {0} = {1};",
        "comment": "// {0}",
        "show": "console.log({0});",
        "set": "(({{{0}}}) => ({1}))(given__)",
        "attempt": "try {{ {0} }} catch (failure) {{ spoil__(failure, '{1}') }}",
    }
    # A module becomes a script, in which every top-level name is a `var` of one function.
    AS_SCRIPT: ClassVar[Mapping[str, Any]] = {
        r"""import\s+(?:\*\s+as\s+)?([^;"']+?)\s+from\s+(["'].*?["'])""": (
            lambda found: f"var {found[1].replace(' as ', ': ')} = require({found[2]})"
        ),
        r"export\s+(?:default\s+)?(?=(?:async\s+)?(?:function|class|const|let|var)\s+\w)": "",
        rf"(?:export\s+default|module\.exports\s*=)\s*(?={FUNCTION})": "var exported = ",
        r"export\s+(?:default\b|(?=\{))": "module.exports =",
        rf"(?:module\.)?exports\.(\w+)(?=\s*=\s*{FUNCTION})": r"var \1",
        r"(?:const|let)\b": "var",
        r"class\s+(\w+)": r"var \1 = \g<0>",
    }

    def _prepared(self, source: str) -> str:
        script = ""
        for part in self._parts(self.text(re.sub(r"\A#!", "//", source))):
            start = len(part.code) - len(part.code.lstrip())
            code = part.source[start:]
            for pattern, replacement in self.AS_SCRIPT.items():
                code = re.sub(rf"\A{pattern}", replacement, code)
            script += part.source[:start] + code
        return script

    def _entries(self, statement: Text) -> Iterator[Entry]:
        def taken(text: Text, start: int) -> list[Parameter]:
            single = re.compile(r"\s*(?:async\s+)?(\w+)\s*=>").match(text.code, start)
            return (
                [Parameter(single[1])]
                if single
                else parameters(text, text.code.find("(", start) + 1)
            )

        if not (header := re.match(self.definition, statement.code)) or ".prototype" in header[0]:
            return
        name, rest = header["name"], statement.code[header.end() :]
        member = (
            r"(?<![\w.])(?!(?:if|for|while|switch|catch|function)\b)(\w+)\s*(?=\([^()]*\)\s*\{)"
        )
        own = member if rest.startswith("class") else rf"\bthis\.(\w+)\s*=\s*(?={self.FUNCTION})"
        shared = rf"\b{re.escape(name)}\.prototype\.(\w+)\s*="
        places = [(statement, own), (self._text, shared)]
        if f"{name}.prototype =" in self._text.code:
            places.append((self._text, r"(\w+)\s*:\s*(?=function\b)"))
        methods = {
            m[1]: taken(text, m.end()) for text, x in places for m in re.finditer(x, text.code)
        }
        first = methods.pop("constructor", [] if own == member else taken(statement, header.end()))
        yield from (Entry(name, given, method=k, made_with=first) for k, given in methods.items())
        is_model = methods or own == member
        yield Entry(
            name,
            [] if is_model else first,
            re.findall(r"\w+", rest),
            made_with=first if is_model else None,
        )

    def literal(self, value: Any) -> str:
        return json.dumps(value, default=np.ndarray.tolist)

    def _sent(self, function: str, *arguments: Any) -> str:
        return self.literal([function, *arguments])


LANGUAGES = {".m": Octave, ".r": R, ".js": JavaScript, ".mjs": JavaScript, ".cjs": JavaScript}
