"""Python code, in a process of its own: a source file, a module's member, or an object."""

import base64
import contextlib
import json
import os
import re
import shutil
import sys
import threading
import tokenize
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np

from . import _worker
from ._binding import Binding, Entry, Parameter
from ._languages import PythonSource
from ._process import Child, Message
from ._program import Program
from ._scratch import Scratch
from ._slice import Statement, needed
from ._source import Source

UNSAFE_TO_FORK = ("jax", "torch", "tensorflow")  # their threads do not survive it
RUN_THEIR_CODE = re.compile(r"(?m)\A\s*%%(time|capture|prun)\b.*|(?<![^\n])([ \t]*)%time +")
# What a definition runs at once: its decorators, its defaults and the top of a class.
AT_ONCE = r"(?m)^\s*((?:@|def ).*|class .*(?:\n(?!\s*def |\S).*)*)"
# An interpreter finds the worker in packages that are empty but for their path.
BY_PATH = """import sys, types
for part in ("", ".targets", ".gradient_checker"):
    package = sys.modules["reflin_worker" + part] = types.ModuleType("reflin_worker" + part)
    package.__path__ = [sys.argv[1] + part.replace(".", "/")]
if sys.version_info < (3, 8):
    sys.exit("--python needs Python 3.8 or later")
sys.path.remove("") if "" in sys.path else None
from reflin_worker.targets._worker import serve
serve()"""

_registry_lock = threading.Lock()


class Python(Program):
    watchable = True

    def __init__(self, code: Any, name: str, python: str | None, *limits: float) -> None:
        """`code` is the `Path` of a source file, the name of a module, or the object itself."""
        self._code, self._python = code, python and shutil.which(os.path.expanduser(python))
        if python and not self._python:
            raise ValueError(f"there is no Python at {python}")
        cells = list(_cells(code)) if isinstance(code, Path) else []
        self.name = name if isinstance(code, str | Path) else _name_of(code)
        self.source = PythonSource(text := "\n".join(text for _, text in cells)).prepared()
        self._lines = [(file, k) for file, x in cells for k in range(x.count("\n") + 1)]
        self._setup: Message = {"name": self.name, "module": isinstance(code, str) and code}
        if isinstance(code, Path):
            self.path, self.scratch = code, Scratch(code, text)
            self._setup |= {"path": str(code), "cells": cells, "folders": _folders(code, text)}
            self._setup |= {"writable": not self.scratch.launcher and self.scratch.writable}
            self._setup |= self._planned(self.source, self._definitions(), set())
        super().__init__(*limits)

    def _definitions(self) -> list[Statement]:
        """To define a function takes less than to call it."""
        source, early = self.source, {*self.source.found(AT_ONCE)}
        defined = [name for s in source.statements if s.defines for name in s.writes]
        self._setup["defined"] = list(dict.fromkeys(defined))
        if self.name:
            return self.needs(source, source.of(f"{self.name}()"), set())
        early |= {*source.found(source.imports)}  # which would be too slow for the first input
        heads = [s._replace(reads=s.reads & early) if s.defines else s for s in source.statements]
        rebound = {name for s in heads if not s.defines for name in s.writes}
        return needed(heads, {*defined}, rebound & {*defined})

    def _start(self) -> None:
        if isinstance(self._code, str | Path):
            return self._set_up(self._interpreter())
        threads = threading.active_count() > 1 or sys.modules.keys() & UNSAFE_TO_FORK
        if threads or sys.platform != "linux":
            # Only a fork can carry a lock, a ctypes library or the like.
            with contextlib.suppress(Exception):
                pickle = base64.b64encode(_pickled(self._code)).decode()
                return self._set_up(self._interpreter(), pickle=pickle)
        return self._set_up(Child(lambda: _worker.serve(self._code), self._memory))

    def _interpreter(self) -> Child:
        settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # this process may hold the GPU
        if (jax := sys.modules.get("jax")) and jax.config.jax_enable_x64:
            settings["JAX_ENABLE_X64"] = "1"
        if not self._python:
            settings["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        python = os.path.abspath(self._python or sys.executable)
        command = [python, "-c", BY_PATH, _worker.OURS]
        if self.scratch:
            return self.scratch.child(command, self._memory, **settings)
        return Child(command, self._memory, env=os.environ | settings)

    def _set_up(self, child: Child, **more: str) -> None:
        self.entries = as_entries(self._load(child, json.dumps(self._setup | more))["entries"])

    def _planned(self, source: Source, kept: Sequence[Statement], hidden: Set[str]) -> Message:
        if kept is source.statements and "whole" not in self._setup and self._child:
            # All its libraries are then loaded beforehand, since that may outlast an input's time.
            imports = [s for s in kept if re.match(r"(from|import)\b", s.text)]
            self._setup["whole"] = self._planned(source, imports, hidden)["script"]
            self._child.close()
            self._child = None
        script = [[*self._lines[s.line], s.text, " ".join(s.writes)] for s in kept]
        return {"script": script, "hidden": sorted(hidden)}

    def _message(self, plan: Any, binding: Binding, names: Message, asked: Any, **more: Any) -> str:
        types = {name: str(x.dtype) for name, x in names.items() if isinstance(x, np.ndarray)}
        request = {"call": binding.call, "read": list(binding.read), "asked": asked, "types": types}
        return json.dumps(plan | request | more | {"names": names}, default=lambda x: x.tolist())

    def snippet(self, request: Message) -> str:
        lines = ["import random", "import numpy as np"]
        if isinstance(self._code, str):
            lines.append(f"from {self._code} import {self.name.partition('.')[0]}")
        elif self.path and self.binding.call and not (self.binding.set or self._python):
            loaded = f"definitions({str(self.path)!r}, {self.binding.call!r})"
            lines += [
                "from reflin_oracle.targets import definitions",
                f"globals().update({loaded})",
            ]
        return "\n".join([*lines, "random.seed(0), np.random.seed(0)", super().snippet(request)])


def as_entries(found: Sequence[Message]) -> list[Entry]:
    return [Entry(**x)._replace(parameters=[Parameter(*p) for p in x["parameters"]]) for x in found]


def definitions(file: str, call: str) -> dict[str, Any]:
    """As much of a script or a notebook as this call needs, loaded here. Snippets use it."""
    with contextlib.closing(Python(Path(file).resolve(), "", None, 60, np.inf)) as program:
        plan = program._plan(Binding(call), [*"XtyYnd", "X1", "X2"])
    sys.path += program._setup["folders"]
    space = _worker.Program(program._setup).loaded(plan["script"], {})
    return {name: value for name, value in space.items() if not name.startswith("__")}


def _name_of(held: Any) -> str:
    name = getattr(held, "__name__", "model" if hasattr(held, "fit") else "")
    return name if name.isidentifier() and len(name) > 1 else "implementation"


def _cells(path: Path) -> Iterator[tuple[str, str]]:
    """The name and the Python of each part that runs."""
    try:
        if path.suffix.lower() != ".ipynb":
            with tokenize.open(path) as file:
                yield str(path), file.read()
            return
        import nbformat
        from IPython.core.inputtransformer2 import TransformerManager

        cells = nbformat.reads(path.read_text("utf-8-sig"), as_version=4).cells
    except Exception as error:
        raise ValueError(f"cannot load the target: {path.name}: {error}") from None
    for number, cell in enumerate(cells, 1):
        if cell.cell_type == "code":
            text = RUN_THEIR_CODE.sub(lambda magic: magic[2] or "", cell.get("source", ""))
            blank = text[: len(text) - len(text.lstrip())].count("\n")  # which IPython drops
            text = "\n" * blank + TransformerManager().transform_cell(text)
            with contextlib.suppress(SyntaxError, ValueError):  # a scrap stops no notebook
                if re.search(r"(?m)^(def|class) ", text) or compile(text, "", "exec"):
                    yield f"{path}, cell {number}", text


def _folders(path: Path, text: str) -> list[str]:
    """Where its imports are found: beside it, above the packages that it is in, and here."""
    imported = set(re.findall(r"(?m)^\s*(?:from|import)\s+(\w+|\.)", text))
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
