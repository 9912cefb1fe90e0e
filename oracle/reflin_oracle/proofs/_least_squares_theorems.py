"""What least squares has to do with Fisher and Bayes, and why its iterations settle."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from .. import textbook
from .._exact import (
    ONE,
    ZERO,
    Vector,
    apply,
    combine,
    dot,
    gram,
    identity,
    matrix,
    mix,
    normalised_samples,
    scale,
    subtract,
)
from ._claims import TOLERANCE, Claim, Fit, close, is_positive_semidefinite

X = [[4, 0], [8, 2], [1, 2], [0, 0], [0, 4], [1, 1], [1, 5], [2, 2]]
T = [1, 1, 1, -1, -1, -1, -1, -1]
Y = normalised_samples(X, T)

# A distribution on four points: x, and the chances of (x, +) and (x, −) in twentieths.
DISTRIBUTION = [((0, 0), 1, 5), ((2, 0), 2, 2), ((0, 1), 1, 4), ((3, 2), 4, 1)]


def equals_fisher(fit: Fit) -> Iterator[Claim]:
    mean = combine([ONE / len(X)] * len(X), matrix(X))

    def agrees(a: Vector, w: Vector, same: Callable[[Vector, Vector], bool]) -> bool:
        multiple = dot(a[:-1], w) / (dot(w, w) or 1)
        return multiple > 0 and same(a, scale(multiple, (*w, -dot(w, mean))))

    a = textbook.least_squares(X, T, targets="balanced").a
    holds = agrees(a, textbook.fisher(X, T).weights, lambda u, v: u == v)
    yield Claim("exact", "3 points against 5, in the twins", holds)
    w = fit("fisher", X, T).a[:-1]
    holds = agrees(fit("least-squares", X, T, targets="balanced").a, w, close)
    yield Claim("rounded", "the same points, as fitted", holds)
    holds = not agrees(fit("least-squares", X, T).a, w, close)
    yield Claim("counterexample", "with b = 1 the cut leaves the overall mean", holds)


def approximates_bayes(fit: Fit) -> Iterator[Claim]:
    # Data with exactly these frequencies is the limit of a sample as it grows.
    rows = [(x, sign) for x, p, q in DISTRIBUTION for sign in [1] * p + [-1] * q]
    samples, t = [x for x, _ in rows], [sign for _, sign in rows]
    points = matrix([(*x, 1) for x, _, _ in DISTRIBUTION])
    chance = tuple(Fraction(p + q, len(rows)) for _, p, q in DISTRIBUTION)
    bayes = tuple(Fraction(p - q, p + q) for _, p, q in DISTRIBUTION)

    # Both J_s/n and E[(g − bayes)²] are aᵀQa − 2l·a + a constant, so compare Q and l.
    Q = gram(points, chance)
    linear = combine([c * g for c, g in zip(chance, bayes, strict=True)], points)
    normalised, share = normalised_samples(samples, t), (ONE / len(rows),) * len(rows)
    holds = (gram(normalised, share), combine(share, normalised)) == (Q, linear)
    yield Claim("exact", "a distribution on 4 points: the two criteria differ by a constant", holds)

    def minimises(**options: Any) -> bool:
        return close(apply(Q, fit("least-squares", samples, t, **options).a), linear)

    yield Claim("rounded", "the fit minimises the mean squared distance to Bayes", minimises())
    holds = not minimises(targets="balanced")
    yield Claim("counterexample", "with balanced targets it does not", holds)


def ho_kashyap(fit: Fit) -> Iterator[Claim]:
    def next_targets(b: Vector, a: Vector, c: Fraction) -> Vector:
        e = subtract(apply(Y, a), b)
        return tuple(b_i + c * (e_i + abs(e_i)) for b_i, e_i in zip(b, e, strict=True))

    def invariants_hold(steps: Sequence[tuple[Vector, Any]], slack: Fraction) -> bool:
        errors = [subtract(apply(Y, a), b) for a, b in steps]
        return (
            len(steps) > 1
            and all(abs(x) <= slack for e in errors for x in combine(e, Y))
            and all(min(subtract(q[1], p[1])) >= 0 for p, q in itertools.pairwise(steps))
            and all(dot(f, f) <= dot(e, e) + slack for e, f in itertools.pairwise(errors))
        )

    twin = textbook.ho_kashyap(X, T, max_steps=20)
    holds = invariants_hold([(step.a, step.b) for step in twin.history], ZERO)
    yield Claim("exact", f"8 points, {twin.steps} steps of the twin", holds)

    steps, b = [], (ONE,) * len(Y)
    for a in fit("ho-kashyap", X, T, max_steps=20).path:
        steps.append((a, b))
        b = next_targets(b, a, ONE / 2)
    text = f"the same points, {len(steps)} steps as fitted"
    yield Claim("rounded", text, invariants_hold(steps, TOLERANCE))

    steps, b = [], (ONE,) * len(Y)
    for _ in range(3):
        a = fit("least-squares", X, T, targets=[float(x) for x in b]).a
        steps.append((a, b))
        b = next_targets(b, a, Fraction(4))
    yield Claim(
        "counterexample", "with c = 4 the error grows", not invariants_hold(steps, TOLERANCE)
    )


def descent(fit: Fit) -> Iterator[Claim]:
    normal, solution = gram(Y, (ONE,) * len(Y)), textbook.least_squares(X, T).a

    def stable(rate: Fraction) -> bool:
        return is_positive_semidefinite(mix(2 / rate, identity(len(normal)), -1, normal))

    def contracts(rate: Fraction | None) -> bool:
        options = {} if rate is None else {"rate": float(rate)}
        path = fit("least-squares-descent", X, T, max_steps=20, **options).path
        gaps = [subtract(a, solution) for a in path]
        return len(gaps) == 20 and all(dot(q, q) < dot(p, p) for p, q in itertools.pairwise(gaps))

    # Bisect for the limit 2/λ_max, which is irrational.
    low, high = ZERO, ONE
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if stable(middle) else (low, middle)
    text = "8 points, 99% of the limit: each of 20 steps nears the exact solution"
    yield Claim("exact", text, contracts(low * Fraction(99, 100)))
    yield Claim("exact", "so does each at the default rate", contracts(None))
    yield Claim("counterexample", "at 110% of the limit it does not", not contracts(high * 11 / 10))
