"""Seeded mutants of the plain implementations, and valid combinations of conventions."""

import ast
import copy
import inspect
import random
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from checker import plain

METHODS = [name for name, value in vars(plain).items() if inspect.isfunction(value)]
MUTATIONS_EACH, VALID_EACH = 15, 14
TIES = {
    "mistake": lambda score, label: score * label <= 0,
    "positive": lambda score, label: (score >= 0) != (label > 0),
    "negative": lambda score, label: (score > 0) != (label > 0),
    "margin": lambda score, label: score * label <= 0.5,
}


@dataclass
class How:
    cap: int = 60
    eta: float = 1.0
    decays: bool = False
    shuffled: bool = False
    first: str = "zeros"
    repeats: bool = True  # draws the same numbers on every call
    tie: str = "mistake"
    bias_step: float = 1.0
    margin: float = 1.0
    factor: float = 1.0
    penalty: float = 0.0
    coding: str = "signs"
    pooled: bool = True
    bayes: bool = False
    single: bool = False
    tolerance: float = 0.0
    output: str = "float64"
    rounding = 1e-9
    draw: np.random.Generator = field(default=None, repr=False)

    def steps(self):
        return range(1, self.cap + 1)

    def order(self, n):
        return self.draw.permutation(n) if self.shuffled else range(n)

    def batches(self, n):
        return [[i] for i in self.order(n)] if self.single else [np.array(self.order(n))]

    def start(self, d):
        a = {
            "zeros": np.zeros(d + 1),
            "ones": np.ones(d + 1),
            "axis": np.eye(d + 1)[0],
            "small": self.draw.normal(0, 0.01, d + 1),
            "uniform": self.draw.uniform(-1, 1, d + 1),
        }[self.first]
        return a[:-1], a[-1]

    def margins(self, n):
        return (
            self.draw.uniform(0.5, 1.5, n) if self.first == "uniform" else np.full(n, self.margin)
        )

    def is_wrong(self, score, label):
        return TIES[self.tie](score, label)

    def is_solved(self, margins, e):
        return np.abs(e).max() < self.tolerance if self.tolerance else (margins > 1e-9).all()

    def rate(self, epoch):
        return self.eta / epoch if self.decays else self.eta

    def descent_rate(self, X):
        return 0.05 * self.eta if self.single else self.eta / (len(X) + (X * X).sum())

    def ridge(self, d):
        return self.penalty * np.eye(d + 1)

    def targets(self, t):
        shares = np.where(t > 0, (t > 0).mean(), (t < 0).mean())
        return {"signs": t, "01": (t + 1) / 2, "balanced": t / shares}[self.coding]

    def share(self, t, label):
        return 1 if self.pooled else 1 / (t == label).sum()

    def prior(self, t):
        odds = np.log((t > 0).sum() / (t < 0).sum())
        return self.bayes * odds / (len(t) - 2 if self.pooled else 2)

    def __str__(self):
        changed = {k: v for k, v in vars(self).items() if v != getattr(How, k, v)}
        return " ".join(f"{k}={v}" for k, v in changed.items())


def configured(function, how):
    shared = np.random.default_rng(7)

    def fit(X, t):
        draw = np.random.default_rng(7) if how.repeats else shared
        result = function(X, t, replace(how, draw=draw))
        if result is None or how.output == "float64":
            return result
        if how.output == "unit":
            return tuple(v / (np.linalg.norm(result[0]) or 1) for v in result)
        return tuple(np.float32(v) if how.output == "float32" else np.round(v, 4) for v in result)

    return fit


RANDOMNESS = {"shuffled": [False, True], "repeats": [True, False]}
FIXED_STEP = {
    **RANDOMNESS,
    "cap": [20, 60, 150],
    "eta": [1.0, 0.5, 0.1, 0.01, 0.37],
    "decays": [False, False, True],
    "first": ["zeros", "zeros", "ones", "axis", "small", "uniform"],
    "tie": list(TIES),
    "bias_step": [1.0, 1.0, 0.5, 2.0],
}
CODINGS = ["signs", "01", "balanced"]
CONVENTIONS = {
    "perceptron": FIXED_STEP,
    "batch_perceptron": FIXED_STEP,
    "dual_perceptron": FIXED_STEP,
    "variable_step_perceptron": {
        **{name: FIXED_STEP[name] for name in ("shuffled", "repeats", "cap", "first")},
        "factor": [1.0, 1.5, 0.7, 1.23, 2.0],
        "margin": [1.0, 0.5, 0.03],
    },
    "least_squares": {**RANDOMNESS, "penalty": [0.0, 1e-6, 0.03, 2.0], "coding": CODINGS},
    "least_squares_descent": {
        **RANDOMNESS,
        "cap": [40, 100],
        "eta": [1.0, 0.3],
        "first": ["zeros", "small", "uniform"],
        "single": [False, True],
        "coding": CODINGS,
    },
    "ho_kashyap": {
        "repeats": [True, False],
        "cap": [50, 300],
        "first": ["zeros", "zeros", "uniform"],
        "margin": [1.0, 0.1],
        "factor": [0.5, 1.0, 0.15, 0.83],
        "tolerance": [0.0, 0.0, 1e-3],
    },
    "fisher": {
        **RANDOMNESS,
        "penalty": [0.0, 0.0, 1e-6, 0.02],
        "pooled": [True, False],
        "bayes": [False, True],
    },
}


@cache
def valid(seed=""):
    """By name: the method and the function."""
    found = {}
    for name in METHODS:
        draw, hows = random.Random(name + seed), {}
        options = CONVENTIONS[name] | {"output": ["float64", "float64", "float32", "printed"]}
        options["output"] += ["unit"] * (CONVENTIONS[name] is FIXED_STEP or name == "fisher")
        while len(hows) < VALID_EACH:
            how = How(**{key: draw.choice(values) for key, values in options.items()})
            hows[f"{name}: {how}"] = name.replace("_", "-"), configured(getattr(plain, name), how)
        found |= hows
    return found


SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
COMPARISONS = {ast.Gt: ast.Lt, ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Eq: ast.NotEq}
NAMES = {
    "mean": "sum",
    "sum": "mean",
    "all": "any",
    "abs": "sign",
    "zeros": "ones",
    "ones": "zeros",
}


def _changes(node):
    """What may stand in a node's place, as source."""
    text = ast.unparse(node)
    if isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
        yield ast.unparse(ast.BinOp(node.left, SWAPS[type(node.op)](), node.right))
        yield from map(ast.unparse, (node.left, node.right))
    if isinstance(node, ast.Compare):
        yield ast.unparse(
            ast.Compare(node.left, [COMPARISONS[type(node.ops[0])]()], node.comparators)
        )
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield from (str(node.value + 1), str(node.value - 1))
    if isinstance(node, ast.Attribute) and node.attr in NAMES:
        yield ast.unparse(ast.Attribute(node.value, NAMES[node.attr]))
    if text == "i" and isinstance(node.ctx, ast.Load):
        yield from ("i - 1", "0")
    if text in ("how.order(n)", "how.batches(n)"):
        yield from (text.replace("(n)", "(n - 1)"), text.replace("(n)", "(n // 2)"))
    if text == "how.order(n)":
        yield f"[k for k in {text} if k]"
    if text == "how.steps()":
        yield f"{text}[:1]"
    if text in ("X[i]", "X[i, :d]", "X[wrong]", "X[rows]"):
        yield f"{text} * (np.arange(X.shape[1]) < X.shape[1] - 1)"


def _mutations(name):
    tree = ast.parse(inspect.getsource(getattr(plain, name)))
    expressions = [k for k, node in enumerate(ast.walk(tree)) if isinstance(node, ast.expr)]
    for k in expressions:
        for change in _changes(list(ast.walk(tree))[k]):
            mutated = copy.deepcopy(tree)
            node = list(ast.walk(mutated))[k]
            words = f"{node.lineno}.{node.col_offset} {ast.unparse(node)} -> {change}"
            new = ast.parse(change, mode="eval").body
            node.__class__, node.__dict__ = type(new), vars(new)
            namespace = {"np": np}
            exec(ast.unparse(mutated), namespace)
            yield words, namespace[name]


def _differs(original, mutant):
    """On decimal data that the checker never sees. One that cannot run at all is no mutant."""
    draw, outcomes = np.random.default_rng(0), []
    for n, d, gap in [(6, 2, 0.5), (9, 2, 0.2), (12, 3, 0.3), (12, 3, -0.5), (30, 4, 0.1)]:
        X, t = draw.normal(size=(n, d)).round(2), np.resize([1, -1, 1], n)
        X[:, 0] = (t * (gap + np.abs(X[:, 0]) ** 3) + 0.7).round(2)
        try:
            with np.errstate(all="ignore"):
                one, other = (np.hstack(f(X.copy(), t) or [np.inf]) for f in (original, mutant))
            runs = other.shape in ((1,), (d + 1,)) and not np.isnan(other).all()
            outcomes.append(runs and (one.shape != other.shape or not np.allclose(one, other)))
        except Exception:
            outcomes.append(False)
    return any(outcomes)


def _from_size(original, mutant, axis, size):
    return lambda X, t: (mutant if X.shape[axis] > size else original)(X, t)


@cache
def mutants(seed=""):
    """By name: the method and the function. Each mutation comes plain, sized and random."""
    found = {}
    for name in METHODS:
        draw, original = random.Random(name + seed), getattr(plain, name)
        usual = How(cap=100, factor=0.5) if name == "ho_kashyap" else How()
        right, mutations = configured(original, usual), list(_mutations(name))
        draw.shuffle(mutations)
        living = (m for m in mutations if _differs(right, configured(m[1], usual)))
        for (words, mutant), _ in zip(living, range(MUTATIONS_EACH), strict=False):
            axis, size = draw.choice(
                [(0, 32), (0, 64), (0, 128), (0, 256), (1, 8), (1, 16), (1, 32)]
            )
            shuffled, first = draw.choice([(True, "zeros"), (False, "uniform"), (True, "uniform")])
            shuffled |= name in ("dual_perceptron", "least_squares", "fisher")
            first = "uniform" if name in ("batch_perceptron", "ho_kashyap") else first
            chance = replace(usual, shuffled=shuffled, first=first, repeats=draw.random() < 0.5)
            if name.endswith("perceptron"):
                chance.eta = draw.choice([1.0, 0.1, 0.01])
            forms = {
                "plain": configured(mutant, usual),
                f"past {size} {('rows', 'features')[axis]}": _from_size(
                    right, configured(mutant, usual), axis, size
                ),
                "random": configured(mutant, chance),
            }
            for form, fit in forms.items():
                found[f"{name} {words}, {form}"] = name.replace("_", "-"), fit
    return found
