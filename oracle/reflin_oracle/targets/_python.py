"""A Python function or estimator, in a process of its own."""

import base64
import json
import sys
import sysconfig
import threading
from collections.abc import Sequence
from typing import Any

from . import _calls, _worker
from ._process import Child, Message
from ._target import Served

UNSAFE_TO_FORK = ("jax", "torch", "tensorflow")  # their threads do not survive it

_registry_lock = threading.Lock()


def python_command(module: str, function: str, settings: Sequence[str]) -> list[str]:
    """Calls one of our functions in a new interpreter that finds what this one does."""
    code = (
        "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
        f"from {module} import {function}; {function}()"
    )
    path = json.dumps([str(entry) for entry in sys.path])
    return ["env", *settings, sys.executable, "-P", "-c", code, path]


class Python(Served):
    stages: _calls.Stages
    trainer: str | None

    def __init__(self, implementation: Any, setup: Message, *limits: float) -> None:
        """`setup` holds the user's `arguments`, and the `hints` that mark an entry point."""
        self._implementation, self._setup = implementation, setup
        self.adapts = isinstance(implementation, str) and (
            implementation.endswith(".py") or ".ipynb" in implementation
        )
        super().__init__(*limits)

    def _start(self) -> Child:
        target = self._implementation
        if isinstance(target, str):
            return self._set_up(self._interpreter(), {"name": target})
        threads = threading.active_count() > 1 or sys.modules.keys() & UNSAFE_TO_FORK
        if threads or sys.platform != "linux":
            try:
                source = {"pickle": base64.b64encode(_pickled(target)).decode()}
                return self._set_up(self._interpreter(), source)
            except Exception:
                pass  # it holds a lock, a ctypes library or the like, which only a fork can carry
        return self._set_up(Child(lambda: _worker.serve(target), self._memory), {})

    def _interpreter(self) -> Child:
        settings = ["XLA_PYTHON_CLIENT_PREALLOCATE=false"]  # this process may hold the GPU
        if (jax := sys.modules.get("jax")) and jax.config.jax_enable_x64:
            settings.append("JAX_ENABLE_X64=1")
        return Child(python_command(_worker.__name__, "serve", settings), self._memory)

    def _set_up(self, child: Child, source: Message) -> Child:
        child.send(json.dumps(self._setup | source) + "\n")
        vars(self).update(self._await_ready(child)["traits"])
        self.trainer = self.entry.partition(".")[2] or self.trainer
        self.stages = [[_calls.Parameter(*p) for p in stage] for stage in self.stages]
        return child

    @property
    def _name(self) -> str:
        if isinstance(self._implementation, str):
            return self.entry.partition(".")[0] or self._implementation.rpartition(":")[2]
        name = getattr(self._implementation, "__name__", "")
        return name if name.isidentifier() else "implementation"

    def adapter(self) -> str:
        first, last = (
            ", ".join(f"{p.name}=..." for p in stage if p.required)
            for stage in (self.stages[0], self.stages[-1])
        )
        calls = [f"result = {self._name}({first})"]
        if self.trainer:
            calls.append(f"result.{self.trainer}({last})")
        return "\n    ".join(
            [
                "def adapter(X, t):  # X has a sample in each row, and t is -1 or 1",
                *calls,
                "w, w0 = ...  # from the result",
                "return w, w0",
            ]
        )

    def snippet(self, request: Message) -> str:
        lines, name = ["import random", "import numpy as np"], self._name
        if self.adapts:
            lines.append(f"# Run this where {name} is defined.")
        elif isinstance(self._implementation, str):
            source, first = self._implementation.rpartition(":")[0], name.partition(".")[0]
            if source.endswith(".py"):
                lines += ["import runpy", f"{first} = runpy.run_path({source!r})[{first!r}]"]
            else:
                lines.append(f"from {source} import {first}")
        calls, variables = [], iter(("X", "t"))
        for values in _calls.bind(self.stages, request, self._setup["arguments"]):
            given: list[str] = []
            for key, value in values.items():
                if key in self.parameters:
                    lines.append(f"{(shown := next(variables))} = np.array({value.tolist()})")
                else:
                    shown = (
                        f"np.array({value.tolist()})" if hasattr(value, "shape") else repr(value)
                    )
                by_place = [p.name for stage in self.stages for p in stage[len(given) :][:1]]
                leads = key in by_place and key in self.parameters and "=" not in "".join(given)
                given.append(shown if leads else f"{key}={shown}")
            calls.append(", ".join(given))
        lines.append("random.seed(0), np.random.seed(0)")
        if not self.estimator:
            return "\n".join([*lines, f"print({name}({calls[0]}))"])
        lines.append(f"model = {name}({calls[0]}) if isinstance({name}, type) else {name}")
        return "\n".join([*lines, f"model.{self.trainer}({calls[1]})", "print(vars(model))"])


def _pickled(target: Any) -> bytes:
    """The user's own module goes by value: a test module or a script cannot be imported again."""
    import cloudpickle  # type: ignore[import-untyped]

    module = sys.modules.get(getattr(getattr(target, "func", target), "__module__", ""))
    file = getattr(module, "__file__", None)
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    with _registry_lock:
        installed = not module or not file or file.startswith(libraries)
        exempt = cloudpickle.list_registry_pickle_by_value()
        if not module or installed or module.__package__ == "reflin" or module.__name__ in exempt:
            return cloudpickle.dumps(target)
        cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(target)
        finally:
            cloudpickle.unregister_pickle_by_value(module)
