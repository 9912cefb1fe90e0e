"""What a fit borrows, it gives back: LAPACK's threads, and the memory of compiled code."""

import functools
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  for its threads
from jax.extend.backend import get_backend
from threadpoolctl import threadpool_info, threadpool_limits

import reflin
from reflin._cli._runtime import clock
from reflin._runtime import compile, stored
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
        assert d == 3 or times["compile_seconds"] == 0


def tripled(x):
    tripled.traces += 1
    return 3 * x


def in_a_new_run(folder, x):
    """The result of a stored program, and whether it had to be traced."""
    tripled.traces = 0
    program = functools.lru_cache(compile._program.__wrapped__)
    with pytest.MonkeyPatch.context() as patch, stored.kept_in(folder):
        patch.setattr(compile, "_program", program)
        return compile.compiled(tripled)(np.float32(x)).tolist(), tripled.traces


def test_a_stored_program_serves_only_the_same_shapes_and_the_same_source(tmp_path, monkeypatch):
    assert [in_a_new_run(tmp_path, x) for x in (1, 2, [2])] == [(3, 1), (6, 0), ([6], 1)]
    monkeypatch.setattr(stored, "_installation", lambda: "edited")
    assert in_a_new_run(tmp_path, 2) == (6, 1)


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:100], lambda x: x[:99] + x[100:]])
def test_a_damaged_program_is_replaced(damage, tmp_path):
    in_a_new_run(tmp_path, 1)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [in_a_new_run(tmp_path, 2) for _ in "12"] == [(6, 1), (6, 0)]


def test_nothing_is_stored_if_the_files_are_not_the_code_that_runs(tmp_path, monkeypatch):
    (edited := tmp_path / "edited.py").write_text("")
    for sources in ([edited], []):  # an upgrade during the run; a zip
        monkeypatch.setattr(stored, "_sources", lambda sources=sources: sources)
        assert [in_a_new_run(tmp_path / "store", 1) for _ in "12"] == [(3, 1), (3, 1)]


def test_the_store_gives_way_when_jit_is_off(tmp_path):
    with jax.disable_jit():
        assert [in_a_new_run(tmp_path, 1) for _ in "12"] == [(3, 1), (3, 1)]


def test_the_store_drops_its_oldest_programs(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MAX_BYTES", 25)
    for age in range(4):
        (tmp_path / str(age)).write_bytes(bytes(10))
        os.utime(tmp_path / str(age), (1000 - age, 1000 - age))
    with stored.kept_in(tmp_path):
        assert sorted(entry.name for entry in tmp_path.iterdir()) == ["0", "1"]


@pytest.mark.slow
def test_a_new_process_fits_with_stored_programs_that_call_lapack(tmp_path):
    program = """
import pathlib, sys, reflin
from reflin._runtime import stored
if sys.argv[2] == "stored":
    stored._written = None
with stored.kept_in(pathlib.Path(sys.argv[1])):
    model = reflin.fit(reflin.HoKashyap(), [[0], [2], [4]], [0, 1, 1], max_steps=1)
print(f"{model.weights[0]:.9f} {model.bias:.9f}")
"""
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    for run in ("compiled", "stored"):
        command = [sys.executable, "-c", program, tmp_path, run]
        assert subprocess.check_output(command, env=environment).split() == [
            b"0.500000000",
            b"-0.666666667",
        ]


def test_a_run_continues_on_a_back_end_with_other_padding():
    method, (X, y) = reflin.Perceptron(keep="average"), clouds(32, 3, gap=0)
    twin = twin_of(method, X, 2 * y - 1, max_steps=3)
    model = None
    for backend in ("tuned", "dense", "tuned"):
        model = reflin.fit(method, X, y, max_steps=1, start=model, backend=backend)
    assert column_error(vector(model), vector(twin), X) < 1e-12
