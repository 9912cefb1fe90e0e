"""K classes as tasks over the host's rows, with the work shared among them."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from reflin._api.inputs import is_sparse
from reflin._api.rows import Rows, signs
from reflin._api.run import Runner
from reflin._api.task import Task, with_vectors
from reflin._core.design import Samples
from reflin._core.method import Method
from reflin._core.numerics import precision
from reflin._core.state import State
from reflin._runtime.compile import compiled

MAX_PAIRS = 5000
MAX_SHARED_SCATTER_ENTRIES = 2**26


def discriminants(n_classes: int, multiclass: str) -> int:
    if n_classes > 2 and multiclass != "ovo":
        return n_classes
    pairs = n_classes * (n_classes - 1) // 2
    if pairs > MAX_PAIRS:
        raise ValueError(f'{pairs:,} pairs are past the limit of {MAX_PAIRS:,}; use "ovr"')
    return pairs


def run(method: Method, data: Rows, multiclass: str, starts: Sequence, runner: Runner) -> list:
    """The last state of each discriminant."""
    if multiclass == "ovo":
        return _one_against_one(method, data, starts, runner)
    if multiclass == "joint" or method._pooled or len(starts) == 1:
        return _together(method, data.replace(joint=multiclass == "joint"), starts, runner)
    return _one_against_rest(method, data, starts, runner)


def _together(method: Method, data: Rows, starts: Sequence, runner: Runner) -> list[State]:
    """One run, whose vector holds all the discriminants."""
    rows, groups, K = data.taken(method), data.groups(method, 1), len(starts)
    start = starts[0] and with_vectors(lambda *parts: np.concatenate(parts), *starts)
    Y = data.placed(rows, devices=groups[0])
    task = Task(_for_rows(method, rows, Y), Y, start, rows, len(data.codes))
    if method._passes <= 1 and data.is_tiny and not runner.trace:
        state = runner.run_whole(task)
    else:
        (state,) = runner.run_all(lambda _: task.after_preparing(Y), 1, groups)

    def of_class(k: int) -> State:
        if trace := state.trace:
            path = np.column_stack(trace[:2]).reshape(len(trace.bias), K, state.a.size // K)[:, k]
            trace = trace._replace(weights=path[:, :-1], bias=path[:, -1])
        return with_vectors(lambda a: a.reshape(K, -1)[k], state)._replace(trace=trace)

    return [of_class(k) for k in range(K)] if K > 1 else [state]


def _one_against_rest(method: Method, data: Rows, starts: Sequence, runner: Runner) -> list[State]:
    """The runs on a group of devices share their rows, and the work that is done once."""
    rows, groups, shared = data.taken(method), data.groups(method, len(starts)), []
    for devices in groups:
        with jax.default_device(devices[0]):
            Y = data.placed(rows, positive=1, devices=devices)
            like = Task(_for_rows(method, rows, Y), Y, None, rows, len(data.codes))
            shared.append(like.after_preparing(Y))

    def task(k: int) -> Task:
        like = shared[k % len(shared)]
        t = signs(np.resize(data.codes[rows], len(like.Y.t)), k).astype(like.Y.t.dtype)
        t = jax.device_put(t, like.Y.t.sharding) if len(groups[0]) > 1 else t
        return like._replace(Y=like.Y.replace(t=t), start=starts[k])

    at_once = Y.X.runs_at_once if method._sequential and len(groups) == 1 else 1
    return runner.run_all(task, len(starts), groups, at_once)


def _one_against_one(method: Method, data: Rows, starts: Sequence, runner: Runner) -> list[State]:
    taken = data.taken(method)
    members = [taken[data.codes[taken] == k] for k in range(data.classes)]
    pairs = list(itertools.combinations(range(data.classes), 2))
    # Absent rows bring every pair to one size, so that one compiled program serves them all.
    size = sum(sorted(map(len, members))[-2:])
    groups = data.groups(method, len(pairs))
    scatters = _class_scatters(data, members) if method._pooled else []

    def task(k: int) -> Task:
        rows = np.union1d(*(members[c] for c in pairs[k]))
        Y = data.placed(rows, size, pairs[k][1], groups[k % len(groups)])
        own = _for_rows(method, rows, Y)
        own = own._changed(own._per_class, lambda _, values: values[np.array(pairs[k])])
        known = Y.X
        if scatters:
            known = dataclasses.replace(Y.X, scatters=tuple(scatters[c] for c in pairs[k]))
        return Task(own, Y, starts[k], rows, len(data.codes)).after_preparing(Y.replace(X=known))

    return runner.run_all(task, len(pairs), groups)


def _for_rows(method: Method, rows: np.ndarray, Y: Samples) -> Method:
    return method._changed(method._per_row, lambda _, values: values[np.resize(rows, len(Y.t))])


def _class_scatters(data: Rows, members: list[np.ndarray]) -> list[Any]:
    """Each class's share of S_w, which is the same in every pair that it joins."""
    if is_sparse(data.X) or data.X.shape[1] > max(len(data.codes), 256):
        return []
    if data.backend == "dense" or len(members) * data.X.shape[1] ** 2 > MAX_SHARED_SCATTER_ENTRIES:
        return []
    size = max(map(len, members))
    scatters, scales = zip(*(_scatter(data.placed(rows, size)) for rows in members), strict=True)
    # In the data's own units squares may overflow or vanish, and then each pair must go alone.
    limit = precision(data.dtype).range.max ** (1 / 3)
    return list(scatters) if np.min(scales) > 1 / limit and np.max(scales) < limit else []


@compiled
def _scatter(Y: Samples) -> tuple[Any, jax.Array]:
    A = Y.X.total_scatter(Y)
    scale = A.units.scale
    return Y.X.products(A) * scale[None] * scale[:, None], scale
