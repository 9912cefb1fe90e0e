"""The child process in which a Python target runs.

It may be the user's own interpreter, so it and what it imports keep to Python 3.8 and NumPy 1.21.
"""

from __future__ import annotations

import ast
import base64
import contextlib
import copy
import functools
import importlib
import inspect
import json
import linecache
import os
import pickle
import random
import sys
import sysconfig
import traceback
import types
import warnings
from pathlib import Path
from typing import Any, Dict

import numpy as np

from . import _survey

Message = Dict[str, Any]

IN_WORKER = "REFLIN_CHECK_WORKER"
GIVEN = "given__"  # before a bound name, so that it hides the file's own in the binding alone
OURS = str(Path(__file__).parents[1])
LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
PYTHON_2 = ("Missing parentheses in call", "'xrange'", "'raw_input'", "must be parenthesized")


def describe(error: BaseException) -> str:
    """With the last line of the user's own code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames]
    text = str(error)[:200]
    if isinstance(error, SyntaxError) and error.filename:
        places, text = [(error.filename, error.lineno)], error.msg
    places = [p for p in places if os.path.isabs(p[0]) and not p[0].startswith(OURS)]
    places = [place for place in places if not place[0].startswith(LIBRARIES)] or places
    where = f" ({Path(places[-1][0]).name}, line {places[-1][1]})" if places else ""
    if any(sign in text for sign in PYTHON_2):
        where += ". That is Python 2, and reflin runs only Python 3"
    elif isinstance(error, ImportError) or "NumPy 2" in text or "module 'numpy'" in text:
        where += ". To run it with the libraries that it was written for, give --python PATH"
    return f"{type(error).__name__}: {text.splitlines()[0] if text else ''}{where}"


@functools.lru_cache(4096)
def _compiled(text: str, file: str = "<call>", mode: str = "eval") -> Any:
    return compile(text, file, mode)  # with this file's lenient annotations


class Program:
    """An object in memory, or a script with the `path` and `cells` of the set-up."""

    def __init__(self, setup: Message, held: Any = None) -> None:
        self._setup, self._name = setup, setup["name"].partition(".")[0]
        self.failed: list[list[str]] = []  # the names that a statement spoilt, and its error
        self._frames: dict[Any, Any] = {}
        if "pickle" in setup:
            held = pickle.loads(base64.b64decode(setup["pickle"]))
        elif setup.get("module"):
            sys.path.insert(0, os.getcwd())
            held = getattr(importlib.import_module(setup["module"]), self._name)
        self._held, self._files = held, set()
        for file, text in setup.get("cells", ()):
            linecache.cache[file] = (0, None, text.splitlines(True), file)
            compile(text, file, "exec")
            self._files.add(file)
        for code in (getattr(held, "func", held), type(held)):
            with contextlib.suppress(TypeError):  # a built-in has no file
                self._files.add(inspect.getfile(code))

    def loaded(self, script: Any, given: Message, is_main: bool = False) -> Message:
        """A new namespace, in which these statements have run. One that fails takes with it every
        name that it would have changed, so that what is judged never differs from what was written.
        """
        self.failed = []
        if "path" not in self._setup:
            is_code = inspect.isclass(self._held) or not _survey.is_estimator(self._held)
            return {**given, self._name: self._held if is_code else copy.deepcopy(self._held)}
        path = Path(self._setup["path"])
        module, package = types.ModuleType("__main__" if is_main else path.stem), [path.parent]
        while (package[0].parent / "__init__.py").exists():
            package.insert(0, package[0].parent)
        space = vars(module)
        space.update(given, __file__=str(path), __package__=".".join(p.name for p in package))
        sys.modules.setdefault(module.__name__, module)
        for file, line, text, writes in script:
            earlier = dict(self._frames)
            try:
                exec(_compiled("\n" * line + text + "\n\n", file, "exec"), space)
            except (Exception, SystemExit) as error:
                if isinstance(error, SystemExit) and is_main and not error.code:
                    break
                self._frames = earlier
                self.failed.append([writes, describe(error)])
                for name in writes.split():
                    space.pop(name, None)
        return space

    def entries(self) -> Message:
        self.loaded(self._setup.get("whole", ()), {})
        space, name = self.loaded(self._setup.get("script"), {}), self._setup["name"]
        if not name:
            names = [name for name in self._setup["defined"] if name in space]
            for name in self._setup["defined"] if not names else ():
                eval(name, space)  # it says why none could be defined
            return {"entries": [e for name in names for e in _survey.entries(name, space[name])]}
        value, (owner, _, method) = eval(name, space), name.rpartition(".")
        holder = eval(owner or "None", space)
        is_function = inspect.isfunction(inspect.getattr_static(holder, method, None))
        if is_function and not inspect.ismodule(holder):
            return {"entries": [e for e in _survey.entries(owner, holder) if e["method"] == method]}
        if not (callable(value) or _survey.is_estimator(value)):
            raise TypeError(f"{type(value).__name__} is neither a function nor an estimator")
        return {"entries": list(_survey.entries(name, value))}

    def answer(self, request: Message) -> Message:
        """The value of each of the request's expressions, once its binding has run."""
        arrays = {k: np.array(request["names"][k], kind) for k, kind in request["types"].items()}
        names = {**request["names"], **arrays}
        watcher: Any = contextlib.nullcontext()
        if "watch" in request:
            module = importlib.import_module("._watch", __package__)
            watcher = module.Watcher(request["watch"], self._files, request["read"])
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                if "gradient" in request:
                    return {"result": _survey.with_types(self._gradient(request, names))}
                scope = self._run(request, names, watcher)
                reply: Message = {"values": [_value(text, scope) for text in request["asked"]]}
            except BaseException as error:  # sys.exit too
                reply = {"error": describe(error)}
        return {**reply, "watched": watcher.result()} if "watch" in request else reply

    def _gradient(self, request: Message, names: Message) -> Any:
        """It may go through a function of ours, which differentiates it."""

        def function(*values: Any) -> Any:
            scope = self._run(request, dict(zip(names, values)), contextlib.nullcontext())
            return eval(_compiled(", ".join(request["read"]) or "result"), scope)

        if not request["gradient"]:
            return function(*names.values())
        module, name, *options = request["gradient"]
        wrap = getattr(importlib.import_module(module, __package__), name)
        return wrap(function, *options)(names)

    def _run(self, request: Message, names: Message, watcher: Any) -> Message:
        """The scope in which the answer is read."""
        call: Any = ast.parse(request["call"], "<call>")
        if call.body and isinstance(last := call.body[-1], ast.Expr):
            call.body[-1] = ast.Assign([ast.Name("result", ast.Store())], last.value)
        for node in ast.walk(ast.fix_missing_locations(call)):
            for field in ("id", "arg") if not isinstance(node, ast.keyword) else ():
                if getattr(node, field, None) in names:
                    setattr(node, field, GIVEN + getattr(node, field))
        given = {"np": np, GIVEN: names, **{GIVEN + name: x for name, x in names.items()}}
        _seed()
        space = self.loaded(request["script"], given) if call.body else {}
        usual, self._frames = sys.getprofile(), {}
        _seed()
        sys.setprofile(self._keep if request["hidden"] else usual)
        try:
            with watcher:
                space = space or self.loaded(request["script"], given, is_main=True)
                exec(compile(call, "<call>", "exec"), space)
        finally:
            sys.setprofile(usual)
        local = {name: x for frame in self._frames.values() for name, x in frame.f_locals.items()}
        hidden = {name: local[name] for name in request["hidden"] if name in local}
        return {**{name: space[GIVEN + name] for name in names}, "result": None, **space, **hidden}

    def _keep(self, frame: Any, event: str, _: Any) -> None:
        """Keeps the last frame of each of the user's functions, the outermost at the end."""
        code = frame.f_code
        if event == "return" and code.co_filename in self._files and code.co_name[0] != "<":
            self._frames.pop(code, None)
            self._frames[code] = frame


def _value(expression: str, scope: Message) -> Message:
    try:
        return {"value": _survey.tree(eval(_compiled(expression), scope))}
    except Exception as error:
        return {"error": describe(error)}


def _seed() -> None:
    random.seed(0)
    np.random.seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)


def _guard(writable: list[str], event: str, details: Any) -> None:
    """Stands in for a system that cannot confine this process."""
    if event == "os.system":
        raise PermissionError("reflin does not let the code that it checks use a shell here")
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.remove", "os.rename", "os.truncate", "shutil.rmtree"):
        for name in details[: 2 if event == "os.rename" else 1]:
            path = Path(os.devnull if isinstance(name, int) else os.fsdecode(name)).resolve()
            if not {*map(str, path.parents)} & {*writable}:
                raise PermissionError(f"reflin does not let the code that it checks change {path}")


def serve(held: Any = None) -> None:
    """Answers requests on standard input. What the target prints goes to standard error."""
    os.environ.update({IN_WORKER: "1", "MPLBACKEND": "agg"})
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdin = open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", errors="replace")

    def send(name: str, reply: Message) -> None:
        sys.stdout.flush()
        reply = {**reply, "id": name, "failed": program.failed if program else []}
        print(json.dumps(reply, default=repr), file=replies, flush=True)

    setup, program = json.loads(requests.readline()), None
    if "path" in setup:
        # After the standard library, so that a neighbour called random.py does not hide it.
        place = next((k for k, path in enumerate(sys.path) if "-packages" in path), len(sys.path))
        sys.path[place:place], sys.argv = setup["folders"], [setup["path"]]
        sys.dont_write_bytecode = True
    if setup.get("writable"):
        sys.addaudithook(functools.partial(_guard, setup["writable"]))
    try:
        program = Program(setup, held)
        send("ready", program.entries())
    except BaseException as error:
        return send("ready", {"error": describe(error)})
    for line in requests:
        send("reply", program.answer(json.loads(line)))
