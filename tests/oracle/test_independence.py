"""The oracle and the library agree for a reason only as long as neither uses the other."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest


def folder(package):
    return Path(importlib.util.find_spec(package).origin).parent


def imported_packages(source):
    """Every import, however deep in a function, and every `import_module("literal")`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.split(".")[0]
        elif isinstance(node, ast.Call) and "import" in ast.unparse(node.func):
            names = [arg.value for arg in node.args[:1] if isinstance(arg, ast.Constant)]
            yield from (str(name).split(".")[0] for name in names)


def test_the_scan_sees_hidden_imports():
    source = "def f():\n from jax.numpy import e\n import reflin.x\n importlib.import_module('a.b')"
    assert set(imported_packages(source)) == {"jax", "reflin", "a"}


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [("reflin_oracle", {"jax", "jaxlib", "reflin"}), ("reflin", {"reflin_oracle"})],
)
def test_no_source_file_imports_the_other_side(package, forbidden):
    root = folder(package)
    see_both = {"_cli", "_bridge"}
    files = [path for path in root.rglob("*.py") if path.relative_to(root).parts[0] not in see_both]
    assert len(files) > 10
    for path in files:
        # One file imports JAX, when asked to, to differentiate the user's loss.
        allowed = {"jax"} if path.name == "_autodiff.py" else set()
        assert not (forbidden - allowed) & set(imported_packages(path.read_text("utf-8"))), path


@pytest.mark.slow
def test_the_oracle_works_where_jax_and_reflin_cannot_be_imported():
    script = """
import importlib, pkgutil, sys
sys.modules.update(jax=None, jaxlib=None, torch=None, reflin=None)
import reflin_oracle as oracle
for module in pkgutil.walk_packages(oracle.__path__, "reflin_oracle."):
    importlib.import_module(module.name)
X, t = [[0], [1]], [-1, 1]
print(oracle.verify(oracle.separability(X, t), X, t))
print(oracle.check_gradient(oracle.gradients.fisher, "fisher").verdict)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "pass"], done.stderr
