"""Each route through the tuned code, on data that is large, wide or sparse enough to take it.

A twin sees only a few dozen rows. The implementation gets them among absent rows, or many times
over, which the twin counts as weights.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import textbook
from .._exact import vector
from ..textbook._kernels import kernel_matrix
from ._claims import Claim, Fit, Outcome, close

ROWS, COLUMNS = 60, 40
SOME, MANY = 200, 900  # copies: enough for the quick factorisation, and for the kernels on pixels
STEPS = 3


def _table(largest: int, rows: int = ROWS, columns: int = COLUMNS) -> np.ndarray:
    """Whole numbers, with a constant column, a dependent one, and one that nearly is."""
    X = np.random.default_rng(largest).integers(0, largest + 1, (rows, columns))
    X[:, 0], X[:, 1], X[:, 2] = 1, X[:, 3] + X[:, 4], X[:, 5] + X[:, 6] + X[:, 2] % 2
    return X


# The bias decides many visits only if the entries are small.
SMALL, PIXELS, WIDE = _table(2), _table(127), _table(3, 9, 260)
THREE = np.arange(ROWS) % 3
TWO = np.where(THREE == 1, 1, -1)


def routes(fit: Fit) -> Iterator[Claim]:
    options: Any
    kernel = {"gamma": 2**-6, "keep": "average"}
    for name, X, copies, method, options in [
        ("many pixels", SMALL, MANY, "perceptron", {}),
        ("many pixels", SMALL, MANY, "batch-perceptron", {}),
        ("many floats", SMALL / 2, MANY, "perceptron", {"bias": False}),
        ("many floats", SMALL / 2, MANY, "perceptron", {}),
        ("floats", SMALL / 2, SOME, "variable-step-perceptron", {}),
        ("floats", SMALL / 2, SOME, "least-squares-descent", {}),
        ("pixels", SMALL, 20, "dual-perceptron", {}),
        ("pixels", SMALL, 20, "dual-perceptron", {"kernel": "poly"} | kernel),
        ("floats", SMALL / 2, 20, "dual-perceptron", {"kernel": "rbf"} | kernel),
        ("sparse rows", SMALL, 2, "perceptron", {"sparse": True, "keep": "pocket"}),
        ("sparse rows", SMALL, 2, "batch-perceptron", {"sparse": True}),
        ("the reference", SMALL, 2, "perceptron", {"backend": "dense"}),
    ]:
        own = _for_twin(options) | {"max_steps": STEPS}
        twin = _twin(method)(X, TWO, **own)
        run = _among_absent_rows(fit, method, X, TWO, copies, options)
        yield _agrees(f"{name}: {method}", options, X, run, [twin])
    for options in {"keep": "average"}, {"sparse": True}:
        twins = textbook.joint_perceptron(SMALL, THREE, max_steps=STEPS, **_for_twin(options))
        run = _among_absent_rows(
            fit, "perceptron", SMALL, THREE, 2, options | {"multiclass": "joint"}
        )
        yield _agrees("the joint rule", options, SMALL, run, twins)
    yield from _factorised(fit)
    yield from _ties(fit)


def _factorised(fit: Fit) -> Iterator[Claim]:
    ridge, shrunk = {"ridge": 0.5}, {"shrinkage": 0.25}
    for name, X, copies, method, options in [
        ("many pixels", PIXELS, MANY, "least-squares", {}),
        ("pixels", PIXELS, SOME, "fisher", {}),
        ("pixels over 255", PIXELS[:, 2:] / 255, SOME + 20, "fisher", {}),
        ("floats", PIXELS - 0.5, SOME, "fisher", {}),
        ("floats", PIXELS - 0.5, SOME, "least-squares", {"ridge": 2.0**16, "bias": False}),
        ("wide rows", WIDE, 1, "least-squares", ridge | {"penalise_bias": True}),
        ("wide rows", WIDE, 1, "fisher", shrunk),
        (
            "sparse rows",
            SMALL[:, :8],
            2,
            "least-squares",
            ridge | {"sparse": True, "penalise_bias": True},
        ),
        ("sparse rows", SMALL[:, :8], 2, "fisher", shrunk | {"sparse": True}),
    ]:
        t = TWO[: len(X)]
        twin = _twin(method)(X, t, sample_weight=[copies] * len(X), **_for_twin(options))
        run = fit(method, np.tile(X, (copies, 1)), np.tile(t, copies), probe=X, **options)
        yield _agrees(f"{name}: {method}", options, X, run, [twin])


def _ties(fit: Fit) -> Iterator[Claim]:
    X, probe = np.eye(3), np.zeros((1, 3))
    two = fit("perceptron", X, [1, -1, -1], bias=False, probe=probe)
    three = fit("perceptron", X, [0, 1, 2], bias=False, trace=False, probe=probe)
    holds = not (two.scores.any() or three.scores.any()) and [*two.predicted, *three.predicted] == [
        1,
        0,
    ]
    yield Claim(
        "exact", "a score of 0 is positive, and of more classes the first wins a tie", holds
    )

    run = fit(
        "perceptron", SMALL, THREE, multiclass="ovo", trace=False, max_steps=STEPS, probe=SMALL
    )
    votes = np.zeros((ROWS, 3), int)
    for low, high in (0, 1), (0, 2), (1, 2):
        rows = np.isin(THREE, (low, high))
        twin = textbook.perceptron(
            SMALL[rows], np.where(THREE[rows] == high, 1, -1), max_steps=STEPS
        )
        votes[np.arange(ROWS), np.where(_scores(SMALL, twin) >= 0, high, low)] += 1
    yield Claim(
        "exact", "pairs: the most votes win", bool(np.all(run.predicted == votes.argmax(axis=1)))
    )

    run, other = fit("fisher", SMALL[:, :8], TWO), textbook.fisher(SMALL[1:, :8], TWO[1:])
    yield Claim(
        "counterexample",
        "a twin that lacks one row gives another answer",
        not close(run.a, other.a),
    )


def _twin(method: str) -> Any:
    return getattr(textbook, method.replace("-", "_"))


def _for_twin(options: dict[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in options.items() if name not in ("sparse", "backend")}


def _among_absent_rows(
    fit: Fit, method: str, X: np.ndarray, t: np.ndarray, copies: int, options: dict[str, Any]
) -> Outcome:
    present = np.arange(ROWS * copies) % copies == copies - 1
    rows, labels = np.tile(X[::-1], (copies, 1)), np.tile(t, copies)
    rows[present], labels[present] = X, t
    run = {"sample_weight": present, "max_steps": STEPS, "trace": False, "probe": X}
    return fit(method, rows, labels, **run, **options)


def _scores(X: np.ndarray, twin: textbook.Run) -> np.ndarray:
    return X @ np.array(twin.weights, float) + float(twin.bias)


def _agrees(text: str, options: dict[str, Any], X: np.ndarray, run: Outcome, twins: Any) -> Claim:
    if kernel := options.get("kernel"):
        X = np.array(kernel_matrix(X, kernel, gamma=options["gamma"]), float)
    scores = np.concatenate([_scores(X, twin) for twin in twins])
    agrees = {
        "the status": run.status == twins[0].status,
        "updates": run.updates == twins[0].updates * len(twins),
        "a": bool(kernel) or close(run.a, sum((twin.a for twin in twins), ())),
        "the scores": close(vector(run.scores.T.ravel()), vector(scores)),
    }
    faults = [f"{name} differs" for name, same in agrees.items() if not same]
    words = [text, *(f"{name}={x}" for name, x in _for_twin(options).items())]
    return Claim("rounded", ", ".join(words), not faults, objection=", ".join(faults) or None)
