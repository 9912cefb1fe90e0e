"""LAPACK on one thread while a fit runs: its others spin, at great cost on busy cores."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

MAX_COLUMNS = 2048  # wider factorisations are long enough to gain from threads

_lock = threading.Lock()
_limits: list[Any] = []  # one for each fit under way; the first knows the caller's setting


@contextmanager
def one_blas_thread(columns: int = 0) -> Iterator[None]:
    if columns > MAX_COLUMNS:
        yield
        return
    with _lock:
        _limits.append(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  JAX calls SciPy's LAPACK, which is found only once loaded
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
