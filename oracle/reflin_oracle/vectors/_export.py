"""Builds the test vectors from the textbook twins and the hard cases, and writes them out."""

import csv
import io
import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np

from .. import textbook
from ..proofs._separability import separability
from ._hard import hard_cases

FORMAT, VERSION = "reflin-vectors", 1
PERCEPTRONS = (
    "perceptron",
    "batch-perceptron",
    "dual-perceptron",
    "kernel-perceptron",
    "joint-perceptron",
)
TWINS = {"kernel-perceptron": "dual-perceptron", "widrow-hoff": "least-squares-descent"}

COMPARE = {
    "exact": "Equal as numbers. On this input float64 arithmetic makes no rounding error.",
    "close": "Each weight times its column's largest |x| (1 for the bias) is within `tolerance` "
    "of the expected one, relative to the largest such product.",
    "direction": "As `close`, after scaling your weights and bias by one positive number.",
    "verdict": "Never the opposite of `separable`. A run that reaches its cap is undecided, "
    "which is allowed. Weights that come with a claim to separate must give every t·score > 0.",
    "error": "The input is refused, for the reason in `cause`.",
}

THREE = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
LINE = [[1], [2], [4], [5]], [-1, -1, 1, 1]
OUTLIER = [[0], [1], [2], [9]], [-1, -1, 1, 1]
XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [-1, 1, 1, -1]
OVERLAP = [[1], [2], [3], [5], [4], [6]], [-1, -1, -1, 1, 1, -1]
BANDS = [[-3, 1], [-2, 0], [0, 1], [0, -1], [2, 0], [3, 1]], [0, 0, 1, 1, 2, 2]
UNEQUAL = [[4, 0], [8, 2], [5, 3], [0, 0], [0, 4], [1, 1], [1, 5], [2, 2]], [1, 1, 1] + [-1] * 5
THREE_CLOUDS = [*UNEQUAL[0], [-3, 6], [-1, 8], [-4, 9], [-2, 5]], [0] * 3 + [1] * 5 + [2] * 4

# An id keeps its input and its answer for ever: add cases, and change none.
BASIC: list[tuple[str, str, Any, dict[str, Any], str]] = [
    ("perceptron_three", "perceptron", THREE, {}, "Seven corrections, with the rows in order."),
    ("perceptron_tie", "perceptron", ([[0], [1]], [-1, 1]), {}, "A score of 0 is a mistake."),
    ("perceptron_plateau", "perceptron", ([[2], [4]], [-1, 1]), {}, "The loss stalls on the way."),
    ("perceptron_margin", "perceptron", THREE, {"margin": 2}, "A margin forces more corrections."),
    ("perceptron_restart", "perceptron", UNEQUAL, {"order": "restart"}, "Restarts at row 0."),
    ("perceptron_half_rate", "perceptron", THREE, {"rate": 0.5}, "The rate only scales the path."),
    ("batch_three", "batch-perceptron", THREE, {}, "A step sums all the mistakes."),
    ("dual_three", "dual-perceptron", THREE, {}, "The dual makes the primal's corrections."),
    ("variable_three", "variable-step-perceptron", THREE, {}, "Each step reaches the margin."),
    ("variable_over", "variable-step-perceptron", LINE, {"rate": 1.5}, "Each step overshoots."),
    ("mse_line", "least-squares", LINE, {}, "One feature."),
    ("mse_outlier", "least-squares", OUTLIER, {}, "Separable, yet least squares misses a sample."),
    ("mse_balanced", "least-squares", UNEQUAL, {"targets": "balanced"}, "Fisher's direction."),
    (
        "mse_ridge",
        "least-squares",
        UNEQUAL,
        {"ridge": 1, "penalise_bias": True},
        "The ridge covers the bias too.",
    ),
    ("mse_ridge_free_bias", "least-squares", UNEQUAL, {"ridge": 1}, "The ridge spares the bias."),
    (
        "descent_three_steps",
        "least-squares-descent",
        LINE,
        {"rate": 0.015625, "max_steps": 3},
        "The step is the rate times Yᵀ(Ya − b), with no 2 and no 1/n.",
    ),
    ("hk_outlier", "ho-kashyap", OUTLIER, {}, "b must rise before the data is separated."),
    ("fisher_line", "fisher", LINE, {}, "One feature, and a threshold far from 0."),
    ("fisher_scatter", "fisher", UNEQUAL, {}, "Scatter matrices are summed."),
    ("fisher_covariance", "fisher", UNEQUAL, {"pool": "covariance"}, "Covariances are summed."),
    (
        "perceptron_no_bias",
        "perceptron",
        ([[3, 1], [1, 2]], [1, -1]),
        {"bias": False},
        "w0 stays 0.",
    ),
    (
        "perceptron_pocket",
        "perceptron",
        OVERLAP,
        {"keep": "pocket", "max_steps": 5},
        "The pocket is tested after each correction, and the latest wins a tie.",
    ),
    ("hk_targets", "ho-kashyap", OUTLIER, {"targets": [1, 2, 1, 4]}, "b starts where it is told."),
    (
        "kernel_xor",
        "kernel-perceptron",
        XOR,
        {"kernel": "poly", "degree": 2, "gamma": 1},
        "The kernel (x·z + 1)² solves XOR, with no separate bias.",
    ),
    (
        "kernel_rbf",
        "kernel-perceptron",
        OVERLAP,
        {"kernel": "rbf", "gamma": 0.5},
        "The Gaussian kernel separates any distinct samples.",
    ),
    *(
        (
            f"joint_bands_{k}",
            "joint-perceptron",
            BANDS,
            {"discriminant": k},
            "The middle class cannot be separated from the rest, but the joint rule converges.",
        )
        for k in range(3)
    ),
    *(
        (
            f"fisher_classes_{threshold}_{k}",
            "fisher",
            THREE_CLOUDS,
            {"threshold": threshold, "discriminant": k},
            "Three classes pool one scatter, and each has a discriminant.",
        )
        for threshold in ("midpoint", "bayes")
        for k in range(3)
    ),
    (
        "widrow_hoff_two_passes",
        "widrow-hoff",
        LINE,
        {"order": "cyclic", "rate": 0.03125, "max_steps": 2},
        "Each sample meets the weights that the one before has left.",
    ),
]
TOLERANCE = 1e-9
SINGLE, LOOSEST = 2.0**-23, 1e-2  # float32's precision, and the loosest tolerance that tells much


def _expected(method: str, X: Any, t: Any, options: dict[str, Any]) -> dict[str, Any]:
    twin = getattr(textbook, TWINS.get(method, method).replace("-", "_"))
    twin = textbook.fisher_multiclass if method == "fisher" and "discriminant" in options else twin
    run: Any = twin(X, t, **{name: x for name, x in options.items() if name != "discriminant"})
    run = run[options["discriminant"]] if "discriminant" in options else run
    expected = {
        "weights": [float(v) for v in run.weights],
        "bias": float(run.bias),
        "exact": [str(v) for v in run.a],
        "status": run.status,
    }
    if "perceptron" in method:
        expected |= {"steps": run.steps, "updates": run.updates}
    return expected | ({"counts": list(run.counts)} if run.counts else {})


def _vector(name: str, method: str, X: Any, t: Any, options: Any, purpose: str) -> dict[str, Any]:
    return {"id": name, "method": method, "purpose": purpose, "X": X, "t": t, "options": options}


def _solved(vector: dict[str, Any], method: str) -> dict[str, Any]:
    expected = _expected(method, vector["X"], vector["t"], vector["options"])
    if method in PERCEPTRONS:
        # Past 2⁵³ a score is rounded, so the path is not promised.
        largest = max(abs(v) for row in vector["X"] for v in row)
        if largest**2 * max(expected["updates"], 1) < 2**53:
            return {"expected": expected, "compare": "exact"}
        return _verdict(vector)
    is_scaled = method == "fisher" and "discriminant" not in vector["options"]
    compare = "direction" if is_scaled else "close"
    return {"expected": expected, "compare": compare, "tolerance": TOLERANCE}


def _in_float32(vector: dict[str, Any]) -> dict[str, Any]:
    """The tolerance for a port in float32, where such a port can be held to the weights at all."""
    if vector["compare"] not in ("exact", "close", "direction"):
        return {}
    X = np.array(vector["X"], float)
    if not (np.abs(X) < 2**30).all() or (X.astype(np.float32) != X).any():
        return {}
    A = np.column_stack([X, np.ones(len(X))])
    if vector["compare"] == "exact":  # while every score is a whole number of 24 bits
        is_whole = not (X % 1).any() and vector["options"].get("kernel") != "rbf"
        fits = (A * A).sum(axis=1).max() * vector["expected"]["updates"] < 2**24
        return {"tolerance_float32": 0} if is_whole and fits else {}
    # Forming the normal equations, or the scatter, squares the condition number.
    loss = SINGLE * len(X) * np.linalg.cond(A / np.maximum(np.abs(A).max(axis=0), 1e-300)) ** 2
    tolerance = 10.0 ** np.ceil(np.log10(min(max(loss, 1e-5), 1)))
    return {"tolerance_float32": float(tolerance)} if tolerance <= LOOSEST else {}


def _verdict(vector: dict[str, Any]) -> dict[str, Any]:
    separable = separability(vector["X"], vector["t"]).separable
    return {"expected": {"separable": separable}, "compare": "verdict"}


def _vectors() -> Iterator[dict[str, Any]]:
    for name, method, (X, t), options, purpose in BASIC:
        vector = _vector(name, method, X, t, options, purpose)
        yield vector | {"hard": False} | _solved(vector, method)
    for name, case in hard_cases().items():
        method = case["method"]
        if method == "load":  # about reading files, not about a method
            continue
        vector = _vector(name, method, case["X"], case["y"], case.get("params", {}), case["why"])
        vector |= {"hard": True} | ({"dtype": case["dtype"]} if "dtype" in case else {})
        if case["expected"]["what"] == "error":
            yield vector | {"expected": {"cause": case["expected"]["cause"]}, "compare": "error"}
        elif method in ("ho-kashyap", "variable-step-perceptron"):
            yield vector | _verdict(vector)
        elif method == "least-squares-descent":  # its limit, which takes far more than the cap
            yield vector | _solved(vector, "least-squares") | {"options": {"max_steps": None}}
        else:
            if "priors" in vector["options"]:
                vector["options"] = {"threshold": "bayes", **vector["options"]}
            yield vector | _solved(vector, method)


def _csv(header: list[str], rows: Iterator[list[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([header, *rows])
    return text.getvalue()


def export() -> dict[str, str]:
    """The text of each file, by its relative path."""
    vectors = [vector | _in_float32(vector) for vector in _vectors()]
    head = json.dumps({"format": FORMAT, "version": VERSION, "compare": COMPARE}, indent=1)
    body = ",\n".join(f"  {json.dumps(vector, allow_nan=False)}" for vector in vectors)
    texts = {
        "vectors.json": f'{head[:-2]},\n "cases": [\n{body}\n ]\n}}\n',
        "schema.json": files(__package__).joinpath("schema.json").read_text(encoding="utf-8"),
        "index.csv": _csv(
            [
                "version",
                "id",
                "method",
                "hard",
                "compare",
                "tolerance",
                "options",
                "purpose",
                "tolerance_float32",
            ],
            (
                [
                    *(VERSION, v["id"], v["method"], int(v["hard"]), v["compare"]),
                    v.get("tolerance", ""),
                    " ".join(f"{k}={json.dumps(value)}" for k, value in v["options"].items()),
                    v["purpose"],
                    v.get("tolerance_float32", ""),
                ]
                for v in vectors
            ),
        ),
        "expected.csv": _csv(["id", "quantity", "value", "exact"], _expected_rows(vectors)),
    }
    for v in vectors:
        header = [*(f"x{j + 1}" for j in range(len(v["X"][0]))), "t"]
        rows = ([*x, label] for x, label in zip(v["X"], v["t"], strict=True))
        texts[f"inputs/{v['id']}.csv"] = _csv(header, rows)
    return texts


def _expected_rows(vectors: list[dict[str, Any]]) -> Iterator[list[Any]]:
    for vector in vectors:
        name, expected = vector["id"], vector["expected"]
        if "exact" in expected:
            for j, value in enumerate(expected["weights"]):
                yield [name, f"w{j + 1}", value, expected["exact"][j]]
            yield [name, "w0", expected["bias"], expected["exact"][-1]]
        for j, count in enumerate(expected.get("counts", [])):
            yield [name, f"count{j + 1}", count, ""]
        for key in ("status", "steps", "updates", "separable", "cause"):
            if key in expected:
                value = expected[key]
                yield [name, key, int(value) if isinstance(value, bool) else value, ""]
