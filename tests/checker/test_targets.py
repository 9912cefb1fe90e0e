"""Targets in real child processes: the four ways in, and misbehaviour."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import reflin
from checker.collection import TEXTBOOK
from checker.support import cli
from reflin._methods import METHODS
from reflin_oracle import check
from reflin_oracle.targets import _python

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
LEAST_SQUARES = TEXTBOOK["least-squares"]

# It answers only when its input has ended, and never flushes.
PROGRAM = """
import json, sys, time
import numpy as np
for request in map(json.loads, sys.stdin.readlines()):
    print("thinking")
    if request["id"] == "line-reversed":
        {mischief}
    a = np.linalg.pinv(np.insert(request["X"], 0, 1, axis=1)) @ request["t"]
    print(json.dumps({{"id": request["id"], "weights": a[1:].tolist(), "bias": a[0]}}))
"""


def is_running(pid):
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        if state.strip()[:1] in (b"", b"Z"):
            return False
        time.sleep(0.05)
    return True


@pytest.mark.parametrize("unsafe", [(), ("sys",)], ids=["forked", "fresh interpreter"])
def test_a_closure_that_prints_and_spoils_its_input_passes(monkeypatch, unsafe):
    monkeypatch.setattr(_python, "UNSAFE_TO_FORK", unsafe)
    solve = LEAST_SQUARES

    def fit(X, t):
        print('{"id": "line", "weights": null}')
        result = solve(X, t)
        X[:], t[:] = np.nan, 0
        return result

    report = check(fit, "least-squares")
    assert report.verdict == "pass"
    assert "stray text" in report.findings[0]


def test_a_target_that_cannot_be_pickled_is_still_checked(monkeypatch):
    monkeypatch.setattr(_python, "UNSAFE_TO_FORK", ("sys",))
    lock = threading.Lock()
    assert check(lambda X, t: lock and LEAST_SQUARES(X, t), "least-squares").verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mischief", "words"),
    [
        (lambda: sys.exit(3), "SystemExit"),
        (lambda: os._exit(7), "exit code 7"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9"),
        (lambda: subprocess.Popen(["sleep", "99"]) and os._exit(8), "exit code 8"),
        (lambda: ([np.nan, 0], 0), "NaN"),
        (lambda: ([1, 2, 3, 4], 0), "4 weights"),
        (lambda: "done", "wrong shape"),
    ],
)
def test_misbehaviour_is_a_finding_and_the_run_goes_on(monkeypatch, mischief, words):
    monkeypatch.setattr(_python, "UNSAFE_TO_FORK", ())

    def fit(X, t):
        return mischief() if X.shape == (4, 2) else LEAST_SQUARES(X, t)

    report = check(fit, "least-squares")
    assert report.verdict == "bug"
    assert report.bugs[0].case == "small"
    assert words in report.findings[0]
    assert {c.name: c.outcome for c in report.checks}["minimum"] == "passed"


@pytest.mark.parametrize(
    ("mischief", "words", "advice"),
    [
        (lambda: time.sleep(1000), "no answer in 2 s", "raise the timeout"),
        (lambda: os.closerange(0, 99) or time.sleep(1000), "no answer in 2 s", "raise the timeout"),
        (lambda: [b"x" * 2**24 for _ in range(200)], "more than 100 MB", "`memory`"),
    ],
)
def test_an_overrun_is_no_bug_and_gets_advice(monkeypatch, mischief, words, advice):
    monkeypatch.setattr(_python, "UNSAFE_TO_FORK", ())

    def fit(X, t):
        return mischief() if X.shape == (65, 1) else LEAST_SQUARES(X, t)

    timeout = 30 if "MB" in words else 2
    report = check(fit, "least-squares", timeout=timeout, memory=100)
    assert report.verdict == "inconclusive"
    assert words in report.findings[0]
    assert advice in report.reason


def test_no_cap_is_a_warning_and_nothing_outlives_the_check(tmp_path):
    def fit(X, t):
        Y, a = np.column_stack([X, np.ones(len(t))]) * t[:, None], np.zeros(X.shape[1] + 1)
        if not (Y[0] + Y[1]).any():
            helper = subprocess.Popen(["sleep", "1000"])
            (tmp_path / "pids").write_text(f"{os.getpid()} {helper.pid}")
        while (Y @ a <= 0).any():
            a += Y[np.argmax(Y @ a <= 0)]
        return a

    report = check(fit, "perceptron", timeout=3)
    assert (report.verdict, report.conventions["cap"]) == ("variant", "none")
    assert "no cap" in report.warnings[0]
    assert not any(map(is_running, (tmp_path / "pids").read_text().split()))


def test_a_target_that_always_fails_is_inconclusive():
    report = check(lambda X: None, "fisher")
    assert report.verdict == "inconclusive"
    assert "No weights come back" in report.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mischief", "verdict", "words"),
    [
        ("pass", "pass", "thinking"),
        ("import os; os._exit(5)", "bug", "1 of"),
        ("""print('{"id": "line-reversed", "weights": [-nan, 0]}'); continue""", "bug", "NaN"),
    ],
)
def test_a_command(mischief, verdict, words):
    report = check([sys.executable, "-c", PROGRAM.format(mischief=mischief)], "least-squares")
    assert report.verdict == verdict
    assert words in report.findings[0]
    assert [bug.case for bug in report.bugs] == ["line-reversed"] * (verdict == "bug")


def test_a_command_runs_without_a_shell(tmp_path):
    result = cli("fisher", "--command", f"echo hello > {tmp_path / 'made'}")
    assert result.exit_code == 3
    assert not (tmp_path / "made").exists()


def test_a_file_of_answers(tmp_path):
    inputs, answers = tmp_path / "inputs.jsonl", tmp_path / "answers.jsonl"
    assert cli("least-squares", "--export", inputs, "--labels", "01").exit_code == 0
    lines = []
    for request in map(json.loads, inputs.read_text().splitlines()):
        A = np.insert(request["X"], 0, 1, axis=1)
        a = np.linalg.pinv(A) @ (2 * np.array(request["t"]) - 1)
        lines.append(json.dumps({"id": request["id"], "weights": a.round(1).tolist()}))
    declared = ["least-squares", "--answers", answers, "--labels", "01", "--bias", "first"]
    answers.write_text("\n".join(lines))
    assert cli(*declared, "--decimals", 1).exit_code == 0
    assert cli(*declared, "--decimals", 4).exit_code == 1
    answers.write_text("\n".join(lines[1:]))
    assert "lacks 1 answers" in cli(*declared, "--decimals", 1).output


def test_the_python_example_does_not_import_jax():
    code = (
        "import sys; from reflin._cli import main\n"
        "try: main(sys.argv[1:])\n"
        "finally: assert 'jax' not in sys.modules"
    )
    target = f"{EXAMPLES / 'my_perceptron.py'}:fit"
    arguments = [sys.executable, "-c", code, "check", "perceptron", target, "--json"]
    report = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert (report["verdict"], report["conventions"]["rate"]) == ("variant", "0.5")


@pytest.mark.slow
def test_the_scikit_learn_example():
    result = cli("perceptron", f"{EXAMPLES / 'estimators.py'}:default_perceptron")
    assert result.exit_code == 1
    assert "stops before it separates" in result.output


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_c_example(tmp_path):
    program = tmp_path / "a perceptron"
    subprocess.run(["cc", "-o", program, EXAMPLES / "perceptron.c"], check=True)
    assert json.loads(cli("perceptron", program, "--json").stdout)["verdict"] == "pass"
    assert cli("batch-perceptron", program).exit_code == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["fisher"],
        ["lda", "math:sin"],
        ["fisher", "math:missing"],
        ["fisher", "math:pi"],
        ["fisher", "missing.py"],
        ["fisher", "./missing-program"],
        ["fisher", "--answers", "missing.jsonl"],
    ],
)
def test_misuse_gets_one_line_and_its_own_exit_code(arguments):
    result = cli(*arguments)
    assert result.exit_code == 2
    assert len(result.output.splitlines()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_check_that_is_ended_leaves_no_child(tmp_path, death):
    note = tmp_path / "pid"
    code = f"import os, time; open({str(note)!r}, 'w').write(f'{{os.getpid()}}\\n'); time.sleep(99)"
    command = [sys.executable, "-m", "reflin", "check", "fisher", "--", sys.executable, "-c", code]
    with subprocess.Popen(command) as checker:
        while checker.poll() is None and not (note.exists() and note.read_text()):
            time.sleep(0.05)
        checker.send_signal(death)
    assert not is_running(note.read_text().strip())


def test_json_is_printed_when_the_target_cannot_be_loaded():
    result = cli("fisher", "math:missing", "--json")
    assert result.exit_code == 2
    assert "has no attribute 'missing'" in json.loads(result.stdout)["error"]


def test_a_file_of_answers_has_a_limit(tmp_path):
    with (tmp_path / "answers").open("wb") as file:
        file.truncate(2**32)
    result = cli("fisher", "--answers", tmp_path / "answers")
    assert (result.exit_code, "64 MB" in result.output) == (2, True)


def test_without_process_groups_only_answers_are_judged(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "killpg")
    monkeypatch.delattr(signal, "SIGHUP")
    (tmp_path / "answers").write_text("")
    assert cli("fisher", "--answers", tmp_path / "answers").exit_code == 3
    result = cli("fisher", "math:hypot")
    assert (result.exit_code, "--export and --answers" in result.output) == (2, True)


@pytest.mark.slow
def test_checks_from_several_threads_change_no_global_state():
    def state():
        return (
            [*warnings.filters],
            random.getstate(),
            np.random.get_state()[1].tolist(),
            np.geterr(),
        )

    check(LEAST_SQUARES, "fisher")
    before = state()
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(check, [LEAST_SQUARES] * 4, ["least-squares", "fisher"] * 2))
    assert [report.verdict for report in reports] == ["pass", "variant"] * 2
    assert state() == before


def test_one_line_gives_one_test(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import numpy as np, reflin_oracle\n"
        "def fit(X, t): return X[t > 0].mean(0) - X[t < 0].mean(0), 0\n"
        "test_lda = reflin_oracle.as_tests(fit, 'fisher')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "1 failed in" in run.stdout
    assert "test_lda - Failed: fisher: bug" in run.stdout


def with_reflin(method):
    def fit(X, t):
        model = reflin.fit(method, X, t)
        return None if model.status == reflin.Status.NOT_SEPARABLE else (model.weights, model.bias)

    return fit


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_reflins_own_methods_pass(name, request):
    if name != "least-squares-descent":  # one, with few shapes, runs beside this process's JAX
        request.getfixturevalue("in_process")
    report = check(with_reflin(METHODS[name]()), name, timeout=60)
    assert report.verdict == "pass", report
