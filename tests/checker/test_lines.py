"""The line of a bug, where the update that first goes wrong is not the whole story."""

import pytest

from checker.generated import Program
from reflin_oracle import check

pytestmark = [pytest.mark.usefixtures("in_process"), pytest.mark.slow]

IN_HELPERS = """
class Neuron:
    def is_wrong(self, x, label):
        return label * (self.w @ x) + self.b <= 0

    def nudge(self, x, label):
        self.w = self.w + label * x
        self.b = self.b + label

def fit(X, t):
    neuron = Neuron()
    neuron.w, neuron.b = 0 * X[0], 0.0
    for _ in range(40):
        for x, label in zip(X, t):
            if neuron.is_wrong(x, label):  # here
                neuron.nudge(x, label)
    return neuron.w, neuron.b
"""
DUAL = """
def fit(X, t):
    gram, alpha, b = X @ X.T, 0.0 * t, 0.0
    for _ in range(40):
        for j in range(len(t)):
            if t[j] * ((alpha * t) @ gram[j] + b) <= 0:
                alpha[j] += 0.5
                b += 0.5 * t[j]
    w = {} @ X  # here
    return w, b
"""
JOINT = """
import numpy as np

def fit(X, y):
    W, b = np.zeros((y.max() + 1, X.shape[1])), np.zeros(y.max() + 1)
    for _ in range(40):
        for x, k in zip(X, y):
            if (rival := (W @ x + b).argmax()) != k:
                W[k] += x
                W[rival] -= x
                b[k] += 1
                b[rival] += 1  # here
    return W, b
"""
PROGRAMS = {
    "the test and the update are in helpers": ("perceptron", IN_HELPERS),
    "the counts lose their classes": ("dual-perceptron", DUAL.format("alpha")),
    "the rate is applied twice": ("dual-perceptron", DUAL.format("0.5 * (alpha * t)")),
    "one of two lines for the biases": ("joint-perceptron", JOINT),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_line(name, tmp_path):
    program = Program(*PROGRAMS[name])
    report = check(program.load(tmp_path / "program.py"), program.method)
    assert report.bugs[0].source.endswith("# here"), report
