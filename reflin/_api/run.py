"""The driver as the host calls it: a few steps at a time, so that it can report and be stopped."""

import dataclasses
import functools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from reflin._api.states import starting_state, with_padding, without_padding
from reflin._core import driver
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.state import State, Status
from reflin._designs.compile import compiled

FIRST_CALL_ENTRIES = 2**22
SECONDS_PER_CALL = 0.25
TRACED_STEPS_PER_CALL = 32
MAX_THREADS = 4  # each may hold a Gram matrix
MAX_CARRIED_ENTRIES = 2**24  # that a model keeps for its rows, over all its discriminants

_init = compiled(lambda method, *arguments: method._init(*arguments))
_advance = compiled(driver.advance, driver.repeats)
_advance_with_trace = compiled(
    functools.partial(driver.advance, length=TRACED_STEPS_PER_CALL, trace=True), driver.repeats
)


class Task(NamedTuple):
    method: Method
    Y: Samples
    prepared: Any
    start: Any


class _Abandoned(Exception):
    """Ends the other runs when one fails or the user interrupts."""


@dataclasses.dataclass(frozen=True)
class Runner:
    max_steps: int = 1
    trace: bool = False
    progress: Callable[[float], object] = lambda _: None

    def run_all(self, task: Callable[[int], Task], count: int, groups: list[list]) -> list[State]:
        """Run task(0) to task(count − 1), which take the groups of devices in turn."""
        shares, lock, abandoned = np.zeros(count), threading.Lock(), threading.Event()

        def run_one(k: int) -> State:
            def report(share: float) -> None:
                if abandoned.is_set():
                    raise _Abandoned
                with lock:
                    shares[k] = share
                    self.progress(float(shares.mean()))

            # Each thread has its own settings.
            with x64(), jax.default_device(groups[k % len(groups)][0]):
                state = self._run(*task(k), report)
            rows = state._origin[1]
            by_row = any(np.shape(leaf) == (rows,) for leaf in jax.tree.leaves(state._carried))
            too_many = by_row and count > 1 and rows * count > MAX_CARRIED_ENTRIES
            return state._replace(_carried=None) if too_many else state

        if count == 1 or len(groups[0]) > 1:
            return [run_one(k) for k in range(count)]
        # Each of these runs would leave cores idle: it is sequential, or has many small parts.
        pool = ThreadPoolExecutor(max(len(groups), min(MAX_THREADS, os.cpu_count() or 1)))
        try:
            return list(pool.map(run_one, range(count)))
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def _run(self, method: Method, Y: Samples, prepared: Any, start: Any, report: Any) -> State:
        """The last state, in NumPy arrays, with a trace of the steps that were taken."""
        n, d = Y.X.shape
        stride = least = max(1, FIRST_CALL_ENTRIES // (n * max(d, 256)))
        advance, most = (
            (_advance_with_trace, TRACED_STEPS_PER_CALL) if self.trace else (_advance, 2**30)
        )
        state = starting_state(method, Y, start)
        if state._carried is not None:
            fresh = _init(method, state._replace(_carried=None), Y, prepared)
            state = state._replace(_carried=with_padding(state._carried, fresh._carried, Y))
        state = _init(method, state, Y, prepared)
        first, taken, pieces = int(state.steps), 0, []
        while taken < self.max_steps:
            steps, began = min(stride, most, self.max_steps - taken), time.perf_counter()
            state = advance(method, Y, prepared, state, np.int64(steps))
            rows = int(state.steps) - first - taken
            pieces.append(jax.tree.map(lambda x, rows=rows: np.asarray(x)[:rows], state.trace))
            state, taken = state._replace(trace=None), taken + steps
            if int(state.status) != Status.RUNNING:
                break
            report(taken / self.max_steps)
            # A step's cost depends on its mistakes, so only the clock can size the next call.
            stride = max(
                least, int(steps * min(16, SECONDS_PER_CALL / (time.perf_counter() - began)))
            )
        report(1)
        trace = jax.tree.map(lambda *parts: np.concatenate(parts), *pieces)
        return without_padding(driver.end(jax.device_get(state))._replace(trace=trace), Y)
