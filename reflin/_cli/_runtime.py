"""What surrounds a fit on the command line: the device, the compile cache, a clock and a bar."""

import functools
import glob
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflin._cli._output import console

BAR_DELAY_SECONDS = 0.5
MAX_CACHE_BYTES = 2**27


def find_devices(name: str | None) -> list[Any] | None:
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
            'For a GPU or a TPU, from a clone of reflin: pip install ".[cuda]" or ".[tpu]"'
        )
    if which == "all":
        return list(devices)
    if which not in ("", *map(str, range(len(devices)))):
        raise ValueError(f"--device {name}: after the colon comes all, or 0 to {len(devices) - 1}")
    return [devices[int(which or 0)]]


def describe_devices(devices: list[Any] | None) -> str:
    import jax

    devices = devices or jax.devices()[:1]
    kind = devices[0].device_kind
    return kind if len(devices) == 1 else f"{len(devices)} x {kind}"


@contextmanager
def compile_cache() -> Iterator[None]:
    """Keep compiled code for the next run, unless the user has set up JAX's cache already."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    from reflin._io.cache import cache_folder

    folder = cache_folder() / "compiled"
    wanted = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    before = {name: getattr(jax.config, name) for name in wanted}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _keep_newest(folder)
    except OSError:
        wanted = before  # a read-only home costs time, not the result
    if before["jax_compilation_cache_dir"]:
        wanted = before

    def apply(settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        # JAX warns of a damaged entry before it compiles, and then writes one only if none is left.
        damaged = re.match(
            r"Error reading persistent compilation cache entry for '(.+?)'", str(message)
        )
        if wanted is before or not damaged:
            return shown(message, *details, **named)
        for entry in folder.glob(f"{glob.escape(damaged[1])}-*"):
            entry.unlink(missing_ok=True)

    apply(wanted)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", "Error reading persistent compilation cache")
            shown, warnings.showwarning = warnings.showwarning, show
            yield
    finally:
        apply(before)


def _keep_newest(folder: Path) -> None:
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_CACHE_BYTES:
            entry.unlink()


@dataclass
class Times:
    compile_seconds: float = 0.0
    run_seconds: float = 0.0


@functools.cache
def _open_clocks() -> list[list[tuple[float, float]]]:
    """Each is told when JAX compiled. One listener serves all, since JAX 0.7 can remove none."""
    from jax import monitoring

    clocks: list[list[tuple[float, float]]] = []

    def listen(event: str, duration_secs: float, **kwargs: Any) -> None:
        for spans in clocks if event.startswith("/jax/core/compile/") else ():
            now = time.perf_counter()
            spans.append((now - duration_secs, now))

    monitoring.register_event_duration_secs_listener(listen)
    return clocks


@contextmanager
def clock() -> Iterator[Times]:
    """Split the wall time inside into JAX's tracing and compiling, and the rest."""
    _open_clocks().append([])
    times, began = Times(), time.perf_counter()
    try:
        yield times
    finally:
        spans = _open_clocks().pop()
    covered = began
    for start, end in sorted(spans):  # a trace inside another must not count twice
        times.compile_seconds += max(0.0, end - max(start, covered))
        covered = max(covered, end)
    times.run_seconds = time.perf_counter() - began - times.compile_seconds


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None] | None]:
    """A callback for `reflin.fit` that shows a bar in a terminal once the work proves long."""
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
