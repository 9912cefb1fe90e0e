"""Files as people write them, alone and by the folder."""

import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from checker.files import NUMPY, RIGHT, WRONG, written
from checker.submissions import FLAGS, SUBMISSIONS, python, write
from checker.support import cli, sampled
from reflin_oracle import check


@pytest.mark.slow
def test_each_file_gets_its_own_outcome(tmp_path):
    present = all(map(shutil.which, ("octave", "Rscript", "node")))
    names = [name for name in SUBMISSIONS if present or name.endswith((".py", ".ipynb"))]
    (folder := tmp_path / "class").mkdir()
    (write(folder, names) / "notes.pdf").write_text("")
    outputs = ["--csv", tmp_path / "table.csv", "--reports", tmp_path / "reports"]
    result = cli("perceptron", folder, *FLAGS, *outputs, "--json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["skipped"]) == (1, ["notes.pdf"])
    assert {r["target"]: r["verdict"] for r in document["results"]} == {
        name: SUBMISSIONS[name][0] for name in names
    }
    for name in names:
        assert SUBMISSIONS[name][1] in (tmp_path / "reports" / f"{name}.txt").read_text("utf-8")
    text = (tmp_path / "table.csv").read_bytes().decode()
    rows = list(csv.reader(text.splitlines()))
    assert len(rows) == len(names) + 1
    assert rows[1][:2] == ["'=SUM(1)\\x1b[31m.py", "bug"]
    assert not {"\x1b", "\r"} & set(text)


@pytest.mark.slow
def test_a_folder_takes_a_solution_and_shows_a_table(tmp_path):
    write(tmp_path, ["plain.py", "constants.py", "shouts.py"])
    result = cli("perceptron", tmp_path, "--like", tmp_path / "plain.py", "--require", "bias")
    lines = [line.split()[:2] for line in result.stdout.splitlines()[2:-1]]
    assert lines == [["constants.py", "bug"], ["plain.py", "pass"], ["shouts.py", "inconclusive"]]
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    "flags", [["--require", "colour"], ["--timeout", 0], ["--like", "absent.py"]]
)
def test_misuse_on_a_folder_is_no_verdict_on_its_files(tmp_path, flags):
    assert cli("perceptron", write(tmp_path, ["plain.py"]), *flags).exit_code == 2


def test_a_demonstration_is_not_run(tmp_path):
    marks = "import os\nos._exit(1)\nresult = os._exit(2)\nfit = fit(os._exit(3), 2)"
    (path := tmp_path / "work.py").write_text(python("def fit(X, y):") + marks)
    assert check(str(path), "perceptron").verdict == "pass"


def test_a_named_function_is_loaded_by_running_its_file(tmp_path):
    text = python("def make(X, y):") + "for name in ['fit']:\n    globals()[name] = make\n"
    (path := tmp_path / "work.py").write_text(text)
    assert check(f"{path}:fit", "perceptron").verdict == "pass"


def test_an_argument_may_depend_on_the_input():
    def fit(w, X, y, features):
        assert w.tolist() == [0] * (features + 1)
        return np.linalg.pinv([[*x, 1] for x in X]) @ y

    assert check(fit, "least-squares", arguments={"w": "zeros(d+1)", "features": "d"})
    report = check(lambda X, y, config: None, "least-squares")
    assert "--arg config=VALUE" in report.reason


LOOP = """
    for _ in range(100):
        for i, y in enumerate(Y):
            if a @ y <= 0:
                a, counts[i] = a + y, counts[i] + 1
"""
SIGNED = "\n    Y = np.column_stack([X, np.ones(len(X))]) * t[:, None]"
ZEROS = "\n    a, counts = np.zeros(Y.shape[1]), np.zeros(len(Y))"
SHAPES = {
    "counts": f"def fit(X, t):{SIGNED}{ZEROS}{LOOP}    return counts, a[-1]",
    "normalised": f"def fit(Y, theta=1e-5):{ZEROS}{LOOP}    return a",
    "first sample": f"def fit(X, t):\n    t = t * t[0]{SIGNED}{ZEROS}{LOOP}    return a",
    "rate: 1": f"def fit(X, t):{SIGNED}{ZEROS}{LOOP}    w = a\n    return Y, w",
    "dimension: 2": f"def fit(X, t):\n    _, _ = X.T{SIGNED}{ZEROS}{LOOP}    return a",
    "Model.run": "class Model:\n  def __init__(self, rate=1, cap=9): pass\n"
    f"  def run(self, X, t):\n    t = 2 * t - 1{SIGNED}{ZEROS}{LOOP}    self.w = a",
}


@pytest.mark.parametrize("words", sampled(SHAPES, 6))
def test_a_shape_of_call_is_found(tmp_path, words):
    (path := tmp_path / "work.py").write_text(f"import numpy as np\n{SHAPES[words]}")
    report = check(str(path), "dual-perceptron")
    assert report.ok, report
    assert words in str(report)


def test_answers_by_an_accident_of_shape_are_no_ground_for_a_bug(tmp_path):
    # It takes one sample, and answers only where X happens to be square.
    (path := tmp_path / "work.py").write_text("def train(x, label):\n    return x @ x @ label")
    assert check(str(path), "perceptron").verdict == "inconclusive"


UNCAPPED = """import numpy as np
def learn(rows, labels):
    w = np.zeros({width})
    while len(wrong := np.flatnonzero((rows @ w > 0) != {wanted})):
        w += np.where(labels[wrong[0]] > 0, 1, -1) * rows[wrong[0]]
    return w
"""


@pytest.mark.slow
@pytest.mark.parametrize(("width", "wanted"), [("len(rows[0])", "(labels > 0)"), ("3", "labels")])
def test_code_that_hangs_without_a_column_of_ones_gets_one(tmp_path, width, wanted):
    (path := tmp_path / "work.py").write_text(UNCAPPED.format(width=width, wanted=wanted))
    report = check(str(path), "perceptron", timeout=1)
    assert report.ok, report
    assert "column of ones" in report.conventions["bias"]


def test_hangs_do_not_make_a_bug_of_code_that_was_never_called_rightly(tmp_path):
    text = "def train(data, verbose):\n    while data.shape[0] == 8: pass\n    return data[3, 9]"
    (path := tmp_path / "work.py").write_text(text)
    report = check(str(path), "perceptron", timeout=0.3)
    assert (report.verdict, "IndexError" in report.reason) == ("inconclusive", True)


def test_a_function_of_one_array_is_told_its_own_error(tmp_path):
    (path := tmp_path / "work.py").write_text("def train(rows):\n    return rows.weights")
    assert "`train(np.c_[X, t])`: AttributeError" in check(str(path), "perceptron").reason


def test_projections_that_come_after_the_weights_are_no_bias(tmp_path):
    (path := tmp_path / "work.py").write_text("""import numpy as np
def fisher(x1, x2):
    Z = np.vstack([x1 - x1.mean(0), x2 - x2.mean(0)])
    w = np.linalg.solve(Z.T @ Z, x1.mean(0) - x2.mean(0))
    y1, y2 = x1 @ w, x2 @ w
    return w, y1, y2
""")
    assert check(str(path), "fisher").verdict == "variant"


@pytest.mark.parametrize("name", sampled(["updated_bias", "projected_mean", "b_acc", "y"], 2))
def test_a_bias_named_like_a_count_or_a_score_is_still_the_bias(tmp_path, name):
    (path := tmp_path / "work.py").write_text(f"""import numpy as np
def fit(X, t):
    a = np.linalg.pinv(np.c_[X, np.ones(len(X))]) @ t
    w, {name} = a[:-1], a[-1]
    return w, {name}
""")
    assert check(f"{path}:fit", "least-squares").verdict == "pass"


@pytest.mark.parametrize("flag", ["--junit", "--csv"])
def test_the_target_is_not_overwritten_by_its_verdict(tmp_path, flag):
    path = written(tmp_path, "a.py", NUMPY + RIGHT)
    result = cli("least-squares", path, flag, path)
    assert (result.exit_code, "would be overwritten" in result.output) == (2, True)


@pytest.mark.slow
def test_a_folder_of_folders_has_a_row_for_each_submission(tmp_path):
    files = {
        "ann/main.py": "import tools\ndef fit(X, t):\n    return tools.fit(X, t)",
        "ann/tools.py": NUMPY + RIGHT.replace("least_squares", "fit"),
        "b<&>b/lib/least_squares.py": NUMPY + WRONG,
        "b<&>b/plots.py": "def draw(X, w):\n    pass",
        "cat.py": "",
    }
    for name, text in files.items():
        written(tmp_path / "class", name, text)
    result = cli("least-squares", tmp_path / "class", "--junit", tmp_path / "out.xml", "--json")
    rows = [(r["target"], r["verdict"], r["helpers"]) for r in json.loads(result.stdout)["results"]]
    assert rows == [
        ("ann/main.py", "pass", ["ann/tools.py"]),
        ("b<&>b/lib/least_squares.py", "bug", ["b<&>b/plots.py"]),
        ("cat.py", "inconclusive", []),
    ]
    suite = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = [(case.get("name"), case[0].tag) for case in suite]
    assert cases == list(
        zip([row[0] for row in rows], ("system-out", "failure", "error"), strict=True)
    )
