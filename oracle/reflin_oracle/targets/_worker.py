"""The child process in which a Python target runs.

It may be the user's own interpreter, so it and what it imports keep to Python 3.8 and NumPy 1.21.
"""

from __future__ import annotations

import ast
import base64
import contextlib
import copy
import importlib
import inspect
import json
import os
import pickle
import random
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Dict

import numpy as np

from . import _scripts, _survey
from ._scripts import GIVEN, Script

Message = Dict[str, Any]

IN_WORKER = "REFLIN_CHECK_WORKER"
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


class Program:
    """An object in memory, or a script with the `path` and `cells` of the set-up."""

    def __init__(self, setup: Message, held: Any = None) -> None:
        self._setup, self._name = setup, setup["name"].partition(".")[0]
        self._scripts: dict[str, Script] = {}
        self._script: Script | None = None
        self._files = {name for name, _ in setup.get("cells", ())}
        if "pickle" in setup:
            held = pickle.loads(base64.b64decode(setup["pickle"]))
        elif "module" in setup:
            sys.path.insert(0, os.getcwd())
            held = getattr(importlib.import_module(setup["module"]), self._name)
        self._held = held
        for code in (getattr(held, "func", held), type(held)):
            with contextlib.suppress(TypeError):  # a built-in has no file
                self._files.add(inspect.getfile(code))

    def entries(self) -> list[Message]:
        if "cells" not in self._setup:
            return self._named({self._name: self._held})
        script, found = self._edited({}, {}), []
        for name in [self._name] if self._name else dict.fromkeys(script.defined):
            namespace = script.module()
            plan = script.plan(frozenset([name]), frozenset([name]), to_call=False)
            script.run(plan if name in script.written else None, namespace, {})
            if self._name:
                return self._named(namespace)
            if name in namespace:
                uses = script.uses(name)
                for entry in _survey.entries(name, namespace[name]):
                    found.append({**entry, "uses": [*entry["uses"], *uses]})
        for name in script.failures.keys() & script.defined if not found else ():
            raise script.failures[name]
        return found

    def _named(self, namespace: Message) -> list[Message]:
        name = self._setup["name"]
        owner, _, method = name.rpartition(".")
        value = eval(name, namespace)
        if owner and not inspect.ismodule(holder := eval(owner, namespace)):
            named = [e for e in _survey.entries(owner, holder) if e.get("method") == method]
            if named and inspect.isfunction(inspect.getattr_static(holder, method)):
                return named
        if not (callable(value) or _survey.is_estimator(value)):
            raise LookupError(f"{type(value).__name__} is neither a function nor an estimator")
        return list(_survey.entries(name, value))

    def _edited(self, edits: Message, names: Message) -> Script:
        if (key := repr(edits)) not in self._scripts:
            values = {k: _scripts.parse(v, set(names), "eval").body for k, v in edits.items()}
            self._scripts[key] = Script(self._setup["path"], self._setup["cells"], values)
        self._script = self._scripts[key]
        return self._script

    def answer(self, request: Message) -> Message:
        """The value of each of the request's expressions, once its binding has run."""
        reply: Message
        names = {
            name: np.array(value, request["types"][name]) if isinstance(value, list) else value
            for name, value in request["names"].items()
        }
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
                reply = {"values": [self._value(text, scope) for text in request["expressions"]]}
            except BaseException as error:  # sys.exit too
                reply = {"error": self.describe(error)}
        return {**reply, "watched": watcher.result()} if "watch" in request else reply

    def describe(self, error: BaseException) -> str:
        return describe(self._script.cause(error) if self._script else error)

    def _value(self, expression: str, scope: Message) -> Message:
        try:
            return {"value": _survey.tree(eval(compile(expression, "<call>", "eval"), scope))}
        except Exception as error:
            return {"error": self.describe(error)}

    def _gradient(self, request: Message, names: Message) -> Any:
        """It may go `through` a function of ours, which differentiates it."""

        def function(*values: Any) -> Any:
            scope = self._run(request, dict(zip(names, values)), contextlib.nullcontext())
            return eval(compile(", ".join(request["read"]) or "result", "<call>", "eval"), scope)

        if not request["gradient"]:
            return function(*names.values())
        module, name, *options = request["gradient"]
        wrap = getattr(importlib.import_module(module, __package__), name)
        return wrap(function, *options)(names)

    def _run(self, request: Message, names: Message, watcher: Any) -> Message:
        """The scope in which the answer is read."""
        call, frames = _scripts.parse(request["call"], set(names)), {}  # type: ignore[var-annotated]
        given = {"np": np, **{GIVEN + name: value for name, value in names.items()}}
        _seed()
        if "cells" not in self._setup:
            is_code = inspect.isclass(self._held) or not _survey.is_estimator(self._held)
            space = {**given, self._name: self._held if is_code else copy.deepcopy(self._held)}
        else:
            script = self._edited(request["set"], names)
            space = script.module("" if call.body else "__main__")
            space.update(given)
            if call.body:
                script.run(self._plan(script, call), space, {})
                _seed()
        result, assigned = None, _scripts.facts(call).writes
        last = call.body.pop().value if call.body and isinstance(call.body[-1], ast.Expr) else None
        with watcher, self._keeping(frames if request.get("locals") else None):
            if not request["call"]:
                script.run(None, space, frames)
            exec(compile(call, "<call>", "exec"), space)
            if last:
                result = eval(compile(ast.Expression(last), "<call>", "eval"), space)
        local = {name: value for f in frames.values() for name, value in f.f_locals.items()}
        own = {name.replace(GIVEN, ""): space[name] for name in assigned if name in space}
        scopes = (
            ({**space, **local}, {"result": result}, own) if request["call"] else (local, space)
        )
        return {name: value for scope in (names, *scopes) for name, value in scope.items()}

    def _plan(self, script: Script, call: ast.Module) -> Any:
        if self._name and self._name not in script.written:  # it is made in some way unseen
            return None
        facts = _scripts.facts(call, script.imported)
        return script.plan(frozenset(facts.reads), frozenset(facts.calls & script.written))

    @contextlib.contextmanager
    def _keeping(self, frames: Any) -> Iterator[None]:
        """Keeps the last frame of each of the user's functions, the outermost at the end."""

        def keep(frame: Any, event: str, _: Any) -> None:
            code = frame.f_code
            if event == "return" and code.co_filename in self._files and code.co_name[0] != "<":
                frames.pop(code, None)
                frames[code] = frame

        usual = sys.getprofile()
        sys.setprofile(usual if frames is None else keep)
        try:
            yield
        finally:
            sys.setprofile(usual)


def _seed() -> None:
    random.seed(0)
    np.random.seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)


def _protect_files() -> None:
    """A script runs in a folder of copies. Elsewhere it may change only what it made itself."""
    scratch, made = os.path.realpath(os.getcwd()) + os.sep, set()

    def audit(event: str, details: Any) -> None:
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if not (writes or event in ("os.remove", "os.rename", "os.truncate", "shutil.rmtree")):
            return
        for name in details[: 2 if event == "os.rename" else 1]:
            path = "/dev/" if isinstance(name, int) else os.path.realpath(os.fsdecode(name))
            if not os.path.exists(path):
                made.add(path)
            elif not (path in made or path.startswith((scratch, "/dev/")) or "cache" in path):
                raise PermissionError(f"reflin does not let the code that it checks change {path}")

    sys.addaudithook(audit)


def serve(held: Any = None) -> None:
    """Answers requests on standard input. What the target prints goes to standard error."""
    os.environ.update({IN_WORKER: "1", "MPLBACKEND": "agg"})
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdin = open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", errors="replace")

    def send(reply: Message) -> None:
        sys.stdout.flush()
        print(json.dumps(reply, default=repr), file=replies, flush=True)

    setup, program = json.loads(requests.readline()), None
    if "cells" in setup:
        # After the standard library, so that a neighbour called random.py does not hide it.
        place = next((k for k, path in enumerate(sys.path) if "-packages" in path), len(sys.path))
        sys.path[place:place], sys.argv = setup["folders"], [setup["path"]]
        sys.dont_write_bytecode = True
        _protect_files()
    try:
        program = Program(setup, held)
        send({"id": "ready", "entries": program.entries()})
    except BaseException as error:
        words = program.describe(error) if program else describe(error)
        send({"id": "ready", "error": str(error) if type(error) is LookupError else words})
        return
    for line in requests:
        request = json.loads(line)
        send({**program.answer(request), "id": request["id"]})
