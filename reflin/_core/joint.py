"""The joint rule for K classes, as the perceptron on Kesler's samples.

For a row x of class k, the rival r is the other class that scores most, the first on a tie. The
sample y has (x, 1) in the place of class k and −(x, 1) in that of r. So aᵀy is k's lead over r, and
the perceptron's a ← a + η·y is a_k ← a_k + η(x, 1) and a_r ← a_r − η(x, 1).
"""

import jax.numpy as jnp
from jax import Array, lax


def lead_and_signs(scores: Array, label: Array) -> tuple[Array, Array]:
    """aᵀy, or NaN if a score overflowed; and the multiple of (x, 1) in each class's place of y."""
    classes = lax.broadcasted_iota(label.dtype, scores.shape, scores.ndim - 1)
    own = classes == label[..., None]
    others = jnp.where(own, -jnp.inf, scores)
    rival = classes == others.argmax(axis=-1)[..., None]
    lead = jnp.where(own, scores, 0 * scores).sum(axis=-1) - others.max(axis=-1)
    return lead, own.astype(scores.dtype) - rival
