"""Seeded programs: valid ones under random conventions, and mutants of those.

python tests/checker/generated.py SEED [MUTANTS VALID METHODS unwatched] measures the checker.
"""

import ast
import random
import re
import sys
import tempfile
import types
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from checker.templates import TEMPLATES

HEAD = "import numpy as np\ndraw = np.random.default_rng(7)  # fixed"
ODDS = "np.log((t > 0).sum() / (t < 0).sum())"


def conventions(method, draw, plain=False):
    """The text for each hole. `plain` keeps the rows in order and the start at zero."""
    pick = draw.choice
    source = pick(["draw", "np.random"])  # the second is seeded afresh for every input
    eta = pick([1.0, 1.0, 0.5, 0.1, 0.01, round(draw.uniform(0.02, 3), 3)])
    starts = [
        "np.ones(d), 1.0",
        "np.eye(d)[0], 0.0",
        f"{source}.normal(0, 0.01, d), 0.0",
        f"{source}.uniform(-1, 1, d), {source}.uniform(-1, 1)",
    ]
    tests = ["t[i] * score <= 0"] * 2 + ["(score >= 0) != (t[i] > 0)", "(score > 0) != (t[i] > 0)"]
    outputs = ["w, b"] * 4 + ["np.float32(w), np.float32(b)", "np.round(w, 5), np.round(b, 5)"]
    if method in ("perceptron", "batch-perceptron", "dual-perceptron", "fisher"):
        outputs.append("w / (np.linalg.norm(w) or 1), b / (np.linalg.norm(w) or 1)")
    by_size = pick([False, True])
    return {
        "start": "np.zeros(d), 0.0" if plain else pick([*starts, "np.zeros(d), 0.0"]),
        "order": "range(n)" if plain else pick(["range(n)", f"{source}.permutation(n)"]),
        "cap": draw.randint(
            *{"ho-kashyap": (50, 300), "widrow-hoff": (8, 25)}.get(method, (20, 70))
        ),
        "rate": pick([f"{eta}"] * 3 + [f"({eta} / epoch)"]),
        "test": pick([*tests, f"t[i] * score <= {pick([0.3, 0.5, 1, 2])}"]),
        "bias_step": pick(["", "", "", f" * {pick([0.5, 2, 3, 9])}"]),
        "margin": pick([1.0, 0.5, round(draw.uniform(0.02, 2), 2)]),
        "factor": pick([1.0, 0.5, round(draw.uniform(0.15, 1 + ("variable" in method)), 2)]),
        "targets": pick(
            ["t", "t", "(t + 1) / 2", "t / np.where(t > 0, (t > 0).mean(), (t < 0).mean())"]
        ),
        "ridge": pick([0.0, 0.0, 1e-6, round(draw.uniform(0.01, 1), 2)]),
        "first_b": pick(
            ["np.ones(n)", "np.full(n, 0.1)", *[f"{source}.uniform(0.5, 1.5, n)"] * 2 * (not plain)]
        ),
        "solved": pick(["(Y @ a > 1e-9).all()"] * 3 + ["np.abs(e).max() < 1e-3"]),
        "share": " / (t == t[i]).sum()" * by_size,
        "pooled": "S1 / len(high) + S0 / len(low)" if by_size else "S1 + S0",
        "prior": pick(["0.0", f"{ODDS} / {2 if by_size else '(n - 2)'}"]),
        "output": pick(outputs),
    }


class Program(NamedTuple):
    method: str
    source: str
    words: str = ""  # of its mutation
    lines: frozenset = frozenset()  # the mutated one, and those that first use its value

    def load(self, path):
        path.write_text(self.source, encoding="utf-8")
        return _run(self.source, str(path))


def _run(source, name="<program>"):
    module = sys.modules["program"] = types.ModuleType("program")  # where a class finds its file
    module.__file__ = name
    exec(compile(source, name, "exec"), vars(module))
    return module.fit


def _filled(method, draw, plain=False):
    return HEAD + draw.choice(TEMPLATES[method]).format(**conventions(method, draw, plain))


def valid(seed, each):
    draws = {method: random.Random(f"valid {method} {seed}") for method in TEMPLATES}
    return [Program(m, _filled(m, draws[m], k % 4 == 0)) for k in range(each) for m in TEMPLATES]


SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
COMPARISONS = {ast.Gt: ast.Lt, ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
COMPARISONS |= {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
NAMES = {"mean": "sum", "sum": "mean", "all": "any", "abs": "sign", "ones": "zeros"}


def _changes(node):
    """What may stand in an expression's place, as source."""
    text = ast.unparse(node)
    if isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
        yield ast.unparse(ast.BinOp(node.left, SWAPS[type(node.op)](), node.right))
        yield from map(ast.unparse, (node.left, node.right))
    if isinstance(node, ast.Compare):
        flipped = [COMPARISONS[type(node.ops[0])]()]
        yield ast.unparse(ast.Compare(node.left, flipped, node.comparators))
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        yield from (str(node.value + 1), str(node.value - 1))
    if isinstance(node, ast.Attribute) and node.attr in NAMES:
        yield ast.unparse(ast.Attribute(node.value, NAMES[node.attr]))
    if text == "i" and isinstance(node.ctx, ast.Load):
        yield from ("i - 1", "0")
    if text == "range(n)" or text.endswith("permutation(n)"):
        yield from (text.replace("(n)", "(n - 1)"), text.replace("(n)", "(n // 2)"))
        yield f"[k for k in {text} if k]"
    if text.startswith("range(1, "):
        yield f"{text}[:1]"
    if text in ("X[i]", "X[wrong]"):
        yield f"{text} * (np.arange(d) < d - 1)"


def _mutations(source):
    lines = source.splitlines()
    for node in ast.walk(ast.parse(source)):
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if isinstance(node, ast.expr) and is_read and "# fixed" not in lines[node.lineno - 1]:
            is_cap = "for epoch" in lines[node.lineno - 1] and not isinstance(node, ast.Call)
            yield from ((node, change) for change in _changes(node) if not is_cap)


def _spliced(source, node, text):
    lines = source.splitlines()
    line = lines[node.lineno - 1]
    lines[node.lineno - 1] = f"{line[: node.col_offset]}({text}){line[node.end_col_offset :]}"
    return "\n".join(lines) + "\n"


def _answer(source, X, t):
    np.random.seed(0)
    fit = _run(source)
    found = fit().fit(X, t) if isinstance(fit, type) else fit(X, t)
    return np.hstack(([found.w, found.b] if isinstance(fit, type) else found) or [np.inf])


def _is_multiple(one, other):
    with np.errstate(all="ignore"):
        one, other = (x / np.linalg.norm(x) for x in (one, other))
    return len(one) == 1 or min(np.abs(one - other).max(), np.abs(one + other).max()) < 1e-3


def _differs(original, mutant):
    """By more than a factor, on data that the checker never sees, and on which it must run."""
    draw, outcomes = np.random.default_rng(0), []
    for n, d, gap in [(6, 2, 0.5), (9, 2, 0.2), (12, 3, 0.3), (12, 3, -0.5), (20, 4, 0.1)]:
        X, t = draw.normal(size=(n, d)).round(2), np.resize([1, -1, 1], n)
        X[:, 0] = (t * (gap + np.abs(X[:, 0]) ** 3) + 0.7).round(2)
        try:
            with np.errstate(all="ignore"):
                one, other = (_answer(source, X.copy(), t) for source in (original, mutant))
        except Exception:
            return False
        if other.shape not in ((1,), (d + 1,)) or np.isnan(other).all():
            return False
        outcomes.append(one.shape != other.shape or not _is_multiple(one, other))
    return any(outcomes)


def _names(nodes, context):
    found = (
        x
        for node in nodes
        for x in ast.walk(node)
        if isinstance(x, ast.Name | ast.Attribute | ast.Subscript)
    )
    texts = (ast.unparse(x).partition("[")[0] for x in found if isinstance(x.ctx, context))
    return set(texts) - {"self"}


def _users(source, line):
    """The mutated line, the next statement that uses its value, and the first update that does."""
    lines, tree = source.splitlines(), ast.parse(source)
    every = sorted((x for x in ast.walk(tree) if isinstance(x, ast.stmt)), key=lambda x: x.lineno)
    every = [x for x in every if not isinstance(x, ast.FunctionDef | ast.ClassDef)]

    def head(x):
        return (
            [x.test]
            if isinstance(x, ast.If)
            else [x.iter, x.target]
            if isinstance(x, ast.For)
            else [x]
        )

    found, tainted, until = [], set(), 0
    for x in (x for x in every if x.lineno >= line):
        if x.lineno == line or x.lineno <= until or _names(head(x), ast.Load) & tainted:
            found.append(x.lineno)
            tainted |= _names(head(x), ast.Store)
            until = max(until, x.end_lineno)
    updates = [k for k in found[1:] if "# update" in lines[k - 1]]
    loops = [x for x in every if isinstance(x, ast.For) and x.lineno < line <= x.end_lineno]
    is_step = loops and "# update" in lines[line - 1] and "np.outer" not in source
    return frozenset([line] if is_step else [*found[:2], *updates[:1]])


def mutants(seed, each):
    """A third have their rows in order and a zero start, and a third go wrong only past a size."""
    found = []
    for method in TEMPLATES:
        draw, made = random.Random(f"mutants {method} {seed}"), []
        while len(made) < each:
            source = _filled(method, draw, plain=len(made) % 3 != 2)
            node, change = draw.choice(list(_mutations(source)))
            if not _differs(source, _spliced(source, node, change)):
                continue
            words = f"line {node.lineno}: {ast.unparse(node)} -> {change}"
            if len(made) % 3 == 1:
                size = draw.choice(
                    ["n > 32", "n > 64", "n > 128", "n > 256", "d > 8", "d > 16", "d > 32"]
                )
                change, words = (
                    f"({change}) if {size} else ({ast.unparse(node)})",
                    f"{words} if {size}",
                )
            made.append(
                Program(method, _spliced(source, node, change), words, _users(source, node.lineno))
            )
        found.append(made)
    return [program for turn in zip(*found, strict=True) for program in turn]


def outcome(program, report):
    """For a mutant that is caught: "right line", "no line" or "other line". Else the verdict."""
    if report.verdict != "bug" or not program.words:
        return report.verdict
    line = report.bugs[0].line
    return "no line" if line is None else "right line" if line in program.lines else "other line"


def main(seed, mutants_each=42, valid_each=17, only="", unwatched=""):
    from checker.support import InProcess
    from reflin_oracle import check
    from reflin_oracle.checker import _explain, _wiring

    _wiring.open_target, _explain.shrink = InProcess, lambda case, fails, fixed_width: case
    InProcess.watchable = not unwatched
    counts, folder = Counter(), Path(tempfile.mkdtemp(prefix=f"reflin-{seed}-"))
    programs = [*valid(seed, int(valid_each)), *mutants(seed, int(mutants_each))]
    for k, program in enumerate(programs):
        if re.search(only, program.method):
            report = check(program.load(path := folder / f"{k}.py"), program.method)
            kind, found = "mutant" if program.words else "valid", outcome(program, report)
            counts[kind, found] += 1
            line = report.bugs and report.bugs[0].line
            print(
                kind,
                found,
                program.method,
                program.words,
                line,
                path,
                report.reason,
                sep=" | ",
                flush=True,
            )
    print(*sorted(counts.items()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
