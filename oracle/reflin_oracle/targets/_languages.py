"""Functions in Octave, R and JavaScript, behind the small servers in `bridges`.

A bridge says what the file defines, calls what it is told to, and writes any result as JSON. Which
function to call, with what, and what the result means is decided here as it is for Python.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from . import _calls, _octave
from ._process import Child, Message
from ._target import Served

BRIDGES = Path(__file__).with_name("bridges")


class Bridged(Served):
    adapts = True
    program: tuple[str, ...]
    needs: str
    template: str  # of an adapter

    def __init__(self, source: str, name: str, setup: Message, *limits: float) -> None:
        if not shutil.which(self.program[0]):
            needed = f"{self.needs}, and `{self.program[0]}` is not on the PATH"
            raise ValueError(f"checking {source.rstrip(':')} needs {needed}")
        self._source, self._name, self._setup = source, name, setup
        super().__init__(*limits)

    def _opening(self) -> str:
        """The first line that the bridge reads."""
        raise NotImplementedError

    def _call(self, values: list[dict[str, Any]], request: Message) -> str:
        """The call in the target's language, with nothing lost of any number."""
        raise NotImplementedError

    def _definitions(self, ready: Message) -> dict[str, Message]:
        return ready["definitions"] or {}

    def _start(self) -> Child:
        opening = self._opening()
        child = Child(self.program, self._memory)
        child.send(f"{opening}\n\n")
        found = self._definitions(self._await_ready(child))
        try:
            self._take(found)
        except _calls.NoEntry as error:
            child.close()
            raise ValueError(f"cannot load the target: {error}") from None
        return child

    def _take(self, found: dict[str, Message]) -> None:
        file = Path(self._source).name
        if not self._name:
            uses = {name: d["uses"] for name, d in found.items() if any(d["stages"])}
            self._name = self.entry = _calls.choose_entry(uses, self._setup["hints"], file)
        if self._name not in found:
            raise _calls.NoEntry(f"{file} does not define {self._name}, but {', '.join(found)}")
        self._definition, arguments = found[self._name], self._setup["arguments"]
        self.stages = [[_calls.Parameter(*p) for p in s] for s in self._definition["stages"]]
        self.estimator = len(self.stages) > 1
        self.parameters = _calls.data_parameters(self.stages, arguments)
        self.unfilled = _calls.unfilled(self.stages, arguments)
        self.returned = self._definition.get("outputs", [*self._definition["uses"], "?"])

    def _bound(self, request: Message) -> str:
        return self._call(_calls.bind(self.stages, request, self._setup["arguments"]), request)

    def _in_order(self, values: dict[str, Any], stage: int) -> list[Any]:
        """None for a parameter that is left to its default."""
        listed = [values.get(parameter.name) for parameter in self.stages[stage]]
        while listed and listed[-1] is None:
            listed.pop()
        return listed

    def _decode(self, reply: Message, request: Message) -> Message:
        if "error" in reply:
            return reply
        if "call" in request:
            return {"result": reply["result"]}
        extras = {key: reply[key] for key in ("predictions", "predict_error") if key in reply}
        return _calls.as_reply(reply["result"]) | extras

    def snippet(self, request: Message) -> str:
        return self._bound(request | {"readable": True})

    def adapter(self) -> str:
        call = f"{self._name}({', '.join(p.name for p in self.stages[-1] if p.required)})"
        if self.estimator:
            made = ", ".join(p.name for p in self.stages[0] if p.required)
            call = call.replace(
                self._name, f"new {self._name}({made}).{self._definition['trainer']}", 1
            )
        return self.template.replace("CALL", call)


def _numbers(array: np.ndarray, write: Any = repr) -> str:
    return ", ".join(write(float(v)) for v in array.flat)


class Octave(Bridged):
    program = ("octave", "--no-gui", "--quiet", "--norc", "--no-history", str(BRIDGES / "bridge.m"))
    needs = "GNU Octave"
    template = (
        "function [w, w0] = adapter(X, t)  % X has a sample in each row, and t is -1 or 1\n"
        "  result = CALL;  % give it these\n  w = ...;  % from the result\n  w0 = ...;\nend"
    )

    def _opening(self) -> str:
        path = Path(self._source).resolve()
        # Only ASCII is code, so comments may be in any encoding.
        script, self._found = _octave.functions(path.read_text("utf-8-sig", errors="replace"))
        return (
            f"load_target({', '.join(map(self._literal, (script, path.name, str(path.parent))))})"
        )

    def _definitions(self, ready: Message) -> dict[str, Message]:
        return self._found

    def _literal(self, value: Any, flat: str = ";") -> str:
        if isinstance(value, str):
            return f"char({list(value.encode())})"
        if value is None or isinstance(value, bool):
            return "[]" if value is None else str(value).lower()
        array = np.asarray(value, float)
        return f"[{(';' if array.ndim == 2 else flat).join(map(_numbers, np.atleast_1d(array)))}]"

    def _call(self, values: list[dict[str, Any]], request: Message) -> str:
        flat = "," if request.get("layout") == "columns" else ";"
        given = (self._literal(value, flat) for value in self._in_order(values[0], 0))
        return f"{self._name}({', '.join(given)})"

    def _encode(self, request: Message) -> str:
        outputs = ", ".join(f"'{name}'" for name in self.returned)
        # Octave looks past the end of a line before it returns the line.
        return f"answer('{request['id']}', @() {self._bound(request)}, {{{outputs}}})\n\n"

    def _decode(self, reply: Message, request: Message) -> Message:
        if "result" in reply:
            values = [None if value == [] else value for value in reply["result"]]
            names = ["count" if name in "kin" else name for name in self.returned[: len(values)]]
            kept = tuple(values) if "call" in request else _calls.without_counts(values, names)
            reply["result"] = kept if len(kept) > 1 else next(iter(kept), None)
        return super()._decode(reply, request)


class R(Bridged):
    program = ("Rscript", "--vanilla", str(BRIDGES / "bridge.R"))
    needs = "R"
    template = (
        "adapter <- function(X, t) {  # X has a sample in each row, and t is -1 or 1\n"
        "  result <- CALL  # give it these\n  list(w = ..., w0 = ...)  # from the result\n}"
    )

    def _opening(self) -> str:
        if self._source.endswith(":"):  # package::function
            return f"load_member({json.dumps(self._source[:-1])}, {json.dumps(self._name)})"
        return f"load_target({json.dumps(str(Path(self._source).resolve()), ensure_ascii=False)})"

    def _literal(self, value: Any, write: Any = float.hex) -> str:
        if isinstance(value, str | bool):
            return json.dumps(value) if isinstance(value, str) else str(value).upper()
        array = np.asarray(value, float)
        numbers = f"c({_numbers(array, write)})"
        return f"matrix({numbers}, {len(array)}, byrow = TRUE)" if array.ndim == 2 else numbers

    def _call(self, values: list[dict[str, Any]], request: Message) -> str:
        write = repr if request.get("readable") else float.hex
        named = "" if self._definition.get("dots") else "`{}` = "
        given = (
            (named if name in self.parameters else "`{}` = ").format(name) + self._literal(v, write)
            for name, v in sorted(
                values[0].items(), key=lambda item: item[0] not in self.parameters
            )
        )
        return f"`{self._name}`({', '.join(given)})"

    def _encode(self, request: Message) -> str:
        points = self._literal(request.get("points", 0))
        return f"answer('{request['id']}', quote({self._bound(request)}), {points})\n"

    def _decode(self, reply: Message, request: Message) -> Message:
        if isinstance(result := reply.get("result"), dict) and "call" not in request:
            if "scaling" in result:  # the axes of MASS::lda
                reply["result"] = {"projection": np.atleast_2d(result["scaling"]).T.tolist()}
            elif (
                _calls.field(result, _calls.WEIGHTS) is None
                and not result.keys() & _calls.REPLY_KEYS
            ):
                reply["result"] = _calls.without_counts(list(result.values()), list(result))
        return super()._decode(reply, request)


class JavaScript(Bridged):
    program = ("node", str(BRIDGES / "bridge.cjs"))
    needs = "Node.js"
    template = (
        "function adapter(X, t) {  // X has a sample in each row, and t is -1 or 1\n"
        "  const result = CALL;  // give it these\n"
        "  return { w: ..., w0: ... };  // from the result\n}"
    )

    def _opening(self) -> str:
        return json.dumps({"file": str(Path(self._source).resolve()), "trainers": _calls.TRAINERS})

    def _call(self, values: list[dict[str, Any]], request: Message) -> str:
        stages = [_calls.plain(self._in_order(given, k)) for k, given in enumerate(values)]
        if not request.get("readable"):
            called = {"id": request["id"], "name": self._name, "points": request.get("points")}
            return json.dumps(called | {"stages": stages})
        first, last = (json.dumps(stage)[1:-1] for stage in (stages[0], stages[-1]))
        if not self.estimator:
            return f"console.log({self._name}({first}));"
        trainer = self._definition["trainer"]
        made = f"const model = new {self._name}({first});"
        return f"{made}\nmodel.{trainer}({last});\nconsole.log(model);"

    def _encode(self, request: Message) -> str:
        return f"{self._bound(request)}\n"


LANGUAGES = {".m": Octave, ".r": R, ".js": JavaScript, ".mjs": JavaScript, ".cjs": JavaScript}
