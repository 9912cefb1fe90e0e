"""Octave, R and JavaScript, in the real programs."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from checker.support import cli, cli_json, sampled
from reflin._cli import main
from reflin_oracle import check
from reflin_oracle.checker._answers import Wiring
from reflin_oracle.checker._spec import spec_for
from reflin_oracle.checker._wiring import reach
from reflin_oracle.targets import Binding, open_target

PROGRAMS = {".m": "octave", ".R": "Rscript", ".js": "node"}
JAVASCRIPT_ALGEBRA = """
const dot = (u, v) => u.reduce((sum, value, j) => sum + value * v[j], 0);
const gram = (A) => A[0].map((_, i) => A[0].map((_, j) => A.reduce((s, a) => s + a[i] * a[j], 0)));
function solve(S, v) {
  const M = S.map((row, i) => [...row, v[i]]);
  M.forEach((pivot, k) => M.forEach((row, i) => {
    const factor = i === k ? 0 : row[k] / pivot[k];
    row.forEach((_, j) => { row[j] -= factor * pivot[j]; });
  }));
  return M.map((row, i) => row[v.length] / row[i]);
}
"""
# The right text, and the change that makes it wrong.
SOURCES = {
    "fisher.m": (
        """function [w, threshold] = lda(X1, X2)
m1 = mean(X1, 1); m2 = mean(X2, 1);
w = (centred(X1)' * centred(X1) + centred(X2)' * centred(X2)) \\ (m1 - m2)';
threshold = (m1 + m2) * w / 2;

function Z = centred(X)
Z = X - mean(X, 1);
""",
        ("Z = X - mean(X, 1)", "Z = X"),
    ),
    "perceptron.m": (
        """1;
function w = perceptron(X, t)
  Y = [ones(rows(X), 1), X] .* t;
  w = zeros(columns(Y), 1);
  for k = 1:2000
    i = find(Y * w <= 0, 1);
    if isempty(i) break; endif
    w += Y(i, :)';
  endfor
endfunction
x = input("first sample? ");
""",
        ("<= 0", "< 0"),
    ),
    "ho-kashyap.m": (
        """function [a, k] = hk(X, t)
    Y = [X, ones(size(t))] .* t;
    b = ones(size(t));
    for k = 1:1000
        a = pinv(Y) * b;
        e = Y * a - b;
        if all(Y * a > 1e-9), return; end
        if all(e < 1e-9), a = []; return; end
        b = b + (e + abs(e)) / 2;
    end
end
""",
        ("all(e < 1e-9)", "any(e < 1e-9)"),
    ),
    "fisher.R": (
        """scatter <- function(A) crossprod(scale(A, scale = FALSE))
fit <- function(X, t) {
  P <- X[t > 0, , drop = FALSE]; N <- X[t < 0, , drop = FALSE]
  w <- solve(scatter(P) + scatter(N), colMeans(P) - colMeans(N))
  list(w = w, w0 = -sum(w * (colMeans(P) + colMeans(N))) / 2)
}
""",
        ("/ 2)", "/ 3)"),
    ),
    "perceptron.R": (
        """library(absent)
train = function(X, y) {
  Y = cbind(X, 1) * y
  a = numeric(ncol(Y))
  for (pass in 1:60) for (i in sample(nrow(Y))) if (sum(a * Y[i, ]) <= 0) a = a + Y[i, ]
  a
}
""",
        ("sample(nrow(Y))", "sample(nrow(Y) - 1)"),
    ),
    "ho-kashyap.R": (
        """ho_kashyap <- function(X, y, rate = 0.5) {
  Y <- cbind(X, 1) * y
  b <- rep(1, nrow(Y))
  for (k in 1:500) {
    a <- qr.solve(Y, b)
    e <- c(Y %*% a - b)
    if (all(Y %*% a > 1e-9)) break
    if (all(e < 1e-9)) return(NULL)
    b <- b + rate * (e + abs(e))
  }
  list(solution = a, iterations = k)
}
""",
        ("b + rate", "b - rate"),
    ),
    "fisher.js": (
        JAVASCRIPT_ALGEBRA
        + """
function fit(X, t) {
  const [low, high] = [-1, 1].map((label) => X.filter((_, i) => t[i] === label))
    .map((A) => A[0].map((_, j) => A.reduce((s, a) => s + a[j], 0) / A.length));
  const S = gram(X.map((x, i) => x.map((v, j) => v - (t[i] > 0 ? high : low)[j])));
  const w = solve(S, high.map((v, j) => v - low[j]));
  return { w, b: -(dot(w, high) + dot(w, low)) / 2 };
}
module.exports = { fit };
""",
        ("v - low[j]", "v + low[j]"),
    ),
    "perceptron.js": (
        """const perceptron = async (X, t, passes = 100) => {
  const w = new Float64Array(X[0].length);
  let b = 0;
  while (passes--) for (const [i, x] of X.entries()) {
    if (t[i] * x.reduce((s, v, j) => s + v * w[j], b) > 0) continue;
    for (let j = 0; j < x.length; j++) w[j] += t[i] * x[j];
    b += t[i];
  }
  return [w, b];
};
export default perceptron;
""",
        ("j < x.length", "j < Math.min(x.length, 16)"),
    ),
    "ho-kashyap.js": (
        JAVASCRIPT_ALGEBRA
        + """
exports.fit = function (X, t) {
  const Y = X.map((x, i) => [...x, 1].map((v) => v * t[i])), S = gram(Y);
  let b = Y.map(() => 1), a;
  for (let k = 0; k < 500; k++) {
    a = solve(S, S.map((_, j) => dot(Y.map((y) => y[j]), b)));
    const e = Y.map((y, i) => dot(y, a) - b[i]);
    if (Y.every((y) => dot(y, a) > 1e-9)) break;
    if (e.every((v) => v < 1e-9)) return null;
    b = b.map((v, i) => v + Math.max(e[i], 0));
  }
  return a;
};
""",
        ("Math.max(e[i], 0)", "Math.min(e[i], 0)"),
    ),
}


def written(folder, name, text):
    if not shutil.which(program := PROGRAMS[(path := folder / name).suffix]):
        pytest.skip(f"{program} is not installed")
    path.write_text(text, encoding="utf-8")
    return str(path)


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(SOURCES, 3))
def test_a_right_and_a_wrong_version(tmp_path, name):
    (text, change), method = SOURCES[name], name.partition(".")[0]
    report = check(written(tmp_path, name, text), method)
    assert report.ok, report
    assert report.entry in text
    wrong = f"{written(tmp_path, name, text.replace(*change))}:{report.entry}"
    assert cli_json(method, wrong)["verdict"] == "bug"


@pytest.mark.slow
@pytest.mark.parametrize("classes", [None, 3])
def test_the_lda_of_mass(tmp_path, classes):
    written(tmp_path, "any.R", "")
    report = check("MASS::lda", "fisher", classes=classes)
    assert report.ok, report
    assert report.sizes["features"] == 33
    spoilt = written(tmp_path, "a.R", "fit <- function(X, t) MASS::lda(X * c(1, 2), t)")
    assert check(spoilt, "fisher", classes=classes).verdict == "bug"


ECHOES = {
    "echo.m": "function y = echo_it(x)\n  y = x;\nend",
    "echo.R": "echo_it <- function(x) x",
    "echo.js": "const echo_it = x => x;",
}


@pytest.mark.parametrize("name", ECHOES)
def test_numbers_cross_without_loss_in_one_launch(tmp_path, name):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(300, 7)) * 10.0 ** draw.integers(-300, 300, (300, 7))
    X[0, :4] = 0.1, 1 / 3, 2**53 - 1, np.finfo(float).max
    with closing(open_target(written(tmp_path, name, ECHOES[name]))) as target:
        child = target._child
        replies = [target.run(Binding("y = echo_it(x)"), {"x": X}, ["y"]) for _ in range(2)]
        assert [reply["values"] for reply in replies] == [[{"value": X.tolist()}]] * 2
        assert target._child is child


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m", "% first\nfunction w = fit(X, t)\n  w = absent(X);\nend"),
        ("a.R", "# first\nfit <- function(X, t) {\n  absent(X)\n}"),
        ("a.js", "// first\nfunction fit(X, t) {\n  return absent(X);\n}"),
    ],
)
def test_an_error_has_its_line_and_a_command_line_is_offered(tmp_path, name, text):
    report = check(written(tmp_path, name, text), "fisher")
    assert report.verdict == "inconclusive"
    assert f"({name}, line 3)" in report.reason
    assert "fit(X, t)" in report.adapter


def test_the_leading_eigenvector_is_read_inside_a_function_that_has_no_end(tmp_path):
    text = """function Z = project(X, L)
P = X(L > 0, :); Q = X(L <= 0, :); gap = mean(P) - mean(Q);
[W, D] = eig(gap' * gap, cov(P) + cov(Q));
[~, order] = sort(diag(D), 'descend'); W = W(:, order);
Z = X * W(:, 1);"""
    with reach(written(tmp_path, "a.m", text), spec_for("fisher"), Wiring()) as found:
        assert (found.binding, found.problem) == (
            "--call '[Z] = project(X, t)' --read 'W(:, 1)'",
            "",
        )


@pytest.mark.parametrize("suffix", PROGRAMS)
def test_a_missing_program_is_named(tmp_path, monkeypatch, suffix):
    (path := tmp_path / f"lda{suffix}").write_text("")
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli("fisher", path)
    assert (result.exit_code, f"`{PROGRAMS[suffix]}` is not on" in result.output) == (2, True)


def test_the_end_of_an_octave_function_is_not_an_index_a_string_or_a_comment(tmp_path):
    body = "function y = f(x) % if\n y = x(end)'; s = 'it''s the end'; t.end = [x' x'];\nend"
    text = f"for k = 1:2\nend\n{body}\nif 1, error('ran'), end\n"
    with closing(open_target(written(tmp_path, "a.m", text))) as target:
        assert [entry.name for entry in target.entries] == ["f"]
        assert target.run(Binding("f([1 2])"), {}, ["result"])["values"] == [{"value": 2}]


GRADIENTS = {
    "g.m": "function g = gradient_of(a, Y, b)\n  g = 2 * Y' * (Y * a - b);\nend",
    "g.R": "gradient <- function(a, Y, b) 2 * t(Y) %*% (Y %*% a - b)",
    "g.js": "const gradient = (a, Y, b) => a.map((_, j) => Y.reduce((s, y, i) =>\n"
    "  s + 2 * y[j] * y.reduce((m, v, k) => m + v * a[k], -b[i]), 0));",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", GRADIENTS)
def test_a_gradient(tmp_path, name):
    for text, verdict in (
        (GRADIENTS[name], "pass"),
        (GRADIENTS[name].replace("2 *", "3 *"), "bug"),
    ):
        arguments = ["check-gradient", "squared-error", written(tmp_path, name, text), "--json"]
        report = json.loads(CliRunner().invoke(main, arguments).stdout)
        assert report["verdict"] == verdict, report
