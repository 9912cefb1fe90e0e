"""Runs a Python script or notebook: whole, or only as much as a call depends on."""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import linecache
import re
import sys
import time
import types
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from ._slice import ANYTHING, ARGUMENTS, Statement, needed, with_effects

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
DISPLAY = re.compile(r"matplotlib|seaborn|pylab|plotly|IPython")
SHOWS = re.compile(r"(^|\.)(plot|draw|visuali)\w*(\.\w+)?$|\.(head|tail|describe|info|hist)$")
CONFIGURES = re.compile(r"config\.|\.set_(default|float|num)|seterr|sys\.path\.")
SLOW = 0.1  # seconds. What a statement took longer to make is copied for the next input
GIVEN = "given__"  # before a bound name, so that it hides the file's own in the binding alone


def parse(code: str, bound: Set[str], mode: str = "exec") -> Any:
    """A part of a binding."""
    tree = ast.parse(code.strip(), "<call>", mode)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in bound:
            node.id = GIVEN + node.id
        elif isinstance(node, ast.arg) and node.arg in bound:
            node.arg = GIVEN + node.arg
    return tree


def dotted(node: Any) -> str:
    """`a.b.c` for `a.b[0].c()`."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    if isinstance(node, (ast.Subscript, ast.Call)):
        return dotted(node.func if isinstance(node, ast.Call) else node.value)
    return getattr(node, "id", "")


def _root(node: ast.AST) -> str:
    return dotted(node).partition(".")[0]


def _running(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run with this one: not the bodies of the functions that it defines."""
    yield node
    is_function = isinstance(node, FUNCTIONS)
    parts = [node.args, *getattr(node, "decorator_list", ())] if is_function else None  # type: ignore[attr-defined]
    for child in parts or ast.iter_child_nodes(node):
        yield from _running(child)


def _imports(node: ast.AST) -> set[str]:
    aliases = (n for n in _running(node) if isinstance(n, ast.alias))
    return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}


def _stored(node: ast.AST) -> set[str]:
    nodes = list(_running(node))
    inner = (n for c in nodes if isinstance(c, ast.comprehension) for n in ast.walk(c.target))
    own = set(nodes) - set(inner)
    names = {n.id for n in own if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    return names | _imports(node) | {n.name for n in nodes if isinstance(n, DEFINITIONS)}


def _altered(node: ast.AST) -> set[str]:
    """As by `a[0] = 1`, `a += 1` or `a.append(1)`."""
    found = set()
    for n in _running(node):
        if isinstance(n, (ast.Attribute, ast.Subscript)) and not isinstance(n.ctx, ast.Load):
            found.add(_root(n))
        elif isinstance(n, ast.AugAssign):
            found.add(_root(n.target))
        elif isinstance(n, ast.Expr) and isinstance(n.value, ast.Call) and "." in dotted(n.value):
            found.add(_root(n.value))
    return found


def _body(function: Any) -> tuple[ast.Module, set[str], set[str]]:
    """With its parameters and its local names."""
    body = ast.Module(function.body if isinstance(function.body, list) else [function.body], [])
    parameters = {n.arg for n in ast.walk(function.args) if isinstance(n, ast.arg)}
    shared = {name for n in ast.walk(body) if isinstance(n, ast.Global) for name in n.names}
    return body, parameters, (_stored(body) | parameters) - shared


def _reads(node: ast.AST, *, later: bool = True) -> set[str]:
    nodes = list(_running(node))
    found = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    found |= {_root(n.target) for n in nodes if isinstance(n, ast.AugAssign)}
    for body, _, local in (_body(n) for n in nodes if later and isinstance(n, FUNCTIONS)):
        found |= _reads(body) - local
    return found


def facts(node: ast.AST, imported: Set[str] = frozenset()) -> Statement:
    calls = {_root(n) for n in _running(node) if isinstance(n, ast.Call)} - imported
    if not isinstance(node, DEFINITIONS):
        configures = isinstance(node, ast.Expr) and CONFIGURES.search(dotted(node.value))
        writes = _stored(node) | (_altered(node) - imported)
        return Statement(writes | ({ANYTHING} if configures else set()), _reads(node), calls)
    changes = set()
    for body, parameters, local in (_body(n) for n in ast.walk(node) if isinstance(n, FUNCTIONS)):
        changes |= (_stored(body) | _altered(body)) - local - imported
        changes |= {ARGUMENTS} if _altered(body) & parameters - {"self"} else set()
    return Statement({node.name}, _reads(node), set(map(_root, node.decorator_list)), True, changes)


class _Edits(ast.NodeTransformer):
    """Leaves out the statements that only draw, and makes the replacements of `--set`."""

    def __init__(self, replacements: Mapping[str, ast.expr]) -> None:
        self.waiting, self._drawing = dict(replacements), {"get_ipython"}

    def visit_Import(self, node: Any) -> Any:
        if DISPLAY.match(getattr(node, "module", None) or node.names[-1].name):
            self._drawing |= _imports(ast.Module(node.names[-1:], []))
        return node

    visit_ImportFrom = visit_Import

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        only_shows = _root(node.value) in self._drawing or SHOWS.search(dotted(node.value))
        return ast.copy_location(ast.Pass(), node) if only_shows else node

    def visit_Assign(self, node: Any) -> Any:
        whole = getattr(node, "targets", None) or [node.target]
        targets = [part for target in whole for part in getattr(target, "elts", [target])]
        if _root(node.value) in self._drawing and re.search("subplot|fig|ax", dotted(node.value)):
            self._drawing |= _stored(node)
        new = [
            ast.Assign([target], self.waiting.pop(dotted(target)))
            for target in targets
            if not isinstance(target, ast.Subscript) and dotted(target) in self.waiting
        ]
        for part in (part for assignment in new for part in ast.walk(assignment)):
            ast.copy_location(part, node)
        return new if len(new) == len(targets) else [node, *new]

    visit_AnnAssign = visit_Assign


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        guard = isinstance(node, ast.If) and re.search(
            "__name__.*Eq.*__main__", ast.dump(node.test)
        )
        yield from _top_level(node.body) if guard and "NotEq" not in guard[0] else [node]  # type: ignore[attr-defined]


class Script:
    def __init__(self, path: str, cells: Sequence[Any], edits: Mapping[str, ast.expr]) -> None:
        """`cells` are pairs of a name and a text; a .py file has one."""
        self._path, self._nodes, self._codes = Path(path), [], []
        self.failures: dict[str, BaseException] = {}  # by the name that was left without a value
        self._made: dict[int, Any] | None = None if edits else {}
        editor, lenient = _Edits(edits), __future__.annotations.compiler_flag
        for name, text in cells:
            linecache.cache[name] = (0, None, text.splitlines(True), name)
            for node in _top_level(editor.visit(ast.parse(text, name)).body):
                self._nodes.append(node)
                self._codes.append(compile(ast.Module([node], []), name, "exec", lenient, True))
        for name in editor.waiting:
            raise LookupError(f"--set found no assignment to {name} in {self._path.name}")
        self.imported = {name for node in self._nodes for name in _imports(node)}
        self._facts = with_effects([facts(node, self.imported) for node in self._nodes])
        self.defined = [n.name for n in self._nodes if isinstance(n, DEFINITIONS)]
        self.written = {name for statement in self._facts for name in statement.writes}

    def uses(self, name: str) -> set[str]:
        return {used for s in self._facts if name in s.writes and s.defines for used in s.reads}

    @functools.lru_cache  # noqa: B019
    def plan(self, wanted: Set[str], entries: Set[str], *, to_call: bool = True) -> list[int]:
        """To define a function takes less than to call it."""
        statements, code = list(self._facts), self.imported | set(self.defined)
        for k, node in enumerate(self._nodes):
            if not to_call and statements[k].defines:
                reads = _reads(node, later=False) | (statements[k].reads & code)
                statements[k] = statements[k]._replace(reads=reads)
        return needed(statements, wanted, entries)

    def module(self, name: str = "") -> dict[str, Any]:
        """A new, empty namespace for it, as a member of its package."""
        module = types.ModuleType(name or self._path.stem)
        package = [self._path.parent]
        while (package[0].parent / "__init__.py").exists():
            package.insert(0, package[0].parent)
        module.__file__, module.__package__ = str(self._path), ".".join(p.name for p in package)
        sys.modules.setdefault(module.__name__, module)
        return vars(module)

    def run(self, plan: Sequence[int] | None, namespace: dict[str, Any], frames: Any) -> None:
        """A statement that fails takes with it every name that it would have changed, so that
        what is judged never differs from what was written."""
        self.failures = {}
        for k in range(len(self._codes)) if plan is None else plan:
            earlier = dict(frames)
            try:
                self._execute(k, namespace)
            except (Exception, SystemExit) as error:
                if isinstance(error, SystemExit) and plan is None and not error.code:
                    return
                frames.clear()
                frames.update(earlier)
                cause = self.cause(error)
                for name in self._facts[k].writes or {ANYTHING}:
                    self.failures[name] = cause
                    namespace.pop(name, None)

    def cause(self, error: BaseException) -> BaseException:
        """For a name that is not defined, the error of the statement that should have done so."""
        missing = isinstance(error, NameError) and re.match(r"name '(\w+)'", str(error))
        if not missing:
            return error
        return self.failures.get(missing[1]) or self.failures.get(ANYTHING) or error

    def _execute(self, k: int, namespace: dict[str, Any]) -> None:
        if self._made and k in self._made:
            return namespace.update(copy.deepcopy(self._made[k]))
        began, node = time.monotonic(), self._nodes[k]
        exec(self._codes[k], namespace)
        loads = isinstance(node, ast.Assign) and not _reads(node) - self.imported
        if self._made is not None and loads and time.monotonic() > began + SLOW:
            self._made[k] = copy.deepcopy({name: namespace[name] for name in _stored(node)})
