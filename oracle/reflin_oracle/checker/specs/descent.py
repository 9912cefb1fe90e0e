"""Least squares by descent. It may stop short, but only at a point on the way to the minimum."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._answers import Answer
from .._case import Case, Draw, augmented, fresh, on_grid, orthonormal, shapes
from .._evidence import Evidence
from .._probes import descent_probes
from .._spec import Outcome, Version, holds, likeliest
from . import least_squares
from ._direct import length, normal_matrix, printing
from .least_squares import NOT_MINIMUM, NOT_MOVED_BACK, TARGETS, Minimum, Problem

LEAST_PROGRESS = 0.2  # of the way from zero to the minimum, on the probes
MOST_SCATTER = 0.3  # of the minimum's largest weight
NEAR = 0.02
DIVERGED = 10  # times as far from the minimum as zero is
# No round rate times one of these numbers of rows is near 2, where a descent barely converges.
SHAPES = ((71, 1), (71, 9), (139, 17), (277, 4), (277, 33))
HADAMARD = np.array([[(-1) ** (i & j).bit_count() for j in range(1, 8)] for i in range(8)], float)


def _white(draw: Draw, t: np.ndarray, d: int, share: float) -> np.ndarray:
    """Centred, uncorrelated columns of variance 1, which explain this share of the labels."""
    basis = orthonormal(np.vstack([np.ones(len(t)), t, draw.uniform(d, len(t))]))
    first = np.sqrt(share) * basis[1] + np.sqrt(1 - share) * basis[2]
    return np.sqrt(len(t)) * np.vstack([first, basis[3:]]).T @ draw.orthonormal(d, d)


def inputs(dimension: int | None) -> Iterator[Case]:
    yield from descent_probes(dimension)
    d = dimension or 2
    n, draw = max(8, 2 * d + 2), Draw(d)
    t = draw.labels(n // 2, n // 2)
    # Labels that a plane fits exactly leave no noise to a descent that takes one sample at a time.
    X = _white(draw, t, d, 1)
    yield fresh("exact", "exact", on_grid(X, 2**12), t)
    yield fresh("exact-narrow", "exact", on_grid(X * 0.625, 2**12), t)
    yield fresh(
        "exact-off-centre", "exact", on_grid(X + 0.75 * X[t.argmax()] / np.sqrt(d), 2**12), t
    )
    yield fresh("steep", "measure", on_grid(32 * X), t)
    t = draw.labels(n // 2 + 1, n // 2 - 1)
    yield fresh("off-centre", "plain", on_grid(_white(draw, t, d, 0.6) + 0.75 / np.sqrt(d)), t)
    for n, d, draw in shapes(None, () if dimension else ((8, 2), (71, 2), (277, 9))):
        # The first and the last row each have a feature to themselves, so neither can be left out.
        t = draw.labels(n // 2, n - n // 2)
        X = np.pad(_white(draw, t[1:-1], d, 1) / np.sqrt(d / 2), [(1, 1), (0, 2)])
        X[0, -1] = X[-1, -2] = 2.5
        yield fresh("exact-ends", "exact", on_grid(X, 2**12), t)
    for k, (n, d, draw) in enumerate(shapes(dimension, SHAPES)):
        t = draw.labels(*[(n // 3, n - n // 3), (n - n // 4, n // 4)][k % 2])
        yield fresh("white", "plain", on_grid(_white(draw, t, d, 0.5) / np.sqrt(d), 2**12), t)
        if d > 4 and not dimension:
            X = _white(draw, t, d, 1) / np.sqrt(d)
            yield fresh("exact-white", "exact", on_grid(X, 2**12), t)
    # A fixed rate that suits a few rows diverges on many, so try many features on a few rows too.
    for _, d, draw in shapes(None, () if dimension else ((8, 9), (8, 17), (8, 33))):
        X = HADAMARD[:, draw.shuffled(np.arange(d) % 7)] * np.sign(draw.uniform(1, d))
        t = np.array([1, -1, 1, 1, 1, -1, -1, 1])
        yield fresh("wide", "measure", on_grid(X * np.sqrt(5 / d), 2**12), t)
    if not dimension:
        yield fresh("unused", "measure", X * (np.arange(d) < 2), t)


def inputs_of_classes(dimension: int | None, classes: int) -> Iterator[Case]:
    small = [(2 * classes + 2 + k, d) for k, d in enumerate((1, 2, 2, 3))]
    for k, (n, d, draw) in enumerate(shapes(dimension, (*small, *SHAPES[1:3], SHAPES[-1]))):
        t = draw.shuffled(np.arange(n) % (classes + 1) % classes)
        X = draw.uniform(n, d) + 2 * draw.uniform(classes, d)[t]
        X = np.sqrt(n / d) * orthonormal((X - X.mean(axis=0)).T).T
        made = fresh("white", "plain", on_grid(X + 0.25 / d * (k < 4), 2**12), t, classes)
        yield replace(made, fresh=k >= len(small))


def _speeds(case: Case, value: float) -> np.ndarray:
    """How fast an eigenvalue's part goes, if the gradient is summed, averaged or normalised."""
    return value / np.array([1, len(case.t), np.trace(normal_matrix(case))])


class Descent(Version):
    def __init__(self, evidence: Evidence, minimum: Minimum) -> None:
        super().__init__(evidence)
        self.minimum, self.cut = minimum, minimum.cut
        self.conventions |= minimum.conventions
        self.probes = [(c, a) for c, a in evidence.weights(fresh=False)]
        self.converges = minimum.fits(fresh=False)
        if self.converges:
            self.confirmed = "replay"
        else:
            least = min((self._on_the_way(*pair)[1] for pair in self.probes), default=0)
            way = "near the minimum" if least > 0.97 else f"at least {least:.0%} of the way"
            self.note("stop", f"ends {way}, at its own cap or tolerance")
            self.unchecked.append("It stops short of the minimum. More steps would show more.")
            if self.scatter > 1e-3:
                self.note("path", "depends on the rows' order, or on its start")
        for case, a in evidence.weights("exact"):
            right = minimum.right(case, a)
            as_if_centred = np.append(right[:-1], right @ augmented(case.X).mean(axis=0))
            if np.abs(a - as_if_centred).max() < NEAR * np.abs(a - right).max() > NEAR**2:
                self.flaws.append((case, Outcome("minimum", NOT_MINIMUM, NOT_MOVED_BACK)))
        fresh = [(c, evidence.answers[c]) for c in evidence.having("plain") if c.fresh]
        if blown := [c for c, answer in fresh if self._diverged(c, answer.a) and self.excuses(c)]:
            rows = len(blown[0].t)
            self.warnings.append(f"Its rate does not suit all data: it diverges on {rows} rows.")

    @cached_property
    def scatter(self) -> float:
        """How far the answer moves under changes that leave the minimum where it is."""
        found = [self.evidence.named(f"centred-2{end}") for end in ("", "-backwards", "-flipped")]
        if self.converges:
            return 0.0
        if not all(found):
            return MOST_SCATTER / 3 * any("/" in case.id for case, _ in self.probes)
        a, backwards, flipped = (pair[1] for pair in found if pair)
        unflipped = np.eye(len(a))[-1] * 2 * self.cut - flipped
        scatter = float(max(np.abs(a - backwards).max(), np.abs(a - unflipped).max()))
        return scatter if scatter <= MOST_SCATTER * np.abs(a).max() else 0.0

    @cached_property
    def jitter(self) -> float:
        """Two runs say little of the noise of an order, so the probes' own errors count too."""
        return max([self.scatter, *(self._on_the_way(*p)[0] for p in self.probes if self.scatter)])

    @cached_property
    def start(self) -> float:
        unused = [a[:-1][~case.X.any(axis=0)] for case, a in self.evidence.weights()]
        return float(np.abs(np.concatenate([[0], *unused])).max())

    def _on_the_way(self, case: Case, a: np.ndarray) -> tuple[float, float]:
        """The distance from a to the path of steepest descent from zero, and its progress there."""
        right = self.minimum.right(case, a)
        values, vectors = self._spectrum(case)
        times = np.geomspace(1e-5, 10, 2000)[:, None]
        path = ((1 - np.exp(-times * np.maximum(values, 0))) * (right @ vectors)) @ vectors.T
        misses = np.abs(path - a).max(axis=1)
        k = misses.argmin()
        return float(misses[k] / np.abs(right).max()), float(path[k] @ right / (right @ right))

    def _spectrum(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        used = np.append(np.ones(case.X.shape[1]), self.minimum.problem.bias)
        return np.linalg.eigh(normal_matrix(case) * np.outer(used, used))

    def _left(self, case: Case, a: np.ndarray) -> float:
        return self.minimum.error(case, a)[0]

    def _diverged(self, case: Case, a: np.ndarray | None) -> bool:
        return a is None or not self._left(case, a) < DIVERGED

    def excuses(self, case: Case) -> bool:
        """A fixed rate may diverge, unless it copes with an input that is steeper in every way."""

        def steepness(c: Case) -> np.ndarray:
            top = self._spectrum(c)[0][-1]
            return np.array([top, top / len(c.t), (c.Y**2).sum(axis=1).max()])

        coped = (c for c, a in self.evidence.weights() if c is not case and self._left(c, a) < 0.5)
        return case.fresh and not any((steepness(c) >= steepness(case)).all() for c in coped)

    @cached_property
    def _gauges(self) -> list[tuple[np.ndarray, float]]:
        """For the slowest part of each gauging input: its speed, and the share that is left."""
        exact = self.evidence.weights("exact") if self.scatter else []
        pairs = [pair for pair in exact if pair[0].id.count("-") == 1] or self.probes
        slowest = [self._spectrum(case)[0][int(not self.minimum.problem.bias)] for case, _ in pairs]
        return [(_speeds(c, v), self._left(c, a)) for (c, a), v in zip(pairs, slowest, strict=True)]

    def _may_be_left(self, case: Case, value: float) -> float:
        """Each part shrinks geometrically, at a speed in proportion to its eigenvalue."""
        powers = [min((_speeds(case, value) / speed).min(), 1) * 0.75 for speed, _ in self._gauges]
        return max(
            np.clip(q, 1e-4, 0.9) ** p for (_, q), p in zip(self._gauges, powers, strict=True)
        )

    def judge(self, case: Case, answer: Answer) -> Iterable[Outcome]:
        if (a := answer.a) is None or case.id.startswith(("steep", "unused")):
            return
        if self._diverged(case, a):
            if not self.excuses(case):
                problem = "The weights grow without bound on well-scaled data."
                yield Outcome("minimum", problem, "diverges: a wrong sign, or too large a rate")
        elif not case.fresh and not self.converges:
            miss, progress = self._on_the_way(case, a)
            yield holds(
                "minimum", miss <= NEAR + self.precision.absolute + 3 * self.scatter, NOT_MINIMUM
            )
            problem = f"It ends only {progress:.0%} of the way from zero to the minimum."
            yield holds(
                "minimum", progress >= LEAST_PROGRESS, problem, "stops far from the minimum"
            )
        elif case.role == "exact" or len(case.t) < 40 or self.scatter < 1e-6:
            # Otherwise the noise of an order, which a pass over few rows cancels, has no bound.
            yield holds("minimum", self._is_on_the_way(case, a), NOT_MINIMUM)

    def _is_on_the_way(self, case: Case, a: np.ndarray) -> bool:
        """Within an eigenspace every descent from zero goes straight for the minimum."""
        G, right = normal_matrix(case), self.minimum.right(case, a)
        size, noisy = length(G, right), case.role != "exact"
        near = 2e-3 if self.converges else NEAR
        noise = near * size + 8 * self.jitter * noisy * size + printing(self.precision, G, a)
        values, vectors = self._spectrum(case)
        groups = np.cumsum(np.diff(values, prepend=0) > 0.01 * values + 1e-6 * values[-1])
        # A line search, or momentum, keeps the quick parts astir until the slowest has settled.
        astir = self._may_be_left(case, values[groups > 0].min()) * size / 4
        for group in set(groups) - {0}:
            value, axes = values[groups == group].mean(), vectors[:, groups == group]
            got, wanted = (np.sqrt(value) * v @ axes for v in (a, right))
            left = self._may_be_left(case, value)
            start = max(self.start, 2 * self.scatter) * np.sqrt(value * len(got))
            wanders = noise + left * start
            aside = got - (got @ wanted) / (wanted @ wanted or 1) * wanted
            off = np.linalg.norm(got - wanted)
            strays = np.linalg.norm(aside) > wanders + left * size * bool(self.scatter)
            if strays or off > wanders + astir + left * (
                size if self.scatter else np.linalg.norm(wanted)
            ):
                return False
        return True


def identify(evidence: Evidence) -> Version:
    for minimum in least_squares.formulas(evidence):
        if minimum.ridge is not None and minimum.fits(fresh=False):
            return Descent(evidence, minimum)
    problems = (Problem(targets, evidence.has_bias()) for targets in TARGETS[:3])
    versions = [Descent(evidence, Minimum(evidence, problem)) for problem in problems]

    def miss(version: Descent) -> float:
        return sum(version._on_the_way(*pair)[0] for pair in version.probes)

    # Halfway to one minimum may look like another, but not to two digits.
    versions = [v for v in versions if max((q for _, q in v._gauges), default=1) < NEAR] or versions
    return likeliest(versions, lambda: min(versions, key=miss))


SPECS = [
    replace(
        least_squares.SPEC,
        method="least-squares-descent",
        topics=("bias", "ridge", "stop", "targets"),
        inputs=inputs,
        inputs_of_classes=inputs_of_classes,
        admits=lambda case: False,  # on other inputs a valid rate may diverge, or crawl
        identify=identify,
        hard=["mse_gd_raw_pixels"],
        leeway=0.1,
        hints=("descent", "lms", "adaline", "widrow", "gd"),
    )
]
