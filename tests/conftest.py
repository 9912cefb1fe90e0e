import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["JAX_NUM_CPU_DEVICES"] = "4"  # simulated, for the tests of sharding

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, holding mnist/, nist/ and uci/."""
    if not os.environ.get("REFLIN_TEST_DATA"):
        pytest.skip("REFLIN_TEST_DATA does not name the folder of public data sets")
    return Path(os.environ["REFLIN_TEST_DATA"]).resolve()
