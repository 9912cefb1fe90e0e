"""Gordan's alternative, Novikoff's bound, and the dual form."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import textbook
from .._exact import normalised_samples
from ._agreement import twins
from ._certificate import verify
from ._claims import SEPARABLE, XOR, Claim, Fit, Outcome, T, close
from ._convergence import convergence_bound
from ._separability import separability
from ._verifier import cancels

WIDE_MARGIN = [[2, 0], [2, 1], [2, -1], [3, 0], [-2, 0], [-2, 1], [-2, -1], [-3, 0]]

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "single sample": ("perceptron", {}),
    "margin 40": ("perceptron", {"margin": 40}),
    "start (-60, 9, 5)": ("perceptron", {"start": [-60, 9, 5]}),
    "decaying rate": ("perceptron", {"decay": True}),
    "batch": ("batch-perceptron", {}),
    "variable step of 1/8": ("variable-step-perceptron", {"rate": 0.125}),
}


def alternative(fit: Fit) -> Iterator[Claim]:
    def separated(X: Any) -> bool:
        return min(normalised_samples(X, T) @ fit("perceptron", X, T).a) > 0

    proof = separability(SEPARABLE, T)
    holds = proof.separable is True and verify(proof, SEPARABLE, T) and separated(SEPARABLE)
    yield Claim("exact", "8 points have a separator, and the perceptron finds one", holds)

    proof = separability(XOR, T)
    holds = proof.separable is False and verify(proof, XOR, T) and not separated(XOR)
    holds = holds and fit("ho-kashyap", XOR, T).status == "not_separable"
    yield Claim("exact", "8 points in a cross have a witness, and Ho-Kashyap says so", holds)

    X, t, weights = [[0], [1], [2]], [-1, 1, 1], [1, 2, -1]
    Y = np.array(normalised_samples(X, t), int)
    holds = not any(weights @ Y) and separability(X, t).separable is True
    holds = holds and not cancels(weights, Y.tolist())
    yield Claim("counterexample", "with a negative weight, 3 separable points sum to 0", holds)


def convergence(fit: Fit) -> Iterator[Claim]:
    certificate = separability(SEPARABLE, T)
    for title, (method, options) in VARIANTS.items():
        bound = convergence_bound(certificate, SEPARABLE, T, method, **options)
        run = fit(method, SEPARABLE, T, **options)
        # A run shows only the end of each pass. The twin, which must agree there, shows the rest.
        (twin,) = twins(method, SEPARABLE, T, **options)
        path = [correction.a for correction in twin.corrections]
        totals = itertools.accumulate(len(correction.rows) for correction in twin.corrections)
        holds = (
            run.status == "converged"
            and run.updates == twin.updates <= bound.corrections
            and len(run.path) == twin.steps
            and all(close(a, step.a) for a, step in zip(run.path, twin.history, strict=True))
            and bound.violation(path, totals, tolerance=0) is None
        )
        text = f"8 points, {title}: {run.updates} corrections of at most {bound.corrections:,.6g}"
        yield Claim("rounded", text, holds)

    bound = convergence_bound(certificate, SEPARABLE, T)
    run = fit("perceptron", SEPARABLE, T, order="restart")  # each step is one correction
    holds = run.status == "converged" and bound.violation(run.path[:-1], tolerance=0) is None
    text = f"8 points, restarting: both invariants hold at each of {run.updates} corrections"
    yield Claim("exact", text, holds and run.updates == len(run.path) - 1)

    plain = convergence_bound(separability(WIDE_MARGIN, T), WIDE_MARGIN, T).corrections
    for title in "margin 40", "start (-60, 9, 5)", "batch", "variable step of 1/8":
        method, options = VARIANTS[title]
        updates = fit(method, WIDE_MARGIN, T, **options).updates
        text = f"{title}: {updates} corrections exceed the plain rule's bound of {plain}"
        yield Claim("counterexample", text, updates > plain)
    run = fit("perceptron", XOR, T)
    text = f"with no separator the corrections go on: {run.updates:,} by the cap"
    yield Claim("counterexample", text, run.status == "max_steps")


def primal_equals_dual(fit: Fit) -> Iterator[Claim]:
    def same(primal: Outcome, dual: Outcome) -> bool:
        return np.array_equal(primal.path, dual.path) and primal.updates == dual.updates

    for title, X in ("8 separable points", SEPARABLE), ("8 points in a cross", XOR):
        twin = textbook.dual_perceptron(X, T, max_steps=20)
        dual = fit("dual-perceptron", X, T, max_steps=20)
        holds = (
            twin.corrections == textbook.perceptron(X, T, max_steps=20).corrections
            and same(fit("perceptron", X, T, max_steps=20), dual)
            and tuple(dual.model.counts) == twin.counts
        )
        yield Claim("exact", f"{title}: the same {twin.updates} corrections", holds)

    primal = fit("perceptron", XOR, T, max_steps=20, start=[0, 0, 0.5])
    text = "a primal that does not start from 0 takes another path"
    yield Claim("counterexample", text, not same(primal, dual))
