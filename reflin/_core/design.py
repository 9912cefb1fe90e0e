"""What a rule sees of the data: a `Design`, and over it a task, `Samples`."""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, Protocol, Self, TypeVar, cast, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core.numerics import dot, per_class
from reflin._core.rule import Rule
from reflin._core.scatter import Inverse, Scatter

Vector = Any  # a point in a design's own space of weights
D = TypeVar("D", bound="Design")


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field of a pytree that is no array: each value compiles its own program."""
    return dataclasses.field(default=default, metadata={"static": True})


class Design:
    """The matrix [X 1], with no labels. It owns the space that `a` lives in.

    A back end is a pytree. A rule only adds and scales vectors, so they need not be (w, w0), nor
    even numbers.
    """

    epsilon: float = 0  # the relative rounding. With 0, the rounding policy does nothing

    @property
    def runs_at_once(self) -> int:
        """How many runs of a single-sample rule should share each pass, under `vmap`."""
        return 1

    def zeros(self) -> Vector:
        raise NotImplementedError

    def scores(self, a: Vector) -> Array:
        """g(x_i) for every row."""
        raise NotImplementedError

    def combine(self, c: Array) -> Vector:
        """Σ c_i·(x_i, 1): the adjoint of `scores`."""
        raise NotImplementedError

    def score(self, a: Vector, i: Array) -> Array:
        raise NotImplementedError

    def add(self, a: Vector, i: Array, c: Array) -> Vector:
        """a + c·(x_i, 1)."""
        raise NotImplementedError

    def squares(self) -> Array:
        """‖(x_i, 1)‖² for every row."""
        raise NotImplementedError

    def predicts_positive(self, a: Vector) -> Array:
        return self.scores(a) >= 0

    def combine_along(self, start: Vector, order: Array, amounts: Array, c: Array) -> Vector:
        """`combine`, with each row as a pass met it. Only the joint rule's rows change."""
        return self.combine(c)

    def scores_and_back(self, a: Vector, slopes: Callable, *columns: Array) -> tuple[Array, Vector]:
        """The scores, and combine(slopes(scores, *columns)). Tuning may read each row just once."""
        scores = self.scores(a)
        return scores, self.combine(slopes(scores, *columns))

    def sweep(
        self, rule: Rule, Y: "Samples", a: Vector, order: Array | None
    ) -> tuple[Vector, Array]:
        """One pass of a rule: `a` after it, and the ρ of each visit. Tuning may replace this."""

        def visit(carry: tuple[Vector, Array], i: Array) -> tuple[tuple[Vector, Array], Array]:
            a, made = carry
            own = [column[i] for column in rule.columns]
            rho = rule.amount(Y.t[i] * self.score(a, i), Y.weight[i], made, own)
            return (self.add(a, i, rho * Y.t[i]), made + (rho != 0)), rho

        rows = jnp.arange(len(Y.t)) if order is None else order
        (a, _), amounts = lax.scan(visit, (a, jnp.zeros((), int)), rows)
        return a, amounts

    # For the rounding policy, so only if `epsilon` is not 0.

    def scores_and_sizes(self, a: Vector) -> tuple[Array, Array]:
        """The scores from (w, w0) itself, and the sum of the sizes of each one's terms."""
        raise NotImplementedError

    def combined_sizes(self, c: Array) -> Vector:
        """Σ c_i·|(x_i, 1)|."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, int]:
        """(n, d)."""
        raise NotImplementedError

    @property
    def features(self) -> Any:
        """d, less any columns of zeros that only fill X up to a size that is compiled already."""
        return self.shape[1]


class Factorisable(Protocol):
    """What least squares, Ho-Kashyap and Fisher ask of a design besides."""

    def scatter(self, Y: "Samples") -> Scatter:
        """The means of Y's classes, and the scatter within them."""

    def inverse(
        self, Y: "Samples", ridge: Array | None, with_bias: Any = True, reused: bool = False
    ) -> Any:
        """The `Inverse` that `nearest` needs, for any classes. `with_bias`, the norm counts w0."""

    def nearest(self, Y: "Samples", inverse: Any, targets: Array) -> tuple[Vector, Array, Any]:
        """The shortest `a` whose scores are nearest the targets; those; and a ridge's `_loss`."""

    def proves_overlap(self, Y: "Samples", inverse: Any, e: Array, noise: Array) -> Array:
        """Whether Ho-Kashyap's −e, which is at least −noise, is a witness whatever the rounding."""


@runtime_checkable
class HasDual(Protocol):
    """A design that can hold its rows' products with each other."""

    def gram(self) -> Any:
        """Those products; or None, if they are not worth holding."""

    def dual(self, gram: Any) -> "Dual": ...


class Dual(Protocol):
    """A design whose vectors hold a coefficient for each row."""

    def expand(self, a: Array, unit: Array, coefficients: Array) -> Vector:
        """(w, w0), as such a vector."""

    def primal(self, a: Vector) -> Array: ...


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Samples(Generic[D]):
    """A task: Y, with the rows y_i = t_i·(x_i, 1). Many tasks may share one design."""

    X: D
    t: Array  # ±1, in the float type of the computation; with `classes`, 0 to K − 1
    weight: Array  # a row of weight 0 is absent
    classes: int | None = static(None)
    unweighted: bool = static(False)  # every weight is known to be 0 or 1

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def against_rest(self, k: Any) -> Self:
        return self.replace(t=jnp.where(self.t == k, 1, -1).astype(self.t.dtype), classes=None)

    @property
    def factorisable(self) -> Factorisable:
        """X, for the methods whose `Limits` refuse every design that is not."""
        return cast(Factorisable, self.X)

    @property
    def present(self) -> Array:
        return self.weight > 0

    @property
    def labels(self) -> Array:
        """Each row's class from 0, so of two the negative is first."""
        return self.t if self.classes else self.t > 0

    @property
    def class_weights(self) -> Array:
        return per_class(
            lambda k: jnp.where(self.labels == k, self.weight, 0).sum(), self.classes or 2
        )

    def margins(self, a: Vector) -> Array:
        """Ya."""
        return self.t * self.X.scores(a)

    def combination(self, amounts: Array) -> Vector:
        """Σ amounts_i·y_i."""
        return self.X.combine(amounts * self.t)

    def total(self, terms: Array) -> Array:
        return dot(self.weight, terms)

    def gradient(self, terms: Callable, a: Vector, *columns: Array) -> tuple[Array, Vector]:
        """Ya, and ∇J for J(a) = Σ terms(Ya, *columns): `jax.grad` in the scores, then back."""

        def J(scores: Array, t: Array, weight: Array, *columns: Array) -> Array:
            return dot(weight, terms(t * scores, *columns))

        scores, gradient = self.X.scores_and_back(a, jax.grad(J), self.t, self.weight, *columns)
        return self.t * scores, gradient

    def sweep(self, rule: Rule, a: Vector, order: Array | None = None) -> tuple[Vector, Array]:
        return self.X.sweep(rule, self, a, order)

    def solve(self, inverse: Inverse, b: Array) -> tuple[Vector, Array, Any]:
        """a = Y⁺b; Ya, if there is no ridge; and if there is, its `_loss`."""
        a, scores, loss = self.factorisable.nearest(self, inverse, self.t * b)
        return a, self.t * scores, loss

    def count(self, holds: Array) -> Array:
        return jnp.sum(holds & self.present)

    def all(self, holds: Array) -> Array:
        return jnp.all(holds | ~self.present)

    def errors(self, a: Vector) -> Array:
        """How many rows are predicted wrongly. A score of 0 predicts the positive class."""
        return self.count(self.X.predicts_positive(a) != (self.t > 0))
