"""The exported test vectors."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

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
        free = {"purpose": "", "tolerance_float32": None}
        assert cases[case["id"]] | free == case | free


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


def in_float32(case):
    """A plain port's answer, for the cases with no options."""
    X, t = np.array(case["X"], np.float32), np.array(case["t"], np.float32)
    Y = np.column_stack([X, np.ones_like(t)]) * t[:, None]
    if case["method"] == "least-squares":
        return np.linalg.inv(Y.T @ Y) @ Y.sum(axis=0)
    if case["method"] == "fisher":
        high, low = X[t > 0].mean(axis=0), X[t < 0].mean(axis=0)
        off = X - np.where(t[:, None] > 0, high, low)
        w = np.linalg.inv(off.T @ off) @ (high - low)
        return np.append(w, -w @ (high + low) / 2)
    a = 0 * Y[0]
    for y in np.tile(Y, (case["expected"]["steps"], 1)):
        a += y * (a @ y <= 0)
    return a


def test_a_port_in_float32_meets_its_tolerances(cases):
    plain = [c for c in cases.values() if not c["options"] and not c["hard"]]
    plain = [c for c in plain if c["method"] in ("perceptron", "least-squares", "fisher")]
    assert len(plain) == 7
    for case in plain:
        sizes = np.append(np.abs(case["X"]).max(axis=0), 1)
        right = sizes * [*case["expected"]["weights"], case["expected"]["bias"]]
        miss = np.abs(sizes * in_float32(case) - right).max() / np.abs(right).max()
        assert miss <= case["tolerance_float32"] <= 1e-3, case["id"]
    assert "tolerance_float32" not in cases["perceptron_f32_score_rounding"]
    assert "tolerance_float32" not in cases["mse_offset_1e8"]


def test_fisher_for_three_classes_is_scikit_learns(cases):
    found = [cases[f"fisher_classes_midpoint_{k}"] for k in range(3)]
    X, labels = np.array(found[0]["X"]), found[0]["t"]
    a = np.array([[*c["expected"]["weights"], c["expected"]["bias"]] for c in found])
    theirs = LinearDiscriminantAnalysis(priors=[1 / 3] * 3).fit(X, labels).decision_function(X)
    ours = X @ a[:, :-1].T + a[:, -1]
    ours, theirs = ((x - x[:, :1]) / np.ptp(x - x[:, :1]) for x in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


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
