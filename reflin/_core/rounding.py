"""The rounding policy: a verdict must not rest on a margin that rounding could have made.

It is part of the specification, under "Ties" in docs/numerics.md. In exact arithmetic, where a
design's `epsilon` is 0, each function here is the plain thing that its first line names.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Design, Samples, Vector
from reflin._core.numerics import only_if
from reflin._core.rule import Rule
from reflin._core.scatter import Inverse

NO_DIGIT = 0.1  # a relative error that leaves none
AIM = 8  # how many roundings a rule that aims at a margin may miss it by


def gradient(Y: Samples[Design], terms: Callable, a: Vector) -> tuple[Array, Vector]:
    """Ya and ∇J. If there is no mistake, a margin within rounding of 0 is taken as 0: a tie."""
    Ya, plain = Y.gradient(terms, a)
    if not Y.X.epsilon:
        return Ya, plain

    def with_ties() -> tuple[Array, Vector]:
        margins = jnp.where(_is_sure(Y, a), Ya, 0)
        return margins, Y.combination(jax.grad(lambda m: Y.total(terms(m)))(margins))

    return only_if(Y.all(Ya > 0), with_ties, (Ya, plain))


def separates(Y: Samples[Design], a: Vector, asked: Array) -> Array:
    """Whether `asked`, and Ya > 0 in whatever order its terms are added."""
    if not Y.X.epsilon:
        return asked & Y.all(Y.margins(a) > 0)
    return only_if(asked, lambda: Y.all(_is_sure(Y, a)), jnp.bool_(False))


def sweep(
    Y: Samples[Design], rule: Rule, a: Vector, order: Array | None = None
) -> tuple[Vector, Array]:
    """One pass of a rule. If it corrects nothing, it meets its first tie again as a margin of 0."""
    a, rho = Y.sweep(rule, a, order)
    if not Y.X.epsilon:
        return a, rho

    def correct_first_tie() -> tuple[Vector, Array]:
        rows = jnp.arange(len(rho)) if order is None else order
        tied = (Y.present & ~_is_sure(Y, a))[rows]
        visit = jnp.argmax(tied)
        i, zero = rows[visit], jnp.zeros_like(rho[0])
        amount = rule.amount(zero, tied[visit], jnp.zeros((), int), [x[i] for x in rule.columns])
        return Y.X.add(a, i, amount * Y.t[i]), rho.at[visit].set(amount)

    return only_if(~rho.any(), correct_first_tie, (a, rho))


def aiming(Y: Samples[Design], a: Vector, margin: Array) -> tuple[Array, Array]:
    """Whether Ya > 0; and for each row, the shortfall from the margin that is only rounding."""
    if not Y.X.epsilon:
        return Y.all(Y.margins(a) > 0), jnp.zeros_like(Y.t)
    scores, sizes = lax.stop_gradient(Y.X.scores_and_sizes(a))
    noise = AIM * Y.X.epsilon * (sizes + margin)
    return Y.all(Y.t * scores > jnp.maximum(noise, _bound(Y, sizes))), noise


def is_witness(Y: Samples[Design], inverse: Inverse, e: Array, noise: Array, asked: Array) -> Array:
    """Whether `asked`, and Ho-Kashyap's e ≤ 0 is not 0."""
    if not Y.X.epsilon:
        return asked & jnp.any(e < 0)
    Y, inverse, e, noise = lax.stop_gradient((Y, inverse, e, noise))
    return only_if(
        asked, lambda: Y.factorisable.proves_overlap(Y, inverse, e, noise), jnp.bool_(False)
    )


def has_no_digits(Y: Samples[Design], loss: Array | None) -> Array | bool:
    """Never. In floats: whether rounding, magnified by this much, is as large as the answer."""
    return loss is not None and loss * Y.X.epsilon >= NO_DIGIT


def _is_sure(Y: Samples[Design], a: Vector) -> Array:
    scores, sizes = lax.stop_gradient(Y.X.scores_and_sizes(a))
    return Y.t * scores > _bound(Y, sizes)


def _bound(Y: Samples[Design], sizes: Array) -> Array:
    """Two sums of d + 1 terms, here and in `predict`, and between them a product by the rate."""
    return (Y.X.features + 2) * Y.X.epsilon * sizes
