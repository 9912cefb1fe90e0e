"""Using a state under `jit`, `vmap` or `grad`, in its own float type."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from reflin._api.inputs import check_shapes
from reflin._api.states import without_absent_classes
from reflin._core.numerics import dot, root
from reflin._core.state import State, Status

FAILURES = (Status.INVALID_INPUT, Status.DIVERGED, Status.NO_DIRECTION)


def applies(model: Any, X: Any) -> bool:
    leaves = [*jax.tree.leaves(model), X]
    return isinstance(model, State) and any(isinstance(x, jax.core.Tracer) for x in leaves)


def decision_function(state: Any, X: Any) -> Any:
    a = without_absent_classes(jnp.asarray(state.a), state._absent)
    if state._support is None:
        return dot(_rows(state, X, a.shape[-1] - 1), a[..., :-1].T) + a[..., -1][None]
    kernel, Z = state._support.kernel, jnp.asarray(state._support.vectors, a.dtype)

    def of_row(x: Array) -> Array:
        return dot(a[..., :-1], kernel.of(kernel.measures(x[None], Z))) + a[..., -1]

    return lax.map(jax.checkpoint(of_row), _rows(state, X, Z.shape[1]))


def predict(state: Any, X: Any) -> Any:
    """Where there is no answer it gives what is no class: 0 among ±1, and otherwise −1."""
    scores, K = decision_function(state, X), state._origin.classes
    failed = jnp.isin(state.status, jnp.array(FAILURES)).any()
    failed |= jnp.isnan(scores).reshape(len(scores), -1).any(axis=1)
    if K is None:
        return jnp.where(failed, 0, jnp.where(scores >= 0, 1, -1))
    return jnp.where(failed, -1, scores[:, 1] >= 0 if K == 2 else scores.argmax(axis=1))


def project(state: Any, X: Any) -> Any:
    centre, directions = state._projection[:2]
    return dot(_rows(state, X, len(centre)) - centre[None], directions)


def lengths(state: Any) -> Array:
    return jnp.where(are_constant(state), 1, root(jnp.sum(state.weights**2, axis=-1)))[None]


def are_constant(model: Any) -> Any:
    """Which scores an absent class has fixed. These stand for their own distances."""
    absent = getattr(model, "_absent", None)
    if absent is None:
        return False
    return absent.any() if len(absent) == 2 else absent


def _rows(state: State, X: Any, d: int) -> Array:
    X = jnp.asarray(X)
    check_shapes(X)
    if X.shape[1] != d:
        raise ValueError(f"the model has {d} features, but X has {X.shape[1]}")
    return X.astype(state.a.dtype)
