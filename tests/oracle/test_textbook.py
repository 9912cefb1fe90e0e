"""The twins against published worked examples and the hard cases' exact answers."""

import json
import math
from fractions import Fraction as F
from importlib import resources

import numpy as np
import pytest

from reflin_oracle import textbook

HARD = json.loads((resources.files("reflin_oracle") / "vectors/hard.json").read_text("utf-8"))
LI_HANG = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]], [1, 1, -1, -1]
XOR = [[0, 0], [1, 1], [0, 1], [1, 0]], [1, 1, -1, -1]
UNEQUAL = [[4, 0], [8, 2], [0, 0], [0, 4], [1, 1], [1, 5], [2, 2], [-1, 3]], [1] * 2 + [-1] * 6


def hard(*methods):
    cases = [case for case in HARD if case["method"] in methods]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def data(case):
    return np.array(case["X"], dtype=case.get("dtype")), case["y"]


def fractions(values):
    return tuple(map(F, values))


@pytest.mark.parametrize("order", ["cyclic", "restart"])
def test_li_hang_table_2_1(order):
    run = textbook.perceptron(*LI_HANG, order=order)
    assert [c.rows[0] + 1 for c in run.corrections] == [1, 3, 3, 3, 1, 3, 3]
    assert [c.a for c in run.corrections] == [
        (3, 3, 1), (2, 2, 0), (1, 1, -1), (0, 0, -2), (3, 3, -1), (2, 2, -2), (1, 1, -3),
    ]  # fmt: skip
    assert (run.status, run.steps) == ("converged", {"cyclic": 6, "restart": 8}[order])


def test_li_hang_table_2_2():
    run = textbook.dual_perceptron(*LI_HANG)
    assert (run.counts, run.weights, run.bias) == ((2, 0, 5), (1, 1), -3)
    assert str(run) == "converged after 6 steps and 7 updates: w = (1, 1), w0 = -3"


def test_duda_hart_stork_pseudo_inverse():
    run = textbook.least_squares([[1, 2], [2, 0], [3, 1], [2, 3]], [1, 1, -1, -1])
    assert run.a == fractions(["-4/3", "-2/3", "11/3"])


def test_unit_square():
    run = textbook.perceptron(*SQUARE)
    assert [(c.step, *c.rows) for c in run.corrections] == [(1, 0), (1, 2), (2, 0), (2, 2), (3, 0)]
    assert (run.a, run.steps) == ((-2, 0, 1), 4)
    run = textbook.ho_kashyap(*SQUARE, rate=1)
    assert (run.a, run.status, run.steps) == ((-2, 0, 1), "converged", 1)
    run = textbook.ho_kashyap(*XOR, rate=1)
    assert (run.status, run.history[0].e) == ("not_separable", (-1, -1, -1, -1))


def test_ho_kashyap_over_many_steps():
    X, t = [[6, 9], [5, 7], [5, 9], [0, 10]], [1, 1, -1, -1]
    assert textbook.ho_kashyap(X, t).history[0].a == fractions(["21/137", "-60/137", "441/137"])
    # This start gives b = (28, 22.6, 1, 1), as the example's first update does.
    run = textbook.ho_kashyap(X, t, rate=F(9, 10), start=[0, F(27, 10), F(37, 10)])
    assert (run.status, run.steps) == ("converged", 103)
    assert run.a == pytest.approx([27.25919512403938, -11.27018982035981, -34.88033404619824])
    assert run.history[-1].b == pytest.approx([28, 22.6, 1, 147.4308579127563])


def test_fisher_1936(data_dir):
    lines = (data_dir / "uci/bezdekIris.data").read_text().split()[:100]
    X = [fractions(line.split(",")[:4]) for line in lines]
    run = textbook.fisher(X, [-1] * 50 + [1] * 50)
    tops = [-9270527238230, -54731382754090, 66098686055720, 93666293265120]
    assert run.weights == tuple(F(top, 297602374940063) for top in tops)
    assert run.weights == pytest.approx([-0.0311511, -0.1839075, 0.2221044, 0.314737], abs=1e-6)


@hard("least-squares", "least-squares-descent")
def test_hard_least_squares(case):
    run = textbook.least_squares(*data(case))
    assert (run.a, run.rank) == (fractions(case["expected"]["exact"]), case["expected"]["rank"])


@hard("fisher")
def test_hard_fisher(case):
    run, expected = textbook.fisher(*data(case), **case.get("params", {})), case["expected"]
    if expected["what"] == "error":
        assert run.status == "no_direction"
        return
    largest = max(map(abs, run.weights))
    exact = fractions([*expected["exact"], expected["midpoint_bias_exact"]])
    assert (tuple(x / largest for x in run.a), run.rank) == (exact, expected["rank_Sw"])
    if "pinv_formula_gives" in expected:
        plain = textbook.fisher(*data(case), pseudo_inverse=True)
        assert plain.weights == fractions(expected["pinv_formula_gives"])


@hard("perceptron", "dual-perceptron")
def test_hard_perceptrons(case):
    expected = case["expected"]
    dual, batch = textbook.dual_perceptron(*data(case)), textbook.batch_perceptron(*data(case))
    for run in textbook.perceptron(*data(case)), dual:
        assert (run.a, run.steps) == (fractions(expected["exact"]), expected["epochs"])
        assert (run.status == "converged") == expected["converged"]
    assert list(dual.counts) == expected["dual_counts"]
    found = {"weights": [*batch.a], "epochs": batch.steps, "converged": batch.status == "converged"}
    assert found == expected["batch"]


@hard("ho-kashyap")
def test_hard_ho_kashyap(case):
    run = textbook.ho_kashyap(*data(case), max_steps=40)
    assert run.history[0].e == fractions(case["expected"]["first_error"])
    assert run.status != ("not_separable" if case["expected"]["separable"] else "converged")


def test_rules_that_never_leave_zero_stall():
    assert textbook.perceptron(*LI_HANG, strict=True).status == "stalled"
    assert textbook.variable_step_perceptron(*LI_HANG, margin=0).status == "stalled"


def test_variable_step_puts_each_corrected_sample_on_the_margin():
    run = textbook.variable_step_perceptron(*SQUARE, margin=3)
    assert run.status == "converged"
    assert run.corrections
    for _, (i,), a in run.corrections:
        assert SQUARE[1][i] * np.dot(a, [*SQUARE[0][i], 1]) == 3


def test_decay_margin_start_and_given_orders():
    X, t = [[1], [-1]], [1, -1]
    assert textbook.perceptron(X, t, decay=True).a == (F(3, 2), F(1, 2))
    assert textbook.perceptron(X, t, margin=2).a == (4, 0)
    assert textbook.perceptron(X, t, margin=2, strict=True).a == (2, 0)
    assert textbook.perceptron(X, t, start=[5, 1]).updates == 0
    assert textbook.batch_perceptron(X, t, decay=True, start=[-2, 0]).a == (1, 0)
    run = textbook.perceptron(X, t, order="shuffle", orders=[[1, 0], [0, 1]])
    assert [c.rows for c in run.corrections] == [(1,), (0,)]


def test_pocket_and_average():
    # The first three passes end at (2, 2, 0), (1, 1, -1) and (0, 0, -2): 1, 1 and 2 mistakes.
    assert textbook.perceptron(*LI_HANG, max_steps=3, keep="best").a == (1, 1, -1)
    # The first pass leaves (3, 3, 1), (3, 3, 1) and (2, 2, 0).
    average = textbook.perceptron(*LI_HANG, max_steps=1, keep="average")
    assert average.a == fractions(["8/3", "8/3", "2/3"])


def test_descent_is_stable_only_below_the_published_step():
    (case,) = [case for case in HARD if case["name"] == "mse_gd_raw_pixels"]
    limit = case["expected"]["max_stable_step"]
    for rate, status in (0.99 * limit, "max_steps"), (1.5 * limit, "diverged"), (None, "max_steps"):
        assert textbook.least_squares_descent(*data(case), rate=rate, max_steps=30).status == status
    run = textbook.least_squares_descent([[1], [-1]], [1, -1], rate=0.5)
    assert (run.a, run.status, run.steps) == ((1, 0), "converged", 2)


@pytest.mark.parametrize(
    ("twin", "options"),
    [
        (textbook.least_squares, {"targets": "balanced", "ridge": 0.5}),
        (textbook.least_squares_descent, {"max_steps": 5}),
        (textbook.ho_kashyap, {"max_steps": 5, "tolerance": 0}),
        *((textbook.fisher, {"threshold": name}) for name in ("bayes", "grid", "best")),
        (textbook.fisher, {"pool": "covariance", "shrinkage": 0.25}),
    ],
)
def test_a_sample_weight_is_a_repeated_row(twin, options):
    s = [2, 1, 0, 3, 1, 1, 4, 1]
    repeated = [np.repeat(part, s, axis=0) for part in UNEQUAL]
    assert twin(*UNEQUAL, sample_weight=s, **options).a == twin(*repeated, **options).a


def test_fisher_thresholds():
    X, t = [[0], [1], [2], [3], [4], [12]], [-1, -1, -1, -1, 1, 1]  # means 1.5 and 8, S_w = 37

    def cut(**options):
        run = textbook.fisher(X, t, **options)
        return -run.bias / run.weights[0]

    assert cut() == F(19, 4)
    assert cut(threshold="best") == F(7, 2)
    assert cut(threshold="grid") == F(3, 2) + F(13, 2) * F(3, 10)
    assert cut(threshold="bayes", priors=[1, 1]) == F(19, 4)
    assert cut(threshold="bayes") == pytest.approx(4.75 + math.log(2) / 4 * 37 / 6.5)


def test_many_classes_agree_with_scikit_learn():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    labels = np.repeat([0, 1, 2], [5, 8, 11])
    X = np.random.default_rng(0).integers(-5, 6, (24, 3)) + labels[:, None]
    runs = textbook.fisher_multiclass(X, labels, threshold="bayes", ddof=0)
    scores = 24 * np.c_[X, np.ones(24)] @ np.array([run.a for run in runs], dtype=float).T
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, labels).decision_function(X)
    assert scores - scores[:, :1] == pytest.approx(theirs - theirs[:, :1])


@pytest.mark.parametrize(
    ("X", "t", "options", "message"),
    [
        ([[1], [math.nan]], [1, -1], {}, r"X\[1\]\[0\] must be a finite"),
        ([[1], [2, 3]], [1, -1], {}, "table"),
        ([[1], [2]], [1, 1], {}, "one class"),
        ([[1], [2]], [1, 0], {}, r"\+1 and -1"),
        ([[1], [2]], [1], {}, "2 numbers"),
        ([[1], [2]], [1, -1], {"rate": 0}, "rate"),
        ([[1], [2]], [1, -1], {"order": "shuffle"}, "seed"),
        ([[1], [2]], [1, -1], {"order": "shuffle", "orders": [[0, 1]]}, "fewer"),
        ([[1], [2]], [1, -1], {"start": [1]}, "start"),
    ],
)
def test_bad_input_is_refused(X, t, options, message):
    with pytest.raises(ValueError, match=message):
        textbook.perceptron(X, t, **options)
