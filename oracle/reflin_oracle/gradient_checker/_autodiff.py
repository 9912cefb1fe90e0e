"""Turns a JAX or PyTorch loss into a function that returns its value and its gradients.

This is the oracle's only use of either framework: to run the user's code, never to judge it.
It may be loaded by itself in the user's interpreter, so it imports nothing of the oracle's and
keeps to Python 3.8.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

COTANGENT = "cotangent"
VALUE = "value"  # the name of the loss itself among the results
CONSTANTS = ("y", "weight")  # the arguments that have no gradient


def differentiated(
    fn: Callable[..., Any],
    framework: str,
    wrt: Collection[str] | None,
    precision: str | None,
    reduction: str,
) -> Callable[[dict[str, Any]], dict[str, Any]]:
    importlib.import_module(framework)  # its absence is no fault of the function's
    run = _jax if framework == "jax" else _torch

    def value_and_gradients(call: dict[str, Any]) -> dict[str, Any]:
        names = [name for name in call if name != COTANGENT]
        chosen = [name for name in names if name not in CONSTANTS and name in (wrt or names)]
        arguments, places = [call[name] for name in names], [names.index(x) for x in chosen]

        def computed_in(dtype: str) -> dict[str, Any]:
            results = run(fn, arguments, places, dtype, functools.partial(_pull, call, reduction))
            return {name: results[i] for i, name in enumerate([VALUE, *chosen])}

        if precision is None:
            with contextlib.suppress(Exception):  # code with float32 constants may refuse it
                return computed_in("float64")
        return computed_in(precision or "float32")

    return value_and_gradients


def _pull(call: dict[str, Any], reduction: str, value: Any, pull_back: Any, like: Any) -> list[Any]:
    """The value and the gradients. `like(x, model)` makes x an array of the model's type."""
    shape, cotangent = getattr(value, "shape", None), float(call[COTANGENT])
    if "s" in call and shape in (call["s"].shape, call["s"].shape[:1]):
        # The samples' terms, not yet reduced. Each gets a cotangent of its own, which is then
        # divided out of its row of the gradient.
        n = len(call["s"])
        total = np.sum(call["weight"]) if reduction == "weighted-mean" else n
        share, uneven = 1 if reduction == "sum" else 1 / float(total), np.resize([1, -1, 2], n)
        (slopes,) = pull_back(like((np.full(shape[::-1], cotangent) * uneven).T, value))
        undo = like((np.full(slopes.shape[::-1], share) / uneven).T, slopes)
        return [value.sum() * share, slopes * undo]
    if shape is None or any(size != 1 for size in shape):
        got = type(value).__name__ if shape is None else f"shape {tuple(shape)}"
        raise TypeError(
            f"with autodiff, fn must return the loss as an array of one number, not {got}"
        )
    return [value, *pull_back(like(np.full(shape, cotangent), value))]


def _jax(fn: Any, arguments: list[np.ndarray], places: list[int], dtype: str, pull: Any) -> Any:
    import jax
    import jax.numpy as jnp

    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # for JAX 0.7
    with home.enable_x64(dtype == "float64"):
        arrays = [jnp.asarray(x.astype(dtype) if x.dtype == float else x) for x in arguments]

        def of_chosen(*chosen: Any) -> Any:
            changed = {place: chosen[i] for i, place in enumerate(places)}
            return fn(*(changed.get(i, x) for i, x in enumerate(arrays)))

        value, vjp = jax.vjp(of_chosen, *(arrays[i] for i in places))
        results = pull(value, vjp, lambda x, model: jnp.asarray(x.astype(model.dtype)))
        return [np.asarray(x) for x in results]


def _torch(fn: Any, arguments: list[np.ndarray], places: list[int], dtype: str, pull: Any) -> Any:
    import torch

    kind = getattr(torch, dtype)
    tensors = [torch.tensor(x, dtype=kind if x.dtype == float else None) for x in arguments]
    chosen = [tensors[i].requires_grad_() for i in places]
    with torch.enable_grad():
        value = fn(*tensors)
    vjp = functools.partial(torch.autograd.grad, value, chosen, materialize_grads=True)
    return [x.detach() for x in pull(value, vjp, lambda x, model: model.new_tensor(x))]
