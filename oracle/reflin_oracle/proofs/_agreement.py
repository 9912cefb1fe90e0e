"""One comparison of a fit with its twin, which serves every method, option and route."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import textbook
from .._exact import normalised_samples
from ..textbook import Run
from ..textbook._kernels import kernel_matrix
from ._claims import HOW, TOLERANCE, Claim, Fit, Outcome, close, exact, refuses, scatter

DIRECT = ("least-squares", "fisher")
DIGITS, STEP = 16, TOLERANCE**3


@dataclass(frozen=True)
class Case:
    """A claim that a method does what its twin does. A data set is X, t and perhaps more options.

    Besides the method's own and `HOW` to run it, there are three:
        copies: the fit gets each row so many times. A direct method's twin has that as a weight,
            and for any other method all the copies but one are absent.
        loses: the digits that the data must cost, and of which the fit must warn.
        as_if: options that only the twin gets. If the whole case has them, the two must differ.
    """

    method: str
    data_sets: list[Any]
    options: dict[str, Any]
    title: str = ""

    @property
    def text(self) -> str:
        shown = [k if np.ndim(x) or k == "along" else f"{k}={x}" for k, x in self.options.items()]
        return f"{self.title}: " * bool(self.title) + ", ".join([self.method, *shown])

    def __call__(self, fit: Fit) -> Iterator[Claim]:
        cap, faults = {} if self.method in DIRECT else {"max_steps": 25}, []
        for k, (X, t, *more) in enumerate(self.data_sets, 1):
            options = cap | self.options | dict(*more)
            agrees = _comparison(fit, self.method, np.array(X, float), np.array(t), **options)
            faults += [f"{name} differs on data set {k}" for name, same in agrees if not same]
        basis = "counterexample" if "as_if" in self.options else "rounded"
        holds = bool(faults) == (basis == "counterexample")
        yield Claim(basis, self.text, holds, objection=None if holds else "; ".join(faults[:3]))


def twins(method: str, X: Any, t: Any, multiclass: Any = "ovr", **options: Any) -> list[Run]:
    """The textbook's run for each discriminant."""
    twin, t, classes = getattr(textbook, method.replace("-", "_")), np.array(t), np.unique(t)
    if multiclass == "ovo":
        runs, s = [], options.get("sample_weight")
        for rows in (np.isin(t, pair) for pair in itertools.combinations(classes, 2)):
            own = options if s is None else options | {"sample_weight": np.array(s)[rows]}
            runs += twins(method, X[rows], t[rows], **own)
        return runs
    if multiclass == "joint":
        return list(textbook.joint_perceptron(X, t, **options))
    if method == "fisher" and len(classes) > 2:
        return list(textbook.fisher_multiclass(X, t, **options))
    return [twin(X, np.where(t == k, 1, -1), **options) for k in classes[len(classes) == 2 :]]


def _comparison(
    fit: Fit, method: str, X: Any, t: Any, copies: int = 1, loses: int = 0, **options: Any
) -> Iterator[tuple[str, Any]]:
    """Each thing that must agree, and whether it does."""
    as_if, s = options.pop("as_if", {}), np.array(options.get("sample_weight", np.ones(len(t))))
    own = {name: x for name, x in options.items() if name not in HOW} | as_if
    present = np.isin(np.arange(copies * len(t)), np.linspace(0, copies * len(t) - 1, len(t)) // 1)
    if copies > 1 and method in DIRECT:
        options["sample_weight"], own["sample_weight"] = np.repeat(s, copies), (s := s * copies)
    elif copies > 1:
        options["sample_weight"] = np.repeat(s, copies) * present
    data = method, np.repeat(X, copies, axis=0), np.repeat(t, copies)
    if loses == DIGITS:
        yield "the refusal", refuses("no digit", fit, *data, **options)
        return
    kernel = {name: own[name] for name in ("kernel", "degree", "gamma", "coef0") if name in own}
    probe = X if kernel else np.r_[X, 0 * X[:1]]  # at the origin, scores with no bias are tied
    run = fit(*data, probe=probe, **options)
    if own.pop("seed", None) is not None:
        own["orders"] = run.uses["orders"]
    runs = twins(method, X, t, **own)

    yield "the status", run.status == ", ".join(twin.status for twin in runs)
    for name in "steps", "updates":
        yield name, getattr(run, name) == sum(getattr(twin, name) for twin in runs)
    yield "the rank", np.all(np.ravel(run.model.rank) == [twin.rank for twin in runs])
    if method in ("dual-perceptron", "ho-kashyap"):
        found = np.atleast_2d(run.model.counts if runs[0].counts else run.model.targets)
        right = [twin.counts or twin.history[-1].b for twin in runs]
        yield "a row's count or target", close(found[:, present], right)
        yield "an absent row's", not found[:, ~present].any()
    lost = re.search(rf"(\d+) of \w+ {DIGITS} digits", run.warnings)
    yield "the warning", abs(int(lost[1]) - loses) <= 1 if lost else not loses

    A, tolerance = np.array([x.a for x in runs], float), max(TOLERANCE, 10 ** (loses + 2 - DIGITS))
    Z = np.c_[np.array(kernel_matrix(X, **kernel) if kernel else probe, float), np.ones(len(probe))]
    if not kernel:
        found, units = np.atleast_2d(run.a), abs(Z).max(axis=0)
        yield "w", close(found[:, :-1], A[:, :-1], tolerance=tolerance)
        yield "a, in the units of X", close(found * units, A * units, tolerance=tolerance)
    if along := options.get("along"):
        moved = {name: exact(own.get(name, X)) + STEP * exact(x) for name, x in along.items()}
        rise = exact([x.a for x in twins(method, t=t, **own | moved)]) - [x.a for x in runs]
        yield "the derivative", close(np.atleast_2d(run.uses["slopes"]), rise / STEP)
    if options.get("trace", method not in DIRECT):
        yield from _along_the_path(method, X, t, s, own, run, runs[0])
    if "diverged" in run.status:
        return
    scores, sizes = run.uses["scores"].reshape(len(Z), -1), abs(Z) @ abs(A.T)
    yield "a score", close(scores, Z @ A.T, sizes, tolerance)
    winners = _winners(scores, len(set(t)), own.get("multiclass"))
    yield "a prediction", np.array_equal(run.uses["classes"], np.unique(t)[winners])
    if method == "fisher" and len(runs) == 1:
        projection = Z[:, :-1] @ A[:, :-1].T
        yield "the projection", close(run.uses["projection"], projection, sizes, tolerance)
    if own.get("threshold") == "bayes" and "pool" not in own:
        logits = scores if len(runs) > 1 else np.c_[0 * scores, scores]
        certain = not (scatter(X, t)[0] @ runs[-1].weights).any()  # no scatter, so no doubt
        divisor = 1e300 if certain else s.sum() - own.get("ddof", len(set(t)))
        odds = np.exp(divisor * (logits - logits.max(axis=1, keepdims=True)))
        yield "the posterior", close(run.uses["posterior"], odds / odds.sum(axis=1, keepdims=True))


def _winners(scores: np.ndarray, K: int, multiclass: str | None) -> np.ndarray:
    """A score of 0 is positive, the most votes win among pairs, and the first class wins a tie."""
    if K > 2 and multiclass != "ovo":
        return scores.argmax(axis=1)
    low, high = np.transpose(list(itertools.combinations(range(K), 2)))
    return np.eye(K)[np.where(scores >= 0, high, low)].sum(axis=1).argmax(axis=1)


def _along_the_path(
    method: str, X: Any, t: Any, s: Any, options: dict[str, Any], run: Outcome, twin: Run
) -> Iterator[tuple[str, Any]]:
    yield "the length of the path", len(run.path) == twin.steps
    if "keep" in options:  # the twin's history is of the last weights, so cut it short instead
        early = (twins(method, X, t, **options | {"max_steps": k})[0].a for k in range(1, 9))
        yield "the path", all(map(close, run.path, early))
        return
    Y = np.array(normalised_samples(X, t), float)
    for a, J, step in zip(run.path, run.criteria, twin.history, strict=False):
        if method == "fisher":  # J_F may be infinite, so take its inverse
            w, (S_w, (low, high)) = a[:-1], scatter(X, t, s)
            J, right = 1 / J, w @ S_w @ w / (w @ (high - low)) ** 2
        else:
            right = s @ np.array(step.e) ** 2 if step.e else -(Y @ a).clip(max=0).sum()
        yield "the path", close(a, step.a)
        yield "the criterion", close(J, right, 1 + right)
