"""Fisher's fitted thresholds. Projections and cuts are measured from the negative mean."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from reflin._core.design import Design, Samples
from reflin._core.numerics import root
from reflin._core.state import Cuts

FITTED = ("grid", "best", "gaussian")


def gaussian(
    Y: Samples[Design], w: Array, gap: Array, log_odds: Array, ddof: Any
) -> tuple[Array, Array]:
    """Where the positive class's prior times its density overtakes the other's, and if it does.

    `gap` is the distance between the projected means, and here the unit of length.
    """
    values, noise = Y.factorisable.scatter(Y).projections(w)
    unit = jnp.where(gap > 0, gap, 1)
    squares = jnp.where(Y.present, values / unit - (Y.t > 0), 0) ** 2
    scatters = jnp.stack([Y.total(jnp.where(Y.t == t, squares, 0)) for t in (-1, 1)])
    sizes = Y.class_weights - ddof / 2
    spread = jnp.all((sizes > 0) & (scatters > Y.class_weights * (noise / unit) ** 2))
    v0, v1 = jnp.where(spread, scatters, 1) / jnp.where(spread, sizes, 1)
    # The log odds at z, times 2·v1, are A·z² + 2z + C.
    A, lean = v1 / v0 - 1, v1 * (2 * log_odds + jnp.log(v0 / v1))
    C, discriminant = lean - 1, v1 / v0 - A * lean  # 1 − A·C, which would cancel for a small v1
    return -gap * C / (1 + root(discriminant)), spread & (discriminant > 0)


def on_grid(Y: Samples[Design], w: Array, gap: Array, k: int) -> tuple[Array, Cuts]:
    """The first most accurate of k even cuts from the negative mean towards the positive."""
    values, gains, noise = _in_order(Y, w)
    # A sample on a cut is positive, so the cut gives way by the rounding of the projections.
    cuts = gap * jnp.arange(k, dtype=gap.dtype) / k - noise
    gains = gains[jnp.searchsorted(values, cuts)]
    return cuts[_first_best(gains, Y)], Cuts(cuts, (Y.class_weights[1] + gains) / Y.weight.sum())


def best(Y: Samples[Design], w: Array, gap: Array) -> Array:
    """The lowest most accurate cut, midway between two neighbours or a gap beyond the ends."""
    values, gains, noise = _in_order(Y, w)
    below, above = jnp.append(-jnp.inf, values), jnp.append(values, jnp.inf)
    i = _first_best(jnp.where(above - below > noise, gains, -jnp.inf), Y)
    below, above = below[i], above[i]
    return jnp.select(
        [jnp.isinf(below), jnp.isinf(above)], [above - gap, below + gap], (below + above) / 2
    )


def _in_order(Y: Samples[Design], w: Array) -> tuple[Array, Array, Array]:
    """The projections, sorted; what calling the first i of them negative gains; their rounding."""
    values, noise = Y.factorisable.scatter(Y).projections(w)
    values = jnp.where(Y.present, values, jnp.inf)
    order = jnp.argsort(values)
    return values[order], jnp.pad(jnp.cumsum(-(Y.t * Y.weight)[order]), (1, 0)), noise


def _first_best(gains: Array, Y: Samples[Design]) -> Array:
    whole = jnp.all(Y.weight == jnp.round(Y.weight))
    rounding = jnp.where(whole, 0, 8 * Y.X.epsilon * Y.weight.sum())
    return jnp.argmax(gains >= gains.max() - rounding)
