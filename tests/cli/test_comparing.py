"""Several methods in one table, held-out rows, and a file for each class."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from reflin._cli._options import METHOD_NAMES
from reflin_oracle import textbook

y = np.arange(60) % 2
X = (np.random.default_rng(0).normal(size=(60, 3)) + y[:, None]).round(2)
TRAIN, TEST = slice(40), slice(40, 60)
FOLDS = PredefinedSplit(np.arange(40) // 2 % 2)  # each class is dealt in turn


def save(name, rows):
    np.savetxt(name, np.c_[X, y][rows], "%g", ",")


@pytest.fixture(autouse=True)
def _files(_own_folder):
    save("train.csv", TRAIN)
    save("test.csv", TEST)


def errors(peer, X=X):
    held_out = cross_val_predict(peer, X[TRAIN], y[TRAIN], cv=FOLDS)
    wrong = peer.fit(X[TRAIN], y[TRAIN]).predict(X) != y
    return [wrong[TRAIN].sum(), (held_out != y[TRAIN]).sum(), wrong[TEST].sum()]


def test_a_seed_draws_the_same_start_whatever_was_fitted_before(cli):
    line = "fit train.csv --steps 1 --start-seed 3 --cv 2 --method perceptron --method"
    start = np.random.default_rng(3).standard_normal(4)
    twin = textbook.dual_perceptron(X[TRAIN], 2 * y[TRAIN] - 1, max_steps=1, start=start)
    for result in cli.json(f"{line} dual-perceptron")["results"]:
        np.testing.assert_allclose(result["weights"], np.array(twin.weights, float), rtol=1e-12)


def test_methods_are_compared_in_one_table(cli):
    line = "fit train.csv --method fisher --method perceptron --steps 3 --cv 2 --test test.csv"
    peers = LinearDiscriminantAnalysis(), Perceptron(max_iter=3, tol=None, shuffle=False)
    results, rows = cli.json(line)["results"], cli.run(line).stdout.splitlines()[-2:]
    for found, row, peer in zip(results, rows, peers, strict=True):
        right = errors(peer)
        assert [found["train_errors"], found["cv"]["errors"], found["test_errors"]] == right
        assert (row.split()[0], row.split()[3::4]) == (found["method"], [*map(str, right)])


def test_standardise_learns_from_the_training_rows_and_the_model_takes_raw_data(cli):
    raw = X * [1, 1000, 0.01] + [0, 5000, -3]
    raw[TEST] += [2, 0, 0]  # so that scales learnt from these rows would show
    for name, rows in ("train.csv", TRAIN), ("test.csv", TEST):
        np.savetxt(name, np.c_[raw, y][rows], delimiter=",")
    flags = "--standardise --steps 3 --cv 2 --test test.csv --output model.json"
    report = cli.json(f"fit train.csv --method perceptron {flags}")
    peer = make_pipeline(StandardScaler(), Perceptron(max_iter=3, tol=None, shuffle=False))
    right = errors(peer, raw)
    assert [report["train_errors"], report["cv"]["errors"], report["test_errors"]] == right
    np.testing.assert_allclose(report["weights"], peer[1].coef_[0] / peer[0].scale_)
    scores = cli.json("predict model.json test.csv --scores")["scores"]
    np.testing.assert_allclose(scores, peer.decision_function(raw[TEST]))


def test_a_method_that_refuses_has_its_row_and_the_others_go_on(cli):
    line = "fit train.csv --method fisher --method least-squares --no-bias"
    report = cli.json(line)
    assert [x["method"] for x in report["left_out"]] == ["fisher"]
    peer = RidgeClassifier(alpha=0, fit_intercept=False).fit(X[TRAIN], y[TRAIN])
    np.testing.assert_allclose(report["results"][0]["weights"], peer.coef_.ravel())
    assert f"fisher refused: {report['left_out'][0]['reason']}" in cli.run(line).stdout


def test_a_run_that_diverged_is_neither_scored_nor_saved(cli):
    line = "fit train.csv --method least-squares-descent --rate 1e6 --test test.csv"
    report = cli.json(line)
    assert (report["status"], report["train_errors"], report["test_errors"]) == (
        "diverged",
        None,
        None,
    )
    assert "errors" not in cli.run(line).stdout
    assert "diverged" in cli.run(f"{line} --method fisher").stdout
    assert "diverged" in cli.error(f"{line} --output model.json")
    assert not Path("model.json").exists()


@pytest.mark.slow
def test_all_the_methods_with_a_start_a_grid_and_a_picture(cli):
    flags = "--steps 2 --cv 2 --ridge 0,100 --start-bias 1 --plot all.svg"
    report = cli.json(f"fit train.csv --method all {flags}")
    assert tuple(x["method"] for x in report["results"]) == METHOD_NAMES
    assert [x["method"] for x in report["results"] if "path" in x["cv"]] == ["least-squares"]
    assert "ho-kashyap" in Path("all.svg").read_text()


@pytest.mark.parametrize("rows", [np.arange(40)[::-1], slice(60), slice(5), slice(25, 60)])
def test_test_never_scores_the_training_rows(cli, rows):
    save("test.csv", rows)
    assert "are training rows" in cli.error("fit train.csv --method fisher --test test.csv")


def test_rows_that_repeat_by_chance_are_scored_and_counted(cli):
    cells = np.random.default_rng(1).integers(0, 2, (60, 3))
    for name, rows in ("train.csv", TRAIN), ("test.csv", TEST):
        np.savetxt(name, cells[rows], "%d")
    data = cli.json("fit train.csv --method fisher --test test.csv")["test_data"]
    assert (data["rows"], data["notes"]) == (20, ["Rows that equal a training row: 20"])


def test_one_file_can_hold_both_parts(cli):
    np.savez("both.npz", x_train=X[TRAIN], y_train=y[TRAIN], x_test=X[TEST], y_test=y[TEST])
    with pd.ExcelWriter("both.xlsx") as book:
        for name, rows in ("train", TRAIN), ("test", TEST):
            frame = pd.DataFrame(np.c_[X, y][rows], columns=[*"abcd"])
            frame.to_excel(book, sheet_name=name, index=False)
    sheets = "both.xlsx --sheet train --test both.xlsx"
    assert "--test-sheet" in cli.error(f"fit --method fisher {sheets}")
    arrays = "both.npz --test both.npz"
    for files in arrays, f"{arrays} --label y_train", f"{sheets} --test-sheet test":
        report = cli.json(f"fit --method fisher {files}")
        assert report["test_data"]["rows"] == 20
        assert report["test_errors"] == errors(LinearDiscriminantAnalysis())[2]


def test_a_file_for_each_class_is_fitted_tested_predicted_and_certified(cli):
    for k, name in enumerate(["boys", "girls"]):
        np.savetxt(f"{name}.txt", X[TRAIN][k::2])
        np.savetxt(f"{name}_test.txt", X[TEST][k::2])
    tests = "--test girls_test.txt --test boys_test.txt"
    report = cli.json(f"fit boys.txt girls.txt --method fisher {tests} --output model.json")
    peer = LinearDiscriminantAnalysis()
    assert (report["classes"], report["test_errors"]) == (["boys", "girls"], errors(peer)[2])
    right = [["boys", "girls"][k] for k in peer.predict(X[TEST][::2])]
    assert cli.json("predict model.json boys_test.txt")["predictions"] == right
    assert cli.json("certify boys.txt girls.txt --output proof")["samples"] == 40
    assert cli.json("verify proof boys.txt girls.txt")["valid"]


def test_a_title_and_decimal_commas_give_the_clean_files_weights(cli):
    text = Path("train.csv").read_text()
    right = RidgeClassifier(alpha=0).fit(X[TRAIN], y[TRAIN]).coef_.ravel()
    for between in ";\t|":
        saved = text.replace(",", between).replace(".", ",").replace("\n", "\n\n")
        Path("saved").write_text(f"The north wood\n# in metres\n{saved}")
        np.testing.assert_allclose(cli.json("fit saved --method least-squares")["weights"], right)
