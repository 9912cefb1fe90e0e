"""Whether Ho-Kashyap's error vector proves that the data is not separable.

Floats cannot tell classes that touch from classes 2⁻⁵⁰ apart, so e ≤ 0 to rounding is no proof.
It becomes one if e < 0 by more than any rounding, or if −e, made whole, is an exact witness.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Samples
from reflin._core.numerics import dot, epsilon, power_of_two_above, precision
from reflin._linalg.factor import Factor

MAX_DENOMINATOR = 4096
LIMBS = 6


def proves_overlap(Y: Samples, factor: Factor, e: Array, noise: Array) -> Array:
    witness = _whole_multiple(jnp.where(Y.present, jnp.maximum(-e, 0), 0))
    cancels, coarse = _cancels_exactly(Y, witness)
    cancels &= Y.X.one * dot(witness, Y.t) == 0
    # A column dropped as dependent might hold the last bit that separates the classes.
    rank_is_sure = coarse | (factor.rank == jnp.sum(factor.norms > 0))
    return cancels | (rank_is_sure & Y.all(e < -noise))


def _whole_multiple(values: Array) -> Array:
    """The first multiple of values/max(values) that is nearly whole, rounded."""
    ratios = values / values.max()

    def is_not_whole(multiple: Array) -> Array:
        distance = jnp.abs(multiple * ratios - jnp.round(multiple * ratios)).max()
        return (multiple < MAX_DENOMINATOR) & (distance > epsilon(values) ** 0.4)

    return jnp.round(
        ratios * lax.while_loop(is_not_whole, lambda k: k + 1, jnp.ones_like(ratios[0]))
    )


def _cancels_exactly(Y: Samples, amounts: Array) -> tuple[Array, Array]:
    """Whether Σ amounts_i·t_i·x_i = 0 exactly; and whether the data uses only its leading bits.

    Each entry is cut into limbs so short that their sums round nothing.
    """
    bits = precision(amounts.dtype).bits
    base = 2.0 ** (bits // 3)

    def raised(top: Array, block: Any, present: Array) -> Array:
        return jnp.maximum(top, jnp.where(present[:, None], jnp.abs(block.x), 0).max(axis=0))

    largest = Y.X.fold(raised, jnp.zeros(Y.X.shape[1], amounts.dtype), Y.present)
    scale = power_of_two_above(largest.max(axis=0))

    def limb_sums(block: Any, signed: Array, present: Array) -> tuple[Array, Array, Array]:
        def cut(rest: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
            limb = jnp.trunc(rest * base)
            rest = rest * base - limb
            return rest, (dot(signed, limb), jnp.any(rest != 0, axis=1))

        _, (sums, unfinished) = lax.scan(cut, block.x / scale[None], length=LIMBS)
        return sums, jnp.sum(unfinished[0] & present), jnp.sum(unfinished[-1] & (signed != 0))

    signed = amounts * Y.t
    sums, fine, unfinished = Y.X.sum(limb_sums, signed, Y.present)
    total, _ = lax.scan(
        lambda total, limb: (total * base + limb, None), jnp.zeros_like(scale), sums
    )
    exact = (unfinished == 0) & (amounts.sum() > 0) & (amounts.sum() * base <= 2.0**bits)
    return exact & jnp.all(total == 0), fine == 0
