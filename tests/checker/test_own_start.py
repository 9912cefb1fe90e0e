"""Ho-Kashyap as Duda, Hart and Stork list it: a is given a start, and b rises before a = Y⁺b."""

import numpy as np
import pytest

from checker.implementations import ones_added
from checker.support import sampled
from reflin_oracle import check

pytestmark = pytest.mark.usefixtures("in_process")


def listing(a0=np.ones, b0=1.0, rate=0.5, decay=0, until_small=False, refuses_from=2, spoil=None):
    def fit(X, t):
        Y = ones_added(X) * t[:, None]
        inverse, a, b = np.linalg.pinv(Y), a0(Y.shape[1]), np.full(len(Y), b0)
        for k in range(1, 1000):
            e = Y @ a - b
            if (np.abs(e) < 1e-3).all() if until_small else (Y @ a > 1e-9).all():
                break
            if k >= refuses_from and (e < 1e-9).all() and (Y @ a).min() < 1e-9:
                return None
            b = b + rate / k**decay * (spoil(e) if spoil else e + np.abs(e))
            a = inverse @ b
        return a

    return fit


VALID = {
    "ones": listing(),
    "until the error is small": listing(until_small=True),
    "one entry": listing(lambda size: 0.1 * np.eye(size)[0], b0=0.1, rate=0.9),
    "negative": listing(lambda size: -np.ones(size), rate=0.1),
    "uniform": listing(np.random.rand),
    "small and normal": listing(lambda size: 0.01 * np.random.randn(size)),
}
WRONG = {
    "it refuses on the errors of its start": listing(refuses_from=1),
    "b follows every error": listing(spoil=lambda e: 2 * e),
    "b falls": listing(spoil=lambda e: -e - np.abs(e)),
    "a row is missed": listing(spoil=lambda e: (e + np.abs(e)) * (np.arange(len(e)) != 256)),
}


@pytest.mark.parametrize("name", sampled(VALID, 6))
def test_its_own_start_is_a_variant(name):
    report = check(VALID[name], "ho-kashyap")
    assert report.ok, report
    assert report.confirmed != "properties"


@pytest.mark.parametrize("name", sampled(WRONG, 4))
def test_its_own_start_hides_no_fault(name):
    assert check(WRONG[name], "ho-kashyap").verdict == "bug"


def test_a_falling_rate_from_its_own_start_is_judged_by_its_steps():
    report = check(listing(rate=1, decay=1), "ho-kashyap")
    assert (report.verdict, report.confirmed) == ("variant", "steps")
