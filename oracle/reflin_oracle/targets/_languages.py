"""What is particular to Python, Octave, R and JavaScript."""

import json
import re
import symtable
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, ClassVar, Self

import numpy as np

from ._binding import Entry, Parameter
from ._slice import Statement
from ._source import BRACKETS, INDEXED, NAME, QUOTED, Source

# In R and JavaScript a statement goes on after an operator or a head, and before the likes of else.
HEAD = rf"\belse|\b(?:if|for|while|function[ \w]*)\s*{BRACKETS}"
JOINS = (
    rf"(?:[-+](?<!\+\+)(?<!--)|[*/=&|%,?~<>]|{HEAD})\s*\n"
    r"|[;\n]\s*(?=[.?:,{]\D|else\b|catch\b|finally\b|&&|\|\|)"
)


class PythonSource(Source):
    not_code = rf"(#.*|\\\n)|'''[\s\S]*?'''|\"\"\"[\s\S]*?\"\"\"|{QUOTED}"
    definition = r"(?:@.*\n\s*)*(?:def|class) +(?P<name>\w+)"
    setup = r"\bimport \*|\A[\w.]*(config\.|\.set_(default|float|num)|seterr|sys\.path\.)"
    writes = r"(?m)(?:^|[;:])[ \t]*(\w[\w, ]*)[-+*/]?=(?!=)"
    changes = (
        rf"(?m)(?:^|[;:,])[ \t]*({NAME})(?=[.\[]|\s*[-+*/@]+=){INDEXED}\s*[-+*/@]*=(?!=)"
        rf"|(?:^|[;:])[ \t]*({NAME}){INDEXED}\.\w+\(|\bglobal (.*)"
    )
    imports, undefined = r"(?m)\bimport (.*)", r"name '(\w+)' is not defined"
    kinds: ClassVar[Mapping[str, str]] = {
        "": "{0}.tolist()",
        "import torch": "torch.tensor({0}).float()",
        "import pandas as pd": "pd.DataFrame({0}).squeeze()",
    }
    predicts = ("{0}({1})", "[{0}(x) for x in {1}]")
    say: ClassVar[Mapping[str, str]] = {
        "beside": "np.c_[{1}]",
        "one": "np.ones(len({0}))",
        "columns": "{0}.T",
        "upright": "np.c_[{0}]",
        "pairs": "list(zip({0}, {1}))",
        "12": "(y + 1)",
        "one-hot": "((t + 1) // 2)",
        "zeros": "np.zeros({0})",
        "ones": "np.ones({0})",
        "each sample": "[{0} for _ in range(100) for x, label in zip({1}, {2})]",
        "many times": "[{0} for _ in range(100)]",
        "keyword": "{0}={1}",
        "new": "{0} = {1}({2})",
        "first column": "{0}[:, 0]",
        "rolled": "np.roll({0}, -1)",
        "key": "{0}[{1!r}]",
        "transform": "np.real({0}.transform({1}))",
        "refused": "result is None or not len(result) or result[0] is None",
        "set": "(lambda {0}: ({1}))(**given__)",
        "break": " \\\n",
        "assign": "{0} = {1}",
        "comment": "# {0}",
        "show": "print({0})",
    }
    GUARD = r"(?m)^if\W*__name__\s*==[ \")]*:\s*\n([ \t]+)(\S.*(?:\n(?!\S).*)*+)(?!\nel)"
    DISPLAY = r"(?m)^\s*(?:from|import) (?:matplotlib|seaborn|pylab|plotly|IPython).*\b(\w+)"
    SHOWS = r"([\w.]*\.)?(plot|draw|visuali)\w*(\.\w+)?|\S*\.(describe|info|hist|sleep)|input"

    def prepared(self) -> Self:
        """What stands under `__main__` is brought to the top level, where it can be left out."""
        text = self.text + "\n"
        for m in reversed([*re.finditer(self.GUARD, self.code)]):
            head = "\n" * text.count("\n", m.start(), m.start(2))
            body = text[m.start(2) : m.end()].replace(f"\n{m[1]}", "\n")
            text = text[: m.start()] + head + body + text[m.end() :]
        source, drawing = self.of(text), ["get_ipython", *self.found(self.DISPLAY)]
        for _ in ("figures", "their axes"):
            drawing += self.found(
                rf"(?m)^([\w, \t()]+)=\s*(?:{'|'.join(drawing)})\.\w*(?:subplot|fig|ax)"
            )
        idle = rf"({'|'.join(drawing)})( *\. *\w+|\[[^\]]*\])*|{self.SHOWS}"
        starts = (m.end() for m in re.finditer(rf"(?m)(^|;)[ \t]*(?=({idle})\()", source.code))
        return source.spliced((*source.trimmed(at, source.end(at, ";\n")), "pass") for at in starts)

    def cuts(self) -> Iterator[int]:
        for line in re.finditer(r"(?m)^(@.*\n\s*)*(?!(else|elif|except|finally)\b)\S.*", self.code):
            yield line.start() - 1
            if not re.match(r"@|(async|def|class|if|for|while|with|try)\b", line[0]):
                yield from (line.start() + m.start() for m in re.finditer(";", line[0]))

    def scope(self) -> tuple[set[str], set[str]]:
        def taken(table: symtable.SymbolTable) -> Iterator[str]:
            for symbol in table.get_symbols():
                is_function = isinstance(table, symtable.Function)
                if symbol.is_global() if is_function else symbol.is_referenced():
                    yield symbol.get_name()
            yield from (name for child in table.get_children() for name in taken(child))

        try:
            top = symtable.symtable(re.sub('"+', '""', self.code), "", "exec")
        except (SyntaxError, ValueError):  # it may be for a later Python than this one
            return super().scope()
        bound = (s for s in top.get_symbols() if s.is_assigned() or s.is_imported())
        return {symbol.get_name() for symbol in bound}, {*taken(top)}

    def literal(self, value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return repr(value)
        kind = "" if value.dtype in (float, int) else f", {str(value.dtype)!r}"
        return f"np.array({value.tolist()}{kind})"


class Octave(Source):
    command = ("octave", "--no-gui", "--quiet", "--norc", "--no-history", "bridge.m")
    not_code = (
        r"(?m)(^[ \t]*[%#]\{[ \t]*$[\s\S]*?^[ \t]*[%#]\}[ \t]*$|[%#].*|\.\.\..*\n?)"
        r"""|"(?:[^"\\\n]|\\.)*"|(?<![\w)\]}.'])'(?:[^'\n]|'')*'"""
    )
    definition = r"\s*function\s*(?:(?P<outputs>\[[^\]]*\]|\w+)\s*=)?\s*(?P<name>[\w.]+)[ \t]*\(?"
    setup, changes = r"^(pkg|addpath|global)\b", r"\bglobal\s([\w \t]+)"
    writes = rf"(\[[\w\s,~]*\]|{NAME})(?:{BRACKETS}|\{{[^}}]*\}}|\.\w+)*\s*[-+*/]?=(?!=)"
    stops, undefined, keeps = ";,\n", r"'(\w+)' undefined", r"\b(?=return\b|end(function)?\Z)"
    say: ClassVar[Mapping[str, str]] = {
        "beside": "[{1}]",
        "one": "ones(rows({0}), 1)",
        "columns": "{0}'",
        "upright": "{0}'",
        "12": "(y + 1)",
        "one-hot": "(t + 1) / 2",
        "zeros": "zeros({0}, 1)",
        "ones": "ones({0}, 1)",
        "omitted": "[]",
        "several": "[{0}] = ",
        "first column": "{0}(:, 1)",
        "rolled": "circshift({0}(:), -1)",
        "key": "{0}.{1}",
        "set": "feval(@({0}) {1}, given__(){{:}})",
        "break": " ...\n",
        "list": "{{{0}}}",
        "keep": "keep__(); ",
        "attempt": "try, k__ = keep__(); {0}; catch e__, eval(spoil__(e__, '{1}', k__)); end;",
        "assign": "{0} = {1};",
        "comment": "% {0}",
        "show": "disp({0})",
    }
    # There is no screen and nobody at it, and a script must not clear what the bridge holds.
    IDLE = (
        r"figure|(sub|ez|f)?plot(3|pv|pc)?|g?scatter3?|hold|title|[xyz](label|lim)|legend|axis|grid"
        r"|drawnow|pause|cl[acf]|close|line|text|set|gc[af]|mesh|surf|contourf?|stem|bar|hist|saveas"
        r"|print|clear(vars)?|box|quiver3?|fimplicit|histogram|colormap|view|fill|semilog[xy]"
    )
    OPENS = r"function|if|(par)?for|while|switch|try|do|unwind_protect|\n\s*arguments"
    CLOSES = r"end(function|if|(par)?for|while|switch|_try_catch|_unwind_protect)?|until"

    def prepared(self) -> Self:
        source = self.of(self.text.encode("ascii", "replace").decode() + "\n")
        own = [*source.variables, *source.found(self.definition)]
        idle = re.finditer(rf"(?m)(?:^|[;,])[ \t]*(\w+\s*=\s*)?({self.IDLE})\b", source.code)
        changes = [
            (m.start(2), source.end(m.start(2), self.stops), "[]" * bool(m[1]))
            for m in idle
            if m[2] not in own and source.end(m.start(2), "") == len(source.code)  # in no bracket
        ]
        starts = [m.start() for m in re.finditer(r"(?<![\w.])function\b", source.code)]
        if starts and max(source.cuts(), default=-1) < starts[-1]:  # each reaches to the next
            changes += [(at, at, "end; ") for at in [*starts[1:], len(source.code)]]
        return source.spliced(changes)

    def cuts(self) -> Iterator[int]:
        depth = brackets = 0
        for token in re.finditer(rf"\n\s*arguments(?=\s*\n)|[(\[{{)\]}};,\n]|{NAME}", self.code):
            brackets = max(brackets + (token[0] in "([{") - (token[0] in ")]}"), 0)
            if not brackets:
                depth += bool(re.fullmatch(self.OPENS, token[0]))
                depth -= bool(re.fullmatch(self.CLOSES, token[0]))
                yield from [token.start()] * (token[0] in self.stops and depth <= 0)

    def scripts(self, statements: Sequence[Statement], hidden: Set[str]) -> list[str]:
        """The functions are defined first, as in MATLAB, and so have a file of their own."""
        groups = ([s for s in statements if s.defines == first] for first in (True, False))
        return [f"1; {Source.scripts(self, group, hidden)[0]}\n" for group in groups]

    def literal(self, value: Any) -> str:
        if value is None or np.isscalar(value):
            return json.dumps([] if value is None else value, ensure_ascii=False)
        rows = np.atleast_1d(np.asarray(value, float))
        return f"[{'; '.join(', '.join(map(repr, row.ravel().tolist())) for row in rows)}]"


class R(Source):
    command, joins, blocks = ("Rscript", "--vanilla", "bridge.R"), JOINS, "{"
    not_code = r"""(#.*)|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    name = r"(?<![\w.$@])[^\W\d][\w.]*"
    definition = r"(?P<name>[\w.]+)\s*(?:<<?-|=)\s*(?:function|\\)\s*\("
    setup = r"\b(library|require|source|attach|options|assign|data|load)\(|^predict\.\w+\s*(<-|=)"
    writes = (
        rf"({name}){INDEXED}\)?\s*<-|(?:^|[;{{)\n]|else)\s*({name}){INDEXED}\s*=(?!=)|->\s*({name})"
    )
    changes, keeps = rf"({name}){INDEXED}\s*<<-", rf"function\s*{BRACKETS}\s*\{{"
    undefined = r"""(?:object|find function) ['"]([\w.]+)"""
    kinds: ClassVar[Mapping[str, str]] = {"": "data.frame({0})[, ]"}
    predicts, dispatches = ("{0}({1})",), ("predict(result, {0})$class", "predict(result, {0})")
    say: ClassVar[Mapping[str, str]] = {
        "beside": "cbind({1})",
        "one": "1",
        "columns": "t({0})",
        "12": "y + 1",
        "one-hot": "(t + 1) / 2",
        "zeros": "rep(0, {0})",
        "ones": "rep(1, {0})",
        "keyword": "{0} = {1}",
        "vector": "c({0})",
        "first column": "{0}[, 1]",
        "rolled": "c({0}[-1], {0}[1])",
        "key": "{0}[['{1}']]",
        "transform": "{1} %*% {0}$scaling",
        "refused": "is.null(result)",
        "set": "with(given__, {1})",
        "break": "\n",
        "list": "list({0})",
        "keep": " on.exit(keep__(environment()));",
        "attempt": "attempt__({{{0}}}, '{1}');",
        "assign": "{0} <- {1}",
        "comment": "# {0}",
        "show": "print({0})",
    }

    def literal(self, value: Any) -> str:
        if value is None or np.isscalar(value):
            text = json.dumps(value, ensure_ascii=False)
            return text if isinstance(value, str) else text.upper()
        array = np.asarray(value, float)  # R may round a long decimal the wrong way
        numbers = (
            repr(x) if len(repr(x)) < 12 and x % 2**-8 == 0 else x.hex()
            for x in array.ravel().tolist()
        )
        shapes = ["{0}", "c({0})", "matrix(c({0}), {1}, byrow = TRUE)"]
        return shapes[array.ndim].format(", ".join(numbers), *array.shape)


class JavaScript(Source):
    command, joins, blocks, stops = ("node", "bridge.cjs"), JOINS, "{", ";,\n"
    not_code = (
        rf"(//.*|/\*[\s\S]*?\*/|\A#!.*)|`(?:[^`\\]|\\.)*`|{QUOTED}"
        r"|(?<=[(=,])\s*/(?![/*])(?:[^/\\\n]|\\.)+/"  # a regular expression
    )
    name = r"(?:(?<![\w.$])|(?<=\.\.\.))[A-Za-z_$][\w$]*"
    FUNCTION = r"(?:async\s*)?(?:function\b|class\b|(?:\([^()]*\)|\w+)\s*=>)"
    METHOD = r"(?<![\w.])(?!(?:if|for|while|switch|catch|function)\b)(\w+)\s*(?=\([^()]*\)\s*\{)"
    definition = (
        r"(?:((?:async\s+)?function\b)\*?\s*|var\s+)?(?P<name>[\w$]+)"
        rf"(?(1)|[\w.]*\s*=\s*(?={FUNCTION}))"
    )
    setup, imports = (
        r"^(Array|Math|Object|Number)\.[\w.]+\s*=[^=]",
        r"(\w+)\s*=\s*require\(|(console)",
    )
    undefined = r"(\w+) is not defined"
    declares = r"\b(?:var|let|const)\s*(\w+|[\[{][^=]*)"
    writes = rf"{declares}|({name})\s*=(?![=>])"
    changes = rf"({name}){INDEXED}\s*(?:[-+*/]?=(?![=>])|\+\+|--|\.push\()|^({name})\.\w+\("
    keeps = rf"(?:=>|(?:\bfunction\s*|{METHOD}){BRACKETS})\s*\{{"
    predicts = ("{0}({1})", "{1}.map(x => {0}([...x]))")
    say: ClassVar[Mapping[str, str]] = {
        "beside": "{0}.map((x, i) => [{1}])",
        "features": "...x",
        "one": "1",
        "label": "{0}[i]",
        "columns": "{0}[0].map((_, j) => {0}.map(x => x[j]))",
        "pairs": "{0}.map((x, i) => [x, {1}[i]])",
        "12": "y.map(k => k + 1)",
        "one-hot": "t.map(row => row.map(k => (k + 1) / 2))",
        "zeros": "Array({0}).fill(0)",
        "ones": "Array({0}).fill(1)",
        "each sample": "for (var _ of Array(100)) {1}.map(x => [...x])"
        ".forEach((x, i, _, label = {2}[i]) => {0})",
        "many times": "for (var _ of Array(100)) {0}",
        "omitted": "undefined",
        "new": "{0} = new {1}({2})",
        "first column": "{0}.map(row => row[0])",
        "rolled": "[...{0}.slice(1), {0}[0]]",
        "key": "{0}.{1}",
        "refused": "result == null || result.length === 0 || result[0] === null",
        "set": "(({{{0}}}) => ({1}))(given__)",
        "break": "\n",
        "list": "[{0}]",
        "keep": " scopes__.set('{0}', code__ => eval(code__));",
        "attempt": "try {{ {0} }} catch (failure) {{ spoil__(failure, '{1}') }}",
        "assign": "var {0} = {1};",
        "comment": "// {0}",
        "show": "console.log({0});",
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

    def prepared(self) -> Self:
        text = self.text
        for start, _ in reversed(self.spans()):
            rest = text[start:]
            for pattern, replacement in self.AS_SCRIPT.items():
                rest = re.sub(rf"\A{pattern}", replacement, rest)
            text = text[:start] + rest
        return self.of(text)

    def entries(self, statement: Self) -> Iterator[Entry]:
        def taken(source: Source, start: int, made: bool = False) -> list[Parameter]:
            if single := re.match(r"\s*(?:async\s+)?(\w+)\s*=>", source.code[start:]):
                return [Parameter(single[1])]
            return source.parameters(source.code.find("(", start) + 1, made=made)

        if not (header := re.match(self.definition, statement.code)) or ".prototype" in header[0]:
            return
        name, rest = header["name"], statement.code[header.end() :]
        is_class = rest.startswith("class")
        own = self.METHOD if is_class else rf"\bthis\.(\w+)\s*=\s*(?={self.FUNCTION})"
        places = [(statement, own), (self, rf"\b{re.escape(name)}\.prototype\.(\w+)\s*=")]
        places += [(self, r"(\w+)\s*:\s*(?=function\b)")] * (f"{name}.prototype =" in self.code)
        methods = {
            m[1]: (source, m.end()) for source, x in places for m in re.finditer(x, source.code)
        }
        is_model = is_class or bool(methods)
        head = methods.pop("constructor", None if is_class else (statement, header.end()))
        first = taken(*head, made=is_model) if head else []
        for method, place in methods.items():
            yield Entry(name, first + taken(*place), method=method, is_class=True)
        yield Entry(name, first, re.findall(r"\w+", rest), is_class=is_model)

    def literal(self, value: Any) -> str:
        return json.dumps(value, default=np.ndarray.tolist)


LANGUAGES = {".m": Octave, ".r": R, ".js": JavaScript, ".mjs": JavaScript, ".cjs": JavaScript}
