"""The driver as the host calls it: a few steps at a time, so that it can report and be stopped."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from reflin import _driver
from reflin._compile import compiled
from reflin._methods import Method
from reflin._samples import Samples
from reflin._solve import starting_state
from reflin._state import State, Status

ENTRIES_PER_CALL = 2**31
TRACED_STEPS_PER_CALL = 32

_init = compiled(lambda method, *arguments: method._init(*arguments))
_advance = compiled(_driver.advance)
_advance_with_trace = compiled(
    functools.partial(_driver.advance_by_scan, length=TRACED_STEPS_PER_CALL, trace=True)
)


def run(
    method: Method,
    data: Samples,
    prepared: Any,
    start: Any,
    *,
    max_steps: int,
    trace: bool,
    report: Callable[[float], None],
) -> State:
    """The last state, in NumPy arrays, with a trace of the steps that were taken."""
    n, d = data.X.shape
    stride = max(1, ENTRIES_PER_CALL // (n * max(d, 256)))
    stride = min(stride, TRACED_STEPS_PER_CALL) if trace else stride
    state = _init(method, starting_state(method, data, start), data, prepared)
    first, pieces = int(state.steps), []
    for taken in range(0, max_steps, stride):
        steps = np.int64(min(stride, max_steps - taken))
        state = (_advance_with_trace if trace else _advance)(method, data, prepared, state, steps)
        if trace:
            rows = int(state.steps) - first - taken
            pieces.append(jax.tree.map(lambda x, rows=rows: np.asarray(x)[:rows], state.trace))
            state = state._replace(trace=None)
        if int(state.status) != Status.RUNNING:
            break
        report((taken + steps) / max_steps)
    report(1)
    state = jax.device_get(state)
    return state._replace(
        status=state.status or np.int32(Status.MAX_STEPS),
        trace=jax.tree.map(lambda *parts: np.concatenate(parts), *pieces) if trace else None,
    )
