"""Turns a JAX or PyTorch loss into a function that returns its value and its gradients.

This is the oracle's only use of either framework: to run the user's code, never to judge it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._loss import Loss


def differentiated(fn: Callable[..., Any], loss: Loss, precision: str | None) -> Callable[..., Any]:
    """The new function takes NumPy arguments and then the cotangent."""
    places = [loss.names.index(name) for name in loss.results[1:]]
    pull_back = (_jax if loss.autodiff == "jax" else _torch)(fn, places)

    def value_and_gradients(*call: np.ndarray) -> list[Any]:
        *arguments, cotangent = call
        if precision is None:
            try:
                return pull_back(arguments, float(cotangent), "float64")
            except Exception:
                pass  # code with float32 constants may take nothing else
        return pull_back(arguments, float(cotangent), precision or "float32")

    return value_and_gradients


def _jax(fn: Callable[..., Any], places: list[int]) -> Callable[..., list[Any]]:
    import jax
    import jax.numpy as jnp

    def pull_back(arguments: list[np.ndarray], cotangent: float, dtype: str) -> list[Any]:
        with jax.enable_x64(dtype == "float64"):
            arrays = [jnp.asarray(x.astype(dtype) if x.dtype == float else x) for x in arguments]

            def of_chosen(*chosen: Any) -> Any:
                changed = dict(zip(places, chosen, strict=True))
                return fn(*(changed.get(i, x) for i, x in enumerate(arrays)))

            value, vjp = jax.vjp(of_chosen, *(arrays[i] for i in places))
            _require_one_number(value)
            return [np.asarray(x) for x in (value, *vjp(jnp.full_like(value, cotangent)))]

    return pull_back


def _torch(fn: Callable[..., Any], places: list[int]) -> Callable[..., list[Any]]:
    import torch

    def pull_back(arguments: list[np.ndarray], cotangent: float, dtype: str) -> list[Any]:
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
