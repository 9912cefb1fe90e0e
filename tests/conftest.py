import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from reflin._io import cache

os.environ["JAX_NUM_CPU_DEVICES"] = "4"  # simulated, for the tests of sharding
# For the tests' own `jit`s, on tiny data. The library's programs name their own level.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"

import jax.experimental

if not hasattr(jax, "enable_x64"):  # JAX 0.7
    jax.enable_x64 = jax.experimental.enable_x64

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest tests go first, or one worker would end minutes after the other."""
    items.sort(key=lambda item: not item.path.name.startswith("test_prove"))


@pytest.fixture(autouse=True)
def private_cache_and_no_downloads(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "MIRRORS", ())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("REFLIN_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(autouse=True, scope="module")
def room_for_compiled_code():
    """JAX keeps the tests' own programs, and XLA aborts when Linux's 65,530 maps run out."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, holding mnist/, nist/ and uci/."""
    if not os.environ.get("REFLIN_TEST_DATA"):
        pytest.skip("REFLIN_TEST_DATA does not name the folder of public data sets")
    return Path(os.environ["REFLIN_TEST_DATA"]).resolve()
