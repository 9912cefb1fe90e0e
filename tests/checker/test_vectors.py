"""The exported test vectors."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner

from reflin._cli import main
from reflin_oracle.vectors._hard import hard_cases

SAMPLE = Path(__file__).parents[1] / "formats" / "vectors-v1.json"


def written(folder):
    assert CliRunner().invoke(main, ["vectors", str(folder)]).exit_code == 0
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*.*")}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return written(tmp_path_factory.mktemp("vectors"))


@pytest.fixture(scope="module")
def cases(files):
    return {case["id"]: case for case in json.loads(files["vectors.json"])["cases"]}


def test_they_regenerate_identically(files, tmp_path):
    assert written(tmp_path / "new") == files


def test_they_meet_their_schema(files, cases):
    document, schema = json.loads(files["vectors.json"]), json.loads(files["schema.json"])
    jsonschema.validate(document, schema)
    assert len(cases) == len(document["cases"])
    del document["cases"][0]["expected"]["exact"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


def test_the_stored_sample_still_holds(files, cases):
    sample = json.loads(SAMPLE.read_text(encoding="utf-8"))
    jsonschema.validate(sample, json.loads(files["schema.json"]))
    for case in sample["cases"]:
        assert cases[case["id"]] | {"purpose": ""} == case | {"purpose": ""}


def test_the_hard_cases_are_there_with_their_own_answers(cases):
    for name, hard in hard_cases().items():
        if hard["method"] == "load":
            continue
        expected, known = cases[name]["expected"], hard["expected"]
        assert cases[name]["X"] == hard["X"]
        if "separable" in expected:
            assert expected["separable"] == known["separable"]
        elif "exact" in expected and hard["method"] == "fisher":
            w = [Fraction(v) for v in expected["exact"][:-1]]
            assert [str(v / max(map(abs, w))) for v in w] == known["exact"]
        elif "exact" in expected:
            assert expected["exact"] == known["exact"]


def test_exact_means_that_float64_gives_the_same(cases):
    for case in cases.values():
        if case["compare"] == "exact" and case["method"] == "perceptron" and not case["options"]:
            Y = np.insert(np.array(case["X"], float), len(case["X"][0]), 1, 1)
            a = np.zeros(Y.shape[1])
            for y in np.tile(Y * np.array(case["t"])[:, None], (case["expected"]["steps"], 1)):
                a += y * (a @ y <= 0)
            assert a.tolist() == [*case["expected"]["weights"], case["expected"]["bias"]]


def test_the_csv_files_say_what_the_json_says(files, cases):
    def rows(name):
        return list(csv.reader(files[name].decode().splitlines()))[1:]

    assert [row[1] for row in rows("index.csv")] == list(cases)
    values = {(name, quantity): value for name, quantity, value, _ in rows("expected.csv")}
    for name, case in cases.items():
        table = np.array(rows(f"inputs/{name}.csv"), float)
        np.testing.assert_array_equal(
            table, np.column_stack([np.array(case["X"], float), case["t"]])
        )
        if "bias" in case["expected"]:
            assert float(values[name, "w0"]) == case["expected"]["bias"]
