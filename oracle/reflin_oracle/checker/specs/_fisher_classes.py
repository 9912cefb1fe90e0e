"""Fisher's directions for any number of classes, and the biases and the projection for K."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product

import numpy as np

from .._answers import Answer
from .._case import Case, augmented
from .._evidence import Evidence
from .._spec import Outcome, Version, holds, likeliest
from ._direct import Formula, condition, length, moments, printing, residual
from ._scatter import CHOSEN, SCATTERS, Scatter, scatters

BETWEEN = {
    "each class is weighed by its size": lambda n, m: (n, n @ m / n.sum()),
    "the classes are weighed equally": lambda n, m: (n**0, n @ m / n.sum()),
    "the classes are weighed equally, about the mean of their means": lambda n, m: (
        n**0,
        m.mean(0),
    ),
}
BIASES = {"midway between the projected means": None} | {
    f"Bayes, from the class shares and the scatter over {words}": words
    for words in ("n − K", "n", "n − 1", "n + 1", "the classes' own sizes")
}


def _relative(a: np.ndarray) -> np.ndarray:
    """Only differences between discriminants count."""
    return a[None] if a.ndim == 1 else a[1:] - a[0]


class Directions(Formula):
    def __init__(self, evidence: Evidence, scatter: Scatter) -> None:
        super().__init__(evidence)
        self.scatter, self.is_plain = scatter, scatter.kind != CHOSEN and not scatter.amount
        self.note("pooling", scatter.pool, usual=scatter.pool == SCATTERS)
        if scatter.kind == CHOSEN:
            self.note("regularisation", CHOSEN)
            self.warnings.append(
                "Its regulariser depends on the data. That choice was not checked."
            )
        elif scatter.amount:
            self.note("regularisation", f"{scatter.kind} of {scatter.amount:g}")

    def matched(self, case: Case, a: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Its directions, the right ones, and the one factor between them."""
        W, S = _relative(a)[:, :-1], moments(case).S_w
        right = self.scatter.directions(case, W[0] / (np.abs(W[0]).max() or 1))
        return W, right, float(((W @ S) * right).sum() / ((right @ S) * right).sum())

    def error(self, case: Case, a: np.ndarray) -> tuple[float, float]:
        (W, right, factor), S = self.matched(case, a), moments(case).S_w
        if not W.any():
            return 1.0, np.inf if self.precision.absolute else 0.0
        size = max(length(S, w) for w in W) or 1e-300
        printed = 2 * max(printing(self.precision, S, w) for w in W)
        return max(length(S, off) for off in W - factor * right) / size, printed / size

    def residual(self, case: Case, a: np.ndarray) -> float:
        (W, right, factor), found = self.matched(case, a), moments(case)
        # Where Δ has a part on which nothing varies within a class, versions differ.
        is_open = not self.scatter.amount and not np.allclose(
            self.scatter.plain(case) @ right[0], found.delta, 1e-4, 1e-4 * np.abs(found.delta).max()
        )
        return 0.0 if is_open else max(map(partial(residual, found.S_w), W, factor * right))

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if self.scatter.kind == CHOSEN and case.classes and case.X.shape[1] < case.classes + 4:
            return  # one direction does not fix the amounts for the others
        if answer.a is None or (near := self.is_near(case, answer.a)) is None:
            return
        if near and self.scatter.kind == CHOSEN and case.role == "repeated":
            # A regulariser, unlike a fault, fades as the samples grow many.
            near = Directions(self.evidence, Scatter()).error(case, answer.a)[0] < 0.1
        yield holds("direction", near, "w is no multiple of S_w⁻¹(m₊ − m₋).")


def likeliest_scatter(evidence: Evidence) -> Directions:
    pairs = [
        (c, _relative(a)[0, :-1])
        for c, a in evidence.weights("plain", fresh=False) or evidence.weights("own")
    ]
    pairs = [(case, w / (np.abs(w).max() or 1)) for case, w in pairs]
    versions = (Directions(evidence, scatter) for scatter in scatters(pairs))
    if not evidence.having("plain"):  # one answer, which on two features some amount always fits
        ((case, a),) = evidence.weights()
        told = (v for v in versions if len(a.T) > 3 + 5 * (v.scatter.kind == CHOSEN) or v.is_plain)
        return next((v for v in told if v.is_near(case, a)), Directions(evidence, Scatter()))
    # A chosen amount explains much on a few features, so it must be confirmed on many.
    sure = (v for v in versions if v.scatter.kind != CHOSEN or v.fits(fresh=True))
    found = likeliest(sure, lambda: Directions(evidence, Scatter()))
    assert isinstance(found, Directions)
    if not any(w.any() for _, w in pairs) and pairs:
        found.flaws.append((pairs[0][0], Outcome("direction", "Every weight is 0.")))
    return found


class Biases(Version):
    def __init__(self, directions: Directions, words: str) -> None:
        super().__init__(directions.evidence)
        self.directions, self.divisor = directions, BIASES[words]
        self.note("threshold", words, usual=self.divisor is None)

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        outcomes = self.directions.outcomes(case, answer)
        if answer.a is None or not answer.has_bias or not outcomes or outcomes[0].problem:
            return
        found, (W, _, factor) = moments(case), self.directions.matched(case, answer.a)
        n, K = len(case.t), len(found.n)
        divisors = {"n − K": n - K, "n": n, "n − 1": n - 1, "n + 1": n + 1}
        own = {True: K, False: 1}["summed" in self.directions.scatter.pool]
        prior = np.log(found.n[1:] / found.n[0]) / divisors.get(self.divisor or "", own)
        middles = augmented((found.m[1:] + found.m[0]) / 2)
        scores = (_relative(answer.a) * middles).sum(axis=1) - factor * prior * bool(self.divisor)
        gaps = np.abs((W * (found.m[1:] - found.m[0])).sum(axis=1)).max()
        slack = self.directions.allowance(case) * gaps
        slack += 4 * self.precision.score_slack(np.abs(answer.a).max(axis=0), middles[:, :-1])
        fits = factor > 0 and (np.abs(scores) <= slack).all()
        yield holds("threshold", fits, "The boundaries between the classes are in the wrong place.")


class Projection(Version):
    confirmed = "replay"

    def __init__(self, evidence: Evidence, scatter: Scatter, between: str) -> None:
        super().__init__(evidence)
        self.scatter, self.between = scatter, between
        self.note("pooling", scatter.pool, usual=scatter.pool == SCATTERS)
        self.note("between classes", between, usual=between == next(iter(BETWEEN)))
        if scatter.amount:
            self.note("regularisation", f"{scatter.kind} of {scatter.amount:g}")

    def fits(self, *, fresh: bool) -> bool:
        pairs = [(c, answer) for c, answer in self.evidence.answers.items() if c.fresh == fresh]
        return not any(outcome.problem for pair in pairs for outcome in self.outcomes(*pair))

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (axes := answer.projection) is None:
            return []
        # A square matrix may hold its axes either way.
        ways = [
            list(self._judge_axes(case, way)) for way in (axes, axes.T) if way.shape == axes.shape
        ]
        return min(ways, key=lambda outcomes: any(outcome.problem for outcome in outcomes))

    def _judge_axes(self, case: Case, axes: np.ndarray) -> Iterator[Outcome]:
        found = moments(case)
        sizes, centre = BETWEEN[self.between](found.n, found.m)
        off = found.m - centre
        S = self.scatter.plain(case) + self.scatter.added(case, centre)
        root = np.linalg.cholesky(S)
        values, vectors = np.linalg.eigh(
            np.linalg.solve(root, np.linalg.solve(root, off.T * sizes @ off).T)
        )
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
    plain = list(scatters([]))[:-2]
    ridges = [Scatter(s.pool, k, v) for v in amounts for k in ("ridge", "shrinkage") for s in plain]
    options = [known] if known else plain + [s for s in ridges if s.amount < 1 or s.kind == "ridge"]
    return (Projection(evidence, s, between) for s, between in product(options, BETWEEN))


class Pooled(Version):
    """K discriminants from one pooled scatter, or the axes of the projection, or both."""

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self.parts: list[Version] = []
        scatter = None
        if evidence.weights():
            directions = likeliest_scatter(evidence)
            scatter = directions.scatter
            versions = [Biases(directions, words) for words in BIASES]
            self.parts += [directions, likeliest(versions, lambda: versions[0])]
        if any(answer.projection is not None for answer in evidence.answers.values()):
            if scatter and (scatter.amount or scatter.kind == CHOSEN):
                self.unchecked.append("The projection of a regularised discriminant.")
            else:
                usual = next(_projections(evidence, scatter))
                self.parts.append(likeliest(_projections(evidence, scatter), lambda: usual))
        self.confirmed = "replay"
        for part in self.parts:
            self.conventions |= part.conventions
            self.warnings += part.warnings
            self.flaws += part.flaws

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        return [outcome for part in self.parts for outcome in part.outcomes(case, answer)]
