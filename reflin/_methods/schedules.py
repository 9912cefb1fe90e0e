"""`decay` and `order`, which wrap a rule."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from reflin._core.rule import Rule


def decayed(rate: Array, earlier: Array) -> Array:
    """η/k, after k − 1 earlier uses."""
    return rate / jnp.asarray(earlier + 1, jnp.result_type(rate))


def decaying(rule: Rule, earlier: Array) -> Rule:
    """The k-th correction of the run uses ρ/k."""
    return rule._replace(rho=Partial(_decayed, rule.rho, earlier), increment=None)


def restarting(rule: Rule) -> Rule:
    """A pass ends at its first correction."""
    return rule._replace(rho=Partial(_only_first, rule.rho))


def until_restart(amounts: Array) -> Array:
    """The visits that such a pass made."""
    return jnp.cumsum(amounts != 0) == (amounts != 0) * 1


def shuffled(seed: Any, step: Array, n: int) -> Array:
    if seed is None or jnp.issubdtype(seed.dtype, jnp.floating):
        raise ValueError('order="shuffle" needs a seed: a whole number or a JAX key')
    is_integer = jnp.issubdtype(seed.dtype, jnp.integer) and seed.ndim == 0
    key = jax.random.key(seed) if is_integer else seed
    return jax.random.permutation(jax.random.fold_in(key, step), n)


def _decayed(rho: Callable, earlier: Array, margin: Array, made: Array, *own: Array) -> Array:
    return decayed(rho(margin, made, *own), earlier + made)


def _only_first(rho: Callable, margin: Array, made: Array, *own: Array) -> Array:
    return jnp.where(made == 0, rho(margin, made, *own), 0)
