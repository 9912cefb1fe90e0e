"""Loads Python as people keep it: a module, or a script or notebook without its demonstration."""

import ast
import contextlib
import importlib
import inspect
import linecache
import os
import re
import sys
import tokenize
import types
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ._calls import TRAINERS, NoEntry, choose_entry

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
ASKS_OR_READS = re.compile(r"input|open|read\w*|load\w*|genfromtxt|fetch_\w+|parse_args|urlopen")
MAGIC = re.compile(r"(?m)^(\s*)(?:\w+\s*=\s*)?(?:[%!][A-Za-z%./].*|\?[\w.]+|[\w.]+\?\??)$")


def load(name: str, hints: Sequence[str]) -> tuple[Any, str]:
    """The object that is named, and the name that was taken if only a file was given."""
    source, _, attribute = name.rpartition(":")
    if name.endswith((".py", ".ipynb")):
        source, attribute = name, ""
    entry = ""
    if not source.endswith((".py", ".ipynb")):
        sys.path.insert(0, os.getcwd())
        target: Any = importlib.import_module(source)
    elif attribute and source.endswith(".py"):
        path = Path(source)
        try:
            sys.path.insert(0, str(path.resolve().parent))
            target = _module(path)
            exec(compile(_parse(path), str(path), "exec"), vars(target))
        except (Exception, SystemExit):  # its demonstration failed
            target = definitions(path, attribute.partition(".")[0])[0]
    else:
        target, entry = definitions(Path(source), attribute.partition(".")[0], hints)
        attribute, entry = attribute or entry, "" if attribute else entry
    for part in attribute.split("."):
        owner, target = target, getattr(target, part)
    if inspect.isclass(owner) and inspect.isfunction(inspect.getattr_static(owner, part)):
        if next(iter(inspect.signature(target).parameters), "") == "self":
            target = type(owner.__name__, (owner,), {"fit": target})
    elif entry and inspect.isclass(target) and not any(hasattr(target, x) for x in TRAINERS):
        with contextlib.suppress(NoEntry):  # or else its constructor does the work
            methods = {
                k: v.__code__.co_names for k, v in vars(target).items() if inspect.isfunction(v)
            }
            done = methods.pop("__init__", ())
            if not methods.keys() & set(done):
                name = choose_entry(methods, hints, source)
                target, entry = (
                    type(entry, (target,), {"fit": vars(target)[name]}),
                    f"{entry}.{name}",
                )
    return target, entry


def _module(path: Path) -> types.ModuleType:
    # Last, so that a neighbour with a library's name does not hide the library.
    sys.path.append(str(path.resolve().parent))
    module = types.ModuleType(path.stem)
    module.__file__ = str(path.resolve())
    sys.modules.setdefault(path.stem, module)
    return module


def _parse(path: Path) -> ast.Module:
    if path.suffix == ".py":
        with tokenize.open(path) as file:
            return ast.parse(file.read(), str(path))
    import nbformat

    cells = nbformat.reads(path.read_text("utf-8-sig"), as_version=4).cells
    lines: list[str] = []
    problem = None
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        text = MAGIC.sub(r"\1pass", cell.source).removeprefix("pass\n")
        try:
            ast.parse("\n" * len(lines) + text, str(path))
            lines += [f"{line}\n" for line in text.split("\n")]
        except SyntaxError as error:  # a cell of shell, or a scrap, stops no notebook
            if re.search(r"(?m)^(def|class) ", text):
                problem = problem or error
    if problem:
        raise problem
    linecache.cache[str(path)] = (0, None, lines, str(path))
    return ast.parse("".join(lines), str(path))


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The top level, with what a main guard or a `try` holds."""
    for node in body:
        if isinstance(node, ast.If) and "__name__" in _names(node.test):
            yield from _statements(node.body)
        elif isinstance(node, (*DEFINITIONS, *IMPORTS, *ASSIGNMENTS)) or (
            isinstance(node, ast.Try | ast.If)
            and any(isinstance(inner, IMPORTS) for inner in node.body)
        ):
            yield node


def _names(node: ast.AST, context: type = ast.Load) -> set[str]:
    """The global names that a statement reads, or writes."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, context) else set()
    found = set().union(*(_names(child, context) for child in ast.iter_child_nodes(node)))
    if isinstance(node, ast.FunctionDef) and context is ast.Load:
        inner = list(ast.walk(node))
        shared = {name for n in inner if isinstance(n, ast.Global) for name in n.names}
        local = _names(node, ast.Store) | {n.arg for n in inner if isinstance(n, ast.arg)}
        found = found - (local - shared) | _names(node.args)
    return found


def _binds(node: ast.stmt) -> set[str]:
    if isinstance(node, DEFINITIONS):
        return {node.name}
    aliases = [n for n in ast.walk(node) if isinstance(n, ast.alias)]
    imported = {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
    targets = [t.value for t in getattr(node, "targets", []) if isinstance(t, ast.Attribute)]
    return imported | _names(node, ast.Store) | {n for t in targets for n in _names(t)}


def _reads_outside(node: ast.stmt) -> bool:
    calls = (n.func for n in ast.walk(node) if isinstance(n, ast.Call))
    names = (getattr(call, "attr", getattr(call, "id", "")) for call in calls)
    return isinstance(node, ASSIGNMENTS) and any(map(ASKS_OR_READS.fullmatch, names))


def _takes_data(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        methods = {n.name: n for n in node.body if isinstance(n, ast.FunctionDef)}
        trains = any(len(method.args.args) > 2 for method in methods.values())
        return bool(methods.keys() & TRAINERS or node.bases or trains)
    return isinstance(node, ast.FunctionDef) and bool(node.args.args or node.args.posonlyargs)


def definitions(path: Path, entry: str = "", hints: Sequence[str] = ()) -> tuple[Any, str]:
    """A module that holds only the entry point and what it needs, and the entry point's name."""
    statements = list(_statements(_parse(path).body))
    if not entry:
        found = {n.name: n for n in statements if isinstance(n, DEFINITIONS) and _takes_data(n)}
        uses = {name: _names(node) for name, node in found.items()}
        entry = choose_entry(uses, hints, path.name)
    needed, wanted = {entry, "*"}, list[ast.stmt]()
    while len(wanted) < len(more := [node for node in statements if _binds(node) & needed]):
        wanted = more
        needed |= {name for node in wanted for name in _names(node)}
    module = _module(path)
    for node in wanted:
        # `perceptron = perceptron(X, y)` in a demonstration must not hide the definition.
        held = [vars(module).get(name) for name in _binds(node)]
        hides = any(inspect.isfunction(value) or inspect.isclass(value) for value in held)
        wraps = any(isinstance(t, ast.Attribute) for t in getattr(node, "targets", []))
        if _reads_outside(node) or (hides and isinstance(node, ASSIGNMENTS) and not wraps):
            continue
        # What a failed statement should have bound shows as a NameError, if it is ever used.
        optional = not isinstance(node, DEFINITIONS) or node.name != entry
        starred = "*" in _binds(node)
        ignored = (Exception,) if optional and (starred or not isinstance(node, IMPORTS)) else ()
        with contextlib.suppress(*ignored):
            exec(compile(ast.Module([node], []), str(path), "exec"), vars(module))
    if not hasattr(module, entry):
        raise NoEntry(f"{path.name} does not define {entry}")
    return module, entry
