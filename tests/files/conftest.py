import pytest

from reflin._io import cache


@pytest.fixture(autouse=True)
def _no_real_downloads(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "MIRRORS", ())
    monkeypatch.setenv("REFLIN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
