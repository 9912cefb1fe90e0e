"""A class's perceptrons, in many styles. By file: the verdict, words of its report, its text."""

import json

LOOP = """\
    w, b = np.zeros(X.shape[1]), 0.0
    for epoch in range({epochs}):
        mistakes = 0
        for x, label in zip(X, y):
            if label * (w @ x + b) {test} 0:
                w, b = w + {rate} * label * x, b {sign} {rate} * label
                mistakes += 1
        if not mistakes:
            break
"""


def python(head, tail="    return w, b\n", indent="", **changes):
    loop = LOOP.format(**{"epochs": 100, "test": "<=", "rate": 1, "sign": "+"} | changes)
    body = "".join(indent + line for line in (loop + tail).splitlines(keepends=True))
    return f"import numpy as np\n{head}\n{body}"


def notebook(*sources):
    cells = [
        {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None, "source": s}
        for s in sources
    ]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


DEMONSTRATION = """
import matplotlib.pyplot as plt
data = np.loadtxt("absent.csv")
name = input("Your name? ")
w, b = perceptron(data[:, :-1], data[:, -1])
plt.show()
"""
PREDICT = "\n    def predict(self, X):\n        return np.where(X @ self.w + self.b > 0, 1, -1)\n"
KEEP = "    self.w, self.b = w, b\n"
OCTAVE = """\
clear; data = load('absent.mat');  % a script, with its function at the end
[w, b] = pla(data.X, data.y);

function [w, b, iterations] = pla(X, y)
    w = zeros(size(X, 2), 1); b = 0;
    for iterations = 1:100
        done = true;
        for i = 1:size(X, 1)
            if y(i) * (X(i, 1:end) * w + b) <= 0
                w = w + y(i) * X(i, :)'; b = b + y(i); done = false;
            end
        end
        if done, break; end
    end
    plot(w); title('the end');
end
"""
R = """\
PASSES <- 100
data <- read.csv("absent.csv")
perceptron <- function(x, y, eta = 1) {
  w <- rep(0, ncol(x)); b <- 0
  for (pass in 1:PASSES) {
    clean <- TRUE
    for (i in 1:nrow(x)) if (y[i] * (sum(w * x[i, ]) + b) <= 0) {
      w <- w + eta * y[i] * x[i, ]; b <- b + eta * y[i]; clean <- FALSE
    }
    if (clean) break
  }
  list(w = w, b = b, passes = pass)
}
plot(perceptron(data[, 1:2], data[, 3])$w)
"""
JAVASCRIPT = """\
const rows = require("fs").readFileSync("absent.csv", "utf8");
const dot = (u, v) => u.reduce((sum, value, j) => sum + value * v[j], 0);
export class Perceptron {
  constructor(rate = 0.5) { this.rate = rate; }
  train(samples, labels) {
    this.weights = samples[0].map(() => 0);
    this.bias = 0;
    for (let pass = 0; pass < 100; pass++) samples.forEach((x, i) => {
      const error = labels[i] - this.predict(x);
      x.forEach((value, j) => { this.weights[j] += this.rate * error * value; });
      this.bias += this.rate * error;
    });
  }
  predict(x) { return dot(this.weights, x) + this.bias > 0 ? 1 : 0; }
}
console.log(new Perceptron().train(rows));
"""
PLAIN = "def perceptron(X, y):"
SUBMISSIONS = {
    "plain.py": ("pass", "", python(PLAIN)),
    "demonstration.py": ("pass", "taken is perceptron", python(PLAIN) + DEMONSTRATION),
    "constants.py": (
        "variant",
        "rate: 0.25",
        python(f"BASE = 4\nRATE = 1 / BASE\n{PLAIN}", rate="RATE") + "while True:\n    pass\n",
    ),
    "counts.py": ("pass", "", python(PLAIN, "    return epoch, w, b\n")),
    "helpers.py": (
        "pass",
        "taken is learn",
        python("def learn(X, y):", "    return tidy(w), b\n")
        + "def tidy(w):\n    return w\ndef predict(X, w):\n    return X @ w\n",
    ),
    "arguments.py": (
        "variant",
        "rate: 0.5",
        python("def train(X, y, learning_rate, n_iter):", rate="learning_rate", epochs="n_iter"),
    ),
    "train.py": (
        "variant",
        "",
        python("class Model:\n    def train(self, X, y):", KEEP, "    ", test="<= 0.5 +") + PREDICT,
    ),
    "constructor.py": (
        "pass",
        "",
        python(
            "class Model:\n    def __init__(self, X, y):\n        self.X, self.y = X, y\n"
            "    def train(self):\n        X, y = self.X, self.y",
            KEEP,
            "    ",
        ),
    ),
    "two arrays.py": (
        "variant",
        "layout: classes",
        python(
            "def fit(class1, class2):\n    X = np.vstack([class1, class2])\n"
            "    y = [1] * len(class1) + [-1] * len(class2)"
        ),
    ),
    "labelled rows.py": (
        "variant",
        "layout: labelled",
        python("def fit(rows):\n    X, y = rows[:, :-1], rows[:, -1]"),
    ),
    "zero one.py": (
        "variant",
        "labels: 01",
        python(f"{PLAIN}\n    y = 2 * y - 1", "    return np.append(b, w)\n"),
    ),
    "group/notebook.ipynb": (
        "pass",
        "",
        notebook("%matplotlib inline\n!pip list", "%%bash\nls -l .", python(PLAIN), DEMONSTRATION),
    ),
    "strict.py": ("bug", "Never updates", python(PLAIN, test="<") + DEMONSTRATION),
    "one pass.ipynb": ("bug", "Stops before it separates", notebook(python(PLAIN, epochs=1))),
    "=SUM(1)\x1b[31m.py": ("bug", "bias moves the wrong way", python(PLAIN, sign="-")),
    "raises.py": ("bug", "(raises.py, line 3)", python(f"{PLAIN}\n    X[0, 1]")),
    "syntax.py": ("inconclusive", "(syntax.py, line 1)", "def perceptron(X, y:\n"),
    "hangs.py": ("inconclusive", "no answer in", f"{PLAIN}\n    while True: pass\n    return X\n"),
    "exits.py": ("inconclusive", "exit code 4", f"import os\n{PLAIN}\n    os._exit(4)\n"),
    "prints.py": ("pass", "--read 'w, b'", python(PLAIN, "    print(w, b)\n")),
    "several.py": (
        "inconclusive",
        "first, second",
        python("def first(X, y):") + python("def second(X, y):"),
    ),
    "random.py": ("inconclusive", "defines no function", "print('to do')\n"),
    "shouts.py": ("inconclusive", "\\x1b[2J", f"{PLAIN}\n    raise ValueError('\\x1b[2J\\r=1')\n"),
    "odd shape.py": (
        "inconclusive",
        "--arg config=VALUE",
        python("def fit(X, y, config):", rate="config.rate"),
    ),
    "script.m": ("pass", "taken is pla", OCTAVE),
    "skips.m": ("bug", "first sample is never", OCTAVE.replace("i = 1:size", "i = 2:size")),
    "listed.R": ("pass", "", R),
    "unparsed.R": ("inconclusive", "unexpected", R.replace("pass in", "pass of")),
    "module.js": ("variant", "rate: 0.5", JAVASCRIPT),
    "replaces.js": ("bug", "", JAVASCRIPT.replace("[j] += this", "[j] = this")),
}
FLAGS = ["--arg", "rate=0.5", "--arg", "epochs=100"]


def write(folder, names=SUBMISSIONS):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(SUBMISSIONS[name][2], encoding="utf-8")
    return folder
