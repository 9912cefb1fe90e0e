"""What surrounds a fit on the command line: the device, the compile cache, a clock and a bar."""

import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from reflin._cli._output import console

BAR_DELAY_SECONDS = 0.5


def find_devices(ctx: Any, param: Any, name: str | None) -> list[Any] | None:
    """The devices that --device names: "gpu" is the first GPU, "gpu:1" the second."""
    import jax

    if name is None:
        return None
    platform, _, which = name.lower().partition(":")
    try:
        devices = jax.devices(platform) if platform else []
    except RuntimeError:
        devices = []
    if not devices:
        raise ValueError(
            f"--device {name}: JAX finds no such device, and would use {jax.default_backend()}. "
            'From a clone of reflin, pip install ".[tpu]" for a TPU, or ".[cuda]" for an NVIDIA '
            "card of compute capability 7.5 or more, on Linux with driver 580 or later"
        )
    if which == "all":
        return list(devices)
    if which not in ("", *map(str, range(len(devices)))):
        raise ValueError(f"--device {name}: after the colon comes all, or 0 to {len(devices) - 1}")
    return [devices[int(which or 0)]]


def compile_cache() -> AbstractContextManager:
    from reflin._io.cache import cache_folder
    from reflin._runtime.stored import kept_in

    return kept_in(cache_folder() / "compiled")


@functools.cache
def _compiling() -> list[tuple[float, float]]:
    """When JAX began and ended. One listener serves every clock, since JAX 0.7 can remove none."""
    from jax import monitoring

    spans: list[tuple[float, float]] = []

    def listen(event: str, duration_secs: float, **kwargs: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            now = time.perf_counter()
            spans.append((now - duration_secs, now))

    monitoring.register_event_duration_secs_listener(listen)
    return spans


@contextmanager
def clock() -> Iterator[dict[str, float]]:
    """At the end it holds the wall time, split into JAX's tracing and compiling, and the rest."""
    _compiling().clear()
    times: dict[str, float] = {}
    covered = began = time.perf_counter()
    yield times
    total, compiling = time.perf_counter() - began, 0.0
    for start, end in sorted(_compiling()):  # a trace inside another must not count twice
        compiling += max(0.0, end - max(start, covered))
        covered = max(covered, end)
    times.update(seconds=total, compile_seconds=compiling, run_seconds=total - compiling)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None] | None]:
    """A callback for the share that is done. In a terminal it shows a bar once work proves long."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import Progress

    bar = Progress(console=console(stderr=True), transient=True, redirect_stdout=False)
    task, began = bar.add_task(title, total=1), time.monotonic()

    def report(done: float) -> None:
        bar.update(task, completed=done)
        if time.monotonic() - began > BAR_DELAY_SECONDS:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
