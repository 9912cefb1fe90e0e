"""LAPACK on one thread while a fit runs: its others spin, at great cost on busy cores."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

MAX_COLUMNS = 2048  # wider factorisations are long enough to gain from threads

# The setting is the process's, so of several fits at once only one changes it and puts it back.
_changed = threading.Lock()


@contextmanager
def one_blas_thread(columns: int = 0) -> Iterator[None]:
    with ExitStack() as stack:
        if columns <= MAX_COLUMNS and _changed.acquire(blocking=False):
            stack.callback(_changed.release)
            stack.enter_context(_libraries().limit(limits=1))
        yield


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  JAX calls SciPy's LAPACK, which is found only once loaded
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
