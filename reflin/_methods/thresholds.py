"""Fisher's two fitted thresholds. Projections and cuts are measured from the negative mean."""

import jax.numpy as jnp
from jax import Array

from reflin._core.design import Samples

FITTED = ("grid", "best")


def cut(threshold: str, grid: int, Y: Samples, w: Array, gap: Array) -> Array:
    """`gap` is the distance between the projected means."""
    values, noise = Y.X.scatter(Y).projections(w)
    values = jnp.where(Y.present, values, jnp.inf)
    order = jnp.argsort(values)
    # What calling the first i samples negative gains.
    gains = jnp.pad(jnp.cumsum(-(Y.t * Y.weight)[order]), (1, 0))
    if threshold == "grid":
        return _on_grid(Y, values[order], gains, noise, gap, grid)
    return _best(Y, values[order], gains, noise, gap)


def _on_grid(Y: Samples, values: Array, gains: Array, noise: Array, gap: Array, k: int) -> Array:
    """The first most accurate of k even cuts from the negative mean towards the positive."""
    # A sample on a cut is positive, so the cut gives way by the rounding of the projections.
    cuts = gap * jnp.arange(k, dtype=gap.dtype) / k - noise
    return cuts[_first_best(gains[jnp.searchsorted(values, cuts)], Y)]


def _best(Y: Samples, values: Array, gains: Array, noise: Array, gap: Array) -> Array:
    """The lowest most accurate cut, midway between two neighbours or a gap beyond the ends."""
    below, above = jnp.append(-jnp.inf, values), jnp.append(values, jnp.inf)
    i = _first_best(jnp.where(above - below > noise, gains, -jnp.inf), Y)
    below, above = below[i], above[i]
    return jnp.select(
        [jnp.isinf(below), jnp.isinf(above)], [above - gap, below + gap], (below + above) / 2
    )


def _first_best(gains: Array, Y: Samples) -> Array:
    whole = jnp.all(Y.weight == jnp.round(Y.weight))
    rounding = jnp.where(whole, 0, 8 * Y.X.epsilon * Y.weight.sum())
    return jnp.argmax(gains >= gains.max() - rounding)
