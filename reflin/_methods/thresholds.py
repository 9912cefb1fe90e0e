"""Fisher's two fitted thresholds. Projections and cuts are measured from the negative mean."""

import jax.numpy as jnp
from jax import Array

from reflin._linalg.centred import Means
from reflin._numerics import dot, epsilon
from reflin._samples import Samples


def on_grid(data: Samples, means: Means, w: Array, gap: Array, k: int) -> Array:
    """The first most accurate of k even cuts from the negative mean towards the positive."""
    values, gains, noise = _sorted_projections(data, means, w)
    cuts = gap * jnp.arange(k, dtype=gap.dtype) / k
    # A sample on a cut is positive, so the cut gives way by the rounding of the projections.
    cuts -= noise
    return cuts[_first_best(gains[jnp.searchsorted(values, cuts)], data)]


def best(data: Samples, means: Means, w: Array, gap: Array) -> Array:
    """The lowest most accurate cut, midway between two neighbours or a gap beyond the ends."""
    values, gains, noise = _sorted_projections(data, means, w)
    below, above = jnp.append(-jnp.inf, values), jnp.append(values, jnp.inf)
    i = _first_best(jnp.where(above - below > noise, gains, -jnp.inf), data)
    below, above = below[i], above[i]
    return jnp.select(
        [jnp.isinf(below), jnp.isinf(above)], [above - gap, below + gap], (below + above) / 2
    )


def _sorted_projections(data: Samples, means: Means, w: Array) -> tuple[Array, Array, Array]:
    """The projections in order, what calling the first i negative gains, and their rounding."""
    origin, offset = means.origins[0][None], means.offsets[0][None]
    values = data.map(lambda block: dot(block.x - origin - offset, w))
    sizes = data.map(lambda block: dot(jnp.abs(block.x - origin) + jnp.abs(offset), jnp.abs(w)))
    noise = 64 * epsilon(w) * jnp.where(data.present, sizes, 0).max()
    values = jnp.where(data.present, values, jnp.inf)
    order = jnp.argsort(values)
    gains = jnp.pad(jnp.cumsum(-(data.t * data.weight)[order]), (1, 0))
    return values[order], gains, noise


def _first_best(gains: Array, data: Samples) -> Array:
    whole = jnp.all(data.weight == jnp.round(data.weight))
    rounding = jnp.where(whole, 0, 8 * epsilon(gains) * data.weight.sum())
    return jnp.argmax(gains >= gains.max() - rounding)
