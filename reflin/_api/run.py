"""The driver as the host calls it: a few steps at a time, so that it can report and be stopped."""

import dataclasses
import functools
import operator
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from reflin._api.task import Task
from reflin._core import driver
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import x64
from reflin._core.state import State, Status
from reflin._designs.sparse import Sparse
from reflin._runtime.compile import compiled

FIRST_CALL_ENTRIES = 2**22
SECONDS_PER_CALL = 0.25
TRACED_STEPS_PER_CALL = 32
MAX_THREADS = 4  # each may hold a Gram matrix
MAX_TARGETS = 2**24  # of Ho-Kashyap's, that a model keeps over all its discriminants


class _Abandoned(Exception):
    """Ends the other runs when one fails or the user interrupts."""


@dataclasses.dataclass(frozen=True)
class Runner:
    max_steps: int = 1
    trace: bool = False
    progress: Callable[[float], object] = lambda _: None

    def run_all(
        self, task: Callable[[int], Task], count: int, groups: list[list], at_once: int = 1
    ) -> list[State]:
        """Run task(0) to task(count − 1), which take the groups of devices in turn.

        Tasks that differ only in `t` and in their start may go `at_once` in one program.
        """
        size = 1 if self.trace else at_once
        batches = [range(count)[first : first + size] for first in range(0, count, size)]
        shares, lock, abandoned = np.zeros(count), threading.Lock(), threading.Event()

        def run_batch(batch: range) -> list[State]:
            def report(share: float) -> None:
                if abandoned.is_set():
                    raise _Abandoned
                with lock:
                    shares[batch] = share
                    self.progress(float(shares.mean()))

            # Each thread has its own settings.
            with x64(), jax.default_device(groups[batch[0] % len(groups)][0]):
                return [_lightened(x, count) for x in self._run(list(map(task, batch)), report)]

        if len(batches) == 1 or len(groups[0]) > 1:
            return [state for batch in batches for state in run_batch(batch)]
        # Each of these runs would leave cores idle: it is sequential, or has many small parts.
        pool = ThreadPoolExecutor(max(len(groups), min(MAX_THREADS, os.cpu_count() or 1)))
        try:
            return [state for states in pool.map(run_batch, batches) for state in states]
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def run_whole(self, task: Task) -> State:
        """A direct method and its `_prepare` as one program, which is quicker on tiny data."""
        state = _whole(task.method, task.Y, task.first_state())
        self.progress(1.0)
        return task.result(jax.tree.map(np.asarray, state))

    def _run(self, tasks: list[Task], report: Any) -> list[State]:
        """The last states, in NumPy arrays, with a trace of the steps that were taken."""
        method, Y, prepared = tasks[0].method, tasks[0].Y, tasks[0].prepared
        if method._direct and not self.trace:
            state = jax.tree.map(np.asarray, _at_once(method, Y, prepared, tasks[0].first_state()))
            report(1)
            return [tasks[0].result(state)]
        states = [_init(x.method, x.first_state(), x.Y, x.prepared) for x in tasks]
        if len(tasks) == 1:
            length = TRACED_STEPS_PER_CALL if self.trace else None
            advance = functools.partial(_advance, length=length, trace=self.trace)
            states = [self._finish(advance, method, Y, prepared, states[0], report)]
        else:
            signs, state = _stacked([task.Y.t for task in tasks]), _stacked(states)
            state = self._finish(_advance_each, method, Y.replace(t=signs), prepared, state, report)
            states = [jax.tree.map(operator.itemgetter(k), state) for k in range(len(tasks))]
        return list(map(Task.result, tasks, states))

    def _finish(
        self, advance: Callable, method: Method, Y: Samples, prepared: Any, state: Any, report: Any
    ) -> State:
        n, d = Y.X.shape
        stride = least = max(1, FIRST_CALL_ENTRIES // (n * max(d, 256)))
        most = TRACED_STEPS_PER_CALL if self.trace else 2**30
        taken, pieces = 0, []
        while taken < self.max_steps:
            steps, began = min(stride, most, self.max_steps - taken), time.perf_counter()
            earlier, state = state.steps, advance(method, Y, prepared, state, np.int64(steps))
            if self.trace:
                rows = slice(int(state.steps) - int(earlier))
                pieces.append(jax.tree.map(operator.itemgetter(rows), jax.device_get(state.trace)))
            state, taken = state._replace(trace=None), taken + steps
            if (np.asarray(state.status) != int(Status.RUNNING)).all():
                break
            report(taken / self.max_steps)
            # A step's cost depends on its mistakes, so only the clock can size the next call.
            stride = max(
                least, int(steps * min(16, SECONDS_PER_CALL / (time.perf_counter() - began)))
            )
        report(1)
        trace = jax.tree.map(lambda *parts: np.concatenate(parts), *pieces) if pieces else None
        return driver.end(jax.tree.map(np.asarray, state))._replace(trace=trace)


def _lightened(state: State, count: int) -> State:
    too_many = state._b is not None and count > 1 and len(state._b) * count > MAX_TARGETS
    return state._replace(_b=None, targets=None) if too_many else state


@compiled
def _init(method: Method, state: State, Y: Samples, prepared: Any) -> State:
    return method._init(state, Y, prepared)


# Sparse rows have no factor, so whatever the method, solving reads them.
@functools.partial(compiled, passes=lambda method, Y, *_: method._passes + isinstance(Y.X, Sparse))
def _at_once(method: Method, Y: Samples, prepared: Any, state: State) -> State:
    return driver.advance(method, Y, prepared, method._init(state, Y, prepared), 1)


@compiled
def _whole(method: Method, Y: Samples, state: State) -> State:
    return _at_once(method, Y, method._prepare(Y), state)


_advance = compiled(driver.advance, driver.passes, static_argnames=("length", "trace"))


@compiled
def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@functools.partial(compiled, passes=driver.passes)
def _advance_each(method: Method, Y: Samples, prepared: Any, states: State, steps: Any) -> State:
    def advance(t: Any, state: State) -> State:
        return driver.advance(method, Y.replace(t=t), prepared, state, steps)

    return jax.vmap(advance)(Y.t, states)
