"""Turns a JAX or PyTorch loss into a function that returns its value and its gradients.

This is the oracle's only use of either framework: to run the user's code, never to judge it.
"""

import contextlib
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from ._answers import COTANGENT
from ._loss import VALUE, Arguments

# Takes the arguments, the places of those to differentiate in, the cotangent and the type.
PullBack = Callable[[list[np.ndarray], list[int], float, str], list[Any]]


def differentiated(
    fn: Callable[..., Any], framework: str, wrt: Collection[str] | None, precision: str | None
) -> Callable[[Arguments], dict[str, Any]]:
    pull_back = (_jax if framework == "jax" else _torch)(fn)

    def value_and_gradients(call: Arguments) -> dict[str, Any]:
        names = [name for name in call if name != COTANGENT]
        chosen = [name for name in names if name != "y" and name in (wrt or names)]
        arguments, places = [call[name] for name in names], [names.index(x) for x in chosen]

        def computed_in(dtype: str) -> dict[str, Any]:
            results = pull_back(arguments, places, float(call[COTANGENT]), dtype)
            return dict(zip([VALUE, *chosen], results, strict=True))

        if precision is None:
            with contextlib.suppress(Exception):  # code with float32 constants may refuse it
                return computed_in("float64")
        return computed_in(precision or "float32")

    return value_and_gradients


def _jax(fn: Callable[..., Any]) -> PullBack:
    import jax
    import jax.numpy as jnp

    def pull_back(
        arguments: list[np.ndarray], places: list[int], cotangent: float, dtype: str
    ) -> list[Any]:
        home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # for JAX 0.7
        with home.enable_x64(dtype == "float64"):
            arrays = [jnp.asarray(x.astype(dtype) if x.dtype == float else x) for x in arguments]

            def of_chosen(*chosen: Any) -> Any:
                changed = dict(zip(places, chosen, strict=True))
                return fn(*(changed.get(i, x) for i, x in enumerate(arrays)))

            value, vjp = jax.vjp(of_chosen, *(arrays[i] for i in places))
            _require_one_number(value)
            return [np.asarray(x) for x in (value, *vjp(jnp.full_like(value, cotangent)))]

    return pull_back


def _torch(fn: Callable[..., Any]) -> PullBack:
    import torch

    def pull_back(
        arguments: list[np.ndarray], places: list[int], cotangent: float, dtype: str
    ) -> list[Any]:
        kind = getattr(torch, dtype)
        tensors = [torch.tensor(x, dtype=kind if x.dtype == float else None) for x in arguments]
        chosen = [tensors[i].requires_grad_() for i in places]
        with torch.enable_grad():
            value = fn(*tensors)
        _require_one_number(value)
        pull = torch.full_like(value, cotangent)
        return [value.detach(), *torch.autograd.grad(value, chosen, pull, materialize_grads=True)]

    return pull_back


def _require_one_number(value: Any) -> None:
    if not hasattr(value, "shape") or any(size != 1 for size in value.shape):
        got = f"shape {tuple(value.shape)}" if hasattr(value, "shape") else type(value).__name__
        raise TypeError(
            f"with autodiff, fn must return the loss as an array of one number, not {got}"
        )
