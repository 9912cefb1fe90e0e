"""Python code, in a process of its own: a source file, a module's member, or an object."""

import base64
import json
import os
import re
import shutil
import sys
import threading
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from . import _scripts, _worker
from ._binding import Binding, Entry, Parameter
from ._process import Child, Message
from ._scratch import Scratch
from ._target import Program
from ._text import NAME, QUOTED

UNSAFE_TO_FORK = ("jax", "torch", "tensorflow")  # their threads do not survive it
RUN_THEIR_CODE = re.compile(r"(?m)\A\s*%%(time|capture|prun)\b.*|(?<![^\n])([ \t]*)%time +")
# The user's interpreter finds the worker in packages that are empty but for their path.
BY_PATH = """import sys, types
for part in ("", ".targets", ".gradient_checker"):
    package = sys.modules["reflin_worker" + part] = types.ModuleType("reflin_worker" + part)
    package.__path__ = [sys.argv[1] + part.replace(".", "/")]
if sys.version_info < (3, 8):
    sys.exit("--python needs Python 3.8 or later")
from reflin_worker.targets._worker import serve
serve()"""

_registry_lock = threading.Lock()


def python_command(module: str, function: str, settings: Sequence[str]) -> list[str]:
    """Calls one of our functions in a new interpreter that finds what this one does."""
    code = (
        "import json, os, sys; sys.path[:], settings = json.loads(sys.argv.pop()); "
        f"os.environ.update(settings); from {module} import {function}; {function}()"
    )
    state = [list(map(os.path.abspath, sys.path)), [text.split("=", 1) for text in settings]]
    return [sys.executable, "-P", "-c", code, json.dumps(state)]


class Python(Program):
    watchable = True
    not_code = rf"(#.*)|'''[\s\S]*?'''|\"\"\"[\s\S]*?\"\"\"|{QUOTED}"
    kinds: ClassVar[Mapping[str, str]] = {
        "": "{0}.tolist()",
        "import torch": "torch.tensor({0}).float()",
        "import pandas as pd": "pd.DataFrame({0}).squeeze()",
    }
    predicts = ("{0}({1})", "[{0}(x) for x in {1}]")
    phrases: ClassVar[Mapping[str, str]] = {
        "columns": "{0}.T",
        "ones last": "np.c_[{0}, np.ones(len({0}))]",
        "ones first": "np.c_[np.ones(len({0})), {0}]",
        "labelled": "np.c_[{0}, {1}]",
        "label first": "np.c_[{1}, {0}]",
        "12": "(y + 1)",
        "turned": "np.c_[{0}]",
        "one-hot": "((t + 1) // 2)",
        "rolled": "np.roll({0}, -1)",
        "zeros": "np.zeros({0})",
        "ones": "np.ones({0})",
        "key": "{0}[{1!r}]",
        "transform": "np.real({0}.transform({1}))",
        "each sample": "[{0} for _ in range(100) for x, label in zip({1}, {2})]",
        "many times": "[{0} for _ in range(100)]",
        "refused": "result is None or not len(result) or result[0] is None",
        "keyword": "{0}={1}",
        "new": "{0} = {1}({2})",
        "assign": "{0} = {1}",
        "comment": "# {0}",
        "show": "print({0})",
    }

    def __init__(self, code: Any, name: str, python: str | None, *limits: float) -> None:
        """`code` is the `Path` of a source file, the name of a module, or the object itself."""
        self._code, self._python = code, python and shutil.which(os.path.expanduser(python))
        if python and not self._python:
            raise ValueError(f"there is no Python at {python}")
        self.name = name if isinstance(code, str | Path) else _name_of(code)
        self._setup: Message = {"name": self.name}
        if isinstance(code, Path):
            self.path, cells = code, list(_cells(code))
            self.source = "\n".join(text for _, text in cells)
            self._setup |= {"path": str(code), "cells": cells}
            self._setup["folders"] = _folders(code, self.source)
            self._scratch = Scratch(code, self.source)
        elif isinstance(code, str):
            self._setup["module"] = code
        super().__init__(*limits)

    def _start(self) -> Child:
        if isinstance(self._code, str | Path):
            return self._set_up(self._interpreter(), {})
        threads = threading.active_count() > 1 or sys.modules.keys() & UNSAFE_TO_FORK
        if threads or sys.platform != "linux":
            try:
                source = {"pickle": base64.b64encode(_pickled(self._code)).decode()}
                return self._set_up(self._interpreter(), source)
            except Exception:
                pass  # it holds a lock, a ctypes library or the like, which only a fork can carry
        return self._set_up(Child(lambda: _worker.serve(self._code), self._memory), {})

    def _interpreter(self) -> Child:
        settings = ["XLA_PYTHON_CLIENT_PREALLOCATE=false"]  # this process may hold the GPU
        if (jax := sys.modules.get("jax")) and jax.config.jax_enable_x64:
            settings.append("JAX_ENABLE_X64=1")
        command = python_command(_worker.__name__, "serve", settings)
        if self._python:
            command = [
                os.path.abspath(self._python),
                "-B",
                "-c",
                BY_PATH,
                str(Path(__file__).parents[1]),
            ]
        return Child(command, self._memory, self._scratch.folder if self._scratch else None)

    def _set_up(self, child: Child, source: Message) -> Child:
        child.send(json.dumps(self._setup | source) + "\n")
        self.entries = [as_entry(**entry) for entry in self._await_ready(child)["entries"]]
        return child

    def run(self, binding: Binding, names: Message, asked: Sequence[str], **more: Any) -> Message:
        arrays = {name: value for name, value in names.items() if isinstance(value, np.ndarray)}
        own = {"result", self.name, *self.text(binding.call).variables()}
        unknown = (set(re.findall(NAME, self.text(text).code)) - own for text in binding.read)
        request = {
            "id": "reply",
            "names": names | {name: value.tolist() for name, value in arrays.items()},
            "types": {name: str(value.dtype) for name, value in arrays.items()},
            "call": binding.call,
            "set": dict(binding.set),
            "read": list(binding.read),
            "expressions": list(asked),
            "locals": any(unknown) or any(x.isidentifier() and x not in own for x in asked),
        }
        return self.exchange(json.dumps(request | more))

    def literal(self, value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return repr(value)
        kind = "" if value.dtype in (float, int) else f", {str(value.dtype)!r}"
        return f"np.array({value.tolist()}{kind})"

    def snippet(self, request: Message) -> str:
        lines = ["import random", "import numpy as np"]
        if isinstance(self._code, str):
            lines.append(f"from {self._code} import {self.name.partition('.')[0]}")
        elif self.path and self.binding.call and not (self.binding.set or self._python):
            lines.append("from reflin_oracle.targets import definitions")
            lines.append(
                f"globals().update(definitions({str(self.path)!r}, {self.binding.call!r}))"
            )
        return "\n".join([*lines, "random.seed(0), np.random.seed(0)", super().snippet(request)])


def as_entry(parameters: Any, made_with: Any = None, **rest: Any) -> Entry:
    made_with = made_with and [Parameter(*parameter) for parameter in made_with]
    return Entry(parameters=[Parameter(*p) for p in parameters], made_with=made_with, **rest)


def definitions(file: str, call: str) -> dict[str, Any]:
    """As much of a script or a notebook as this call needs, loaded here. Snippets use it."""
    path = Path(file).resolve()
    cells = list(_cells(path))
    sys.path += _folders(path, "\n".join(text for _, text in cells))
    script = _scripts.Script(str(path), cells, {})
    facts = _scripts.facts(_scripts.parse(call, {*"XtyYnd", "X1", "X2"}), script.imported)
    script.run(
        script.plan(frozenset(facts.reads), frozenset(facts.calls)), space := script.module(), {}
    )
    return {name: value for name, value in space.items() if not name.startswith("__")}


def _name_of(held: Any) -> str:
    name = getattr(held, "__name__", "model" if hasattr(held, "fit") else "")
    return name if name.isidentifier() and len(name) > 1 else "implementation"


def _cells(path: Path) -> Iterator[tuple[str, str]]:
    """The name and the Python of each part that runs."""
    if path.suffix.lower() != ".ipynb":
        try:
            with tokenize.open(path) as file:
                yield str(path), file.read()
        except (SyntaxError, UnicodeError) as error:
            raise ValueError(f"cannot load the target: {path.name}: {error}") from None
        return
    import nbformat
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        cells = nbformat.reads(path.read_text("utf-8-sig"), as_version=4).cells
    except Exception as error:
        raise ValueError(f"cannot load the target: {path.name} is no notebook: {error}") from None
    for number, cell in enumerate(cells, 1):
        text = RUN_THEIR_CODE.sub(lambda magic: magic[2] or "", cell.get("source", ""))
        if cell.cell_type == "code":
            blank = text[: len(text) - len(text.lstrip())].count("\n")  # which IPython drops
            text = "\n" * blank + TransformerManager().transform_cell(text)
            if _parses(text) or re.search(r"(?m)^(def|class) ", text):  # a scrap stops no notebook
                yield f"{path}, cell {number}", text


def _parses(text: str) -> bool:
    try:
        return bool(compile(text, "", "exec"))
    except (SyntaxError, ValueError):
        return False


def _folders(path: Path, source: str) -> list[str]:
    """Where its imports are found: beside it, above the packages that it is in, and here."""
    imported = set(re.findall(r"(?m)^\s*(?:from|import)\s+(\w+|\.)", source))
    packages = [p for p in path.parents if p.name in imported or (p / "__init__.py").exists()]
    packages += [path.parent] * ("." in imported)
    return [str(path.parent), *(str(package.parent) for package in packages[::-1]), os.getcwd()]


def _pickled(target: Any) -> bytes:
    """The user's own module goes by value: a test module or a script cannot be imported again."""
    import cloudpickle  # type: ignore[import-untyped]

    module = sys.modules.get(getattr(getattr(target, "func", target), "__module__", ""))
    file = getattr(module, "__file__", None)
    with _registry_lock:
        installed = not module or not file or file.startswith(_worker.LIBRARIES)
        exempt = cloudpickle.list_registry_pickle_by_value()
        if not module or installed or module.__package__ == "reflin" or module.__name__ in exempt:
            return cloudpickle.dumps(target)
        cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(target)
        finally:
            cloudpickle.unregister_pickle_by_value(module)
