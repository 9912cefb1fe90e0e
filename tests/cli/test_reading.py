"""What the commands make of a file: a model's memory of it, its decimals, and its text."""

import csv
import io
import shutil
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import reflin
import reflin_oracle as oracle
from reflin._cli.predict import _as_csv
from reflin._io.layout import Layout
from reflin._io.read import read_table

# A flag that could pass for the labels, and two measurements. The labels are 0, 0, 1, 1, 1.
FEATURES = ["1,5,1", "2,6,1", "8,5,0", "9,4,1", "10,5,0"]
LABELS = [0, 0, 1, 1, 1]
FIT = "fit train --method perceptron --output model.json"


def write(name, text):
    Path(name).write_bytes(text.encode())


def write_rows(name, form):
    rows = enumerate(zip(FEATURES, LABELS, strict=True))
    write(name, "".join(form.format(x=x, y=y, id=70 - 9 * i) + "\n" for i, (x, y) in rows))


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        ("{x},{y}", ""),
        ("{y},{x}", "--label 1"),
        ("{id},{y},{x}", "--label 2 --drop 1"),
        ("{id},{x},{y}", "--drop 1"),
    ],
)
def test_predict_reads_a_file_as_the_training_file_was_read(cli, form, flags):
    write_rows("train", form)
    cli.run(f"{FIT} {flags}")
    for given in ("", flags):
        report = cli.json(f"predict model.json train {given}")
        assert (report["predictions"], report["errors"], report["warnings"]) == (LABELS, 0, [])
    write_rows("bare", "{x}")
    write_rows("unknown", form.replace("{y}", "?"))
    for name in ("bare", "unknown"):
        assert cli.json(f"predict model.json {name}")["predictions"] == LABELS


def test_predict_does_not_guess_which_column_is_spare(cli):
    write_rows("train", "{id},{x},{y}")
    cli.run(f"{FIT} --drop 1")
    write_rows("new", "{id},{x}")
    assert "--drop" in cli.error("predict model.json new")
    assert cli.json("predict model.json new --drop 1")["predictions"] == LABELS


def test_a_model_that_saw_no_file_refuses_when_two_readings_fit(cli):
    X = [[int(x) for x in row.split(",")] for row in FEATURES]
    reflin.save(reflin.fit(reflin.Perceptron(), X, LABELS), "model.json")
    write_rows("first", "{y},{x}")
    assert "--label" in cli.error("predict model.json first")
    assert cli.json("predict model.json first --label 1")["predictions"] == LABELS
    write("pixels", "0,1,5,0\n1,9,4,0\n" * 6)
    assert "--label" in cli.error("predict model.json pixels")


def test_another_layout_of_the_same_width_is_refused(cli):
    write_rows("train", "{x},{y}")
    cli.run(FIT)
    write("counted", "".join(f"{i},{row}\n" for i, row in enumerate(FEATURES * 2)))
    write("pixels", "0,1,5,0\n1,9,4,0\n" * 6)
    for name, flag in ("counted", "--drop 1"), ("pixels", "--label 1"):
        assert flag in cli.error(f"predict model.json {name}")
    assert cli.json("predict model.json counted --drop 1")["predictions"] == LABELS * 2


def test_a_first_row_of_known_levels_is_no_header(cli):
    write("train", "red,big,a\nblue,big,b\nred,small,a\nblue,small,b\nred,tiny,a\n")
    assert "--no-header" in cli.error(f"{FIT} --one-hot")
    cli.run(f"{FIT} --one-hot --no-header")
    write("new", "blue,big\nred,big\n")
    assert cli.json("predict model.json new")["predictions"] == ["b", "a"]


def test_a_header_of_numbers_is_known_again(cli):
    write_rows("rows", "{x},{y}")
    write("train", "2019,2020,2021,0\n" + Path("rows").read_text())
    cli.run(f"{FIT} --header")
    assert cli.json("predict model.json train")["predictions"] == LABELS


def test_a_model_remembers_its_levels(cli):
    write(
        "train", "student,balance,late\nNo,2,no\nNo,4,no\nYes,6,no\nNo,5,yes\nYes,8,yes\nNo,,no\n"
    )
    write("new", "balance,student,late\n5.5,Yes,no\n9,Yes,yes\n")
    fitted = cli.run(f"{FIT} --one-hot --drop-missing --test new").stdout
    assert "skipped 1 row with missing values" in fitted
    assert "Test errors: 0 of 2" in fitted
    assert cli.json("predict model.json new")["predictions"] == ["no", "yes"]
    write("new", "balance,student\n6,Yes\n9,Maybe\n")
    message = "line 3, column 2 ('student'): the level 'Maybe' was not in the training data"
    assert message in cli.error("predict model.json new")


def test_the_stored_sample_of_a_reading_opens_whole(cli):
    shutil.copy(Path(__file__).parents[1] / "formats/model-2-reading.json", "model.json")
    write("new", "17,no,Yes,6\n18,yes,No,5\n")
    report = cli.json("predict model.json new --scores")
    assert (report["scores"], report["errors"]) == ([-14 + 30 - 18, -4 + 25 - 18], 0)


@pytest.mark.parametrize("command", ["certify", "trace --method fisher", "fit --method perceptron"])
def test_an_id_that_was_left_out_is_told(cli, command):
    write_rows("rows", "{id},{x},{y}")
    write("train", "Id,p,q,r,kind\n" + Path("rows").read_text())
    data = cli.json(f"{command} train")["data"]
    assert (data["features"], data["unused_columns"]) == (["p", "q", "r"], ["Id"])
    assert "Taken for an id: column 1 ('Id')" in data["notes"][0]
    assert data["notes"][0] in cli.run(f"{command} train").stdout


def test_a_stored_name_from_a_commented_header_is_still_found(cli):
    X = [[int(x) for x in row.split(",")] for row in FEATURES]
    model = reflin.fit(reflin.Perceptron(), X, LABELS, feature_names=["# p", "q", "r"])
    reflin.save(model, "model.json")
    write("new", "# p,q,r\n" + "\n".join(FEATURES))
    assert cli.json("predict model.json new")["predictions"] == LABELS


@pytest.mark.parametrize(
    "column", [[2**60 + k for k in (0, 1, 5, 6)], [Decimal(f"0.1{k:020}") for k in (0, 1, 5, 6)]]
)
def test_certify_rounds_no_number_of_a_parquet_file(cli, column):
    pq.write_table(pa.table({"t": column, "volts": [0.1] * 4, "phase": list("aabb")}), "data")
    *w, bias = (int(x, 16) for x in cli.json("certify data")["certificate"]["separator"])
    scores = [w[0] * Fraction(t) + w[1] * Fraction(0.1) + bias for t in column]
    assert [score > 0 for score in scores] == [False, False, True, True]


def test_certify_refuses_libsvm_numbers_that_a_float_confuses(cli):
    write("data", "1 1:9007199254740992\n2 1:9007199254740993\n")
    assert "past the digits of a float" in cli.error("certify data")


ON_A_LINE = {
    "csv": ("0.1,0.3,1\n0.3,0.1,1\n0.2,0.2,2\n", ""),
    "decimal comma": ("0,1;0,3;1\n0,3;0,1;1\n0,2;0,2;2\n", ""),
    "gaps and text": (
        "0.1,u,.3,1\n9.7,v,?,1\n3e-1,u,0.1,1\n0.2,u,0.20,2\n",
        "--one-hot --drop-missing",
    ),
    "libsvm": ("1 1:0.1 2:0.3\n1 1:0.3 2:0.1\n2 1:0.2 2:0.2\n", ""),
    "arff": (
        "@relation r\n@attribute x real\n@attribute y real\n@attribute c {1,2}\n@data\n"
        "0.1,0.3,1\n0.3,0.1,1\n0.2,0.2,2\n",
        "",
    ),
}


@pytest.mark.parametrize("name", ON_A_LINE)
def test_certify_decides_decimals_and_not_their_roundings(cli, name):
    text, flags = ON_A_LINE[name]
    write("data", text)
    assert cli.json(f"certify data --output proof {flags}")["separable"] is False
    assert cli.json(f"verify proof data {flags}")["warnings"] == []


@pytest.mark.parametrize(
    "pair",
    [("0.1", "0.10000000000000000001"), ("9007199254740992", "9007199254740993"), ("0", "1e-400")],
)
def test_numbers_that_one_float_stands_for_are_told_apart(cli, pair):
    write("data", f"{pair[0]},a\n{pair[1]},b\n")
    w, bias = (int(x, 16) for x in cli.json("certify data")["certificate"]["separator"])
    assert w * Fraction(pair[0]) + bias < 0 < w * Fraction(pair[1]) + bias


def test_an_endless_decimal_is_refused(cli):
    write("data", "0e999999999,a\n1e-999999999,b\n")
    assert "digits" in cli.error("certify data")


def test_certificates_pass_between_a_file_and_its_floats(cli):
    X, t = [[0.1, 0.3], [0.3, 0.1], [0.2, 0.2]], [-1, -1, 1]
    write("data", ON_A_LINE["csv"][0])
    oracle.separability(X, t).save("rounded")  # what version 1.0 wrote for this file
    report = cli.json("verify rounded data")
    assert report["valid"]
    assert "rounded to binary" in report["warnings"][0]

    write("data", "0.1,0.3,1\n0.3,0.1,1\n0.2,0.7,2\n")
    cli.run("certify data --output proof")
    X[2][1] = 0.7
    for values in (X, [[Fraction(str(x)) for x in row] for row in X]):
        assert oracle.verify(oracle.Certificate.load("proof"), values, t)
    assert not oracle.verify(oracle.Certificate.load("proof"), np.add(X, 0.01), t)


@pytest.mark.parametrize("label", ["a\r=1+1", "a\n=1", 'a";=1', " =1", "\n@a"])
def test_a_label_stays_one_inert_cell(cli, label):
    X = [[int(x) for x in row.split(",")] for row in FEATURES]
    reflin.save(reflin.fit(reflin.Perceptron(), X, [label] * 2 + ["z"] * 3), "model.json")
    write_rows("new", "{x}")
    text = cli.run("predict model.json new").stdout_bytes.decode()
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert (len(rows), rows[1][1]) == (6, label if label[0] == "a" else f"'{label}")


@pytest.mark.parametrize(
    "body", ["1,a\n2,a\n", "1,a\n2,\n3,b\n", "".join(f"1,{i}.5\n" for i in range(30))]
)
def test_no_message_prints_an_escape_code(cli, body):
    write("train", 'x,"y\x1b]0;t\x07\n\u202ez"\n' + body)
    assert cli.error(FIT).rstrip("\n").isprintable()


def test_a_terminal_gets_no_escape_code_from_predict():
    report = {"rows": np.array([1]), "predictions": np.array(["\x1b[2J"])}
    assert _as_csv(report, escape=True) == "row,prediction\n1,\\x1b[2J\n"


def test_a_wide_libsvm_file_stays_sparse(cli):
    write("train", "1 1:1 3000000:2\n-1 2:1\n1 7:0.5 3000000:1\n-1 2:2 7:1\n")
    write("new", "0 2:3\n0 1:1\n")
    assert read_table("train", Layout()).X.nnz == 7
    write("train", Path("train").read_text().replace("3000000", "30000"))
    assert "Features (30,000): columns 1-30000" in cli.run(f"{FIT}").stdout
    assert cli.json("predict model.json new")["predictions"] == [-1, 1]
    assert cli.json("predict model.json train")["errors"] == 0
