"""K classes as tasks over the host's rows, with the work shared among them."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from reflin._api.inputs import is_sparse
from reflin._api.rows import Rows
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


def one_against_rest(method: Method, data: Rows, starts: Sequence, runner: Runner) -> list[State]:
    """Also two classes, the second against the first; and a pooled method's K at once."""
    n, pooled = len(data.codes), method._pooled and len(starts) > 1
    t = data.codes.astype(float) if pooled else _signs(data.codes, 1)
    rows, groups, shared = data.taken(method), data.groups(method, len(starts)), []
    is_one_program = method._pooled and data.is_tiny and not runner.trace
    for devices in groups:
        with jax.default_device(devices[0]):
            Y = data.placed(t, rows, data.size(method, len(rows)), devices)
            Y, own = Y.replace(classes=len(starts) if pooled else None), _for_rows(method, rows, Y)
            prepared = None if is_one_program else own._prepare(Y)
            shared.append(Task(own, Y, prepared, starts[0], rows, n))

    def task(k: int) -> Task:
        like = shared[k % len(shared)]
        t = _signs(np.resize(data.codes[rows], len(like.Y.t)), k).astype(like.Y.t.dtype)
        t = jax.device_put(t, like.Y.t.sharding) if len(groups[0]) > 1 else t
        return like._replace(Y=like.Y.replace(t=t), start=starts[k])

    if len(starts) > 1 and not pooled:
        at_once = Y.X.runs_at_once if method._sequential and len(groups) == 1 else 1
        return runner.run_all(task, len(starts), groups, at_once)
    (state,) = runner.run_all(shared.__getitem__, 1, groups)
    return [state._replace(a=a) for a in np.atleast_2d(state.a)]


def one_against_one(method: Method, data: Rows, starts: Sequence, runner: Runner) -> list[State]:
    taken = data.taken(method)
    members = [taken[data.codes[taken] == k] for k in range(data.classes)]
    pairs = list(itertools.combinations(range(data.classes), 2))
    # Absent rows bring every pair to one size, so that one compiled program serves them all.
    size = data.size(method, sum(sorted(map(len, members))[-2:]))
    groups = data.groups(method, len(pairs))
    scatters = _class_scatters(data, members) if method._pooled else []

    def task(k: int) -> Task:
        rows = np.union1d(*(members[c] for c in pairs[k]))
        Y = data.placed(_signs(data.codes, pairs[k][1]), rows, size, groups[k % len(groups)])
        own = _for_rows(method, rows, Y)
        own = own._changed(own._per_class, lambda _, values: values[np.array(pairs[k])])
        known = Y.X
        if scatters:
            known = dataclasses.replace(Y.X, scatters=tuple(scatters[c] for c in pairs[k]))
        return Task(own, Y, own._prepare(Y.replace(X=known)), starts[k], rows, len(data.codes))

    return runner.run_all(task, len(pairs), groups)


def jointly(method: Method, data: Rows, starts: Sequence, runner: Runner) -> list[State]:
    """One run, whose vector holds all the discriminants."""
    n, devices, K = len(data.codes), data.devices[:1], len(starts)
    rows, t = data.taken(method), data.codes.astype(float)
    Y = data.replace(joint=True).placed(t, rows, data.size(method, len(rows)), devices)
    start = starts[0] and with_vectors(lambda *parts: np.concatenate(parts), *starts)
    (state,) = runner.run_all(lambda _: Task(method, Y, None, start, rows, n), 1, [devices])

    def of_class(k: int) -> State:
        if trace := state.trace:
            path = np.column_stack(trace[:2]).reshape(len(trace.bias), K, len(state.a) // K)[:, k]
            trace = trace._replace(weights=path[:, :-1], bias=path[:, -1])
        return with_vectors(lambda a: a.reshape(K, -1)[k], state)._replace(trace=trace)

    return [of_class(k) for k in range(K)]


STRATEGIES = {"ovr": one_against_rest, "ovo": one_against_one, "joint": jointly}


def _signs(codes: np.ndarray, positive: int) -> np.ndarray:
    return np.where(codes == positive, 1.0, -1.0)


def _for_rows(method: Method, rows: np.ndarray, Y: Samples) -> Method:
    return method._changed(method._per_row, lambda _, values: values[np.resize(rows, len(Y.t))])


def _class_scatters(data: Rows, members: list[np.ndarray]) -> list[Any]:
    """Each class's share of S_w, which is the same in every pair that it joins."""
    if is_sparse(data.X) or data.X.shape[1] > max(len(data.codes), 256):
        return []
    if data.backend == "dense" or len(members) * data.X.shape[1] ** 2 > MAX_SHARED_SCATTER_ENTRIES:
        return []
    size, t = max(map(len, members)), np.ones(len(data.X))
    scatters, scales = zip(
        *(_scatter(data.placed(t, rows, size, data.devices)) for rows in members), strict=True
    )
    # In the data's own units squares may overflow or vanish, and then each pair must go alone.
    limit = precision(data.dtype).range.max ** (1 / 3)
    return list(scatters) if np.min(scales) > 1 / limit and np.max(scales) < limit else []


@compiled
def _scatter(Y: Samples) -> tuple[Any, jax.Array]:
    A = Y.X.total_scatter(Y)
    scale = A.units.scale
    return Y.X.products(A) * scale[None] * scale[:, None], scale
