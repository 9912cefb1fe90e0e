"""Fisher's linear discriminant, for any number of classes."""

from typing import Any, ClassVar, Literal

import jax.numpy as jnp
from jax import Array

from reflin._core.design import Samples
from reflin._core.method import Method, Number, is_positive, method
from reflin._core.numerics import dot
from reflin._core.scatter import Classes, Means
from reflin._core.state import Projection, State, Status, first_of
from reflin._methods import thresholds

MAX_GRID = 1_000_000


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
    _joint: ClassVar[bool] = True
    _per_class: ClassVar[tuple[str, ...]] = ("priors",)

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

    @property
    def _needs_rows(self) -> str | None:
        if self.threshold in thresholds.FITTED or self.pool != "scatter":
            return 'a stream takes pool="scatter" and the "midpoint" or "bayes" threshold'
        return None

    def _requirements(self) -> dict[str, Any]:
        gamma = self.shrinkage
        return {
            "priors must be positive": self.priors is None or is_positive(self.priors).all(),
            "ddof must be finite": self.ddof is None or abs(self.ddof) < float("inf"),
            "shrinkage must be in [0, 1]": gamma is None or (gamma >= 0) & (gamma <= 1),
        }

    def _refusals(self) -> dict[int, str]:
        where = " outside the null space of S_w" * self.pseudo_inverse
        return {
            Status.INVALID_INPUT: 'threshold="bayes" needs more samples, or more total weight, '
            "than ddof",
            Status.NO_DIRECTION: f"the class means are equal{where}, so Fisher's criterion has no "
            "direction",
        }

    def _prepare(self, Y: Samples) -> Classes:
        if Y.classes and self.threshold in thresholds.FITTED:
            raise ValueError(f'threshold="{self.threshold}" cuts two classes; use multiclass="ovo"')
        S_w = Y.X.scatter(Y)
        if self.pool == "covariance":
            S_w = S_w.reweighted(1 / jnp.where(S_w.means.counts > 1, S_w.means.counts - 1, 1))
        if self.shrinkage is not None:
            S_w = S_w.shrunk(self.shrinkage)
        return S_w.factorised()

    def _init(self, state: State, Y: Samples, S_w: Classes) -> State:
        (K, d), zero = S_w.means.origins.shape, jnp.zeros_like(S_w.condition)
        blank = Projection(jnp.full(d, zero), jnp.full((d, min(K - 1, d)), zero), zero)
        return state._replace(rank=S_w.rank, condition=S_w.condition, _loss=zero, _carried=blank)

    def _step(self, state: State, Y: Samples, S_w: Classes) -> State:
        """w_k = S_w⁺(m_k − c) and w0_k = −w_kᵀ(m_k + c)/2, about the overall mean c.

        Any c gives the same differences. Two classes take c = m₋, and answer with row 1 less row 0.
        """
        means, divisor = S_w.means, self._divisor(S_w.means)
        M = means.from_overall if Y.classes else means.from_first
        W, null_parts = S_w.split(M)
        w0 = -jnp.sum(W * M, axis=1) / 2  # about c until the end, so that an offset costs no digits
        if self.threshold == "bayes":
            w0 += self._log_priors(means) / jnp.where(divisor > 0, divisor, 1)
        if self.threshold in thresholds.FITTED:
            w0 = w0.at[1].set(-thresholds.cut(self.threshold, self.grid, Y, W[1], dot(W[1], M[1])))

        a, certain, loss = jnp.column_stack([W, w0]), jnp.bool_(False), jnp.zeros_like(divisor)
        if not self.pseudo_inverse:
            rows = means.counts.sum() if self.pool == "scatter" else jnp.ones_like(divisor)
            a, certain, loss = S_w.null_space_first(a, M, null_parts, rows)
        if self.shrinkage is not None:
            loss = jnp.maximum(loss, S_w.loss(W, M))

        W, odds_scale = a[:, :-1], jnp.where(certain, jnp.inf, divisor)
        if Y.classes:
            a = a.at[:, -1].add(-dot(W, means.overall))
            view = Projection(means.overall, S_w.directions(W, M, divisor), odds_scale)
        else:
            a = (a[1] - a[0]).at[-1].add(-dot(W[1], means.origins[0]) - dot(W[1], means.offsets[0]))
            view = Projection(jnp.zeros_like(W[1]), W[1][:, None], odds_scale)
        status = first_of(
            (S_w.means_are_equal | ~W.any(), Status.NO_DIRECTION),
            ((self.threshold == "bayes") & (odds_scale <= 0), Status.INVALID_INPUT),
            otherwise=Status.CONVERGED,
        )
        a = jnp.where(status == Status.CONVERGED, a, 0)
        return state._replace(a=a, status=status, _loss=loss, _carried=view)

    def _log_priors(self, means: Means) -> Array:
        return jnp.log(means.shares if self.priors is None else self.priors / self.priors.sum())

    def _divisor(self, means: Means) -> Array:
        """S_w over this is the covariance that the classes share."""
        K = len(means.counts)
        if self.pool == "covariance":
            return jnp.asarray(K, means.counts.dtype)
        return means.counts.sum() - (K if self.ddof is None else self.ddof)

    def _criterion(self, state: State, Y: Samples) -> Array:
        S_w = Y.X.scatter(Y)
        between = dot(state.weights, S_w.means.from_first[1]) ** 2
        return jnp.where(between > 0, between / S_w.along(state.weights), 0)
