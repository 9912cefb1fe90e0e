import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

SOURCE = """
def mean_hinge(w, b, X, y):
    print("stray output")
    slopes = -y * (y * (X @ w + b) < 1) / len(y)
    return X.T @ slopes, slopes.sum()
"""


def test_verdicts_and_exit_codes(cli):
    Path("mine.py").write_text(SOURCE)
    report = cli.json("check-gradient hinge mine.py:mean_hinge --reduction mean")
    assert (report["verdict"], report["precision"]) == ("pass", "float64")
    wrong = cli.run("check-gradient", "max(0, 1 - m)", "mine.py:mean_hinge", exit_code=1)
    assert wrong.stdout.endswith("On the command line: --reduction mean\n")
    misfit = cli.run("check-gradient fisher mine.py:mean_hinge --json", exit_code=3)
    assert "fn(w: float64[5], S_b:" in json.loads(misfit.stdout)["message"]


def test_a_loss_of_scores_and_a_penalty_as_expressions(cli):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "def gradient(W, X, y):\n"
        "    r = X @ W.T - 3 * np.eye(len(W))[y]\n"
        "    return (r * r).sum() + (W * W).sum() / len(y), 2 * r.T @ X + 2 * W / len(y)\n"
    )
    line = ["check-gradient", "s @ s - 6 * s[y] + 9", "mine.py", "--classes=2", "--form=W,X,y"]
    advice = cli.run(*line, exit_code=1).stdout.split("On the command line: ")[1]
    assert advice == "--penalty '1.0 * sum(w * w) / n'\n"
    assert "the value and the gradient" in cli.run(*line, *shlex.split(advice)).stdout


def test_a_file_of_answers_as_another_language_prints_them(cli):
    count = cli.json("check-gradient hinge --export inputs.jsonl")["inputs"]
    replies = []
    for request in map(json.loads, Path("inputs.jsonl").read_text().splitlines()):
        assert list(request) == ["id", "w", "b", "X", "y"]
        w, b, X, y = (np.array(request[name]) for name in "wbXy")
        slopes = -y * (y * (X @ w + b) < 1)
        column = (X.T @ slopes).round(2)[:, None].tolist()
        replies.append({"id": request["id"], "gradient": {"w": column, "b": [slopes.sum()]}})
    assert len(replies) == count

    def judge(replies, flags, exit_code):
        Path("answers.jsonl").write_text("\n".join(["noise", "[]", *map(json.dumps, replies)]))
        line = f"check-gradient hinge --answers answers.jsonl --json {flags}"
        return json.loads(cli.run(line, exit_code=exit_code).stdout)

    assert judge(replies, "", 1)["declare"] == {"decimals": 2}
    assert "2 decimals" in judge(replies, "--decimals 2", 0)["message"]
    assert "no reply" in judge(replies[:-1], "--decimals 2", 3)["message"]
    replies[9] = {"id": replies[9]["id"], "error": "out of range"}
    assert judge(replies, "--decimals 2", 1)["fault"] == "no answer"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("hinge", "exactly one of"),
        ("hinj --export x", "criterion must be"),
        ("hinge absent.py:f", "cannot load the target"),
        ("hinge --export x --digits 6", "no effect on --export"),
        ("hinge --export x --autodiff jax", "needs a Python function"),
        ("m+z --export x", "'z' is not defined"),
    ],
)
def test_misuse(cli, line, words):
    assert words in cli.error(f"check-gradient {line}")


@pytest.mark.slow
def test_a_loss_for_autodiff_is_found_in_a_script(cli):
    Path("mine.py").write_text(
        "def loss(a, Y, b, power):\n    return ((Y @ a - b) ** power).sum()\ninput()\n"
    )
    report = cli.json("check-gradient squared-error mine.py --autodiff jax --arg power=2")
    assert report["verdict"] == "pass"


def test_a_program_and_one_that_hangs(cli):
    Path("program.py").write_text(
        "import json, sys, numpy as np\n"
        "for r in map(json.loads, sys.stdin):\n"
        "    Y = np.array(r['Y'])\n"
        "    g = 2 * Y.T @ (Y @ r['a'] - r['b'])\n"
        "    print(json.dumps({'id': r['id'], 'gradient': g.tolist()}))\n"
    )
    cli.run("check-gradient", "squared-error", "--", sys.executable, "program.py")
    hung = cli.run("check-gradient squared-error --timeout 0.2 -- sleep 99", exit_code=3)
    assert "no answer in 0.2 s" in hung.stdout


def test_the_precision_of_a_result_crosses_from_the_child(cli):
    Path("mine.py").write_text(
        "def gradient(a, Y, b):\n    return (2 * Y.T @ (Y @ a - b)).astype('float32')\n"
    )
    assert cli.json("check-gradient squared-error mine.py")["precision"] == "float32"
