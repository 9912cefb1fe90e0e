import json
import math
from fractions import Fraction as F
from importlib import resources

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reflin
import reflin_oracle as oracle
from reflin import datasets
from reflin_oracle.proofs import _nearest_point, _separability, convergence_bound
from reflin_oracle.proofs._samples import Samples

HARD = json.loads((resources.files("reflin_oracle") / "vectors/hard.json").read_text("utf-8"))
GAP = 2.0**-50


def decide(X, t):
    """The verdict, with its proof checked here in fractions as well as by `verify`."""
    certificate = oracle.separability(X, t)
    assert oracle.verify(certificate, X, t)
    rows = np.asarray(X, dtype=object).tolist()
    Y = np.array([[F(x) * int(s) for x in [*row, 1]] for row, s in zip(rows, t, strict=True)])
    if certificate.separable:
        assert min(Y @ np.array(certificate.separator, dtype=object)) > 0
    else:
        assert min(weight for _, weight in certificate.witness) > 0
        assert not any(sum(weight * Y[row] for row, weight in certificate.witness))
    return certificate.separable


@pytest.fixture(params=["guided", "exact only"])
def either_route(request, monkeypatch):
    if request.param == "exact only":
        monkeypatch.setattr(_separability, "guesses", lambda Y, budget: [])


@pytest.mark.usefixtures("either_route")
def test_the_hard_cases():
    cases = [case for case in HARD if "separable" in case["expected"]]
    assert len(cases) > 15
    for case in cases:
        X = np.array(case["X"], dtype=case.get("dtype"))
        assert decide(X, case["y"]) is case["expected"]["separable"], case["name"]


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("gap", [GAP, 0, -GAP])
def test_a_gap_of_two_to_the_minus_fifty(gap):
    assert decide([[0], [1], [1 + gap], [2]], [-1, -1, 1, 1]) is (gap > 0)
    # A vertex of one class against a slanted edge of the other.
    X = [[0, 2], [2, 0], [0, 0], [1, 1 + gap], [3, 3], [2, 4]]
    assert decide(X, [-1, -1, -1, 1, 1, 1]) is (gap > 0)


@pytest.mark.parametrize("gap", [GAP, 0, -GAP])
def test_a_tiny_gap_inside_a_large_cloud(gap):
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(1500, 12))
    cloud = cloud[abs(cloud.sum(axis=1) - 1) > 0.01]
    face, above = np.eye(12), [1 / 8] * 4 + [1 / 16] * 7 + [1 / 16 + gap]
    t = [*np.sign(cloud.sum(axis=1) - 1), *[-1] * 12, 1]
    assert decide(np.r_[cloud, face, [above]], t) is (gap > 0)


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize(
    ("X", "t", "separable"),
    [
        ([[1, 2], [1, 2], [4, 0]], [1, -1, 1], False),
        ([[0, 0], [0, 0]], [1, -1], False),
        ([[0.0], [-0.0]], [1, -1], False),
        ([[0], [5e-324]], [1, -1], True),
        ([[-1.7e308], [1e-300], [2e-300], [1.7e308]], [1, 1, -1, -1], True),
        ([[2**53], [2**53 + 1], [0.5]], [-1, 1, -1], True),
        ([[10**400], [10**400 + 1], [0]], [-1, 1, -1], True),
        (np.array([[2**64 - 1], [2**64 - 2]], np.uint64), [1, -1], True),
        (np.array([[-128], [127], [-127]], np.int8), [-1, 1, 1], True),
        (np.array([[True], [False]]), [1, -1], True),
        (np.array([[0.5], [60000]], np.float16), [1, -1], True),
        # On a line in decimals, but not as floats.
        ([[F(1, 10), F(3, 10)], [F(3, 10), F(9, 10)], [F(2, 10), F(6, 10)]], [1, 1, -1], False),
        ([[0.1, 0.3], [0.3, 0.9], [0.2, 0.6]], [1, 1, -1], True),
        (np.random.default_rng(0).normal(size=(6, 300)), [1, -1] * 3, True),
    ],
)
def test_awkward_numbers_and_shapes(X, t, separable):
    assert decide(X, t) is separable


@given(
    st.lists(st.tuples(*[st.integers(-2, 2)] * 3, st.sampled_from([1, -1])), max_size=12),
    st.tuples(*[st.sampled_from([1, 2.0**-200, 2.0**40])] * 3),
    st.sampled_from([0, 2**50]),
)
def test_scale_and_shift_never_change_the_verdict(rows, scales, shift):
    table = np.array([(1, 0, 0, 1), (0, 1, 0, -1), *rows])
    X, t = table[:, :3], table[:, 3]
    assert decide((X + shift) * np.array(scales), t) is decide(X, t)


@given(st.integers(0, 10**6))
def test_a_bad_guess_is_repaired(seed):
    rng = np.random.default_rng(seed)
    X, t = rng.integers(-3, 4, (9, 3)), [1, -1] * 4 + [1]
    expected = decide(X, t)
    guess = _nearest_point.Guess(rng.permutation(9)[:7].tolist(), None, rng.normal(size=4))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_separability, "guesses", lambda Y, budget: [guess])
        assert decide(X, t) is expected


def test_rows_that_only_rounding_put_in_the_witness_are_left_out(monkeypatch):
    noisy = np.array([0.5, 0.5, 1e-18]), 0.0
    monkeypatch.setattr("scipy.optimize.nnls", lambda *system, maxiter: noisy)
    X, t = np.array([[1.0], [1], [3]]), np.array([1, -1, 1])
    budget = _nearest_point.Budget(Samples(X, t), 60)
    (guess,) = _nearest_point.guesses(t[:, None] * np.c_[X, np.ones(3)], budget)
    assert guess.support == [0, 1]


def test_past_a_limit_the_answer_is_undecided(monkeypatch):
    X, t = [[0], [1], [2]], [1, -1, 1]
    monkeypatch.setattr(_nearest_point, "MAX_SOLVE_OPERATIONS", 1)
    for certificate, reason in (
        (oracle.separability(X, t, time_limit=1e-12), "time limit"),
        (oracle.separability(X, t), "too large"),
        (oracle.separability(np.zeros((2002, 2001), np.uint8), [1, -1] * 1001), "2,000"),
    ):
        assert certificate.separable is None
        assert reason in str(certificate)
    undecided = oracle.separability(X, t)
    assert not oracle.verify(undecided, X, t)
    with pytest.raises(ValueError, match="no proof"):
        undecided.to_json()


@pytest.mark.parametrize(
    ("X", "t", "message"),
    [
        ([[1.0], [math.nan]], [1, -1], "nan at row 1, column 0"),
        ([[1], [math.inf]], [1, -1], "finite"),
        ([["1"], ["2"]], [1, -1], "real number"),
        (np.array([[1j], [2]]), [1, -1], "real number"),
        ([[1], [2, 3]], [1, -1], "table"),
        ([], [], "table"),
        ([[1], [2]], [1, 1], "one class"),
        ([[1], [2]], [0, 1], r"\+1 and -1"),
        ([[1], [2]], [1, -1, 1], "2 numbers"),
    ],
)
def test_bad_input_is_refused(X, t, message):
    with pytest.raises(ValueError, match=message):
        oracle.separability(X, t)


def uci(data_dir, name, label=-1, first=0):
    cells = np.array([row.split(",") for row in (data_dir / "uci" / name).read_text().split()])
    return np.delete(cells, label, axis=1)[:, first:].astype(float), cells[:, label]


def against_the_rest(X, labels):
    return [decide(X, np.where(labels == label, 1, -1)) for label in np.unique(labels)]


def test_the_uci_sets_get_their_published_verdicts(data_dir):
    X, labels = uci(data_dir, "bezdekIris.data")
    assert against_the_rest(X, labels) == [True, False, False]
    assert against_the_rest(X[50:], labels[50:]) == [False, False]
    assert against_the_rest(*uci(data_dir, "sonar.all-data")) == [True, True]
    assert against_the_rest(*uci(data_dir, "wdbc.data", label=1, first=1)) == [True, True]
    assert against_the_rest(*uci(data_dir, "wine.data", label=0)) == [True] * 3
    assert against_the_rest(*uci(data_dir, "data_banknote_authentication.txt")) == [False, False]


@pytest.mark.slow
def test_the_perceptron_converges_on_sonar_within_its_bound(data_dir):
    X, labels = uci(data_dir, "sonar.all-data")
    t = np.where(labels == "R", 1, -1)
    bound = convergence_bound(oracle.separability(X, t), X, t)
    assert math.sqrt(bound.squared_margin) == pytest.approx(0.0010793133864907987, rel=5e-4)
    assert math.sqrt(bound.squared_radius) == pytest.approx(4.05347042421676)
    model = reflin.fit(reflin.Perceptron(), X, t, max_steps=300_000)
    assert (model.status, model.steps) == (reflin.Status.CONVERGED, 275_227)
    assert model.updates <= bound.corrections
    assert bound.violation([[*model.weights, model.bias]], [model.updates]) is None


@pytest.mark.slow
def test_mnist_fives_and_eights_are_not_separable():
    X, labels = datasets.mnist("5v8")[:2]
    t = np.where(labels == 5, 1, -1)
    certificate = oracle.separability(X, t)
    assert certificate.separable is False
    assert oracle.verify(certificate, X, t)
    weights = certificate.witness_weights()
    assert [weights[t == sign].sum() for sign in (1, -1)] == pytest.approx([1, 1])
    assert abs((t * weights) @ X).max() < 1e-10


def test_mnist_zeros_and_ones_are_separable(data_dir):
    X, labels = datasets.mnist("0v1", data=data_dir / "mnist")[:2]
    t = np.where(labels == 0, 1, -1)
    certificate = oracle.separability(X, t)
    assert certificate.separable is True
    assert oracle.verify(certificate, X, t)
    a = np.array(certificate.separator, dtype=float)
    assert (t * (X @ a[:-1] + a[-1])).min() > 0
