"""What least squares has to do with Fisher and Bayes, why its iterations settle, and gradients."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import gradients, textbook
from .._exact import ONE, ZERO, normalised_samples
from ._claims import REGULAR, SEPARABLE, TOLERANCE, UNEVEN, Claim, Fit, T, close, exact, refuses
from ._claims import is_positive_semidefinite as is_semidefinite

# The implementation's criteria, by name: the value, and the gradient of its sum in the first array.
Criterion = Callable[..., tuple[Any, Any]]

X, t = REGULAR, UNEVEN
Y = exact(normalised_samples(X, t))


def equals_fisher(fit: Fit) -> Iterator[Claim]:
    def agrees(a: Any, fishers: Any, same: Callable[[Any, Any], bool] = close) -> bool:
        a, w = np.array(a), np.array(fishers[:-1])
        multiple = a[:-1] @ w / (w @ w or 1)
        return multiple > 0 and same(a, multiple * np.append(w, -w @ exact(X).mean(axis=0)))

    a = textbook.least_squares(X, t, targets="balanced").a
    holds = agrees(a, textbook.fisher(X, t).a, np.array_equal)
    yield Claim("exact", "3 points against 5, in the twins", holds)
    fishers = fit("fisher", X, t).a
    holds = agrees(fit("least-squares", X, t, targets="balanced").a, fishers)
    yield Claim("rounded", "the same points, as fitted", holds)
    holds = not agrees(fit("least-squares", X, t).a, fishers)
    yield Claim("counterexample", "with b = 1 the cut leaves the overall mean", holds)


def approximates_bayes(fit: Fit) -> Iterator[Claim]:
    # Four points (x, 1), and in twentieths the chances p of (x, +) and q of (x, −).
    Z = exact([[0, 0, 1], [2, 0, 1], [0, 1, 1], [3, 2, 1]])
    p, q = [1, 2, 1, 4], [5, 2, 4, 1]
    chance, bayes = exact(np.add(p, q)) / 20, exact(np.subtract(p, q)) / np.add(p, q)
    # Data with exactly these frequencies is the limit of a sample as it grows.
    samples, signs = np.repeat(np.r_[Z, Z][:, :-1], p + q, axis=0), [1] * sum(p) + [-1] * sum(q)

    # Both J_s/n and E[(g − bayes)²] are aᵀQa − 2l·a + a constant, so compare Q and l.
    Q, linear = Z.T * chance @ Z, chance * bayes @ Z
    Y = exact(normalised_samples(samples, signs))
    holds = np.array_equal(Y.T @ Y / 20, Q) and np.array_equal(Y.mean(axis=0), linear)
    yield Claim("exact", "a distribution on 4 points: the two criteria differ by a constant", holds)
    holds = close(Q @ fit("least-squares", samples, signs).a, linear)
    yield Claim("rounded", "the fit minimises the mean squared distance to Bayes", holds)
    holds = not close(Q @ fit("least-squares", samples, signs, targets="balanced").a, linear)
    yield Claim("counterexample", "with balanced targets it does not", holds)


def ho_kashyap(fit: Fit) -> Iterator[Claim]:
    def invariants_hold(steps: list[tuple[Any, Any]], slack: Any = TOLERANCE) -> bool:
        a, b = map(np.array, zip(*steps, strict=True))
        e = a @ Y.T - b
        rises, falls = np.diff(b, axis=0) >= 0, np.diff((e * e).sum(axis=1)) <= slack
        return len(steps) > 1 and bool((abs(e @ Y) <= slack).all() and rises.all() and falls.all())

    def with_targets(next_a: Callable[[int, Any], Any], count: int, c: Any) -> list[Any]:
        steps, b = [], exact(np.ones(len(Y)))
        for k in range(count):
            steps.append((a := next_a(k, b), b))
            b = b + c * (Y @ a - b + abs(Y @ a - b))
        return steps

    twin = textbook.ho_kashyap(X, t, max_steps=20)
    holds = invariants_hold([step[:2] for step in twin.history], 0)
    yield Claim("exact", f"8 points, {twin.steps} steps of the twin", holds)
    path = fit("ho-kashyap", X, t, max_steps=20).path
    holds = invariants_hold(with_targets(lambda k, _: path[k], len(path), ONE / 2))
    yield Claim("rounded", f"the same points, {len(path)} steps as fitted", holds)
    bold = with_targets(lambda _, b: fit("least-squares", X, t, targets=b.astype(float)).a, 3, 4)
    yield Claim("counterexample", "with c = 4 the error grows", not invariants_hold(bold))


def descent(fit: Fit) -> Iterator[Claim]:
    def contracts(**options: Any) -> bool:
        path = fit("least-squares-descent", X, t, max_steps=20, **options).path
        gaps = ((path - textbook.least_squares(X, t).a) ** 2).sum(axis=1)
        return len(gaps) == 20 and all(q < p for p, q in itertools.pairwise(gaps))

    low, high = ZERO, ONE
    for _ in range(30):  # bisect for the limit 2/λ_max, which is irrational
        middle = (low + high) / 2
        stable = is_semidefinite(2 / middle * np.eye(len(Y.T), dtype=int) - Y.T @ Y)
        low, high = (middle, high) if stable else (low, middle)
    text = "8 points, 99% of the limit: each of 20 steps nears the exact solution"
    yield Claim("exact", text, contracts(rate=0.99 * low))
    yield Claim("exact", "so does each at the default rate", contracts())
    yield Claim(
        "counterexample", "at 110% of the limit it does not", not contracts(rate=1.1 * high)
    )


def criteria(criterion: Criterion) -> Iterator[Claim]:
    Y, a, w = exact(normalised_samples(SEPARABLE, T)), exact([1, -2, -1]), exact([3, -1])
    m, b = Y @ a, exact([1, 2, 0.5, 3, 1, 4, 2, 0.25])
    holds = np.array_equal(criterion("normalised_samples", SEPARABLE, T)[0], Y)
    yield Claim("exact", "8 points: the rows of Y", holds)

    J, found = criterion("perceptron", a, Y)
    holds = (J, tuple(found)) == (-m[m < 0].sum(), gradients.perceptron(a, Y))
    yield Claim("exact", f"J_p and its gradient, with {sum(m == 0)} on the boundary", holds)
    text = "without the samples on the boundary, the formula gives another subgradient"
    yield Claim("counterexample", text, tuple(found) != gradients.perceptron(a, Y[m != 0]))

    holds = refuses("shape", criterion, "squared_error", a, Y, b[:, None])
    for targets in b, 1:
        (J, found), e = criterion("squared_error", a, Y, targets), m - targets
        holds &= (J, tuple(found)) == (e @ e, gradients.squared_error(a, Y, m - e))
    yield Claim("exact", "J_s and its gradient, for one target or one in each row", holds)

    S_b, S_w = [[4, 6], [6, 9]], [[5, -1], [-1, 3]]
    J, found = criterion("fisher", w, S_b, S_w)
    holds = close(J, w @ S_b @ w / (w @ S_w @ w)) and close(found, gradients.fisher(w, S_b, S_w))
    yield Claim("rounded", "J_F and its gradient, in two dimensions", holds)
