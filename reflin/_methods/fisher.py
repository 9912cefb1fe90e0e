"""Fisher's linear discriminant, for two classes and for K."""

from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from reflin._compile import compiled
from reflin._linalg.centred import Centred, Means, centre
from reflin._linalg.factor import Factor
from reflin._linalg.factorise import factorise
from reflin._methods import thresholds
from reflin._methods.base import Method, Number, is_positive, method
from reflin._numerics import dot, epsilon, root
from reflin._samples import Samples
from reflin._state import State, Status, first_of

MAX_GRID = 1_000_000


class Classes(NamedTuple):
    """All that Fisher needs to know of the data: the class means and S_w."""

    means: Means
    factor: Factor


@method
class Fisher(Method):
    """w = S_w⁺Δ, with Δ = m₊ − m₋ and S_w the sum of the classes' scatter matrices.

    If Δ has a part in the null space of S_w, J_F is infinite along it: w is that part, cut at the
    midpoint.

    Args:
        threshold: "midpoint" of the projected means; "bayes", which adds ln(P₊/P₋)/(n − ddof);
            the most accurate cut on a "grid" between the means; or the "best" cut of all.
        priors: for "bayes", in the order of the classes, (P₋, P₊). The class shares by default.
        ddof: for "bayes". The number of classes by default, as in R; scikit-learn has 0.
        grid: how many cuts "grid" tries.
        pool: sum the classes' "scatter" or their "covariance" matrices, S_k/(n_k − 1).
        shrinkage: γ in S_w ← (1 − γ)·S_w + γ·trace(S_w)/d·I.
        pseudo_inverse: w = S_w⁺Δ even if Δ has a part in the null space.
    """

    name: ClassVar[str] = "fisher"
    _takes_weights: ClassVar[bool] = True

    threshold: Literal["midpoint", "bayes", "grid", "best"] = "midpoint"
    priors: Any = None
    ddof: Number = None
    grid: int = 10
    pool: Literal["scatter", "covariance"] = "scatter"
    shrinkage: Number = None
    pseudo_inverse: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grid not in range(1, MAX_GRID + 1):
            raise ValueError(
                f"grid must be a whole number from 1 to {MAX_GRID:,}, not {self.grid!r}"
            )

    def _requirements(self) -> dict[str, Any]:
        gamma = self.shrinkage
        return {
            "priors must be positive": self.priors is None or is_positive(self.priors).all(),
            "ddof must be finite": self.ddof is None or abs(self.ddof) < float("inf"),
            "shrinkage must be in [0, 1]": gamma is None or (gamma >= 0) & (gamma <= 1),
        }

    def _prepare(self, data: Samples, scatter: Array | None = None) -> Classes:
        return self._classes(centre(data, data.t > 0), scatter)

    def _classes(self, A: Centred, scatter: Array | None = None) -> Classes:
        counts = A.means.counts
        if self.pool == "covariance":
            A = A.reweighted(1 / jnp.where(counts > 1, counts - 1, 1))
        if self.shrinkage is not None:
            ridge_root = root(self.shrinkage) * _typical_norm(A)
            A = A.reweighted(jnp.full_like(counts, 1 - self.shrinkage)).with_ridge(ridge_root)
        return Classes(A.means, factorise(A, scatter))

    def _init(self, state: State, data: Samples, classes: Classes) -> State:
        means, factor = classes
        odds_scale = self._divisor(means)
        return state._replace(rank=factor.rank, condition=factor.condition, _carried=odds_scale)

    def _step(self, state: State, data: Samples, classes: Classes) -> State:
        means = classes.means
        delta = means.from_first[1]
        w, null_part = self._split(classes.factor, delta)
        infinite = null_part.any()
        w = jnp.where(infinite, null_part, w)

        # The cut is measured from m̄₋, so that an offset in the data costs no digits.
        gap, log_priors = dot(w, delta), self._log_priors(means)
        low = dot(w, means.origins[0]) + dot(w, means.offsets[0])
        cut = gap / 2
        if self.threshold == "bayes":
            cut -= (log_priors[1] - log_priors[0]) / self._divisor(means)
        if self.threshold == "grid":
            cut = thresholds.on_grid(data, means, w, gap, self.grid)
        if self.threshold == "best":
            cut = thresholds.best(data, means, w, gap)
        a = jnp.append(w, -(low + jnp.where(infinite, gap / 2, cut)))

        no_freedom = (self.threshold == "bayes") & ~infinite & (self._divisor(means) <= 0)
        status = first_of(
            (self._means_are_equal(classes) | ~w.any(), Status.NO_DIRECTION),
            (no_freedom, Status.INVALID_INPUT),
            otherwise=Status.CONVERGED,
        )
        a = jnp.where(status == Status.CONVERGED, a, 0)
        return state._replace(
            a=a, status=status, _carried=jnp.where(infinite, jnp.inf, state._carried)
        )

    def _split(self, factor: Factor, v: Array) -> tuple[Array, Array]:
        solved, null_part = factor.split(v)
        return solved, jnp.zeros_like(null_part) if self.pseudo_inverse else null_part

    def _means_are_equal(self, classes: Classes) -> Array:
        means, factor = classes
        spread = factor.norms * factor.units.scale / jnp.sqrt(factor.units.total_weight)
        sizes = jnp.abs(means.offsets).max(axis=0) + spread
        return jnp.all(jnp.abs(means.from_first) <= 4 * epsilon(sizes) * sizes[None])

    def _log_priors(self, means: Means) -> Array:
        if self.priors is None:
            return jnp.log(means.shares)
        if self.priors.shape != means.counts.shape:
            raise ValueError(f"priors needs one number for each of the {len(means.counts)} classes")
        return jnp.log(self.priors / self.priors.sum())

    def _divisor(self, means: Means) -> Array:
        """S_w over this is the covariance that the classes share."""
        K = len(means.counts)
        if self.pool == "covariance":
            return jnp.asarray(K, means.counts.dtype)
        return means.counts.sum() - (K if self.ddof is None else self.ddof)

    def _criterion(self, state: State, data: Samples) -> Array:
        A = centre(data, data.t > 0)
        between = dot(state.weights, A.means.from_first[1]) ** 2
        return jnp.where(between > 0, between / dot(data.weight, A.scores(state.weights) ** 2), 0)

    def _pooled(self, classes: Classes) -> tuple[Array, Array, Array]:
        """For K classes: a row (w_k, w0_k) for each, the directions of projection, and a status.

        With c the overall mean, w_k = S_w⁺(m_k − c) and w0_k = −w_kᵀ(m_k + c)/2.
        """
        means = classes.means
        M = means.from_overall
        W, null_parts = jax.vmap(lambda v: self._split(classes.factor, v))(M)
        W = _with_vanishing_ridge(W, null_parts, M)
        biases = -dot(W, means.overall) - jnp.sum(W * M, axis=1) / 2
        divisor = self._divisor(means)
        if self.threshold == "bayes":
            biases += self._log_priors(means) / divisor

        # The eigenvectors of S_w⁺S_b lie in the span of the w_k, so a K×K problem finds them.
        roots = jnp.sqrt(means.counts)[:, None]
        ratios, mixes = jnp.linalg.eigh(jnp.nan_to_num(dot(roots * W, (roots * M).T)))
        kept = min(len(M) - 1, M.shape[1])
        ratios, mixes = ratios[::-1][:kept], mixes[:, ::-1][:, :kept]
        real = ratios > len(M) * epsilon(ratios) * ratios[0]
        lengths = jnp.where(real, root(jnp.where(divisor > 0, divisor, 1) / ratios), 0)
        directions = dot((roots * W).T, mixes) * lengths[None]

        status = first_of(
            (self._means_are_equal(classes) | ~W.any(), Status.NO_DIRECTION),
            ((self.threshold == "bayes") & (divisor <= 0), Status.INVALID_INPUT),
            (~jnp.isfinite(biases).all(), Status.DIVERGED),
            otherwise=Status.CONVERGED,
        )
        return jnp.column_stack([W, biases]), directions, status


@compiled
def _typical_norm(A: Centred) -> Array:
    """√(trace(S_w)/d), without squaring anything large."""
    scale = A.units.scale
    squares = A.data.sum(lambda *block: jnp.sum(A.rows(*block) ** 2, axis=0), A.groups)
    unit = jnp.where(squares.any(), jnp.where(squares > 0, scale, 0).max(), 1)
    return unit * root(jnp.mean(squares * jnp.minimum(scale / unit, 1) ** 2))


def _with_vanishing_ridge(W: Array, null_parts: Array, M: Array) -> Array:
    """Let the null space decide between the classes that it tells apart, and W between the rest."""
    unit = jnp.where(null_parts.any(), jnp.abs(null_parts).max(), 1)
    N = null_parts / unit
    distances = jax.lax.map(lambda row: jnp.sum((N - row[None]) ** 2, axis=1), N)
    nearest = jnp.min(jnp.where(distances > epsilon(N), distances, jnp.inf))
    dominance = 2.0**20 * (1 + jnp.abs(dot(W, M.T)).max())
    return W + N * (dominance / nearest / unit)
