"""Generates one-token mutants of the methods and the criteria, and tries `reflin prove` on them.

`python tests/method_mutants.py [FIRST [LAST]]` tries that slice of them, or all.
"""

import ast
import hashlib
import importlib
import itertools
import pickle
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax

import reflin
from reflin._cli._runtime import compile_cache
from reflin_oracle.proofs._theorems import THEOREMS

PACKAGE = Path(reflin.__file__).parent
FILES = [PACKAGE / "criteria.py", *sorted(PACKAGE.glob("_methods/[!_]*.py"))]

PAIRS = [
    *[(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.BitAnd, ast.BitOr), (ast.And, ast.Or)],
    *[(ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.In, ast.NotIn)],
    *[("any", "all"), ("maximum", "minimum"), ("max", "min"), ("argmax", "argmin")],
    *[("sum", "mean"), ("zeros_like", "ones_like"), ("steps", "updates"), ("CONVERGED", "STALLED")],
]
SWAPS = dict(PAIRS) | {b: a for a, b in PAIRS}
SWAPS |= dict.fromkeys(["DIVERGED", "NOT_SEPARABLE", "NO_DIRECTION", "INVALID_INPUT"], "STALLED")

# To save time, only these methods are fitted anew. Too short a list could only hide a catch.
USERS = {
    "batch.py": ["batch-perceptron"],
    "descent.py": ["least-squares-descent"],
    "dual.py": ["dual-perceptron"],
    "fisher.py": ["fisher"],
    "ho_kashyap.py": ["ho-kashyap"],
    "least_squares.py": ["least-squares", "least-squares-descent"],
    "path.py": ["perceptron", "batch-perceptron", "variable-step-perceptron"],
    "perceptron.py": ["perceptron", "dual-perceptron"],
    "schedules.py": ["perceptron", "batch-perceptron", "least-squares-descent"],
    "thresholds.py": ["fisher"],
    "variable_step.py": ["variable-step-perceptron"],
    "widrow_hoff.py": ["least-squares-descent"],
}

# Mutants that change no result, each with the reason. Model-labelled. Any other survivor is a miss.
EQUIVALENT = {
    "_J=(jnp.ones_like)(self.rate))": "Ho-Kashyap's first ‖e‖² is replaced before it is read",
    "from_first[(2)]": "JAX clamps the index to the last row",
    "jnp.where((divisor >= 0), divisor": "with a divisor of 0 the quotient is not used",
    "ridge=None, reused=(False)": "Y⁺ is then applied by substitution, which is only slower",
    "(counts / Y.t)": "t is ±1",
    "- w0[(2)]": "JAX clamps the index to the last row",
    "self._cut(Y, W[(2)]": "JAX clamps the index to the last row",
    "((amounts != 0) / 1)": "× 1 and / 1 are the same",
    "Path((state.a * unit), unit": "the unit is 1 unless a is 0",
    "(Y.X.epsilon > 0), self.rate, (2))": "to count in units of 2 is exact",
}


def is_equivalent(name):
    return any(words in name for words in EQUIVALENT)


class Mutant(NamedTuple):
    name: str  # the file, and the line as changed
    file: Path
    source: str


def changed(node, **fields):
    return type(node)(**vars(node) | fields)


def variants(node):
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op) if type(op) in SWAPS:
            yield changed(node, op=SWAPS[type(op)]())
        case ast.Compare(ops=[op]) if type(op) in SWAPS:
            yield changed(node, ops=[SWAPS[type(op)]()])
        case ast.Attribute(attr=name) if name in SWAPS:
            yield changed(node, attr=SWAPS[name])
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value * 0.8 if isinstance(value, float) and value else value + 1)
        case ast.UnaryOp(operand=x) | ast.Call(func=ast.Attribute(attr="abs"), args=[x]):
            yield x
        case ast.IfExp(body=body, orelse=other):
            yield changed(node, body=other, orelse=body)
        case ast.Call(func=ast.Attribute(attr="where"), args=[test, body, other]):
            yield changed(node, args=[test, other, body])


def mutants_of(file):
    source = file.read_text("utf-8")
    tree, lines = ast.parse(source), source.encode().splitlines(keepends=True)
    hints = [getattr(x, field, None) for x in ast.walk(tree) for field in ("annotation", "returns")]
    in_hints = {node for hint in hints if hint for node in ast.walk(hint)}
    for node in ast.walk(tree):
        for variant in () if node in in_hints else variants(node):
            text = ast.unparse(variant)
            text = f"({text})" if isinstance(node, ast.expr) else text
            head = lines[node.lineno - 1][: node.col_offset]
            line = head + text.encode() + lines[node.end_lineno - 1][node.end_col_offset :]
            whole = b"".join([*lines[: node.lineno - 1], line, *lines[node.end_lineno :]])
            yield Mutant(f"{file.name}: {line.decode().strip()}", file, whole.decode())


def all_mutants():
    """In the order of their names' hashes, so that an edit elsewhere leaves a sample as it is."""
    mutants = itertools.chain.from_iterable(map(mutants_of, FILES))
    return sorted(mutants, key=lambda mutant: hashlib.sha256(mutant.name.encode()).digest())


class Bench:
    """A copy of the package in which to plant mutants."""

    def __init__(self, folder):
        self.folder, self.outcomes, self.recording = Path(folder), {}, False
        shutil.copytree(PACKAGE, self.folder / "reflin")

    def first_failure(self, mutant):
        """The basis of the first claim of `reflin prove` that fails, "crash", or None."""
        file = self.folder / mutant.file.relative_to(PACKAGE.parent)
        original = file.read_text("utf-8")
        self._write(file, mutant.source)
        ours = [name for name in sys.modules if name.split(".")[0] == "reflin"]
        kept = {name: sys.modules.pop(name) for name in ours}
        try:
            with mock.patch.object(sys, "path", [str(self.folder), *sys.path]):
                return self._prove(USERS.get(file.name))
        finally:
            for name in [name for name in sys.modules if name.split(".")[0] == "reflin"]:
                del sys.modules[name]
            sys.modules.update(kept)
            self._write(file, original)
            jax.clear_caches()  # or the copies' compiled code would use up the memory maps

    def survives_unchanged(self):
        """The control. It also records the fits that a mutant of another method leaves alone."""
        self.recording = True
        try:
            return self.first_failure(Mutant("", FILES[0], FILES[0].read_text("utf-8"))) is None
        finally:
            self.recording = False

    def _prove(self, users):
        try:
            rules, prove = (
                importlib.import_module(f"reflin._bridge.{x}") for x in ("formal", "on_data")
            )
        except Exception:
            return "crash"
        assert Path(prove.__file__).is_relative_to(self.folder)

        def fit(method, *data, **options):
            key = hashlib.sha256(pickle.dumps((method, data, options))).digest()
            if users and method not in users and key in self.outcomes:
                return self.outcomes[key]
            outcome = prove.fit(method, *data, **options)
            if self.recording:
                self.outcomes[key] = outcome
            return outcome

        general = (theorem.in_general(rules) for theorem in THEOREMS)
        widest_first = sorted(
            THEOREMS, key=lambda theorem: theorem.name not in ("gradients", "twins")
        )
        on_data = (theorem.on_data(fit, prove.criterion) for theorem in widest_first)
        for claim in itertools.chain(*general, *on_data):
            if not claim.holds:
                return "crash" if "can be checked" in claim.text else claim.basis
        return None

    def _write(self, file, source):
        file.write_text(source, "utf-8")
        Path(importlib.util.cache_from_source(file)).unlink(missing_ok=True)


def trial(mutants):
    """Each mutant's name, with its first failure."""
    with tempfile.TemporaryDirectory() as folder, compile_cache():
        bench = Bench(folder)
        assert bench.survives_unchanged()
        for mutant in mutants:
            yield mutant.name, bench.first_failure(mutant)


if __name__ == "__main__":
    first, last = [*map(int, sys.argv[1:]), None, None][:2]
    tally = Counter()
    for name, failure in trial(all_mutants()[first:last]):
        verdict = failure or ("equivalent" if is_equivalent(name) else "missed")
        tally[verdict] += 1
        print(f"{verdict:14} {name}", flush=True)
    print(dict(tally))
