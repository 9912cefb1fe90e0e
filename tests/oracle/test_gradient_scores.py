"""Losses of a sample's scores, sample weights, penalties, and a value beside the gradient."""

import hashlib

import numpy as np
import pytest

from reflin_oracle import check_gradient
from reflin_oracle.gradient_checker._check import GradientCheck

slow = pytest.mark.slow


def hot(s, y):
    return np.eye(s.shape[1])[y]


def posterior(s):
    odds = np.exp(s - s.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def softmax(s, y):
    return posterior(s) - hot(s, y)


def cross_entropy(s, y):
    return np.logaddexp.reduce(s, axis=1) - s[range(len(y)), y]


def shortfalls(s, y, margin=1):
    return np.where(hot(s, y), -np.inf, margin + s - s[range(len(y)), y, None])


def balanced(rivals, y):
    return rivals - hot(rivals, y) * rivals.sum(axis=1, keepdims=True)


def multiclass_hinge(s, y, on_kink=0, margin=1):
    return balanced(np.heaviside(shortfalls(s, y, margin), on_kink), y)


def crammer_singer(s, y, shared=True):
    short = shortfalls(s, y)
    best = (short == short.max(axis=1, keepdims=True)) * (short > 0)
    return balanced(best / (best.sum(axis=1, keepdims=True).clip(1) if shared else 1), y)


def in_weights(slopes):
    def gradient(W, b, X, y):
        D = slopes(X @ W.T + b, y)
        return D.T @ X, D.sum(axis=0)

    return gradient


def on_scores(fn, criterion, **options):
    return check_gradient(fn, criterion, **{"classes": 3, "form": "s,y"} | options)


def hinge(w, b, X, y, weight=1):
    slopes = -y * (y * (X @ w + b) < 1) * weight
    return X.T @ slopes, slopes.sum()


def hinge_value(w, b, X, y):
    return (1 - y * (X @ w + b)).clip(0).sum()


def penalised(slopes):
    return lambda w, b, X, y: (hinge(w, b, X, y)[0] + slopes(w, len(y)), hinge(w, b, X, y)[1])


@pytest.mark.parametrize(
    ("slopes", "name", "own"),
    [
        (softmax, "softmax", lambda s, y: max(s) + np.log(np.exp(s - max(s)).sum()) - s[y]),
        (
            multiclass_hinge,
            "multiclass-hinge",
            lambda s, y: np.maximum(1 - (s[y] - s), 0).sum() - 1,
        ),
        (crammer_singer, "crammer-singer", lambda s, y: max(s + (np.arange(4) != y)) - s[y]),
    ],
)
@pytest.mark.parametrize("by_name", [True, pytest.param(False, marks=slow)])
def test_a_loss_of_scores_by_name_or_as_a_function(slopes, name, own, by_name):
    criterion = name if by_name else own
    assert check_gradient(in_weights(slopes), criterion, classes=4)
    assert not on_scores(lambda s, y: slopes(s, y) + 1e-9 * (s > 2), criterion, classes=4)


def test_one_score_and_its_label():
    def loss(s, y):
        return np.log1p(np.exp(s)) - y * s * 0.9

    def slopes(s, y):
        return 1 / (1 + np.exp(-s)) - 0.9 * y

    assert check_gradient(slopes, loss, form="s,y", labels="01")
    assert not check_gradient(lambda s, y: slopes(s, 1 - y), loss, form="s,y", labels="01")


def _without_the_shift(s, y):
    return np.exp(s) / np.exp(s).sum(axis=1, keepdims=True) - hot(s, y)


def _with_one_shift_for_all(s, y):
    return _without_the_shift(s - s.max(), y)


@pytest.mark.parametrize(
    ("fn", "criterion", "fault"),
    [
        (_without_the_shift, "softmax", "not finite"),
        (_with_one_shift_for_all, "softmax", "not finite"),
        (lambda s, y: posterior(s.clip(-500, 500)) - hot(s, y), "softmax", "coordinates"),
        (lambda s, y: posterior(s) - np.eye(y.max() + 1)[y], "softmax", "coordinates"),
        (lambda s, y: multiclass_hinge(s, y, 1.01), "multiclass-hinge", "kink"),
        (lambda s, y: crammer_singer(s, y, shared=False), "crammer-singer", "coordinates"),
    ],
)
def test_bugs_that_need_huge_or_tied_scores_or_an_absent_class(fn, criterion, fault):
    assert on_scores(fn, criterion).fault == fault


@slow
def test_each_rival_on_a_kink_takes_its_own_share_and_the_true_class_their_sum():
    rng = np.random.default_rng(0)

    def unbalanced(s, y):
        return np.where(hot(s, y), multiclass_hinge(s, y, 1), multiclass_hinge(s, y, 0))

    random_shares = in_weights(lambda s, y: multiclass_hinge(s, y, rng.random(s.shape)))
    assert check_gradient(random_shares, "multiclass-hinge", classes=5)
    assert on_scores(unbalanced, "multiclass-hinge").fault == "kink"


@pytest.mark.parametrize(
    ("slopes", "ok"),
    [
        (lambda z: np.where(z > 20, 1, 1 / (1 + np.exp(-z))), True),
        (lambda z: 1 / (1 + np.exp(-z.clip(-18, 18))), True),
        (lambda z: np.where(z > 12, 1, 1 / (1 + np.exp(-z))), False),
        (lambda z: 1 / (1 + np.exp(-z)) + 1e-6 * (z > 20), False),
    ],
)
def test_a_curve_may_be_cut_short_only_far_out(slopes, ok):
    report = check_gradient(lambda s, y: -y * slopes(-y * s), "logistic", form="s,y")
    assert (report.ok, report.precision, report.declare) == (ok, "float64", {})
    assert "rounding" not in report.message


def test_an_epsilon_is_not_blamed_on_rounding():
    report = check_gradient(lambda s, y: -y / (1 + 1e-8 + np.exp(y * s)), "logistic", form="s,y")
    assert (report.verdict, report.declare) == ("bug", {"precision": "float32"})
    assert "epsilon" in report.message
    assert "round" not in report.message


@slow
def test_sample_weights():
    def check(fn, **options):
        return check_gradient(fn, "hinge", form="w,b,X,y,weight", **options)

    assert check(hinge)
    assert check(lambda *x: hinge(*x[:4], x[4] / x[4].sum()), reduction="weighted-mean")
    assert not check(lambda *x: hinge(*x[:4]))
    assert "weight of 0" in check(lambda *x: hinge(*x[:4], np.where(x[4], x[4], 1))).message


@pytest.mark.parametrize(
    ("penalty", "slopes", "fault"),
    [
        (lambda w, n: sum(abs(x) for x in w) / n, lambda w, n: np.sign(w) / n, None),
        ("sum(abs(w))", lambda w, n: np.where(w, np.sign(w), -0.3), None),
        ("sum(abs(w))", lambda w, n: np.where(w, np.sign(w), 1.01), "kink"),
        ("sum(abs(w))", lambda w, n: w / abs(w), "not finite"),
        ("sqrt(w @ w)", lambda w, n: w / (np.linalg.norm(w) or 1), None),
        pytest.param(
            "sum(abs(w[1:] - w[:-1]))",
            lambda w, n: -np.diff(np.r_[0, np.diff(w) > 0, 0] - np.r_[0, np.diff(w) <= 0, 0]),
            None,
            marks=slow,
        ),
    ],
)
def test_a_penalty_and_its_kinks(penalty, slopes, fault):
    report = check_gradient(penalised(slopes), "hinge", penalty=penalty)
    assert (report.ok, report.fault) == (not fault, fault)


def test_a_function_of_changing_globals_is_read_anew():
    def loss(m):
        return max(0, margin - m)

    verdicts = []
    for margin in 1, 2:  # noqa: B007
        verdicts.append(check_gradient(hinge, loss).verdict)
    assert verdicts == ["pass", "bug"]


@pytest.mark.parametrize(
    "pack",
    [
        lambda value, dw, db: (value, dw, db),
        lambda value, dw, db: (value, (dw, db)),
        lambda value, dw, db: (value, np.r_[dw, db]),
        lambda value, dw, db: (dw, db, value),
        lambda value, dw, db: ({"dw": dw, "db": db}, value),
        lambda value, dw, db: {"loss": value, "dw": dw, "db": db},
    ],
)
def test_a_value_beside_the_gradient_is_checked_too(pack):
    report = check_gradient(lambda *x: pack(hinge_value(*x), *hinge(*x)), "hinge")
    assert report.ok
    assert "the value and the gradient" in report.message
    report = check_gradient(lambda *x: pack(hinge_value(*x) / 2, *hinge(*x)), "hinge")
    assert report.fault == "value"
    assert report.message.endswith("The gradient is right.")


def test_a_bias_that_was_not_asked_for_is_not_taken_for_the_value():
    report = check_gradient(hinge, "hinge", wrt="w")
    assert (report.verdict, report.declare) == ("inconclusive", {"wrt": "w,b"})


K = {"classes": 3}


@slow
@pytest.mark.parametrize(
    ("fn", "criterion", "options", "declare"),
    [
        (in_weights(softmax), "crammer-singer", K, {"criterion": "softmax"}),
        (in_weights(crammer_singer), "multiclass-hinge", K, {"criterion": "crammer-singer"}),
        (in_weights(multiclass_hinge), "softmax", K, {"criterion": "multiclass-hinge"}),
        (
            lambda s, y: multiclass_hinge(s, y, margin=2.5),
            "multiclass-hinge",
            K,
            {"form": "s,y", "margin": 2.5},
        ),
        (in_weights(lambda s, y: posterior(s) - y), "softmax", K, {"labels": "one-hot"}),
        (
            lambda s, y: (cross_entropy(s, y).mean(), softmax(s, y) / len(y)),
            "softmax",
            K,
            {"form": "s,y", "reduction": "mean"},
        ),
        (
            lambda w, b, X, y, weight: hinge(w, b, X, y, weight / weight.sum()),
            "hinge",
            {},
            {"form": "w,b,X,y,weight", "reduction": "weighted-mean"},
        ),
        (penalised(lambda w, n: 0.7 * w / n), "hinge", {}, {"penalty": "0.35 * sum(w * w) / n"}),
        (
            penalised(lambda w, n: 0.01 * np.sign(w) + w),
            "hinge",
            {},
            {"l2": 0.5, "penalty": "0.01 * sum(abs(w))"},
        ),
        (hinge, "hinge", {"penalty": "sum(w ** 4)"}, {"penalty": None}),
        (penalised(lambda w, n: 4 * w**3), "hinge", {"penalty": "sum(w**4)", "l2": 1}, {"l2": 0}),
    ],
)
def test_the_declaration_to_make_is_named(fn, criterion, options, declare):
    report = check_gradient(fn, criterion, **options)
    assert not report
    assert report.declare == declare


def test_own_points_of_scores():
    def wrong_at_seven(s, y):
        return softmax(s, y) * (s[0, 0] != -7.7)

    point = [[-7.7, 0, 1]], [2]
    assert "your point" in on_scores(wrong_at_seven, "softmax", at=[point]).message


@pytest.mark.parametrize(
    ("criterion", "options", "words"),
    [
        ("hinge", K, '"multiclass-hinge", which adds .* or "crammer-singer"'),
        ("softmax", {}, "needs classes"),
        ("hinge", {"labels": "one-hot"}, "needs classes"),
        (lambda m: m, K, "scores and its class"),
        (lambda s, y: s, K, "must return one number"),
        ("hinge", {"reduction": "weighted-mean"}, 'add "weight"'),
        ("hinge", {"form": "w,b,X,y,weight", "wrt": "weight"}, "wrt must be"),
        ("hinge", {"form": "s,y,weight", "at": [([1], [1], [-1])]}, "must not be negative"),
        ("softmax", K | {"form": "s,y", "labels": "one-hot", "at": [([[1, 2, 3]],) * 2]}, "one 1"),
        ("hinge", {"form": "s,y", "l2": 1}, "no weights"),
        ("relaxation", {"form": "s,y"}, "form must be"),
        ("hinge", {"penalty": "sum(w"}, "not a Python expression"),
        ("hinge", {"penalty": 0.1}, "penalty must be"),
        ("hinge", {"penalty": lambda w: 0}, "positional argument"),
    ],
)
def test_bad_declarations_are_refused(criterion, options, words):
    with pytest.raises(ValueError, match=words):
        check_gradient(hinge, criterion, **options)


@pytest.mark.parametrize(
    ("criterion", "options", "digest"),
    [
        ("hinge", {"margin": 0.3}, "024ca281274f"),
        ("logistic", {"labels": "01"}, "acd0fea57275"),
        ("squared-error", {}, "78f78939787a"),
        ("perceptron", {"classes": 4, "margin": 1}, "85e68209488d"),
        ("squared-error", {"classes": 3}, "6886a6db7200"),
    ],
)
def test_stored_answers_still_fit_the_points(criterion, options, digest):
    """The digests are of released points, which files of answers refer to."""
    calls = GradientCheck(criterion, **options).calls()
    numbers = b"".join(x.astype("<f8").tobytes() for call in calls for x in call.values())
    assert hashlib.sha256(numbers).hexdigest()[:12] == digest
