"""The user's own form, loss and precision."""

import itertools
import math
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from gradient_subjects import STATED, wrong_subjects
from reflin_oracle import as_tests, check_gradient
from reflin_oracle.gradient_checker._local import joints
from reflin_oracle.gradient_checker._pytest import means_gradient

slow = pytest.mark.slow


def with_slope(slope):
    def gradient(w, b, X, y):
        in_scores = y * slope(y * (X @ w + b))
        return X.T @ in_scores, in_scores.sum()

    return gradient


hinge = with_slope(lambda m: -1.0 * (m < 1))


def logistic(w, b, X, y):
    errors = (1 / (1 + np.exp(-X @ w - b)) - y) / len(y)
    return X.T @ errors + 2e-4 * w, errors.sum()


def squared_error(a, Y, b):
    return 2 * Y.T @ (Y @ a - b)


def one_hot_squared_error(W, b, X, y):
    errors = 2 * (X @ W + b - np.eye(len(b))[y])
    return {"dW": X.T @ errors, "db": errors.sum(axis=0)}


@slow
def test_generated_mutants_are_caught_and_their_originals_pass_in_their_precision(monkeypatch):
    # The search for another declaration cannot change a verdict, and takes half of the time.
    monkeypatch.setattr("reflin_oracle.gradient_checker._check.declaration", lambda *_: {})
    for mutant in itertools.islice(wrong_subjects(2), 64):
        check, original = mutant.declared(), replace(mutant, fault=None)  # one truth for both
        report = check.of_function(original.function())
        assert (report.verdict, report.precision) == ("pass", original.precision), original
        assert check.of_function(mutant.function()).verdict == "bug", mutant


def test_a_report_is_true_only_if_it_passes():
    reports = [check_gradient(fn, "hinge") for fn in (hinge, lambda w, b, X, y: (w, b), abs)]
    assert [(r.verdict, r.ok, bool(r)) for r in reports] == [
        ("pass", True, True),
        ("bug", False, False),
        ("inconclusive", False, False),
    ]


@pytest.mark.parametrize(
    ("fn", "criterion", "options", "declare"),
    [
        (logistic, "logistic", {}, {"labels": "01", "reduction": "mean", "l2": 1e-4}),
        (with_slope(lambda m: -1.0 * (m < 0.37)), "hinge", {}, {"margin": 0.37}),
        (lambda X, y, w, b: hinge(w, b, X, y), "hinge", {}, {"form": "X,y,w,b"}),
        (
            lambda a, Y, b: squared_error(a, Y, b) + 1e-3 * a,
            "squared-error",
            {},
            {"l2": 5e-4, "penalise_bias": True},
        ),
        (lambda a, Y, b: 2 * (b - Y @ a), "squared-error", {}, {"wrt": "b"}),
        pytest.param(hinge, "perceptron", {}, {"form": "w,b,X,y", "margin": 1}, marks=slow),
        pytest.param(hinge, "squared-hinge", {}, {"criterion": "hinge"}, marks=slow),
        pytest.param(
            hinge,
            "hinge",
            {"reduction": "mean", "scale": 3, "l2": 1},
            {"reduction": "sum", "scale": 1, "l2": 0},
            marks=slow,
        ),
        pytest.param(
            one_hot_squared_error,
            "squared-error",
            {"classes": 3},
            {"form": "W.T,b,X,y"},
            marks=slow,
        ),
    ],
)
def test_the_declaration_to_make_is_named(fn, criterion, options, declare):
    report = check_gradient(fn, criterion, **options)
    assert not report
    assert report.declare == declare
    assert all(f"{name}=" in report.message for name in declare)
    assert "the bias" not in report.message


def test_a_bug_gets_no_declaration():
    report = check_gradient(lambda *x: (hinge(*x)[0], 2 * hinge(*x)[1]), "hinge")
    assert (report.fault, report.wrt, report.factor, report.declare) == ("factor", "b", 2, {})


def test_a_misfit_shows_the_call():
    report = check_gradient(lambda *x: (0.0, 0.0, *hinge(*x)), "hinge")
    assert "fn(w: float64[4], b: a number, X: float64[7, 4], y: float64[7])" in report.message
    assert "got (shape (), shape (), shape (4,), shape ())" in report.message


@slow
def test_least_squares_may_aim_at_0_or_at_minus_1():
    def check(**options):
        return check_gradient(
            one_hot_squared_error, "squared-error", classes=3, form="W.T,b,X,y", **options
        )

    assert check().message.endswith("Its targets are 1 and 0.")
    assert check(labels="pm1").declare == {"labels": "01"}


@pytest.mark.parametrize(
    ("phi", "kinks"),
    [
        (lambda m: abs(m - 0.3), [0.3]),
        (lambda m: max(0, 1 - 3 * m), [1 / 3]),
        (lambda m: max(m * m, 2), [-(2**0.5), 2**0.5]),
        (lambda m: m if (m - 5.3) ** 2 < 1e-6 else 0, [5.299, 5.301]),
        (lambda m: np.where(m < -700, np.exp(m + 700), 1), [-700]),
        (lambda m: 1 / (1 + m * m), []),
    ],
)
def test_the_kinks_of_a_loss_are_found(phi, kinks):
    np.testing.assert_allclose(joints(lambda x: phi(x[0])), kinks, rtol=1e-12)


@pytest.mark.parametrize(
    ("phi", "slope"),
    [
        (lambda m: (abs(1 - m) - m) / 2, lambda m: (np.sign(m - 1) - 1) / 2),
        pytest.param(lambda m: 2**-m, lambda m: -math.log(2) * 2**-m, marks=slow),
        pytest.param(
            lambda m: max(0, 1 - m) ** 1.5, lambda m: -1.5 * (1 - m).clip(0) ** 0.5, marks=slow
        ),
        pytest.param(lambda m: 1 - np.tanh(m), lambda m: np.tanh(m) ** 2 - 1, marks=slow),
        pytest.param(lambda m: 1 / (1 + m * m), lambda m: -2 * m / (1 + m * m) ** 2, marks=slow),
    ],
)
def test_a_loss_of_ones_own(phi, slope):
    assert check_gradient(with_slope(slope), phi)
    assert not check_gradient(with_slope(lambda m: slope(m) + 1e-9 * (m > 2)), phi)


@pytest.mark.parametrize(("at_kink", "fault"), [(-1.3, None), (-2.01, "kink"), (-0.99, "kink")])
def test_a_kink_of_ones_own_takes_the_slopes_between_its_sides(at_kink, fault):
    fn = with_slope(lambda m: np.where(m == 0.75, at_kink, np.where(m < 0.75, -2, -1)))
    assert check_gradient(fn, lambda m: max(0.75 - m, 1.5 - 2 * m)).fault == fault


@slow
def test_tied_rivals_share_one_correction():
    def joint(W, b, X, y, shared):
        scores = X @ W.T + b
        best = scores == scores.max(axis=1, keepdims=True)
        slopes = best / (best.sum(axis=1, keepdims=True) if shared else 1) - np.eye(len(b))[y]
        return slopes.T @ X, slopes.sum(axis=0)

    assert check_gradient(lambda *x: joint(*x, True), "perceptron", classes=3)
    assert check_gradient(lambda *x: joint(*x, False), "perceptron", classes=3).verdict == "bug"


@pytest.mark.parametrize(
    ("fn", "precision"),
    [
        (lambda a, Y, b: 2 * (Y.T @ Y @ a - Y.T @ b), "float64"),
        (lambda a, Y, b: squared_error(a.astype(np.float32), Y, b), "float32"),
        (lambda a, Y, b: squared_error(a, Y, b).astype(ml_dtypes.bfloat16).tolist(), "bfloat16"),
        (lambda a, Y, b: squared_error(a, Y.astype(np.float16), b), "mixed 16-bit precision"),
        (lambda *x: [float(f"{g:g}") for g in squared_error(*x)], "float32"),
        (lambda *x: squared_error(*x).round(4).tolist(), "float32"),
    ],
)
def test_the_precision_is_inferred_though_the_result_hides_it(fn, precision):
    report = check_gradient(fn, "squared-error")
    assert (report.verdict, report.precision) == ("pass", precision)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda g, rng: g * (1 + STATED["float64"]),
        lambda g, rng: g * (1 + 1e-6 * rng.normal(size=len(g))),
        lambda g, rng: g.round(4),
        lambda g, rng: g.astype(int).tolist(),
    ],
)
def test_a_small_bug_does_not_pass_for_a_low_precision(spoil):
    rng = np.random.default_rng(0)
    report = check_gradient(lambda *x: spoil(squared_error(*x), rng), "squared-error")
    assert report.verdict == "bug"


def test_a_declared_precision_is_held_to():
    def narrowed(*arguments):
        return squared_error(*arguments).astype(np.float32)

    assert check_gradient(narrowed, "squared-error", precision="float64").verdict == "bug"


def test_own_points_come_in_the_declared_form():
    def wrong_at_seven(w, b, X, y):
        return hinge(w, b, X, y if b != -7 else -y)

    point = [1, 2], -7, [[1, 0], [3, 1]], [1, 1]
    assert check_gradient(wrong_at_seven, "hinge")
    assert "your point" in check_gradient(wrong_at_seven, "hinge", at=[point]).message


@pytest.mark.parametrize(
    ("criterion", "options", "words"),
    [
        ("hinge", {"form": "w,X"}, "form must be"),
        ("hinge", {"wrt": "y"}, "wrt must be"),
        ("logistic", {"classes": 3}, "with classes"),
        ("hinge", {"scale": 0}, "scale must not"),
        ("hinge", {"l2": math.nan}, "l2 must be"),
        ("hinge", {"precision": "int8"}, "precision must be"),
        ("hinge", {"at": [([1], 0, [[1]], [0])]}, "y must hold only -1, 1"),
        ("hinge", {"at": [([1, 2], 0, [[1]], [1])]}, r"w must be finite, with shape \(1,\)"),
        ("perceptron", {"labels": "01"}, "labels has no effect"),
        ("fisher", {"reduction": "mean"}, "no sum"),
        (abs, {"margin": 1}, "margin has no effect"),
        (math.exp, {}, "may use arithmetic"),
        (lambda m: 1 / m, {}, "slope at 0"),
    ],
)
def test_bad_declarations_are_refused(criterion, options, words):
    with pytest.raises(ValueError, match=words):
        check_gradient(hinge, criterion, **options)


test_a_gradient_as_a_test = as_tests(hinge, "hinge")


def test_a_wrong_gradient_fails_as_a_test():
    with pytest.raises(pytest.fail.Exception, match="1/2 times"):
        as_tests(lambda a, Y: -Y[Y @ a <= 0].sum(axis=0) / 2, "perceptron", gradient=True)()
    assert not means_gradient("perceptron", {"labels": "01", "digits": 6})
    assert means_gradient("fisher", {"autodiff": "jax"})
    assert means_gradient(abs, {})
