"""K classes as two-class runs, with the work shared among them."""

import dataclasses
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from reflin import _in_place
from reflin._compile import compiled
from reflin._inputs import SMALL_ENTRIES, are_whole_pixels, check_shapes
from reflin._linalg import gram
from reflin._linalg.centred import centre
from reflin._methods import Fisher, Method
from reflin._model import Projection
from reflin._run import run
from reflin._samples import Samples
from reflin._shard import shard, with_row_sharding
from reflin._state import State

MAX_PAIRS = 5000
MAX_THREADS = 4  # each may hold a Gram matrix
MAX_SHARED_SCATTER_ENTRIES = 2**26


@dataclasses.dataclass(frozen=True)
class Job:
    method: Any
    X: np.ndarray
    codes: np.ndarray  # each row's class, 0 to K − 1
    weight: np.ndarray
    starts: Sequence[Any]  # one for each discriminant
    devices: list[Any]
    max_steps: int
    trace: bool
    progress: Callable[[float], object]

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def device_groups(self) -> list[list[Any]]:
        """A sequential run has one device to itself; any other spreads its rows over them all."""
        if self.method._sequential:
            return [[device] for device in self.devices[: len(self.starts)]]
        return [self.devices]


def discriminants(n_classes: int, multiclass: str) -> int:
    if n_classes > 2 and multiclass == "ovr":
        return n_classes
    pairs = n_classes * (n_classes - 1) // 2
    if pairs > MAX_PAIRS:
        raise ValueError(f'{pairs:,} pairs are past the limit of {MAX_PAIRS:,}; use "ovr"')
    return pairs


def one_against_rest(job: Job) -> list[State]:
    """Also two classes: the second against the first."""
    placed = []
    for devices in job.device_groups:
        data = _all_rows(job, devices)
        method = _for_rows(job, np.arange(len(data.t)) % len(job.X))
        placed.append((method, data, method._prepare(data)))
    codes = np.resize(job.codes, len(data.t))

    def problem(k: int) -> tuple[Method, Samples, Any]:
        method, data, prepared = placed[k % len(placed)]
        if job.n_classes > 2:
            t = jax.device_put(np.where(codes == k, 1.0, -1.0), data.t.sharding)
            data = data.replace(t=t)
        return method, data, prepared

    return _run_all(job, problem)


def one_against_one(job: Job) -> list[State]:
    members = [np.flatnonzero(job.codes == k) for k in range(job.n_classes)]
    pairs = list(itertools.combinations(range(job.n_classes), 2))
    # Absent rows bring every pair to one size, so that one compiled program serves them all.
    size = _rounded(job, sum(sorted(map(len, members))[-2:]))
    scatters = _class_scatters(job, members)

    def rows_of(k: int) -> np.ndarray:
        return np.union1d(*(members[c] for c in pairs[k]))

    def problem(k: int) -> tuple[Method, Samples, Any]:
        rows, groups = rows_of(k), job.device_groups
        data = _subset(job, rows, size, pairs[k][1], groups[k % len(groups)])
        method = _for_rows(job, np.resize(rows, len(data.t)))
        if getattr(method, "priors", None) is not None:
            if method.priors.shape != (job.n_classes,):
                raise ValueError(f"priors needs one number for each of the {job.n_classes} classes")
            method = dataclasses.replace(method, priors=method.priors[np.array(pairs[k])])
        hints = [scatters[pairs[k][0]] + scatters[pairs[k][1]]] if scatters else []
        return method, data, method._prepare(data, *hints)

    def with_counts_by_row(k: int, state: State) -> State:
        counts, rows = np.zeros(len(job.X), int), rows_of(k)
        counts[rows] = np.asarray(state.counts)[: len(rows)]
        return state._replace(counts=counts)

    def with_counts_in_pair(k: int, start: Any) -> Any:
        if getattr(start, "counts", None) is None:
            return start
        if len(start.counts) != len(job.X):
            return start._replace(counts=None)
        counts = start.counts[rows_of(k)]
        return start._replace(counts=np.pad(counts, (0, size - len(counts))))

    starts = list(itertools.starmap(with_counts_in_pair, enumerate(job.starts)))
    states = _run_all(dataclasses.replace(job, starts=starts), problem)
    if states[0].counts is None:
        return states
    return list(itertools.starmap(with_counts_by_row, enumerate(states)))


def pooled_fisher(job: Job) -> tuple[list[State], Projection]:
    data = _all_rows(job, job.devices)
    groups = jax.device_put(np.resize(job.codes, len(data.t)).astype(np.int32), data.t.sharding)
    result = pooled_states(job.method, job.method._classes(centre(data, groups, job.n_classes)))
    job.progress(1)
    return result


def pooled_states(method: Fisher, classes: Any) -> tuple[list[State], Projection]:
    if method.threshold in ("grid", "best"):
        raise ValueError(f'threshold="{method.threshold}" cuts two classes; use multiclass="ovo"')
    rows, state, projection = jax.device_get(_pooled(method, classes))
    centre, directions, odds_scale = projection
    return [state._replace(a=a) for a in rows], Projection(centre, directions, float(odds_scale))


@compiled
def _pooled(method: Fisher, classes: Any) -> tuple:
    rows, directions, status = method._pooled(classes)
    means, factor = classes
    state = State(rows[0], status, 1, 0, rank=factor.rank, condition=factor.condition)  # type: ignore[arg-type]
    return rows, state, (means.overall, directions, method._divisor(means))


@compiled
def _scatter(data: Samples) -> tuple[jax.Array, jax.Array]:
    A = centre(data)
    return gram.scatter(A) * A.units.scale[None] * A.units.scale[:, None], A.units.scale


def _class_scatters(job: Job, members: list[np.ndarray]) -> list[jax.Array]:
    """Each class's share of Fisher's S_w, which is the same in every pair that it joins."""
    method, d = job.method, job.X.shape[1]
    if not isinstance(method, Fisher) or len(members) * d * d > MAX_SHARED_SCATTER_ENTRIES:
        return []
    size, scatters, scales = max(map(len, members)), [], []
    for k, rows in enumerate(members):
        count = job.weight[rows].sum()
        divisor = count - 1 if method.pool == "covariance" and count > 1 else 1
        kept = 1 if method.shrinkage is None else 1 - method.shrinkage
        scatter, scale = _scatter(_subset(job, rows, size, k, job.devices))
        scatters.append(scatter * (kept / divisor))
        scales.append(scale)
    # In the data's own units squares may overflow or vanish, and then each pair must go alone.
    return scatters if np.min(scales) > 1e-100 and np.max(scales) < 1e100 else []


def _rounded(job: Job, n: int) -> int:
    """Small sets are filled up with absent rows to a few sizes, which share compiled code."""
    small = job.method._ignores_extra_rows and n * job.X.shape[1] <= SMALL_ENTRIES
    return max(32, 2 ** (n - 1).bit_length()) if small else n


def _all_rows(job: Job, devices: list[Any]) -> Samples:
    n = len(job.X)
    if _rounded(job, n) > n:
        return _subset(job, np.arange(n), _rounded(job, n), 1, devices)
    return _place(job.X, np.where(job.codes == 1, 1.0, -1.0), job.weight, devices)


def _subset(job: Job, rows: np.ndarray, size: int, positive: int, devices: list[Any]) -> Samples:
    padded = np.resize(rows, size)
    weight = np.where(np.arange(size) < len(rows), job.weight[padded], 0)
    data = _place(
        job.X[padded], np.where(job.codes[padded] == positive, 1.0, -1.0), weight, devices
    )
    return data.replace(whole_pixels=are_whole_pixels(job.X, job.weight))


def _place(X: np.ndarray, t: np.ndarray, weight: np.ndarray, devices: list[Any]) -> Samples:
    if len(devices) > 1:
        arrays = shard(X, t, sample_weight=weight, devices=devices)
    else:
        arrays = _in_place.put(X, devices[0]), *jax.device_put((t, weight), devices[0])
    return with_row_sharding(Samples(*arrays, whole_pixels=are_whole_pixels(X, weight)))


def _for_rows(job: Job, rows: np.ndarray) -> Any:
    """The method, with any targets of its own taken for these rows."""
    targets = getattr(job.method, "targets", None)
    if np.ndim(targets) == 0:  # type: ignore[arg-type]
        return job.method
    check_shapes(job.X, targets=targets)
    return dataclasses.replace(job.method, targets=job.method.targets[rows])


class _Abandoned(Exception):
    """Ends the other runs when one fails or the user interrupts."""


def _run_all(job: Job, problem: Callable[[int], tuple[Method, Samples, Any]]) -> list[State]:
    shares, lock, abandoned = np.zeros(len(job.starts)), threading.Lock(), threading.Event()

    def run_one(k: int) -> State:
        def report(share: float) -> None:
            if abandoned.is_set():
                raise _Abandoned
            with lock:
                shares[k] = share
                job.progress(float(shares.mean()))

        with jax.enable_x64(True):  # each thread has its own setting
            options = {"max_steps": job.max_steps, "trace": job.trace, "report": report}
            return run(*problem(k), job.starts[k], **options)  # type: ignore[arg-type]

    # Each of these runs would leave cores idle: it is sequential, or has many small parts.
    if len(shares) == 1 or len(job.device_groups[0]) > 1:
        return [run_one(k) for k in range(len(shares))]
    pool = ThreadPoolExecutor(max(len(job.devices), min(MAX_THREADS, os.cpu_count() or 1)))
    try:
        return list(pool.map(run_one, range(len(shares))))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
