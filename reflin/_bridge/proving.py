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

from reflin._bridge import allowances, formal, on_data
from reflin_oracle.proofs._claims import Claim
from reflin_oracle.proofs._theorems import THEOREMS, Theorem

BY_NAME = {theorem.name: theorem for theorem in THEOREMS}
# These call the library's own functions, which the oracle cannot.
BY_NAME["gradients"] = BY_NAME["gradients"]._replace(checks=[on_data.criteria])
BY_NAME["allowances"] = Theorem(
    "allowances", "Each allowance for rounding, and each limit, is as stated.", allowances.CHECKS
)
FEW_PARTS = 12  # take less time than a process would to start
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


def _begin_worker() -> None:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", on_data.SHARDS)
    gc.freeze()  # tracing makes much garbage, and each collection would go through all the modules
    parent: Any = multiprocessing.parent_process()  # if that is killed, nothing else ends this
    threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()
