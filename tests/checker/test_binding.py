"""Bindings, proposed or given, in every language."""

import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from checker.files import NUMPY, OLD_PYTHON, RIGHT, bound, needs_old_python, solves, written
from checker.programs import PROGRAMS
from checker.submissions import python
from checker.support import cli, cli_json, sampled
from reflin._cli import main
from reflin_oracle import check
from reflin_oracle.checker import _wiring


def program(folder, kind):
    """The file of this kind, its method and its truth."""
    for name in PROGRAMS:
        if name.startswith("toolbox/") or name.startswith(kind):
            written(folder, name, PROGRAMS[name])
    (name,) = [name for name in PROGRAMS if f"{kind}__" in name]
    return folder / name, *name.rpartition(".")[0].split("__")[1:]


ROUTES = {
    "required_values": "",
    "wants_tensors": "",
    "label_shape": "--classes 3",
    "odd_layout": "--call 'perceptron(cbind(t, 1, X))'",
    "own_data": "--call 'm = Learner(); m.rows, m.labels = X, t; m.train()'",
    "flat_script": "--set X=X --set y=t --read 'w, b'",
    "one_step": "--call 'const p = new Perceptron(); for (let k = 0; k < 200; k++) "
    "X.forEach((x, i) => p.train(x, t[i]))' --read 'p.weights, p.bias'",
    "plot_inside": "",
    "adapter_ignored": "",
    "labels_guess": "",
    "method_name": "",
    "threshold_unread": "",
    "package_root": "",
    "demo_global": "--set table=X --call 'm = Model(); m.fit(X, y)'",
    "returns_score": "--set accuracy=w --call 'run_trial(Y, Y)'",
    "numpy1": f"--python {shlex.quote(OLD_PYTHON or '')}",
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ROUTES)
def test_each_kind_of_program_gets_its_verdict(tmp_path, kind):
    if kind == "wants_tensors":
        pytest.importorskip("torch")
    if kind == "numpy1" and not OLD_PYTHON:
        pytest.skip(needs_old_python.kwargs["reason"])
    path, method, truth = program(tmp_path, kind)
    report = cli_json(method, path, *shlex.split(ROUTES[kind]), "--timeout", 60)
    assert report["verdict"] in {"valid": ("pass", "variant"), "bug": ("bug",)}[truth], report
    assert report["binding"].startswith(("--call", "--set"))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("python2", ["line 10", "Python 2"]),
        ("compiled_source", ["is C", "protocol", "check-result"]),
        ("platform_name", ["'normc' undefined", "__valid.m, line 5"]),
        ("numpy1", ["np.mat", "line 6", "--python PATH"]),
    ],
)
def test_with_no_verdict_the_message_is_true(tmp_path, kind, words):
    path, method, _ = program(tmp_path, kind)
    result = cli(method, path)
    assert result.exit_code in (2, 3)
    assert all(word in result.output for word in words), result.output


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("required_values", "--call 'model = Unit(d, 0.5); model.train(X, y, 30)'"),
        ("labels_guess", "--call 'model = Line(); model.fit(X, t)' --read 'model.w, model.b'"),
        ("threshold_unread", "--read 'model.w, model.threshold' --bias threshold"),
        ("flat_script", "--set X=X --set y=t --read 'w, b'"),
        ("adapter_ignored", "--call 'adapter(X, t)'"),
        ("one_step", "label = t[i]) => model.train(x, label))"),
        ("odd_layout", "perceptron(cbind(t, X, 1))"),
    ],
)  # fmt: skip
def test_a_binding_is_proposed_and_settled_by_value(tmp_path, kind, flags):
    path, method, _ = program(tmp_path, kind)
    found = bound(path, method)
    assert (flags in found.binding, found.problem) == (True, ""), found.binding


@pytest.mark.slow
def test_the_binding_of_a_report_can_be_copied(tmp_path):
    path, method, _ = program(tmp_path, "threshold_unread")
    first = cli_json(method, path)
    second = cli_json(method, path, *shlex.split(first["binding"]))
    assert [second[key] for key in ("binding", "reason")] == [first["binding"], first["reason"]]
    snippet = [sys.executable, "-c", first["bugs"][0]["snippet"]]
    assert len(subprocess.run(snippet, capture_output=True, check=True).stdout.splitlines()) == 2


def test_the_rate_comes_from_a_file_that_imports_it(tmp_path):
    path = written(tmp_path, "rule.py", python("def learn(X, y, gain):", rate="gain"))
    written(tmp_path, "main.py", "from rule import learn\nGAIN = 0.25\nlearn(A, b, GAIN)")
    assert "learn(X, t, 0.25)" in bound(path, "perceptron").binding


def test_code_that_takes_2y_minus_1_gets_0_and_1_though_it_separates_with_either(tmp_path):
    path = written(tmp_path, "a.py", python("def fit(X, y):\n    y = 2 * y - 1"))
    assert "fit(X, y)" in bound(path, "perceptron").binding


def test_a_script_with_no_sign_of_the_method_is_not_run(tmp_path):
    path = written(tmp_path, "a.py", "data = [1]\nprint(data)")
    found = bound(path)
    assert ("defines no function" in found.problem, found.target.noise) == (True, "")


def test_a_threshold_may_stand_first_among_the_weights(tmp_path):
    path = written(tmp_path, "a.py", python("def fit(X, y):", "    return np.r_[-b, w]\n"))
    assert "--read 'np.roll(result, -1)' --bias threshold" in bound(path, "perceptron").binding


PRINTS = {
    "a.R": "fit <- function(X, t) {\n  w <- qr.solve(cbind(X, 1), t)\n  cat(w)\n}",
    "a.m": "function fit(X, t)\n  w = [X, t .^ 2] \\ t;\n  if w(1), return, end\n  disp(w)\nend",
    "a.js": """function fit(X, t) {
  let w = [...X[0], 1].map(() => 0);
  const step = (x, e) => { w = w.map((v, j) => v + e * x[j]); };
  for (let k = 0; k < 50; k++) X.map((x) => [...x, 1]).forEach((x, i) => {
    if (t[i] * x.reduce((s, v, j) => s + v * w[j], 0) <= 0) step(x, t[i]);
  });
}""",
}


@pytest.mark.parametrize("name", sampled(PRINTS, 3))
def test_weights_that_stay_inside_a_function_are_found(tmp_path, name):
    method = "perceptron" if name == "a.js" else "least-squares"
    found = bound(written(tmp_path, name, PRINTS[name]), method)
    assert (found.binding, found.problem) == ("--call 'fit(X, t)' --read w", "")


def test_of_several_methods_in_a_file_the_one_asked_for_is_taken(tmp_path):
    text = python("def dual_perceptron(X, y):") + python("def primal_perceptron(X, y):")
    path = written(tmp_path, "a.py", text)
    entries = [bound(path, method).entry for method in ("perceptron", "dual-perceptron")]
    assert entries == ["primal_perceptron", "dual_perceptron"]


STORES = """class Perceptron:
    def __init__(self, data):
        self.pairs, self.threshold = data, len(data[0][0]) / 2
"""


@pytest.mark.slow
def test_a_sample_that_a_model_stores_is_not_taken_for_its_weights(tmp_path):
    assert bound(written(tmp_path, "a.py", STORES), "perceptron").problem


def test_code_that_wants_a_column_for_each_class_is_not_blamed_for_having_one(tmp_path):
    path, method, _ = program(tmp_path, "label_shape")
    assert "add --classes" in bound(path, method).problem


def test_a_number_of_passes_that_is_named_n_is_not_the_number_of_samples(tmp_path):
    passes = python("def fit(X, y, n):", epochs="n") + "fit(A, b, 50)"
    assert "fit(X, t, 200)" in bound(written(tmp_path, "a.py", passes), "perceptron").binding
    samples = python("def fit(X, y, n):\n    X[n - 1]") + "fit(A, b, 50)"
    assert "fit(X, t, n)" in bound(written(tmp_path, "a.py", samples), "perceptron").binding


def test_an_integer_too_large_for_a_float_is_passed_over(tmp_path):
    text = NUMPY + RIGHT.replace("@ t", "@ t, 10**400, [10**400, 1]")
    assert solves(written(tmp_path, "a.py", text))


def test_code_that_waits_before_it_fails_uses_up_the_search(tmp_path, monkeypatch):
    tried, trial = [], _wiring.Trial
    monkeypatch.setattr(_wiring, "Trial", lambda *given: tried.append(1) or trial(*given))
    monkeypatch.setattr(_wiring, "WHOLE_EFFORT", 0.15)
    text = "import time\ndef fit(X, t):\n    k = time.sleep(0.1)\n    return X[k + 1]"
    assert "TypeError" in bound(written(tmp_path, "a.py", text)).problem
    assert 0 < len(tried) <= 2


def test_a_file_that_only_a_neighbour_names_is_there(tmp_path):
    written(tmp_path, "data/one.txt", "1")
    written(tmp_path, "settings.py", "ONE = float(open('data/one.txt').read())")
    text = f"{NUMPY}from settings import ONE\n" + RIGHT.replace("@ t", "@ t * ONE")
    assert solves(written(tmp_path, "a.py", text))


ONE_STEP = """class Unit:
    def __init__(self, size):
        self.w = [0.0] * size
    def predict(self, x):
        return int(sum(w * v for w, v in zip(self.w, x)) > 0)
    def train(self, x, label):
        self.w = [w + (label - self.predict(x)) * v for w, v in zip(self.w, x)]
"""


def test_predict_is_not_blamed_for_a_column_of_ones_that_the_call_adds(tmp_path):
    call = "u = Unit(d + 1); [u.train([*x, 1], k) for _ in range(50) for x, k in zip(X, y)]"
    found = bound(written(tmp_path, "a.py", ONE_STEP), "perceptron", call=call)
    assert (found.problem, "np.ones(" in found.target.binding.extras["predictions"]) == ("", True)


def test_a_model_that_takes_no_data_gets_a_command_line_to_fill_in(tmp_path):
    path = written(
        tmp_path, "a.py", "class Rule:\n    def train(self):\n        self.w = self.rows"
    )
    assert bound(path).command.endswith("model.SAMPLES = X; model.LABELS = t; model.train()'")


def test_a_guess_that_nothing_confirms_gives_no_verdict(tmp_path):
    text = python("def fit(X, y, epochs):", epochs="epochs", sign="-")
    path = written(tmp_path, "a.py", text)
    assert "had to guess" in bound(path, "perceptron").problem
    assert not bound(path, "perceptron", arguments={"epochs": 50}).problem


GRADIENT = """class Model:
    def backward(self, rows):
        self.grad = 2 * rows.T @ (rows @ self.a - self.goal)
"""


@pytest.mark.parametrize(
    ("factor", "code"), [("2", 0), pytest.param("3", 1, marks=pytest.mark.slow)]
)
def test_a_gradient_takes_a_binding(tmp_path, factor, code):
    path = written(tmp_path, "a.py", GRADIENT.replace("2", factor))
    flags = ["--call", "m = Model(); m.a, m.goal = a, b; m.backward(Y)", "--read", "m.grad"]
    result = CliRunner().invoke(main, ["check-gradient", "squared-error", path, *flags])
    assert result.exit_code == code, result.output


@pytest.mark.parametrize(("rest", "bias", "place"), [("1:", 0, "first"), (":-1", -1, "last")])
def test_where_wrong_weights_hide_the_place_of_the_bias_the_source_shows_it(
    tmp_path, rest, bias, place
):
    text = f"""{NUMPY}def train(X, t):
    w = np.zeros(X.shape[1] + 1)
    for x, label in zip(X, t):
        w[{rest}] += x * x
        w[{bias}] += 1
    return w
"""
    assert bound(written(tmp_path, "a.py", text), "perceptron").wiring.bias == place


TAKES_SIGNS = """
import numpy as np

def fit(X, t):
    Z, a = np.c_[-np.ones(len(X)), X], np.full(X.shape[1] + 1, 0.5)
    for z, label in [*zip(Z, t)] * 100:
        a += 0.25 * (label - (1 if a @ z > 0 else -1)) * z
    return a[1:], -a[0]
"""


@pytest.mark.slow
def test_code_for_signs_that_also_separates_with_0_and_1_is_valid(tmp_path):
    (path := tmp_path / "work.py").write_text(TAKES_SIGNS)
    report = check(str(path), "perceptron")
    assert (report.ok, "fit(X, t)" in report.binding) == (True, True), report
