"""Finds the functions in a file of Octave or MATLAB, and leaves out the script around them."""

import re
from typing import Any

NOT_CODE = re.compile(
    r"""(?mx) ^[ \t]*[%\#]\{[ \t]*$ [\s\S]*? ^[ \t]*[%\#]\}[ \t]*$ | [%\#].* | \.\.\..*
    | "(?:[^"\\\n]|\\.)*" | (?<![\w)\]}.'])'(?:[^'\n]|'')*'"""
)
TOKEN = re.compile(r"[(\[{]|[)\]}]|(?<![\w.])[A-Za-z_]\w*")
OPENERS = {"function", "if", "for", "parfor", "while", "switch", "try", "do", "unwind_protect"}
CLOSERS = re.compile(r"end(function|if|(par)?for|while|switch|_try_catch|_unwind_protect)?|until")
HEADER = re.compile(r"function\s*(?:(\[[^\]]*\]|\w+)\s*=)?\s*([\w.]+)[ \t]*(?:\(([^)]*)\))?")


def _blanked(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _spans(code: str) -> list[tuple[int, int, bool]]:
    """Where each outer function begins and ends, and whether it has an `end` of its own."""
    spans, starts, depth, brackets = [], list[int](), 0, 0
    for token in TOKEN.finditer(code):
        word = token[0]
        brackets = max(brackets + (word in "([{") - (word in ")]}"), 0)
        if word == "function":
            starts, brackets = [*starts, token.start()], 0
        if starts and not brackets:
            depth += (word in OPENERS) - bool(CLOSERS.fullmatch(word))
            if not depth:
                spans.append((starts[0], token.end(), True))
                starts = []
    # In a file whose functions have no `end`, each reaches to the next.
    return spans + [(a, b, False) for a, b in zip(starts, [*starts[1:], len(code)], strict=False)]


def functions(text: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """A script that only defines them, each on its own lines; and what each takes and gives."""
    code = NOT_CODE.sub(lambda match: _blanked(match[0]), text)
    script, found, done = "1; ", {}, 0
    for start, end, closed in _spans(code):
        script += _blanked(text[done:start]) + text[start:end] + ("" if closed else "\nend; ")
        done = end
        if header := HEADER.match(code, start):
            uses = set(TOKEN.findall(code[header.end() : end]))
            has_defaults = uses & {"nargin", "exist"}
            inputs = [part.strip() for part in (header[3] or "").split(",") if part.strip()]
            parameters = [
                (part.partition("=")[0].strip(), "=" not in part and (k < 2 or not has_defaults))
                for k, part in enumerate(inputs)
                if part != "varargin"
            ]
            outputs = re.findall(r"\w+", header[1] or "")
            found[header[2]] = {"stages": [parameters], "uses": uses, "outputs": outputs}
    return script.encode("ascii", "replace").decode(), found
