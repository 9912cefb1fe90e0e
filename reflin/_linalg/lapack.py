"""The dense factorisations, one matrix at a time even under `vmap`.

On a CPU a batched one waits for other threads of XLA's pool, so two at once can deadlock it.
JAX's own derivatives would batch them again, so those that are needed are written out too.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap, sequential_vmap

from reflin._core.numerics import dot, epsilon


@functools.partial(jax.jit, static_argnames="transposed")
def solve_triangular(R: Array, V: Array, transposed: bool = False) -> Array:
    """R⁻¹V or R⁻ᵀV, for an upper triangular R."""
    upper = jnp.where(jnp.tri(len(R), dtype=bool).T, R, 0)  # `triu` fails inside `shard_map`
    return lax.custom_linear_solve(
        lambda X: dot(upper.T if transposed else upper, X),
        V,
        solve=lambda _, V: _substitution(transposed)(R, V),
        transpose_solve=lambda _, V: _substitution(not transposed)(R, V),
    )


def solve_factored(R: Array, V: Array) -> Array:
    """(RᵀR)⁻¹V."""
    return solve_triangular(R, solve_triangular(R, V, transposed=True))


def cholesky(S: Array) -> Array:
    """The upper triangular R with RᵀR = S."""
    return sequential_vmap(lambda S: jnp.linalg.cholesky(S, upper=True, symmetrize_input=False))(S)


def triangle(A: Array) -> Array:
    """The R of A = QR."""
    return sequential_vmap(lambda A: jnp.linalg.qr(A, mode="r"))(A)


@jax.custom_jvp
def eigh(S: Array) -> tuple[Array, Array]:
    return sequential_vmap(lambda S: tuple(jnp.linalg.eigh(S)))(S)


@eigh.defjvp
def _eigh_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    """Axes that share a value are held still among themselves, where JAX's own would be NaN."""
    values, V = eigh(*primals)
    change, gaps = dot(V.T, dot(tangents[0], V)), values[None] - values[:, None]
    apart = jnp.abs(gaps) > len(values) * epsilon(values) * jnp.abs(values).max()
    turns = jnp.where(apart, 1 / jnp.where(apart, gaps, 1), 0)
    return (values, V), (jnp.diag(change), dot(V, turns * change))


@functools.cache
def _substitution(transposed: bool) -> Callable[[Array, Array], Array]:
    @custom_vmap
    def substitute(R: Array, V: Array) -> Array:
        columns = V.reshape(len(V), -1)
        return jax.scipy.linalg.solve_triangular(R, columns, int(transposed)).reshape(V.shape)

    @substitute.def_vmap
    def batch(size: int, batched: list[bool], R: Array, V: Array) -> tuple[Array, bool]:
        if not batched[0]:  # one matrix with more columns
            return jnp.moveaxis(substitute(R, jnp.moveaxis(V, 0, -1)), -1, 0), True
        V = V if batched[1] else lax.broadcast(V, [size])
        return lax.map(lambda pair: substitute(*pair), (R, V)), True

    return substitute
