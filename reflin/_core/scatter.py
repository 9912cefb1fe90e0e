"""What the direct methods see in place of rows: means, a scatter matrix, and its inverse."""

from typing import Any, NamedTuple, Protocol, Self

from jax import Array

from reflin._core.numerics import dot


class Means(NamedTuple):
    """Each mean is a sample of its class plus an offset, and the two are kept apart.

    So a shift of 1e8 costs no digits, and a column that is constant centres to exactly 0.
    """

    counts: Any  # (K,)
    origins: Any  # (K, d)
    offsets: Any  # (K, d)

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()

    @property
    def from_first(self) -> Array:
        """m_k − m_0."""
        return (self.origins - self.origins[:1]) + (self.offsets - self.offsets[:1])

    @property
    def overall(self) -> Array:
        return self.origins[0] + (self.offsets[0] + dot(self.shares, self.from_first))

    @property
    def from_overall(self) -> Array:
        return self.from_first - dot(self.shares, self.from_first)[None]


class Inverse(Protocol):
    """Y⁺, factorised. It holds no rows."""

    @property
    def rank(self) -> Array: ...

    @property
    def condition(self) -> Array: ...


class ExactFit(Inverse, Protocol):
    """One with no ridge."""

    def noise(self, a: Array, b: Array) -> Array:
        """How far rounding may have moved an entry of Ya, for a = Y⁺b."""


class Classes(Protocol):
    """The class means, and S_w factorised. It holds no rows."""

    @property
    def means(self) -> Means: ...

    @property
    def rank(self) -> Array: ...

    @property
    def condition(self) -> Array: ...

    @property
    def shrinkage(self) -> Array | None:
        """γ, if S_w was shrunk towards its diagonal."""

    @property
    def means_are_equal(self) -> Array: ...

    def split(self, M: Array) -> tuple[Array, Array]:
        """For each row v of M, S_w⁺v and the part of v in the null space of S_w."""

    def null_space_first(self, a: Array, M: Array, N: Array, rows: Array) -> tuple[Array, ...]:
        """The discriminants `a`, overruled by the null parts N; if by them alone; the `_loss`."""

    def loss(self, W: Array, M: Array) -> Array:
        """By how much W = S_w⁺M magnifies the rounding of M."""

    def directions(self, W: Array, M: Array, divisor: Array, priors: Array) -> Array:
        """The eigenvectors of S_w⁺S_b, with unit variance in the classes. The priors weigh S_b."""


class Scatter(Protocol):
    """The class means, and S_w as a sum over the classes."""

    @property
    def means(self) -> Means: ...

    def reweighted(self, factors: Array) -> Self:
        """With the scatter of each class multiplied by its factor."""

    def shrunk(self, gamma: Array, diagonal: bool = False) -> Self:
        """(1 − γ)·S_w + γ·T, where T is trace(S_w)/d·I or the diagonal of S_w."""

    def automatic_shrinkage(self) -> Array:
        """Ledoit and Wolf's γ, for the columns scaled to unit variance within the classes."""

    def factorised(self) -> Classes: ...

    def projections(self, w: Array) -> tuple[Array, Array]:
        """wᵀ(x_i − m_0) for every row, and a bound on their rounding."""

    def along(self, w: Array) -> Array:
        """wᵀS_w w."""
