import numpy as np
import pytest

from reflin_oracle import check


@pytest.mark.parametrize(("mistake", "warned"), [(np.less_equal, True), (np.less, False)])
def test_only_code_that_learns_is_said_to_have_no_bias(mistake, warned):
    def through_origin(X, t):
        w = np.zeros(X.shape[1])
        for _ in range(20):
            for x, label in zip(X, t, strict=True):
                w = w + mistake(label * (w @ x), 0) * label * x
        return w, 0.0

    assert ("It has no bias" in str(check(through_origin, "perceptron"))) == warned
