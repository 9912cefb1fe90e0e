"""Whole executables kept on disk, so that a command's next run neither traces nor compiles.

JAX's own cache finds a program by its text, and tracing for that takes as long as compiling.
"""

import functools
import hashlib
import inspect
import os
import pickle
import platform
import time
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
import numpy as np

MAX_BYTES = 2**27

_folders: list[Path] = []
_loaded: weakref.WeakKeyDictionary[Callable, dict[str, Callable]] = weakref.WeakKeyDictionary()


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Within this, `executable` uses the folder. The entries that were used longest ago go."""
    with suppress(OSError):  # a read-only home costs time, not the result
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        total = 0
        for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
            total += entry.stat().st_size
            if total > MAX_BYTES:
                entry.unlink()
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.pop()


def executable(program: Any, options: Any, device: Any, arguments: tuple, named: dict) -> Callable:
    """What to call for program(*arguments, **named), where that is a `jit` of a whole function."""
    if not _folders or jax.config.values["jax_compilation_cache_dir"]:  # the user's own serves
        return program
    leaves, structure = jax.tree.flatten((arguments, named))
    spread = any(isinstance(x, jax.Array) and x.devices() != {device} for x in leaves)
    if spread or jax.config.values["jax_disable_jit"]:
        return program
    code = inspect.unwrap(program).__code__
    key = [_installation(), code.co_filename, code.co_firstlineno, options, structure]
    key += [(jax.typeof(x), getattr(x, "committed", False)) for x in leaves]
    key += [device, device.device_kind, device.client.platform_version, jax.config.values]
    name, known = hashlib.sha256(repr(key).encode()).hexdigest(), _loaded.setdefault(program, {})
    if name not in known:
        if not _runs_its_sources():
            return program
        path = _folders[-1] / name
        known[name] = _read(path, structure, device) or _written(
            path, program.lower(*arguments, **named).compile()
        )
    return known[name]


@functools.cache
def cpu_features() -> str:
    """Linux's list of them, or else the machine's name."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((x for x in lines if x.startswith(("flags", "Features"))), platform.node())


def _read(path: Path, structure: Any, device: Any) -> Callable | None:
    from jax.experimental.serialize_executable import deserialize_and_load

    began = time.perf_counter()
    try:
        code, results = pickle.loads(zlib.decompress(path.read_bytes()))  # zlib notices damage
    except (OSError, zlib.error):
        return None
    if b"lapack_" in code:
        _load_lapack()
    loaded = deserialize_and_load(code, structure, results, device.client, [device])
    with suppress(OSError):
        path.touch()
    jax.monitoring.record_event_duration_secs("/jax/core/compile/read", time.perf_counter() - began)
    return loaded


def _written(path: Path, compiled: Any) -> Callable:
    from jax.experimental.serialize_executable import serialize

    with suppress(OSError, ValueError, jax.errors.JaxRuntimeError):  # not every device can
        code, _, results = serialize(compiled)
        path.write_bytes(zlib.compress(pickle.dumps((code, results)), 1))
    return compiled


@functools.cache
def _sources() -> list[Path]:
    return sorted(Path(__file__).parents[1].rglob("*.py"))


def _runs_its_sources() -> bool:
    """Whether the files are the code that runs: not in a zip, nor changed since Python began."""
    import psutil

    began = psutil.Process().create_time()
    return bool(_sources()) and all(x.exists() and x.stat().st_ctime < began for x in _sources())


@functools.cache
def _installation() -> tuple:
    sources = b"".join(x.read_bytes() for x in _sources())
    versions = (
        jax.__version__,
        jaxlib.version.__version__,
        np.__version__,
        platform.python_version(),
    )
    machine = cpu_features(), os.cpu_count(), os.environ.get("XLA_FLAGS")
    return hashlib.sha256(sources).hexdigest(), versions, machine


@functools.cache
def _load_lapack() -> None:
    """JAX loads it on lowering a call to it, and a stored call would crash without."""
    jax.jit(jax.lax.linalg.cholesky).lower(np.eye(1, dtype=np.float32))
