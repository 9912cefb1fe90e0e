"""What a fit borrows, it gives back: LAPACK's threads, and the memory of compiled code."""

import functools
import gc
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  for its threads
from jax.extend.backend import get_backend
from threadpoolctl import threadpool_info, threadpool_limits

import reflin
from reflin._cli._runtime import clock
from reflin._runtime import compile
from support import clouds, column_error, twin_of, vector


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_lapack_has_one_thread_only_while_a_fit_runs():
    during, data = set(), clouds(20, 3)
    with threadpool_limits(2):
        reflin.fit(reflin.Fisher(), *data, progress=lambda _: during.update(blas_threads()))
        with pytest.raises(ZeroDivisionError):
            reflin.fit(reflin.Fisher(), *data, progress=lambda _: 1 / 0)
        assert (during, blas_threads()) == ({1}, {2})


def test_fits_that_overlap_leave_the_callers_threads():
    before = blas_threads()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: reflin.fit(reflin.Fisher(), *clouds(20, 3, seed)), range(30)))
        assert blas_threads() == before


@pytest.mark.slow
def test_only_so_many_programs_are_kept(monkeypatch):
    monkeypatch.setattr(compile, "_program", functools.lru_cache(3)(compile._program.__wrapped__))
    total, counts = compile.compiled(lambda x: jnp.sum(x * x)), []
    for sizes in ([1], [2, 3], range(4, 13)):
        assert [total(np.ones(n, np.float32)) for n in sizes] == list(sizes)
        gc.collect()
        counts.append(len(get_backend("cpu").live_executables()))
    assert counts[1:] == [counts[0] + 2] * 2


@pytest.mark.parametrize(
    "method", [reflin.Fisher(shrinkage=0.3), reflin.LeastSquares(ridge=2.0), reflin.Perceptron()]
)
def test_small_sets_of_any_width_share_compiled_code(method):
    for d in (3, 1, 7, 16):
        X, y = clouds(24, d)
        with clock() as times:
            model = reflin.fit(method, X, y, max_steps=2)
        twin = twin_of(method, X, 2 * y - 1, **({} if model.steps == 1 else {"max_steps": 2}))
        assert column_error(vector(model), vector(twin), X) < 1e-12
        assert model.rank in (None, d + isinstance(method, reflin.LeastSquares))
        assert d == 3 or times.compile_seconds == 0


def test_a_run_continues_on_a_back_end_with_other_padding():
    method, (X, y) = reflin.Perceptron(keep="average"), clouds(32, 3, gap=0)
    twin = twin_of(method, X, 2 * y - 1, max_steps=3)
    model = None
    for backend in ("tuned", "dense", "tuned"):
        model = reflin.fit(method, X, y, max_steps=1, start=model, backend=backend)
    assert column_error(vector(model), vector(twin), X) < 1e-12
