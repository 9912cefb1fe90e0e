"""Fisher's discriminant for K classes: its biases, and the axes of its projection."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from .._answers import Answer
from .._case import Case, augmented
from .._evidence import Evidence
from .._spec import Outcome, Version, holds, likeliest
from .._views import Together
from ._direct import condition, moments, printing
from ._scatter import (
    CHOSEN,
    DIVISORS,
    MIDPOINT,
    POOLS,
    Directions,
    Scatter,
    likeliest_scatter,
    relative,
)

EQUALLY = "the classes are weighed equally"
BETWEEN = {
    "each class is weighed by its size": lambda n, m: (n, n @ m / n.sum()),
    EQUALLY: lambda n, m: (n**0, n @ m / n.sum()),
    f"{EQUALLY}, about the mean of their means": lambda n, m: (n**0, m.mean(axis=0)),
}


class Biases(Version):
    confirmed = "replay"

    def __init__(self, directions: Directions, divisor: str | None) -> None:
        super().__init__(directions.evidence)
        self.directions, self.divisor = directions, divisor
        bayes = f"Bayes, from the class shares and the scatter over {divisor}"
        self.note("threshold", bayes if divisor else MIDPOINT, usual=not divisor)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        outcomes = self.directions.outcomes(case, answer)
        if answer.a is None or not answer.has_bias or not outcomes or outcomes[0].problem:
            return
        found, (W, _, factor) = moments(case), self.directions.matched(case, answer.a)
        divisor = self.directions.scatter.divisor(self.divisor, case) if self.divisor else np.inf
        prior = np.log(found.n[1:] / found.n[0]) / divisor
        middles = augmented((found.m[1:] + found.m[0]) / 2)
        scores = (relative(answer.a) * middles).sum(axis=1) - factor * prior
        gaps = np.abs((W * (found.m[1:] - found.m[0])).sum(axis=1)).max()
        slack = self.directions.allowance(case) * gaps
        slack += 4 * self.precision.score_slack(np.abs(answer.a).max(axis=0), middles)
        fits = factor > 0 and (np.abs(scores) <= slack).all()
        yield holds("threshold", fits, "The boundaries between the classes are in the wrong place.")


class Projection(Version):
    confirmed = "replay"

    def __init__(self, evidence: Evidence, scatter: Scatter, between: str) -> None:
        super().__init__(evidence)
        self.scatter, self.between = scatter, between
        self.conventions = Directions(evidence, scatter).conventions
        self.note("between classes", between, usual=between == next(iter(BETWEEN)))

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (axes := answer.projection) is None:
            return []
        # A square matrix may hold its axes either way.
        ways = [list(self._judge_axes(case, x)) for x in (axes, axes.T) if x.shape == axes.shape]
        return min(ways, key=lambda outcomes: any(outcome.problem for outcome in outcomes))

    def _judge_axes(self, case: Case, axes: np.ndarray) -> Iterator[Outcome]:
        found = moments(case)
        sizes, centre = BETWEEN[self.between](found.n, found.m)
        off = found.m - centre
        S = self.scatter.plain(case) + self.scatter.added(case, centre)
        root = np.linalg.cholesky(S)
        whitened = np.linalg.solve(root, off.T * np.sqrt(sizes))
        values, vectors = np.linalg.eigh(whitened @ whitened.T)
        values, vectors = values[::-1] / values[-1], vectors[:, ::-1]
        for k, axis in enumerate(axes[: min(len(found.n) - 1, found.d)]):
            # Axes whose eigenvalues are alike may be mixed.
            alike = np.abs(values - values[k]) < 0.02 * values[k] + 1e-6
            whitened = root.T @ axis
            size = np.linalg.norm(whitened) or 1e-300
            sine = np.linalg.norm(whitened @ vectors[:, ~alike]) / size if axis.any() else 1.0
            allowed = 2e-3 + 1e-7 * condition(case) * (case.role != "plain")
            allowed += printing(self.precision, S, axis) / size
            angle = np.degrees(np.arcsin(min(sine, 1)))
            problem = f"Axis {k + 1} is {angle:.2g}° from Fisher's, measured by the scatter."
            yield holds("direction", sine <= allowed, problem)


def _projections(evidence: Evidence, known: Scatter | None) -> Iterator[Projection]:
    amounts = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.2, 0.5, 1.0)
    plain = list(map(Scatter, POOLS))
    ridges = [Scatter(s.pool, k, v) for v in amounts for k in ("ridge", "shrinkage") for s in plain]
    options = [known] if known else plain + [s for s in ridges if s.amount < 1 or s.kind == "ridge"]
    return (Projection(evidence, s, between) for s, between in product(options, BETWEEN))


def pooled(evidence: Evidence) -> Version:
    """K discriminants from one pooled scatter, or the axes of the projection, or both."""
    parts, scatter = list[Version](), None
    if evidence.weights():
        scatter = (directions := likeliest_scatter(evidence)).scatter
        biases = [Biases(directions, divisor) for divisor in (None, *DIVISORS)]
        parts += [directions, likeliest(biases, lambda: biases[0])]
    if any(answer.projection is not None for answer in evidence.answers.values()):
        if scatter and (scatter.amount or scatter.kind == CHOSEN):
            parts[0].unchecked.append("The projection of a regularised discriminant.")
        else:
            usual = next(_projections(evidence, scatter))
            parts.append(likeliest(_projections(evidence, scatter), lambda: usual))
    return Together(evidence, parts)
