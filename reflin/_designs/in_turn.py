"""`Design.sweep` as one kernel on a CPU, for the designs that only `fit` makes."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from reflin._core.design import Rule, Samples
from reflin._core.numerics import platform
from reflin._designs.compile import one_kernel, one_visit
from reflin._designs.dense import Dense


def sweep_in_turn(
    X: Any, rule: Rule, Y: Samples, a: Array, order: Any, bias: bool = True
) -> tuple[Array, Array]:
    """w and w0 are kept apart, or XLA would copy w at each visit."""

    def loop(X: Any, rule: Rule, t: Array, weight: Array, a: Array, rows: Array) -> tuple:
        def visit(carry: tuple, i: Array) -> tuple[tuple, Array]:
            w, w0, made = carry
            own = [column[i] for column in rule.columns]
            rho = rule.amount(t[i] * (X.row_times(w, i) + w0), weight[i], made, own)
            return (X.plus_row(w, i, rho * t[i]), w0 + bias * rho * t[i], made + (rho != 0)), rho

        start = a[:-1], a[-1], jnp.zeros((), int)
        (w, w0, _), amounts = lax.scan(natively(visit, X, a.size, one_visit), start, rows)
        return jnp.append(w, w0), amounts

    rows = jnp.arange(len(Y.t)) if order is None else order
    return natively(loop, X, a.size)(X, rule, Y.t, Y.weight, a, rows)


def natively(loop: Callable, X: Any, entries: int, make: Callable = one_kernel) -> Callable:
    """As one kernel where that can be. On dense rows a visit touches this many entries."""
    return make(loop, entries if isinstance(X, Dense) else 1) if is_tuned_for_cpu(X) else loop


def is_tuned_for_cpu(X: Any) -> bool:
    return platform() == "cpu" and type(X) is not Dense and not hasattr(X, "sharding")
