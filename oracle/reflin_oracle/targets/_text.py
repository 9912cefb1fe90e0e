"""Source code as text: its statements, its calls and its assignments, for any language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
NAME = r"(?<![\w.$@])[^\W\d][\w]*"
ASSIGNS = r"(?:<<?-|[-+*/]?=(?![=>]))"
LITERAL = re.compile(rf"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?L?|(?i:true|false)|None|{QUOTED}")


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


@dataclass(frozen=True)
class Text:
    """`code` is `source` with its comments blank and its strings filled with quotes, so that a
    place in one is the same place in the other."""

    source: str
    code: str

    @classmethod
    def of(cls, source: str, not_code: str) -> "Text":
        """The first group of the pattern `not_code` is a comment, and all else a string."""
        return cls(source, re.sub(not_code, lambda m: (" " if m[1] else '"') * len(m[0]), source))

    def end(self, start: int, stops: str = ";\n") -> int:
        """Where the expression that begins here ends."""
        depth = 0
        for token in re.compile(r"[(\[{)\]};,\n]").finditer(self.code, start):
            depth += (token[0] in "([{") - (token[0] in ")]}")
            before = self.code[start : token.start()].rstrip() if token[0] == "\n" else ""
            goes_on = before.endswith(tuple("+-*/=&|%,")) and not before.endswith(("++", "--"))
            if depth < 0 or (depth == 0 and token[0] in stops and not goes_on):
                return token.start()
        return len(self.code)

    def listed(self, start: int = 0) -> list[str]:
        """The items from here to the closing bracket."""
        items = []
        while True:
            end = self.end(start, ",")
            item = self.code[start:end]
            items.append(self.source[end - len(item.lstrip()) : start + len(item.rstrip())])
            if self.code[end : end + 1] != ",":
                return [item for item in items if item]
            start = end + 1

    def assignments(self, name: str) -> Iterator[tuple[int, int]]:
        """The right side of each statement that assigns to this name."""
        before = r"(?m)(?:^|[;{])[ \t]*(?:(?:var|let|const|global)\s+)?"
        for found in re.finditer(rf"{before}{re.escape(name)}\s*(?:<<?-|=(?!=))\s*", self.code):
            opened = self.code[: found.start() + 1]
            if self.code[self.end(found.end(), "") :][:1] != ")" or "(" not in opened:
                yield found.end(), self.end(found.end(), ";,\n")

    def variables(self) -> list[str]:
        targets = re.findall(rf"(?m)(?:^|[;{{])[ \t]*([\w, \[\]]+?)\s*{ASSIGNS}", self.code)
        return list(dict.fromkeys(name for text in targets for name in re.findall(NAME, text)))

    def calls(self, name: str) -> Iterator[dict[int | str, str]]:
        """The arguments of each call, by place or by name. A constant stands for its value."""
        for found in re.finditer(rf"(?<!\w){re.escape(name)}\s*\(", self.code):
            line = self.code[self.code.rfind("\n", 0, found.start()) + 1 : found.start()]
            after = self.code[self.end(found.end(), "") + 1 :]
            if re.match(r"\s*(def|class|function)\b", line) or re.match(r"\s*\{", after):
                continue
            pairs = (
                re.fullmatch(r"(?s)(?:([\w.]+)\s*=(?!=)\s*)?(.*)", x)
                for x in self.listed(found.end())
            )
            yield {m[1] or k: self._constant(m[2], found.start()) for k, m in enumerate(pairs) if m}

    def repeats(self, name: str) -> bool:
        """Whether a call of it comes just after the head of a loop."""
        return bool(re.search(rf"\b(for|while)\b.*(\n.*){{0,2}}\.{re.escape(name)}\(", self.code))

    def _constant(self, argument: str, before: int) -> str:
        spans = list(self.assignments(argument)) if argument.isidentifier() else []
        start, end = max((s for s in spans if s[0] < before), default=spans[0] if spans else (0, 0))
        value = self.source[start : start + len(self.code[start:end].rstrip())]
        return value if LITERAL.fullmatch(value) else argument
