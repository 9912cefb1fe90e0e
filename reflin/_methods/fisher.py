"""Fisher's linear discriminant, for any number of classes."""

from typing import Any, ClassVar, Literal

import jax.numpy as jnp
from jax import Array

from reflin._core.design import Design, Samples
from reflin._core.method import NO_FACTOR, Limits, Method, Number, is_nonzero, is_positive, method
from reflin._core.numerics import dot
from reflin._core.scatter import Classes, Means
from reflin._core.state import Cuts, Moments, Projection, State, Status, first_of
from reflin._methods import thresholds

MAX_GRID = 1_000_000
USE_PRIORS = ("bayes", "gaussian")


class Unchosen(str):
    """A default that gives way to what other options imply."""


_MIDPOINT: Any = Unchosen("midpoint")


@method
class Fisher(Method):
    """w = S_w⁺Δ, with Δ = m₊ − m₋ and S_w the sum of the classes' scatter matrices.

    If Δ has a part in the null space of S_w, J_F is infinite along it: w is that part, cut at the
    midpoint.

    Args:
        threshold: "midpoint" of the projected means; "bayes", which adds ln(P₊/P₋)/(n − ddof);
            "gaussian", which gives each class its own variance along w; the most accurate cut on
            a "grid" between the means; or the "best" cut of all.
        priors: by label, as a dict or a Series, or in the order of the classes, (P₋, P₊). The
            class shares by default. Unless a threshold is named, giving them selects "bayes".
        ddof: for "bayes", and halved for each class under "gaussian". The number of classes by
            default, as in R; scikit-learn has 0.
        grid: how many cuts "grid" tries.
        pool: sum the classes' "scatter" or their "covariance" matrices, S_k/(n_k − 1).
        shrinkage: γ in S_w ← (1 − γ)·S_w + γ·trace(S_w)/d·I. "auto" takes Ledoit and Wolf's γ
            and shrinks towards the diagonal of S_w, so that the units of X do not matter.
        pseudo_inverse: w = S_w⁺Δ even if Δ has a part in the null space.
    """

    name: ClassVar[str] = "fisher"
    _direct: ClassVar[bool] = True
    _pooled: ClassVar[bool] = True
    _per_class: ClassVar[tuple[str, ...]] = ("priors",)

    threshold: Literal["midpoint", "bayes", "grid", "best", "gaussian"] = _MIDPOINT
    priors: Any = None
    ddof: Number = None
    grid: int = 10
    pool: Literal["scatter", "covariance"] = "scatter"
    shrinkage: Number | Literal["auto"] = None
    pseudo_inverse: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.threshold, Unchosen) and self.priors is not None:
            vars(self)["threshold"] = "bayes"
        if self.grid not in range(1, MAX_GRID + 1):
            raise ValueError(
                f"grid must be a whole number from 1 to {MAX_GRID:,}, not {self.grid!r}"
            )

    @property
    def _limits(self) -> Limits:
        sparse = stream = cuts = None
        if isinstance(self.shrinkage, str):
            stream = 'shrinkage="auto" needs the rows a second time, so a stream takes a number'
        if not is_nonzero(self.shrinkage):
            sparse = NO_FACTOR.format('Fisher needs a shrinkage above 0: a number, and not "auto"')
        if self.threshold in thresholds.FITTED:
            cuts = f'threshold="{self.threshold}" cuts two classes; use multiclass="ovo"'
        if cuts or self.pool != "scatter":
            stream = 'a stream takes pool="scatter" and the "midpoint" or "bayes" threshold'
        no_bias = "bias=False has no meaning for Fisher, whose threshold is its bias"
        return super()._limits._replace(
            weights=None, sparse=sparse, no_bias=no_bias, against_the_rest=cuts, stream=stream
        )

    @property
    def _variant(self) -> str:
        return str(self.threshold)

    @property
    def _passes(self) -> float:
        return int(self.threshold in thresholds.FITTED)

    def _requirements(self) -> dict[str, Any]:
        gamma = None if isinstance(self.shrinkage, str) else self.shrinkage
        return {
            "priors must be positive": self.priors is None or is_positive(self.priors).all(),
            "ddof must be finite": self.ddof is None or abs(self.ddof) < float("inf"),
            "shrinkage must be in [0, 1]": gamma is None or (gamma >= 0) & (gamma <= 1),
        }

    def _refusals(self) -> dict[int, str]:
        where = " outside the null space of S_w" * self.pseudo_inverse
        return {
            Status.INVALID_INPUT: f'threshold="{self.threshold}" needs more samples, or more total '
            "weight, than ddof. Weights count rows: scale them up if they sum to 1, or pass ddof=0",
            Status.NO_DIRECTION: f"the class means are equal{where}, so Fisher's criterion has no "
            "direction",
        }

    def _prepare(self, Y: Samples[Design]) -> Classes:
        if self.priors is not None and self.threshold not in USE_PRIORS:
            raise ValueError(f'priors do not move threshold="{self.threshold}"; use "bayes"')
        S_w = plain = Y.factorisable.scatter(Y)
        if self.pool == "covariance":
            S_w = S_w.reweighted(1 / jnp.where(S_w.means.counts > 1, S_w.means.counts - 1, 1))
        if isinstance(self.shrinkage, str):
            S_w = S_w.shrunk(plain.automatic_shrinkage(), diagonal=True)
        elif self.shrinkage is not None:
            S_w = S_w.shrunk(self.shrinkage)
        return S_w.factorised()

    def _init(self, state: State, Y: Samples[Design], S_w: Classes) -> State:
        (K, d), zero = S_w.means.origins.shape, jnp.zeros_like(S_w.condition)
        blank = Projection(
            jnp.full(d, zero),
            jnp.full((d, min(K - 1, d)), zero),
            zero,
            self._moments(S_w, jnp.full((K, K), zero), jnp.bool_(False)),
            Cuts(*jnp.full((2, self.grid), zero)) if self.threshold == "grid" else None,
            jnp.bool_(False) if self.threshold == "gaussian" else None,
        )
        return state._replace(rank=S_w.rank, condition=S_w.condition, _loss=zero, _projection=blank)

    def _step(self, state: State, Y: Samples[Design], S_w: Classes) -> State:
        """w_k = S_w⁺(m_k − c) and w0_k = −w_kᵀ(m_k + c)/2, about the overall mean c.

        Any c gives the same differences. Two classes take c = m₋, and answer with row 1 less row 0.
        """
        means, divisor, priors = S_w.means, self._divisor(S_w.means), self._priors(S_w.means)
        present = means.counts > 0
        M = means.from_overall if Y.classes else means.from_first
        M = jnp.where(present[:, None] if Y.classes else present.all(), M, 0)
        W, null_parts = S_w.split(M)  # w = S_w⁺Δ for each row Δ of M
        w0 = -jnp.sum(W * M, axis=1) / 2  # about c until the end, so that an offset costs no digits
        if self.threshold in USE_PRIORS:
            w0 += jnp.log(jnp.where(present, priors, 1)) / jnp.where(divisor > 0, divisor, 1)
        products, cuts, crossed = dot(W, M.T), None, None
        if self.threshold in thresholds.FITTED:
            cut, cuts, crossed = self._cut(Y, W[1], products[1, 1], priors, w0[0] - w0[1])
            w0 = jnp.zeros_like(w0).at[1].set(-cut)

        a, singular, odds_scale, loss = self._unless_singular(S_w, W, w0, M, null_parts)
        status = first_of(
            (present.sum() == 1, Status.CONVERGED),  # and that class always wins
            (S_w.means_are_equal | ~a[:, :-1].any(), Status.NO_DIRECTION),
            ((self.threshold in USE_PRIORS) & (odds_scale <= 0), Status.INVALID_INPUT),
            otherwise=Status.CONVERGED,
        )
        a, centre, directions, cuts = self._about_origin(Y, S_w, a, M, cuts)
        moments = self._moments(S_w, products, singular)
        uncrossed = None if crossed is None else ~crossed & ~singular
        view = Projection(centre, directions, odds_scale, moments, cuts, uncrossed)
        a = jnp.where(status == Status.CONVERGED, a, 0)
        return state._replace(a=a, status=status, _loss=loss, _projection=view)

    def _unless_singular(
        self, S_w: Classes, W: Array, w0: Array, M: Array, null_parts: Array
    ) -> tuple[Array, ...]:
        """(W, w0) or what the null space makes of it; if that had a say; the odds' scale; loss."""
        means, divisor = S_w.means, self._divisor(S_w.means)
        a, loss = jnp.column_stack([W, w0]), jnp.zeros_like(divisor)
        singular = certain = jnp.bool_(False)
        if not self.pseudo_inverse:
            singular = null_parts.any()
            rows = means.counts.sum() if self.pool == "scatter" else jnp.ones_like(divisor)
            a, certain, loss = S_w.null_space_first(a, M, null_parts, rows)
        if self.shrinkage is not None:
            loss = jnp.maximum(loss, S_w.loss(W, M))
        return a, singular, jnp.where(certain, jnp.inf, divisor), loss

    def _about_origin(
        self, Y: Samples[Design], S_w: Classes, a: Array, M: Array, cuts: Any
    ) -> tuple:
        """From c back to the origin: the answer, its projection's centre and axes, the cuts."""
        means, divisor, priors = S_w.means, self._divisor(S_w.means), self._priors(S_w.means)
        W = a[:, :-1]
        if Y.classes:
            a = a.at[:, -1].add(-dot(W, means.overall))
            centre = means.overall + dot(priors - means.shares, M)
            directions = S_w.directions(W, M, divisor, priors)
        else:
            low = dot(W[1], means.origins[0]) + dot(W[1], means.offsets[0])
            a, cuts = (a[1] - a[0]).at[-1].add(-low), cuts and cuts._replace(at=cuts.at + low)
            centre, directions = jnp.zeros_like(W[1]), W[1][:, None]
        return a, centre, directions, cuts

    def _cut(self, Y: Samples[Design], w: Array, gap: Array, priors: Array, bayes: Array) -> tuple:
        """The cut, from the negative mean; those that "grid" tried; whether the Gaussians cross."""
        if self.threshold == "grid":
            return *thresholds.on_grid(Y, w, gap, self.grid), None
        if self.threshold == "best":
            return thresholds.best(Y, w, gap), None, None
        ddof = 2 if self.ddof is None else self.ddof
        cut, crossed = thresholds.gaussian(Y, w, gap, jnp.log(priors[1] / priors[0]), ddof)
        return jnp.where(crossed, cut, bayes), None, crossed

    def _priors(self, means: Means) -> Array:
        priors = means.counts if self.priors is None else self.priors * (means.counts > 0)
        return priors / priors.sum()

    def _moments(self, S_w: Classes, products: Array, singular: Array) -> Moments:
        counts, origins, offsets = S_w.means
        gamma = S_w.shrinkage if isinstance(self.shrinkage, str) else self.shrinkage
        priors, divisor = self._priors(S_w.means), self._divisor(S_w.means)
        return Moments(counts, priors, origins + offsets, products, divisor, gamma, singular)

    def _divisor(self, means: Means) -> Array:
        """S_w over this is the covariance that the classes share."""
        K = jnp.sum(means.counts > 0).astype(means.counts.dtype)
        if self.pool == "covariance":
            return K
        return means.counts.sum() - (K if self.ddof is None else self.ddof)

    def _criterion(self, state: State, Y: Samples[Design]) -> Array:
        S_w = Y.factorisable.scatter(Y)
        between = dot(state.weights, S_w.means.from_first[1]) ** 2
        return jnp.where(between > 0, between / S_w.along(state.weights), 0)
