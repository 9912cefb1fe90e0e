"""The oracle's theorems, run against reflin. Most of the time goes to compiling, in parallel."""

import functools
import gc
import itertools
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax

from reflin._bridge import allowances, conformance, formal, on_data
from reflin._runtime import compile as compiler
from reflin_oracle.proofs._claims import Claim
from reflin_oracle.proofs._theorems import THEOREMS, Theorem

BY_NAME = {theorem.name: theorem for theorem in THEOREMS}
# These call the library's own functions, which the oracle cannot.
BY_NAME["gradients"] = BY_NAME["gradients"]._replace(checks=[conformance.CRITERIA])
BY_NAME["operations"] = Theorem(
    "operations", "Each operation on each kind of rows is its formula.", conformance.CHECKS
)
BY_NAME["allowances"] = Theorem(
    "allowances", "Each allowance for rounding, and each limit, is as stated.", allowances.CHECKS
)
FEW_PARTS = 8  # take less time than a process would to start
PARTS_AT_ONCE = 6  # neighbours share compiled code
MAX_PROCESSES = 4


def parts(name: str, folder: Path | None = None) -> list[Iterator[Claim]]:
    return BY_NAME[name].parts(formal, on_data.fit, folder)


def prove(
    names: Sequence[str], folder: Path | None, setting: Callable[[], Any]
) -> Iterator[tuple[Theorem, list[Claim]]]:
    """Each theorem with its claims. Each part runs within `setting()`, such as a cache."""
    for name in sorted(set(names) - BY_NAME.keys()):
        raise ValueError(f"no theorem is named {name!r}; choose from {', '.join(BY_NAME)}")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    counts = {name: len(parts(name)) for name in BY_NAME if name in (names or BY_NAME)}
    jobs = [(name, k) for name in counts for k in range(counts[name])]
    run, spawn = functools.partial(_run, setting, folder), multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(MAX_PROCESSES, os.cpu_count() or 1), spawn, _begin_worker)
    try:
        few = len(jobs) <= FEW_PARTS
        found = map(run, jobs) if few else pool.map(run, jobs, chunksize=PARTS_AT_ONCE)
        for name, count in counts.items():
            yield BY_NAME[name], list(itertools.chain(*itertools.islice(found, count)))
    finally:
        pool.shutdown(cancel_futures=True)


def _run(setting: Callable[[], Any], folder: Path | None, job: tuple[str, int]) -> list[Claim]:
    with setting():
        return list(parts(job[0], folder)[job[1]])


def be_quick() -> None:
    """For a process that only proves. Each program runs a few times, so none is optimised."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", on_data.SHARDS)
    jax.config.update("jax_traceback_in_locations_limit", 0)
    brief = compiler._cpu_options((), 0)
    compiler._cpu_options = lambda *_: brief  # type: ignore[assignment]
    gc.set_threshold(100_000)  # tracing makes many objects, and each collection goes through them


def _begin_worker() -> None:
    be_quick()
    parent: Any = multiprocessing.parent_process()  # if that is killed, nothing else ends this
    threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()
