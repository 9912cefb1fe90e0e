"""Python's functions and values, described in JSON."""

from __future__ import annotations

import ast
import contextlib
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

TRAINERS = ("fit", "train", "learn", "training")
ANY = [["X", True, False], ["t", True, False]]  # for a callable that does not say what it takes
DEEPEST, LARGEST, LARGEST_PART = 3, 200_000, 10_000


def is_estimator(value: Any) -> bool:
    return any(hasattr(value, name) or hasattr(value, name.title()) for name in TRAINERS)


def parameters(function: Any) -> list[list[Any]]:
    """For each: its name, whether it is required, and whether it must be given by name."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # compiled functions have no signature
        return ANY
    named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(named) < 2 and any(p.kind == p.VAR_POSITIONAL for p in found):
        return ANY
    return [[p.name, p.default is p.empty, p.kind == p.KEYWORD_ONLY] for p in named]


def _uses(code: Any) -> list[str]:
    inner = (name for part in getattr(code, "co_consts", ()) for name in _uses(part))
    return [*getattr(code, "co_names", ()), *inner]


def _outputs(function: Any) -> list[str]:
    """What its longest `return` holds: a name for each part, or "" for a part that has none."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError, TypeError):
        return [""]
    values = [n.value for n in ast.walk(tree) if isinstance(n, ast.Return) and n.value]
    returned = (getattr(value, "elts", [value]) for value in values)
    names = [[getattr(p, "id", getattr(p, "attr", "")) for p in parts] for parts in returned]
    is_lambda = not isinstance(tree.body[0], ast.FunctionDef)
    return max(names, key=lambda parts: (len(parts), any(parts)), default=[""] * is_lambda)


def entries(name: str, value: Any) -> Iterator[dict[str, Any]]:
    """The ways to set it going: a function; or a class or an object, by each of its methods."""
    is_class = inspect.isclass(value)
    made = [[*p, True] for p in parameters(value) if is_class and parameters(value) is not ANY]

    def entry(function: Any, taken: list[Any], method: str = "") -> dict[str, Any]:
        code = {"uses": _uses(getattr(function, "__code__", None)), "outputs": _outputs(function)}
        return dict(code, name=name, method=method, is_class=is_class, parameters=made + taken)

    if not is_class and callable(value) and not is_estimator(value):
        yield entry(value, parameters(value))
        return
    for method in dir(value):
        member = inspect.getattr_static(value, method, None)
        is_static = isinstance(member, (staticmethod, classmethod))
        if (callable(member) or is_static) and not method.startswith("_"):
            taken = parameters(function := getattr(value, method))
            yield entry(function, taken[is_class and not is_static and taken is not ANY :], method)
    if is_class:
        yield entry(value.__init__, [])


def tree(value: Any, depth: int = 0) -> Any:
    """Numbers and lists of them as they are. Any other thing is a dict of its parts, each under
    the text that reaches it, such as `.w` or `[0]`; `()` holds a function's count of parameters."""
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, complex):
        return repr(value) if value.imag else value.real
    if inspect.ismodule(value) or inspect.isclass(value) or "matplotlib" in type(value).__module__:
        return None
    size = len(value) if isinstance(value, list) else np.prod(getattr(value, "shape", ()))
    if size > (LARGEST_PART if depth else LARGEST):
        return None
    if hasattr(value, "tolist") or hasattr(value, "to_numpy"):
        return tree(value.tolist() if hasattr(value, "tolist") else value.to_numpy())
    if isinstance(value, list) or (isinstance(value, tuple) and all(map(np.isscalar, value))):
        return [tree(item, depth) for item in value]
    if hasattr(value, "__float__"):
        return float(value)
    if depth >= DEEPEST:
        return None
    if isinstance(value, (dict, tuple)) and not hasattr(value, "_fields"):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {f"[{key!r}]": tree(part, depth + 1) for key, part in items}
    parts: dict[str, Any] = {}
    if callable(value):
        taken = parameters(value)
        parts["()"] = 1 if taken is ANY else max(sum(p[1] for p in taken), bool(taken))
    for name in () if inspect.isroutine(value) else dir(value):
        with contextlib.suppress(Exception):  # a property may raise
            if not name.startswith(("__", "_repr")):
                parts[f".{name}"] = tree(getattr(value, name), depth + 1)
    return parts


def with_types(value: Any) -> Any:
    """For a gradient, whose arrays' type tells the precision."""
    if isinstance(value, dict):
        return {str(name): with_types(part) for name, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [with_types(part) for part in value]
    values = tree(value)
    return {"dtype": str(value.dtype), "values": values} if hasattr(value, "dtype") else values
