import itertools
import math
from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflin_oracle import separability, textbook
from reflin_oracle.proofs import convergence_bound

EIGHT = [[3, 1], [4, 3], [5, 2], [6, 5], [0, 1], [1, 3], [2, 4], [1, 0]], [1] * 4 + [-1] * 4
PAIR = [[1], [-1]], [1, -1]  # Y is orthogonal, and the best separator is (1, 0)


def bound_for(X, t, *method, **options):
    return convergence_bound(separability(X, t), X, t, *method, **options)


@pytest.mark.parametrize(
    ("X", "t", "best"),
    [
        (*EIGHT, 370.734693877551),
        ([[0], [1], [1 + 2**-20], [2]], [-1, -1, 1, 1], 43980486082565),
        (np.array(EIGHT[0]) + 10**8, EIGHT[1], 8.888890488889e31),
        (np.array(EIGHT[0]) + 10**4, EIGHT[1], 8904900025838253),
    ],
)
def test_the_bound_is_close_to_the_best_margins(X, t, best):
    bound = bound_for(X, t)
    assert math.floor(best * (1 - 1e-12)) <= bound.corrections <= best * 1.0011
    ratio = bound.squared_radius / F(best)
    assert bound.squared_margin * (1 - 1e-12) <= ratio <= bound.best_squared_margin * (1 + 1e-12)


def test_bounds_worked_by_hand():
    # R² = 2, γ = 1, Σ‖y‖² = 4.
    assert bound_for(*PAIR).corrections == textbook.perceptron(*PAIR).updates == 2
    assert bound_for(*PAIR, margin=3, rate=0.5).corrections == 2 + 12
    assert bound_for(*PAIR, start=[-3, 0]).corrections == 8  # (k − 3)² ≤ 9 + 2k
    assert bound_for(*PAIR, "batch-perceptron").corrections == 4
    assert bound_for(*PAIR, "variable-step-perceptron", rate=0.5).corrections == 2 * 8
    assert bound_for(*PAIR, decay=True).corrections == 3  # exp(√(2·1.645) − ½)
    assert str(bound_for(*PAIR)).startswith("At most 2 corrections: R = 1.41421 and γ = 1 ")


def test_a_bound_too_long_to_write_is_infinite_and_still_prints():
    bound = bound_for([[0], [1e-300]], [-1, 1], decay=True)
    assert bound.corrections == math.inf
    assert "exp(" in str(bound)
    assert "e+600" in str(bound_for([[0], [1e-300]], [-1, 1]))


def test_out_of_time_the_bound_is_looser_but_true():
    assert bound_for(*EIGHT, time_limit=1e-12).corrections >= 370


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("perceptron", {}),
        ("perceptron", {"margin": 5, "rate": 0.5}),
        ("perceptron", {"decay": True, "margin": 0.25}),
        ("dual-perceptron", {"rate": 3}),
        ("batch-perceptron", {}),
        ("batch-perceptron", {"decay": True}),
        ("variable-step-perceptron", {"rate": 0.25, "margin": 3}),
        ("variable-step-perceptron", {"rate": 2}),
    ],
)
@given(seed=st.integers(0, 10**6), from_zero=st.booleans())
def test_every_exact_run_keeps_its_invariants(method, options, seed, from_zero):
    rng = np.random.default_rng(seed)
    X = np.r_[[[2, 0], [-2, 0]], rng.integers(-3, 4, (4, 2))]
    t = np.where(X @ [2, 1] > 0, 1, -1)
    start = None if from_zero else rng.integers(-9, 10, 3)
    run = getattr(textbook, method.replace("-", "_"))(X, t, start=start, max_steps=20, **options)
    bound = bound_for(X, t, method, start=start, **options)
    totals = itertools.accumulate(len(c.rows) for c in run.corrections)
    assert bound.violation([c.a for c in run.corrections], totals, tolerance=0) is None


def test_a_wrong_run_is_caught():
    bound = bound_for(*PAIR)
    assert bound.violation([(1, 1), (2, 0)]) is None
    assert "too little" in bound.violation([(-1, -1)])
    assert "too long" in bound.violation([(2, 2)])
    assert "more than the bound" in bound.violation([(1, 1), (2, 0), (3, 1)])
    assert bound.violation([(1 + 1e-15, 1)]) is None
    assert "too long" in bound.violation([(1 + 1e-15, 1)], tolerance=0)
    variable = bound_for(*PAIR, "variable-step-perceptron")
    assert "too long" in variable.violation([(3, 3)])
    assert "too little" in variable.violation([(0, 0), (0, 0)])


def test_there_is_no_bound_without_its_premises():
    good = separability(*PAIR)
    with pytest.raises(ValueError, match="not separable"):
        bound_for([[0], [0]], [1, -1])
    with pytest.raises(ValueError, match="rejected"):
        convergence_bound(replace(good, separator=(-1, 0)), *PAIR)
    with pytest.raises(ValueError, match="margin 0"):
        bound_for(*PAIR, "variable-step-perceptron", margin=0)
    with pytest.raises(ValueError, match="no option margin"):
        bound_for(*PAIR, "batch-perceptron", margin=1)
    with pytest.raises(ValueError, match="method must be"):
        bound_for(*PAIR, "fisher")
    with pytest.raises(ValueError, match="running total"):
        bound_for(*PAIR).violation([(1, 1), (2, 0)], [2, 1])
