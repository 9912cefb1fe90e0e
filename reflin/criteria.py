"""The criteria J_p, J_s and J_F as differentiable functions. In `a = (w, w0)` the bias is last."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from reflin._core.numerics import as_floats, dot

__all__ = ["fisher", "normalised_samples", "perceptron", "squared_error"]


def normalised_samples(X: ArrayLike, t: ArrayLike) -> Array:
    """Y, whose rows are y_i = t_i·(x_i, 1) for classes t_i = ±1."""
    (X,) = as_floats(X)
    augmented = jnp.pad(X, ((0, 0), (0, 1)), constant_values=1)
    return jnp.asarray(t, X.dtype)[:, None] * augmented


def perceptron(a: ArrayLike, Y: ArrayLike) -> Array:
    """J_p(a) = Σ −aᵀy_i over the samples with aᵀy_i ≤ 0.

    At a kink `jax.grad` gives the textbook's subgradient, in which a sample on the boundary
    counts in full. (`maximum` would count half of it, and `relu` none.)
    """
    a, Y = as_floats(a, Y)
    return jnp.sum(_perceptron_terms(dot(Y, a)))


def squared_error(a: ArrayLike, Y: ArrayLike, b: ArrayLike) -> Array:
    """J_s(a, b) = ‖Ya − b‖²."""
    a, Y, b = as_floats(a, Y, b)
    if b.shape not in ((), Y.shape[:1]):
        raise ValueError(f"b has shape {b.shape}, but needs one target for each row of Y {Y.shape}")
    return jnp.sum(_squared_error_terms(dot(Y, a), b))


def fisher(w: ArrayLike, S_b: ArrayLike, S_w: ArrayLike) -> Array:
    """J_F(w) = wᵀS_b w / wᵀS_w w."""
    w, S_b, S_w = as_floats(w, S_b, S_w)
    return dot(w, dot(S_b, w)) / dot(w, dot(S_w, w))


# Each sample's term, as a function of its margin aᵀy_i. The methods differentiate these.


def _perceptron_terms(margins: Array) -> Array:
    return jnp.where(margins > 0, 0, -margins)


def _squared_error_terms(margins: Array, b: Array) -> Array:
    return (margins - b) ** 2
