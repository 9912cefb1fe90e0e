"""Plants one-token mutants in the rules, the back ends and the linear algebra, for `reflin prove`.

    python tests/method_mutants.py --seed 10 --count 150 --list  # to label them, by reading
    python tests/method_mutants.py --seed 10 --count 150         # to try those that matter

Each mutant runs in a new process, which tries first the claims that execute its line.
"""

import argparse
import ast
import hashlib
import importlib.util
import itertools
import math
import multiprocessing
import os
import pickle
import resource
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

from mutant_labels import is_equivalent

PACKAGE = Path(importlib.util.find_spec("reflin").origin).parent
# `reflin selftest` tries the GPU's kernel, and a fingerprint computes no result.
LEFT_OUT = ("__init__.py", "gpu.py", "fingerprint.py")
PATTERNS = ("criteria.py", "_methods/*.py", "_designs/**/*.py", "_linalg/*.py")
FILES = [x for pattern in PATTERNS for x in sorted(PACKAGE.glob(pattern)) if x.name not in LEFT_OUT]
BELOW_THE_RULES, BELOW_THE_THEOREMS = (
    ("_designs", "_linalg"),
    ("routes", "operations", "allowances"),
)
PRELOADED = ["jax", "scipy.optimize", "scipy.sparse", "reflin_oracle.proofs._theorems"]
SECONDS_FOR_A_PART = 40  # of CPU, past which a mutant hangs

PAIRS = [
    *[(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.BitAnd, ast.BitOr), (ast.And, ast.Or)],
    *[(ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.In, ast.NotIn)],
    *[("any", "all"), ("maximum", "minimum"), ("max", "min"), ("argmax", "argmin")],
    *[("sum", "mean"), ("zeros_like", "ones_like"), ("steps", "updates"), ("CONVERGED", "STALLED")],
]
SWAPS = dict(PAIRS) | {b: a for a, b in PAIRS}
SWAPS |= dict.fromkeys(["DIVERGED", "NOT_SEPARABLE", "NO_DIRECTION", "INVALID_INPUT"], "STALLED")


class Mutant(NamedTuple):
    name: str  # the file, and the line as changed
    file: str
    line: int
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
    place = file.relative_to(PACKAGE).as_posix()
    hints = [getattr(x, field, None) for x in ast.walk(tree) for field in ("annotation", "returns")]
    in_hints = {node for hint in hints if hint for node in ast.walk(hint)}
    for node in ast.walk(tree):
        for variant in () if node in in_hints else variants(node):
            text = ast.unparse(variant)
            text = f"({text})" if isinstance(node, ast.expr) else text
            head = lines[node.lineno - 1][: node.col_offset]
            line = head + text.encode() + lines[node.end_lineno - 1][node.end_col_offset :]
            whole = b"".join([*lines[: node.lineno - 1], line, *lines[node.end_lineno :]])
            yield Mutant(
                f"{file.name}: {line.decode().strip()}", place, node.lineno, whole.decode()
            )


def all_mutants(seed=0):
    """In the order of their names' hashes, so that an edit elsewhere leaves a sample as it is."""
    mutants = itertools.chain.from_iterable(map(mutants_of, FILES))
    return sorted(mutants, key=lambda x: hashlib.sha256(f"{seed} {x.name}".encode()).digest())


class Bench:
    """A copy of the package in which to plant mutants, and compiled code for all of them."""

    def __init__(self, folder):
        self.folder = Path(folder)
        shutil.rmtree(self.folder / "reflin", ignore_errors=True)
        shutil.copytree(PACKAGE, self.folder / "reflin")

    def first_failure(self, mutant, parts, seconds=math.inf):
        """Of these parts of the theorems: the first that fails, and how; or None."""
        file = self.folder / "reflin" / mutant.file
        original = file.read_bytes()
        file.write_text(mutant.source, "utf-8")
        try:
            return self._in_new_process(_first_failure, parts, seconds)
        except BrokenProcessPool:
            return None, "the process dies or hangs"
        finally:
            file.write_bytes(original)

    def survey(self):
        """The control: every claim must hold. For each part, the lines that it ran."""
        file = self.folder / "survey.pickle"
        if not file.exists():
            file.write_bytes(pickle.dumps(self._in_new_process(_survey)))
        return pickle.loads(file.read_bytes())

    def _in_new_process(self, function, *arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        with ProcessPoolExecutor(1, context, _use_copy, [self.folder]) as pool:
            return pool.submit(function, *arguments).result()


def likeliest_first(mutant, survey):
    """All the parts. Compiled code is shared, so one may depend on a line that it did not run."""

    def rank(part):
        gaps = [abs(line - mutant.line) for file, line in survey[part] if file == mutant.file]
        suits = (part[0] in BELOW_THE_THEOREMS) == mutant.file.startswith(BELOW_THE_RULES)
        gap = min(gaps, default=10**6)
        return gap > 1, not suits, gap, part[0] == "routes", -len(gaps)

    return sorted(survey, key=rank)


def _use_copy(folder):
    import jax

    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    assert Path(importlib.util.find_spec("reflin").origin).is_relative_to(folder)
    cache = os.environ.get("JAX_COMPILATION_CACHE_DIR", str(folder / "compiled"))
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _first_failure(order, seconds):
    try:
        from reflin._bridge.proving import be_quick, parts
    except Exception as error:
        return None, f"the import fails: {error}"
    be_quick()
    for name, k in itertools.takewhile(lambda _: time.process_time() < seconds, order):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        limit = int(time.process_time()) + SECONDS_FOR_A_PART
        resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.RLIM_INFINITY))
        for claim in parts(name)[k]:
            if not claim.holds:
                return (name, k), f"{claim.text}: {claim.objection}"
    return None


def _survey():
    from reflin._bridge import proving

    root, found = Path(proving.__file__).parents[1], {}
    places = {str(root / x): x for x in (x.relative_to(PACKAGE).as_posix() for x in FILES)}

    def trace(frame, event, _):
        if place := places.get(frame.f_code.co_filename):
            lines.add((place, frame.f_lineno))
            return trace

    proving.be_quick()
    threading.settrace(trace)
    sys.settrace(trace)
    for name in proving.BY_NAME:
        for k, part in enumerate(proving.parts(name)):
            found[name, k] = lines = set()
            assert not (failed := [claim for claim in part if not claim.holds]), failed
    return found


def main(options, folder):
    mutants, tally = all_mutants(options.seed)[: options.count], Counter()
    mutants = [x for x in mutants if options.only in x.name]
    if options.list:
        print(
            *(f"{'same' * is_equivalent(x.name):5}{x.line:4} {x.name}" for x in mutants), sep="\n"
        )
        return
    bench = Bench(folder)
    survey = bench.survey()
    for mutant in mutants:
        if is_equivalent(mutant.name):
            tally["equivalent"] += 1
            continue
        failure = bench.first_failure(mutant, likeliest_first(mutant, survey), options.seconds)
        tally["caught" if failure else "missed"] += 1
        print(f"{mutant.name}\n    {str(failure or 'MISSED')[:150]}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--only", default="", help="only those whose name has these words")
    parser.add_argument("--list", action="store_true", help="print them, with their labels")
    parser.add_argument("--seconds", type=float, default=math.inf, help="of CPU, for each mutant")
    parser.add_argument("--folder", help="keep the survey and the compiled code there, for reruns")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options, options.folder or scratch)
