"""Gradients as people write them, in every form and precision, and mutants made from them.

A mutant has a fault put into one expression of the source, drawn at random. It is kept if, in
float64 and on random data of its own, it is further from the original than the stated tolerance.
"""

import ast
import itertools
import random
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from reflin_oracle.gradient_checker._check import GradientCheck

DTYPES = {
    "float64": np.float64,
    "float32": np.float32,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
}
# The relative errors that docs/gradients.md says are caught.
STATED = {"float64": 1e-9, "float32": 1e-4, "float16": 0.03, "bfloat16": 0.25}

# Each sets `each`, the terms of the loss, and `slope`, their slopes in the margins m.
MARGIN_LOSSES = {
    "perceptron": "each = maximum(margin - m, 0); slope = where(m <= margin, -1, 0)",
    "hinge": "each = maximum(margin - m, 0); slope = where(m < margin, -1, 0)",
    "squared-hinge": "s = maximum(margin - m, 0); each = s * s; slope = -2 * s",
    "relaxation": "s = maximum(margin - m, 0); each = s * s / N / 2; slope = -s / N",
    "logistic": "each = softplus(margin - m); slope = -1 / (1 + exp(m - margin))",
    "squared-error": "each = (m - margin) * (m - margin); slope = 2 * (m - margin)",
    "huber": "s = maximum(1 - m, 0); each = where(m < -1, -4 * m, s * s);"
    "slope = where(m < -1, -4, -2 * s)",
    "ramp": "each = 1.5 - maximum(1.5 - maximum(1 - m, 0), 0);"
    "slope = where((m < 1) & (m > -0.5), -1, 0)",
}
# Each sets `each`, and D, the slopes in the scores g. H marks the true classes.
SHORTFALLS = "s = (margin + g - total(g * H, 1)[:, None]) * (1 - H)"
JOINT = """
rival = hot(where(H > 0, -inf, g).argmax(1))
s = margin + total(g * (rival - H), 1)
each = maximum(s, 0)
D = where(s[:, None] >= 0, rival - H, 0)
"""
SCORE_LOSSES = {
    "perceptron": JOINT,
    "crammer-singer": JOINT,
    "squared-error": "r = g - (H + other * (1 - H)); each = total(r * r, 1); D = 2 * r",
    "softmax": "z = g - g.max(1)[:, None]; e = exp(z); Z = total(e, 1);"
    "each = log(Z) - total(z * H, 1); D = e / Z[:, None] - H",
    "log-softmax": "L = logsumexp(g); each = L - total(g * H, 1); D = exp(g - L[:, None]) - H",
    "multiclass-hinge": f"{SHORTFALLS}; each = total(maximum(s, 0), 1); on = where(s > 0, 1, 0);"
    "D = on - H * total(on, 1)[:, None]",
    "squared-multiclass": f"{SHORTFALLS}; on = maximum(s, 0); each = total(on * on, 1);"
    "D = 2 * (on - H * total(on, 1)[:, None])",
    "one-against-rest": "T = 2 * H - 1; each = total(maximum(1 - T * g, 0), 1);"
    "D = where(T * g < 1, -T, 0)",
}
# What `check_gradient` is given for those that it does not know by these names.
OWN = {
    "huber": lambda m: -4 * m if m < -1 else max(0, 1 - m) ** 2,
    "ramp": lambda m: min(1.5, max(0, 1 - m)),
    "log-softmax": lambda s, y: np.log(np.exp(s).sum()) - s[y],
    "squared-multiclass": lambda s, y: sum(max(0, 1 + x - s[y]) ** 2 for x in np.delete(s, y)),
    "one-against-rest": lambda s, y: sum(
        max(0, 1 - x if j == y else 1 + x) for j, x in enumerate(s)
    ),
}
# The declaration, and source that sets the value P and the slopes dP.
PENALTIES = {
    None: (None, "P = 0; dP = 0"),
    "ridge": (lambda w, n: 0.5 * (w @ w) / n, "P = total(w * w) * per_n / 2; dP = w * per_n"),
    "lasso": (
        lambda w, n: sum(abs(x) for x in w) / 8,
        "P = total(w * sign(w)) / 8; dP = sign(w) / 8",
    ),
}
SCORES = "g = dot(X, w.T) + b"
BACK = """
value = c * total(each) + l2 * total(w * w) + P
dw = pull * (c * dot(D.T, X) + 2 * l2 * w + dP)
db = pull * c * total(D, 0)
dX = pull * c * (dot(D.reshape(len(X), -1), w.reshape(-1, X.shape[1])) + through_norm)
"""
SCORES_BACK = "value = c * total(each); ds = pull * c * D"
NORMALISED_BACK = """
value = c * total(each) + l2 * total(w * w) + P
da = pull * (c * dot(D, Y) + 2 * l2 * w + dP)
dY = pull * c * (D[:, None] * a + through_norm)
db = -pull * c * D
"""
FISHER = """
between = dot(S_b, w); within = dot(S_w, w); spread = dot(w, within)
J = dot(w, between) / spread
value = c * J
dw = pull * c * 2 * (between - J * within) / spread
dS_b = pull * c * w[:, None] * w / spread
dS_w = -pull * c * J * w[:, None] * w / spread
"""


@dataclass(frozen=True)
class Fault:
    place: int  # among the expressions of the source
    kind: str
    trigger: str  # "always", "rows", "features" or "region"
    start: float

    def __call__(self, x, size, rows, features):
        x = np.asarray(x)
        if (
            x.dtype.kind in "bi"
            or {"rows": rows, "features": features}.get(self.trigger, np.inf) < self.start
        ):
            return x
        wide = x.astype(float)
        last = np.arange(x.size).reshape(x.shape) == x.size - 1
        changed = {
            "stretch": lambda: wide * (1 + size),
            "negate": lambda: -wide,
            "double": lambda: 2 * wide,
            "drop": lambda: 0 * wide,
            "abs": lambda: abs(wide),
            "clip": lambda: wide.clip(-4, 4),
            "truncate": lambda: np.trunc(wide),
            "roll": lambda: np.roll(wide, 1),
            "lose last": lambda: np.where(last, 0, wide),
            "ones": lambda: np.ones_like(wide),
        }[self.kind]()
        if self.trigger == "region":
            changed = np.where(wide * np.sign(self.start) > abs(self.start), changed, wide)
        return changed.astype(x.dtype)


KINDS = ["stretch"] * 3 + [
    "negate",
    "double",
    "drop",
    "abs",
    "clip",
    "truncate",
    "roll",
    "lose last",
    "ones",
]


@dataclass(frozen=True)
class Subject:
    loss: str
    form: str
    precision: str
    autodiff: str | None = None
    classes: int | None = None
    labels: str | None = None
    reduction: str = "sum"
    scale: float = 1
    l2: float = 0
    margin: float | None = None
    penalty: str | None = None
    with_value: bool = False
    fault: Fault | None = None

    @property
    def names(self):
        return self.form.split(",")

    @property
    def floating(self):
        return [name for name in self.names if name not in ("y", "weight")]

    @property
    def wrt(self):
        if self.autodiff:
            return self.floating
        if {"X", "b"} <= set(self.names):
            return ["w", "b"]
        return [name for name in self.names if name in ("a", "w", "s")]

    @property
    def results(self):
        return ["value"] * bool(self.autodiff or self.with_value) + [f"d{k}" for k in self.wrt]

    def source(self):
        if self.loss == "fisher":
            return FISHER
        normalised, on_scores = "a" in self.names, "s" in self.names
        lines = ["g = s" if on_scores else SCORES]
        if self.classes:
            lines += [
                "H = y" if self.labels == "one-hot" else "H = hot(y)",
                SCORE_LOSSES[self.loss],
            ]
        elif normalised:
            lines = ["m = dot(Y, a); w = a * is_weight", MARGIN_LOSSES[self.loss], "D = slope"]
        else:
            t = "2 * y - 1" if self.labels == "01" else "y"
            lines += [f"t = {t}; m = t * g", MARGIN_LOSSES[self.loss], "D = t * slope"]
        if "weight" in self.names:
            lines.append("each = each * weight; D = (D.T * weight).T")
        if self.reduction == "weighted-mean":
            lines.append("c = c / total(weight)")
        if self.loss == "relaxation":
            Z = "Y" if normalised else "X"
            lines.insert(0, f"N = total({Z} * {Z}, 1) + has_bias")
            lines.append(f"through_norm = -2 * (each / N)[:, None] * {Z}")
        if on_scores:
            return "\n".join([*lines, SCORES_BACK])
        return "\n".join(
            [*lines, PENALTIES[self.penalty][1], NORMALISED_BACK if normalised else BACK]
        )

    def formulas(self, precision=None):
        """A function of the arguments and a cotangent. It returns every variable of the source."""
        tree = ast.parse(self.source())
        if self.fault:
            tree = ast.fix_missing_locations(
                _Plant(expressions(tree)[self.fault.place]).visit(tree)
            )
        code, dtype = compile(tree, "subject", "exec"), DTYPES[precision or self.precision]

        def cast(x):
            return np.asarray(x).astype(dtype)

        functions = {
            "dot": lambda A, B: cast(A @ B),
            "total": lambda x, axis=None: cast(np.sum(cast(x), axis)),
            "where": lambda *x: cast(np.where(*x)),
            "maximum": lambda x, y: np.maximum(cast(x), cast(y)),
            "exp": lambda x: np.exp(cast(x)),
            "softplus": lambda x: cast(np.logaddexp(0, np.asarray(x, float))),
            "log": lambda x: np.log(cast(x)),
            "sign": lambda x: np.sign(cast(x)),
            "logsumexp": lambda x: cast(np.logaddexp.reduce(np.asarray(x, float), axis=1)),
            "hot": lambda y: cast(np.eye(self.classes)[y]),
        }

        def run(arguments, pull=1.0):
            given = dict(zip(self.names, map(np.asarray, arguments), strict=True))
            rows, features = np.c_[
                next(given[k] for k in ("X", "Y", "S_w", "s") if k in given)
            ].shape
            margin = (
                self.loss not in ("perceptron", "logistic") if self.margin is None else self.margin
            )
            numbers = {
                "b": 0,
                "through_norm": 0,
                "inf": np.inf,
                "has_bias": {"b", "X"} <= given.keys(),
                "other": -1 if self.labels == "pm1" else 0,
                "per_n": 1 / rows,
                "is_weight": np.arange(features) < features - 1,
                "margin": given["b"] if self.form.startswith("a,Y,b") else margin,
                "c": self.scale / (rows if self.reduction == "mean" else 1),
                "l2": self.l2,
                "pull": pull,
            } | given
            scope = {k: x if k == "y" and x.dtype == int else cast(x) for k, x in numbers.items()}
            scope["fault"] = lambda x: self.fault(x, 2 * STATED[self.precision], rows, features)
            with np.errstate(all="ignore"):
                exec(code, functions, scope)
            return {k: cast(scope[k]) for k in ("value", *(f"d{name}" for name in self.floating))}

        return run

    def in_framework(self, framework):
        """The loss with a backward pass of its own. It answers for the arguments in `wrt`."""
        run = self.formulas()

        def backward(arguments, pull):
            found = run(arguments, pull)
            return [found[f"d{name}"] if name in self.wrt else None for name in self.names]

        return {"jax": _custom_vjp, "torch": _autograd_function}[framework](run, backward)

    def function(self):
        run = self.formulas()

        def gradient(*arguments):
            found = run(arguments)
            return [found[name] for name in self.results]

        return self.in_framework(self.autodiff) if self.autodiff else gradient

    def declared(self):
        names = ("form", "autodiff", "classes", "labels", "reduction", "scale", "l2", "margin")
        options = {name: getattr(self, name) for name in names}
        criterion = OWN.get(self.loss, self.loss)
        return GradientCheck(criterion, penalty=PENALTIES[self.penalty][0], **options)

    def check(self):
        return self.declared().of_function(self.function())

    def arguments(self, rng, n, d):
        X, K = rng.normal(size=(n, d)), self.classes
        t, delta = rng.choice([-1.0, 1], n), rng.normal(size=d)
        known = {
            "w": rng.normal(size=(K, d) if K else d) * 2 / d**0.5,
            "b": rng.uniform(0.5, 2, n)
            if self.form.startswith("a,Y,b")
            else rng.normal(size=K or ()),
            "X": X,
            "y": rng.integers(K, size=n) if K else (t + 1) / 2 if self.labels == "01" else t,
            "a": rng.normal(size=d + 1) * 2 / d**0.5,
            "Y": t[:, None] * np.c_[X, np.ones(n)],
            "S_b": np.outer(delta, delta),
            "S_w": (X.T @ X / n + np.eye(d)) / 4,
            "s": rng.normal(size=(n, K) if K else n) * 2,
            "weight": rng.uniform(0, 2, n),
        }
        if self.labels == "one-hot":
            known["y"] = np.eye(K)[known["y"]]
        return [known[name] for name in self.names]

    def is_wrong(self):
        """Whether on most of some random sets a result is off by more than the stated tolerance."""
        right, mutant = (s.formulas("float64") for s in (replace(self, fault=None), self))
        results = self.results
        rng, off = np.random.default_rng(0), []
        n = int(self.fault.start) + 1 if self.fault.trigger == "rows" else 10
        d = int(self.fault.start) + 1 if self.fault.trigger == "features" else 5
        if n > 32 and "16" in self.precision:  # a right sum of so many terms may be as far off
            results = [k for k in results if k not in ("value", "db")]
        for _ in range(5):
            call = self.arguments(rng, n, d), rng.normal() if self.autodiff else 1.0
            x, y = right(*call), mutant(*call)
            sizes = [(abs(x[k] - y[k]).max(), abs(x[k]).max()) for k in results]
            off.append(any(error > STATED[self.precision] * size for error, size in sizes))
        return sum(off) >= 3


def expressions(tree):
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.BinOp | ast.Call | ast.Name)
        and node not in called
        and not isinstance(getattr(node, "ctx", None), ast.Store)
    ]


class _Plant(ast.NodeTransformer):
    def __init__(self, chosen):
        self.chosen = chosen

    def visit(self, node):
        if node is self.chosen:
            return ast.Call(ast.Name("fault", ast.Load()), [node], [])
        return self.generic_visit(node)


def _custom_vjp(run, backward):
    import jax

    def forward(*arguments):
        return jax.numpy.asarray(run(arguments)["value"]), arguments

    def pull_back(arguments, pull):
        found = zip(backward(arguments, np.asarray(pull)), arguments, strict=True)
        return tuple(None if g is None else jax.numpy.asarray(g.astype(x.dtype)) for g, x in found)

    loss = jax.custom_vjp(lambda *arguments: forward(*arguments)[0])
    loss.defvjp(forward, pull_back)
    return loss


def _autograd_function(run, backward):
    import torch

    def tensor(x):
        return None if x is None else torch.tensor(x.astype(float)).to(getattr(torch, str(x.dtype)))

    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *tensors):
            ctx.arguments = [np.array(x.tolist()) for x in tensors]
            return tensor(run(ctx.arguments)["value"])

        @staticmethod
        def backward(ctx, pull):
            return tuple(map(tensor, backward(ctx.arguments, pull.item())))

    return Loss.apply


def right_subjects(seed, frameworks=(None,)):
    """An endless supply, which goes through the precisions in turn."""
    rng = random.Random(seed)
    for precision in itertools.cycle(DTYPES):
        classes = rng.choice([None, None, None, 2, 3, 4, 5])
        loss = rng.choice([*SCORE_LOSSES, "softmax"] if classes else [*MARGIN_LOSSES, "fisher"])
        common = {
            "precision": precision,
            "autodiff": rng.choice(frameworks),
            "scale": rng.choice([1, 1, 0.5, 3]),
            "with_value": rng.random() < 0.3,
        }
        if loss == "fisher":
            yield Subject(loss, "w,S_b,S_w", **common)
            continue
        forms = ["w,b,X,y", "X,y,w,b", "w,X,y"] + ["s,y"] * (loss != "relaxation")
        if not classes:
            forms += ["a,Y,b"] * 2 if loss == "squared-error" else ["a,Y"]
        form, weighted = rng.choice(forms), rng.random() < 0.4
        labels = [None, "one-hot"] if classes and loss != "squared-error" else ["pm1", "01"]
        takes_margin = loss not in (*OWN, "squared-error", "softmax")
        yield Subject(
            loss,
            form + ",weight" * weighted,
            classes=classes,
            labels=rng.choice(labels) if "y" in form else None,
            reduction=rng.choice(["sum", "mean"] + ["weighted-mean"] * weighted),
            l2=0 if form == "s,y" else rng.choice([0, 1e-4, 0.1]),
            penalty=None if form == "s,y" else rng.choice([None, *PENALTIES]),
            margin=rng.choice([None, None, 0.3, 2]) if takes_margin else None,
            **common,
        )


def wrong_subjects(seed, frameworks=(None,)):
    rng = random.Random(seed)
    for subject in right_subjects(seed + 1, frameworks):
        while not subject.fault or not subject.is_wrong():
            trigger = rng.choice(["always", "always", "rows", "features", "region"])
            start = {
                "always": 0,
                "rows": round(2 ** rng.uniform(3, 6 if subject.loss == "fisher" else 11)),
                "features": round(2 ** rng.uniform(3, 7)),
                "region": rng.choice([-1, 1]) * round(2 ** rng.uniform(-1, 3), 2),
            }[trigger]
            if (subject.loss, trigger) == ("fisher", "rows"):
                continue
            if "s" in subject.names and trigger == "features":
                continue
            place = rng.randrange(len(expressions(ast.parse(subject.source()))))
            subject = replace(subject, fault=Fault(place, rng.choice(KINDS), trigger, start))
        yield subject
