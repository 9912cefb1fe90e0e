"""The one table of what input must satisfy. `solve` makes a status of it, and `fit` an error."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from reflin._core.method import Method, is_not_negative

Table = dict[str, Any]  # under each message, what must be true: once, or of each row or class


def conditions(
    method: Method | None = None,
    *,
    weight: Any = None,
    finite: Any = None,
    labelled: Any = None,
    class_weights: Any = None,
    start: Any = None,
    bias: bool = True,
) -> Table:
    """The conditions on whatever is given, in NumPy or in JAX.

    `finite` and `labelled` say which rows have numbers and a class; an absent row needs neither.
    """
    table: Table = {}
    absent = False if weight is None else weight == 0
    if weight is not None:
        table["sample_weight must be finite and not negative"] = is_not_negative(weight)
    if weight is not None and method and (reason := method._limits.weights):
        table[reason] = absent | (weight == 1)
    if finite is not None:
        table["X has {}"] = finite | absent
    if labelled is not None:
        table["the label of row {} is missing"] = labelled | absent
    if class_weights is not None:
        table["every sample weight of class {} is zero"] = class_weights > 0
    if start is not None:
        table["start needs {} finite weights and then the bias"] = abs(start) < np.inf
    if start is not None and not bias:
        table["with bias=False, the start's bias must be 0"] = start[..., -1] == 0
    return table


def of_options(method: Method) -> Table:
    return {f"{method.name}: {text}": holds for text, holds in method._requirements().items()}


def hold(table: Table) -> Array:
    return jnp.all(jnp.array([jnp.all(holds) for holds in table.values()]))


def require(table: Table, describe: Callable[[int], object] = str) -> None:
    """Raise for the first condition that fails, with describe(the first place where it does)."""
    for message, holds in table.items():
        if not np.all(holds):
            place = int(np.argmin(holds))
            raise ValueError(message.format(describe(place)) if "{}" in message else message)
