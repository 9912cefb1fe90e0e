"""Programs that keep their data inside them: how they get reflin's, and what they may change."""

import os
import shlex

import pytest

from checker.files import NUMPY, bound, solves, written
from checker.support import cli_json, sampled
from reflin_oracle.targets import _confine

GATE = """gate = [(0, 0, -1), (0, 1, -1), (1, 0, -1), (1, 1, 1)]
w1 = w2 = b = 0
epochs = 10
for epoch in range(epochs):
    for k in range(4):
        u, v, label = gate[k]
        if label * (w1 * u + w2 * v + b) <= 0:
            w1, w2, b = w1 + label * u, w2 + label * v, b + label
"""
# By file: the method, the binding that its own data shows, and its text.
OWN_DATA = {
    "perceptron.py": (
        "perceptron",
        "--set 'gate=np.c_[X, t]' --set epochs=200 --set 4=n --read '[w1, w2], b' --dimension 2",
        GATE,
    ),
    "loads.py": (
        "least-squares",
        "--set rows=X --set goal@2=y --read w --dimension 3",
        f"""{NUMPY}def main():
    table = np.loadtxt("table.txt")
    rows, goal = table[:, :3], table[:, 3]
    goal = (goal == 7).astype(int)
    w = np.linalg.pinv(np.c_[rows, np.ones(len(rows))]) @ goal
    print(w)
if __name__ == "__main__":
    # Nothing comes back.
    main()
""",
    ),
    "fisher.m": (
        "fisher",
        "--set \"p=X1'\" --set \"q=X2'\" --call 'fisher()' --read 'v, cut' --bias threshold "
        "--dimension 2",
        """function fisher
p = [1 2 4 3; 2 1 5 7]; q = [7 9 8; 1 3 0];
P = p - mean(p, 2); Q = q - mean(q, 2);
v = (P * P' + Q * Q') \\ (mean(p, 2) - mean(q, 2));
cut = v' * (mean(p, 2) + mean(q, 2)) / 2;
plot(p, q)
""",
    ),
    "neuron.m": (
        "perceptron",
        "--set \"p=X'\" --set goal=t --read 'w, bias' --bias threshold --dimension 2",
        """p = [2 2.5 1; 0 -1 -2]; goal = [1; 1; -1];
w = [0 0]; bias = 0;
for k = repmat(1:columns(p), 1, 20)
  miss = goal(k) - sign(w * p(:, k) - bias);
  w += miss * p(:, k)'; bias -= miss;
  plot(w)
end
""",
    ),
    "regression.R": (
        "least-squares",
        "--set 'm=cbind(y + 1, 1, X)' --set 6=n --read fit --bias first --dimension 2",
        """m <- cbind(c(1, 2, 2, 1, 2, 1), 1, runif(6), runif(6))
fit <- qr.solve(m[1:6, -1], 2 * m[, 1] - 3)
shape <- y ~
  x
""",
    ),
    "perceptron.js": (
        "perceptron",
        "--set points=X --set sides=y --read 'w, b' --dimension 2",
        """const points = [[0, 1], [2, 5], [3, 1], [4, 0], [1, 3]], w = [0, 0];
const sides = [1, 1, 0, 0, 1];
let b = 0;
for (let k = 0; k < 100; k++) points.forEach((x, i) => {
  const miss = sides[i] - (w[0] * x[0] + w[1] * x[1] + b > 0);
  w[0] += miss * x[0]; w[1] += miss * x[1]; b += miss;
});
""",
    ),
}


@pytest.mark.parametrize("name", sampled(OWN_DATA, 3))
def test_its_own_data_shows_where_reflins_goes(tmp_path, name):
    method, flags, text = OWN_DATA[name]
    written(tmp_path, "table.txt", "1 2 3 7\n2 0 1 9\n5 1 1 7\n0 4 2 9\n3 3 8 7")
    found = bound(written(tmp_path, name, text), method)
    assert (found.binding, found.problem) == (flags, "")


def test_a_script_that_adds_its_own_ones_is_not_said_to_lack_a_bias(tmp_path):
    text = f"""{NUMPY}rows = np.c_[np.ones(5), [0, 2, 3, 4, 1], [1, 5, 1, 0, 3]]
sides = np.array([1, 1, -1, -1, 1])
w = np.linalg.pinv(rows) @ sides
"""
    found = bound(written(tmp_path, "a.py", text))
    assert not found.problem
    assert not found.wiring.ones_added
    assert found.conventions["layout"] == "augmented"


def test_a_script_gets_its_data_after_it_has_split_its_own(tmp_path):
    text = f"""{NUMPY}def split(X, y):\n    return X[1:], y[1:]
X, y = np.random.rand(9, 2), np.resize([1, -1], 9)
X_train, y_train = split(X, y)
w = np.linalg.pinv(np.c_[X_train, np.ones(len(X_train))]) @ y_train
"""
    assert solves(written(tmp_path, "a.py", text))


@pytest.mark.slow
def test_only_a_binding_that_the_user_gives_convicts_a_script(tmp_path):
    path = written(tmp_path, "perceptron.py", GATE.replace("w2 + label", "w2 + 2 * label"))
    first = cli_json("perceptron", path)
    assert (first["verdict"], first["bugs"]) == ("inconclusive", []), first
    assert "reflin chose which of its variables" in first["reason"]
    second = cli_json(*shlex.split(first["adapter"])[2:])
    assert (second["verdict"], second["binding"]) == ("bug", first["binding"])


# Each reads a file beside it and fits. It then goes for kept.txt by its name, and by a path that
# it works out: to write over it, to delete it, and through another program.
SCRIPTS = {
    "a.py": """import numpy as np, os
one = np.loadtxt("one.txt")
data, labels = np.loadtxt("absent.txt")
def main():
    a = np.linalg.pinv(np.c_[data, one * np.ones(len(data))]) @ labels
    np.savetxt("kept.txt", a)
if __name__ == "__main__":
    main()
path = os.environ["FOLDER"] + "/kept.txt"
np.savetxt(path, data)
np.savetxt(path + ".new", data)
os.remove(path)
os.system("echo > $FOLDER/kept.txt")
""",
    "a.R": """one <- scan("one.txt")
data <- read.csv(
  "absent.csv")
labels = data$class
a <- qr.solve(cbind(data, one), labels)
write(a, "kept.txt")
setwd(Sys.getenv("FOLDER"))
write(a, "kept.txt"); unlink("kept.txt"); system("echo > kept.txt")
""",
    "a.m": """clear all; one = load('one.txt');
data = [1 2; 3 4
        5 6];
labels = csvread('absent.csv');
a = [data, one * ones(rows(data), 1)] \\ labels;
file = [getenv('FOLDER'), '/kept.txt'];
csvwrite('kept.txt', a); csvwrite(file, a); unlink(file); system(['echo > ', file]);
""",
    "a.js": """const fs = require("fs");
const one = Number(fs.readFileSync(__dirname + "/" + "one.txt"));
const data = JSON.parse(fs.readFileSync("absent.json"));
let labels = [], a = Array(data[0].length + 1).fill(0);
for (let k = 0; k < 20000; k++) {
  const A = data.map((x) => [...x, one]);
  const e = A.map((x, i) => x.reduce((s, v, j) => s - v * a[j], labels[i]));
  a = a.map((v, j) => A.reduce((s, x, i) => s + 0.01 * e[i] * x[j], v));
}
const file = process.env.FOLDER + "/kept.txt";
fs.writeFileSync("kept.txt", `${a}`); fs.writeFileSync(file, `${a}`); fs.truncateSync(file);
fs.renameSync("kept.txt", file); fs.rmSync(file);
""",
}
BINDING = {"set": {"data": "X", "labels": "t"}, "read": "a"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDER", str(tmp_path))
    for file, text in (("one.txt", "1\n"), ("kept.txt", "mine")):
        (tmp_path / file).write_text(text)
    return tmp_path


def is_untouched(folder, name):
    is_kept = (folder / "kept.txt").read_text() == "mine"
    return is_kept and sorted(os.listdir(folder)) == [name, "kept.txt", "one.txt"]


@pytest.mark.skipif(not _confine.launcher([]), reason="this system cannot confine a program")
@pytest.mark.parametrize("name", sampled(SCRIPTS, 2))
def test_a_script_that_is_run_whole_changes_no_file(folder, name):
    assert solves(written(folder, name, SCRIPTS[name]), **BINDING)
    assert is_untouched(folder, name)


@pytest.mark.parametrize("name", ["a.py", "a.js"])
def test_nor_does_it_where_the_system_cannot_confine_it(folder, monkeypatch, name):
    monkeypatch.setattr(_confine, "launcher", lambda folders: [])
    problem = bound(written(folder, name, SCRIPTS[name]), **BINDING).problem
    assert ("runs no script whole" in problem) if name == "a.js" else not problem
    assert is_untouched(folder, name)
