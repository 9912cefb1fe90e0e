import csv
import dataclasses
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.linear_model import Perceptron

from reflin._cli import _options, main
from reflin._methods import METHODS
from reflin_oracle import textbook

X = [[3, 3], [4, 3], [1, 1], [0, 2], [5, 1]]
T = [1, 1, -1, -1, 1]
TRAIN = "p,q,kind\n3,3,yes\n4,3,yes\n1,1,no\n0,2,no\n5,1,yes\n"
FIT = "fit train.csv --method perceptron"


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


@pytest.fixture(autouse=True)
def _training_file(_own_folder):
    write("train.csv", TRAIN)


@pytest.mark.parametrize("command", ["fit", "trace", "mnist"])
def test_the_help_explains_every_option_of_every_method(cli, command):
    assert tuple(METHODS) == _options.METHOD_NAMES
    text = cli.run(f"{command} --help").stdout
    for name, method in METHODS.items():
        own = text.split(f"Options of {name}:")[1].split("\nOptions")[0]
        for field in dataclasses.fields(method):
            flag = "--" + field.name.replace("_", "-")
            assert re.search(rf"\n  {flag}\S*( \S+)?\s\s+[^\s\[-]", own), (name, flag)


def test_the_main_help_lists_every_command_and_method_without_jax():
    script = "import sys; sys.modules['jax'] = None; from reflin._cli import main; main()"
    text = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    modules = Path(_options.__file__).parent.glob("[a-z]*.py")
    for name in [*(path.stem.replace("_", "-") for path in modules), *METHODS]:
        assert re.search(rf"\n  {name}\s", text)
    assert "..." not in text.partition("\n")[2]


def test_the_help_prints_in_any_encoding():
    assert "\\u03b7" in CliRunner(charset="ascii").invoke(main, ["fit", "--help"]).output


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("perceptron", {}),
        ("perceptron --steps 2 --rate 0.5 --margin 1", {"max_steps": 2, "rate": 0.5, "margin": 1}),
        ("perceptron --start-weights -1 --start-bias 2", {"start": [-1, -1, 2]}),
        ("batch-perceptron --start-weights 1,-2", {"start": [1, -2, 0]}),
        (
            "fisher --threshold bayes --priors .25,.75",
            {"threshold": "bayes", "priors": (0.25, 0.75)},
        ),
    ],
)
def test_fit_agrees_with_the_textbook(cli, flags, options):
    report = cli.json(f"fit train.csv --method {flags}")
    twin = getattr(textbook, report["method"].replace("-", "_"))(X, T, **options)
    assert (report["status"], report["steps"]) == (twin.status, twin.steps)
    assert [*report["weights"], report["bias"]] == pytest.approx(np.array(twin.a, float), rel=1e-12)


def test_fit_computes_in_the_type_that_is_asked_for(cli):
    write("tenths.csv", "x,label\n0.1,a\n0.7,b\n")
    line = "fit tenths.csv --method batch-perceptron --steps 1"
    assert cli.json(line)["weights"] == [0.7 - 0.1]
    assert cli.json(f"{line} --dtype float32")["weights"] == [np.float32(0.7) - np.float32(0.1)]


def test_a_direct_method_takes_no_start(cli):
    assert "cannot take a start" in cli.error("fit train.csv --method fisher --start-bias 1")


def test_trace_gives_the_criterion_of_each_step(cli):
    margins = [
        np.array(T) * (np.dot(X, s.a[:2]) + s.a[2]) for s in textbook.perceptron(X, T).history
    ]
    criterion = [-m[m <= 0].sum() for m in margins]
    assert cli.json(f"{FIT} --trace")["trace"]["criterion"] == criterion
    assert "step  criterion  errors" in cli.run(f"{FIT} --trace").stdout


def test_fit_says_what_it_read_and_scores_a_test_file(cli):
    write("train.csv", TRAIN + "\n9,9,maybe\n")
    write("test.csv", "kind,q,p,id\nyes,3,9,a\nyes,0,0,b\nyes,1,0,c\nno,0,0,d\nmaybe,1,1,e\n")
    line = f"{FIT} --classes yes,no --positive no --test test.csv"
    report = cli.json(line)
    assert report["classes"] == ["yes", "no"]
    assert (report["test_errors"], report["confusion"]) == (2, [[1, 2], [0, 1]])
    text = cli.run(line).stdout
    assert "Read 5 rows under a header; skipped 1 blank row, 1 row of other classes." in text
    assert "Features (2): p, q\nLabel: kind\n" in text
    assert "Test errors: 2 of 4" in text


def test_predict_matches_columns_by_name_or_else_by_order(cli):
    cli.run(f"{FIT} --output model.json")
    write("named.csv", "q,note,p\n1,a,5\n\n2,b,0\n")
    assert cli.run("predict model.json named.csv").stdout == "row,prediction\n2,yes\n4,no\n"
    write("bare.csv", "5,1,no\n0,2,no\n")
    report = cli.json("predict model.json bare.csv --scores")
    assert (report["predictions"], report["errors"]) == (["yes", "no"], 1)
    twin = textbook.perceptron(X, T)
    assert "--threshold bayes" in cli.error("predict model.json bare.csv --probabilities")
    assert report["scores"] == [np.dot(twin.a, x) for x in ([5, 1, 1], [0, 2, 1])]


def test_predict_counts_errors_when_the_file_has_the_labels(cli):
    cli.run(f"{FIT} --output model.json")
    write("test.csv", TRAIN.replace("1,1,no", "1,1,yes"))
    report = cli.json("predict model.json test.csv")
    assert (report["errors"], report["confusion"]) == (1, [[1, 0], [1, 3]])
    result = cli.run("predict model.json test.csv")
    assert "true \\ predicted" in result.stderr
    assert len(result.stdout.splitlines()) == 6
    write("test.csv", TRAIN.replace("no", "?"))
    report = cli.json("predict model.json test.csv")
    assert (len(report["predictions"]), "errors" in report) == (5, False)
    write("test.csv", TRAIN.replace("kind", "truth"))
    assert cli.json("predict model.json test.csv --label truth")["errors"] == 0
    assert "--label" in cli.error("predict model.json test.csv --classes yes")


@pytest.mark.parametrize(
    ("label", "in_csv", "on_screen"),
    [
        ("=1+1", "'=1+1", "=1+1"),
        ("@SUM(A1)", "'@SUM(A1)", "@SUM(A1)"),
        ("[red]:smile:[/]", "[red]:smile:[/]", "[red]:smile:[/]"),
        ("\x1b[2J", "\x1b[2J", r"\x1b[2J"),
        ("猫", "猫", "猫"),
        ("+", "+", "+"),
        ("-A1", "'-A1", "-A1"),
    ],
)
def test_a_label_stays_text(cli, label, in_csv, on_screen):
    write("train.csv", TRAIN.replace("yes", label))
    write("test.csv", f"9,9,{label}\n")
    assert cli.run(f"{FIT} --output model.json --test test.csv").stdout.count(on_screen) == 3
    piped = cli.run("predict model.json train.csv").stdout_bytes
    assert cli.json("predict model.json train.csv --output out.csv")["predictions"][0] == label
    saved = csv.DictReader(io.StringIO(Path("out.csv").read_text(encoding="utf-8")))
    assert next(saved)["prediction"] == in_csv
    assert piped == Path("out.csv").read_bytes()


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (TRAIN.replace("no", "yes"), "", "only one class"),
        (TRAIN.replace("4", "nan"), "", "line 3, column 1"),
        (TRAIN + "1,2\n", "", "line 7 has 2 cells"),
        ("", "", "empty"),
        (TRAIN, "--rate -1", "rate"),
        (TRAIN, "--rate nan", "rate"),
        (TRAIN, "--rate fast", "rate must be numeric"),
        (TRAIN, "--start-weights a,b", "needs one number"),
        (TRAIN, "--rate 1,2", "add --cv"),
        (TRAIN, "--order shuffle", "--order shuffle needs a seed"),
        (TRAIN, "--ridge 1", "--ridge is not an option of perceptron"),
        (TRAIN, "--method fisher", "choose one --method"),
        (TRAIN, "--test train.csv", "5 of its 5 rows are training rows"),
        (TRAIN, "--start-weights 1,2,3", "one for each of 2 features"),
        (TRAIN, "--positive maybe", "not among the classes"),
        (TRAIN, "--device abacus", "no such device"),
        (TRAIN, "--device cpu:99", "after the colon"),
        (TRAIN, "--output train.csv", "would be overwritten"),
        (TRAIN, "--test model.json", "model.json: "),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_files_whole(cli, content, flags, message):
    write("train.csv", content)
    write("model.json", "earlier")
    [line] = cli.error(f"{FIT} --output saved.json {flags}").splitlines()
    assert message in line
    assert Path("train.csv").read_text() == content
    assert not Path("saved.json").exists()


def test_a_failed_run_leaves_earlier_output_whole(cli):
    cli.run(f"{FIT} --output model.json")
    model = Path("model.json").read_text()
    write("out.csv", "earlier")
    write("bad.csv", TRAIN + "1,x,no\n")
    write("damaged.json", model[:-20])
    cli.error("fit bad.csv --method fisher --output model.json")
    assert "line 7, column 2" in cli.error("predict model.json bad.csv --output out.csv")
    assert len(cli.error("predict damaged.json train.csv --output out.csv").splitlines()) == 1
    assert (Path("model.json").read_text(), Path("out.csv").read_text()) == (model, "earlier")


@pytest.mark.parametrize(
    "flags",
    [
        "--ignore-lines 3-1",
        "--delimiter ab",
        "--priors a=1,a=2",
        "--output no/where",
        "--plot a.bmp",
    ],
)
def test_a_malformed_flag_is_named(cli, flags):
    assert f"'{flags.split()[0]}'" in cli.error(f"{FIT} {flags}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "label", "features"),
    [
        ("bezdekIris.data", "", 4, slice(0, 4)),
        ("sonar.all-data", "", 60, slice(0, 60)),
        ("wdbc.data", "--label 2 --drop 1", 1, slice(2, 32)),
        ("wine.data", "--label 1", 0, slice(1, 14)),
        ("data_banknote_authentication.txt", "", 4, slice(0, 4)),
    ],
)
def test_the_uci_files_fit_as_they_are(cli, data_dir, name, flags, label, features):
    path = data_dir / "uci" / name
    cells = np.array([line.split(",") for line in path.read_text().split()])
    samples, labels = cells[:, features].astype(float), cells[:, label]
    peer = Perceptron(max_iter=5, tol=None, shuffle=False).fit(samples, labels)
    report = cli.json(f"fit --method perceptron --steps 5 --output model.json {flags}", path)
    np.testing.assert_allclose(np.atleast_2d(report["weights"]), peer.coef_, atol=1e-9)
    predictions = cli.json(f"predict model.json {flags}", path)["predictions"]
    assert list(map(str, predictions)) == peer.predict(samples).tolist()
    if flags:
        assert "--label" in cli.error("fit --method fisher", path)


@pytest.mark.parametrize(
    ("line", "name", "magic"),
    [
        (FIT, "a.png", b"\x89PNG"),
        ("trace train.csv --method perceptron", "a.SVG", b"<?xml"),
        ("trace train.csv --method ho-kashyap --drop q", "a.pdf", b"%PDF"),
    ],
)
def test_plot_writes_a_picture_and_changes_no_result(cli, line, name, magic):
    assert cli.run(f"{line} --plot {name}").stdout == cli.run(line).stdout
    assert Path(name).read_bytes().startswith(magic)


def test_without_matplotlib_plot_says_what_to_install_before_any_work():
    write("train.csv", "")  # which would be refused if it were read
    script = "import sys; sys.modules['matplotlib'] = None; from reflin._cli import main; main()"
    command = [sys.executable, "-c", script, *FIT.split(), "--plot", "a.png"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert 'pip install ".[plot]"' in result.stderr
